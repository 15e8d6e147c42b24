#include "actors/remote/values.h"

#include "graph/ops/lists/list.h"
#include "graph/ops/resource.h"
#include "proto/tensor_proto.h"
#include "proto/wire.h"

/* ---- Encoding ---- */

/* Each string is its size in 64 bits, and its bytes. */
static tr_status *encode_strings(const tr_tensor *tensor, tr_packet *packet) {
    int64_t size = 0;
    for (int64_t i = 0; i < tensor->count; i++)
        size += (int64_t)(sizeof(uint64_t) + tr_string_at(tensor, i).size);
    tr_tensor *blob = NULL;
    TR_TRY(tr_tensor_new(TR_UINT8, &TR_SHAPE(size), &blob));
    tr_vec_push(&packet->blobs, blob);
    char *next = blob->data;
    for (int64_t i = 0; i < tensor->count; i++) {
        const tr_bytes text = tr_string_at(tensor, i);
        next = mempcpy(next, &(uint64_t){text.size}, sizeof(uint64_t));
        if (text.size) next = mempcpy(next, text.data, text.size);
    }
    return NULL;
}

static tr_status *encode_element(const tr_object *object, tr_arena *arena, tr_packet *packet,
                                 Troupe__Element *out) {
    if (!object) return NULL;
    const tr_handle *handle = tr_object_as(object, &tr_handle_class);
    if (handle && !handle->owned) {
        out->kind = TROUPE__ELEMENT__KIND__HANDLE;
        out->device = (char *)handle->device;
        out->container = (char *)handle->container;
        out->name = (char *)handle->name;
        return NULL;
    }
    const tr_slots *slots = tr_variant_slots(object);
    if (!slots)
        return tr_invalid("%s %s cannot leave its process", handle ? "an anonymous" : "a",
                          handle ? handle->owned->class->name : object->class->name);
    const tr_tensor_list *list = tr_object_as(object, &tr_tensor_list_class);
    const tr_composite *composite = tr_object_as(object, &tr_composite_class);
    out->kind = list                                    ? TROUPE__ELEMENT__KIND__LIST
                : composite                             ? TROUPE__ELEMENT__KIND__COMPOSITE
                : object->class == &tr_tensor_map_class ? TROUPE__ELEMENT__KIND__MAP
                                                        : TROUPE__ELEMENT__KIND__OPTIONAL;
    if (composite) {
        out->name = composite->kind;
        out->metadata = tr_binary_of(tr_string_bytes(&composite->metadata));
    }
    if (list) {
        out->dtype = (int32_t)list->dtype;
        out->most = list->most;
        out->any_rank = list->element_shape.rank < 0;
        out->n_dims = out->any_rank ? 0 : (size_t)list->element_shape.rank;
        out->dims = (int64_t *)list->element_shape.dims;
    }
    return tr_values_encode(slots->items, out->n_items = (size_t)slots->count, arena, packet, &out->items);
}

static tr_status *encode(const tr_tensor *tensor, tr_arena *arena, tr_packet *packet, Troupe__Value *out) {
    out->dtype = (int32_t)tensor->dtype;
    out->n_dims = (size_t)tensor->shape.rank;
    out->dims = (int64_t *)tensor->shape.dims;
    if (tensor->dtype == TR_STRING) return encode_strings(tensor, packet);
    if (tr_dtype_is_plain(tensor->dtype)) {
        tr_vec_push(&packet->blobs, tr_tensor_retain(tensor));
        return NULL;
    }
    out->elements = tr_arena_array(arena, out->n_elements = (size_t)tensor->count, sizeof(void *));
    for (int64_t i = 0; i < tensor->count; i++) {
        out->elements[i] = tr_message_new(&troupe__element__descriptor, arena);
        TR_TRY(encode_element(tr_object_at(tensor, i), arena, packet, out->elements[i]));
    }
    return NULL;
}

tr_status *tr_values_encode(tr_tensor *const *tensors, size_t count, tr_arena *arena, tr_packet *packet,
                            Troupe__Value ***out) {
    Troupe__Value **values = *out = tr_arena_array(arena, count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        values[i] = tr_message_new(&troupe__value__descriptor, arena);
        if (tensors[i]) TR_TRY(encode(tensors[i], arena, packet, values[i]));
    }
    return NULL;
}

/* ---- Decoding ---- */

static tr_status *mismatch(tr_dtype dtype, const tr_shape *shape) {
    return tr_invalid("a %s tensor of shape %s came with the wrong amount of data", tr_dtype_name(dtype),
                      tr_shape_text(shape).text);
}

static tr_status *decode_strings(const tr_tensor *blob, tr_tensor *tensor) {
    tr_bytes rest = {blob->data, (size_t)blob->count}, head, text;
    for (int64_t i = 0; i < tensor->count; i++) {
        uint64_t size = 0;
        if (tr_take_bytes(&rest, sizeof size, &head))
            memcpy(&size, head.data, sizeof size);
        else
            return mismatch(TR_STRING, &tensor->shape);
        if (!tr_take_bytes(&rest, size, &text)) return mismatch(TR_STRING, &tensor->shape);
        char *place = tr_string_make(tr_tensor_at(tensor, i), text.size);
        if (!place) return tr_error(TR_RESOURCE_EXHAUSTED, "no memory for a string of %zu bytes", text.size);
        memcpy(place, text.data, text.size);
    }
    return rest.size ? mismatch(TR_STRING, &tensor->shape) : NULL;
}

/* A list's items have its type and fit its shape, and any other variant's are all there. */
static tr_status *decode_items(const Troupe__Element *element, tr_unpacking *from, const tr_tensor_list *list,
                               tr_slots *slots) {
    tr_status *status = tr_slots_resize(slots, (int64_t)element->n_items);
    for (size_t i = 0; !status && i < element->n_items; i++) {
        tr_tensor *item = NULL;
        status = tr_value_decode(element->items[i], from, &item);
        if (!status && (list ? item && item->dtype != list->dtype : !item))
            status = tr_invalid("item %zu of a variant is missing, or of another type", i);
        if (!status && item) status = tr_slots_set(slots, (int64_t)i, item);
        tr_tensor_release(item);
    }
    return status;
}

static tr_status *decode_list(const Troupe__Element *element, tr_unpacking *from, tr_object **out) {
    tr_shape shape = TR_ANY_SHAPE;
    if (!element->any_rank) TR_TRY(tr_shape_from(element->dims, (int64_t)element->n_dims, &shape));
    if (element->dtype && !tr_dtype_size((tr_dtype)element->dtype))
        return tr_invalid("a list has data type %d", element->dtype);
    tr_tensor_list *list = tr_tensor_list_new((tr_dtype)element->dtype, &shape);
    list->most = element->most;
    *out = &list->object;
    return decode_items(element, from, list, &list->slots);
}

static tr_status *decode_map(const Troupe__Element *element, tr_unpacking *from, tr_object **out) {
    tr_slots items = {0};
    *out = tr_object_new(&tr_tensor_map_class);
    tr_status *status = decode_items(element, from, NULL, &items);
    if (!status) status = tr_tensor_map_fill((tr_tensor_map *)*out, &items);
    tr_slots_free(&items);
    return status;
}

static tr_status *decode_element(const Troupe__Element *element, tr_unpacking *from, tr_object **out) {
    switch (element->kind) {
    case TROUPE__ELEMENT__KIND__EMPTY: return NULL;
    case TROUPE__ELEMENT__KIND__HANDLE: {
        tr_tensor *handle = tr_handle_new(element->device, element->container, element->name);
        *out = tr_object_retain(tr_object_at(handle, 0));
        tr_tensor_release(handle);
        return NULL;
    }
    case TROUPE__ELEMENT__KIND__LIST: return decode_list(element, from, out);
    case TROUPE__ELEMENT__KIND__OPTIONAL:
        *out = tr_object_new(&tr_optional_class);
        return decode_items(element, from, NULL, &((tr_optional *)*out)->slots);
    case TROUPE__ELEMENT__KIND__MAP: return decode_map(element, from, out);
    case TROUPE__ELEMENT__KIND__COMPOSITE:
        TR_TRY(tr_composite_new(element->name, tr_binary_bytes(element->metadata), NULL, 0, out));
        return decode_items(element, from, NULL, &((tr_composite *)*out)->slots);
    default: return tr_invalid("an element is of unknown kind %d", (int)element->kind);
    }
}

static tr_status *decode_elements(const Troupe__Value *value, const tr_shape *shape, tr_unpacking *from,
                                  tr_tensor **out) {
    if (tr_shape_count(shape) != (int64_t)value->n_elements) return mismatch((tr_dtype)value->dtype, shape);
    TR_TRY(tr_tensor_new((tr_dtype)value->dtype, shape, out));
    for (size_t i = 0; i < value->n_elements; i++)
        TR_TRY(decode_element(value->elements[i], from, tr_tensor_at(*out, (int64_t)i)));
    return NULL;
}

tr_status *tr_value_decode(const Troupe__Value *value, tr_unpacking *from, tr_tensor **out) {
    const tr_dtype dtype = (tr_dtype)value->dtype;
    if (!dtype) return NULL;
    const int64_t size = dtype == TR_STRING ? (int64_t)sizeof(uint64_t) : (int64_t)tr_dtype_size(dtype);
    if (!size) return tr_invalid("a tensor has data type %d", value->dtype);
    tr_shape shape;
    TR_TRY(tr_shape_from(value->dims, (int64_t)value->n_dims, &shape));
    if (tr_kind_of(dtype) == TR_KIND_OBJECT) return decode_elements(value, &shape, from, out);
    if (from->next_blob == from->packet->blobs.count) return mismatch(dtype, &shape);
    tr_tensor **place = &from->packet->blobs.items[from->next_blob++], *blob = *place;
    const int64_t count = tr_shape_count(&shape);
    if (count < 0 || count > blob->count / size) return mismatch(dtype, &shape);
    if (dtype == TR_STRING) {
        TR_TRY(tr_tensor_new(dtype, &shape, out));
        return decode_strings(blob, *out);
    }
    if (count * size != blob->count) return mismatch(dtype, &shape);
    if (!count) return tr_tensor_new(dtype, &shape, out);
    if (blob->lent && (dtype == TR_BOOL || (uintptr_t)blob->data % _Alignof(double))) {
        TR_TRY(tr_tensor_make_unique(place));
        blob = *place;
    }
    /* Nothing else has the blob, so it can become the tensor. */
    *place = NULL;
    *out = blob;
    blob->dtype = dtype;
    blob->shape = shape;
    blob->count = count;
    tr_normalize_bools(blob);
    return NULL;
}
