/* Tensors, strings, buffers and statuses, as a program sees them. */
#include "tensorflow/c/c_api.h"
#include "tests/support/check.h"

#include <errno.h>

static void count_call(void *data, size_t size, void *calls) {
    (void)data, (void)size;
    ++*(int *)calls;
}

static void an_aligned_buffer_is_shared(void **state) {
    (void)state;
    _Alignas(64) float values[6] = {0};
    int calls = 0;
    TF_Tensor *tensor =
        TF_NewTensor(TF_FLOAT, (int64_t[]){2, 3}, 2, values, sizeof values, count_call, &calls);
    assert_ptr_equal(TF_TensorData(tensor), values);
    assert_int_equal(TF_TensorType(tensor), TF_FLOAT);
    assert_int_equal(TF_NumDims(tensor), 2);
    assert_int_equal(TF_Dim(tensor, 1), 3);
    assert_int_equal(TF_TensorElementCount(tensor), 6);
    assert_null(TF_TensorMaybeMove(tensor));
    assert_int_equal(calls, 0);
    TF_DeleteTensor(tensor);
    assert_int_equal(calls, 1);
}

static void a_misaligned_buffer_is_copied(void **state) {
    (void)state;
    _Alignas(64) int32_t values[3] = {1, 2, 3};
    int calls = 0;
    TF_Tensor *tensor = TF_NewTensor(TF_INT32, (int64_t[]){2}, 1, values + 1, 8, count_call, &calls);
    assert_int_equal(calls, 1);
    assert_true(TF_TensorIsAligned(tensor));
    assert_memory_equal(TF_TensorData(tensor), values + 1, 8);
    TF_DeleteTensor(tensor);
    assert_int_equal(calls, 1);
}

static void impossible_tensors_are_refused(void **state) {
    (void)state;
    _Alignas(64) char bytes[16] = {0};
    int calls = 0;
    assert_null(TF_NewTensor(TF_FLOAT, (int64_t[]){5}, 1, bytes, 16, count_call, &calls));
    assert_null(TF_NewTensor(TF_STRING, NULL, 0, bytes, 16, count_call, &calls));
    assert_null(TF_NewTensor(TF_VARIANT, NULL, 0, bytes, 16, count_call, &calls));
    assert_int_equal(calls, 3);
    assert_null(TF_AllocateTensor(TF_FLOAT, (int64_t[]){5}, 1, 16));
    assert_null(TF_AllocateTensor(TF_FLOAT, (int64_t[]){-1}, 1, 16));
    assert_null(TF_AllocateTensor(TF_FLOAT, (int64_t[]){INT64_MAX, 4}, 2, 16));
    assert_null(TF_AllocateTensor(TF_FLOAT, NULL, 0, SIZE_MAX));
    assert_null(TF_AllocateTensor((TF_DataType)99, NULL, 0, 16));
}

static void spare_bytes_are_usable(void **state) {
    (void)state;
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, (int64_t[]){0}, 1, 1001);
    assert_int_equal(TF_TensorByteSize(tensor), 1001);
    assert_int_equal(TF_TensorElementCount(tensor), 0);
    memset(TF_TensorData(tensor), 1, 1001);
    assert_ptr_equal(TF_TensorMaybeMove(tensor), tensor);
    TF_DeleteTensor(tensor);
}

static void a_tensor_is_bitcast_onto_itself(void **state) {
    (void)state;
    TF_Status *status = TF_NewStatus();
    TF_Tensor *tensor = TF_AllocateTensor(TF_UINT64, (int64_t[]){2}, 1, 16);
    const void *data = TF_TensorData(tensor);
    TF_TensorBitcastFrom(tensor, TF_INT16, tensor, (int64_t[]){7}, 1, status);
    assert_int_equal(TF_GetCode(status), TF_INVALID_ARGUMENT);
    TF_TensorBitcastFrom(tensor, TF_INT16, tensor, (int64_t[]){2, 4}, 2, status);
    assert_int_equal(TF_GetCode(status), TF_OK);
    assert_int_equal(TF_TensorType(tensor), TF_INT16);
    TF_SetShape(tensor, (int64_t[]){8}, 1);
    assert_int_equal(TF_Dim(tensor, 0), 8);
    assert_ptr_equal(TF_TensorData(tensor), data);
    TF_DeleteTensor(tensor);
    TF_DeleteStatus(status);
}

static void a_shape_may_shrink_and_grow_back(void **state) {
    (void)state;
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, (int64_t[]){4}, 1, 24);
    const void *data = TF_TensorData(tensor);
    const int64_t sizes[] = {2, 0, 6, 4};
    for (int i = 0; i < 4; i++) {
        TF_SetShape(tensor, &sizes[i], 1);
        assert_int_equal(TF_TensorElementCount(tensor), sizes[i]);
        assert_int_equal(TF_TensorByteSize(tensor), 24);
        assert_ptr_equal(TF_TensorData(tensor), data);
    }
    TF_SetShape(tensor, (int64_t[]){7}, 1);
    assert_int_equal(TF_Dim(tensor, 0), 4);
    TF_DeleteTensor(tensor);
}

static void only_plain_types_have_sizes(void **state) {
    (void)state;
    assert_int_equal(TF_DataTypeSize(TF_COMPLEX128), 16);
    assert_int_equal(TF_DataTypeSize(TF_HALF), 2);
    assert_int_equal(TF_DataTypeSize(TF_STRING), 0);
    assert_int_equal(TF_DataTypeSize(TF_RESOURCE), 0);
}

static void a_string_grows_and_shrinks(void **state) {
    (void)state;
    TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, (int64_t[]){2}, 1, 2 * sizeof(TF_TString));
    TF_TString *strings = TF_TensorData(tensor);
    TF_StringInit(&strings[0]);
    TF_StringInit(&strings[1]);
    TF_StringAssignView(&strings[0], "twenty-two characters!", 22);
    assert_int_equal(TF_StringGetCapacity(&strings[0]), 0);
    TF_TString_GetMutableDataPointer(&strings[0])[0] = 'T';
    assert_int_equal(TF_StringGetType(&strings[0]), TF_TSTR_SMALL);
    TF_TString_AppendN(&strings[0], "?", 1);
    assert_int_equal(TF_StringGetType(&strings[0]), TF_TSTR_LARGE);
    TF_TString_Move(&strings[1], &strings[0]);
    assert_int_equal(TF_StringGetSize(&strings[0]), 0);
    assert_string_equal(TF_StringGetDataPointer(&strings[1]), "Twenty-two characters!?");
    TF_TString_Assign(&strings[0], &strings[1]);
    assert_string_equal(TF_TString_Resize(&strings[0], 3, '.'), "Twe");
    assert_string_equal(TF_TString_Resize(&strings[0], 5, '.'), "Twe..");
    TF_DeleteTensor(tensor);
}

static void a_buffer_holds_a_copy(void **state) {
    (void)state;
    char text[] = "abc";
    TF_Buffer *buffer = TF_NewBufferFromString(text, 3);
    text[0] = 'x';
    assert_int_equal(TF_GetBuffer(buffer).length, 3);
    assert_memory_equal(buffer->data, "abc", 3);
    TF_DeleteBuffer(buffer);
    TF_DeleteBuffer(NULL);
}

static void append_payload(const char *key, const char *value, void *seen) {
    TF_TString_AppendN(seen, key, strlen(key));
    TF_TString_AppendN(seen, value, strlen(value));
}

static void a_status_keeps_its_failure_until_reset(void **state) {
    (void)state;
    TF_Status *status = TF_NewStatus();
    TF_SetStatus(status, TF_ABORTED, "100%s");
    TF_SetPayload(status, "k", "1");
    TF_SetPayload(status, "k", "2");
    assert_int_equal(TF_GetCode(status), TF_ABORTED);
    assert_string_equal(TF_Message(status), "100%s");
    TF_TString seen = {0};
    TF_ForEachPayload(status, append_payload, &seen);
    TF_SetStatus(status, TF_OK, "ignored");
    TF_ForEachPayload(status, append_payload, &seen);
    assert_string_equal(TF_StringGetDataPointer(&seen), "k2");
    assert_string_equal(TF_Message(status), "");
    TF_SetStatusFromIOError(status, ENOENT, "model.pb");
    assert_int_equal(TF_GetCode(status), TF_NOT_FOUND);
    TF_DeleteStatus(status);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_aligned_buffer_is_shared),
        cmocka_unit_test(a_misaligned_buffer_is_copied),
        cmocka_unit_test(impossible_tensors_are_refused),
        cmocka_unit_test(spare_bytes_are_usable),
        cmocka_unit_test(a_tensor_is_bitcast_onto_itself),
        cmocka_unit_test(a_shape_may_shrink_and_grow_back),
        cmocka_unit_test(only_plain_types_have_sizes),
        cmocka_unit_test(a_string_grows_and_shrinks),
        cmocka_unit_test(a_buffer_holds_a_copy),
        cmocka_unit_test(a_status_keeps_its_failure_until_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
