/* Register tiles for the words other than float32. Their sums are held as floats, whatever the bits mean. */
#include "graph/math/variants/dots.h"
#include "graph/math/variants/strip.h"

enum {
    STREAMS = 4
};

#define TERM(dot)                                                                                            \
    INLINE void dot##_term(int rows, int vectors, floats sums[][VECTORS], const float *const *a, int64_t at, \
                           const float *b) {                                                                 \
        bits weights[VECTORS];                                                                               \
        UNROLLED for (int v = 0; v < vectors; v++) weights[v] = (bits)load(b + v * LANES);                   \
        EACH_SUM(r, v) sums[r][v] = (floats)dot((bits)sums[r][v], (bits)splat(a[r][at]), weights[v]);        \
    }

/* With no instruction for bfloat16, a stays float32. The weights still take half the time to arrive. */
INLINE void widened_term(int rows, int vectors, floats sums[][VECTORS], const float *const *a, int64_t at,
                         const float *b) {
    UNROLLED for (int which = 0; which < 2; which++) {
        floats weights[VECTORS];
        KEEP_WHOLE(b); /* loading a word twice is cheaper than a register for it */
        UNROLLED for (int v = 0; v < vectors; v++) weights[v] =
            widen_bfloat16((bits)load(b + v * LANES), which);
        EACH_SUM(r, v) sums[r][v] = add_product(sums[r][v], splat(a[r][at + which]), weights[v]);
    }
}

/* ---- Finishing, in code that all the tiles share ---- */

typedef enum {
    FLOAT_SUMS,
    LEVEL_SUMS,
    EXACT_SUMS,
} sum_kind;

INLINE void finish_column(sum_kind kind, int rows, const floats *sums, tile_place place,
                          tr_rescaling rescaling, int column, int64_t count) {
    const tr_finish *finish = &place.finish;
    floats scales = {0}, totals = {0};
    if (kind == LEVEL_SUMS) scales = load(rescaling.scales + column);
    if (kind == LEVEL_SUMS && rescaling.sums)
        totals = __builtin_convertvector((ints)load((const float *)rescaling.sums + column), floats);
    for (int r = 0; r < rows; r++) {
        const int64_t offset = r * place.stride + column;
        floats sum = sums[r * VECTORS];
        if (kind == EXACT_SUMS) {
            if (finish->bias) sum = (floats)((bits)sum + (bits)load_up_to(finish->bias + column, count));
            if (finish->addend) sum = (floats)((bits)sum + (bits)load_up_to(finish->addend + offset, count));
            store_up_to(place.c + offset, sum, count);
            continue;
        }
        if (kind == LEVEL_SUMS)
            sum = scales * multiply_add(__builtin_convertvector((ints)sum, floats),
                                        splat(rescaling.rows[r].scale), totals * rescaling.rows[r].offset);
        store_finished(place.c, offset, column, sum, count, finish);
    }
}

INLINE void finish_columns(sum_kind kind, int rows, const floats *sums, const tr_tile_strip *strip,
                           int64_t row) {
    const tile_place place = place_at(strip, row);
    const tr_rescaling rescaling = tr_rescaling_at(strip->rescaling, row, 0);
    const int columns = (int)strip->columns;
    int column = 0;
    for (; column + LANES <= columns; column += LANES)
        finish_column(kind, rows, sums++, place, rescaling, column, LANES);
    if (column < columns)
        finish_column(kind, rows, sums, place, rescaling, column, (columns - column) % LANES);
}

static __attribute__((noinline)) void finish_spilled(bool are_floats, int rows, const floats *sums,
                                                     const tr_tile_strip *strip, int64_t row) {
    if (are_floats)
        finish_columns(FLOAT_SUMS, rows, sums, strip, row);
    else if (strip->rescaling.rows)
        finish_columns(LEVEL_SUMS, rows, sums, strip, row);
    else
        finish_columns(EXACT_SUMS, rows, sums, strip, row);
}

#define FINISH(name, are_floats)                                                                             \
    INLINE void name(int rows, int vectors, floats sums[][VECTORS], const tr_tile_strip *strip,              \
                     int64_t row) {                                                                          \
        floats spilled[TR_TILE_ROWS * VECTORS];                                                              \
        EACH_SUM(r, v) spilled[r * VECTORS + v] = sums[r][v];                                                \
        finish_spilled(are_floats, rows, spilled, strip, row);                                               \
    }

FINISH(finish_floats, true)
FINISH(finish_integers, false)

/* ---- One row, which waits for memory ---- */

/* It reads several parts of the panel side by side, as the CPU then keeps more lines on their way. */
INLINE void multiply_row(term_fn *add, int a_step, tile_finish_fn *finish, int vectors,
                         const tr_tile_strip *strip) {
    const int rows = STREAMS, width = vectors * LANES;
    const int64_t part = strip->depth / STREAMS;
    const float *a = strip->a[0], *b = strip->b;
    floats sums[TR_TILE_ROWS][VECTORS];
    EACH_SUM(r, v) sums[r][v] = splat(0);
    for (int64_t segment = 0; segment < strip->segment_count; segment++, b += strip->depth * width) {
        const int64_t at = strip->segments[segment];
        for (int64_t k = 0; k < part; k++) {
            UNROLLED for (int r = 0; r < rows; r++) {
                const float *term = b + (r * part + k) * width;
                UNROLLED for (int line = 0; line < width * 4; line += 64)
                    tr_prefetch(term, strip->ahead + line);
                add(1, vectors, sums + r, &a, at + (r * part + k) * a_step, term);
            }
        }
        for (int64_t k = rows * part; k < strip->depth; k++)
            add(1, vectors, sums, &a, at + k * a_step, b + k * width);
    }
    UNROLLED for (int r = 1; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) sums[0][v] =
            finish == finish_floats ? sums[0][v] + sums[r][v] : (floats)((bits)sums[0][v] + (bits)sums[r][v]);
    }
    finish(1, vectors, sums, strip, 0);
}

/* ---- The tables ---- */

#if VECTORS == 4
#define EACH_OF_HEIGHT(make, ...)                                                                            \
    make(1, __VA_ARGS__) make(2, __VA_ARGS__) make(3, __VA_ARGS__) make(4, __VA_ARGS__)
#else
#define EACH_OF_HEIGHT(make, ...) make(1, __VA_ARGS__) make(2, __VA_ARGS__)
#endif
#define EACH_TILE(make, ...)                                                                                 \
    EACH_OF_HEIGHT(make, 1, __VA_ARGS__)                                                                     \
    EACH_OF_HEIGHT(make, 2, __VA_ARGS__)                                                                     \
    EACH_OF_HEIGHT(make, 3, __VA_ARGS__)                                                                     \
    EACH_OF_HEIGHT(make, 4, __VA_ARGS__)                                                                     \
    EACH_OF_HEIGHT(make, 5, __VA_ARGS__) EACH_OF_HEIGHT(make, 6, __VA_ARGS__)

#define STRIP(vectors, rows, term, a_step, finish)                                                           \
    static void term##_##rows##_by_##vectors(const tr_tile_strip *strip) {                                   \
        if (rows == 1)                                                                                       \
            multiply_row(term, a_step, finish, vectors, strip);                                              \
        else                                                                                                 \
            multiply_tiles(term, a_step, finish, rows, vectors, strip);                                      \
    }
#define ENTRY(vectors, rows, term) [rows - 1][vectors - 1] = term##_##rows##_by_##vectors,
#define LOOPS(name, term, a_step, finish, ...)                                                               \
    EACH_TILE(STRIP, term, a_step, finish)                                                                   \
    const tr_word_loops VARIANT(name) = {{{EACH_TILE(ENTRY, term)}}, __VA_ARGS__}

TERM(add_int8_quads)
TERM(add_int16_pairs)
TERM(add_int32)
LOOPS(tr_bfloat16_loops, widened_term, 2, finish_floats, TR_FLOAT);
LOOPS(tr_int8_loops, add_int8_quads_term, 1, finish_integers, BYTE_TYPE, PLAIN_WEIGHT_LIMIT);
LOOPS(tr_int16_loops, add_int16_pairs_term, 1, finish_integers, TR_INT16);
LOOPS(tr_int32_loops, add_int32_term, 1, finish_integers, TR_INT32);

#ifdef HAS_INT8_EXTENSION
TERM(add_int8_quads_extended)
LOOPS(tr_int8_extension, add_int8_quads_extended_term, 1, finish_integers, BYTE_TYPE, 128);
#endif
#ifdef HAS_BFLOAT16_EXTENSION
TERM(add_bfloat16_pairs_extended)
LOOPS(tr_bfloat16_extension, add_bfloat16_pairs_extended_term, 1, finish_floats, TR_BFLOAT16);
#endif
