#include "graph/math/habit.h"
#include "tests/support/check.h"

/* Returns how many of a period's runs had help. */
static int live_a_period(tr_habit *habit, int64_t helped_ns, int64_t alone_ns) {
    int64_t now_ns = UINT32_MAX - 10000;
    int helped = 0, timed = 0;
    for (int run = 0; run < TR_HABIT_PERIOD; run++) {
        const bool has_help = tr_habit_wants_help(habit), is_timed = tr_habit_wants_time(habit);
        const int64_t interruption_ns = run % 5 ? 0 : 1000000;
        now_ns += (has_help ? helped_ns : alone_ns) + interruption_ns;
        tr_habit_note(habit, is_timed ? now_ns : 0);
        helped += has_help;
        timed += is_timed;
    }
    assert_int_equal(timed, 2 * TR_HABIT_TRIAL);
    return helped;
}

static void help_is_kept_only_while_it_clearly_pays(void **state) {
    (void)state;
    tr_habit habit = {0};
    for (int round = 0; round < 3; round++) {
        assert_int_equal(live_a_period(&habit, 2000, 3000), TR_HABIT_PERIOD - TR_HABIT_TRIAL);
        assert_int_equal(live_a_period(&habit, 2950, 3000), TR_HABIT_WARM_UP + TR_HABIT_TRIAL);
        assert_int_equal(live_a_period(&habit, 5000, 3000), TR_HABIT_WARM_UP + TR_HABIT_TRIAL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(help_is_kept_only_while_it_clearly_pays)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
