/* Large tensors between workers, by shared memory and by tcp. */
#include "tests/support/test_cluster.h"

#include <stdlib.h>

#define BULK                                                                                                 \
    "x = Placeholder() dtype=float @/task:0\n shape = int32[1] 300000\n axis = int32[] 0\n"                  \
    "filled = Fill(shape, x) @/task:0\n bulk = Neg(filled) @/task:0\n"                                       \
    "v = VarHandleOp() dtype=float shape=<300000> shared_name='v' @/task:1\n"                                \
    "set = AssignVariableOp(v, bulk)\n add = AssignAddVariableOp(v, bulk)\n"                                 \
    "read = ReadVariableOp(v) dtype=float\n most = Max(read, axis) @/task:2\n"                               \
    "flags = Less(bulk, x) @/task:0\n all = All(flags, axis) @/task:1\n"

static void expect_filled(TF_Tensor *tensor, float value) {
    float *numbers = TF_TensorData(tensor);
    for (int i = 0; i < 300000; i++) assert_true(numbers[i] == value);
    numbers[0] = 0; /* it is the program's own */
    TF_DeleteTensor(tensor);
}

static void what_is_stored_or_fetched_outlives_the_transfer(void **state) {
    (void)state;
    test_cluster cluster = start_test_cluster();
    const text_session opened = open_on_cluster(&cluster, BULK, "");
    TF_Status *status = TF_NewStatus();
    TF_Tensor *fetched[4];
    expect_run(opened, "x = float[] 1", "^set", "");
    for (int i = 0; i < 4; i++) {
        assert_int_equal(
            run_text(opened, i % 2 ? "x = float[] 2" : "x = float[] 3", "bulk, ^add", &fetched[i], status),
            1);
        expect_run(opened, "x = float[] 5", "all", "bool[] true");
    }
    expect_run(opened, "", "most", "float[] -11");
    close_text_graph(opened);
    stop_test_cluster(&cluster);
    for (int i = 0; i < 4; i++) expect_filled(fetched[i], i % 2 ? -2 : -3);
    TF_DeleteStatus(status);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_is_stored_or_fetched_outlives_the_transfer)};
    setenv("TROUPE_TRANSPORT", "tcp", 1);
    const int failures = cmocka_run_group_tests_name("by tcp", tests, NULL, NULL);
    unsetenv("TROUPE_TRANSPORT");
    return failures + cmocka_run_group_tests_name("by shared memory", tests, NULL, NULL);
}
