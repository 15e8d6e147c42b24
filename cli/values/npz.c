#include "cli/values/npz.h"

#include "proto/file.h"
#include "proto/npy.h"

#include <errno.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <unistd.h>

tr_status *tr_npy_read(const char *path, tr_tensor **out) {
    tr_text file;
    TR_TRY(tr_read_file(path, TR_MAX_TENSOR_BYTES, &file));
    tr_status *err = tr_npy_decode(tr_text_bytes(&file), out);
    tr_text_free(&file);
    return tr_status_wrap(err, "reading '%s'", path);
}

tr_status *tr_npy_write(const char *path, const tr_tensor *tensor) {
    tr_text file = {0};
    tr_status *err = tr_status_wrap(tr_npy_encode(tensor, &file), "writing '%s'", path);
    if (!err) err = tr_write_file(path, tr_text_bytes(&file));
    tr_text_free(&file);
    return err;
}

enum {
    PIECE_BYTES = 1 << 30 /* minizip counts in an int */
};

/* ---- Reading ---- */

static tr_status *damaged(void) {
    return tr_error(TR_DATA_LOSS, "the archive is damaged, or encrypted");
}

static tr_status *read_member(unzFile archive, uint64_t size, tr_tensor **out) {
    if (size > TR_MAX_TENSOR_BYTES) return tr_invalid("it is too large");
    tr_tensor *bytes;
    TR_TRY(tr_tensor_new(TR_UINT8, &TR_SHAPE((int64_t)size), &bytes));
    int64_t done = 0;
    int got = unzOpenCurrentFile(archive) == UNZ_OK;
    for (; got > 0 && done < bytes->count; done += tr_max(got, 0))
        got = unzReadCurrentFile(archive, tr_tensor_at(bytes, done),
                                 (unsigned)tr_min(bytes->count - done, PIECE_BYTES));
    /* Closing checks the checksum. */
    const bool whole = unzCloseCurrentFile(archive) == UNZ_OK && done == bytes->count;
    tr_status *err = whole ? tr_npy_decode((tr_bytes){bytes->data, (size_t)done}, out) : damaged();
    tr_tensor_release(bytes);
    return err;
}

static tr_status *describe_member(unzFile archive, tr_arena *arena, const char **key, uint64_t *size) {
    unz_file_info64 about;
    if (unzGetCurrentFileInfo64(archive, &about, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK) return damaged();
    char *name = tr_arena_alloc(arena, about.size_filename + 1);
    if (unzGetCurrentFileInfo64(archive, NULL, name, about.size_filename, NULL, 0, NULL, 0) != UNZ_OK)
        return damaged();
    if (tr_ends_with(name, ".npy")) name[strlen(name) - strlen(".npy")] = '\0';
    *key = name;
    *size = about.uncompressed_size;
    return NULL;
}

/* Lists the keys that it passes over in `others`. */
static tr_status *read_members(unzFile archive, const char *key, tr_arena *arena, tr_text *others,
                               tr_named_tensors *out) {
    const int before = out->count;
    for (int at = unzGoToFirstFile(archive); at != UNZ_END_OF_LIST_OF_FILE; at = unzGoToNextFile(archive)) {
        tr_named_tensor array = {0};
        uint64_t size = 0;
        TR_TRY(at == UNZ_OK ? describe_member(archive, arena, &array.name, &size) : damaged());
        if (key && (!tr_streq(array.name, key) || out->count > before)) {
            tr_text_printf(others, "%s%s", others->size ? ", " : "", array.name);
            continue;
        }
        TR_TRY(tr_status_wrap(read_member(archive, size, &array.tensor), "array '%s'", array.name));
        tr_vec_push(out, array);
    }
    if (out->count > before) return NULL;
    return others->size ? tr_error(TR_NOT_FOUND, "it has no array '%s', only %s", key, others->data)
                        : tr_invalid("it holds no arrays");
}

tr_status *tr_npz_read(const char *path, const char *key, tr_arena *arena, tr_named_tensors *out) {
    if (access(path, R_OK) != 0) return tr_errno_error(errno, "cannot open '%s'", path);
    unzFile archive = unzOpen64(path);
    tr_text others = {0};
    tr_status *err = archive ? read_members(archive, key, arena, &others, out)
                             : tr_invalid("it is not a zip archive of arrays, or is cut short");
    if (archive) unzClose(archive);
    tr_text_free(&others);
    return tr_status_wrap(err, "reading '%s'", path);
}

/* ---- Writing ---- */

static bool store(zipFile archive, const char *name, tr_bytes bytes) {
    enum {
        NAMES_IN_UTF8 = 1 << 11
    };
    const zip_fileinfo about = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    bool stored = zipOpenNewFileInZip4_64(archive, name, &about, NULL, 0, NULL, 0, NULL, 0, 0, 0, 0, 0, 0,
                                          NULL, 0, 0, NAMES_IN_UTF8, bytes.size >= UINT32_MAX) == ZIP_OK;
    for (size_t done = 0; stored && done < bytes.size; done += PIECE_BYTES)
        stored = zipWriteInFileInZip(archive, bytes.data + done,
                                     (unsigned)tr_min((int64_t)(bytes.size - done), PIECE_BYTES)) == ZIP_OK;
    return stored && zipCloseFileInZip(archive) == ZIP_OK;
}

static tr_status *add_member(zipFile archive, const tr_named_tensor *array) {
    tr_text bytes = {0};
    char *name = tr_format("%s.npy", array->name);
    tr_status *err = tr_npy_encode(array->tensor, &bytes);
    if (!err && !store(archive, name, tr_text_bytes(&bytes))) err = tr_errno_error(errno, "cannot store it");
    free(name);
    tr_text_free(&bytes);
    return tr_status_wrap(err, "'%s'", array->name);
}

static tr_status *write_archive(const char *path, const tr_named_tensors *arrays) {
    zipFile archive = zipOpen64(path, APPEND_STATUS_CREATE);
    if (!archive) return tr_errno_error(errno, "cannot begin the archive");
    tr_status *err = NULL;
    for (int i = 0; i < arrays->count && !err; i++) err = add_member(archive, &arrays->items[i]);
    const bool closed = zipClose(archive, NULL) == ZIP_OK;
    return err || closed ? err : tr_errno_error(errno, "cannot end the archive");
}

tr_status *tr_npz_write(const char *path, const tr_named_tensors *arrays) {
    tr_output_file file;
    TR_TRY(tr_output_open(path, &file));
    tr_arena arena = {0};
    tr_status *err = write_archive(tr_output_draft(&file, &arena), arrays);
    tr_arena_free(&arena);
    if (!err) return tr_output_commit(&file);
    tr_output_abandon(&file);
    return tr_status_wrap(err, "writing '%s'", path);
}
