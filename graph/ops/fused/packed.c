#include "graph/ops/fused/packed.h"

#include "graph/math/isa.h"
#include "graph/math/words.h"
#include "graph/ops/resource.h"
#include "graph/ops/roles.h"
#include "proto/spill.h"

static void clear_packed(tr_object *object) {
    tr_tensor_release(((tr_packed *)object)->words);
    tr_tensor_release(((tr_packed *)object)->plain);
}

const tr_class tr_packed_class = {"packed weights", sizeof(tr_packed), clear_packed};

bool tr_same_packing(const tr_packing *a, const tr_packing *b) {
    return a->form == b->form && a->words == b->words && a->transposed == b->transposed &&
           a->columns == b->columns && a->groups == b->groups && tr_shape_equal(&a->shape, &b->shape);
}

void tr_describe_packing(const tr_packing *packing, tr_text *text) {
    tr_text_printf(text, "%s %s form=%d words=%d transposed=%d columns=%" PRId64 " groups=%" PRId64,
                   tr_isa_in_use->name, tr_shape_text(&packing->shape).text, (int)packing->form,
                   (int)packing->words, packing->transposed, packing->columns, packing->groups);
}

static tr_right_operand as_matrix(const tr_packing *packing, const tr_tensor *plain) {
    const int64_t columns = packing->columns, depth = plain->count / columns;
    return (tr_right_operand){plain->dtype,
                              plain->data,
                              depth,
                              columns,
                              packing->transposed ? depth : 1,
                              packing->transposed ? 1 : columns};
}

/* As much of it as packing needs. To panels, all the depth is one tap. False if the form does not suit it. */
static bool outline_convolution(const tr_packing *packing, int64_t depth, tr_convolution *out) {
    const tr_shape *filter = &packing->shape;
    *out = (tr_convolution){1,
                            depth * packing->groups,
                            packing->columns,
                            packing->groups,
                            {TR_UNIT_AXIS, TR_UNIT_AXIS, TR_UNIT_AXIS}};
    if (packing->form > TR_FILTER_PANELS) {
        for (int back = 1; back <= tr_min(filter->rank - 2, TR_MAX_WINDOW_RANK); back++)
            out->axes[TR_MAX_WINDOW_RANK - back].size = tr_size_at(filter, -2 - back);
        out->in_channels = depth / tr_tap_count(out) * packing->groups;
    }
    return tr_filter_depth(out) == depth && tr_form_suits(out, packing->form);
}

tr_status *tr_pack_weights(tr_team team, const tr_tensor *plain, const tr_packing *packing,
                           tr_tensor **words) {
    const tr_right_operand b = as_matrix(packing, plain);
    tr_convolution conv;
    *words = NULL;
    if (!tr_shape_equal(&plain->shape, &packing->shape) || !outline_convolution(packing, b.depth, &conv))
        return NULL;
    if (packing->words) {
        TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(tr_packed_word_count(packing->words, b.depth, b.columns)),
                             words));
        tr_status *status = tr_pack_words(team, packing->words, &b, (*words)->data);
        if (status) tr_tensors_release(words, 1);
        return status;
    }
    if (!packing->transposed) return tr_pack_filter(team, &conv, plain->data, packing->form, words);
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(tr_packed_count(b.depth, b.columns)), words));
    tr_pack_f32(team, b.data, b.stride, b.step, b.depth, b.columns, (*words)->data);
    return NULL;
}

tr_tensor *tr_packed_new(const tr_tensor *plain, const tr_packing *packing, tr_tensor *words) {
    const bool rounds = packing->words && plain->dtype == TR_FLOAT;
    const bool is_permutation = words && packing->form == TR_FILTER_PANELS && !rounds;
    tr_unload_spilled(plain);
    tr_packed *self = tr_object_new(&tr_packed_class);
    self->packing = *packing;
    self->dtype = plain->dtype;
    self->words = words;
    self->plain = is_permutation ? NULL : tr_tensor_retain(plain);
    return tr_scalar_object(TR_VARIANT, self);
}

tr_status *tr_unpack_weights(tr_team team, const tr_packed *packed, tr_tensor **plain) {
    if (packed->plain) {
        *plain = tr_tensor_retain(packed->plain);
        return NULL;
    }
    const tr_packing *packing = &packed->packing;
    TR_TRY(tr_tensor_new(packed->dtype, &packing->shape, plain));
    const tr_right_operand b = as_matrix(packing, *plain);
    tr_convolution conv;
    tr_status *status = NULL;
    if (packing->words)
        status = tr_unpack_words(team, packing->words, packed->words->data, &b);
    else if (packing->transposed)
        tr_unpack_f32(team, packed->words->data, b.stride, b.step, b.depth, b.columns, b.data);
    else if (outline_convolution(packing, b.depth, &conv))
        tr_unpack_filter(team, &conv, packed->words->data, b.data);
    if (status) tr_tensors_release(plain, 1);
    return status;
}

static tr_status *pack_prepare(const tr_node *node, void *params) {
    const int64_t form = tr_attr_int(node, "form"), words = tr_attr_int(node, "words");
    tr_packing *self = params;
    *self = (tr_packing){*tr_attr_shape(node, "shape"), tr_attr_int(node, "columns"),
                         tr_attr_int(node, "groups"),   (tr_filter_form)form,
                         (tr_word_kind)words,           tr_attr_bool(node, "transposed")};
    const int64_t count = tr_shape_count(&self->shape);
    const bool has_form =
        form < TR_FILTER_FORMS && words < TR_WORD_KINDS && (words || node->input_types[0] == TR_FLOAT);
    if (has_form && count > 0 && count % self->columns == 0 && self->columns % self->groups == 0) return NULL;
    return tr_invalid("its form does not suit its weights");
}

/* A prologue asks the store instead. */
static tr_status *pack_run(tr_call *call) {
    tr_tensor *words = NULL;
    TR_TRY(tr_pack_weights(call->team, call->in[0], call->params, &words));
    call->out[0] = tr_packed_new(call->in[0], call->params, words);
    return NULL;
}

/* ---- In a loop whose weights are not frozen, but mostly the same in each iteration ---- */

/* Among the step's resources. It keeps the weights, so nothing can change them in place unnoticed. */
typedef struct {
    tr_object object;
    tr_tensor *plain, *form;
} last_weights;

static void clear_last_weights(tr_object *object) {
    tr_tensor_release(((last_weights *)object)->plain);
    tr_tensor_release(((last_weights *)object)->form);
}

static const tr_class last_weights_class = {"last weights", sizeof(last_weights), clear_last_weights};

typedef struct {
    tr_packing packing;
    tr_tensor *handle;
} repeated_packing;

static tr_status *repeated_prepare(const tr_node *node, void *params) {
    ((repeated_packing *)params)->handle = tr_handle_new(node->placed, "step", node->name);
    return pack_prepare(node, params);
}

static void repeated_release(void *params) {
    tr_tensor_release(((repeated_packing *)params)->handle);
}

/* Weights are packed when they come for the second time in a row. */
static tr_status *repeated_run(tr_call *call) {
    const repeated_packing *self = call->params;
    tr_tensor *plain = call->in[0], *words = NULL;
    last_weights *last = NULL;
    TR_TRY(tr_resource_find_or_add(call, self->handle, &last_weights_class, &last, NULL));
    const tr_packed *packed = last->plain == plain ? tr_packed_in(last->form) : NULL;
    if (!packed || !packed->words || !tr_same_packing(&packed->packing, &self->packing)) {
        if (packed) TR_TRY(tr_pack_weights(call->team, plain, &self->packing, &words));
        clear_last_weights(&last->object);
        last->plain = tr_tensor_retain(plain);
        last->form = tr_packed_new(plain, &self->packing, words);
    }
    call->out[0] = tr_tensor_retain(last->form);
    return NULL;
}

#define PACKING_SIGNATURE                                                                                    \
    .inputs = "weights: T", .outputs = "packed: variant",                                                    \
    .attrs =                                                                                                 \
        "T: {float, bfloat16, int8, uint8, int16, int32}; shape: shape; transposed: bool; columns: int "     \
        ">= 1; groups: int >= 1; form: int >= 1; words: int >= 0"

static const tr_op ops[] = {
    {.name = "_PackRepeated",
     PACKING_SIGNATURE,
     .flags = TR_OP_CACHES,
     .params_size = sizeof(repeated_packing),
     .prepare = repeated_prepare,
     .release = repeated_release,
     .run = repeated_run},
    {.name = "_PackWeights",
     PACKING_SIGNATURE,
     .role = TR_ROLE_PACK,
     .params_size = sizeof(tr_packing),
     .prepare = pack_prepare,
     .run = pack_run},
};
TR_REGISTER_OPS(ops);
