/* Copies of a cache, and assignments that change nothing, are left out. The answers stay the same. */
#include "tests/support/planned_ops.h"
#include "tests/support/text_graph.h"

/* Three iterations. `lines` make `longer` from the cache `c` and the count `f`, and `seen` is what they read.
 */
#define GENERATION(lines, seen)                                                                              \
    "def More(i: int32, c: float, s: float) -> (more: bool) {\n n = int32[] 3\n more = Less(i, n)\n}\n"      \
    "def Token(i: int32, c: float, s: float) -> (j: int32, d: float, t: float) {\n"                          \
    " one = int32[] 1\n none = int32[2] 0\n end = int32[2] 0 -1\n ones = int32[2] 1\n axis = int32[] -1\n"   \
    " j = AddV2(i, one)\n f = Cast(j) DstT=float\n rank = int32[0]\n n = Reshape(i, rank)\n at = Pack(n, "   \
    "n)\n" lines " kept = StridedSlice(longer, none, end, ones) begin_mask=3 end_mask=1\n"                   \
    " last = StridedSlice(longer, end, none, ones) begin_mask=1 end_mask=3\n"                                \
    " d = XlaDynamicUpdateSlice(kept, last, at)\n sum = Sum(" seen ", axis)\n t = AddV2(s, sum)\n}\n"        \
    "x = Placeholder() dtype=float shape=<2,?>\n zero = int32[] 0\n start = float[] 0\n"                     \
    "loop = StatelessWhile(zero, x, start) cond=&More body=&Token\n y = Identity(loop:2)\n"
#define APPENDS(scales) " k = " scales "\n latest = Mul(f, k)\n longer = ConcatV2(c, latest, axis)\n"

static void expect_generation(const char *text, const char *sums, const char *cache) {
    const char *ops = planned_ops(text, "x");
    assert_non_null(strstr(ops, "_XlaAdvanceCache"));
    assert_null(strstr(ops, "Slice"));
    assert_null(strstr(ops, "Concat"));
    const text_session opened = open_text_graph(text, NULL);
    expect_run(opened, "x = float[2,3] iota", "y", sums);
    expect_run(opened, "x = float[2,3] iota", "loop:1", cache);
    close_text_graph(opened);
}

static void a_cache_is_not_copied(void **state) {
    (void)state;
    expect_generation(GENERATION(APPENDS("float[2,1] 10 100"), "longer"), "float[2] 108 1026",
                      "float[2,3] 10 20 30 100 200 300");
}

static void other_readers_see_the_cache_as_the_program_has_it(void **state) {
    (void)state;
    expect_generation(GENERATION(APPENDS("float[2,1] 10 100"), "c"), "float[2] 48 426",
                      "float[2,3] 10 20 30 100 200 300");
}

static void a_cache_may_grow(void **state) {
    (void)state;
    expect_generation(GENERATION(APPENDS("float[2,2] 1 10 1 100"), "longer"), "float[2] 118 1036",
                      "float[2,6] 10 20 30 1 2 3 100 200 300 1 2 3");
}

static void keys_and_values_may_be_stacked(void **state) {
    (void)state;
    expect_generation(GENERATION(" a = float[1] 10\n b = float[1] 100\n key = Mul(f, a)\n value = Mul(f, b)\n"
                                 " parts = Unpack(c) num=2\n keys = ConcatV2(parts, key, axis)\n"
                                 " values = ConcatV2(parts:1, value, axis)\n longer = Pack(keys, values)\n",
                                 "values"),
                      "float[] 1026", "float[2,3] 10 20 30 100 200 300");
}

#define WRITES_BACK                                                                                          \
    "x = Placeholder() dtype=float\n v = VarHandleOp() dtype=float shape=<> shared_name='v'\n"               \
    "old = ReadVariableOp(v) dtype=float\n same = EnsureShape(old) shape=<>\n"

static void a_variable_is_not_assigned_its_own_value(void **state) {
    (void)state;
    assert_string_equal(
        planned_ops(WRITES_BACK "back = AssignVariableOp(v, same)\n y = Mul(x, same, ^back)\n", "x"),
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

static void a_custom_gradient_holds_no_tensors_together(void **state) {
    (void)state;
    assert_string_equal(
        planned_ops(
            "x = Placeholder() dtype=float\n e = Exp(x)\n"
            "hook = IdentityN(e, x) T=[float,float] _gradient_op_type='Custom'\n y = Identity(hook)\n",
            "x"),
        "Exp");
}

static void a_large_fill_folds_only_beside_as_large_a_constant(void **state) {
    (void)state;
#define WITH_ZEROS(other)                                                                                    \
    "x = Placeholder() dtype=float\n size = int32[1] 1100000\n zero = float[] 0\n zeros = Fill(size, "       \
    "zero)\n"                                                                                                \
    "weights = float[1100000] noise\n marks = NotEqual(" other                                               \
    ", zeros)\n mask = Cast(marks) DstT=float\n y = Mul(x, mask)\n"
    assert_null(strstr(planned_ops(WITH_ZEROS("weights"), "x"), "NotEqual"));
    assert_non_null(strstr(planned_ops(WITH_ZEROS("x"), "x"), "Fill"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cache_is_not_copied),
        cmocka_unit_test(other_readers_see_the_cache_as_the_program_has_it),
        cmocka_unit_test(a_cache_may_grow),
        cmocka_unit_test(a_large_fill_folds_only_beside_as_large_a_constant),
        cmocka_unit_test(keys_and_values_may_be_stacked),
        cmocka_unit_test(a_variable_is_not_assigned_its_own_value),
        cmocka_unit_test(but_it_is_after_another_write),
        cmocka_unit_test(a_custom_gradient_holds_no_tensors_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
