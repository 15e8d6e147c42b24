/* The ops of tf.random.Generator, whose stream is in a variable: two words of counter, then the key. An op's
 * `variant` is the number of inputs before its sampler's. */
#include "graph/ops/random/sampler.h"
#include "graph/ops/variables/variable.h"

enum {
    STATE_WORDS = 3
};

/* On the variable's device. Gives the stream as it was. */
static tr_status *advance(tr_call *call, uint64_t blocks, tr_philox *out) {
    tr_tensor *state = NULL;
    if (call->node->op->variant > 1) TR_TRY(tr_expect_philox(call->in[1]));
    TR_TRY(tr_variable_to_change(call, 0, TR_INT64, &state));
    if (state->shape.rank != 1 || state->count < STATE_WORDS)
        return tr_invalid("the state must be a vector of at least %d, but has shape %s", STATE_WORDS,
                          tr_shape_text(&state->shape).text);
    uint64_t *words = state->data;
    tr_philox next = *out = (tr_philox){.low = words[0], .high = words[1], .key = words[2]};
    tr_philox_skip(&next, blocks);
    words[0] = next.low;
    words[1] = next.high;
    return NULL;
}

static tr_status *skip_shape(tr_shapes *shapes) {
    if (shapes->output_count) shapes->out[0] = TR_SHAPE(STATE_WORDS);
    return tr_expect_rank(shapes->in[2], 0, "delta");
}

static tr_status *skip_run(tr_call *call) {
    tr_philox stream;
    TR_TRY(advance(call, (uint64_t)tr_int_at(call->in[2], 0) * TR_BLOCKS_PER_VALUE, &stream));
    if (call->output_count)
        tr_copy_elements(TR_UINT64, call->out[0]->data, (uint64_t[]){stream.low, stream.high, stream.key},
                         STATE_WORDS);
    return NULL;
}

static tr_status *generated_shape(tr_shapes *shapes) {
    const int own = shapes->node->op->variant;
    tr_shapes rest = *shapes;
    rest.input_count -= own;
    rest.in += own;
    rest.values += own;
    if (rest.hints) rest.hints += own;
    return tr_sampler_of(shapes->node)->shape(&rest);
}

static tr_status *generate(tr_call *call) {
    tr_philox stream;
    TR_TRY(advance(call, tr_sampler_of(call->node)->blocks(call), &stream));
    return tr_draw_in_executor(call, stream);
}

#define CHANGES_STATE(rule, function, own_inputs)                                                            \
    .flags = TR_OP_HAS_EFFECTS | TR_OP_TAKES_ANY_RANK, .site = TR_ON_DEVICE, .shape = (rule),                \
    .run = (function), .variant = (own_inputs)
#define DRAWS(sampler) CHANGES_STATE(generated_shape, generate, 2), .detail = &(sampler)
#define INPUTS "resource: resource; algorithm: int64; shape: shape_dtype"
#define SHAPE_TYPE "; shape_dtype: {int32, int64} = int64"
#define REALS "output: dtype", "dtype: {half, bfloat16, float, double} = float" SHAPE_TYPE
#define INTEGERS(usual) "output: dtype", "dtype: {int32, int64, uint32, uint64} = " usual SHAPE_TYPE

static const tr_op ops[] = {
    {"RngReadAndSkip", "resource: resource; alg: int32; delta: uint64", "value: int64",
     CHANGES_STATE(skip_shape, skip_run, 2)},
    {"RngSkip", "resource: resource; algorithm: int64; delta: int64", CHANGES_STATE(skip_shape, skip_run, 2)},
    {"StatefulStandardNormal", "resource: resource; shape: shape_dtype", REALS,
     CHANGES_STATE(generated_shape, generate, 1), .detail = &tr_normal_sampler},
    {"StatefulStandardNormalV2", INPUTS, REALS, DRAWS(tr_normal_sampler)},
    {"StatefulTruncatedNormal", INPUTS, REALS, DRAWS(tr_truncated_normal_sampler)},
    {"StatefulUniform", INPUTS, REALS, DRAWS(tr_uniform_sampler)},
    {"StatefulUniformFullInt", INPUTS, INTEGERS("uint64"), DRAWS(tr_full_int_sampler)},
    {"StatefulUniformInt", INPUTS "; minval: dtype; maxval: dtype", INTEGERS("int64"),
     DRAWS(tr_bounded_int_sampler)},
    {"StatefulRandomBinomial", "resource: resource; algorithm: int64; shape: S; counts: T; probs: T",
     "output: dtype", "S: {int32, int64}; T: " TR_COUNT_TYPES " = double; dtype: " TR_COUNT_TYPES " = int64",
     DRAWS(tr_binomial_sampler)},
};
TR_REGISTER_OPS(ops);
