/* `path` and `list`. */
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
        if (strstr(said, "waiting for ?")) fail_msg("some of it is unexplained: %s", said);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parts_add_up_to_the_steps_time),
        cmocka_unit_test(list_gives_each_record_after_its_parent),
        cmocka_unit_test(fused_nodes_keep_the_users_names),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
