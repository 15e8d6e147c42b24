#include "api/tf/function.h"

#include "api/tf/buffer.h"
#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "graph/ir/to_function.h"
#include "proto/message.h"
#include "proto/schema/graph.pb-c.h"

static tr_status *new_function(tr_bytes definition, TF_Function **out) {
    TF_Function *func = tr_alloc(sizeof *func);
    tr_status *status = tr_function_new(&func->arena, definition, &func->function);
    if (status) TF_DeleteFunction(func);
    *out = status ? NULL : func;
    return status;
}

void TF_DeleteFunction(TF_Function *func) {
    if (!func) return;
    tr_arena_free(&func->arena);
    free(func);
}

static tr_status *check_nodes(const TF_Graph *graph, tr_node *const *nodes, int count) {
    if (count < 0 || (count && !nodes))
        return tr_invalid("an array of %d operations is NULL or negative in size", count);
    for (int i = 0; i < count; i++) TR_TRY(tr_api_check_node(graph, tr_api_operation(nodes[i])));
    return NULL;
}

/* Every node but those that make the inputs. */
static tr_status *whole_body(const tr_graph *graph, const tr_function_outline *outline, tr_nodes *body) {
    for (int i = 0; i < outline->input_count; i++)
        if (outline->inputs[i].node->output_count != 1)
            return tr_invalid("input node '%s' has several outputs, so the body must be listed",
                              outline->inputs[i].node->name);
    bool *is_input = tr_alloc_array((size_t)graph->nodes.count, sizeof *is_input);
    for (int i = 0; i < outline->input_count; i++) is_input[outline->inputs[i].node->id] = true;
    for (int i = 0; i < graph->nodes.count; i++)
        if (!is_input[i]) tr_vec_push(body, graph->nodes.items[i]);
    free(is_input);
    return NULL;
}

/* A `body_count` of -1 stands for the whole graph. */
static tr_status *to_function(TF_Graph *graph, tr_function_outline outline, TF_Function **out) {
    if (!outline.name) return tr_invalid("the function's name is NULL");
    TR_TRY(tr_api_check_outputs(graph, (const TF_Output *)outline.inputs, outline.input_count));
    TR_TRY(tr_api_check_outputs(graph, (const TF_Output *)outline.outputs, outline.output_count));
    TR_TRY(check_nodes(graph, outline.targets, outline.target_count));
    if (outline.body_count != -1) TR_TRY(check_nodes(graph, outline.body, outline.body_count));
    tr_nodes body = {0};
    tr_text definition = {0};
    tr_status *status = NULL;
    const tr_graph *locked = tr_api_graph_lock(graph);
    if (outline.body_count == -1) {
        status = whole_body(locked, &outline, &body);
        outline.body = body.items;
        outline.body_count = body.count;
    }
    if (!status) status = tr_graph_to_function(locked, &outline, &definition);
    tr_api_graph_unlock(graph);
    if (!status) status = new_function(tr_text_bytes(&definition), out);
    tr_text_free(&definition);
    tr_vec_free(&body);
    return status;
}

TF_Function *TF_GraphToFunctionWithControlOutputs(
    const TF_Graph *fn_body, const char *fn_name, unsigned char append_hash_to_fn_name, int num_opers,
    const TF_Operation *const *opers, int ninputs, const TF_Output *inputs, int noutputs,
    const TF_Output *outputs, const char *const *output_names, int ncontrol_outputs,
    const TF_Operation *const *control_outputs, const char *const *control_output_names,
    const TF_FunctionOptions *opts, const char *description, TF_Status *status) {
    (void)opts; /* no call makes any */
    const tr_function_outline outline = {.name = fn_name,
                                         .append_hash = append_hash_to_fn_name,
                                         .description = description,
                                         .body = (tr_node *const *)opers,
                                         .body_count = num_opers,
                                         .inputs = (const tr_port *)inputs,
                                         .input_count = ninputs,
                                         .outputs = (const tr_port *)outputs,
                                         .output_count = noutputs,
                                         .output_names = output_names,
                                         .targets = (tr_node *const *)control_outputs,
                                         .target_count = ncontrol_outputs,
                                         .target_names = control_output_names};
    TF_Function *func = NULL;
    tr_report(status, to_function((TF_Graph *)fn_body, outline, &func));
    return func;
}

TF_Function *TF_GraphToFunction(const TF_Graph *fn_body, const char *fn_name,
                                unsigned char append_hash_to_fn_name, int num_opers,
                                const TF_Operation *const *opers, int ninputs, const TF_Output *inputs,
                                int noutputs, const TF_Output *outputs, const char *const *output_names,
                                const TF_FunctionOptions *opts, const char *description, TF_Status *status) {
    return TF_GraphToFunctionWithControlOutputs(fn_body, fn_name, append_hash_to_fn_name, num_opers, opers,
                                                ninputs, inputs, noutputs, outputs, output_names, 0, NULL,
                                                NULL, opts, description, status);
}

const char *TF_FunctionName(TF_Function *func) {
    return func ? tr_function_name(func->function) : "";
}

void TF_FunctionToFunctionDef(TF_Function *func, TF_Buffer *output_func_def, TF_Status *status) {
    tr_report(status, func ? tr_buffer_fill(output_func_def, tr_function_definition(func->function))
                           : tr_invalid("the function is NULL"));
}

TF_Function *TF_FunctionImportFunctionDef(const void *proto, size_t proto_len, TF_Status *status) {
    const tr_bytes definition = tr_buffer_bytes(&(TF_Buffer){proto, proto_len});
    tr_arena scratch = {0};
    Tensorflow__FunctionDef *def = NULL;
    TF_Function *func = NULL;
    tr_status *failure = tr_message_unpack(&tensorflow__function_def__descriptor, definition, &scratch, &def);
    tr_arena_free(&scratch);
    tr_report(status, failure ? failure : new_function(definition, &func));
    return func;
}

static tr_status *unpack(const TF_Function *func, const char *attr_name, tr_arena *scratch,
                         Tensorflow__FunctionDef **out) {
    if (!func || !attr_name) return tr_invalid("the function or the attribute's name is NULL");
    return tr_message_unpack(&tensorflow__function_def__descriptor, tr_function_definition(func->function),
                             scratch, out);
}

static tr_status *set_attr(TF_Function *func, const char *name, tr_bytes value, tr_arena *scratch,
                           tr_text *text) {
    Tensorflow__FunctionDef *def = NULL;
    Tensorflow__AttrEntry entry = TENSORFLOW__ATTR_ENTRY__INIT;
    entry.key = (char *)name;
    TR_TRY(unpack(func, name, scratch, &def));
    TR_TRY(tr_message_unpack(&tensorflow__attr_value__descriptor, value, scratch, &entry.value));
    Tensorflow__AttrEntry **entries = tr_arena_array(scratch, def->n_attr + 1, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < def->n_attr; i++)
        if (!tr_streq(def->attr[i]->key, name)) entries[count++] = def->attr[i];
    entries[count++] = &entry;
    def->attr = entries;
    def->n_attr = count;
    const tr_function *changed = NULL;
    TR_TRY(tr_message_pack(def, text));
    TR_TRY(tr_function_new(&func->arena, tr_text_bytes(text), &changed));
    func->function = changed;
    return NULL;
}

void TF_FunctionSetAttrValueProto(TF_Function *func, const char *attr_name, const void *proto,
                                  size_t proto_len, TF_Status *status) {
    tr_arena scratch = {0};
    tr_text text = {0};
    tr_report(status,
              set_attr(func, attr_name, tr_buffer_bytes(&(TF_Buffer){proto, proto_len}), &scratch, &text));
    tr_text_free(&text);
    tr_arena_free(&scratch);
}

static tr_status *get_attr(TF_Function *func, const char *name, tr_arena *scratch, TF_Buffer *out) {
    Tensorflow__FunctionDef *def = NULL;
    TR_TRY(unpack(func, name, scratch, &def));
    for (size_t i = def->n_attr; i-- > 0;)
        if (tr_streq(def->attr[i]->key, name) && def->attr[i]->value)
            return tr_buffer_pack(out, def->attr[i]->value);
    return tr_invalid("function '%s' has no attribute '%s'", TF_FunctionName(func), name);
}

void TF_FunctionGetAttrValueProto(TF_Function *func, const char *attr_name, TF_Buffer *output_attr_value,
                                  TF_Status *status) {
    tr_arena scratch = {0};
    tr_report(status, get_attr(func, attr_name, &scratch, output_attr_value));
    tr_arena_free(&scratch);
}

tr_status *tr_api_copy_function(tr_graph *graph, const tr_function *function) {
    if (!tr_function_find(graph, tr_function_name(function)))
        TR_TRY(tr_function_new(&graph->arena, tr_function_definition(function), &function));
    return tr_graph_add_function(graph, function);
}

void TF_GraphCopyFunction(TF_Graph *g, const TF_Function *func, const TF_Function *grad, TF_Status *status) {
    if (!tr_report(status, g && func ? NULL : tr_invalid("the graph or the function is NULL"))) return;
    tr_graph *graph = tr_api_graph_lock(g);
    tr_status *failure = tr_api_copy_function(graph, func->function);
    if (!failure && grad) failure = tr_api_copy_function(graph, grad->function);
    if (!failure && grad)
        failure =
            tr_graph_add_gradient(graph, tr_function_name(func->function), tr_function_name(grad->function));
    tr_api_graph_unlock(g);
    tr_report(status, failure);
}

int TF_GraphNumFunctions(TF_Graph *g) {
    if (!g) return 0;
    const int count = tr_api_graph_lock(g)->functions.count;
    tr_api_graph_unlock(g);
    return count;
}

int TF_GraphGetFunctions(TF_Graph *g, TF_Function **funcs, int max_func, TF_Status *status) {
    if (!tr_report(status,
                   g && (funcs || max_func <= 0) ? NULL : tr_invalid("the graph or the array is NULL")))
        return 0;
    const tr_table *functions = &tr_api_graph_lock(g)->functions;
    int count = 0;
    while (count < functions->count && count < max_func &&
           tr_report(status,
                     new_function(tr_function_definition(functions->entries[count].value), &funcs[count])))
        count++;
    tr_api_graph_unlock(g);
    return count;
}
