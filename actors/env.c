#include "actors/env.h"

static void clear_env(tr_object *object) {
    tr_env *env = (tr_env *)object;
    tr_object_release(env->options.devices);
    tr_object_release(env->membership);
    tr_object_release(env->host);
}

static const tr_class env_class = {"environment", sizeof(tr_env), clear_env};

tr_env *tr_env_new(const tr_host *host, tr_pass_options options) {
    tr_env *env = tr_object_new(&env_class);
    env->host = tr_object_retain(host);
    env->options = options;
    env->options.devices = tr_object_retain(host->devices);
    env->device_actors = host->device_actors;
    env->collectives = (tr_collective_routes){host->device_actors[0].device, TR_OWN_TASK};
    return env;
}
