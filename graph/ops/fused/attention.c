/* `_Attention`: its recipe is a product, steps on the scores of which one is a softmax, and another product,
 * with any transposes around the products. */
#include "graph/math/attention.h"

#include "graph/ops/fused/turns.h"
#include "graph/ops/linalg/equation.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/roles.h"

typedef struct {
    const tr_recipe *recipe;
    int first, second;             /* the products' steps */
    tr_equation equations[2];      /* theirs */
    tr_turned_operand operands[3]; /* both of the first, and the values */
    int value_side;
    bool may_round;
    tr_turn result;
} attention;

static tr_equation equation_of(const tr_kernel *product) {
    if (tr_role_of(product->node) == TR_ROLE_EINSUM) return *(const tr_equation *)product->params;
    enum {
        ROWS,
        DEPTH,
        COLUMNS
    };
    const tr_matmul *turns = product->params;
    return (tr_equation){2,
                         3,
                         {turns->turn_a ? (tr_term){2, {DEPTH, ROWS}} : (tr_term){2, {ROWS, DEPTH}},
                          turns->turn_b ? (tr_term){2, {COLUMNS, DEPTH}} : (tr_term){2, {DEPTH, COLUMNS}}},
                         {2, {ROWS, COLUMNS}}};
}

static tr_status *attention_prepare(const tr_node *node, void *params) {
    attention *self = params;
    TR_TRY(tr_recipe_of(node, &self->recipe));
    const tr_recipe_step *steps = self->recipe->steps;
    self->may_round = tr_attr_bool(node, "may_round");
    self->result = tr_result_turn(self->recipe);
    self->second = self->recipe->step_count - (self->result.rank ? 2 : 1);
    while (tr_role_of(steps[self->first].kernel.node) == TR_ROLE_TRANSPOSE) self->first++;
    self->value_side = steps[self->second].operands[0].step == self->second - 1;
    for (int i = 0; i < 2; i++) {
        self->equations[i] = equation_of(&steps[i ? self->second : self->first].kernel);
        self->operands[i] = tr_turned_operand_of(self->recipe, steps[self->first].operands[i]);
    }
    self->operands[2] = tr_turned_operand_of(self->recipe, steps[self->second].operands[self->value_side]);
    return NULL;
}

/* ---- Tensors by the labels of their axes ---- */

typedef uint64_t label_set;
_Static_assert(TR_ALL_LABELS <= 64, "a label is a bit");

typedef struct {
    void *data;
    tr_region region;
    tr_shape shape;
    int labels[TR_MAX_RANK];
    label_set set;
} labelled;

static label_set just(int label) {
    return UINT64_C(1) << label;
}

/* False for a diagonal. */
static bool add_labels(const tr_term *term, labelled *self) {
    self->set = 0;
    for (int axis = 0; axis < self->shape.rank; axis++) {
        self->labels[axis] = tr_label_of(term, self->shape.rank, axis);
        if (self->set & just(self->labels[axis])) return false;
        self->set |= just(self->labels[axis]);
    }
    return true;
}

static int axis_of(const labelled *self, int label) {
    int axis = self->shape.rank - 1;
    while (axis >= 0 && self->labels[axis] != label) axis--;
    return axis;
}

static int64_t stride_of(const labelled *self, int label) {
    const int axis = axis_of(self, label);
    return axis < 0 || self->shape.dims[axis] == 1 ? 0 : self->region.strides[axis];
}

/* -1 unless the set has just one. */
static int only_label(label_set set) {
    return __builtin_popcountll(set) == 1 ? __builtin_ctzll(set) : -1;
}

/* The heads are all axes of the scores but the last two. */
static tr_head_matrices by_head(const labelled *self, const labelled *scores, int down, int across) {
    tr_head_matrices out = {self->data, scores->shape.rank - 2, .down = stride_of(self, down),
                            .across = stride_of(self, across)};
    for (int axis = 0; axis < out.rank; axis++) {
        out.sizes[axis] = scores->shape.dims[axis];
        out.strides[axis] = stride_of(self, scores->labels[axis]);
    }
    return out;
}

static bool look_at(const tr_call *call, const tr_turned_operand *operand, labelled *out) {
    const tr_tensor *tensor = tr_operand_value(call, operand->source);
    out->data = tensor->data;
    return tensor->count > 0 && tr_look_through(&operand->turn, &tensor->shape, &out->region, &out->shape);
}

/* Gives the result its shape, and all three their labels. */
static bool label_product(const attention *self, bool is_second, labelled *a, labelled *b, labelled *result) {
    const tr_equation *equation = &self->equations[is_second];
    return tr_recipe_step_shape(&self->recipe->steps[is_second ? self->second : self->first],
                                (const tr_shape *[]){&a->shape, &b->shape}, (const tr_tensor *[2]){0},
                                &result->shape) &&
           add_labels(&equation->inputs[0], a) && add_labels(&equation->inputs[1], b) &&
           add_labels(&equation->output, result);
}

/* ---- Laying out one run. Each is false where only the recipe will do. ---- */

static bool lay_out_scores(const tr_call *call, labelled *scores, tr_attention *job) {
    const attention *self = call->params;
    labelled sides[2];
    if (!look_at(call, &self->operands[0], &sides[0]) || !look_at(call, &self->operands[1], &sides[1]) ||
        !label_product(self, false, &sides[0], &sides[1], scores) || scores->shape.rank < 2 ||
        tr_shape_count(&scores->shape) <= 0)
        return false;
    const int rank = scores->shape.rank, query = scores->labels[rank - 2], key = scores->labels[rank - 1];
    const bool keys_come_first = sides[0].set & just(key);
    const labelled *queries = &sides[keys_come_first], *keys = &sides[!keys_come_first];
    const int depth = only_label(queries->set & ~scores->set);
    if (depth < 0 || (keys->set & ~scores->set) != just(depth) || (keys->set & just(query)) ||
        (queries->set & just(key)))
        return false;
    job->heads = tr_shape_product(&scores->shape, 0, rank - 2);
    job->query_count = scores->shape.dims[rank - 2];
    job->key_count = scores->shape.dims[rank - 1];
    job->depth = queries->shape.dims[axis_of(queries, depth)];
    job->queries = by_head(queries, scores, query, depth);
    job->keys = by_head(keys, scores, key, depth);
    return true;
}

static tr_head_matrices broadcast(const tr_tensor *operand, const tr_shape *scores) {
    tr_region region;
    tr_region_broadcast(&operand->shape, scores, &region);
    const int rank = scores->rank - 2;
    tr_head_matrices out = {operand->data, rank, .down = region.strides[rank],
                            .across = region.strides[rank + 1]};
    for (int axis = 0; axis < rank; axis++) {
        out.sizes[axis] = scores->dims[axis];
        out.strides[axis] = region.strides[axis];
    }
    return out;
}

static tr_binary_loop loop_of(tr_role role) {
    return role == TR_ROLE_ADD        ? TR_BINARY_ADD
           : role == TR_ROLE_SUBTRACT ? TR_BINARY_SUB
           : role == TR_ROLE_MULTIPLY ? TR_BINARY_MUL
                                      : TR_BINARY_DIV;
}

/* A step may regroup the heads, but must keep each one's matrix. */
static bool lay_out_step(const tr_call *call, const tr_recipe_step *step, tr_shape *scores,
                         tr_attention *job) {
    const tr_shape before = *scores, *shapes[3] = {0};
    const tr_tensor *values[3] = {0};
    const int count = step->kernel.node->input_count;
    for (int i = 0; i < count; i++) {
        values[i] = tr_operand_value(call, step->operands[i]);
        shapes[i] = values[i] ? &values[i]->shape : &before;
    }
    if (!tr_recipe_step_shape(step, shapes, values, scores) || scores->rank < 2 ||
        tr_shape_count(scores) != tr_shape_count(&before) || tr_size_at(scores, -1) != job->key_count ||
        tr_size_at(scores, -2) != job->query_count)
        return false;
    const tr_role role = tr_role_of(step->kernel.node);
    if (role == TR_ROLE_RESHAPE) return true;
    tr_score_step *added = &job->steps[job->step_count++];
    added->kind = role == TR_ROLE_SOFTMAX  ? TR_SCORES_SOFTMAX
                  : role == TR_ROLE_SELECT ? TR_SCORES_SELECT
                                           : TR_SCORES_COMBINE;
    if (role == TR_ROLE_SOFTMAX) return true;
    added->loop = loop_of(role);
    added->scores_are_second = !values[count - 1];
    const tr_tensor *operand = values[added->scores_are_second ? count - 2 : count - 1];
    if (!operand || (role == TR_ROLE_SELECT && !values[0])) return false;
    added->operand = broadcast(operand, scores);
    if (role == TR_ROLE_SELECT) added->condition = broadcast(values[0], scores);
    return true;
}

static bool lay_out_result(const tr_call *call, labelled *scores, tr_attention *job, tr_shape *shape) {
    const attention *self = call->params;
    labelled values, result;
    if (!look_at(call, &self->operands[2], &values) ||
        !label_product(self, true, self->value_side ? scores : &values, self->value_side ? &values : scores,
                       &result) ||
        !tr_shape_behind(&self->result, &result.shape, shape) || tr_shape_count(shape) <= 0)
        return false;
    const int rank = scores->shape.rank, query = scores->labels[rank - 2], key = scores->labels[rank - 1];
    const int width = only_label(values.set & ~scores->set);
    if (width < 0 || result.set != ((scores->set & ~just(key)) | just(width)) || !(values.set & just(key)) ||
        (values.set & just(query)))
        return false;
    job->width = values.shape.dims[axis_of(&values, width)];
    tr_look_through(&self->result, shape, &result.region, &result.shape);
    result.data = NULL;
    job->values = by_head(&values, scores, key, width);
    job->result = by_head(&result, scores, query, width);
    return tr_shape_count(shape) / job->width == job->heads * job->query_count;
}

static tr_status *attention_run(tr_call *call) {
    const attention *self = call->params;
    tr_attention job;
    labelled scores;
    tr_shape shape;
    job.step_count = 0;
    job.may_round = self->may_round;
    bool fits = lay_out_scores(call, &scores, &job);
    for (int i = self->first + 1; fits && i < self->second; i++)
        fits = lay_out_step(call, &self->recipe->steps[i], &scores.shape, &job);
    if (!fits || !lay_out_result(call, &scores, &job, &shape)) return tr_follow_recipe(call, self->recipe);
    TR_TRY(tr_make_output(call, 0, &shape));
    job.result.data = call->out[0]->data;
    return tr_attend(call->team, &job);
}

static const tr_op ops[] = {
    {.name = "_Attention",
     .inputs = TR_RECIPE_INPUTS,
     .outputs = "output: float",
     .attrs = TR_RECIPE_ATTRS "; may_round: bool",
     .flags = TR_OP_MULTIPLIES,
     .params_size = sizeof(attention),
     .prepare = attention_prepare,
     .run = attention_run},
};
TR_REGISTER_OPS(ops);
