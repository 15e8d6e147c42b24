/* The graphs whose steps are timed. */
#pragma once

#include "bench/graphs/nodes.h"

typedef struct {
    const char *name;
    /* Returns what to fetch, given the placeholder that is fed. A lone kernel has none. */
    TF_Output (*build)(TF_Graph *graph, TF_Output x);
    shape feed;
    int clients; /* threads that run it at once; 0 is one */
    struct {
        const char *op;
        shape weights; /* constant; with none, the feed is both operands */
        int stride;
    } kernel;
} workload;

/* A zeroed one ends each. */
extern const workload runtime_workloads[], kernel_workloads[], op_workloads[], model_workloads[];

TF_Output build_kernel(TF_Graph *graph, TF_Output x, const workload *load);
/* The multiplications and additions in a step of a lone kernel, if it were done the direct way. */
double operations_of(const workload *load);
