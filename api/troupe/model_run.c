/* Steps by name. */
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "api/troupe/model.h"

/* Plans are keyed by address, so each inner name has one copy, which lives as long as the graph. */
static const char *intern(TF_Graph *graph, tr_bytes name) {
    char *kept = tr_table_get(&graph->inner_names, name);
    if (kept) return kept;
    kept = tr_arena_text(&graph->graph->arena, name.data, name.size);
    tr_table_put(&graph->inner_names, (tr_bytes){kept, name.size}, kept);
    return kept;
}

/* True if the name begins with that of a call. Whether the rest exists shows when the call is inlined. */
static bool find_inside(TF_Graph *graph, const char *name, tr_endpoint *out) {
    const size_t size = strcspn(name, ":");
    for (size_t end = size; end-- > 0;) {
        const tr_node *call =
            name[end] == '/' ? tr_table_get(&graph->graph->names, (tr_bytes){name, end}) : NULL;
        if (!call || !tr_is_functional(call)) continue;
        char *rest = NULL;
        const int64_t index = name[size] ? strtol(name + size + 1, &rest, 10) : 0;
        if (rest && (*rest || rest == name + size + 1)) return false;
        *out = (tr_endpoint){call, intern(graph, (tr_bytes){name, size}), index};
        return true;
    }
    return false;
}

tr_status *tr_api_find_endpoint(TF_Graph *graph, const char *name, tr_endpoint *out) {
    if (!name) return tr_invalid("a name is NULL");
    tr_port port = {tr_graph_find(tr_api_graph_lock(graph), name), 0};
    tr_status *status = port.node ? NULL : tr_graph_find_port(graph->graph, name, &port);
    *out = (tr_endpoint){port.node, NULL, port.index};
    if (status && find_inside(graph, name, out)) {
        tr_status_free(status);
        status = NULL;
    }
    tr_api_graph_unlock(graph);
    return status;
}

/* With no key given there may be none, and then steps use the nodes' names. */
static tr_status *find_signature(const troupe_model *model, const char *key, const tr_model_signature **out) {
    static const tr_model_signature none = {"", ""};
    *out = model->signature_count == 1 && !key ? model->signatures : &none;
    for (int i = 0; i < model->signature_count; i++)
        if (tr_streq(model->signatures[i].key, key ? key : "serving_default")) *out = &model->signatures[i];
    if (!key || *out != &none) return NULL;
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

static tr_status *fill_request(const troupe_model *model, const troupe_step *step, tr_run *run) {
    const tr_model_signature *signature = NULL;
    TR_TRY(find_signature(model, step->signature, &signature));
    tr_endpoint *next = run->key->endpoints;
    for (int i = 0; i < step->feed_count; i++) {
        TR_TRY(resolve(model, &signature->inputs, step->feeds[i].name, next++));
        TR_TRY(check_shape(&signature->inputs, &step->feeds[i]));
        if (step->feeds[i].tensor) run->feeds[i] = tr_tensor_of(step->feeds[i].tensor);
    }
    for (int i = 0; i < step->fetch_count; i++)
        TR_TRY(resolve(model, &signature->outputs, step->fetches[i].name, next++));
    for (int i = 0; i < step->target_count; i++)
        TR_TRY(resolve(model, &signature->outputs, step->targets[i], next++));
    run->timeout_ms = step->timeout_ms;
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
    *out = tr_run_new(&tr_run_type, step->feed_count, step->fetch_count, step->target_count);
    tr_status *status = fill_request(model, step, *out);
    if (status) tr_msg_free(*out);
    return status;
}

void troupe_run(troupe_model *model, const troupe_step *step, TF_Status *status) {
    tr_run *run = NULL;
    if (!tr_report(status, tr_api_request_of(model, step, &run))) return;
    run = tr_api_run(model->session, run, (tr_run_buffers){step->run_options, step->run_metadata});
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
