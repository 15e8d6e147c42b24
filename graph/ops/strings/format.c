/* StringFormat: a template with a tensor, as text, in place of each placeholder. */
#include "graph/ops/strings/elements.h"
#include "graph/ops/strings/tensor_text.h"

typedef struct {
    tr_bytes template, placeholder;
    int64_t edge;
} format;

/* Cuts *rest after its first placeholder, and gives what was before that. False if it has none. */
static bool next_piece(const format *self, tr_bytes *rest, tr_bytes *piece) {
    const char *found = memmem(rest->data, rest->size, self->placeholder.data, self->placeholder.size);
    if (!found) return false;
    *piece = (tr_bytes){rest->data, (size_t)(found - rest->data)};
    *rest = (tr_bytes){found + self->placeholder.size, rest->size - piece->size - self->placeholder.size};
    return true;
}

static tr_status *format_prepare(const tr_node *node, void *params) {
    format *self = params;
    *self = (format){tr_attr_bytes(node, "template"), tr_attr_bytes(node, "placeholder"),
                     tr_attr_int(node, "summarize")};
    if (self->placeholder.size == 0) return tr_invalid("the placeholder is empty");
    int count = 0;
    for (tr_bytes rest = self->template, piece; next_piece(self, &rest, &piece);) count++;
    if (count == node->input_count) return NULL;
    return tr_invalid("the template has %d placeholders for %d inputs", count, node->input_count);
}

static tr_status *format_run(tr_call *call) {
    const format *self = call->params;
    tr_text text = {0};
    tr_bytes rest = self->template, piece;
    tr_status *status = NULL;
    for (int i = 0; !status && next_piece(self, &rest, &piece); i++) {
        status = tr_text_append(&text, piece);
        if (!status) status = tr_summarize_nested(&text, call->in[i], self->edge);
    }
    return tr_string_take_text(call->out[0]->data, &text, status ? status : tr_text_append(&text, rest));
}

static const tr_op ops[] = {
    {.name = "StringFormat",
     .inputs = "inputs: T",
     .outputs = "output: string",
     .attrs = "T: list(type) >= 0; template: string = '%s'; placeholder: string = '%s'; summarize: int = 3",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(format),
     .prepare = format_prepare,
     .shape = tr_shape_of_scalars,
     .run = format_run},
};
TR_REGISTER_OPS(ops);
