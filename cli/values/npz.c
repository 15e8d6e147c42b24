#include "cli/values/npz.h"

#include "proto/file.h"
#include "proto/npy.h"

#include <errno.h>
#include <unistd.h>
#include <zip.h>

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

static tr_status *open_archive(const char *path, int flags, zip_t **out) {
    int code;
    *out = zip_open(path, flags, &code);
    if (*out) return NULL;
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    tr_status *err = tr_invalid("%s", zip_error_strerror(&error));
    zip_error_fini(&error);
    return err;
}

/* ---- Reading ---- */

/* The checksum is checked by the read that finds the end, hence one byte more. */
static tr_status *read_member(zip_t *archive, const zip_stat_t *about, tr_tensor **out) {
    if (about->size > TR_MAX_TENSOR_BYTES) return tr_invalid("it is too large");
    tr_tensor *bytes;
    TR_TRY(tr_tensor_new(TR_UINT8, &TR_SHAPE((int64_t)about->size + 1), &bytes));
    zip_file_t *member = zip_fopen_index(archive, about->index, 0);
    int64_t size = 0, got = member ? 1 : -1;
    while (got > 0 &&
           (got = zip_fread(member, tr_tensor_at(bytes, size), (uint64_t)(bytes->count - size))) > 0)
        size += got;
    tr_status *err =
        got < 0 ? tr_error(TR_DATA_LOSS, "%s", member ? zip_file_strerror(member) : zip_strerror(archive))
                : tr_npy_decode((tr_bytes){bytes->data, (size_t)size}, out);
    if (member) zip_fclose(member);
    tr_tensor_release(bytes);
    return err;
}

/* Lists the keys that it passes over in `others`. */
static tr_status *read_members(zip_t *archive, const char *key, tr_arena *arena, tr_text *others,
                               tr_named_tensors *out) {
    const int before = out->count;
    for (int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        zip_stat_t about;
        if (zip_stat_index(archive, (uint64_t)i, 0, &about) != 0)
            return tr_error(TR_DATA_LOSS, "%s", zip_strerror(archive));
        const size_t suffix = tr_ends_with(about.name, ".npy") ? strlen(".npy") : 0;
        tr_named_tensor array = {tr_arena_text(arena, about.name, strlen(about.name) - suffix)};
        if (key && (!tr_streq(array.name, key) || out->count > before)) {
            tr_text_printf(others, "%s%s", others->size ? ", " : "", array.name);
            continue;
        }
        TR_TRY(tr_status_wrap(read_member(archive, &about, &array.tensor), "array '%s'", array.name));
        tr_vec_push(out, array);
    }
    if (out->count > before) return NULL;
    return others->size ? tr_error(TR_NOT_FOUND, "it has no array '%s', only %s", key, others->data)
                        : tr_invalid("it holds no arrays");
}

tr_status *tr_npz_read(const char *path, const char *key, tr_arena *arena, tr_named_tensors *out) {
    if (access(path, R_OK) != 0) return tr_errno_error(errno, "cannot open '%s'", path);
    zip_t *archive;
    tr_text others = {0};
    tr_status *err = open_archive(path, ZIP_RDONLY, &archive);
    if (!err) {
        err = read_members(archive, key, arena, &others, out);
        zip_discard(archive);
    }
    tr_text_free(&others);
    return tr_status_wrap(err, "reading '%s'", path);
}

/* ---- Writing. libzip writes another file, and renames it. ---- */

static tr_status *add_member(zip_t *archive, const tr_named_tensor *array, tr_arena *arena) {
    tr_text bytes = {0};
    TR_TRY(tr_npy_encode(array->tensor, &bytes));
    tr_arena_on_free(arena, free, bytes.data);
    zip_source_t *source = tr_allocated(zip_source_buffer(archive, bytes.data, bytes.size, 0));
    const int64_t index =
        zip_file_add(archive, tr_arena_format(arena, "%s.npy", array->name), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    if (index >= 0 && zip_set_file_compression(archive, (uint64_t)index, ZIP_CM_STORE, 0) == 0) return NULL;
    return tr_invalid("%s", zip_strerror(archive));
}

tr_status *tr_npz_write(const char *path, const tr_named_tensors *arrays) {
    zip_t *archive;
    tr_arena arena = {0};
    tr_status *err = open_archive(path, ZIP_CREATE | ZIP_TRUNCATE, &archive);
    for (int i = 0; i < arrays->count && !err; i++)
        err = tr_status_wrap(add_member(archive, &arrays->items[i], &arena), "'%s'", arrays->items[i].name);
    if (!err && zip_close(archive) != 0) err = tr_error(TR_FAILED_PRECONDITION, "%s", zip_strerror(archive));
    if (err && archive) zip_discard(archive);
    tr_arena_free(&arena);
    return tr_status_wrap(err, "writing '%s'", path);
}
