#include "cli/values/source.h"

#include "cli/values/json.h"
#include "cli/values/npz.h"
#include "cli/values/numbers.h"
#include "proto/file.h"

#include <stdio.h>
#include <strings.h>

typedef struct {
    tr_dtype dtype;
    const tr_shape *shape;
    tr_arena arena;
} request;

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

bool tr_names_archive(const char *source) {
    return *source != '@' && has_extension(source, "npz");
}

/* A batch of one, if the input takes a batch. */
static tr_status *read_bytes(request *self, const char *path, tr_tensor **out) {
    if (self->dtype != TR_STRING)
        return tr_invalid("@FILE gives one string; for numbers, name a .npy or .csv file without '@'");
    tr_bytes contents;
    tr_shape shape = {(int)tr_max(self->shape->rank, 0)};
    for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = 1;
    TR_TRY(tr_read_file_into(path, TR_MAX_PROTO_BYTES, &self->arena, &contents));
    TR_TRY(tr_tensor_new(TR_STRING, &shape, out));
    tr_strings_begin();
    tr_string_set((*out)->data, contents);
    return tr_strings_end(NULL);
}

static tr_status *read_json_file(request *self, const char *path, tr_tensor **out) {
    tr_bytes text;
    TR_TRY(tr_read_file_into(path, TR_MAX_PROTO_BYTES, &self->arena, &text));
    tr_status *err = tr_refuse_utf16(text);
    return tr_status_wrap(err ? err : tr_tensor_from_json(tr_without_bom(text), self->dtype, out),
                          "reading '%s'", path);
}

bool tr_names_table(const char *source) {
    return *source != '@' && (has_extension(source, "csv") || has_extension(source, "tsv"));
}

tr_status *tr_read_table(const char *path, tr_csv_request *asked) {
    tr_text text;
    TR_TRY(tr_read_file(path, TR_MAX_PROTO_BYTES, &text));
    tr_status *err = tr_refuse_utf16(tr_text_bytes(&text));
    if (!err) err = tr_csv_read(tr_text_bytes(&text), asked);
    char *rest = asked->warnings.data;
    while (!err && rest && *rest)
        fprintf(stderr, "troupe: warning: in '%s': %s\n", path, strsep(&rest, "\n"));
    tr_text_free(&asked->warnings);
    tr_text_free(&text);
    return tr_status_wrap(err, "reading '%s'", path);
}

static tr_status *read_array(request *self, const char *path, const char *key, tr_tensor **out) {
    tr_named_tensors arrays = {0};
    if (!key) tr_vec_push(&arrays, (tr_named_tensor){path});
    tr_status *err =
        key ? tr_npz_read(path, key, &self->arena, &arrays) : tr_npy_read(path, &arrays.items[0].tensor);
    if (!err)
        err = tr_status_wrap(tr_convert_exactly(arrays.items[0].tensor, self->dtype, out), "reading '%s'",
                             path);
    tr_named_tensors_free(&arrays);
    return err;
}

static tr_status *read_source(request *self, const char *source, tr_tensor **out) {
    if (*source == '@') return read_bytes(self, source + 1, out);
    if (*source && strchr("[{\"", *source) && !tr_path_exists(source))
        return tr_tensor_from_json(tr_bytes_of(source), self->dtype, out);
    const char *archive = strcasestr(source, ".npz:");
    if (archive) {
        const char *key = archive + strlen(".npz:");
        return read_array(self, tr_arena_text(&self->arena, source, (size_t)(key - 1 - source)), key, out);
    }
    if (has_extension(source, "npy")) return read_array(self, source, NULL, out);
    if (has_extension(source, "json")) return read_json_file(self, source, out);
    long double number;
    if (self->dtype != TR_STRING && tr_read_number(source, &number)) {
        TR_TRY(tr_tensor_new(self->dtype, &TR_SCALAR, out));
        return tr_set_number(number, *out, 0);
    }
    return tr_invalid("'%s' is none of F.npy, F.npz:KEY, F.csv, @FILE, or JSON such as %s", source,
                      self->dtype == TR_STRING ? "'[\"text\"]'" : "'[[1,2]]'");
}

tr_status *tr_read_source(const char *source, tr_dtype dtype, const tr_shape *shape, tr_tensor **out) {
    request self = {dtype, shape};
    *out = NULL;
    tr_status *err = read_source(&self, source, out);
    if (err) tr_tensors_release(out, 1);
    tr_arena_free(&self.arena);
    return err;
}
