#include "cli/model/outline.h"
#include "base/limits.h"

enum {
    MAX_SUGGESTIONS = 5,
};

struct tr_outline_body {
    tr_text key;
    tr_instance instance;
};

typedef struct tr_outline_body body;

/* Stands in `endings` for one that several nodes have. */
static tr_outline_node ambiguous;

/* ---- Listing ---- */

static bool is_boundary(const tr_node *node) {
    return tr_flow_of(node) == TR_FLOW_ARGUMENT || tr_flow_of(node) == TR_FLOW_RESULT;
}

static void add_nodes(tr_outline *self, const tr_graph *graph, const tr_outline_node *call,
                      const body *function) {
    for (int i = 0; i < graph->nodes.count; i++) {
        const tr_node *node = graph->nodes.items[i];
        if (call && is_boundary(node)) continue;
        const char *path = call ? tr_arena_format(&self->arena, "%s/%s", call->path, node->name) : node->name;
        const tr_outline_node entry = {node, call, function, path, path};
        tr_vec_push(&self->nodes, tr_arena_copy(&self->arena, &entry, sizeof entry));
    }
}

static tr_status *find_body(tr_outline *self, const tr_graph *graph, const tr_func *func, const body **out) {
    body made = {0};
    tr_func_key(func, &made.key);
    *out = tr_table_get(&self->bodies, tr_text_bytes(&made.key));
    tr_status *err = *out ? NULL : tr_function_instantiate(graph, func, &made.instance);
    if (*out || err) {
        tr_text_free(&made.key);
        return err;
    }
    body *kept = tr_arena_copy(&self->arena, &made, sizeof made);
    tr_table_put(&self->bodies, tr_text_bytes(&kept->key), kept);
    *out = kept;
    return NULL;
}

static tr_status *enter(tr_outline *self, const tr_graph *graph, const tr_outline_node *call,
                        const tr_func *func) {
    if (!tr_function_find(graph, func->name)) return NULL;
    const body *function;
    TR_TRY(find_body(self, graph, func, &function));
    for (const tr_outline_node *outer = call; outer; outer = outer->call)
        if (outer->body == function) return NULL;
    if (self->nodes.count > TR_MAX_INLINED_NODES || self->arena.total > TR_MAX_OUTLINE_BYTES)
        return tr_error(TR_RESOURCE_EXHAUSTED, "its calls unfold into too many nodes to list");
    add_nodes(self, function->instance.graph, call, function);
    return NULL;
}

static tr_status *enter_functions(tr_outline *self, const tr_graph *graph, const tr_outline_node *call) {
    const tr_attrs attrs = call->node->attrs;
    for (const tr_attr *attr = attrs.items; attr && attr < attrs.items + attrs.count; attr++)
        for (int i = 0; attr->kind == TR_ATTR_FUNC && i < attr->count; i++)
            TR_TRY(tr_node_blame(call->node, enter(self, graph, call, &attr->funcs[i])));
    return NULL;
}

/* ---- Names ---- */

/* A node's path without that of `call`, one of the calls around it or NULL. */
static const char *ending_after(const tr_outline_node *node, const tr_outline_node *call) {
    return call ? node->path + strlen(call->path) + 1 : node->path;
}

static void note_ending(tr_outline *self, tr_outline_node *node, const char *ending) {
    if (tr_table_put(&self->endings, tr_bytes_of(ending), node))
        tr_table_put(&self->endings, tr_bytes_of(ending), &ambiguous);
}

static void shorten_names(tr_outline *self) {
    for (int i = 0; i < self->nodes.count; i++) {
        tr_outline_node *node = self->nodes.items[i];
        if (!tr_table_find(&self->paths, node->path))
            tr_table_put(&self->paths, tr_bytes_of(node->path), node);
        note_ending(self, node, node->path);
        for (const tr_outline_node *call = node->call; call; call = call->call)
            note_ending(self, node, ending_after(node, call));
    }
    for (int i = 0; i < self->nodes.count; i++) {
        tr_outline_node *node = self->nodes.items[i];
        const tr_outline_node *call = node->call;
        while (call && tr_table_find(&self->endings, ending_after(node, call)) != node) call = call->call;
        node->name = ending_after(node, call);
    }
}

tr_status *tr_outline_of(const tr_graph *graph, tr_outline *out) {
    *out = (tr_outline){0};
    add_nodes(out, graph, NULL, NULL);
    for (int i = 0; i < out->nodes.count; i++) TR_TRY(enter_functions(out, graph, out->nodes.items[i]));
    shorten_names(out);
    return NULL;
}

void tr_outline_free(tr_outline *self) {
    for (int i = 0; i < self->bodies.count; i++) {
        body *function = self->bodies.entries[i].value;
        tr_instance_free(&function->instance);
        tr_text_free(&function->key);
    }
    tr_table_free(&self->bodies);
    tr_table_free(&self->paths);
    tr_table_free(&self->endings);
    tr_vec_free(&self->nodes);
    tr_arena_free(&self->arena);
}

tr_status *tr_outline_find(const tr_outline *self, tr_bytes name, const tr_outline_node **out) {
    *out = tr_table_get(&self->paths, name);
    if (!*out) *out = tr_table_get(&self->endings, name);
    if (*out && *out != &ambiguous) return NULL;

    char *wanted = tr_format("%.*s", (int)name.size, name.data);
    tr_text similar = {0};
    for (int i = 0, found = 0; i < self->nodes.count && found < MAX_SUGGESTIONS; i++) {
        const tr_outline_node *node = self->nodes.items[i];
        if (*out ? tr_ends_with(node->path, wanted) : strcasestr(node->name, wanted) != NULL)
            tr_text_printf(&similar, "%s%s", found++ ? ", " : "; try ", node->name);
    }
    tr_status *err = *out ? tr_invalid("several nodes are called '%s'%s", wanted, tr_text_string(&similar))
                          : tr_error(TR_NOT_FOUND, "no node is called '%s'%s", wanted,
                                     similar.size ? similar.data : "; 'troupe inspect --nodes' lists them");
    tr_text_free(&similar);
    free(wanted);
    return err;
}

const tr_node *tr_outline_root(const tr_outline_node *node) {
    while (node->call) node = node->call;
    return node->node;
}

/* -1 unless a plain call hands the argument over as it is. */
static int passed_input(const tr_outline_node *inner, const tr_node *argument) {
    if (!inner->call || tr_flow_of(argument) != TR_FLOW_ARGUMENT ||
        tr_flow_of(inner->call->node) != TR_FLOW_CALL)
        return -1;
    const tr_nodes *arguments = &inner->body->instance.arguments;
    const int64_t index = tr_attr_int(argument, "index");
    return index >= 0 && index < arguments->count && index < inner->call->node->input_count ? (int)index : -1;
}

void tr_outline_put_source(const tr_outline *self, const tr_outline_node *node, tr_port port, tr_text *out) {
    for (int input; (input = passed_input(node, port.node)) >= 0; node = node->call)
        port = node->call->node->inputs[input];
    char *path =
        node->call ? tr_format("%s/%s", node->call->path, port.node->name) : tr_strdup(port.node->name);
    const tr_outline_node *source = tr_table_find(&self->paths, path);
    tr_text_printf(out, "%s", source ? source->name : path);
    if (port.index > 0) tr_text_printf(out, ":%d", port.index);
    free(path);
}
