/* Feature crosses: for each row of a batch, every way to pick one value from each column. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/ragged/splits.h"
#include "graph/ops/sparse/sparse.h"
#include "graph/ops/strings/elements.h"
#include "graph/ops/strings/fingerprint.h"

#include <sodium/crypto_shorthash_siphash24.h>
#include <stdio.h>

/* An op's `variant`: what follows its columns among the inputs. */
enum {
    NO_SETTINGS,
    SEPARATOR,
    HASH_SETTINGS = 3 /* num_buckets, strong_hash, salt */
};

/* The inputs are the ragged columns' values and splits, the sparse ones' three parts, and the dense ones. */
typedef struct {
    int ragged_count, sparse_count, count;
    const char *order; /* of the columns' kinds, as R, S and D; if empty, that of the inputs */
} crossing;

typedef struct {
    const tr_tensor *values;
    const int64_t *indices;  /* of a sparse column */
    const tr_tensor *splits; /* of a ragged one */
    int64_t begin, end;      /* the values of the current row */
    int64_t picked;
    char digits[24];
} column;

typedef struct {
    tr_bytes separator;
    uint64_t key, buckets;
    const tr_tensor *salt; /* if there is one, the first column's hash stands in for the key */
    bool is_strong;
} mixing;

static int list_length(const tr_node *node, const char *name) {
    return tr_attr_list(node, name, TR_ATTR_TYPE)->count;
}

static tr_status *check_order(const crossing *self) {
    int counts[] = {self->ragged_count, self->sparse_count,
                    self->count - self->ragged_count - self->sparse_count};
    for (const char *kind = self->order; *kind; kind++) counts[*kind == 'R' ? 0 : *kind == 'S' ? 1 : 2]--;
    if (!counts[0] && !counts[1] && !counts[2] && !self->order[strspn(self->order, "RSD")]) return NULL;
    return tr_invalid("input_order '%s' does not list the inputs", self->order);
}

static tr_status *cross_prepare(const tr_node *node, void *params) {
    crossing *self = params;
    const bool is_ragged = node->output_count == 2;
    self->ragged_count = list_length(node, "ragged_values_types");
    self->sparse_count = list_length(node, is_ragged ? "sparse_values_types" : "sparse_types");
    self->count = self->ragged_count + self->sparse_count + list_length(node, "dense_types");
    self->order = tr_attr_string(node, "input_order");
    if (tr_attr_int(node, is_ragged ? "Nsparse" : "N") != self->sparse_count ||
        list_length(node, "ragged_splits_types") != self->ragged_count)
        return tr_invalid("its lists of a kind of column differ in length");
    return is_ragged ? check_order(self) : NULL;
}

static tr_status *cross_shape(tr_shapes *shapes) {
    if (shapes->output_count == 2)
        shapes->out[0] = shapes->out[1] = TR_SHAPE(TR_UNKNOWN_SIZE);
    else
        tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, 2);
    return NULL;
}

/* Column i in the order of the inputs. */
static tr_status *read_column(const tr_call *call, int i, column *out, int64_t *rows) {
    const crossing *self = call->params;
    const int count = self->sparse_count;
    tr_tensor *const *in = call->in + self->ragged_count + i;
    tr_sparse sparse = {0};
    if (i < self->ragged_count) {
        *out = (column){call->in[i], .splits = in[0]};
        TR_TRY(tr_expect_rank(&out->values->shape, 1, "a ragged column's values"));
        TR_TRY(tr_check_splits(out->splits, out->values->count));
        return tr_merge_size(rows, out->splits->count - 1, "the columns' batch sizes");
    }
    if (i < self->ragged_count + count) {
        TR_TRY(tr_sparse_of(in[0], in[count], in[count + count], &sparse));
    } else {
        sparse.values = in[count + count];
        sparse.shape = sparse.values->shape;
    }
    *out = (column){sparse.values, sparse.indices};
    TR_TRY(tr_expect_rank(&sparse.shape, 2, "a column"));
    return tr_merge_size(rows, sparse.shape.dims[0], "the columns' batch sizes");
}

static tr_status *read_columns(const tr_call *call, column *columns, int64_t *rows) {
    const crossing *self = call->params;
    int ragged = 0, sparse = self->ragged_count, dense = sparse + self->sparse_count;
    for (int i = 0; i < self->count; i++) {
        const int from = !*self->order           ? i
                         : self->order[i] == 'R' ? ragged++
                         : self->order[i] == 'S' ? sparse++
                                                 : dense++;
        TR_TRY(read_column(call, from, &columns[i], rows));
    }
    return *rows <= INT32_MAX ? NULL : tr_invalid("a batch of %" PRId64 " rows is too large to cross", *rows);
}

static tr_status *read_mixing(const tr_call *call, mixing *out) {
    const int settings = call->node->op->variant;
    tr_tensor *const *in = call->in + call->input_count - settings;
    int64_t buckets = tr_attr_int(call->node, "num_buckets");
    *out = (mixing){tr_bytes_of("_X_"), (uint64_t)tr_attr_int(call->node, "hash_key")};
    if (settings) TR_TRY(tr_expect_rank(&in[0]->shape, 0, settings == SEPARATOR ? "sep" : "num_buckets"));
    if (settings == SEPARATOR) out->separator = tr_string_at(in[0], 0);
    if (settings == HASH_SETTINGS) {
        TR_TRY(tr_expect_rank(&in[1]->shape, 0, "strong_hash"));
        if (in[2]->count != 2) return tr_invalid("salt must have 2 elements");
        buckets = tr_int_at(in[0], 0);
        out->is_strong = tr_int_at(in[1], 0);
        out->salt = in[2];
    }
    out->buckets = (uint64_t)(buckets > 0 ? buckets : INT64_MAX);
    return NULL;
}

/* Moves each column to the row, which is 0 or comes from next_row. Returns its count of crosses, or -1 if
 * that overflows. */
static int64_t enter_row(column *columns, int count, int64_t row) {
    int64_t product = 1;
    for (column *at = columns; at < columns + count; at++) {
        at->begin = at->end = row ? at->end : 0;
        if (at->splits) {
            at->begin = tr_int_at(at->splits, row);
            at->end = tr_int_at(at->splits, row + 1);
        } else if (!at->indices) {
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

/* As in TensorFlow, SparseCrossHashed hashes only the low half of a sparse column's integer. */
static uint64_t hash_pick(const mixing *self, const column *at) {
    const bool is_text = at->values->dtype == TR_STRING;
    if (!is_text && !self->is_strong && !(self->salt && at->indices))
        return (uint64_t)tr_int_at(at->values, at->picked);
    const tr_bytes bytes = is_text ? tr_string_at(at->values, at->picked)
                                   : (tr_bytes){tr_tensor_at(at->values, at->picked), sizeof(int32_t)};
    if (!self->is_strong) return tr_fingerprint(bytes.data, bytes.size);
    uint64_t hash = 0;
    crypto_shorthash_siphash24((uint8_t *)&hash, (const uint8_t *)bytes.data, bytes.size, self->salt->data);
    return hash;
}

static int64_t hash_picks(const mixing *self, const column *columns, int count) {
    uint64_t hash = self->key;
    for (int i = 0; i < count; i++) {
        const uint64_t own = hash_pick(self, &columns[i]);
        hash = self->salt && !i ? own : tr_fingerprint_pair(hash, own);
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

/* For a ragged result `out` has no indices, and each row's count goes after its start in output 1. */
static tr_status *write_crosses(tr_call *call, column *columns, int count, const tr_sparse *out) {
    mixing how;
    TR_TRY(read_mixing(call, &how));
    tr_bytes *pieces = NULL;
    TR_TRY(tr_scratch(call, count, sizeof *pieces, &pieces));
    for (int64_t row = 0, made = 0; made < out->count; row = next_row(columns, count, row)) {
        const int64_t crosses = enter_row(columns, count, row);
        if (!out->indices) tr_set_index(call->out[1], row + 1, crosses);
        for (int64_t i = 0; i < crosses; i++, made++) {
            pick(columns, count, i);
            if (out->indices) memcpy(tr_sparse_index(out, made), (int64_t[]){row, i}, 2 * sizeof(int64_t));
            if (out->values->dtype == TR_INT64) {
                ((int64_t *)out->values->data)[made] = hash_picks(&how, columns, count);
                continue;
            }
            for (int j = 0; j < count; j++) pieces[j] = spell_pick(&columns[j]);
            TR_TRY(tr_string_join(tr_strings(out->values) + made, pieces, count, how.separator));
        }
    }
    return NULL;
}

static tr_status *output_ragged(tr_call *call, column *columns, int count, int64_t rows, int64_t total) {
    TR_TRY(tr_check_split_range(tr_output_type(call, 1), total));
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(total)));
    TR_TRY(tr_tensor_zeros(tr_output_type(call, 1), &TR_SHAPE(rows + 1), &call->out[1]));
    TR_TRY(write_crosses(call, columns, count, &(tr_sparse){total, .values = call->out[0]}));
    tr_tensor *splits = call->out[1];
    for (int64_t row = 0; row < rows; row++)
        tr_set_index(splits, row + 1, tr_int_at(splits, row) + tr_int_at(splits, row + 1));
    return NULL;
}

static tr_status *cross_run(tr_call *call) {
    const int count = ((const crossing *)call->params)->count;
    column *columns = NULL;
    int64_t rows = count ? TR_UNKNOWN_SIZE : 0, total = 0, widest = 0;
    TR_TRY(tr_scratch(call, count, sizeof *columns, &columns));
    TR_TRY(read_columns(call, columns, &rows));
    for (int64_t row = 0; row < rows && columns[0].end < columns[0].values->count;
         row = next_row(columns, count, row)) {
        const int64_t crosses = enter_row(columns, count, row);
        if (crosses < 0 || __builtin_add_overflow(total, crosses, &total))
            return tr_invalid("there are too many crosses to count");
        widest = tr_max(widest, crosses);
    }
    if (call->output_count == 2) return output_ragged(call, columns, count, rows, total);
    tr_sparse out;
    TR_TRY(tr_make_sparse_outputs(call, total, &TR_SHAPE(rows, widest), &out));
    return write_crosses(call, columns, count, &out);
}

#define TYPES ": list({int64, string}) >= 0"
#define COLUMNS "indices: N * int64; values: sparse_types; shapes: N * int64; dense_inputs: dense_types"
#define COLUMN_ATTRS "N: int >= 0; sparse_types" TYPES "; dense_types" TYPES
#define HASH_ATTRS "hashed_output: bool; num_buckets: int >= 0; hash_key: int"
#define SPARSE(type) "output_indices: int64; output_values: " type "; output_shape: int64"
#define CROSSES(settings)                                                                                    \
    .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF, .params_size = sizeof(crossing),                    \
    .prepare = cross_prepare, .shape = cross_shape, .run = cross_run, .variant = settings

static const tr_op ops[] = {
    {"SparseCross", COLUMNS, SPARSE("out_type"),
     COLUMN_ATTRS "; " HASH_ATTRS "; out_type: {int64, string}; internal_type: {int64, string}",
     CROSSES(NO_SETTINGS)},
    {"SparseCrossV2", COLUMNS "; sep: string", SPARSE("string"), COLUMN_ATTRS, CROSSES(SEPARATOR)},
    {"SparseCrossHashed", COLUMNS "; num_buckets: int64; strong_hash: bool; salt: int64", SPARSE("int64"),
     COLUMN_ATTRS, CROSSES(HASH_SETTINGS)},
    {"RaggedCross",
     "ragged_values: ragged_values_types; ragged_row_splits: ragged_splits_types; sparse_indices: Nsparse * "
     "int64; sparse_values: sparse_values_types; sparse_shape: Nsparse * int64; dense_inputs: dense_types",
     "output_values: out_values_type; output_row_splits: out_row_splits_type",
     "Nsparse: int >= 0; input_order: string; " HASH_ATTRS "; ragged_values_types" TYPES
     "; ragged_splits_types: list({int32, int64}) >= 0; sparse_values_types" TYPES "; dense_types" TYPES
     "; out_values_type: {int64, string}; out_row_splits_type: {int32, int64}",
     CROSSES(NO_SETTINGS)},
};
TR_REGISTER_OPS(ops);
