/* The GraphDef is walked field by field, so only one node is ever unpacked, and no function is. */
#include "graph/ir/import.h"

#include "base/headroom.h"
#include "graph/ir/attr_value.h"
#include "graph/ir/colocation.h"
#include "graph/ir/function.h"
#include "graph/ir/namer.h"
#include "graph/ir/sketches.h"
#include "proto/wire.h"

/* Field numbers of GraphDef and FunctionDefLibrary. */
enum {
    GRAPH_NODE = 1,
    GRAPH_LIBRARY = 2,
    GRAPH_VERSIONS = 4,
    LIBRARY_FUNCTION = 1,
    LIBRARY_GRADIENT = 2
};

enum {
    /* Before this version a Placeholder could not be a scalar: an empty shape meant any. */
    FIRST_WITH_SCALAR_PLACEHOLDERS = 22
};

typedef struct {
    const tr_input_mapping *mapping;
    bool is_used;
} replacement;

typedef struct {
    tr_sketches sketches; /* first, so that its callbacks find the rest */
    const tr_import_options *options;
    const char *prefix;    /* with its slash, or "" */
    tr_table replacements; /* by "name:index" */
    int producer, min_consumer;
    int old_nodes, old_functions, old_gradients;
    tr_arena message; /* for the one that is being read */
} importer;

/* ---- Reading ---- */

static tr_status *read_node(importer *self, const Tensorflow__NodeDef *def) {
    if (!self->options->any_names && !tr_node_name_is_valid(def->name))
        return tr_invalid("'%s' is not a valid name for a node", def->name);
    tr_sketch *sketch = NULL;
    return tr_sketches_add(&self->sketches, def, &sketch);
}

static tr_status *read_function(importer *self, tr_bytes definition) {
    const tr_function *function = NULL;
    const size_t table_size = (size_t)self->sketches.graph->functions.count * 4 * sizeof(tr_table_entry);
    TR_TRY(tr_need_memory(definition.size + table_size, "the graph's functions"));
    TR_TRY(tr_function_new(self->sketches.storage, definition, &function));
    return tr_graph_add_function(self->sketches.graph, function);
}

static tr_status *read_versions(importer *self, const Tensorflow__VersionDef *versions) {
    self->producer = versions->producer;
    self->min_consumer = versions->min_consumer;
    if (versions->producer < 0) return tr_invalid("the GraphDef has the version %d", versions->producer);
    if (versions->min_consumer > TR_GRAPH_VERSION)
        return tr_invalid("the GraphDef needs a reader of version %d, and this one is of %d",
                          versions->min_consumer, TR_GRAPH_VERSION);
    for (size_t i = 0; i < versions->n_bad_consumers; i++)
        if (versions->bad_consumers[i] == TR_GRAPH_VERSION)
            return tr_invalid("the GraphDef refuses readers of version %d", TR_GRAPH_VERSION);
    return NULL;
}

typedef tr_status *field_reader(importer *self, uint32_t number, tr_bytes payload);

static tr_status *read_fields(importer *self, tr_bytes message, field_reader *read) {
    while (message.size) {
        tr_wire_field field;
        if (!tr_take_field(&message, &field))
            return tr_invalid("the bytes are not a GraphDef, or are cut short");
        if (field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            TR_TRY(read(self, field.number, field.payload));
        tr_arena_free(&self->message);
    }
    return NULL;
}

static tr_status *read_library_field(importer *self, uint32_t number, tr_bytes payload) {
    if (number == LIBRARY_FUNCTION) return read_function(self, payload);
    if (number != LIBRARY_GRADIENT) return NULL;
    Tensorflow__GradientDef *def = NULL;
    TR_TRY(tr_message_unpack(&tensorflow__gradient_def__descriptor, payload, &self->message, &def));
    return tr_graph_add_gradient(self->sketches.graph, def->function_name, def->gradient_func);
}

static tr_status *read_graph_field(importer *self, uint32_t number, tr_bytes payload) {
    void *def = NULL;
    switch (number) {
    case GRAPH_NODE:
        TR_TRY(tr_message_unpack(&tensorflow__node_def__descriptor, payload, &self->message, &def));
        return read_node(self, def);
    case GRAPH_LIBRARY: return read_fields(self, payload, read_library_field);
    case GRAPH_VERSIONS:
        TR_TRY(tr_message_unpack(&tensorflow__version_def__descriptor, payload, &self->message, &def));
        return read_versions(self, def);
    default: return NULL;
    }
}

/* ---- Names and attributes ---- */

static tr_sketch *sketch_at(const importer *self, int index) {
    return self->sketches.by_name.entries[index].value;
}

static tr_status *choose_prefix(importer *self, tr_namer *namer) {
    const char *wanted = self->options->prefix;
    if (!wanted || !*wanted) return NULL;
    const char *scope =
        tr_arena_text(&self->sketches.scratch, wanted, strlen(wanted) - tr_ends_with(wanted, "/"));
    if (!tr_node_name_is_valid(scope)) return tr_invalid("'%s' is not a valid prefix for names", wanted);
    if (self->options->uniquify_prefix) scope = tr_namer_fresh(namer, scope);
    self->prefix = tr_arena_format(&self->sketches.scratch, "%s/", scope);
    return NULL;
}

static void choose_names(importer *self, tr_namer *namer) {
    tr_arena *scratch = &self->sketches.scratch;
    const int count = self->sketches.by_name.count;
    for (int i = 0; i < count && *self->prefix; i++)
        sketch_at(self, i)->new_name =
            tr_arena_format(scratch, "%s%s", self->prefix, sketch_at(self, i)->name);
    if (!self->options->uniquify_names) return;
    bool *clashes = tr_arena_array(scratch, (size_t)count, sizeof *clashes);
    for (int i = 0; i < count; i++) clashes[i] = tr_namer_has(namer, sketch_at(self, i)->new_name);
    for (int i = 0; i < count; i++) tr_namer_take(namer, sketch_at(self, i)->new_name);
    for (int i = 0; i < count; i++)
        if (clashes[i])
            sketch_at(self, i)->new_name =
                tr_arena_strdup(scratch, tr_namer_fresh(namer, sketch_at(self, i)->new_name));
}

static tr_status *rename_sketches(importer *self) {
    tr_namer namer = {0};
    if (self->options->uniquify_names || self->options->uniquify_prefix)
        tr_namer_avoid(&namer, self->sketches.graph);
    tr_status *status = choose_prefix(self, &namer);
    if (!status) choose_names(self, &namer);
    tr_namer_free(&namer);
    return status;
}

/* A sketch's attributes are the importer's own until they are linked. */
static void *values_to_edit(const tr_sketch *sketch, const char *name, tr_attr_kind kind, int *count) {
    const tr_attr *attr = tr_attrs_find(sketch->attrs, name);
    *count = attr && attr->kind == kind ? attr->count : 0;
    return *count ? (void *)attr->values : NULL;
}

static tr_status *rename_colocations(importer *self, const tr_sketch *sketch) {
    int count = 0;
    tr_bytes *groups = values_to_edit(sketch, "_class", TR_ATTR_STRING, &count);
    for (int i = 0; i < count; i++) {
        const char *name = tr_colocated_name(groups[i]);
        if (!name) continue;
        const tr_sketch *other = tr_table_find(&self->sketches.by_name, name);
        if (!other && self->options->check_colocation)
            return tr_invalid("node '%s' is to be placed with '%s', which the GraphDef lacks", sketch->name,
                              name);
        if (other ? other->new_name == other->name : !*self->prefix) continue;
        groups[i] = tr_bytes_of(tr_arena_format(self->sketches.storage, TR_COLOCATION_PREFIX "%s%s",
                                                other ? "" : self->prefix, other ? other->new_name : name));
    }
    return NULL;
}

static tr_status *adjust_sketch(importer *self, tr_sketch *sketch) {
    int count = 0;
    if (!*sketch->device && self->options->default_device) sketch->device = self->options->default_device;
    if (self->producer < FIRST_WITH_SCALAR_PLACEHOLDERS && tr_streq(sketch->op_name, "Placeholder")) {
        tr_shape *shape = values_to_edit(sketch, "shape", TR_ATTR_SHAPE, &count);
        if (shape && shape->rank == 0) *shape = TR_ANY_SHAPE;
    }
    if (*self->prefix && (tr_streq(sketch->op_name, "Enter") || tr_streq(sketch->op_name, "RefEnter"))) {
        tr_bytes *frame = values_to_edit(sketch, "frame_name", TR_ATTR_STRING, &count);
        if (frame)
            *frame = tr_bytes_of(tr_arena_format(self->sketches.storage, "%s%s", self->prefix, frame->data));
    }
    return rename_colocations(self, sketch);
}

/* ---- Inputs ---- */

static bool is_old(const importer *self, const tr_node *node) {
    return node && node->graph == self->sketches.graph;
}

static tr_status *read_options(importer *self) {
    tr_arena *scratch = &self->sketches.scratch;
    for (int i = 0; i < self->options->mappings.count; i++) {
        const tr_input_mapping *mapping = &self->options->mappings.items[i];
        const char *key = tr_arena_format(scratch, "%s:%d", mapping->from.name, mapping->from.index);
        if (!is_old(self, mapping->to.node))
            return tr_invalid("'%s' is mapped to a node that the graph lacks", key);
        if ((mapping->from.index == TR_CONTROL_INDEX) != (mapping->to.index == TR_CONTROL_INDEX))
            return tr_invalid("the mapping of '%s' mixes a tensor with a control input", key);
        tr_table_put(&self->replacements, tr_bytes_of(key),
                     tr_arena_copy(scratch, &(replacement){mapping}, sizeof(replacement)));
    }
    for (int i = 0; i < self->options->controls.count; i++) {
        if (!is_old(self, self->options->controls.items[i]))
            return tr_invalid("control dependency %d is a node that the graph lacks", i);
        tr_vec_push(&self->sketches.root_controls, self->options->controls.items[i]);
    }
    return NULL;
}

static tr_bytes split_input(const char *input, int *index) {
    *index = TR_CONTROL_INDEX;
    return *input == '^' ? tr_bytes_of(input + 1) : tr_split_port_name(input, index);
}

static replacement *find_replacement(const importer *self, tr_bytes name, int index) {
    if (!self->replacements.count) return NULL;
    char *key = tr_format("%.*s:%d", (int)name.size, name.data, index);
    replacement *found = tr_table_find(&self->replacements, key);
    free(key);
    return found;
}

static bool is_replaced(tr_sketches *sketches, const char *input) {
    int index = 0;
    const tr_bytes name = split_input(input, &index);
    return find_replacement((importer *)sketches, name, index);
}

/* Its node is NULL if there is none. */
static tr_port find_port(importer *self, tr_bytes name, int index) {
    replacement *found = find_replacement(self, name, index);
    if (found) {
        found->is_used = true;
        return found->mapping->to;
    }
    const tr_sketch *source = tr_table_get(&self->sketches.by_name, name);
    if (!source && self->options->extends)
        return (tr_port){tr_table_get(&self->sketches.graph->names, name), index};
    return source && source->node ? tr_sketch_output(source, index) : (tr_port){0};
}

static tr_status *resolve(tr_sketches *sketches, const char *input, tr_ports *out) {
    int index = 0;
    const tr_bytes name = split_input(input, &index);
    const tr_port port = find_port((importer *)sketches, name, index);
    if (!port.node) return tr_invalid("its input '%s' is not in the GraphDef", input);
    tr_vec_push(out, port);
    return NULL;
}

static tr_status *gather_results(importer *self, tr_import_results *results) {
    const tr_import_options *options = self->options;
    for (int i = 0; i < self->replacements.count; i++) {
        const replacement *entry = self->replacements.entries[i].value;
        const tr_sketch *source = tr_table_find(&self->sketches.by_name, entry->mapping->from.name);
        if (!entry->is_used && (!source || entry->mapping->from.index >= source->node->output_count))
            tr_vec_push(&results->missing, entry->mapping);
    }
    for (int i = 0; i < options->return_outputs.count; i++) {
        const tr_port_name wanted = options->return_outputs.items[i];
        const tr_port port = find_port(self, tr_bytes_of(wanted.name), wanted.index);
        if (!port.node || port.index < TR_CONTROL_INDEX || port.index >= port.node->output_count)
            return tr_invalid("the GraphDef has no tensor '%s:%d' to return", wanted.name, wanted.index);
        tr_vec_push(&results->outputs, port);
    }
    for (int i = 0; i < options->return_nodes.count; i++) {
        const tr_sketch *sketch = tr_table_find(&self->sketches.by_name, options->return_nodes.items[i]);
        if (!sketch)
            return tr_invalid("the GraphDef has no node '%s' to return", options->return_nodes.items[i]);
        tr_vec_push(&results->nodes, sketch->node);
    }
    return NULL;
}

/* ---- All or nothing ---- */

static void free_storage(void *arena) {
    tr_arena_free(arena);
    free(arena);
}

static importer begin(tr_graph *graph, const tr_import_options *options) {
    static const tr_import_options defaults;
    return (importer){.sketches = {.graph = graph,
                                   .storage = tr_alloc(sizeof(tr_arena)),
                                   .resolve = resolve,
                                   .is_replaced = is_replaced},
                      .options = options ? options : &defaults,
                      .prefix = "",
                      .old_nodes = graph->nodes.count,
                      .old_functions = graph->functions.count,
                      .old_gradients = graph->gradients.count};
}

static tr_status *build(importer *self, tr_import_results *results) {
    TR_TRY(read_options(self));
    TR_TRY(rename_sketches(self));
    for (int i = 0; i < self->sketches.by_name.count; i++) TR_TRY(adjust_sketch(self, sketch_at(self, i)));
    TR_TRY(tr_sketches_link(&self->sketches));
    return gather_results(self, results);
}

static void undo(importer *self) {
    tr_graph *graph = self->sketches.graph;
    tr_graph_truncate(graph, self->old_nodes);
    while (graph->functions.count > self->old_functions) {
        const tr_bytes name = graph->functions.entries[graph->functions.count - 1].key;
        tr_table_remove(&graph->signatures, name);
        tr_table_remove(&graph->functions, name);
    }
    while (graph->gradients.count > self->old_gradients)
        tr_table_remove(&graph->gradients, graph->gradients.entries[graph->gradients.count - 1].key);
    free_storage(self->sketches.storage);
}

static tr_status *finish(importer *self, tr_status *status, tr_import_results *out) {
    tr_graph *graph = self->sketches.graph;
    tr_import_results results = {0};
    if (!status) status = build(self, &results);
    if (status) {
        undo(self);
    } else {
        tr_arena_on_free(&graph->arena, free_storage, self->sketches.storage);
        graph->producer = (int)tr_min(graph->producer, self->producer);
        graph->min_consumer = (int)tr_max(graph->min_consumer, self->min_consumer);
    }
    if (status || !out) tr_import_results_free(&results);
    if (out) *out = results;
    tr_arena_free(&self->message);
    tr_table_free(&self->replacements);
    tr_sketches_free(&self->sketches);
    return status;
}

tr_status *tr_graph_import(tr_graph *graph, tr_bytes graph_def, const tr_import_options *options,
                           tr_import_results *results) {
    importer self = begin(graph, options);
    tr_status *status = graph_def.size > (size_t)TR_MAX_PROTO_BYTES
                            ? tr_invalid("the GraphDef has more than %" PRId64 " bytes", TR_MAX_PROTO_BYTES)
                            : read_fields(&self, graph_def, read_graph_field);
    return finish(&self, status, results);
}

void tr_import_results_free(tr_import_results *results) {
    tr_vec_free(&results->outputs);
    tr_vec_free(&results->nodes);
    tr_vec_free(&results->missing);
}
