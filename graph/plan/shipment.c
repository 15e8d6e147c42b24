#include "graph/plan/shipment.h"

#include "graph/ir/attr_value.h"
#include "graph/ir/export.h"
#include "graph/ir/import.h"

/* ---- Libraries ---- */

tr_status *tr_library_encode(const tr_graph *library, bool with_functions, tr_arena *arena,
                             ProtobufCBinaryData *out) {
    const tr_graph no_nodes = {.producer = library->producer};
    tr_text text = {0};
    tr_status *status = tr_graph_export(&no_nodes, with_functions ? library : NULL, &text);
    tr_arena_on_free(arena, free, text.data);
    *out = tr_binary_of(tr_text_bytes(&text));
    return status;
}

tr_status *tr_library_decode(ProtobufCBinaryData bytes, tr_graph **out) {
    tr_graph *library = tr_graph_new();
    tr_status *status = tr_graph_import(library, tr_binary_bytes(bytes), NULL, NULL);
    if (status)
        tr_graph_release(library);
    else
        *out = library;
    return status;
}

/* ---- Encoding ---- */

static int32_t *ids_of(tr_node *const *nodes, int count, tr_arena *arena, size_t *out_count) {
    int32_t *ids = tr_arena_array(arena, *out_count = (size_t)count, sizeof *ids);
    for (int i = 0; i < count; i++) ids[i] = nodes[i]->id;
    return ids;
}

static int32_t number_of(const tr_frame *frame) {
    return frame ? frame->id + 1 : 0;
}

/* Of the calls that a node was inlined from, a worker needs only the names, for its traces. */
enum {
    MOST_CALLS = 8
};

static void encode_calls(const tr_node *node, tr_arena *arena, Troupe__Part__Node *out) {
    if (node->caller) out->call_ends = tr_arena_array(arena, MOST_CALLS, sizeof *out->call_ends);
    for (const tr_node *call = node->caller; call && out->n_call_ends < MOST_CALLS; call = call->caller)
        if (tr_starts_with(node->name, call->name))
            out->call_ends[out->n_call_ends++] = (uint32_t)strlen(call->name);
}

static tr_status *encode_node(const tr_node *node, tr_arena *arena, Troupe__Part__Node *out,
                              tr_constants *constants) {
    out->name = (char *)node->name;
    out->op = (char *)node->op_name;
    out->frame = number_of(node->frame);
    encode_calls(node, arena, out);
    out->controls = ids_of(node->controls, node->control_count, arena, &out->n_controls);
    out->n_input_nodes = out->n_input_ports = (size_t)node->input_count;
    out->input_nodes = tr_arena_array(arena, out->n_input_nodes, sizeof(int32_t));
    out->input_ports = tr_arena_array(arena, out->n_input_ports, sizeof(int32_t));
    for (int i = 0; i < node->input_count; i++) {
        out->input_nodes[i] = node->inputs[i].node->id;
        out->input_ports[i] = node->inputs[i].index;
    }
    const tr_tensor *value = tr_const_value(node);
    if (!value) return tr_attrs_encode(tr_node_own_attrs(node), arena, &out->attr, &out->n_attr);
    tr_vec_push(constants, value);
    return NULL;
}

static bool needs_library(const tr_node *node) {
    for (int i = 0; i < node->attrs.count; i++)
        if (node->attrs.items[i].kind == TR_ATTR_FUNC) return true;
    return false;
}

tr_status *tr_part_encode(const tr_part *part, tr_arena *arena, Troupe__Part **out, tr_constants *constants) {
    const tr_draft *draft = &part->draft;
    Troupe__Part *message = *out = tr_message_new(&troupe__part__descriptor, arena);
    message->partial = draft->options.partial;
    message->only_packs = draft->options.only_packs;
    message->keep_nodes = draft->options.keep_nodes;
    message->arguments = ids_of(draft->arguments.items, draft->arguments.count, arena, &message->n_arguments);
    message->results = ids_of(draft->results.items, draft->results.count, arena, &message->n_results);
    message->targets = ids_of(draft->targets.items, draft->targets.count, arena, &message->n_targets);
    message->frames = tr_arena_array(arena, message->n_frames = (size_t)draft->frame_count, sizeof(void *));
    for (size_t i = 0; i < message->n_frames; i++)
        message->frames[i] = tr_message_new(&troupe__part__frame__descriptor, arena);
    message->nodes =
        tr_arena_array(arena, message->n_nodes = (size_t)draft->graph->nodes.count, sizeof(void *));
    bool with_functions = false;
    for (size_t id = 0; id < message->n_nodes; id++) {
        const tr_node *node = draft->graph->nodes.items[id];
        message->nodes[id] = tr_message_new(&troupe__part__node__descriptor, arena);
        TR_TRY(tr_node_blame(node, encode_node(node, arena, message->nodes[id], constants)));
        with_functions |= needs_library(node);
        for (const tr_frame *frame = node->frame; frame; frame = frame->parent) {
            message->frames[frame->id]->name = (char *)frame->name;
            message->frames[frame->id]->parent = number_of(frame->parent);
        }
    }
    return tr_library_encode(draft->library, with_functions, arena, &message->library);
}

/* ---- Decoding ---- */

typedef struct {
    const Troupe__Part *message;
    tr_draft draft;
    const char *device;
    tr_frame *frames;
    tr_tensor *const *constants;
    int constants_left;
} decoder;

/* Among the first `count`. */
static tr_status *find_frame(const decoder *self, int32_t number, size_t count, tr_frame **out) {
    if (number < 0 || (size_t)number > count) return tr_invalid("there is no loop %d", number);
    *out = number ? &self->frames[number - 1] : NULL;
    return NULL;
}

static tr_status *find_node(const decoder *self, int32_t id, tr_node **out) {
    if (id < 0 || id >= self->draft.graph->nodes.count) return tr_invalid("there is no node %d", id);
    *out = self->draft.graph->nodes.items[id];
    return NULL;
}

static tr_status *decode_frames(decoder *self) {
    tr_arena *arena = &self->draft.graph->arena;
    self->draft.frame_count = (int)self->message->n_frames;
    self->frames = tr_arena_array(arena, self->message->n_frames, sizeof(tr_frame));
    for (size_t id = 0; id < self->message->n_frames; id++) {
        tr_frame *parent = NULL;
        TR_TRY(find_frame(self, self->message->frames[id]->parent, id, &parent));
        const int depth = parent ? parent->depth + 1 : 1;
        if (depth > TR_MAX_LOOP_NESTING) return tr_invalid("loops are nested too deeply");
        self->frames[id] =
            (tr_frame){parent, tr_arena_strdup(arena, self->message->frames[id]->name), (int)id, depth};
    }
    return NULL;
}

static tr_status *decode_attrs(decoder *self, const Troupe__Part__Node *message, tr_attrs *out) {
    tr_arena *arena = &self->draft.graph->arena;
    TR_TRY(tr_attrs_decode(message->attr, message->n_attr, arena, out));
    if (out->count || !tr_streq(message->op, "Const")) return NULL;
    if (!self->constants_left || !*self->constants)
        return tr_invalid("the value of '%s' is missing", message->name);
    tr_tensor *value = tr_tensor_retain(*self->constants++);
    self->constants_left--;
    tr_attrs_set(arena, out, tr_make_type_attr(arena, "dtype", value->dtype));
    tr_attrs_set(arena, out, tr_make_tensor_attr(arena, "value", value));
    return NULL;
}

static const tr_node *decode_calls(const Troupe__Part__Node *message, tr_arena *arena) {
    const tr_node *outer = NULL;
    for (int64_t i = tr_min((int64_t)message->n_call_ends, MOST_CALLS) - 1; i >= 0; i--) {
        const char *name = tr_arena_text(arena, message->name, strnlen(message->name, message->call_ends[i]));
        outer = tr_arena_copy(arena, &(tr_node){.name = name, .op_name = "", .device = "", .caller = outer},
                              sizeof *outer);
    }
    return outer;
}

/* Its inputs are left open, as a loop's come later. */
static tr_status *add_node(decoder *self, const Troupe__Part__Node *message) {
    tr_arena *scratch = &self->draft.scratch;
    tr_attrs attrs = {0};
    tr_node like = {.device = "", .placed = self->device}, *node = NULL;
    TR_TRY(find_frame(self, message->frame, self->message->n_frames, &like.frame));
    like.caller = decode_calls(message, &self->draft.graph->arena);
    TR_TRY(decode_attrs(self, message, &attrs));
    if (message->n_input_nodes != message->n_input_ports)
        return tr_invalid("'%s' has inputs without ports", message->name);
    const tr_node_spec spec = {.name = message->name,
                               .op_name = message->op,
                               .attrs = attrs.items,
                               .attr_count = attrs.count,
                               .inputs = tr_arena_array(scratch, message->n_input_nodes, sizeof(tr_port)),
                               .input_count = (int)message->n_input_nodes,
                               .controls = tr_arena_array(scratch, message->n_controls, sizeof(tr_node *)),
                               .control_count = (int)message->n_controls,
                               .library = self->draft.library};
    return tr_draft_add(&self->draft, &like, spec, &node);
}

static tr_status *connect_node(const decoder *self, const Troupe__Part__Node *message, tr_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        tr_port source = {NULL, message->input_ports[i]};
        TR_TRY(find_node(self, message->input_nodes[i], &source.node));
        TR_TRY(tr_node_connect(node, i, source));
    }
    for (int i = 0; i < node->control_count; i++)
        TR_TRY(find_node(self, message->controls[i], &node->controls[i]));
    return NULL;
}

static tr_status *find_nodes(const decoder *self, const int32_t *ids, size_t count, tr_nodes *out) {
    for (size_t i = 0; i < count; i++) {
        tr_node *node = NULL;
        TR_TRY(find_node(self, ids[i], &node));
        tr_vec_push(out, node);
    }
    return NULL;
}

static tr_status *decode(decoder *self) {
    const Troupe__Part *message = self->message;
    tr_draft *draft = &self->draft;
    TR_TRY(decode_frames(self));
    for (size_t id = 0; id < message->n_nodes; id++) TR_TRY(add_node(self, message->nodes[id]));
    for (size_t id = 0; id < message->n_nodes; id++)
        TR_TRY(connect_node(self, message->nodes[id], draft->graph->nodes.items[id]));
    TR_TRY(find_nodes(self, message->arguments, message->n_arguments, &draft->arguments));
    TR_TRY(find_nodes(self, message->results, message->n_results, &draft->results));
    TR_TRY(find_nodes(self, message->targets, message->n_targets, &draft->targets));
    TR_TRY(tr_check_part(draft));
    return tr_tidy(draft);
}

tr_status *tr_part_decode(const Troupe__Part *message, tr_tensor *const *constants, int constant_count,
                          int device, const tr_pass_options *options, tr_plan **out) {
    tr_graph *library = NULL;
    TR_TRY(tr_library_decode(message->library, &library));
    decoder self = {message, .device = options->devices->entries[device].name, .constants = constants,
                    .constants_left = constant_count};
    tr_draft_init(&self.draft, library, options);
    self.draft.options.partial = message->partial;
    self.draft.options.only_packs = message->only_packs;
    self.draft.options.keep_nodes = message->keep_nodes;
    self.draft.options.fuse &= !message->keep_nodes;
    tr_graph_release(library);
    tr_status *status = tr_status_wrap(decode(&self), "reading the part for %s", self.device);
    if (!status) status = tr_plan_of_part(&self.draft, device, out);
    tr_draft_free(&self.draft);
    return status;
}
