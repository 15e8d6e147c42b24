/* The float32 product: cuts it into tasks for threads, and those into blocks for the caches.
 *
 * A block of b stays in the second-level cache while the rows of a pass over it, a band at a time. Only the
 * cuts along the depth change how a sum is rounded, so they depend on the shapes alone. */
#include "graph/math/product.h"

#include "base/block.h"
#include "base/memory.h"
#include "graph/math/isa.h"

#include <string.h>

enum {
    BLOCK_FLOATS = 32768,
    BLOCK_DEPTH = 512,
    SMALL_BLOCK_FLOATS = 2048, /* packed on the stack */
    TASK_ROWS = 512,           /* at most, so that they are still cached for the next block of columns */
    TASK_CYCLES = 12000,       /* at least */
    TASKS_A_THREAD = 4,
    /* A result this small has too few tasks, so a long depth is cut into slices that are summed later. */
    SLICED_RESULT = 20000,
    MOST_SLICES = 32,
    LONE_ROW_FLOATS =
        96 << 10, /* of weights that one core keeps in its cache, and reads before two could share them */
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

static int64_t round_up(int64_t size, int64_t power_of_two) {
    return (size + power_of_two - 1) & -power_of_two;
}

/* ---- Packing ---- */

static void pack_block(const tr_product_loops *loops, const float *b, int64_t stride, int64_t step,
                       int64_t depth, int64_t columns, float *panels) {
    if (stride == 1) {
        loops->pack(b, step, depth, columns, panels, depth * loops->panel_width);
        return;
    }
    for (int64_t column = 0; column < columns; column += loops->panel_width) {
        const int64_t count = tr_min(loops->panel_width, columns - column),
                      width = round_up(count, loops->lanes);
        float *panel = panels + column * depth;
        if (count < width) memset(panel, 0, (size_t)(width * depth) * sizeof(float));
        if (step == 1) {
            tr_transpose_32(b + column * stride, stride, panel, width, count, depth);
            continue;
        }
        for (int64_t k = 0; k < depth; k++)
            for (int64_t j = 0; j < count; j++) panel[k * width + j] = b[(column + j) * stride + k * step];
    }
}

int64_t tr_packed_count(int64_t depth, int64_t columns) {
    return depth * round_up(columns, tr_isa_in_use->product->lanes);
}

static void pack_panels(void *context, int64_t begin, int64_t end) {
    const tr_product *job = context;
    const tr_product_loops *loops = tr_isa_in_use->product;
    for (int64_t first = begin * loops->panel_width; first < end * loops->panel_width;
         first += loops->panel_width)
        pack_block(loops, (const float *)job->b + first * job->b_stride, job->b_stride, job->b_step,
                   job->depth, tr_min(loops->panel_width, job->columns - first),
                   (float *)job->c + first * job->depth);
}

void tr_pack_f32(tr_team team, const float *b, int64_t b_stride, int64_t b_step, int64_t depth,
                 int64_t columns, float *packed) {
    const int width = tr_isa_in_use->product->panel_width;
    tr_product job = {
        .columns = columns, .depth = depth, .b = b, .b_stride = b_stride, .b_step = b_step, .c = packed};
    if (depth > 0) tr_parallel_for(team, tr_ceil_div(columns, width), depth * width / 2, pack_panels, &job);
}

/* ---- One block ---- */

typedef struct {
    int64_t index[TR_PATCH_AXES], offset;
} row_cursor;

static row_cursor cursor_at(const tr_product *product, int64_t row) {
    const tr_patches *patches = product->patches;
    if (!patches) return (row_cursor){.offset = row * product->a_stride};
    row_cursor cursor = {0};
    for (int axis = TR_PATCH_AXES - 1; axis >= 0; row /= patches->sizes[axis--]) {
        cursor.index[axis] = row % patches->sizes[axis];
        cursor.offset += cursor.index[axis] * patches->strides[axis];
    }
    return cursor;
}

static void next_row(const tr_product *product, row_cursor *cursor) {
    const tr_patches *patches = product->patches;
    if (!patches) {
        cursor->offset += product->a_stride;
        return;
    }
    for (int axis = TR_PATCH_AXES - 1; axis >= 0; axis--) {
        cursor->offset += patches->strides[axis];
        if (++cursor->index[axis] < patches->sizes[axis]) return;
        cursor->offset -= patches->sizes[axis] * patches->strides[axis];
        cursor->index[axis] = 0;
    }
}

/* Runs a task's rows over the columns of b that `band` describes, which start at `column`. */
static void run_bands(const plan *self, const task *part, const float *a, int64_t column, tr_finish finish,
                      tr_band *band) {
    const tr_product *product = self->product;
    const tr_product_loops *loops = self->loops;
    const int vectors = (int)(tr_min(band->columns, loops->panel_width) - 1) / loops->lanes;
    /* Bands of even heights, as a short one is hardly quicker than a full one. */
    const int all_rows = (int)(part->end_row - part->first_row),
              bands = (all_rows + TR_TILE_ROWS - 1) / TR_TILE_ROWS;
    const int least_rows = all_rows / bands, taller = all_rows % bands;
    /* Each band prefetches its share of the next block. */
    if (band->ahead)
        band->ahead_step = tr_min(64, (2 * band->b_step * (int)sizeof(float) + bands - 1) / bands);
    const int64_t share = band->ahead_step * (band->depth >> 1) * band->segment_count;

    row_cursor cursor = cursor_at(product, part->first_row);
    int64_t offset = part->first_row * part->c_stride + column;
    for (int i = 0; i < bands; i++) {
        const int rows = least_rows + (i < taller);
        for (int r = 0; r < rows; r++, next_row(product, &cursor)) band->a[r] = a + cursor.offset;
        band->c = part->c + offset;
        band->finish = tr_finish_at(finish, offset, column);
        (product->rows == 1 ? loops->lone_row : loops->bands[rows - 1])[vectors](band);
        offset += rows * part->c_stride;
        band->ahead += share;
    }
}

/* Points the band at `band->columns` of b, over `depth` terms from `term`. */
static void aim_at_b(const plan *self, const task *part, int64_t term, int64_t depth, int64_t column,
                     float *buffer, tr_band *band) {
    const tr_product *product = self->product;
    const int64_t width = tr_min(self->loops->panel_width, round_up(band->columns, self->loops->lanes));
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
    pack_block(self->loops, b, product->b_stride, product->b_step, depth, band->columns, buffer);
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
        if (term > part->first_term) {
            finish.bias = NULL;
            finish.addend = part->c;
        }
        if (term + depth < part->end_term) finish.clamps = false;
        aim_at_b(self, part, term, depth, column, buffer, &band);
        run_bands(self, part, part->a + within * product->a_step, column, finish, &band);
    }
}

/* ---- Tasks ---- */

/* Which of `count` parts an index means. Leaves in *index what the other axes need. */
static int64_t take_part(int64_t *index, int64_t count) {
    if (count == 1) return 0;
    const int64_t part = *index % count;
    *index /= count;
    return part;
}

static int64_t start_of_part(int64_t part, int64_t count, int64_t size) {
    return part == 0 ? 0 : part == count ? size : size / count * part + tr_min(part, size % count);
}

static task task_at(const plan *self, int64_t index) {
    const tr_product *product = self->product;
    const int64_t across = take_part(&index, self->column_tasks), down = take_part(&index, self->row_tasks);
    const int64_t slice = take_part(&index, self->slices), width = self->loops->panel_width;
    const tr_operand_strides offsets = tr_batch_offsets(product->batch, index);
    const tr_batch *batch = product->batch;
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
        part.finish = (tr_finish){0};
    }
    if (self->slices > 1) part.finish.clamps = false;
    return part;
}

static void run_tasks(void *context, int64_t begin, int64_t end) {
    const plan *self = context;
    _Alignas(TR_BLOCK_ALIGNMENT) float small[SMALL_BLOCK_FLOATS];
    const bool is_small =
        self->product->packed || self->block_depth * self->block_columns <= SMALL_BLOCK_FLOATS;
    float *buffer = is_small ? small : tr_allocated(tr_block_alloc(BLOCK_FLOATS * sizeof(float)));
    const int64_t width = self->loops->panel_width;
    for (int64_t index = begin; index < end; index++) {
        const task part = task_at(self, index);
        for (int64_t column = part.first_column, columns; column < part.end_column; column += columns) {
            columns = tr_min(self->block_columns, part.end_column - column);
            if (columns > width) columns &= -width;
            run_columns(self, &part, column, columns, buffer);
        }
    }
    if (!is_small) tr_block_free(buffer, BLOCK_FLOATS * sizeof(float));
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
    if (count > 1 || product->depth < 4 * BLOCK_DEPTH || product->rows * product->columns > SLICED_RESULT)
        return;
    self->slice_depth = self->block_depth * tr_ceil_div(product->depth, self->block_depth * MOST_SLICES);
    self->slices = tr_ceil_div(product->depth, self->slice_depth);
}

/* Halves the longer side of a task until there are enough, which keeps the operands' traffic low. */
static void cut_result(plan *self, int64_t wanted) {
    const tr_product *product = self->product;
    const int64_t bands = tr_ceil_div(product->rows, TR_TILE_ROWS);
    const int64_t row_weight = product->packed ? 1 : 2; /* each cut of the rows packs b again */
    while (self->row_tasks * self->column_tasks < wanted) {
        const bool is_wide =
            row_weight * product->columns / self->column_tasks > product->rows / self->row_tasks;
        if (self->column_tasks < self->panels && (is_wide || self->row_tasks >= bands))
            self->column_tasks = tr_min(2 * self->column_tasks, self->panels);
        else if (self->row_tasks < bands)
            self->row_tasks = tr_min(2 * self->row_tasks, bands);
        else
            return;
    }
}

static void multiply_in_tiles(tr_team team, const tr_product *product, int64_t count) {
    const tr_product_loops *loops = tr_isa_in_use->product;
    const int width = loops->panel_width;
    plan self = {.product = product, .loops = loops, .column_tasks = 1};
    self.panels = tr_ceil_div(product->columns, width);
    self.row_tasks = tr_ceil_div(product->rows, TASK_ROWS);
    self.reads_in_place = product->b_stride == 1 && (product->rows <= TR_TILE_ROWS ||
                                                     product->depth * product->b_step <= SMALL_BLOCK_FLOATS);
    cut_depth(&self, count);
    self.block_columns = tr_min(self.panels * width, BLOCK_FLOATS / (int)self.block_depth & -width);

    /* Two vectors of terms a cycle, but a few rows wait for b to arrive. */
    const double cycles = (double)tr_max(product->rows, 6) *
                          (double)round_up(product->columns, loops->lanes) * (double)(self.slice_depth + 8) /
                          (2 * loops->lanes);
    if (team.threads > 1 && cycles >= 2 * TASK_CYCLES) {
        const int64_t enough = tr_ceil_div((int64_t)team.threads * TASKS_A_THREAD, count * self.slices);
        cut_result(&self, cycles / TASK_CYCLES < (double)enough ? (int64_t)(cycles / TASK_CYCLES) : enough);
    }

    const size_t slice_bytes = (size_t)((self.slices - 1) * product->rows * product->columns) * sizeof(float);
    if (slice_bytes) self.slice_sums = tr_allocated(tr_block_alloc(slice_bytes));
    const int64_t tasks = self.row_tasks * self.column_tasks;
    tr_parallel_for(team, count * self.slices * tasks, (int64_t)(cycles / (double)tasks) + 100, run_tasks,
                    &self);
    if (slice_bytes) {
        tr_parallel_for(team, product->rows, self.slices * (product->columns / 4 + 10), sum_slices, &self);
        tr_block_free(self.slice_sums, slice_bytes);
    }
}

/* ---- Products too thin for tiles ---- */

/* A layer on a batch of one, which is over before a plan would be made. */
static bool is_small_lone_row(const tr_product *product) {
    return product->rows == 1 && product->packed && !product->batch && !product->patches &&
           product->depth <= BLOCK_DEPTH && product->depth * product->columns <= LONE_ROW_FLOATS;
}

static void multiply_lone_row(const tr_product *product) {
    static const int64_t one_segment[] = {0};
    const tr_product_loops *loops = tr_isa_in_use->product;
    tr_band band;
    band.a[0] = product->a;
    band.a_step = product->a_step;
    band.segments = one_segment;
    band.segment_count = 1;
    band.depth = product->depth;
    band.c_stride = product->c_stride;
    /* The whole panels, and then what is left. */
    for (int64_t column = 0; column < product->columns; column += band.columns) {
        band.columns = product->columns - column;
        if (band.columns > loops->panel_width) band.columns &= -loops->panel_width;
        band.b = (const float *)product->b + column * product->depth;
        band.b_step = tr_min(loops->panel_width, round_up(band.columns, loops->lanes));
        band.panel_stride = product->depth * band.b_step;
        band.c = (float *)product->c + column;
        band.finish = tr_finish_at(product->finish, column, column);
        loops->lone_row[((int)band.b_step - 1) / loops->lanes](&band);
    }
}

void tr_finish_row(const tr_finish *finish, float *row, int64_t columns) {
    if (finish->bias) tr_binary_f32(TR_BINARY_ADD, TR_TWO_VECTORS, row, finish->bias, row, columns);
    if (finish->addend) tr_binary_f32(TR_BINARY_ADD, TR_TWO_VECTORS, row, finish->addend, row, columns);
    if (finish->clamps) tr_clamp_f32(row, finish->low, finish->high, row, columns);
}

static void run_dots(void *context, int64_t begin, int64_t end) {
    const tr_product *product = context;
    for (int64_t i = begin; i < end; i++) {
        int64_t index = i;
        const int64_t row = take_part(&index, product->rows), column = take_part(&index, product->columns);
        const tr_operand_strides offsets = tr_batch_offsets(product->batch, index);
        const int64_t at = offsets.c + row * product->c_stride + column;
        float sum = product->depth == 0
                        ? 0
                        : tr_dot_f32((const float *)product->a + offsets.a + row * product->a_stride,
                                     (const float *)product->b + offsets.b + column * product->b_stride,
                                     product->depth);
        const tr_finish finish = tr_finish_at(product->finish, at, column);
        tr_finish_row(&finish, &sum, 1);
        ((float *)product->c)[at] = sum;
    }
}

void tr_multiply_f32(tr_team team, const tr_product *product) {
    if (product->depth > 0 && is_small_lone_row(product)) {
        multiply_lone_row(product);
        return;
    }
    const int64_t count = tr_batch_count(product->batch);
    if (count == 0 || product->rows == 0 || product->columns == 0) return;
    const bool has_dots = !product->packed && !product->patches && product->a_step == 1 &&
                          product->b_step == 1 && !(product->batch && product->batch->bias_stride);
    const bool is_thin = product->rows * product->columns == 1 ||
                         (product->depth >= 64 && tr_min(product->rows, product->columns) <= 2);
    if (product->depth > 0 && !(has_dots && is_thin))
        multiply_in_tiles(team, product, count);
    else
        tr_parallel_for(team, count * product->rows * product->columns, product->depth / 8 + 40, run_dots,
                        (void *)product);
}

int64_t tr_batch_count(const tr_batch *batch) {
    int64_t count = 1;
    for (int axis = 0; batch && axis < batch->rank; axis++) count *= batch->sizes[axis];
    return count;
}

tr_operand_strides tr_batch_offsets(const tr_batch *batch, int64_t index) {
    tr_operand_strides offsets = {0};
    for (int axis = batch ? batch->rank - 1 : -1; axis >= 0; axis--) {
        const int64_t place = take_part(&index, batch->sizes[axis]);
        offsets.a += place * batch->strides[axis].a;
        offsets.b += place * batch->strides[axis].b;
        offsets.c += place * batch->strides[axis].c;
    }
    return offsets;
}
