/* A program's own ops and kernels. troupe.h includes this. */
#ifndef TROUPE_KERNEL_H
#define TROUPE_KERNEL_H

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const TF_Tensor *const *inputs; /* borrowed, and read-only */
    int input_count;
    TF_Tensor **outputs; /* the kernel sets each to a new tensor, which it gives away */
    int output_count;
    int threads; /* how many the kernel may keep busy */
} troupe_invocation;

/* A kernel may block: only its own step, and the thread that it is on, wait for it. */
typedef struct {
    /* May run on several threads at once. `status` comes as TF_OK. */
    void (*run)(void *state, const troupe_invocation *call, TF_Status *status);
    /* Optional, once for each node of each plan. It may read the node's name, types and attributes, and
     * returns the `state`. Without it, the state is `context`. */
    void *(*create)(void *context, TF_Operation *node, TF_Status *status);
    void (*destroy)(void *state); /* optional; for what `create` returned */
    void *context;
    void *reserved[4];
} troupe_kernel;

/* The parts of a signature are separated by "; ", and NULL is none:
 *     .inputs = "x: T; axes: int32", .outputs = "y: T", .attrs = "T: {float, double}; scale: float = 1.0" */
typedef struct {
    const char *name; /* in CamelCase */
    const char *inputs, *outputs, *attrs;
    int stateful; /* its results depend on more than its inputs, or it changes something */
    troupe_kernel kernel;
    void *reserved[4];
} troupe_op;

/* Copies the op. Graphs can use it from then on, for the life of the process. */
void troupe_register_op(const troupe_op *op, TF_Status *status);

/* Asked first for each node that has a kernel. It returns one to use instead, which is copied, or NULL. */
typedef const troupe_kernel *troupe_kernel_creator(void *context, TF_Operation *node);

/* For the sessions that are opened with these options. */
void troupe_set_kernel_creator(TF_SessionOptions *options, troupe_kernel_creator *creator, void *context);

#ifdef __cplusplus
}
#endif

#endif
