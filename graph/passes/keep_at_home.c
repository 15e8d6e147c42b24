/* Workers need no copy of a model's files: those are read, and written, in the session's process. A node that
 * names a job or a task means the files there. */
#include "graph/passes/passes.h"

static bool names_a_task(const tr_node *node) {
    for (; node; node = node->caller)
        if (strstr(node->device, "job:") || strstr(node->device, "task:")) return true;
    return false;
}

/* The table stays where it is, and is sent the text. */
static void read_for_table(tr_draft *draft, tr_node *node, const char *op_name, const char *home) {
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
        if (names_a_task(node)) continue;
        if (node->op->site == TR_ON_FILES) node->placed = home;
        if (tr_is_op(node, "InitializeTableFromTextFile"))
            read_for_table(draft, node, "_InitializeTableFromText", home);
        if (tr_is_op(node, "InitializeTableFromTextFileV2"))
            read_for_table(draft, node, "_InitializeTableFromTextV2", home);
    }
    return tr_tidy(draft);
}
