/* Steps by name. */
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "api/troupe/model.h"

/* With no key given there may be none, and then steps use the nodes' names. */
static tr_status *find_signature(const troupe_model *model, const char *key, const tr_model_signature **out) {
    static const tr_model_signature none = {"", ""};
    *out = model->signature_count == 1 && !key ? model->signatures : &none;
    for (int i = 0; i < model->signature_count; i++)
        if (tr_streq(model->signatures[i].key, key ? key : "serving_default")) *out = &model->signatures[i];
    if (!key || *out != &none || (!model->signature_count && tr_streq(key, "serving_default"))) return NULL;
    tr_text keys = {0};
    for (int i = 0; i < model->signature_count; i++)
        tr_text_printf(&keys, "%s%s", i ? ", " : "", model->signatures[i].key);
    tr_status *status = tr_error(TR_NOT_FOUND, "the model has no signature '%s'; it has %s", key,
                                 keys.size ? keys.data : "none");
    tr_text_free(&keys);
    return status;
}

static tr_status *resolve(const troupe_model *model, const tr_model_tensors *declared, const char *name,
                          tr_endpoint *out) {
    for (int i = 0; name && i < declared->count; i++)
        if (tr_streq(declared->items[i].name, name))
            return tr_api_find_endpoint(model->graph, declared->items[i].tensor, out);
    tr_status *status = tr_api_find_endpoint(model->graph, name, out);
    if (!status || !name || !declared->count) return status;
    tr_text names = {0};
    for (int i = 0; i < declared->count; i++)
        tr_text_printf(&names, "%s%s", i ? ", " : "", declared->items[i].name);
    status = tr_status_wrap(status, "'%s' is none of the signature's names (%s)", name, names.data);
    tr_text_free(&names);
    return status;
}

/* TF_SessionRun takes any shape, as TensorFlow's does. A signature is a promise, so it is checked. */
static tr_status *check_shape(const tr_model_tensors *declared, const troupe_value *feed) {
    for (int i = 0; feed->tensor && i < declared->count; i++) {
        const tr_shape *wanted = &declared->items[i].shape, *given = &tr_tensor_of(feed->tensor)->shape;
        /* Early versions of TensorFlow wrote an unknown shape as a scalar's. */
        if (!tr_streq(declared->items[i].name, feed->name) || !wanted->rank ||
            tr_shape_compatible(wanted, given))
            continue;
        return tr_invalid("'%s' must have shape %s, but has shape %s", feed->name, tr_shape_text(wanted).text,
                          tr_shape_text(given).text);
    }
    return NULL;
}

static bool needs_default(const troupe_step *step, const tr_model_tensor *input) {
    if (!input->default_value) return false;
    int index;
    const tr_bytes node = tr_split_port_name(input->tensor, &index);
    for (const troupe_value *feed = step->feeds; feed < step->feeds + step->feed_count; feed++)
        if (feed->name && (tr_streq(feed->name, input->name) ||
                           tr_bytes_equal(tr_split_port_name(feed->name, &index), node)))
            return false;
    return true;
}

static tr_status *fill_request(const troupe_model *model, const tr_model_signature *signature,
                               const troupe_step *step, tr_run *run) {
    const tr_model_tensors *inputs = &signature->inputs;
    tr_endpoint *next = run->key->endpoints;
    for (int i = 0; i < step->feed_count; i++) {
        TR_TRY(resolve(model, inputs, step->feeds[i].name, next++));
        if (!step->any_shape) TR_TRY(check_shape(inputs, &step->feeds[i]));
        if (step->feeds[i].tensor) run->feeds[i] = tr_tensor_of(step->feeds[i].tensor);
    }
    for (int i = 0; i < inputs->count; i++) {
        if (!needs_default(step, &inputs->items[i])) continue;
        run->feeds[next - run->key->endpoints] = inputs->items[i].default_value;
        TR_TRY(tr_api_find_endpoint(model->graph, inputs->items[i].tensor, next++));
    }
    for (int i = 0; i < step->fetch_count; i++)
        TR_TRY(resolve(model, &signature->outputs, step->fetches[i].name, next++));
    for (int i = 0; i < step->target_count; i++)
        TR_TRY(resolve(model, &signature->outputs, step->targets[i], next++));
    run->timeout_ms = step->timeout_ms;
    run->label = step->label ? step->label : *signature->key ? signature->key : NULL;
    return NULL;
}

tr_status *tr_api_request_of(const troupe_model *model, const troupe_step *step, tr_run **out) {
    TR_TRY(tr_api_check_model(model));
    if (!step) return tr_invalid("the step is NULL");
    if (step->feed_count < 0 || step->fetch_count < 0 || step->target_count < 0 ||
        (step->feed_count && !step->feeds) || (step->fetch_count && !step->fetches) ||
        (step->target_count && !step->targets))
        return tr_invalid("a count of feeds, fetches or targets is negative, or its array is NULL");
    for (int i = 0; i < step->fetch_count; i++) step->fetches[i].tensor = NULL;
    const tr_model_signature *signature = NULL;
    TR_TRY(find_signature(model, step->signature, &signature));
    int feed_count = step->feed_count;
    for (int i = 0; i < signature->inputs.count; i++)
        feed_count += needs_default(step, &signature->inputs.items[i]);
    *out = tr_run_new(&tr_run_type, feed_count, step->fetch_count, step->target_count);
    tr_status *status = fill_request(model, signature, step, *out);
    if (status) tr_msg_free(*out);
    return status;
}

void troupe_run(troupe_model *model, const troupe_step *step, TF_Status *status) {
    tr_run *run = NULL;
    if (!tr_report(status, tr_api_request_of(model, step, &run))) return;
    run = tr_api_run(model->session, run,
                     (tr_run_buffers){step->run_options, step->run_metadata, step->cancel});
    tr_report(status,
              tr_api_take_fetches(run, step->fetches ? &step->fetches->tensor : NULL, sizeof(troupe_value)));
}

void troupe_start(troupe_model *model, const troupe_step *step, troupe_done *done, void *context) {
    tr_run *run = NULL;
    tr_status *status = tr_api_request_of(model, step, &run);
    if (status)
        tr_api_call_done(done, context, status);
    else
        tr_api_start(model->session, run, step, done, context);
}
