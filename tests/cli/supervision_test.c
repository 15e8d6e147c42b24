/* A model whose worker processes get killed. */
#include "base/memory.h"
#include "tests/support/children.h"
#include "tests/support/sample_model.h"
#include "tests/support/scratch.h"
#include "tests/support/text_model.h"

#include <signal.h>
#include <unistd.h>

static const char counter[] = "v = VarHandleOp() dtype=float shape=<> shared_name='v' @/job:worker/task:0\n"
                              "x = Placeholder() dtype=float\n"
                              "set = AssignVariableOp(v, x)\n"
                              "y = Neg(x)\n";

typedef struct {
    latch recovered, failed;
} news;

static void hear(void *context, const char *event) {
    news *self = context;
    if (strstr(event, "is ready again")) latch_raise(&self->recovered);
    if (strstr(event, "has failed") || strstr(event, "have changed")) latch_raise(&self->failed);
}

/* Mostly the oldest, so that all take turns. */
static void kill_a_worker(int living) {
    pid_t worker = 0;
    assert_int_equal(find_children(getpid(), &worker, 1), living);
    kill(worker, SIGKILL);
}

static troupe_health expect_health(const troupe_model *model, troupe_state state, TF_Status *status) {
    troupe_health health;
    troupe_get_health(model, &health, status);
    assert_int_equal(health.state, state);
    assert_int_equal(TF_GetCode(status), state == TROUPE_READY ? TF_OK : TF_UNAVAILABLE);
    return health;
}

static void a_dead_worker_is_restarted_and_restored(void **state) {
    news heard = {LATCH, LATCH};
    troupe_model *model = troupe_load(
        SAMPLE_MODEL, &(troupe_options){.processes = 2, .on_event = hear, .event_context = &heard}, *state);
    for (int kills = 1; kills <= 3; kills++) {
        assert_int_equal(try_sample_model(model, *state), TF_OK);
        kill_a_worker(2);
        latch_wait(&heard.recovered, kills);
        assert_int_equal(troupe_lost_workers(model), kills);
        assert_int_equal(expect_health(model, TROUPE_READY, *state).restarts, kills);
    }
    assert_int_equal(try_sample_model(model, *state), TF_OK);
    troupe_close(model);
    assert_int_equal(find_children(getpid(), NULL, 0), 0);
}

static void steps_outlive_a_replica(void **state) {
    news heard = {LATCH, LATCH};
    troupe_model *model = troupe_load(
        SAMPLE_MODEL, &(troupe_options){.replicas = 2, .on_event = hear, .event_context = &heard}, *state);
    for (int kills = 1; kills <= 3; kills++) {
        kill_a_worker(2);
        while (latch_count(&heard.recovered) < kills)
            assert_int_equal(try_sample_model(model, *state), TF_OK);
    }
    assert_int_equal(expect_health(model, TROUPE_READY, *state).ready_replicas, 2);
    troupe_close(model);
}

static troupe_model *open_counter(troupe_options options, TF_Status *status) {
    troupe_model *model = troupe_open(&options, status);
    TF_Buffer *graph = graph_buffer_of_text(counter);
    troupe_create(model, graph, status);
    TF_DeleteBuffer(graph);
    return model;
}

static void replicas_refuse_a_step_that_writes(void **state) {
    troupe_model *model = open_counter((troupe_options){.replicas = 2}, *state);
    expect_run(session_of(model), "x = float[] 3", "y", "float[] -3");
    expect_failure(session_of(model), "x = float[] 3", "^set", TF_FAILED_PRECONDITION, "'set'");
    troupe_close(model);
}

static void the_loss_of_written_state_is_not_hidden(void **state) {
    news heard = {LATCH, LATCH};
    troupe_model *model =
        open_counter((troupe_options){.processes = 1, .on_event = hear, .event_context = &heard}, *state);
    expect_run(session_of(model), "x = float[] 3", "^set", "");
    kill_a_worker(1);
    latch_wait(&heard.failed, 1);
    expect_health(model, TROUPE_FAILED, *state);
    expect_failure(session_of(model), "x = float[] 3", "y", TF_UNAVAILABLE, "'set'");
    troupe_close(model);
}

static void a_model_is_not_restored_from_other_files(void **state) {
    static const char *const names[] = {"saved_model.pb", "assets/colours.txt", "variables/variables.index",
                                        "variables/variables.data-00000-of-00001"};
    for (size_t i = 0; i < TR_COUNT(names); i++)
        scratch_file(tr_arena_format(scratch_arena(), "copy/%s", names[i]),
                     contents_of(tr_arena_format(scratch_arena(), SAMPLE_MODEL "/%s", names[i])));
    news heard = {LATCH, LATCH};
    troupe_model *model =
        troupe_load(scratch_path("copy"),
                    &(troupe_options){.processes = 1, .on_event = hear, .event_context = &heard}, *state);
    scratch_text("copy/assets/colours.txt", "blue\nred\n");
    assert_int_equal(try_sample_model(model, *state), TF_OK);
    kill_a_worker(1);
    latch_wait(&heard.failed, 1);
    assert_int_equal(try_sample_model(model, *state), TF_UNAVAILABLE);
    troupe_close(model);
}

int main(void) {
    setenv("TROUPE_COMMAND", TROUPE_COMMAND, true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dead_worker_is_restarted_and_restored),
        cmocka_unit_test(steps_outlive_a_replica),
        cmocka_unit_test(replicas_refuse_a_step_that_writes),
        cmocka_unit_test(the_loss_of_written_state_is_not_hidden),
        cmocka_unit_test(a_model_is_not_restored_from_other_files),
    };
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
