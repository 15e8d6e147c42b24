/* A trace file, put to every verb of `troupe trace`. */
#include "cli/trace/as_json.h"
#include "cli/trace/export.h"
#include "tests/fuzz/graphs.h"
#include "tests/fuzz/target.h"
#include "tests/support/text_model.h"

#include <unistd.h>

enum {
    TRACED_GRAPHS = 12,
    BLOCK_STEP = 256 /* a seed's blocks are cut to a multiple of this */
};

static void ask_everything(const tr_trace *trace, int64_t step, FILE *out) {
    tr_findings findings = {0};
    tr_find_stuck(trace, step, &findings);
    tr_find_nan(trace, step, &findings);
    tr_find_path(trace, step, &findings);
    tr_find_peaks(trace, step, &findings);
    tr_find_difference(trace, trace, step, &findings);
    tr_print_findings(trace, &findings, out);
    tr_findings_free(&findings);
    tr_export_perfetto(trace, step, out);
    tr_export_page(trace, step, "title", out);
}

/* Without a pid it is the trace of no live process, so no worker that it names is dialled. */
static void write_without_pid(const char *path, tr_bytes contents) {
    tr_text file = {0};
    tr_text_add(&file, contents.data, contents.size);
    if (file.size >= sizeof(tr_trace_head)) ((tr_trace_head *)file.data)->pid = 0;
    assert_ok(tr_write_file(path, tr_text_bytes(&file)));
    tr_text_free(&file);
}

bool try_input(tr_bytes input) {
    static const char *path;
    static FILE *nowhere;
    if (!path) path = scratch_path("input" TR_TRACE_SUFFIX);
    if (!nowhere) nowhere = fopen("/dev/null", "we");
    write_without_pid(path, input);
    tr_trace trace;
    const bool is_read = succeeded(tr_trace_load(path, NULL, &trace));
    if (is_read) ask_everything(&trace, (int64_t)(input.size % 2), nowhere);
    const bool has_events = trace.events.count > 0;
    tr_trace_free(&trace);
    unlink(path);
    return is_read && has_events;
}

/* Most of a small trace is room that was never used, where a change would be wasted. */
static void add_compacted(tr_bytes whole, seed_list *seeds) {
    tr_text file = {0};
    tr_text_add(&file, whole.data, sizeof(tr_trace_head));
    tr_trace_block block;
    for (size_t at = file.size, next; at + sizeof block <= whole.size; at = next) {
        memcpy(&block, whole.data + at, sizeof block);
        next = at + block.size;
        if (!block.kind || next > whole.size) break;
        if (block.kind == TR_BLOCK_PADDING) continue;
        size_t used = block.size;
        while (used > sizeof block && !whole.data[at + used - 1]) used--;
        block.size = (uint32_t)tr_min(block.size, (int64_t)(used / BLOCK_STEP + 2) * BLOCK_STEP);
        tr_text_add(&file, &block, sizeof block);
        tr_text_add(&file, whole.data + at + sizeof block, block.size - sizeof block);
    }
    ((tr_trace_head *)file.data)->size = file.size;
    add_seed(seeds, tr_text_bytes(&file));
    tr_text_free(&file);
}

static void trace_graph(const char *text) {
    const text_session opened = open_seeded_text_graph(
        text, THREE_DEVICES "allow_soft_placement: true operation_timeout_in_ms: 100", 1);
    run_last_nodes(opened);
    close_text_graph(opened);
}

void make_seeds(seed_list *seeds) {
    setenv("TROUPE_TRACE", scratch_path("traces"), true);
    setenv("TROUPE_TRACE_LEVEL", "values", true);
    for (int i = 0; i < TRACED_GRAPHS; i++) trace_graph(sample_graph(i));
    trace_graph("q = FIFOQueueV2() component_types=[float] @/cpu:1\n never = QueueDequeueV2(q) "
                "component_types=[float]\n"
                "a = Neg(never) @/cpu:0\n b = Neg(a)");
    tr_paths files;
    assert_ok(tr_match_paths(scratch_path("traces/*"), scratch_arena(), &files));
    assert_int_equal(files.count, TRACED_GRAPHS + 1);
    for (int i = 0; i < files.count; i++) add_compacted(contents_of(files.items[i]), seeds);
    add_compacted(contents_of(TEST_DATA "/trace/softmax" TR_TRACE_SUFFIX), seeds);
}
