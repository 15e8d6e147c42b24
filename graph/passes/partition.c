/* Cutting a draft by device. Each cut tensor gets a _Send and a _Recv for each device that reads it, in the
 * frame where it is made; a cut control edge sends a dummy.
 *
 * A loop on several devices runs on each of them, so that an edge carries one value or dead marker an
 * iteration. A pacer, a loop variable that only follows the predicate, keeps their counts equal. */
#include "graph/ir/infer.h"
#include "graph/passes/passes.h"

/* Iterations that the device with the predicate may be ahead of another. */
enum {
    RUN_AHEAD = 16
};

typedef struct {
    tr_draft *draft;
    int *edge_counts; /* by receiving device */
    tr_inference *shapes;
    tr_table cuts; /* producer, output and device, to the node that stands for it there */
} cutter;

static int device_of(const tr_draft *draft, const tr_node *node) {
    return tr_device_set_index(draft->options.devices, node->placed);
}

/* ---- Edges ---- */

static tr_port add_dummy(tr_draft *draft, const tr_node *like) {
    return tr_out(tr_add_const(draft, like, tr_scalar_int(TR_BOOL, true)), 0);
}

/* An output of -1 is the node's control. Returns the _Recv, whose first `credit` values are free. */
static tr_node *add_transfer(cutter *self, tr_port from, const char *device, int credit) {
    tr_draft *draft = self->draft;
    tr_arena *arena = &draft->graph->arena;
    const tr_port value = from.index < 0 ? add_dummy(draft, from.node) : from;
    const int edge = self->edge_counts[tr_device_set_index(draft->options.devices, device)]++;
    const tr_attr sending[] = {tr_make_int_attr(arena, "edge", edge),
                               tr_make_string_attr(arena, "recv_device", device)};
    tr_node *send = tr_add_simple(draft, from.node, NULL, "_Send", &value, 1, sending, TR_COUNT(sending));
    if (from.index < 0) tr_add_control(draft, send, from.node);
    tr_vec_push(&draft->targets, send);
    /* Only a hint, by which the other part chooses how to pack its weights. */
    const bool hints = draft->options.fuse && tr_port_type(value) == TR_FLOAT;
    const tr_shape *likely = hints ? tr_infer_shape(self->shapes, value) : &TR_ANY_SHAPE;
    const tr_attr receiving[] = {sending[0], tr_make_string_attr(arena, "send_device", from.node->placed),
                                 tr_make_type_attr(arena, "T", tr_port_type(value)),
                                 tr_make_int_attr(arena, "credit", credit),
                                 tr_make_list_attr(arena, "_output_shapes", TR_ATTR_SHAPE, likely, 1)};
    tr_node *recv = tr_add_simple(draft, from.node, NULL, "_Recv", NULL, 0, receiving, TR_COUNT(receiving));
    recv->placed = device;
    recv->frame = send->frame = tr_output_frame(from.node);
    return recv;
}

/* The node that gives `from` to another device. A constant is simply there too. */
static tr_node *bring(cutter *self, tr_port from, const char *device) {
    const intptr_t key[] = {from.node->id, from.index, (intptr_t)device};
    tr_node *local = tr_table_get(&self->cuts, (tr_bytes){(const char *)key, sizeof key});
    if (local) return local;
    if (tr_is_free_const(from.node)) {
        local = tr_graph_add_copy(self->draft->graph, from.node);
        local->placed = device;
    } else {
        local = add_transfer(self, from, device, 0);
    }
    tr_table_put(&self->cuts, (tr_bytes){tr_arena_copy(&self->draft->scratch, key, sizeof key), sizeof key},
                 local);
    return local;
}

static tr_status *cut_edges(cutter *self, tr_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const tr_port input = node->inputs[i];
        if (input.node->placed == node->placed) continue;
        if (tr_dtype_is_ref(tr_port_type(input)))
            return tr_node_blame(node, tr_invalid("it needs the variable '%s', which is on %s",
                                                  input.node->name, input.node->placed));
        node->inputs[i] = tr_out(bring(self, input, node->placed), 0);
    }
    for (int i = 0; i < node->control_count; i++)
        if (node->controls[i]->placed != node->placed)
            node->controls[i] = bring(self, tr_out(node->controls[i], -1), node->placed);
    return NULL;
}

/* A function's end waits for each of its reads. One signal from each other device says as much. */
static void gather_controls(tr_draft *draft, tr_node *node) {
    if (node->control_count < 2 || node->frame || tr_flow_of(node) != TR_FLOW_NONE) return;
    tr_nodes *afar = tr_alloc_array((size_t)draft->options.devices->count, sizeof(tr_nodes));
    int kept = 0;
    for (int i = 0; i < node->control_count; i++) {
        tr_node *control = node->controls[i];
        if (control->placed == node->placed || control->frame || tr_is_free_const(control))
            node->controls[kept++] = control;
        else
            tr_vec_push(&afar[device_of(draft, control)], control);
    }
    for (tr_nodes *each = afar; each < afar + draft->options.devices->count; each++) {
        if (!each->count) continue;
        tr_node *signal = each->items[0];
        if (each->count > 1) {
            signal = tr_add_no_op(draft, node, "awaited", each->items, each->count);
            signal->placed = each->items[0]->placed;
        }
        node->controls[kept++] = signal;
        tr_vec_free(each);
    }
    node->control_count = kept;
    free(afar);
}

/* ---- Loops ---- */

typedef struct {
    tr_frame *frame;
    tr_node *predicate;
    bool *on_device;
    int device_count;
    const tr_node *first;
} loop;

static void add_pacer(cutter *self, const loop *paced, const char *device) {
    tr_draft *draft = self->draft;
    tr_node like = *paced->predicate;
    like.placed = device;
    const tr_port start = add_dummy(draft, &like);
    const tr_attr name = tr_make_string_attr(&draft->graph->arena, "frame_name", paced->frame->name);
    const tr_port enter = tr_out(tr_add_simple(draft, &like, "pacer", "Enter", &start, 1, &name, 1), 0);
    tr_node *merge = tr_add_simple(draft, &like, "pacer", "Merge", (tr_port[]){enter, enter}, 2, NULL, 0);
    const tr_port forked[] = {tr_out(merge, 0), tr_out(paced->predicate, 0)};
    const tr_port again = tr_out(tr_add_simple(draft, &like, "pacer", "Switch", forked, 2, NULL, 0), 1);
    merge->inputs[1] = tr_out(tr_add_simple(draft, &like, "pacer", "NextIteration", &again, 1, NULL, 0), 0);
    tr_vec_push(&draft->targets, merge);
    if (device == paced->predicate->placed) return;
    /* The acknowledgement, which no iteration of the predicate's device ends without. */
    tr_node *acknowledged = add_transfer(self, tr_out(merge, 0), paced->predicate->placed, RUN_AHEAD);
    tr_vec_push(&draft->targets, acknowledged);
}

static loop *survey_loops(tr_draft *draft) {
    loop *loops = tr_arena_array(&draft->scratch, (size_t)draft->frame_count, sizeof(loop));
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        tr_node *node = tr_walk_to(&draft->graph->nodes, id);
        if (node->frame && tr_flow_of(node) == TR_FLOW_PREDICATE) loops[node->frame->id].predicate = node;
        const int device = device_of(draft, node);
        for (tr_frame *frame = node->frame; frame; frame = frame->parent) {
            loop *each = &loops[frame->id];
            if (!each->frame) {
                const size_t devices = (size_t)draft->options.devices->count;
                each->on_device = tr_arena_array(&draft->scratch, devices, sizeof(bool));
                each->frame = frame;
                each->first = node;
            }
            each->device_count += !each->on_device[device];
            each->on_device[device] = true;
        }
    }
    return loops;
}

/* Nothing could tell other devices when a loop without a LoopCond ends, so it stays on one. */
static bool gather_unpaced(tr_draft *draft, const loop *loops) {
    bool moved = false;
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        tr_node *node = tr_walk_to(&draft->graph->nodes, id);
        for (const tr_frame *frame = node->frame; frame; frame = frame->parent) {
            const loop *each = &loops[frame->id];
            if (each->predicate || each->device_count < 2) continue;
            node->placed = each->first->placed;
            moved = true;
        }
    }
    return moved;
}

static void pace_loops(cutter *self) {
    tr_draft *draft = self->draft;
    const loop *loops = survey_loops(draft);
    if (gather_unpaced(draft, loops)) loops = survey_loops(draft);
    for (const loop *each = loops; each < loops + draft->frame_count; each++)
        for (int i = 0; each->device_count > 1 && i < draft->options.devices->count; i++)
            if (each->on_device[i]) add_pacer(self, each, draft->options.devices->entries[i].name);
}

/* ---- Parts ---- */

static void deal_ends(const tr_draft *whole, tr_node *const *copies, tr_draft *const *part_of) {
    for (int i = 0; i < whole->arguments.count; i++) {
        const int id = whole->arguments.items[i]->id;
        tr_vec_push(&part_of[id]->arguments, copies[id]);
    }
    for (int i = 0; i < whole->results.count; i++) {
        const int id = whole->results.items[i]->id;
        tr_vec_push(&part_of[id]->results, copies[id]);
    }
    for (int i = 0; i < whole->targets.count; i++) {
        const int id = whole->targets.items[i]->id;
        tr_vec_push(&part_of[id]->targets, copies[id]);
    }
}

static tr_status *split(tr_draft *draft, tr_drafts *out) {
    const tr_nodes *nodes = &draft->graph->nodes;
    const int device_count = draft->options.devices->count;
    tr_draft *parts = tr_arena_array(&draft->scratch, (size_t)device_count, sizeof(tr_draft));
    tr_draft **part_of = tr_arena_array(&draft->scratch, (size_t)nodes->count, sizeof(tr_draft *));
    tr_node **copies = tr_arena_array(&draft->scratch, (size_t)nodes->count, sizeof(tr_node *));
    for (int id = 0; id < nodes->count; id++) {
        tr_draft *part = part_of[id] = &parts[device_of(draft, tr_walk_to(nodes, id))];
        if (!part->graph) {
            tr_draft_init(part, draft->library, &draft->options);
            tr_graph_depend_on(part->graph, draft->graph);
            part->frame_count = draft->frame_count;
        }
        copies[id] = tr_graph_add_copy(part->graph, nodes->items[id]);
    }
    for (int id = 0; id < nodes->count; id++) {
        tr_node *copy = copies[id];
        for (int i = 0; i < copy->input_count; i++) copy->inputs[i].node = copies[copy->inputs[i].node->id];
        for (int i = 0; i < copy->control_count; i++) copy->controls[i] = copies[copy->controls[i]->id];
    }
    deal_ends(draft, copies, part_of);
    tr_status *status = NULL;
    for (tr_draft *part = parts; part < parts + device_count; part++) {
        if (!part->graph) continue;
        status = tr_status_first(status, tr_tidy(part));
        tr_vec_push(out, *part);
    }
    return status;
}

static bool is_on_one_device(const tr_nodes *nodes) {
    for (int id = 1; id < nodes->count; id++)
        if (tr_walk_to(nodes, id)->placed != nodes->items[0]->placed) return false;
    return true;
}

tr_status *tr_partition(tr_draft *draft, tr_drafts *out) {
    const tr_nodes *nodes = &draft->graph->nodes;
    if (is_on_one_device(nodes)) {
        tr_vec_push(out, *draft);
        *draft = (tr_draft){0};
        return NULL;
    }
    cutter self = {draft, tr_alloc_array((size_t)draft->options.devices->count, sizeof(int)),
                   tr_inference_new(draft->library)};
    pace_loops(&self);
    for (int id = 0, count = nodes->count; id < count; id++) gather_controls(draft, tr_walk_to(nodes, id));
    tr_status *status = NULL;
    for (int id = 0, count = nodes->count; !status && id < count; id++)
        status = cut_edges(&self, tr_walk_to(nodes, id));
    free(self.edge_counts);
    tr_inference_free(self.shapes);
    tr_table_free(&self.cuts);
    if (!status) status = tr_tidy(draft);
    if (!status) status = split(draft, out);
    tr_draft_free(draft);
    return status;
}
