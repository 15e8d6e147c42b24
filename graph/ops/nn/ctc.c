/* Decoders for connectionist temporal classification: logits [time, batch, classes] to sparse labellings. */
#include "base/convert.h"
#include "graph/ops/nn/ctc_beam.h"
#include "graph/ops/op.h"

typedef struct {
    int64_t paths, beam_width; /* the greedy decoder has one path, and no beam */
    int64_t blank;
    bool merge_repeated;
} decoder;

static tr_status *decoder_prepare(const tr_node *node, void *params) {
    *(decoder *)params = (decoder){node->output_count / 3, tr_attr_int(node, "beam_width"),
                                   tr_attr_int(node, "blank_index"), tr_attr_bool(node, "merge_repeated")};
    return NULL;
}

static tr_status *decoder_shape(tr_shapes *shapes) {
    const int64_t paths = ((const decoder *)shapes->params)->paths;
    TR_TRY(tr_expect_rank(shapes->in[0], 3, "inputs"));
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "sequence_length"));
    int64_t batch = tr_size_at(shapes->in[0], 1);
    TR_TRY(tr_merge_size(&batch, tr_size_at(shapes->in[1], 0), "the batch size"));
    for (int64_t i = 0; i < paths; i++) {
        shapes->out[i] = TR_SHAPE(TR_UNKNOWN_SIZE, 2);
        shapes->out[paths + i] = TR_SHAPE(TR_UNKNOWN_SIZE);
        shapes->out[2 * paths + i] = TR_SHAPE(2);
    }
    shapes->out[3 * paths] = TR_SHAPE(batch, paths);
    return NULL;
}

typedef struct {
    int64_t time, batch, classes, paths;
    const tr_tensor *logits; /* double */
    /* For each example and path. */
    int64_t *lengths, *labels; /* the latter with room for `time` */
    double *scores;
} decoding;

static tr_status *begin_decoding(tr_call *call, decoding *out) {
    const int64_t *dims = call->in[0]->shape.dims;
    *out = (decoding){dims[0], dims[1], dims[2], ((const decoder *)call->params)->paths};
    if (call->in[0]->count == 0) return tr_invalid("inputs needs steps, examples and classes");
    for (int64_t i = 0; i < out->batch; i++)
        if (tr_int_at(call->in[1], i) > out->time)
            return tr_error(TR_FAILED_PRECONDITION, "sequence %" PRId64 " is longer than inputs", i);
    TR_TRY(tr_input_as(call, 0, TR_DOUBLE, &out->logits));
    TR_TRY(tr_scratch_zeros(call, out->batch * out->paths, sizeof(int64_t), &out->lengths));
    TR_TRY(tr_scratch_zeros(call, out->batch * out->paths, sizeof(double), &out->scores));
    return tr_scratch(call, out->batch * out->paths, (size_t)out->time * sizeof(int64_t), &out->labels);
}

static const double *logits_at(const decoding *job, int64_t step, int64_t example) {
    return tr_tensor_at(job->logits, (step * job->batch + example) * job->classes);
}

static tr_status *output_path(tr_call *call, const decoding *job, int path) {
    const int paths = (int)job->paths;
    int64_t count = 0, longest = 0;
    for (int64_t example = 0; example < job->batch; example++) {
        count += job->lengths[example * paths + path];
        longest = tr_max(longest, job->lengths[example * paths + path]);
    }
    TR_TRY(tr_make_output(call, path, &TR_SHAPE(count, 2)));
    TR_TRY(tr_make_output(call, paths + path, &TR_SHAPE(count)));
    int64_t *index = call->out[path]->data, *value = call->out[paths + path]->data;
    for (int64_t example = 0; example < job->batch; example++) {
        for (int64_t i = 0; i < job->lengths[example * paths + path]; i++) {
            *index++ = example;
            *index++ = i;
            *value++ = job->labels[(example * paths + path) * job->time + i];
        }
    }
    tr_copy_elements(TR_INT64, call->out[2 * paths + path]->data, (int64_t[]){job->batch, longest}, 2);
    return NULL;
}

static tr_status *end_decoding(tr_call *call, const decoding *job) {
    for (int path = 0; path < job->paths; path++) TR_TRY(output_path(call, job, path));
    tr_tensor *scores = call->out[call->output_count - 1];
    tr_convert(scores->dtype, scores->data, TR_DOUBLE, job->scores, scores->count);
    return NULL;
}

static tr_status *greedy_run(tr_call *call) {
    const decoder *how = call->params;
    decoding job;
    TR_TRY(begin_decoding(call, &job));
    int blank = 0;
    TR_TRY(tr_status_wrap(tr_resolve_axis(how->blank, (int)tr_min(job.classes, INT32_MAX), &blank),
                          "blank_index"));
    for (int64_t example = 0; example < job.batch; example++) {
        int64_t previous = -1;
        for (int64_t step = 0; step < tr_int_at(call->in[1], example); step++) {
            const double *logits = logits_at(&job, step, example);
            int64_t best = 0;
            for (int64_t i = 1; i < job.classes; i++)
                if (logits[i] > logits[best]) best = i;
            job.scores[example] -= logits[best];
            if (best != blank && !(how->merge_repeated && best == previous))
                job.labels[example * job.time + job.lengths[example]++] = best;
            previous = best;
        }
    }
    return end_decoding(call, &job);
}

static int64_t merge_repeats(int64_t *labels, int64_t length) {
    int64_t kept = 0;
    for (int64_t i = 0; i < length; i++)
        if (kept == 0 || labels[i] != labels[kept - 1]) labels[kept++] = labels[i];
    return kept;
}

static tr_status *beam_run(tr_call *call) {
    const decoder *how = call->params;
    decoding job;
    tr_beam *beam = NULL;
    TR_TRY(begin_decoding(call, &job));
    TR_TRY(tr_beam_new(call, how->beam_width, job.classes, job.time, &beam));
    for (int64_t example = 0; example < job.batch; example++) {
        tr_beam_reset(beam);
        for (int64_t step = 0; step < tr_int_at(call->in[1], example); step++)
            tr_beam_step(beam, logits_at(&job, step, example));
        if (tr_beam_size(beam) < job.paths)
            return tr_invalid("top_paths is %" PRId64 ", but the beam of sequence %" PRId64 " holds %" PRId64,
                              job.paths, example, tr_beam_size(beam));
        for (int64_t path = 0; path < job.paths; path++) {
            const int64_t at = example * job.paths + path;
            job.scores[at] = tr_beam_log_probability(beam, path);
            job.lengths[at] = tr_beam_labels(beam, path, job.labels + at * job.time);
            if (how->merge_repeated)
                job.lengths[at] = merge_repeats(job.labels + at * job.time, job.lengths[at]);
        }
    }
    return end_decoding(call, &job);
}

#define DECODER                                                                                              \
    .inputs = "inputs: T; sequence_length: int32", .flags = TR_OP_TAKES_ANY_RANK,                            \
    .params_size = sizeof(decoder), .prepare = decoder_prepare, .shape = decoder_shape

static const tr_op ops[] = {
    {.name = "CTCGreedyDecoder",
     .outputs = "decoded_indices: int64; decoded_values: int64; decoded_shape: int64; log_probability: T",
     .attrs = "merge_repeated: bool = false; blank_index: int = -1; T: {float, double} = float",
     DECODER,
     .run = greedy_run},
    {.name = "CTCBeamSearchDecoder",
     .outputs = "decoded_indices: top_paths * int64; decoded_values: top_paths * int64; "
                "decoded_shape: top_paths * int64; log_probability: T",
     .attrs =
         "beam_width: int >= 1; top_paths: int >= 1; merge_repeated: bool = true; T: {float, double} = float",
     DECODER,
     .run = beam_run},
};
TR_REGISTER_OPS(ops);
