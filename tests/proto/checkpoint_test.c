#include "proto/checkpoint.h"

#include "proto/checkpoint/restore.h"
#include "proto/checkpoint/sorted_table.h"
#include "proto/crc32c.h"
#include "tests/support/scratch.h"

#include <signal.h>
#include <sys/resource.h>

#define SAMPLES TEST_DATA "/files/"

static tr_status *read_one(const char *prefix, const char *name, const char *slice, tr_dtype dtype,
                           tr_tensor **out) {
    tr_checkpoint *checkpoint;
    TR_TRY(tr_checkpoint_open(prefix, &checkpoint));
    tr_status *err = tr_checkpoint_read(checkpoint, tr_bytes_of(name), tr_bytes_of(slice), dtype, out);
    tr_checkpoint_close(checkpoint);
    return err;
}

static void release(void *tensor) {
    tr_tensor_release(tensor);
}

static tr_tensor *must_read(const char *prefix, const char *name, const char *slice, tr_dtype dtype) {
    tr_tensor *tensor = NULL;
    assert_ok(read_one(prefix, name, slice, dtype, &tensor));
    tr_arena_on_free(scratch_arena(), release, tensor);
    return tensor;
}

static void check_sample(const char *prefix) {
    const tr_tensor *grid = must_read(prefix, "grid", "", TR_FLOAT);
    assert_true(tr_shape_equal(&grid->shape, &TR_SHAPE(200, 3)));
    for (int i = 0; i < 600; i++) assert_int_equal(tr_int_at(grid, i), i);
    const tr_tensor *across = must_read(prefix, "grid", "200 3 129,2:0,2", TR_FLOAT);
    assert_memory_equal(across->data, ((float[]){387, 388, 390, 391}), 4 * sizeof(float));
    assert_int_equal(tr_int_at(must_read(prefix, "step", "", TR_INT64), 0), -7);
    const tr_tensor *words = must_read(prefix, "words", "", TR_STRING);
    assert_true(tr_bytes_equal(tr_string_at(words, 0), BYTES("one")));
    assert_int_equal(tr_string_at(words, 2).size, 200);
}

static void reads_both_of_tensorflows_formats(void **state) {
    (void)state;
    check_sample(SAMPLES "sharded");
    check_sample(SAMPLES "legacy");
}

static tr_saved_tensor copy_of(const char *name, const char *slice, tr_dtype dtype) {
    return (tr_saved_tensor){tr_bytes_of(name), tr_bytes_of(slice),
                             must_read(SAMPLES "sharded", name, slice, dtype)};
}

static void writes_the_data_that_tensorflow_does(void **state) {
    (void)state;
    const char *parts[] = {scratch_path("a/0"), scratch_path("a/absent"), scratch_path("a/1")},
               *merged = scratch_path("b/all");
    const tr_saved_tensor first[] = {copy_of("grid", "200 3 0,130:-", TR_FLOAT),
                                     copy_of("grid", "200 3 130,70:0,1", TR_FLOAT),
                                     copy_of("step", "", TR_INT64), copy_of("words", "", TR_STRING)};
    const tr_saved_tensor second = copy_of("grid", "200 3 130,70:1,2", TR_FLOAT);
    assert_ok(tr_checkpoint_write(parts[0], first, 4));
    assert_ok(tr_checkpoint_write(parts[2], &second, 1));
    tr_tensor *tensor;
    assert_fails(read_one(parts[0], "grid", "", TR_FLOAT, &tensor), TR_INVALID_ARGUMENT, "do not cover");
    assert_fails(tr_checkpoint_merge(parts, 3, false, merged), TR_INVALID_ARGUMENT, "absent");
    assert_ok(tr_checkpoint_merge(parts, 3, true, merged));
    check_sample(merged);
    assert_false(tr_path_exists(scratch_path("a/0.index")));
    assert_true(tr_bytes_equal(contents_of(scratch_path("b/all.data-00000-of-00002")),
                               contents_of(SAMPLES "sharded.data-00000-of-00002")));
}

static tr_tensor *sevens(tr_dtype dtype, tr_shape shape) {
    tr_tensor *tensor;
    assert_ok(tr_tensor_new(dtype, &shape, &tensor));
    memset(tensor->data, 7, tr_tensor_bytes(tensor));
    tr_arena_on_free(scratch_arena(), release, tensor);
    return tensor;
}

static tr_status *restore(const char *prefix, const tr_wanted_tensor *wanted, int count, tr_tensor **out) {
    tr_checkpoint *checkpoint;
    TR_TRY(tr_checkpoint_open(prefix, &checkpoint));
    tr_status *err = tr_checkpoint_restore(checkpoint, (tr_team){0}, wanted, count, out);
    tr_checkpoint_close(checkpoint);
    return err;
}

static void only_true_twins_share_a_tensor(void **state) {
    (void)state;
    /* All have the same bytes, and so the same checksum. */
    const tr_saved_tensor saved[] = {{BYTES("first"), .value = sevens(TR_FLOAT, TR_SHAPE(6000))},
                                     {BYTES("other_dtype"), .value = sevens(TR_INT32, TR_SHAPE(6000))},
                                     {BYTES("other_shape"), .value = sevens(TR_FLOAT, TR_SHAPE(2, 3000))},
                                     {BYTES("twin"), .value = sevens(TR_FLOAT, TR_SHAPE(6000))}};
    const char *prefix = scratch_path("twins");
    tr_wanted_tensor wanted[TR_COUNT(saved)];
    tr_tensor *got[TR_COUNT(saved)] = {0};
    for (size_t i = 0; i < TR_COUNT(saved); i++)
        wanted[i] = (tr_wanted_tensor){saved[i].name, .dtype = saved[i].value->dtype};
    assert_ok(tr_checkpoint_write(prefix, saved, TR_COUNT(saved)));
    assert_ok(restore(prefix, wanted, TR_COUNT(wanted), got));
    assert_int_equal(got[1]->dtype, TR_INT32);
    assert_int_equal(got[2]->shape.rank, 2);
    assert_ptr_equal(got[3], got[0]);
    tr_tensors_release(got, TR_COUNT(got));

    const tr_bytes data = contents_of(scratch_path("twins.data-00000-of-00001"));
    ((char *)data.data)[data.size - 1] = 8;
    scratch_file("twins.data-00000-of-00001", data);
    assert_fails(restore(prefix, wanted, TR_COUNT(wanted), got), TR_DATA_LOSS, "'twin'");
    assert_null(got[0]);
}

static void an_index_may_have_many_blocks(void **state) {
    (void)state;
    enum {
        COUNT = 3000
    };
    static tr_saved_tensor tensors[COUNT];
    for (int i = 0; i < COUNT; i++)
        tensors[i] = (tr_saved_tensor){tr_bytes_of(tr_arena_format(scratch_arena(), "%0200d", i)),
                                       .value = tr_scalar_int(TR_INT32, i)};
    assert_ok(tr_checkpoint_write(scratch_path("many"), tensors, COUNT));
    for (int i = 0; i < COUNT; i += 333)
        assert_int_equal(tr_int_at(must_read(scratch_path("many"), tensors[i].name.data, "", TR_INT32), 0),
                         i);
    for (int i = 0; i < COUNT; i++) tr_tensor_release(tensors[i].value);
}

/* `block` ends with the byte that tells its compression. */
static void add_block(tr_text *file, tr_bytes block) {
    tr_text_add(file, block.data, block.size);
    tr_text_add(file, &(uint32_t){tr_masked_crc_of(block)}, sizeof(uint32_t));
}

/* Early versions of TensorFlow wrote such blocks. */
static void a_block_may_be_compressed(void **state) {
    (void)state;
    tr_text file = {0};
    /* 21 bytes: a literal of 5, the last of them 8 times more, and a literal of 8. */
    add_block(&file, BYTES("\x15"
                           "\x10\0\1\x09kv"
                           "\x11\1"
                           "\x1c\0\0\0\0\1\0\0\0"
                           "\1"));
    add_block(&file, BYTES("\0\1\2k\0\x12"
                           "\0\0\0\0\1\0\0\0"
                           "\0"));
    tr_text_add(&file, (char[40]){0, 0, 23, 14}, 40);
    tr_text_add(&file, "\x57\xfb\x80\x8b\x24\x75\x47\xdb", 8);
    tr_rows rows = {0};
    assert_ok(tr_sorted_table_read(scratch_file("snappy", tr_text_bytes(&file)), scratch_arena(), &rows));
    assert_true(tr_bytes_equal(tr_rows_find(rows, BYTES("k"))->value, BYTES("vvvvvvvvv")));
    tr_text_free(&file);
}

static void wrong_requests_say_what_is_there(void **state) {
    (void)state;
    tr_tensor *tensor;
    const char *sample = SAMPLES "sharded";
    assert_fails(read_one(SAMPLES "none", "x", "", TR_FLOAT, &tensor), TR_NOT_FOUND, "none.index");
    assert_fails(read_one(SAMPLES "sharded.index", "x", "", TR_FLOAT, &tensor), TR_DATA_LOSS,
                 "without that ending");
    assert_fails(read_one(sample, "x", "", TR_FLOAT, &tensor), TR_NOT_FOUND, "'x'");
    assert_fails(read_one(sample, "step", "", TR_FLOAT, &tensor), TR_INVALID_ARGUMENT, "saved as int64");
    assert_fails(read_one(sample, "grid", "200 4 -:-", TR_FLOAT, &tensor), TR_INVALID_ARGUMENT, "[200,3]");
    assert_fails(read_one(sample, "grid", "200 3 199,2:-", TR_FLOAT, &tensor), TR_INVALID_ARGUMENT,
                 "do not fit");
    assert_fails(read_one(sample, "grid", "200 3 -", TR_FLOAT, &tensor), TR_INVALID_ARGUMENT,
                 "an extent for each");
    const tr_saved_tensor twice[] = {copy_of("step", "", TR_INT64), copy_of("step", "", TR_INT64)};
    assert_fails(tr_checkpoint_write(scratch_path("twice"), twice, 2), TR_INVALID_ARGUMENT, "saved twice");
}

/* A change is either noticed or, as in the footer's padding, means nothing. */
static void no_damage_is_misread(void **state) {
    (void)state;
    const tr_saved_tensor words = copy_of("words", "", TR_STRING);
    const char *prefix = scratch_path("hurt"), *names[] = {"hurt.index", "hurt.data-00000-of-00001"};
    assert_ok(tr_checkpoint_write(prefix, &words, 1));
    for (int file = 0; file < 2; file++) {
        const tr_bytes whole = contents_of(scratch_path(names[file]));
        for (size_t at = 0; at < whole.size; at++) {
            tr_tensor *tensor = NULL;
            scratch_file(names[file], (tr_bytes){whole.data, at});
            assert_fails(read_one(prefix, "words", "", TR_STRING, &tensor), TR_DATA_LOSS, names[file]);
            ((char *)whole.data)[at] ^= 0x41;
            scratch_file(names[file], whole);
            ((char *)whole.data)[at] ^= 0x41;
            tr_status *err = read_one(prefix, "words", "", TR_STRING, &tensor);
            if (err) assert_fails(err, TR_DATA_LOSS, names[file]);
            if (!err)
                assert_true(file == 0 &&
                            tr_bytes_equal(tr_string_at(tensor, 2), tr_string_at(words.value, 2)));
            tr_tensor_release(tensor);
        }
        scratch_file(names[file], whole);
    }
}

static void a_full_disk_spares_the_old_checkpoint(void **state) {
    (void)state;
    const tr_saved_tensor small = copy_of("step", "", TR_INT64), large = copy_of("grid", "", TR_FLOAT);
    const char *prefix = scratch_path("full/model");
    assert_ok(tr_checkpoint_write(prefix, &small, 1));
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max});
    tr_status *err = tr_checkpoint_write(prefix, &large, 1);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(err, TR_RESOURCE_EXHAUSTED, "model.data");
    assert_int_equal(tr_int_at(must_read(prefix, "step", "", TR_INT64), 0), -7);
    tr_paths files;
    assert_ok(tr_match_paths(scratch_path("full/*"), scratch_arena(), &files));
    assert_int_equal(files.count, 2);
}

static void checksums_have_the_standard_value(void **state) {
    (void)state;
    assert_int_equal(tr_crc32c(0, "123456789", 9), 0xE3069283);
    assert_int_equal(tr_crc32c_portable(tr_crc32c(0, "1234", 4), "56789", 5), 0xE3069283);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_both_of_tensorflows_formats),
        cmocka_unit_test(writes_the_data_that_tensorflow_does),
        cmocka_unit_test(only_true_twins_share_a_tensor),
        cmocka_unit_test(an_index_may_have_many_blocks),
        cmocka_unit_test(a_block_may_be_compressed),
        cmocka_unit_test(wrong_requests_say_what_is_there),
        cmocka_unit_test(no_damage_is_misread),
        cmocka_unit_test(a_full_disk_spares_the_old_checkpoint),
        cmocka_unit_test(checksums_have_the_standard_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
