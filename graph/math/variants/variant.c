#include "graph/math/variants/variant.h"

#define QUOTE_NOW(word) #word
#define QUOTE(word) QUOTE_NOW(word)

const tr_isa VARIANT(tr_isa) = {
    .name = QUOTE(TR_VARIANT),
    .vector = &VARIANT(tr_vector_loops),
    .product = &VARIANT(tr_product_loops),
    .doubles = &VARIANT(tr_double_loops),
    .depthwise = &VARIANT(tr_depthwise_loops),
    .winograd = VARIANT(tr_winograd_loops),
};
