/* Diagonals and bands of matrices. A band's diagonals are packed into rows, highest first. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/math/elementwise.h"

/* Which of the shorter diagonals are packed at the end of their row. */
typedef struct {
    bool upper_right, lower_right;
} alignment;

/* Diagonal 0 is the main one, and 1 lies above it. */
typedef struct {
    int64_t lowest, highest;
} band;

static tr_status *alignment_prepare(const tr_node *node, void *params) {
    const char *align = tr_attr_string(node, "align");
    *(alignment *)params = (alignment){tr_starts_with(align, "RIGHT"), tr_ends_with(align, "RIGHT")};
    return NULL;
}

/* NULL for `k` is the main diagonal. */
static tr_status *read_band(const tr_tensor *k, band *out) {
    *out = (band){0, 0};
    if (!k) return NULL;
    if (k->shape.rank > 1 || k->count < 1 || k->count > 2)
        return tr_invalid("k must hold one value or two, but has shape %s", tr_shape_text(&k->shape).text);
    *out = (band){tr_int_at(k, 0), tr_int_at(k, k->count - 1)};
    if (out->lowest <= out->highest) return NULL;
    return tr_invalid("k must not descend, but is (%" PRId64 ", %" PRId64 ")", out->lowest, out->highest);
}

static int64_t longest_diagonal(band diagonals, int64_t rows, int64_t columns) {
    return tr_min(rows + tr_min(diagonals.highest, 0), columns - tr_max(diagonals.lowest, 0));
}

static tr_status *packed_shape(const tr_shape *matrices, const tr_tensor *k, tr_shape *out) {
    TR_TRY(tr_expect_rank_at_least(matrices, 2, "input"));
    band diagonals;
    TR_TRY(read_band(k, &diagonals));
    const int64_t rows = tr_size_at(matrices, -2), columns = tr_size_at(matrices, -1);
    const bool known = rows >= 0 && columns >= 0;
    const int64_t ends[] = {diagonals.lowest, diagonals.highest};
    for (int i = 0; i < 2 && known; i++)
        if (ends[i] != 0 && (ends[i] <= -rows || ends[i] >= columns))
            return tr_invalid("shape %s has no diagonal %" PRId64, tr_shape_text(matrices).text, ends[i]);
    TR_TRY(tr_shape_from(matrices->dims, matrices->rank - 2, out));
    if (ends[0] < ends[1]) TR_TRY(tr_shape_append(out, ends[1] - ends[0] + 1));
    return tr_shape_append(out, known ? longest_diagonal(diagonals, rows, columns) : TR_UNKNOWN_SIZE);
}

/* Copies the band out of the matrices, or with `unpack` into them. */
static tr_status *copy_band(tr_call *call, const tr_tensor *k, tr_tensor *matrices, tr_tensor *packed,
                            bool unpack) {
    if (matrices->count == 0 || packed->count == 0) return NULL;
    const alignment *align = call->params;
    band diagonals;
    TR_TRY(read_band(k, &diagonals));
    const int64_t rows = tr_size_at(&matrices->shape, -2), columns = tr_size_at(&matrices->shape, -1);
    const int64_t batch = matrices->count / (rows * columns), longest = tr_size_at(&packed->shape, -1);
    for (int64_t d = diagonals.lowest; d <= diagonals.highest; d++) {
        const int64_t length = longest_diagonal((band){d, d}, rows, columns);
        if (length <= 0) continue;
        const bool right = (d < 0 || align->upper_right) && (d > 0 || align->lower_right);
        const tr_region slanted = {
            2, d < 0 ? -d * columns : d, {batch, length}, {rows * columns, columns + 1}};
        const int64_t first = (diagonals.highest - d) * longest + (right ? longest - length : 0);
        const tr_region flat = {2, first, {batch, length}, {packed->count / batch, 1}};
        if (unpack)
            tr_region_copy(call->team, matrices, &slanted, packed, &flat);
        else
            tr_region_copy(call->team, packed, &flat, matrices, &slanted);
    }
    return NULL;
}

/* The first versions of the ops have neither k nor a padding value. */
static const tr_tensor *optional_input(const tr_call *call, int input) {
    return input < call->input_count ? call->in[input] : NULL;
}

static void fill_with_padding(tr_call *call, int input) {
    const tr_tensor *padding = optional_input(call, input);
    tr_region whole;
    tr_region_of(&call->out[0]->shape, &whole);
    tr_region_fill(call->team, call->out[0], &whole, padding ? padding->data : NULL);
}

static tr_status *matrix_diag_part_shape(tr_shapes *shapes) {
    if (shapes->input_count == 1) return packed_shape(shapes->in[0], NULL, &shapes->out[0]);
    TR_TRY(tr_expect_rank(shapes->in[2], 0, "padding_value"));
    return shapes->values[1] ? packed_shape(shapes->in[0], shapes->values[1], &shapes->out[0]) : NULL;
}

static tr_status *matrix_diag_part_run(tr_call *call) {
    fill_with_padding(call, 2);
    return copy_band(call, optional_input(call, 1), call->in[0], call->out[0], false);
}

static tr_status *set_diag_shape(tr_shapes *shapes) {
    shapes->out[0] = *shapes->in[0];
    const tr_tensor *k = shapes->input_count > 2 ? shapes->values[2] : NULL;
    if (shapes->input_count > 2 && !k) return NULL;
    tr_shape packed;
    TR_TRY(packed_shape(shapes->in[0], k, &packed));
    return tr_status_wrap(tr_shape_merge(shapes->in[1], &packed, &packed), "diagonal");
}

static tr_status *set_diag_run(tr_call *call) {
    TR_TRY(tr_output_from_input(call, 0, 0));
    return copy_band(call, optional_input(call, 2), call->out[0], call->in[1], true);
}

/* Chooses the sides that are -1. One side must be just long enough for the longest diagonal. */
static tr_status *choose_sides(band diagonals, int64_t longest, int64_t *rows, int64_t *columns) {
    int64_t least_rows = 0, least_columns = 0;
    TR_TRY(tr_add_sizes(longest, tr_max(-diagonals.highest, 0), &least_rows));
    TR_TRY(tr_add_sizes(longest, tr_max(diagonals.lowest, 0), &least_columns));
    if (*rows == -1 && *columns == -1) *rows = *columns = tr_max(least_rows, least_columns);
    if (*rows == -1) *rows = least_rows;
    if (*columns == -1) *columns = least_columns;
    if (tr_min(*rows, *columns) >= 0 && tr_min(*rows - least_rows, *columns - least_columns) == 0)
        return NULL;
    return tr_invalid("diagonals of length %" PRId64 " do not fit %" PRId64 " rows and %" PRId64 " columns",
                      longest, *rows, *columns);
}

static tr_status *matrix_diag_shape(tr_shapes *shapes) {
    static const char *const scalars[] = {"num_rows", "num_cols", "padding_value"};
    const tr_shape *packed = shapes->in[0];
    const bool banded = shapes->input_count > 1;
    for (int i = 2; i < shapes->input_count; i++) TR_TRY(tr_expect_rank(shapes->in[i], 0, scalars[i - 2]));
    if (banded && !shapes->values[1]) return NULL;
    band diagonals;
    TR_TRY(read_band(banded ? shapes->values[1] : NULL, &diagonals));
    const int packed_axes = diagonals.lowest < diagonals.highest ? 2 : 1;
    TR_TRY(tr_expect_rank_at_least(packed, packed_axes, "diagonal"));
    if (packed_axes == 2)
        TR_TRY(tr_merge_size(&(int64_t){tr_size_at(packed, -2)}, diagonals.highest - diagonals.lowest + 1,
                             "the number of diagonals given and that which k names"));
    int64_t rows = TR_UNKNOWN_SIZE, columns = TR_UNKNOWN_SIZE;
    if (tr_size_at(packed, -1) >= 0 && (!banded || (shapes->values[2] && shapes->values[3]))) {
        if (banded) rows = tr_int_at(shapes->values[2], 0);
        if (banded) columns = tr_int_at(shapes->values[3], 0);
        TR_TRY(choose_sides(diagonals, tr_size_at(packed, -1), &rows, &columns));
    }
    TR_TRY(tr_shape_from(packed->dims, packed->rank - packed_axes, &shapes->out[0]));
    return tr_shape_extend(&shapes->out[0], &TR_SHAPE(rows, columns), 0, 2);
}

static tr_status *matrix_diag_run(tr_call *call) {
    fill_with_padding(call, 4);
    return copy_band(call, optional_input(call, 1), call->out[0], call->in[0], true);
}

static tr_status *band_part_shape(tr_shapes *shapes) {
    shapes->out[0] = *shapes->in[0];
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 2, "input"));
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "num_lower"));
    return tr_expect_rank(shapes->in[2], 0, "num_upper");
}

static void keep_band(void *context, int64_t first_row, int64_t end_row) {
    const tr_call *call = context;
    const tr_tensor *whole = call->in[0], *kept = call->out[0];
    const int64_t rows = tr_size_at(&whole->shape, -2), columns = tr_size_at(&whole->shape, -1);
    const int64_t below = tr_int_at(call->in[1], 0), above = tr_int_at(call->in[2], 0);
    for (int64_t i = first_row; i < end_row; i++) {
        const int64_t row = i % rows, first = i * columns;
        const int64_t begin = below < 0 ? 0 : tr_min(tr_max(row - below, 0), columns);
        const int64_t end = above < 0 ? columns : tr_min(row + above + 1, columns);
        tr_zero_elements(kept->dtype, tr_tensor_at(kept, first), begin);
        if (kept != whole)
            tr_copy_elements(kept->dtype, tr_tensor_at(kept, first + begin),
                             tr_tensor_at(whole, first + begin), end - begin);
        tr_zero_elements(kept->dtype, tr_tensor_at(kept, first + end), columns - end);
    }
}

static tr_status *band_part_run(tr_call *call) {
    const tr_shape *shape = &call->in[0]->shape;
    const int64_t rows = tr_size_at(shape, -2), columns = tr_size_at(shape, -1);
    const int64_t below = tr_int_at(call->in[1], 0), above = tr_int_at(call->in[2], 0);
    if (below > rows || above > columns)
        return tr_invalid("shape %s has no band of %" PRId64 " below and %" PRId64 " above",
                          tr_shape_text(shape).text, below, above);
    TR_TRY(tr_make_output_in_place(call, shape));
    if (call->out[0]->count)
        tr_parallel_for(call->team, call->out[0]->count / columns, 30 + columns / 4, keep_band, call);
    return NULL;
}

static tr_status *diag_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "diagonal"));
    shapes->out[0] = *shapes->in[0];
    return tr_shape_extend(&shapes->out[0], shapes->in[0], 0, shapes->in[0]->rank);
}

static tr_status *diag_run(tr_call *call) {
    const tr_tensor *diagonal = call->in[0];
    tr_tensor *square = call->out[0];
    tr_zero_elements(square->dtype, square->data, square->count);
    tr_copy_rows(call->team, square->dtype, square->data, diagonal->count + 1, diagonal->data, 1,
                 diagonal->count, 1);
    return NULL;
}

static tr_status *diag_part_shape(tr_shapes *shapes) {
    const tr_shape *square = shapes->in[0];
    if (square->rank == 0 || square->rank % 2)
        return tr_invalid("input must have an even, positive rank, but has shape %s",
                          tr_shape_text(square).text);
    tr_shape *half = &shapes->out[0];
    TR_TRY(tr_shape_from(square->dims, square->rank / 2, half));
    for (int i = 0; i < half->rank; i++)
        TR_TRY(tr_merge_size(&half->dims[i], square->dims[half->rank + i], "the two halves of the shape"));
    return NULL;
}

static tr_status *diag_part_run(tr_call *call) {
    tr_tensor *diagonal = call->out[0];
    tr_copy_rows(call->team, diagonal->dtype, diagonal->data, 1, call->in[0]->data, diagonal->count + 1,
                 diagonal->count, 1);
    return NULL;
}

#define ALIGNED_ATTRS                                                                                        \
    "T: type; align: {'LEFT_RIGHT', 'RIGHT_LEFT', 'LEFT_LEFT', 'RIGHT_RIGHT'} = 'RIGHT_LEFT'"
#define MATRIX_DIAG_INPUTS "diagonal: T; k: int32; num_rows: int32; num_cols: int32; padding_value: T"

/* What follows the signature in a row. */
#define BAND_OP(op_flags, rule, function)                                                                    \
    .flags = (op_flags), .params_size = sizeof(alignment), .prepare = alignment_prepare, .shape = (rule),    \
    .run = (function)
#define MATRIX_DIAG BAND_OP(0, matrix_diag_shape, matrix_diag_run)
#define DIAG_PART BAND_OP(0, matrix_diag_part_shape, matrix_diag_part_run)
#define SET_DIAG BAND_OP(TR_OP_MAKES_OUTPUTS, set_diag_shape, set_diag_run)

static const tr_op ops[] = {
    {"MatrixDiag", "diagonal: T", "output: T", "T: type", MATRIX_DIAG},
    {"MatrixDiagV2", MATRIX_DIAG_INPUTS, "output: T", "T: type", MATRIX_DIAG},
    {"MatrixDiagV3", MATRIX_DIAG_INPUTS, "output: T", ALIGNED_ATTRS, MATRIX_DIAG},
    {"MatrixDiagPart", "input: T", "diagonal: T", "T: type", DIAG_PART},
    {"MatrixDiagPartV2", "input: T; k: int32; padding_value: T", "diagonal: T", "T: type", DIAG_PART},
    {"MatrixDiagPartV3", "input: T; k: int32; padding_value: T", "diagonal: T", ALIGNED_ATTRS, DIAG_PART},
    {"MatrixSetDiag", "input: T; diagonal: T", "output: T", "T: type", SET_DIAG},
    {"MatrixSetDiagV2", "input: T; diagonal: T; k: int32", "output: T", "T: type", SET_DIAG},
    {"MatrixSetDiagV3", "input: T; diagonal: T; k: int32", "output: T", ALIGNED_ATTRS, SET_DIAG},
    {.name = "MatrixBandPart",
     .inputs = "input: T; num_lower: Tindex; num_upper: Tindex",
     .outputs = "band: T",
     .attrs = "T: type; Tindex: {int32, int64} = int64",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .shape = band_part_shape,
     .run = band_part_run},
    {"Diag", "diagonal: T", "output: T", "T: numbertype", .shape = diag_shape, .run = diag_run},
    {"DiagPart", "input: T", "diagonal: T", "T: numbertype", .shape = diag_part_shape, .run = diag_part_run},
};
TR_REGISTER_OPS(ops);
