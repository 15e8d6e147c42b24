#include "graph/math/scratch.h"

#include "base/tensor.h"

#include <stdatomic.h>

typedef struct {
    tr_piece_fn *body;
    void *context;
    int64_t bytes;
    _Atomic(tr_status *) failure; /* the first */
} loop;

static void run_piece(void *context, int64_t begin, int64_t end) {
    loop *self = context;
    if (atomic_load_explicit(&self->failure, memory_order_relaxed)) return;
    tr_tensor *room = NULL;
    tr_status *status = self->bytes ? tr_tensor_new(TR_UINT8, &TR_SHAPE(self->bytes), &room) : NULL,
              *none = NULL;
    if (!status) status = self->body(self->context, (tr_piece){begin, end, room ? room->data : NULL, self});
    tr_tensor_release(room);
    if (status && !atomic_compare_exchange_strong(&self->failure, &none, status)) tr_status_free(status);
}

tr_status *tr_parallel_try(tr_team team, int64_t count, int64_t cost, int64_t bytes, tr_piece_fn *body,
                           void *context) {
    loop self = {body, context, bytes};
    tr_parallel_for(team, count, cost, run_piece, &self);
    return self.failure;
}
