#include "graph/ir/infer.h"
#include "tests/graph/ir/text_graph.h"

#define IMAGES PLACEHOLDER("x", "<-1,4,6>")
#define VARIABLE "v = VarHandleOp() dtype{type: DT_FLOAT} shape{shape { <5,2> }}\n"
#define INDICES                                                                                              \
    INTS("at0", "<1>", "0") INTS("at1", "<1>", "1") INTS("at2", "<1>", "2") INTS("at3", "<1>", "3")
#define READS                                                                                                \
    "signature { name: 'F' input_arg { name: 'h' type: DT_RESOURCE } output_arg { name: 'value' type: "      \
    "DT_FLOAT } }"

static void infers_the_shape_of_y(void **state) {
    (void)state;
    static const struct {
        const char *text, *shape;
    } rows[] = {
        {IMAGES "sizes = Shape(x)\n"
                "y = Reshape(x, sizes)\n",
         "[?,4,6]"},
        {IMAGES INDICES "sizes = Shape(x)\n"
                        "batch = StridedSlice(sizes, at0, at1, at1) shrink_axis_mask{i: 1}\n"
                        "rows = StridedSlice(sizes, at1, at2, at1) shrink_axis_mask{i: 1}\n"
                        "columns = StridedSlice(sizes, at2, at3, at1) shrink_axis_mask{i: 1}\n"
                        "area = Mul(rows, columns)\n"
                        "flat = Pack(batch, area)\n"
                        "y = Reshape(x, flat)\n",
         "[?,24]"},
        {IMAGES "sizes = Shape(x)\n" INTS("more", "<1>", "7")
             INTS("zero", "", "0") "joined = ConcatV2(sizes, more, zero)\n"
                                   "wide = Cast(joined) DstT{type: DT_INT64}\n"
                                   "y = Fill(wide, zero)\n",
         "[?,4,6,7]"},
        {INTS("c", "<2>", "3, 4")
             INTS("zero", "", "0") "fed = PlaceholderWithDefault(c) shape{shape { <2> }}\n"
                                   "y = Fill(fed, zero)\n",
         "[?,?]"},
        {"odd = NotAnOp() _output_shapes{list { shape { <9> } }}\n"
         "y = Neg(odd) T{type: DT_FLOAT}\n",
         "[9]"},
        {VARIABLE "h = Identity(v)\n"
                  "y = ReadVariableOp(h) dtype{type: DT_FLOAT}\n",
         "[5,2]"},
        {VARIABLE INTS("i", "<3>", "0") "y = ResourceGather(v, i) dtype{type: DT_FLOAT}\n", "[3,2]"},
        {VARIABLE "library { function { " READS "\n"
                  "  n = ReadVariableOp(h) dtype{type: DT_FLOAT}\n"
                  "ret { key: 'value' value: 'n:value:0' } } }\n"
                  "y = F(v)\n",
         "[5,2]"},
        /* Of these, nothing is known: a function that calls itself, a mismatch, and a loop's variable. */
        {VARIABLE "library { function { " READS "\n"
                  "  n = F(h)\n"
                  "ret { key: 'value' value: 'n:value:0' } } }\n"
                  "y = F(v)\n",
         NULL},
        {IMAGES PLACEHOLDER("z", "<5>") "y = AddV2(x, z)\n", NULL},
        {IMAGES "y = Merge(x, next)\n"
                "next = NextIteration(y)\n",
         NULL},
    };
    for (size_t i = 0; i < TR_COUNT(rows); i++) {
        tr_graph *graph = graph_from_text(rows[i].text);
        tr_inference *inference = tr_inference_new(graph);
        const tr_shape *shape = tr_infer_shape(inference, (tr_port){node_named(graph, "y")});
        if (rows[i].shape)
            assert_string_equal(tr_shape_text(shape).text, rows[i].shape);
        else
            assert_int_equal(shape->rank, TR_UNKNOWN_SIZE);
        tr_inference_free(inference);
        tr_graph_release(graph);
    }
}

static void large_values_are_computed_only_on_request(void **state) {
    (void)state;
    tr_graph *graph = graph_from_text(INTS("size", "<1>", "1000") INTS(
        "seven", "", "7") "y = Fill(size, seven)\n" IMAGES "rank = Rank(x)\n");
    tr_inference *inference = tr_inference_new(graph);
    const tr_port filled = {node_named(graph, "y")};
    assert_int_equal(tr_int_at(tr_infer_value(inference, (tr_port){node_named(graph, "rank")}), 0), 3);
    assert_null(tr_infer_value(inference, filled));
    tr_tensor *value = tr_evaluate_constant(inference, filled);
    assert_int_equal(tr_int_at(value, 999), 7);
    tr_tensor_release(value);
    tr_inference_free(inference);
    tr_graph_release(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(infers_the_shape_of_y),
        cmocka_unit_test(large_values_are_computed_only_on_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
