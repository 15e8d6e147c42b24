/* What bindings use beyond the two main headers. */
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api_experimental.h"
#include "tests/api/building.h"

#include <stdlib.h>

#define assert_buffer(buffer, bytes) check_buffer(buffer, bytes, sizeof(bytes) - 1)

static void check_buffer(TF_Buffer *taken, const char *bytes, size_t size) {
    assert_int_equal(taken->length, size);
    assert_memory_equal(taken->data, bytes, size);
    TF_DeleteBuffer(taken);
}

static void ready_made_options_have_tensorflows_bytes(void **state) {
    (void)state;
    assert_buffer(TF_CreateConfig(1, 1, 3), "\n\7\n\3CPU\x10\3\x28\1\x32\2\x20\1\x52\4\x1a\2\x28\1");
    assert_buffer(TF_CreateRunOptions(1), "\x08\3");
}

static void a_graph_is_written_for_people(void **state) {
    (void)state;
    unary(graph, "Neg", "y", constant(graph, "x", 1));
    size_t size = 0;
    const char *text = TF_GraphDebugString(graph, &size);
    assert_string_equal(text, "x = Const() -> float32\ny = Neg(x:0) -> float32\n");
    assert_int_equal(size, strlen(text));
    free((char *)text);
}

static void a_handles_shape_reaches_its_reads(void **state) {
    (void)state;
    static const char float_of_3[] = "\x08\1\x12\x08\n\4\x12\2\x08\3\x10\1";
    TF_OperationDescription *desc = TF_NewOperation(graph, "Placeholder", "handle");
    TF_SetAttrType(desc, "dtype", TF_RESOURCE);
    const TF_Output handle = finished(desc);
    assert_null(TF_GetHandleShapeAndType(graph, handle));
    TF_SetHandleShapeAndType(graph, handle, float_of_3, 5, status);
    assert_code(TF_INVALID_ARGUMENT);
    TF_SetHandleShapeAndType(graph, handle, float_of_3, sizeof float_of_3 - 1, status);
    assert_code(TF_OK);
    assert_buffer(TF_GetHandleShapeAndType(graph, handle), float_of_3);
    desc = described(graph, "ReadVariableOp", "read", handle, (TF_Output){0});
    TF_SetAttrType(desc, "dtype", TF_FLOAT);
    int64_t size = 0;
    TF_GraphGetTensorShape(graph, finished(desc), &size, 1, status);
    assert_code(TF_OK);
    assert_int_equal(size, 3);
}

static void a_checkpoint_is_listed_and_read(void **state) {
    (void)state;
    assert_null(TF_NewCheckpointReader("nowhere", status));
    assert_code(TF_NOT_FOUND);
    TF_CheckpointReader *reader = TF_NewCheckpointReader("docs/examples/digits/variables/variables", status);
    assert_code(TF_OK);
    int64_t parameters = 0;
    for (int i = 0; i < TF_CheckpointReaderSize(reader); i++) {
        const char *name = TF_CheckpointReaderGetVariable(reader, i);
        assert_true(TF_CheckpointReaderHasTensor(reader, name));
        if (i) assert_true(strcmp(TF_CheckpointReaderGetVariable(reader, i - 1), name) < 0);
        TF_Tensor *tensor = TF_CheckpointReaderGetTensor(reader, name, status);
        assert_code(TF_OK);
        assert_int_equal(TF_CheckpointReaderGetVariableDataType(reader, name), TF_TensorType(tensor));
        int64_t dims[8];
        const int rank = TF_CheckpointReaderGetVariableNumDims(reader, name);
        TF_CheckpointReaderGetVariableShape(reader, name, dims, rank + 1, status);
        assert_code(TF_INVALID_ARGUMENT);
        TF_CheckpointReaderGetVariableShape(reader, name, dims, rank, status);
        for (int d = 0; d < rank; d++) assert_int_equal(dims[d], TF_Dim(tensor, d));
        if (TF_TensorType(tensor) == TF_FLOAT) parameters += TF_TensorElementCount(tensor);
        TF_DeleteTensor(tensor);
    }
    assert_int_equal(parameters, 5130);
    assert_null(TF_CheckpointReaderGetTensor(reader, "absent", status));
    assert_code(TF_NOT_FOUND);
    TF_DeleteCheckpointReader(reader);
}

static void an_op_is_reset_and_takes_attributes_as_protos(void **state) {
    (void)state;
    TFE_ContextOptions *options = TFE_NewContextOptions();
    TFE_Context *context = TFE_NewContext(options, status);
    TFE_DeleteContextOptions(options);
    TFE_ContextSetLogDevicePlacement(context, 1, status);
    assert_code(TF_OK);
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float));
    *(float *)TF_TensorData(tensor) = 2.5f;
    TFE_TensorHandle *x = TFE_NewTensorHandle(tensor, status), *y = NULL;
    TF_DeleteTensor(tensor);
    TFE_Op *op = TFE_NewOp(context, "Cast", status);
    TFE_OpAddInput(op, x, status);
    TFE_OpSetAttrType(op, "DstT", TF_BOOL);
    TFE_OpReset(op, "Absent", NULL, status);
    assert_non_null(strstr(TF_Message(status), "Op type not registered 'Absent' in binary"));
    TFE_OpReset(op, TFE_OpGetName(op, status), "/cpu:0", status);
    TFE_OpAddInput(op, x, status);
    TFE_OpSetAttrValueProto(op, "DstT", "\x30\3", 2, status);
    assert_code(TF_OK);
    TFE_Execute(op, &y, &(int){1}, status);
    assert_code(TF_OK);
    assert_int_equal(TFE_TensorHandleDataType(y), TF_INT32);
    TFE_DeleteTensorHandle(x);
    TFE_DeleteTensorHandle(y);
    TFE_DeleteOp(op);
    TFE_DeleteContext(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(ready_made_options_have_tensorflows_bytes), GRAPH_TEST(a_graph_is_written_for_people),
        GRAPH_TEST(a_handles_shape_reaches_its_reads), GRAPH_TEST(a_checkpoint_is_listed_and_read),
        GRAPH_TEST(an_op_is_reset_and_takes_attributes_as_protos)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
