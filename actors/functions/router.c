/* The process function runtime. Answers go straight from a device's runtime to the asker. */
#include "actors/functions/functions.h"

typedef struct {
    tr_table used; /* the runtimes that have been given a run, by id */
} router;

static void on_run(void *state, void *message, tr_ctx *ctx) {
    router *self = state;
    const tr_function_ref *function = &((tr_function_run *)message)->function;
    const tr_addr runtime = function->env->device_actors[function->device].functions;
    if (!tr_table_get(&self->used, tr_id_key(&runtime.id))) {
        tr_addr *kept = tr_memdup(&runtime, sizeof runtime);
        tr_table_put(&self->used, tr_id_key(&kept->id), kept);
    }
    tr_send(ctx, runtime, message);
}

static void on_withdraw(void *state, void *message, tr_ctx *ctx) {
    const router *self = state;
    const tr_msg *withdrawal = message;
    for (int i = 0; i < self->used.count; i++) {
        tr_cancel_functions *cancel = tr_msg_new(&tr_cancel_functions_type, withdrawal->step, 0);
        cancel->withdrawal = *withdrawal;
        tr_send(ctx, *(const tr_addr *)self->used.entries[i].value, cancel);
    }
}

static void destroy(void *state, tr_ctx *ctx) {
    (void)ctx;
    router *self = state;
    for (int i = 0; i < self->used.count; i++) free(self->used.entries[i].value);
    tr_table_free(&self->used);
    free(self);
}

static const tr_handler handlers[] = {{&tr_run_function_type, on_run}, {&tr_withdraw_type, on_withdraw}, {0}};
static const tr_behaviour behaviour = {"router", handlers, destroy};

tr_addr tr_router_spawn(tr_ctx *ctx, const char *task) {
    return tr_spawn(ctx, &behaviour, tr_alloc(sizeof(router)), NULL, task);
}
