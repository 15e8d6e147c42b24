/* troupe inspect: what a model takes, gives and is made of, and whether it can run. */
#include "api/troupe/model.h"
#include "cli/flags/cluster.h"
#include "cli/model/layout.h"
#include "cli/model/trial.h"
#include "cli/values/json.h"
#include "graph/ir/import.h"

#include <inttypes.h>

enum {
    LINE_WIDTH = 100
};

typedef struct {
    const char *name;
    int64_t count;
    bool is_supported, is_needed;
} op_use;

typedef struct {
    tr_arena *arena;
    tr_graph *graph;
    tr_interface interface;
    tr_outline outline;
    bool *needed; /* by id: what the signatures' outputs, and making the model ready, depend on */
    int64_t parameters;
    TR_VEC(op_use) ops; /* sorted by name */
    bool is_split;
    tr_layout layout;
    const tr_outline_node *risk; /* why the model was not tried, or NULL */
    tr_status **faults;          /* by signature: why it cannot run, or NULL */
} survey;

/* ---- Counting ---- */

static void mark_outputs(survey *self) {
    for (int i = 0; i < self->interface.count; i++) {
        const tr_model_tensors outputs = self->interface.items[i].outputs;
        for (int k = 0; k < outputs.count; k++) {
            const tr_node *node = tr_model_tensor_node(self->graph, &outputs.items[k]);
            if (node) tr_mark_needed(node, self->needed);
        }
    }
}

static void mark_op(survey *self, const char *name) {
    const tr_node *node = name ? tr_graph_find(self->graph, name) : NULL;
    if (node) tr_mark_needed(node, self->needed);
}

/* Those that the outputs depend on: a model's variables, or a frozen one's constants. */
static void count_parameters(survey *self) {
    int64_t in_variables = 0, in_constants = 0;
    for (int i = 0; i < self->outline.nodes.count; i++) {
        const tr_outline_node *entry = self->outline.nodes.items[i];
        if (!self->needed[tr_outline_root(entry)->id]) continue;
        in_constants += tr_constant_parameters(entry->node);
        in_variables += tr_variable_parameters(entry->node);
    }
    self->parameters = in_variables ? in_variables : in_constants;
}

static int compare_ops(const void *a, const void *b) {
    return strcmp(((const op_use *)a)->name, ((const op_use *)b)->name);
}

static void count_ops(survey *self) {
    tr_table uses = {0};
    for (int i = 0; i < self->outline.nodes.count; i++) {
        const tr_outline_node *entry = self->outline.nodes.items[i];
        op_use *use = tr_table_find(&uses, entry->node->op_name);
        if (!use) {
            use = tr_arena_copy(self->arena, &(op_use){entry->node->op_name, 0, entry->node->op != NULL},
                                sizeof *use);
            tr_table_put(&uses, tr_bytes_of(use->name), use);
        }
        use->count++;
        use->is_needed |= self->needed[tr_outline_root(entry)->id];
    }
    for (int i = 0; i < uses.count; i++) tr_vec_push(&self->ops, *(op_use *)uses.entries[i].value);
    if (uses.count > 0) qsort(self->ops.items, (size_t)uses.count, sizeof(op_use), compare_ops);
    tr_table_free(&uses);
}

static tr_status *take_survey(survey *self, const tr_model_files *files, const troupe_options *how,
                              bool *is_read) {
    TR_TRY(tr_graph_import(self->graph, files->graph, NULL, NULL));
    TR_TRY(tr_outline_of(self->graph, &self->outline));
    *is_read = true;
    self->interface = tr_interface_of(self->graph, files->signatures, files->signature_count, self->arena);
    if (how->signature) {
        const tr_model_signature *chosen;
        TR_TRY(tr_interface_choose(self->interface, how->signature, &chosen));
        self->interface = (tr_interface){(tr_model_signature *)chosen, 1};
    }
    self->needed = tr_arena_array(self->arena, (size_t)self->graph->nodes.count, sizeof(bool));
    mark_outputs(self);
    count_parameters(self);
    mark_op(self, files->restore_op);
    mark_op(self, files->init_op);
    count_ops(self);
    self->is_split = how->processes || how->cluster;
    if (self->is_split) return tr_layout_of(self->graph, &self->outline, files, how, &self->layout);
    return *how->place ? tr_invalid("--place needs --processes or --cluster") : NULL;
}

/* Returns whether some signature cannot run. */
static bool hold_trial(survey *self, const tr_model_files *files, const tr_options *options) {
    const tr_trial_subject subject = {self->graph, &self->outline, self->interface};
    self->faults = tr_arena_array(self->arena, (size_t)self->interface.count, sizeof *self->faults);
    self->risk = options->check ? NULL : tr_risk_of_loading(&subject, files);
    if (!self->risk) tr_try_model(&subject, options, self->faults);
    for (int i = 0; i < self->interface.count; i++)
        if (self->faults[i]) return true;
    return false;
}

/* Inputs come first, and then "^node" for each that it only runs after. */
static void put_input(const survey *self, const tr_outline_node *entry, int index, tr_text *text) {
    const tr_node *node = entry->node;
    const bool is_control = index >= node->input_count;
    tr_text_add(text, "^", is_control);
    tr_outline_put_source(
        &self->outline, entry,
        is_control ? (tr_port){node->controls[index - node->input_count]} : node->inputs[index], text);
}

/* ---- As JSON ---- */

static json_t *tensors_json(tr_model_tensors tensors) {
    json_t *object = json_object();
    for (int i = 0; i < tensors.count; i++) {
        const tr_model_tensor *each = &tensors.items[i];
        tr_json_set(object, each->name,
                    json_pack("{s:o,s:s,s:o}", "tensor", tr_json_text(each->tensor), "dtype",
                              tr_dtype_name(each->dtype), "shape", tr_json_shape(&each->shape)));
    }
    return object;
}

static json_t *nodes_json(const survey *self) {
    json_t *nodes = json_array();
    for (int i = 0; i < self->outline.nodes.count; i++) {
        const tr_outline_node *entry = self->outline.nodes.items[i];
        json_t *inputs = json_array();
        for (int input = 0; input < entry->node->input_count + entry->node->control_count; input++) {
            tr_text name = {0};
            put_input(self, entry, input, &name);
            json_array_append_new(inputs, tr_json_text(tr_text_string(&name)));
            tr_text_free(&name);
        }
        const char *task = tr_layout_task(&self->layout, entry);
        json_array_append_new(nodes, json_pack("{s:o,s:o,s:o,s:o}", "name", tr_json_text(entry->name), "op",
                                               tr_json_text(entry->node->op_name), "inputs", inputs, "task",
                                               task ? tr_json_text(task) : json_null()));
    }
    return nodes;
}

static json_t *faults_json(const survey *self) {
    json_t *faults = self->risk ? json_null() : json_object();
    for (int i = 0; i < self->interface.count; i++) {
        const tr_status *fault = self->faults[i];
        if (fault)
            tr_json_set(faults, self->interface.items[i].key,
                        json_pack("{s:s,s:o}", "code", tr_code_name(fault->code), "message",
                                  tr_json_text(fault->message)));
    }
    return faults;
}

static void print_json(const survey *self, bool with_nodes) {
    json_t *signatures = json_object(), *ops = json_object(), *unsupported = json_array();
    for (int i = 0; i < self->interface.count; i++) {
        const tr_model_signature *each = &self->interface.items[i];
        tr_json_set(signatures, each->key,
                    json_pack("{s:o,s:o}", "inputs", tensors_json(each->inputs), "outputs",
                              tensors_json(each->outputs)));
    }
    for (int i = 0; i < self->ops.count; i++) {
        const op_use *use = &self->ops.items[i];
        tr_json_set(ops, use->name, json_integer(use->count));
        if (!use->is_supported) json_array_append_new(unsupported, tr_json_text(use->name));
    }
    json_t *all = json_pack("{s:o,s:I,s:o,s:o}", "signatures", signatures, "parameters",
                            (json_int_t)self->parameters, "ops", ops, "unsupported", unsupported);
    if (self->is_split) tr_layout_add_json(&self->layout, all);
    if (with_nodes) tr_json_set(all, "nodes", nodes_json(self));
    tr_json_set(all, "cannot_run", faults_json(self));
    tr_json_print(all);
}

/* ---- For people ---- */

static void print_tensors(const char *heading, tr_model_tensors tensors, int name_width) {
    for (int i = 0; i < tensors.count; i++)
        printf("  %-7s %-*s  %s%s\n", heading, name_width, tensors.items[i].name,
               tr_dtype_name(tensors.items[i].dtype), tr_shape_text(&tensors.items[i].shape).text);
}

static int widest_name(tr_model_tensors tensors) {
    int64_t width = 0;
    for (int i = 0; i < tensors.count; i++) width = tr_max(width, (int64_t)strlen(tensors.items[i].name));
    return (int)tr_min(width, LINE_WIDTH / 2);
}

static void print_ops(const survey *self) {
    int column = LINE_WIDTH;
    for (int i = 0; i < self->ops.count; i++) {
        const op_use *use = &self->ops.items[i];
        if (column + strlen(use->name) >= LINE_WIDTH) column = printf("\n ");
        column += printf(" %s %" PRId64 "%s", use->name, use->count, i + 1 < self->ops.count ? "," : "");
    }
    printf("\n\n");
    for (int i = 0; i < self->ops.count; i++) {
        const op_use *use = &self->ops.items[i];
        if (use->is_supported) continue;
        printf("unsupported: %s, which %s\n", use->name,
               use->is_needed ? "the outputs need" : "no output needs");
    }
}

static void print_verdict(const survey *self) {
    bool all_run = true;
    for (int i = 0; i < self->interface.count; i++) {
        const tr_status *fault = self->faults[i];
        if (fault)
            printf("%s cannot run: %s: %s\n", self->interface.items[i].key, tr_code_name(fault->code),
                   fault->message);
        all_run &= !fault;
    }
    if (self->risk)
        printf("The model was not tried, as loading it runs '%s' (%s). To try it, add --check.\n",
               self->risk->name, self->risk->node->op_name);
    else if (all_run)
        printf("The model loads, and %s compiles.\n",
               self->interface.count == 1 ? self->interface.items[0].key : "every signature");
}

static void print_nodes(const survey *self) {
    printf("\n");
    for (int i = 0; i < self->outline.nodes.count; i++) {
        const tr_outline_node *entry = self->outline.nodes.items[i];
        tr_text inputs = {0};
        for (int input = 0; input < entry->node->input_count + entry->node->control_count; input++) {
            if (input > 0) tr_text_printf(&inputs, ", ");
            put_input(self, entry, input, &inputs);
        }
        const char *task = tr_layout_task(&self->layout, entry);
        printf("%s = %s(%s)%s%s\n", entry->name, entry->node->op_name, tr_text_string(&inputs),
               task ? " on " : "", task ? task : "");
        tr_text_free(&inputs);
    }
}

static void print_text(const survey *self, bool with_nodes) {
    for (int i = 0; i < self->interface.count; i++) {
        const tr_model_signature *each = &self->interface.items[i];
        const int width = (int)tr_max(widest_name(each->inputs), widest_name(each->outputs));
        printf("%s\n", each->key);
        print_tensors("input", each->inputs, width);
        print_tensors("output", each->outputs, width);
        printf("\n");
    }
    printf("%" PRId64 " parameters, %d nodes:", self->parameters, self->outline.nodes.count);
    print_ops(self);
    print_verdict(self);
    if (self->is_split) tr_layout_print(&self->layout);
    if (with_nodes) print_nodes(self);
}

static tr_status *inspect(tr_invocation *invocation) {
    const tr_options *options = &invocation->options;
    troupe_options how = {0};
    TR_TRY(tr_choose_workers(invocation, &how));
    tr_model_files files;
    TR_TRY(tr_api_read_model(options->operands.items[0], options->tags, &files));
    survey self = {&invocation->arena, tr_graph_new()};
    bool is_read = false;
    tr_status *err =
        tr_status_wrap(take_survey(&self, &files, &how, &is_read), "inspecting '%s'", files.path);
    invocation->is_working = options->check && !is_read; /* no signature of such a graph can run */
    if (!err) invocation->found_fault = hold_trial(&self, &files, options) && options->check;
    if (!err) (options->json ? print_json : print_text)(&self, options->nodes);
    for (int i = 0; self.faults && i < self.interface.count; i++) tr_status_free(self.faults[i]);
    tr_vec_free(&self.ops);
    tr_layout_free(&self.layout);
    tr_outline_free(&self.outline);
    tr_graph_release(self.graph);
    tr_model_files_free(&files);
    return err;
}

const tr_command tr_inspect_command = {
    .name = "inspect",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Shows a model's inputs, outputs and ops, and whether it can run.",
    .example = "troupe inspect my_model --nodes",
    .flag_groups = TR_FLAGS_MODEL | TR_FLAGS_SPLIT | TR_FLAGS_CLUSTER | TR_FLAGS_INSPECT,
    .run = inspect,
};
