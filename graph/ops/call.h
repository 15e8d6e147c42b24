/* One run of one node: what an op's `run` is given, and what it may ask for.
 *
 * A `run` that fails just returns its status. The runtime names the node, and frees the outputs, the
 * scratch memory and the temporaries. */
#pragma once

#include "base/parallel.h"
#include "graph/ops/node.h"

/* Who runs a stage of an op. Only that actor's state is within its reach. */
typedef enum {
    TR_IN_EXECUTOR, /* inline; `resources` are the step's, and die with it */
    TR_ON_DEVICE,   /* the device that the first handle among the inputs names, else the node's */
    TR_ON_SESSION,  /* `resources` hold the session's tensor handles */
    TR_ON_FILES,    /* a thread that may block on the file system; no `resources`. With a `carry`, see
                       proto/input_log.h */
    TR_ON_ITERATOR, /* the actor of the pipeline in `carry` (see data/pipeline.h); no `resources` */
    TR_ON_GROUP,    /* the actor of the collective in `carry` (see collective/collective.h); no `resources` */
} tr_site;

typedef struct tr_call tr_call;
typedef tr_status *tr_stage_fn(tr_call *call);

/* Tried before the `run` of an op with one output and one or two inputs; with one, `y` is `x`. It returns the
 * output, or NULL to leave all to `run`, as it must for large tensors and for failures. `spare` is as in a
 * call. Returning a spare input takes over its reference. */
typedef tr_tensor *tr_shortcut_fn(const void *params, tr_tensor *x, tr_tensor *y, unsigned spare);

/* How a parked call waits. Both run on its device. */
typedef struct {
    /* The step was cancelled: forget the call, and put back what it took. */
    void (*withdraw)(tr_call *call);
    /* Completes "the node waits for ...". */
    void (*describe)(const tr_call *call, tr_text *text);
} tr_wait;

struct tr_call {
    const tr_node *node;
    const void *params;
    int input_count, output_count;
    tr_tensor *const *in; /* borrowed, and read-only */
    tr_tensor **out;      /* owned */
    uint32_t spare;       /* bit i: nothing needs input i after this call */
    tr_team team;
    struct tr_resources *resources;

    /* The op's own, kept from stage to stage and released with the call. */
    tr_object *carry;
    /* Optional: a handle, held by the call, that names the device for TR_ON_DEVICE in place of any input. */
    tr_tensor *place;

    /* The rest is for the functions below. */
    tr_stage_fn *next;
    tr_site next_site;
    const tr_wait *wait;
    struct tr_call_extra *extras;
    tr_call *next_finished;
    tr_status *outcome;
};

/* ---- Outputs ---- */

static inline tr_dtype tr_output_type(const tr_call *call, int output) {
    return call->node->output_types[output];
}

/* Makes call->out[output], of the node's type for it, with its numbers unset. */
tr_status *tr_make_output(tr_call *call, int output, const tr_shape *shape);
/* Makes call->out[output] an input's elements under another shape of the same count. */
tr_status *tr_reshape_output(tr_call *call, int output, const tr_tensor *input, const tr_shape *shape);

/* Whether the op may write over this input, and make it an output by retaining it. */
static inline bool tr_may_overwrite(const tr_call *call, int input) {
    return input < 32 && (call->spare >> input & 1) && tr_tensor_is_unique(call->in[input]);
}

/* Makes call->out[output] a writable tensor with an input's value: the input itself if it may. */
tr_status *tr_output_from_input(tr_call *call, int output, int input);

/* Runs the op's shape rule over the call's inputs: for ops that make their own outputs. `out` has room for
 * every output. */
tr_status *tr_call_shapes(const tr_call *call, tr_shape *out);

/* A `run` for ops whose output 0 is input 0, as it is or under the shape that the rule gives. Both want
 * TR_OP_CHECKS_ITSELF. */
tr_status *tr_run_identity(tr_call *call);
tr_status *tr_run_reshape(tr_call *call);
tr_shortcut_fn tr_identity_shortcut;

/* ---- Memory that lasts as long as the call. Not from inside a parallel loop. ---- */

/* `out` is the address of any pointer. Aligned like a tensor, and not zeroed. */
tr_status *tr_scratch(tr_call *call, int64_t count, size_t size, void *out);
tr_status *tr_scratch_zeros(tr_call *call, int64_t count, size_t size, void *out);
tr_status *tr_temporary(tr_call *call, tr_dtype dtype, const tr_shape *shape, tr_tensor **out);
/* Takes a reference, releases it with the call, and returns it. */
tr_tensor *tr_hold(tr_call *call, tr_tensor *tensor);
/* An input converted to `dtype`, as indices often are to int64; the input itself if it has that type. */
tr_status *tr_input_as(tr_call *call, int input, tr_dtype dtype, const tr_tensor **out);

/* Runs `run` with every input and output of type `narrow` replaced by one of type `wide`, so that one loop
 * serves several types. `run` finds outputs as the op's own would, and gives those that it makes itself
 * the wide type. */
tr_status *tr_run_widened(tr_call *call, tr_dtype narrow, tr_dtype wide, tr_stage_fn *run);

/* The failure for a type that the op has no loop for. */
TR_FAILURE tr_status *tr_unsupported_type(tr_dtype dtype);

/* ---- Effects. Each is the last thing that a stage does: `return tr_continue(...)`. ---- */

/* Goes on with `next` at another site. */
tr_status *tr_continue(tr_call *call, tr_site site, tr_stage_fn *next);
/* On a device only. The call stays open, without blocking anything, and the op keeps its address. */
tr_status *tr_park(tr_call *call, const tr_wait *wait);
/* Ends a parked call, from a stage of any other call on its device. Takes `status`. */
void tr_finish_parked(tr_call *parked, tr_status *status);

/* ---- For whoever runs calls ---- */

/* Frees all that the call holds but its inputs and outputs. */
void tr_call_clear(tr_call *call);
