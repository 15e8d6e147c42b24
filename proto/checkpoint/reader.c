#include "proto/checkpoint.h"

#include "proto/checkpoint/legacy.h"
#include "proto/checkpoint/previous.h"
#include <inttypes.h>

struct tr_checkpoint {
    tr_arena arena;
    const char *prefix;
    bool is_legacy;
    tr_bundle_index index;
    tr_legacy_checkpoint legacy;
};

static tr_status *open_files(tr_checkpoint *self) {
    const char *index_path = tr_bundle_index_path(self->prefix, &self->arena);
    self->is_legacy = !tr_path_exists(index_path);
    if (!self->is_legacy) return tr_bundle_read_index(self->prefix, &self->arena, &self->index);
    tr_paths shards;
    TR_TRY(tr_match_paths(self->prefix, &self->arena, &shards));
    if (shards.count == 0 || tr_is_folder(shards.items[0]))
        return tr_error(TR_NOT_FOUND, "there is no checkpoint '%s': '%s' does not exist", self->prefix,
                        index_path);
    for (int i = 0; i < shards.count; i++)
        TR_TRY(tr_legacy_add_shard(&self->legacy, shards.items[i], &self->arena));
    return NULL;
}

tr_status *tr_checkpoint_open(const char *prefix, tr_checkpoint **out) {
    tr_checkpoint *self = tr_alloc(sizeof *self);
    self->prefix = tr_prefix_in_force(tr_arena_strdup(&self->arena, prefix), &self->arena);
    tr_status *err = open_files(self);
    if (err)
        tr_checkpoint_close(self);
    else
        *out = self;
    return err;
}

void tr_checkpoint_close(tr_checkpoint *self) {
    tr_legacy_free(&self->legacy);
    tr_arena_free(&self->arena);
    free(self);
}

static tr_status *list_entry(tr_bytes name, const tr_bundle_entry *entry, tr_arena *arena, tr_table *out) {
    tr_listed_tensor listed = {(tr_dtype)entry->dtype};
    TR_TRY(tr_as_data_loss(tr_shape_from_proto(entry->shape, &listed.shape)));
    tr_table_put(out, tr_bytes_of(tr_arena_format(arena, "%.*s", (int)name.size, name.data)),
                 tr_arena_copy(arena, &listed, sizeof listed));
    return NULL;
}

tr_status *tr_checkpoint_list(const tr_checkpoint *checkpoint, tr_arena *arena, tr_table *out) {
    const tr_table *legacy = &checkpoint->legacy.entries;
    for (int i = 0; i < legacy->count; i++)
        TR_TRY(list_entry(legacy->entries[i].key, legacy->entries[i].value, arena, out));
    for (int i = 0; i < checkpoint->index.rows.count; i++) {
        const tr_row *row = &checkpoint->index.rows.items[i];
        if (!row->key.size || !row->key.data[0]) continue; /* the header, or a slice */
        tr_bundle_entry *entry;
        TR_TRY(tr_bundle_entry_of(&checkpoint->index, row, arena, &entry));
        TR_TRY(list_entry(row->key, entry, arena, out));
    }
    return NULL;
}

/* ---- One tensor ---- */

typedef struct {
    const tr_checkpoint *checkpoint;
    tr_bytes name;
    tr_dtype dtype;
    tr_shape whole;
    tr_slice wanted;
    tr_arena arena;
    TR_VEC(tr_slice) pieces; /* the saved slices that hold any of the wanted one */
    bool is_sliced;          /* else the one piece is under the tensor's own name */
} request;

/* Gives NULL if there is none. */
static tr_status *find_entry(request *self, tr_bytes key, tr_bundle_entry **out) {
    const tr_checkpoint *checkpoint = self->checkpoint;
    *out = tr_table_get(&checkpoint->legacy.entries, key);
    const tr_row *row = key.size > 0 ? tr_rows_find(checkpoint->index.rows, key) : NULL;
    return row ? tr_bundle_entry_of(&checkpoint->index, row, &self->arena, out) : NULL;
}

static const char *data_path_of(request *self, const tr_bundle_entry *entry) {
    const tr_checkpoint *checkpoint = self->checkpoint;
    return tr_bundle_data_path(checkpoint->prefix, entry->shard_id, checkpoint->index.shard_count,
                               &self->arena);
}

static tr_status *read_piece(request *self, const tr_slice *piece, tr_tensor **out) {
    const tr_checkpoint *checkpoint = self->checkpoint;
    const tr_bytes key = self->is_sliced ? tr_slice_key(self->name, piece, &self->arena) : self->name;
    if (checkpoint->is_legacy)
        return tr_legacy_read_slice(&checkpoint->legacy, key, self->dtype, &piece->shape, out);
    tr_bundle_entry *entry;
    tr_shape shape;
    TR_TRY(find_entry(self, key, &entry));
    if (entry) TR_TRY(tr_as_data_loss(tr_shape_from_proto(entry->shape, &shape)));
    if (!entry || (tr_dtype)entry->dtype != self->dtype || !tr_shape_equal(&shape, &piece->shape))
        return tr_error(TR_DATA_LOSS, "one of its slices is missing, or is not as the index lists it");
    return tr_bundle_read_tensor(data_path_of(self, entry), entry, NULL, out);
}

/* They must cover the wanted slice exactly once. */
static tr_status *find_pieces(request *self, const tr_bundle_entry *entry) {
    if (entry->n_slices > TR_MAX_SAVED_SLICES)
        return tr_invalid("its %zu slices are past the limit of %d", entry->n_slices, TR_MAX_SAVED_SLICES);
    int64_t missing = tr_shape_count(&self->wanted.shape);
    for (size_t i = 0; i < entry->n_slices; i++) {
        tr_slice piece, shared, overlap;
        TR_TRY(tr_as_data_loss(tr_slice_from_proto(entry->slices[i], &self->whole, &piece)));
        if (!tr_slice_intersect(&piece, &self->wanted, &shared)) continue;
        for (int other = 0; other < self->pieces.count; other++)
            if (tr_slice_intersect(&piece, &self->pieces.items[other], &overlap))
                return tr_error(TR_DATA_LOSS, "its slices overlap");
        missing -= tr_shape_count(&shared.shape);
        tr_vec_push(&self->pieces, piece);
    }
    return missing ? tr_invalid("the slices that were saved do not cover what is asked for") : NULL;
}

static tr_status *assemble(request *self, tr_tensor **out) {
    if (self->pieces.count == 1 && tr_shape_equal(&self->pieces.items[0].shape, &self->wanted.shape))
        return read_piece(self, &self->pieces.items[0], out);
    if (self->pieces.count == 0) return tr_tensor_new(self->dtype, &self->wanted.shape, out);
    for (int i = 0; i < self->pieces.count; i++) {
        tr_tensor *piece = NULL;
        TR_TRY(read_piece(self, &self->pieces.items[i], &piece));
        tr_status *err = *out ? NULL : tr_tensor_new(self->dtype, &self->wanted.shape, out);
        if (!err) tr_slice_copy(*out, &self->wanted, piece, &self->pieces.items[i]);
        tr_tensor_release(piece);
        if (err) return err;
    }
    return NULL;
}

static tr_status *choose_slice(request *self, const tr_bundle_entry *entry, tr_bytes slice) {
    TR_TRY(tr_as_data_loss(tr_shape_from_proto(entry->shape, &self->whole)));
    if (!tr_shape_is_known(&self->whole) || tr_shape_count(&self->whole) < 0)
        return tr_error(TR_DATA_LOSS, "no tensor has the shape %s", tr_shape_text(&self->whole).text);
    self->wanted = tr_slice_whole(&self->whole);
    if (slice.size == 0) return NULL;
    tr_shape expected;
    TR_TRY(tr_slice_parse(slice, &expected, &self->wanted));
    if (tr_shape_equal(&expected, &self->whole)) return NULL;
    return tr_invalid("it was saved with shape %s, not %s", tr_shape_text(&self->whole).text,
                      tr_shape_text(&expected).text);
}

static tr_status *serve(request *self, tr_bytes slice, tr_tensor **out) {
    tr_bundle_entry *entry;
    TR_TRY(find_entry(self, self->name, &entry));
    if (!entry) return tr_error(TR_NOT_FOUND, "it holds no tensor of that name");
    if ((tr_dtype)entry->dtype != self->dtype)
        return tr_invalid("it was saved as %s, not %s", tr_dtype_name((tr_dtype)entry->dtype),
                          tr_dtype_name(self->dtype));
    TR_TRY(tr_check_serializable(self->dtype));
    TR_TRY(choose_slice(self, entry, slice));
    self->is_sliced = entry->n_slices > 0;
    if (self->is_sliced)
        TR_TRY(find_pieces(self, entry));
    else
        tr_vec_push(&self->pieces, tr_slice_whole(&self->whole));
    return assemble(self, out);
}

static tr_status *blame(const request *self, tr_status *err) {
    return tr_status_wrap(err, "reading '%.*s' from checkpoint '%s'", (int)self->name.size, self->name.data,
                          self->checkpoint->prefix);
}

tr_status *tr_checkpoint_read(const tr_checkpoint *checkpoint, tr_bytes name, tr_bytes slice, tr_dtype dtype,
                              tr_tensor **out) {
    request self = {checkpoint, name, dtype};
    *out = NULL;
    tr_strings_begin();
    tr_status *err = tr_strings_end(serve(&self, slice, out));
    if (err) tr_tensors_release(out, 1);
    tr_vec_free(&self.pieces);
    tr_arena_free(&self.arena);
    return blame(&self, err);
}

/* NULL unless the current format has it in one piece. */
static const tr_bundle_entry *find_whole_entry(request *self) {
    tr_bundle_entry *entry = NULL;
    tr_status *err = self->checkpoint->is_legacy ? NULL : find_entry(self, self->name, &entry);
    const bool is_whole =
        !err && entry && !entry->n_slices && entry->size >= 0 && entry->size <= TR_MAX_TENSOR_BYTES;
    tr_status_free(err);
    return is_whole ? entry : NULL;
}

tr_stored_bytes tr_checkpoint_stored_bytes(const tr_checkpoint *checkpoint, tr_bytes name) {
    request self = {checkpoint, name};
    const tr_bundle_entry *entry = find_whole_entry(&self);
    const tr_stored_bytes stored = {entry ? entry->size : 0, entry ? entry->crc32c : 0};
    tr_arena_free(&self.arena);
    return stored;
}

bool tr_checkpoint_holds(const tr_checkpoint *checkpoint, tr_bytes name, const tr_tensor *value) {
    request self = {checkpoint, name};
    const tr_bundle_entry *entry = find_whole_entry(&self);
    const bool holds = entry && tr_bundle_holds(data_path_of(&self, entry), entry, value);
    tr_arena_free(&self.arena);
    return holds;
}

static bool is_saved_as(const tr_bundle_entry *entry, tr_dtype dtype, const tr_shape *shape) {
    tr_shape saved;
    tr_status *damage = tr_shape_from_proto(entry->shape, &saved);
    tr_status_free(damage);
    return !damage && (tr_dtype)entry->dtype == dtype && tr_dtype_is_plain(dtype) &&
           tr_shape_equal(&saved, shape);
}

/* A tensor that was saved in slices has a checksum for each. Reading a slice also tells what else is amiss.
 */
tr_status *tr_checkpoint_read_rows(const tr_checkpoint *checkpoint, tr_bytes name, tr_dtype dtype,
                                   tr_checkpoint_rows *rows, tr_tensor **out) {
    request self = {checkpoint, name, dtype};
    const tr_bundle_entry *entry = find_whole_entry(&self);
    tr_text slice = {0};
    for (int axis = 0; axis < rows->whole->rank; axis++)
        tr_text_printf(&slice, "%" PRId64 " ", rows->whole->dims[axis]);
    tr_text_printf(&slice, "%" PRId64 ",%" PRId64, rows->begin, rows->end - rows->begin);
    for (int axis = 1; axis < rows->whole->rank; axis++) tr_text_printf(&slice, ":-");
    tr_status *err = entry && is_saved_as(entry, dtype, rows->whole)
                         ? blame(&self, tr_bundle_read_tensor(data_path_of(&self, entry), entry, rows, out))
                         : tr_checkpoint_read(checkpoint, name, tr_text_bytes(&slice), dtype, out);
    tr_text_free(&slice);
    tr_arena_free(&self.arena);
    return err;
}
