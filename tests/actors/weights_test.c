/* The weight store: what it keeps, and that variables still behave as variables. */
#include "base/buffer.h"
#include "graph/ops/fused/packed.h"
#include "graph/ops/kernel.h"
#include "tests/support/text_graph.h"

#include <stdlib.h>

enum {
    MATRIX_BYTES = 512 * 512 * 4
};

#define USES(w)                                                                                              \
    "x = Placeholder() dtype=float\n p = MatMul(x, " w ")\n a = Relu(p)\n b = Neg(p)\n c = Abs(p)\n"
#define VARIABLE(name) name " = VarHandleOp() dtype=float shape=<512,512> shared_name='" name "'\n"
#define TWINS                                                                                                \
    VARIABLE("v")                                                                                            \
    VARIABLE("twin")                                                                                         \
    "new = Placeholder() dtype=float\n copy = Neg(new)\n set = AssignVariableOp(v, copy)\n"                  \
    "set_twin = AssignVariableOp(twin, copy)\n add = AssignAddVariableOp(v, new)\n"                          \
    "w = ReadVariableOp(v) dtype=float\n t = ReadVariableOp(twin) dtype=float\n size = "                     \
    "VariableShape(v)\n"                                                                                     \
    "one = int32[] 1\n row = ResourceGather(v, one) dtype=float\n" USES("w")
#define ONES "x = float[1,512] 1"

#if defined(TR_SANITIZE_ADDRESS) || defined(TR_SANITIZE_THREAD)
/* There tensors come from the sanitizer's heap. */
size_t sanitizer_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");
#else
static size_t sanitizer_bytes(void) {
    return 0;
}
#endif

static int64_t bytes_held(void) {
    return (int64_t)(tr_memory_in_use().live + sanitizer_bytes());
}

static int64_t matrices_held(int64_t before) {
    return (bytes_held() - before + MATRIX_BYTES / 8) / MATRIX_BYTES;
}

static void all_plans_share_one_form_and_the_plain_one_goes(void **state) {
    (void)state;
    const text_session opened = open_text_graph(TWINS, NULL);
    const int64_t before = bytes_held();
    expect_run(opened, "new = float[512,512] -2", "^set, ^set_twin", "");
    expect_run(opened, ONES, "a", "float[1,512] 1024");
    expect_run(opened, ONES, "b", "float[1,512] -1024");
    expect_run(opened, ONES, "c", "float[1,512] 1024");
    expect_run(opened, "", "size", "int32[2] 512 512");
    assert_int_equal(matrices_held(before), 1);

    expect_run(opened, "", "w, t", "float[512,512] 2; float[512,512] 2");
    assert_int_equal(matrices_held(before), 2);
    for (int i = 0; i < 20; i++) expect_run(opened, ONES, "a", "float[1,512] 1024");
    assert_int_equal(matrices_held(before), 1);
    close_text_graph(opened);
}

static void a_packed_variable_is_read_updated_and_assigned(void **state) {
    (void)state;
    const text_session opened = open_text_graph(TWINS, NULL);
    expect_failure(opened, ONES, "a", TF_FAILED_PRECONDITION, "not initialised");
    expect_run(opened, "new = float[512,512] -2", "^set, ^set_twin", "");
    expect_run(opened, ONES, "a", "float[1,512] 1024");
    expect_run(opened, "new = float[512,512] 1", "^add", "");
    expect_run(opened, ONES, "a, row, t", "float[1,512] 1536; float[512] 3; float[512,512] 2");
    expect_failure(opened, "x = float[1,3] 1", "a", TF_INVALID_ARGUMENT, "[512,512]");
    expect_run(opened, "new = float[2,3] -5", "^set", "");
    expect_run(opened, "x = float[1,2] 1", "a", "float[1,3] 10");
    close_text_graph(opened);
}

static void a_variable_is_packed_through_a_view(void **state) {
    (void)state;
    const text_session opened = open_text_graph(
        VARIABLE(
            "v") "new = Placeholder() dtype=float\n copy = Neg(new)\n set = AssignVariableOp(v, copy)\n"
                 "r = ReadVariableOp(v) dtype=float\n order = int32[2] 1 0\n w = Transpose(r, order)\n" USES(
                     "w"),
        NULL);
    const int64_t before = bytes_held();
    expect_run(opened, "new = float[512,512] -2", "^set", "");
    expect_run(opened, ONES, "a", "float[1,512] 1024");
    assert_int_equal(matrices_held(before), 1);
    expect_run(opened, "new = float[2,3] -1 -2 -3 -4 -5 -6", "^set", "");
    expect_run(opened, "x = float[1,3] 1", "a", "float[1,2] 6 15");
    close_text_graph(opened);
}

/* 1 + 2^-10 is 1 in bfloat16. */
static void a_lower_precision_rounds_layers_but_not_variables(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"float32", "float[1,512] 512.5"},
                                           {"bfloat16", "float[1,512] 512"}};
    for (int i = 0; i < 2; i++) {
        setenv("TROUPE_PRECISION", cases[i][0], 1);
        const text_session opened = open_text_graph(TWINS, NULL);
        unsetenv("TROUPE_PRECISION");
        expect_run(opened, "new = float[512,512] -1.0009765625", "^set", "");
        expect_run(opened, ONES, "a", cases[i][1]);
        expect_run(opened, "", "w", "float[512,512] 1.0009765625");
        close_text_graph(opened);
    }
}

static void a_lower_precision_rounds_only_pointwise_convolutions(void **state) {
    (void)state;
    setenv("TROUPE_PRECISION", "bfloat16", 1);
    const text_session opened =
        open_text_graph("x = Placeholder() dtype=float shape=<1,?,?,256>\n w = float[1,1,256,256] "
                        "1.0009765625\n b = float[256] 1\n"
                        "c = Conv2D(x, w) strides=[1,1,1,1] padding='SAME'\n each = BiasAdd(c, b)\n"
                        "strided = Conv2D(x, w) strides=[1,2,2,1] padding='SAME'\n",
                        NULL);
    unsetenv("TROUPE_PRECISION");
    expect_run(opened, "x = float[1,3,3,256] 1", "each, strided",
               "float[1,3,3,256] 257; float[1,2,2,256] 256.25");
    close_text_graph(opened);
}

static void plans_share_the_forms_of_constants_and_of_computed_weights(void **state) {
    (void)state;
    const char *const graphs[] = {
        "w = float[512,512] 2\n set = NoOp()\n new = Placeholder() dtype=float\n" USES("w"),
        VARIABLE("v") "new = Placeholder() dtype=float\n set = AssignVariableOp(v, new)\n r = "
                      "ReadVariableOp(v) dtype=float\n w = Neg(r)\n" USES("w")};
    for (int i = 0; i < 2; i++) {
        const text_session opened = open_text_graph(graphs[i], NULL);
        expect_run(opened, "new = float[512,512] -2", "^set", "");
        const int64_t before = bytes_held();
        expect_run(opened, ONES, "a", "float[1,512] 1024");
        expect_run(opened, ONES, "b", "float[1,512] -1024");
        expect_run(opened, ONES, "c", "float[1,512] 1024");
        assert_int_equal(matrices_held(before), 1);
        close_text_graph(opened);
    }
}

static void constants_that_start_alike_keep_their_own_forms(void **state) {
    (void)state;
    const text_session opened =
        open_text_graph("x = Placeholder() dtype=float\n head = float[511,512] 0\n axis = int32[] 0\n"
                        "one = float[1,512] 1\n two = float[1,512] 2\n v = ConcatV2(head, one, axis)\n w = "
                        "ConcatV2(head, two, axis)\n a = MatMul(x, v)\n b = MatMul(x, w)\n",
                        NULL);
    expect_run(opened, ONES, "a", "float[1,512] 1");
    expect_run(opened, ONES, "b", "float[1,512] 2");
    expect_run(opened, ONES, "a, b", "float[1,512] 1; float[1,512] 2");
    close_text_graph(opened);
}

static tr_tensor *pack_by_kernel(tr_tensor *plain, bool transposed, int64_t groups) {
    tr_arena arena = {0};
    const tr_attr attrs[] = {tr_make_attr(&arena, "shape", TR_ATTR_SHAPE, &plain->shape),
                             tr_make_bool_attr(&arena, "transposed", transposed),
                             tr_make_int_attr(&arena, "columns", plain->shape.dims[!transposed]),
                             tr_make_int_attr(&arena, "groups", groups),
                             tr_make_int_attr(&arena, "form", TR_FILTER_PANELS)};
    const tr_node node = {.input_count = 1,
                          .output_count = 1,
                          .op = tr_op_find("_PackWeights"),
                          .attrs = {attrs, TR_COUNT(attrs)},
                          .input_types = &plain->dtype,
                          .output_types = &(tr_dtype){TR_VARIANT}};
    tr_kernel kernel;
    tr_tensor *form = NULL;
    assert_ok(tr_kernel_prepare(&node, &arena, &kernel));
    assert_ok(tr_kernel_evaluate(&kernel, (tr_team){0}, &plain, &form));
    tr_arena_free(&arena);
    return form;
}

static void panels_give_back_every_bit(void **state) {
    (void)state;
    tr_tensor *plain = NULL;
    assert_ok(tr_tensor_new(TR_FLOAT, &TR_SHAPE(37, 138), &plain));
    for (uint32_t i = 0; i < plain->count; i++) ((uint32_t *)plain->data)[i] = i * 2654435761U; /* NaNs too */
    for (int way = 0; way < 3; way++) {
        tr_tensor *form = pack_by_kernel(plain, way == 1, way == 2 ? 3 : 1), *back = NULL;
        assert_null(tr_packed_in(form)->plain);
        assert_ok(tr_unpack_weights((tr_team){0}, tr_packed_in(form), &back));
        assert_memory_equal(back->data, plain->data, tr_tensor_bytes(plain));
        tr_tensor_release(back);
        tr_tensor_release(form);
    }
    tr_tensor_release(plain);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_plans_share_one_form_and_the_plain_one_goes),
        cmocka_unit_test(a_packed_variable_is_read_updated_and_assigned),
        cmocka_unit_test(a_variable_is_packed_through_a_view),
        cmocka_unit_test(a_lower_precision_rounds_layers_but_not_variables),
        cmocka_unit_test(a_lower_precision_rounds_only_pointwise_convolutions),
        cmocka_unit_test(panels_give_back_every_bit),
        cmocka_unit_test(plans_share_the_forms_of_constants_and_of_computed_weights),
        cmocka_unit_test(constants_that_start_alike_keep_their_own_forms)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
