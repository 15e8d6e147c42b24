#include "proto/stream.h"

#include "base/limits.h"
#include "base/memory.h"
#include "proto/input_log.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

enum {
    READ_SIZE = 128 << 10
};

struct tr_stream {
    char *path;
    int descriptor; /* -1 in a replay */
    bool at_end;

    char *buffer; /* the bytes not yet taken are [begin, end) */
    size_t begin, end, capacity;
    uint64_t offset;

    Bytef *compressed; /* NULL for a plain file */
    z_stream inflater;
    bool inside_member; /* the file may be several compressed ones, joined */
};

tr_status *tr_compression_named(tr_bytes name, tr_compression *out) {
    static const char *const names[] = {[TR_UNCOMPRESSED] = "", [TR_ZLIB] = "ZLIB", [TR_GZIP] = "GZIP"};
    for (size_t i = 0; i < TR_COUNT(names); i++) {
        *out = (tr_compression)i;
        if (tr_bytes_equal(name, tr_bytes_of(names[i]))) return NULL;
    }
    return tr_invalid("the compression must be '', 'ZLIB' or 'GZIP', not '%.*s'", (int)name.size, name.data);
}

int tr_window_bits(tr_compression compression) {
    return MAX_WBITS + (compression == TR_GZIP ? 16 : 0);
}

static tr_status *open_file(const char *path, int *descriptor) {
    if (tr_is_replay()) return tr_recall_outcome();
    *descriptor = TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC));
    return tr_note_outcome(*descriptor < 0 ? tr_errno_error(errno, "cannot open '%s'", path) : NULL);
}

tr_status *tr_stream_open(const char *path, tr_compression compression, tr_stream **out) {
    int descriptor = -1;
    TR_TRY(open_file(path, &descriptor));
    tr_stream *self = tr_alloc(sizeof *self);
    *self = (tr_stream){tr_strdup(path), descriptor, .buffer = tr_realloc(NULL, READ_SIZE),
                        .capacity = READ_SIZE};
    if (compression != TR_UNCOMPRESSED) {
        self->compressed = tr_realloc(NULL, READ_SIZE);
        tr_allocated(inflateInit2(&self->inflater, tr_window_bits(compression)) == Z_MEM_ERROR ? NULL : self);
    }
    *out = self;
    return NULL;
}

void tr_stream_close(tr_stream *self) {
    if (!self) return;
    if (self->compressed) inflateEnd(&self->inflater);
    if (self->descriptor >= 0) close(self->descriptor);
    free(self->compressed);
    free(self->buffer);
    free(self->path);
    free(self);
}

/* ---- Filling the buffer. Each step adds bytes, uses up input, or finds the end. ---- */

static tr_status *read_file(tr_stream *self, void *to, size_t room, size_t *got) {
    if (tr_is_replay()) return tr_recall_into(to, room, got);
    const ssize_t count = TEMP_FAILURE_RETRY(read(self->descriptor, to, room));
    *got = (size_t)tr_max(count, 0);
    return tr_note_bytes(count < 0 ? tr_errno_error(errno, "cannot read '%s'", self->path) : NULL,
                         (tr_bytes){to, *got});
}

static tr_status *fill_plain(tr_stream *self) {
    size_t got;
    TR_TRY(read_file(self, self->buffer + self->end, self->capacity - self->end, &got));
    self->end += got;
    self->at_end = got == 0;
    return NULL;
}

static tr_status *fill_inflated(tr_stream *self) {
    z_stream *inflater = &self->inflater;
    if (inflater->avail_in == 0) {
        size_t got;
        TR_TRY(read_file(self, self->compressed, READ_SIZE, &got));
        inflater->next_in = self->compressed;
        inflater->avail_in = (uInt)got;
        self->at_end = got == 0 && !self->inside_member;
        if (self->at_end) return NULL;
    }
    inflater->next_out = (Bytef *)self->buffer + self->end;
    inflater->avail_out = (uInt)(self->capacity - self->end);
    const int result = inflate(inflater, Z_NO_FLUSH);
    self->end = self->capacity - inflater->avail_out;
    self->inside_member = result != Z_STREAM_END;
    if (result == Z_OK || (result == Z_STREAM_END && inflateReset(inflater) == Z_OK)) return NULL;
    return tr_error(TR_DATA_LOSS, "cannot decompress '%s': %s", self->path,
                    inflater->msg ? inflater->msg : "it is cut short");
}

static tr_status *make_room(tr_stream *self) {
    if (self->end < self->capacity) return NULL;
    if (self->begin > 0) {
        memmove(self->buffer, self->buffer + self->begin, self->end - self->begin);
        self->end -= self->begin;
        self->begin = 0;
        return NULL;
    }
    char *grown = self->capacity < TR_MAX_PROTO_BYTES ? realloc(self->buffer, 2 * self->capacity) : NULL;
    if (!grown)
        return tr_error(TR_RESOURCE_EXHAUSTED, "'%s' has a line or record of more than %zu bytes", self->path,
                        self->capacity);
    self->buffer = grown;
    self->capacity *= 2;
    return NULL;
}

tr_status *tr_stream_peek(tr_stream *self, size_t least, tr_bytes *out) {
    while (self->end - self->begin < least && !self->at_end) {
        TR_TRY(make_room(self));
        TR_TRY(self->compressed ? fill_inflated(self) : fill_plain(self));
    }
    *out = (tr_bytes){self->buffer + self->begin, self->end - self->begin};
    return NULL;
}

void tr_stream_skip(tr_stream *self, size_t count) {
    self->begin += count;
    self->offset += count;
}

tr_status *tr_stream_pass_over(tr_stream *self, int64_t count) {
    for (tr_bytes ahead = {"", 1}; count > 0 && ahead.size;) {
        TR_TRY(tr_stream_peek(self, 1, &ahead));
        const int64_t taken = tr_min(count, (int64_t)ahead.size);
        tr_stream_skip(self, (size_t)taken);
        count -= taken;
    }
    return NULL;
}

tr_status *tr_stream_line(tr_stream *self, tr_bytes *out) {
    tr_bytes ahead = {0};
    const char *newline = NULL;
    size_t searched;
    do {
        searched = ahead.size;
        TR_TRY(tr_stream_peek(self, searched + 1, &ahead));
        newline = memchr(ahead.data + searched, '\n', ahead.size - searched);
    } while (!newline && ahead.size > searched);
    *out = (tr_bytes){ahead.size ? ahead.data : NULL, newline ? (size_t)(newline - ahead.data) : ahead.size};
    tr_stream_skip(self, out->size + (newline != NULL));
    if (out->size > 0 && out->data[out->size - 1] == '\r') out->size--;
    return NULL;
}

const char *tr_stream_path(const tr_stream *self) {
    return self->path;
}

uint64_t tr_stream_offset(const tr_stream *self) {
    return self->offset;
}
