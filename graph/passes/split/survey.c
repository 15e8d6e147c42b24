/* Inlines the whole graph, and guesses each node's work and weights from the shapes that can be inferred. */
#include "graph/passes/split/survey.h"

#include "graph/ops/roles.h"
#include "graph/passes/variables.h"

#include <math.h>

enum {
    USUAL_SIZE = 16,      /* for an unknown size but the first */
    USUAL_COUNT = 1024,   /* for an unknown rank */
    WORK_AN_ELEMENT = 16, /* writing one takes as long as so many multiply-adds */
};

/* ---- The draft ---- */

/* The outputs come first, so that their nodes are sorted first. Then come the graph's ends, as targets. */
static tr_status *extract_all(const tr_graph *graph, const tr_split_wish *wish, tr_survey *self) {
    self->ends.count = 0;
    for (int i = 0; i < wish->outputs.count; i++) {
        tr_port port;
        tr_status *missing = tr_graph_find_port(graph, wish->outputs.items[i], &port);
        if (!missing) tr_vec_push(&self->ends, (tr_endpoint){port.node, NULL, port.index});
        tr_status_free(missing); /* the step that asks for it will say so */
    }
    const int fetch_count = self->fetch_count = self->ends.count;
    tr_uses uses = tr_uses_of(graph);
    for (int id = 0; id < graph->nodes.count; id++)
        if (uses.first[id] == uses.first[id + 1])
            tr_vec_push(&self->ends, (tr_endpoint){graph->nodes.items[id]});
    tr_uses_free(&uses);
    const tr_plan_request request = {self->ends.items, 0, fetch_count, self->ends.count - fetch_count};
    return tr_extract(&self->draft, &request, NULL);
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
            any |= marks[id] = tr_role_of(node) == TR_ROLE_PLACEHOLDER;
        }
        tr_mark_downstream(draft->graph, marks);
    }
    tr_mark_upstream(draft->graph, marks);
    for (int id = 0; id < self->count; id++) self->nodes[id].is_main = marks[id] || !any;
    free(marks);
}

/* Without outputs, the main step's ends are those of the graph that it runs. */
static void keep_main_ends(tr_survey *self) {
    tr_table main = {0};
    for (int id = 0; !self->fetch_count && id < self->count; id++)
        if (self->nodes[id].is_main) tr_table_put(&main, tr_bytes_of(tr_survey_node(self, id)->name), self);
    int kept = self->fetch_count;
    for (int i = kept; i < self->ends.count; i++)
        if (tr_table_find(&main, self->ends.items[i].node->name))
            self->ends.items[kept++] = self->ends.items[i];
    self->ends.count = kept;
    tr_table_free(&main);
}

static void find_supply(const tr_survey *self, const tr_node *node) {
    tr_split_node *about = &self->nodes[node->id];
    about->from_variable = tr_is_variable(node) && !tr_is_sharded(self->sharding, node);
    about->is_supply = tr_is_variable(node) || tr_const_value(node);
    /* Writing weights back, as Keras's JAX exports do, is no work that should draw them from their layer. */
    const tr_role role = tr_role_of(node);
    const bool derives = tr_is_pure(node) || role == TR_ROLE_READ || role == TR_ROLE_ASSIGN;
    if (!node->input_count || !derives || tr_role_of(node) == TR_ROLE_DEFAULT) return;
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
    if (node->input_count < 2 || !node->op || !(node->op->flags & TR_OP_MULTIPLIES)) return 0;
    const double written = elements_of(self, tr_out(node, 0)), second = elements_of(self, node->inputs[1]);
    if (tr_role_of(node) != TR_ROLE_CONVOLUTION && tr_role_of(node) != TR_ROLE_TRANSPOSED_CONVOLUTION)
        return sqrt(elements_of(self, node->inputs[0]) * second * written);
    const tr_shape *filter = tr_infer_shape(self->shapes, node->inputs[1]);
    if (filter->rank < 4) return written * USUAL_COUNT;
    const int window_rank = filter->rank - (node->op->flags & TR_OP_IS_DEPTHWISE ? 2 : 1);
    return written * (double)tr_max(tr_shape_product(filter, 0, window_rank), 1);
}

/* On all but the smallest images Winograd's method packs a
 * 3x3 filter into four times its size, which is as if it were so much bigger. */
static double winograd_bytes(const tr_survey *self, tr_node *node) {
    enum {
        LEAST_PIXELS = 64
    };
    if (tr_role_of(node) != TR_ROLE_CONVOLUTION || (node->op->flags & TR_OP_IS_DEPTHWISE)) return 0;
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
    if (tr_is_sharded(self->sharding, node)) about->weights = 0;
    if (!about->is_main || about->is_supply || !tr_does_work(self, node)) return;
    about->weights += winograd_bytes(self, node);
    about->work = multiply_adds(self, node);
    about->is_product = about->work > 0;
    if (node->output_count) about->work += WORK_AN_ELEMENT * elements_of(self, tr_out(node, 0));
}

/* ---- The survey ---- */

static tr_status *make_draft(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                             tr_survey *self) {
    tr_draft *draft = &self->draft;
    tr_draft_init(draft, graph, options);
    TR_TRY(extract_all(graph, wish, self));
    tr_status *faulty = tr_inline_functions(draft);
    if (!faulty) return NULL;
    /* A faulty call must fail only the steps that need it, so the graph is split with its calls whole. */
    tr_status_free(faulty);
    tr_draft_free(draft);
    tr_draft_init(draft, graph, options);
    return extract_all(graph, wish, self);
}

static void look_at_draft(tr_survey *self, bool is_all_main) {
    choose_targets(self);
    self->count = self->draft.graph->nodes.count;
    self->nodes = tr_alloc_array((size_t)self->count, sizeof *self->nodes);
    for (int id = 0; id < self->count; id++)
        self->nodes[id] = (tr_split_node){is_all_main, .parent = id, .device = -1};
    if (!is_all_main) mark_main(self);
    for (int id = 0; id < self->count; id++) {
        find_supply(self, tr_survey_node(self, id));
        find_costs(self, tr_survey_node(self, id));
    }
}

tr_status *tr_survey_take(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                          const tr_sharding *sharding, tr_survey *out) {
    *out = (tr_survey){.sharding = tr_object_retain(sharding), .shapes = tr_inference_new(graph)};
    TR_TRY(make_draft(graph, options, wish, out));
    look_at_draft(out, false);
    keep_main_ends(out);
    return NULL;
}

void tr_survey_of_placed(tr_draft *draft, tr_survey *out) {
    *out = (tr_survey){*draft, .shapes = tr_inference_new(draft->library)};
    look_at_draft(out, true);
    for (int id = 0; id < out->count; id++) {
        const char *placed = tr_survey_node(out, id)->placed;
        out->nodes[id].device = placed ? tr_device_set_index(draft->options.devices, placed) : out->home;
    }
}

void tr_survey_free(tr_survey *self) {
    tr_inference_free(self->shapes);
    tr_draft_free(&self->draft);
    tr_vec_free(&self->targets);
    tr_vec_free(&self->ends);
    tr_object_release(self->sharding);
    free(self->nodes);
}

tr_split_node *tr_group_of(const tr_survey *self, const tr_node *node) {
    int id = node->id;
    while (self->nodes[id].parent != id)
        id = self->nodes[id].parent = self->nodes[self->nodes[id].parent].parent;
    return &self->nodes[id];
}
