/* Sparse tensors kept on a device under numbers, so that a queue need carry only those. */
#include "graph/ops/lists/pieces.h"
#include "graph/ops/prepared_handle.h"
#include "graph/ops/sparse/rows.h"

typedef struct {
    uint64_t number;
    tr_tensor *parts[TR_SPARSE_PARTS];
} kept;

typedef struct {
    tr_object object;
    tr_table entries;
    uint64_t next_number;
} store;

static void forget(kept *entry) {
    tr_tensors_release(entry->parts, TR_SPARSE_PARTS);
    free(entry);
}

static void clear_store(tr_object *object) {
    store *self = (store *)object;
    for (int i = 0; i < self->entries.count; i++) forget(self->entries.entries[i].value);
    tr_table_free(&self->entries);
}

static const tr_class store_class = {"map of sparse tensors", sizeof(store), clear_store};

static tr_status *find_store(tr_call *call, store **out) {
    return tr_resource_find_or_add(call, tr_prepared_handle(call), &store_class, out, NULL);
}

/* Takes the entry, which `status` is the outcome of filling. */
static tr_status *add(store *self, kept *entry, tr_status *status, int64_t *number) {
    if (status) {
        forget(entry);
        return status;
    }
    entry->number = self->next_number++;
    tr_table_put(&self->entries, tr_id_key(&entry->number), entry);
    *number = (int64_t)entry->number;
    return NULL;
}

static tr_status *add_shape(tr_shapes *shapes) {
    shapes->out[0] = TR_SCALAR;
    return tr_check_sparse_input(shapes, 0, &(int64_t){TR_UNKNOWN_SIZE}, &(int64_t){TR_UNKNOWN_SIZE});
}

static tr_status *add_run(tr_call *call) {
    store *self = NULL;
    TR_TRY(tr_sparse_input(call, 0, &(tr_sparse){0}));
    TR_TRY(find_store(call, &self));
    kept *entry = tr_alloc(sizeof *entry);
    tr_status *status = NULL;
    for (int i = 0; i < TR_SPARSE_PARTS && !status; i++)
        status = tr_tensor_keep(call->in[i], &entry->parts[i]);
    return add(self, entry, status, call->out[0]->data);
}

static tr_status *add_rows_shape(tr_shapes *shapes) {
    tr_shape dense;
    TR_TRY(add_shape(shapes));
    TR_TRY(tr_input_as_shape(shapes, 2, &dense));
    shapes->out[0] = TR_SHAPE(tr_size_at(&dense, 0));
    return tr_expect_rank_at_least(&dense, 2, "the sparse tensor");
}

/* As in TensorFlow, the empty rows get the last numbers. */
static tr_status *add_rows_run(tr_call *call) {
    store *self = NULL;
    tr_sparse input;
    TR_TRY(tr_sparse_input(call, 0, &input));
    TR_TRY(tr_sparse_check_order(&input));
    TR_TRY(find_store(call, &self));
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t row = 0, begin = 0, end = 0; row < call->out[0]->count; row++, begin = end) {
            end = tr_sparse_row_end(&input, row, begin);
            if ((begin == end) != pass) continue;
            kept *entry = tr_alloc(sizeof *entry);
            TR_TRY(add(self, entry, tr_sparse_cut_row(&input, begin, end, entry->parts),
                       tr_tensor_at(call->out[0], row)));
        }
    }
    return NULL;
}

static tr_status *take_shape(tr_shapes *shapes) {
    tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, TR_UNKNOWN_SIZE);
    return tr_expect_rank(shapes->in[0], 1, "sparse_handles");
}

static tr_status *take_run(tr_call *call) {
    const tr_tensor *numbers = call->in[0];
    if (!numbers->count) return tr_invalid("sparse_handles is empty");
    store *self = NULL;
    tr_sparse *items = NULL;
    TR_TRY(find_store(call, &self));
    TR_TRY(tr_scratch(call, numbers->count, sizeof *items, &items));
    for (int64_t i = 0; i < numbers->count; i++) {
        kept *entry = tr_table_remove(&self->entries, tr_id_key(tr_tensor_at(numbers, i)));
        if (!entry) return tr_invalid("the map has no sparse tensor %" PRId64, tr_int_at(numbers, i));
        const kept taken = *entry;
        free(entry);
        for (int part = 0; part < TR_SPARSE_PARTS; part++) tr_hold(call, taken.parts[part]);
        TR_TRY(tr_check_element_type(taken.parts[1]->dtype, tr_output_type(call, 1)));
        TR_TRY(tr_sparse_of(taken.parts[0], taken.parts[1], taken.parts[2], &items[i]));
    }
    return tr_output_sparse_stack(call, items, &numbers->shape);
}

#define SPARSE(values) "sparse_indices: int64; sparse_values: " values "; sparse_shape: int64"
#define USES_STORE(type, rule, run_fn)                                                                       \
    type ": type; container: string = ''; shared_name: string = ''",                                         \
        TR_OP_HAS_EFFECTS | TR_OP_TAKES_ANY_RANK, TR_ON_DEVICE, TR_PREPARES_HANDLE(tr_prepare_named_handle), \
        .shape = rule, .run = run_fn

static const tr_op ops[] = {
    {"AddSparseToTensorsMap", SPARSE("T"), "sparse_handle: int64", USES_STORE("T", add_shape, add_run)},
    {"AddManySparseToTensorsMap", SPARSE("T"), "sparse_handles: int64",
     USES_STORE("T", add_rows_shape, add_rows_run)},
    {"TakeManySparseFromTensorsMap", "sparse_handles: int64", SPARSE("dtype"),
     USES_STORE("dtype", take_shape, take_run)},
};
TR_REGISTER_OPS(ops);
