/* A loop's condition and body are built as graphs of their own, and then copied between its Switches and
 * Merges. */
#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "graph/ir/export.h"
#include "graph/ir/import.h"
#include "graph/passes/gradients/builder.h"

/* A graph with a Placeholder for each of the loop's variables. */
static TF_Graph *new_part(const char *name, const TF_Output *inputs, int count, TF_Output *placeholders) {
    TF_Graph *part = TF_NewGraph();
    tr_builder builder = {part->graph, name};
    for (int i = 0; i < count; i++) {
        const tr_attr dtype =
            tr_make_type_attr(&part->graph->arena, "dtype", tr_value_type(tr_port_of(inputs[i])));
        placeholders[i] =
            tr_api_output(tr_emit_with(&builder, "Placeholder", NULL, 0, (tr_attrs){&dtype, 1}));
    }
    /* Only an unknown type could fail, and that has been refused. */
    tr_status_free(tr_builder_finish(&builder));
    return part;
}

static tr_status *check_inputs(TF_Graph *g, const TF_Output *inputs, int count) {
    TR_TRY(tr_api_check_outputs(g, inputs, count));
    if (!count) return tr_invalid("a loop needs at least one input");
    for (int i = 0; i < count; i++)
        if (!tr_port_type(tr_port_of(inputs[i])))
            return tr_invalid("the type of the loop's input %d is not known", i);
    return NULL;
}

TF_WhileParams TF_NewWhile(TF_Graph *g, TF_Output *inputs, int ninputs, TF_Status *status) {
    if (!tr_report(status, check_inputs(g, inputs, ninputs))) return (TF_WhileParams){0};
    TF_Output *cond_inputs = tr_alloc_array(3 * (size_t)ninputs, sizeof *cond_inputs);
    TF_Output *body_inputs = cond_inputs + ninputs, *body_outputs = body_inputs + ninputs;
    TF_Graph *cond = new_part("cond_input", inputs, ninputs, cond_inputs);
    TF_Graph *body = new_part("body_input", inputs, ninputs, body_inputs);
    tr_api_graph_retain(cond->parent = g);
    for (int i = 0; i < ninputs; i++) {
        tr_vec_push(&cond->parent_inputs, tr_port_of(inputs[i]));
        body_outputs[i].index = -1;
    }
    return (TF_WhileParams){ninputs, cond, cond_inputs, {NULL, -1}, body, body_inputs, body_outputs, NULL};
}

void TF_AbortWhile(const TF_WhileParams *params) {
    if (!params) return;
    TF_DeleteGraph(params->cond_graph);
    TF_DeleteGraph(params->body_graph);
    free((void *)params->cond_inputs);
}

typedef struct {
    const char *name;
    tr_text graph_def;
    const TF_Output *inputs, *outputs;
    int output_count;
} loop_part;

static tr_status *serialize(TF_Graph *graph, loop_part *part) {
    TR_TRY(tr_status_wrap(tr_api_check_outputs(graph, part->outputs, part->output_count),
                          "the outputs of its %s", part->name));
    const tr_graph *locked = tr_api_graph_lock(graph);
    tr_status *status = tr_graph_export(locked, locked, &part->graph_def);
    tr_api_graph_unlock(graph);
    return status;
}

/* Its nodes that read nothing run after the first variable, which puts them in the loop. */
static void copy_part(tr_builder *builder, const loop_part *part, const tr_port *variables, int count,
                      tr_port *outputs) {
    if (builder->status) return;
    tr_import_options options = {
        .prefix = tr_arena_format(&builder->namer.arena, "%s/%s", builder->scope, part->name),
        .any_names = true};
    tr_vec_push(&options.controls, variables[0].node);
    for (int i = 0; i < count; i++)
        tr_vec_push(&options.mappings,
                    (tr_input_mapping){{TF_OperationName(part->inputs[i].oper)}, variables[i]});
    for (int i = 0; i < part->output_count; i++)
        tr_vec_push(&options.return_outputs,
                    (tr_port_name){TF_OperationName(part->outputs[i].oper), part->outputs[i].index});
    tr_import_results results = {0};
    tr_builder_note(builder,
                    tr_graph_import(builder->graph, tr_text_bytes(&part->graph_def), &options, &results));
    for (int i = 0; i < results.outputs.count; i++) outputs[i] = results.outputs.items[i];
    tr_import_results_free(&results);
    tr_vec_free(&options.controls);
    tr_vec_free(&options.mappings);
    tr_vec_free(&options.return_outputs);
}

static void build_loop(tr_builder *builder, tr_ports inputs, const loop_part *cond, const loop_part *body,
                       TF_Output *outputs) {
    const int count = inputs.count;
    tr_port *variables =
        tr_arena_copy(&builder->namer.arena, inputs.items, (size_t)count * sizeof *variables);
    tr_port goes_on = {0};
    tr_frame_builder frame = tr_open_frame(builder, builder->scope, variables, count);
    copy_part(builder, cond, variables, count, &goes_on);
    tr_begin_body(&frame, goes_on);
    copy_part(builder, body, variables, count, variables);
    tr_close_frame(&frame);
    for (int i = 0; i < count && !builder->status; i++) outputs[i] = tr_api_output(variables[i]);
}

static tr_status *finish_loop(const TF_WhileParams *params, loop_part *cond, loop_part *body,
                              TF_Output *outputs) {
    if (!params->cond_graph || !params->cond_graph->parent || !outputs)
        return tr_invalid("its parameters are not from TF_NewWhile, or the array for its outputs is NULL");
    if (!params->name || !tr_node_name_is_valid(params->name))
        return tr_invalid("its name is NULL or not valid");
    TR_TRY(serialize(params->cond_graph, cond));
    TR_TRY(serialize(params->body_graph, body));
    TF_Graph *parent = params->cond_graph->parent;
    tr_builder builder = {tr_api_graph_lock(parent)};
    const int count = builder.graph->nodes.count;
    tr_namer_avoid(&builder.namer, builder.graph);
    builder.scope = tr_namer_fresh(&builder.namer, params->name);
    build_loop(&builder, params->cond_graph->parent_inputs, cond, body, outputs);
    if (builder.status) tr_api_graph_truncate(parent, count);
    tr_api_graph_unlock(parent);
    return tr_builder_finish(&builder);
}

void TF_FinishWhile(const TF_WhileParams *params, TF_Status *status, TF_Output *outputs) {
    if (!tr_report(status, params ? NULL : tr_invalid("the loop's parameters are NULL"))) return;
    loop_part cond = {"cond", .inputs = params->cond_inputs, .outputs = &params->cond_output,
                      .output_count = 1};
    loop_part body = {"body", .inputs = params->body_inputs, .outputs = params->body_outputs,
                      .output_count = params->ninputs};
    tr_report(status, tr_status_wrap(finish_loop(params, &cond, &body, outputs), "loop '%s'",
                                     params->name ? params->name : ""));
    tr_text_free(&cond.graph_def);
    tr_text_free(&body.graph_def);
    TF_AbortWhile(params);
}
