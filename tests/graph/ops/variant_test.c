#include "graph/ops/kernel.h"
#include "graph/ops/lists/list.h"
#include "graph/ops/variant.h"
#include "tests/support/check.h"

/* Pushes onto a list that no later op needs, and returns the result. */
static tr_tensor *push(tr_tensor *list) {
    const tr_node node = {.op = tr_op_find("TensorListPushBack")};
    tr_arena arena = {0};
    tr_kernel kernel;
    assert_ok(tr_kernel_prepare(&node, &arena, &kernel));
    tr_tensor *in[] = {list, tr_scalar_int(TR_FLOAT, 1)}, *out = NULL;
    assert_ok(
        kernel.start(&(tr_call){.node = &node, .params = kernel.params, .in = in, .out = &out, .spare = 1}));
    tr_tensors_release(in, 2);
    tr_arena_free(&arena);
    return out;
}

static void a_list_grows_in_place_only_while_it_has_one_owner(void **state) {
    (void)state;
    tr_tensor_list *list = tr_tensor_list_new(TR_FLOAT, &TR_SCALAR);
    tr_tensor *tensor = push(tr_scalar_object(TR_VARIANT, list));
    assert_ptr_equal(tr_object_at(tensor, 0), list);

    tr_object_retain(list);
    tensor = push(tensor);
    assert_int_equal(list->slots.count, 1);
    assert_int_equal(tr_variant_slots(tr_object_at(tensor, 0))->count, 2);
    tr_object_release(list);
    tr_tensor_release(tensor);
}

static void nesting_stops_at_its_limit(void **state) {
    (void)state;
    tr_tensor *inner = tr_scalar_int(TR_FLOAT, 1), *outer = NULL, *sum = NULL;
    for (int depth = 0; depth < TR_MAX_VARIANT_NESTING; depth++) {
        assert_ok(tr_optional_new(&inner, 1, &outer));
        tr_tensor_release(inner);
        inner = outer;
    }
    assert_ok(tr_variant_add(inner, inner, &sum));
    assert_fails(tr_optional_new(&inner, 1, &outer), TR_INVALID_ARGUMENT, "100 deep");
    assert_fails(tr_optional_new(&sum, 1, &outer), TR_INVALID_ARGUMENT, "100 deep");
    tr_tensor_release(inner);
    tr_tensor_release(sum);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_grows_in_place_only_while_it_has_one_owner),
        cmocka_unit_test(nesting_stops_at_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
