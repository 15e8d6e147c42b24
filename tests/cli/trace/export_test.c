/* `export`: Perfetto's JSON as a parser reads it, and the page as Chromium shows it. */
#include "base/table.h"
#include "mailbox/trace/format.h"
#include "tests/cli/trace/stage.h"

#include <jansson.h>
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

/* What page_check.js saw, with <, > and & as entities. */
static const char *use_page(const char *trace) {
    const char *page = scratch_path("page.html");
    expect(TEXT("troupe trace export '%s' -o '%s' && grep -E ' (src|href)=\"' '%s'", trace, page, page), 1,
           "");
    return expect(
        TEXT(
            "{ echo '<script>'; cat tests/cli/trace/page_check.js; echo '</script>'; } >>'%s' && "
            "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
            "--disable-component-update --disable-sync --disable-dev-shm-usage --host-resolver-rules='MAP * "
            "~NOTFOUND' "
            "--window-size=1400,1000 --enable-logging=stderr "
            "--user-data-dir='%s' %s --dump-dom 'file://%s' 2>&1 | grep -v ':ERROR:'",
            page, scratch_path("profile"), geteuid() ? "" : "--no-sandbox", page),
        0, "");
}

static void expect_lines(const char *seen, const char *const *lines) {
    for (; *lines; lines++)
        if (!strstr(seen, *lines)) fail_msg("wanted '%s', but got: %.3000s", *lines, seen);
}

static void the_page_shows_findings_and_answers_the_pointer_and_the_keys(void **state) {
    (void)state;
    const char *seen = use_page(record_step(COUNTDOWN("def"), true, "values", "x = float[] 2", "y"));
    expect_lines(
        seen,
        (const char *[]){"\nsummary: 3 processes · 1 step · ",
                         "\nfinding: NaN: root (Sqrt) on worker:1 in iteration 3 made NaN from finite input",
                         "\nfinding: Critical path: ", "\nchosen at first: root in 3\n", " → executor CPU:0",
                         "\ncompute: some\ncritical: some\nfound: none\n", "\nfound after a search: some\n",
                         "\nmoves: true\nzooms: true\nshows idle actors: true\n", NULL});
}

/* No graph may have such names, but a file may. */
static void names_with_markup_stay_text(void **state) {
    (void)state;
    const tr_bytes whole = contents_of(SAMPLE);
    const char *const changes[][2] = {{"surprise", "</script"}, {"divide", "<b>&\"\\"}, {"logits", "<!--<b"}};
    for (size_t i = 0; i < TR_COUNT(changes); i++)
        for (char *at; (at = memmem(whole.data, whole.size, changes[i][0], strlen(changes[i][0])));)
            memcpy(at, changes[i][1], strlen(changes[i][1])); // NOLINT(bugprone-not-null-terminated-result)
    expect_lines(use_page(scratch_file("<img src=x>" TR_TRACE_SUFFIX, whole)),
                 (const char *[]){"&lt;img src=x&gt;.troupe-trace\n", "the NaN reaches &lt;/script\n",
                                  "\nmatches: 1 found\nchosen by search: &lt;/script\n",
                                  "\nchosen by a click: &lt;/script op", "\nelements made from names: 0",
                                  NULL});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(perfetto_gets_a_flow_for_each_message_and_no_overlapping_slices),
        cmocka_unit_test(the_page_shows_findings_and_answers_the_pointer_and_the_keys),
        cmocka_unit_test(names_with_markup_stay_text),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
