#include "tests/support/op_cases.h"

#include "tests/support/op_compare.h"
#include "tests/support/op_program.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const settings[] = {
    [DECLARE_SHAPES] = "",
    [DECLARE_RANKS] = ", with the sizes unknown until the run,",
    [DECLARE_NOTHING] = ", with the ranks unknown until the run,",
};

static outcome play_expecting(const char *program, declaration declared, TF_Code code) {
    const outcome played = play_program(program, declared);
    if (TF_GetCode(played.status) != code)
        fail_msg("wanted code %d%s but got %d (%s) from:\n%s", code, settings[declared],
                 TF_GetCode(played.status), TF_Message(played.status), program);
    return played;
}

static int scan_wanted(const char *text, written_tensor wanted[MOST_OUTPUTS]) {
    scanner in = {text, text};
    int count = 0;
    while (count < MOST_OUTPUTS && scan_peek(&in)) {
        if (count) scan_expect(&in, ';');
        wanted[count++] = scan_tensor(&in);
    }
    return count;
}

static int compute_wanted(const char *program, written_tensor wanted[MOST_OUTPUTS]) {
    TF_Tensor *outputs[MOST_OUTPUTS];
    const int count = run_op_program(program, outputs, MOST_OUTPUTS);
    for (int i = 0; i < count; i++) wanted[i] = describe_tensor(outputs[i]);
    return count;
}

static void check_outputs(const op_case *row, declaration declared, const outcome *played) {
    written_tensor wanted[MOST_OUTPUTS];
    const int count =
        row->same_as ? compute_wanted(row->same_as, wanted) : scan_wanted(row->want ? row->want : "", wanted);
    bool right = played->count == count;
    for (int i = 0; i < count; i++) {
        if (i < played->count) {
            const written_tensor got = describe_tensor(played->outputs[i]);
            right &= tensors_match(&got, &wanted[i], row->tolerance);
        }
        TF_DeleteTensor(wanted[i].value);
    }
    if (played->count != count)
        fail_msg("wanted %d outputs but got %d from:\n%s", count, played->count, row->program);
    if (!right) fail_msg("wrong outputs%s from:\n%s", settings[declared], row->program);
}

static void check_case(void **state) {
    const op_case *row = *state;
    if (row->differs && !library_is_troupe()) {
        print_message("not put to this library: %s\n", row->differs);
        return;
    }
    /* Shape rules must also cope with what is not known before a run. */
    const declaration last = library_is_troupe() && !row->error ? DECLARE_NOTHING : DECLARE_SHAPES;
    for (declaration declared = DECLARE_SHAPES; declared <= last; declared++) {
        remove_case_folder();
        outcome played = play_expecting(row->program, declared, row->error);
        if (!row->error) check_outputs(row, declared, &played);
        free_outcome(&played);
    }
}

int run_op_cases(const char *group, const op_case *cases, size_t count) {
    struct CMUnitTest *tests = calloc(count, sizeof *tests);
    word *names = calloc(count, sizeof *names);
    for (size_t i = 0; i < count; i++) {
        const char *last_line = strrchr(cases[i].program, '\n');
        snprintf(names[i].text, sizeof names[i].text, "%zu %.50s", i + 1,
                 last_line ? last_line + 1 : cases[i].program);
        tests[i] = (struct CMUnitTest){names[i].text, check_case, .initial_state = (void *)&cases[i]};
    }
    const int failed = _cmocka_run_group_tests(group, tests, count, NULL, NULL);
    free(names);
    free(tests);
    return failed;
}

int run_op_program(const char *program, TF_Tensor **outputs, int most) {
    const outcome played = play_expecting(program, DECLARE_SHAPES, TF_OK);
    assert_in_range(played.count, 0, most);
    for (int i = 0; i < played.count; i++) outputs[i] = played.outputs[i];
    TF_DeleteStatus(played.status);
    return played.count;
}
