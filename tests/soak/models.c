/* Clients of models that supervise their workers: replicas and sharded layers. */
#include "base/thread.h"
#include "tests/soak/clients.h"
#include "tests/support/layered_model.h"

#include <unistd.h>

enum {
    MOST_MODEL_STEPS = 3000,
    MANY_ROWS = 2000, /* their sums cross by shared memory */
};

/* Only a model that is one split over the cluster needs the mortal task. */
static void check_step(client *self, const TF_Status *status, int64_t began_ns) {
    const bool has_spare = self->options.replicas > 1;
    if (TF_GetCode(status) == TF_OK)
        ++*(has_spare ? &self->shared->replicated_steps : &self->shared->sharded_steps);
    else if (TF_GetCode(status) == TF_UNAVAILABLE && !has_spare && began_ns < self->shared->trouble_until_ns)
        self->shared->losses++;
    else
        give_up("a model's step ended as it should not", status);
    self->last_heard_ns = tr_monotonic_ns();
    usleep(CLIENT_PAUSE_US);
}

static void use_model(client *self, troupe_model *model, TF_Status *status) {
    for (int steps = roll(self, MOST_MODEL_STEPS); steps > 0 && !self->shared->is_over; steps--) {
        const int64_t began_ns = tr_monotonic_ns();
        try_layered_model(model, roll(self, 1000), 1 + roll(self, roll(self, 20) ? 8 : MANY_ROWS), status);
        check_step(self, status, began_ns);
    }
    troupe_health health;
    troupe_get_health(model, &health, status);
    self->shared->restarts += health.restarts;
    self->shared->sessions++;
}

void *run_model_client(void *argument) {
    client *self = argument;
    TF_Status *status = TF_NewStatus();
    while (!self->shared->is_over) {
        const int64_t began_ns = tr_monotonic_ns();
        troupe_model *model = load_layered_model(self->shared->model_path, self->options, status);
        if (model)
            use_model(self, model, status);
        else
            check_step(self, status, began_ns);
        troupe_close(model);
    }
    TF_DeleteStatus(status);
    return NULL;
}
