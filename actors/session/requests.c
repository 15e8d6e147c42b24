/* What a session is asked besides steps. */
#include "actors/device/device.h"
#include "actors/journal/inputs.h"
#include "actors/remote/member.h"
#include "actors/session/state.h"

typedef struct {
    uint64_t handle;
    tr_object *value;
} callable;

static void clear_request(void *message) {
    tr_session_request *request = message;
    tr_object_release(request->value);
    tr_status_free(request->status);
}

const tr_msg_type tr_session_request_type = {"request", sizeof(tr_session_request), clear_request};

static void reset(const tr_session *self, const char *container, tr_ctx *ctx) {
    const tr_env *env = self->env;
    if (self->is_journaled) tr_journal_reset(ctx, env, container);
    for (int i = 0; i < env->host->devices->count; i++)
        tr_clear_container(ctx, env->host->device_actors[i].device, container);
    if (env->membership) tr_clear_container(ctx, env->membership->member, container);
}

static void keep_callable(tr_session *self, tr_session_request *request) {
    callable *kept =
        tr_memdup(&(callable){++self->last_callable, tr_object_retain(request->value)}, sizeof *kept);
    tr_table_put(&self->callables, tr_id_key(&kept->handle), kept);
    request->handle = kept->handle;
}

static void drop_callable(tr_session *self, callable *dropped) {
    tr_table_remove(&self->callables, tr_id_key(&dropped->handle));
    tr_object_release(dropped->value);
    free(dropped);
}

static tr_status *find_callable(tr_session *self, tr_session_request *request) {
    callable *found = tr_table_get(&self->callables, tr_id_key(&request->handle));
    if (!found)
        return tr_invalid("callable %" PRIu64 " has been released, or was never made", request->handle);
    request->value = tr_object_retain(found->value);
    if (request->what == TR_RELEASE_CALLABLE) drop_callable(self, found);
    return NULL;
}

static tr_status *serve(tr_session *self, tr_session_request *request, tr_ctx *ctx) {
    if (self->closed) return tr_closed_failure();
    switch (request->what) {
    case TR_RESET:
        /* One with no asker is for all local sessions, and must not reach a cluster's devices. */
        if (request->asker.actor || !self->env->membership) reset(self, request->container, ctx);
        return NULL;
    case TR_KEEP_CALLABLE: keep_callable(self, request); return NULL;
    case TR_COPY_COSTS: request->value = &tr_costs_copy(self->costs)->object; return NULL;
    default: return find_callable(self, request);
    }
}

void tr_on_request(tr_session *self, tr_session_request *request, tr_ctx *ctx) {
    request->status = serve(self, request, ctx);
    tr_send(ctx, request->asker, request);
}

void tr_drop_callables(tr_session *self) {
    while (self->callables.count) drop_callable(self, self->callables.entries[0].value);
    tr_table_free(&self->callables);
}
