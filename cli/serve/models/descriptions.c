#include "cli/serve/models/descriptions.h"

#include "cli/serve/query.h"
#include "proto/tensor_proto.h"

#include <inttypes.h>

/* While its workers are being restored, an available version counts as loading. */
static Tensorflow__Serving__ModelVersionStatus *describe_version(const tr_version *version, tr_arena *arena) {
    Tensorflow__Serving__ModelVersionStatus *described = TR_NEW(model_version_status, arena);
    Tensorflow__Serving__StatusProto *status = described->status = TR_NEW(status_proto, arena);
    described->version = version->number;
    described->state = (Tensorflow__Serving__ModelVersionStatus__State)version->state;
    if (version->state == TR_VERSION_END && version->failure) {
        status->error_code = (Tensorflow__Serving__StatusProto__Code)version->failure->code;
        status->error_message = version->failure->message;
    } else if (version->state == TR_VERSION_AVAILABLE) {
        TF_Status *why = TF_NewStatus();
        troupe_health health;
        troupe_get_health(version->model, &health, why);
        if (health.state != TROUPE_READY)
            described->state = TENSORFLOW__SERVING__MODEL_VERSION_STATUS__STATE__LOADING;
        status->error_code = (Tensorflow__Serving__StatusProto__Code)TF_GetCode(why);
        status->error_message = tr_arena_strdup(arena, TF_Message(why));
        TF_DeleteStatus(why);
    }
    return described;
}

tr_status *tr_describe_status(const tr_registry *registry, tr_model_spec spec, tr_arena *arena,
                              Tensorflow__Serving__GetModelStatusResponse **out) {
    const tr_served_model *model;
    int64_t number;
    TR_TRY(tr_registry_find_model(registry, spec, &model, &number));
    Tensorflow__Serving__GetModelStatusResponse *all = *out = TR_NEW(get_model_status_response, arena);
    all->model_version_status = tr_arena_array(arena, (size_t)model->versions.count, sizeof(void *));
    for (int is_served = 1; is_served >= 0; is_served--) {
        for (int i = 0; i < model->versions.count; i++) {
            const tr_version *each = model->versions.items[i];
            if ((each->state == TR_VERSION_AVAILABLE) == is_served && (number < 0 || each->number == number))
                all->model_version_status[all->n_model_version_status++] = describe_version(each, arena);
        }
    }
    if (all->n_model_version_status > 0) return NULL;
    if (model->search_failure && number < 0)
        return tr_error(TR_NOT_FOUND, "%s", model->search_failure->message);
    tr_version *absent;
    return tr_registry_find_version(registry, spec, &absent);
}

static Tensorflow__TensorInfoEntry **describe_tensors(const troupe_tensor_info *infos, int count,
                                                      tr_arena *arena) {
    Tensorflow__TensorInfoEntry **entries = tr_arena_array(arena, (size_t)count, sizeof *entries);
    for (int i = 0; i < count; i++) {
        entries[i] = tr_message_new(&tensorflow__tensor_info_entry__descriptor, arena);
        entries[i]->key = (char *)infos[i].name;
        Tensorflow__TensorInfo *info = entries[i]->value =
            tr_message_new(&tensorflow__tensor_info__descriptor, arena);
        const tr_shape shape = tr_shape_of_info(&infos[i]);
        info->encoding_case = TENSORFLOW__TENSOR_INFO__ENCODING_NAME;
        info->name = (char *)infos[i].tensor;
        info->dtype = (Tensorflow__DataType)infos[i].dtype;
        info->tensor_shape = tr_shape_to_proto(&shape, arena);
    }
    return entries;
}

Tensorflow__Serving__SignatureDefMap *tr_describe_signatures(const tr_version *version, tr_arena *arena) {
    Tensorflow__Serving__SignatureDefMap *map = TR_NEW(signature_def_map, arena);
    map->n_signature_def = (size_t)troupe_signature_count(version->model);
    map->signature_def = tr_arena_array(arena, map->n_signature_def, sizeof(void *));
    for (size_t i = 0; i < map->n_signature_def; i++) {
        const troupe_signature *signature = troupe_signature_at(version->model, (int)i);
        Tensorflow__SignatureDef *def = tr_message_new(&tensorflow__signature_def__descriptor, arena);
        def->method_name = (char *)signature->method;
        def->n_inputs = (size_t)signature->input_count;
        def->inputs = describe_tensors(signature->inputs, signature->input_count, arena);
        def->n_outputs = (size_t)signature->output_count;
        def->outputs = describe_tensors(signature->outputs, signature->output_count, arena);
        map->signature_def[i] = TR_NEW(signature_def_map__signature_def_entry, arena);
        map->signature_def[i]->key = (char *)signature->key;
        map->signature_def[i]->value = def;
    }
    return map;
}
