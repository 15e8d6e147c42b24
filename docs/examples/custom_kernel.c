/* Registers an op, builds a graph with it, and starts a step without waiting for it. */
#include "example.h"

#include <semaphore.h>

static void cube(void *state, const troupe_invocation *call, TF_Status *status) {
    (void)state;
    if (TF_NumDims(call->inputs[0]) != 0) {
        TF_SetStatus(status, TF_INVALID_ARGUMENT, "x must be a scalar");
        return;
    }
    const float x = *(const float *)TF_TensorData(call->inputs[0]);
    call->outputs[0] = scalar(x * x * x);
}

static void done(void *finished, const TF_Status *status) {
    check(status);
    sem_post(finished);
}

int main(void) {
    TF_Status *status = TF_NewStatus();
    troupe_register_op(
        &(troupe_op){.name = "Cube", .inputs = "x: float", .outputs = "y: float", .kernel.run = cube},
        status);
    check(status);

    troupe_model *model = troupe_open(NULL, status);
    check(status);
    TF_OperationDescription *node = TF_NewOperation(troupe_graph(model), "Placeholder", "x");
    TF_SetAttrType(node, "dtype", TF_FLOAT);
    const TF_Output x = {TF_FinishOperation(node, status), 0};
    check(status);
    node = TF_NewOperation(troupe_graph(model), "Cube", "y");
    TF_AddInput(node, x);
    TF_FinishOperation(node, status);
    check(status);

    sem_t finished;
    sem_init(&finished, 0, 0);
    troupe_value in = {"x", scalar(3)}, out = {"y", NULL};
    troupe_start(model, &(troupe_step){.feeds = &in, .feed_count = 1, .fetches = &out, .fetch_count = 1},
                 done, &finished);
    sem_wait(&finished);
    printf("%g cubed is %g\n", value_of(in.tensor), value_of(out.tensor));

    troupe_close(model);
    TF_DeleteStatus(status);
    return 0;
}
