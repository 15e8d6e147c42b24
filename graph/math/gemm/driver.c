/* A product of 32-bit words in register tiles: cuts it into tasks for threads, and those into blocks for the
 * caches.
 *
 * A block of b stays in the second-level cache while the rows of a pass over it. Only the cuts along the
 * depth change how a sum is rounded, so they depend on the shapes alone. */
#include "base/memory.h"
#include "base/tensor.h"
#include "base/tuning.h"
#include "graph/math/gemm/methods.h"
#include "graph/math/isa.h"
#include "graph/math/scratch.h"

enum {
    BLOCK_DEPTH = TR_UNCUT_DEPTH,
    SMALL_BLOCK_FLOATS = 2048, /* packed on the stack */
};

typedef struct {
    const tr_product *product;
    const tr_product_loops *loops;
    int64_t segment_depth, block_depth, block_columns;
    int64_t slices, slice_depth;
    float *slice_sums;
    int64_t row_tasks, column_tasks, panels;
    bool reads_in_place; /* b is used so few times that packing it would not pay */
} plan;

/* A part of one product of the batch. */
typedef struct {
    const float *a, *b;
    float *c;
    int64_t c_stride;
    tr_finish finish;
    int64_t first_row, end_row, first_column, end_column, first_term, end_term;
} task;

/* For sums that are only a part of the whole. */
static void leave_out_activation(tr_finish *finish) {
    finish->clamps = false;
    finish->gate = NULL;
}

/* ---- One block ---- */

/* Points the band at `band->columns` of b, over `depth` terms from `term`. */
static void aim_at_b(const plan *self, const task *part, int64_t term, int64_t depth, int64_t column,
                     float *buffer, tr_band *band) {
    const tr_product *product = self->product;
    const int64_t width =
        tr_min(self->loops->panel_width, tr_round_to_lanes(band->columns, self->loops->lanes));
    band->ahead = band->ahead_step = 0;
    band->b_step = width;
    if (product->packed) {
        band->b = part->b + column * product->depth + term * width;
        band->panel_stride = product->depth * width;
        const int64_t next =
            term + depth < part->end_term ? depth * width : band->columns * product->depth - term * width;
        band->ahead = next * (int64_t)sizeof(float);
        return;
    }
    const float *b = part->b + column * product->b_stride + term * product->b_step;
    if (self->reads_in_place && band->columns >= width) {
        band->b = b;
        band->b_step = product->b_step;
        band->panel_stride = width;
        return;
    }
    tr_pack_block(self->loops, b, product->b_stride, product->b_step, depth, band->columns, buffer);
    band->b = buffer;
    band->panel_stride = depth * width;
}

static void run_columns(const plan *self, const task *part, int64_t column, int64_t columns, float *buffer) {
    static const int64_t one_segment[] = {0};
    const tr_product *product = self->product;
    tr_band band;
    band.a_step = product->a_step;
    band.c_stride = part->c_stride;
    band.columns = columns;
    for (int64_t term = part->first_term, depth; term < part->end_term; term += depth) {
        /* Part of one segment, or several whole ones. */
        const int64_t segment = product->patches ? term / self->segment_depth : 0;
        const int64_t within = term - segment * self->segment_depth;
        depth = tr_min(self->block_depth, part->end_term - term);
        band.segments = product->patches ? product->patches->segments + segment : one_segment;
        band.depth = tr_min(depth, self->segment_depth - within);
        band.segment_count = self->block_depth > self->segment_depth ? depth / self->segment_depth : 1;
        depth = band.depth * band.segment_count;

        tr_finish finish = part->finish;
        tr_rescaling rescaling = product->rescaling;
        if (term > part->first_term) {
            rescaling.sums = NULL;
            finish.bias = NULL;
            finish.addend = part->c;
        }
        if (term + depth < part->end_term) leave_out_activation(&finish);
        aim_at_b(self, part, term, depth, column, buffer, &band);
        const tr_product_rows rows = {product,
                                      part->a + within * product->a_step,
                                      part->first_row,
                                      part->end_row,
                                      part->c + column,
                                      tr_finish_at(finish, column, column),
                                      tr_rescaling_at(rescaling, 0, column)};
        tr_multiply_block(&rows, &band, product->packed || !self->reads_in_place);
    }
}

/* ---- Tasks ---- */

static int64_t start_of_part(int64_t part, int64_t count, int64_t size) {
    return part == 0 ? 0 : part == count ? size : size / count * part + tr_min(part, size % count);
}

static task task_at(const plan *self, int64_t index) {
    const tr_product *product = self->product;
    const int64_t across = tr_take_part(&index, self->column_tasks),
                  down = tr_take_part(&index, self->row_tasks);
    const int64_t slice = tr_take_part(&index, self->slices), width = self->loops->panel_width;
    const tr_operand_strides offsets = tr_product_batch_offsets(product->batch, index);
    const tr_product_batch *batch = product->batch;
    const int64_t bias =
        batch && batch->bias_stride ? index % batch->sizes[batch->rank - 1] * batch->bias_stride : 0;
    task part = {.a = (const float *)product->a + offsets.a,
                 .b = (const float *)product->b + offsets.b,
                 .c = (float *)product->c + offsets.c,
                 .c_stride = product->c_stride,
                 .finish = tr_finish_at(product->finish, offsets.c, bias),
                 .first_row = start_of_part(down, self->row_tasks, product->rows),
                 .end_row = start_of_part(down + 1, self->row_tasks, product->rows),
                 .first_column = start_of_part(across, self->column_tasks, self->panels) * width,
                 .end_column = tr_min(start_of_part(across + 1, self->column_tasks, self->panels) * width,
                                      product->columns),
                 .first_term = slice * self->slice_depth,
                 .end_term = tr_min((slice + 1) * self->slice_depth, product->depth)};
    if (slice > 0) {
        part.c = self->slice_sums + (slice - 1) * product->rows * product->columns;
        part.c_stride = product->columns;
        part.finish = (tr_finish){.scale = part.finish.scale};
    }
    if (self->slices > 1) leave_out_activation(&part.finish);
    return part;
}

static tr_status *run_tasks(void *context, tr_piece piece) {
    const plan *self = context;
    _Alignas(64) float small[SMALL_BLOCK_FLOATS];
    float *buffer = piece.scratch ? piece.scratch : small;
    const int64_t width = self->loops->panel_width;
    for (int64_t index = piece.begin; index < piece.end; index++) {
        const task part = task_at(self, index);
        for (int64_t column = part.first_column, columns; column < part.end_column; column += columns) {
            columns = tr_min(self->block_columns, part.end_column - column);
            if (columns > width) columns &= -width;
            run_columns(self, &part, column, columns, buffer);
        }
    }
    return NULL;
}

static void sum_slices(void *context, int64_t begin, int64_t end) {
    const plan *self = context;
    const tr_product *product = self->product;
    for (int64_t row = begin; row < end; row++) {
        float *c = (float *)product->c + row * product->c_stride;
        for (int64_t slice = 0; slice < self->slices - 1; slice++) {
            const float *sums = self->slice_sums + (slice * product->rows + row) * product->columns;
            tr_binary_f32(TR_BINARY_ADD, TR_TWO_VECTORS, c, sums, c, product->columns);
        }
        if (product->finish.clamps)
            tr_clamp_f32(c, product->finish.low, product->finish.high, c, product->columns);
        tr_apply_gate(&product->finish, c, 0, 1, product->columns);
    }
}

/* ---- Planning ---- */

static void cut_depth(plan *self, int64_t count) {
    const tr_product *product = self->product;
    const int64_t segment = product->patches ? product->patches->segment_depth : product->depth;
    self->segment_depth = segment;
    self->block_depth = self->slice_depth = product->depth;
    self->slices = 1;
    if (product->depth <= BLOCK_DEPTH) return;
    self->block_depth = segment > BLOCK_DEPTH ? tr_ceil_div(segment, tr_ceil_div(segment, BLOCK_DEPTH))
                                              : BLOCK_DEPTH / segment * segment;
    if (count > 1 || product->words || product->depth < 4 * BLOCK_DEPTH ||
        product->rows * product->columns > TR_SLICED_RESULT)
        return;
    self->slice_depth = self->block_depth * tr_ceil_div(product->depth, self->block_depth * TR_MOST_SLICES);
    self->slices = tr_ceil_div(product->depth, self->slice_depth);
}

/* Halves the longer side of a task until there are enough, which keeps the operands' traffic low. */
static void cut_result(plan *self, int64_t wanted) {
    const tr_product *product = self->product;
    const int64_t bands = tr_ceil_div(product->rows, TR_TILE_ROWS);
    const int64_t row_weight = product->packed ? 1 : 2; /* each cut of the rows packs b again */
    const bool packs = !product->packed && !self->reads_in_place;
    for (int64_t tasks; (tasks = self->row_tasks * self->column_tasks) < wanted;) {
        const bool must_stay_tall =
            packs && 2 * tasks >= wanted && product->rows / self->row_tasks < 2 * TR_ROWS_A_PACKING;
        const bool may_cut_rows = self->row_tasks < bands && !must_stay_tall;
        const bool is_wide =
            row_weight * product->columns / self->column_tasks > product->rows / self->row_tasks;
        if (self->column_tasks < self->panels && (is_wide || !may_cut_rows))
            self->column_tasks = tr_min(2 * self->column_tasks, self->panels);
        else if (may_cut_rows)
            self->row_tasks = tr_min(2 * self->row_tasks, bands);
        else
            return;
    }
}

tr_status *tr_multiply_in_tiles(tr_team team, const tr_product *product, int64_t count) {
    const tr_product_loops *loops = tr_isa_in_use->product;
    const int width = loops->panel_width;
    plan self = {.product = product, .loops = loops, .column_tasks = 1};
    self.panels = tr_ceil_div(product->columns, width);
    self.row_tasks = tr_ceil_div(product->rows, TR_PRODUCT_TASK_ROWS);
    self.reads_in_place = product->b_stride == 1 && (product->rows <= TR_TILE_ROWS ||
                                                     product->depth * product->b_step <= SMALL_BLOCK_FLOATS);
    cut_depth(&self, count);
    self.block_columns = tr_min(self.panels * width, loops->block_floats / (int)self.block_depth & -width);

    /* Two vectors of terms a cycle, but a few rows wait for b to arrive. */
    const double cycles = (double)tr_max(product->rows, 6) *
                          (double)tr_round_to_lanes(product->columns, loops->lanes) *
                          (double)(self.slice_depth + 8) / (2 * loops->lanes);
    if (team.threads > 1 && cycles >= 2 * TR_PRODUCT_TASK_CYCLES) {
        const int64_t enough =
            tr_ceil_div((int64_t)team.threads * TR_PRODUCT_TASKS_A_THREAD, count * self.slices);
        cut_result(&self, cycles / TR_PRODUCT_TASK_CYCLES < (double)enough
                              ? (int64_t)(cycles / TR_PRODUCT_TASK_CYCLES)
                              : enough);
    }

    tr_tensor *slices = NULL;
    if (self.slices > 1) {
        TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(self.slices - 1, product->rows, product->columns), &slices));
        self.slice_sums = slices->data;
    }
    const int64_t tasks = self.row_tasks * self.column_tasks;
    const int64_t block = product->packed ? 0 : self.block_depth * self.block_columns;
    tr_status *status =
        tr_parallel_try(team, count * self.slices * tasks, (int64_t)(cycles / (double)tasks) + 100,
                        block > SMALL_BLOCK_FLOATS ? block * (int64_t)sizeof(float) : 0, run_tasks, &self);
    if (slices && !status)
        tr_parallel_for(team, product->rows, self.slices * (product->columns / 4 + 10), sum_slices, &self);
    tr_tensor_release(slices);
    return status;
}
