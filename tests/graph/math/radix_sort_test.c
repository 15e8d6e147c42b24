#include "graph/math/radix_sort.h"
#include "tests/graph/math/variants.h"

#include <stdlib.h>

static int by_key_then_index(const void *first, const void *second) {
    const tr_keyed *a = first, *b = second;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void check_sort(int64_t count, uint64_t mask) {
    tr_keyed *items = tr_alloc_array(3 * (size_t)count + 1, sizeof *items), *wanted = items + 2 * count;
    uint64_t state = 1;
    for (int64_t i = 0; i < count; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        items[i] = wanted[i] = (tr_keyed){(state ^ state >> 29) >> (i % 7 * 9) & mask, i};
    }
    qsort(wanted, (size_t)count, sizeof *wanted, by_key_then_index);
    tr_radix_sort(crowd(), items, items + count, count);
    assert_memory_equal(items, wanted, (size_t)count * sizeof *items);
    free(items);
}

static void the_sort_is_stable_for_any_spread_of_keys(void **state) {
    (void)state;
    static const int64_t counts[] = {0, 1, 24, 25, 1000, 50000};
    static const uint64_t masks[] = {0, 3, 0x8000000100000001, 0xFFFF00, UINT64_MAX};
    for (size_t i = 0; i < TR_COUNT(counts); i++)
        for (size_t j = 0; j < TR_COUNT(masks); j++) check_sort(counts[i], masks[j]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_sort_is_stable_for_any_spread_of_keys)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
