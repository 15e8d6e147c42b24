/* A program that calls a function which the library lacks does not even load. */
#include "tensorflow/c/c_api.h"
#include "tests/support/check.h"

#include <ctype.h>
#include <dlfcn.h>
#include <ftw.h>
#include <link.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

static regex_t function_name;
static int declared, missing;

/* Our headers begin each declaration at the margin. */
static bool may_declare(const char *line) {
    return isalpha((unsigned char)line[0]) && !strstr(line, "static ") && !strstr(line, "typedef ");
}

static int check_header(const char *path, const struct stat *about, int kind) {
    (void)about;
    if (kind != FTW_F) return 0;
    FILE *header = fopen(path, "r");
    if (!header) return -1;
    char line[256];
    while (fgets(line, sizeof line, header)) {
        regmatch_t match;
        if (!may_declare(line) || regexec(&function_name, line, 1, &match, 0) != 0) continue;
        line[match.rm_eo - 1] = '\0';
        declared++;
        if (dlsym(RTLD_DEFAULT, line + match.rm_so)) continue;
        print_error("%s declares %s, which is not exported\n", path, line + match.rm_so);
        missing++;
    }
    return fclose(header);
}

static void every_declared_function_is_exported(void **state) {
    (void)state;
    assert_non_null(strstr(TF_Version(), "troupe"));
    assert_int_equal(regcomp(&function_name, "(TF|TFE|troupe)_[A-Za-z0-9_]+\\(", REG_EXTENDED), 0);
    assert_int_equal(ftw("api/include", check_header, 8), 0);
    regfree(&function_name);
    assert_true(declared > 300);
    assert_int_equal(missing, 0);
}

/* A host program may have its own copy of these. */
static void internal_names_stay_hidden(void **state) {
    (void)state;
    assert_null(dlsym(RTLD_DEFAULT, "tr_op_find"));
    assert_null(dlsym(RTLD_DEFAULT, "tensorflow__graph_def__descriptor"));
}

/* An interpreter loads it late, when other libraries may have taken all that was spare. */
static void it_needs_no_static_tls(void **state) {
    (void)state;
    Dl_info code;
    void *library = NULL;
    assert_true(dladdr1(TF_Version(), &code, &library, RTLD_DL_LINKMAP));
    for (const ElfW(Dyn) *entry = ((struct link_map *)library)->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_FLAGS) assert_false(entry->d_un.d_val & DF_STATIC_TLS);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_declared_function_is_exported),
                                       cmocka_unit_test(internal_names_stay_hidden),
                                       cmocka_unit_test(it_needs_no_static_tls)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
