/* Adding and replacing nodes. */
#include "graph/passes/rewrite.h"

struct tr_redirection {
    bool moves_controls;
    tr_node *control;
    tr_port outputs[];
};

static void release_object(void *object) {
    tr_object_release(object);
}

void tr_draft_init(tr_draft *draft, const tr_graph *library, const tr_pass_options *options) {
    *draft = (tr_draft){.graph = tr_graph_new(), .library = library, .options = *options};
    tr_graph_depend_on(draft->graph, library);
    draft->graph->producer = library->producer;
    /* Nodes point to its names. */
    tr_arena_on_free(&draft->graph->arena, release_object, tr_object_retain(options->devices));
}

void tr_draft_free(tr_draft *draft) {
    tr_graph_release(draft->graph);
    tr_vec_free(&draft->arguments);
    tr_vec_free(&draft->results);
    tr_vec_free(&draft->targets);
    tr_vec_free(&draft->inner_fetches);
    tr_vec_free(&draft->redirections);
    tr_arena_free(&draft->scratch);
    tr_status_free(draft->failure);
    *draft = (tr_draft){0};
}

tr_status *tr_draft_add(tr_draft *draft, const tr_node *like, tr_node_spec spec, tr_node **out) {
    if (!spec.name) spec.name = like->name;
    TR_TRY(tr_graph_add(draft->graph, &spec, out));
    tr_node *node = *out;
    node->device = like->device;
    node->placed = like->placed;
    node->session = draft->options.session;
    node->frame = like->frame;
    node->caller = like->caller;
    return NULL;
}

static bool has_ref_form(const char *op_name) {
    static const char *const names[] = {"Identity", "Switch", "Merge", "Enter", "Exit", "NextIteration"};
    for (size_t i = 0; i < TR_COUNT(names); i++)
        if (tr_streq(op_name, names[i])) return true;
    return false;
}

tr_node *tr_add_simple(tr_draft *draft, const tr_node *like, const char *role, const char *op_name,
                       const tr_port *inputs, int input_count, const tr_attr *attrs, int attr_count) {
    tr_arena *arena = &draft->graph->arena;
    if (input_count && inputs[0].node && tr_dtype_is_ref(tr_port_type(inputs[0])) && has_ref_form(op_name))
        op_name = tr_arena_format(arena, "Ref%s", op_name);
    char *name = role ? tr_format("%s/_%s", like->name, role) : NULL;
    const tr_node_spec spec = {.name = name,
                               .op_name = op_name,
                               .attrs = attrs,
                               .attr_count = attr_count,
                               .inputs = inputs,
                               .input_count = input_count};
    tr_node *node = NULL;
    tr_status *status = tr_draft_add(draft, like, spec, &node);
    free(name);
    if (!status) return node;
    /* The graph was at odds with itself, as with an input of an op that we lack. tr_tidy will say so. */
    draft->failure = tr_status_first(draft->failure, status);
    return tr_add_simple(draft, like, role, "NoOp", NULL, 0, NULL, 0);
}

tr_node *tr_add_identity(tr_draft *draft, const tr_node *like, const char *role, tr_port input) {
    return tr_add_simple(draft, like, role, "Identity", &input, 1, NULL, 0);
}

tr_node *tr_add_no_op(tr_draft *draft, const tr_node *like, const char *role, tr_node *const *controls,
                      int count) {
    tr_node *node = tr_add_simple(draft, like, role, "NoOp", NULL, 0, NULL, 0);
    tr_add_controls(draft, node, controls, count);
    return node;
}

tr_node *tr_add_const(tr_draft *draft, const tr_node *like, tr_tensor *value) {
    tr_arena *arena = &draft->graph->arena;
    const tr_attr attrs[] = {tr_make_type_attr(arena, "dtype", value->dtype),
                             tr_make_tensor_attr(arena, "value", value)};
    tr_node *node = tr_add_simple(draft, like, NULL, "Const", NULL, 0, attrs, TR_COUNT(attrs));
    node->frame = NULL;
    return node;
}

tr_attr tr_types_attr(tr_draft *draft, const char *name, const tr_port *ports, int count) {
    tr_dtype *types = tr_arena_array(&draft->scratch, (size_t)count, sizeof(tr_dtype));
    for (int i = 0; i < count; i++) types[i] = tr_dtype_base(tr_port_type(ports[i]));
    return tr_make_list_attr(&draft->graph->arena, name, TR_ATTR_TYPE, types, count);
}

static int by_id(const void *a, const void *b) {
    return (*(tr_node *const *)a)->id - (*(tr_node *const *)b)->id;
}

static void drop_repeated_controls(tr_node *node) {
    int in_order = 1;
    while (in_order < node->control_count && node->controls[in_order - 1]->id < node->controls[in_order]->id)
        in_order++;
    if (in_order >= node->control_count) return;
    qsort(node->controls, (size_t)node->control_count, sizeof(tr_node *), by_id);
    int kept = 1;
    for (int i = 1; i < node->control_count; i++)
        if (node->controls[i] != node->controls[kept - 1]) node->controls[kept++] = node->controls[i];
    node->control_count = kept;
}

void tr_add_controls(tr_draft *draft, tr_node *node, tr_node *const *controls, int count) {
    if (!count) return;
    tr_node **all =
        tr_arena_array(&draft->graph->arena, (size_t)node->control_count + count, sizeof(tr_node *));
    for (int i = 0; i < node->control_count; i++) all[i] = node->controls[i];
    for (int i = 0; i < count; i++) all[node->control_count++] = controls[i];
    node->controls = all;
    drop_repeated_controls(node);
}

void tr_add_control(tr_draft *draft, tr_node *node, tr_node *control) {
    tr_add_controls(draft, node, &control, 1);
}

void tr_absorb(tr_draft *draft, tr_node *node, const tr_node *absorbed) {
    tr_absorbed *entry = tr_arena_alloc(&draft->graph->arena, sizeof *entry);
    *entry = (tr_absorbed){absorbed, node->absorbed};
    node->absorbed = entry;
}

static struct tr_redirection *redirection_of(const tr_draft *draft, const tr_node *node) {
    if (!draft->redirections.count)
        return NULL; /* without a look at the node, which may be far from the cache */
    return node && node->id < draft->redirections.count ? draft->redirections.items[node->id] : NULL;
}

static struct tr_redirection *open_redirection(tr_draft *draft, const tr_node *node) {
    while (draft->redirections.count <= node->id) tr_vec_push(&draft->redirections, NULL);
    struct tr_redirection **entry = &draft->redirections.items[node->id];
    if (!*entry)
        *entry =
            tr_arena_alloc(&draft->scratch, sizeof **entry + (size_t)node->output_count * sizeof(tr_port));
    return *entry;
}

void tr_redirect(tr_draft *draft, tr_port from, tr_port to) {
    open_redirection(draft, from.node)->outputs[from.index] = to;
}

void tr_redirect_control(tr_draft *draft, tr_node *from, tr_node *to) {
    struct tr_redirection *entry = open_redirection(draft, from);
    entry->moves_controls = true;
    entry->control = to;
}

void tr_replace(tr_draft *draft, tr_node *from, tr_node *to) {
    for (int i = 0; i < from->output_count && i < to->output_count; i++)
        tr_redirect(draft, tr_out(from, i), tr_out(to, i));
    tr_redirect_control(draft, from, to);
}

static tr_port follow_port(const tr_draft *draft, tr_port port) {
    for (const struct tr_redirection *entry;
         (entry = redirection_of(draft, port.node)) && entry->outputs[port.index].node;)
        port = entry->outputs[port.index];
    return port;
}

int tr_follow_controls(const tr_draft *draft, tr_node **controls, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        tr_node *control = controls[i];
        for (const struct tr_redirection *entry;
             (entry = redirection_of(draft, control)) && entry->moves_controls;)
            control = entry->control;
        if (control) controls[kept++] = control;
    }
    return kept;
}

void tr_follow(tr_draft *draft, tr_node *node) {
    for (int i = 0; i < node->input_count; i++) node->inputs[i] = follow_port(draft, node->inputs[i]);
    node->control_count = tr_follow_controls(draft, node->controls, node->control_count);
    drop_repeated_controls(node);
}
