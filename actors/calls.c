#include "actors/calls.h"

static void clear_instantiate(void *message) {
    tr_instantiate *request = message;
    tr_status_free(request->request.status);
    tr_object_release(request->plan);
}

static void clear_run(void *message) {
    tr_function_run *run = message;
    tr_status_free(run->request.status);
    tr_tensors_release(run->arguments, run->argument_count);
    tr_tensors_release(run->results, run->result_count);
    free(run->results);
}

const tr_msg_type tr_instantiate_type = {"instantiate", sizeof(tr_instantiate), clear_instantiate};
const tr_msg_type tr_instantiated_type = {"instantiated", sizeof(tr_instantiate), clear_instantiate};
const tr_msg_type tr_run_function_type = {"run function", sizeof(tr_function_run), clear_run};
const tr_msg_type tr_function_done_type = {"function done", sizeof(tr_function_run), clear_run};
const tr_msg_type tr_cancel_functions_type = {"cancel functions", sizeof(tr_cancel_functions), NULL};
const tr_msg_type tr_release_function_type = {"release function", sizeof(tr_function_notice), NULL};
const tr_msg_type tr_forget_session_type = {"forget session", sizeof(tr_function_notice), NULL};

tr_function_run *tr_function_run_new(uint64_t step, int argument_count) {
    tr_function_run *run =
        tr_msg_new(&tr_run_function_type, step, (size_t)argument_count * sizeof(tr_tensor *));
    run->argument_count = argument_count;
    return run;
}

static void notify(tr_ctx *ctx, tr_addr functions, const tr_msg_type *type, uint64_t id) {
    tr_function_notice *message = tr_msg_new(type, 0, 0);
    message->id = id;
    tr_send(ctx, functions, message);
}

void tr_release_function(tr_ctx *ctx, tr_addr functions, uint64_t handle) {
    notify(ctx, functions, &tr_release_function_type, handle);
}

void tr_forget_session(tr_ctx *ctx, tr_addr functions, uint64_t session) {
    notify(ctx, functions, &tr_forget_session_type, session);
}

tr_status *tr_check_function_run(const tr_plan *plan, int depth, tr_tensor *const *arguments, int count) {
    if (depth > TR_MAX_CALL_DEPTH)
        return tr_error(TR_RESOURCE_EXHAUSTED, "calls are nested past the limit of %d", TR_MAX_CALL_DEPTH);
    if (count != plan->feed_count)
        return tr_invalid("the function takes %d arguments, but is given %d", plan->feed_count, count);
    for (int i = 0; i < count; i++) TR_TRY(tr_plan_check_feed(plan, i, arguments[i]));
    return NULL;
}
