/* Building, inspecting and importing graphs. */
#include "tests/api/building.h"
#include "tests/support/op_program.h"

static void operations_know_their_edges(void **state) {
    (void)state;
    const TF_Output a = constant(graph, "a", 1), b = constant(graph, "b", 2);
    TF_OperationDescription *desc = TF_NewOperation(graph, "AddN", "sum");
    TF_AddInputList(desc, (TF_Output[]){a, b, a}, 3);
    TF_AddControlInput(desc, b.oper);
    TF_SetDevice(desc, "/cpu:0");
    TF_Operation *sum = finished(desc).oper, *control = NULL;
    assert_string_equal(TF_OperationOpType(sum), "AddN");
    assert_string_equal(TF_OperationDevice(sum), "/cpu:0");
    assert_int_equal(TF_OperationInputListLength(sum, "inputs", status), 3);
    assert_int_equal(TF_OperationOutputListLength(sum, "other", status), -1);
    assert_code(TF_INVALID_ARGUMENT);
    assert_int_equal(TF_OperationInputType((TF_Input){sum, 2}), TF_FLOAT);
    assert_ptr_equal(TF_OperationInput((TF_Input){sum, 1}).oper, b.oper);
    TF_Input consumers[2];
    assert_int_equal(TF_OperationOutputConsumers(a, consumers, 2), 2);
    assert_int_equal(consumers[0].index + consumers[1].index, 2);
    assert_int_equal(TF_OperationGetControlOutputs(b.oper, &control, 1), 1);
    assert_ptr_equal(control, sum);
    unary(graph, "Neg", "later", a);
    assert_int_equal(TF_OperationOutputNumConsumers(a), 3);
    int count = 0;
    for (size_t at = 0; TF_GraphNextOperation(graph, &at);) count++;
    assert_int_equal(count, 4);
}

static void a_faulty_operation_is_not_added(void **state) {
    (void)state;
    const TF_Output two = placeholder(graph, "two", (int64_t[]){2}, 1), none = {0};
    const TF_Output three = placeholder(graph, "three", (int64_t[]){3}, 1);
    TF_OperationDescription *faulty[] = {described(graph, "AddV2", "y", two, three),
                                         described(graph, "NotAnOp", "y", two, none),
                                         described(graph, "AddV2", "y", two, none),
                                         described(graph, "LogicalNot", "y", two, none),
                                         described(graph, "Invert", "y", two, none),

                                         described(graph, "Neg", "two", two, none),
                                         described(graph, "Neg", "y", (TF_Output){two.oper, 1}, none)};
    for (size_t i = 0; i < sizeof faulty / sizeof(void *); i++) {
        if (TF_FinishOperation(faulty[i], status)) fail_msg("operation %zu was added", i);
        assert_code(TF_INVALID_ARGUMENT);
    }
    assert_int_equal(TF_OperationOutputNumConsumers(two), 0);
    assert_int_equal(TF_GraphGetTensorNumDims(graph, unary(graph, "Neg", "y", two), status), 1);
}

static void attributes_come_back_as_they_were_set(void **state) {
    (void)state;
    TF_Operation *other = constant(graph, "other", 5).oper;
    TF_OperationDescription *desc = TF_NewOperation(graph, "NoOp", "n");
    TF_SetAttrStringList(desc, "_strings", (const void *[]){"ab", "c"}, (size_t[]){2, 1}, 2);
    TF_SetAttrIntList(desc, "_ints", (int64_t[]){4, -5}, 2);
    TF_SetAttrBool(desc, "_bool", 7);
    TF_SetAttrShapeList(desc, "_shapes", (const int64_t *[]){(int64_t[]){2, -1}, NULL}, (int[]){2, -1}, 2);
    TF_SetAttrValueProto(desc, "_float", "\x25\x00\x00\xc0\x3f", 5, status);
    TF_ColocateWith(desc, other);
    TF_Operation *oper = finished(desc).oper;

    const TF_AttrMetadata about = TF_OperationGetAttrMetadata(oper, "_strings", status);
    assert_true(about.is_list && about.list_size == 2 && about.type == TF_ATTR_STRING &&
                about.total_size == 3);
    char storage[16];
    void *strings[2];
    size_t lengths[2];
    TF_OperationGetAttrStringList(oper, "_strings", strings, lengths, 2, storage, 2, status);
    assert_code(TF_INVALID_ARGUMENT);
    TF_OperationGetAttrStringList(oper, "_class", strings, lengths, 2, storage, sizeof storage, status);
    assert_code(TF_OK);
    assert_memory_equal(strings[0], "loc:@other", lengths[0]);
    int64_t ints[2] = {0}, *dims[2];
    TF_OperationGetAttrIntList(oper, "_ints", ints, 1, status);
    assert_true(ints[0] == 4 && ints[1] == 0);
    int ranks[2];
    TF_OperationGetAttrShapeList(oper, "_shapes", dims, ranks, 2, ints, 2, status);
    assert_true(ranks[0] == 2 && ranks[1] == -1 && dims[0][1] == -1);
    unsigned char truth = 0;
    TF_OperationGetAttrBool(oper, "_bool", &truth, status);
    assert_int_equal(truth, 1);
    float number = 0;
    TF_OperationGetAttrFloat(oper, "_float", &number, status);
    assert_true(number == 1.5F);
    TF_OperationGetAttrInt(oper, "_float", ints, status);
    assert_code(TF_INVALID_ARGUMENT);
    TF_Tensor *value = NULL;
    TF_OperationGetAttrTensor(other, "value", &value, status);
    assert_true(*(float *)TF_TensorData(value) == 5);
    TF_DeleteTensor(value);
}

static void shapes_can_be_refined_and_constants_evaluated(void **state) {
    (void)state;
    const TF_Output x = placeholder(graph, "x", NULL, -1);
    assert_int_equal(TF_GraphGetTensorNumDims(graph, x, status), -1);
    TF_GraphSetTensorShape(graph, x, (int64_t[]){2, -1}, 2, status);
    TF_GraphSetTensorShape(graph, x, (int64_t[]){-1, 3}, 2, status);
    TF_GraphSetTensorShape(graph, x, (int64_t[]){4, 3}, 2, status);
    assert_code(TF_INVALID_ARGUMENT);
    int64_t dims[2];
    const TF_Output y = unary(graph, "Neg", "y", x);
    TF_GraphGetTensorShape(graph, y, dims, 2, status);
    assert_true(dims[0] == 2 && dims[1] == 3);
    TF_GraphGetTensorShape(graph, y, dims, 1, status);
    assert_code(TF_INVALID_ARGUMENT);
    TF_Tensor *value = NULL;
    assert_false(TF_TryEvaluateConstant(graph, y, &value, status));
    assert_true(TF_TryEvaluateConstant(graph, unary(graph, "Size", "size", y), &value, status));
    assert_int_equal(*(int32_t *)TF_TensorData(value), 6);
    TF_DeleteTensor(value);
}

static void import_maps_inputs_and_returns_results(void **state) {
    (void)state;
    unary(graph, "Neg", "y", constant(graph, "x", 1));
    TF_Buffer *graph_def = TF_NewBuffer();
    TF_GraphToGraphDef(graph, graph_def, status);
    const TF_Output other = constant(graph, "other", 8);
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_GraphImportGraphDef(graph, graph_def, options, status);
    assert_code(TF_INVALID_ARGUMENT);

    TF_ImportGraphDefOptionsSetPrefix(options, "copy");
    TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, other);
    TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 2, other);
    TF_ImportGraphDefOptionsAddControlDependency(options, TF_GraphOperationByName(graph, "y"));
    TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
    TF_ImportGraphDefOptionsAddReturnOutput(options, "x", 0);
    TF_ImportGraphDefOptionsAddReturnOperation(options, "x");
    TF_ImportGraphDefResults *results = TF_GraphImportGraphDefWithResults(graph, graph_def, options, status);
    assert_code(TF_OK);
    TF_DeleteImportGraphDefOptions(options);
    TF_DeleteBuffer(graph_def);
    int count = 0, *indexes = NULL;
    TF_Output *outputs = NULL;
    TF_Operation **opers = NULL;
    const char **names = NULL;
    TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
    assert_true(count == 2 && outputs[1].oper == other.oper);
    assert_int_equal(TF_OperationNumControlInputs(outputs[0].oper), 1);
    assert_true(run_for(outputs[0]) == -8);
    TF_ImportGraphDefResultsReturnOperations(results, &count, &opers);
    assert_string_equal(TF_OperationName(opers[0]), "copy/x");
    TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indexes);
    assert_true(count == 1 && indexes[0] == 2);
    assert_string_equal(names[0], "absent");
    TF_DeleteImportGraphDefResults(results);
}

static void an_edge_can_be_moved(void **state) {
    (void)state;
    const TF_Output x = constant(graph, "x", 1), y = unary(graph, "Neg", "y", x);
    TF_UpdateEdge(graph, constant(graph, "later", 3), (TF_Input){y.oper, 0}, status);
    assert_code(TF_OK);
    assert_int_equal(TF_OperationOutputNumConsumers(x), 0);
    assert_true(run_for(y) == -3);
}

static void ops_are_listed_and_documented(void **state) {
    (void)state;
    TF_Buffer *ops = TF_GetAllOpList(), *kernels = TF_GetRegisteredKernelsForOp("Neg", status),
              *def = TF_NewBuffer();
    assert_true(buffer_holds(kernels, "CPU"));
    TF_GraphGetOpDef(graph, "NotAnOp", def, status);
    assert_code(TF_NOT_FOUND);
    TF_GraphGetOpDef(graph, "MatMul", def, status);
    assert_true(buffer_holds(def, "transpose_a"));
    TF_ApiDefMap *map = TF_NewApiDefMap(ops, status);
    const char text[] = "op {\n graph_op_name: 'Neg'\n description: <<END\nsays \"no\"\ntwice\nEND\n"
                        " in_arg { name: 'x' rename_to: 'operand' }\n}\n";
    TF_ApiDefMapPut(map, text, strlen(text), status);
    assert_code(TF_OK);
    TF_Buffer *documented = TF_ApiDefMapGet(map, "Neg", 3, status);
    assert_true(buffer_holds(documented, "says \"no\"\ntwice") && buffer_holds(documented, "operand"));
    TF_ApiDefMapPut(map, text, strlen(text), status);
    assert_code(TF_FAILED_PRECONDITION);
    TF_DeleteApiDefMap(map);
    TF_Buffer *buffers[] = {ops, kernels, def, documented};
    for (int i = 0; i < 4; i++) TF_DeleteBuffer(buffers[i]);
}

/* TensorFlow crashes on most of these. */
static void misuse_gets_a_status(void **state) {
    (void)state;
    TF_Graph *another = TF_NewGraph();
    const TF_Output x = constant(graph, "x", 1), y = unary(graph, "Neg", "y", x), none = {0};
    TF_OperationDescription *no_values = TF_NewOperation(graph, "NoOp", "n");
    TF_SetAttrIntList(no_values, "_ints", NULL, 2);
    TF_OperationDescription *faulty[] = {no_values, NULL, described(another, "Neg", "n", x, none),
                                         described(graph, "Neg", "n", none, none),
                                         TF_NewOperation(NULL, NULL, NULL)};
    for (size_t i = 0; i < sizeof faulty / sizeof(void *); i++) {
        assert_null(TF_FinishOperation(faulty[i], status));
        assert_code(TF_INVALID_ARGUMENT);
    }
    assert_int_equal(TF_GraphGetTensorNumDims(another, x, status), -1);
    assert_code(TF_INVALID_ARGUMENT);
    TF_GraphImportGraphDef(graph, NULL, NULL, status);
    assert_code(TF_INVALID_ARGUMENT);
    TF_UpdateEdge(graph, y, (TF_Input){y.oper, 0}, status);
    assert_code(TF_INVALID_ARGUMENT);
    TF_SetAttr(graph, x.oper, "dtype", &(TF_Buffer){"\x30\x03", 2}, status);
    assert_code(TF_INVALID_ARGUMENT);
    assert_null(TF_LoadLibrary("ops.so", status));
    assert_code(TF_UNIMPLEMENTED);
    assert_string_equal(TF_OperationName(NULL), "");
    TF_DeleteGraph(another);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(operations_know_their_edges),
        GRAPH_TEST(a_faulty_operation_is_not_added),
        GRAPH_TEST(attributes_come_back_as_they_were_set),
        GRAPH_TEST(shapes_can_be_refined_and_constants_evaluated),
        GRAPH_TEST(import_maps_inputs_and_returns_results),
        GRAPH_TEST(an_edge_can_be_moved),
        GRAPH_TEST(ops_are_listed_and_documented),
    };
    const struct CMUnitTest our_tests[] = {GRAPH_TEST(misuse_gets_a_status)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           (library_is_troupe() ? cmocka_run_group_tests(our_tests, NULL, NULL) : 0);
}
