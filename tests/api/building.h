/* Small graphs, built through the C API. Each test gets an empty graph and a status. */
#pragma once

#include "tensorflow/c/c_api.h"
#include "tests/support/check.h"

static TF_Graph *graph;
static TF_Status *status;

static inline int open_graph(void **state) {
    (void)state;
    graph = TF_NewGraph();
    status = TF_NewStatus();
    return 0;
}

static inline int close_graph(void **state) {
    (void)state;
    TF_DeleteGraph(graph);
    TF_DeleteStatus(status);
    return 0;
}

#define GRAPH_TEST(test) cmocka_unit_test_setup_teardown(test, open_graph, close_graph)

/* Then clears the status, which some of TensorFlow's calls leave as it is when they succeed. */
#define assert_code(code)                                                                                    \
    do {                                                                                                     \
        if (TF_GetCode(status) != (code)) fail_msg("code %d: %s", TF_GetCode(status), TF_Message(status));   \
        TF_SetStatus(status, TF_OK, "");                                                                     \
    } while (0)

static inline TF_Output finished(TF_OperationDescription *desc) {
    TF_Operation *oper = TF_FinishOperation(desc, status);
    assert_code(TF_OK);
    return (TF_Output){oper, 0};
}

/* A negative rank is an unknown one. */
static inline TF_Output placeholder(TF_Graph *in, const char *name, const int64_t *dims, int rank) {
    TF_OperationDescription *desc = TF_NewOperation(in, "Placeholder", name);
    TF_SetAttrType(desc, "dtype", TF_FLOAT);
    TF_SetAttrShape(desc, "shape", dims, rank);
    return finished(desc);
}

/* Takes the tensor. */
static inline TF_Output constant_of(TF_Graph *in, const char *name, TF_Tensor *value) {
    TF_OperationDescription *desc = TF_NewOperation(in, "Const", name);
    TF_SetAttrType(desc, "dtype", TF_TensorType(value));
    TF_SetAttrTensor(desc, "value", value, status);
    TF_DeleteTensor(value);
    return finished(desc);
}

static inline TF_Output constant(TF_Graph *in, const char *name, float value) {
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof value);
    *(float *)TF_TensorData(tensor) = value;
    return constant_of(in, name, tensor);
}

/* `b` is left out if its operation is NULL. */
static inline TF_OperationDescription *described(TF_Graph *in, const char *op, const char *name, TF_Output a,
                                                 TF_Output b) {
    TF_OperationDescription *desc = TF_NewOperation(in, op, name);
    TF_AddInput(desc, a);
    if (b.oper) TF_AddInput(desc, b);
    return desc;
}

static inline TF_Output binary(TF_Graph *in, const char *op, const char *name, TF_Output a, TF_Output b) {
    return finished(described(in, op, name, a, b));
}

static inline TF_Output unary(TF_Graph *in, const char *op, const char *name, TF_Output a) {
    return binary(in, op, name, a, (TF_Output){0});
}

/* Runs the test's graph for a float32 scalar. */
static inline float run_for(TF_Output output) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_Session *session = TF_NewSession(graph, options, status);
    TF_DeleteSessionOptions(options);
    assert_code(TF_OK);
    TF_Tensor *tensor = NULL;
    TF_SessionRun(session, NULL, NULL, NULL, 0, &output, &tensor, 1, NULL, 0, NULL, status);
    assert_code(TF_OK);
    const float value = *(float *)TF_TensorData(tensor);
    TF_DeleteTensor(tensor);
    TF_DeleteSession(session, status);
    return value;
}

static inline bool buffer_holds(const TF_Buffer *buffer, const char *text) {
    return memmem(buffer->data, buffer->length, text, strlen(text));
}
