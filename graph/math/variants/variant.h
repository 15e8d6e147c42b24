/* What the files of one variant give each other. */
#pragma once

#include "base/memory.h"
#include "graph/math/isa.h"
#include "graph/math/prefetch.h"
#include "graph/math/variants/lanes.h"

extern const tr_vector_loops VARIANT(tr_vector_loops);
extern const tr_product_loops VARIANT(tr_product_loops);
extern const tr_strip_loops VARIANT(tr_strip_loops);
extern const tr_word_loops VARIANT(tr_bfloat16_loops), VARIANT(tr_int8_loops), VARIANT(tr_int16_loops),
    VARIANT(tr_int32_loops), VARIANT(tr_int8_extension), VARIANT(tr_bfloat16_extension);
extern const tr_row_loops VARIANT(tr_row_loops);
extern const tr_double_loops VARIANT(tr_double_loops);
extern const tr_depthwise_loops VARIANT(tr_depthwise_loops);
extern const tr_winograd_loops VARIANT(tr_winograd_loops)[TR_WINOGRAD_KINDS];

void VARIANT(tr_convolve_wide_depthwise)(const tr_depthwise_run *given);
void VARIANT(tr_convolve_narrow_groups)(const tr_depthwise_run *given);
