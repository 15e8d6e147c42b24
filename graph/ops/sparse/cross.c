/* Feature crosses: for each row of a batch, every way to pick one value from each column. */
#include "graph/ops/sparse/sparse.h"
#include "graph/ops/strings/elements.h"
#include "graph/ops/strings/fingerprint.h"

#include <stdio.h>

typedef struct {
    int sparse_count;
    uint64_t key, buckets;
} crossing;

typedef struct {
    const tr_tensor *values;
    const int64_t *indices; /* NULL for a dense column */
    int64_t begin, end;     /* the values of the current row */
    int64_t picked;
    char digits[24];
} column;

static tr_status *cross_prepare(const tr_node *node, void *params) {
    const int64_t count = tr_attr_int(node, "N"), buckets = tr_attr_int(node, "num_buckets");
    if (count != tr_attr_list(node, "sparse_types", TR_ATTR_TYPE)->count)
        return tr_invalid("N must be the length of sparse_types");
    if (node->input_count == 0) return tr_invalid("there is nothing to cross");
    *(crossing *)params = (crossing){(int)count, (uint64_t)tr_attr_int(node, "hash_key"),
                                     (uint64_t)(buckets ? buckets : INT64_MAX)};
    return NULL;
}

static tr_status *cross_shape(tr_shapes *shapes) {
    tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, 2);
    return NULL;
}

static tr_status *read_column(const tr_call *call, int i, column *out, int64_t *rows) {
    const int count = ((const crossing *)call->params)->sparse_count;
    tr_sparse sparse = {0};
    if (i < count) {
        TR_TRY(tr_sparse_of(call->in[i], call->in[count + i], call->in[2 * count + i], &sparse));
    } else {
        sparse.values = call->in[2 * count + i];
        sparse.shape = sparse.values->shape;
    }
    *out = (column){sparse.values, sparse.indices};
    TR_TRY(tr_expect_rank(&sparse.shape, 2, "a column"));
    return tr_merge_size(rows, sparse.shape.dims[0], "the columns' batch sizes");
}

/* Moves each column to the row, which is 0 or comes from next_row. Returns its count of crosses, or -1 if
 * that overflows. */
static int64_t enter_row(column *columns, int count, int64_t row) {
    int64_t product = 1;
    for (column *at = columns; at < columns + count; at++) {
        at->begin = at->end = row ? at->end : 0;
        if (!at->indices) {
            at->begin = row * at->values->shape.dims[1];
            at->end = at->begin + at->values->shape.dims[1];
        }
        while (at->indices && at->end < at->values->count && at->indices[2 * at->end] == row) at->end++;
        if (__builtin_mul_overflow(product, at->end - at->begin, &product) || product < 0) product = -1;
    }
    return product;
}

/* Skips the rows that no sparse column has a value in: a batch's declared size costs no time. */
static int64_t next_row(const column *columns, int count, int64_t row) {
    if (!columns[0].indices) return row + 1;
    int64_t next = INT64_MAX;
    for (const column *at = columns; at < columns + count; at++)
        if (at->indices && at->end < at->values->count && at->indices[2 * at->end] > row)
            next = tr_min(next, at->indices[2 * at->end]);
    return next;
}

static int64_t hash_picks(const crossing *self, const column *columns, int count) {
    uint64_t hash = self->key;
    for (const column *at = columns; at < columns + count; at++) {
        if (at->values->dtype == TR_STRING) {
            const tr_bytes text = tr_string_at(at->values, at->picked);
            hash = tr_fingerprint_pair(hash, tr_fingerprint(text.data, text.size));
        } else {
            hash = tr_fingerprint_pair(hash, (uint64_t)tr_int_at(at->values, at->picked));
        }
    }
    return (int64_t)(hash % self->buckets);
}

static tr_bytes spell_pick(column *at) {
    if (at->values->dtype == TR_STRING) return tr_string_at(at->values, at->picked);
    snprintf(at->digits, sizeof at->digits, "%" PRId64, tr_int_at(at->values, at->picked));
    return tr_bytes_of(at->digits);
}

/* The last column varies fastest. */
static void pick(column *columns, int count, int64_t cross) {
    for (int i = count - 1; i >= 0; i--) {
        const int64_t size = columns[i].end - columns[i].begin;
        columns[i].picked = columns[i].begin + cross % size;
        cross /= size;
    }
}

static tr_status *write_crosses(tr_call *call, column *columns, int count, const tr_sparse *out) {
    tr_bytes *pieces = NULL;
    TR_TRY(tr_scratch(call, count, sizeof *pieces, &pieces));
    for (int64_t row = 0, made = 0; made < out->count; row = next_row(columns, count, row)) {
        const int64_t crosses = enter_row(columns, count, row);
        for (int64_t i = 0; i < crosses; i++, made++) {
            pick(columns, count, i);
            tr_sparse_index(out, made)[0] = row;
            tr_sparse_index(out, made)[1] = i;
            if (out->values->dtype == TR_INT64) {
                ((int64_t *)out->values->data)[made] = hash_picks(call->params, columns, count);
                continue;
            }
            for (int j = 0; j < count; j++) pieces[j] = spell_pick(&columns[j]);
            TR_TRY(tr_string_join(tr_strings(out->values) + made, pieces, count, tr_bytes_of("_X_")));
        }
    }
    return NULL;
}

static tr_status *cross_run(tr_call *call) {
    const int count = call->input_count - 2 * ((const crossing *)call->params)->sparse_count;
    column *columns = NULL;
    int64_t rows = TR_UNKNOWN_SIZE, total = 0, widest = 0;
    TR_TRY(tr_scratch(call, count, sizeof *columns, &columns));
    for (int i = 0; i < count; i++) TR_TRY(read_column(call, i, &columns[i], &rows));
    if (rows > INT32_MAX) return tr_invalid("a batch of %" PRId64 " rows is too large to cross", rows);
    for (int64_t row = 0; row < rows && columns[0].end < columns[0].values->count;
         row = next_row(columns, count, row)) {
        const int64_t crosses = enter_row(columns, count, row);
        if (crosses < 0 || __builtin_add_overflow(total, crosses, &total))
            return tr_invalid("there are too many crosses to count");
        widest = tr_max(widest, crosses);
    }
    tr_sparse out;
    TR_TRY(tr_make_sparse_outputs(call, total, &TR_SHAPE(rows, widest), &out));
    return write_crosses(call, columns, count, &out);
}

static const tr_op ops[] = {
    {.name = "SparseCross",
     .inputs = "indices: N * int64; values: sparse_types; shapes: N * int64; dense_inputs: dense_types",
     .outputs = "output_indices: int64; output_values: out_type; output_shape: int64",
     .attrs = "N: int >= 0; hashed_output: bool; num_buckets: int >= 0; hash_key: int; sparse_types: "
              "list({int64, string}) >= 0; dense_types: list({int64, string}) >= 0; out_type: {int64, "
              "string}; internal_type: {int64, string}",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(crossing),
     .prepare = cross_prepare,
     .shape = cross_shape,
     .run = cross_run},
};
TR_REGISTER_OPS(ops);
