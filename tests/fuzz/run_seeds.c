/* A target without the fuzzer. Given a folder, it also saves the seeds there. */
#include "tests/fuzz/target.h"

static const char *folder;

static void every_seed_is_taken(void **state) {
    (void)state;
    seed_list seeds = {0};
    make_seeds(&seeds);
    assert_true(seeds.count > 0);
    for (int i = 0; i < seeds.count; i++) {
        if (folder)
            assert_ok(
                tr_write_file(tr_arena_format(scratch_arena(), "%s/seed-%d", folder, i), seeds.items[i]));
        if (!try_input(seeds.items[i])) fail_msg("seed %d of %d is refused", i, seeds.count);
    }
    tr_vec_free(&seeds);
}

int main(int count, char **arguments) {
    folder = count > 1 ? arguments[1] : NULL;
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_seed_is_taken)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
