/* The ops that parse Examples and SequenceExamples. */
#include "graph/ops/parsing/layouts.h"

enum {
    SCALAR_KEYS, /* each key is an input of its own */
    VECTOR_KEYS,
    SEQUENCE
};

typedef enum {
    SPARSE,
    DENSE,
    RAGGED,
    LAYOUTS
} layout;

enum {
    FIRST_KEYS = 2,     /* among the inputs */
    MAY_BE_MISSING = 8, /* the input that says so of each dense feature list */
};

/* The attributes that describe a section. */
typedef struct {
    const char *sparse_count, *dense_count, *types[LAYOUTS], *split_types, *shapes;
} section_attrs;

static const section_attrs scalar_key_attrs = {
    "Nsparse", "Ndense", {"sparse_types", "Tdense", ""}, "", "dense_shapes"};
static const section_attrs vector_key_attrs = {"num_sparse",
                                               NULL,
                                               {"sparse_types", "Tdense", "ragged_value_types"},
                                               "ragged_split_types",
                                               "dense_shapes"};
static const section_attrs context_attrs = {
    "Ncontext_sparse",
    NULL,
    {"context_sparse_types", "Tcontext_dense", "context_ragged_value_types"},
    "context_ragged_split_types",
    "context_dense_shapes"};
static const section_attrs list_attrs = {
    "Nfeature_list_sparse",
    "Nfeature_list_dense",
    {"feature_list_sparse_types", "feature_list_dense_types", "feature_list_ragged_value_types"},
    "feature_list_ragged_split_types",
    "feature_list_dense_shapes"};

/* The features that come from one map: an Example's, or a SequenceExample's context or lists. */
typedef struct {
    bool has_steps;
    const tr_attr *types[LAYOUTS], *shapes;
    int first_output[LAYOUTS + 1];
} section;

typedef struct {
    int section_count;
    section sections[2];
} parser;

static tr_status *check_counts(const tr_node *node, const section_attrs *names, const section *self) {
    const int dense = self->types[DENSE]->count;
    if (tr_attr_int(node, names->sparse_count) != self->types[SPARSE]->count)
        return tr_invalid("%s is not the length of %s", names->sparse_count, names->types[SPARSE]);
    if (self->shapes->count != dense ||
        (names->dense_count && tr_attr_int(node, names->dense_count) != dense))
        return tr_invalid("each dense feature needs one of %s and one of %s", names->types[DENSE],
                          names->shapes);
    if (tr_attr_list(node, names->split_types, TR_ATTR_TYPE)->count != self->types[RAGGED]->count)
        return tr_invalid("%s and %s differ in length", names->split_types, names->types[RAGGED]);
    return NULL;
}

static tr_status *add_section(const tr_node *node, const section_attrs *names, parser *owner) {
    section *self = &owner->sections[owner->section_count++];
    self->has_steps = names == &list_attrs;
    self->shapes = tr_attr_list(node, names->shapes, TR_ATTR_SHAPE);
    if (self->has_steps) self->first_output[0] = owner->sections[0].first_output[LAYOUTS];
    const int outputs_each[LAYOUTS] = {3, 1 + self->has_steps, 2 + self->has_steps};
    for (int kind = 0; kind < LAYOUTS; kind++) {
        self->types[kind] = tr_attr_list(node, names->types[kind], TR_ATTR_TYPE);
        self->first_output[kind + 1] =
            self->first_output[kind] + outputs_each[kind] * self->types[kind]->count;
    }
    for (int i = 0; i < self->shapes->count; i++) {
        tr_shape shape = self->shapes->shapes[i];
        if (node->op->variant != SEQUENCE && shape.rank > 0) shape.dims[0] = 1;
        if (tr_shape_count(&shape) < 0)
            return tr_invalid("a dense feature cannot have shape %s",
                              tr_shape_text(&self->shapes->shapes[i]).text);
    }
    return check_counts(node, names, self);
}

static tr_status *parser_prepare(const tr_node *node, void *params) {
    if (node->op->variant != SEQUENCE)
        return add_section(node, node->op->variant == SCALAR_KEYS ? &scalar_key_attrs : &vector_key_attrs,
                           params);
    TR_TRY(add_section(node, &context_attrs, params));
    return add_section(node, &list_attrs, params);
}

static tr_status *section_shapes(const section *self, const tr_shape *batch, tr_shape *out) {
    const int64_t unknown = TR_UNKNOWN_SIZE,
                  rank = batch->rank < 0 ? unknown : batch->rank + self->has_steps + 1;
    const int sparse = self->types[SPARSE]->count, dense = self->types[DENSE]->count;
    for (int i = self->first_output[0]; i < self->first_output[LAYOUTS]; i++) out[i] = TR_SHAPE(unknown);
    for (int i = 0; i < sparse; i++) {
        out[self->first_output[SPARSE] + i] = TR_SHAPE(unknown, rank);
        out[self->first_output[SPARSE] + 2 * sparse + i] = TR_SHAPE(rank);
    }
    for (int i = 0, output = self->first_output[DENSE]; i < dense; i++, output++) {
        TR_TRY(tr_dense_feature_shape(batch, self->has_steps ? &unknown : NULL, &self->shapes->shapes[i],
                                      &out[output]));
        if (self->has_steps) out[output + dense] = *batch;
    }
    return NULL;
}

static tr_status *parser_shape(tr_shapes *shapes) {
    const parser *self = shapes->params;
    tr_shape batch = *shapes->in[0];
    TR_TRY(tr_expect_rank_at_most(&batch, 1, "serialized"));
    if (shapes->node->op->variant == SCALAR_KEYS) {
        TR_TRY(tr_expect_rank(&batch, 1, "serialized"));
        batch = TR_SHAPE(tr_size_at(&batch, 0));
    }
    for (int i = 0; i < self->section_count; i++)
        TR_TRY(section_shapes(&self->sections[i], &batch, shapes->out));
    return NULL;
}

/* Gives each column its key and type. *input is the next input that holds keys. */
static tr_status *name_columns(const tr_call *call, const section *self, int *input,
                               tr_feature_column *columns) {
    const bool scalar_keys = call->node->op->variant == SCALAR_KEYS;
    for (int kind = 0; kind < LAYOUTS; kind++) {
        const int count = self->types[kind]->count, each = scalar_keys ? 1 : count;
        for (int i = 0; i < (scalar_keys ? count : 1); i++) {
            const tr_tensor *keys = call->in[(*input)++];
            if (keys->count != each)
                return tr_invalid("input %d must hold %d keys, but has %" PRId64, *input - 1, each,
                                  keys->count);
            for (int j = 0; j < each; j++)
                *columns++ = (tr_feature_column){tr_string_at(keys, j), self->types[kind]->types[i + j]};
        }
    }
    return NULL;
}

static tr_status *output_column(tr_call *call, const section *self, layout kind, int i,
                                const tr_feature_column *column) {
    const int count = self->types[kind]->count, first = self->first_output[kind] + i;
    if (kind == SPARSE) return tr_output_sparse(call, column, self->has_steps, first, count);
    if (kind == RAGGED) {
        TR_TRY(tr_output_ragged(call, column, self->has_steps, first, count));
        /* As in TensorFlow, a lone Example has no row splits. */
        const bool is_lone = call->node->op->variant == VECTOR_KEYS && call->in[0]->shape.rank == 0;
        return is_lone ? tr_make_output(call, first + count, &TR_SHAPE(0)) : NULL;
    }
    const tr_shape *shape = &self->shapes->shapes[i];
    /* The defaults are the last inputs. */
    if (!self->has_steps)
        return tr_output_dense(call, column, shape, call->in[call->input_count - count + i], first);
    if (call->in[MAY_BE_MISSING]->count != count)
        return tr_invalid("feature_list_dense_missing_assumed_empty must hold %d values", count);
    return tr_output_dense_steps(call, column, shape, !tr_int_at(call->in[MAY_BE_MISSING], i), first, count);
}

static tr_status *parse_section(tr_call *call, const section *self, int *key_input) {
    const int count = self->types[SPARSE]->count + self->types[DENSE]->count + self->types[RAGGED]->count;
    tr_feature_column *columns = NULL;
    TR_TRY(tr_scratch(call, count, sizeof *columns, &columns));
    TR_TRY(name_columns(call, self, key_input, columns));
    TR_TRY(
        tr_read_columns(call, self->has_steps ? TR_FEATURE_LISTS_FIELD : TR_FEATURES_FIELD, columns, count));
    for (layout kind = 0; kind < LAYOUTS; kind++)
        for (int i = 0; i < self->types[kind]->count; i++)
            TR_TRY(output_column(call, self, kind, i, columns++));
    return NULL;
}

static tr_status *parser_run(tr_call *call) {
    const parser *self = call->params;
    const int64_t names = call->in[1]->count;
    if (names && names != call->in[0]->count)
        return tr_invalid("there are %" PRId64 " names for %" PRId64 " examples", names, call->in[0]->count);
    int key_input = FIRST_KEYS;
    for (int i = 0; i < self->section_count; i++) TR_TRY(parse_section(call, &self->sections[i], &key_input));
    return NULL;
}

#define VALUE_TYPES ": list({float, int64, string}) >= 0"
#define SPLIT_TYPES ": list({int32, int64}) >= 0"
#define PARSER_OP                                                                                            \
    .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS, .params_size = sizeof(parser),                      \
    .prepare = parser_prepare, .shape = parser_shape, .run = parser_run

static const tr_op ops[] = {
    {.name = "ParseExample",
     .inputs = "serialized: string; names: string; sparse_keys: Nsparse * string; dense_keys: Ndense * "
               "string; dense_defaults: Tdense",
     .outputs = "sparse_indices: Nsparse * int64; sparse_values: sparse_types; sparse_shapes: Nsparse * "
                "int64; dense_values: Tdense",
     .attrs = "Nsparse: int >= 0; Ndense: int >= 0; sparse_types" VALUE_TYPES "; Tdense" VALUE_TYPES
              "; dense_shapes: list(shape) >= 0",
     PARSER_OP,
     .variant = SCALAR_KEYS},
    {.name = "ParseExampleV2",
     .inputs = "serialized: string; names: string; sparse_keys: string; dense_keys: string; ragged_keys: "
               "string; dense_defaults: Tdense",
     .outputs = "sparse_indices: num_sparse * int64; sparse_values: sparse_types; sparse_shapes: num_sparse "
                "* int64; dense_values: Tdense; ragged_values: ragged_value_types; ragged_row_splits: "
                "ragged_split_types",
     .attrs = "Tdense" VALUE_TYPES "; num_sparse: int >= 0; sparse_types" VALUE_TYPES "; "
              "ragged_value_types" VALUE_TYPES "; ragged_split_types" SPLIT_TYPES "; "
              "dense_shapes: list(shape) >= 0",
     PARSER_OP,
     .variant = VECTOR_KEYS},
    {.name = "ParseSequenceExampleV2",
     .inputs = "serialized: string; debug_name: string; context_sparse_keys: string; context_dense_keys: "
               "string; context_ragged_keys: string; feature_list_sparse_keys: string; "
               "feature_list_dense_keys: string; feature_list_ragged_keys: string; "
               "feature_list_dense_missing_assumed_empty: bool; context_dense_defaults: Tcontext_dense",
     .outputs =
         "context_sparse_indices: Ncontext_sparse * int64; context_sparse_values: context_sparse_types; "
         "context_sparse_shapes: Ncontext_sparse * int64; context_dense_values: Tcontext_dense; "
         "context_ragged_values: context_ragged_value_types; context_ragged_row_splits: "
         "context_ragged_split_types; feature_list_sparse_indices: Nfeature_list_sparse * int64; "
         "feature_list_sparse_values: feature_list_sparse_types; feature_list_sparse_shapes: "
         "Nfeature_list_sparse * int64; feature_list_dense_values: feature_list_dense_types; "
         "feature_list_dense_lengths: Nfeature_list_dense * int64; feature_list_ragged_values: "
         "feature_list_ragged_value_types; feature_list_ragged_outer_splits: "
         "feature_list_ragged_split_types; feature_list_ragged_inner_splits: feature_list_ragged_split_types",
     .attrs = "Ncontext_sparse: int >= 0 = 0; Tcontext_dense" VALUE_TYPES " = []; "
              "context_sparse_types" VALUE_TYPES " = []; "
              "context_ragged_value_types" VALUE_TYPES " = []; "
              "context_ragged_split_types" SPLIT_TYPES " = []; "
              "context_dense_shapes: list(shape) >= 0 = []; "
              "Nfeature_list_sparse: int >= 0 = 0; Nfeature_list_dense: int >= 0 = 0; "
              "feature_list_dense_types" VALUE_TYPES " = []; "
              "feature_list_sparse_types" VALUE_TYPES " = []; "
              "feature_list_ragged_value_types" VALUE_TYPES " = []; "
              "feature_list_ragged_split_types" SPLIT_TYPES " = []; "
              "feature_list_dense_shapes: list(shape) >= 0 = []",
     PARSER_OP,
     .variant = SEQUENCE},
};
TR_REGISTER_OPS(ops);
