/* Products whose terms are narrower than float32, or are integers. See tr_word_kind. */
#pragma once

#include "graph/math/product.h"

/* A right operand as it is before packing. */
typedef struct {
    tr_dtype dtype;
    void *data;
    int64_t depth, columns;
    int64_t stride, step; /* from column to column, and along the depth */
} tr_right_operand;

/* The fastest words that multiply two types exactly, or TR_WORD_FLOAT if none do. */
tr_word_kind tr_exact_words(tr_dtype a, tr_dtype b);
/* Whether this CPU multiplies pairs of bfloat16 faster than float32. */
bool tr_has_bfloat16_products(void);
/* The words that hold so many terms. */
int64_t tr_word_count(tr_word_kind kind, int64_t terms);

/* These are for any kind but TR_WORD_FLOAT. The count is of words. */
int64_t tr_packed_word_count(tr_word_kind kind, int64_t depth, int64_t columns);
/* float32 is rounded to TR_WORD_BFLOAT16, or quantised to TR_WORD_INT8 by column. Other types must fit. */
tr_status *tr_pack_words(tr_team team, tr_word_kind kind, const tr_right_operand *b, float *packed);
/* The way back, for all but float32. */
tr_status *tr_unpack_words(tr_team team, tr_word_kind kind, const float *packed, const tr_right_operand *b);

/* One product, with no batch or patches, whose a has elements of `dtype`. So has b, unless it is packed. With
 * TR_WORD_INT8, rows of float32 are quantised each by itself. The terms of a float32 row are adjacent. c is
 * int32 if a holds integers, and else float32. */
tr_status *tr_multiply_words(tr_team team, tr_word_kind kind, tr_dtype dtype, const tr_product *product);
