/* Ops that choose among their operands, element by element. */
#include "base/clones.h"
#include "graph/ops/math/define.h"
#include "graph/ops/roles.h"

/* Both sides are read before the choice, which lets the loop vectorise. */
#define CHOOSE(name, type)                                                                                   \
    TR_INLINED void name##_stepping(type *out, const uint8_t *condition, const type *yes, int64_t yes_step,  \
                                    const type *no, int64_t no_step, int64_t count) {                        \
        TR_EACH(count) {                                                                                     \
            const type x = yes[i * yes_step], y = no[i * no_step];                                           \
            out[i] = condition[i] ? x : y;                                                                   \
        }                                                                                                    \
    }                                                                                                        \
    TR_CLONED static void name(void *out, const uint8_t *condition, tr_strip yes, tr_strip no,               \
                               int64_t count) {                                                              \
        if (yes.step && no.step)                                                                             \
            name##_stepping(out, condition, yes.data, 1, no.data, 1, count);                                 \
        else if (yes.step)                                                                                   \
            name##_stepping(out, condition, yes.data, 1, no.data, 0, count);                                 \
        else if (no.step)                                                                                    \
            name##_stepping(out, condition, yes.data, 0, no.data, 1, count);                                 \
        else                                                                                                 \
            name##_stepping(out, condition, yes.data, 0, no.data, 0, count);                                 \
    }

CHOOSE(choose_8, uint8_t)
CHOOSE(choose_16, uint16_t)
CHOOSE(choose_32, uint32_t)
CHOOSE(choose_64, uint64_t)

static void choose(const void *context, void *out, const tr_strip *operands, int64_t count) {
    const tr_dtype dtype = *(const tr_dtype *)context;
    const size_t size = tr_dtype_size(dtype);
    const uint8_t *condition = operands[0].data;
    if (!operands[0].step) {
        const tr_strip chosen = operands[*condition ? 1 : 2];
        if (chosen.data != out)
            (chosen.step ? tr_copy_elements : tr_fill_elements)(dtype, out, chosen.data, count);
    } else if (tr_dtype_is_plain(dtype) && size <= sizeof(uint64_t)) {
        (size == 1   ? choose_8
         : size == 2 ? choose_16
         : size == 4 ? choose_32
                     : choose_64)(out, condition, operands[1], operands[2], count);
    } else {
        for (int64_t i = 0; i < count; i++) {
            const tr_strip chosen = operands[condition[i] ? 1 : 2];
            if (chosen.data == out) continue;
            tr_copy_elements(dtype, (char *)out + (size_t)i * size,
                             (const char *)chosen.data + (size_t)(i * chosen.step) * size, 1);
        }
    }
}

static tr_status *select_as(tr_call *call, const tr_shape *shape, const tr_shape *condition_shape) {
    const tr_tensor *condition = call->in[0];
    if (condition->count == 1) {
        const tr_tensor *chosen = call->in[*(const uint8_t *)condition->data ? 1 : 2];
        if (chosen->count == tr_shape_count(shape)) return tr_reshape_output(call, 0, chosen, shape);
    }
    TR_TRY(tr_make_output_in_place(call, shape));
    tr_broadcast_run(call->team, &(tr_broadcast){.out = call->out[0],
                                                 .operand_count = 3,
                                                 .operands = {condition, call->in[1], call->in[2]},
                                                 .shapes = {condition_shape},
                                                 .function = choose,
                                                 .context = &call->out[0]->dtype,
                                                 .cost = 2});
    return NULL;
}

/* The condition is a scalar, or has an element for each row, or for each element. */
static tr_status *select_shape(tr_shapes *shapes) {
    const tr_shape *condition = shapes->in[0];
    tr_shape *out = &shapes->out[0];
    TR_TRY(tr_shape_merge(shapes->in[1], shapes->in[2], out));
    if (condition->rank <= 0 || (condition->rank == 1 && out->rank < 0)) return NULL;
    if (condition->rank == 1 && out->rank > 1)
        return tr_merge_size(&out->dims[0], condition->dims[0], "the numbers of rows and of conditions");
    return tr_shape_merge(out, condition, out);
}

static tr_status *select_run(tr_call *call) {
    tr_shape shape, condition = call->in[0]->shape;
    TR_TRY(tr_call_shapes(call, &shape));
    while (condition.rank < shape.rank) condition.dims[condition.rank++] = 1;
    return select_as(call, &shape, &condition);
}

static tr_status *select_v2_run(tr_call *call) {
    tr_shape shape;
    TR_TRY(tr_call_shapes(call, &shape));
    return select_as(call, &shape, NULL);
}

static tr_status *clip_shape(tr_shapes *shapes) {
    shapes->out[0] = *shapes->in[0];
    for (int bound = 1; bound <= 2; bound++)
        if (shapes->in[bound]->rank > 0) TR_TRY(tr_shape_merge(shapes->out, shapes->in[bound], shapes->out));
    return NULL;
}

/* Each part of a complex number is clipped by itself. */
#define EACH_PART(choice) __builtin_complex(choice(creal(x), creal(y)), choice(cimag(x), cimag(y)))

TR_BINARY_COMPLEX(smaller_parts, EACH_PART(TR_SMALLER))
static const tr_operation smaller_parts = {.binary = {TR_COMPLEX(smaller_parts)}};

TR_BINARY_COMPLEX(larger_parts, EACH_PART(TR_LARGER))
static const tr_operation larger_parts = {.binary = {TR_COMPLEX(larger_parts)}};

static tr_status *clip_run(tr_call *call) {
    tr_tensor *out = call->out[0];
    const bool by_parts = tr_kind_of(out->dtype) == TR_KIND_COMPLEX;
    const tr_inner_loop at_most =
        tr_pick_loop(by_parts ? &smaller_parts : &tr_minimum, out->dtype, out->dtype);
    const tr_inner_loop at_least =
        tr_pick_loop(by_parts ? &larger_parts : &tr_maximum, out->dtype, out->dtype);
    tr_broadcast_binary(call->team, &at_most, out, call->in[0], call->in[2]);
    tr_broadcast_binary(call->team, &at_least, out, out, call->in[1]);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Select",
     .inputs = "condition: bool; t: T; e: T",
     .outputs = "output: T",
     .attrs = "T: type",
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .shape = select_shape,
     .run = select_run},
    {.name = "SelectV2",
     .inputs = "condition: bool; t: T; e: T",
     .outputs = "output: T",
     .attrs = "T: type",
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_broadcast,
     .run = select_v2_run,
     .role = TR_ROLE_SELECT},
    {.name = "ClipByValue",
     .inputs = "t: T; clip_value_min: T; clip_value_max: T",
     .outputs = "output: T",
     .attrs = "T: numbertype",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = clip_shape,
     .run = clip_run,
     .role = TR_ROLE_CLIP},
};
TR_REGISTER_OPS(ops);
