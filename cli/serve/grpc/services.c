/* The methods that run no step, and the paths of all. */
#include "cli/serve/grpc/grpc.h"

#include "cli/serve/log.h"
#include "cli/serve/schema/health.pb-c.h"

static tr_status *describe_metadata(tr_query *query) {
    tr_arena *arena = &query->unpacked;
    TR_TRY(tr_grpc_unpack(query, &tensorflow__serving__get_model_metadata_request__descriptor));
    const Tensorflow__Serving__GetModelMetadataRequest *request = query->request;
    bool is_known = request->n_metadata_field > 0;
    for (size_t i = 0; i < request->n_metadata_field; i++)
        is_known &= tr_streq(request->metadata_field[i], "signature_def");
    if (!is_known) return tr_invalid("metadata_field must name signature_def, which is all that there is");
    tr_version *version;
    TR_TRY(tr_grpc_take_spec(query, request->model_spec));
    TR_TRY(tr_registry_find_version(&query->server->registry, query->spec, &version));

    tr_text packed = {0};
    TR_TRY(tr_message_pack(tr_describe_signatures(version, arena), &packed));
    tr_arena_on_free(arena, free, packed.data);
    Tensorflow__Serving__GetModelMetadataResponse__MetadataEntry *entry =
        TR_NEW(get_model_metadata_response__metadata_entry, arena);
    entry->key = request->metadata_field[0];
    entry->value = tr_message_new(&google__protobuf__any__descriptor, arena);
    entry->value->type_url = "type.googleapis.com/tensorflow.serving.SignatureDefMap";
    entry->value->value = tr_binary_of(tr_text_bytes(&packed));
    Tensorflow__Serving__GetModelMetadataResponse response =
        TENSORFLOW__SERVING__GET_MODEL_METADATA_RESPONSE__INIT;
    response.model_spec = tr_grpc_spec_of(version, NULL, arena);
    response.metadata = &entry;
    response.n_metadata = 1;
    return tr_grpc_answer(query, &response);
}

static tr_status *describe_status(tr_query *query) {
    Tensorflow__Serving__GetModelStatusResponse *response;
    TR_TRY(tr_grpc_unpack(query, &tensorflow__serving__get_model_status_request__descriptor));
    TR_TRY(tr_grpc_take_spec(
        query, ((const Tensorflow__Serving__GetModelStatusRequest *)query->request)->model_spec));
    TR_TRY(tr_describe_status(&query->server->registry, query->spec, &query->unpacked, &response));
    return tr_grpc_answer(query, response);
}

/* ---- Reloading the config ---- */

/* A model can read and write the server's files, so not even another user of this host may choose one. */
static tr_status *read_config(tr_query *query) {
    if (!query->server->token.is_needed)
        return tr_error(TR_PERMISSION_DENIED,
                        "only a server that was started with --token takes a config from a client");
    return tr_grpc_unpack(query, &tensorflow__serving__reload_config_request__descriptor);
}

static tr_status *apply_config(tr_query *query) {
    const Tensorflow__Serving__ReloadConfigRequest *request = query->request;
    TR_TRY(tr_registry_configure(&query->server->registry, request->config));
    tr_serve_log("a client has changed the config");
    return NULL;
}

static tr_status *report_config(tr_query *query) {
    TR_TRY(tr_registry_first_failure(&query->server->registry));
    Tensorflow__Serving__ReloadConfigResponse *response = TR_NEW(reload_config_response, &query->unpacked);
    response->status = TR_NEW(status_proto, &query->unpacked);
    return tr_grpc_answer(query, response);
}

/* ---- Health ---- */

static tr_status *answer_health(tr_query *query, bool is_watch) {
    static const char package[] = "tensorflow.serving.";
    TR_TRY(tr_grpc_unpack(query, &grpc__health__v1__health_check_request__descriptor));
    const char *service = ((const Grpc__Health__V1__HealthCheckRequest *)query->request)->service;
    const char *name = service + (tr_starts_with(service, package) ? strlen(package) : 0);
    const bool is_known = !*service || tr_streq(name, "PredictionService") || tr_streq(name, "ModelService");
    if (!is_known && !is_watch) return tr_error(TR_NOT_FOUND, "there is no service '%.200s'", service);
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status = !is_known ? GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVICE_UNKNOWN
                      : tr_server_why_unready(query->server)
                          ? GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__NOT_SERVING
                          : GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING;
    return tr_grpc_answer(query, &response);
}

static tr_status *check_health(tr_query *query) {
    return answer_health(query, false);
}

static tr_status *watch_health(tr_query *query) {
    return answer_health(query, true);
}

/* ---- Paths ---- */

static tr_status *refuse_unknown(tr_query *query) {
    (void)query;
    return tr_error(TR_UNIMPLEMENTED,
                    "there is no such method: the services are PredictionService, ModelService and Health");
}

#define BRIEF .is_grpc = true, .is_brief = true

static const tr_method metadata = {"GetModelMetadata", .describe = describe_metadata, BRIEF},
                       status = {"GetModelStatus", .describe = describe_status, BRIEF},
                       reload = {"HandleReloadConfigRequest", read_config, .describe = apply_config,
                                 .once_settled = report_config, .is_grpc = true},
                       check = {"Check", .describe = check_health, .needs_no_token = true, BRIEF},
                       watch = {"Watch", .describe = watch_health, .needs_no_token = true, BRIEF},
                       unknown = {"other", .describe = refuse_unknown, BRIEF};

static const tr_grpc_route routes[] = {
    {"/tensorflow.serving.PredictionService/Predict", &tr_grpc_predict},
    {"/tensorflow.serving.PredictionService/Classify", &tr_grpc_classify},
    {"/tensorflow.serving.PredictionService/Regress", &tr_grpc_regress},
    {"/tensorflow.serving.PredictionService/MultiInference", &tr_grpc_multi_inference},
    {"/tensorflow.serving.PredictionService/GetModelMetadata", &metadata},
    {"/tensorflow.serving.ModelService/GetModelStatus", &status},
    {"/tensorflow.serving.ModelService/HandleReloadConfigRequest", &reload},
    {"/grpc.health.v1.Health/Check", &check},
    {"/grpc.health.v1.Health/Watch", &watch, TR_CALL_WATCH},
    {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", &tr_grpc_reflection, TR_CALL_STREAM},
    {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", &tr_grpc_reflection, TR_CALL_STREAM},
    {NULL, &unknown},
};

const tr_grpc_route *tr_grpc_find_route(tr_bytes path) {
    const tr_grpc_route *route = routes;
    while (route->path && !tr_bytes_equal(path, tr_bytes_of(route->path))) route++;
    return route;
}
