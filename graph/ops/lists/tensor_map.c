/* Tensor maps. An op that changes one gives a new map, or the same one if nothing else can see it. */
#include "graph/ops/lists/list.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/op.h"

static tr_status *input_map(const tr_call *call, const tr_tensor_map **out) {
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "a map"));
    return tr_variant_in(call->in[0], &tr_tensor_map_class, out);
}

static tr_status *empty_run(tr_call *call) {
    call->out[0] = tr_scalar_object(TR_VARIANT, tr_object_new(&tr_tensor_map_class));
    return NULL;
}

/* Makes output 0 a map like input 0, which the op may change. */
static tr_status *output_same_map(tr_call *call, tr_tensor_map **out) {
    const tr_tensor_map *map = NULL;
    TR_TRY(input_map(call, &map));
    const bool is_spare = tr_may_overwrite(call, 0) && tr_is_sole_owner(&map->object.refs);
    TR_TRY(is_spare ? tr_run_identity(call) : empty_run(call));
    *out = (tr_tensor_map *)tr_object_at(call->out[0], 0);
    return is_spare ? NULL : tr_tensor_map_copy(*out, map);
}

/* The value under input 1; NULL if there is none. */
static tr_status *find_value(const tr_call *call, tr_tensor **out) {
    const tr_tensor_map *map = NULL;
    TR_TRY(input_map(call, &map));
    return tr_tensor_map_find(map, call->in[1], out);
}

static tr_status *require_value(const tr_call *call, tr_tensor **out) {
    TR_TRY(find_value(call, out));
    return *out ? NULL : tr_invalid("the map has no such key");
}

static tr_status *insert_run(tr_call *call) {
    tr_tensor_map *map = NULL;
    TR_TRY(output_same_map(call, &map));
    return tr_tensor_map_put(map, call->in[1], call->in[2]);
}

static tr_status *erase_run(tr_call *call) {
    tr_tensor_map *map = NULL;
    TR_TRY(require_value(call, &(tr_tensor *){NULL}));
    TR_TRY(output_same_map(call, &map));
    return tr_tensor_map_erase(map, call->in[1]);
}

static tr_status *lookup_run(tr_call *call) {
    tr_tensor *value = NULL;
    TR_TRY(require_value(call, &value));
    TR_TRY(tr_check_element_type(value->dtype, tr_output_type(call, 0)));
    call->out[0] = tr_tensor_retain(value);
    return NULL;
}

static tr_status *has_key_run(tr_call *call) {
    tr_tensor *value = NULL;
    TR_TRY(find_value(call, &value));
    call->out[0] = tr_scalar_int(TR_BOOL, value != NULL);
    return NULL;
}

static tr_status *size_run(tr_call *call) {
    const tr_tensor_map *map = NULL;
    TR_TRY(input_map(call, &map));
    call->out[0] = tr_scalar_int(TR_INT32, map->index.count);
    return NULL;
}

static tr_status *stack_keys_run(tr_call *call) {
    const tr_tensor_map *map = NULL;
    tr_tensor **keys = NULL;
    TR_TRY(input_map(call, &map));
    if (!map->index.count) return tr_invalid("the map is empty");
    TR_TRY(tr_scratch(call, map->index.count, sizeof(tr_tensor *), &keys));
    for (int64_t i = 0; i < map->index.count; i++) {
        keys[i] = map->slots.items[2 * i];
        TR_TRY(tr_check_element_type(keys[i]->dtype, tr_output_type(call, 0)));
    }
    return tr_stack_pieces(call, keys, map->index.count, &TR_ANY_SHAPE);
}

#define MAP_OP(rule, run_fn) .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .shape = rule, .run = run_fn
#define KEYED "input_handle: variant; key: key_dtype"
#define TYPED "key_dtype: type; value_dtype: type"

static const tr_op ops[] = {
    {"EmptyTensorMap", NULL, "handle: variant", MAP_OP(tr_shape_of_scalars, empty_run)},
    {"TensorMapInsert", KEYED "; value: value_dtype", "output_handle: variant", TYPED,
     MAP_OP(tr_shape_of_scalars, insert_run)},
    {"TensorMapErase", KEYED, "output_handle: variant", TYPED, MAP_OP(tr_shape_of_scalars, erase_run)},
    {"TensorMapLookup", KEYED, "value: value_dtype", TYPED, MAP_OP(NULL, lookup_run)},
    {"TensorMapHasKey", KEYED, "has_key: bool", "key_dtype: type", MAP_OP(tr_shape_of_scalars, has_key_run)},
    {"TensorMapSize", "input_handle: variant", "size: int32", MAP_OP(tr_shape_of_scalars, size_run)},
    {"TensorMapStackKeys", "input_handle: variant", "keys: key_dtype", "key_dtype: type",
     MAP_OP(NULL, stack_keys_run)},
};
TR_REGISTER_OPS(ops);
