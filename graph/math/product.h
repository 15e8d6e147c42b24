/* Matrix products, over any strides. Results do not depend on the team. */
#pragma once

#include "base/dtype.h"
#include "base/parallel.h"
#include "base/shape.h"
#include "base/status.h"
#include "graph/math/tiles.h"

/* Strides and steps count elements. */
typedef struct {
    int64_t a, b, c;
} tr_operand_strides;

/* Many products of one size. A stride of 0 shares an operand among them. */
typedef struct {
    int rank;
    int64_t sizes[TR_MAX_RANK];
    tr_operand_strides strides[TR_MAX_RANK];
    int64_t bias_stride; /* along the last axis */
} tr_product_batch;

enum {
    TR_PATCH_AXES = 4,
    /* Up to this depth, a packed product of several rows sums its terms in order, however it is laid out. */
    TR_UNCUT_DEPTH = 512,
};

/* A left operand that is scattered over an image. Its rows count through these axes, the last fastest, and
 * its depth is a sequence of runs. */
typedef struct {
    int64_t sizes[TR_PATCH_AXES], strides[TR_PATCH_AXES];
    const int64_t *segments; /* where in a row each run starts */
    int64_t segment_depth;
} tr_patches;

/* c[row, column] = the sum over depth of a[row, k] * b[k, column]. The columns of c are adjacent. */
typedef struct {
    int64_t rows, columns, depth;
    const void *a, *b;
    void *c;
    int64_t a_stride, a_step; /* from row to row, and along the depth */
    int64_t b_stride, b_step; /* from column to column, and along the depth */
    int64_t c_stride;
    const tr_product_batch *batch; /* or NULL */

    /* For tr_multiply_f32 and tr_multiply_words only. */
    bool packed;               /* b is from tr_pack_f32 or tr_pack_words, and has no strides */
    const tr_patches *patches; /* in place of a_stride, or NULL */
    tr_finish finish;
    /* For tr_multiply_f32 only: a and the packed b are words of this kind, and the depth counts b's. */
    tr_word_kind words;
    tr_rescaling rescaling;
} tr_product;

/* All products fail only for want of memory. */
tr_status *tr_multiply_f32(tr_team team, const tr_product *product);
/* For float32, float64, complex64 and complex128, and for int32 and int64, which wrap. With a depth above 0,
 * also for bfloat16, whose c is float32, and for int8, uint8 and int16, whose c is int32. */
tr_status *tr_multiply(tr_team team, tr_dtype dtype, const tr_product *product);

/* The count of floats in a packed right operand; its layout is the instruction set's own. */
int64_t tr_packed_count(int64_t depth, int64_t columns);
void tr_pack_f32(tr_team team, const float *b, int64_t b_stride, int64_t b_step, int64_t depth,
                 int64_t columns, float *packed);
/* The way back. One of `b_stride` and `b_step` is 1. */
void tr_unpack_f32(tr_team team, const float *packed, int64_t b_stride, int64_t b_step, int64_t depth,
                   int64_t columns, float *b);

/* Finishes `count` sums that were made elsewhere, in rows of `columns`. */
void tr_finish_sums(const tr_finish *finish, const float *sums, float *result, int64_t count,
                    int64_t columns);

int64_t tr_product_batch_count(const tr_product_batch *batch);
/* Where the operands of one of the products start. */
tr_operand_strides tr_product_batch_offsets(const tr_product_batch *batch, int64_t index);
