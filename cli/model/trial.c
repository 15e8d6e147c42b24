#include "cli/model/trial.h"

#include "api/tf/status.h"
#include "troupe.h"

typedef bool node_test(const tr_node *node);

/* The first node that passes the test, of those that the roots need. A root may be NULL. */
static const tr_outline_node *find_needed(const tr_trial_subject *subject, const tr_node *const *roots,
                                          int count, node_test *test) {
    bool *needed = tr_alloc_array((size_t)subject->graph->nodes.count + 1, sizeof(bool));
    for (int i = 0; i < count; i++)
        if (roots[i]) tr_mark_needed(roots[i], needed);
    const tr_outline_node *found = NULL;
    for (int i = 0; i < subject->outline->nodes.count && !found; i++) {
        const tr_outline_node *entry = subject->outline->nodes.items[i];
        if (needed[tr_outline_root(entry)->id] && test(entry->node)) found = entry;
    }
    free(needed);
    return found;
}

static bool is_risky(const tr_node *node) {
    const tr_flow flow = tr_flow_of(node);
    if (!node->op || (node->op->flags & TR_OP_IS_IDENTITY)) return false;
    if (flow != TR_FLOW_NONE) return flow == TR_FLOW_WHILE || flow == TR_FLOW_FOR || flow == TR_FLOW_NEXT;
    const bool may_be_dataset = node->input_count > 0 && node->input_types[0] == TR_VARIANT;
    return may_be_dataset || (tr_op_has_effects(node->op) && node->op->site != TR_ON_DEVICE);
}

static const tr_node *node_named(const tr_graph *graph, const char *name) {
    return name ? tr_model_tensor_node(graph, &(tr_model_tensor){name, name}) : NULL;
}

const tr_outline_node *tr_risk_of_loading(const tr_trial_subject *subject, const tr_model_files *files) {
    const tr_node *roots[] = {node_named(subject->graph, files->restore_op),
                              node_named(subject->graph, files->init_op)};
    return find_needed(subject, roots, TR_COUNT(roots), is_risky);
}

static bool is_unsupported(const tr_node *node) {
    return !node->op;
}

/* A branch, or a dataset's function, may be compiled only when a step comes to it. */
static tr_status *check_functions(const tr_trial_subject *subject, tr_model_tensors outputs) {
    const tr_node **roots = tr_alloc_array((size_t)outputs.count + 1, sizeof *roots);
    for (int i = 0; i < outputs.count; i++)
        roots[i] = tr_model_tensor_node(subject->graph, &outputs.items[i]);
    const tr_outline_node *found = find_needed(subject, roots, outputs.count, is_unsupported);
    free(roots);
    if (!found || !found->call) return NULL;
    return tr_error(TR_UNIMPLEMENTED,
                    "a function that it may call needs an op that Troupe does not have: %s (node '%s')",
                    found->node->op_name, found->name);
}

void tr_try_model(const tr_trial_subject *subject, const tr_options *options, tr_status **faults) {
    TF_Status *status = TF_NewStatus();
    troupe_model *model =
        troupe_load(options->operands.items[0], &(troupe_options){.tags = options->tags}, status);
    tr_status *unloaded = tr_outcome_of(status);
    for (int i = 0; i < subject->interface.count; i++) {
        const tr_model_signature *signature = &subject->interface.items[i];
        if (model) troupe_check(model, signature->key, status = TF_NewStatus());
        faults[i] = model ? tr_outcome_of(status) : tr_status_copy(unloaded);
        if (!faults[i]) faults[i] = check_functions(subject, signature->outputs);
    }
    tr_status_free(unloaded);
    troupe_close(model);
}
