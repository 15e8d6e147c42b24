/* What ops find in strings: a TensorProto with variants, a FileDescriptorSet, and an Example in JSON. */
#include "base/variant.h"
#include "graph/ops/kernel.h"
#include "graph/ops/lists/list.h"
#include "proto/descriptor.h"
#include "proto/tensor_proto.h"
#include "tests/fuzz/target.h"

static bool is_tensor(tr_bytes input) {
    tr_tensor *tensor = NULL;
    tr_text again = {0};
    const bool is_read = succeeded(tr_tensor_unpack(input, &tensor));
    if (is_read && tensor->count < 1000) succeeded(tr_tensor_pack(tensor, &again));
    tr_text_free(&again);
    tr_tensor_release(tensor);
    return is_read;
}

static bool is_descriptor_set(tr_bytes input) {
    tr_arena arena = {0};
    tr_field_description field;
    const bool is_read =
        input.size && succeeded(tr_describe_fields(input, "p.M", &BYTES("a"), 1, &arena, &field));
    tr_arena_free(&arena);
    return is_read;
}

static bool is_example(tr_bytes input) {
    static const tr_dtype type = TR_STRING;
    const tr_node node = {.op = tr_op_find("DecodeJSONExample"),
                          .input_count = 1,
                          .output_count = 1,
                          .input_types = &type,
                          .output_types = &type};
    tr_kernel kernel;
    tr_tensor *json = tr_scalar_string(input), *binary = NULL;
    assert_ok(tr_kernel_prepare(&node, NULL, &kernel));
    const bool is_read = succeeded(tr_kernel_evaluate(&kernel, (tr_team){0}, &json, &binary));
    tr_tensor_release(json);
    tr_tensor_release(binary);
    return is_read;
}

bool try_input(tr_bytes input) {
    const int kinds = is_tensor(input) + is_descriptor_set(input) + is_example(input);
    return kinds > 0;
}

/* An optional of a map, in which a number is the key of a list with a gap. */
static tr_bytes nested_variants(void) {
    tr_tensor_list *list = tr_tensor_list_new(TR_INT32, &TR_SCALAR);
    tr_tensor_map *map = tr_object_new(&tr_tensor_map_class);
    tr_tensor *tensors[] = {tr_scalar_int(TR_INT32, 1), tr_scalar_object(TR_VARIANT, list),
                            tr_scalar_object(TR_VARIANT, map), NULL};
    tr_text packed = {0};
    assert_ok(tr_slots_set(&list->slots, 1, tensors[0]));
    assert_ok(tr_tensor_map_put(map, tensors[0], tensors[1]));
    assert_ok(tr_optional_new(&tensors[2], 1, &tensors[3]));
    assert_ok(tr_tensor_pack(tensors[3], &packed));
    tr_tensors_release(tensors, TR_COUNT(tensors));
    tr_arena_on_free(scratch_arena(), free, packed.data);
    return tr_text_bytes(&packed);
}

void make_seeds(seed_list *seeds) {
    add_seed(seeds, nested_variants());
    add_seed(seeds, BYTES("\n\x16\x12\1p\x22\x11\n\1M\x12\x0c\n\1a\x18\1\x28\x0c\x3a\3x\\n"));
    add_seed(seeds, BYTES("{\"features\": {\"feature\": {\"n\": {\"int64List\": {\"value\": [1, \"2\"]}}, "
                          "\"f\": {\"floatList\": "
                          "{\"value\": [0.5]}}, \"s\": {\"bytesList\": {\"value\": [\"aGk=\"]}}}}}"));
}
