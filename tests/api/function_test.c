/* Functions and loops that a program builds. */
#include "tests/api/building.h"
#include "tests/support/op_program.h"

/* f(X, x) = op(X, x), whose arguments' names both come to "x". */
static TF_Function *function_of(const char *name, const char *op) {
    TF_Graph *body = TF_NewGraph();
    const TF_Output inputs[] = {placeholder(body, "X", NULL, -1), placeholder(body, "x", NULL, -1)};
    const TF_Output output = binary(body, op, "result", inputs[0], inputs[1]);
    TF_Function *function =
        TF_GraphToFunction(body, name, 0, -1, NULL, 2, inputs, 1, &output, NULL, NULL, "a sample", status);
    assert_code(TF_OK);
    TF_DeleteGraph(body);
    return function;
}

static void a_function_is_called_by_its_name(void **state) {
    (void)state;
    TF_Function *made = function_of("Difference", "Sub"), *different = function_of("Difference", "Mul");
    TF_FunctionSetAttrValueProto(made, "_noinline", "\x28\x01", 2, status);
    TF_Buffer *definition = TF_NewBuffer(), *value = TF_NewBuffer();
    TF_FunctionToFunctionDef(made, definition, status);
    assert_true(buffer_holds(definition, "a sample"));
    TF_Function *copy = TF_FunctionImportFunctionDef(definition->data, definition->length, status),
                *kept = NULL;
    TF_GraphCopyFunction(graph, copy, NULL, status);
    TF_GraphCopyFunction(graph, made, NULL, status);
    assert_code(TF_OK);
    TF_GraphCopyFunction(graph, different, NULL, status);
    assert_code(TF_INVALID_ARGUMENT);
    assert_int_equal(TF_GraphNumFunctions(graph), 1);
    assert_int_equal(TF_GraphGetFunctions(graph, &kept, 1, status), 1);
    assert_string_equal(TF_FunctionName(kept), "Difference");
    TF_FunctionGetAttrValueProto(kept, "_noinline", value, status);
    assert_memory_equal(value->data, "\x28\x01", 2);
    TF_Function *functions[] = {made, different, copy, kept};
    for (int i = 0; i < 4; i++) TF_DeleteFunction(functions[i]);
    TF_DeleteBuffer(definition);
    TF_DeleteBuffer(value);
    assert_true(
        run_for(binary(graph, "Difference", "call", constant(graph, "a", 7), constant(graph, "b", 2))) == 5);
}

static void a_body_must_be_closed(void **state) {
    (void)state;
    const TF_Output x = constant(graph, "x", 1),
                    y = binary(graph, "Mul", "y", x, constant(graph, "outside", 2));
    const TF_Operation *body = y.oper;
    assert_null(TF_GraphToFunction(graph, "F", 0, 1, &body, 1, &x, 1, &y, NULL, NULL, NULL, status));
    assert_code(TF_INVALID_ARGUMENT);
    assert_null(
        TF_GraphToFunction(graph, "F", 0, -1, NULL, 2, (TF_Output[]){x, x}, 1, &y, NULL, NULL, NULL, status));
    assert_code(TF_INVALID_ARGUMENT);
    assert_null(TF_FunctionImportFunctionDef("\n\x7f", 2, status));
    assert_code(TF_INVALID_ARGUMENT);
}

/* Starts `while (variable 0 < limit)`. */
static TF_WhileParams loop_below(TF_Graph *in, TF_Output *variables, int count, float limit) {
    TF_WhileParams loop = TF_NewWhile(in, variables, count, status);
    assert_code(TF_OK);
    loop.cond_output = binary(loop.cond_graph, "Less", "less", loop.cond_inputs[0],
                              constant(loop.cond_graph, "limit", limit));
    loop.name = "loop";
    return loop;
}

static void a_loop_runs(void **state) {
    (void)state;
    TF_Output start = constant(graph, "x", 2), end;
    const TF_WhileParams loop = loop_below(graph, &start, 1, 100);
    loop.body_outputs[0] = unary(loop.body_graph, "Square", "square", loop.body_inputs[0]);
    TF_FinishWhile(&loop, status, &end);
    assert_code(TF_OK);
    assert_true(run_for(end) == 256);
}

static void loops_nest(void **state) {
    (void)state;
    TF_Output start[] = {constant(graph, "i", 0), constant(graph, "total", 0)}, end[2], power;
    TF_WhileParams outer = loop_below(graph, start, 2, 3);
    const TF_Output one = constant(outer.body_graph, "one", 1);
    outer.body_outputs[0] = binary(outer.body_graph, "AddV2", "next", outer.body_inputs[0], one);
    TF_WhileParams inner = loop_below(outer.body_graph, outer.body_outputs, 1, 5);
    inner.name = "inner";
    inner.body_outputs[0] =
        binary(inner.body_graph, "AddV2", "twice", inner.body_inputs[0], inner.body_inputs[0]);
    TF_FinishWhile(&inner, status, &power);
    assert_code(TF_OK);
    outer.body_outputs[1] = binary(outer.body_graph, "AddV2", "sum", outer.body_inputs[1], power);
    TF_FinishWhile(&outer, status, end);
    assert_code(TF_OK);
    assert_true(run_for(end[1]) == 8 + 8 + 6);
}

static void expect_loop_in_scope(TF_Output start, const char *exit_name) {
    TF_Output end;
    const TF_WhileParams loop = loop_below(graph, &start, 1, 100);
    loop.body_outputs[0] = unary(loop.body_graph, "Square", "square", loop.body_inputs[0]);
    TF_FinishWhile(&loop, status, &end);
    assert_code(TF_OK);
    assert_string_equal(TF_OperationName(end.oper), exit_name);
}

static void loops_of_one_name_get_the_first_free_scopes(void **state) {
    (void)state;
    const TF_Output start = constant(graph, "x", 2);
    expect_loop_in_scope(start, "loop/Exit");
    expect_loop_in_scope(start, "loop_1/Exit");
    constant(graph, "loop_3/taken", 0);
    expect_loop_in_scope(start, "loop_2/Exit");
    expect_loop_in_scope(start, "loop_4/Exit");
}

static void an_unfinished_loop_is_refused(void **state) {
    (void)state;
    TF_Output x = constant(graph, "x", 0), end;
    const TF_WhileParams without_body = loop_below(graph, &x, 1, 3), aborted = loop_below(graph, &x, 1, 3);
    TF_FinishWhile(&without_body, status, &end);
    assert_code(TF_INVALID_ARGUMENT);
    TF_AbortWhile(&aborted);
    assert_int_equal(TF_OperationOutputNumConsumers(x), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(a_function_is_called_by_its_name),
        GRAPH_TEST(a_body_must_be_closed),
        GRAPH_TEST(a_loop_runs),
        GRAPH_TEST(an_unfinished_loop_is_refused),
    };
    /* TensorFlow cannot run these. */
    const struct CMUnitTest our_tests[] = {GRAPH_TEST(loops_nest),
                                           GRAPH_TEST(loops_of_one_name_get_the_first_free_scopes)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           (library_is_troupe() ? cmocka_run_group_tests(our_tests, NULL, NULL) : 0);
}
