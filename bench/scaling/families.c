#include "bench/scaling/families.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Those whose size is about their count of nodes ---- */

static TF_Output chain(TF_Graph *graph, TF_Output x, int size) {
    TF_Output y = x;
    for (int i = 0; i < size; i++) y = binary(graph, i % 2 ? "Sub" : "AddV2", y, x);
    return y;
}

static TF_Output chain_over_devices(TF_Graph *graph, TF_Output x, int size) {
    TF_Output y = x;
    for (int i = 0; i < size; i++) {
        use_device(i % 2 ? "/cpu:1" : "/cpu:0");
        y = binary(graph, i % 2 ? "Sub" : "AddV2", y, x);
    }
    return y;
}

static TF_Output wide(TF_Graph *graph, TF_Output x, int size) {
    const int count = size / 2;
    TF_Output *branches = calloc((size_t)count, sizeof *branches);
    for (int i = 0; i < count; i++) branches[i] = binary(graph, "Minimum", x, any_number(graph));
    const TF_Output y = sum_of(graph, branches, count);
    free(branches);
    return y;
}

static TF_Output layers(TF_Graph *graph, TF_Output x, int size) {
    TF_Output y = binary(graph, "Fill", integers(graph, (int32_t[]){1, 4}, 2), x);
    for (int i = 0; i < size / 5; i++) {
        y = binary(graph, "MatMul", y, constant(graph, noise(SHAPE(4, 4), 0.5F)));
        y = unary(graph, "Relu", binary(graph, "BiasAdd", y, constant(graph, noise(SHAPE(4), 1))));
    }
    return y;
}

static TF_Output new_variable(TF_Graph *graph, int number) {
    char name[32];
    snprintf(name, sizeof name, "variable%d", number);
    TF_OperationDescription *node = begin(graph, "VarHandleOp", name);
    TF_SetAttrType(node, "dtype", TF_FLOAT);
    TF_SetAttrShape(node, "shape", NULL, 0);
    TF_SetAttrString(node, "shared_name", name, strlen(name));
    return finish(node);
}

static TF_Output read_variable(TF_Graph *graph, TF_Output variable) {
    TF_OperationDescription *node = begin(graph, "ReadVariableOp", NULL);
    TF_AddInput(node, variable);
    TF_SetAttrType(node, "dtype", TF_FLOAT);
    return finish(node);
}

static TF_Output variables(TF_Graph *graph, TF_Output x, int size) {
    TF_OperationDescription *init = begin(graph, "NoOp", "init");
    TF_Output y = x;
    for (int i = 0; i < size / 5; i++) {
        const TF_Output variable = new_variable(graph, i);
        TF_AddControlInput(init, binary(graph, "AssignVariableOp", variable, any_number(graph)).oper);
        y = binary(graph, "AddV2", y, read_variable(graph, variable));
    }
    finish(init);
    return y;
}

static TF_Output conditionals(TF_Graph *graph, TF_Output x, int size) {
    TF_Output y = x;
    for (int i = 0; i < size / 5; i++) {
        TF_Operation *choice = binary(graph, "Switch", y, binary(graph, "Less", y, x)).oper;
        const TF_Output branches[] = {unary(graph, "Neg", (TF_Output){choice, 0}),
                                      unary(graph, "Abs", (TF_Output){choice, 1})};
        TF_OperationDescription *merge = begin(graph, "Merge", NULL);
        TF_AddInputList(merge, branches, 2);
        y = finish(merge);
    }
    return y;
}

static TF_Output loops(TF_Graph *graph, TF_Output x, int size) {
    enum {
        NODES_A_LOOP = 20
    };
    for (int i = 0; i < size / NODES_A_LOOP; i++) x = loop_over(graph, x, 2);
    return x;
}

/* ---- The others ---- */

static TF_Output call_each_once(TF_Graph *graph, TF_Output x, int size, bool may_inline) {
    for (int i = 0; i < size; i++) {
        char name[32];
        snprintf(name, sizeof name, "Function%d", i);
        add_function(graph, name, may_inline);
        x = unary(graph, name, x);
    }
    return x;
}

static TF_Output functions(TF_Graph *graph, TF_Output x, int size) {
    return call_each_once(graph, x, size, true);
}

static TF_Output kept_functions(TF_Graph *graph, TF_Output x, int size) {
    return call_each_once(graph, x, size, false);
}

static TF_Output live_steps(TF_Graph *graph, TF_Output x, int size) {
    static const TF_DataType element = TF_FLOAT;
    TF_OperationDescription *node = begin(graph, "FIFOQueueV2", NULL);
    TF_SetAttrTypeList(node, "component_types", &element, 1);
    TF_SetAttrShapeList(node, "shapes", (const int64_t *[]){NULL}, (int[]){0}, 1);
    const TF_Output queue = finish(node), one_for_each = constant(graph, noise(SHAPE(size), 1));

    node = begin(graph, "QueueEnqueueManyV2", "release");
    TF_AddInput(node, queue);
    TF_AddInputList(node, &one_for_each, 1);
    finish(node);

    node = begin(graph, "QueueDequeueV2", NULL);
    TF_AddInput(node, queue);
    TF_SetAttrTypeList(node, "component_types", &element, 1);
    return binary(graph, "Mul", finish(node), x);
}

const family families[] = {
    {"nodes in a chain", chain, 100000},
    {"nodes in a chain over two devices", chain_over_devices, 100000},
    {"nodes side by side", wide, 100000},
    {"nodes of dense layers", layers, 100000},
    {"nodes of variables", variables, 100000, .has_init = true},
    {"nodes of conditionals", conditionals, 100000},
    {"nodes of loops", loops, 100000},
    {"functions", functions, 10000},
    {"functions, not inlined", kept_functions, 10000},
    {"live steps", live_steps, 1000, .many_steps = true},
    {0},
};
