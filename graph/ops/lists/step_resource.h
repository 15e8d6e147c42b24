/* Tensor arrays and stacks live among their step's resources, so none outlasts it. */
#pragma once

#include "graph/ops/op.h"
#include "graph/ops/resource.h"

/* Takes the reference to `resource`, gives it a name of its own, and makes output 0 its handle. */
static inline tr_status *tr_output_step_resource(tr_call *call, void *resource) {
    char *name = tr_format("%s#%" PRIu64, call->node->name, call->resources->serial++);
    call->out[0] = tr_handle_new(call->node->placed, "step", name);
    free(name);
    return tr_resource_add(call, call->out[0], resource);
}
