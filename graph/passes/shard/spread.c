/* Follows the cut axes from the weights through a draft, and chooses the weights' layouts on the way: a
 * product is cut by its columns, unless what it multiplies comes in pieces already, and a table by its rows.
 */
#include "graph/passes/shard/spread.h"

#include "base/tuning.h"
#include "graph/ops/roles.h"
#include "graph/passes/variables.h"

/* ---- Layouts ---- */

static void clear_sharding(tr_object *object) {
    tr_sharding *self = (tr_sharding *)object;
    tr_vec_free(&self->workers);
    tr_table_free(&self->layouts);
    tr_table_free(&self->pinned);
    tr_arena_free(&self->arena);
}

tr_sharding *tr_sharding_new(void) {
    static const tr_class sharding_class = {"sharding", sizeof(tr_sharding), clear_sharding};
    return tr_object_new(&sharding_class);
}

tr_weight_layout *tr_sharding_add(tr_sharding *self, const char *name) {
    tr_weight_layout *layout = tr_arena_copy(&self->arena, &(tr_weight_layout){TR_UNDECIDED}, sizeof *layout);
    tr_table_put(&self->layouts, tr_bytes_of(tr_arena_strdup(&self->arena, name)), layout);
    return layout;
}

static tr_weight_layout *layout_of(const tr_sharding *self, const tr_node *weight) {
    return tr_is_variable(weight) || tr_const_value(weight) ? tr_table_find(&self->layouts, weight->name)
                                                            : NULL;
}

bool tr_is_sharded(const tr_sharding *self, const tr_node *weight) {
    const tr_weight_layout *layout = self ? layout_of(self, weight) : NULL;
    return layout && layout->kind >= TR_COPIED;
}

const tr_shape *tr_spread_shape(const tr_spread *self, tr_port port) {
    while (tr_port_type(port) == TR_RESOURCE && port.node->input_count) port = port.node->inputs[0];
    return tr_is_variable(port.node) ? tr_attr_shape(port.node, "shape") : tr_infer_shape(self->shapes, port);
}

/* Whole heads of attention, and whole panels of a product, where the size allows. */
static tr_cut even_cut(const tr_spread *self, int axis, int64_t size) {
    int64_t unit = TR_SHARD_UNIT;
    while (unit > 1 && (size % unit || size / unit < self->workers ||
                        (size / unit % self->workers && size / unit < 2 * self->workers)))
        unit /= 2;
    int64_t *bounds = tr_arena_array(&self->draft->scratch, (size_t)self->workers + 1, sizeof *bounds);
    for (int i = 0; i <= self->workers; i++) bounds[i] = size / unit * i / self->workers * unit;
    return (tr_cut){axis, bounds};
}

static bool can_cut(const tr_spread *self, const tr_shape *shape, int axis) {
    return axis && shape->rank >= -axis && tr_size_at(shape, axis) >= self->workers;
}

static int64_t bytes_of(const tr_spread *self, tr_port port) {
    const tr_dtype dtype = tr_port_type(port) == TR_RESOURCE ? TR_FLOAT : tr_port_type(port);
    return tr_shape_count(tr_spread_shape(self, port)) * (int64_t)tr_dtype_size(dtype);
}

static void apply_layout(const tr_spread *self, tr_port port, tr_weight_layout *layout) {
    tr_spread_node *about = &self->nodes[port.node->id];
    const tr_shape *shape = tr_spread_shape(self, port);
    about->open = self->choosing && layout->kind == TR_UNDECIDED ? layout : NULL;
    about->is_weight =
        layout->kind == TR_COPIED || (layout->kind == TR_CUT && can_cut(self, shape, layout->axis));
    about->kind = about->is_weight ? TR_ON_EACH : TR_ALONE;
    if (about->is_weight && layout->kind == TR_CUT)
        about->cut = even_cut(self, layout->axis, tr_size_at(shape, layout->axis));
}

/* ---- Choosing ---- */

static tr_spread_node *source_of(const tr_spread *self, const tr_node *node, int input) {
    return &self->nodes[node->inputs[input].node->id];
}

static bool takes_rows(const tr_node *node) {
    if (tr_role_of(node) != TR_ROLE_GATHER || tr_attr_int(node, "batch_dims")) return false;
    const tr_tensor *axis = node->input_count > 2 ? tr_const_value(node->inputs[2].node) : NULL;
    return node->input_count == 2 || (axis && axis->count == 1 && tr_int_at(axis, 0) == 0);
}

/* Narrower numbers would round each worker's term. */
static bool follow(const tr_spread *self, const tr_node *node, int input, int axis, tr_axis_path *out) {
    return tr_follow_axis(self, node, input, axis, out) &&
           (out->output || node->output_types[0] == TR_FLOAT || node->output_types[0] == TR_DOUBLE);
}

/* The axis that suits a node which uses the weight, or 0. */
static int choose_axis(const tr_spread *self, const tr_node *node, int input) {
    const tr_shape *shape = tr_spread_shape(self, node->inputs[input]);
    if (!input && takes_rows(node)) return -shape->rank;
    if (!(node->op->flags & TR_OP_MULTIPLIES) || node->input_count != 2) return 0;
    tr_axis_path path;
    const tr_cut other = source_of(self, node, 1 - input)->cut;
    if (other.axis && follow(self, node, 1 - input, other.axis, &path) && path.inputs[input])
        return path.inputs[input];
    for (int axis = -shape->rank; axis < 0; axis++)
        if (can_cut(self, shape, axis) && follow(self, node, input, axis, &path) && path.output) return axis;
    return 0;
}

static void choose_layout(const tr_spread *self, const tr_node *node, int input) {
    const tr_port port = node->inputs[input];
    tr_weight_layout *layout = source_of(self, node, input)->open;
    if (layout->kind == TR_UNDECIDED) {
        const int64_t bytes = bytes_of(self, port);
        const int axis = choose_axis(self, node, input);
        /* A loop would pay for the crossings in every iteration. */
        const int64_t least = tr_max(self->sharding->least_bytes, node->frame ? TR_LARGE_WEIGHT_BYTES : 0);
        if (bytes >= least && can_cut(self, tr_spread_shape(self, port), axis))
            *layout = (tr_weight_layout){TR_CUT, axis};
        else
            layout->kind = self->sharding->by_layers && !node->frame && bytes < TR_MOST_COPIED_WEIGHT_BYTES
                               ? TR_COPIED
                               : TR_KEPT_WHOLE;
    }
    apply_layout(self, port, layout);
}

/* ---- Following ---- */

/* A variable's pieces are only ever read, assigned whole, or looked up by rows. */
static tr_status *use_variable(const tr_spread *self, const tr_node *node, tr_spread_node *about) {
    const tr_cut cut = source_of(self, node, 0)->cut;
    const tr_role role = tr_role_of(node);
    *about = (tr_spread_node){TR_ON_EACH, {{cut.axis}}, cut.bounds};
    if (role == TR_ROLE_READ || (node->op->flags & TR_OP_IS_IDENTITY)) {
        about->cut = cut;
        about->is_weight = true;
    } else if (role == TR_ROLE_ASSIGN) {
        about->path.inputs[1] = cut.axis;
    } else if (takes_rows(node)) {
        if (cut.axis == -tr_spread_shape(self, node->inputs[0])->rank && cut.axis)
            about->kind = TR_BY_ROWS;
        else
            about->cut = cut;
    } else if (role != TR_ROLE_TOUCH) {
        return tr_error(TR_UNIMPLEMENTED,
                        "it cannot use '%s', which was sharded before the graph had this node",
                        node->inputs[0].node->name);
    }
    return NULL;
}

static bool follow_cut(const tr_spread *self, const tr_node *node, int input, tr_spread_node *about) {
    const tr_cut cut = source_of(self, node, input)->cut;
    const tr_shape *given = tr_spread_shape(self, tr_out((tr_node *)node, 0));
    *about = (tr_spread_node){TR_ON_EACH, {{cut.axis}}, cut.bounds};
    if (!input && takes_rows(node) && cut.axis == -tr_spread_shape(self, node->inputs[0])->rank) {
        about->kind = TR_BY_ROWS;
        return true;
    }
    if (!input && tr_role_of(node) == TR_ROLE_RESHAPE) {
        about->kind = node->op->flags & TR_OP_IS_GIVEN_SHAPE ? TR_RESHAPED : TR_ON_EACH;
        return tr_follow_reshape(self, node, cut, &about->cut) &&
               (about->kind == TR_RESHAPED || tr_size_at(given, about->cut.axis) > 2 * self->workers);
    }
    if (tr_role_of(node) == TR_ROLE_SHAPE) {
        about->kind = TR_MEASURED;
        return node->input_count == 1 && given->rank == 1 && given->dims[0] >= -cut.axis;
    }
    if (!follow(self, node, input, cut.axis, &about->path)) return false;
    about->cut = (tr_cut){about->path.output, cut.bounds};
    if (about->path.output) return true;
    about->kind = TR_SUMMED;
    /* With more than two workers it is cheaper for each to sum a piece, and to join those when needed. */
    if (self->sharding->by_layers && self->workers > 2 && can_cut(self, given, -1))
        about->cut = even_cut(self, -1, tr_size_at(given, -1));
    return true;
}

static bool may_spread(const tr_spread *self, const tr_node *node, const tr_uses *uses) {
    if (!tr_is_pure(node) || tr_flow_of(node) != TR_FLOW_NONE ||
        tr_table_find(&self->sharding->pinned, node->name))
        return false;
    for (int at = uses->first[node->id]; at < uses->first[node->id + 1]; at++)
        if (uses->items[at].output > 0) return false;
    return node->output_count && tr_dtype_is_plain(node->output_types[0]);
}

/* A weight's pieces cannot be moved cheaply, so they come first. */
static void spread_pure(const tr_spread *self, const tr_node *node, tr_spread_node *about) {
    bool is_weight = true, has_spread_input = false, found = false;
    for (int round = 0; round < (self->sharding->by_layers ? 2 : 1); round++) {
        for (int i = 0; !found && i < node->input_count && i < TR_MOST_CUT_INPUTS; i++) {
            const tr_spread_node *source = source_of(self, node, i);
            found = source->cut.axis && source->is_weight == !round && follow_cut(self, node, i, about);
        }
    }
    for (int i = 0; i < node->input_count; i++) {
        has_spread_input |= source_of(self, node, i)->kind != TR_ALONE;
        is_weight &= source_of(self, node, i)->is_weight || tr_const_value(node->inputs[i].node);
    }
    if (!found)
        *about = (tr_spread_node){self->sharding->by_layers && has_spread_input ? TR_ON_EACH : TR_ALONE};
    about->is_weight = is_weight && about->kind != TR_ALONE && about->kind != TR_SUMMED;
}

static tr_status *spread_node(const tr_spread *self, tr_node *node, const tr_uses *uses) {
    tr_spread_node *about = &self->nodes[node->id];
    const tr_tensor *constant = tr_const_value(node);
    tr_weight_layout *layout = layout_of(self->sharding, node);
    if (!layout && self->choosing && constant &&
        (int64_t)tr_tensor_bytes(constant) >= self->sharding->least_bytes &&
        tr_dtype_is_plain(constant->dtype) && !tr_table_find(&self->sharding->pinned, node->name))
        layout = tr_sharding_add(self->choosing, node->name);
    if (layout) apply_layout(self, tr_out(node, 0), layout);
    if (!node->input_count) {
        /* So that what waits for a layer's reads need not hear of each from every worker. */
        for (int i = 0; tr_role_of(node) == TR_ROLE_NO_OP && i < node->control_count; i++)
            if (self->nodes[node->controls[i]->id].kind != TR_ALONE) about->kind = TR_ON_EACH;
        return NULL;
    }
    if (source_of(self, node, 0)->open && tr_keeps_elements(self, node)) {
        about->open = source_of(self, node, 0)->open;
        return NULL;
    }
    for (int i = 0; i < node->input_count; i++)
        if (source_of(self, node, i)->open) choose_layout(self, node, i);
    for (int i = 0; i < node->input_count; i++)
        if (node->input_types[i] == TR_RESOURCE && source_of(self, node, i)->kind != TR_ALONE)
            return i ? tr_error(TR_UNIMPLEMENTED, "it cannot take a sharded variable")
                     : use_variable(self, node, about);
    if (may_spread(self, node, uses)) spread_pure(self, node, about);
    return NULL;
}

tr_status *tr_spread_draft(tr_draft *draft, const tr_sharding *sharding, tr_sharding *choosing,
                           tr_spread *out) {
    const tr_nodes *nodes = &draft->graph->nodes;
    *out = (tr_spread){draft,
                       sharding,
                       choosing,
                       sharding->workers.count,
                       nodes->count,
                       tr_inference_new(draft->library),
                       tr_arena_array(&draft->scratch, (size_t)nodes->count, sizeof(tr_spread_node))};
    tr_uses uses = tr_uses_of(draft->graph);
    tr_status *status = NULL;
    for (int id = 0; !status && id < nodes->count; id++)
        status = tr_node_blame(nodes->items[id], spread_node(out, tr_walk_to(nodes, id), &uses));
    tr_uses_free(&uses);
    return status;
}

void tr_choose_layouts(tr_draft *draft, tr_sharding *sharding) {
    tr_spread spread;
    tr_status_free(tr_spread_draft(draft, sharding, sharding, &spread));
    tr_inference_free(spread.shapes);
}
