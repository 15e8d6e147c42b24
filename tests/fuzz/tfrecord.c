/* A TFRecord file, read with each compression. */
#include "proto/tfrecord.h"
#include "tests/fuzz/target.h"

#include <unistd.h>

static bool reads_to_the_end(const char *path, tr_compression compression) {
    tr_stream *stream = NULL;
    tr_bytes record = {.data = ""};
    tr_status *status = tr_stream_open(path, compression, &stream);
    while (!status && record.data) status = tr_record_read(stream, &record);
    tr_stream_close(stream);
    return succeeded(status);
}

bool try_input(tr_bytes input) {
    static const char *path;
    if (!path) path = scratch_path("records");
    assert_ok(tr_write_file(path, input));
    bool is_read = false;
    for (tr_compression compression = TR_UNCOMPRESSED; compression <= TR_GZIP; compression++)
        is_read |= reads_to_the_end(path, compression);
    unlink(path);
    return is_read;
}

void make_seeds(seed_list *seeds) {
    add_seed(seeds, contents_of(TEST_DATA "/files/plain.tfrecord"));
    add_seed(seeds, contents_of(TEST_DATA "/files/zlib.tfrecord"));
    add_seed(seeds, contents_of(TEST_DATA "/files/gzip.tfrecord"));
}
