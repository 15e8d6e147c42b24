/* StringNGrams: each run of neighbouring tokens in a sequence, joined into one string. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/ragged/splits.h"
#include "graph/ops/strings/elements.h"

typedef struct {
    tr_bytes separator, left_pad, right_pad;
    const tr_attr *widths;
    int64_t pad_width; /* negative for as much as each width allows */
    bool keeps_short;
} ngrams;

static tr_status *ngrams_prepare(const tr_node *node, void *params) {
    ngrams *self = params;
    *self = (ngrams){tr_attr_bytes(node, "separator"), tr_attr_bytes(node, "left_pad"),
                     tr_attr_bytes(node, "right_pad"), tr_attr_list(node, "ngram_widths", TR_ATTR_INT),
                     tr_attr_int(node, "pad_width"),   tr_attr_bool(node, "preserve_short_sequences")};
    if (self->pad_width > INT32_MAX) return tr_invalid("pad_width %" PRId64 " is too large", self->pad_width);
    for (int i = 0; i < self->widths->count; i++)
        if (self->widths->ints[i] < 1 || self->widths->ints[i] > INT32_MAX)
            return tr_invalid("an n-gram cannot have width %" PRId64, self->widths->ints[i]);
    return NULL;
}

static tr_status *ngrams_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "data"));
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "data_splits"));
    shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE);
    shapes->out[1] = TR_SHAPE(tr_size_at(shapes->in[1], 0));
    return NULL;
}

/* One sequence of the input, and how many n-grams have been made so far. */
typedef struct {
    const tr_tensor *data;
    int64_t begin, length;
    int64_t made, tokens, widest;
    tr_string *out; /* NULL while they are only counted */
    tr_bytes *pieces;
} ngram_walk;

static tr_status *slide_window(const ngrams *self, ngram_walk *walk, int64_t width) {
    const int64_t pad = self->pad_width < 0 ? width - 1 : tr_min(self->pad_width, width - 1);
    const int64_t count = tr_max(0, walk->length + 2 * pad - width + 1);
    for (int64_t i = 0; i < count && walk->out; i++) {
        for (int64_t j = 0, at = i - pad; j < width; j++, at++)
            walk->pieces[j] = at < 0               ? self->left_pad
                              : at >= walk->length ? self->right_pad
                                                   : tr_string_at(walk->data, walk->begin + at);
        TR_TRY(tr_string_join(walk->out + walk->made + i, walk->pieces, width, self->separator));
    }
    if (count) walk->widest = tr_max(walk->widest, width);
    if (count > (TR_MAX_NGRAM_TOKENS - walk->tokens) / width)
        return tr_error(TR_RESOURCE_EXHAUSTED, "the n-grams would hold more than %d tokens",
                        TR_MAX_NGRAM_TOKENS);
    walk->tokens += count * width;
    walk->made += count;
    return NULL;
}

static tr_status *walk_sequences(tr_call *call, ngram_walk *walk) {
    const ngrams *self = call->params;
    const tr_tensor *splits = call->in[1];
    for (int64_t i = 1; i < splits->count && walk->data->count; i++) {
        walk->begin = tr_int_at(splits, i - 1);
        walk->length = tr_int_at(splits, i) - walk->begin;
        const int64_t before = walk->made;
        for (int j = 0; j < self->widths->count; j++) TR_TRY(slide_window(self, walk, self->widths->ints[j]));
        if (self->keeps_short && walk->length && walk->made == before) {
            if (self->pad_width < 0)
                return tr_invalid("a short sequence cannot be kept with a negative pad_width");
            TR_TRY(slide_window(self, walk, walk->length + 2 * self->pad_width));
        }
        tr_set_index(call->out[1], i, walk->made);
    }
    return NULL;
}

static tr_status *ngrams_run(tr_call *call) {
    if (call->in[1]->count) TR_TRY(tr_check_splits(call->in[1], call->in[0]->count));
    tr_zero_elements(call->out[1]->dtype, call->out[1]->data, call->out[1]->count);
    ngram_walk counted = {call->in[0]}, walk = counted;
    TR_TRY(walk_sequences(call, &counted));
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(counted.made)));
    TR_TRY(tr_scratch(call, counted.widest, sizeof *walk.pieces, &walk.pieces));
    walk.out = tr_strings(call->out[0]);
    return walk_sequences(call, &walk);
}

static const tr_op ops[] = {
    {.name = "StringNGrams",
     .inputs = "data: string; data_splits: Tsplits",
     .outputs = "ngrams: string; ngrams_splits: Tsplits",
     .attrs = "separator: string; ngram_widths: list(int) >= 0; left_pad: string; right_pad: string; "
              "pad_width: int; preserve_short_sequences: bool; Tsplits: {int32, int64} = int64",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(ngrams),
     .prepare = ngrams_prepare,
     .shape = ngrams_shape,
     .run = ngrams_run},
};
TR_REGISTER_OPS(ops);
