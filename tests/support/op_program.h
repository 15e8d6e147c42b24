/* Builds an op case's program into a graph, and runs its steps. */
#pragma once

#include "tensorflow/c/c_api.h"

enum {
    MOST_OUTPUTS = 128
};

/* How much the placeholders tell of the tensors that they will be fed. */
typedef enum {
    DECLARE_SHAPES,
    DECLARE_RANKS,
    DECLARE_NOTHING,
} declaration;

typedef struct {
    TF_Status *status; /* of building or running the last line; any other failure fails the test */
    int count;
    TF_Tensor *outputs[MOST_OUTPUTS];
} outcome;

/* Also checks that the shapes which Troupe infers agree with the outputs'. */
outcome play_program(const char *text, declaration declared);
void free_outcome(outcome *played);

/* Whether the library under test is ours. */
bool library_is_troupe(void);
