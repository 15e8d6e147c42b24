/* PredictionService's Classify, Regress and MultiInference. */
#include "cli/serve/examples.h"

#include "base/headroom.h"
#include "cli/serve/grpc/grpc.h"

typedef Tensorflow__Serving__Input input;
typedef Tensorflow__Serving__ModelSpec model_spec;

/* ---- Requests ---- */

static tr_status *pack_example(void *examples, int64_t index, tr_text *packed) {
    return tr_message_pack(((Tensorflow__Example **)examples)[index], packed);
}

static tr_status *feed(tr_query *query, const input *given) {
    Tensorflow__Serving__ExampleListWithContext list = {0};
    if (given && given->kind_case == TENSORFLOW__SERVING__INPUT__KIND_EXAMPLE_LIST_WITH_CONTEXT) {
        list = *given->example_list_with_context;
    } else if (given && given->kind_case == TENSORFLOW__SERVING__INPUT__KIND_EXAMPLE_LIST) {
        list.examples = given->example_list->examples;
        list.n_examples = given->example_list->n_examples;
    }
    tr_text packed = {0};
    tr_status *err = tr_charge_add(&query->charge, query->body.size, "the examples");
    if (!err && list.context) err = tr_message_pack(list.context, &packed);
    if (!err) err = tr_examples_feed(query, (int64_t)list.n_examples, &packed, pack_example, list.examples);
    tr_text_free(&packed);
    return err;
}

static const char *signature_in(const model_spec *spec) {
    return spec ? spec->signature_name : NULL;
}

/* A RegressionRequest has the same fields. */
static tr_status *read_single(tr_query *query) {
    TR_TRY(tr_grpc_unpack(query, &tensorflow__serving__classification_request__descriptor));
    return tr_grpc_take_spec(
        query, ((const Tensorflow__Serving__ClassificationRequest *)query->request)->model_spec);
}

static tr_status *decode_single(tr_query *query) {
    const Tensorflow__Serving__ClassificationRequest *request = query->request;
    tr_examples_begin(query, 1);
    TR_TRY(
        tr_examples_add_task(query, signature_in(request->model_spec), query->method == &tr_grpc_classify));
    return feed(query, request->input);
}

static tr_status *read_multiple(tr_query *query) {
    TR_TRY(tr_grpc_unpack(query, &tensorflow__serving__multi_inference_request__descriptor));
    const Tensorflow__Serving__MultiInferenceRequest *request = query->request;
    if (request->n_tasks == 0) return tr_invalid("the request has no tasks");
    return tr_grpc_take_spec(query, request->tasks[0]->model_spec);
}

static tr_status *add_task(tr_query *query, const Tensorflow__Serving__InferenceTask *task) {
    if (!tr_streq(task->model_spec ? task->model_spec->name : "", query->spec.name))
        return tr_invalid("all the tasks must name one model");
    const bool is_classification = tr_streq(task->method_name, "tensorflow/serving/classify");
    if (!is_classification && !tr_streq(task->method_name, "tensorflow/serving/regress"))
        return tr_error(
            TR_UNIMPLEMENTED,
            "a task's method_name is tensorflow/serving/classify or tensorflow/serving/regress, not '%.200s'",
            task->method_name);
    return tr_examples_add_task(query, signature_in(task->model_spec), is_classification);
}

/* No signature may come twice, so there are no more tasks than those. */
static tr_status *decode_multiple(tr_query *query) {
    const Tensorflow__Serving__MultiInferenceRequest *request = query->request;
    tr_examples_begin(query, troupe_signature_count(query->version->model));
    for (size_t i = 0; i < request->n_tasks; i++) TR_TRY(add_task(query, request->tasks[i]));
    return feed(query, request->input);
}

/* ---- Answers ---- */

static tr_status *check_type(const tr_tensor *tensor, const char *name, tr_dtype dtype) {
    if (!tensor || tensor->dtype == dtype) return NULL;
    return tr_invalid("the output '%s' must be %s, not %s", name, tr_dtype_name(dtype),
                      tr_dtype_name(tensor->dtype));
}

/* A list of so many new messages. */
static tr_status *new_list(tr_query *query, const ProtobufCMessageDescriptor *type, int64_t count,
                           size_t *size, void *out) {
    const size_t bytes = (size_t)count * (type->sizeof_message + sizeof(void *));
    TR_TRY(tr_charge_add(&query->charge, bytes, "the answer"));
    TR_TRY(tr_need_memory(bytes, "the answer"));
    void **list = tr_arena_array(&query->unpacked, *size = (size_t)count, sizeof *list);
    for (int64_t i = 0; i < count; i++) list[i] = tr_message_new(type, &query->unpacked);
    memcpy(out, &list, sizeof list);
    return NULL;
}

static tr_status *classification_of(tr_query *query, const troupe_signature *signature,
                                    Tensorflow__Serving__ClassificationResult **out) {
    tr_classes found;
    TR_TRY(tr_examples_classes(query, signature, &found));
    TR_TRY(check_type(found.classes, "classes", TR_STRING));
    TR_TRY(check_type(found.scores, "scores", TR_FLOAT));
    if (found.classes) TR_TRY(tr_charge_add(&query->charge, tr_held_bytes(found.classes), "the answer"));
    Tensorflow__Serving__ClassificationResult *result = *out =
        TR_NEW(classification_result, &query->unpacked);
    TR_TRY(new_list(query, &tensorflow__serving__classifications__descriptor,
                    ((const tr_example_tasks *)query->notes)->example_count, &result->n_classifications,
                    &result->classifications));
    for (int64_t row = 0, index = 0; row < (int64_t)result->n_classifications; row++) {
        Tensorflow__Serving__Classifications *each = result->classifications[row];
        TR_TRY(new_list(query, &tensorflow__serving__class__descriptor, found.width, &each->n_classes,
                        &each->classes));
        for (int64_t i = 0; i < found.width; i++, index++) {
            if (found.scores) each->classes[i]->score = ((const float *)found.scores->data)[index];
            if (!found.classes) continue;
            const tr_bytes label = tr_string_at(found.classes, index);
            each->classes[i]->label = tr_arena_text(&query->unpacked, label.data, label.size);
        }
    }
    return NULL;
}

static tr_status *regression_of(tr_query *query, const troupe_signature *signature,
                                Tensorflow__Serving__RegressionResult **out) {
    const tr_tensor *values;
    TR_TRY(tr_examples_values(query, signature, &values));
    TR_TRY(check_type(values, "outputs", TR_FLOAT));
    Tensorflow__Serving__RegressionResult *result = *out = TR_NEW(regression_result, &query->unpacked);
    TR_TRY(new_list(query, &tensorflow__serving__regression__descriptor, values->count,
                    &result->n_regressions, &result->regressions));
    for (int64_t i = 0; i < values->count; i++)
        result->regressions[i]->value = ((const float *)values->data)[i];
    return NULL;
}

static tr_status *encode_classification(tr_query *query) {
    Tensorflow__Serving__ClassificationResponse *response = TR_NEW(classification_response, &query->unpacked);
    response->model_spec = tr_grpc_spec_of(query->version, query->signature, &query->unpacked);
    TR_TRY(classification_of(query, query->signature, &response->result));
    return tr_grpc_answer(query, response);
}

static tr_status *encode_regression(tr_query *query) {
    Tensorflow__Serving__RegressionResponse *response = TR_NEW(regression_response, &query->unpacked);
    response->model_spec = tr_grpc_spec_of(query->version, query->signature, &query->unpacked);
    TR_TRY(regression_of(query, query->signature, &response->result));
    return tr_grpc_answer(query, response);
}

static tr_status *encode_multiple(tr_query *query) {
    const tr_example_tasks *tasks = query->notes;
    Tensorflow__Serving__MultiInferenceResponse *response =
        TR_NEW(multi_inference_response, &query->unpacked);
    TR_TRY(new_list(query, &tensorflow__serving__inference_result__descriptor, tasks->task_count,
                    &response->n_results, &response->results));
    for (int i = 0; i < tasks->task_count; i++) {
        const tr_example_task *task = &tasks->tasks[i];
        Tensorflow__Serving__InferenceResult *result = response->results[i];
        result->model_spec = tr_grpc_spec_of(query->version, task->signature, &query->unpacked);
        result->result_case = task->is_classification
                                  ? TENSORFLOW__SERVING__INFERENCE_RESULT__RESULT_CLASSIFICATION_RESULT
                                  : TENSORFLOW__SERVING__INFERENCE_RESULT__RESULT_REGRESSION_RESULT;
        TR_TRY(task->is_classification
                   ? classification_of(query, task->signature, &result->classification_result)
                   : regression_of(query, task->signature, &result->regression_result));
    }
    return tr_grpc_answer(query, response);
}

const tr_method tr_grpc_classify = {"Classify", read_single, decode_single, encode_classification,
                                    .is_grpc = true};
const tr_method tr_grpc_regress = {"Regress", read_single, decode_single, encode_regression, .is_grpc = true};
const tr_method tr_grpc_multi_inference = {"MultiInference", read_multiple, decode_multiple, encode_multiple,
                                           .is_grpc = true};
