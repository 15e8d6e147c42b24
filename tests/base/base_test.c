#include "base/arena.h"
#include "base/block.h"
#include "base/buffer.h"
#include "base/convert.h"
#include "base/interned.h"
#include "base/memory.h"
#include "base/table.h"
#include "base/tuning.h"
#include "tests/support/check.h"

#include <math.h>
#include <unistd.h>

static void a_table_agrees_with_an_array(void **state) {
    (void)state;
    enum {
        KEYS = 300
    };
    uint64_t keys[KEYS];
    bool present[KEYS] = {0};
    tr_table table = {0};
    unsigned seed = 1;
    int count = 0;
    for (int i = 0; i < KEYS; i++) keys[i] = (uint64_t)i << 32;
    for (int round = 0; round < 100000; round++) {
        const int i = rand_r(&seed) % KEYS;
        const bool puts = rand_r(&seed) % 2;
        void *old = puts ? tr_table_put(&table, tr_id_key(&keys[i]), &keys[i])
                         : tr_table_remove(&table, tr_id_key(&keys[i]));
        assert_ptr_equal(old, present[i] ? &keys[i] : NULL);
        count += puts - present[i];
        present[i] = puts;
        assert_int_equal(table.count, count);
        if (round % 1000) continue;
        tr_table copy = tr_table_copy(&table);
        tr_table_free(&table);
        table = copy;
        tr_table_reserve(&table, rand_r(&seed) % (4 * KEYS));
    }
    tr_table_free(&table);
}

static void an_arena_gives_zeroed_memory_of_its_own_at_any_size(void **state) {
    (void)state;
    enum {
        PIECES = 3000,
        PIECE_BYTES = 4001
    };
    static const char zeros[PIECE_BYTES];
    char *pieces[PIECES];
    tr_arena arena = {0};
    for (int i = 0; i < PIECES; i++) {
        pieces[i] = tr_arena_alloc(&arena, PIECE_BYTES);
        assert_int_equal((uintptr_t)pieces[i] % 16, 0);
        assert_int_equal(memcmp(pieces[i], zeros, PIECE_BYTES), 0);
        memset(pieces[i], 1 + i % 100, PIECE_BYTES);
    }
    for (int i = 0; i < PIECES; i++)
        assert_int_equal(pieces[i][0] + pieces[i][PIECE_BYTES - 1], 2 + i % 100 * 2);
    tr_arena_free(&arena);
}

static void blocks_are_aligned_and_as_long_as_asked(void **state) {
    (void)state;
    for (size_t size = 1; size < (1 << 22); size += size / 7 + 1) {
        char *block = tr_block_alloc(size), *other = tr_block_alloc(size);
        assert_int_equal((uintptr_t)block % TR_BLOCK_ALIGNMENT, 0);
        memset(other, 2, size);
        memset(block, 1, size);
        assert_true(other[0] == 2 && other[size - 1] == 2);
        tr_block_free(block, size);
        tr_block_free(other, size);
    }
    tr_block_trim();
}

static void idle_blocks_stay_within_the_budget(void **state) {
    (void)state;
    tr_block_trim();
    const size_t before = tr_memory_in_use().live, largest = 48 << 20;
    for (size_t size = largest; size > TR_MAPPED_BYTES; size -= size / 5) {
        void *block = tr_block_alloc(size);
        assert_true(!TR_RECYCLES_BLOCKS || tr_memory_in_use().live >= before + size);
        tr_block_free(block, size);
        assert_true(tr_memory_in_use().idle <= largest + TR_BUDGET_SLACK_BYTES);
        assert_int_equal(tr_memory_in_use().live, before);
    }
    tr_block_trim();
    assert_int_equal(tr_memory_in_use().idle, 0);
}

static tr_tensor *interned(uint8_t first) {
    tr_tensor *tensor = NULL;
    assert_ok(tr_tensor_zeros(TR_UINT8, &TR_SHAPE(TR_MAPPED_BYTES + 1), &tensor));
    *(uint8_t *)tensor->data = first;
    tr_intern_weight(&tensor);
    assert_true(*(uint8_t *)tensor->data == first && !tr_tensor_is_unique(tensor));
    return tensor;
}

static void equal_weights_are_interned_once(void **state) {
    (void)state;
    int file = -1;
    assert_ok(tr_interned_file_new(&file));
    tr_intern_weights_in(file);
    tr_tensor_release(interned(1));
    const off_t one = lseek(file, 0, SEEK_END);
    tr_tensor_release(interned(1));
    assert_int_equal(lseek(file, 0, SEEK_END), one);
    tr_tensor_release(interned(2));
    assert_true(lseek(file, 0, SEEK_END) > one);
    tr_intern_weights_in(-1);
    close(file);
}

static void arrays_of_narrow_floats_convert_as_they_do_through_float64(void **state) {
    (void)state;
    enum {
        COUNT = 1 << 16
    };
    static uint16_t all[COUNT], direct[COUNT], indirect[COUNT];
    static float floats[COUNT];
    static double doubles[COUNT];
    for (int i = 0; i < COUNT; i++) all[i] = (uint16_t)i;
    for (int kind = 0; kind < 2; kind++) {
        const tr_dtype narrow = kind ? TR_HALF : TR_BFLOAT16;
        tr_convert(TR_FLOAT, floats, narrow, all, COUNT);
        tr_convert(TR_DOUBLE, doubles, narrow, all, COUNT);
        for (int i = 0; i < COUNT; i++) {
            assert_true(floats[i] == doubles[i] || (isnan(floats[i]) && isnan(doubles[i])));
            doubles[i] = floats[i] *= 1.3F;
        }
        tr_convert(narrow, direct, TR_FLOAT, floats, COUNT);
        tr_convert(narrow, indirect, TR_DOUBLE, doubles, COUNT);
        assert_memory_equal(direct, indirect, sizeof direct);
    }
}

static void every_half_survives_a_round_trip_and_ties_go_to_even(void **state) {
    (void)state;
    for (uint32_t bits = 0; bits < 0x7BFF; bits++) {
        const float low = tr_half_to_float((uint16_t)bits), high = tr_half_to_float((uint16_t)(bits + 1));
        assert_int_equal(tr_float_to_half(low), bits);
        assert_int_equal(tr_float_to_half(-low), bits | 0x8000);
        assert_int_equal(tr_float_to_half((low + high) / 2), bits + bits % 2);
    }
    assert_true(tr_half_to_float(0x3C00) == 1 && tr_half_to_float(0x7BFF) == 65504);
    assert_true(isinf(tr_half_to_float(tr_float_to_half(1e6F))) &&
                isnan(tr_half_to_float(tr_float_to_half(NAN))));
}

static void impossible_tensors_are_refused(void **state) {
    (void)state;
    tr_tensor *tensor = NULL;
    assert_fails(tr_tensor_new(TR_FLOAT, &TR_SHAPE(2, -1), &tensor), TR_INVALID_ARGUMENT, "[2,?]");
    assert_fails(tr_tensor_new(TR_FLOAT, &TR_SHAPE(0, INT64_MAX, 2), &tensor), TR_INVALID_ARGUMENT,
                 "too many");
    assert_fails(tr_tensor_new(TR_FLOAT, &TR_SHAPE(1 << 20, 1 << 20), &tensor), TR_RESOURCE_EXHAUSTED,
                 "no memory");
    assert_fails(tr_tensor_new(TR_REF + TR_FLOAT, &TR_SCALAR, &tensor), TR_INVALID_ARGUMENT, "data type");
}

static void a_tensor_is_unique_only_without_other_views(void **state) {
    (void)state;
    tr_tensor *whole = NULL, *part = NULL;
    assert_ok(tr_tensor_from(TR_INT32, &TR_SHAPE(4), (int32_t[]){1, 2, 3, 4}, &whole));
    assert_fails(tr_tensor_view(whole, 3, &TR_SHAPE(2), &part), TR_INVALID_ARGUMENT, "inside");
    assert_ok(tr_tensor_view(whole, 2, &TR_SHAPE(2), &part));
    assert_false(tr_tensor_is_unique(whole) || tr_tensor_is_unique(part));
    tr_tensor_release(whole);
    assert_true(tr_tensor_is_unique(part));
    assert_int_equal(tr_int_at(part, 1), 4);
    tr_tensor_release(part);
}

static void shapes_broadcast_with_unknown_sizes(void **state) {
    (void)state;
    tr_shape shape;
    assert_ok(tr_shape_broadcast(&TR_SHAPE(-1, 1, -1, 5), &TR_SHAPE(-1, 3, 1), &shape));
    assert_string_equal(tr_shape_text(&shape).text, "[?,?,3,5]");
    assert_fails(tr_shape_broadcast(&TR_SHAPE(2), &TR_SHAPE(3), &shape), TR_INVALID_ARGUMENT, "[2] and [3]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_agrees_with_an_array),
        cmocka_unit_test(an_arena_gives_zeroed_memory_of_its_own_at_any_size),
        cmocka_unit_test(blocks_are_aligned_and_as_long_as_asked),
        cmocka_unit_test(idle_blocks_stay_within_the_budget),
        cmocka_unit_test(equal_weights_are_interned_once),
        cmocka_unit_test(every_half_survives_a_round_trip_and_ties_go_to_even),
        cmocka_unit_test(arrays_of_narrow_floats_convert_as_they_do_through_float64),
        cmocka_unit_test(impossible_tensors_are_refused),
        cmocka_unit_test(a_tensor_is_unique_only_without_other_views),
        cmocka_unit_test(shapes_broadcast_with_unknown_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
