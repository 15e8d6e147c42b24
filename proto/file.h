/* Whole files and their paths. Every failure names the file. All of it may block. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

#include <stdio.h>

/* A path that came from a tensor or a user. Fails for a NUL, and for any scheme but file://. */
tr_status *tr_path_from(tr_bytes name, tr_arena *arena, const char **out);
/* "a/b" for "a/b/c", and "." for "c". */
const char *tr_path_folder(const char *path, tr_arena *arena);
/* "c" for "a/b/c". */
const char *tr_path_name(const char *path);

bool tr_path_exists(const char *path);
bool tr_is_folder(const char *path);
/* Makes the folder that holds `path`, and those above it. */
tr_status *tr_make_parent_folders(const char *path);

/* Waits until a file's bytes, or a folder's names, are on the disk. */
tr_status *tr_sync_path(const char *path);

typedef struct {
    const char **items;
    int count;
} tr_paths;

/* The paths that match a shell pattern, in byte order. */
tr_status *tr_match_paths(const char *pattern, tr_arena *arena, tr_paths *out);

/* Sets *out, which the caller frees, only on success. Refuses a file of more than `limit` bytes. */
tr_status *tr_read_file(const char *path, int64_t limit, tr_text *out);
/* The same, into an arena. */
tr_status *tr_read_file_into(const char *path, int64_t limit, tr_arena *arena, tr_bytes *out);

/* A file that is written as a draft, and takes its name only when whole. A device or a pipe is
 * written directly. */
typedef struct {
    FILE *stream;
    char *path, *draft_path;
    bool is_unnamed; /* until it is committed */
    bool replaces;   /* then it must be on the disk first, lest a power cut leave neither */
    uint64_t size;
    int error_number; /* of the first write that failed */
} tr_output_file;

/* On success, exactly one of tr_output_commit and tr_output_abandon must follow. */
tr_status *tr_output_open(const char *path, tr_output_file *out);
/* For a library that opens its file itself, in place of tr_output_write. */
const char *tr_output_draft(const tr_output_file *file, tr_arena *arena);
/* A failure is kept for the flush or the commit to report. */
void tr_output_write(tr_output_file *file, const void *bytes, size_t size);
tr_status *tr_output_flush(tr_output_file *file);
tr_status *tr_output_commit(tr_output_file *file);
void tr_output_abandon(tr_output_file *file);
/* Removes the named drafts that killed writers left there a day ago or more. */
void tr_remove_stale_drafts(const char *folder);

tr_status *tr_write_file(const char *path, tr_bytes contents);

/* Text without the byte order mark that Windows programs put first. */
static inline tr_bytes tr_without_bom(tr_bytes text) {
    const bool marked = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0;
    return marked ? (tr_bytes){text.data + 3, text.size - 3} : text;
}

/* Fails for text that was saved as UTF-16, which Windows programs call Unicode. */
tr_status *tr_refuse_utf16(tr_bytes text);

/* What would be a bad argument from a caller is damage when it comes from a file. NULL stays NULL. */
static inline tr_status *tr_as_data_loss(tr_status *status) {
    if (status && status->code == TR_INVALID_ARGUMENT) status->code = TR_DATA_LOSS;
    return status;
}
