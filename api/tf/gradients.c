#include "graph/passes/gradients/gradients.h"

#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "graph/ir/namer.h"

static tr_status *add_under_free_scope(tr_graph *graph, const char *prefix, tr_gradient_request request,
                                       tr_port *out) {
    tr_namer namer = {0};
    tr_namer_avoid(&namer, graph);
    tr_status *status = NULL;
    if (prefix && (!tr_node_name_is_valid(prefix) || tr_namer_has(&namer, prefix)))
        status = tr_invalid("the prefix '%s' is not a valid name, or the graph already uses it", prefix);
    request.scope = prefix ? prefix : tr_namer_fresh(&namer, "gradients");
    if (!status) status = tr_gradients_add(graph, &request, out);
    tr_namer_free(&namer);
    return status;
}

static tr_status *add_gradients(TF_Graph *g, const char *prefix, const TF_Output *y, int ny,
                                const TF_Output *x, int nx, const TF_Output *dx, TF_Output *dy) {
    TR_TRY(tr_api_check_outputs(g, y, ny));
    TR_TRY(tr_api_check_outputs(g, x, nx));
    TR_TRY(tr_api_check_outputs(g, dx, dx ? ny : 0));
    if (nx && !dy) return tr_invalid("the array for the gradients is NULL");
    const tr_gradient_request request = {(const tr_port *)y, (const tr_port *)x, ny, nx, (const tr_port *)dx};
    tr_port *gradients = tr_alloc_array((size_t)nx, sizeof *gradients);
    tr_graph *graph = tr_api_graph_lock(g);
    const int count = graph->nodes.count;
    tr_status *status = add_under_free_scope(graph, prefix, request, gradients);
    if (status) tr_api_graph_truncate(g, count);
    tr_api_graph_unlock(g);
    for (int i = 0; i < nx && !status; i++)
        dy[i] = gradients[i].node ? tr_api_output(gradients[i]) : (TF_Output){NULL, -1};
    free(gradients);
    return status;
}

void TF_AddGradientsWithPrefix(TF_Graph *g, const char *prefix, TF_Output *y, int ny, TF_Output *x, int nx,
                               TF_Output *dx, TF_Status *status, TF_Output *dy) {
    tr_report(status, add_gradients(g, prefix, y, ny, x, nx, dx, dy));
}

void TF_AddGradients(TF_Graph *g, TF_Output *y, int ny, TF_Output *x, int nx, TF_Output *dx,
                     TF_Status *status, TF_Output *dy) {
    TF_AddGradientsWithPrefix(g, NULL, y, ny, x, nx, dx, status, dy);
}
