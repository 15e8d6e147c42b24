/* A graph's library. A function is kept serialized, as most of those in a SavedModel are never called. */
#include "graph/ir/function.h"

#include "graph/ir/attr_value.h"
#include "graph/ir/canonical.h"
#include "graph/ir/op_def.h"
#include "proto/wire.h"

/* Field numbers of FunctionDef, OpDef and a map's entry. */
enum {
    FUNCTION_SIGNATURE = 1,
    FUNCTION_ATTR = 5,
    SIGNATURE_NAME = 1,
    ENTRY_KEY = 1
};

struct tr_function {
    const char *name;
    tr_bytes definition;
    tr_bytes signature; /* a part of the definition */
    tr_attrs attrs;
};

const tr_function *tr_function_find(const tr_graph *library, const char *name) {
    return tr_table_find(&library->functions, name);
}

tr_attrs tr_function_attrs(const tr_function *function) {
    return function->attrs;
}

tr_bytes tr_function_definition(const tr_function *function) {
    return function->definition;
}

const char *tr_function_name(const tr_function *function) {
    return function->name;
}

tr_status *tr_function_signature(const tr_function *function, tr_arena *arena, const tr_signature **out) {
    tr_arena scratch = {0};
    Tensorflow__OpDef *def = NULL;
    tr_status *status =
        tr_message_unpack(&tensorflow__op_def__descriptor, function->signature, &scratch, &def);
    if (!status) status = tr_signature_decode(def, arena, out);
    tr_arena_free(&scratch);
    return tr_status_wrap(status, "the signature of function '%s'", function->name);
}

/* The payload of the last field of that number, or nothing. */
static tr_bytes last_field(tr_bytes message, uint32_t number) {
    tr_bytes found = tr_bytes_of("");
    for (tr_wire_field field; message.size && tr_take_field(&message, &field);)
        if (field.number == number && field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            found = field.payload;
    return found;
}

/* Leaves out `_input_shapes`, which is large, and says nothing that a call's inputs do not. */
static tr_status *read_attrs(tr_function *function, tr_arena *arena, tr_arena *scratch) {
    Tensorflow__AttrEntry *entries[TR_MAX_ATTRS];
    size_t count = 0;
    for (tr_bytes rest = function->definition; rest.size;) {
        tr_wire_field field = {0};
        if (!tr_take_field(&rest, &field)) return tr_invalid("it is not a FunctionDef");
        if (field.number != FUNCTION_ATTR || field.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) continue;
        if (tr_bytes_equal(last_field(field.payload, ENTRY_KEY), tr_bytes_of("_input_shapes"))) continue;
        if (count == TR_MAX_ATTRS) return tr_invalid("it has more than %d attributes", TR_MAX_ATTRS);
        TR_TRY(tr_message_unpack(&tensorflow__attr_entry__descriptor, field.payload, scratch,
                                 &entries[count++]));
    }
    return count ? tr_attrs_decode(entries, count, arena, &function->attrs) : NULL;
}

tr_status *tr_function_new(tr_arena *arena, tr_bytes definition, const tr_function **out) {
    tr_function *function = tr_arena_alloc(arena, sizeof *function);
    function->definition =
        (tr_bytes){tr_arena_copy(arena, definition.data, definition.size), definition.size};
    function->signature = last_field(function->definition, FUNCTION_SIGNATURE);
    const tr_bytes name = last_field(function->signature, SIGNATURE_NAME);
    function->name = tr_arena_text(arena, name.data, name.size);
    tr_arena scratch = {0};
    tr_status *status = read_attrs(function, arena, &scratch);
    tr_arena_free(&scratch);
    *out = function;
    return tr_status_wrap(status, "function '%s'", function->name);
}

static tr_status *expect_equal(const tr_function *a, const tr_function *b) {
    if (tr_bytes_equal(a->definition, b->definition)) return NULL;
    tr_text first = {0}, second = {0};
    tr_status *status = tr_status_first(tr_canonical_function(a->definition, &first),
                                        tr_canonical_function(b->definition, &second));
    if (!status && !tr_bytes_equal(tr_text_bytes(&first), tr_text_bytes(&second)))
        status = tr_invalid("the graph already has a different function named '%s'", a->name);
    tr_text_free(&first);
    tr_text_free(&second);
    return status;
}

tr_status *tr_graph_add_function(tr_graph *graph, const tr_function *function) {
    const tr_function *old = tr_function_find(graph, function->name);
    if (old) return expect_equal(old, function);
    if (tr_op_find(function->name)) return tr_invalid("function '%s' has the name of an op", function->name);
    tr_table_put(&graph->functions, tr_bytes_of(function->name), (void *)function);
    return NULL;
}

tr_status *tr_graph_add_gradient(tr_graph *graph, const char *function, const char *gradient) {
    const char *old = tr_table_find(&graph->gradients, function);
    if (old && !tr_streq(old, gradient))
        return tr_invalid("the gradient of function '%s' is '%s', so it cannot be '%s'", function, old,
                          gradient);
    if (!old)
        tr_table_put(&graph->gradients, tr_bytes_of(tr_arena_strdup(&graph->arena, function)),
                     tr_arena_strdup(&graph->arena, gradient));
    return NULL;
}
