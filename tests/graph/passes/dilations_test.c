/* A convolution between SpaceToBatchND and BatchToSpaceND becomes a dilated one, with the same answers. */
#include "tests/support/planned_ops.h"
#include "tests/support/text_graph.h"

#define PLAIN " strides=[1,1,1,1] padding='VALID'\n"

/* Each result is x[i - 2] + 10 x[i] + 100 x[i + 2]. The last pixel is there to fill the blocks. */
#define SERIES(crops)                                                                                        \
    "x = Placeholder() dtype=float shape=<1,5,1>\n w = float[1,3,1,1] 1 10 100\n block = int32[1] 2\n"       \
    "pads = int32[1,2] 2 3\n crops = int32[1,2] " crops "\n height = int32[] -3\n"                           \
    "s = SpaceToBatchND(x, block, pads)\n e = ExpandDims(s, height)\n c = Conv2D(e, w)" PLAIN                \
    "q = Squeeze(c) squeeze_dims=[-3]\n y = BatchToSpaceND(q, block, crops)\n"

#define IMAGE(blocks)                                                                                        \
    "x = Placeholder() dtype=float shape=<1,3,4,1>\n w = float[2,2,1,1] 1 10 100 1000\n"                     \
    "block = int32[2] 2 3\n pads = int32[2,2] 0 1 0 2\n crops = int32[2,2] 0 1 0 2\n back = "                \
    "int32[2] " blocks "\n s = SpaceToBatchND(x, block, pads)\n c = DepthwiseConv2dNative(s, w)" PLAIN       \
    "b = BatchToSpaceND(c, back, crops)\n"

static void expect(const char *text, bool is_restored, const char *feed, const char *want) {
    assert_int_equal(strstr(planned_ops(text, "x"), "SpaceToBatchND") == NULL, is_restored);
    const text_session opened = open_text_graph(text, NULL);
    expect_run(opened, feed, "y", want);
    close_text_graph(opened);
}

#define FIVE "x = float[1,5,1] 1 2 3 4 5"
#define TWELVE "x = float[1,3,4,1] 1 0 0 2 9 9 9 9 3 0 0 4"

static void along_one_axis(void **state) {
    (void)state;
    expect(SERIES("0 1"), true, FIVE, "float[1,5,1] 310 420 531 42 53");
    expect(SERIES("2 2"), true, FIVE, "float[1,2,1] 531 42");
}

static void along_two(void **state) {
    (void)state;
    expect(IMAGE("2 3") "y = Relu(b)\n", true, TWELVE, "float[1,1,1,1] 4321");
}

static void convolutions_may_share_their_blocks(void **state) {
    (void)state;
    expect(IMAGE("2 3") "k = float[2,2,1,1] 1\n d = Conv2D(s, k)" PLAIN
                        "a = BatchToSpaceND(d, back, crops)\n y = Sub(b, a)\n",
           true, TWELVE, "float[1,1,1,1] 4311");
}

static void other_spellings_stay(void **state) {
    (void)state;
    expect(SERIES("3 1"), false, FIVE, "float[1,2,1] 42 53");
    expect(IMAGE("3 2") "y = Relu(b)\n", false, TWELVE, "float[1,2,0,1]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(along_one_axis),
        cmocka_unit_test(along_two),
        cmocka_unit_test(convolutions_may_share_their_blocks),
        cmocka_unit_test(other_spellings_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
