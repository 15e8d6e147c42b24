/* What a signature means for given attributes: their defaults, their constraints and the arguments' types. */
#include "graph/ir/attr_value.h"
#include "graph/ir/graph.h"
#include "graph/ir/signature.h"

typedef struct {
    const tr_signature *signature;
    const tr_binding *binding;
    tr_arena *arena;
    tr_attr *items; /* with room for every attribute of the signature */
    int count;
} binder;

static const tr_attr *find(const binder *self, const char *name) {
    return tr_attrs_find((tr_attrs){self->items, self->count}, name);
}

static tr_status *check_kind(const tr_attr_def *def, tr_attr *attr) {
    /* These fail later, if the node is ever run as it is. */
    if (tr_attr_failure(attr) || attr->kind == TR_ATTR_PLACEHOLDER) return NULL;
    if (def->is_list && attr->count == 0) {
        attr->kind = def->kind;
        attr->is_list = true;
    }
    if (attr->kind != def->kind || attr->is_list != def->is_list)
        return tr_invalid("attribute '%s' must be %s%s, but is %s%s", def->name,
                          def->is_list ? "a list of " : "", tr_attr_kind_name(def->kind),
                          attr->is_list ? "a list of " : "", tr_attr_kind_name(attr->kind));
    return NULL;
}

static const char *size_attr(const tr_arg_def *arg) {
    return arg->number_attr ? arg->number_attr : arg->type_list_attr;
}

/* Negative if its attribute is missing or makes no sense. */
static int64_t size_of(const tr_arg_def *arg, const tr_attr *attr) {
    if (!tr_arg_is_list(arg)) return 1;
    if (!attr || attr->kind != (arg->number_attr ? TR_ATTR_INT : TR_ATTR_TYPE)) return -1;
    if (!arg->number_attr) return attr->count;
    return attr->ints[0] <= TR_MAX_NODE_PORTS ? attr->ints[0] : -1;
}

static int64_t known_size(const binder *self, const tr_arg_def *arg) {
    return size_of(arg, tr_arg_is_list(arg) ? find(self, size_attr(arg)) : NULL);
}

/* The size of the lists whose attribute is missing, if they all share it; else negative. */
static int64_t open_list_size(const binder *self) {
    const tr_arg_defs args = self->signature->inputs;
    const char *open = NULL;
    int64_t left = self->binding->input_count, lists = 0;
    for (int i = 0; i < args.count; i++) {
        const int64_t size = known_size(self, &args.items[i]);
        if (size >= 0) {
            left -= size;
            continue;
        }
        if (open && !tr_streq(open, size_attr(&args.items[i]))) return -1;
        open = size_attr(&args.items[i]);
        lists++;
    }
    return lists && left >= 0 ? left / lists : -1;
}

static tr_dtype type_offered(tr_port port) {
    return port.node && port.index >= 0 && port.index < port.node->output_count
               ? tr_dtype_base(tr_port_type(port))
               : TR_NO_DTYPE;
}

static void infer_from_argument(binder *self, const tr_arg_def *arg, const tr_port *inputs, int count) {
    if (arg->number_attr && !find(self, arg->number_attr))
        self->items[self->count++] = tr_make_int_attr(self->arena, arg->number_attr, count);
    if (arg->type_list_attr && !find(self, arg->type_list_attr)) {
        tr_dtype *types = tr_arena_array(self->arena, (size_t)count, sizeof *types);
        for (int i = 0; i < count; i++) types[i] = type_offered(inputs[i]);
        self->items[self->count++] =
            (tr_attr){arg->type_list_attr, TR_ATTR_TYPE, true, count, .types = types};
    }
    for (int i = 0; arg->type_attr && i < count && !find(self, arg->type_attr); i++)
        if (type_offered(inputs[i]))
            self->items[self->count++] =
                tr_make_type_attr(self->arena, arg->type_attr, type_offered(inputs[i]));
}

static void infer_from_inputs(binder *self) {
    const tr_binding *binding = self->binding;
    const tr_arg_defs args = self->signature->inputs;
    const int64_t open = open_list_size(self);
    for (int i = 0, first = 0; i < args.count; i++) {
        int64_t size = binding->list_sizes ? binding->list_sizes[i] : known_size(self, &args.items[i]);
        if (size < 0) size = open;
        if (size < 0 || size > binding->input_count - first) return;
        infer_from_argument(self, &args.items[i], size ? binding->inputs + first : NULL, (int)size);
        first += (int)size;
    }
}

tr_status *tr_signature_bind(const tr_signature *signature, const tr_binding *binding, tr_arena *arena,
                             tr_attrs *out) {
    const tr_attrs given = binding->attrs;
    int missing = 0;
    for (int i = 0; i < signature->attr_count; i++)
        missing += !tr_attrs_find(given, signature->attrs[i].name);
    binder self = {signature, binding, arena,
                   tr_arena_array(arena, (size_t)given.count + missing, sizeof(tr_attr))};
    for (; self.count < given.count; self.count++) {
        self.items[self.count] = given.items[self.count];
        const tr_attr_def *def = tr_signature_attr(signature, given.items[self.count].name);
        if (!def) continue;
        self.items[self.count].name = def->name; /* one copy for all nodes, which stays in the cache */
        TR_TRY(check_kind(def, &self.items[self.count]));
    }
    if (missing && binding->input_count >= 0) infer_from_inputs(&self);
    for (int i = 0; missing && i < signature->attr_count; i++) {
        const tr_attr_def *def = &signature->attrs[i];
        if (find(&self, def->name)) continue;
        if (!def->has_default) return tr_invalid("attribute '%s' is missing", def->name);
        self.items[self.count++] = def->default_value;
    }
    *out = (tr_attrs){self.items, self.count};
    return NULL;
}

int tr_arg_size(const tr_arg_def *arg, tr_attrs attrs) {
    return (int)tr_max(size_of(arg, tr_arg_is_list(arg) ? tr_attrs_find(attrs, size_attr(arg)) : NULL), -1);
}

static tr_status *fill_types(const tr_arg_def *arg, tr_attrs attrs, tr_dtype *types, int count) {
    const char *name = arg->type_attr ? arg->type_attr : arg->type_list_attr;
    const tr_attr *attr = name ? tr_attrs_find(attrs, name) : NULL;
    for (int i = 0; i < count; i++) {
        const int at = arg->type_list_attr ? i : 0;
        const tr_dtype dtype = attr && attr->kind == TR_ATTR_TYPE ? attr->types[at] : arg->type;
        if ((unsigned)dtype >= TR_REF || (dtype == TR_NO_DTYPE && !arg->type_list_attr))
            return tr_invalid("'%s' cannot have the type numbered %d", arg->name, (int)dtype);
        types[i] = arg->is_ref && dtype ? dtype + TR_REF : dtype;
    }
    return NULL;
}

tr_status *tr_arg_types(tr_arg_defs args, tr_attrs attrs, tr_arena *arena, const tr_dtype **types,
                        int *count) {
    int total = 0;
    for (int i = 0; i < args.count; i++) {
        const int size = tr_arg_size(&args.items[i], attrs);
        if (size < 0 || size > TR_MAX_NODE_PORTS - total)
            return tr_invalid("the length of '%s' is negative, or makes more than %d tensors",
                              args.items[i].name, TR_MAX_NODE_PORTS);
        total += size;
    }
    tr_dtype *next = tr_arena_array(arena, (size_t)total, sizeof *next);
    *types = next;
    *count = total;
    for (int i = 0; i < args.count; i++) {
        const int size = tr_arg_size(&args.items[i], attrs);
        TR_TRY(fill_types(&args.items[i], attrs, next, size));
        next += size;
    }
    return NULL;
}

bool tr_arg_range(tr_arg_defs args, tr_attrs attrs, tr_bytes name, int *first, int *count) {
    *first = 0;
    for (int i = 0; i < args.count; i++) {
        *count = tr_arg_size(&args.items[i], attrs);
        if (tr_bytes_equal(name, tr_bytes_of(args.items[i].name))) return true;
        *first += *count;
    }
    return false;
}

static tr_status *check_allowed(const tr_attr_def *def, const tr_attr *attr, int at) {
    const bool is_type = attr->kind == TR_ATTR_TYPE;
    if (is_type && (unsigned)tr_dtype_base(attr->types[at]) >= TR_DTYPE_COUNT)
        return tr_error(TR_UNIMPLEMENTED, "attribute '%s' is the type numbered %d, which is not supported",
                        def->name, (int)attr->types[at]);
    if (is_type && tr_dtype_is_ref(attr->types[at]))
        return tr_invalid("attribute '%s' is a reference to %s, which only an edge can be", def->name,
                          tr_dtype_name(attr->types[at]));
    if (!def->allowed.count || def->allowed.kind != attr->kind || !(is_type || attr->kind == TR_ATTR_STRING))
        return NULL;
    for (int i = 0; i < def->allowed.count; i++)
        if (is_type ? def->allowed.types[i] == attr->types[at]
                    : tr_bytes_equal(def->allowed.strings[i], attr->strings[at]))
            return NULL;
    tr_text choices = {0};
    for (int i = 0; i < def->allowed.count; i++)
        tr_text_printf(&choices, "%s%s", i ? ", " : "",
                       is_type ? tr_dtype_name(def->allowed.types[i]) : def->allowed.strings[i].data);
    tr_status *status =
        tr_invalid("attribute '%s' is '%s', but must be one of: %s", def->name,
                   is_type ? tr_dtype_name(attr->types[at]) : attr->strings[at].data, choices.data);
    tr_text_free(&choices);
    return status;
}

static tr_status *check_constraint(const tr_attr_def *def, const tr_attr *attr) {
    if (tr_attr_failure(attr))
        return tr_status_wrap(tr_status_copy(tr_attr_failure(attr)), "attribute '%s'", def->name);
    if (attr->kind == TR_ATTR_PLACEHOLDER)
        return tr_invalid("attribute '%s' is a placeholder, outside a function", def->name);
    if (def->has_minimum && def->is_list && attr->count < def->minimum)
        return tr_invalid("attribute '%s' has %d values, but needs at least %" PRId64, def->name, attr->count,
                          def->minimum);
    if (def->has_minimum && !attr->is_list && attr->kind == TR_ATTR_INT && attr->ints[0] < def->minimum)
        return tr_invalid("attribute '%s' is %" PRId64 ", but must be at least %" PRId64, def->name,
                          attr->ints[0], def->minimum);
    for (int i = 0; i < attr->count; i++) TR_TRY(check_allowed(def, attr, i));
    return NULL;
}

tr_status *tr_node_check_constraints(const tr_node *node) {
    const tr_signature *signature = node->signature;
    /* A pass that gave the node another op answers for its attributes. */
    if (!signature || (signature->op && signature->op != node->op)) return NULL;
    for (int i = 0; i < signature->attr_count; i++) {
        const tr_attr_def *def = &signature->attrs[i];
        const tr_attr *attr = tr_attrs_find(node->attrs, def->name);
        /* Some of TensorFlow's defaults break their own op's constraints. */
        if (!attr || (def->has_default && attr->values == def->default_value.values)) continue;
        TR_TRY(tr_node_blame(node, check_constraint(def, attr)));
    }
    return NULL;
}
