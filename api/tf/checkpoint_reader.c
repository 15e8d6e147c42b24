/* A checkpoint's tensors, without a graph. */
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "base/memory.h"
#include "proto/checkpoint.h"
#include "tensorflow/c/c_api_experimental.h"

struct TF_CheckpointReader {
    tr_checkpoint *checkpoint;
    tr_arena arena;
    tr_table tensors;   /* of tr_listed_tensor */
    const char **names; /* sorted */
};

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static tr_status *open_reader(TF_CheckpointReader *self, const char *prefix) {
    if (!prefix) return tr_invalid("the checkpoint's prefix is NULL");
    TR_TRY(tr_checkpoint_open(prefix, &self->checkpoint));
    TR_TRY(tr_status_wrap(tr_checkpoint_list(self->checkpoint, &self->arena, &self->tensors),
                          "listing checkpoint '%s'", prefix));
    const size_t count = (size_t)self->tensors.count;
    self->names = tr_arena_array(&self->arena, count + 1, sizeof *self->names);
    for (size_t i = 0; i < count; i++) self->names[i] = self->tensors.entries[i].key.data;
    qsort(self->names, count, sizeof *self->names, by_name);
    return NULL;
}

TF_CheckpointReader *TF_NewCheckpointReader(const char *filename, TF_Status *status) {
    TF_CheckpointReader *reader = tr_alloc(sizeof *reader);
    if (tr_report(status, open_reader(reader, filename))) return reader;
    TF_DeleteCheckpointReader(reader);
    return NULL;
}

void TF_DeleteCheckpointReader(TF_CheckpointReader *reader) {
    if (!reader) return;
    if (reader->checkpoint) tr_checkpoint_close(reader->checkpoint);
    tr_table_free(&reader->tensors);
    tr_arena_free(&reader->arena);
    free(reader);
}

int TF_CheckpointReaderSize(TF_CheckpointReader *reader) {
    return reader ? reader->tensors.count : 0;
}

const char *TF_CheckpointReaderGetVariable(TF_CheckpointReader *reader, int index) {
    return index >= 0 && index < TF_CheckpointReaderSize(reader) ? reader->names[index] : NULL;
}

/* `status` may be NULL. */
static const tr_listed_tensor *find(const TF_CheckpointReader *reader, const char *name, TF_Status *status) {
    const tr_listed_tensor *found = reader && name ? tr_table_find(&reader->tensors, name) : NULL;
    tr_report(status, found ? NULL : tr_error(TR_NOT_FOUND, "the checkpoint has no '%s'", name ? name : ""));
    return found;
}

int TF_CheckpointReaderHasTensor(TF_CheckpointReader *reader, const char *name) {
    return find(reader, name, NULL) != NULL;
}

TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader *reader, const char *name) {
    const tr_listed_tensor *found = find(reader, name, NULL);
    return (TF_DataType)(found ? found->dtype : 0);
}

int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader *reader, const char *name) {
    const tr_listed_tensor *found = find(reader, name, NULL);
    return found ? found->shape.rank : -1;
}

void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader *reader, const char *name, int64_t *dims,
                                         int num_dims, TF_Status *status) {
    const tr_listed_tensor *found = find(reader, name, status);
    if (!found) return;
    if (num_dims != found->shape.rank)
        tr_report(status, tr_invalid("'%s' has rank %d, not %d", name, found->shape.rank, num_dims));
    else
        for (int i = 0; i < num_dims; i++) dims[i] = found->shape.dims[i];
}

TF_Tensor *TF_CheckpointReaderGetTensor(TF_CheckpointReader *reader, const char *name, TF_Status *status) {
    const tr_listed_tensor *found = find(reader, name, status);
    tr_tensor *tensor = NULL;
    if (!found || !tr_report(status, tr_checkpoint_read(reader->checkpoint, tr_bytes_of(name),
                                                        tr_bytes_of(""), found->dtype, &tensor)))
        return NULL;
    tensor->lent = true;
    return tr_api_tensor(tensor);
}
