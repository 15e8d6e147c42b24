/* The ops that parse Examples and SequenceExamples. */
#include "graph/ops/parsing/example.h"

#include "graph/ops/parsing/layouts.h"

typedef enum {
    SPARSE,
    DENSE,
    RAGGED,
    LAYOUTS
} layout;

enum {
    FIRST_KEYS = 2,     /* among the inputs */
    MAY_BE_MISSING = 8, /* the input of ParseSequenceExampleV2 that says so of each dense feature list */
};

#define MISSING_KEYS "feature_list_dense_missing_assumed_empty"

/* The attributes that describe a section. An op may lack some. */
typedef struct {
    const char *counts[3]; /* of sparse features, under two names, and of dense ones */
    const char *types[LAYOUTS], *keys[LAYOUTS], *split_types, *shapes;
} section_attrs;

static const section_attrs example_attrs = {{"Nsparse", "num_sparse", "Ndense"},
                                            {"sparse_types", "Tdense", "ragged_value_types"},
                                            {"sparse_keys", "dense_keys", "ragged_keys"},
                                            "ragged_split_types",
                                            "dense_shapes"};
static const section_attrs context_attrs = {
    {"Ncontext_sparse", "", "Ncontext_dense"},
    {"context_sparse_types", "Tcontext_dense", "context_ragged_value_types"},
    {"context_sparse_keys", "context_dense_keys", ""},
    "context_ragged_split_types",
    "context_dense_shapes"};
static const section_attrs list_attrs = {
    {"Nfeature_list_sparse", "", "Nfeature_list_dense"},
    {"feature_list_sparse_types", "feature_list_dense_types", "feature_list_ragged_value_types"},
    {"feature_list_sparse_keys", "feature_list_dense_keys", ""},
    "feature_list_ragged_split_types",
    "feature_list_dense_shapes"};

/* An op's `detail`. */
typedef struct {
    enum {
        SCALAR_KEYS, /* each key is an input of its own */
        VECTOR_KEYS,
        LISTED_KEYS, /* in attributes */
    } keys;
    int rank; /* of `serialized`; -1 for a scalar or a vector */
    bool is_sequence;
    bool has_names; /* as input 1 */
} form;

static const form *form_of(const tr_node *node) {
    return node->op->detail;
}

/* ParseSingleSequenceExample gives no lengths, lists the missing keys in input 1, and has a name last. */
static bool is_single_sequence(const tr_node *node) {
    return form_of(node)->is_sequence && form_of(node)->rank == 0;
}

/* The features that come from one map: an Example's, or a SequenceExample's context or lists. */
typedef struct {
    const section_attrs *names;
    bool has_steps, has_lengths;
    const tr_attr *types[LAYOUTS], *shapes;
    int first_output[LAYOUTS + 1];
} section;

typedef struct {
    int section_count;
    section sections[2];
} parser;

static tr_status *check_counts(const tr_node *node, const section_attrs *names, const section *self) {
    for (size_t i = 0; i < TR_COUNT(names->counts); i++) {
        const layout kind = i < 2 ? SPARSE : DENSE;
        const tr_attr *count = tr_attrs_find(node->attrs, names->counts[i]);
        if (count && tr_attr_int(node, count->name) != self->types[kind]->count)
            return tr_invalid("%s is not the length of %s", count->name, names->types[kind]);
    }
    for (int kind = 0; kind < LAYOUTS && form_of(node)->keys == LISTED_KEYS; kind++)
        if (tr_attr_list(node, names->keys[kind], TR_ATTR_STRING)->count != self->types[kind]->count)
            return tr_invalid("%s and %s differ in length", names->keys[kind], names->types[kind]);
    if (self->shapes->count != self->types[DENSE]->count)
        return tr_invalid("%s and %s differ in length", names->types[DENSE], names->shapes);
    if (tr_attr_list(node, names->split_types, TR_ATTR_TYPE)->count != self->types[RAGGED]->count)
        return tr_invalid("%s and %s differ in length", names->split_types, names->types[RAGGED]);
    return NULL;
}

static tr_status *add_section(const tr_node *node, const section_attrs *names, parser *owner) {
    section *self = &owner->sections[owner->section_count++];
    self->names = names;
    self->has_steps = names == &list_attrs;
    self->has_lengths = self->has_steps && !is_single_sequence(node);
    self->shapes = tr_attr_list(node, names->shapes, TR_ATTR_SHAPE);
    if (self->has_steps) self->first_output[0] = owner->sections[0].first_output[LAYOUTS];
    const int outputs_each[LAYOUTS] = {3, 1 + self->has_lengths, 2 + self->has_steps};
    for (int kind = 0; kind < LAYOUTS; kind++) {
        self->types[kind] = tr_attr_list(node, names->types[kind], TR_ATTR_TYPE);
        self->first_output[kind + 1] =
            self->first_output[kind] + outputs_each[kind] * self->types[kind]->count;
    }
    for (int i = 0; i < self->shapes->count; i++) {
        tr_shape shape = self->shapes->shapes[i];
        if (!form_of(node)->is_sequence && shape.rank > 0) shape.dims[0] = 1;
        if (tr_shape_count(&shape) < 0)
            return tr_invalid("a dense feature cannot have shape %s",
                              tr_shape_text(&self->shapes->shapes[i]).text);
    }
    return check_counts(node, names, self);
}

static tr_status *parser_prepare(const tr_node *node, void *params) {
    if (!form_of(node)->is_sequence) return add_section(node, &example_attrs, params);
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
        if (self->has_lengths) out[output + dense] = *batch;
    }
    return NULL;
}

static tr_status *parser_shape(tr_shapes *shapes) {
    const parser *self = shapes->params;
    tr_shape batch = *shapes->in[0];
    TR_TRY(tr_expect_rank_at_most(&batch, 1, "serialized"));
    const int rank = form_of(shapes->node)->rank;
    if (rank >= 0) {
        TR_TRY(tr_expect_rank(&batch, rank, "serialized"));
        batch = rank ? TR_SHAPE(tr_size_at(&batch, 0)) : TR_SCALAR;
    }
    for (int i = 0; i < self->section_count; i++)
        TR_TRY(section_shapes(&self->sections[i], &batch, shapes->out));
    return NULL;
}

/* Gives each column its key and type. *input is the next input that holds keys. */
static tr_status *name_columns(const tr_call *call, const section *self, int *input,
                               tr_feature_column *columns) {
    const bool scalar_keys = form_of(call->node)->keys == SCALAR_KEYS;
    for (int kind = 0; kind < LAYOUTS; kind++) {
        const int count = self->types[kind]->count, each = scalar_keys ? 1 : count;
        if (form_of(call->node)->keys == LISTED_KEYS) {
            const tr_attr *keys = tr_attr_list(call->node, self->names->keys[kind], TR_ATTR_STRING);
            for (int i = 0; i < count; i++)
                *columns++ = (tr_feature_column){keys->strings[i], self->types[kind]->types[i]};
            continue;
        }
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

/* Of dense feature list i, which has that key. */
static tr_status *may_be_missing(const tr_call *call, int count, int i, tr_bytes key, bool *out) {
    if (form_of(call->node)->keys == VECTOR_KEYS) {
        if (call->in[MAY_BE_MISSING]->count != count)
            return tr_invalid(MISSING_KEYS " must hold %d values", count);
        *out = tr_int_at(call->in[MAY_BE_MISSING], i);
    }
    const tr_attr *listed = tr_attr_list(call->node, MISSING_KEYS, TR_ATTR_STRING);
    for (int at = 0; at < listed->count; at++) *out |= tr_bytes_equal(listed->strings[at], key);
    for (int64_t at = 0; is_single_sequence(call->node) && at < call->in[1]->count; at++)
        *out |= tr_bytes_equal(tr_string_at(call->in[1], at), key);
    return NULL;
}

static tr_status *output_column(tr_call *call, const section *self, layout kind, int i,
                                const tr_feature_column *column) {
    const int count = self->types[kind]->count, first = self->first_output[kind] + i;
    if (kind == SPARSE) return tr_output_sparse(call, column, self->has_steps, first, count);
    if (kind == RAGGED) {
        TR_TRY(tr_output_ragged(call, column, self->has_steps, first, count));
        /* As in TensorFlow, a lone Example has no row splits. */
        const bool is_lone = !form_of(call->node)->is_sequence && call->in[0]->shape.rank == 0;
        return is_lone ? tr_make_output(call, first + count, &TR_SHAPE(0)) : NULL;
    }
    const tr_shape *shape = &self->shapes->shapes[i];
    const int first_default = call->input_count - is_single_sequence(call->node) - count;
    if (!self->has_steps) return tr_output_dense(call, column, shape, call->in[first_default + i], first);
    bool is_optional = false;
    TR_TRY(may_be_missing(call, count, i, column->key, &is_optional));
    return tr_output_dense_steps(call, column, shape, !is_optional, first, self->has_lengths ? count : 0);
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
    const int64_t names = form_of(call->node)->has_names ? call->in[1]->count : 0;
    if (names && names != call->in[0]->count)
        return tr_invalid("there are %" PRId64 " names for %" PRId64 " examples", names, call->in[0]->count);
    int key_input = FIRST_KEYS;
    for (int i = 0; i < self->section_count; i++) TR_TRY(parse_section(call, &self->sections[i], &key_input));
    return NULL;
}

#define PARSER_OP(...)                                                                                       \
    .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS, .params_size = sizeof(parser),                      \
    .prepare = parser_prepare, .shape = parser_shape, .run = parser_run, .detail = &(const form) {           \
        __VA_ARGS__                                                                                          \
    }

const tr_op tr_example_parser = {"_ParseExamples", PARSER_OP(LISTED_KEYS, 1)};

#define SPARSE_OUTPUTS(prefix, count)                                                                        \
    prefix "sparse_indices: " count " * int64; " prefix "sparse_values: " prefix "sparse_types; " prefix     \
           "sparse_shapes: " count " * int64; "
#define CONTEXT_OUTPUTS SPARSE_OUTPUTS("context_", "Ncontext_sparse") "context_dense_values: Tcontext_dense; "
#define LIST_OUTPUTS                                                                                         \
    SPARSE_OUTPUTS("feature_list_", "Nfeature_list_sparse")                                                  \
    "feature_list_dense_values: feature_list_dense_types"
#define LENGTHS "; feature_list_dense_lengths: Nfeature_list_dense * int64"
#define SEQUENCE_ATTRS                                                                                       \
    "Ncontext_sparse: int >= 0 = 0; Tcontext_dense" TR_FEATURE_TYPES                                         \
    " = []; context_sparse_types" TR_FEATURE_TYPES                                                           \
    " = []; context_dense_shapes: list(shape) >= 0 = []; Nfeature_list_sparse: int >= 0 = 0; "               \
    "Nfeature_list_dense: int >= 0 = 0; feature_list_dense_types" TR_FEATURE_TYPES                           \
    " = []; feature_list_sparse_types" TR_FEATURE_TYPES                                                      \
    " = []; feature_list_dense_shapes: list(shape) >= 0 = []"
#define KEY_LIST ": list(string) >= 0; "

static const tr_op ops[] = {
    {.name = "ParseExample",
     .inputs = "serialized: string; names: string; sparse_keys: Nsparse * string; dense_keys: Ndense * "
               "string; dense_defaults: Tdense",
     .outputs = SPARSE_OUTPUTS("", "Nsparse") "dense_values: Tdense",
     .attrs = "Nsparse: int >= 0; Ndense: int >= 0; sparse_types" TR_FEATURE_TYPES "; Tdense" TR_FEATURE_TYPES
              "; dense_shapes: list(shape) >= 0",
     PARSER_OP(SCALAR_KEYS, 1, .has_names = true)},
    {.name = "ParseExampleV2",
     .inputs = "serialized: string; names: string; sparse_keys: string; dense_keys: string; ragged_keys: "
               "string; dense_defaults: Tdense",
     .outputs = SPARSE_OUTPUTS("", "num_sparse") "dense_values: Tdense; ragged_values: ragged_value_types; "
                                                 "ragged_row_splits: ragged_split_types",
     .attrs = "Tdense" TR_FEATURE_TYPES "; num_sparse: int >= 0; sparse_types" TR_FEATURE_TYPES "; "
              "ragged_value_types" TR_FEATURE_TYPES "; ragged_split_types" TR_SPLIT_TYPES "; "
              "dense_shapes: list(shape) >= 0",
     PARSER_OP(VECTOR_KEYS, -1, .has_names = true)},
    {.name = "ParseSingleExample",
     .inputs = "serialized: string; dense_defaults: Tdense",
     .outputs = SPARSE_OUTPUTS("", "num_sparse") "dense_values: Tdense",
     .attrs = "num_sparse: int >= 0; " TR_KEYED_FEATURE_ATTRS,
     PARSER_OP(LISTED_KEYS, 0)},
    {.name = "ParseSingleSequenceExample",
     .inputs =
         "serialized: string; " MISSING_KEYS ": string; context_sparse_keys: Ncontext_sparse * string; "
         "context_dense_keys: Ncontext_dense * string; feature_list_sparse_keys: Nfeature_list_sparse * "
         "string; feature_list_dense_keys: Nfeature_list_dense * string; context_dense_defaults: "
         "Tcontext_dense; debug_name: string",
     .outputs = CONTEXT_OUTPUTS LIST_OUTPUTS,
     .attrs = SEQUENCE_ATTRS "; Ncontext_dense: int >= 0 = 0",
     PARSER_OP(SCALAR_KEYS, 0, .is_sequence = true)},
    {.name = "ParseSequenceExample",
     .inputs = "serialized: string; debug_name: string; context_dense_defaults: Tcontext_dense",
     .outputs = CONTEXT_OUTPUTS LIST_OUTPUTS LENGTHS,
     .attrs = MISSING_KEYS KEY_LIST
     "context_sparse_keys" KEY_LIST "context_dense_keys" KEY_LIST "feature_list_sparse_keys" KEY_LIST
     "feature_list_dense_keys" KEY_LIST SEQUENCE_ATTRS "; Ncontext_dense: int >= 0 = 0",
     PARSER_OP(LISTED_KEYS, 1, .is_sequence = true, .has_names = true)},
    {.name = "ParseSequenceExampleV2",
     .inputs = "serialized: string; debug_name: string; context_sparse_keys: string; context_dense_keys: "
               "string; context_ragged_keys: string; feature_list_sparse_keys: string; "
               "feature_list_dense_keys: string; feature_list_ragged_keys: string; " MISSING_KEYS
               ": bool; context_dense_defaults: Tcontext_dense",
     .outputs = CONTEXT_OUTPUTS
     "context_ragged_values: context_ragged_value_types; context_ragged_row_splits: "
     "context_ragged_split_types; " LIST_OUTPUTS LENGTHS "; feature_list_ragged_values: "
     "feature_list_ragged_value_types; feature_list_ragged_outer_splits: "
     "feature_list_ragged_split_types; feature_list_ragged_inner_splits: feature_list_ragged_split_types",
     .attrs = SEQUENCE_ATTRS "; context_ragged_value_types" TR_FEATURE_TYPES " = []; "
                             "context_ragged_split_types" TR_SPLIT_TYPES " = []; "
                             "feature_list_ragged_value_types" TR_FEATURE_TYPES " = []; "
                             "feature_list_ragged_split_types" TR_SPLIT_TYPES " = []",
     PARSER_OP(VECTOR_KEYS, -1, .is_sequence = true, .has_names = true)},
};
TR_REGISTER_OPS(ops);
