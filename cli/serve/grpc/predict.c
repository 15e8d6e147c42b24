/* PredictionService.Predict. */
#include "cli/serve/grpc/grpc.h"

#include "base/convert.h"
#include "base/hold.h"
#include "proto/tensor_proto.h"

#include <math.h>

static tr_status *read_request(tr_query *query) {
    TR_TRY(tr_grpc_unpack(query, &tensorflow__serving__predict_request__descriptor));
    return tr_grpc_take_spec(query,
                             ((const Tensorflow__Serving__PredictRequest *)query->request)->model_spec);
}

/* One value may stand for all the elements, so the message's size says nothing of the tensor's. */
static tr_status *charge_for(tr_query *query, const Tensorflow__TensorProto *proto) {
    tr_shape shape;
    TR_TRY(tr_shape_from_proto(proto->tensor_shape, &shape));
    const double count = (double)tr_max(tr_shape_count(&shape), 0);
    double bytes = count * (double)tr_dtype_size((tr_dtype)proto->dtype);
    if (proto->dtype == TENSORFLOW__DATA_TYPE__DT_STRING) bytes += (double)proto->tensor_content.len;
    for (size_t i = 0; i < proto->n_string_val; i++)
        bytes +=
            (double)proto->string_val[i].len * (i + 1 < proto->n_string_val ? 1 : fmax(count - (double)i, 0));
    return tr_charge_add(&query->charge, (size_t)fmin(bytes, 0x1p62), "the inputs");
}

static tr_status *feed(tr_query *query, const char *name, const Tensorflow__TensorProto *proto) {
    const troupe_signature *signature = query->signature;
    const troupe_tensor_info *input =
        tr_find_tensor_info(signature->inputs, signature->input_count, tr_bytes_of(name));
    if (!input) return tr_query_list_inputs(query, "'%.200s' is not among", name);
    const tr_dtype dtype = proto ? (tr_dtype)proto->dtype : TR_NO_DTYPE;
    if (!proto || dtype != (tr_dtype)input->dtype)
        return tr_query_list_inputs(query, "'%s' is given as %s; these are", name, tr_dtype_name(dtype));
    tr_tensor *tensor = NULL;
    tr_status *err = charge_for(query, proto);
    if (!err) err = tr_tensor_from_proto(proto, &tensor);
    if (!err) tr_query_feed(query, input->name, tensor);
    return tr_status_wrap(err, "input '%s'", name);
}

static tr_status *fetch_filtered(tr_query *query, const char *name) {
    const troupe_signature *signature = query->signature;
    const troupe_tensor_info *output =
        tr_find_tensor_info(signature->outputs, signature->output_count, tr_bytes_of(name));
    if (!output)
        return tr_invalid("output_filter: the signature '%s' has no output '%.200s'", signature->key, name);
    if (tr_find_value(query->fetches.items, query->fetches.count, name) ||
        query->targets.count > signature->output_count)
        return tr_invalid("output_filter names '%s' twice", name);
    tr_query_fetch(query, output);
    return NULL;
}

static tr_status *decode(tr_query *query) {
    const Tensorflow__Serving__PredictRequest *request = query->request;
    TR_TRY(tr_query_find_signature(query, request->model_spec ? request->model_spec->signature_name : NULL,
                                   &query->signature));
    for (size_t i = 0; i < request->n_inputs; i++)
        TR_TRY(feed(query, request->inputs[i]->key, request->inputs[i]->value));
    for (size_t i = 0; i < request->n_output_filter; i++)
        TR_TRY(fetch_filtered(query, request->output_filter[i]));
    for (int i = 0; request->n_output_filter == 0 && i < query->signature->output_count; i++)
        tr_query_fetch(query, &query->signature->outputs[i]);
    return tr_query_check_fed(query);
}

/* ---- The answer ---- */

/* Narrow types are listed as int32, and the 16-bit floats by their bits. */
static tr_status *widen(tr_query *query, const tr_tensor *tensor, tr_dtype stored_as, int32_t **out) {
    tr_tensor *wide;
    TR_TRY(tr_charge_add(&query->charge, (size_t)tensor->count * sizeof **out, "the answer"));
    TR_TRY(tr_tensor_new(TR_INT32, &tensor->shape, &wide));
    tr_arena_hold(&query->unpacked, wide);
    tr_convert(TR_INT32, *out = wide->data, stored_as, tensor->data, tensor->count);
    return NULL;
}

/* Clients read float_val and its like directly, so that is where numbers go by default. */
static tr_status *move_to_list(tr_query *query, const tr_tensor *tensor, Tensorflow__TensorProto *proto) {
    const size_t count = (size_t)tensor->count;
#define LIST(field, size) (proto->n_##field = (size), proto->field = tensor->data)
    switch (tensor->dtype) {
    case TR_STRING: return NULL;
    case TR_FLOAT: LIST(float_val, count); break;
    case TR_DOUBLE: LIST(double_val, count); break;
    case TR_INT32: LIST(int_val, count); break;
    case TR_INT64: LIST(int64_val, count); break;
    case TR_UINT32: LIST(uint32_val, count); break;
    case TR_UINT64: LIST(uint64_val, count); break;
    case TR_COMPLEX64: LIST(scomplex_val, 2 * count); break;
    case TR_COMPLEX128: LIST(dcomplex_val, 2 * count); break;
    case TR_BOOL:
        proto->n_bool_val = count;
        TR_TRY(widen(query, tensor, TR_BOOL, &proto->bool_val));
        break;
    case TR_HALF:
    case TR_BFLOAT16:
        proto->n_half_val = count;
        TR_TRY(widen(query, tensor, TR_UINT16, &proto->half_val));
        break;
    default:
        if (tr_kind_of(tensor->dtype) == TR_KIND_FLOAT)
            return NULL; /* our schema has no list for 8-bit ones */
        proto->n_int_val = count;
        TR_TRY(widen(query, tensor, tensor->dtype, &proto->int_val));
    }
#undef LIST
    proto->tensor_content = (ProtobufCBinaryData){0};
    return NULL;
}

static tr_status *encode(tr_query *query) {
    tr_arena *arena = &query->unpacked;
    Tensorflow__Serving__PredictResponse *response = TR_NEW(predict_response, arena);
    response->model_spec = tr_grpc_spec_of(query->version, query->signature, arena);
    response->n_outputs = (size_t)query->fetches.count;
    response->outputs = tr_arena_array(arena, response->n_outputs, sizeof(void *));
    for (size_t i = 0; i < response->n_outputs; i++) {
        const tr_tensor *tensor = tr_tensor_of(query->fetches.items[i].tensor);
        response->outputs[i] = TR_NEW(predict_response__outputs_entry, arena);
        response->outputs[i]->key = (char *)query->fetches.items[i].name;
        TR_TRY(tr_tensor_to_proto(tensor, arena, &response->outputs[i]->value));
        if (query->server->settings.options->serve.enable_serialization_as_tensor_content <= 0)
            TR_TRY(move_to_list(query, tensor, response->outputs[i]->value));
    }
    return tr_grpc_answer(query, response);
}

const tr_method tr_grpc_predict = {"Predict", read_request, decode, encode, .is_grpc = true};
