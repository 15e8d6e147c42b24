/* CTCLoss: the forward-backward algorithm over logits [time, batch, classes]. The last class is the blank. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/nn/common.h"

#include <math.h>

typedef struct {
    bool collapses_labels, merges_repeats, ignores_long_labels;
} ctc_options;

static tr_status *loss_prepare(const tr_node *node, void *params) {
    *(ctc_options *)params = (ctc_options){tr_attr_bool(node, "preprocess_collapse_repeated"),
                                           tr_attr_bool(node, "ctc_merge_repeated"),
                                           tr_attr_bool(node, "ignore_longer_outputs_than_inputs")};
    return NULL;
}

static tr_status *loss_shape(tr_shapes *shapes) {
    int64_t batch = tr_size_at(shapes->in[0], 1), labels = tr_size_at(shapes->in[1], 0);
    TR_TRY(tr_expect_rank(shapes->in[0], 3, "inputs"));
    TR_TRY(tr_expect_shape(shapes->in[1], &TR_SHAPE(labels, 2), "labels_indices"));
    TR_TRY(tr_expect_vector(shapes->in[2], &labels, "labels_values"));
    TR_TRY(tr_expect_vector(shapes->in[3], &batch, "sequence_length"));
    shapes->out[0] = TR_SHAPE(batch);
    shapes->out[1] = *shapes->in[0];
    return NULL;
}

typedef struct {
    const int32_t *labels;
    int64_t label_count, steps;
    int64_t room; /* where its part of the scratch memory starts */
} example;

typedef struct {
    const tr_call *call;
    example *examples;
    double *room;
    int64_t batch, classes;
} batch_job;

static double log_add(double a, double b) {
    const double larger = a > b ? a : b, smaller = a > b ? b : a;
    return smaller == -INFINITY ? larger : larger + log1p(exp(smaller - larger));
}

/* A path's states are the labels, with blanks before, between and after them. */
static int64_t class_of(const batch_job *job, const example *self, int64_t state) {
    return state % 2 ? self->labels[state / 2] : job->classes - 1;
}

/* Sums the logarithms in `row` over the states that lead to this one; or with a `way` of 1, that it leads to.
 */
static double neighbours(const batch_job *job, const example *self, const double *row, int64_t state,
                         int way) {
    const bool merges = ((const ctc_options *)job->call->params)->merges_repeats;
    const int64_t next = state + way, skip = next + way, last = 2 * self->label_count;
    double sum = merges || state % 2 == 0 ? row[state] : -INFINITY;
    if (next >= 0 && next <= last) sum = log_add(sum, row[next]);
    if (state % 2 && skip >= 0 && skip <= last &&
        !(merges && class_of(job, self, skip) == class_of(job, self, state)))
        sum = log_add(sum, row[skip]);
    return sum;
}

/* Writes the softmax, and returns the logarithm of its divisor. */
static double normalise(const double *logits, int64_t classes, double *out) {
    double largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < classes; i++) largest = logits[i] > largest ? logits[i] : largest;
    for (int64_t i = 0; i < classes; i++) total += out[i] = exp(logits[i] - largest);
    for (int64_t i = 0; i < classes; i++) out[i] /= total;
    return largest + log(total);
}

/* Returns the loss. If no path spells the labels, that is infinite and the gradient is the softmax. */
static double differentiate(const batch_job *job, const example *self, const double *logits,
                            double *gradient) {
    const int64_t states = 2 * self->label_count + 1, stride = job->batch * job->classes;
    double *forward = job->room + self->room, *backward = forward + self->steps * states,
           *later = backward + states;
    double log_divisor = 0;
    for (int64_t step = 0; step < self->steps; step++) {
        double *row = forward + step * states;
        log_divisor += normalise(logits + step * stride, job->classes, gradient + step * stride);
        for (int64_t state = 0; state < states; state++)
            row[state] = logits[step * stride + class_of(job, self, state)] +
                         (step        ? neighbours(job, self, row - states, state, -1)
                          : state < 2 ? 0
                                      : -INFINITY);
    }
    const double total = log_add(backward[-1], states > 1 ? backward[-2] : -INFINITY);
    for (int64_t step = self->steps - 1; step >= 0 && total > -INFINITY; step--) {
        for (int64_t state = 0; state < states; state++) {
            const int64_t at = step * stride + class_of(job, self, state);
            const double rest = step + 1 < self->steps ? neighbours(job, self, later, state, 1)
                                : state >= states - 2  ? 0
                                                       : -INFINITY;
            gradient[at] -= exp(forward[step * states + state] + rest - total);
            backward[state] = rest + logits[at];
        }
        tr_copy_elements(TR_DOUBLE, later, backward, states);
    }
    return log_divisor - total;
}

static void differentiate_examples(void *context, int64_t begin, int64_t end) {
    const batch_job *job = context;
    for (int64_t i = begin; i < end; i++)
        if (job->examples[i].steps > 0)
            ((double *)job->call->out[0]->data)[i] =
                differentiate(job, &job->examples[i], tr_tensor_at(job->call->in[0], i * job->classes),
                              tr_tensor_at(job->call->out[1], i * job->classes));
}

/* A label that is no class but the blank ends its example's. */
static tr_status *read_labels(tr_call *call, const batch_job *job) {
    const int64_t *indices = call->in[1]->data;
    const int32_t *values = call->in[2]->data;
    int32_t *kept = NULL;
    TR_TRY(tr_scratch(call, call->in[2]->count, sizeof *kept, &kept));
    for (int64_t i = 0; i < call->in[2]->count; i++) {
        const int64_t *at = indices + 2 * i;
        const bool follows = i > 0 && at[0] == at[-2];
        if (at[0] < 0 || at[0] >= job->batch || at[1] < 0 ||
            (follows ? at[1] <= at[-1] : i > 0 && at[0] < at[-2]))
            return tr_invalid("label %" PRId64 " has an index that is out of range or out of order", i);
        example *self = &job->examples[at[0]];
        if (!follows) self->labels = kept;
        if (values[i] >= job->classes - 1) continue;
        if (values[i] < 0 || (follows && values[i - 1] >= job->classes - 1))
            return tr_invalid("label %" PRId64 " is negative, or follows a blank", i);
        if (follows && values[i] == values[i - 1] && ((const ctc_options *)call->params)->collapses_labels)
            continue;
        *kept++ = values[i];
        self->label_count++;
    }
    return NULL;
}

static tr_status *loss_doubles(tr_call *call) {
    const int64_t *dims = call->in[0]->shape.dims;
    batch_job job = {call, .batch = dims[1], .classes = dims[2]};
    int64_t room = 0;
    if (call->in[0]->count == 0) return tr_invalid("inputs needs steps, examples and classes");
    TR_TRY(tr_scratch_zeros(call, job.batch, sizeof *job.examples, &job.examples));
    TR_TRY(read_labels(call, &job));
    for (int64_t i = 0; i < job.batch; i++) {
        example *self = &job.examples[i];
        self->steps = tr_int_at(call->in[3], i);
        if (self->steps < 0 || self->steps > dims[0])
            return tr_invalid("sequence %" PRId64 " has %" PRId64 " steps of %" PRId64, i, self->steps,
                              dims[0]);
        if (self->label_count > self->steps) {
            if (!((const ctc_options *)call->params)->ignores_long_labels)
                return tr_invalid("sequence %" PRId64 " has more labels than steps", i);
            self->steps = 0;
        }
        self->room = room;
        room += (self->steps + 2) * (2 * self->label_count + 1);
    }
    TR_TRY(tr_scratch(call, room, sizeof *job.room, &job.room));
    for (int i = 0; i < 2; i++) tr_zero_elements(TR_DOUBLE, call->out[i]->data, call->out[i]->count);
    tr_parallel_for(call->team, job.batch, (150 * room + 20 * call->in[0]->count) / job.batch,
                    differentiate_examples, &job);
    return NULL;
}

static tr_status *loss_run(tr_call *call) {
    return tr_run_widened(call, call->in[0]->dtype, TR_DOUBLE, loss_doubles);
}

static const tr_op ops[] = {
    {.name = "CTCLoss",
     .inputs = "inputs: T; labels_indices: int64; labels_values: int32; sequence_length: int32",
     .outputs = "loss: T; gradient: T",
     .attrs = "preprocess_collapse_repeated: bool = false; ctc_merge_repeated: bool = true; "
              "ignore_longer_outputs_than_inputs: bool = false; T: {float, double} = float",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(ctc_options),
     .prepare = loss_prepare,
     .shape = loss_shape,
     .run = loss_run},
};
TR_REGISTER_OPS(ops);
