/* Imports a GraphDef, asks for its shapes, exports it, and runs it under a seed and a timeout. */
#include "api/tf/session.h"
#include "tests/fuzz/graphs.h"
#include "tests/fuzz/target.h"
#include "tests/support/text_model.h"

static void inspect(TF_Graph *graph, TF_Status *status) {
    size_t at = 0;
    for (TF_Operation *node; (node = TF_GraphNextOperation(graph, &at));)
        if (TF_OperationNumOutputs(node)) TF_GraphGetTensorNumDims(graph, (TF_Output){node}, status);
    TF_Buffer *exported = TF_NewBuffer();
    TF_GraphToGraphDef(graph, exported, status);
    TF_DeleteBuffer(exported);
}

static bool run(TF_Graph *graph, TF_Status *status) {
    TF_SessionOptions *options =
        options_of_text(THREE_DEVICES "allow_soft_placement: true operation_timeout_in_ms: 2");
    options->seeded = true;
    TF_Session *session = TF_NewSession(graph, options, status);
    const bool has_run = session && run_last_nodes((text_session){graph, session});
    TF_DeleteSession(session, status);
    TF_DeleteSessionOptions(options);
    return has_run;
}

bool try_input(tr_bytes input) {
    if (may_touch_files(input)) return false;
    TF_Status *status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_GraphImportGraphDef(graph, &(TF_Buffer){input.data, input.size}, options, status);
    const bool is_imported = TF_GetCode(status) == TF_OK;
    if (is_imported) inspect(graph, status);
    const bool has_run = is_imported && run(graph, status);
    TF_DeleteImportGraphDefOptions(options);
    TF_DeleteGraph(graph);
    TF_DeleteStatus(status);
    return has_run;
}

void make_seeds(seed_list *seeds) {
    const char *text;
    for (int i = 0; (text = sample_graph(i)); i++) {
        tr_text graph = {0};
        graph_def_of_text(text, &graph);
        add_seed(seeds, tr_text_bytes(&graph));
        tr_text_free(&graph);
    }
}
