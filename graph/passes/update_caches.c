/* Hugging Face's `generate` keeps keys and values in a cache of fixed size. For each token a layer appends
 * the latest to a copy of it. The loop then cuts them off again and writes them into their place, in more
 * copies.
 *
 * This has the loop carry the longer tensor and the place instead. The next iteration stores the last slice
 * and overwrites it, with no copy: by then nothing else holds the tensor. */
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"

static bool is_update(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_UPDATE_SLICE;
}

/* The axis of `[:, :, :-1]`, or with `takes_last` of `[:, :, -1:]`. Else -1. */
static int sliced_axis(const tr_node *node, bool takes_last) {
    if (tr_role_of(node) != TR_ROLE_STRIDED_SLICE) return -1;
    const tr_tensor *bound = tr_const_value(node->inputs[takes_last ? 1 : 2].node),
                    *strides = tr_const_value(node->inputs[3].node);
    if (!bound || !strides || bound->count != strides->count || !bound->count || bound->count > TR_MAX_RANK)
        return -1;
    const int axis = (int)bound->count - 1;
    bool fits = tr_int_at(bound, axis) == -1 && !tr_attr_int(node, "ellipsis_mask") &&
                !tr_attr_int(node, "new_axis_mask") && !tr_attr_int(node, "shrink_axis_mask") &&
                tr_attr_int(node, "begin_mask") == (1 << (axis + !takes_last)) - 1 &&
                tr_attr_int(node, "end_mask") == (1 << (axis + takes_last)) - 1;
    for (int i = 0; i <= axis; i++) fits &= tr_int_at(strides, i) == 1;
    return fits ? axis : -1;
}

static bool appends_along(const tr_node *node, int axis, int64_t rank) {
    if (tr_role_of(node) != TR_ROLE_CONCATENATE || node->input_count != 3) return false;
    const tr_tensor *given = tr_const_value(node->inputs[2].node);
    return given && given->count == 1 && tr_dtype_is_integer(given->dtype) &&
           !tr_const_value(node->inputs[0].node) &&
           (tr_int_at(given, 0) == axis || (rank > axis && tr_int_at(given, 0) == axis - rank));
}

/* Some models stack keys and values in one cache. Gives that, if each of its parts was appended to. */
static bool find_stacked(const tr_node *stack, int axis, int64_t rank, tr_port *cache) {
    if (tr_role_of(stack) != TR_ROLE_STACK || tr_attr_int(stack, "axis") || !axis) return false;
    const tr_node *parts = NULL;
    for (int i = 0; i < stack->input_count; i++) {
        const tr_node *join = stack->inputs[i].node;
        if (!appends_along(join, axis - 1, rank - 1)) return false;
        if (!i) parts = join->inputs[0].node;
        if (join->inputs[0].node != parts || join->inputs[0].index != i) return false;
    }
    if (!parts || tr_role_of(parts) != TR_ROLE_UNSTACK || tr_attr_int(parts, "axis") ||
        parts->output_count != stack->input_count)
        return false;
    *cache = parts->inputs[0];
    return true;
}

/* A loop's variable, and what each iteration does to it. */
typedef struct {
    tr_draft *draft;
    tr_node *enter, *merge, *fork, *next;
    tr_node *update, *longer;
    tr_nodes waits; /* for the next iteration */
    int axis;       /* of each part */
    bool is_stacked;
} cache;

static void wait_as(cache *self, const tr_node *node) {
    for (int i = 0; i < node->control_count; i++) tr_vec_push(&self->waits, node->controls[i]);
}

/* False unless `carried` is a variable, in its loop's body, whose next value is the update. */
static bool find_variable(cache *self, tr_port carried) {
    if (tr_flow_of(carried.node) != TR_FLOW_SWITCH || carried.index != 1) return false;
    self->fork = carried.node;
    self->merge = self->fork->inputs[0].node;
    if (tr_flow_of(self->merge) != TR_FLOW_MERGE || self->merge->input_count != 2 ||
        self->merge->control_count || tr_flow_of(self->fork->inputs[1].node) != TR_FLOW_PREDICATE)
        return false;
    self->enter = self->merge->inputs[0].node;
    self->next = self->merge->inputs[1].node;
    if (tr_flow_of(self->enter) != TR_FLOW_ENTER || tr_flow_of(self->next) != TR_FLOW_NEXT) return false;
    const tr_node *node = self->next;
    do {
        wait_as(self, node);
        node = node->inputs[0].node;
    } while (node->op->flags & TR_OP_IS_IDENTITY);
    return node == self->update && node->frame == self->merge->frame;
}

static tr_port add(const cache *self, const tr_node *like, const char *op_name, const tr_port *inputs,
                   int count) {
    return tr_out(tr_add_simple(self->draft, like, "cache", op_name, inputs, count, NULL, 0), 0);
}

static tr_port add_outside(const cache *self, const char *op_name, const tr_port *inputs, int count,
                           const tr_attr *attr) {
    tr_node *node =
        tr_add_simple(self->draft, self->enter, "cache", op_name, inputs, count, attr, attr != NULL);
    node->frame = self->enter->frame->parent;
    return tr_out(node, 0);
}

/* Returns its Switch. The Merge's second input is left for close_variable. */
static tr_node *open_variable(const cache *self, tr_port first, tr_node *gate) {
    tr_node *enter = tr_add_simple(self->draft, self->enter, "cache", "Enter", &first, 1,
                                   tr_attrs_find(self->enter->attrs, "frame_name"), 1);
    tr_add_controls(self->draft, enter, self->enter->controls, self->enter->control_count);
    tr_add_control(self->draft, enter, gate);
    const tr_port merge = add(self, self->merge, "Merge", (tr_port[]){{enter}, {enter}}, 2);
    tr_node *fork = add(self, self->fork, "Switch", (tr_port[]){merge, self->fork->inputs[1]}, 2).node;
    tr_add_controls(self->draft, fork, self->fork->controls, self->fork->control_count);
    return fork;
}

static void close_variable(const cache *self, const tr_node *fork, tr_port value) {
    const tr_port next = add(self, self->next, "NextIteration", &value, 1);
    tr_add_controls(self->draft, next.node, self->waits.items, self->waits.count);
    if (fork->input_count) fork->inputs[0].node->inputs[1] = next;
}

static tr_node *advance(const cache *self, const tr_node *like, const tr_port *inputs, int count) {
    tr_arena *arena = &self->draft->graph->arena;
    const tr_attr *shapes = tr_attr_list(like, "_output_shapes", TR_ATTR_SHAPE);
    const tr_attr attrs[] = {
        tr_make_int_attr(arena, "axis", self->axis), tr_make_int_attr(arena, "N", count - 2),
        tr_make_list_attr(arena, "_output_shapes", TR_ATTR_SHAPE, shapes->shapes, shapes->count)};
    return tr_add_simple(self->draft, like, NULL, "_XlaAdvanceCache", inputs, count, attrs, TR_COUNT(attrs));
}

/* The cache as the program has it, for any other reader: in the body, or with `exit` after the loop. */
static tr_port settle(const cache *self, tr_node *const *forks, int count, const tr_node *exit) {
    tr_port *values = tr_arena_array(&self->draft->scratch, (size_t)count + 1, sizeof *values);
    for (int i = 0; i <= count; i++)
        values[i] = exit ? add(self, exit, "Exit", &(tr_port){forks[i], 0}, 1) : tr_out(forks[i], 1);
    tr_frame *frame = exit ? tr_output_frame(exit) : self->fork->frame;
    for (int i = 0; i < count; i++) {
        values[i] = tr_out(advance(self, self->update, (tr_port[]){values[i], values[count]}, 2), 0);
        values[i].node->frame = frame;
    }
    const tr_port whole = self->is_stacked ? add(self, self->update, "Pack", values, count) : values[0];
    whole.node->frame = frame;
    return whole;
}

/* Each part of a stack becomes a variable, and the place is the last. */
static void carry_longer(tr_fusion *fusion, cache *self) {
    tr_draft *draft = self->draft;
    const int count = self->is_stacked ? self->longer->input_count : 1;
    const tr_port place = self->update->inputs[2];
    const tr_attr parts = tr_make_int_attr(&draft->graph->arena, "num", count);
    tr_node *first = add_outside(self, self->is_stacked ? "Unpack" : "Identity", self->enter->inputs, 1,
                                 self->is_stacked ? &parts : NULL)
                         .node;
    tr_node **forks = tr_arena_array(&draft->scratch, (size_t)count + 1, sizeof(tr_node *));
    forks[count] = open_variable(
        self, tr_out(tr_add_const(draft, self->enter, tr_scalar_int(tr_port_type(place), 0)), 0), first);
    for (int i = 0; i < count; i++) {
        tr_node *join = self->is_stacked ? self->longer->inputs[i].node : self->longer;
        forks[i] = open_variable(self, tr_out(first, i), first);
        tr_node *joined =
            advance(self, join, (tr_port[]){{forks[i], 1}, {forks[count], 1}, join->inputs[1]}, 3);
        tr_stand_for(fusion, joined, &join, 1);
        tr_absorb(draft, joined, self->update);
        close_variable(self, forks[i], tr_out(joined, 0));
        tr_vec_push(&self->waits, joined);
    }
    close_variable(self, forks[count], place);
    tr_redirect(draft, tr_out(self->fork, 1), settle(self, forks, count, NULL));
    for (int at = fusion->uses.first[self->fork->id]; at < fusion->uses.first[self->fork->id + 1]; at++) {
        tr_node *exit = fusion->uses.items[at].consumer;
        if (tr_flow_of(exit) == TR_FLOW_EXIT && !fusion->uses.items[at].output && !exit->control_count)
            tr_redirect(draft, tr_out(exit, 0), settle(self, forks, count, exit));
    }
}

static void update_in_place(tr_fusion *fusion, tr_node *update) {
    tr_node *kept = update->inputs[0].node, *last = update->inputs[1].node;
    const int axis = sliced_axis(kept, false);
    if (axis < 0 || sliced_axis(last, true) != axis || !tr_same_port(kept->inputs[0], last->inputs[0]))
        return;
    cache self = {fusion->draft, .update = update, .longer = kept->inputs[0].node};
    const int64_t rank = tr_max(tr_infer_shape(fusion->inference, kept->inputs[0])->rank,
                                tr_shape_count(tr_infer_shape(fusion->inference, update->inputs[2])));
    tr_port carried = {0};
    self.is_stacked = find_stacked(self.longer, axis, rank, &carried);
    self.axis = axis - self.is_stacked;
    if (!self.is_stacked && !appends_along(self.longer, axis, rank)) return;
    const tr_node *const skipped[] = {update, kept, last, self.longer};
    for (size_t i = 0; i < TR_COUNT(skipped); i++) wait_as(&self, skipped[i]);
    if (find_variable(&self, self.is_stacked ? carried : self.longer->inputs[0])) carry_longer(fusion, &self);
    tr_vec_free(&self.waits);
}

static void update_all(tr_fusion *self) {
    for (int id = 0; id < self->count; id++)
        if (is_update(self->nodes[id])) update_in_place(self, self->nodes[id]);
}

tr_status *tr_update_caches(tr_draft *draft) {
    return tr_run_fusion(draft, is_update, update_all);
}
