#include "cli/serve/rest.h"

#include "proto/file.h"
#include "proto/schema/tensor.pb-c.h"

#include <inttypes.h>

const char *const tr_rest_verb_names[TR_REST_VERB_COUNT] = {
    "other", "predict", "classify", "regress", "status", "metadata", "metrics",
};

/* ---- Paths ---- */

static bool skip(const char **text, const char *prefix) {
    const bool found = tr_starts_with(*text, prefix);
    if (found) *text += strlen(prefix);
    return found;
}

static tr_rest_verb verb_of(bool is_post, const char *ending) {
    if (!is_post && tr_streq(ending, "")) return TR_REST_STATUS;
    if (!is_post && tr_streq(ending, "/metadata")) return TR_REST_METADATA;
    for (tr_rest_verb verb = TR_REST_PREDICT; is_post && tr_rest_runs_a_step(verb); verb++)
        if (*ending == ':' && tr_streq(ending + 1, tr_rest_verb_names[verb])) return verb;
    return TR_REST_OTHER;
}

tr_status *tr_rest_route(const char *method, const char *path, const char *name, tr_route *out) {
    const bool is_post = tr_streq(method, "POST"),
               is_get = tr_streq(method, "GET") || tr_streq(method, "HEAD");
    const char *rest = path;
    *out = (tr_route){TR_REST_OTHER, -1};
    if (is_get && tr_streq(path, "/metrics")) {
        out->verb = TR_REST_METRICS;
    } else if ((is_post || is_get) && skip(&rest, "/v1/models/")) {
        const char *asked = rest;
        if (!skip(&rest, name) || (*rest && !strchr("/:", *rest)))
            return tr_error(TR_NOT_FOUND, "there is no model '%.*s' here, only '%s'",
                            (int)strcspn(asked, "/:"), asked, name);
        if (skip(&rest, "/labels/")) return tr_invalid("versions have no labels; ask for /versions/N");
        const char *number = rest;
        if (skip(&number, "/versions/") && *number >= '0' && *number <= '9')
            out->version = strtoll(number, (char **)&rest, 10);
        out->verb = verb_of(is_post, rest);
    }
    if (out->verb != TR_REST_OTHER) return NULL;
    return tr_invalid(
        "cannot answer %.20s %.200s; there are POST /v1/models/%s:predict, :classify and :regress, "
        "GET /v1/models/%s[/metadata], and GET /metrics",
        method, path, name, name);
}

/* ---- Steps ---- */

static tr_status *exchange_json(tr_rest_exchange *exchange, tr_rest_verb verb) {
    if (!json_is_object(exchange->request)) return tr_invalid("the request must be a JSON object");
    const json_t *named = json_object_get(exchange->request, "signature_name");
    const char *key = json_string_value(named);
    if (named && (!key || strlen(key) != json_string_length(named)))
        return tr_invalid("signature_name must be a string, without NUL");
    TR_TRY(tr_version_signature(exchange->version, key && *key ? key : NULL, &exchange->signature));
    if (verb == TR_REST_PREDICT) return tr_rest_predict(exchange);
    return verb == TR_REST_CLASSIFY ? tr_rest_classify(exchange) : tr_rest_regress(exchange);
}

tr_status *tr_rest_call(const tr_version *version, tr_rest_verb verb, tr_bytes body, tr_text *answer) {
    json_t *request;
    TR_TRY(tr_status_wrap(tr_json_parse(tr_without_bom(body), &request), "the request's body"));
    tr_rest_exchange exchange = {version, .request = request, .answer = answer};
    tr_status *err = exchange_json(&exchange, verb);
    tr_named_tensors_free(&exchange.feeds);
    tr_named_tensors_free(&exchange.outputs);
    json_decref(request);
    return err;
}

tr_status *tr_rest_put_part(tr_text *answer, const tr_tensor *tensor, const tr_shape *shape, int64_t index,
                            tr_values_style style) {
    tr_tensor *part;
    TR_TRY(tr_tensor_view(tensor, index * tr_shape_count(shape), shape, &part));
    tr_status *err = tr_put_values(answer, part, style);
    tr_tensor_release(part);
    return err;
}

/* ---- Descriptions, in protobuf's JSON, where a 64-bit integer is a string ---- */

static json_t *int64_json(int64_t value) {
    return json_sprintf("%" PRId64, value);
}

void tr_rest_put_status(const tr_version *version, tr_text *answer) {
    tr_status *trouble = tr_version_check_workers(version);
    tr_put_json(answer, json_pack("{s:[{s:o,s:s,s:{s:s,s:o}}]}", "model_version_status", "version",
                                  int64_json(version->number), "state", trouble ? "LOADING" : "AVAILABLE",
                                  "status", "error_code", tr_code_name(trouble ? trouble->code : TR_OK),
                                  "error_message", tr_json_text(trouble ? trouble->message : "")));
    tr_status_free(trouble);
}

static json_t *tensor_info_json(const tr_model_tensor *tensor) {
    const ProtobufCEnumValue *dtype =
        protobuf_c_enum_descriptor_get_value(&tensorflow__data_type__descriptor, (int)tensor->dtype);
    json_t *dims = json_array();
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        json_array_append_new(
            dims, json_pack("{s:o,s:s}", "size", int64_json(tensor->shape.dims[axis]), "name", ""));
    return json_pack("{s:s,s:{s:o,s:b},s:o}", "dtype", dtype ? dtype->name : "DT_INVALID", "tensor_shape",
                     "dim", dims, "unknown_rank", tensor->shape.rank < 0, "name",
                     tr_json_text(tensor->tensor));
}

static json_t *tensors_json(tr_model_tensors tensors) {
    json_t *infos = json_object();
    for (int i = 0; i < tensors.count; i++)
        tr_json_set(infos, tensors.items[i].name, tensor_info_json(&tensors.items[i]));
    return infos;
}

void tr_rest_put_metadata(const tr_version *version, const char *name, tr_text *answer) {
    json_t *signatures = json_object();
    for (int i = 0; i < version->interface.count; i++) {
        const tr_model_signature *each = &version->interface.items[i];
        tr_json_set(signatures, each->key,
                    json_pack("{s:o,s:o,s:o}", "inputs", tensors_json(each->inputs), "outputs",
                              tensors_json(each->outputs), "method_name", tr_json_text(each->method)));
    }
    tr_put_json(answer, json_pack("{s:{s:s,s:s,s:o},s:{s:{s:o}}}", "model_spec", "name", name,
                                  "signature_name", "", "version", int64_json(version->number), "metadata",
                                  "signature_def", "signature_def", signatures));
}

/* ---- Failures ---- */

static unsigned http_status_of(tr_code code) {
    switch (code) {
    case TR_INVALID_ARGUMENT:
    case TR_FAILED_PRECONDITION:
    case TR_OUT_OF_RANGE: return 400;
    case TR_UNAUTHENTICATED: return 401;
    case TR_PERMISSION_DENIED: return 403;
    case TR_NOT_FOUND: return 404;
    case TR_ALREADY_EXISTS:
    case TR_ABORTED: return 409;
    case TR_RESOURCE_EXHAUSTED: return 429;
    case TR_CANCELLED: return 499;
    case TR_UNIMPLEMENTED: return 501;
    case TR_UNAVAILABLE: return 503;
    case TR_DEADLINE_EXCEEDED: return 504;
    default: return 500;
    }
}

unsigned tr_rest_put_failure(const tr_status *failure, tr_text *answer) {
    tr_put_json(answer, json_pack("{s:o}", "error", tr_json_text(failure->message)));
    return http_status_of(failure->code);
}
