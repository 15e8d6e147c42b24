#include "graph/plan/writers.h"

#include "graph/ir/function.h"
#include "graph/passes/variables.h"

typedef struct {
    const tr_graph *library;
    tr_table seen;                   /* the functions that have been pending, by name */
    TR_VEC(const tr_func *) pending; /* they point into the draft, or into `bodies` */
    TR_VEC(tr_instance) bodies;
} search;

/* What an executor holds dies with its step, and a file is no state of ours. */
static bool writes(const tr_node *node) {
    if (!node->op || !tr_op_has_effects(node->op) || node->op->site == TR_IN_EXECUTOR) return false;
    return node->op->site != TR_ON_FILES || (node->input_count && tr_is_handle_type(node->input_types[0]));
}

static bool writes_or_calls(search *self, const tr_node *node) {
    for (const tr_attr *attr = node->attrs.items; attr < node->attrs.items + node->attrs.count; attr++)
        for (int i = 0; attr->kind == TR_ATTR_FUNC && i < attr->count; i++)
            if (!tr_table_put(&self->seen, tr_bytes_of(attr->funcs[i].name), self))
                tr_vec_push(&self->pending, &attr->funcs[i]);
    return writes(node);
}

/* A function that cannot be instantiated cannot run either. */
static bool reaches_writer(search *self, const tr_node *node) {
    bool found = writes_or_calls(self, node);
    while (!found && self->pending.count) {
        tr_instance body;
        tr_status *status =
            tr_function_instantiate(self->library, self->pending.items[--self->pending.count], &body);
        if (!status) tr_vec_push(&self->bodies, body);
        for (int id = 0; !status && !found && id < body.graph->nodes.count; id++)
            found = writes_or_calls(self, body.graph->nodes.items[id]);
        tr_status_free(status);
    }
    return found;
}

const tr_node *tr_find_writer(const tr_draft *draft) {
    search self = {draft->library};
    const tr_node *writer = NULL;
    for (int id = 0; !writer && id < draft->graph->nodes.count; id++)
        if (reaches_writer(&self, tr_walk_to(&draft->graph->nodes, id)))
            writer = draft->graph->nodes.items[id];
    for (int i = 0; i < self.bodies.count; i++) tr_instance_free(&self.bodies.items[i]);
    tr_vec_free(&self.bodies);
    tr_vec_free(&self.pending);
    tr_table_free(&self.seen);
    return writer;
}
