/* The eager API, as a program sees it. */
#include "tensorflow/c/eager/c_api.h"
#include "tests/api/building.h"

#include <pthread.h>

#define CPU "/job:localhost/replica:0/task:0/device:CPU:"

static TFE_Context *context;

static int open_context(void **state) {
    static const char two_cpus[] = "\x0a\x07\x0a\x03"
                                   "CPU\x10\x02";
    open_graph(state);
    TFE_ContextOptions *options = TFE_NewContextOptions();
    TFE_ContextOptionsSetConfig(options, two_cpus, sizeof two_cpus - 1, status);
    TFE_ContextOptionsSetAsync(options, 0);
    TFE_ContextOptionsSetDevicePlacementPolicy(options, TFE_DEVICE_PLACEMENT_WARN);
    context = TFE_NewContext(options, status);
    TFE_DeleteContextOptions(options);
    return TF_GetCode(status);
}

/* Handles that last until the test ends. */
static TFE_TensorHandle *kept[64];
static int kept_count;

static TFE_TensorHandle *keep(TFE_TensorHandle *handle) {
    assert_in_range(kept_count, 0, 63);
    return kept[kept_count++] = handle;
}

static int close_context(void **state) {
    while (kept_count > 0) TFE_DeleteTensorHandle(kept[--kept_count]);
    TFE_DeleteContext(context);
    return close_graph(state);
}

#define EAGER_TEST(test) cmocka_unit_test_setup_teardown(test, open_context, close_context)

static TFE_TensorHandle *vector_of(TF_DataType dtype, const void *values, int64_t count) {
    TF_Tensor *tensor = TF_AllocateTensor(dtype, &count, 1, (size_t)count * TF_DataTypeSize(dtype));
    memcpy(TF_TensorData(tensor), values, TF_TensorByteSize(tensor));
    TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
    TF_DeleteTensor(tensor);
    return keep(handle);
}

static TFE_TensorHandle *pair(float first, float second) {
    return vector_of(TF_FLOAT, (float[]){first, second}, 2);
}

static float element(TFE_TensorHandle *handle, int index) {
    TF_Tensor *tensor = TFE_TensorHandleResolve(handle, status);
    assert_int_equal(TF_TensorType(tensor), TF_FLOAT);
    assert_in_range(index, 0, TF_TensorElementCount(tensor) - 1);
    const float value = ((const float *)TF_TensorData(tensor))[index];
    TF_DeleteTensor(tensor);
    return value;
}

static void assert_pair(TFE_TensorHandle *handle, float first, float second) {
    assert_float_equal(element(handle, 0), first, 0);
    assert_float_equal(element(handle, 1), second, 0);
}

/* Either input may be NULL. */
static TFE_Op *op_on(const char *name, TFE_TensorHandle *x, TFE_TensorHandle *y) {
    TFE_Op *op = TFE_NewOp(context, name, status);
    assert_code(TF_OK);
    if (x) TFE_OpAddInput(op, x, status);
    if (y) TFE_OpAddInput(op, y, status);
    return op;
}

/* Deletes the op, and gives its result if it has one. */
static TFE_TensorHandle *outcome(TFE_Op *op, TF_Code code) {
    TFE_TensorHandle *result = NULL;
    int count = 1;
    TFE_Execute(op, &result, &count, status);
    TFE_DeleteOp(op);
    assert_code(code);
    if (code == TF_OK) assert_int_equal(count, result != NULL);
    return keep(result);
}

static TFE_TensorHandle *result_of(TFE_Op *op) {
    return outcome(op, TF_OK);
}

static void handles_describe_their_tensors(void **state) {
    (void)state;
    TFE_TensorHandle *x = pair(1, 2);
    assert_int_equal(TFE_TensorHandleDataType(x), TF_FLOAT);
    assert_int_equal(TFE_TensorHandleNumDims(x, status), 1);
    assert_int_equal(TFE_TensorHandleNumElements(x, status), 2);
    assert_int_equal(TFE_TensorHandleDim(x, 0, status), 2);
    assert_string_equal(TFE_TensorHandleDeviceName(x, status), CPU "0");
    assert_pair(keep(TFE_TensorHandleCopySharingTensor(x, status)), 1, 2);
    TFE_TensorDebugInfo *info = TFE_TensorHandleTensorDebugInfo(x, status);
    assert_int_equal(TFE_TensorDebugInfoOnDeviceNumDims(info), 1);
    assert_int_equal(TFE_TensorDebugInfoOnDeviceDim(info, 0), 2);
    TFE_DeleteTensorDebugInfo(info);
    assert_int_equal(TFE_TensorHandleDim(x, 1, status), -1);
    assert_code(TF_INVALID_ARGUMENT);
    assert_null(TFE_TensorHandleResolve(NULL, status));
    assert_code(TF_INVALID_ARGUMENT);
}

static void a_slice_is_aligned_when_a_program_gets_it(void **state) {
    (void)state;
    TFE_TensorHandle *one = vector_of(TF_INT32, &(int32_t){1}, 1);
    TFE_Op *op = op_on("Slice", pair(3, 4), one);
    TFE_OpAddInput(op, one, status);
    TF_Tensor *slice = TFE_TensorHandleResolve(result_of(op), status);
    assert_true(TF_TensorIsAligned(slice));
    assert_float_equal(*(const float *)TF_TensorData(slice), 4, 0);
    TF_DeleteTensor(slice);
}

static void ops_run_on_the_device_asked_for(void **state) {
    (void)state;
    TF_DeviceList *devices = TFE_ContextListDevices(context, status);
    assert_int_equal(TF_DeviceListCount(devices), 2);
    TF_DeleteDeviceList(devices);
    TFE_TensorHandle *moved = keep(TFE_TensorHandleCopyToDevice(pair(1, 2), context, CPU "1", status));
    assert_string_equal(TFE_TensorHandleBackingDeviceName(moved, status), CPU "1");
    assert_null(TFE_TensorHandleCopyToDevice(moved, context, "GPU:0", status));
    assert_code(TF_INVALID_ARGUMENT);

    TFE_Op *op = op_on("Neg", moved, NULL);
    TFE_OpSetDevice(op, "/nonsense", status);
    assert_code(TF_INVALID_ARGUMENT);
    TFE_OpSetDevice(op, CPU "1", status);
    assert_string_equal(TFE_OpGetDevice(op, status), CPU "1");
    TFE_TensorHandle *negated = result_of(op);
    op = op_on("Neg", moved, NULL);
    TFE_OpSetDevice(op, CPU "7", status);
    outcome(op, TF_INVALID_ARGUMENT);

    assert_int_equal(TFE_ContextGetDevicePlacementPolicy(context), TFE_DEVICE_PLACEMENT_WARN);
    TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_EXPLICIT);
    assert_int_equal(TFE_ContextGetDevicePlacementPolicy(context), TFE_DEVICE_PLACEMENT_EXPLICIT);

    TFE_DeleteContext(context);
    context = NULL;
    assert_string_equal(TFE_TensorHandleDeviceName(negated, status), CPU "1");
    assert_pair(negated, -1, -2);
}

static void attributes_are_inferred_and_keep_their_first_value(void **state) {
    (void)state;
    TFE_Op *op = op_on("AddN", NULL, NULL);
    assert_int_equal(TFE_OpGetInputLength(op, "inputs", status), -1);
    assert_code(TF_NOT_FOUND);
    TFE_TensorHandle *terms[] = {pair(1, 2), pair(10, 20), pair(100, 200)};
    TFE_OpAddInputList(op, terms, 3, status);
    TFE_OpSetAttrType(op, "T", TF_INT32);
    assert_string_equal(TFE_OpGetName(op, status), "AddN");
    assert_ptr_equal(TFE_OpGetContext(op, status), context);
    assert_int_equal(TFE_OpGetInputLength(op, "inputs", status), 3);
    assert_int_equal(TFE_OpGetOutputLength(op, "sum", status), 1);
    assert_int_equal(TFE_OpGetFlatInputCount(op, status), 3);
    assert_ptr_equal(TFE_OpGetFlatInput(op, 2, status), terms[2]);
    assert_pair(result_of(op), 111, 222);

    op = op_on("AddN", terms[0], terms[1]);
    TFE_OpSetAttrInt(op, "N", 2);
    TFE_OpSetAttrType(op, "T", TF_FLOAT);
    assert_pair(result_of(op), 11, 22);

    op = op_on("IdentityN", NULL, NULL);
    TFE_OpAddInputList(op, terms, 1, status);
    assert_pair(result_of(op), 1, 2);

    unsigned char is_list = 0;
    assert_int_equal(TFE_OpNameGetAttrType(context, "Squeeze", "squeeze_dims", &is_list, status),
                     TF_ATTR_INT);
    assert_true(is_list);
    TFE_OpNameGetAttrType(context, "Squeeze", "absent", &is_list, status);
    assert_code(TF_INVALID_ARGUMENT);
}

static void attributes_of_every_kind_reach_the_kernel(void **state) {
    (void)state;
    for (int alpha = 1; alpha <= 2; alpha++) {
        TFE_Op *op = op_on("LeakyRelu", pair(-4, 4), NULL);
        TFE_OpSetAttrFloat(op, "alpha", 0.25F * (float)alpha);
        assert_pair(result_of(op), (float)-alpha, 4);
    }
    TFE_Op *op = op_on("Bucketize", pair(0, 5), NULL);
    TFE_OpSetAttrFloatList(op, "boundaries", (float[]){1, 2}, 2);
    op = op_on("Cast", result_of(op), NULL);
    TFE_OpSetAttrType(op, "DstT", TF_FLOAT);
    TFE_OpSetAttrBool(op, "Truncate", 0);
    TFE_OpSetAttrBoolList(op, "_remark", (unsigned char[]){1}, 1);
    TFE_OpSetAttrStringList(op, "_remarks", (const void *[]){"a"}, (size_t[]){1}, 1);
    assert_pair(result_of(op), 0, 2);

    op = op_on("Squeeze", pair(1, 2), NULL);
    TFE_OpSetAttrIntList(op, "squeeze_dims", (int64_t[]){0}, 1);
    outcome(op, TF_INVALID_ARGUMENT);

    TF_Tensor *value = TFE_TensorHandleResolve(pair(7, 8), status);
    op = op_on("Const", NULL, NULL);
    TFE_OpSetAttrTensor(op, "value", value, status);
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    TF_DeleteTensor(value);
    assert_pair(result_of(op), 7, 8);
}

static void results_share_no_strings(void **state) {
    (void)state;
    TF_Tensor *words = TF_AllocateTensor(TF_STRING, (int64_t[]){1}, 1, sizeof(TF_TString));
    TF_StringInit(TF_TensorData(words));
    TF_StringCopy(TF_TensorData(words), "one", 3);
    TFE_Op *op = op_on("Unpack", keep(TFE_NewTensorHandle(words, status)), NULL);
    TFE_OpSetAttrInt(op, "num", 1);
    TF_Tensor *word = TFE_TensorHandleResolve(result_of(op), status);
    TF_StringDealloc(TF_TensorData(words));
    assert_int_equal(TF_StringGetSize(TF_TensorData(word)), 3);
    TF_DeleteTensor(word);
    TF_DeleteTensor(words);
}

static void mistakes_get_a_status(void **state) {
    (void)state;
    assert_null(TFE_NewOp(context, "Levitate", status));
    assert_code(TF_NOT_FOUND);
    outcome(op_on("AddV2", pair(1, 2), NULL), TF_INVALID_ARGUMENT);
    outcome(op_on("AddV2", pair(1, 2), vector_of(TF_INT32, (int32_t[]){1}, 1)), TF_INVALID_ARGUMENT);
    outcome(op_on("AddV2", pair(1, 2), vector_of(TF_FLOAT, (float[]){1, 2, 3}, 3)), TF_INVALID_ARGUMENT);
    outcome(op_on("Unique", pair(1, 2), NULL), TF_INVALID_ARGUMENT); /* no room for the second output */
    outcome(op_on("Assign", pair(1, 2), pair(1, 2)), TF_UNIMPLEMENTED);
    TFE_Op *op = op_on("Squeeze", pair(1, 2), NULL);
    TFE_OpAddInput(op, NULL, status);
    assert_code(TF_INVALID_ARGUMENT);
    TFE_OpSetAttrIntList(op, "squeeze_dims", NULL, 1);
    outcome(op, TF_INVALID_ARGUMENT);

    TFE_ContextSetServerDef(context, 0, "", 0, status);
    assert_code(TF_UNIMPLEMENTED);
    TFE_ContextEnableRunMetadata(context);
    TFE_ContextExportRunMetadata(context, &(TF_Buffer){0}, status);
    assert_code(TF_UNIMPLEMENTED);
    TFE_ContextDisableRunMetadata(context);
}

static TFE_TensorHandle *read_variable(TFE_TensorHandle *variable) {
    TFE_Op *op = op_on("ReadVariableOp", variable, NULL);
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    return result_of(op);
}

static void resources_last_from_op_to_op(void **state) {
    (void)state;
    TFE_ContextStartStep(context);
    TFE_Op *op = op_on("VarHandleOp", NULL, NULL);
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    TFE_OpSetAttrShape(op, "shape", (int64_t[]){2}, 1, status);
    TFE_OpSetAttrString(op, "shared_name", "v", 1);
    TFE_OpSetDevice(op, CPU "1", status);
    TFE_TensorHandle *variable = result_of(op), *start = pair(1, 2);
    assert_null(result_of(op_on("AssignVariableOp", variable, start)));
    TFE_TensorHandle *before = read_variable(variable);
    TFE_ContextEndStep(context);
    TFE_ContextClearCaches(context);
    result_of(op_on("AssignAddVariableOp", variable, start));
    assert_pair(read_variable(variable), 2, 4);
    assert_pair(before, 1, 2);
    assert_pair(start, 1, 2);

    op = op_on("FIFOQueueV2", NULL, NULL);
    TFE_OpSetAttrTypeList(op, "component_types", (TF_DataType[]){TF_FLOAT}, 1);
    TFE_OpSetAttrShapeList(op, "shapes", (const int64_t *[]){(int64_t[]){2}}, (int[]){1}, 1, status);
    TFE_TensorHandle *queue = result_of(op);
    op = op_on("QueueEnqueueV2", queue, NULL);
    TFE_OpAddInputList(op, &start, 1, status);
    result_of(op);
    op = op_on("QueueDequeueV2", queue, NULL);
    TFE_OpSetAttrTypeList(op, "component_types", (TF_DataType[]){TF_FLOAT}, 1);
    assert_pair(result_of(op), 1, 2);
}

static float draw(int64_t seed) {
    TFE_Op *op = op_on("RandomUniform", vector_of(TF_INT32, (int32_t[]){1}, 1), NULL);
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    TFE_OpSetAttrInt(op, "seed", seed);
    const float value = element(result_of(op), 0);
    for (int i = 0; i < 2; i++) TFE_DeleteTensorHandle(kept[--kept_count]);
    return value;
}

static void a_seeded_stream_outlasts_eviction_but_not_clearing(void **state) {
    (void)state;
    const float first = draw(1), second = draw(1);
    assert_true(first != second);
    TFE_ContextClearCaches(context);
    assert_true(draw(1) == first);
    for (int seed = 2; seed < 1100; seed++) draw(seed);
    assert_true(draw(1) == second);
}

/* A function of one float, which applies `op_name`. */
static TF_Function *function_of(const char *name, const char *op_name, bool is_inlined) {
    TF_Graph *body = TF_NewGraph();
    const TF_Output x = placeholder(body, "x", NULL, -1);
    TF_OperationDescription *desc = TF_NewOperation(body, op_name, "y");
    TF_AddInput(desc, x);
    const TF_Output y = finished(desc);
    TF_Function *function =
        TF_GraphToFunction(body, name, 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status);
    if (!is_inlined) TF_FunctionSetAttrValueProto(function, "_noinline", "\x28\x01", 2, status);
    TF_DeleteGraph(body);
    return function;
}

static void add_function(const char *name, const char *op_name, bool is_inlined) {
    TF_Function *function = function_of(name, op_name, is_inlined);
    TFE_ContextAddFunction(context, function, status);
    TF_DeleteFunction(function);
}

static void a_name_can_pass_to_another_function(void **state) {
    (void)state;
    add_function("Stays", "Abs", true);
    for (int is_inlined = 0; is_inlined < 2; is_inlined++) {
        add_function("F", "Neg", is_inlined);
        assert_pair(result_of(op_on("F", pair(2, 3), NULL)), -2, -3);
        add_function("F", "Square", is_inlined);
        assert_code(TF_INVALID_ARGUMENT);
        TFE_ContextRemoveFunction(context, "F", status);
        assert_false(TFE_ContextHasFunction(context, "F"));
        add_function("F", "Square", is_inlined);
        assert_pair(result_of(op_on("F", pair(2, 3), NULL)), 4, 9);
        TFE_ContextRemoveFunction(context, "F", status);
    }
    TFE_ContextRemoveFunction(context, "F", status);
    assert_code(TF_INVALID_ARGUMENT);
    assert_pair(result_of(op_on("Stays", pair(-2, 3), NULL)), 2, 3);
}

static void functions_can_be_attributes(void **state) {
    (void)state;
    add_function("Negate", "Neg", true);
    TF_Function *square = function_of("Squared", "Square", true);
    TF_Buffer *definition = TF_NewBuffer();
    TF_FunctionToFunctionDef(square, definition, status);
    TFE_ContextAddFunctionDef(context, definition->data, definition->length, status);
    TF_DeleteBuffer(definition);
    TF_DeleteFunction(square);
    assert_true(TFE_ContextHasFunction(context, "Squared"));

    TFE_Op *branches[] = {op_on("Negate", NULL, NULL), op_on("Squared", NULL, NULL)};
    TFE_Op *op = op_on("Squeeze", vector_of(TF_INT32, (int32_t[]){1}, 1), NULL);
    TFE_TensorHandle *one = result_of(op), *x = pair(2, 3);
    op = op_on("If", one, NULL);
    TFE_OpAddInputList(op, &x, 1, status);
    TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
    TFE_OpSetAttrFunction(op, "then_branch", branches[0]);
    TFE_OpSetAttrFunctionName(op, "else_branch", "Squared", strlen("Squared"));
    assert_pair(result_of(op), -2, -3);

    op = op_on("Case", one, NULL);
    TFE_OpAddInputList(op, &x, 1, status);
    TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
    TFE_OpSetAttrFunctionList(op, "branches", (const TFE_Op **)branches, 2);
    for (int i = 0; i < 2; i++) TFE_DeleteOp(branches[i]);
    assert_pair(result_of(op), 4, 9);
}

/* Negates the handle an odd number of times, with one op. */
static void *negate_often(void *handle) {
    TF_Status *own = TF_NewStatus();
    TFE_Op *op = TFE_NewOp(context, "Neg", own);
    TFE_TensorHandle *value = TFE_TensorHandleCopySharingTensor(handle, own);
    for (int i = 0, count = 1; i < 201 && TF_GetCode(own) == TF_OK; i++) {
        if (i % 50 == 0) TFE_ContextClearCaches(context);
        TFE_OpAddInput(op, value, own);
        TFE_DeleteTensorHandle(value);
        TFE_Execute(op, &value, &count, own);
    }
    TFE_DeleteOp(op);
    TF_DeleteStatus(own);
    return value;
}

static void threads_share_a_context(void **state) {
    (void)state;
    pthread_t threads[3];
    TFE_TensorHandle *x = pair(1, 2);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, negate_often, x);
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_pair(keep(result), -1, -2);
    }
}

static void an_op_tells_its_attributes_types(void **state) {
    (void)state;
    TFE_Op *op = op_on("Squeeze", NULL, NULL);
    unsigned char is_list = 1;
    assert_int_equal(TFE_OpGetAttrType(op, "T", &is_list, status), TF_ATTR_TYPE);
    assert_false(is_list);
    assert_int_equal(TFE_OpGetAttrType(op, "squeeze_dims", &is_list, status), TF_ATTR_INT);
    assert_true(is_list);
    TFE_OpGetAttrType(op, "colour", &is_list, status);
    assert_code(TF_INVALID_ARGUMENT);
    TFE_DeleteOp(op);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EAGER_TEST(an_op_tells_its_attributes_types),
        EAGER_TEST(handles_describe_their_tensors),
        EAGER_TEST(a_slice_is_aligned_when_a_program_gets_it),
        EAGER_TEST(ops_run_on_the_device_asked_for),
        EAGER_TEST(attributes_are_inferred_and_keep_their_first_value),
        EAGER_TEST(attributes_of_every_kind_reach_the_kernel),
        EAGER_TEST(results_share_no_strings),
        EAGER_TEST(mistakes_get_a_status),
        EAGER_TEST(resources_last_from_op_to_op),
        EAGER_TEST(a_seeded_stream_outlasts_eviction_but_not_clearing),
        EAGER_TEST(a_name_can_pass_to_another_function),
        EAGER_TEST(functions_can_be_attributes),
        EAGER_TEST(threads_share_a_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
