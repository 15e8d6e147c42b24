/* A TFRecord file, read with each compression. */
#include "proto/tfrecord.h"
#include "tests/support/scratch.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *path;
    if (!path) path = scratch_path("records");
    assert_ok(tr_write_file(path, (tr_bytes){(const char *)data, size}));
    for (tr_compression compression = TR_UNCOMPRESSED; compression <= TR_GZIP; compression++) {
        tr_stream *stream = NULL;
        tr_bytes record = {.data = ""};
        tr_status *status = tr_stream_open(path, compression, &stream);
        while (!status && record.data) status = tr_record_read(stream, &record);
        tr_status_free(status);
        tr_stream_close(stream);
    }
    unlink(path);
    return 0;
}
