#include "graph/ops/lists/tensor_array.h"

#include "graph/ops/lists/pieces.h"
#include "graph/ops/op.h"
#include "graph/ops/variant.h"

void tr_tensor_array_close(tr_tensor_array *array) {
    array->closed = true;
    tr_slots_free(&array->values);
    tr_slots_free(&array->shapes);
    tr_tensors_release(&array->latest_shape, 1);
    tr_tensors_release(&array->was_read, 1);
}

static void clear_array(tr_object *object) {
    tr_tensor_array_close((tr_tensor_array *)object);
}

const tr_class tr_tensor_array_class = {"tensor array", sizeof(tr_tensor_array), clear_array};

tr_status *tr_tensor_array_grow(tr_tensor_array *array, int64_t count) {
    TR_TRY(tr_slots_resize(&array->shapes, count));
    tr_tensor *old = array->was_read;
    if (!old || old->count < count) {
        tr_tensor *flags = NULL;
        TR_TRY(tr_tensor_zeros(TR_BOOL, &TR_SHAPE(array->shapes.capacity), &flags));
        if (old) tr_copy_elements(TR_BOOL, flags->data, old->data, old->count);
        tr_tensor_release(old);
        array->was_read = flags;
    }
    return tr_slots_resize(&array->values, count);
}

static tr_status *note_shape(tr_tensor_array *array, int64_t index, const tr_shape *shape) {
    const tr_tensor *latest = array->latest_shape;
    if (!latest || latest->count != shape->rank ||
        memcmp(latest->data, shape->dims, tr_tensor_bytes(latest)) != 0) {
        tr_tensors_release(&array->latest_shape, 1);
        TR_TRY(tr_tensor_from(TR_INT64, &TR_SHAPE(shape->rank), shape->dims, &array->latest_shape));
    }
    return tr_slots_set(&array->shapes, index, array->latest_shape);
}

static bool *read_flag(const tr_tensor_array *array, int64_t index) {
    return tr_tensor_at(array->was_read, index);
}

static tr_status *add_to(tr_tensor_array *array, int64_t index, const tr_tensor *value) {
    tr_shape shape;
    TR_TRY(tr_tensor_as_shape(array->shapes.items[index], &shape));
    if (!tr_shape_equal(&shape, &value->shape))
        return tr_invalid("cannot add shape %s to element %" PRId64 ", of shape %s",
                          tr_shape_text(&value->shape).text, index, tr_shape_text(&shape).text);
    if (!array->values.items[index]) return tr_slots_set(&array->values, index, value);
    tr_tensor *sum = NULL;
    TR_TRY(tr_variant_add(array->values.items[index], value, &sum));
    array->has_sums = true;
    tr_status *status = tr_slots_set(&array->values, index, sum);
    tr_tensor_release(sum);
    return status;
}

tr_status *tr_tensor_array_write(tr_tensor_array *array, int64_t index, const tr_tensor *value) {
    if (array->grows && index >= array->values.count) TR_TRY(tr_tensor_array_grow(array, index + 1));
    TR_TRY(tr_check_slot(&array->values, index));
    TR_TRY(tr_check_element_type(array->dtype, value->dtype));
    if (!tr_shape_compatible(&array->element_shape, &value->shape))
        return tr_invalid("the array's elements have shape %s, not %s",
                          tr_shape_text(&array->element_shape).text, tr_shape_text(&value->shape).text);
    if (array->shapes_are_identical) array->element_shape = value->shape;
    if (*read_flag(array, index))
        return tr_invalid("element %" PRId64 " cannot be written after it was read", index);
    if (array->shapes.items[index])
        return array->is_gradient ? add_to(array, index, value)
                                  : tr_invalid("element %" PRId64 " cannot be written twice", index);
    TR_TRY(note_shape(array, index, &value->shape));
    return tr_slots_set(&array->values, index, value);
}

static tr_status *make_zeros(tr_tensor_array *array, int64_t index) {
    tr_shape shape = array->element_shape;
    if (array->shapes.items[index]) TR_TRY(tr_tensor_as_shape(array->shapes.items[index], &shape));
    if (!tr_shape_is_known(&shape))
        return tr_invalid("element %" PRId64 " was not written, and its shape %s is not known", index,
                          tr_shape_text(&shape).text);
    TR_TRY(note_shape(array, index, &shape));
    return tr_tensor_zeros(array->dtype, &shape, &array->values.items[index]);
}

tr_status *tr_tensor_array_read(tr_tensor_array *array, int64_t index, tr_tensor **out) {
    /* The forward array may have been shorter when its gradient was started. */
    if (array->is_gradient && index >= array->values.count) TR_TRY(tr_tensor_array_grow(array, index + 1));
    TR_TRY(tr_check_slot(&array->values, index));
    if (array->clears_after_read && *read_flag(array, index))
        return tr_invalid("element %" PRId64 " was cleared by an earlier read, as clear_after_read is set",
                          index);
    tr_tensor **slot = &array->values.items[index];
    if (!*slot) TR_TRY(make_zeros(array, index));
    *out = tr_tensor_retain(*slot);
    *read_flag(array, index) = true;
    if (array->clears_after_read) tr_tensors_release(slot, 1);
    return NULL;
}

static tr_status *prepend(const tr_shape *prefix, tr_shape *shape) {
    if (shape->rank < 0) return NULL;
    tr_shape longer = *prefix;
    TR_TRY(tr_shape_extend(&longer, shape, 0, shape->rank));
    *shape = longer;
    return NULL;
}

tr_status *tr_tensor_array_start_gradient(tr_tensor_array *gradient, const tr_tensor_array *forward,
                                          const tr_shape *prefix) {
    gradient->dtype = forward->dtype;
    gradient->element_shape = forward->element_shape;
    gradient->shapes_are_identical = forward->shapes_are_identical;
    gradient->split_count = forward->split_count;
    gradient->is_gradient = gradient->clears_after_read = true;
    TR_TRY(prepend(prefix, &gradient->element_shape));
    TR_TRY(tr_tensor_array_grow(gradient, forward->values.count));
    for (int64_t i = 0; i < forward->values.count; i++) {
        if (!forward->shapes.items[i]) continue;
        tr_shape shape;
        TR_TRY(tr_tensor_as_shape(forward->shapes.items[i], &shape));
        TR_TRY(prepend(prefix, &shape));
        TR_TRY(note_shape(gradient, i, &shape));
    }
    return NULL;
}
