/* Graphs with next to no arithmetic, which show the cost of a step, a node, an iteration, a call and a hop.
 */
#include "bench/graphs/layers.h"
#include "bench/graphs/workloads.h"
#include "bench/probe.h"

static TF_Output one_op(TF_Graph *graph, TF_Output x) {
    return binary(graph, "AddV2", x, x);
}

static TF_Output chain(TF_Graph *graph, TF_Output x) {
    TF_Output y = x;
    for (int i = 0; i < 500; i++) y = binary(graph, "AddV2", binary(graph, "Mul", y, x), any_number(graph));
    return y;
}

static TF_Output fan(TF_Graph *graph, TF_Output x) {
    TF_Output branches[256];
    for (int i = 0; i < COUNT(branches); i++) branches[i] = binary(graph, "Maximum", x, any_number(graph));
    return sum_of(graph, branches, COUNT(branches));
}

static TF_Output loop(TF_Graph *graph, TF_Output x) {
    return loop_over(graph, x, 1000);
}

static TF_Output call_100_times(TF_Graph *graph, TF_Output x, bool may_inline) {
    add_function(graph, "Callee", may_inline);
    for (int i = 0; i < 100; i++) x = unary(graph, "Callee", x);
    return x;
}

static TF_Output calls(TF_Graph *graph, TF_Output x) {
    return call_100_times(graph, x, true);
}

static TF_Output kept_calls(TF_Graph *graph, TF_Output x) {
    return call_100_times(graph, x, false);
}

static TF_Output hops(TF_Graph *graph, TF_Output x) {
    TF_Output y = x;
    for (int i = 0; i < 100; i++) {
        use_device(i % 2 ? "/cpu:1" : "/cpu:0");
        y = binary(graph, "AddV2", binary(graph, "Mul", y, any_number(graph)), x);
    }
    return y;
}

static TF_Output small_network(TF_Graph *graph, TF_Output x) {
    x = unary(graph, "Relu", dense(graph, x, 32, 64));
    x = unary(graph, "Relu", dense(graph, x, 64, 64));
    return dense(graph, x, 64, 8);
}

/* A running sum is one thread's work, so only the branches can use the cores. */
static TF_Output branches(TF_Graph *graph, TF_Output x) {
    TF_Output sums[8];
    for (int i = 0; i < COUNT(sums); i++)
        sums[i] = binary(graph, "Cumsum", binary(graph, "Mul", x, any_number(graph)), integer(graph, 0));
    return sum_of(graph, sums, COUNT(sums));
}

const workload runtime_workloads[] = {
    {"one op", one_op, {{4}}},
    {"chain of 1000 ops", chain, {{4}}},
    {"fan of 256 ops", fan, {{4}}},
    {"loop of 1000 iterations", loop, {{4}}},
    {"100 calls", calls, {{4}}},
    {"100 calls, not inlined", kept_calls, {{4}}},
    {"100 hops between devices", hops, {{4}}},
    {"8 serial branches", branches, {{250000}}},
    {"small network, 4 clients", small_network, {{1, 32}}, .clients = 4},
    {0},
};
