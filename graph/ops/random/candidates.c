/* Candidate samplers, which draw the negative classes for sampled softmax and noise-contrastive losses. They
 * run on the node's device, which keeps its stream and its classes' weights. */
#include "base/number.h"
#include "graph/ops/random/sampler.h"
#include "proto/file.h"
#include "proto/input_log.h"

#include <float.h>
#include <math.h>

/* An op's `variant`. */
typedef enum {
    ALL,
    UNIFORM,
    LOG_UNIFORM,
    FIXED,   /* by the weights in an attribute or a file */
    LEARNED, /* by how often each class has been a true one, plus one */
} distribution;

enum {
    BLOCKS_PER_CANDIDATE = 512,
    TRIES_PER_CANDIDATE = 1 << 16, /* to find a new one, when they must be unique */
};

typedef struct {
    tr_object object;
    tr_philox stream;
    /* float64 [2, classes]: the weights, and a Fenwick tree of their sums. A file's text on its way. */
    tr_tensor *weights;
} sampler_state;

static void clear_state(tr_object *object) {
    tr_tensor_release(((sampler_state *)object)->weights);
}

static const tr_class state_class = {"candidate sampler", sizeof(sampler_state), clear_state};

typedef struct {
    distribution kind;
    int64_t range;
    double *weights, *sums;
} classes;

static void add_weight(const classes *self, int64_t id, double weight) {
    self->weights[id] += weight;
    for (int64_t end = id + 1; end <= self->range; end += end & -end) self->sums[end - 1] += weight;
}

static double total_weight(const classes *self) {
    double total = 0;
    for (int64_t end = self->range; end > 0; end &= end - 1) total += self->sums[end - 1];
    return total;
}

static double unit_double(tr_philox *stream) {
    const uint32_t high = tr_philox_word(stream);
    return tr_unit_double(high, tr_philox_word(stream));
}

static int64_t draw_class(const classes *self, tr_philox *stream) {
    if (self->kind == UNIFORM) return (int64_t)tr_philox_below(stream, (uint64_t)self->range, 2);
    if (self->kind == LOG_UNIFORM)
        return ((int64_t)fmin(exp(unit_double(stream) * log1p((double)self->range)), 0x1p62) - 1) %
               self->range;
    double rest = unit_double(stream) * total_weight(self);
    int64_t id = 0;
    for (int64_t step = INT64_C(1) << (63 - __builtin_clzll((uint64_t)self->range)); step > 0; step /= 2)
        if (id + step < self->range && self->sums[id + step - 1] <= rest)
            rest -= self->sums[(id += step) - 1];
    return id;
}

static double probability_of(const classes *self, int64_t id) {
    if (self->kind == LOG_UNIFORM) return log1p(1 / ((double)id + 1)) / log1p((double)self->range);
    return self->weights ? self->weights[id] / total_weight(self) : 1 / (double)self->range;
}

static void expect_counts(const classes *self, const tr_tensor *ids, int64_t wanted, int64_t tries,
                          tr_tensor *out) {
    for (int64_t i = 0; i < ids->count; i++) {
        const double p = probability_of(self, tr_int_at(ids, i));
        ((float *)out->data)[i] =
            (float)(tries == wanted ? p * (double)wanted : -expm1((double)tries * log1p(-p)));
    }
}

/* Adds to a hash set of `size` slots, in which zero is free. */
static bool is_new_to(uint64_t *seen, int64_t size, int64_t id) {
    const uint64_t key = (uint64_t)id + 1;
    uint64_t at = (key * UINT64_C(0x9E3779B97F4A7C15) >> 16) % (uint64_t)size;
    while (seen[at] && seen[at] != key) at = (at + 1) % (uint64_t)size;
    const bool is_new = !seen[at];
    seen[at] = key;
    return is_new;
}

static tr_status *draw_candidates(tr_call *call, const classes *from, tr_philox stream) {
    const int64_t wanted = call->out[0]->count;
    int64_t *ids = call->out[0]->data, tries = 0;
    uint64_t *seen = NULL;
    if (tr_attr_bool(call->node, "unique")) TR_TRY(tr_scratch_zeros(call, 2 * wanted, sizeof *seen, &seen));
    for (int64_t found = 0, misses = 0; found < wanted; tries++) {
        ids[found] = from->kind == ALL ? found : draw_class(from, &stream);
        if (!seen || is_new_to(seen, 2 * wanted, ids[found]))
            found++, misses = 0;
        else if (++misses > TRIES_PER_CANDIDATE + 1000 * wanted)
            return tr_invalid("fewer than %" PRId64 " classes have any real weight", wanted);
    }
    expect_counts(from, call->in[0], wanted, tries, call->out[1]);
    expect_counts(from, call->out[0], wanted, tries, call->out[2]);
    return NULL;
}

/* Hands the next of a vocabulary's words to its shard. */
static tr_status *add_word(const tr_node *node, const classes *to, int64_t *words, double weight) {
    const int64_t shards = tr_attr_int(node, "num_shards"), word = (*words)++;
    if (!(weight >= 0 && isfinite(weight))) return tr_invalid("word %" PRId64 " weighs %g", word, weight);
    if (word % shards != tr_attr_int(node, "shard")) return NULL;
    if (word / shards >= to->range) return tr_invalid("there are more words than range_max");
    add_weight(to, word / shards, weight);
    return NULL;
}

/* Each line of a vocabulary file ends with a word's count, after a comma if it has more. */
static tr_status *weigh_words(const tr_node *node, const classes *to, tr_bytes file) {
    const tr_attr *counts = tr_attr_list(node, "unigrams", TR_ATTR_FLOAT);
    const float distortion = tr_attr_float(node, "distortion");
    int64_t words = tr_attr_int(node, "num_reserved_ids");
    if (words < 0 || words > INT32_MAX) return tr_invalid("there cannot be %" PRId64 " reserved ids", words);
    for (int i = 0; i < counts->count; i++)
        TR_TRY(add_word(node, to, &words, powf(counts->floats[i], distortion)));
    for (const char *at = file.data, *end = at; (size_t)(at - file.data) < file.size; at = end + 1) {
        const size_t left = file.size - (size_t)(at - file.data);
        end = memchr(at, '\n', left) ?: at + left;
        const char *comma = memrchr(at, ',', (size_t)(end - at)), *start = comma ? comma + 1 : at;
        float count = 0;
        if (end == at) continue;
        TR_TRY(tr_status_wrap(tr_parse_number((tr_bytes){start, (size_t)(end - start)}, TR_FLOAT, &count),
                              "reading '%s'", tr_attr_string(node, "vocab_file")));
        TR_TRY(add_word(node, to, &words, powf(count, distortion)));
    }
    const int64_t shards = tr_attr_int(node, "num_shards");
    if (words / shards + (words % shards > tr_attr_int(node, "shard")) != to->range)
        return tr_invalid("there are fewer words than range_max");
    return total_weight(to) > 0 ? NULL : tr_invalid("no word has any weight");
}

static tr_status *make_weights(tr_call *call, classes *self, tr_tensor **out) {
    tr_tensor *weights = NULL;
    TR_TRY(tr_tensor_zeros(TR_DOUBLE, &TR_SHAPE(2, self->range), &weights));
    self->weights = tr_hold(call, weights)->data;
    self->sums = self->weights + self->range;
    const tr_tensor *file = call->carry ? ((const sampler_state *)call->carry)->weights : NULL;
    if (self->kind == FIXED)
        TR_TRY(weigh_words(call->node, self, file ? tr_string_at(file, 0) : tr_bytes_of("")));
    for (int64_t id = 0; self->kind == LEARNED && id < self->range; id++) add_weight(self, id, 1);
    *out = tr_tensor_retain(weights);
    return NULL;
}

static tr_status *sample_run(tr_call *call);

static tr_status *read_vocabulary(tr_call *call) {
    tr_arena arena = {0};
    tr_text text = {0};
    const char *path = NULL;
    tr_status *err = tr_path_from(tr_attr_bytes(call->node, "vocab_file"), &arena, &path);
    if (!err && tr_is_replay()) {
        err = tr_recall_bytes(&text);
    } else if (!err) {
        err = tr_read_file(path, TR_MAX_STRING_BYTES, &text);
        err = tr_note_bytes(err, tr_text_bytes(&text));
    }
    if (!err) ((sampler_state *)call->carry)->weights = tr_scalar_string(tr_text_bytes(&text));
    tr_text_free(&text);
    tr_arena_free(&arena);
    return err ? err : tr_continue(call, TR_ON_DEVICE, sample_run);
}

static tr_status *check_request(const tr_call *call, const classes *from) {
    if (from->kind >= FIXED && from->range > INT32_MAX) return tr_invalid("range_max must be below 2^31");
    if (tr_attr_bool(call->node, "unique") && call->out[0]->count > from->range)
        return tr_invalid("num_sampled is more than range_max, so they cannot be unique");
    for (int64_t i = 0; i < call->in[0]->count; i++) {
        const int64_t id = tr_int_at(call->in[0], i);
        if (id < 0 || id >= from->range)
            return tr_invalid("the true class %" PRId64 " is not in [0, %" PRId64 ")", id, from->range);
    }
    const bool has_file = *tr_attr_string(call->node, "vocab_file");
    if (from->kind == FIXED && has_file == (tr_attr_list(call->node, "unigrams", TR_ATTR_FLOAT)->count > 0))
        return tr_invalid("it needs either vocab_file or unigrams");
    return NULL;
}

static tr_status *sample_run(tr_call *call) {
    tr_seeded_node node = *(const tr_seeded_node *)call->params;
    classes from = {(distribution)call->node->op->variant};
    from.range = from.kind == ALL ? call->out[0]->count : tr_attr_int(call->node, "range_max");
    TR_TRY(check_request(call, &from));
    sampler_state *state = NULL;
    bool is_new = false;
    TR_TRY(tr_resource_find_or_add(call, node.handle, &state_class, &state, &is_new));
    if (is_new) {
        tr_choose_seeds(call->resources, &node.seed, &node.seed2);
        state->stream = tr_philox_seeded(node.seed, node.seed2);
    }
    if (state->weights && (from.kind < FIXED || state->weights->shape.dims[1] != from.range))
        return tr_invalid("its state is that of another sampler");
    if (from.kind >= FIXED && !state->weights) {
        if (*tr_attr_string(call->node, "vocab_file") && !call->carry) {
            call->carry = tr_object_new(&state_class);
            return tr_continue(call, TR_ON_FILES, read_vocabulary);
        }
        TR_TRY(make_weights(call, &from, &state->weights));
    }
    if (state->weights) {
        from.weights = state->weights->data;
        from.sums = from.weights + from.range;
    }
    TR_TRY(draw_candidates(call, &from, state->stream));
    tr_philox_skip(&state->stream, (uint64_t)call->out[0]->count * BLOCKS_PER_CANDIDATE);
    for (int64_t i = 0; from.kind == LEARNED && i < call->in[0]->count; i++)
        add_weight(&from, tr_int_at(call->in[0], i), 1);
    return NULL;
}

static tr_status *expect_true_classes(const tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 2, "true_classes"));
    return tr_merge_size(&(int64_t){tr_attr_int(shapes->node, "num_true")}, tr_size_at(shapes->in[0], 1),
                         "num_true and the columns of true_classes");
}

static tr_status *sample_shape(tr_shapes *shapes) {
    shapes->out[0] = shapes->out[2] = TR_SHAPE(tr_attr_int(shapes->node, "num_sampled"));
    shapes->out[1] = TR_SHAPE(tr_size_at(shapes->in[0], 0), tr_attr_int(shapes->node, "num_true"));
    return expect_true_classes(shapes);
}

/* ---- ComputeAccidentalHits: the candidates that are true classes after all ---- */

typedef struct {
    int64_t id, place;
} candidate;

static int by_id(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    return (a->id > b->id) - (a->id < b->id);
}

static int by_id_and_latest(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    return by_id(a, b) ?: (a->place < b->place) - (a->place > b->place);
}

static tr_status *hits_shape(tr_shapes *shapes) {
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = TR_SHAPE(TR_UNKNOWN_SIZE);
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "sampled_candidates"));
    return expect_true_classes(shapes);
}

/* Of equal candidates, the last counts. */
static tr_status *hits_run(tr_call *call) {
    const tr_tensor *truth = call->in[0], *sampled = call->in[1];
    candidate *sorted = NULL;
    int64_t *places = NULL, count = 0, distinct = 0;
    TR_TRY(tr_scratch(call, sampled->count, sizeof *sorted, &sorted));
    TR_TRY(tr_scratch(call, truth->count, sizeof *places, &places));
    for (int64_t i = 0; i < sampled->count; i++) sorted[i] = (candidate){tr_int_at(sampled, i), i};
    qsort(sorted, (size_t)sampled->count, sizeof *sorted, by_id_and_latest);
    for (int64_t i = 0; i < sampled->count; i++)
        if (i == 0 || sorted[i].id != sorted[distinct - 1].id) sorted[distinct++] = sorted[i];
    for (int64_t i = 0; i < truth->count; i++) {
        const candidate *hit =
            bsearch(&(candidate){tr_int_at(truth, i)}, sorted, (size_t)distinct, sizeof *sorted, by_id);
        places[i] = hit ? hit->place : -1;
        count += hit != NULL;
    }
    for (int i = 0; i < call->output_count; i++) TR_TRY(tr_make_output(call, i, &TR_SHAPE(count)));
    for (int64_t i = 0, at = 0; i < truth->count; i++) {
        if (places[i] < 0) continue;
        ((int32_t *)call->out[0]->data)[at] = (int32_t)(i / truth->shape.dims[1]);
        ((int64_t *)call->out[1]->data)[at] = places[i];
        ((float *)call->out[2]->data)[at++] = -FLT_MAX;
    }
    return NULL;
}

#define SAMPLER(name, more_attrs, kind)                                                                      \
    {                                                                                                        \
        name, "true_classes: int64",                                                                         \
            "sampled_candidates: int64; true_expected_count: float; sampled_expected_count: float",          \
            "num_true: int >= 1; num_sampled: int >= 1; unique: bool; " more_attrs TR_SEED_ATTRS,            \
            TR_SEEDED_NODE, .shape = sample_shape, .run = sample_run, .variant = (kind)                      \
    }
#define RANGE "range_max: int >= 1; "

static const tr_op ops[] = {
    SAMPLER("AllCandidateSampler", "", ALL),
    SAMPLER("UniformCandidateSampler", RANGE, UNIFORM),
    SAMPLER("LogUniformCandidateSampler", RANGE, LOG_UNIFORM),
    SAMPLER("LearnedUnigramCandidateSampler", RANGE, LEARNED),
    SAMPLER("ThreadUnsafeUnigramCandidateSampler", RANGE, LEARNED),
    SAMPLER("FixedUnigramCandidateSampler",
            RANGE "vocab_file: string = ''; distortion: float = 1; num_reserved_ids: int = 0; "
                  "num_shards: int >= 1 = 1; shard: int >= 0 = 0; unigrams: list(float) = []; ",
            FIXED),
    {"ComputeAccidentalHits", "true_classes: int64; sampled_candidates: int64",
     "indices: int32; ids: int64; weights: float", "num_true: int; " TR_SEED_ATTRS, TR_OP_TAKES_ANY_RANK,
     .shape = hits_shape, .run = hits_run},
};
TR_REGISTER_OPS(ops);
