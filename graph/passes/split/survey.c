/* Inlines the whole graph, and guesses each node's work and weights from the shapes that can be inferred. */
#include "graph/passes/split/survey.h"

#include "graph/passes/variables.h"

#include <math.h>

enum {
    USUAL_SIZE = 16,      /* for an unknown size but the first */
    USUAL_COUNT = 1024,   /* for an unknown rank */
    WORK_AN_ELEMENT = 16, /* writing one takes as long as so many multiply-adds */
};

/* ---- The draft ---- */

/* The outputs come first, so that their nodes are sorted first. Then come the graph's ends, as targets. */
static tr_status *extract_all(const tr_graph *graph, const tr_split_wish *wish, tr_draft *draft) {
    TR_VEC(tr_endpoint) ends = {0};
    for (int i = 0; i < wish->outputs.count; i++) {
        tr_port port;
        tr_status *missing = tr_graph_find_port(graph, wish->outputs.items[i], &port);
        if (!missing) tr_vec_push(&ends, (tr_endpoint){port.node, NULL, port.index});
        tr_status_free(missing); /* the step that asks for it will say so */
    }
    const int fetch_count = ends.count;
    tr_uses uses = tr_uses_of(graph);
    for (int id = 0; id < graph->nodes.count; id++)
        if (uses.first[id] == uses.first[id + 1]) tr_vec_push(&ends, (tr_endpoint){graph->nodes.items[id]});
    tr_uses_free(&uses);
    const tr_plan_request request = {ends.items, 0, fetch_count, ends.count - fetch_count};
    tr_status *status = tr_extract(draft, &request, NULL);
    tr_vec_free(&ends);
    return status;
}

static void choose_targets(tr_survey *self) {
    const tr_pass_options *options = &self->draft.options;
    self->home = options->remote_count;
    for (int i = 0; i < options->remote_count; i++)
        if (options->devices->entries[i].spec.index == 0) tr_vec_push(&self->targets, i);
    for (int i = 0; !options->remote_count && i < options->devices->count; i++)
        tr_vec_push(&self->targets, i);
}

/* ---- Roles ---- */

static void mark_main(tr_survey *self) {
    const tr_draft *draft = &self->draft;
    bool *marks = tr_alloc_array((size_t)self->count, sizeof(bool));
    bool any = draft->results.count > 0;
    for (int i = 0; i < draft->results.count; i++) marks[draft->results.items[i]->id] = true;
    if (!any) {
        /* This leaves out initialisers and savers, which no input leads to. */
        for (int id = 0; id < self->count; id++) {
            const tr_node *node = tr_survey_node(self, id);
            any |= marks[id] = !node->input_count && tr_starts_with(node->op_name, "Placeholder");
        }
        tr_mark_downstream(draft->graph, marks);
    }
    tr_mark_upstream(draft->graph, marks);
    for (int id = 0; id < self->count; id++) self->nodes[id].is_main = marks[id] || !any;
    free(marks);
}

static void find_supply(const tr_survey *self, const tr_node *node) {
    tr_split_node *about = &self->nodes[node->id];
    about->from_variable = tr_is_variable(node);
    about->is_supply = about->from_variable || tr_const_value(node);
    const bool derives = tr_is_pure(node) || tr_is_op(node, "ReadVariableOp");
    if (!node->input_count || !derives || tr_starts_with(node->op_name, "Placeholder")) return;
    bool from_variable = false;
    for (int i = 0; i < node->input_count; i++) {
        const tr_split_node *source = &self->nodes[node->inputs[i].node->id];
        if (!source->is_supply) return;
        from_variable |= source->from_variable;
    }
    about->is_supply = true;
    about->from_variable = from_variable;
}

/* ---- Costs ---- */

static double likely_count(const tr_shape *shape) {
    if (shape->rank < 0) return USUAL_COUNT;
    double count = 1;
    for (int i = 0; i < shape->rank; i++)
        count *= shape->dims[i] >= 0 ? (double)shape->dims[i] : i ? USUAL_SIZE : 1;
    return fmin(count, (double)TR_MAX_TENSOR_BYTES);
}

static double elements_of(const tr_survey *self, tr_port port) {
    return likely_count(tr_infer_shape(self->shapes, port));
}

static double element_bytes(tr_dtype dtype) {
    return dtype == TR_NO_DTYPE ? sizeof(float) : (double)tr_dtype_size(tr_dtype_base(dtype));
}

double tr_survey_bytes(const tr_survey *self, tr_port port) {
    return elements_of(self, port) * element_bytes(tr_port_type(port));
}

/* Zero unless it is a product or a convolution. */
static double multiply_adds(const tr_survey *self, tr_node *node) {
    if (node->input_count < 2 || !node->output_count) return 0;
    const double written = elements_of(self, tr_out(node, 0)), second = elements_of(self, node->inputs[1]);
    if (strstr(node->op_name, "MatMul") || tr_is_op(node, "Einsum"))
        return sqrt(elements_of(self, node->inputs[0]) * second * written);
    if (!strstr(node->op_name, "Conv2") && !strstr(node->op_name, "Conv3")) return 0;
    const tr_shape *filter = tr_infer_shape(self->shapes, node->inputs[1]);
    if (filter->rank < 4) return written * USUAL_COUNT;
    const int window_rank = filter->rank - (strstr(node->op_name, "Depthwise") ? 2 : 1);
    return written * (double)tr_max(tr_shape_product(filter, 0, window_rank), 1);
}

/* Any weights are held twice, as given and packed. On all but the smallest images Winograd's method packs a
 * 3x3 filter into four times its size, which is as if it were so much bigger. */
static double winograd_bytes(const tr_survey *self, tr_node *node) {
    enum {
        LEAST_PIXELS = 64
    };
    if (!tr_is_op(node, "Conv2D")) return 0;
    const tr_shape *filter = tr_infer_shape(self->shapes, node->inputs[1]);
    if (filter->rank != 4 || filter->dims[0] != 3 || filter->dims[1] != 3) return 0;
    const double pixels = elements_of(self, tr_out(node, 0)) / (double)tr_max(filter->dims[3], 1);
    return pixels < LEAST_PIXELS ? 0 : 1.5 * tr_survey_bytes(self, node->inputs[1]);
}

static void find_costs(const tr_survey *self, tr_node *node) {
    tr_split_node *about = &self->nodes[node->id];
    if (tr_is_variable(node))
        about->weights =
            likely_count(tr_attr_shape(node, "shape")) * element_bytes(tr_attr_type(node, "dtype"));
    if (tr_const_value(node)) about->weights = (double)tr_tensor_bytes(tr_const_value(node));
    if (!about->is_main || about->is_supply || !tr_does_work(self, node)) return;
    about->weights += winograd_bytes(self, node);
    about->work = multiply_adds(self, node);
    about->is_product = about->work > 0;
    if (node->output_count) about->work += WORK_AN_ELEMENT * elements_of(self, tr_out(node, 0));
}

/* ---- The survey ---- */

static tr_status *make_draft(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                             tr_draft *draft) {
    tr_draft_init(draft, graph, options);
    TR_TRY(extract_all(graph, wish, draft));
    tr_status *faulty = tr_inline_functions(draft);
    if (!faulty) return NULL;
    /* A faulty call must fail only the steps that need it, so the graph is split with its calls whole. */
    tr_status_free(faulty);
    tr_draft_free(draft);
    tr_draft_init(draft, graph, options);
    return extract_all(graph, wish, draft);
}

tr_status *tr_survey_take(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                          tr_survey *out) {
    *out = (tr_survey){.shapes = tr_inference_new(graph)};
    TR_TRY(make_draft(graph, options, wish, &out->draft));
    choose_targets(out);
    out->count = out->draft.graph->nodes.count;
    out->nodes = tr_alloc_array((size_t)out->count, sizeof *out->nodes);
    for (int id = 0; id < out->count; id++) out->nodes[id] = (tr_split_node){.parent = id, .device = -1};
    mark_main(out);
    for (int id = 0; id < out->count; id++) {
        find_supply(out, tr_survey_node(out, id));
        find_costs(out, tr_survey_node(out, id));
    }
    return NULL;
}

void tr_survey_free(tr_survey *self) {
    tr_inference_free(self->shapes);
    tr_draft_free(&self->draft);
    tr_vec_free(&self->targets);
    free(self->nodes);
}

tr_split_node *tr_group_of(const tr_survey *self, const tr_node *node) {
    int id = node->id;
    while (self->nodes[id].parent != id)
        id = self->nodes[id].parent = self->nodes[self->nodes[id].parent].parent;
    return &self->nodes[id];
}
