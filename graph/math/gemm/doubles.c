/* The float64 product in register tiles. A task is some rows over one panel of columns, which it packs unless
 * all of b was packed before. The cuts along the depth are fixed, so no sum depends on the tasks. */
#include "base/memory.h"
#include "base/tensor.h"
#include "base/tuning.h"
#include "graph/math/gemm/methods.h"
#include "graph/math/isa.h"
#include "graph/math/scratch.h"

enum {
    BLOCK_DEPTH = 256,
    PACKED_ROWS = 8,
    MOST_TASK_ROWS = 32 * TR_TILE_ROWS,
    PACKED_TASK_ROWS = 8 * TR_TILE_ROWS, /* few enough to stay cached from one panel to the next */
    FEWEST_TASK_ROWS = 4 * TR_TILE_ROWS,
};

typedef struct {
    const tr_product *product;
    const tr_double_loops *loops;
    int64_t task_rows, row_tasks, panels;
    double *packed; /* whole panels, or NULL */
} plan;

static void pack_panel(const tr_product *product, const double *b, int64_t depth, int64_t columns,
                       int64_t width, double *restrict panel) {
    for (int64_t k = 0; k < depth; k++, b += product->b_step, panel += width) {
        for (int64_t j = 0; j < columns; j++) panel[j] = b[j * product->b_stride];
        for (int64_t j = columns; j < width; j++) panel[j] = 0;
    }
}

/* Some rows of b at a time, which are read once and in order. */
static void pack_rows(void *context, int64_t begin, int64_t end) {
    const plan *self = context;
    const tr_product *product = self->product;
    for (int64_t term = begin * PACKED_ROWS; term < end * PACKED_ROWS; term += PACKED_ROWS) {
        for (int64_t column = 0; column < product->columns; column += self->loops->panel_width) {
            const int64_t columns = tr_min(self->loops->panel_width, product->columns - column);
            const int64_t width = tr_round_to_lanes(columns, self->loops->lanes);
            pack_panel(product,
                       (const double *)product->b + column * product->b_stride + term * product->b_step,
                       tr_min(PACKED_ROWS, product->depth - term), columns, width,
                       self->packed + column * product->depth + term * width);
        }
    }
}

static void run_task(const plan *self, int64_t index, double *panel) {
    const tr_product *product = self->product;
    const int64_t column = tr_take_part(&index, self->panels) * self->loops->panel_width;
    const int64_t first = tr_take_part(&index, self->row_tasks) * self->task_rows;
    const int64_t end = tr_min(first + self->task_rows, product->rows);
    const tr_operand_strides at = tr_product_batch_offsets(product->batch, index);
    const double *a = (const double *)product->a + at.a;
    const double *b = (const double *)product->b + at.b + column * product->b_stride;
    tr_double_tile tile = {.a_stride = product->a_stride,
                           .a_step = product->a_step,
                           .b = panel,
                           .c_stride = product->c_stride,
                           .columns = tr_min(self->loops->panel_width, product->columns - column)};
    for (int64_t term = 0; term < product->depth; term += BLOCK_DEPTH) {
        tile.depth = tr_min(BLOCK_DEPTH, product->depth - term);
        tile.adds = term > 0;
        const int64_t width = tr_round_to_lanes(tile.columns, self->loops->lanes);
        if (self->packed)
            tile.b = self->packed + column * product->depth + term * width;
        else
            pack_panel(product, b + term * product->b_step, tile.depth, tile.columns, width, panel);
        for (int64_t row = first; row < end; row += TR_TILE_ROWS) {
            tile.rows = tr_min(TR_TILE_ROWS, end - row);
            tile.a = a + row * product->a_stride + term * product->a_step;
            tile.c = (double *)product->c + at.c + row * product->c_stride + column;
            self->loops->tile(&tile);
        }
    }
}

static tr_status *run_tasks(void *context, tr_piece piece) {
    for (int64_t index = piece.begin; index < piece.end; index++) run_task(context, index, piece.scratch);
    return NULL;
}

tr_status *tr_multiply_doubles(tr_team team, const tr_product *product, int64_t count) {
    plan self = {product, tr_isa_in_use->doubles, MOST_TASK_ROWS};
    self.panels = tr_ceil_div(product->columns, self.loops->panel_width);
    tr_tensor *packed = NULL;
    if (count == 1 && product->rows > MOST_TASK_ROWS / 2) {
        TR_TRY(tr_tensor_new(TR_DOUBLE, &TR_SHAPE(self.panels, self.loops->panel_width, product->depth),
                             &packed));
        self.packed = packed->data;
        self.task_rows = PACKED_TASK_ROWS;
        tr_parallel_for(team, tr_ceil_div(product->depth, PACKED_ROWS), PACKED_ROWS * product->columns,
                        pack_rows, &self);
    }
    const int64_t wanted =
        tr_ceil_div((int64_t)team.threads * TR_PRODUCT_TASKS_A_THREAD, count * self.panels);
    while (self.task_rows > FEWEST_TASK_ROWS && tr_ceil_div(product->rows, self.task_rows) < wanted)
        self.task_rows /= 2;
    self.row_tasks = tr_ceil_div(product->rows, self.task_rows);
    const int64_t cycles = (tr_min(product->rows, self.task_rows) + 8) * (product->depth + 8) * 2;
    const int64_t bytes =
        tr_min(BLOCK_DEPTH, product->depth) * self.loops->panel_width * (int64_t)sizeof(double);
    tr_status *status = tr_parallel_try(team, count * self.row_tasks * self.panels, cycles,
                                        packed ? 0 : bytes, run_tasks, &self);
    tr_tensor_release(packed);
    return status;
}
