/* Datasets of the lines, TFRecords or fixed-length records of files, and of their names. */
#include "graph/ops/data/files.h"

#include "base/headroom.h"
#include "base/vec.h"
#include "graph/ops/data/stages.h"
#include "proto/file.h"
#include "proto/input_log.h"
#include "proto/tfrecord.h"

enum {
    RECORDS_AHEAD = 128
};

static tr_status *compression_of(const tr_dataset *self, const tr_file_format *format, tr_compression *out) {
    const tr_tensor *name = tr_setting_tensor(self, format->compression);
    return tr_compression_named(name ? tr_string_at(name, 0) : tr_bytes_of(""), out);
}

tr_status *tr_define_files(tr_dataset *self, const tr_file_format *format) {
    tr_compression compression;
    TR_TRY(tr_expect_rank_at_most(&tr_setting_tensor(self, 0)->shape, 1, "filenames"));
    TR_TRY(tr_check_scalar_setting(self, format->compression, "compression_type"));
    self->placement = (tr_placement){.apart = true, .lookahead = RECORDS_AHEAD, .blocks = true};
    return compression_of(self, format, &compression);
}

static tr_status *open_next_file(tr_file_cursor *self, const tr_file_format *format) {
    const tr_dataset *dataset = self->cursor.dataset;
    tr_compression compression;
    TR_TRY(compression_of(dataset, format, &compression));
    tr_arena arena = {0};
    const char *path = NULL;
    tr_status *status =
        tr_path_from(tr_string_at(tr_setting_tensor(dataset, 0), self->cursor.position++), &arena, &path);
    if (!status) status = tr_stream_open(path, compression, &self->stream);
    tr_arena_free(&arena);
    return status || !format->begin ? status : format->begin(self);
}

void tr_close_files(tr_cursor *cursor) {
    tr_file_cursor *self = (tr_file_cursor *)cursor;
    tr_stream_close(self->stream);
    self->stream = NULL;
}

tr_status *tr_next_of_files(tr_cursor *cursor, const tr_file_format *format, tr_tuple **out) {
    tr_file_cursor *self = (tr_file_cursor *)cursor;
    while (self->stream || cursor->position < tr_setting_tensor(cursor->dataset, 0)->count) {
        tr_status *status = self->stream ? NULL : open_next_file(self, format);
        bool goes_on = false;
        if (!status) {
            const uint64_t offset = tr_stream_offset(self->stream);
            status = format->read(self, out);
            goes_on = !status || (status != TR_END && tr_stream_offset(self->stream) > offset);
        }
        if (!goes_on) tr_close_files(cursor);
        if (status != TR_END) return tr_node_blame(cursor->dataset->node, status);
    }
    return TR_END;
}

static tr_status *give_record(tr_bytes record, tr_tuple **out) {
    if (!record.data) return TR_END;
    TR_TRY(tr_need_memory(record.size, "a record"));
    *out = tr_tuple_of(tr_scalar_string(record));
    return NULL;
}

/* TR_END if the file is shorter. */
static tr_status *skip_bytes(tr_stream *stream, int64_t count) {
    const uint64_t start = tr_stream_offset(stream);
    TR_TRY(tr_stream_pass_over(stream, count));
    return (int64_t)(tr_stream_offset(stream) - start) < count ? TR_END : NULL;
}

/* ---- Lines and TFRecords ---- */

enum {
    COMPRESSION = 1,
    BUFFER_SIZE,
    BYTE_OFFSETS,
};

static tr_status *read_line(tr_file_cursor *self, tr_tuple **out) {
    tr_bytes line;
    TR_TRY(tr_stream_line(self->stream, &line));
    return give_record(line, out);
}

static const tr_file_format line_format = {COMPRESSION, .read = read_line};

static tr_status *lines_define(tr_dataset *self) {
    TR_TRY(tr_check_setting(self, BUFFER_SIZE, "buffer_size", 0));
    return tr_define_files(self, &line_format);
}

static tr_status *lines_next(tr_cursor *self, tr_tuple **out) {
    return tr_next_of_files(self, &line_format, out);
}

static tr_status *begin_records(tr_file_cursor *self) {
    const tr_tensor *offsets = tr_setting_tensor(self->cursor.dataset, BYTE_OFFSETS);
    return offsets ? skip_bytes(self->stream, tr_int_at(offsets, self->cursor.position - 1)) : NULL;
}

static tr_status *read_record(tr_file_cursor *self, tr_tuple **out) {
    tr_bytes record;
    TR_TRY(tr_record_read(self->stream, &record));
    return give_record(record, out);
}

static const tr_file_format record_format = {COMPRESSION, begin_records, read_record};

static tr_status *records_define(tr_dataset *self) {
    const tr_tensor *offsets = tr_setting_tensor(self, BYTE_OFFSETS);
    if (offsets && offsets->count != tr_setting_tensor(self, 0)->count)
        return tr_invalid("byte_offsets must have an entry for each file");
    TR_TRY(tr_check_setting(self, BUFFER_SIZE, "buffer_size", TR_AUTOTUNE));
    return tr_define_files(self, &record_format);
}

static tr_status *records_next(tr_cursor *self, tr_tuple **out) {
    return tr_next_of_files(self, &record_format, out);
}

/* ---- Records of one length ---- */

enum {
    HEADER_BYTES = 1,
    RECORD_BYTES,
    FOOTER_BYTES,
    FIXED_BUFFER_SIZE,
    FIXED_COMPRESSION,
};

static tr_status *begin_fixed(tr_file_cursor *self) {
    return skip_bytes(self->stream, tr_setting(self->cursor.dataset, HEADER_BYTES));
}

static tr_status *read_fixed(tr_file_cursor *self, tr_tuple **out) {
    const size_t size = (size_t)tr_setting(self->cursor.dataset, RECORD_BYTES);
    const size_t footer = (size_t)tr_setting(self->cursor.dataset, FOOTER_BYTES);
    tr_bytes ahead;
    TR_TRY(tr_stream_peek(self->stream, size + footer, &ahead));
    if (ahead.size == footer) return TR_END;
    if (ahead.size < size + footer)
        return tr_invalid("'%s' does not hold a whole number of records between its header and its footer",
                          tr_stream_path(self->stream));
    tr_stream_skip(self->stream, size);
    return give_record((tr_bytes){ahead.data, size}, out);
}

static const tr_file_format fixed_format = {FIXED_COMPRESSION, begin_fixed, read_fixed};

static tr_status *fixed_define(tr_dataset *self) {
    TR_TRY(tr_check_setting(self, HEADER_BYTES, "header_bytes", 0));
    TR_TRY(tr_check_setting(self, RECORD_BYTES, "record_bytes", 1));
    TR_TRY(tr_check_setting(self, FOOTER_BYTES, "footer_bytes", 0));
    TR_TRY(tr_check_setting(self, FIXED_BUFFER_SIZE, "buffer_size", 0));
    if (tr_setting(self, RECORD_BYTES) > TR_MAX_PROTO_BYTES - tr_setting(self, FOOTER_BYTES))
        return tr_invalid("a record and the footer may have at most %" PRId64 " bytes", TR_MAX_PROTO_BYTES);
    return tr_define_files(self, &fixed_format);
}

static tr_status *fixed_next(tr_cursor *self, tr_tuple **out) {
    return tr_next_of_files(self, &fixed_format, out);
}

/* ---- Names: those of each pattern in order, without folders ---- */

static tr_status *match_files(const tr_tensor *patterns, tr_arena *arena, tr_tensor **out) {
    TR_VEC(const char *) files = {0};
    tr_status *status = NULL;
    for (int64_t i = 0; i < patterns->count && !status; i++) {
        const char *pattern = NULL;
        tr_paths matches = {0};
        status = tr_path_from(tr_string_at(patterns, i), arena, &pattern);
        if (!status) status = tr_match_paths(pattern, arena, &matches);
        for (int k = 0; k < matches.count; k++)
            if (!tr_is_folder(matches.items[k])) tr_vec_push(&files, matches.items[k]);
    }
    if (!status && !files.count) status = tr_error(TR_NOT_FOUND, "no file matches its patterns");
    if (!status) status = tr_tensor_new(TR_STRING, &TR_SHAPE(files.count), out);
    for (int i = 0; i < files.count && !status; i++)
        tr_string_set(tr_tensor_at(*out, i), tr_bytes_of(files.items[i]));
    tr_vec_free(&files);
    return status;
}

static tr_status *visit_folders(tr_call *call) {
    if (tr_is_replay()) return tr_recall_tensors(call->out, 1);
    tr_arena arena = {0};
    tr_status *status = match_files(call->in[0], &arena, &call->out[0]);
    tr_arena_free(&arena);
    return tr_note_tensors(status, call->out, 1);
}

typedef struct {
    tr_cursor cursor;
    tr_tuple *names;
} names_cursor;

static void names_open(tr_cursor *self) {
    self->job = self->driver->calls->visit(self->driver, self->dataset, TR_ON_FILES, visit_folders,
                                           self->dataset->inputs->items[0]);
}

static tr_status *names_next(tr_cursor *cursor, tr_tuple **out) {
    names_cursor *self = (names_cursor *)cursor;
    if (cursor->job) TR_TRY(tr_job_finish(cursor, &cursor->job, &self->names));
    if (!self->names || cursor->position == self->names->items[0]->count) return TR_END;
    return tr_slice_row(self->names->items, 1, cursor->position++, out);
}

static void names_close(tr_cursor *cursor) {
    tr_tuple_free(((names_cursor *)cursor)->names);
}

static const tr_dataset_kind names = {
    .cursor_size = sizeof(names_cursor), .open = names_open, .next = names_next, .close = names_close};

#define READS_FILES .cursor_size = sizeof(tr_file_cursor), .close = tr_close_files

static const tr_dataset_kind lines = {READS_FILES, .define = lines_define, .next = lines_next};
static const tr_dataset_kind records = {READS_FILES, .define = records_define, .next = records_next};
static const tr_dataset_kind fixed = {READS_FILES, .define = fixed_define, .next = fixed_next};

#define INPUTS "filenames: string; compression_type: string; buffer_size: int64"
#define FIXED_INPUTS                                                                                         \
    "filenames: string; header_bytes: int64; record_bytes: int64; footer_bytes: int64; buffer_size: int64"

static const tr_op ops[] = {
    {.name = "MatchingFilesDataset", .inputs = "patterns: string", TR_MAKES_DATASET(names)},
    {.name = "TextLineDataset", .inputs = INPUTS, .attrs = TR_METADATA_ATTR, TR_MAKES_DATASET(lines)},
    {.name = "TFRecordDataset", .inputs = INPUTS, .attrs = TR_METADATA_ATTR, TR_MAKES_DATASET(records)},
    {.name = "TFRecordDatasetV2",
     .inputs = INPUTS "; byte_offsets: int64",
     .attrs = TR_METADATA_ATTR,
     TR_MAKES_DATASET(records)},
    {.name = "FixedLengthRecordDataset",
     .inputs = FIXED_INPUTS,
     .attrs = TR_METADATA_ATTR,
     TR_MAKES_DATASET(fixed)},
    {.name = "FixedLengthRecordDatasetV2",
     .inputs = FIXED_INPUTS "; compression_type: string",
     .attrs = TR_METADATA_ATTR,
     TR_MAKES_DATASET(fixed)},
};
TR_REGISTER_OPS(ops);
