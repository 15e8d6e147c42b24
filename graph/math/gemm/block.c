/* Covers one block of a product with register tiles: across it in bands, or down its panels in strips. */
#include "base/memory.h"
#include "graph/math/gemm/methods.h"
#include "graph/math/isa.h"

enum {
    FEWEST_STRIP_ROWS = 8, /* any more can be cut into tiles of four to six */
    STRIP_ROWS = 120,
};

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

static void run_bands(const tr_product_rows *all, tr_band *band) {
    const tr_product *product = all->product;
    const tr_product_loops *loops = tr_isa_in_use->product;
    const int vectors = (int)(tr_min(band->columns, loops->panel_width) - 1) / loops->lanes;
    /* Bands of even heights, as a short one is hardly quicker than a full one. */
    const int all_rows = (int)(all->end - all->first), bands = (all_rows + TR_TILE_ROWS - 1) / TR_TILE_ROWS;
    const int least_rows = all_rows / bands, taller = all_rows % bands;
    /* Each band prefetches its share of the next block. */
    if (band->ahead)
        band->ahead_step = tr_min(64, (2 * band->b_step * (int)sizeof(float) + bands - 1) / bands);
    const int64_t share = band->ahead_step * (band->depth >> 1) * band->segment_count;

    row_cursor cursor = cursor_at(product, all->first);
    int64_t offset = all->first * band->c_stride;
    for (int i = 0; i < bands; i++) {
        const int rows = least_rows + (i < taller);
        for (int r = 0; r < rows; r++, next_row(product, &cursor)) band->a[r] = all->a + cursor.offset;
        band->c = all->c + offset;
        band->finish = tr_finish_at(all->finish, offset, 0);
        (product->rows == 1 ? loops->lone_row : loops->bands[rows - 1])[vectors](band);
        tr_apply_gate(&band->finish, band->c, band->c_stride, rows, band->columns);
        offset += rows * band->c_stride;
        band->ahead += share;
    }
}

/* Bytes from the panel at `column` to the one that is read after it. */
static int64_t to_next_panel(const tr_band *block, int64_t column) {
    const int64_t stride = block->panel_stride * (int64_t)sizeof(float);
    if (column + block->b_step < block->columns) return stride;
    return block->ahead - column / block->b_step * stride;
}

/* The rows that start at `a` over each panel in turn, in tiles of two heights at most. */
static void run_panels(const tr_strip_loops *strips, const tr_band *block, tr_rescaling rescaling,
                       const float *const *a, int rows, bool prefetches) {
    const tr_product_loops *loops = tr_isa_in_use->product;
    const int vectors = (int)(block->b_step - 1) / loops->lanes;
    const int tiles = (rows + TR_TILE_ROWS - 1) / TR_TILE_ROWS;
    const int height = rows / tiles, taller = rows % tiles, taller_rows = taller * (height + 1);
    tr_tile_strip strip; /* clearing it all would take as long as a shallow tile */
    strip.segments = block->segments;
    strip.segment_count = block->segment_count;
    strip.depth = block->depth;
    strip.b = block->b;
    strip.c_stride = block->c_stride;
    strip.columns = tr_min(block->columns, loops->panel_width);
    /* Each tile prefetches its share of the next panel. */
    const int step_bytes = (int)block->b_step * TR_STRIP_TERMS * (int)sizeof(float);
    strip.ahead_step = prefetches ? tr_min(128, (step_bytes + tiles - 1) / tiles) : 0;
    const int64_t share = strip.ahead_step * (block->depth / TR_STRIP_TERMS) * block->segment_count;
    for (int64_t column = 0; column < block->columns;
         column += strip.columns, strip.b += block->panel_stride) {
        strip.ahead = prefetches ? to_next_panel(block, column) : 0;
        for (int row = 0; row < rows; row += (int)strip.rows) {
            const int64_t offset = row * block->c_stride + column;
            const bool is_taller = row < taller_rows;
            strip.a = a + row;
            strip.rows = is_taller ? taller_rows : rows - row;
            strip.c = block->c + offset;
            strip.finish = tr_finish_at(block->finish, offset, column);
            strip.rescaling = tr_rescaling_at(rescaling, row, column);
            strips->by_tile[height - 1 + is_taller][vectors](&strip);
            strip.ahead += share * taller;
        }
    }
}

static void run_strips(const tr_product_rows *all, tr_band *block) {
    const tr_word_kind kind = all->product->words;
    const tr_strip_loops *strips =
        kind ? &tr_isa_in_use->words[kind]->strips : tr_isa_in_use->product->strips;
    row_cursor cursor = cursor_at(all->product, all->first);
    const float *starts[STRIP_ROWS + FEWEST_STRIP_ROWS];
    for (int64_t row = all->first, rows; row < all->end; row += rows) {
        rows = all->end - row < STRIP_ROWS + FEWEST_STRIP_ROWS ? all->end - row : STRIP_ROWS;
        for (int64_t r = 0; r < rows; r++, next_row(all->product, &cursor))
            starts[r] = all->a + cursor.offset;
        block->c = all->c + row * block->c_stride;
        block->finish = tr_finish_at(all->finish, row * block->c_stride, 0);
        run_panels(strips, block, tr_rescaling_at(all->rescaling, row, 0), starts, (int)rows,
                   row == all->first);
        tr_apply_gate(&block->finish, block->c, block->c_stride, rows, block->columns);
    }
}

void tr_multiply_block(const tr_product_rows *rows, tr_band *block, bool is_packed) {
    if (rows->product->words ||
        (is_packed && block->a_step == 1 && rows->end - rows->first >= FEWEST_STRIP_ROWS))
        run_strips(rows, block);
    else
        run_bands(rows, block);
}
