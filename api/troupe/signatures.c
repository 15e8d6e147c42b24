/* A model's signatures, as programs see them. */
#include "api/tf/status.h"
#include "api/troupe/model.h"
#include "base/hold.h"
#include "graph/passes/variables.h"

/* ---- Loading ---- */

static tr_status *copy_tensors(tr_arena *arena, tr_model_tensors *tensors) {
    tensors->items = tr_arena_copy(arena, tensors->items, (size_t)tensors->count * sizeof *tensors->items);
    for (tr_model_tensor *each = tensors->items; each < tensors->items + tensors->count; each++) {
        each->name = tr_arena_strdup(arena, each->name);
        each->tensor = tr_arena_strdup(arena, each->tensor);
        if (each->default_proto)
            TR_TRY(tr_status_wrap(tr_tensor_from_proto(each->default_proto, &each->default_value),
                                  "the default of '%s'", each->name));
        tr_arena_hold(arena, each->default_value);
        each->default_proto = NULL;
    }
    return NULL;
}

/* The files hold a second copy of every constant, so they are not kept. */
tr_status *tr_api_keep_signatures(troupe_model *model, const tr_model_files *files) {
    tr_arena *arena = &model->arena;
    const int count = model->signature_count = files->signature_count;
    tr_model_signature *copies = tr_arena_copy(arena, files->signatures, (size_t)count * sizeof *copies);
    model->signatures = copies;
    for (tr_model_signature *each = copies; each < copies + count; each++) {
        each->key = tr_arena_strdup(arena, each->key);
        each->method = tr_arena_strdup(arena, each->method);
        TR_TRY(copy_tensors(arena, &each->inputs));
        TR_TRY(copy_tensors(arena, &each->outputs));
    }
    return NULL;
}

/* ---- Listing ---- */

static const troupe_tensor_info *describe(tr_model_tensors tensors, bool are_inputs, const tr_graph *graph,
                                          tr_arena *arena) {
    troupe_tensor_info *infos = tr_arena_array(arena, (size_t)tensors.count, sizeof *infos);
    for (int i = 0; i < tensors.count; i++) {
        const tr_model_tensor *each = &tensors.items[i];
        const tr_node *node = tr_model_tensor_node(graph, each);
        infos[i] = (troupe_tensor_info){
            .name = each->name,
            .tensor = each->tensor,
            .dtype = (TF_DataType)each->dtype,
            .rank = each->shape.rank,
            .dims = each->shape.dims,
            .is_optional = are_inputs && (each->default_value || (node && !tr_must_be_fed(node))),
            .is_target = !are_inputs && tr_model_tensor_is_target(graph, each)};
    }
    return infos;
}

/* On first use, as it infers shapes. */
static const tr_listing *listing_of(const troupe_model *shared) {
    troupe_model *model = (troupe_model *)shared;
    tr_listing *listing = &model->listing;
    const tr_graph *graph = tr_api_graph_lock(model->graph);
    if (!listing->items && graph->nodes.count) {
        listing->interface = tr_interface_of(graph, model->signatures, model->signature_count, &model->arena);
        listing->items =
            tr_arena_array(&model->arena, (size_t)listing->interface.count, sizeof *listing->items);
        for (int i = 0; i < listing->interface.count; i++) {
            const tr_model_signature *each = &listing->interface.items[i];
            listing->items[i] = (troupe_signature){each->key,
                                                   each->method,
                                                   describe(each->inputs, true, graph, &model->arena),
                                                   each->inputs.count,
                                                   describe(each->outputs, false, graph, &model->arena),
                                                   each->outputs.count};
        }
    }
    static const tr_listing none;
    const tr_listing *found = listing->items ? listing : &none;
    tr_api_graph_unlock(model->graph);
    return found;
}

int troupe_signature_count(const troupe_model *model) {
    return model ? listing_of(model)->interface.count : 0;
}

const troupe_signature *troupe_signature_at(const troupe_model *model, int index) {
    return index >= 0 && index < troupe_signature_count(model) ? &listing_of(model)->items[index] : NULL;
}

static tr_status *find(const troupe_model *model, const char *key, const troupe_signature **out) {
    TR_TRY(tr_api_check_model(model));
    const tr_listing *listing = listing_of(model);
    const tr_model_signature *chosen = NULL;
    TR_TRY(tr_interface_choose(listing->interface, key, &chosen));
    *out = &listing->items[chosen - listing->interface.items];
    return NULL;
}

const troupe_signature *troupe_find_signature(const troupe_model *model, const char *key, TF_Status *status) {
    const troupe_signature *found = NULL;
    tr_report(status, find(model, key, &found));
    return found;
}

/* ---- Checking ---- */

static tr_status *check_restored(const troupe_model *model, const tr_run_key *key) {
    if (!model->missing_checkpoint) return NULL;
    const tr_nodes *nodes = &tr_api_graph_lock(model->graph)->nodes;
    bool *needed = tr_alloc_array((size_t)nodes->count, sizeof(bool));
    for (int i = 0; i < key->fetch_count + key->target_count; i++)
        tr_mark_needed(key->endpoints[key->feed_count + i].node, needed);
    tr_status *status = NULL;
    for (int id = 0; !status && id < nodes->count; id++)
        if (needed[id] && tr_is_variable(nodes->items[id]))
            status = tr_error(TR_NOT_FOUND, "it needs the variable '%s', but there is no '%s.index'",
                              nodes->items[id]->name, model->missing_checkpoint);
    free(needed);
    tr_api_graph_unlock(model->graph);
    return status;
}

static tr_status *compile(const troupe_model *model, const troupe_signature *signature, tr_arena *arena) {
    troupe_value *feeds = tr_arena_array(arena, (size_t)signature->input_count, sizeof *feeds);
    troupe_value *fetches = tr_arena_array(arena, (size_t)signature->output_count, sizeof *fetches);
    const char **targets = tr_arena_array(arena, (size_t)signature->output_count, sizeof *targets);
    troupe_step step = {signature->key, feeds, signature->input_count, fetches, 0, targets};
    for (int i = 0; i < signature->input_count; i++) feeds[i].name = signature->inputs[i].name;
    for (int i = 0; i < signature->output_count; i++) {
        const troupe_tensor_info *output = &signature->outputs[i];
        *(output->is_target ? &targets[step.target_count++] : &fetches[step.fetch_count++].name) =
            output->name;
    }
    tr_run *run = NULL;
    TR_TRY(tr_api_request_of(model, &step, &run));
    run->types =
        tr_arena_array(arena, (size_t)run->key->feed_count + (size_t)step.fetch_count, sizeof(tr_dtype));
    run->status = check_restored(model, run->key);
    return tr_api_take_fetches(run->status ? run : tr_api_ask(model->session, run), NULL, 0);
}

void troupe_check(const troupe_model *model, const char *key, TF_Status *status) {
    const troupe_signature *signature = NULL;
    if (!tr_report(status, find(model, key, &signature))) return;
    tr_arena arena = {0};
    tr_report(status,
              tr_status_wrap(compile(model, signature, &arena), "the signature '%s'", signature->key));
    tr_arena_free(&arena);
}
