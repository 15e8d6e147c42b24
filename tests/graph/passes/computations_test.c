/* The XLA ops that take functions. */
#include "tests/support/text_graph.h"

#define FUNCTIONS                                                                                            \
    "def Plus(a: float, b: float) -> (c: float) {\n c = AddV2(a, b)\n}\n"                                    \
    "def Second(a: float, b: float) -> (c: float) {\n c = Identity(b)\n}\n"                                  \
    "def AtLeast(a: float, b: float) -> (c: bool) {\n c = GreaterEqual(a, b)\n}\n"                           \
    "zero = float[] 0\n one = int32[1] 1\n x = Placeholder() dtype=float\n"

static void expect(const char *nodes, const char *feeds, const char *fetches, const char *want) {
    char *text = tr_format(FUNCTIONS "%s", nodes);
    const text_session opened = open_text_graph(text, NULL);
    expect_run(opened, feeds, fetches, want);
    close_text_graph(opened);
    free(text);
}

#define BY_ROWS " dimension_numbers='\\x08\\x01\\x10\\x00\\x18\\x00\\x20\\x01' indices_are_sorted=false\n"

static void a_scatter_combines_repeats_and_drops_what_is_outside(void **state) {
    (void)state;
    expect("at = int32[4,1] 1 1 2 -1\n new = float[4,2] iota\n"
           "sums = XlaScatter(x, at, new) update_computation=&Plus" BY_ROWS
           "last = XlaScatter(x, at, new) update_computation=&Second" BY_ROWS,
           "x = float[2,2] 10", "sums, last", "float[2,2] 10 10 12 14; float[2,2] 10 10 2 3");
}

static void a_reduction_carries_several_tensors(void **state) {
    (void)state;
    expect("def Best(a: float, i: int32, b: float, j: int32) -> (c: float, k: int32) {\n"
           " wins = Greater(a, b)\n c = SelectV2(wins, a, b)\n k = SelectV2(wins, i, j)\n}\n"
           "places = int32[2,3] iota\n none = int32[] -1\n"
           "y = XlaVariadicReduceV2(x, places, zero, none) T=[float,int32] dimensions_to_reduce=[1] "
           "reducer=&Best\n",
           "x = float[2,3] 1 5 2 -1 -2 -3", "y, y:1", "float[2] 5 0; int32[2] 1 -1");
}

static void windows_slide_spread_and_scan(void **state) {
    (void)state;
    expect("two = int32[1] 2\n four = int32[1] 4\n both = int32[1,2] 1 1\n ahead = int32[1,2] 0 3\n"
           "pairs = XlaReduceWindow(x, zero, two, two, one, one, both) computation=&Plus\n"
           "spread = XlaReduceWindow(x, zero, two, one, two, two, both) computation=&Plus\n"
           "rest = XlaReduceWindow(x, zero, four, one, one, one, ahead) computation=&Plus\n",
           "x = float[4] 1 2 4 8", "pairs, spread, rest",
           "float[3] 1 6 8; float[7] 0 3 0 6 0 12 0; float[4] 15 14 12 8");
}

static void each_window_scatters_to_what_it_selects(void **state) {
    (void)state;
    expect("two = int32[1] 2\n none = int32[1,2] 0\n source = float[3] 1 10 100\n"
           "y = XlaSelectAndScatter(x, two, one, none, source, zero) select=&AtLeast scatter=&Plus\n",
           "x = float[4] 1 5 2 2", "y", "float[4] 0 11 100 0");
}

static void a_sort_is_stable_with_a_key_and_without(void **state) {
    (void)state;
    expect("def ByWhole(a: float, b: float, i: int32, j: int32) -> (c: bool) {\n"
           " p = Cast(a) DstT=int32\n q = Cast(b) DstT=int32\n c = Less(q, p)\n}\n"
           "def ByValue(a: float, b: float, i: int32, j: int32) -> (c: bool) {\n c = Less(a, b)\n}\n"
           "places = int32[3,2] iota\n axis = int32[] 0\n"
           "down = XlaVariadicSort(x, places, axis) T=[float,int32] comparator=&ByWhole is_stable=true\n"
           "up = XlaVariadicSort(x, places, axis) T=[float,int32] comparator=&ByValue is_stable=true\n",
           "x = float[3,2] 1.2 -3 1.7 4 2 -3", "down:1, up, up:1",
           "int32[3,2] 4 3 0 1 2 5; float[3,2] 1.2 -3 1.7 -3 2 4; int32[3,2] 0 1 2 5 4 3");
}

static void loops_and_branches_are_lowered(void **state) {
    (void)state;
    expect("def IsSmall(a: float) -> (c: bool) {\n ten = float[] 10\n c = Less(a, ten)\n}\n"
           "def Twice(a: float) -> (c: float) {\n c = AddV2(a, a)\n}\n"
           "grown = XlaWhile(x) T=[float] cond=&IsSmall body=&Twice\n no = bool[] 0\n"
           "y = XlaIf(no, x, grown) Tin=[float,float] Tout=[float] then_branch=&Second else_branch=&Plus\n",
           "x = float[] 3", "y", "float[] 15");
}

static void a_function_that_is_not_element_wise_is_named(void **state) {
    (void)state;
    const text_session opened = open_text_graph(
        FUNCTIONS "def Odd(a: float, b: float) -> (c: float) {\n c = MatMul(a, b)\n}\n"
                  "y = XlaVariadicReduceV2(x, zero) T=[float] dimensions_to_reduce=[0] reducer=&Odd\n",
        NULL);
    expect_failure(opened, "x = float[2] 1", "y", TF_UNIMPLEMENTED, "MatMul");
    close_text_graph(opened);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scatter_combines_repeats_and_drops_what_is_outside),
        cmocka_unit_test(a_reduction_carries_several_tensors),
        cmocka_unit_test(windows_slide_spread_and_scan),
        cmocka_unit_test(each_window_scatters_to_what_it_selects),
        cmocka_unit_test(a_sort_is_stable_with_a_key_and_without),
        cmocka_unit_test(loops_and_branches_are_lowered),
        cmocka_unit_test(a_function_that_is_not_element_wise_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
