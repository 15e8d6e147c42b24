#include "cli/serve/budget.h"

tr_status *tr_charge_add(tr_charge *self, size_t bytes, const char *what) {
    tr_request_budget *budget = self->budget;
    if (bytes > budget->limit - self->bytes)
        return tr_error(TR_RESOURCE_EXHAUSTED, "%s would take more than the %zu MiB of --request-memory",
                        what, budget->limit >> 20);
    size_t used = atomic_load(&budget->used);
    while (bytes <= budget->limit - used) {
        if (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes)) continue;
        self->bytes += bytes;
        return NULL;
    }
    atomic_store(&budget->has_refused, true);
    return tr_error(TR_UNAVAILABLE, "the server is full: other requests leave no memory for %s", what);
}

void tr_charge_reduce(tr_charge *self, size_t bytes) {
    if (bytes >= self->bytes) return;
    atomic_fetch_sub(&self->budget->used, self->bytes - bytes);
    self->bytes = bytes;
}
