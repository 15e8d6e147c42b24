/* The older format: one table, whose first row lists the tensors and whose others each hold a slice. */
#include "proto/checkpoint.h"

#include "proto/checkpoint/bundle.h"

typedef struct {
    tr_arena arena;
    tr_table entries, keys; /* each tensor's tr_bundle_entry by its name; the keys of the rows */
    tr_rows rows;
} contents;

static tr_status *add_slice(contents *self, const tr_saved_tensor *saved) {
    tr_arena *arena = &self->arena;
    tr_shape whole = saved->value->shape;
    tr_slice slice = tr_slice_whole(&whole);
    if (saved->slice.size) TR_TRY(tr_slice_of_value(saved->slice, &saved->value->shape, &whole, &slice));
    Tensorflow__SavedSlice data = TENSORFLOW__SAVED_SLICE__INIT;
    Tensorflow__SavedTensorSlices row = TENSORFLOW__SAVED_TENSOR_SLICES__INIT;
    row.data = &data;
    data.name = tr_arena_text(arena, saved->name.data, saved->name.size);
    data.slice = tr_slice_to_proto(&slice, arena);
    if (strlen(data.name) != saved->name.size) return tr_invalid("its name holds a NUL");
    TR_TRY(tr_tensor_to_value_list(saved->value, arena, &data.data));
    const tr_bytes key = tr_slice_key(saved->name, &slice, arena);
    if (tr_table_put(&self->keys, key, self)) return tr_invalid("it is saved twice");
    TR_TRY(tr_bundle_add_entry(&self->entries, tr_bytes_of(data.name),
                               tr_bundle_entry_new(saved->value->dtype, &whole, data.slice, arena), arena));
    return tr_bundle_add_row(key, &row, arena, &self->rows);
}

static tr_status *add_header(contents *self) {
    Tensorflow__SavedTensorSliceMeta meta = TENSORFLOW__SAVED_TENSOR_SLICE_META__INIT;
    Tensorflow__SavedTensorSlices row = TENSORFLOW__SAVED_TENSOR_SLICES__INIT;
    row.meta = &meta;
    meta.n_tensor = (size_t)self->entries.count;
    meta.tensor = tr_arena_array(&self->arena, meta.n_tensor, sizeof *meta.tensor);
    for (size_t i = 0; i < meta.n_tensor; i++) {
        const tr_bundle_entry *entry = self->entries.entries[i].value;
        Tensorflow__SavedSliceMeta *each = meta.tensor[i] =
            tr_message_new(&tensorflow__saved_slice_meta__descriptor, &self->arena);
        each->name = (char *)self->entries.entries[i].key.data;
        each->shape = entry->shape;
        each->type = entry->dtype;
        each->slice = entry->slices;
        each->n_slice = entry->n_slices;
    }
    return tr_bundle_add_row(tr_bytes_of(""), &row, &self->arena, &self->rows);
}

static tr_status *write_table(contents *self, const char *path, const tr_saved_tensor *tensors, int count) {
    self->rows.items = tr_arena_array(&self->arena, (size_t)count + 1, sizeof(tr_row));
    for (int i = 0; i < count; i++)
        TR_TRY(tr_status_wrap(add_slice(self, &tensors[i]), "saving '%.*s'", (int)tensors[i].name.size,
                              tensors[i].name.data));
    TR_TRY(add_header(self));
    tr_output_file file;
    TR_TRY(tr_make_parent_folders(path));
    TR_TRY(tr_output_open(path, &file));
    tr_sorted_table_write(self->rows, &file);
    return tr_output_commit(&file);
}

tr_status *tr_checkpoint_write_legacy(const char *path, const tr_saved_tensor *tensors, int count) {
    contents self = {0};
    tr_status *err = write_table(&self, path, tensors, count);
    tr_table_free(&self.entries);
    tr_table_free(&self.keys);
    tr_arena_free(&self.arena);
    return tr_status_wrap(err, "writing checkpoint '%s'", path);
}
