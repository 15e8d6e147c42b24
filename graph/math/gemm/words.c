/* Turns operands into words for the driver. Packed int8 is followed by each column's scale, and then by the
 * sum of each column's levels. */
#include "graph/math/words.h"

#include "base/convert.h"
#include "base/memory.h"
#include "graph/math/gemm/methods.h"
#include "graph/math/isa.h"
#include "graph/math/scratch.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    WIDEST_PANEL = TR_MAX_TILE_VECTORS * 16,
    TERMS_A_BLOCK = 256, /* of a panel, which are turned at a time; a multiple of any word's */
    GATHERED = 256,
};

static int terms_in(tr_word_kind kind) {
    return kind == TR_WORD_INT8 ? 4 : kind == TR_WORD_INT32 ? 1 : 2;
}

int64_t tr_word_count(tr_word_kind kind, int64_t terms) {
    return tr_ceil_div(terms, terms_in(kind));
}

static bool is_byte(tr_dtype dtype) {
    return dtype == TR_INT8 || dtype == TR_UINT8;
}

tr_word_kind tr_exact_words(tr_dtype a, tr_dtype b) {
    if (a == TR_BFLOAT16 && b == TR_BFLOAT16) return TR_WORD_BFLOAT16;
    if (is_byte(a) && b == TR_INT8 && tr_isa_in_use->words[TR_WORD_INT8]->weight_limit > INT8_MAX)
        return TR_WORD_INT8;
    if ((is_byte(a) || a == TR_INT16) && (is_byte(b) || b == TR_INT16)) return TR_WORD_INT16;
    return a == TR_INT32 && b == TR_INT32 ? TR_WORD_INT32 : TR_WORD_FLOAT;
}

bool tr_has_bfloat16_products(void) {
    return tr_isa_in_use->words[TR_WORD_BFLOAT16]->left_type == TR_BFLOAT16;
}

int64_t tr_packed_word_count(tr_word_kind kind, int64_t depth, int64_t columns) {
    return tr_packed_count(tr_word_count(kind, depth) + (kind == TR_WORD_INT8 ? 2 : 0), columns);
}

/* tr_convert, from elements that are `step` apart. */
static void convert_strided(tr_dtype to_type, void *to, tr_dtype from_type, const void *from, int64_t step,
                            int64_t count) {
    if (step == 1) {
        tr_convert(to_type, to, from_type, from, count);
        return;
    }
    const int64_t size = (int64_t)tr_dtype_size(from_type);
    union {
        uint8_t bytes[GATHERED];
        uint16_t halves[GATHERED];
        uint32_t words[GATHERED];
    } near;
    for (int64_t done = 0; done < count; done += GATHERED) {
        const int64_t some = tr_min(GATHERED, count - done);
        const char *next = (const char *)from + done * step * size;
        for (int64_t i = 0; i < some; i++, next += step * size) {
            if (size == 1) memcpy(&near.bytes[i], next, 1);
            if (size == 2) memcpy(&near.halves[i], next, 2);
            if (size == 4) memcpy(&near.words[i], next, 4);
        }
        tr_convert(to_type, (char *)to + done * (int64_t)tr_dtype_size(to_type), from_type, &near, some);
    }
}

/* ---- The right operand ---- */

typedef struct {
    tr_word_kind kind;
    tr_right_operand b;
    uint32_t *packed;
} packing;

/* Some columns of b. */
typedef struct {
    int64_t first, count, width; /* the last is padded */
    uint32_t *words;
} panel;

static panel panel_at(const packing *job, int64_t index) {
    const tr_product_loops *loops = tr_isa_in_use->product;
    const int64_t first = index * loops->panel_width,
                  count = tr_min(loops->panel_width, job->b.columns - first);
    return (panel){first, count, tr_round_to_lanes(count, loops->lanes),
                   job->packed + first * tr_word_count(job->kind, job->b.depth)};
}

/* A block of a panel, with 32 bits for each term: floats, or else int32. It is padded with zeros. */
static void read_block(const tr_right_operand *b, panel part, int64_t term, int64_t terms, void *block) {
    const int64_t offset = part.first * b->stride + term * b->step;
    if (tr_dtype_size(b->dtype) == sizeof(float)) {
        tr_pack_block(tr_isa_in_use->product, (const float *)b->data + offset, b->stride, b->step, terms,
                      part.count, block);
        return;
    }
    if (part.count < part.width) memset(block, 0, (size_t)(terms * part.width) * sizeof(float));
    /* A bfloat16's bits stay as they are, a NaN's too. */
    const tr_dtype dtype = b->dtype == TR_BFLOAT16 ? TR_UINT16 : b->dtype;
    for (int64_t k = 0; k < terms; k++)
        convert_strided(TR_INT32, (int32_t *)block + k * part.width, dtype,
                        (const char *)b->data + (offset + k * b->step) * (int64_t)tr_dtype_size(dtype),
                        b->stride, part.count);
}

/* Sets each column's scale, and its reciprocal. A column that is not finite gets levels of 0 and a NaN scale.
 */
static void choose_scales(const tr_right_operand *b, panel part, float *block, float *scales,
                          float *factors) {
    float largest[WIDEST_PANEL] = {0}, checks[WIDEST_PANEL] = {0};
    for (int64_t term = 0; term < b->depth; term += TERMS_A_BLOCK) {
        const int64_t terms = tr_min(TERMS_A_BLOCK, b->depth - term);
        read_block(b, part, term, terms, block);
        for (const float *row = block; row < block + terms * part.width; row += part.width) {
            for (int64_t j = 0; j < part.width; j++) {
                largest[j] = fabsf(row[j]) > largest[j] ? fabsf(row[j]) : largest[j];
                checks[j] += row[j] * 0;
            }
        }
    }
    const float limit = (float)tr_min(tr_isa_in_use->words[TR_WORD_INT8]->weight_limit, INT8_MAX);
    for (int64_t j = 0; j < part.width; j++) {
        scales[j] = largest[j] / limit + checks[j];
        factors[j] = scales[j] >= FLT_MIN ? 1 / scales[j] : 0;
    }
}

/* Floats become the integers that a word will hold. */
static void narrow_row(tr_word_kind kind, const float *restrict row, const float *factors, int64_t width,
                       int32_t *restrict out) {
    if (kind == TR_WORD_BFLOAT16) {
        uint16_t rounded[WIDEST_PANEL];
        tr_convert(TR_BFLOAT16, rounded, TR_FLOAT, row, width);
        for (int64_t j = 0; j < width; j++) out[j] = rounded[j];
        return;
    }
    for (int64_t j = 0; j < width; j++) {
        const float level = row[j] * factors[j];
        out[j] = (int32_t)(factors[j] == 0 ? 128 : level + 128.5F) - 128;
    }
}

static void pack_panel(const packing *job, panel part, void *block) {
    const int terms_a_word = terms_in(job->kind), bits = 32 / terms_a_word;
    const uint32_t mask = UINT32_MAX >> (32 - bits);
    float scales[WIDEST_PANEL] = {0}, factors[WIDEST_PANEL] = {0};
    uint32_t sums[WIDEST_PANEL] = {0};
    if (job->b.dtype == TR_FLOAT && job->kind == TR_WORD_INT8)
        choose_scales(&job->b, part, block, scales, factors);
    for (int64_t term = 0; term < job->b.depth; term += TERMS_A_BLOCK) {
        const int64_t terms = tr_min(TERMS_A_BLOCK, job->b.depth - term);
        read_block(&job->b, part, term, terms, block);
        for (int64_t k = 0; k < terms; k++) {
            int32_t narrowed[WIDEST_PANEL];
            const int32_t *row = (const int32_t *)block + k * part.width;
            if (job->b.dtype == TR_FLOAT) {
                narrow_row(job->kind, (const float *)block + k * part.width, factors, part.width, narrowed);
                row = narrowed;
            }
            uint32_t *words = part.words + (term + k) / terms_a_word * part.width;
            const int shift = (int)(k % terms_a_word) * bits;
            for (int64_t j = 0; j < part.width; j++) {
                words[j] = (shift ? words[j] : 0) | ((uint32_t)row[j] & mask) << shift;
                sums[j] += (uint32_t)row[j];
            }
        }
    }
    if (job->kind != TR_WORD_INT8) return;
    uint32_t *trailer =
        job->packed + tr_packed_count(tr_word_count(job->kind, job->b.depth), job->b.columns) + part.first;
    memcpy(trailer, scales, (size_t)part.width * sizeof(float));
    memcpy(trailer + tr_packed_count(1, job->b.columns), sums, (size_t)part.width * sizeof(float));
}

static tr_status *pack_panels(void *context, tr_piece piece) {
    for (int64_t i = piece.begin; i < piece.end; i++)
        pack_panel(context, panel_at(context, i), piece.scratch);
    return NULL;
}

static tr_status *unpack_panels(void *context, tr_piece piece) {
    const packing *job = context;
    const int terms_a_word = terms_in(job->kind);
    const int64_t size = (int64_t)tr_dtype_size(job->b.dtype),
                  field = (int64_t)sizeof(uint32_t) / terms_a_word;
    for (int64_t i = piece.begin; i < piece.end; i++) {
        const panel part = panel_at(job, i);
        for (int64_t k = 0; k < job->b.depth; k++) {
            /* An element is the low bytes of its field. */
            const char *from =
                (const char *)(part.words + k / terms_a_word * part.width) + k % terms_a_word * field;
            char *to = (char *)job->b.data + (part.first * job->b.stride + k * job->b.step) * size;
            for (int64_t j = 0; j < part.count; j++)
                memcpy(to + j * job->b.stride * size, from + j * 4, (size_t)size);
        }
    }
    return NULL;
}

static tr_status *for_each_panel(tr_team team, packing job, int64_t block_terms, tr_piece_fn *body) {
    const int64_t width = tr_isa_in_use->product->panel_width;
    return tr_parallel_try(team, tr_ceil_div(job.b.columns, width), job.b.depth * width * 2,
                           block_terms * width * (int64_t)sizeof(float), body, &job);
}

tr_status *tr_pack_words(tr_team team, tr_word_kind kind, const tr_right_operand *b, float *packed) {
    return for_each_panel(team, (packing){kind, *b, (uint32_t *)packed}, TERMS_A_BLOCK, pack_panels);
}

tr_status *tr_unpack_words(tr_team team, tr_word_kind kind, const float *packed, const tr_right_operand *b) {
    return for_each_panel(team, (packing){kind, *b, (uint32_t *)packed}, 0, unpack_panels);
}

/* ---- The left operand ---- */

typedef struct {
    const tr_product *product;
    tr_dtype dtype, left_type;
    int64_t row_words;
    uint32_t *words;
    tr_row_scale *scales;
} conversion;

static void convert_rows(void *context, int64_t begin, int64_t end) {
    const conversion *job = context;
    const tr_product *product = job->product;
    const int64_t depth = product->depth;
    for (int64_t row = begin; row < end; row++) {
        const void *from =
            (const char *)product->a + row * product->a_stride * (int64_t)tr_dtype_size(job->dtype);
        uint8_t *to = (uint8_t *)(job->words + row * job->row_words);
        memset(job->words + (row + 1) * job->row_words - 1, 0, sizeof(uint32_t));
        if (job->dtype == TR_FLOAT && is_byte(job->left_type)) {
            job->scales[row] = tr_isa_in_use->rows->quantize(from, depth, job->left_type, to);
        } else if (job->dtype == TR_FLOAT && job->left_type == TR_BFLOAT16) {
            tr_isa_in_use->rows->round_row(from, depth, (float *)to);
        } else if (is_byte(job->left_type) && job->left_type != job->dtype) {
            convert_strided(job->dtype, to, job->dtype, from, product->a_step, depth);
            for (int64_t k = 0; k < depth; k++) to[k] ^= 0x80;
        } else {
            convert_strided(job->left_type, to, job->dtype, from, product->a_step, depth);
        }
    }
}

/* `room` has space for the rows' words and scales, and for a bias. */
static tr_status *multiply_packed(tr_team team, tr_word_kind kind, conversion *job, const float *packed,
                                  float *room) {
    tr_product product = *job->product;
    job->words = (uint32_t *)room;
    job->scales = (tr_row_scale *)(room + product.rows * job->row_words);
    tr_parallel_for(team, product.rows, product.depth / 2 + 40, convert_rows, job);

    product.depth = tr_word_count(kind, product.depth);
    product.a = room;
    product.a_stride = job->row_words;
    product.a_step = job->row_words / product.depth;
    product.b = packed;
    product.packed = true;
    product.words = kind;
    if (kind != TR_WORD_INT8) return tr_multiply_f32(team, &product);
    const float *scales = packed + tr_packed_count(product.depth, product.columns);
    const int32_t *sums = (const int32_t *)(scales + tr_packed_count(1, product.columns));
    if (job->dtype == TR_FLOAT) {
        product.rescaling = (tr_rescaling){job->scales, scales, sums};
    } else if (job->dtype != job->left_type) {
        /* The rows have moved by 128, into the other type of byte. */
        uint32_t *bias = (uint32_t *)(job->scales + product.rows);
        for (int64_t j = 0; j < product.columns; j++)
            bias[j] = (uint32_t)sums[j] * (uint32_t)(job->dtype == TR_INT8 ? -128 : 128);
        product.finish.bias = (const float *)bias;
    }
    return tr_multiply_f32(team, &product);
}

tr_status *tr_multiply_words(tr_team team, tr_word_kind kind, tr_dtype dtype, const tr_product *product) {
    conversion job = {product, dtype, tr_isa_in_use->words[kind]->left_type};
    job.row_words =
        tr_word_count(kind, product->depth) * terms_in(kind) * (int64_t)tr_dtype_size(job.left_type) / 4;
    const int64_t right = product->packed ? 0 : tr_packed_word_count(kind, product->depth, product->columns);
    tr_tensor *room = NULL;
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(right + product->rows * (job.row_words + 2) + product->columns),
                         &room));
    const tr_right_operand b = {
        dtype, (void *)product->b, product->depth, product->columns, product->b_stride, product->b_step};
    tr_status *status = right ? tr_pack_words(team, kind, &b, room->data) : NULL;
    if (!status)
        status =
            multiply_packed(team, kind, &job, right ? room->data : product->b, (float *)room->data + right);
    tr_tensor_release(room);
    return status;
}
