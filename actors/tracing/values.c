#include "actors/tracing/values.h"

#include "base/convert.h"
#include "graph/ops/fused/packed.h"
#include "graph/ops/variables/variable.h"

#include <math.h>
#include <sodium.h>

enum {
    BLOCK = 512
};

/* SipHash-2-4, keyed by the hash so far. */
static uint64_t hash_more(uint64_t hash, const void *bytes, size_t size) {
    const uint64_t key[2] = {hash};
    crypto_shorthash_siphash24((unsigned char *)&hash, bytes, size, (const unsigned char *)key);
    return hash;
}

static uint64_t hash_of(const tr_tensor *tensor) {
    uint64_t hash =
        hash_more(tensor->dtype, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
    if (tensor->dtype != TR_STRING) return hash_more(hash, tensor->data, tr_tensor_bytes(tensor));
    for (int64_t i = 0; i < tensor->count; i++)
        hash = hash_more(hash, tr_string_at(tensor, i).data, tr_string_at(tensor, i).size);
    return hash;
}

static tr_name name_place(tr_ctx *ctx, const tr_shape *shape, int64_t index) {
    tr_shape place = *shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        place.dims[axis] = index % shape->dims[axis];
        index /= shape->dims[axis];
    }
    return tr_intern(ctx, tr_bytes_of(tr_shape_text(&place).text));
}

/* A complex element counts as its two parts. */
static void survey(tr_ctx *ctx, const tr_tensor *tensor, tr_value_record *value) {
    const tr_dtype part = tensor->dtype == TR_COMPLEX64    ? TR_FLOAT
                          : tensor->dtype == TR_COMPLEX128 ? TR_DOUBLE
                                                           : tensor->dtype;
    const int parts = part == tensor->dtype ? 1 : 2;
    value->count = tensor->count * parts;
    if (part == TR_STRING) return;
    double numbers[BLOCK];
    for (int64_t start = 0; start < value->count; start += BLOCK) {
        const int64_t count = tr_min(BLOCK, value->count - start);
        tr_convert(TR_DOUBLE, numbers, part,
                   (const char *)tensor->data + (size_t)start * tr_dtypes[part].size, count);
        for (int64_t i = 0; i < count; i++) {
            if (isfinite(numbers[i])) {
                value->least = numbers[i] < value->least ? numbers[i] : value->least;
                value->most = numbers[i] > value->most ? numbers[i] : value->most;
                continue;
            }
            uint32_t *seen = isnan(numbers[i]) ? &value->nans : &value->infinities;
            tr_name *first = isnan(numbers[i]) ? &value->first_nan : &value->first_infinity;
            if (!*seen) *first = name_place(ctx, &tensor->shape, (start + i) / parts);
            *seen += *seen < UINT32_MAX;
        }
    }
}

static tr_value_record blank(tr_name kind, uint64_t id, int output) {
    return (tr_value_record){
        .id = id, .least = INFINITY, .most = -INFINITY, .output = (uint32_t)output, .kind = kind};
}

static const tr_handle *handle_in(const tr_tensor *tensor) {
    return tensor->dtype == TR_RESOURCE && tensor->count
               ? tr_object_as(tr_object_at(tensor, 0), &tr_handle_class)
               : NULL;
}

static uint64_t identity_of(const tr_handle *handle) {
    return hash_more(handle->owned ? (uintptr_t)handle->owned : handle->hash, handle->device,
                     strlen(handle->device));
}

void tr_trace_value(tr_ctx *ctx, uint64_t id, int output, const tr_tensor *tensor) {
    tr_value_record value = blank(TR_KIND_VARIANT, id, output);
    const tr_handle *handle = handle_in(tensor);
    if (handle) {
        value.kind = TR_KIND_HANDLE;
        value.hash = identity_of(handle);
        value.resource = handle->owned ? TR_NO_NAME : tr_intern(ctx, tr_bytes_of(handle->name));
    } else if (tensor->dtype != TR_RESOURCE && tensor->dtype != TR_VARIANT) {
        value.kind = TR_KIND_VALUE;
        value.hash = hash_of(tensor);
        survey(ctx, tensor, &value);
    }
    tr_record_value(ctx, &value);
}

/* ---- Variables ---- */

static const void *block_of(const tr_tensor *tensor) {
    return tensor->base ? tensor->base : tensor;
}

static void record_holdings(tr_ctx *ctx, const tr_handle *handle, const tr_variable *variable) {
    const tr_tensor *plain = variable->weight ? variable->weight->plain : variable->value;
    if (plain) tr_record_holder(ctx, TR_HELD_BY_VARIABLE, handle->name, block_of(plain));
    for (int i = 0; variable->weight && i < variable->weight->forms.count; i++) {
        const tr_tensor *words = tr_packed_in(variable->weight->forms.items[i])->words;
        if (words) tr_record_holder(ctx, TR_HELD_AS_WEIGHT, handle->name, block_of(words));
    }
}

static void record_state(tr_ctx *ctx, const tr_handle *handle, int input, const tr_tensor *value) {
    if (!value || value->dtype == TR_RESOURCE || value->dtype == TR_VARIANT) return;
    tr_value_record state = blank(TR_KIND_STATE, tr_cause(ctx), input);
    state.hash = identity_of(handle);
    survey(ctx, value, &state);
    tr_record_value(ctx, &state);
}

/* It only looks: to read a variable that is packed would unpack it. */
void tr_trace_variables(tr_ctx *ctx, tr_call *call) {
    const tr_trace_level level = tr_trace_level_of(ctx);
    if (level < TR_TRACE_STEPS || !call->node) return;
    const bool writes = tr_op_has_effects(call->node->op);
    for (int i = 0; (writes || tr_has_taken_memory(ctx)) && i < call->input_count; i++) {
        const tr_handle *handle = handle_in(call->in[i]);
        tr_variable *variable = NULL;
        if (handle) tr_status_free(tr_resource_find(call, call->in[i], &tr_variable_class, &variable));
        if (variable) record_holdings(ctx, handle, variable);
        if (variable && writes && level == TR_TRACE_VALUES) record_state(ctx, handle, i, variable->value);
    }
}
