/* Finding the loops. Afterwards a node says itself which frame it runs in, so constant Enters can go. */
#include "graph/passes/passes.h"

typedef struct {
    tr_draft *draft;
    tr_table frames; /* by the parent's id and the name */
} finder;

static const char *name_of(const tr_frame *frame) {
    return frame ? frame->name : "(outermost)";
}

/* The innermost frame of a node's inputs. Back edges are checked later. */
static tr_status *frame_of_sources(const tr_node *node, tr_frame **out) {
    const tr_node *witness = node;
    *out = NULL;
    for (int at = 0; at < tr_source_count(node); at++) {
        const tr_node *source = tr_source_at(node, at);
        if (source->id > node->id || tr_frame_encloses(tr_output_frame(source), *out)) continue;
        if (!tr_frame_encloses(*out, tr_output_frame(source)))
            return tr_invalid("its inputs are in different loops: '%s' in '%s', and '%s' in '%s'",
                              witness->name, name_of(*out), source->name, name_of(tr_output_frame(source)));
        witness = source;
        *out = tr_output_frame(source);
    }
    return NULL;
}

static tr_status *open_frame(finder *self, tr_frame *parent, const char *name, tr_frame **out) {
    const char *key = tr_arena_format(&self->draft->scratch, "%d/%s", parent ? parent->id : -1, name);
    *out = tr_table_find(&self->frames, key);
    if (*out) return NULL;
    const int depth = parent ? parent->depth + 1 : 1;
    if (depth > TR_MAX_LOOP_NESTING)
        return tr_error(TR_RESOURCE_EXHAUSTED, "loops are nested past the limit of %d", TR_MAX_LOOP_NESTING);
    *out = tr_arena_alloc(&self->draft->graph->arena, sizeof **out);
    **out = (tr_frame){parent, name, self->draft->frame_count++, depth};
    tr_table_put(&self->frames, tr_bytes_of(key), *out);
    return NULL;
}

static tr_status *assign(finder *self, tr_node *node) {
    const tr_flow flow = tr_flow_of(node);
    TR_TRY(frame_of_sources(node, &node->frame));
    if (flow == TR_FLOW_ENTER)
        return open_frame(self, node->frame, tr_attr_string(node, "frame_name"), &node->frame);
    if (!node->frame && (flow == TR_FLOW_EXIT || flow == TR_FLOW_NEXT))
        return tr_invalid("it is not in a loop");
    if (node->frame && flow == TR_FLOW_RESULT)
        return tr_invalid("it is inside a loop, and cannot be fetched");
    return NULL;
}

static tr_status *check_back_edges(const tr_node *node) {
    for (int at = 0; at < tr_source_count(node); at++) {
        const tr_node *source = tr_source_at(node, at);
        if (tr_flow_of(source) == TR_FLOW_NEXT && source->frame != node->frame)
            return tr_invalid("its input '%s' is in another loop", source->name);
    }
    return NULL;
}

/* What an Enter waits for, it waits for outside the loop. */
static void simplify_enter(tr_draft *draft, tr_node *enter) {
    const bool is_constant = tr_attr_bool(enter, "is_constant");
    if (!is_constant && !enter->control_count) return;
    tr_node *outside = tr_add_identity(draft, enter, NULL, enter->inputs[0]);
    outside->frame = enter->frame->parent;
    tr_add_controls(draft, outside, enter->controls, enter->control_count);
    enter->inputs[0] = tr_out(outside, 0);
    enter->control_count = 0;
    if (is_constant) tr_replace(draft, enter, outside);
}

tr_status *tr_find_frames(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    finder self = {.draft = draft};
    tr_status *status = NULL;
    for (int id = 0; !status && id < nodes->count; id++) {
        tr_node *node = tr_walk_with_inputs_to(nodes, id);
        status = tr_node_blame(node, assign(&self, node));
    }
    tr_table_free(&self.frames);
    if (status || !draft->frame_count) return status;
    for (int id = 0, count = nodes->count; id < count; id++) {
        tr_node *node = tr_walk_with_inputs_to(nodes, id);
        TR_TRY(tr_node_blame(node, check_back_edges(node)));
        if (tr_flow_of(node) == TR_FLOW_ENTER) simplify_enter(draft, node);
    }
    return tr_tidy(draft);
}
