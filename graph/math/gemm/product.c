/* The float32 product: chooses its method. The thinnest are plain dot products. */
#include "graph/math/product.h"

#include "base/memory.h"
#include "base/tensor.h"
#include "graph/math/gemm/methods.h"
#include "graph/math/isa.h"
#include "graph/math/vector.h"

void tr_finish_sums(const tr_finish *finish, const float *sums, float *result, int64_t count,
                    int64_t columns) {
    tr_isa_in_use->product->finish(finish, sums, result, columns, count / columns, columns);
    tr_apply_gate(finish, result, count, 1, count);
}

static void run_dots(void *context, int64_t begin, int64_t end) {
    const tr_product *product = context;
    for (int64_t i = begin; i < end; i++) {
        int64_t index = i;
        const int64_t row = tr_take_part(&index, product->rows),
                      column = tr_take_part(&index, product->columns);
        const tr_operand_strides offsets = tr_product_batch_offsets(product->batch, index);
        const int64_t at = offsets.c + row * product->c_stride + column;
        const float sum = product->depth == 0
                              ? 0
                              : tr_dot_f32((const float *)product->a + offsets.a + row * product->a_stride,
                                           (const float *)product->b + offsets.b + column * product->b_stride,
                                           product->depth);
        const tr_finish finish = tr_finish_at(product->finish, at, column);
        tr_finish_sums(&finish, &sum, (float *)product->c + at, 1, 1);
    }
}

enum {
    DOTS_TOGETHER = 16,
    DEEPEST_TOGETHER = 1 << 14, /* a longer sum is taken in blocks, which keeps its digits */
};

/* For one column, or one row: several rows of the matrix are read side by side, which memory serves faster.
 */
static void run_dot_groups(void *context, int64_t begin, int64_t end) {
    const tr_product *product = context;
    const bool is_row = product->rows == 1;
    const float *vector = is_row ? product->a : product->b, *matrix = is_row ? product->b : product->a;
    const int64_t stride = is_row ? product->b_stride : product->a_stride;
    const int64_t first = begin * DOTS_TOGETHER,
                  count = tr_min(end * DOTS_TOGETHER, product->rows * product->columns) - first;
    float *sums = (float *)product->c + first;
    tr_isa_in_use->rows->dots(vector, matrix + first * stride, stride, product->depth, sums, count);
    const tr_finish finish = tr_finish_at(product->finish, first, is_row ? first : 0);
    tr_finish_sums(&finish, sums, sums, count, is_row ? count : 1);
}

static bool suits_dot_groups(const tr_product *product, int64_t count) {
    return count == 1 && (product->rows == 1 || (product->columns == 1 && product->c_stride == 1)) &&
           product->rows * product->columns >= DOTS_TOGETHER && product->depth > 0 &&
           product->depth <= DEEPEST_TOGETHER && !product->finish.addend;
}

enum {
    TURNED_SIDE = 64,
    LEAST_TURNED_DEPTH = 128,
    LEAST_TURNED_COLUMNS = 256,
};

/* Read down its columns, a deep left operand would miss the caches again for every panel of the result. */
static bool pays_to_turn_left(const tr_product *product, int64_t count) {
    return count == 1 && !product->patches && product->a_stride == 1 && product->a_step >= 16 &&
           product->depth >= LEAST_TURNED_DEPTH && product->columns >= LEAST_TURNED_COLUMNS;
}

typedef struct {
    const tr_product *product;
    float *rows;
} turning;

static void turn_terms(void *context, int64_t begin, int64_t end) {
    const turning *job = context;
    const tr_product *product = job->product;
    for (int64_t term = begin * TURNED_SIDE; term < end * TURNED_SIDE; term += TURNED_SIDE)
        for (int64_t row = 0; row < product->rows; row += TURNED_SIDE)
            tr_transpose_32((const float *)product->a + term * product->a_step + row, product->a_step,
                            job->rows + row * product->depth + term, product->depth,
                            tr_min(TURNED_SIDE, product->depth - term),
                            tr_min(TURNED_SIDE, product->rows - row));
}

static tr_status *turn_left_and_multiply(tr_team team, tr_product product) {
    tr_tensor *rows = NULL;
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(product.rows, product.depth), &rows));
    tr_parallel_for(team, tr_ceil_div(product.depth, TURNED_SIDE), TURNED_SIDE * product.rows, turn_terms,
                    &(turning){&product, rows->data});
    product.a = rows->data;
    product.a_stride = product.depth;
    product.a_step = 1;
    tr_status *status = tr_multiply_in_tiles(team, &product, 1);
    tr_tensor_release(rows);
    return status;
}

tr_status *tr_multiply_f32(tr_team team, const tr_product *product) {
    if (tr_is_lone_row(product)) {
        tr_multiply_lone_row(team, product);
        return NULL;
    }
    const int64_t count = tr_product_batch_count(product->batch);
    if (count == 0 || product->rows == 0 || product->columns == 0) return NULL;
    if (pays_to_turn_left(product, count)) return turn_left_and_multiply(team, *product);
    const bool has_dots = !product->packed && !product->patches && product->a_step == 1 &&
                          product->b_step == 1 && !(product->batch && product->batch->bias_stride);
    const bool is_thin = product->rows * product->columns == 1 ||
                         (product->depth >= 64 && tr_min(product->rows, product->columns) <= 2);
    if (product->depth > 0 && !(has_dots && is_thin)) return tr_multiply_in_tiles(team, product, count);
    if (suits_dot_groups(product, count))
        tr_parallel_for(team, tr_ceil_div(product->rows * product->columns, DOTS_TOGETHER),
                        DOTS_TOGETHER * product->depth / 6, run_dot_groups, (void *)product);
    else
        tr_parallel_for(team, count * product->rows * product->columns, product->depth / 8 + 40, run_dots,
                        (void *)product);
    return NULL;
}

int64_t tr_product_batch_count(const tr_product_batch *batch) {
    int64_t count = 1;
    for (int axis = 0; batch && axis < batch->rank; axis++) count *= batch->sizes[axis];
    return count;
}

tr_operand_strides tr_product_batch_offsets(const tr_product_batch *batch, int64_t index) {
    tr_operand_strides offsets = {0};
    for (int axis = batch ? batch->rank - 1 : -1; axis >= 0; axis--) {
        const int64_t place = tr_take_part(&index, batch->sizes[axis]);
        offsets.a += place * batch->strides[axis].a;
        offsets.b += place * batch->strides[axis].b;
        offsets.c += place * batch->strides[axis].c;
    }
    return offsets;
}
