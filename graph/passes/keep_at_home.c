/* Workers need no copy of a model's files: those are read, and written, in the session's process. A node that
 * names a job or a task means the files there, unless the model is split automatically. */
#include "graph/ops/roles.h"
#include "graph/passes/passes.h"

/* A request for a task that this cluster lacks counts for nothing. */
static bool names_its_task(const tr_draft *draft, const tr_node *node) {
    if (draft->options.split) return false;
    const tr_device_set *devices = draft->options.devices;
    const tr_device_spec *placed = &devices->entries[tr_device_set_index(devices, node->placed)].spec;
    for (; node; node = node->caller) {
        /* The copy of one of the program's nodes asks for where that was placed. */
        const tr_node *asker = node->caller ? node : tr_graph_find(draft->library, node->name);
        tr_device_spec request = {.task = -1};
        if (asker) tr_status_free(tr_device_spec_parse(asker->device, &request));
        if (*request.job || request.task >= 0)
            return (!*request.job || tr_streq(request.job, placed->job)) &&
                   (request.task < 0 || request.task == placed->task);
    }
    return false;
}

/* The table stays where it is, and is sent the text. */
static void read_for_table(tr_draft *draft, tr_node *node, const char *home) {
    const char *op_name =
        node->input_types[0] == TR_RESOURCE ? "_InitializeTableFromTextV2" : "_InitializeTableFromText";
    tr_node *text = tr_add_simple(draft, node, "text", "ReadFile", &node->inputs[1], 1, NULL, 0);
    text->placed = home;
    tr_add_controls(draft, text, node->controls, node->control_count);
    const tr_port inputs[] = {node->inputs[0], node->inputs[1], tr_out(text, 0)};
    tr_replace(draft, node,
               tr_add_simple(draft, node, NULL, op_name, inputs, TR_COUNT(inputs), node->attrs.items,
                             node->attrs.count));
}

tr_status *tr_keep_at_home(tr_draft *draft) {
    const char *home = draft->options.devices->entries[draft->options.remote_count].name;
    for (int id = 0, count = draft->graph->nodes.count; id < count; id++) {
        tr_node *node = draft->graph->nodes.items[id];
        if (node->op->site == TR_ON_SESSION) node->placed = home;
        const bool fills_table = tr_role_of(node) == TR_ROLE_TABLE_FROM_FILE;
        if ((node->op->site != TR_ON_FILES && !fills_table) || names_its_task(draft, node)) continue;
        if (fills_table)
            read_for_table(draft, node, home);
        else
            node->placed = home;
    }
    return tr_tidy(draft);
}
