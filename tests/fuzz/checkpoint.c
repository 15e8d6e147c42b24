/* Reads the input as a table, which an index and a checkpoint of the older format both are. Checksums would
 * stop most changes there, so it is also read as the parts of a sound index: a byte for the size of an entry,
 * the entry, and the data. */
#include "proto/checkpoint.h"
#include "proto/checkpoint/bundle.h"
#include "tests/support/scratch.h"

#include <unistd.h>

static void read_all(const char *prefix) {
    static const char *const names[] = {"grid", "step", "words"}, *const slices[] = {"", "200 3 129,2:0,2"};
    static const tr_dtype types[] = {TR_FLOAT, TR_INT64, TR_STRING};
    tr_checkpoint *checkpoint = NULL;
    tr_status_free(tr_checkpoint_open(prefix, &checkpoint));
    for (int i = 0; checkpoint && i < 6; i++) {
        tr_tensor *tensor = NULL;
        tr_status_free(tr_checkpoint_read(checkpoint, tr_bytes_of(names[i / 2]), tr_bytes_of(slices[i % 2]),
                                          types[i / 2], &tensor));
        tr_tensor_release(tensor);
    }
    if (checkpoint) tr_checkpoint_close(checkpoint);
}

static void write_index(const char *path, tr_bytes entry) {
    const tr_bytes one_shard = BYTES("\x08\x01");
    tr_row rows[] = {
        {BYTES(""), one_shard}, {BYTES("grid"), entry}, {BYTES("step"), entry}, {BYTES("words"), entry}};
    tr_output_file index;
    assert_ok(tr_output_open(path, &index));
    tr_sorted_table_write((tr_rows){rows, 4}, &index);
    assert_ok(tr_output_commit(&index));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *prefix, *index, *shard;
    if (!prefix) {
        prefix = scratch_path("saved");
        index = tr_bundle_index_path(prefix, scratch_arena());
        shard = tr_bundle_data_path(prefix, 0, 1, scratch_arena());
    }
    const char *bytes = (const char *)data;
    assert_ok(tr_write_file(prefix, (tr_bytes){bytes, size}));
    read_all(prefix);
    rename(prefix, index);
    read_all(prefix);
    unlink(index);
    if (!size || data[0] >= size) return 0;
    write_index(index, (tr_bytes){bytes + 1, data[0]});
    assert_ok(tr_write_file(shard, (tr_bytes){bytes + 1 + data[0], size - 1 - data[0]}));
    read_all(prefix);
    unlink(index);
    unlink(shard);
    return 0;
}
