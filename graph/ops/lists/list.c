#include "graph/ops/lists/list.h"

tr_status *tr_optional_new(tr_tensor *const *components, int count, tr_tensor **out) {
    tr_optional *optional = tr_object_new(&tr_optional_class);
    tr_status *status = NULL;
    for (int i = 0; i < count && !status; i++) status = tr_slots_push(&optional->slots, components[i]);
    if (status)
        tr_object_release(optional);
    else
        *out = tr_scalar_object(TR_VARIANT, optional);
    return status;
}

tr_status *tr_variant_in(const tr_tensor *tensor, const tr_class *class, void *out) {
    const bool is_one = tensor->dtype == TR_VARIANT && tensor->count == 1;
    void *object = is_one ? tr_object_as(tr_object_at(tensor, 0), class) : NULL;
    memcpy(out, &object, sizeof object);
    if (object) return NULL;
    return tr_invalid("a %s tensor of shape %s is not one %s", tr_dtype_name(tensor->dtype),
                      tr_shape_text(&tensor->shape).text, class->name);
}
