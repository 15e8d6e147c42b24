#include "proto/checkpoint/legacy.h"

static tr_status *unpack_row(const tr_row *row, tr_arena *arena, Tensorflow__SavedTensorSlices **out) {
    if (!row) return tr_error(TR_DATA_LOSS, "a row is missing");
    return tr_as_data_loss(
        tr_message_unpack(&tensorflow__saved_tensor_slices__descriptor, row->value, arena, out));
}

static tr_status *add_tensor(tr_legacy_checkpoint *self, const Tensorflow__SavedSliceMeta *meta,
                             tr_arena *arena) {
    tr_bundle_entry *entry = tr_message_new(&tensorflow__bundle_entry_proto__descriptor, arena);
    entry->dtype = meta->type;
    entry->shape = meta->shape;
    entry->slices = meta->slice;
    entry->n_slices = meta->n_slice;
    if (entry->n_slices == 0) return tr_error(TR_DATA_LOSS, "'%s' has no slices", meta->name);
    return tr_as_data_loss(tr_bundle_add_entry(&self->entries, tr_bytes_of(meta->name), entry, arena));
}

static tr_status *add_rows(tr_legacy_checkpoint *self, tr_rows rows, tr_arena *arena) {
    Tensorflow__SavedTensorSlices *contents = NULL;
    TR_TRY(unpack_row(tr_rows_find(rows, tr_bytes_of("")), arena, &contents));
    for (size_t i = 0; contents->meta && i < contents->meta->n_tensor; i++)
        TR_TRY(add_tensor(self, contents->meta->tensor[i], arena));
    for (int i = 0; i < rows.count; i++) tr_table_put(&self->rows, rows.items[i].key, &rows.items[i]);
    return NULL;
}

tr_status *tr_legacy_add_shard(tr_legacy_checkpoint *self, const char *path, tr_arena *arena) {
    if (tr_ends_with(path, ".index") || strstr(tr_path_name(path), ".data-"))
        return tr_error(TR_DATA_LOSS, "'%s' is one file of a checkpoint; name it without that ending", path);
    tr_rows rows;
    TR_TRY(tr_sorted_table_read(path, arena, &rows));
    return tr_status_wrap(add_rows(self, rows, arena), "reading '%s'", path);
}

/* The values come with neither dtype nor shape. */
static tr_status *decode_slice(const tr_row *row, tr_dtype dtype, const tr_shape *shape, tr_arena *arena,
                               tr_tensor **out) {
    Tensorflow__SavedTensorSlices *saved = NULL;
    TR_TRY(unpack_row(row, arena, &saved));
    if (!saved->data || !saved->data->data || tr_shape_count(shape) > (int64_t)row->value.size)
        return tr_error(TR_DATA_LOSS, "a slice lacks values");
    saved->data->data->dtype = (Tensorflow__DataType)dtype;
    saved->data->data->tensor_shape = tr_shape_to_proto(shape, arena);
    return tr_as_data_loss(tr_tensor_from_proto(saved->data->data, out));
}

tr_status *tr_legacy_read_slice(const tr_legacy_checkpoint *self, tr_bytes key, tr_dtype dtype,
                                const tr_shape *shape, tr_tensor **out) {
    tr_arena arena = {0};
    tr_status *err = decode_slice(tr_table_get(&self->rows, key), dtype, shape, &arena, out);
    tr_arena_free(&arena);
    return err;
}

void tr_legacy_free(tr_legacy_checkpoint *self) {
    tr_table_free(&self->entries);
    tr_table_free(&self->rows);
}
