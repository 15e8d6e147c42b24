/* One row by packed weights. Each weight is used once, so what counts is how fast the caches give them. */
#include "base/memory.h"
#include "base/tuning.h"
#include "graph/math/gemm/methods.h"
#include "graph/math/isa.h"

enum {
    /* With more terms and fewer columns, threads must share the depth, which the tiles' driver does. */
    LONG_DEPTH = 2048,
    FEW_COLUMNS = 384,
    FLOATS_A_CYCLE = 3,
};

/* The columns are cut into strips by the shapes alone, and the strips are shared among threads. */
typedef struct {
    const tr_product *product;
    int64_t strips, shares;
} job;

bool tr_is_lone_row(const tr_product *product) {
    return product->rows == 1 && product->packed && !product->words && !product->batch && !product->patches &&
           product->a_step == 1 && product->depth > 0 && product->columns > 0 &&
           (product->depth < LONG_DEPTH || product->columns >= FEW_COLUMNS);
}

/* The last strip, if it is narrower than the others: its whole panels, and then what is left. */
static void multiply_rest(const tr_product *product, int64_t column) {
    static const int64_t one_segment[] = {0};
    const tr_product_loops *loops = tr_isa_in_use->product;
    tr_band band;
    band.a[0] = product->a;
    band.a_step = 1;
    band.segments = one_segment;
    band.segment_count = 1;
    band.depth = product->depth;
    band.c_stride = product->c_stride;
    for (; column < product->columns; column += band.columns) {
        band.columns = product->columns - column;
        if (band.columns > loops->panel_width) band.columns &= -loops->panel_width;
        band.b = (const float *)product->b + column * product->depth;
        band.b_step = tr_min(loops->panel_width, tr_round_to_lanes(band.columns, loops->lanes));
        band.panel_stride = product->depth * band.b_step;
        band.c = (float *)product->c + column;
        band.finish = tr_finish_at(product->finish, column, column);
        loops->lone_row[((int)band.b_step - 1) / loops->lanes](&band);
    }
}

static void multiply_shares(void *context, int64_t begin, int64_t end) {
    const job *self = context;
    const tr_product *product = self->product;
    const tr_product_loops *loops = tr_isa_in_use->product;
    const int64_t first = self->strips * begin / self->shares * loops->row_columns;
    const int64_t last = tr_min(self->strips * end / self->shares * loops->row_columns, product->columns);
    for (int64_t column = first; column < last; column += loops->row_columns) {
        if (column + loops->row_columns > product->columns) {
            multiply_rest(product, column);
            continue;
        }
        const tr_finish finish = tr_finish_at(product->finish, column, column);
        loops->row(product->a, product->depth, (const float *)product->b + column * product->depth,
                   (float *)product->c + column, &finish);
    }
    tr_apply_gate(&product->finish, (float *)product->c + first, 0, 1, last - first);
}

void tr_multiply_lone_row(tr_team team, const tr_product *product) {
    const int64_t floats = product->depth * product->columns;
    const int64_t threads = tr_max(1, tr_min(team.threads, floats / TR_LEAST_ROW_SHARE));
    job self = {product, tr_ceil_div(product->columns, tr_isa_in_use->product->row_columns)};
    /* As many for each thread, so that it meets the same weights each time. */
    self.shares = tr_min(threads * tr_ceil_div(floats, threads * TR_MOST_ROW_SHARE), self.strips);
    tr_parallel_for(team, self.shares, floats / self.shares / FLOATS_A_CYCLE, multiply_shares, &self);
}
