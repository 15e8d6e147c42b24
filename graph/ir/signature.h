/* Ops' signatures, parsed from the text that declares them. */
#pragma once

#include "graph/ops/op.h"

/* An input or output. Its types come from exactly one of `type`, `type_attr` and `type_list_attr`. */
typedef struct {
    const char *name;
    tr_dtype type;
    const char *type_attr, *type_list_attr;
    const char *number_attr; /* makes it a list of one type */
    bool is_ref;
} tr_arg_def;

typedef struct {
    const tr_arg_def *items;
    int count;
} tr_arg_defs;

typedef struct {
    const char *name;
    tr_attr_kind kind;
    bool is_list, has_minimum, has_default;
    int64_t minimum; /* of an int, or of a list's length */
    tr_attr default_value;
    tr_attr allowed; /* a list of types or strings; empty if any will do */
} tr_attr_def;

typedef struct tr_signature {
    const char *name;
    const tr_op *op; /* NULL for a function's */
    tr_arg_defs inputs, outputs;
    const tr_attr_def *attrs;
    int attr_count;
    bool is_stateful;
} tr_signature;

/* The result lives in the arena. A failure is a fault in the op's declaration. */
tr_status *tr_signature_parse(const tr_op *op, tr_arena *arena, const tr_signature **out);
/* Of the op that tr_op_find knows by this name, or NULL. It is parsed once, and kept for good. Any thread. */
tr_status *tr_op_signature(const char *name, const tr_signature **out);
/* NULL if it declares none of that name. */
const tr_attr_def *tr_signature_attr(const tr_signature *signature, const char *name);

/* As signatures spell it: "int". */
const char *tr_attr_kind_name(tr_attr_kind kind);
/* TR_ATTR_NONE if there is none. */
tr_attr_kind tr_attr_kind_named(tr_bytes name);

/* Checks a node's attributes against the sets of types and strings, and the minimums, of its op. Import
 * leaves this to the compiling of a step that needs the node, so that a type we lack spoils nothing else. */
tr_status *tr_node_check_constraints(const tr_node *node);

/* ---- Binding a signature to attributes. Failures do not name the node. ---- */

/* The given attributes, checked for their kinds, and the defaults of the others, in a new array in the arena.
 * The type and number attributes that are missing are inferred from the inputs. `list_sizes` may be NULL;
 * else it says how many of the inputs each argument takes. With `input_count` negative, nothing is inferred.
 */
typedef struct {
    tr_attrs attrs;
    const tr_port *inputs;
    int input_count;
    const int *list_sizes;
} tr_binding;

tr_status *tr_signature_bind(const tr_signature *signature, const tr_binding *binding, tr_arena *arena,
                             tr_attrs *out);

/* These take attributes that are bound. */
int tr_arg_size(const tr_arg_def *arg, tr_attrs attrs);
static inline bool tr_arg_is_list(const tr_arg_def *arg) {
    return arg->number_attr || arg->type_list_attr;
}
/* The types of all the arguments, lists flattened. */
tr_status *tr_arg_types(tr_arg_defs args, tr_attrs attrs, tr_arena *arena, const tr_dtype **types,
                        int *count);
/* Where the argument of that name starts, and how many tensors it has. False if there is none. */
bool tr_arg_range(tr_arg_defs args, tr_attrs attrs, tr_bytes name, int *first, int *count);
