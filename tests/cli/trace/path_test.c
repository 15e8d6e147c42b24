/* `path`, `steps` and `list`; and what is kept of a long loop. */
#include "tests/cli/trace/stage.h"

#include <math.h>

static double time_of(const char *folder, const char *kind, const char *key) {
    return number_after(
        expect(TEXT("troupe trace list '%s' --json --step 1 --kind %s --actor caller", folder, kind), 0, ""),
        key);
}

/* The step's time is taken from the records of its request and answer, not from `path`. */
static void the_parts_add_up_to_the_steps_time(void **state) {
    (void)state;
    for (int remote = 0; remote < 2; remote++) {
        const char *folder = record_step(COUNTDOWN("def"), remote, "steps", "x = float[] 500", "y");
        const char *said = expect(TEXT("troupe trace path '%s' --json | cut -c -3000", folder), 0, "");
        const double parts = number_after(said, "compute_us") + number_after(said, "transfer_us") +
                             number_after(said, "wait_us");
        assert_true(fabs(parts / number_after(said, "step_us") - 1) < 0.01);
        assert_true(parts >= 0.95 * (time_of(folder, "ran", "time_us") - time_of(folder, "run", "time_us")));
        assert_true(number_after(said, "compute_us") > 0 && number_after(said, "transfer_us") > 0);
        if (strstr(said, "records are missing")) fail_msg("some of it is unexplained: %s", said);
    }
}

static void list_gives_each_record_after_its_parent(void **state) {
    (void)state;
    const char *folder = record_step(COUNTDOWN("def"), true, "steps", "x = float[] 300", "y");
    expect(TEXT("troupe trace list '%s' --kind node --node root --json | wc -l", folder), 0, "303");
    expect(
        TEXT("troupe trace list '%s' --json | awk -F'[:,]' '$4 != \"null\" && $4 >= $2 { exit 1 }'", folder),
        0, "");
}

static const char layer[] =
    "def Dense(x: float, w: float) -> (active: float) {\n b = float[2] 1 2\n"
    "product = MatMul(x, w) @1\n biased = BiasAdd(product, b) @1\n active = Relu(biased) @1\n}\n"
    "x = Placeholder() dtype=float shape=<1,2> @1\n first = float[2,2] 1 2 3 4\n"
    "v = VarHandleOp() dtype=float shape=<2,2> shared_name='v' @1\n set = AssignVariableOp(v, first) @1\n"
    "kept = ReadVariableOp(v) dtype=float @1\n weights = Abs(kept) @1\n"
    "call = PartitionedCall(x, weights) f=&Dense Tout=[float] @1\n"
    "a = Neg(call) @0\n b = Exp(a) @0\n c = Square(b) @0\n d = Tanh(c) @0\n y = Sqrt(d) @0";

static const char *record_layer(bool remote, const char *level) {
    const stage staged = open_stage(layer, remote, level, 0);
    expect_run(staged.opened, "", "^set", "");
    expect_run(staged.opened, "x = float[1,2] 1000 1000", "y", "float[1,2] 0 0");
    close_text_graph(staged.opened);
    return staged.folder;
}

static void fused_nodes_keep_the_users_names(void **state) {
    (void)state;
    for (int remote = 0; remote < 2; remote++) {
        const char *folder = record_layer(remote, "steps");
        const char *list = TEXT("troupe trace list '%s' --step 2 --kind node", folder);
        expect(TEXT("%s --node product", list), 0, "active (fused: product, biased, active)");
        expect(TEXT("%s --node call/biased --json", list), 0, "\"node\":\"active\"");
        expect(TEXT("%s --node c", list), 0, "y (fused: a, b, c, d, y)");
        expect(TEXT("%s --node kept", list), 0, "weights (weights: weights, kept)");
        expect(TEXT("{ troupe trace list '%s' --step 2; troupe trace path '%s' --step 2; } | grep -E '[ "
                    "(/]_[A-Za-z]'",
                    folder, folder),
               1, "");
        expect(TEXT("troupe trace export '%s' -o '%s.html' && cat '%s.html'", folder, folder, folder), 0,
               "fused: product, biased, active");
        expect(TEXT("troupe trace list '%s' --node product", record_layer(remote, "values")), 0,
               "product (MatMul)");
    }
}

/* Its second kind of step is the commonest, and one of those is given a million times the work. */
static const char *record_one_slow_step(bool remote) {
    const stage staged = open_stage(
        "size = Placeholder() dtype=int32 @0\n one = float[] 1\n axis = int32[] 0\n"
        "wide = Fill(size, one) @0\n heavy = Lgamma(wide) @0\n sum = Sum(heavy, axis) @0\n y = Neg(sum) @1\n"
        "other = Neg(one) @1",
        remote, "steps", 0);
    run_step(staged, "", "other");
    for (int step = 2; step < 9; step++)
        run_step(staged, step == 5 ? "size = int32[1] 8000000" : "size = int32[1] 8", "y");
    expect_failure(staged.opened, "size = int32[1] -1", "sum", TF_INVALID_ARGUMENT, "");
    close_text_graph(staged.opened);
    return staged.folder;
}

static void path_shows_a_typical_step_and_then_the_slow_one(void **state) {
    (void)state;
    static const char blame[] = "cause: step 5 is slow, and its extra time is most of all heavy (Lgamma)";
    for (int remote = 0; remote < 2; remote++) {
        const char *folder = NULL, *said = "";
        /* A busy machine may make any step slow, for any reason. */
        for (int tries = 0; !strstr(said, blame); tries++) {
            if (tries == 10) fail_msg("%s", said);
            folder = record_one_slow_step(remote);
            said = expect(TEXT("troupe trace path '%s'", folder), 0, "it is the median of 7 such steps");
        }
        assert_true(strstr(said, " (y) took") < strchr(said, '\n') && !tr_starts_with(said, "step 5"));
        expect(TEXT("troupe trace steps '%s' | tr -s ' '", folder), 0, "\n 7 y ");
        expect(TEXT("troupe trace steps '%s' --step 5 --json", folder), 0, "\"node\":\"heavy\"");
        expect(TEXT("troupe trace steps '%s' --last 1 --json", folder), 0,
               "{\"steps\":[{\"step\":9,\"name\":\"sum\",\"outcome\":\"INVALID_ARGUMENT\"");
    }
}

static void a_models_steps_are_named_and_its_loading_is_passed_over(void **state) {
    (void)state;
    const char *folder = scratch_path("digits");
    expect(TEXT("troupe run docs/examples/digits --feed docs/examples/digits.csv --trace '%s'", folder), 0,
           "");
    expect(TEXT("troupe trace steps '%s' --step 1 --json", folder), 0,
           "\"name\":\"load\",\"outcome\":\"OK\"");
    expect(TEXT("troupe trace path '%s' | head -1", folder), 0, " (serving_default) took ");
}

static void the_path_of_a_step_that_timed_out_blames_what_it_waited_for(void **state) {
    (void)state;
    for (int remote = 0; remote < 2; remote++) {
        const stage staged =
            open_stage("q = FIFOQueueV2() component_types=[float] @1\n"
                       "take = QueueDequeueV2(q) component_types=[float] @1\n y = Neg(take) @0",
                       remote, "steps", 700);
        expect_failure(staged.opened, "", "y", TF_DEADLINE_EXCEEDED, "");
        close_text_graph(staged.opened);
        expect(TEXT("troupe trace path '%s'", staged.folder), 0,
               "is waiting, most of all parked in take (QueueDequeueV2)");
        const stage looping = open_stage(ENDLESS_LOOP, remote, "steps", 700);
        expect_failure(looping.opened, "", "spin", TF_DEADLINE_EXCEEDED, "");
        close_text_graph(looping.opened);
        expect(TEXT("troupe trace path '%s' | grep '^cause: .*parked'", looping.folder), 1, "");
    }
}

/* The first NaN comes in the middle of the loop, where all else is left out. */
static void a_long_loop_keeps_its_ends_and_its_first_nan(void **state) {
    (void)state;
    const char *graph =
        "def Above(x: float, sum: float) -> (more: bool) {\n end = float[] -20000\n more = Greater(x, "
        "end)\n}\n"
        "def Step(x: float, sum: float) -> (less: float, more: float) {\n one = float[] 1\n less = Sub(x, "
        "one)\n"
        "root = Sqrt(x)\n more = AddV2(sum, root)\n}\n"
        "x = Placeholder() dtype=float\n loop = While(x, x) cond=&Above body=&Step\n y = Neg(loop:1)";
    const char *folder = record_step(graph, false, "values", "x = float[] 20000", "y");
    assert_in_range(strtol(expect(TEXT("cat '%s'/* | wc -c", folder), 0, ""), NULL, 10), 8 << 20, 10 << 20);
    const char *list = TEXT("troupe trace list '%s' --node root --json", folder);
    expect(TEXT("%s | head -1", list), 0, "\"iteration\":0}");
    expect(TEXT("%s --last 1", list), 0, "\"iteration\":39999}");
    expect(TEXT("troupe trace nan '%s'", folder), 1,
           "cause: root (Sqrt) in iteration 20001 made NaN from finite input; the NaN reaches y");
    const char *said = expect(TEXT("troupe trace path '%s' --json | cut -c -3000", folder), 0,
                              "of a long loop in step 1 were only counted");
    assert_true(number_after(said, "compute_us") > 0.2 * number_after(said, "step_us"));
    expect(TEXT("troupe trace replay '%s'", folder), 0, "bit for bit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parts_add_up_to_the_steps_time),
        cmocka_unit_test(path_shows_a_typical_step_and_then_the_slow_one),
        cmocka_unit_test(the_path_of_a_step_that_timed_out_blames_what_it_waited_for),
        cmocka_unit_test(a_long_loop_keeps_its_ends_and_its_first_nan),
        cmocka_unit_test(a_models_steps_are_named_and_its_loading_is_passed_over),
        cmocka_unit_test(list_gives_each_record_after_its_parent),
        cmocka_unit_test(fused_nodes_keep_the_users_names),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
