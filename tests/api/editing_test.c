/* Changing a graph's nodes, and bringing graphs, functions and models into it. */
#include "tests/api/building.h"

static void edges_and_devices_are_edited(void **state) {
    (void)state;
    const TF_Output a = constant(graph, "a", 2), b = constant(graph, "b", 3);
    TF_Operation *first = TF_FinishOperationLocked(TF_NewOperationLocked(graph, "NoOp", "first"), status);
    assert_code(TF_OK);
    TF_Operation *sum = binary(graph, "AddV2", "sum", a, b).oper, *control = NULL;
    TF_Output inputs[2];
    assert_int_equal(TF_OperationNumInputs(sum), 2);
    TF_OperationAllInputs(sum, inputs, 2);
    assert_true(inputs[0].oper == a.oper && inputs[1].oper == b.oper);

    TF_AddOperationControlInput(graph, sum, first);
    TF_SetRequestedDevice(graph, sum, "/device:CPU:0");
    assert_int_equal(TF_OperationGetControlInputs(sum, &control, 1), 1);
    assert_ptr_equal(control, first);
    assert_int_equal(TF_OperationNumControlOutputs(first), 1);
    TF_Buffer *definition = TF_NewBuffer();
    TF_OperationToNodeDef(sum, definition, status);
    assert_true(buffer_holds(definition, "AddV2") && buffer_holds(definition, "/device:CPU:0"));
    TF_DeleteBuffer(definition);

    TF_RemoveAllControlInputs(graph, sum);
    assert_int_equal(TF_OperationNumControlInputs(sum), 0);
    assert_int_equal(TF_OperationNumControlOutputs(first), 0);
    assert_true(run_for((TF_Output){sum, 0}) == 5);
}

static void set_attr(TF_Operation *oper, const char *name, const char *attr_value, size_t size) {
    TF_SetAttr(graph, oper, name, &(TF_Buffer){attr_value, size}, status);
    assert_code(TF_OK);
}

static void an_edited_attribute_counts_for_its_node_alone(void **state) {
    (void)state;
    const TF_Output x = constant(graph, "x", -2), other = constant(graph, "other", -8);
    TF_Output leaks[2];
    for (int i = 0; i < 2; i++) {
        TF_OperationDescription *desc = described(graph, "LeakyRelu", i ? "b" : "a", x, (TF_Output){0});
        TF_SetAttrFloat(desc, "alpha", 0.5F);
        TF_SetAttrType(desc, "T", TF_FLOAT);
        leaks[i] = finished(desc);
    }
    static const char a_quarter[] = "\x25\x00\x00\x80\x3e";
    set_attr(leaks[0].oper, "alpha", a_quarter, sizeof a_quarter - 1);
    TF_Buffer *value = TF_NewBuffer();
    TF_OperationGetAttrValueProto(other.oper, "value", value, status);
    set_attr(x.oper, "value", value->data, value->length);
    TF_DeleteBuffer(value);
    assert_true(run_for(leaks[0]) == -2);
    assert_true(run_for(leaks[1]) == -4);
}

/* `negated`, which runs after `gate`. */
static TF_Buffer *export_example(void) {
    TF_Operation *gate = finished(TF_NewOperation(graph, "NoOp", "gate")).oper;
    TF_OperationDescription *desc =
        described(graph, "Neg", "negated", constant(graph, "four", 4), (TF_Output){0});
    TF_AddControlInput(desc, gate);
    finished(desc);
    TF_Buffer *exported = TF_NewBuffer();
    TF_GraphToGraphDef(graph, exported, status);
    return exported;
}

static void an_import_renames_places_and_remaps(void **state) {
    (void)state;
    TF_Buffer *exported = export_example();
    TF_Operation *other_gate = finished(TF_NewOperation(graph, "NoOp", "other_gate")).oper, *control = NULL;
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsSetUniquifyNames(options, 1);
    TF_ImportGraphDefOptionsSetDefaultDevice(options, "/device:CPU:0");
    TF_ImportGraphDefOptionsRemapControlDependency(options, "gate", other_gate);
    TF_ImportGraphDefOptionsAddReturnOutput(options, "negated", 0);
    assert_int_equal(TF_ImportGraphDefOptionsNumReturnOutputs(options), 1);
    assert_int_equal(TF_ImportGraphDefOptionsNumReturnOperations(options), 0);
    TF_Output copy;
    TF_GraphImportGraphDefWithReturnOutputs(graph, exported, options, &copy, 1, status);
    assert_code(TF_OK);
    assert_string_equal(TF_OperationName(copy.oper), "negated_1");
    assert_string_equal(TF_OperationDevice(copy.oper), "/device:CPU:0");
    assert_int_equal(TF_OperationGetControlInputs(copy.oper, &control, 1), 1);
    assert_ptr_equal(control, other_gate);

    TF_ImportGraphDefOptionsSetPrefix(options, "four");
    TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
    TF_GraphImportGraphDefWithReturnOutputs(graph, exported, options, &copy, 1, status);
    assert_code(TF_OK);
    assert_string_equal(TF_OperationName(copy.oper), "four_2/negated");
    assert_true(run_for(copy) == -4);
    TF_DeleteImportGraphDefOptions(options);
    TF_DeleteBuffer(exported);
}

static void a_function_names_its_control_outputs(void **state) {
    (void)state;
    const TF_Output x = placeholder(graph, "x", NULL, 0), y = unary(graph, "Neg", "y", x);
    const TF_Operation *effect = finished(TF_NewOperation(graph, "NoOp", "effect")).oper;
    TF_Function *function =
        TF_GraphToFunctionWithControlOutputs(graph, "Negate", 0, -1, NULL, 1, &x, 1, &y, NULL, 1, &effect,
                                             (const char *[]){"must_run"}, NULL, NULL, status);
    assert_code(TF_OK);
    TF_Buffer *definition = TF_NewBuffer();
    TF_FunctionToFunctionDef(function, definition, status);
    /* An entry of control_ret. */
    assert_true(buffer_holds(definition, "\x0a\x08must_run\x12\x06"
                                         "effect"));
    TF_DeleteBuffer(definition);
    TF_DeleteFunction(function);
}

static void a_saved_model_is_loaded_and_extended(void **state) {
    (void)state;
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_Buffer *meta_graph = TF_NewBuffer(), *versions = TF_NewBuffer();
    TF_Session *session = TF_LoadSessionFromSavedModel(
        options, NULL, "docs/examples/digits", (const char *[]){"serve"}, 1, graph, meta_graph, status);
    assert_code(TF_OK);
    assert_true(buffer_holds(meta_graph, "serving_default"));
    TF_GraphVersions(graph, versions, status);
    assert_true(versions->length > 1 && *(const char *)versions->data == 8); /* the producer */

    const TF_Output added = constant(graph, "added", 6);
    TF_Tensor *value = NULL;
    TF_ExtendSession(session, status);
    assert_code(TF_OK);
    TF_SessionRun(session, NULL, NULL, NULL, 0, &added, &value, 1, NULL, 0, NULL, status);
    assert_code(TF_OK);
    assert_true(*(float *)TF_TensorData(value) == 6);
    TF_DeleteTensor(value);
    TF_DeleteSession(session, status);
    TF_DeleteSessionOptions(options);
    TF_DeleteBuffer(meta_graph);
    TF_DeleteBuffer(versions);
}

static void all_kernels_are_listed(void **state) {
    (void)state;
    TF_Buffer *kernels = TF_GetAllRegisteredKernels(status);
    assert_code(TF_OK);
    assert_true(buffer_holds(kernels, "Conv2D") && buffer_holds(kernels, "StringJoin"));
    TF_DeleteBuffer(kernels);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(edges_and_devices_are_edited),
        GRAPH_TEST(an_edited_attribute_counts_for_its_node_alone),
        GRAPH_TEST(an_import_renames_places_and_remaps),
        GRAPH_TEST(a_function_names_its_control_outputs),
        GRAPH_TEST(a_saved_model_is_loaded_and_extended),
        GRAPH_TEST(all_kernels_are_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
