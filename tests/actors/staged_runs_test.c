/* Partial runs and callables. */
#include "api/tf/session.h"
#include "mailbox/scheduler.h"
#include "tests/support/text_model.h"

#include <stdlib.h>

#define HALVES                                                                                               \
    "a = Placeholder() dtype=float\n b = Placeholder() dtype=float @/cpu:1\n"                                \
    "first = Neg(a) @/cpu:2\n second = Mul(first, b)\n"

static const char *set_up(text_session opened, TF_Status *status) {
    const TF_Output feeds[] = {text_output(opened, "a"), text_output(opened, "b")};
    const TF_Output fetches[] = {text_output(opened, "first"), text_output(opened, "second")};
    const char *handle = NULL;
    TF_SessionPRunSetup(opened.session, feeds, 2, fetches, 2, NULL, 0, &handle, status);
    assert_status(status, TF_OK, "");
    return handle;
}

/* `feed` may be NULL. */
static float stage(text_session opened, const char *handle, const char *feed, float value, const char *fetch,
                   TF_Status *status) {
    const TF_Output input = text_output(opened, feed ? feed : fetch), output = text_output(opened, fetch);
    TF_Tensor *fed = float_scalar(value), *result = NULL;
    TF_SessionPRun(opened.session, handle, &input, &fed, feed != NULL, &output, &result, 1, NULL, 0, status);
    TF_DeleteTensor(fed);
    return result ? take_float(result) : 0;
}

static void a_partial_run_goes_in_stages(void **state) {
    for (uint64_t seed = 0; seed < 20; seed++) {
        const text_session opened = seed ? open_seeded_text_graph(HALVES, THREE_DEVICES, seed)
                                         : open_text_graph(HALVES, THREE_DEVICES);
        const char *one = set_up(opened, *state), *other = set_up(opened, *state);
        assert_string_not_equal(one, other);
        assert_true(stage(opened, one, "a", 2, "first", *state) == -2);
        assert_true(stage(opened, other, "a", 5, "first", *state) == -5);
        assert_true(stage(opened, one, "b", 3, "second", *state) == -6);
        stage(opened, one, NULL, 0, "second", *state);
        assert_status(*state, TF_INVALID_ARGUMENT, "has ended");
        TF_DeletePRunHandle(one);
        close_text_graph(opened);
        TF_DeletePRunHandle(other);
    }
}

static void each_name_is_used_once_and_no_fetch_waits_for_a_feed(void **state) {
    const text_session opened = open_text_graph(HALVES, THREE_DEVICES);
    const char *handle = set_up(opened, *state);
    stage(opened, handle, "a", 2, "second", *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "before 'b' is fed");
    assert_true(stage(opened, handle, "a", 2, "first", *state) == -2);
    stage(opened, handle, "a", 2, "second", *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "fed already");
    stage(opened, handle, NULL, 0, "first", *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "fetched already");
    stage(opened, handle, NULL, 0, "a", *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "not named");
    TF_CloseSession(opened.session, *state);
    stage(opened, handle, "b", 3, "second", *state);
    assert_status(*state, TF_CANCELLED, "closed");
    TF_DeletePRunHandle(handle);
    close_text_graph(opened);
}

static void dropping_the_handle_ends_a_partial_run(void **state) {
    const text_session opened = open_seeded_text_graph(HALVES, THREE_DEVICES, 1);
    const char *handle = set_up(opened, *state);
    char *text = tr_format("%s", handle);
    TF_DeletePRunHandle(handle);
    stage(opened, text, "a", 2, "first", *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "has ended");
    free(text);
    close_text_graph(opened);
}

/* As a message, so that several can wait at once. */
static void ask_for(text_session opened, uint64_t partial, const char *fetch, int64_t timeout_ms,
                    tr_ctx *ctx) {
    tr_run *run = tr_run_new(&tr_continue_type, 0, 1, 0);
    run->key->endpoints[0] = (tr_endpoint){tr_node_of(text_output(opened, fetch).oper), NULL, 0};
    run->partial = partial;
    run->caller = tr_self(ctx);
    run->timeout_ms = timeout_ms;
    run->deadline_ns = tr_now(ctx) + timeout_ms * 1000000;
    tr_send(ctx, opened.session->env->session, run);
}

static void a_later_stage_does_not_put_off_an_earlier_deadline(void **state) {
    const text_session opened =
        open_seeded_text_graph("empty = FIFOQueueV2() component_types=[float]\n"
                               "one = QueueDequeueV2(empty) component_types=[float]\n"
                               "other = QueueDequeueV2(empty) component_types=[float]",
                               "", 1);
    const TF_Output fetches[] = {text_output(opened, "one"), text_output(opened, "other")};
    const char *handle = NULL;
    TF_SessionPRunSetup(opened.session, NULL, 0, fetches, 2, NULL, 0, &handle, *state);
    assert_status(*state, TF_OK, "");
    const uint64_t partial = strtoull(handle, NULL, 10);
    tr_ctx *ctx = tr_enter(opened.session->scheduler);
    ask_for(opened, partial, "one", 50, ctx);
    ask_for(opened, partial, "other", 5000, ctx);
    for (int i = 0; i < 2; i++) {
        tr_run *answer = tr_await(ctx);
        assert_fails(tr_status_copy(answer->status), TR_DEADLINE_EXCEEDED, "within 50 ms");
        tr_msg_free(answer);
    }
    tr_leave(ctx);
    TF_DeletePRunHandle(handle);
    close_text_graph(opened);
}

static troupe_callable make(troupe_model *model, const char *options, TF_Status *status) {
    TF_Buffer *bytes = message_of_text(&tensorflow__callable_options__descriptor, options);
    const troupe_callable made = troupe_make_callable(model, bytes, status);
    TF_DeleteBuffer(bytes);
    return made;
}

static float call(troupe_model *model, troupe_callable callable, float value, TF_Status *status) {
    TF_Tensor *fed = float_scalar(value), *result = NULL;
    troupe_run_callable(model, callable, &fed, 1, &result, 1, NULL, status);
    TF_DeleteTensor(fed);
    return result ? take_float(result) : 0;
}

static void a_callable_runs_by_position_until_it_is_released(void **state) {
    troupe_model *model = open_text_model(HALVES "count = Size(a)", options_of_text(THREE_DEVICES));
    const troupe_callable squared =
        make(model, "feed: 'a' fetch: 'second' tensor_connection { from_tensor: 'first:0' to_tensor: 'b:0' }",
             *state);
    assert_true(call(model, squared, 3, *state) == 9);
    troupe_run_callable(model, squared, NULL, 0, NULL, 0, NULL, *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "has 1 feeds");
    troupe_release_callable(model, squared, *state);
    call(model, squared, 3, *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "released");

    troupe_callable_info info;
    troupe_describe_callable(model, make(model, "feed: 'a' fetch: 'count' fetch: 'first'", *state), &info,
                             *state);
    assert_true(info.feed_count == 1 && info.feed_types[0] == TF_FLOAT);
    assert_true(info.fetch_count == 2 && info.fetch_types[0] == TF_INT32 && info.fetch_types[1] == TF_FLOAT);

    assert_int_equal(
        make(model, "fetch: 'first' tensor_connection { from_tensor: 'first' to_tensor: 'a' }", *state), 0);
    assert_status(*state, TF_INVALID_ARGUMENT, "cycle");
    make(model, "feed: 'b' fetch: 'second' tensor_connection { from_tensor: 'a' to_tensor: 'b' }", *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "fed twice");
    make(model, "fetch: 'second' tensor_connection { from_tensor: 'count' to_tensor: 'b' }", *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "int32");
    troupe_close(model);
}

typedef struct {
    troupe_model *model;
    troupe_callable callable;
    float result;
} background;

static void *call_in_background(void *argument) {
    background *self = argument;
    self->result = call(self->model, self->callable, 5, NULL);
    return NULL;
}

static void a_callable_may_be_released_while_it_runs(void **state) {
    gate *held = use_gate(0);
    background run = {open_text_model("x = Placeholder() dtype=float\n y = Gate(x)", NULL)};
    run.callable = make(run.model, "feed: 'x' fetch: 'y'", *state);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, call_in_background, &run), 0);
    latch_wait(&held->entered, 1);
    troupe_release_callable(run.model, run.callable, *state);
    assert_status(*state, TF_OK, "");
    latch_raise(&held->opened);
    pthread_join(thread, NULL);
    assert_true(run.result == 5);
    troupe_close(run.model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_partial_run_goes_in_stages),
        cmocka_unit_test(each_name_is_used_once_and_no_fetch_waits_for_a_feed),
        cmocka_unit_test(dropping_the_handle_ends_a_partial_run),
        cmocka_unit_test(a_later_stage_does_not_put_off_an_earlier_deadline),
        cmocka_unit_test(a_callable_runs_by_position_until_it_is_released),
        cmocka_unit_test(a_callable_may_be_released_while_it_runs),
    };
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
