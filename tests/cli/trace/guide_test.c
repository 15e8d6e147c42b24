/* The commands of docs/tracing.md. */
#include "tests/cli/trace/stage.h"

/* Each "$ " line is run in a folder of its own, and must give the beginning of the "cause: " line shown. */
static void the_guide_is_true(void **state) {
    (void)state;
    const char *folder = scratch_path("guide"), *said = "";
    expect(TEXT("mkdir '%s' && ln -s \"$PWD/docs\" '%s'", folder, folder), 0, "");
    int causes = 0;
    char *rest = (char *)contents_of("docs/tracing.md").data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (tr_starts_with(line, "    $ ")) {
            const outcome got = shell(TEXT("cd '%s' && %s", folder, line + strlen("    $ ")));
            if (got.code == 2 || got.code < 0 || got.code > 3)
                fail_msg("%s gave %d: %s", line, got.code, got.said);
            said = got.said;
        } else if (tr_starts_with(line, "    cause: ")) {
            const char *cause = TEXT("%.*s", (int)strcspn(line + 4, "0123456789"), line + 4);
            if (!strstr(said, cause)) fail_msg("wanted '%s', but got: %s", cause, said);
            causes++;
        }
    }
    assert_true(causes >= 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_guide_is_true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
