/* Op tests are tables of cases, run through the C ABI alone, so that real TensorFlow can take them too.
 *
 *     static const op_case cases[] = {
 *         {"LeakyRelu(float[2] -2 3) alpha=0.5", "float[2] -1 3"},
 *         {"Unpack(int32[2] 7 8) num=2", "int32[] 7; int32[] 8"},
 *         {"ConcatV2({bool[1] 1, bool[1] 0}, int32[] 0)", "bool[2] 1 0"},
 *         {"Reshape(string[2] 'a' 'b\\x00', int32[1] 3)", .error = TF_INVALID_ARGUMENT},
 *         {"v = VarHandleOp() dtype=float shape=<2> shared_name='v'\n"
 *          "AssignVariableOp(v, float[2] 1 2)\n"
 *          "ReadVariableOp(v) dtype=float", "float[2] 1 2"},
 *     };
 *     OP_TESTS(cases)
 *
 * A program is lines of `[name =] Op(inputs) attr=value ...`. A line without a name is run, as a step of
 * its own, in order, and `want` holds the outputs of the last. A named one is run by the steps that use it.
 *
 * An input is a tensor, `name`, `name:N`, `^name`, or a list of inputs in braces. Tensors are fed, so that
 * no constant folding hides the kernel; after `const` one is a Const node.
 *
 * A tensor is `dtype[sizes]` and its elements: numbers (`nan`, `-inf`, `1+2i`) or quoted strings with C
 * escapes. One element fills the tensor; `iota` is 0, 1, 2...; `noise` is values in [-1, 1), or a
 * hundred times that for integers, and the nth such tensor of every program has the same seed. In
 * `want`, `?` for the elements checks only type and shape. `{tmp}` in a string is a folder of the case's.
 *
 * An attribute is an int, a float (with '.' or 'e'), true or false, a quoted string, a dtype, a shape
 * (`<2,?>`, `<>`, `<...>`), a list of one of these in brackets, or a tensor. Types and counts that the
 * inputs tell are inferred.
 *
 * Troupe plays a case that succeeds three times, knowing the fed shapes, only their ranks, and nothing. The
 * shapes that it infers must agree with the outputs each time. */
#pragma once

#include "tensorflow/c/c_api.h"

#include <stddef.h>

typedef struct {
    const char *program;
    const char *want;    /* tensors, separated by ';' */
    TF_Code error;       /* instead, the code that building or running the last line gives */
    double tolerance;    /* relative plus absolute; 0 is the dtype's usual one */
    const char *same_as; /* instead, another program, whose outputs this one's must match */
    const char *differs; /* why real TensorFlow does otherwise: it is spared the case, and says so */
} op_case;

/* The commonest failure. */
#define REFUSED .error = TF_INVALID_ARGUMENT

/* Each case is a cmocka test. Returns the number that failed. */
int run_op_cases(const char *group, const op_case *cases, size_t count);

/* For tests that check a property or compare with a calculation of their own: runs a program, fails the
 * test if that fails, and returns the count of outputs, which the caller deletes. */
int run_op_program(const char *program, TF_Tensor **outputs, int most);

#define OP_TESTS(cases)                                                                                      \
    int main(void) {                                                                                         \
        return run_op_cases(__FILE__, cases, sizeof(cases) / sizeof(cases)[0]);                              \
    }
