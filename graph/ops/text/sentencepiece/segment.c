/* From pieces to tokens. */
#include "graph/ops/text/sentencepiece/segment.h"

static size_t source_of(const tr_sentence *self, int32_t at) {
    return self->offsets ? self->offsets[at] : 0;
}

static void add_token(tr_sentence *self, int32_t end, int32_t id) {
    tr_add_token(self->tokens, id, source_of(self, self->added), source_of(self, end),
                 tr_bytes_between(self->text, (size_t)self->added, (size_t)end));
    self->added = end;
}

static void add_control(tr_sentence *self, int32_t id) {
    if (id >= 0) tr_add_token(self->tokens, id, 0, 0, self->model->texts[id]);
}

/* Only the last byte has the piece's extent. */
static void add_bytes(tr_sentence *self, int32_t end) {
    const size_t begin = source_of(self, self->added);
    for (; self->added < end; self->added++) {
        const int32_t id = self->model->byte_ids[(uint8_t)self->text.data[self->added]];
        tr_add_token(self->tokens, id, begin, self->added + 1 < end ? begin : source_of(self, end),
                     self->model->texts[id]);
    }
}

void tr_begin_pieces(tr_sentence *self) {
    self->first_token = self->tokens->count;
    self->cut = self->added = 0;
    add_control(self, self->start_id);
}

void tr_add_piece(tr_sentence *self, int32_t end, int32_t id) {
    if (id != self->model->unknown_id) {
        if (self->added < self->cut) add_token(self, self->cut, self->model->unknown_id);
        add_token(self, end, id);
    } else if (self->model->falls_back_on_bytes) {
        add_bytes(self, end);
    }
    self->cut = end;
}

void tr_end_pieces(tr_sentence *self) {
    if (self->added < self->cut) add_token(self, self->cut, self->model->unknown_id);
    add_control(self, self->end_id);
    if (self->reverses) tr_reverse_tokens(self->tokens, self->first_token);
}
