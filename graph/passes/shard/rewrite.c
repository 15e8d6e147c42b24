/* Replaces the nodes that are spread by a copy on each worker, and joins or cuts what passes between them. */
#include "base/convert.h"
#include "graph/ops/array/region.h"
#include "graph/ops/roles.h"
#include "graph/passes/shard/spread.h"
#include "graph/passes/variables.h"

typedef struct {
    tr_node **copies; /* by worker; NULL for a node that is alone */
    tr_port indices;  /* of a gather by rows, as the draft had them */
    tr_port *pieces;  /* by worker: those of a sum, once they are wanted */
    tr_port *wholes;  /* by device, once they are wanted */
    tr_node *done;    /* waits for all the copies */
} spread_copies;

typedef struct {
    tr_spread spread;
    tr_draft *draft;
    spread_copies *made; /* by id */
} rewriter;

/* ---- Small nodes ---- */

/* To make nodes like: it has the device, and the frame of the node's outputs. */
static const tr_node *like_on(const rewriter *self, const tr_node *node, int device) {
    tr_node *like = tr_arena_copy(&self->draft->scratch, node, sizeof *node);
    like->placed = self->draft->options.devices->entries[device].name;
    like->frame = tr_output_frame(node);
    return like;
}

static int device_of(const rewriter *self, int worker) {
    return self->spread.sharding->workers.items[worker];
}

/* -1 for a device that is none of theirs. */
static int worker_on(const rewriter *self, int device) {
    int worker = self->spread.workers - 1;
    while (worker >= 0 && device_of(self, worker) != device) worker--;
    return worker;
}

tr_port tr_add_integers(tr_draft *draft, const tr_node *like, tr_dtype dtype, const tr_shape *shape,
                        const int64_t *values) {
    tr_tensor *tensor = NULL;
    draft->failure = tr_status_first(draft->failure, tr_tensor_new(dtype, shape, &tensor));
    if (tensor) tr_convert(dtype, tensor->data, TR_INT64, values, tensor->count);
    return tr_out(tr_add_const(draft, like, tensor ? tensor : tr_scalar_int(dtype, 0)), 0);
}

static tr_attr bounds_attr(const tr_spread *self, const int64_t *bounds) {
    return tr_make_list_attr(&self->draft->graph->arena, "bounds", TR_ATTR_INT, bounds, self->workers + 1);
}

tr_port tr_add_cut(const tr_spread *self, const tr_node *like, tr_port whole, tr_cut cut, int worker,
                   bool broadcasts) {
    tr_arena *arena = &self->draft->graph->arena;
    const tr_attr attrs[] = {bounds_attr(self, cut.bounds), tr_make_int_attr(arena, "piece", worker),
                             tr_make_int_attr(arena, "axis", cut.axis),
                             tr_make_bool_attr(arena, "broadcasts", broadcasts)};
    return tr_out(tr_add_simple(self->draft, like, "piece", "_Cut", &whole, 1, attrs, TR_COUNT(attrs)), 0);
}

/* ---- Values ---- */

static tr_port whole_of(const rewriter *self, tr_port port, int device);

static tr_port *room_for_ports(const rewriter *self, int count) {
    return tr_arena_array(&self->draft->scratch, (size_t)count, sizeof(tr_port));
}

/* All workers add the terms in the same order, so they agree to the last bit. With `worker` -1, all of it. */
static tr_port add_sum(const rewriter *self, tr_node *node, int device, int worker) {
    const tr_spread *spread = &self->spread;
    tr_port *terms = room_for_ports(self, spread->workers);
    for (int i = 0; i < spread->workers; i++) {
        tr_node *copy = self->made[node->id].copies[i];
        terms[i] = tr_out(copy, 0);
        if (worker >= 0)
            terms[i] = tr_add_cut(spread, copy, terms[i], spread->nodes[node->id].cut, worker, false);
    }
    const char *op_name = spread->workers == 2 ? "AddV2" : "AddN"; /* the first fuses with what follows */
    return tr_out(tr_add_simple(self->draft, like_on(self, node, device), "sum", op_name, terms,
                                spread->workers, NULL, 0),
                  0);
}

static tr_port own_piece(const rewriter *self, tr_node *node, int worker) {
    spread_copies *made = &self->made[node->id];
    if (self->spread.nodes[node->id].kind != TR_SUMMED) return tr_out(made->copies[worker], 0);
    if (!made->pieces) made->pieces = room_for_ports(self, self->spread.workers);
    if (!made->pieces[worker].node)
        made->pieces[worker] = add_sum(self, node, device_of(self, worker), worker);
    return made->pieces[worker];
}

static tr_port join(const rewriter *self, tr_node *node, int device) {
    const tr_spread_node *about = &self->spread.nodes[node->id];
    const int count = self->spread.workers;
    if (about->kind == TR_SUMMED && !about->cut.axis) return add_sum(self, node, device, -1);
    const tr_node *like = like_on(self, node, device);
    tr_port *inputs = room_for_ports(self, count + 1);
    for (int i = 0; i < count; i++) inputs[i] = own_piece(self, node, i);
    if (about->kind == TR_BY_ROWS) {
        const tr_attr bounds = bounds_attr(&self->spread, about->bounds);
        inputs[count] = whole_of(self, self->made[node->id].indices, device);
        return tr_out(tr_add_simple(self->draft, like, "rows", "_JoinRows", inputs, count + 1, &bounds, 1),
                      0);
    }
    inputs[count] = tr_add_integers(self->draft, like, TR_INT32, &TR_SCALAR, &(int64_t){about->cut.axis});
    return tr_out(tr_add_simple(self->draft, like, "whole", "ConcatV2", inputs, count + 1, NULL, 0), 0);
}

static tr_port whole_of(const rewriter *self, tr_port port, int device) {
    spread_copies *made = &self->made[port.node->id];
    const tr_spread_node *about = &self->spread.nodes[port.node->id];
    if (!made->copies) return port;
    if (!about->cut.axis && about->kind != TR_SUMMED && about->kind != TR_BY_ROWS)
        return tr_out(made->copies[tr_max(worker_on(self, device), 0)], port.index);
    if (!made->wholes) made->wholes = room_for_ports(self, self->draft->options.devices->count);
    if (!made->wholes[device].node) made->wholes[device] = join(self, port.node, device);
    return made->wholes[device];
}

static tr_port piece_of(const rewriter *self, tr_port port, tr_cut cut, int worker, bool broadcasts) {
    const int device = device_of(self, worker);
    if (!cut.axis) return whole_of(self, port, device);
    if (self->made[port.node->id].copies &&
        tr_same_cut(&self->spread, cut, self->spread.nodes[port.node->id].cut))
        return own_piece(self, port.node, worker);
    const tr_shape *shape = tr_spread_shape(&self->spread, port);
    const tr_port whole = whole_of(self, port, device);
    /* Only a constant's or a weight's shape is sure to be as inferred. */
    const bool is_sure = tr_const_value(port.node) || self->spread.nodes[port.node->id].is_weight;
    if (broadcasts && is_sure && shape->rank >= 0 &&
        (shape->rank < -cut.axis || tr_size_at(shape, cut.axis) == 1))
        return whole;
    /* It is cut where it is, so that only the piece travels. */
    const tr_node *like = tr_is_free_const(whole.node) ? like_on(self, port.node, device) : whole.node;
    like = like_on(self, port.node, tr_device_set_index(self->draft->options.devices, like->placed));
    return tr_add_cut(&self->spread, like, whole, cut, worker, broadcasts);
}

/* ---- Order ---- */

static tr_node *done_of(const rewriter *self, tr_node *node) {
    spread_copies *made = &self->made[node->id];
    if (made->copies && !made->done)
        made->done = tr_add_no_op(self->draft, made->copies[0], "done", made->copies, self->spread.workers);
    return made->copies ? made->done : node;
}

/* A worker's reads are ordered among themselves. A write must have been done on all of them. */
static tr_node *control_for(const rewriter *self, tr_node *control, int worker) {
    tr_node **copies = self->made[control->id].copies;
    return copies && !tr_op_has_effects(control->op) ? copies[worker] : done_of(self, control);
}

/* ---- Copies ---- */

static void resize_variable(const rewriter *self, tr_node *copy, tr_cut cut, int worker) {
    tr_arena *arena = &self->draft->graph->arena;
    tr_shape shape = *tr_attr_shape(copy, "shape");
    shape.dims[shape.rank + cut.axis] = cut.bounds[worker + 1] - cut.bounds[worker];
    tr_attrs_set(arena, &copy->attrs, tr_make_attr(arena, "shape", TR_ATTR_SHAPE, &shape));
}

static tr_node *cut_constant(const rewriter *self, const tr_node *copy, tr_cut cut, int worker) {
    const tr_tensor *whole = tr_const_value(copy);
    tr_tensor *piece = NULL;
    tr_status *status = tr_take_piece(self->draft->options.team, whole, whole->shape.rank + cut.axis,
                                      cut.bounds[worker], cut.bounds[worker + 1], &piece);
    self->draft->failure = tr_status_first(self->draft->failure, status);
    tr_node *constant = tr_add_const(self->draft, copy, status ? tr_tensor_retain(whole) : piece);
    constant->frame = copy->frame;
    tr_add_controls(self->draft, constant, copy->controls, copy->control_count);
    return constant;
}

/* The shape that it is given, but for the size of the axis that is cut. */
static void resize_reshape(const rewriter *self, const tr_node *node, tr_node *copy, tr_cut cut, int worker) {
    const int rank = tr_spread_shape(&self->spread, tr_out((tr_node *)node, 0))->rank;
    const tr_tensor *given = tr_const_value(node->inputs[1].node);
    int64_t sizes[TR_MAX_RANK], is_cut[TR_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        is_cut[i] = i == rank + cut.axis;
        sizes[i] = is_cut[i] ? cut.bounds[worker + 1] - cut.bounds[worker] : given ? tr_int_at(given, i) : 0;
    }
    const tr_port resized = tr_add_integers(self->draft, copy, node->input_types[1], &TR_SHAPE(rank), sizes);
    if (given) {
        tr_add_controls(self->draft, copy, node->inputs[1].node->controls,
                        node->inputs[1].node->control_count);
        copy->inputs[1] = resized;
        return;
    }
    const tr_port choice[] = {tr_add_integers(self->draft, copy, TR_BOOL, &TR_SHAPE(rank), is_cut), resized,
                              copy->inputs[1]};
    copy->inputs[1] = tr_out(tr_add_simple(self->draft, copy, "shape", "SelectV2", choice, 3, NULL, 0), 0);
}

static tr_node *complete_shape(const rewriter *self, const tr_node *node, tr_node *copy, int worker) {
    const tr_spread_node *about = &self->spread.nodes[node->id];
    const tr_shape *shape = tr_spread_shape(&self->spread, tr_out((tr_node *)node, 0));
    int64_t lacking[TR_MAX_RANK] = {0};
    lacking[shape->dims[0] + about->path.inputs[0]] =
        about->bounds[self->spread.workers] - (about->bounds[worker + 1] - about->bounds[worker]);
    const tr_port terms[] = {tr_out(copy, 0),
                             tr_add_integers(self->draft, copy, node->output_types[0], shape, lacking)};
    return tr_add_simple(self->draft, copy, "whole", "AddV2", terms, 2, NULL, 0);
}

static tr_port own_rows(const rewriter *self, tr_node *copy, const int64_t *bounds, int worker) {
    const tr_attr attrs[] = {bounds_attr(&self->spread, bounds),
                             tr_make_int_attr(&self->draft->graph->arena, "piece", worker)};
    return tr_out(tr_add_simple(self->draft, copy, "rows", "_OwnRows", &copy->inputs[1], 1, attrs, 2), 0);
}

static tr_node *add_copy(const rewriter *self, const tr_node *node, int worker) {
    const tr_spread_node *about = &self->spread.nodes[node->id];
    tr_node *copy = tr_graph_add_copy(self->draft->graph, node);
    copy->placed = self->draft->options.devices->entries[device_of(self, worker)].name;
    for (int i = 0; i < node->control_count; i++)
        copy->controls[i] = control_for(self, node->controls[i], worker);
    for (int i = 0; i < node->input_count; i++) {
        const tr_cut cut = {i < TR_MOST_CUT_INPUTS ? about->path.inputs[i] : 0, about->bounds};
        copy->inputs[i] = piece_of(self, node->inputs[i], cut, worker, about->path.broadcasts);
    }
    if (about->cut.axis && tr_const_value(node)) return cut_constant(self, copy, about->cut, worker);
    if (about->cut.axis && tr_is_variable(node)) resize_variable(self, copy, about->cut, worker);
    if (about->kind == TR_RESHAPED) resize_reshape(self, node, copy, about->cut, worker);
    if (about->kind == TR_BY_ROWS) copy->inputs[1] = own_rows(self, copy, about->bounds, worker);
    return about->kind == TR_MEASURED ? complete_shape(self, node, copy, worker) : copy;
}

static void spread_node(const rewriter *self, const tr_node *node) {
    spread_copies *made = &self->made[node->id];
    tr_node **copies = tr_arena_array(&self->draft->scratch, (size_t)self->spread.workers, sizeof(tr_node *));
    for (int worker = 0; worker < self->spread.workers; worker++)
        copies[worker] = add_copy(self, node, worker);
    if (tr_role_of(node) == TR_ROLE_ASSIGN) tr_restore_by_rows(&self->spread, node, copies);
    if (self->spread.nodes[node->id].kind == TR_BY_ROWS) made->indices = node->inputs[1];
    made->copies = copies;
}

static void serve_lone_node(const rewriter *self, tr_node *node) {
    const int device = tr_device_set_index(self->draft->options.devices, node->placed);
    for (int i = 0; i < node->input_count; i++) node->inputs[i] = whole_of(self, node->inputs[i], device);
    for (int i = 0; i < node->control_count; i++) node->controls[i] = done_of(self, node->controls[i]);
}

static void rewrite(rewriter *self) {
    tr_draft *draft = self->draft;
    const int count = self->spread.count;
    self->made = tr_arena_array(&draft->scratch, (size_t)count, sizeof *self->made);
    for (int id = 0; id < count; id++)
        if (self->spread.nodes[id].kind != TR_ALONE) spread_node(self, draft->graph->nodes.items[id]);
    for (int id = 0; id < count; id++)
        if (self->spread.nodes[id].kind == TR_ALONE) serve_lone_node(self, draft->graph->nodes.items[id]);
    for (int i = 0; i < draft->targets.count; i++)
        draft->targets.items[i] = done_of(self, draft->targets.items[i]);
}

tr_status *tr_shard(tr_draft *draft, const tr_sharding *sharding) {
    rewriter self = {.draft = draft};
    tr_status *status = tr_spread_draft(draft, sharding, NULL, &self.spread);
    if (!status) rewrite(&self);
    tr_inference_free(self.spread.shapes);
    return status ? status : tr_tidy(draft);
}
