#include "graph/ir/op_def.h"

#include "graph/ir/attr_value.h"

static tr_status *decode_attr(const Tensorflow__OpDef__AttrDef *from, tr_arena *arena, tr_attr_def *def) {
    tr_bytes kind = tr_bytes_of(from->type);
    *def = (tr_attr_def){.name = tr_arena_strdup(arena, from->name),
                         .is_list = tr_starts_with(from->type, "list(") && tr_ends_with(from->type, ")"),
                         .has_minimum = from->has_minimum,
                         .minimum = from->minimum,
                         .has_default = from->default_value};
    if (def->is_list) kind = (tr_bytes){kind.data + strlen("list("), kind.size - strlen("list()")};
    def->kind = tr_attr_kind_named(kind);
    if (!def->kind) return tr_invalid("'%s' is no type of attribute", from->type);
    TR_TRY(tr_attr_decode(def->name, from->allowed_values, arena, &def->allowed));
    tr_attr *value = &def->default_value;
    TR_TRY(tr_attr_decode(def->name, from->default_value, arena, value));
    if (def->is_list && !value->count) *value = (tr_attr){def->name, def->kind, .is_list = true};
    if (def->has_default && (value->kind != def->kind || value->is_list != def->is_list))
        return tr_invalid("its default is not of type '%s'", from->type);
    return NULL;
}

/* Sets *out to the signature's own copy of the name, unless that is empty. */
static tr_status *refer(const tr_signature *signature, const char *name, tr_attr_kind kind, bool is_list,
                        const char **out) {
    if (!*name) return NULL;
    const tr_attr_def *def = tr_signature_attr(signature, name);
    if (!def || def->kind != kind || def->is_list != is_list)
        return tr_invalid("an argument needs an attribute '%s' that is %s%s", name,
                          is_list ? "a list of " : "", tr_attr_kind_name(kind));
    *out = def->name;
    return NULL;
}

static tr_status *decode_args(const tr_signature *signature, Tensorflow__OpDef__ArgDef *const *from,
                              size_t count, tr_arena *arena, tr_arg_defs *out) {
    if (count > TR_MAX_NODE_PORTS) return tr_invalid("it has more than %d arguments", TR_MAX_NODE_PORTS);
    tr_arg_def *args = tr_arena_array(arena, count, sizeof *args);
    for (size_t i = 0; i < count; i++) {
        tr_arg_def *arg = &args[i];
        *arg = (tr_arg_def){tr_arena_strdup(arena, from[i]->name), (tr_dtype)from[i]->type,
                            .is_ref = from[i]->is_ref};
        if (tr_dtype_is_ref(arg->type)) {
            arg->type = tr_dtype_base(arg->type);
            arg->is_ref = true;
        }
        TR_TRY(refer(signature, from[i]->type_attr, TR_ATTR_TYPE, false, &arg->type_attr));
        TR_TRY(refer(signature, from[i]->type_list_attr, TR_ATTR_TYPE, true, &arg->type_list_attr));
        TR_TRY(refer(signature, from[i]->number_attr, TR_ATTR_INT, false, &arg->number_attr));
        if (arg->type_list_attr && (arg->type_attr || arg->number_attr))
            return tr_invalid("argument '%s' has both a list of types and another attribute", arg->name);
    }
    *out = (tr_arg_defs){args, (int)count};
    return NULL;
}

tr_status *tr_signature_decode(const Tensorflow__OpDef *def, tr_arena *arena, const tr_signature **out) {
    if (def->n_attr > TR_MAX_ATTRS) return tr_invalid("it has more than %d attributes", TR_MAX_ATTRS);
    tr_attr_def *attrs = tr_arena_array(arena, def->n_attr, sizeof *attrs);
    tr_signature *signature = tr_arena_alloc(arena, sizeof *signature);
    *signature = (tr_signature){
        .name = tr_arena_strdup(arena, def->name), .attrs = attrs, .is_stateful = def->is_stateful};
    for (size_t i = 0; i < def->n_attr; i++) {
        const char *name = def->attr[i]->name;
        if (tr_signature_attr(signature, name)) return tr_invalid("it declares attribute '%s' twice", name);
        TR_TRY(tr_status_wrap(decode_attr(def->attr[i], arena, &attrs[i]), "attribute '%s'", name));
        signature->attr_count++;
    }
    TR_TRY(decode_args(signature, def->input_arg, def->n_input_arg, arena, &signature->inputs));
    TR_TRY(decode_args(signature, def->output_arg, def->n_output_arg, arena, &signature->outputs));
    *out = signature;
    return NULL;
}

static Tensorflow__OpDef__ArgDef **encode_args(tr_arg_defs args, tr_arena *arena, size_t *count) {
    *count = (size_t)args.count;
    Tensorflow__OpDef__ArgDef **defs = tr_arena_array(arena, *count, sizeof(void *));
    for (int i = 0; i < args.count; i++) {
        const tr_arg_def *arg = &args.items[i];
        Tensorflow__OpDef__ArgDef *def = defs[i] =
            tr_message_new(&tensorflow__op_def__arg_def__descriptor, arena);
        def->name = (char *)arg->name;
        def->type = (Tensorflow__DataType)arg->type;
        def->is_ref = arg->is_ref;
        if (arg->type_attr) def->type_attr = (char *)arg->type_attr;
        if (arg->type_list_attr) def->type_list_attr = (char *)arg->type_list_attr;
        if (arg->number_attr) def->number_attr = (char *)arg->number_attr;
    }
    return defs;
}

tr_status *tr_signature_encode(const tr_signature *signature, tr_arena *arena, Tensorflow__OpDef **out) {
    Tensorflow__OpDef *def = *out = tr_message_new(&tensorflow__op_def__descriptor, arena);
    def->name = (char *)signature->name;
    def->is_stateful = signature->is_stateful;
    def->input_arg = encode_args(signature->inputs, arena, &def->n_input_arg);
    def->output_arg = encode_args(signature->outputs, arena, &def->n_output_arg);
    def->n_attr = (size_t)signature->attr_count;
    def->attr = tr_arena_array(arena, def->n_attr, sizeof(void *));
    for (int i = 0; i < signature->attr_count; i++) {
        const tr_attr_def *from = &signature->attrs[i];
        Tensorflow__OpDef__AttrDef *attr = tr_message_new(&tensorflow__op_def__attr_def__descriptor, arena);
        def->attr[i] = attr;
        attr->name = (char *)from->name;
        attr->type = tr_arena_format(arena, from->is_list ? "list(%s)" : "%s", tr_attr_kind_name(from->kind));
        attr->has_minimum = from->has_minimum;
        attr->minimum = from->minimum;
        if (from->has_default) TR_TRY(tr_attr_encode(&from->default_value, arena, &attr->default_value));
        if (from->allowed.count) TR_TRY(tr_attr_encode(&from->allowed, arena, &attr->allowed_values));
    }
    return NULL;
}
