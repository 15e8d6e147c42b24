/* Importing a GraphDef, with its options and results. */
#include "graph/ir/import.h"

#include "api/tf/buffer.h"
#include "api/tf/graph.h"
#include "api/tf/status.h"

struct TF_ImportGraphDefOptions {
    tr_import_options options;
    tr_arena names;
};

struct TF_ImportGraphDefResults {
    tr_import_results results;
    const char **missing_names;
    int *missing_indexes;
    tr_arena arena; /* those two, as the options may go first */
};

TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void) {
    TF_ImportGraphDefOptions *opts = tr_alloc(sizeof *opts);
    opts->options.check_colocation = true;
    return opts;
}

void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *opts) {
    if (!opts) return;
    tr_vec_free(&opts->options.mappings);
    tr_vec_free(&opts->options.controls);
    tr_vec_free(&opts->options.return_outputs);
    tr_vec_free(&opts->options.return_nodes);
    tr_arena_free(&opts->names);
    free(opts);
}

static const char *keep(TF_ImportGraphDefOptions *opts, const char *name) {
    return tr_arena_strdup(&opts->names, name ? name : "");
}

void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *opts, const char *prefix) {
    if (opts) opts->options.prefix = keep(opts, prefix);
}

void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions *opts, const char *device) {
    if (opts) opts->options.default_device = keep(opts, device);
}

void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions *opts, unsigned char uniquify_names) {
    if (opts) opts->options.uniquify_names = uniquify_names;
}

void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions *opts,
                                               unsigned char uniquify_prefix) {
    if (opts) opts->options.uniquify_prefix = uniquify_prefix;
}

void TF_ImportGraphDefOptionsSetValidateColocationConstraints(TF_ImportGraphDefOptions *opts,
                                                              unsigned char enable) {
    if (opts) opts->options.check_colocation = enable;
}

void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions *opts, const char *src_name,
                                             int src_index, TF_Output dst) {
    if (opts)
        tr_vec_push(&opts->options.mappings,
                    (tr_input_mapping){{keep(opts, src_name), src_index}, tr_port_of(dst)});
}

void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions *opts, const char *src_name,
                                                    TF_Operation *dst) {
    TF_ImportGraphDefOptionsAddInputMapping(opts, src_name, TR_CONTROL_INDEX,
                                            (TF_Output){dst, TR_CONTROL_INDEX});
}

void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions *opts, TF_Operation *oper) {
    if (opts) tr_vec_push(&opts->options.controls, tr_node_of(oper));
}

void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions *opts, const char *oper_name,
                                             int index) {
    if (opts) tr_vec_push(&opts->options.return_outputs, (tr_port_name){keep(opts, oper_name), index});
}

int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions *opts) {
    return opts ? opts->options.return_outputs.count : 0;
}

void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions *opts, const char *oper_name) {
    if (opts) tr_vec_push(&opts->options.return_nodes, keep(opts, oper_name));
}

int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions *opts) {
    return opts ? opts->options.return_nodes.count : 0;
}

static tr_status *import(TF_Graph *graph, const TF_Buffer *graph_def, const TF_ImportGraphDefOptions *opts,
                         tr_import_results *results) {
    if (!graph || !graph_def) return tr_invalid("the graph or the GraphDef is NULL");
    tr_status *status = tr_graph_import(tr_api_graph_lock(graph), tr_buffer_bytes(graph_def),
                                        opts ? &opts->options : NULL, results);
    tr_api_graph_unlock(graph);
    return status;
}

void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *graph_def,
                            const TF_ImportGraphDefOptions *options, TF_Status *status) {
    tr_report(status, import(graph, graph_def, options, NULL));
}

TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(TF_Graph *graph, const TF_Buffer *graph_def,
                                                            const TF_ImportGraphDefOptions *options,
                                                            TF_Status *status) {
    tr_import_results results = {0};
    if (!tr_report(status, import(graph, graph_def, options, &results))) return NULL;
    TF_ImportGraphDefResults *kept = tr_alloc(sizeof *kept);
    kept->results = results;
    kept->missing_names = tr_arena_array(&kept->arena, (size_t)results.missing.count, sizeof(char *));
    kept->missing_indexes = tr_arena_array(&kept->arena, (size_t)results.missing.count, sizeof(int));
    for (int i = 0; i < results.missing.count; i++) {
        kept->missing_names[i] = tr_arena_strdup(&kept->arena, results.missing.items[i]->from.name);
        kept->missing_indexes[i] = results.missing.items[i]->from.index;
    }
    return kept;
}

static tr_status *import_with_outputs(TF_Graph *graph, const TF_Buffer *graph_def,
                                      const TF_ImportGraphDefOptions *opts, TF_Output *outputs, int count) {
    const int wanted = TF_ImportGraphDefOptionsNumReturnOutputs(opts);
    if (count != wanted || (count && !outputs))
        return tr_invalid("the options return %d outputs, but there is room for %d", wanted,
                          outputs ? count : 0);
    tr_import_results results = {0};
    TR_TRY(import(graph, graph_def, opts, &results));
    for (int i = 0; i < results.outputs.count && i < count; i++)
        outputs[i] = tr_api_output(results.outputs.items[i]);
    tr_import_results_free(&results);
    return NULL;
}

void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph *graph, const TF_Buffer *graph_def,
                                             const TF_ImportGraphDefOptions *options,
                                             TF_Output *return_outputs, int num_return_outputs,
                                             TF_Status *status) {
    tr_report(status, import_with_outputs(graph, graph_def, options, return_outputs, num_return_outputs));
}

void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults *results, int *num_outputs,
                                           TF_Output **outputs) {
    if (num_outputs) *num_outputs = results ? results->results.outputs.count : 0;
    if (outputs) *outputs = results ? (TF_Output *)results->results.outputs.items : NULL;
}

void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults *results, int *num_opers,
                                              TF_Operation ***opers) {
    if (num_opers) *num_opers = results ? results->results.nodes.count : 0;
    if (opers) *opers = results ? (TF_Operation **)results->results.nodes.items : NULL;
}

void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults *results,
                                                        int *num_missing_unused_input_mappings,
                                                        const char ***src_names, int **src_indexes) {
    if (num_missing_unused_input_mappings)
        *num_missing_unused_input_mappings = results ? results->results.missing.count : 0;
    if (src_names) *src_names = results ? results->missing_names : NULL;
    if (src_indexes) *src_indexes = results ? results->missing_indexes : NULL;
}

void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults *results) {
    if (!results) return;
    tr_import_results_free(&results->results);
    tr_arena_free(&results->arena);
    free(results);
}
