/* Base64, in the alphabet that is safe in URLs. */
#include "base/number.h"
#include "graph/ops/strings/elements.h"

#include <sodium/utils.h>

static tr_status *encode(const void *context, tr_bytes text, void *element) {
    const int form = *(const int *)context;
    const size_t with_nul = sodium_base64_encoded_len(text.size, form);
    char *out = NULL;
    TR_TRY(tr_string_reserve(element, with_nul - 1, &out));
    sodium_bin2base64(out, with_nul, (const uint8_t *)text.data, text.size, form);
    return NULL;
}

static tr_status *encode_run(tr_call *call) {
    const int form = tr_attr_bool(call->node, "pad") ? sodium_base64_VARIANT_URLSAFE
                                                     : sodium_base64_VARIANT_URLSAFE_NO_PADDING;
    return tr_map_strings(call, encode, &form);
}

static tr_status *decode(const void *context, tr_bytes text, void *element) {
    (void)context;
    size_t size = text.size;
    while (text.size % 4 == 0 && size && size + 2 > text.size && text.data[size - 1] == '=') size--;
    const size_t decoded = size * 3 / 4;
    char *out = NULL;
    TR_TRY(tr_string_reserve(element, decoded, &out));
    if (sodium_base642bin((uint8_t *)out, decoded, text.data, size, NULL, NULL, NULL,
                          sodium_base64_VARIANT_URLSAFE_NO_PADDING))
        return tr_invalid("'%.*s' is not URL-safe base64", tr_quoted_size(text), text.data);
    return NULL;
}

static tr_status *decode_run(tr_call *call) {
    return tr_map_strings(call, decode, NULL);
}

static const tr_op ops[] = {
    {.name = "EncodeBase64",
     .inputs = "input: string",
     .outputs = "output: string",
     .attrs = "pad: bool = false",
     .shape = tr_shape_of_first_input,
     .run = encode_run},
    {.name = "DecodeBase64",
     .inputs = "input: string",
     .outputs = "output: string",
     .shape = tr_shape_of_first_input,
     .run = decode_run},
};
TR_REGISTER_OPS(ops);
