/* `nan`: which of several NaNs it blames, and how it follows one through state. */
#include "tests/cli/trace/stage.h"

static const char *nan_of(const char *folder, const char *words) {
    return expect(TEXT("troupe trace nan '%s'", folder), 1, words);
}

/* The first finding's. */
static void expect_blame(const char *folder, const char *node) {
    expect(
        TEXT(
            "troupe trace nan '%s' --json | cut -d, -f3 | grep -x '\"node\":\"%s\"' || troupe trace nan '%s'",
            folder, node, folder),
        0, node);
}

#define GUARDED                                                                                              \
    "x = Placeholder() dtype=float @0\n zero = float[] 0\n harmless = Log(x) @0\n ok = Greater(x, zero) "    \
    "@0\n"                                                                                                   \
    "safe = SelectV2(ok, harmless, zero) @1\n sum = AddV2(safe, x) @1\n guilty = Sqrt(sum) @1\n"             \
    "y = Tanh(guilty) @0\n either = SelectV2(ok, harmless, guilty) @0\n zeros = ZerosLike(guilty) @0\n"

static void a_discarded_nan_comes_after_one_that_is_fetched(void **state) {
    (void)state;
    for (int remote = 0; remote < 2; remote++) {
        const char *folder = record_step(GUARDED, remote, "values", "x = float[2] 2 -1", "y");
        expect_blame(folder, "guilty");
        assert_non_null(strstr(nan_of(folder, "the NaN reaches y\n\nstep 1: a harmless NaN: harmless (Log)"),
                               "discards it"));
        expect_blame(record_step(GUARDED, remote, "values", "x = float[] -1", "either"), "guilty");
        const char *said = nan_of(record_step(GUARDED, remote, "values", "x = float[] -1", "zeros"),
                                  "no further than zeros");
        assert_null(strstr(said, "reaches"));
    }
}

#define VARIABLE                                                                                             \
    "w = VarHandleOp() dtype=float shape=<> shared_name='layer/w' @1\n read = ReadVariableOp(w) "            \
    "dtype=float @1\n"

static void a_nan_in_a_checkpoint_is_told_by_its_variable(void **state) {
    (void)state;
    const char *graph = TEXT(VARIABLE "path = string[] '%s'\n names = string[1] 'w'\n slices = string[1] ''\n"
                                      "bad = float[] nan\n save = SaveV2(path, names, slices, bad)\n"
                                      "restore = RestoreV2(path, names, slices) dtypes=[float] @0\n"
                                      "set = AssignVariableOp(w, restore) @1\n y = Neg(read) @0",
                             scratch_path("checkpoint"));
    for (int remote = 0; remote < 2; remote++) {
        const stage staged = open_stage(graph, remote, "values", 0);
        for (int i = 0; i < 3; i++) run_step(staged, "", (const char *[]){"^save", "^set", "y"}[i]);
        close_text_graph(staged.opened);
        expect_blame(staged.folder, "layer/w");
        nan_of(staged.folder,
               "cause: the checkpoint holds NaN in variable layer/w; the NaN reaches y in step 3");
    }
}

/* Descent on w^2, which converges at a rate below 1 and diverges above it. */
static void a_run_that_diverges_shows_where_it_began(void **state) {
    (void)state;
    const char *graph = VARIABLE "one = float[] 1\n two = float[] 2\n set = AssignVariableOp(w, one) @1\n"
                                 "rate = Placeholder() dtype=float\n slope = Mul(read, two) @0\n"
                                 "train = ResourceApplyGradientDescent(w, rate, slope) @1\n y = Neg(read) @0";
    for (int remote = 0; remote < 2; remote++) {
        const stage staged = open_stage(graph, remote, "values", 0);
        run_step(staged, "", "^set");
        for (int step = 2; step < 20; step++)
            run_step(staged, step < 6 ? "rate = float[] 0.1" : "rate = float[] 1e9", "^train");
        run_step(staged, "", "y");
        close_text_graph(staged.opened);
        expect_blame(staged.folder, "train");
        nan_of(staged.folder, "the run has diverged since step 6: variable layer/w has grown from 0.41 to");
        nan_of(staged.folder, "the nearest variable that it depends on is layer/w");
        nan_of(staged.folder, "in step 10 made Inf from finite input; the NaN reaches y in step 20");
        expect(TEXT("troupe trace nan '%s' --step 12", staged.folder), 1,
               "the NaN reaches variable layer/w in step 12");
    }
}

#define TWO_NANS                                                                                             \
    "x = Placeholder() dtype=float @0\n first = Log(x) @0\n second = Sqrt(x) @0\n n = int32[] 2\n i = "      \
    "int32[] 1\n"

static void nan_follows_a_value_through_whatever_holds_it(void **state) {
    (void)state;
    static const struct {
        const char *graph, *before, *origin;
    } cases[] = {
        {TWO_NANS "q = FIFOQueueV2() component_types=[float] shapes=[<2>] @1\n fine = float[2] 1 2\n"
                  "a = QueueEnqueueV2(q, fine) @1\n b = QueueEnqueueV2(q, second, ^a, ^first) @1\n"
                  "y = QueueDequeueManyV2(q, n) component_types=[float] @1",
         "^b", "second"},
        {TWO_NANS "shape = int32[1] 2\n empty = TensorListReserve(shape, n) element_dtype=float @1\n"
                  "list = TensorListSetItem(empty, i, second, ^first) @1\n y = TensorListStack(list, shape) "
                  "element_dtype=float @1",
         NULL, "second"},
        {TWO_NANS "array = TensorArrayV3(n) dtype=float @1\n put = TensorArrayWriteV3(array, i, second, "
                  "array:1, ^first) @1\n"
                  "y = TensorArrayReadV3(array, i, put) dtype=float @1",
         NULL, "second"},
        {"def Root(x: float) -> (root: float) {\n root = Sqrt(x)\n}\n x = Placeholder() dtype=float\n two = "
         "int64[] 2\n"
         "rows = TensorSliceDataset(x) output_shapes=[<>]\n"
         "roots = MapDataset(rows) f=&Root output_types=[float] output_shapes=[<>]\n"
         "d = BatchDataset(roots, two) output_types=[float] output_shapes=[<2>]\n"
         "it = IteratorV2() shared_name='it' container='' output_types=[float] output_shapes=[<2>]\n start = "
         "MakeIterator(d, it)\n"
         "y = IteratorGetNext(it) output_types=[float] output_shapes=[<2>]",
         "^start", "Root/root"},
    };
    for (size_t i = 0; i < 2 * TR_COUNT(cases); i++) {
        const stage staged = open_stage(cases[i / 2].graph, i % 2, "values", 0);
        if (cases[i / 2].before) run_step(staged, "x = float[2] 1 -1", cases[i / 2].before);
        run_step(staged, "x = float[2] 1 -1", "y");
        close_text_graph(staged.opened);
        expect_blame(staged.folder, cases[i / 2].origin);
        nan_of(staged.folder, "the NaN reaches y");
    }
}

static void a_nan_that_fails_its_step_is_not_harmless(void **state) {
    (void)state;
    const stage staged = open_stage(GUARDED "check = CheckNumerics(y) message='y'", false, "values", 0);
    expect_failure(staged.opened, "x = float[] -1", "check", TF_INVALID_ARGUMENT, "NaN");
    close_text_graph(staged.opened);
    nan_of(staged.folder,
           "cause: guilty (Sqrt) made NaN from finite input; the NaN reaches y, and the step fails");
}

static void an_inf_alone_is_no_finding_but_is_told(void **state) {
    (void)state;
    expect(TEXT("troupe trace nan '%s'", record_step(GUARDED, false, "values", "x = float[] 0", "y")), 0,
           "in step 1, the first Inf comes from harmless (Log)");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_discarded_nan_comes_after_one_that_is_fetched),
        cmocka_unit_test(a_nan_in_a_checkpoint_is_told_by_its_variable),
        cmocka_unit_test(an_inf_alone_is_no_finding_but_is_told),
        cmocka_unit_test(a_run_that_diverges_shows_where_it_began),
        cmocka_unit_test(nan_follows_a_value_through_whatever_holds_it),
        cmocka_unit_test(a_nan_that_fails_its_step_is_not_harmless),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
