/* Reads the input as a table, which an index and a checkpoint of the older format both are. Checksums would
 * stop most changes there, so it is also read as a message whose fields are a sound table's keys and values
 * in turn. The shard is the one that the seeds were saved with. */
#include "proto/checkpoint.h"
#include "proto/checkpoint/bundle.h"
#include "proto/wire.h"
#include "tests/fuzz/target.h"

#include <unistd.h>

enum {
    KEY = 1,
    VALUE = 2
};

typedef struct {
    const char *prefix, *index;
    tr_bytes sound_index;
} saved_files;

static const saved_files *save_once(void) {
    static saved_files saved;
    if (saved.prefix) return &saved;
    saved.prefix = scratch_path("saved");
    saved.index = tr_bundle_index_path(saved.prefix, scratch_arena());
    tr_tensor *values[] = {NULL, tr_scalar_int(TR_INT64, 7), tr_scalar_string(BYTES("some words"))};
    assert_ok(tr_tensor_zeros(TR_FLOAT, &TR_SHAPE(100, 3), &values[0]));
    const tr_saved_tensor tensors[] = {{BYTES("grid"), BYTES("200 3 0,100:-"), values[0]},
                                       {BYTES("grid"), BYTES("200 3 100,100:-"), values[0]},
                                       {BYTES("step"), .value = values[1]},
                                       {BYTES("words"), .value = values[2]}};
    assert_ok(tr_checkpoint_write(saved.prefix, tensors, TR_COUNT(tensors)));
    tr_tensors_release(values, TR_COUNT(values));
    saved.sound_index = contents_of(saved.index);
    unlink(saved.index);
    return &saved;
}

/* True if any tensor could be read. */
static bool read_some(const char *prefix) {
    static const char *const names[] = {"grid", "step", "words"}, *const slices[] = {"", "200 3 99,2:0,2"};
    static const tr_dtype types[] = {TR_FLOAT, TR_INT64, TR_STRING};
    tr_checkpoint *checkpoint = NULL;
    if (!succeeded(tr_checkpoint_open(prefix, &checkpoint))) return false;
    bool has_read = false;
    for (int i = 0; i < 6; i++) {
        tr_tensor *tensor = NULL;
        has_read |= succeeded(tr_checkpoint_read(checkpoint, tr_bytes_of(names[i / 2]),
                                                 tr_bytes_of(slices[i % 2]), types[i / 2], &tensor));
        tr_tensor_release(tensor);
    }
    tr_checkpoint_close(checkpoint);
    return has_read;
}

/* Reads the file at the prefix in both formats, and removes it. */
static bool read_either_way(const saved_files *saved) {
    bool has_read = read_some(saved->prefix);
    rename(saved->prefix, saved->index);
    has_read |= read_some(saved->prefix);
    unlink(saved->index);
    return has_read;
}

static void write_table(const char *path, tr_bytes fields) {
    TR_VEC(tr_row) rows = {0};
    for (tr_wire_field key, value; tr_take_field(&fields, &key) && tr_take_field(&fields, &value);) {
        int twin = 0;
        while (twin < rows.count && !tr_bytes_equal(rows.items[twin].key, key.payload)) twin++;
        if (twin == rows.count && key.payload.data) tr_vec_push(&rows, (tr_row){key.payload, value.payload});
    }
    tr_output_file file;
    assert_ok(tr_output_open(path, &file));
    if (rows.count) tr_sorted_table_write((tr_rows){rows.items, rows.count}, &file);
    assert_ok(tr_output_commit(&file));
    tr_vec_free(&rows);
}

bool try_input(tr_bytes input) {
    const saved_files *saved = save_once();
    assert_ok(tr_write_file(saved->prefix, input));
    const bool is_table = read_either_way(saved);
    write_table(saved->prefix, input);
    return read_either_way(saved) || is_table;
}

static void add_both_forms(tr_bytes table, seed_list *seeds) {
    add_seed(seeds, table);
    tr_rows rows;
    tr_text fields = {0};
    assert_ok(tr_sorted_table_read(scratch_file("table", table), scratch_arena(), &rows));
    for (int i = 0; i < rows.count; i++) {
        tr_put_bytes_field(&fields, KEY, rows.items[i].key);
        tr_put_bytes_field(&fields, VALUE, rows.items[i].value);
    }
    add_seed(seeds, tr_text_bytes(&fields));
    tr_text_free(&fields);
}

void make_seeds(seed_list *seeds) {
    add_both_forms(save_once()->sound_index, seeds);
    add_both_forms(contents_of(TEST_DATA "/files/legacy"), seeds);
}
