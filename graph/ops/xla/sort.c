/* Sorts some tensors of one shape along an axis, by a computation that compares their elements. It is always
 * stable. Most computations compare a key that they derive from each side alike: then the keys are derived
 * once, and sorted as integers. */
#include "base/convert.h"
#include "graph/ops/xla/computation.h"

typedef struct {
    tr_computations computations; /* the comparison; and its steps up to the key, if it has one */
    int64_t key;
    bool descends;
} sorting;

/* For each value, the first that is made in the same way; and the first that is made so from the other side's
 * elements, or -1. */
static void match_values(const tr_computation *compare, int *same, int *mirrored) {
    for (int value = 0; value < compare->value_count; value++) {
        same[value] = value;
        mirrored[value] = value < compare->argument_count ? value ^ 1
                          : value < compare->first_step   ? value
                                                          : -1;
    }
    for (int value = compare->first_step; value < compare->value_count; value++)
        for (int other = value; other >= compare->first_step; other--) {
            const tr_computation_step *a = &compare->steps[value - compare->first_step],
                                      *b = &compare->steps[other - compare->first_step];
            const bool is_alike =
                compare->types[value] == compare->types[other] && tr_streq(a->op_name, b->op_name);
            bool is_same = is_alike, is_mirrored = is_alike;
            for (int i = 0; i < TR_STEP_OPERANDS; i++) {
                const int x = a->operands[i], y = b->operands[i];
                is_same &= x < 0 || y < 0 ? x == y : same[x] == same[y];
                is_mirrored &= x < 0 || y < 0 ? x == y : mirrored[same[x]] == same[y];
            }
            if (is_same) same[value] = same[other];
            if (is_mirrored) mirrored[value] = same[other], mirrored[same[other]] = same[value];
        }
}

static bool reads_one_side(const tr_computation *compare, int value, int *sides) {
    for (int i = 0; i <= value; i++) {
        sides[i] = i < compare->argument_count ? 1 << i % 2 : 0;
        for (int k = 0; i >= compare->first_step && k < TR_STEP_OPERANDS; k++) {
            const int operand = compare->steps[i - compare->first_step].operands[k];
            if (operand >= 0) sides[i] |= sides[operand];
        }
    }
    return sides[value] == 1 || sides[value] == 2;
}

static void find_key(sorting *self) {
    const tr_computation *compare = &self->computations.items[0];
    const tr_computation_step *last = &compare->steps[compare->results[0] - compare->first_step];
    const bool is_greater = tr_streq(last->op_name, "Greater");
    const int left = last->operands[0], right = last->operands[1];
    if ((!is_greater && !tr_streq(last->op_name, "Less")) || !tr_dtype_is_integer(compare->types[left]))
        return;
    const size_t count = (size_t)compare->value_count;
    int *same = tr_arena_array(&self->computations.arena, 3 * count, sizeof(int));
    int *mirrored = same + count, *sides = mirrored + count;
    match_values(compare, same, mirrored);
    if (mirrored[same[left]] != same[right] || !reads_one_side(compare, left, sides)) return;
    self->key = left;
    self->descends = is_greater == (sides[left] == 1);
    tr_computation *derive = &self->computations.items[1];
    *derive = *compare;
    derive->value_count = (int)tr_max(left + 1, compare->first_step);
    derive->results = &self->key;
}

static tr_status *sort_prepare(const tr_node *node, void *params) {
    tr_computations *own = params;
    TR_TRY(
        tr_prepare_computation(node, "comparator", TR_COMPARES, node->output_count, &own->arena, own->items));
    if (own->items->steps) find_key(params);
    return NULL;
}

static tr_status *sort_shape(tr_shapes *shapes) {
    const int count = shapes->output_count;
    tr_shape shape = *shapes->in[0];
    for (int i = 1; i < count; i++) TR_TRY(tr_shape_merge(&shape, shapes->in[i], &shape));
    for (int i = 0; i < count; i++) shapes->out[i] = shape;
    TR_TRY(tr_expect_rank(shapes->in[count], 0, "dimension"));
    if (!shapes->values[count]) return NULL;
    return tr_resolve_axis(tr_int_at(shapes->values[count], 0), shape.rank, &(int){0});
}

typedef struct {
    uint64_t key;
    int64_t place;
} entry;

typedef struct {
    const tr_call *call;
    tr_evaluator evaluator;
    const int64_t *keys; /* NULL if the evaluator compares */
    uint64_t flip;       /* makes the keys ascend as unsigned numbers */
    int64_t length, width;
    entry *entries; /* twice as many as elements */
} sort_job;

static inline bool comes_before(const sort_job *job, entry a, entry b) {
    if (job->keys) return a.key < b.key;
    const void **next = job->evaluator.arguments;
    for (int i = 0; i < job->call->output_count; i++) {
        *next++ = tr_tensor_at(job->call->in[i], a.place);
        *next++ = tr_tensor_at(job->call->in[i], b.place);
    }
    uint8_t is_before = 0;
    job->evaluator.results[0] = &is_before;
    tr_evaluate(&job->evaluator, 1);
    return is_before;
}

/* Returns which of the two arrays has the result. It ends even if the comparison is no order. */
static entry *merge_sort(const sort_job *job, entry *from, entry *to) {
    for (int64_t run = 1; run < job->length; run *= 2) {
        for (int64_t begin = 0; begin < job->length; begin += 2 * run) {
            const int64_t middle = tr_min(begin + run, job->length), end = tr_min(middle + run, job->length);
            int64_t left = begin, right = middle, at = begin;
            while (left < middle && right < end) {
                const bool takes_right = comes_before(job, from[right], from[left]);
                to[at++] = from[takes_right ? right : left];
                right += takes_right;
                left += !takes_right;
            }
            while (left < middle) to[at++] = from[left++];
            while (right < end) to[at++] = from[right++];
        }
        entry *const merged = to;
        to = from;
        from = merged;
    }
    return from;
}

static void sort_lines(void *context, int64_t begin, int64_t end) {
    const sort_job *job = context;
    entry *entries = job->entries + 2 * begin * job->length;
    for (int64_t line = begin; line < end; line++) {
        const int64_t first = line / job->width * job->length * job->width + line % job->width;
        for (int64_t i = 0, place = first; i < job->length; i++, place += job->width)
            entries[i] = (entry){job->keys ? (uint64_t)job->keys[place] ^ job->flip : 0, place};
        const entry *sorted = merge_sort(job, entries, entries + job->length);
        for (int k = 0; k < job->call->output_count; k++) {
            const tr_tensor *in = job->call->in[k], *out = job->call->out[k];
            for (int64_t i = 0; i < job->length; i++)
                memcpy(tr_tensor_at(out, first + i * job->width), tr_tensor_at(in, sorted[i].place),
                       tr_dtype_size(in->dtype));
        }
    }
}

static tr_status *derive_keys(tr_call *call, sort_job *job) {
    const sorting *self = call->params;
    const tr_dtype dtype = self->computations.items[1].types[self->key];
    tr_tensor *keys = NULL;
    TR_TRY(tr_temporary(call, dtype, &call->in[0]->shape, &keys));
    for (int i = 0; i < 2 * call->output_count; i++) job->evaluator.arguments[i] = call->in[i / 2]->data;
    job->evaluator.results[0] = keys->data;
    tr_evaluate(&job->evaluator, keys->count);
    TR_TRY(tr_tensor_cast(keys, TR_INT64, &keys));
    job->keys = tr_hold(call, keys)->data;
    job->flip = (dtype == TR_UINT64 ? 0 : UINT64_C(1) << 63) ^ (self->descends ? UINT64_MAX : 0);
    return NULL;
}

static tr_status *sort_run(tr_call *call) {
    const tr_computation *computations = ((const tr_computations *)call->params)->items;
    const tr_tensor *first = call->in[0];
    const bool has_key = computations[1].steps != NULL;
    sort_job job = {call};
    int axis = 0;
    TR_TRY(tr_start_evaluator(call, &computations[has_key], &job.evaluator));
    if (!first->count) return NULL;
    TR_TRY(tr_resolve_axis(tr_int_at(call->in[call->output_count], 0), first->shape.rank, &axis));
    job.length = first->shape.dims[axis];
    job.width = tr_shape_product(&first->shape, axis + 1, first->shape.rank);
    TR_TRY(tr_scratch(call, 2 * first->count, sizeof(entry), &job.entries));
    if (has_key) TR_TRY(derive_keys(call, &job));
    tr_parallel_for(has_key ? call->team : (tr_team){0}, first->count / job.length, 100 * job.length,
                    sort_lines, &job);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "XlaVariadicSort",
     .inputs = "inputs: T; dimension: int32",
     .outputs = "outputs: T",
     .attrs = "T: list(type) >= 1; comparator: func; is_stable: bool",
     .params_size = sizeof(sorting),
     .prepare = sort_prepare,
     .release = tr_release_computations,
     .shape = sort_shape,
     .run = sort_run},
};
TR_REGISTER_OPS(ops);
