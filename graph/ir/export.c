#include "graph/ir/export.h"

#include "graph/ir/attr_value.h"
#include "graph/ir/function.h"
#include "graph/ir/namer.h"
#include "graph/ir/room.h"
#include "proto/wire.h"

enum {
    GRAPH_LIBRARY = 2,
    LIBRARY_FUNCTION = 1
};

tr_attrs tr_node_own_attrs(const tr_node *node) {
    const tr_attr *callee =
        node->signature && !node->signature->op ? tr_attrs_find(node->attrs, "_callee") : NULL;
    return callee && tr_streq(callee->funcs->name, node->op_name) ? callee->funcs->attrs : node->attrs;
}

static char *name_of(const tr_node *node, const char *const *names) {
    return (char *)(names ? names[node->id] : node->name);
}

/* A node that a pass has made may hold its program in a variant, which has no serialized form. */
static tr_attrs written_attrs(const tr_node *node, tr_arena *arena) {
    const tr_attrs own = tr_node_own_attrs(node);
    if (node->op_name[0] != '_') return own;
    tr_attr *items = tr_arena_array(arena, (size_t)own.count, sizeof *items);
    int count = 0;
    for (const tr_attr *each = own.items; each < own.items + own.count; each++)
        if (each->kind != TR_ATTR_TENSOR || !each->count || each->tensors[0]->dtype != TR_VARIANT)
            items[count++] = *each;
    return (tr_attrs){items, count};
}

tr_status *tr_node_encode(const tr_node *node, const char *const *names, tr_arena *arena,
                          Tensorflow__NodeDef **out) {
    Tensorflow__NodeDef *def = *out = tr_message_new(&tensorflow__node_def__descriptor, arena);
    def->name = name_of(node, names);
    def->op = (char *)node->op_name;
    def->device = (char *)(node->placed ? node->placed : node->device);
    def->input =
        tr_arena_array(arena, (size_t)node->input_count + (size_t)node->control_count, sizeof(char *));
    for (int i = 0; i < node->input_count; i++) {
        const tr_port input = node->inputs[i];
        char *name = name_of(input.node, names);
        def->input[def->n_input++] = input.index ? tr_arena_format(arena, "%s:%d", name, input.index) : name;
    }
    for (int i = 0; i < node->control_count; i++)
        def->input[def->n_input++] = tr_arena_format(arena, "^%s", name_of(node->controls[i], names));
    return tr_node_blame(node, tr_attrs_encode(written_attrs(node, arena), arena, &def->attr, &def->n_attr));
}

/* Names that are unique, and that an input can spell. */
static const char **choose_names(const tr_graph *graph, tr_namer *namer) {
    const char **names = tr_arena_array(&namer->arena, (size_t)graph->nodes.count, sizeof(char *));
    tr_table seen = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        const char *name = graph->nodes.items[i]->name;
        if (!strpbrk(name, ":^") && !tr_table_put(&seen, tr_bytes_of(name), (void *)name)) names[i] = name;
    }
    if (seen.count < graph->nodes.count) tr_namer_take_graph(namer, graph);
    tr_table_free(&seen);
    for (int i = 0; i < graph->nodes.count; i++) {
        if (names[i]) continue;
        char *name = tr_arena_strdup(&namer->arena, graph->nodes.items[i]->name);
        for (char *c = strpbrk(name, ":^"); c; c = strpbrk(c, ":^")) *c = '_';
        names[i] = tr_namer_fresh(namer, name);
    }
    return names;
}

/* Serialized messages that follow each other read as one, so each node is written as a GraphDef of its own.
 */
static tr_status *export_nodes(const tr_graph *graph, int first, const char *const *names, tr_text *out) {
    tr_status *status = NULL;
    for (int i = first; i < graph->nodes.count && !status; i++) {
        tr_arena arena = {0};
        Tensorflow__NodeDef *node = NULL;
        Tensorflow__GraphDef part = TENSORFLOW__GRAPH_DEF__INIT;
        part.node = &node;
        part.n_node = 1;
        status = tr_node_encode(graph->nodes.items[i], names, &arena, &node);
        if (!status) status = tr_message_pack(&part, out);
        tr_arena_free(&arena);
    }
    return status;
}

static tr_status *export_library(const tr_graph *library, int first, tr_text *out) {
    tr_text text = {0};
    tr_status *status = NULL;
    for (int i = first; i < library->functions.count && !status; i++)
        status = tr_append_bytes_field(&text, LIBRARY_FUNCTION,
                                       tr_function_definition(library->functions.entries[i].value));
    for (int i = 0; i < library->gradients.count && !status; i++) {
        Tensorflow__GradientDef gradient = TENSORFLOW__GRADIENT_DEF__INIT, *list = &gradient;
        gradient.function_name = (char *)library->gradients.entries[i].key.data;
        gradient.gradient_func = library->gradients.entries[i].value;
        Tensorflow__FunctionDefLibrary part = TENSORFLOW__FUNCTION_DEF_LIBRARY__INIT;
        part.gradient = &list;
        part.n_gradient = 1;
        status = tr_message_pack(&part, &text);
    }
    if (!status) status = tr_append_bytes_field(out, GRAPH_LIBRARY, tr_text_bytes(&text));
    tr_text_free(&text);
    return status;
}

static tr_status *export_versions(const tr_graph *graph, tr_text *out) {
    Tensorflow__VersionDef versions = TENSORFLOW__VERSION_DEF__INIT;
    versions.producer = graph->producer;
    versions.min_consumer = graph->min_consumer;
    Tensorflow__GraphDef part = TENSORFLOW__GRAPH_DEF__INIT;
    part.versions = &versions;
    return tr_message_pack(&part, out);
}

tr_status *tr_graph_export_additions(const tr_graph *graph, const tr_graph *earlier, tr_text *out) {
    TR_TRY(export_nodes(graph, earlier ? earlier->nodes.count : 0, NULL, out));
    TR_TRY(export_library(graph, earlier ? earlier->functions.count : 0, out));
    return export_versions(graph, out);
}

tr_status *tr_graph_export(const tr_graph *graph, const tr_graph *library, tr_text *out) {
    const size_t start = out->size;
    TR_TRY(tr_need_room_for_pass(graph));
    tr_namer namer = {0};
    tr_status *status = export_nodes(graph, 0, choose_names(graph, &namer), out);
    tr_namer_free(&namer);
    TR_TRY(status);
    if (library) TR_TRY(export_library(library, 0, out));
    TR_TRY(export_versions(graph, out));
    if (out->size - start > (size_t)TR_MAX_PROTO_BYTES)
        return tr_invalid("the GraphDef would have more than %" PRId64 " bytes", TR_MAX_PROTO_BYTES);
    return NULL;
}
