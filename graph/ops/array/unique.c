/* Ops that look for equal elements or slices: Unique and ListDiff. */
#include "base/convert.h"
#include "graph/ops/array/gather.h"
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"

#include <math.h>

/* Rows of `width` elements, in a form that compares by bytes. */
typedef struct {
    const tr_tensor *elements;
    int64_t width;
    const bool *has_nan; /* for each row, or NULL; such a row equals none */
} keys;

typedef struct {
    keys members;
    uint64_t mask;
    int64_t *buckets; /* a member's row + 1, or 0 */
} key_set;

static tr_status *make_keys(tr_call *call, const tr_tensor *elements, int64_t rows, keys *out) {
    *out = (keys){elements, rows ? elements->count / rows : 0};
    const tr_dtype_kind kind = tr_kind_of(elements->dtype);
    if (kind == TR_KIND_OBJECT) return tr_unsupported_type(elements->dtype);
    if (kind != TR_KIND_FLOAT && kind != TR_KIND_COMPLEX) return NULL;
    const int64_t parts = kind == TR_KIND_FLOAT ? 1 : 2;
    tr_tensor *wide = NULL;
    bool *has_nan = NULL;
    TR_TRY(tr_temporary(call, parts == 1 ? TR_DOUBLE : TR_COMPLEX128, &elements->shape, &wide));
    TR_TRY(tr_scratch_zeros(call, rows, sizeof *has_nan, &has_nan));
    tr_convert(wide->dtype, wide->data, elements->dtype, elements->data, elements->count);
    double *numbers = wide->data;
    for (int64_t i = 0; i < wide->count * parts; i++) {
        if (numbers[i] == 0) numbers[i] = 0; /* drops the sign */
        if (isnan(numbers[i])) has_nan[i / parts / out->width] = true;
    }
    out->elements = wide;
    out->has_nan = has_nan;
    return NULL;
}

/* A row of strings has a piece for each, and any other row is one piece. */
static int64_t piece_count(const keys *rows) {
    return rows->elements->dtype == TR_STRING ? rows->width : 1;
}

static tr_bytes piece_at(const keys *rows, int64_t row, int64_t piece) {
    const tr_tensor *elements = rows->elements;
    if (elements->dtype == TR_STRING) return tr_string_at(elements, row * rows->width + piece);
    return (tr_bytes){tr_tensor_at(elements, row * rows->width),
                      (size_t)rows->width * tr_dtype_size(elements->dtype)};
}

static bool rows_equal(const keys *a, int64_t a_row, const keys *b, int64_t b_row) {
    for (int64_t i = 0; i < piece_count(a); i++)
        if (!tr_bytes_equal(piece_at(a, a_row, i), piece_at(b, b_row, i))) return false;
    return true;
}

static tr_status *check_count(int64_t rows) {
    if (rows <= TR_MAX_UNIQUE_ITEMS) return NULL;
    return tr_invalid("%" PRId64 " items are past the limit of %d", rows, TR_MAX_UNIQUE_ITEMS);
}

/* An empty set, with room for all the rows. */
static tr_status *make_set(tr_call *call, const keys *members, int64_t rows, key_set *out) {
    out->members = *members;
    int64_t size = 2;
    while (size < 2 * rows) size *= 2;
    out->mask = (uint64_t)size - 1;
    return tr_scratch_zeros(call, size, sizeof *out->buckets, &out->buckets);
}

/* The bucket that holds a row's equal, or the empty one where that would go. NULL if it can have none. */
static int64_t *find_bucket(const key_set *set, const keys *rows, int64_t row) {
    if (rows->has_nan && rows->has_nan[row]) return NULL;
    uint64_t hash = 0;
    for (int64_t i = 0; i < piece_count(rows); i++) hash = hash * 1000003 + tr_hash(piece_at(rows, row, i));
    for (;; hash++) {
        int64_t *bucket = &set->buckets[hash & set->mask];
        if (!*bucket || rows_equal(&set->members, *bucket - 1, rows, row)) return bucket;
    }
}

/* Adds one of the set's own rows, and returns the first that equals it. */
static int64_t add_member(key_set *set, int64_t row) {
    int64_t *bucket = find_bucket(set, &set->members, row);
    if (!bucket) return row;
    if (!*bucket) *bucket = row + 1;
    return *bucket - 1;
}

/* Without an axis, x must be a vector. */
static tr_status *unique_axis(const tr_shape *x, const tr_tensor *axis, int *out) {
    *out = 0;
    if (axis && (axis->shape.rank != 1 || axis->count > 1))
        return tr_invalid("axis must have shape [0] or [1], but has %s", tr_shape_text(&axis->shape).text);
    if (!axis || axis->count == 0) return tr_expect_rank(x, 1, "x");
    return tr_resolve_axis(tr_int_at(axis, 0), x->rank, out);
}

static tr_status *unique_shape(tr_shapes *shapes) {
    for (int i = 1; i < shapes->output_count; i++) shapes->out[i] = TR_SHAPE(TR_UNKNOWN_SIZE);
    const bool has_axis = shapes->input_count > 1;
    tr_shape *y = &shapes->out[0];
    *y = *shapes->in[0];
    if (has_axis && (y->rank < 0 || !shapes->values[1])) return tr_shape_from(NULL, y->rank, y);
    TR_TRY(tr_assume_rank(y, 1));
    int axis = 0;
    TR_TRY(unique_axis(y, has_axis ? shapes->values[1] : NULL, &axis));
    shapes->out[1].dims[0] = y->dims[axis];
    y->dims[axis] = TR_UNKNOWN_SIZE;
    return NULL;
}

/* The elements, so ordered that each slice along the axis is one run. */
static tr_status *slices_as_rows(tr_call *call, const tr_tensor *x, int axis, tr_tensor **out) {
    int order[TR_MAX_RANK] = {axis};
    for (int i = 1; i < x->shape.rank; i++) order[i] = i <= axis ? i - 1 : i;
    tr_region whole, rows;
    tr_region_of(&x->shape, &whole);
    tr_region_permute(&whole, order, &rows);
    TR_TRY(tr_region_read(call->team, x, &rows, &TR_SHAPE(x->count), out));
    tr_hold(call, *out);
    return NULL;
}

static tr_status *output_counts(tr_call *call, int64_t kinds) {
    TR_TRY(tr_tensor_zeros(tr_output_type(call, 2), &TR_SHAPE(kinds), &call->out[2]));
    for (int64_t i = 0; i < call->out[1]->count; i++) {
        const int64_t kind = tr_int_at(call->out[1], i);
        tr_set_index(call->out[2], kind, tr_int_at(call->out[2], kind) + 1);
    }
    return NULL;
}

/* Makes output 0 from the slices of input 0 that the first `count` of `places` name. */
static tr_status *output_slices(tr_call *call, int axis, const tr_tensor *places, int64_t count) {
    tr_tensor *used = NULL;
    TR_TRY(tr_tensor_view(places, 0, &TR_SHAPE(count), &used));
    return tr_gather(call, call->in[0], tr_hold(call, used), axis, 0);
}

/* Rows of one word, as most are, are kept in the table itself. It grows with the kinds, so that it stays in
 * the cache while they are few. */
typedef struct {
    struct word_entry {
        uint64_t word;
        int64_t kind; /* + 1; 0 if it is empty */
    } * entries;
    int bits;
    uint64_t seed;
} word_table;

static inline struct word_entry *find_word(word_table table, uint64_t word) {
    const uint64_t odd = 0x9E3779B97F4A7C15, mixed = (word ^ table.seed) * odd;
    const uint64_t mask = (UINT64_C(1) << table.bits) - 1;
    uint64_t at = (mixed ^ mixed >> 32) * odd >> (64 - table.bits);
    while (table.entries[at].kind && table.entries[at].word != word) at = (at + 1) & mask;
    return &table.entries[at];
}

static tr_status *grow_words(tr_call *call, word_table *table) {
    const word_table old = *table;
    table->bits += 2;
    TR_TRY(tr_scratch_zeros(call, INT64_C(1) << table->bits, sizeof *table->entries, &table->entries));
    for (int64_t i = 0; old.entries && i < INT64_C(1) << old.bits; i++)
        if (old.entries[i].kind) *find_word(*table, old.entries[i].word) = old.entries[i];
    return NULL;
}

/* This and the next fill output 1 with each row's kind, and `firsts` with each kind's first row. */
static tr_status *number_words(tr_call *call, const keys *rows, int64_t *firsts, int64_t *kind_count) {
    enum {
        CACHED_BITS = 12 /* a smaller table is kept sparse, as each collision is a wrong guess of the CPU's */
    };
    const bool is_short = tr_dtype_size(rows->elements->dtype) == 4,
               is_index_short = call->out[1]->dtype == TR_INT32;
    const void *words = rows->elements->data;
    void *indices = call->out[1]->data;
    word_table table = {.bits = 4, .seed = tr_hash((tr_bytes){"seed", 4})};
    int64_t kinds = 0;
    for (int64_t i = 0, count = call->out[1]->count; i < count; i++) {
        if (!table.entries || (table.bits < CACHED_BITS ? 16 : 2) * kinds >= INT64_C(1) << table.bits)
            TR_TRY(grow_words(call, &table));
        uint64_t word = 0;
        if (is_short)
            word = ((const uint32_t *)words)[i];
        else
            memcpy(&word, (const uint64_t *)words + i, sizeof word);
        struct word_entry *entry =
            rows->has_nan && rows->has_nan[i] ? &(struct word_entry){0} : find_word(table, word);
        if (!entry->kind) {
            firsts[kinds++] = i;
            *entry = (struct word_entry){word, kinds};
        }
        if (is_index_short)
            ((int32_t *)indices)[i] = (int32_t)(entry->kind - 1);
        else
            ((int64_t *)indices)[i] = entry->kind - 1;
    }
    *kind_count = kinds;
    return NULL;
}

static tr_status *number_rows(tr_call *call, const keys *rows, int64_t *firsts, int64_t *kinds) {
    key_set set;
    TR_TRY(make_set(call, rows, call->out[1]->count, &set));
    for (int64_t i = 0; i < call->out[1]->count; i++) {
        const int64_t first = add_member(&set, i);
        tr_set_index(call->out[1], i, first == i ? *kinds : tr_int_at(call->out[1], first));
        if (first == i) firsts[(*kinds)++] = i;
    }
    return NULL;
}

static tr_status *unique_run(tr_call *call) {
    const tr_tensor *x = call->in[0];
    int axis = 0;
    TR_TRY(unique_axis(&x->shape, call->input_count > 1 ? call->in[1] : NULL, &axis));
    const int64_t count = x->shape.dims[axis];
    tr_tensor *rows = NULL, *firsts = NULL;
    keys members;
    TR_TRY(check_count(count));
    TR_TRY(slices_as_rows(call, x, axis, &rows));
    TR_TRY(make_keys(call, rows, count, &members));
    TR_TRY(tr_temporary(call, TR_INT64, &TR_SHAPE(count), &firsts));
    TR_TRY(tr_make_output(call, 1, &firsts->shape));
    int64_t kinds = 0;
    const size_t size = tr_dtype_size(members.elements->dtype);
    const bool are_words = members.width == 1 && (size == 4 || size == 8);
    TR_TRY((are_words ? number_words : number_rows)(call, &members, firsts->data, &kinds));
    if (call->output_count > 2) TR_TRY(output_counts(call, kinds));
    return output_slices(call, axis, firsts, kinds);
}

static tr_status *list_diff_shape(tr_shapes *shapes) {
    shapes->out[0] = shapes->out[1] = TR_SHAPE(TR_UNKNOWN_SIZE);
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "x"));
    return tr_expect_rank(shapes->in[1], 1, "y");
}

static tr_status *list_diff_run(tr_call *call) {
    const tr_tensor *x = call->in[0], *y = call->in[1];
    key_set excluded;
    keys members, candidates;
    tr_tensor *kept = NULL;
    TR_TRY(check_count(y->count));
    TR_TRY(make_keys(call, y, y->count, &members));
    TR_TRY(make_set(call, &members, y->count, &excluded));
    TR_TRY(make_keys(call, x, x->count, &candidates));
    TR_TRY(tr_temporary(call, tr_output_type(call, 1), &x->shape, &kept));
    for (int64_t i = 0; i < y->count; i++) add_member(&excluded, i);
    int64_t count = 0;
    for (int64_t i = 0; i < x->count; i++) {
        const int64_t *bucket = find_bucket(&excluded, &candidates, i);
        if (!bucket || !*bucket) tr_set_index(kept, count++, i);
    }
    TR_TRY(tr_tensor_from(kept->dtype, &TR_SHAPE(count), kept->data, &call->out[1]));
    return output_slices(call, 0, kept, count);
}

#define INDEX_ATTR "out_idx: {int32, int64} = int32"
#define AXIS_ATTRS "T: type; Taxis: {int32, int64} = int64; " INDEX_ATTR
#define UNIQUE .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF, .shape = unique_shape, .run = unique_run

static const tr_op ops[] = {
    {"Unique", "x: T", "y: T; idx: out_idx", "T: type; " INDEX_ATTR, UNIQUE},
    {"UniqueV2", "x: T; axis: Taxis", "y: T; idx: out_idx", AXIS_ATTRS, UNIQUE},
    {"UniqueWithCounts", "x: T", "y: T; idx: out_idx; count: out_idx", "T: type; " INDEX_ATTR, UNIQUE},
    {"UniqueWithCountsV2", "x: T; axis: Taxis", "y: T; idx: out_idx; count: out_idx", AXIS_ATTRS, UNIQUE},
    {.name = "ListDiff",
     .inputs = "x: T; y: T",
     .outputs = "out: T; idx: out_idx",
     .attrs = "T: type; " INDEX_ATTR,
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = list_diff_shape,
     .run = list_diff_run},
};
TR_REGISTER_OPS(ops);
