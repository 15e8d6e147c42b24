/* `export`: Perfetto's JSON as a parser reads it, and the page as Chromium shows it. */
#include "base/table.h"
#include "mailbox/trace/format.h"
#include "tests/cli/trace/stage.h"

#include <jansson.h>
#include <pthread.h>
#include <unistd.h>

static double number_at(const json_t *event, const char *key) {
    return json_number_value(json_object_get(event, key));
}

static void perfetto_gets_a_flow_for_each_message_and_no_overlapping_slices(void **state) {
    (void)state;
    const char *folder = record_step(COUNTDOWN("def"), true, "steps", "x = float[] 20", "y");
    expect(TEXT("troupe trace export '%s'", folder), 2, "-o F.html");
    expect(TEXT("troupe trace export '%s' -o '%s.json'", folder, folder), 0, "");
    json_t *file = json_load_file(TEXT("%s.json", folder), 0, NULL);
    assert_non_null(file);
    const json_t *events = json_object_get(file, "traceEvents");
    tr_table latest = {0}; /* by track: when its last slice ends */
    int counts[128] = {0};
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const int phase = *json_string_value(json_object_get(event, "ph")) & 127;
        const char *track = TEXT("%.0f %.0f", number_at(event, "pid"), number_at(event, "tid"));
        const double *before = tr_table_find(&latest, track);
        const double time = number_at(event, "ts");
        counts[phase]++;
        if (phase == 's' || phase == 'f') assert_true(before && time <= *before + 1e-6);
        if (phase != 'X') continue;
        assert_true(!before || time > *before);
        const double end = time + number_at(event, "dur");
        tr_table_put(&latest, tr_bytes_of(track), tr_arena_copy(scratch_arena(), &end, sizeof end));
    }
    const char *messages = TEXT("troupe trace list '%s' --json | grep -vc '\"kind\":\"node\"'", folder);
    assert_true(counts['s'] >= strtol(expect(messages, 0, ""), NULL, 10));
    assert_int_equal(counts['s'], counts['f']);
    tr_table_free(&latest);
    json_decref(file);
}

/* ---- The page ---- */

static void export_as(const char *trace, const char *name) {
    const char *page = scratch_path(TEXT("%s.html", name));
    expect(TEXT("troupe trace export '%s' -o '%s' && grep -E ' (src|href)=\"' '%s'", trace, page, page), 1,
           "");
}

#define SCOPE "a_model_with_a_long_name/its_first_block/"

/* Step 1 fills the variable. Each of the others waits at the queue until all have begun, and so they overlap.
 */
static const char crowd[] =
    "size = int32[1] 200000\n two = float[] 2\n axis = int32[] 0\n count = int32[1] 24\n"
    "w = VarHandleOp() dtype=float shape=<> shared_name='w' @0\n set = AssignVariableOp(w, two) @0\n"
    "q = FIFOQueueV2() component_types=[float] shapes=[<>] @0\n take = QueueDequeueV2(q) "
    "component_types=[float] @0\n"
    "tickets = Fill(count, two) @0\n give = QueueEnqueueManyV2(q, tickets) @0\n"
    "read = ReadVariableOp(w) dtype=float @0\n seed = AddV2(take, read) @0\n" SCOPE
    "wide = Fill(size, seed) @1\n" SCOPE "heavy = Lgamma(" SCOPE "wide) @1\n" SCOPE "sum = Sum(" SCOPE
    "heavy, axis) @1\n y = Neg(" SCOPE "sum) @0";

static void *run_client(void *staged) {
    for (int i = 0; i < 4; i++) run_step(*(const stage *)staged, "", "y");
    return NULL;
}

static const char *record_crowd(void) {
    stage staged = open_stage(crowd, true, "steps", 0);
    pthread_t clients[6];
    run_step(staged, "", "^set");
    for (size_t i = 0; i < TR_COUNT(clients); i++)
        assert_int_equal(pthread_create(&clients[i], NULL, run_client, &staged), 0);
    expect_soon(TEXT("troupe trace stuck %d | grep -c '^cause: queue q'", getpid()), 0, "6");
    run_step(staged, "", "^give");
    for (size_t i = 0; i < TR_COUNT(clients); i++) pthread_join(clients[i], NULL);
    close_text_graph(staged.opened);
    return staged.folder;
}

static const char *record_hang(void) {
    const stage staged = open_stage("q = FIFOQueueV2() component_types=[float] @1\n"
                                    "take = QueueDequeueV2(q) component_types=[float] @1\n y = Neg(take) @0",
                                    true, "steps", 700);
    expect_failure(staged.opened, "", "y", TF_DEADLINE_EXCEEDED, "");
    close_text_graph(staged.opened);
    return staged.folder;
}

/* No graph may have such names, but a file may. */
static const char *sample_with_markup(void) {
    const tr_bytes whole = contents_of(SAMPLE);
    const char *const changes[][2] = {{"surprise", "</script"}, {"divide", "<b>&\"\\"}, {"logits", "<!--<b"}};
    for (size_t i = 0; i < TR_COUNT(changes); i++)
        for (char *at; (at = memmem(whole.data, whole.size, changes[i][0], strlen(changes[i][0])));)
            memcpy(at, changes[i][1], strlen(changes[i][1])); // NOLINT(bugprone-not-null-terminated-result)
    return scratch_file("<img src=x>" TR_TRACE_SUFFIX, whole);
}

static void the_page_serves_a_person_in_chromium(void **state) {
    (void)state;
    export_as(record_crowd(), "crowd");
    export_as(record_hang(), "hang");
    export_as(record_step(COUNTDOWN("def"), true, "values", "x = float[] 2", "y"), "nan");
    export_as(
        record_step("def More(x: float) -> (more: bool) {\n end = float[] 5000\n more = Less(x, end)\n}\n"
                    "def Next(x: float) -> (next: float) {\n one = float[] 1\n next = AddV2(x, one)\n}\n"
                    "x = Placeholder() dtype=float\n loop = While(x) cond=&More body=&Next\n y = Neg(loop)",
                    false, "steps", "x = float[] 0", "y"),
        "loop");
    export_as(SAMPLE, "sample");
    export_as(sample_with_markup(), "markup");
    const outcome got = shell(TEXT("node tests/cli/trace/page_check.js '%s'", scratch_path("")));
    if (got.code) fprintf(stderr, "%s", got.said);
    assert_int_equal(got.code, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(perfetto_gets_a_flow_for_each_message_and_no_overlapping_slices),
        cmocka_unit_test(the_page_serves_a_person_in_chromium),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
