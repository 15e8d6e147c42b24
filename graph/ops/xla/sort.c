/* Sorts some tensors of one shape along an axis, by a computation that compares their elements. It is always
 * stable. Most computations compare keys that they derive from each side alike, one after the other. Then the
 * keys are derived once, and sorted as integers. */
#include "base/convert.h"
#include "graph/ops/xla/computation.h"

enum {
    MOST_KEYS = 8
};

typedef struct {
    tr_computations computations; /* the comparison; and its steps up to the keys, if it has such */
    int64_t keys[MOST_KEYS];      /* the one that counts most is first */
    bool descends[MOST_KEYS];
} sorting;

/* By value. */
typedef struct {
    const tr_computation *compare;
    int *same, *mirrored;
    int *sides; /* bit 0: it depends on the left elements; bit 1: on the right ones */
} likeness;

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

static void find_sides(const tr_computation *compare, int *sides) {
    for (int i = 0; i < compare->value_count; i++) {
        sides[i] = i < compare->argument_count ? 1 << i % 2 : 0;
        for (int k = 0; i >= compare->first_step && k < TR_STEP_OPERANDS; k++) {
            const int operand = compare->steps[i - compare->first_step].operands[k];
            if (operand >= 0) sides[i] |= sides[operand];
        }
    }
}

/* Those of the value's step, if that is such an op; else NULL. */
static const int *operands_of(const likeness *all, int value, const char *op_name) {
    if (value < all->compare->first_step) return NULL;
    const tr_computation_step *step = &all->compare->steps[value - all->compare->first_step];
    return tr_streq(step->op_name, op_name) && step->operands[1] >= 0 ? step->operands : NULL;
}

/* The two sides' keys, if the value tells whether one is less. */
static const int *take_key(sorting *self, const likeness *all, int value, int index) {
    const int *greater = operands_of(all, value, "Greater"),
              *pair = greater ? greater : operands_of(all, value, "Less");
    if (!pair || index == MOST_KEYS || !tr_dtype_is_integer(all->compare->types[pair[0]]) ||
        all->mirrored[all->same[pair[0]]] != all->same[pair[1]] ||
        __builtin_popcount(all->sides[pair[0]]) != 1)
        return NULL;
    self->keys[index] = pair[0];
    self->descends[index] = (greater != NULL) == (all->sides[pair[0]] == 1);
    return pair;
}

/* Follows "less, or equal and the rest". Returns the number of keys, or 0. */
static int take_keys(sorting *self, const likeness *all) {
    int value = (int)all->compare->results[0], count = 0;
    for (const int *either; (either = operands_of(all, value, "LogicalOr"));) {
        const int *pair = take_key(self, all, either[0], count++),
                  *both = operands_of(all, either[1], "LogicalAnd");
        const int *tie = both ? operands_of(all, both[0], "Equal") : NULL;
        if (!pair || !tie || all->same[tie[0]] != all->same[pair[0]] ||
            all->same[tie[1]] != all->same[pair[1]])
            return 0;
        value = both[1];
    }
    return take_key(self, all, value, count) ? count + 1 : 0;
}

static void find_keys(sorting *self) {
    const tr_computation *compare = &self->computations.items[0];
    const size_t count = (size_t)compare->value_count;
    int *room = tr_arena_array(&self->computations.arena, 3 * count, sizeof(int));
    const likeness all = {compare, room, room + count, room + 2 * count};
    match_values(compare, all.same, all.mirrored);
    find_sides(compare, all.sides);
    tr_computation *derive = &self->computations.items[1];
    *derive = *compare;
    derive->results = self->keys;
    derive->result_count = take_keys(self, &all);
    derive->value_count = compare->first_step;
    for (int i = 0; i < derive->result_count; i++)
        derive->value_count = (int)tr_max(derive->value_count, self->keys[i] + 1);
}

static tr_status *sort_prepare(const tr_node *node, void *params) {
    tr_computations *own = params;
    TR_TRY(
        tr_prepare_computation(node, "comparator", TR_COMPARES, node->output_count, &own->arena, own->items));
    if (own->items->steps) find_keys(params);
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
    int key_count; /* 0 if the evaluator compares */
    const int64_t *keys[MOST_KEYS];
    uint64_t flips[MOST_KEYS]; /* each makes its keys ascend as unsigned numbers */
    int64_t length, width;
    entry *entries; /* twice as many as elements */
} sort_job;

static inline bool comes_before(const sort_job *job, entry a, entry b) {
    if (job->key_count) return a.key < b.key;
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
        entry *sorted = entries;
        for (int64_t i = 0; i < job->length; i++) sorted[i] = (entry){0, first + i * job->width};
        for (int key = (int)tr_max(job->key_count, 1) - 1; key >= 0; key--) {
            for (int64_t i = 0; job->key_count && i < job->length; i++)
                sorted[i].key = (uint64_t)job->keys[key][sorted[i].place] ^ job->flips[key];
            sorted = merge_sort(job, sorted, sorted == entries ? entries + job->length : entries);
        }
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
    tr_tensor *keys[MOST_KEYS] = {0};
    for (int i = 0; i < job->key_count; i++) {
        const tr_dtype dtype = self->computations.items[1].types[self->keys[i]];
        TR_TRY(tr_temporary(call, dtype, &call->in[0]->shape, &keys[i]));
        job->evaluator.results[i] = keys[i]->data;
        job->flips[i] = (dtype == TR_UINT64 ? 0 : UINT64_C(1) << 63) ^ (self->descends[i] ? UINT64_MAX : 0);
    }
    for (int i = 0; i < 2 * call->output_count; i++) job->evaluator.arguments[i] = call->in[i / 2]->data;
    tr_evaluate(&job->evaluator, call->in[0]->count);
    for (int i = 0; i < job->key_count; i++) {
        TR_TRY(tr_tensor_cast(keys[i], TR_INT64, &keys[i]));
        job->keys[i] = tr_hold(call, keys[i])->data;
    }
    return NULL;
}

static tr_status *sort_run(tr_call *call) {
    const tr_computation *computations = ((const tr_computations *)call->params)->items;
    const tr_tensor *first = call->in[0];
    const bool has_key = computations[1].result_count > 0;
    sort_job job = {call, .key_count = computations[1].result_count};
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
