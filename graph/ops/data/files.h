/* What the datasets that read files share. Their cursors block, so they run apart, on the file pool. */
#pragma once

#include "graph/ops/data/cursor.h"
#include "proto/stream.h"

/* `position` counts the files that have been opened. */
typedef struct {
    tr_cursor cursor;
    tr_stream *stream; /* NULL between files */
} tr_file_cursor;

/* Both give TR_END at the file's end. */
typedef struct {
    int compression; /* which setting names it */
    /* Optional. Passes over what comes before the first record. */
    tr_status *(*begin)(tr_file_cursor *self);
    tr_status *(*read)(tr_file_cursor *self, tr_tuple **out);
} tr_file_format;

/* The files' names are the first setting. */
tr_status *tr_define_files(tr_dataset *self, const tr_file_format *format);
/* A failure that takes nothing from a file ends that file, so that the next call goes on. */
tr_status *tr_next_of_files(tr_cursor *cursor, const tr_file_format *format, tr_tuple **out);
void tr_close_files(tr_cursor *cursor);
