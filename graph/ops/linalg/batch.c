#include "graph/ops/linalg/batch.h"

#include "graph/ops/coordinates.h"
#include "graph/ops/math/loops.h"

enum {
    MOST_PIECES = 64
};

tr_status *tr_prepare_matrix_op(const tr_node *node, void *params) {
    *(tr_matrix_options *)params = (tr_matrix_options){
        .adjoint = tr_attr_bool(node, "adjoint"),
        .lower = tr_attr_bool(node, "lower"),
        .full_matrices = tr_attr_bool(node, "full_matrices"),
        .with_vectors = tr_attr_bool(node, "compute_uv") || tr_attr_bool(node, "compute_v"),
        .fast = tr_attr_bool(node, "fast"),
        .partial_pivoting = tr_attr_bool(node, "partial_pivoting"),
        .perturb_singular = tr_attr_bool(node, "perturb_singular")};
    return NULL;
}

tr_status *tr_split_matrices(const tr_shape *shape, const char *what, tr_matrix_shape *out) {
    TR_TRY(tr_expect_rank_at_least(shape, 2, what));
    *out = (tr_matrix_shape){*shape, tr_size_at(shape, -2), tr_size_at(shape, -1)};
    out->batch.rank -= 2;
    return NULL;
}

tr_status *tr_split_squares(const tr_shape *shape, const char *what, tr_matrix_shape *out) {
    TR_TRY(tr_split_matrices(shape, what, out));
    TR_TRY(tr_merge_size(&out->rows, out->columns, "the rows and the columns"));
    out->columns = out->rows;
    return NULL;
}

tr_shape tr_batch_of_vectors(const tr_shape *batch, int64_t size) {
    tr_shape shape = *batch;
    shape.dims[shape.rank++] = size;
    return shape;
}

tr_shape tr_batch_of_matrices(const tr_shape *batch, int64_t rows, int64_t columns) {
    const tr_shape shape = tr_batch_of_vectors(batch, rows);
    return tr_batch_of_vectors(&shape, columns);
}

tr_status *tr_shape_of_squares(tr_shapes *shapes) {
    tr_matrix_shape input;
    TR_TRY(tr_split_squares(shapes->in[0], "input", &input));
    shapes->out[0] = tr_batch_of_matrices(&input.batch, input.rows, input.rows);
    return NULL;
}

/* Where a tensor has the matrices of the batch. */
typedef struct {
    tr_matrix first;
    tr_shape batch;
    bool is_whole; /* it has one for each item */
} operand;

typedef struct {
    const tr_call *call;
    tr_team team; /* for one item */
    tr_shape batch;
    int64_t count, pieces;
    operand in[4], out[3];
    tr_status *failures[MOST_PIECES];
} batch_run;

static tr_status *locate(const batch_run *run, const tr_tensor *tensor, int batch_rank, operand *out) {
    const int own_rank = tensor->shape.rank - batch_rank;
    const int64_t rows = own_rank > 1 ? tr_size_at(&tensor->shape, -2) : 1;
    const int64_t columns = own_rank > 0 ? tr_size_at(&tensor->shape, -1) : 1;
    if (tr_max(rows, 1) * tr_max(columns, 1) > TR_MAX_MATRIX_ELEMENTS)
        return tr_invalid("a matrix may have at most %d elements, but the shape is %s",
                          TR_MAX_MATRIX_ELEMENTS, tr_shape_text(&tensor->shape).text);
    *out = (operand){{tensor->data, tensor->dtype, rows, columns, tr_max(columns, 1), 1}, tensor->shape};
    out->batch.rank = batch_rank;
    out->is_whole = tr_shape_count(&out->batch) == run->count;
    return NULL;
}

static tr_matrix item_of(const batch_run *run, const operand *from, int64_t item) {
    if (!from->is_whole) item = tr_broadcast_source(&from->batch, &run->batch, item);
    tr_matrix matrix = from->first;
    matrix.data = tr_matrix_at(matrix, 0, item * matrix.rows * matrix.columns);
    return matrix;
}

static void run_pieces(void *context, int64_t begin, int64_t end) {
    batch_run *run = context;
    const tr_call *call = run->call;
    const tr_matrix_op *op = call->node->op->detail;
    tr_matrix_job job = {.options = call->params, .work = {.team = run->team}};
    for (int64_t piece = begin; piece < end; piece++) {
        const int64_t last = run->count * (piece + 1) / run->pieces;
        tr_status *err = NULL;
        for (int64_t item = run->count * piece / run->pieces; item < last && !err; item++) {
            for (int i = 0; i < call->input_count; i++) job.in[i] = item_of(run, &run->in[i], item);
            for (int i = 0; i < call->output_count; i++) job.out[i] = item_of(run, &run->out[i], item);
            job.work.used = 0;
            err = op->compute(&job);
            if (err && run->batch.rank > 0)
                err = tr_status_wrap(err, "matrix %" PRId64 " of the batch", item);
        }
        run->failures[piece] = err;
    }
    tr_workspace_free(&job.work);
}

static tr_status *run_batch(tr_call *call) {
    const tr_matrix_op *op = call->node->op->detail;
    batch_run run = {.call = call, .batch = call->out[0]->shape};
    run.batch.rank = 0;
    for (int i = 0; i < op->matrix_inputs; i++)
        run.batch.rank = (int)tr_max(run.batch.rank, call->in[i]->shape.rank - 2);
    run.count = tr_shape_count(&run.batch);

    bool has_results = false;
    for (int i = 0; i < call->output_count; i++) {
        /* Vectors that were not asked for are a lone zero. */
        const bool is_unused =
            call->out[i]->shape.rank < call->out[0]->shape.rank && call->out[i]->shape.rank == 0;
        if (is_unused) tr_zero_elements(call->out[i]->dtype, call->out[i]->data, 1);
        has_results |= !is_unused && call->out[i]->count > 0;
    }
    if (!has_results) return NULL;
    for (int i = 0; i < call->output_count; i++)
        TR_TRY(locate(&run, call->out[i], call->out[i]->shape.rank ? run.batch.rank : 0, &run.out[i]));
    int64_t elements = 0;
    for (int i = 0; i < call->input_count; i++) {
        TR_TRY(
            locate(&run, call->in[i], i < op->matrix_inputs ? call->in[i]->shape.rank - 2 : 0, &run.in[i]));
        elements += run.in[i].first.rows * run.in[i].first.columns;
    }

    /* Few matrices each get the whole team. */
    const bool spreads = run.count >= call->team.threads;
    run.pieces = spreads ? tr_min(run.count, MOST_PIECES) : 1;
    if (!spreads) run.team = call->team;
    const int64_t cost = 100 + elements * (8 + tr_min(run.in[0].first.rows, run.in[0].first.columns) / 4);
    tr_parallel_for(spreads ? call->team : (tr_team){0}, run.pieces, run.count / run.pieces * cost,
                    run_pieces, &run);
    tr_status *err = NULL;
    for (int64_t i = 0; i < run.pieces; i++) err = tr_status_first(err, run.failures[i]);
    return err;
}

tr_status *tr_run_matrix_op(tr_call *call) {
    const tr_dtype dtype = call->in[0]->dtype;
    return tr_run_widened(call, dtype, tr_arithmetic_type(dtype), run_batch);
}
