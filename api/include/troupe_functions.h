/* Function runtimes: running a graph's functions on chosen devices, without a step. troupe.h includes this.
 */
#ifndef TROUPE_FUNCTIONS_H
#define TROUPE_FUNCTIONS_H

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs once, on any thread, perhaps before the call that was given it returns. It borrows the status. */
typedef void troupe_done(void *context, const TF_Status *status);

/* A runtime for each device, one with no device, and the one that routes among them. */
typedef struct troupe_runtime troupe_runtime;

/* Takes a copy of the graph's functions. `options` give the devices, or the cluster, and may be NULL. With
 * `pool_threads` above 0 the default pool is one of its own; else it is the process's. */
troupe_runtime *troupe_runtime_new(TF_Graph *library, const TF_SessionOptions *options, int pool_threads,
                                   TF_Status *status);
/* The same functions and options, with devices, state and handles of its own. */
troupe_runtime *troupe_runtime_clone(const troupe_runtime *runtime, TF_Status *status);
/* Cancels the calls and receives that are open, whose `done` may come a little later. Accepts NULL. */
void troupe_runtime_delete(troupe_runtime *runtime);
/* For the caller to delete. */
TF_DeviceList *troupe_runtime_devices(const troupe_runtime *runtime, TF_Status *status);

typedef uint64_t troupe_handle; /* never 0 */

/* `attrs` is NULL, or a NameAttrList whose attributes fill the function's `$T` placeholders. A NULL `device`
 * is the runtime with no device. The same name, attributes and device give the same handle, counted again. */
troupe_handle troupe_instantiate(troupe_runtime *runtime, const char *name, const TF_Buffer *attrs,
                                 const char *device, TF_Status *status);
/* The last release frees it. Calls that have begun go on. */
void troupe_release(troupe_runtime *runtime, troupe_handle handle, TF_Status *status);
/* The full name of its device, which lasts as long as the runtime, or "" for none. `local` may be NULL; else
 * it gets the handle that the device's own runtime knows the function by.
 */
const char *troupe_handle_device(troupe_runtime *runtime, troupe_handle handle, uint64_t *local,
                                 TF_Status *status);

/* Where a call takes its arguments from, and leaves its results. */
typedef struct {
    int argument_count;
    const TF_Tensor *(*argument)(void *context, int index);          /* before troupe_call returns */
    void (*set_result)(void *context, int index, TF_Tensor *result); /* takes it; before `done` */
    void *context;
} troupe_call_frame;

/* A program's own way to run work: it must call work(argument) once, on any thread. */
typedef void troupe_runner(void *context, void (*work)(void *), void *argument);

typedef struct {
    troupe_handle handle;
    /* Either these lists, of which the second must last until `done`, ... */
    TF_Tensor *const *arguments;
    int argument_count;
    TF_Tensor **results;
    int result_count;
    /* ... or a frame, which is copied. */
    const troupe_call_frame *frame;
    troupe_runner *runner; /* by default, the default pool */
    void *runner_context;
    void *reserved[4];
} troupe_function_call;

/* Returns without waiting. */
void troupe_call(troupe_runtime *runtime, const troupe_function_call *call, troupe_done *done, void *context);

/* A list of tensors from one of this process's devices to another. Sender and receiver name it alike. */
typedef struct {
    const char *source, *target; /* devices */
    const char *key_prefix;
    uint64_t incarnation; /* the source's */
} troupe_transfer;

/* Neither waits for the other. Lists with one name arrive in the order that they were sent. */
void troupe_send(troupe_runtime *runtime, const troupe_transfer *transfer, TF_Tensor *const *tensors,
                 int count, TF_Status *status);
/* `tensors` must last until `done`. */
void troupe_receive(troupe_runtime *runtime, const troupe_transfer *transfer, TF_Tensor **tensors, int count,
                    troupe_done *done, void *context);

#ifdef __cplusplus
}
#endif

#endif
