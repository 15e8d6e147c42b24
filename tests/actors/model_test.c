/* What troupe.h tells of a model, and the ways in which a step is cut short. */
#include "api/tf/session.h"
#include "tests/support/sample_model.h"
#include "tests/support/scratch.h"
#include "tests/support/text_model.h"

static void signatures_are_listed(void **state) {
    troupe_model *model = troupe_load(SAMPLE_MODEL, NULL, *state);
    assert_int_equal(troupe_signature_count(model), 2);
    assert_string_equal(troupe_signature_at(model, 0)->key, "look_up");
    assert_null(troupe_signature_at(model, 2));
    const troupe_tensor_info *x = troupe_find_signature(model, NULL, *state)->inputs;
    assert_string_equal(x->name, "x");
    assert_true(x->dtype == TF_FLOAT && x->rank == 2 && x->dims[0] == -1 && x->dims[1] == 2 &&
                !x->is_optional);
    assert_null(troupe_find_signature(model, "other", *state));
    assert_status(*state, TF_NOT_FOUND, "look_up, serving_default");
    troupe_check(model, "look_up", *state);
    assert_int_equal(TF_GetCode(*state), TF_OK);
    troupe_close(model);
}

static void a_bare_graph_has_one_signature(void **state) {
    troupe_model *model = open_text_model("x = Placeholder() dtype=float\n y = Neg(x)", NULL);
    const troupe_signature *signature = troupe_find_signature(model, NULL, *state);
    assert_true(signature->input_count == 1 && signature->output_count == 1);
    assert_string_equal(signature->outputs->name, "y");
    troupe_check(model, signature->key, *state);
    assert_int_equal(TF_GetCode(*state), TF_OK);
    troupe_close(model);
}

static void a_check_misses_the_checkpoint(void **state) {
    scratch_file("half/assets/colours.txt", contents_of(SAMPLE_MODEL "/assets/colours.txt"));
    const char *graph = scratch_file("half/saved_model.pb", contents_of(SAMPLE_MODEL "/saved_model.pb"));
    troupe_model *model = troupe_load(graph, NULL, *state);
    troupe_check(model, NULL, *state);
    assert_status(*state, TF_NOT_FOUND, "variables.index");
    troupe_close(model);
}

static void a_cancellation_ends_its_own_steps(void **state) {
    troupe_model *model = open_text_model("q = FIFOQueueV2() component_types=[float]\n"
                                          "y = QueueDequeueV2(q) component_types=[float]\n"
                                          "x = float[] 4\n put = QueueEnqueueV2(q, x)",
                                          NULL);
    troupe_cancellation *cancellation = troupe_cancellation_new();
    troupe_value doomed = {"y"}, spared = {"y"};
    const troupe_step doomed_step = {.fetches = &doomed, .fetch_count = 1, .cancel = cancellation};
    latch cancelled = LATCH, finished = LATCH;
    troupe_start(model, &doomed_step, latch_done, &cancelled);
    troupe_start(model, &(troupe_step){.fetches = &spared, .fetch_count = 1}, latch_done, &finished);
    troupe_cancel(cancellation);
    latch_wait(&cancelled, 1);
    assert_int_equal(cancelled.code, TF_CANCELLED);
    troupe_run(model, &doomed_step, *state);
    assert_status(*state, TF_CANCELLED, "cancelled");
    troupe_cancellation_delete(cancellation);
    expect_run(session_of(model), "", "^put", "");
    latch_wait(&finished, 1);
    assert_true(take_float(spared.tensor) == 4);
    troupe_close(model);
}

static const troupe_kernel *wait_for_latch(void *context, TF_Operation *node) {
    (void)node;
    latch_wait(context, 1);
    return NULL;
}

static void a_deadline_covers_compiling(void **state) {
    latch opened = LATCH;
    TF_SessionOptions *options = TF_NewSessionOptions();
    troupe_set_kernel_creator(options, wait_for_latch, &opened);
    troupe_model *model = open_text_model("x = Placeholder() dtype=float\n y = Neg(x)", options);
    run_with_options(model, 2, "timeout_in_ms: 1", NULL, *state);
    assert_status(*state, TF_DEADLINE_EXCEEDED, "not compiled");
    latch_raise(&opened);
    assert_true(run_with_options(model, 2, "", NULL, *state) == -2);
    troupe_close(model);
}

/* Whether the step's partition graph has a node that a fusion made. */
static bool fuses(const char *config, TF_Status *status) {
    troupe_model *model = open_text_model("x = Placeholder() dtype=float\n shape = int32[2] 1 1\n"
                                          "row = Reshape(x, shape)\n w = float[1,1] 3\n b = float[1] 1\n"
                                          "m = MatMul(row, w)\n y = BiasAdd(m, b)",
                                          options_of_text(config));
    TF_Buffer *bytes = TF_NewBuffer();
    assert_true(run_with_options(model, 2, "output_partition_graphs: true", bytes, status) == 7);
    const bool found = memmem(bytes->data, bytes->length, "_Layer", strlen("_Layer")) != NULL;
    TF_DeleteBuffer(bytes);
    troupe_close(model);
    return found;
}

static void partition_graphs_show_fusions_unless_those_are_off(void **state) {
    assert_true(fuses("", *state));
    assert_false(fuses("graph_options { rewrite_options { disable_meta_optimizer: true } }", *state));
}

static void thread_variables_are_defaults(void **state) {
    (void)state;
    setenv("TF_NUM_INTRAOP_THREADS", "1", true);
    setenv("TF_NUM_INTEROP_THREADS", "1", true);
    text_session opened = open_text_graph("y = float[] 1", NULL);
    unsetenv("TF_NUM_INTRAOP_THREADS");
    unsetenv("TF_NUM_INTEROP_THREADS");
    assert_int_equal(opened.session->env->options.team.threads, 1);
    assert_true(opened.session->config.caller_runs_all);
    close_text_graph(opened);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thread_variables_are_defaults),
        cmocka_unit_test(signatures_are_listed),
        cmocka_unit_test(a_bare_graph_has_one_signature),
        cmocka_unit_test(a_check_misses_the_checkpoint),
        cmocka_unit_test(a_cancellation_ends_its_own_steps),
        cmocka_unit_test(a_deadline_covers_compiling),
        cmocka_unit_test(partition_graphs_show_fusions_unless_those_are_off),
    };
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
