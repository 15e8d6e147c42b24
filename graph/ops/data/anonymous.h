/* Seed generators and caches that a program makes, for datasets to share as their state. The handles are
 * counted, so a deleter is an empty variant, and deleting does nothing. */
#pragma once

#include "graph/ops/data/dataset.h"
#include "graph/ops/resource.h"

/* Takes the reference, and makes the outputs: a handle and a deleter. */
static inline tr_status *tr_output_anonymous(tr_call *call, tr_object *resource) {
    call->out[0] = tr_handle_owning(call->node->placed, resource);
    return tr_make_output(call, 1, &TR_SCALAR);
}

/* Makes one the dataset's state, if its last input is a handle to one of that class. */
static inline bool tr_adopt_anonymous(tr_dataset *self, const tr_class *class) {
    const tr_tensor *last = self->inputs->items[self->inputs->count - 1];
    const bool is_resource = last->dtype == TR_RESOURCE && last->count == 1;
    const tr_handle *handle = is_resource ? tr_object_as(tr_object_at(last, 0), &tr_handle_class) : NULL;
    self->state = tr_object_retain(handle ? tr_object_as(handle->owned, class) : NULL);
    return self->state;
}

static inline tr_status *tr_run_anonymous_deletion(tr_call *call) {
    const tr_handle *handle = NULL;
    return tr_handle_in(call->in[0], &handle);
}

/* Parts of declarations. */
#define TR_MAKES_ANONYMOUS(run_fn)                                                                           \
    .outputs = "handle: resource; deleter: variant",                                                         \
    .flags = TR_OP_STATEFUL | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .shape = tr_shape_of_scalars,      \
    .run = run_fn
#define TR_DELETES_ANONYMOUS                                                                                 \
    .inputs = "handle: resource; deleter: variant", .flags = TR_OP_HAS_EFFECTS,                              \
    .run = tr_run_anonymous_deletion
