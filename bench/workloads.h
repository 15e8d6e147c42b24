/* What the benchmark times: graphs built through TensorFlow's C API alone, so that any library can run them.
 */
#pragma once

#include "tensorflow/c/c_api.h"

typedef struct {
    const char *name;
    /* Returns what to fetch, given the placeholder that is fed. */
    TF_Output (*build)(TF_Graph *graph, TF_Output x);
    int64_t dims[4]; /* of the feed; zeros end it */
    int clients;     /* threads that run it at once; 0 is one */
    double flops;    /* of a step, where that is the point */
} workload;

extern const workload workloads[];
extern const int workload_count;

/* Exits if the status is a failure. */
void check(const TF_Status *status);
/* Seeded values in [-scale, scale). */
TF_Tensor *noise(const int64_t dims[4], float scale);
TF_Output add_placeholder(TF_Graph *graph);
