/* Calling functions and passing tensors between devices, without waiting. */
#include "actors/exchange/exchange.h"
#include "actors/functions/handles.h"
#include "actors/notifier/notifier.h"
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "api/troupe/runtime.h"
#include "mailbox/scheduler.h"

/* Where an answer's tensors go. */
typedef struct {
    TF_Tensor **results; /* unless the frame has `set_result` */
    int result_count;
    troupe_call_frame frame;
    tr_pool *runner;
    troupe_done *done;
    void *context;
} receipt;

static tr_status *give_results(const receipt *self, tr_tensor **tensors, int count) {
    if (!self->frame.set_result && count != self->result_count)
        return tr_invalid("the function has %d results, but there is room for %d", count, self->result_count);
    for (int i = 0; i < count; i++) TR_TRY(tr_api_hand_over(&tensors[i]));
    for (int i = 0; i < count; i++) {
        TF_Tensor *result = tr_api_tensor(tensors[i]);
        tensors[i] = NULL;
        if (self->frame.set_result)
            self->frame.set_result(self->frame.context, i, result);
        else
            self->results[i] = result;
    }
    return NULL;
}

/* Takes the receipt and the answer. */
static void conclude(receipt *self, tr_request *answer, tr_tensor **tensors, int count) {
    tr_status *status = answer->status ? tr_status_copy(answer->status) : give_results(self, tensors, count);
    tr_msg_free(answer);
    tr_pool_release(self->runner);
    tr_api_call_done(self->done, self->context, status);
    free(self);
}

static tr_status *check_list(const void *list, int count) {
    return count < 0 || (count && !list) ? tr_invalid("a list of tensors is missing") : NULL;
}

static tr_status *keep_tensor(const TF_Tensor *tensor, int index, tr_tensor **out) {
    return tensor ? tr_tensor_keep(tr_tensor_of(tensor), out) : tr_invalid("tensor %d is NULL", index);
}

/* ---- Calls ---- */

static void on_function_done(void *context, void *message, tr_ctx *ctx) {
    (void)ctx;
    tr_function_run *run = message;
    conclude(context, &run->request, run->results, run->result_count);
}

static tr_status *check_call(const troupe_runtime *runtime, const troupe_function_call *call) {
    if (!runtime || !call) return tr_invalid("the runtime or the call is NULL");
    TR_TRY(tr_api_check_process(runtime->session));
    if (call->frame &&
        (call->frame->argument_count < 0 || !call->frame->argument || !call->frame->set_result))
        return tr_invalid("the call frame is not complete");
    TR_TRY(check_list(call->arguments, call->argument_count));
    return check_list(call->results, call->result_count);
}

static tr_status *start_call(const troupe_runtime *runtime, const troupe_function_call *call,
                             receipt wanted) {
    TR_TRY(check_call(runtime, call));
    const troupe_call_frame *frame = call->frame;
    for (int i = 0; i < call->result_count; i++) call->results[i] = NULL;
    tr_handle_call *request = tr_msg_new(&tr_handle_call_type, 0, 0);
    request->handle = call->handle;
    tr_function_run *run = request->run =
        tr_function_run_new(0, frame ? frame->argument_count : call->argument_count);
    for (int i = 0; i < run->argument_count; i++) {
        tr_status *status = keep_tensor(frame ? frame->argument(frame->context, i) : call->arguments[i], i,
                                        &run->arguments[i]);
        if (status) tr_msg_free(request);
        TR_TRY(status);
    }
    tr_scheduler *scheduler = runtime->session->scheduler;
    wanted.results = call->results;
    wanted.result_count = call->result_count;
    if (frame) wanted.frame = *frame;
    if (call->runner) wanted.runner = tr_pool_of_runner(scheduler, call->runner, call->runner_context);
    run->pool = wanted.runner ? wanted.runner : runtime->pool;
    tr_ctx *ctx = tr_enter(scheduler);
    run->request.asker = tr_notifier_spawn(ctx, on_function_done, tr_memdup(&wanted, sizeof wanted));
    tr_send(ctx, runtime->handles, request);
    tr_leave(ctx);
    return NULL;
}

void troupe_call(troupe_runtime *runtime, const troupe_function_call *call, troupe_done *done,
                 void *context) {
    tr_status *status = start_call(runtime, call, (receipt){.done = done, .context = context});
    if (status) tr_api_call_done(done, context, status);
}

/* ---- Transfers ---- */

static tr_status *find_own_device(const tr_env *env, const char *name, int *out) {
    TR_TRY(tr_device_set_find(env->options.devices, name, out));
    const char *full_name = env->options.devices->entries[*out].name;
    return tr_device_set_index(env->host->devices, full_name) >= 0
               ? NULL
               : tr_invalid("%s is in another process", full_name);
}

static tr_status *new_list(const troupe_runtime *runtime, const troupe_transfer *transfer,
                           const tr_msg_type *type, const void *tensors, int count,
                           tr_tensor_list_message **out) {
    if (!runtime || !transfer || !transfer->source || !transfer->target || !transfer->key_prefix)
        return tr_invalid("the runtime, a device or the key prefix is NULL");
    TR_TRY(tr_api_check_process(runtime->session));
    TR_TRY(check_list(tensors, count));
    const tr_env *env = runtime->session->env;
    int source = 0, target = 0;
    TR_TRY(find_own_device(env, transfer->source, &source));
    TR_TRY(find_own_device(env, transfer->target, &target));
    if (!env->device_actors[source].is_remote &&
        transfer->incarnation != env->device_actors[source].incarnation)
        return tr_error(TR_ABORTED, "%" PRIu64 " is not the incarnation of %s", transfer->incarnation,
                        transfer->source);
    char *key = tr_format("%d;%d;%s", source, target, transfer->key_prefix);
    *out = tr_tensor_list_message_new(type, tr_hash(tr_bytes_of(key)), count);
    free(key);
    (*out)->source = source;
    (*out)->target = target;
    return NULL;
}

void troupe_send(troupe_runtime *runtime, const troupe_transfer *transfer, TF_Tensor *const *tensors,
                 int count, TF_Status *status) {
    tr_tensor_list_message *list = NULL;
    tr_status *failure = new_list(runtime, transfer, &tr_send_list_type, tensors, count, &list);
    for (int i = 0; !failure && i < count; i++) failure = keep_tensor(tensors[i], i, &list->tensors[i]);
    if (!tr_report(status, failure)) {
        tr_msg_free(list);
        return;
    }
    tr_ctx *ctx = tr_enter(runtime->session->scheduler);
    tr_send(ctx, runtime->exchange, list);
    tr_leave(ctx);
}

static void on_list_received(void *context, void *message, tr_ctx *ctx) {
    (void)ctx;
    tr_tensor_list_message *list = message;
    conclude(context, &list->request, list->tensors, list->count);
}

void troupe_receive(troupe_runtime *runtime, const troupe_transfer *transfer, TF_Tensor **tensors, int count,
                    troupe_done *done, void *context) {
    tr_tensor_list_message *list = NULL;
    tr_status *status = new_list(runtime, transfer, &tr_receive_list_type, tensors, count, &list);
    if (status) {
        tr_api_call_done(done, context, status);
        return;
    }
    for (int i = 0; i < count; i++) tensors[i] = NULL;
    const receipt wanted = {tensors, count, .done = done, .context = context};
    tr_ctx *ctx = tr_enter(runtime->session->scheduler);
    list->request.asker = tr_notifier_spawn(ctx, on_list_received, tr_memdup(&wanted, sizeof wanted));
    tr_send(ctx, runtime->exchange, list);
    tr_leave(ctx);
}
