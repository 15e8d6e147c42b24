/* What the bodies of :predict, :classify and :regress share. */
#include "cli/serve/rest/rest.h"

#include "proto/file.h"

#include <math.h>

typedef struct {
    tr_query *query;
    tr_json_reader reader;
    tr_rest_member *members;
    const char *signature;
} request_reader;

static tr_status *read_signature_name(request_reader *self) {
    tr_text scratch = {0};
    tr_bytes name = {0};
    if (tr_json_peek(&self->reader) != '"') return tr_invalid("signature_name must be a string");
    tr_status *err = tr_json_read_string(&self->reader, &scratch, &name);
    if (!err && (name.size > TR_MAX_BRIEF_REQUEST_BYTES || memchr(name.data, '\0', name.size)))
        err = tr_invalid("signature_name must be a string, short and without NUL");
    if (!err) self->signature = tr_arena_text(&self->query->arena, name.data, name.size);
    tr_text_free(&scratch);
    return err;
}

static tr_status *note_member(void *context, tr_bytes key) {
    request_reader *self = context;
    const bool is_name = tr_bytes_equal(key, tr_bytes_of("signature_name"));
    if (is_name && !self->signature) return read_signature_name(self);
    for (tr_rest_member *member = self->members; member < self->members + 2; member++) {
        if (!tr_bytes_equal(key, tr_bytes_of(member->key))) continue;
        if (member->reader.at) return tr_invalid("the request has '%s' twice", member->key);
        member->reader = self->reader;
        member->most_elements = tr_json_measure(&self->reader);
        member->reader.end = self->reader.at;
        return NULL;
    }
    return is_name ? tr_invalid("the request has 'signature_name' twice") : tr_json_skip(&self->reader);
}

tr_status *tr_rest_read_request(tr_query *query, tr_rest_member members[2], const char **signature) {
    request_reader self = {query, tr_json_reader_of(tr_without_bom(tr_text_bytes(&query->body))), members};
    if (tr_json_peek(&self.reader) != '{') {
        TR_TRY(tr_json_skip(&self.reader));
        return tr_invalid("the request must be a JSON object");
    }
    tr_status *err = tr_json_each_member(&self.reader, note_member, &self);
    *signature = self.signature;
    return err ? err : tr_json_finish(&self.reader);
}

/* An empty tensor may have vast sizes at no cost, but its JSON would not be empty. */
static double most_json_bytes(const tr_tensor *tensor, size_t row_bytes) {
    enum {
        BYTES_A_BYTE = 6, /* as in \u0000, or the digits of a float16 */
        BYTES_A_FLOAT = 17,
        BYTES_A_LIST = 3
    };
    double bytes = tensor->dtype == TR_FLOAT ? BYTES_A_FLOAT * (double)tensor->count
                                             : BYTES_A_BYTE * (double)tr_held_bytes(tensor);
    double lists = 1;
    for (int axis = 0; axis < tensor->shape.rank; lists *= (double)tensor->shape.dims[axis++])
        bytes += BYTES_A_LIST * lists;
    return bytes + (double)row_bytes * (double)(tensor->shape.rank ? tensor->shape.dims[0] : 1);
}

tr_status *tr_rest_charge_answer(tr_query *query, size_t row_bytes) {
    double bytes = 0;
    for (int i = 0; i < query->fetches.count; i++)
        bytes += most_json_bytes(tr_tensor_of(query->fetches.items[i].tensor), row_bytes);
    return tr_charge_add(&query->charge, (size_t)fmin(bytes, 0x1p62), "the answer");
}
