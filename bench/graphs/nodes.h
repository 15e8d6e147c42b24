/* Builds graphs through TensorFlow's C API alone, so that any library can run them. A failure exits. */
#pragma once

#include "tensorflow/c/c_api.h"

#include <stdbool.h>

/* Sizes; the first zero ends them. */
typedef struct {
    int64_t dims[4];
} shape;

#define SHAPE(...) ((shape){{__VA_ARGS__}})

void check(const TF_Status *status);
/* Seeded values in [-scale, scale). */
TF_Tensor *noise(shape sizes, float scale);

/* For the nodes that are begun from now on. The text is borrowed. */
void use_device(const char *device);
/* Without a name, the node gets a new one. */
TF_OperationDescription *begin(TF_Graph *graph, const char *op, const char *name);
TF_Output finish(TF_OperationDescription *node);

/* Has the name "x". */
TF_Output placeholder(TF_Graph *graph, shape sizes);
TF_Output unary(TF_Graph *graph, const char *op, TF_Output x);
TF_Output binary(TF_Graph *graph, const char *op, TF_Output x, TF_Output y);
TF_Output cast(TF_Graph *graph, TF_Output x, TF_DataType type);
TF_Output sum_of(TF_Graph *graph, const TF_Output *terms, int count);

/* Takes the tensor. */
TF_Output constant(TF_Graph *graph, TF_Tensor *value);
TF_Output scalar(TF_Graph *graph, float value);
TF_Output integer(TF_Graph *graph, int32_t value);
TF_Output integers(TF_Graph *graph, const int32_t *values, int count);
/* A constant in [-1, 1) that differs from call to call. */
TF_Output any_number(TF_Graph *graph);

/* Adds the function `name`, which takes x to x times one number plus another. */
void add_function(TF_Graph *graph, const char *name, bool may_inline);
/* Does the same `count` times to x in a loop. */
TF_Output loop_over(TF_Graph *graph, TF_Output x, int32_t count);

/* A GraphDef, for the caller to delete. */
TF_Buffer *graph_def_of(TF_Graph *graph);
