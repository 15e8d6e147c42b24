/* `memory`. */
#include "base/block.h"
#include "tests/cli/trace/stage.h"

#define ROWS " output_types=[int64] output_shapes=[<?>]\n"
#define WIDE                                                                                                 \
    "size = int32[1] 12000000\n one = float[] 1\n x = Placeholder() dtype=float @1\n wide = Fill(size, x) "  \
    "@1\n"

static const char *expect_holder(const char *folder, const char *task, const char *part, const char *name) {
    return expect(TEXT("troupe trace memory '%s' --json", folder), 0,
                  TEXT("\"cause\":\"%s\",\"node\":\"%s\",\"task\":\"%s\"", part, name, task));
}

static void the_peak_is_told_with_the_tensor_that_held_it(void **state) {
    (void)state;
    const char *graph =
        graph_file("wide.pb", WIDE "axis = int32[] 0\n sum = Sum(wide, axis) @1\n y = Neg(sum) @0");
    for (int remote = 0; remote < 2; remote++) {
        const char *folder = scratch_path(TEXT("wide%d", remote));
        /* A sanitizer would keep what is freed. */
        expect(
            TEXT("ASAN_OPTIONS=$ASAN_OPTIONS:quarantine_size_mb=0 troupe run '%s' --feed 0 --trace '%s' %s",
                 graph, folder, remote ? "--processes 2" : ""),
            0, "");
        const char *said = expect_holder(folder, remote ? "worker:1" : "localhost:0", "tensors", "wide");
        assert_in_range(number_after(said, "tensors"), 48000000, 48001000);
        /* A sanitizer has memory of its own. */
        if (TR_RECYCLES_BLOCKS) assert_in_range(number_after(said, "growth_bytes"), 46000000, 70000000);
    }
}

static void variables_and_what_a_queue_keeps_are_told_apart(void **state) {
    (void)state;
    const char *graph =
        WIDE "w = VarHandleOp() dtype=float shape=<12000000> shared_name='table' @1\n"
             "set = AssignVariableOp(w, wide) @1\n q = FIFOQueueV2() component_types=[float] @1\n"
             "put = QueueEnqueueV2(q, wide) @1";
    const stage staged = open_stage(graph, true, "steps", 0);
    run_step(staged, "x = float[] 1", "^set");
    for (int i = 0; i < 3; i++) run_step(staged, "x = float[] 1", "^put");
    close_text_graph(staged.opened);
    expect_holder(staged.folder, "worker:1", "kept", "wide");
    expect(TEXT("troupe trace memory '%s'", staged.folder), 0, "48.0 MB  variable table\n");
    expect(TEXT("troupe trace memory '%s'", staged.folder), 0, "144 MB  wide (Fill), in 3 blocks");
}

static void small_tensors_are_told_by_the_stage_that_gathers_them(void **state) {
    (void)state;
    const char *graph =
        "def Row(i: int64) -> (row: int64) {\n size = int32[1] 1000\n row = Fill(size, i)\n}\n"
        "zero = int64[] 0\n one = int64[] 1\n many = int64[] 8000\n"
        "range = RangeDataset(zero, many, one) output_types=[int64] output_shapes=[<>]\n"
        "rows = MapDataset(range) f=&Row" ROWS "mixed = ShuffleDataset(rows, many, one, one)" ROWS
        "first = TakeDataset(mixed, one)" ROWS "y = DatasetToSingleElement(first)" ROWS;
    expect_holder(record_step(graph, false, "steps", "", "y"), "localhost:0", "small", "mixed");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peak_is_told_with_the_tensor_that_held_it),
        cmocka_unit_test(small_tensors_are_told_by_the_stage_that_gathers_them),
        cmocka_unit_test(variables_and_what_a_queue_keeps_are_told_apart),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
