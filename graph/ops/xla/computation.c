#include "graph/ops/xla/computation.h"

#include "base/convert.h"
#include "graph/ops/math/elementwise.h"

enum {
    LANES = 256,              /* elements that go through the steps at a time */
    VALUE_BYTES = LANES * 16, /* whatever a loop writes fits */
};

void tr_release_computations(void *params) {
    tr_arena_free(&((tr_computations *)params)->arena);
}

/* ---- Reading. The attributes may come from any file. ---- */

static const tr_attr *list_of(const tr_func *func, const char *name, tr_attr_kind kind) {
    return tr_attr_list(&(tr_node){.attrs = func->attrs}, name, kind);
}

static bool pick_loop(tr_computation_step *step, const tr_dtype *in, tr_dtype out) {
    const tr_op *op = tr_op_find(step->op_name);
    const bool is_equality = tr_streq(step->op_name, "Equal") || tr_streq(step->op_name, "NotEqual");
    if (!op || (op->prepare != tr_prepare_elementwise && !is_equality)) return false;
    const tr_operation *operation = op->detail;
    step->loop = tr_pick_loop(operation, in[0], out);
    if (operation->attribute || in[2]) return false;
    return in[1] ? step->loop.binary && in[1] == in[0] : step->loop.unary != NULL;
}

static bool pick_kind(tr_computation_step *step, const tr_dtype *in, tr_dtype out) {
    const char *name = step->op_name;
    step->kind = tr_streq(name, "Cast")                                   ? TR_STEP_CAST
                 : tr_streq(name, "Bitcast")                              ? TR_STEP_BITCAST
                 : tr_streq(name, "SelectV2") || tr_streq(name, "Select") ? TR_STEP_SELECT
                                                                          : TR_STEP_LOOP;
    if (!in[0] || !tr_dtype_size(out) || !tr_dtype_is_plain(out)) return false;
    switch (step->kind) {
    case TR_STEP_CAST: return true;
    case TR_STEP_BITCAST: return tr_dtype_size(in[0]) == tr_dtype_size(out);
    case TR_STEP_SELECT: return in[0] == TR_BOOL && in[1] == out && in[2] == out;
    default: return pick_loop(step, in, out);
    }
}

/* Value `index`, whose type is there already. */
static tr_status *read_step(const tr_dtype *types, int index, const char *op_name, const int64_t *operands,
                            tr_computation_step *out) {
    tr_dtype in[TR_STEP_OPERANDS] = {0};
    out->op_name = op_name;
    for (int i = 0; i < TR_STEP_OPERANDS; i++) {
        if (operands[i] < -1 || operands[i] >= index)
            return tr_invalid("a step reads a value that comes later");
        out->operands[i] = (int)operands[i];
        if (operands[i] >= 0) in[i] = types[operands[i]];
    }
    if (pick_kind(out, in, types[index])) return NULL;
    return tr_error(TR_UNIMPLEMENTED, "%s of %s cannot be applied element by element", op_name,
                    tr_dtype_name(in[0]));
}

static tr_func single_step(const char *op_name, tr_dtype dtype, tr_arena *arena) {
    const tr_bytes name = tr_bytes_of(op_name);
    const tr_attr attrs[] = {tr_make_int_attr(arena, "arguments", 2),
                             tr_make_list_attr(arena, "steps", TR_ATTR_STRING, &name, 1),
                             tr_make_list_attr(arena, "types", TR_ATTR_TYPE, &dtype, 1),
                             tr_make_list_attr(arena, "operands", TR_ATTR_INT, (int64_t[]){0, 1, -1}, 3),
                             tr_make_list_attr(arena, "results", TR_ATTR_INT, &(int64_t){2}, 1)};
    return (tr_func){op_name, {tr_arena_copy(arena, attrs, sizeof attrs), TR_COUNT(attrs)}};
}

static tr_status *read_computation(const tr_func *func, const tr_dtype *element_types,
                                   tr_computation_form form, int count, tr_arena *arena,
                                   tr_computation *out) {
    const tr_attr *constants = list_of(func, "constants", TR_ATTR_TENSOR),
                  *names = list_of(func, "steps", TR_ATTR_STRING),
                  *step_types = list_of(func, "types", TR_ATTR_TYPE),
                  *operands = list_of(func, "operands", TR_ATTR_INT),
                  *results = list_of(func, "results", TR_ATTR_INT);
    if (tr_attr_int(&(tr_node){.attrs = func->attrs}, "arguments") != 2 * (int64_t)count)
        return tr_invalid("it must take %d arguments", 2 * count);
    const int first_step = 2 * count + constants->count;
    if ((int64_t)first_step + names->count > TR_MAX_COMPUTATION_VALUES)
        return tr_invalid("it has more than %d values", TR_MAX_COMPUTATION_VALUES);
    if (step_types->count != names->count || operands->count != TR_STEP_OPERANDS * names->count ||
        results->count != (form == TR_COMBINES ? count : 1))
        return tr_invalid("it has the wrong number of results or of operands");
    tr_dtype *types = tr_arena_array(arena, (size_t)first_step + (size_t)names->count, sizeof *types);
    for (int i = 0; i < first_step; i++) {
        const tr_tensor *constant = i < 2 * count ? NULL : constants->tensors[i - 2 * count];
        types[i] = constant ? constant->dtype : element_types[form == TR_COMBINES ? i % count : i / 2];
        if (!tr_dtype_is_plain(types[i]) || (constant && constant->count != 1))
            return tr_invalid("its arguments and constants must be single numbers");
    }
    tr_computation_step *steps = tr_arena_array(arena, (size_t)names->count, sizeof *steps);
    for (int64_t i = 0; i < names->count; i++) {
        types[first_step + i] = step_types->types[i];
        TR_TRY(read_step(types, first_step + (int)i, names->strings[i].data,
                         operands->ints + TR_STEP_OPERANDS * i, &steps[i]));
    }
    *out = (tr_computation){2 * count,      first_step,   first_step + names->count,
                            results->count, types,        constants->tensors,
                            steps,          results->ints};
    for (int i = 0; i < results->count; i++) {
        const tr_dtype wanted = form == TR_COMBINES ? element_types[i] : TR_BOOL;
        if (out->results[i] < first_step || out->results[i] >= out->value_count ||
            types[out->results[i]] != wanted)
            return tr_invalid("its result %d must be %s", i, tr_dtype_name(wanted));
    }
    return NULL;
}

tr_status *tr_prepare_computation(const tr_node *node, const char *attr, tr_computation_form form, int count,
                                  tr_arena *arena, tr_computation *out) {
    tr_func func = *tr_attr_func(node, attr);
    if (!tr_attrs_find(func.attrs, "steps")) {
        if (!node->placed && !tr_op_find(func.name)) return NULL;
        func = single_step(func.name, form == TR_COMBINES ? node->input_types[0] : TR_BOOL, arena);
    }
    return tr_status_wrap(read_computation(&func, node->input_types, form, count, arena, out), "its %s",
                          attr);
}

/* ---- Evaluating ---- */

static void *room_of(const tr_evaluator *self, int value) {
    return self->room + (size_t)value * VALUE_BYTES;
}

tr_status *tr_start_evaluator(tr_call *call, const tr_computation *computation, tr_evaluator *out) {
    if (!computation->steps) return tr_error(TR_FAILED_PRECONDITION, "its function has not been compiled");
    *out = (tr_evaluator){computation};
    const int count = computation->value_count, argument_count = computation->argument_count;
    TR_TRY(
        tr_scratch(call, count + argument_count + computation->result_count, sizeof(void *), &out->values));
    out->arguments = out->values + count;
    out->results = (void **)(out->arguments + argument_count);
    TR_TRY(tr_scratch(call, count, VALUE_BYTES, &out->room));
    for (int i = argument_count; i < count; i++) out->values[i] = room_of(out, i);
    for (int i = argument_count; i < computation->first_step; i++)
        tr_fill_elements(computation->types[i], room_of(out, i),
                         computation->constants[i - argument_count]->data, LANES);
    return NULL;
}

static void choose_words(uint32_t *restrict out, const void *const *in, int64_t count) {
    const uint8_t *conditions = in[0];
    const uint32_t *firsts = in[1], *seconds = in[2];
    for (int64_t i = 0; i < count; i++)
        out[i] = seconds[i] ^ ((firsts[i] ^ seconds[i]) & (0U - (conditions[i] != 0)));
}

static void choose_each(size_t size, char *out, const void *const *in, int64_t count) {
    const uint8_t *conditions = in[0];
    for (size_t i = 0; i < (size_t)count; i++)
        memcpy(out + i * size, (const char *)in[conditions[i] ? 1 : 2] + i * size, size);
}

static void apply_step(const tr_evaluator *self, int value, int64_t count) {
    const tr_computation *computation = self->computation;
    const tr_computation_step *step = &computation->steps[value - computation->first_step];
    const tr_dtype dtype = computation->types[value];
    const size_t size = tr_dtype_size(dtype);
    const void *in[TR_STEP_OPERANDS];
    for (int i = 0; i < TR_STEP_OPERANDS; i++) in[i] = self->values[tr_max(step->operands[i], 0)];
    void *out = room_of(self, value);
    if (step->kind == TR_STEP_LOOP && step->operands[1] >= 0)
        tr_binary_apply(&step->loop, out, (tr_strip){in[0], 1}, (tr_strip){in[1], 1}, count);
    else if (step->kind == TR_STEP_LOOP)
        tr_unary_apply(&step->loop, out, in[0], count);
    else if (step->kind == TR_STEP_CAST)
        tr_convert(dtype, out, computation->types[step->operands[0]], in[0], count);
    else if (step->kind == TR_STEP_BITCAST)
        memcpy(out, in[0], (size_t)count * size);
    else if (size == 4)
        choose_words(out, in, count);
    else
        choose_each(size, out, in, count);
}

void tr_evaluate(const tr_evaluator *self, int64_t count) {
    const tr_computation *computation = self->computation;
    for (int64_t done = 0; done < count; done += LANES) {
        const int64_t piece = tr_min(LANES, count - done);
        for (int i = 0; i < computation->argument_count; i++)
            self->values[i] =
                (const char *)self->arguments[i] + (size_t)done * tr_dtype_size(computation->types[i]);
        for (int i = computation->first_step; i < computation->value_count; i++) apply_step(self, i, piece);
        for (int i = 0; i < computation->result_count; i++) {
            const int64_t value = computation->results[i];
            const size_t size = tr_dtype_size(computation->types[value]);
            memcpy((char *)self->results[i] + (size_t)done * size, self->values[value], (size_t)piece * size);
        }
    }
}

void tr_combine(const tr_evaluator *self, tr_tensor *const *totals, int64_t to, tr_tensor *const *tensors,
                int64_t from, int64_t count) {
    const tr_computation_step *step = self->computation->steps;
    if (self->computation->value_count == 3 && step->kind == TR_STEP_LOOP && step->operands[0] == 0 &&
        step->operands[1] == 1 && step->loop.out_lane == step->loop.in_lane) {
        tr_accumulate(&step->loop, tr_tensor_at(*totals, to), tr_tensor_at(*tensors, from), count);
        return;
    }
    const int tensor_count = self->computation->result_count;
    for (int i = 0; i < tensor_count; i++) {
        self->arguments[i] = self->results[i] = tr_tensor_at(totals[i], to);
        self->arguments[tensor_count + i] = tr_tensor_at(tensors[i], from);
    }
    tr_evaluate(self, count);
}
