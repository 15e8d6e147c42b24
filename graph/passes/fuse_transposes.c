/* Lets a product read and write through the transposes around it, as attention has them. */
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"

/* One that leaves the last axis one of a matrix's two, so that rows stay contiguous. */
static bool is_cheap_transpose(const tr_node *node) {
    const tr_tensor *perm = tr_constant_order(node);
    if (!perm) return false;
    const int64_t last = perm->count - 1;
    return tr_int_at(perm, last) == last || tr_int_at(perm, last - 1) == last;
}

static bool is_product(const tr_node *node) {
    return (tr_role_of(node) == TR_ROLE_MATRIX_PRODUCT || tr_role_of(node) == TR_ROLE_BATCH_PRODUCT) &&
           node->output_types[0] == TR_FLOAT;
}

static void turn_products(tr_fusion *self) {
    for (int id = 0; id < self->count; id++) {
        tr_node *product = self->nodes[id], *members[4];
        /* Frozen weights gain more from being packed. */
        if (!is_product(product) || self->frozen[product->inputs[1].node->id]) continue;
        int count = 0;
        for (int i = 0; i < 2; i++) {
            tr_node *source = product->inputs[i].node;
            if (is_cheap_transpose(source) && tr_is_fusible(self, source) && tr_next_in_line(self, source))
                members[count++] = source;
        }
        members[count++] = product;
        tr_node *next = tr_next_in_line(self, product);
        const tr_tensor *perm =
            next && is_cheap_transpose(next) ? tr_const_value(next->inputs[1].node) : NULL;
        if (perm && tr_int_at(perm, perm->count - 1) >= perm->count - 2) members[count++] = next;
        if (count > 1) tr_fuse(self, "_TurnedProduct", members, count, (tr_fused_extras){0});
    }
}

tr_status *tr_fuse_transposes(tr_draft *draft) {
    return tr_run_fusion(draft, is_cheap_transpose, turn_products);
}
