/* Attributes of every kind, set on a description and read from its operation. */
#include "tests/api/building.h"

/* Serialized TensorShapeProtos of [2, 3] and of [7]. */
static const char two_by_three[] = "\x12\x02\x08\x02\x12\x02\x08\x03", seven[] = "\x12\x02\x08\x07";

/* Any node takes attributes whose names begin with an underscore. */
static TF_OperationDescription *bare_node(void) {
    return TF_NewOperation(graph, "NoOp", "node");
}

static void assert_buffer(TF_Buffer *buffer, const char *bytes) {
    assert_int_equal(buffer->length, strlen(bytes));
    assert_memory_equal(buffer->data, bytes, buffer->length);
    TF_DeleteBuffer(buffer);
}

static void plain_values_come_back(void **state) {
    (void)state;
    TF_OperationDescription *desc = bare_node();
    TF_SetAttrString(desc, "_text", "a\0b", 3);
    TF_SetAttrType(desc, "_type", TF_INT8);
    TF_SetAttrBoolList(desc, "_bools", (unsigned char[]){1, 0}, 2);
    TF_SetAttrFloatList(desc, "_floats", (float[]){0.5F, -2}, 2);
    TF_SetAttrTypeList(desc, "_types", (TF_DataType[]){TF_STRING, TF_HALF}, 2);
    TF_Operation *node = finished(desc).oper;

    char text[3];
    TF_DataType type, types[2];
    unsigned char bools[2];
    float floats[2];
    TF_OperationGetAttrString(node, "_text", text, sizeof text, status);
    assert_memory_equal(text, "a\0b", 3);
    TF_OperationGetAttrType(node, "_type", &type, status);
    assert_int_equal(type, TF_INT8);
    TF_OperationGetAttrBoolList(node, "_bools", bools, 2, status);
    assert_true(bools[0] && !bools[1]);
    TF_OperationGetAttrFloatList(node, "_floats", floats, 2, status);
    assert_true(floats[0] == 0.5F && floats[1] == -2);
    TF_OperationGetAttrTypeList(node, "_types", types, 2, status);
    assert_true(types[0] == TF_STRING && types[1] == TF_HALF);
    assert_code(TF_OK);
    TF_OperationGetAttrString(node, "_type", text, sizeof text, status);
    assert_code(TF_INVALID_ARGUMENT);

    /* The getters' codes for a missing attribute differ, as in TensorFlow. */
    TF_OperationGetAttrType(node, "absent", &type, status);
    assert_code(TF_NOT_FOUND);
    TF_OperationGetAttrShape(node, "absent", NULL, 0, status);
    assert_code(TF_NOT_FOUND);
    TF_OperationGetAttrFloatList(node, "absent", floats, 2, status);
    assert_code(TF_INVALID_ARGUMENT);
    TF_OperationGetAttrMetadata(node, "absent", status);
    assert_code(TF_INVALID_ARGUMENT);
}

static void shapes_come_back_as_sizes_and_as_messages(void **state) {
    (void)state;
    TF_OperationDescription *desc = bare_node();
    TF_SetAttrTensorShapeProto(desc, "_shape", two_by_three, strlen(two_by_three), status);
    TF_SetAttrTensorShapeProtoList(desc, "_shapes", (const void *[]){seven, two_by_three},
                                   (size_t[]){strlen(seven), strlen(two_by_three)}, 2, status);
    assert_code(TF_OK);
    TF_SetAttrTensorShapeProto(desc, "_damaged", "\x12\x7f", 2, status);
    assert_code(TF_INVALID_ARGUMENT);
    TF_Operation *node = finished(desc).oper;

    int64_t sizes[2];
    TF_OperationGetAttrShape(node, "_shape", sizes, 2, status);
    assert_true(sizes[0] == 2 && sizes[1] == 3);
    TF_Buffer *one = TF_NewBuffer(), *both[2];
    TF_OperationGetAttrTensorShapeProto(node, "_shape", one, status);
    TF_OperationGetAttrTensorShapeProtoList(node, "_shapes", both, 2, status);
    assert_code(TF_OK);
    assert_buffer(one, two_by_three);
    assert_buffer(both[0], seven);
    assert_buffer(both[1], two_by_three);
}

static void tensors_come_back(void **state) {
    (void)state;
    /* A TensorProto of the float32 scalar 2. */
    TF_Buffer *message = TF_NewBufferFromString("\x08\x01\x12\x00\x2d\x00\x00\x00\x40", 9);
    TF_Tensor *given = TF_AllocateTensor(TF_INT32, NULL, 0, sizeof(int32_t)), *read = NULL;
    TF_TensorFromProto(message, given, status);
    assert_code(TF_OK);
    TF_OperationDescription *desc = bare_node();
    TF_SetAttrTensorList(desc, "_tensors", &given, 1, status);
    TF_OperationGetAttrTensorList(finished(desc).oper, "_tensors", &read, 1, status);
    assert_code(TF_OK);
    assert_int_equal(TF_TensorType(read), TF_FLOAT);
    assert_true(*(float *)TF_TensorData(read) == 2);
    assert_int_equal((uintptr_t)TF_TensorData(read) % TF_TensorDefaultAlignment(), 0);
    TF_DeleteTensor(read);
    TF_DeleteTensor(given);
    TF_DeleteBuffer(message);
}

static void functions_and_placeholders_come_back_as_messages(void **state) {
    (void)state;
    TF_OperationDescription *desc = bare_node();
    TF_SetAttrFuncName(desc, "_function", "Twice", 5);
    TF_SetAttrPlaceholder(desc, "_open", "T");
    TF_Operation *node = finished(desc).oper;
    TF_Buffer *function = TF_NewBuffer(), *open = TF_NewBuffer();
    TF_OperationGetAttrValueProto(node, "_function", function, status);
    TF_OperationGetAttrValueProto(node, "_open", open, status);
    assert_code(TF_OK);
    assert_buffer(function, "\x52\x07\x0a\x05Twice");
    assert_buffer(open, "\x4a\x01T");
}

static void they_are_listed_and_cleared(void **state) {
    (void)state;
    TF_OperationDescription *desc = bare_node();
    TF_SetAttrInt(desc, "_count", 3);
    TF_Operation *node = finished(desc).oper;
    char name[8] = "";
    assert_int_equal(TF_OperationGetNumAttrs(node), 1);
    assert_int_equal(TF_OperationGetAttrNameLength(node, 0), strlen("_count"));
    TF_OperationGetAttrName(node, 0, name, status);
    assert_string_equal(name, "_count");
    TF_OperationGetAttrName(node, 1, name, status);
    assert_code(TF_OUT_OF_RANGE);
    TF_ClearAttr(graph, node, "_count", status);
    assert_code(TF_OK);
    assert_int_equal(TF_OperationGetNumAttrs(node), 0);
}

/* No input or output has this type, so only the check of attributes sees it. */
static void a_type_may_not_be_a_reference(void **state) {
    (void)state;
    const TF_DataType float_reference = (TF_DataType)(TF_FLOAT + 100);
    TF_OperationDescription *desc = TF_NewOperation(graph, "FIFOQueueV2", "queue");
    TF_SetAttrTypeList(desc, "component_types", &float_reference, 1);
    assert_null(TF_FinishOperation(desc, status));
    assert_non_null(strstr(TF_Message(status), "reference"));
    assert_code(TF_INVALID_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(plain_values_come_back),      GRAPH_TEST(shapes_come_back_as_sizes_and_as_messages),
        GRAPH_TEST(tensors_come_back),           GRAPH_TEST(functions_and_placeholders_come_back_as_messages),
        GRAPH_TEST(they_are_listed_and_cleared), GRAPH_TEST(a_type_may_not_be_a_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
