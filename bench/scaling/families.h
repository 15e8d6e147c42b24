/* Graphs that come in any size. Each takes the float scalar "x" to one that is fetched. */
#pragma once

#include "bench/graphs/nodes.h"

typedef struct {
    const char *name;
    TF_Output (*build)(TF_Graph *graph, TF_Output x, int size);
    int size;        /* the larger of the two that are compared */
    bool has_init;   /* the target "init" runs first */
    bool many_steps; /* `size` steps wait at once, until the target "release" has run */
} family;

/* A zeroed one ends them. */
extern const family families[];
