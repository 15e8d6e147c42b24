/* `export`, to Perfetto and to the page. */
#include "mailbox/trace/format.h"
#include "tests/cli/trace/stage.h"

static void exports_hold_the_findings_and_keep_names_as_text(void **state) {
    (void)state;
    const tr_bytes whole = contents_of(SAMPLE);
    for (char *at; (at = memmem(whole.data, whole.size, "surprise", 8));)
        memcpy(at, "</script", 8); // NOLINT(bugprone-not-null-terminated-result)
    const char *file = scratch_file("marked" TR_TRACE_SUFFIX, whole);
    const char *page =
        expect(TEXT("troupe trace export '%s' -o '%s.html' && cat '%s.html'", file, file, file), 0,
               "the NaN reaches \\u003c/script");
    assert_true(strstr(page, "class Timeline") && !strstr(page, " src=") && !strstr(page, " href="));
    expect(
        TEXT("troupe trace export '%s' -o '%s.json' && grep -c '\"ph\":\"s\"' '%s.json'", file, file, file),
        0, shell(TEXT("troupe trace list '%s' --json | grep -vc '\"kind\":\"node\"'", file)).said);
    expect("troupe trace export " SAMPLE, 2, "-o F.html");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exports_hold_the_findings_and_keep_names_as_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
