#include "graph/ir/to_function.h"

#include "graph/ir/attr_value.h"
#include "graph/ir/export.h"
#include "graph/ir/namer.h"
#include "graph/ir/op_def.h"

/* What one of the graph's nodes is to the function. */
typedef struct {
    const char *name;       /* in the body, or NULL if it is not there */
    const char **arguments; /* for each output, the argument that stands for it; NULL if none does */
    const char *any_argument;
} role;

typedef struct {
    const tr_function_outline *outline;
    tr_arena arena;
    tr_namer namer;
    role *roles; /* by id */
    tr_signature signature;
    Tensorflow__FunctionDef def;
} writer;

/* Arguments' names are in lower case, and start with a letter. */
static const char *name_after(writer *self, const tr_node *node) {
    char *name = tr_arena_strdup(&self->arena, node->name);
    for (char *c = name; *c; c++) {
        if (*c >= 'A' && *c <= 'Z') *c += 'a' - 'A';
        if ((*c < 'a' || *c > 'z') && (*c < '0' || *c > '9')) *c = '_';
    }
    name += strspn(name, "_0123456789");
    return tr_namer_fresh(&self->namer, *name ? name : "unknown");
}

static tr_status *reserve(writer *self, const char *const *names, int count) {
    for (int i = 0; names && i < count; i++) {
        if (!names[i] || !tr_node_name_is_valid(names[i]) || tr_namer_has(&self->namer, names[i]))
            return tr_invalid("the name '%s' for an output is not valid, or is given twice",
                              names[i] ? names[i] : "");
        tr_namer_take(&self->namer, names[i]);
    }
    return NULL;
}

static tr_status *declare(writer *self, const tr_port *ports, int count, const char *const *names,
                          tr_arg_defs *out) {
    tr_arg_def *args = tr_arena_array(&self->arena, (size_t)count, sizeof *args);
    for (int i = 0; i < count; i++) {
        args[i] = (tr_arg_def){names ? names[i] : name_after(self, ports[i].node), tr_port_type(ports[i])};
        if (!args[i].type || tr_dtype_is_ref(args[i].type))
            return tr_invalid("'%s:%d' is a reference, or its type is not known", ports[i].node->name,
                              ports[i].index);
    }
    *out = (tr_arg_defs){args, count};
    return NULL;
}

static tr_status *assign_roles(writer *self) {
    const tr_function_outline *outline = self->outline;
    for (int i = 0; i < outline->input_count; i++) {
        const tr_port input = outline->inputs[i];
        role *of = &self->roles[input.node->id];
        if (!of->arguments)
            of->arguments = tr_arena_array(&self->arena, (size_t)input.node->output_count, sizeof(char *));
        if (of->arguments[input.index])
            return tr_invalid("'%s:%d' is an input twice", input.node->name, input.index);
        of->any_argument = of->arguments[input.index] = self->signature.inputs.items[i].name;
    }
    tr_nodes clashing = {0};
    for (int i = 0; i < outline->body_count; i++)
        if (tr_namer_has(&self->namer, outline->body[i]->name)) tr_vec_push(&clashing, outline->body[i]);
    tr_status *status = NULL;
    for (int i = 0; i < outline->body_count && !status; i++) {
        const tr_node *node = outline->body[i];
        if (self->roles[node->id].name) status = tr_invalid("node '%s' is in the body twice", node->name);
        tr_namer_take(&self->namer, self->roles[node->id].name = node->name);
    }
    for (int i = 0; i < clashing.count; i++)
        self->roles[clashing.items[i]->id].name = tr_namer_fresh(&self->namer, clashing.items[i]->name);
    tr_vec_free(&clashing);
    return status;
}

/* As "argument" or "node:output:index". */
static tr_status *spell(writer *self, tr_port port, char **out) {
    const tr_node *node = port.node;
    const role *of = &self->roles[node->id];
    *out = of->arguments ? (char *)of->arguments[port.index] : NULL;
    if (*out) return NULL;
    if (!of->name) return tr_invalid("'%s:%d' is neither in the body nor an input", node->name, port.index);
    if (!node->signature) return tr_node_blame(node, tr_error(TR_NOT_FOUND, "the op is not supported"));
    const tr_arg_def *arg = node->signature->outputs.items;
    for (; port.index >= tr_arg_size(arg, node->attrs); arg++) port.index -= tr_arg_size(arg, node->attrs);
    *out = tr_arena_format(&self->arena, "%s:%s:%d", of->name, arg->name, port.index);
    return NULL;
}

/* Each placeholder among a node's attributes is an attribute of the function. */
static tr_status *declare_placeholders(writer *self, const tr_node *node) {
    tr_signature *signature = &self->signature;
    for (int i = 0; i < node->attrs.count; i++) {
        const tr_attr *attr = &node->attrs.items[i];
        if (attr->kind != TR_ATTR_PLACEHOLDER || tr_signature_attr(signature, attr->strings->data)) continue;
        const tr_attr_def *def = node->signature ? tr_signature_attr(node->signature, attr->name) : NULL;
        if (!def)
            return tr_invalid("its op does not declare '%s', so that cannot be a placeholder", attr->name);
        if (signature->attr_count == TR_MAX_ATTRS)
            return tr_invalid("there are more than %d attributes", TR_MAX_ATTRS);
        ((tr_attr_def *)signature->attrs)[signature->attr_count++] =
            (tr_attr_def){attr->strings->data, def->kind, def->is_list};
    }
    return NULL;
}

static tr_status *write_node(writer *self, const tr_node *node, Tensorflow__NodeDef **out) {
    TR_TRY(tr_node_encode(node, NULL, &self->arena, out));
    (*out)->name = (char *)self->roles[node->id].name;
    char **input = (*out)->input;
    for (int i = 0; i < node->input_count; i++)
        TR_TRY(tr_node_blame(node, spell(self, node->inputs[i], input++)));
    for (int i = 0; i < node->control_count; i++) {
        const role *of = &self->roles[node->controls[i]->id];
        if (!of->name && !of->any_argument)
            return tr_node_blame(node,
                                 tr_invalid("it runs after '%s', which is neither in the body nor an input",
                                            node->controls[i]->name));
        *input++ = tr_arena_format(&self->arena, "^%s", of->name ? of->name : of->any_argument);
    }
    self->signature.is_stateful |= !node->op || tr_op_is_stateful(node->op);
    return tr_node_blame(node, declare_placeholders(self, node));
}

static Tensorflow__StringEntry *new_entry(writer *self, const char *key) {
    Tensorflow__StringEntry *entry = tr_message_new(&tensorflow__string_entry__descriptor, &self->arena);
    entry->key = (char *)key;
    return entry;
}

static tr_status *write_results(writer *self) {
    const tr_function_outline *outline = self->outline;
    Tensorflow__FunctionDef *def = &self->def;
    def->ret = tr_arena_array(&self->arena, def->n_ret = (size_t)outline->output_count, sizeof(void *));
    for (int i = 0; i < outline->output_count; i++) {
        def->ret[i] = new_entry(self, self->signature.outputs.items[i].name);
        TR_TRY(spell(self, outline->outputs[i], &def->ret[i]->value));
    }
    def->signature->n_control_output = def->n_control_ret = (size_t)outline->target_count;
    def->control_ret = tr_arena_array(&self->arena, def->n_control_ret, sizeof(void *));
    def->signature->control_output = tr_arena_array(&self->arena, def->n_control_ret, sizeof(char *));
    for (int i = 0; i < outline->target_count; i++) {
        const tr_node *node = outline->targets[i];
        def->control_ret[i] = new_entry(self, outline->target_names ? outline->target_names[i] : node->name);
        def->control_ret[i]->value = (char *)self->roles[node->id].name;
        if (!def->control_ret[i]->value)
            return tr_invalid("the control output '%s' is not in the body", node->name);
        def->signature->control_output[i] = def->control_ret[i]->key;
    }
    return NULL;
}

static tr_status *write_function(writer *self, tr_text *out) {
    const tr_function_outline *outline = self->outline;
    Tensorflow__FunctionDef *def = &self->def;
    TR_TRY(reserve(self, outline->output_names, outline->output_count));
    TR_TRY(reserve(self, outline->target_names, outline->target_count));
    TR_TRY(declare(self, outline->inputs, outline->input_count, NULL, &self->signature.inputs));
    TR_TRY(declare(self, outline->outputs, outline->output_count, outline->output_names,
                   &self->signature.outputs));
    TR_TRY(assign_roles(self));
    def->node_def =
        tr_arena_array(&self->arena, def->n_node_def = (size_t)outline->body_count, sizeof(void *));
    for (int i = 0; i < outline->body_count; i++)
        TR_TRY(write_node(self, outline->body[i], &def->node_def[i]));
    TR_TRY(tr_signature_encode(&self->signature, &self->arena, &def->signature));
    if (outline->description) def->signature->description = (char *)outline->description;
    TR_TRY(write_results(self));
    if (outline->append_hash) {
        tr_text plain = {0};
        TR_TRY(tr_message_pack(def, &plain));
        def->signature->name =
            tr_arena_format(&self->arena, "%s_%016" PRIx64, outline->name, tr_hash(tr_text_bytes(&plain)));
        tr_text_free(&plain);
    }
    return tr_message_pack(def, out);
}

tr_status *tr_graph_to_function(const tr_graph *graph, const tr_function_outline *outline, tr_text *out) {
    writer self = {outline, .signature.name = outline->name, .def = TENSORFLOW__FUNCTION_DEF__INIT};
    self.roles = tr_arena_array(&self.arena, (size_t)graph->nodes.count, sizeof *self.roles);
    self.signature.attrs = tr_arena_array(&self.arena, TR_MAX_ATTRS, sizeof(tr_attr_def));
    tr_status *status = write_function(&self, out);
    tr_namer_free(&self.namer);
    tr_arena_free(&self.arena);
    return tr_status_wrap(status, "making function '%s'", outline->name);
}
