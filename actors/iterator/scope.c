/* The environments that a pipeline's functions run in: its session's, with an option changed. */
#include "actors/calls.h"
#include "actors/device/device.h"
#include "actors/iterator/engine.h"

typedef struct {
    tr_env env;
    const tr_env *original; /* holds all that the copy points to */
} variation;

static void clear_variation(tr_object *object) {
    tr_object_release(((variation *)object)->original);
}

static const tr_class variation_class = {"environment", sizeof(variation), clear_variation};

static tr_env *vary(tr_surroundings *around) {
    variation *self = tr_object_new(&variation_class);
    const size_t header = sizeof(tr_object);
    memcpy((char *)&self->env + header, (const char *)around->env + header, sizeof(tr_env) - header);
    self->original = around->env;
    around->env = &self->env;
    return &self->env;
}

void tr_cap_threads(tr_surroundings *around, int threads) {
    if (threads < around->env->options.team.threads) vary(around)->options.team.threads = threads;
}

void tr_open_scope(tr_surroundings *around, tr_ctx *ctx) {
    vary(around)->options.session = tr_entropy(ctx);
    around->scope = tr_alloc(sizeof *around->scope);
    tr_ref(around->scope);
}

void tr_leave_scope(const tr_surroundings *around, tr_ctx *ctx) {
    if (!around->scope || !tr_unref(around->scope)) return;
    free(around->scope);
    const tr_env *env = around->env;
    for (int i = 0; i < env->options.devices->count; i++) {
        if (env->device_actors[i].is_remote) continue;
        tr_clear_private(ctx, env->device_actors[i].device, env->options.session);
        tr_forget_session(ctx, env->device_actors[i].functions, env->options.session);
    }
}
