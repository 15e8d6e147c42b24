/* In the gradient of MaxPool(Relu(x)), only maxima get anything, and the pooled tensor tells which of those
 * were positive. So ReluGrad can work on the small tensor, before MaxPoolGrad spreads it. */
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"

#include <string.h>

static bool is_gate(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_RELU_GRADIENT &&
           tr_role_of(node->inputs[0].node) == TR_ROLE_MAX_POOL_GRADIENT;
}

static bool have_same_windows(const tr_node *pool, const tr_node *spread) {
    static const char *const lists[] = {"ksize", "strides", "explicit_paddings"};
    for (size_t i = 0; i < TR_COUNT(lists); i++) {
        const tr_attr *a = tr_attr_list(pool, lists[i], TR_ATTR_INT),
                      *b = tr_attr_list(spread, lists[i], TR_ATTR_INT);
        if (a->count != b->count ||
            (a->count && memcmp(a->ints, b->ints, (size_t)a->count * sizeof(int64_t)) != 0))
            return false;
    }
    return tr_streq(tr_attr_string(pool, "padding"), tr_attr_string(spread, "padding")) &&
           tr_streq(tr_attr_string(pool, "data_format"), tr_attr_string(spread, "data_format"));
}

static void move_gates(tr_fusion *self) {
    for (int id = 0; id < self->count; id++) {
        tr_node *gate = self->nodes[id];
        if (!is_gate(gate) || gate->control_count) continue;
        tr_node *spread = gate->inputs[0].node;
        const tr_node *pool = spread->inputs[1].node;
        if (tr_next_in_line(self, spread) != gate || tr_role_of(pool) != TR_ROLE_MAX_POOL ||
            !have_same_windows(pool, spread) || !tr_same_port(pool->inputs[0], gate->inputs[1]) ||
            !tr_same_port(spread->inputs[0], gate->inputs[1]))
            continue;
        const tr_port pooled[] = {spread->inputs[2], spread->inputs[1]};
        spread->inputs[2] = tr_out(tr_add_simple(self->draft, gate, NULL, "ReluGrad", pooled, 2, NULL, 0), 0);
        tr_replace(self->draft, gate, spread);
    }
}

tr_status *tr_gate_before_spreading(tr_draft *draft) {
    return tr_run_fusion(draft, is_gate, move_gates);
}
