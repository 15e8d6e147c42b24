/* A model's devices, placements, costs and containers. */
#include "api/tf/buffer.h"
#include "api/tf/status.h"
#include "api/troupe/model.h"
#include "graph/ir/export.h"

/* The caller frees *out, unless this fails. */
static tr_status *ask_placement(const troupe_model *model, tr_placed_graph **out) {
    TR_TRY(tr_api_check_model(model));
    TR_TRY(tr_api_check_process(model->session));
    *out = tr_api_exchange(model->session, model->session->env->planner, tr_msg_new(&tr_placement_type, 0, 0),
                           NULL);
    tr_status *status = tr_status_copy((*out)->status);
    if (status) tr_msg_free(*out);
    return status;
}

static const char *device_of(const troupe_model *model, const tr_placed_graph *placed, int id) {
    return placed->devices[id] < 0 ? NULL
                                   : model->session->env->options.devices->entries[placed->devices[id]].name;
}

void troupe_placed_graph(troupe_model *model, TF_Buffer *graph_def, TF_Status *status) {
    tr_placed_graph *placed = NULL;
    if (!tr_report(status, ask_placement(model, &placed))) return;
    tr_graph *copy = tr_graph_new();
    tr_graph_depend_on(copy, placed->graph);
    copy->producer = placed->graph->producer;
    for (int id = 0; id < placed->graph->nodes.count; id++)
        tr_graph_add_copy(copy, placed->graph->nodes.items[id])->placed = device_of(model, placed, id);
    for (int id = 0; id < copy->nodes.count; id++) {
        tr_node *node = copy->nodes.items[id];
        for (int i = 0; i < node->input_count; i++)
            node->inputs[i].node = copy->nodes.items[node->inputs[i].node->id];
        for (int i = 0; i < node->control_count; i++)
            node->controls[i] = copy->nodes.items[node->controls[i]->id];
    }
    tr_text bytes = {0};
    tr_status *failure = tr_graph_export(copy, placed->graph, &bytes);
    tr_report(status, failure ? failure : tr_buffer_fill(graph_def, tr_text_bytes(&bytes)));
    tr_text_free(&bytes);
    tr_graph_release(copy);
    tr_msg_free(placed);
}

void troupe_stateful_placements(troupe_model *model,
                                void (*each)(void *context, const char *node, const char *device),
                                void *context, TF_Status *status) {
    tr_placed_graph *placed = NULL;
    if (!tr_report(status, ask_placement(model, &placed))) return;
    for (int id = 0; each && id < placed->graph->nodes.count; id++) {
        const tr_node *node = placed->graph->nodes.items[id];
        const char *device = device_of(model, placed, id);
        if (device && node->op && tr_op_is_stateful(node->op)) each(context, node->name, device);
    }
    tr_msg_free(placed);
}

void troupe_costs(troupe_model *model, void (*each)(void *context, const troupe_cost *cost), void *context,
                  TF_Status *status) {
    tr_session_request request = {.what = TR_COPY_COSTS};
    if (!tr_report(status, tr_api_check_model(model)) ||
        !tr_report(status, tr_api_request(model->session, &request)))
        return;
    const tr_costs *costs = (const tr_costs *)request.value;
    for (int i = 0; each && i < costs->nodes.count; i++) {
        const tr_cost *cost = costs->nodes.entries[i].value;
        each(context, &(troupe_cost){cost->node, cost->device, cost->count, cost->total_ns,
                                     cost->output_bytes, cost->output_count});
    }
    tr_object_release(costs);
}

int troupe_find_device(const troupe_model *model, const char *name, TF_Status *status) {
    int index = -1;
    tr_report(status, model && name ? tr_device_set_find(model->session->env->options.devices, name, &index)
                                    : tr_invalid("the model or the name is NULL"));
    return index;
}

void troupe_reset(troupe_model *model, const char *const *containers, int count, TF_Status *status) {
    tr_report(status,
              model ? tr_api_reset(model->session, containers, count) : tr_invalid("the model is NULL"));
}
