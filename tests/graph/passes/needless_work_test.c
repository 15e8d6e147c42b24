/* Copies of a cache, and assignments that change nothing, are left out. The answers stay the same. */
#include "tests/support/planned_ops.h"
#include "tests/support/text_graph.h"

#define BOUNDS                                                                                               \
    "x = Placeholder() dtype=float\n at = int32[2] 0 1\n none = int32[2] 0\n end = int32[2] 0 -1\n"          \
    "ones = int32[2] 1\n axis = int32[] -1\n"
#define UPDATE                                                                                               \
    "kept = StridedSlice(longer, none, end, ones) begin_mask=3 end_mask=1\n"                                 \
    "last = StridedSlice(longer, end, none, ones) begin_mask=1 end_mask=3\n"                                 \
    "y = XlaDynamicUpdateSlice(kept, last, at)\n"

static void expect_y(const char *text, const char *feeds, const char *want) {
    const text_session opened = open_text_graph(text, NULL);
    expect_run(opened, feeds, "y", want);
    close_text_graph(opened);
}

static void a_cache_is_updated_in_place(void **state) {
    (void)state;
    const char *text = BOUNDS "latest = float[2,1] 8 9\n longer = ConcatV2(x, latest, axis)\n" UPDATE;
    expect_planned_ops(text, "x", "ConcatV2 _XlaUpdateCache");
    expect_y(text, "x = float[2,3] iota", "float[2,3] 0 8 2 3 9 5");
    expect_y(text, "x = float[2,2] iota; latest = float[2,2] 6 7 8 9", "float[2,3] 0 7 6 2 9 8");
    expect_y(text, "x = float[2,3] iota; latest = float[2,0]", "float[2,2] 0 2 3 5");
}

static void so_is_one_of_stacked_keys_and_values(void **state) {
    (void)state;
    const char *text = BOUNDS "key = float[1] 8\n value = float[1] 9\n parts = Unpack(x) num=2\n"
                              "keys = ConcatV2(parts, key, axis)\n values = ConcatV2(parts:1, value, axis)\n"
                              "longer = Pack(keys, values)\n" UPDATE;
    expect_planned_ops(text, "x", "Pack Unpack ConcatV2 ConcatV2 _XlaUpdateCache");
    expect_y(text, "x = float[2,3] iota", "float[2,3] 0 8 2 3 9 5");
}

#define WRITES_BACK                                                                                          \
    "x = Placeholder() dtype=float\n v = VarHandleOp() dtype=float shape=<> shared_name='v'\n"               \
    "old = ReadVariableOp(v) dtype=float\n same = EnsureShape(old) shape=<>\n"

static void a_variable_is_not_assigned_its_own_value(void **state) {
    (void)state;
    expect_planned_ops(WRITES_BACK "back = AssignVariableOp(v, same)\n y = Mul(x, same, ^back)\n", "x",
                       "_Prologue Mul");
}

static void but_it_is_after_another_write(void **state) {
    (void)state;
    const text_session opened = open_text_graph(WRITES_BACK "start = AssignVariableOp(v, x)\n"
                                                            "change = AssignAddVariableOp(v, x, ^old)\n"
                                                            "back = AssignVariableOp(v, same, ^change)\n",
                                                NULL);
    expect_run(opened, "x = float[] 3", "^start", "");
    expect_run(opened, "x = float[] 1", "^back", "");
    expect_run(opened, "", "old", "float[] 3");
    close_text_graph(opened);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cache_is_updated_in_place),
        cmocka_unit_test(so_is_one_of_stacked_keys_and_values),
        cmocka_unit_test(a_variable_is_not_assigned_its_own_value),
        cmocka_unit_test(but_it_is_after_another_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
