#include "proto/variant_proto.h"

#include "base/headroom.h"
#include "base/memory.h"
#include "base/variant.h"
#include "proto/wire.h"

#define LIST_KIND "tensorflow::TensorList"
#define OPTIONAL_KIND "tensorflow::data::Optional"
#define MAP_KIND "tensorflow::TensorMap"

/* ---- Reading ---- */

static tr_status *damaged_list(void) {
    return tr_invalid("a tensor list's description is damaged");
}

static tr_status *unpack_shape(tr_bytes bytes, tr_shape *out) {
    tr_arena arena = {0};
    Tensorflow__TensorShapeProto *proto;
    tr_status *err = tr_message_unpack(&tensorflow__tensor_shape_proto__descriptor, bytes, &arena, &proto);
    if (!err) err = tr_shape_from_proto(proto, out);
    tr_arena_free(&arena);
    return err;
}

/* The metadata are varints: the count of missing items, their places, the dtype and the limit. The elements'
 * shape follows. */
static tr_status *read_list(tr_bytes metadata, const tr_slots *present, tr_object **out) {
    uint64_t missing = 0, place = 0, dtype = 0, most = 0;
    tr_shape shape;
    if (!tr_take_varint(&metadata, &missing)) return damaged_list();
    tr_bytes places = metadata;
    for (uint64_t i = 0; i < missing; i++)
        if (!tr_take_varint(&metadata, &place)) return damaged_list();
    if (!tr_take_varint(&metadata, &dtype) || !tr_take_varint(&metadata, &most) || dtype >= TR_DTYPE_COUNT)
        return damaged_list();
    TR_TRY(unpack_shape(metadata, &shape));
    tr_tensor_list *list = tr_tensor_list_new((tr_dtype)dtype, &shape);
    list->most = (int64_t)most;
    *out = &list->object;
    TR_TRY(tr_slots_resize(&list->slots, (int64_t)missing + present->count));
    for (int64_t i = 0, taken = 0; i < list->slots.count; i++) {
        tr_bytes rest = places;
        if (missing && tr_take_varint(&rest, &place) && place == (uint64_t)i) {
            places = rest;
            missing--;
            continue;
        }
        if (taken == present->count || present->items[taken]->dtype != list->dtype) return damaged_list();
        TR_TRY(tr_slots_set(&list->slots, i, present->items[taken++]));
    }
    return NULL;
}

static tr_status *assemble(const char *kind, tr_bytes metadata, const tr_slots *items, tr_object **out) {
    if (tr_streq(kind, LIST_KIND)) return read_list(metadata, items, out);
    if (tr_streq(kind, MAP_KIND))
        return tr_tensor_map_fill((void *)(*out = tr_object_new(&tr_tensor_map_class)), items);
    if (tr_streq(kind, OPTIONAL_KIND)) {
        *out = tr_object_new(&tr_optional_class);
        return tr_slots_extend(&((tr_optional *)*out)->slots, items);
    }
    return *kind ? tr_composite_new(kind, metadata, items->items, items->count, out) : NULL;
}

tr_status *tr_variant_from_proto(const Tensorflow__VariantTensorDataProto *proto, int depth,
                                 tr_object **out) {
    *out = NULL;
    if (depth >= TR_MAX_VARIANT_NESTING)
        return tr_invalid("variants cannot nest more than %d deep", TR_MAX_VARIANT_NESTING);
    TR_TRY(tr_need_memory(strlen(proto->type_name), "a variant"));
    tr_slots items = {0};
    tr_status *err = NULL;
    for (size_t i = 0; i < proto->n_tensors && !err; i++) {
        tr_tensor *item = NULL;
        err = tr_inner_tensor_from_proto(proto->tensors[i], depth + 1, &item);
        if (!err) err = tr_slots_push(&items, item);
        tr_tensor_release(item);
    }
    if (!err) err = assemble(proto->type_name, tr_binary_bytes(proto->metadata), &items, out);
    tr_slots_free(&items);
    return err;
}

tr_status *tr_variant_unpack(tr_bytes bytes, int depth, tr_object **out) {
    tr_arena arena = {0};
    Tensorflow__VariantTensorDataProto *proto;
    *out = NULL;
    tr_status *err =
        tr_message_unpack(&tensorflow__variant_tensor_data_proto__descriptor, bytes, &arena, &proto);
    if (!err) err = tr_variant_from_proto(proto, depth, out);
    tr_arena_free(&arena);
    return err;
}

/* ---- Writing ---- */

static tr_status *describe_list(const tr_tensor_list *list, tr_arena *arena, ProtobufCBinaryData *out) {
    enum {
        VARINT_BYTES = 5 /* of a place */
    };
    uint64_t missing = 0;
    for (int64_t i = 0; i < list->slots.count; i++) missing += !list->slots.items[i];
    tr_text text = {0};
    TR_TRY(tr_text_reserve(&text, missing * VARINT_BYTES));
    tr_put_varint(&text, missing);
    for (int64_t i = 0; i < list->slots.count; i++)
        if (!list->slots.items[i]) tr_put_varint(&text, (uint64_t)i);
    tr_put_varint(&text, list->dtype);
    tr_put_varint(&text, (uint64_t)list->most);
    tr_status *err = tr_message_pack(tr_shape_to_proto(&list->element_shape, arena), &text);
    tr_arena_on_free(arena, free, text.data);
    *out = tr_binary_of(tr_text_bytes(&text));
    return err;
}

tr_status *tr_variant_to_proto(const tr_object *object, tr_arena *arena,
                               Tensorflow__VariantTensorDataProto **out) {
    Tensorflow__VariantTensorDataProto *proto = *out =
        tr_message_new(&tensorflow__variant_tensor_data_proto__descriptor, arena);
    if (!object) return NULL;
    const tr_slots *items = tr_variant_slots(object);
    if (!items) return tr_error(TR_UNIMPLEMENTED, "a %s has no serialized form", object->class->name);
    TR_TRY(tr_need_memory((size_t)items->count * sizeof(Tensorflow__TensorProto), "a variant's message"));
    proto->tensors = tr_arena_array(arena, (size_t)items->count, sizeof *proto->tensors);
    for (int64_t i = 0; i < items->count; i++)
        if (items->items[i])
            TR_TRY(tr_tensor_to_proto(items->items[i], arena, &proto->tensors[proto->n_tensors++]));
    if (object->class == &tr_tensor_list_class) {
        proto->type_name = LIST_KIND;
        return describe_list((const tr_tensor_list *)object, arena, &proto->metadata);
    }
    if (object->class == &tr_optional_class) {
        proto->type_name = OPTIONAL_KIND;
        proto->metadata = tr_binary_of((tr_bytes){items->count ? "\1" : "\0", 1});
    } else if (object->class == &tr_tensor_map_class) {
        proto->type_name = MAP_KIND;
    } else {
        proto->type_name = ((const tr_composite *)object)->kind;
        proto->metadata = tr_binary_of(tr_string_bytes(&((const tr_composite *)object)->metadata));
    }
    return NULL;
}

tr_status *tr_variant_pack(const tr_object *object, tr_text *out) {
    tr_arena arena = {0};
    Tensorflow__VariantTensorDataProto *proto;
    tr_status *err = tr_variant_to_proto(object, &arena, &proto);
    if (!err) err = tr_message_pack(proto, out);
    tr_arena_free(&arena);
    return err;
}
