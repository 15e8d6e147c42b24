/* The components of any of Python's composite tensors, in one variant. */
#include "graph/ops/lists/list.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/op.h"
#include "proto/wire.h"

#define KIND "CompositeTensorVariant"

/* The metadata's one field is a TypeSpecProto, whose class these tell. */
enum {
    TYPE_SPEC_FIELD = 1,
    CLASS_FIELD = 1,
    CLASS_NAME_FIELD = 3
};

static tr_wire_field field_of(tr_bytes message, uint32_t number) {
    tr_wire_field found = {0};
    for (tr_wire_field field = {0}; tr_take_field(&message, &field); field = (tr_wire_field){0})
        if (field.number == number) found = field;
    return found;
}

static bool of_one_class(tr_bytes a, tr_bytes b) {
    a = field_of(a, TYPE_SPEC_FIELD).payload;
    b = field_of(b, TYPE_SPEC_FIELD).payload;
    return field_of(a, CLASS_FIELD).value == field_of(b, CLASS_FIELD).value &&
           tr_bytes_equal(field_of(a, CLASS_NAME_FIELD).payload, field_of(b, CLASS_NAME_FIELD).payload);
}

static tr_status *pack_run(tr_call *call) {
    return tr_composite_new(KIND, tr_attr_bytes(call->node, "metadata"), call->in, call->input_count,
                            call->out[0]->data);
}

static tr_status *unpack_run(tr_call *call) {
    const tr_composite *packed = NULL;
    TR_TRY(tr_variant_in(call->in[0], &tr_composite_class, &packed));
    if (!tr_streq(packed->kind, KIND) ||
        !of_one_class(tr_string_bytes(&packed->metadata), tr_attr_bytes(call->node, "metadata")))
        return tr_invalid("the variant holds a composite tensor of another class");
    if (packed->slots.count != call->output_count)
        return tr_invalid("the variant has %" PRId64 " components, not %d", packed->slots.count,
                          call->output_count);
    for (int i = 0; i < call->output_count; i++) {
        TR_TRY(tr_check_element_type(packed->slots.items[i]->dtype, tr_output_type(call, i)));
        call->out[i] = tr_tensor_retain(packed->slots.items[i]);
    }
    return NULL;
}

#define ATTRS "metadata: string; Tcomponents: list(type) >= 0"

static const tr_op ops[] = {
    {"CompositeTensorVariantFromComponents", "components: Tcomponents", "encoded: variant", ATTRS,
     TR_OP_TAKES_ANY_RANK, .shape = tr_shape_of_scalars, .run = pack_run},
    {"CompositeTensorVariantToComponents", "encoded: variant", "components: Tcomponents", ATTRS,
     .run = unpack_run},
};
TR_REGISTER_OPS(ops);
