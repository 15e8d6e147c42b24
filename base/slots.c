#include "base/slots.h"

#include "base/block.h"
#include "base/memory.h"
#include "base/variant.h"

#include <inttypes.h>

static size_t bytes_for(int64_t count) {
    return (size_t)count * sizeof(tr_tensor *);
}

static tr_status *reserve(tr_slots *slots, int64_t count) {
    if (count < 0 || count > TR_MAX_LIST_ELEMENTS)
        return tr_invalid("cannot hold %" PRId64 " elements", count);
    if (count <= slots->capacity) return NULL;
    const int64_t capacity = tr_max(count, tr_min(tr_max(8, 2 * slots->capacity), TR_MAX_LIST_ELEMENTS));
    tr_tensor **items = tr_block_alloc(bytes_for(capacity));
    if (!items) return tr_error(TR_RESOURCE_EXHAUSTED, "no memory for %" PRId64 " elements", count);
    if (slots->count) memcpy(items, slots->items, bytes_for(slots->count));
    tr_block_free(slots->items, bytes_for(slots->capacity));
    slots->items = items;
    slots->capacity = capacity;
    return NULL;
}

tr_status *tr_slots_resize(tr_slots *slots, int64_t count) {
    TR_TRY(reserve(slots, count));
    while (slots->count > count) tr_tensor_release(tr_slots_pop(slots));
    while (slots->count < count) slots->items[slots->count++] = NULL;
    return NULL;
}

/* Freeing and adding variants recurse, so their depth is bounded as they are made. */
static tr_status *note_nesting(tr_slots *slots, const tr_tensor *variants) {
    for (int64_t i = 0; i < variants->count; i++) {
        const tr_slots *inner = tr_variant_slots(tr_object_at(variants, i));
        if (!inner) continue;
        if (inner->nesting + 1 >= TR_MAX_VARIANT_NESTING)
            return tr_invalid("variants cannot nest more than %d deep", TR_MAX_VARIANT_NESTING);
        slots->nesting = (int)tr_max(slots->nesting, inner->nesting + 1);
    }
    return NULL;
}

tr_status *tr_slots_set(tr_slots *slots, int64_t index, const tr_tensor *item) {
    if (item->dtype == TR_VARIANT) TR_TRY(note_nesting(slots, item));
    if (index >= slots->count) TR_TRY(tr_slots_resize(slots, index + 1));
    tr_tensor *old = slots->items[index];
    TR_TRY(tr_tensor_keep(item, &slots->items[index]));
    tr_tensor_release(old);
    return NULL;
}

tr_status *tr_slots_extend(tr_slots *slots, const tr_slots *from) {
    TR_TRY(reserve(slots, slots->count + from->count));
    for (int64_t i = 0; i < from->count; i++)
        slots->items[slots->count++] = from->items[i] ? tr_tensor_retain(from->items[i]) : NULL;
    slots->nesting = (int)tr_max(slots->nesting, from->nesting);
    return NULL;
}

void tr_slots_free(tr_slots *slots) {
    tr_tensors_release(slots->items, slots->count);
    tr_block_free(slots->items, bytes_for(slots->capacity));
    *slots = (tr_slots){0};
}
