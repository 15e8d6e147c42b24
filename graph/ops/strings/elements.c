#include "graph/ops/strings/elements.h"

#include "proto/tensor_proto.h"

tr_status *tr_string_too_long(void) {
    return tr_error(TR_RESOURCE_EXHAUSTED, "a string would have more than %zu bytes", TR_MAX_STRING_BYTES);
}

tr_status *tr_string_reserve(tr_string *string, size_t size, char **text) {
    if (size > TR_MAX_STRING_BYTES) return tr_string_too_long();
    *text = tr_string_make(string, size);
    return *text ? NULL : tr_error(TR_RESOURCE_EXHAUSTED, "no memory for a string of %zu bytes", size);
}

static char *put(char *to, tr_bytes piece) {
    return piece.size ? mempcpy(to, piece.data, piece.size) : to;
}

tr_status *tr_string_join(tr_string *out, const tr_bytes *pieces, int64_t count, tr_bytes separator) {
    size_t size = 0;
    for (int64_t i = 0; i < count && size <= TR_MAX_STRING_BYTES; i++)
        size += pieces[i].size + (i ? separator.size : 0);
    char *text = NULL;
    TR_TRY(tr_string_reserve(out, size, &text));
    for (int64_t i = 0; i < count; i++) text = put(i ? put(text, separator) : text, pieces[i]);
    return NULL;
}

tr_status *tr_string_take_text(tr_string *out, tr_text *text, tr_status *status) {
    if (!status) status = tr_string_assign(out, tr_text_bytes(text));
    tr_text_free(text);
    return status;
}

tr_status *tr_string_from_tensor(tr_string *out, const tr_tensor *tensor) {
    tr_text packed = {0};
    return tr_string_take_text(out, &packed, tr_tensor_pack(tensor, &packed));
}

tr_status *tr_string_assign(tr_string *out, tr_bytes value) {
    char *text = NULL;
    TR_TRY(tr_string_reserve(out, value.size, &text));
    put(text, value);
    return NULL;
}

tr_status *tr_text_append(tr_text *text, tr_bytes more) {
    if (text->size + more.size > TR_MAX_STRING_BYTES) return tr_string_too_long();
    if (text->size + more.size >= text->capacity) TR_TRY(tr_text_reserve(text, more.size));
    *put(text->data + text->size, more) = '\0';
    text->size += more.size;
    return NULL;
}

/* ---- Maps ---- */

enum {
    MAP_BLOCKS = 64,
    CYCLES_A_STRING = 40,
    CYCLES_A_BYTE = 4,
};

typedef struct {
    tr_elements_fn *make;
    const void *context;
    int64_t count, block_size;
    tr_status *failures[MAP_BLOCKS]; /* kept apart, so that the first is reported whichever thread finds it */
} making;

static void make_blocks(void *context, int64_t begin, int64_t end) {
    making *self = context;
    tr_strings_begin();
    self->failures[begin] = tr_strings_end(
        self->make(self->context, begin * self->block_size, tr_min(end * self->block_size, self->count)));
}

tr_status *tr_make_elements(tr_call *call, int64_t cost, tr_elements_fn *make, const void *context) {
    const int64_t count = call->out[0]->count;
    if (count < 2) return make(context, 0, count);
    making self = {make, context, count, tr_ceil_div(count, MAP_BLOCKS)};
    const int64_t blocks = tr_ceil_div(count, self.block_size);
    tr_status *status = tr_parallel_strings(call->team, blocks, self.block_size * cost, make_blocks, &self);
    for (int64_t i = 0; i < blocks; i++) status = tr_status_first(status, self.failures[i]);
    return status;
}

typedef struct {
    const tr_call *call;
    tr_string_fn *map;
    const void *context;
} mapping;

static tr_status *map_range(const void *context, int64_t begin, int64_t end) {
    const mapping *self = context;
    const tr_string *texts = self->call->in[0]->data;
    const size_t size = tr_dtype_size(self->call->out[0]->dtype);
    char *elements = self->call->out[0]->data;
    for (int64_t i = begin; i < end; i++)
        TR_TRY(self->map(self->context, tr_string_bytes(&texts[i]), elements + (size_t)i * size));
    return NULL;
}

tr_status *tr_map_strings(tr_call *call, tr_string_fn *map, const void *context) {
    const int64_t count = call->in[0]->count;
    const int64_t typical_size = count ? (int64_t)tr_string_at(call->in[0], count / 2).size : 0;
    return tr_make_elements(call, CYCLES_A_STRING + CYCLES_A_BYTE * typical_size, map_range,
                            &(mapping){call, map, context});
}

tr_status *tr_parallel_strings(tr_team team, int64_t count, int64_t cost, tr_range_fn *body, void *context) {
    const bool has_begun = tr_strings_have_begun();
    tr_status *status = has_begun ? tr_strings_end(NULL) : NULL;
    tr_parallel_for(team, count, cost, body, context);
    if (has_begun) tr_strings_begin();
    return status;
}
