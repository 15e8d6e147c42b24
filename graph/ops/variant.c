#include "graph/ops/variant.h"

#include "graph/ops/lists/list.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/math/loops.h"
#include "graph/ops/ragged/encoded.h"

#include <inttypes.h>

/* Sets *out to an object like `model` whose slots, given in *slots, are all missing. */
static tr_status *blank_like(const tr_object *model, tr_object **out, tr_slots **slots) {
    const tr_slots *held = tr_variant_slots(model);
    if (!held || model->class == &tr_composite_class)
        return tr_invalid(
            "only lists, maps, optionals and ragged tensors take part in arithmetic as variants");
    const tr_tensor_list *list = tr_object_as(model, &tr_tensor_list_class);
    *out =
        list ? &tr_tensor_list_new(list->dtype, &list->element_shape)->object : tr_object_new(model->class);
    *slots = (tr_slots *)tr_variant_slots(*out);
    (*slots)->nesting = held->nesting;
    return tr_slots_resize(*slots, held->count);
}

/* Sets *out to a ragged tensor with these parts' splits. Takes `status`, from making the values, and them. */
static tr_status *with_values(const tr_slots *parts, tr_status *status, tr_tensor **values, tr_object **out) {
    if (!status)
        status = tr_composite_new(TR_RAGGED_KIND, (tr_bytes){0}, parts->items, parts->count - 1, out);
    if (!status) status = tr_slots_push(&((tr_composite *)*out)->slots, *values);
    tr_tensors_release(values, 1);
    return status;
}

static tr_status *zero_object(const tr_object *model, tr_object **out) {
    const tr_slots *ragged = tr_ragged_parts(model);
    tr_tensor *values = NULL;
    if (ragged)
        return with_values(ragged, tr_variant_zeros_like(tr_ragged_values(ragged), &values), &values, out);
    if (tr_object_as(model, &tr_tensor_map_class)) {
        *out = tr_object_new(&tr_tensor_map_class);
        return NULL;
    }
    tr_slots *zeros = NULL;
    TR_TRY(blank_like(model, out, &zeros));
    tr_tensor *const *items = tr_variant_slots(model)->items;
    for (int64_t i = 0; i < zeros->count; i++)
        if (items[i]) TR_TRY(tr_variant_zeros_like(items[i], &zeros->items[i]));
    return NULL;
}

static tr_status *add_items(const tr_tensor *a, const tr_tensor *b, tr_slots *sums, int64_t index) {
    if (a && b) return tr_variant_add(a, b, &sums->items[index]);
    return a || b ? tr_slots_set(sums, index, a ? a : b) : NULL;
}

static tr_status *add_ragged(const tr_slots *a, const tr_slots *b, tr_object **out) {
    tr_tensor *sum = NULL;
    if (!b || a->count != b->count) return tr_invalid("a ragged tensor can be added only to one of its rank");
    return with_values(a, tr_variant_add(tr_ragged_values(a), tr_ragged_values(b), &sum), &sum, out);
}

/* The sum has the keys of both. */
static tr_status *add_maps(const tr_tensor_map *a, const tr_tensor_map *b, tr_object **out) {
    if (!b) return tr_invalid("a tensor map can be added only to another");
    tr_tensor_map *sums = tr_object_new(&tr_tensor_map_class);
    *out = &sums->object;
    tr_status *status = tr_tensor_map_copy(sums, a);
    for (int64_t i = 0; i < b->slots.count && !status; i += 2) {
        tr_tensor *key = b->slots.items[i], *value = b->slots.items[i + 1], *held = NULL, *sum = NULL;
        status = tr_tensor_map_find(a, key, &held);
        if (!status && held) status = tr_variant_add(held, value, &sum);
        if (!status) status = tr_tensor_map_put(sums, key, held ? sum : value);
        tr_tensor_release(sum);
    }
    return status;
}

static tr_status *add_objects(const tr_object *a, const tr_object *b, tr_object **out) {
    if (tr_ragged_parts(a)) return add_ragged(tr_ragged_parts(a), tr_ragged_parts(b), out);
    if (tr_object_as(a, &tr_tensor_map_class))
        return add_maps((const tr_tensor_map *)a, tr_object_as(b, &tr_tensor_map_class), out);
    tr_slots *sums = NULL;
    TR_TRY(blank_like(a, out, &sums));
    if (!tr_object_as(b, a->class)) return tr_invalid("a %s can be added only to another", a->class->name);
    const tr_slots *left = tr_variant_slots(a), *right = tr_variant_slots(b);
    if (left->count != right->count)
        return tr_invalid("cannot add a %s of %" PRId64 " tensors to one of %" PRId64, a->class->name,
                          left->count, right->count);
    tr_tensor_list *list = tr_object_as(*out, &tr_tensor_list_class);
    if (list) {
        const tr_tensor_list *other = (const tr_tensor_list *)b;
        TR_TRY(tr_check_element_type(list->dtype, other->dtype));
        TR_TRY(tr_shape_merge(&list->element_shape, &other->element_shape, &list->element_shape));
    }
    sums->nesting = left->nesting > right->nesting ? left->nesting : right->nesting;
    for (int64_t i = 0; i < sums->count; i++) TR_TRY(add_items(left->items[i], right->items[i], sums, i));
    return NULL;
}

static tr_status *add_numbers(const tr_tensor *a, const tr_tensor *b, tr_tensor **out) {
    const tr_inner_loop loop = tr_pick_loop(&tr_addition, a->dtype, a->dtype);
    if (!loop.binary) return tr_unsupported_type(a->dtype);
    TR_TRY(tr_tensor_new(a->dtype, &a->shape, out));
    tr_binary_apply(&loop, (*out)->data, (tr_strip){a->data, 1}, (tr_strip){b->data, 1}, a->count);
    return NULL;
}

/* Gives `result` to the caller, or releases it after a failure. */
static tr_status *hand_over(tr_status *status, tr_tensor *result, tr_tensor **out) {
    if (status)
        tr_tensor_release(result);
    else
        *out = result;
    return status;
}

tr_status *tr_variant_zeros_like(const tr_tensor *tensor, tr_tensor **out) {
    tr_tensor *zeros = NULL;
    tr_status *status = tr_tensor_zeros(tensor->dtype, &tensor->shape, &zeros);
    for (int64_t i = 0; tensor->dtype == TR_VARIANT && i < tensor->count && !status; i++)
        status = zero_object(tr_object_at(tensor, i), tr_tensor_at(zeros, i));
    return hand_over(status, zeros, out);
}

tr_status *tr_variant_add(const tr_tensor *a, const tr_tensor *b, tr_tensor **out) {
    if (a->dtype != b->dtype || !tr_shape_equal(&a->shape, &b->shape))
        return tr_invalid("cannot add %s %s and %s %s", tr_dtype_name(a->dtype),
                          tr_shape_text(&a->shape).text, tr_dtype_name(b->dtype),
                          tr_shape_text(&b->shape).text);
    if (a->dtype != TR_VARIANT) return add_numbers(a, b, out);
    tr_tensor *sum = NULL;
    tr_status *status = tr_tensor_new(TR_VARIANT, &a->shape, &sum);
    for (int64_t i = 0; i < a->count && !status; i++)
        status = add_objects(tr_object_at(a, i), tr_object_at(b, i), tr_tensor_at(sum, i));
    return hand_over(status, sum, out);
}
