/* Which nodes the fusing passes leave in a plan. Their results are tested with the fused ops. */
#include "tests/support/planned_ops.h"
#include "tests/support/text_graph.h"

static void expect_ops(const char *text, const char *want) {
    assert_string_equal(planned_ops(text, "x"), want);
}

#define MATRIX "x = Placeholder() dtype=float shape=<?,32>\n w = float[32,32] noise\n b = float[32] noise\n"

static void a_convolution_takes_its_padding_norm_residual_and_clamp(void **state) {
    (void)state;
    expect_ops("x = Placeholder() dtype=float shape=<1,8,8,4>\n"
               "v = VarHandleOp() dtype=float shape=<3,3,4,4>\n w = ReadVariableOp(v) dtype=float\n"
               "sizes = int32[4,2] 0 0 1 1 1 1 0 0\n k = float[4] 2\n p = Pad(x, sizes)\n"
               "c = Conv2D(p, w) strides=[1,1,1,1] padding='VALID'\n"
               "n = FusedBatchNormV3(c, k, k, k, k) is_training=false\n a = AddV2(n, x)\n y = Relu(a)\n",
               "_Prologue _Layer");
}

#define SAME " strides=[1,1,1,1] padding='SAME'\n"
#define SEPARABLE                                                                                            \
    "w = float[1,1,8,8] noise\n k = float[3,3,8,1] noise\n e = Conv2D(x, w)" SAME "r = Relu6(e)\n"           \
    "d = DepthwiseConv2dNative(r, k)" SAME "s = Relu6(d)\n p = Conv2D(s, w)" SAME

static void the_layers_around_a_depthwise_one_are_stacked(void **state) {
    (void)state;
    expect_ops("x = Placeholder() dtype=float shape=<1,40,40,8>\n" SEPARABLE "y = AddV2(p, x)\n", "_Stack");
    expect_ops("x = Placeholder() dtype=float shape=<1,40,40,8>\n" SEPARABLE "y = AddV2(p, r)\n",
               "_Layer _Stack");
    expect_ops("x = Placeholder() dtype=float shape=<1,40,40,8>\n w = float[1,1,8,8] noise\n k = "
               "float[3,3,8,1] noise\n"
               "d = DepthwiseConv2dNative(x, k)" SAME "y = Conv2D(d, w)" SAME,
               "_Stack");
    expect_ops("x = Placeholder() dtype=float shape=<1,7,7,8>\n" SEPARABLE "y = AddV2(p, x)\n",
               "_Layer _Layer _Layer");
}

static void convolutions_write_into_their_concatenation(void **state) {
    (void)state;
#define TWO_BRANCHES                                                                                         \
    "x = Placeholder() dtype=float shape=<1,9,9,16>\n w = float[1,1,16,16] noise\n k = float[3,3,16,24] "    \
    "noise\n"                                                                                                \
    "a = Conv2D(x, w)" SAME "b = Conv2D(x, k)" SAME "axis = int32[] 3\n"
    expect_ops(TWO_BRANCHES "y = ConcatV2(a, x, b, axis)\n", "_Branches");
    expect_ops(TWO_BRANCHES "y = ConcatV2(a, a, b, axis)\n", "_Layer _Branches");
}

/* The declared image is one plane, for which the filter gets Winograd's form. */
static void a_feed_that_does_not_suit_the_packed_filter_gets_its_right_result(void **state) {
    (void)state;
    const text_session opened =
        open_text_graph("x = Placeholder() dtype=float shape=<1,1,16,16,32>\n w = float[1,3,3,32,32] 1\n"
                        "y = Conv3D(x, w) strides=[1,1,1,1,1] padding='VALID'\n",
                        NULL);
    expect_run(opened, "x = float[1,2,4,4,32] 2", "y", "float[1,2,2,2,32] 576");
    close_text_graph(opened);
}

static void a_packing_run_only_packs_weights_and_reads_tables(void **state) {
    (void)state;
    assert_string_equal(
        packing_ops("x = Placeholder() dtype=int32 shape=<?>\n v = VarHandleOp() dtype=float shape=<32,32>\n"
                    "t = VarHandleOp() dtype=float shape=<9,32>\n e = ResourceGather(t, x) dtype=float\n"
                    "w = ReadVariableOp(v) dtype=float\n p = MatMul(e, w)\n y = Tanh(p)\n",
                    "x"),
        "ReadVariableOp _Prologue");
}

static void what_others_read_stays(void **state) {
    (void)state;
    expect_ops(MATRIX "p = MatMul(x, w)\n q = BiasAdd(p, b)\n r = Relu(q)\n y = Pack(q, r)\n",
               "_Layer Relu Pack");
}

static void an_activation_joins_its_layer_however_it_is_spelt(void **state) {
    (void)state;
#define PRODUCT                                                                                              \
    MATRIX "p = MatMul(x, w)\n half = float[] 0.5\n one = float[] 1\n three = float[] 3\n six = float[] 6\n"
    expect_ops(PRODUCT "n = Neg(p)\n e = Erfc(n)\n h = Mul(half, p)\n y = Mul(h, e)\n", "_Layer");
    expect_ops(PRODUCT "t = Tanh(p)\n a = AddV2(one, t)\n m = Mul(p, a)\n y = Mul(m, half)\n", "_Layer");
    expect_ops(PRODUCT "a = AddV2(p, three)\n r = Relu6(a)\n d = RealDiv(r, six)\n y = Mul(p, d)\n",
               "_Layer");
    expect_ops(PRODUCT "s = Sigmoid(p)\n m = Mul(p, s)\n y = IdentityN(m, p, one)\n", "_Layer");
    expect_ops(MATRIX "s = Sigmoid(x)\n y = Mul(s, x)\n", "_Gate");
}

static void a_normalisation_is_one_chain(void **state) {
    (void)state;
    expect_ops(MATRIX "axis = int32[] 1\n s = Square(x)\n m = Mean(s, axis) keep_dims=true\n r = Rsqrt(m)\n"
                      "n = Mul(x, r)\n a = Mul(n, b)\n y = AddV2(a, b)\n",
               "_Chain");
}

static void attention_is_one_node_even_if_its_mask_needs_the_scores_shape(void **state) {
    (void)state;
    expect_ops(
        "x = Placeholder() dtype=float\n order = int32[3] 1 0 2\n t = Transpose(x, order)\n one = float[] 1\n"
        "s = BatchMatMulV2(t, x) adj_y=true\n size = Shape(s)\n mask = Fill(size, one)\n m = Mul(s, mask)\n"
        "p = Softmax(m)\n o = BatchMatMulV2(p, x)\n y = Transpose(o, order)\n",
        "_ForeseenShape Fill _Attention");
}

static void transposes_become_strides(void **state) {
    (void)state;
    expect_ops("x = Placeholder() dtype=float\n order = int32[3] 1 0 2\n t = Transpose(x, order)\n"
               "p = BatchMatMulV2(t, x)\n y = Transpose(p, order)\n",
               "_TurnedProduct");
}

static void a_product_that_is_only_waited_for_is_skipped(void **state) {
    (void)state;
    expect_ops(MATRIX "p = MatMul(x, w)\n y = Neg(x, ^p)\n", "IdentityN Neg");
}

#define WINDOW " ksize=[1,2,2,1] strides=[1,2,2,1] padding='VALID'\n"

static void a_relu_gates_the_pooled_gradient(void **state) {
    (void)state;
    expect_ops("x = Placeholder() dtype=float\n p = MaxPool(x)" WINDOW "g = MaxPoolGrad(x, p, p)" WINDOW
               "y = ReluGrad(g, x)\n",
               "MaxPool ReluGrad MaxPoolGrad");
}

static void a_loop_over_a_list_has_its_products_made_ahead(void **state) {
    (void)state;
    expect_ops(MATRIX "any = int32[] -1\n zero = int32[] 0\n list = TensorListFromTensor(x, any)\n"
                      "i = Enter(zero) frame_name='loop'\n"
                      "item = TensorListGetItem(list, i, any) element_dtype=float\n"
                      "p = MatMul(item, w)\n y = Exit(p)\n",
               "TensorListFromTensor Enter TensorListGetItem _ItemProducts _ItemLayer Exit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_convolution_takes_its_padding_norm_residual_and_clamp),
        cmocka_unit_test(convolutions_write_into_their_concatenation),
        cmocka_unit_test(the_layers_around_a_depthwise_one_are_stacked),
        cmocka_unit_test(a_feed_that_does_not_suit_the_packed_filter_gets_its_right_result),
        cmocka_unit_test(a_packing_run_only_packs_weights_and_reads_tables),
        cmocka_unit_test(what_others_read_stays),
        cmocka_unit_test(an_activation_joins_its_layer_however_it_is_spelt),
        cmocka_unit_test(a_normalisation_is_one_chain),
        cmocka_unit_test(attention_is_one_node_even_if_its_mask_needs_the_scores_shape),
        cmocka_unit_test(transposes_become_strides),
        cmocka_unit_test(a_relu_gates_the_pooled_gradient),
        cmocka_unit_test(a_product_that_is_only_waited_for_is_skipped),
        cmocka_unit_test(a_loop_over_a_list_has_its_products_made_ahead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
