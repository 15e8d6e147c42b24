#include "proto/model_path.h"

#include "base/vec.h"
#include "proto/file.h"

#include <dirent.h>
#include <errno.h>

#define FROM_KERAS "load it with keras.models.load_model, and call model.export('folder')"
#define FROM_CHECKPOINT "restore it in TensorFlow, and export a SavedModel"

static const struct {
    const char *suffix, *what, *advice;
} foreign_formats[] = {
    {".keras", "a Keras archive", FROM_KERAS},
    {".h5", "a Keras HDF5 file", FROM_KERAS},
    {".hdf5", "a Keras HDF5 file", FROM_KERAS},
    {".tflite", "a TensorFlow Lite model", "export the model that it was converted from as a SavedModel"},
    {".onnx", "an ONNX model", "export the original from TensorFlow as a SavedModel"},
    {".ckpt", "a checkpoint", FROM_CHECKPOINT},
    {".index", "part of a checkpoint", FROM_CHECKPOINT},
    {".meta", "part of a checkpoint", FROM_CHECKPOINT},
};

static tr_status *refuse_foreign_format(const char *path) {
    for (size_t i = 0; i < TR_COUNT(foreign_formats); i++)
        if (tr_ends_with(path, foreign_formats[i].suffix))
            return tr_invalid("'%s' is %s, not a SavedModel or a GraphDef: %s", path, foreign_formats[i].what,
                              foreign_formats[i].advice);
    return NULL;
}

/* NULL if the folder is no SavedModel. */
static const char *saved_model_in(const char *folder, tr_arena *arena) {
    const char *binary =
        tr_arena_format(arena, "%s%ssaved_model.pb", folder, tr_ends_with(folder, "/") ? "" : "/");
    const char *text = tr_arena_format(arena, "%stxt", binary);
    return tr_path_exists(binary) ? binary : tr_path_exists(text) ? text : NULL;
}

static int highest_first(const void *a, const void *b) {
    const tr_model_version *left = a, *right = b;
    if (left->number == right->number) return strcmp(left->file, right->file);
    return left->number < right->number ? 1 : -1;
}

tr_model_versions tr_model_versions_in(const char *path, tr_arena *arena) {
    tr_status_free(tr_path_from(tr_bytes_of(path), arena, &path)); /* reading the model will say why */
    DIR *listing = saved_model_in(path, arena) ? NULL : opendir(path);
    if (!listing) return (tr_model_versions){0};
    TR_VEC(tr_model_version) found = {0};
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (name[strspn(name, "0123456789")] != '\0') continue;
        const char *file = saved_model_in(tr_arena_format(arena, "%s/%s", path, name), arena);
        if (file) tr_vec_push(&found, (tr_model_version){strtoll(name, NULL, 10), file});
    }
    closedir(listing);
    if (found.count > 0) qsort(found.items, (size_t)found.count, sizeof *found.items, highest_first);
    tr_arena_on_free(arena, free, found.items);
    return (tr_model_versions){found.items, found.count};
}

static tr_status *newest_version_in(const char *folder, tr_arena *arena, const char **out) {
    const tr_model_versions versions = tr_model_versions_in(folder, arena);
    *out = versions.count > 0 ? versions.items[0].file : NULL;
    if (*out) return NULL;
    DIR *listing = opendir(folder);
    if (!listing) return tr_errno_error(errno, "cannot open '%s'", folder);
    const char *graph = NULL;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (tr_ends_with(entry->d_name, ".pb") || tr_ends_with(entry->d_name, ".pbtxt"))
            graph = tr_arena_strdup(arena, entry->d_name);
    closedir(listing);
    return tr_error(TR_NOT_FOUND, "'%s' holds neither a saved_model.pb nor numbered versions that do%s",
                    folder,
                    graph ? tr_arena_format(arena, "; to load the GraphDef %s, name that file", graph) : "");
}

tr_status *tr_model_locate(const char *path, tr_arena *arena, const char **out) {
    if (tr_is_folder(path)) {
        *out = saved_model_in(path, arena);
        return *out ? NULL : newest_version_in(path, arena, out);
    }
    *out = tr_arena_strdup(arena, path);
    return tr_path_exists(path) ? refuse_foreign_format(path) : NULL;
}
