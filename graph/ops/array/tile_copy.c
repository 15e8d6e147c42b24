#include "graph/ops/array/tile_copy.h"

#include "base/clones.h"
#include "base/tensor.h"
#include "graph/math/vector.h"

#include <string.h>

enum {
    WORD = 4,
    LEAST_SIDE = 8, /* of a transposition in vectors */
    LONG_RUN = 64,
    BAND = 4, /* rows of a transposition that share each cache line that is read */
};

/* With constant sizes each memcpy is one move. An item that is longer takes two, which may overlap. */
TR_INLINED void copy_item(size_t move, size_t item, char *to, const char *from) {
    memcpy(to, from, move);
    if (item != move) memcpy(to + item - move, from + item - move, move);
}

TR_INLINED void copy_items(size_t move, size_t item, char *to, const char *from, tr_copy_axis rows,
                           tr_copy_axis columns) {
    int64_t row = 0;
    for (; move <= sizeof(double) && rows.from == (int64_t)item && row + BAND <= rows.size; row += BAND)
        for (int64_t i = 0; i < columns.size; i++)
            for (int64_t r = row; r < row + BAND; r++)
                copy_item(move, item, to + r * rows.to + i * columns.to,
                          from + r * rows.from + i * columns.from);
    for (; row < rows.size; row++) {
        char *row_to = to + row * rows.to;
        const char *row_from = from + row * rows.from;
        for (int64_t i = 0; i < columns.size; i++)
            copy_item(move, item, row_to + i * columns.to, row_from + i * columns.from);
    }
}

static void copy_any_items(size_t item, char *to, const char *from, tr_copy_axis rows, tr_copy_axis columns) {
    switch (item) {
    case 1: copy_items(1, 1, to, from, rows, columns); break;
    case 2: copy_items(2, 2, to, from, rows, columns); break;
    case 3: copy_items(2, 3, to, from, rows, columns); break;
    case 4: copy_items(4, 4, to, from, rows, columns); break;
    case 5 ... 7: copy_items(4, item, to, from, rows, columns); break;
    case 8: copy_items(8, 8, to, from, rows, columns); break;
    case 9 ... 15: copy_items(8, item, to, from, rows, columns); break;
    case 16 ... 32: copy_items(16, item, to, from, rows, columns); break;
    default: copy_items(TR_LARGEST_ITEM / 2, item, to, from, rows, columns); break;
    }
}

/* Channels are taken out of pixels, or a run is reversed: `count` items that lie `step` items apart. And
 * pixels are made of `step` planes. Each returns whether it knows the step. */
#define SHUFFLES(type)                                                                                       \
    TR_INLINED void pick_by_##type(type *restrict to, const type *restrict from, int64_t step,               \
                                   int64_t count) {                                                          \
        for (int64_t i = 0; i < count; i++) to[i] = from[i * step];                                          \
    }                                                                                                        \
    TR_CLONED static bool pick_##type(void *to, const void *from, int64_t step, int64_t count) {             \
        switch (step) {                                                                                      \
        case -1: pick_by_##type(to, from, -1, count); return true;                                           \
        case 2: pick_by_##type(to, from, 2, count); return true;                                             \
        case 3: pick_by_##type(to, from, 3, count); return true;                                             \
        case 4: pick_by_##type(to, from, 4, count); return true;                                             \
        default: return false;                                                                               \
        }                                                                                                    \
    }                                                                                                        \
    TR_INLINED void weave_by_##type(type *restrict to, const type *restrict from, int64_t plane,             \
                                    int64_t step, int64_t count) {                                           \
        for (int64_t i = 0; i < count; i++)                                                                  \
            for (int64_t c = 0; c < step; c++) to[i * step + c] = from[c * plane + i];                       \
    }                                                                                                        \
    TR_CLONED static bool weave_##type(void *to, const void *from, int64_t plane, int64_t step,              \
                                       int64_t count) {                                                      \
        switch (step) {                                                                                      \
        case 2: weave_by_##type(to, from, plane, 2, count); return true;                                     \
        case 3: weave_by_##type(to, from, plane, 3, count); return true;                                     \
        case 4: weave_by_##type(to, from, plane, 4, count); return true;                                     \
        default: return false;                                                                               \
        }                                                                                                    \
    }

typedef uint8_t byte;
typedef uint32_t word __attribute__((may_alias));
SHUFFLES(byte)
SHUFFLES(word)

/* For elements of a byte or a word, into consecutive columns. */
static bool try_shuffles(int64_t item, char *to, const char *from, tr_copy_axis rows, tr_copy_axis columns) {
    if (item == WORD && rows.from == WORD && rows.size >= LEAST_SIDE && columns.size >= LEAST_SIDE) {
        tr_transpose_32(from, columns.from / WORD, to, rows.to / WORD, columns.size, rows.size);
        return true;
    }
    if (rows.size >= LEAST_SIDE && rows.from == item && rows.to == columns.size * item)
        return (item == WORD ? weave_word : weave_byte)(to, from, columns.from / item, columns.size,
                                                        rows.size);
    bool picks = columns.size >= LONG_RUN;
    for (int64_t row = 0; picks && row < rows.size; row++)
        picks = (item == WORD ? pick_word : pick_byte)(to + row * rows.to, from + row * rows.from,
                                                       columns.from / item, columns.size);
    return picks;
}

void tr_copy_tile(tr_dtype dtype, int64_t item, char *to, const char *from, tr_copy_axis rows,
                  tr_copy_axis columns) {
    const int64_t element = (int64_t)tr_dtypes[dtype].size;
    if (columns.to == element && columns.from == element) {
        for (int64_t row = 0; row < rows.size; row++)
            tr_copy_elements(dtype, to + row * rows.to, from + row * rows.from, columns.size);
    } else if (columns.to == element && columns.from == 0 && columns.size >= LONG_RUN) {
        for (int64_t row = 0; row < rows.size; row++)
            tr_fill_elements(dtype, to + row * rows.to, from + row * rows.from, columns.size);
    } else if (!tr_dtype_is_plain(dtype)) {
        for (int64_t row = 0; row < rows.size; row++)
            for (int64_t i = 0; i < columns.size; i++)
                tr_copy_elements(dtype, to + row * rows.to + i * columns.to,
                                 from + row * rows.from + i * columns.from, 1);
    } else if (item != element || columns.to != item || (item != 1 && item != WORD) ||
               !try_shuffles(item, to, from, rows, columns)) {
        copy_any_items((size_t)item, to, from, rows, columns);
    }
}
