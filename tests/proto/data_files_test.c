/* Whole files, streams of lines and records, and arrays. */
#include "base/memory.h"
#include "proto/crc32c.h"
#include "proto/npy.h"
#include "proto/tfrecord.h"
#include "tests/support/scratch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SAMPLES TEST_DATA "/files/"

static void writing_keeps_links_and_modes(void **state) {
    (void)state;
    const char *target = scratch_text("target", "old"), *link = scratch_path("link");
    assert_int_equal(chmod(target, 0600) | symlink(target, link), 0);
    assert_ok(tr_write_file(link, BYTES("new")));
    struct stat about;
    assert_int_equal(stat(target, &about), 0);
    assert_int_equal(about.st_mode & 0777, 0600);
    assert_string_equal(contents_of(target).data, "new");

    tr_text text;
    const char *path;
    assert_fails(tr_read_file(target, 2, &text), TR_INVALID_ARGUMENT, "limit of 2 bytes");
    assert_fails(tr_read_file(SAMPLES "model", 1 << 20, &text), TR_FAILED_PRECONDITION, "files/model");
    assert_fails(tr_path_from(BYTES("a\0b"), scratch_arena(), &path), TR_INVALID_ARGUMENT, "NUL");
    assert_fails(tr_path_from(BYTES("gs://bucket/a"), scratch_arena(), &path), TR_UNIMPLEMENTED,
                 "not a local file");
}

static void drafts_do_not_stay(void **state) {
    (void)state;
    tr_output_file file;
    tr_paths found;
    assert_ok(tr_output_open(scratch_path("drafts/whole"), &file));
    tr_output_write(&file, "half", 4);
    assert_ok(tr_output_flush(&file));
    assert_ok(tr_match_paths(scratch_path("drafts/*"), scratch_arena(), &found));
    assert_int_equal(found.count, !file.is_unnamed);
    tr_output_abandon(&file);

    const char *stale = scratch_text("drafts/a.draft-1-0", ""),
               *fresh = scratch_text("drafts/a.draft-1-1", ""),
               *other = scratch_text("drafts/a.draft-1-0.txt", "");
    const struct timespec long_ago[2] = {{1}, {1}};
    assert_int_equal(utimensat(AT_FDCWD, stale, long_ago, 0) | utimensat(AT_FDCWD, other, long_ago, 0), 0);
    tr_remove_stale_drafts(tr_path_folder(stale, scratch_arena()));
    assert_true(!tr_path_exists(stale) && tr_path_exists(fresh) && tr_path_exists(other));
}

typedef tr_status *take_fn(tr_stream *stream, tr_bytes *out);

/* Checks each item against `wanted`, and that none is missing if the file ends well. */
static tr_status *read_all(const char *path, tr_compression compression, take_fn *take,
                           const tr_bytes *wanted, int count) {
    tr_stream *stream;
    TR_TRY(tr_stream_open(path, compression, &stream));
    tr_status *err;
    tr_bytes item;
    int seen = 0;
    while (!(err = take(stream, &item)) && item.data)
        assert_true(seen < count && tr_bytes_equal(item, wanted[seen++]));
    tr_stream_close(stream);
    if (!err) assert_int_equal(seen, count);
    return err;
}

/* Longer than a stream's buffer, and not easily compressed. */
static tr_bytes long_text(void) {
    const size_t size = 700001;
    char *letters = tr_arena_alloc(scratch_arena(), size + 1);
    for (size_t i = 0; i < size; i++)
        letters[i] = (char)('a' + tr_hash((tr_bytes){(char *)&i, sizeof i}) % 26);
    return (tr_bytes){letters, size};
}

static void lines_end_in_any_way(void **state) {
    (void)state;
    const tr_bytes lines[] = {BYTES("a"), BYTES(""), long_text(), BYTES("last")};
    const char *path =
        scratch_text("lines", tr_arena_format(scratch_arena(), "a\r\n\n%s\nlast", lines[2].data));
    assert_ok(read_all(path, TR_UNCOMPRESSED, tr_stream_line, lines, 4));
    assert_ok(read_all(scratch_text("empty", ""), TR_GZIP, tr_stream_line, NULL, 0));
}

static void reads_tensorflows_records_and_notices_damage(void **state) {
    (void)state;
    const tr_bytes records[] = {BYTES("first"), BYTES(""), BYTES("third"),
                                BYTES("first"), BYTES(""), BYTES("third")};
    static const char *const paths[] = {SAMPLES "plain.tfrecord", SAMPLES "zlib.tfrecord",
                                        SAMPLES "gzip.tfrecord"};
    for (tr_compression kind = TR_UNCOMPRESSED; kind <= TR_GZIP; kind++) {
        const tr_bytes file = contents_of(paths[kind]);
        assert_ok(read_all(paths[kind], kind, tr_record_read, records, 3));
        assert_fails(read_all(paths[kind], (kind + 1) % 3, tr_record_read, records, 3), TR_DATA_LOSS,
                     paths[kind]);
        assert_fails(read_all(scratch_file("cut", (tr_bytes){file.data, file.size - 1}), kind, tr_record_read,
                              records, 3),
                     TR_DATA_LOSS, "cut short");
        tr_text twice = {0};
        for (int i = 0; i < 2; i++) tr_text_add(&twice, file.data, file.size);
        assert_ok(read_all(scratch_file("twice", tr_text_bytes(&twice)), kind, tr_record_read, records, 6));
        twice.data[14] ^= 1;
        assert_fails(read_all(scratch_file("hurt", tr_text_bytes(&twice)), kind, tr_record_read, records, 6),
                     TR_DATA_LOSS, "hurt");
        tr_text_free(&twice);
    }
}

static void add_with_crc(tr_text *file, tr_bytes bytes) {
    tr_text_add(file, bytes.data, bytes.size);
    tr_text_add(file, &(uint32_t){tr_masked_crc_of(bytes)}, sizeof(uint32_t));
}

static void a_record_may_outgrow_the_buffer(void **state) {
    (void)state;
    const tr_bytes records[] = {BYTES("a\0b"), long_text(), BYTES("")};
    tr_text file = {0};
    for (int i = 0; i < 3; i++) {
        add_with_crc(&file, (tr_bytes){(const char *)&(uint64_t){records[i].size}, sizeof(uint64_t)});
        add_with_crc(&file, records[i]);
    }
    assert_ok(
        read_all(scratch_file("long", tr_text_bytes(&file)), TR_UNCOMPRESSED, tr_record_read, records, 3));
    tr_text_free(&file);
}

/* Through our own encoding too. */
static tr_tensor *array_in(const char *path) {
    tr_tensor *tensor = NULL;
    tr_text again = {0};
    assert_ok(tr_npy_decode(contents_of(path), &tensor));
    assert_ok(tr_npy_encode(tensor, &again));
    tr_tensor_release(tensor);
    assert_ok(tr_npy_decode(tr_text_bytes(&again), &tensor));
    tr_text_free(&again);
    return tensor;
}

static void reads_numpys_arrays(void **state) {
    (void)state;
    tr_tensor *numbers = array_in(SAMPLES "fortran.npy"), *words = array_in(SAMPLES "unicode.npy");
    assert_true(tr_shape_equal(&numbers->shape, &TR_SHAPE(2, 3)));
    assert_memory_equal(numbers->data, ((double[]){1, 2, 3, 4, 5, 6}), 6 * sizeof(double));
    assert_true(tr_bytes_equal(tr_string_at(words, 0), BYTES("grüße")));
    assert_true(tr_bytes_equal(tr_string_at(words, 2), BYTES("€")));
    tr_tensor_release(numbers);
    tr_tensor_release(words);
}

static void bad_arrays_are_explained(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{'descr': '|O', 'shape': (1,)}", "pickled"},
        {"{'descr': [('a', '<f4')], 'shape': (1,)}", "records"},
        {"{'descr': '<M8[s]', 'shape': (1,)}", "<M8"},
        {"{'descr': '<f4', 'shape': (4611686018427387904,)}", "0 bytes of data"},
        {"{'descr': '<f4', 'shape': (1", "not a number"},
        {"{'descr': '<f4'}", "lacks"},
    };
    tr_tensor *tensor;
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        tr_text file = {0};
        tr_text_add(&file, "\x93NUMPY\1\0", 8);
        tr_text_add(&file, &(uint16_t){(uint16_t)strlen(cases[i][0])}, 2);
        tr_text_printf(&file, "%s", cases[i][0]);
        assert_fails(tr_npy_decode(tr_text_bytes(&file), &tensor), TR_INVALID_ARGUMENT, cases[i][1]);
        tr_text_free(&file);
    }
    const tr_bytes whole = contents_of(SAMPLES "fortran.npy");
    for (size_t size = 0; size < whole.size; size++)
        assert_fails(tr_npy_decode((tr_bytes){whole.data, size}, &tensor), TR_INVALID_ARGUMENT, "it");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writing_keeps_links_and_modes),
        cmocka_unit_test(drafts_do_not_stay),
        cmocka_unit_test(lines_end_in_any_way),
        cmocka_unit_test(reads_tensorflows_records_and_notices_damage),
        cmocka_unit_test(a_record_may_outgrow_the_buffer),
        cmocka_unit_test(reads_numpys_arrays),
        cmocka_unit_test(bad_arrays_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
