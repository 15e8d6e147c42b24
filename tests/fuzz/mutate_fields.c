/* Changes one field of a protocol buffer, at any depth, and mends the lengths around it. Changes to bare
 * bytes seldom get past those lengths. There is no schema: a payload that reads as fields is taken for a
 * message. */
#include "base/limits.h"
#include "base/vec.h"
#include "proto/wire.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

enum {
    ROOM_TO_GROW = 64,
    NO_PARENT = -1
};

typedef struct {
    tr_wire_field field;
    tr_bytes whole;
    int parent;
    uint64_t path; /* a hash of the field numbers that lead to it */
} place;

typedef TR_VEC(place) place_list;

static void find_places(tr_bytes rest, int parent, int depth, place_list *out) {
    const int before = out->count;
    while (rest.size) {
        place found = {.whole = rest, .parent = parent};
        if (!tr_take_field(&rest, &found.field)) {
            out->count = before;
            return;
        }
        found.whole.size -= rest.size;
        found.path = (parent == NO_PARENT ? 0 : out->items[parent].path * 31) + found.field.number;
        tr_vec_push(out, found);
        if (found.field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED && depth < TR_MAX_PROTO_DEPTH)
            find_places(found.field.payload, out->count - 1, depth + 1, out);
    }
}

/* Another field of the same meaning, such as another node's op or input; at worst the same one. */
static const place *find_peer(const place_list *places, const place *like, unsigned *seed) {
    int at = rand_r(seed) % places->count;
    while (places->items[at].path != like->path) at = (at + 1) % places->count;
    return &places->items[at];
}

static uint64_t changed_number(uint64_t number, unsigned *seed) {
    switch (rand_r(seed) % 4) {
    case 0: return number + (uint64_t)(rand_r(seed) % 5 - 2);
    case 1: return (uint64_t)(rand_r(seed) % 26 - 2);
    case 2: return (UINT64_C(1) << rand_r(seed) % 64) - (uint64_t)(rand_r(seed) % 2);
    default: LLVMFuzzerMutate((uint8_t *)&number, sizeof number, sizeof number); return number;
    }
}

static void put_changed(tr_wire_field field, unsigned *seed, tr_text *out) {
    const size_t room = field.payload.size + ROOM_TO_GROW;
    char *payload = tr_alloc(room);
    if (field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        memcpy(payload, field.payload.data, field.payload.size);
        field.payload = (tr_bytes){payload, LLVMFuzzerMutate((uint8_t *)payload, field.payload.size, room)};
    } else {
        field.value = changed_number(field.value, seed);
    }
    tr_put_field(out, &field);
    free(payload);
}

static void put_replacement(const place_list *places, const place *old, unsigned *seed, tr_text *out) {
    const tr_bytes peer = find_peer(places, old, seed)->whole;
    switch (rand_r(seed) % 8) {
    case 0: break;
    case 1: tr_text_add(out, old->whole.data, old->whole.size); /* fall through */
    case 2:
    case 3:
    case 4: tr_text_add(out, peer.data, peer.size); break;
    default: put_changed(old->field, seed, out);
    }
}

/* Takes `text`, and gives `outer` with that in place of `inner`. */
static tr_text splice(tr_bytes outer, tr_bytes inner, tr_text text) {
    tr_text result = {0};
    const size_t start = (size_t)(inner.data - outer.data), end = start + inner.size;
    tr_text_add(&result, outer.data, start);
    tr_text_add(&result, text.data, text.size);
    tr_text_add(&result, outer.data + end, outer.size - end);
    tr_text_free(&text);
    return result;
}

static tr_text change_a_field(tr_bytes message, const place_list *places, unsigned *seed) {
    const place *at = &places->items[rand_r(seed) % places->count];
    tr_text text = {0};
    put_replacement(places, at, seed, &text);
    for (; at->parent != NO_PARENT; at = &places->items[at->parent]) {
        const tr_wire_field *outer = &places->items[at->parent].field;
        tr_text payload = splice(outer->payload, at->whole, text);
        text = (tr_text){0};
        tr_put_bytes_field(&text, outer->number, tr_text_bytes(&payload));
        tr_text_free(&payload);
    }
    return splice(message, at->whole, text);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    const tr_bytes message = {(const char *)data, size};
    place_list places = {0};
    if (rand_r(&seed) % 8) find_places(message, NO_PARENT, 0, &places);
    tr_text changed = places.count ? change_a_field(message, &places, &seed) : (tr_text){0};
    const bool fits = changed.size && changed.size <= max_size;
    if (fits) memcpy(data, changed.data, changed.size);
    size = fits ? changed.size : LLVMFuzzerMutate(data, size, max_size);
    tr_text_free(&changed);
    tr_vec_free(&places);
    return size;
}
