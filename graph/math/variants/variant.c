#include "graph/math/variants/variant.h"

#include "graph/math/variants/dots.h"

#define QUOTE_NOW(word) #word
#define QUOTE(word) QUOTE_NOW(word)

const tr_isa VARIANT(tr_isa) = {
    .name = QUOTE(TR_ISA_NAME),
    .vector = &VARIANT(tr_vector_loops),
    .product = &VARIANT(tr_product_loops),
    .words = {NULL, &VARIANT(tr_bfloat16_loops), &VARIANT(tr_int8_loops), &VARIANT(tr_int16_loops),
              &VARIANT(tr_int32_loops)},
#ifdef HAS_INT8_EXTENSION
    .extensions[TR_WORD_INT8] = &VARIANT(tr_int8_extension),
#endif
#ifdef HAS_BFLOAT16_EXTENSION
    .extensions[TR_WORD_BFLOAT16] = &VARIANT(tr_bfloat16_extension),
#endif
    .rows = &VARIANT(tr_row_loops),
    .doubles = &VARIANT(tr_double_loops),
    .depthwise = &VARIANT(tr_depthwise_loops),
    .winograd = VARIANT(tr_winograd_loops),
};
