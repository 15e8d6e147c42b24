#include "base/variant.h"

#include "base/headroom.h"
#include "base/memory.h"

const tr_slots *tr_variant_slots(const tr_object *object) {
    const tr_class *class = object ? object->class : NULL;
    if (class == &tr_tensor_list_class) return &((const tr_tensor_list *)object)->slots;
    if (class == &tr_optional_class) return &((const tr_optional *)object)->slots;
    if (class == &tr_tensor_map_class) return &((const tr_tensor_map *)object)->slots;
    return class == &tr_composite_class ? &((const tr_composite *)object)->slots : NULL;
}

static void clear_slots(tr_object *object) {
    tr_slots_free((tr_slots *)tr_variant_slots(object));
}

static void clear_map(tr_object *object) {
    tr_tensor_map *self = (tr_tensor_map *)object;
    clear_slots(object);
    tr_slots_free(&self->spellings);
    tr_table_free(&self->index);
}

static void clear_composite(tr_object *object) {
    tr_composite *self = (tr_composite *)object;
    clear_slots(object);
    free(self->kind);
    tr_string_clear(&self->metadata);
}

const tr_class tr_tensor_list_class = {"tensor list", sizeof(tr_tensor_list), clear_slots};
const tr_class tr_optional_class = {"optional", sizeof(tr_optional), clear_slots};
const tr_class tr_tensor_map_class = {"tensor map", sizeof(tr_tensor_map), clear_map};
const tr_class tr_composite_class = {"composite tensor", sizeof(tr_composite), clear_composite};

tr_tensor_list *tr_tensor_list_new(tr_dtype dtype, const tr_shape *element_shape) {
    tr_tensor_list *list = tr_object_new(&tr_tensor_list_class);
    list->dtype = dtype;
    list->element_shape = *element_shape;
    list->most = -1;
    return list;
}

/* ---- Composites ---- */

tr_status *tr_composite_new(const char *kind, tr_bytes metadata, tr_tensor *const *tensors, int64_t count,
                            tr_object **out) {
    tr_composite *self = tr_object_new(&tr_composite_class);
    *out = &self->object;
    self->kind = tr_strdup(kind);
    TR_TRY(tr_need_memory(metadata.size, "a variant"));
    tr_string_set(&self->metadata, metadata);
    for (int64_t i = 0; i < count; i++) TR_TRY(tr_slots_push(&self->slots, tensors[i]));
    return NULL;
}

const tr_composite *tr_composite_as(const tr_object *object, const char *kind) {
    const tr_composite *self = tr_object_as(object, &tr_composite_class);
    return self && tr_streq(self->kind, kind) ? self : NULL;
}

/* ---- Maps ---- */

static tr_status *spell(const tr_tensor *key, tr_text *out) {
    if (tr_kind_of(key->dtype) == TR_KIND_OBJECT)
        return tr_invalid("a %s tensor cannot be a key", tr_dtype_name(key->dtype));
    tr_text_printf(out, "%s%s", tr_dtype_name(key->dtype), tr_shape_text(&key->shape).text);
    const bool is_text = key->dtype == TR_STRING;
    for (int64_t i = 0; i < (is_text ? key->count : 1); i++) {
        const tr_bytes piece = is_text ? tr_string_at(key, i) : (tr_bytes){key->data, tr_tensor_bytes(key)};
        TR_TRY(tr_text_reserve(out, sizeof piece.size + piece.size));
        tr_text_add(out, &piece.size, sizeof piece.size);
        tr_text_add(out, piece.data, piece.size);
    }
    return NULL;
}

static tr_bytes spelling_at(const tr_tensor_map *map, int64_t place) {
    const tr_tensor *spelling = map->spellings.items[place];
    return (tr_bytes){spelling->data, (size_t)spelling->count};
}

static void index_pair(tr_tensor_map *map, int64_t place) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the table holds a number. */
    tr_table_put(&map->index, spelling_at(map, place), (void *)(intptr_t)(place + 1));
}

/* *place is -1 if the key is absent. If so, and `spelling` is not NULL, the caller gets one. */
static tr_status *locate(const tr_tensor_map *map, const tr_tensor *key, int64_t *place,
                         tr_tensor **spelling) {
    tr_text text = {0};
    tr_status *status = spell(key, &text);
    *place = status ? -1 : (intptr_t)tr_table_get(&map->index, tr_text_bytes(&text)) - 1;
    if (!status && spelling && *place < 0)
        status = tr_tensor_from(TR_UINT8, &TR_SHAPE((int64_t)text.size), text.data, spelling);
    tr_text_free(&text);
    return status;
}

tr_status *tr_tensor_map_find(const tr_tensor_map *map, const tr_tensor *key, tr_tensor **out) {
    int64_t place = -1;
    TR_TRY(locate(map, key, &place, NULL));
    *out = place < 0 ? NULL : map->slots.items[2 * place + 1];
    return NULL;
}

tr_status *tr_tensor_map_put(tr_tensor_map *map, const tr_tensor *key, const tr_tensor *value) {
    int64_t place = -1;
    tr_tensor *spelling = NULL;
    TR_TRY(locate(map, key, &place, &spelling));
    if (place < 0) {
        place = map->spellings.count;
        tr_status *status = tr_slots_push(&map->spellings, spelling);
        tr_tensor_release(spelling);
        TR_TRY(status ? status : tr_slots_push(&map->slots, key));
        index_pair(map, place);
    }
    return tr_slots_set(&map->slots, 2 * place + 1, value);
}

/* The last takes its place. */
static void remove_slot(tr_slots *slots, int64_t place) {
    tr_tensor_release(slots->items[place]);
    slots->items[place] = slots->items[--slots->count];
}

tr_status *tr_tensor_map_erase(tr_tensor_map *map, const tr_tensor *key) {
    int64_t place = -1;
    TR_TRY(locate(map, key, &place, NULL));
    if (place < 0) return NULL;
    tr_table_remove(&map->index, spelling_at(map, place));
    remove_slot(&map->spellings, place);
    remove_slot(&map->slots, 2 * place + 1);
    remove_slot(&map->slots, 2 * place);
    if (place < map->spellings.count) index_pair(map, place);
    return NULL;
}

tr_status *tr_tensor_map_copy(tr_tensor_map *map, const tr_tensor_map *from) {
    TR_TRY(tr_slots_extend(&map->slots, &from->slots));
    TR_TRY(tr_slots_extend(&map->spellings, &from->spellings));
    map->index = tr_table_copy(&from->index);
    return NULL;
}

tr_status *tr_tensor_map_fill(tr_tensor_map *map, const tr_slots *items) {
    if (items->count % 2) return tr_invalid("a tensor map has a key without a value");
    for (int64_t i = 0; i < items->count; i += 2)
        TR_TRY(tr_tensor_map_put(map, items->items[i], items->items[i + 1]));
    return NULL;
}
