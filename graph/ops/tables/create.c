/* The ops that make a table, or find the one that their node names. An op's `variant` is its tr_table_kind.
 */
#include "graph/ops/prepared_handle.h"
#include "graph/ops/tables/table.h"

enum {
    FIRST_BUCKETS = 4
};

#define USUAL_LOAD 0.7

static tr_status *set_up_dense(const tr_call *call, tr_lookup_table *table) {
    const int64_t buckets = tr_attr_int(call->node, "initial_num_buckets");
    if (buckets < FIRST_BUCKETS || (buckets & (buckets - 1)))
        return tr_invalid("initial_num_buckets must be a power of two from %d up, not %" PRId64,
                          FIRST_BUCKETS, buckets);
    table->most_load = tr_attr_float(call->node, "max_load_factor");
    if (!(table->most_load > 0 && table->most_load < 1))
        return tr_invalid("max_load_factor must lie between 0 and 1");
    table->key_shape = call->in[0]->shape;
    if (table->key_shape.rank > 1 || call->in[0]->count == 0)
        return tr_invalid("a key cannot have shape %s", tr_shape_text(&table->key_shape).text);
    TR_TRY(tr_tensor_keep(call->in[0], &table->empty_key));
    if (call->input_count > 1) {
        if (!tr_shape_equal(&call->in[1]->shape, &table->key_shape))
            return tr_invalid("empty_key and deleted_key must have one shape");
        TR_TRY(tr_status_wrap(tr_lookup_refuse_marks(table, call->in[1]), "the two marks must differ"));
        TR_TRY(tr_tensor_keep(call->in[1], &table->deleted_key));
    }
    return tr_lookup_reset(table, buckets);
}

static tr_status *set_up(const tr_call *call, tr_lookup_table *table) {
    const tr_node *node = call->node;
    table->kind = (tr_table_kind)node->op->variant;
    table->key_type = tr_attr_type(node, "key_dtype");
    table->value_type = tr_attr_type(node, "value_dtype");
    if (table->key_type != TR_STRING && !tr_dtype_is_integer(table->key_type))
        return tr_invalid("keys must be integers or strings, not %s", tr_dtype_name(table->key_type));
    if (tr_attrs_find(node->attrs, "value_shape")) table->value_shape = *tr_attr_shape(node, "value_shape");
    if (table->value_shape.rank > 1 || !tr_shape_is_known(&table->value_shape))
        return tr_invalid("a value cannot have shape %s", tr_shape_text(&table->value_shape).text);
    if (table->kind == TR_TABLE_DENSE) return set_up_dense(call, table);
    table->most_load = USUAL_LOAD;
    return tr_lookup_reset(table, FIRST_BUCKETS);
}

static tr_status *anonymous_run(tr_call *call) {
    tr_lookup_table *table = tr_object_new(&tr_lookup_table_class);
    call->out[0] = tr_handle_owning(call->node->placed, table);
    return set_up(call, table);
}

static tr_status *named_prepare(const tr_node *node, void *params) {
    *(tr_tensor **)params = tr_handle_for_node(node, tr_attr_bool(node, "use_node_name_sharing"));
    return NULL;
}

static tr_status *named_run(tr_call *call) {
    tr_lookup_table *table = NULL;
    call->out[0] = tr_tensor_retain(tr_prepared_handle(call));
    TR_TRY(tr_resource_find(call, call->out[0], &tr_lookup_table_class, &table));
    if (table) {
        if (table->key_type == tr_attr_type(call->node, "key_dtype") &&
            table->value_type == tr_attr_type(call->node, "value_dtype"))
            return NULL;
        return tr_invalid("the table already exists, from %s to %s", tr_dtype_name(table->key_type),
                          tr_dtype_name(table->value_type));
    }
    table = tr_object_new(&tr_lookup_table_class);
    call->carry = &table->object;
    TR_TRY(set_up(call, table));
    return tr_resource_add(call, call->out[0], tr_object_retain(table));
}

#define NAMED(name, inputs, handle, attrs, rule, kind)                                                       \
    {                                                                                                        \
        name, inputs, handle,                                                                                \
            "container: string = ''; shared_name: string = ''; use_node_name_sharing: bool = false; " attrs, \
            TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, TR_ON_DEVICE, TR_PREPARES_HANDLE(named_prepare),     \
            .shape = rule, .run = named_run, .variant = kind                                                 \
    }
#define ALL_VERSIONS(name, first_inputs, inputs, attrs, kind)                                                \
    NAMED(name, first_inputs, "table_handle: Ref(string)", attrs, NULL, kind),                               \
        NAMED(name "V2", inputs, "table_handle: resource", attrs, tr_shape_of_scalars, kind), {              \
        "Anonymous" name, inputs, "table_handle: resource", attrs,                                           \
            TR_OP_STATEFUL | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,                                     \
            .shape = tr_shape_of_scalars, .run = anonymous_run, .variant = kind                              \
    }
#define TYPES "key_dtype: type; value_dtype: type"

static const tr_op ops[] = {
    ALL_VERSIONS("HashTable", NULL, NULL, TYPES, TR_TABLE_FIXED),
    ALL_VERSIONS("MutableHashTable", NULL, NULL, TYPES, TR_TABLE_MUTABLE),
    ALL_VERSIONS("MutableHashTableOfTensors", NULL, NULL, TYPES "; value_shape: shape = []",
                 TR_TABLE_MUTABLE),
    ALL_VERSIONS(
        "MutableDenseHashTable", "empty_key: key_dtype", "empty_key: key_dtype; deleted_key: key_dtype",
        TYPES "; value_shape: shape = []; initial_num_buckets: int = 131072; max_load_factor: float = 0.8",
        TR_TABLE_DENSE),
};
TR_REGISTER_OPS(ops);
