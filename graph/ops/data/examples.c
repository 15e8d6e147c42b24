/* A dataset of the features in its source's serialized Examples. An element has them in the order of their
 * keys, with each sparse or ragged one in a variant. */
#include "graph/ops/data/cursor.h"
#include "graph/ops/kernel.h"
#include "graph/ops/parsing/example.h"
#include "graph/ops/ragged/encoded.h"
#include "graph/ops/sparse/rows.h"

enum {
    BATCHES_AHEAD = 2
};

typedef struct {
    tr_bytes key;
    int part_count;
    int first_output, step; /* where the parser gives its parts */
} feature;

/* The dataset's state: a node that parses, with the attributes of the dataset's. */
typedef struct {
    tr_object object;
    tr_arena arena;
    tr_node node;
    tr_kernel kernel;
    feature *features;
    int feature_count;
} parser;

static void clear_parser(tr_object *object) {
    tr_arena_free(&((parser *)object)->arena);
}

static const tr_class parser_class = {"parser of examples", sizeof(parser), clear_parser};

/* `types` names the list of each part's types, or is NULL for int64. */
static tr_status *add_features(parser *self, const char *keys_name, const char *const *types,
                               int part_count) {
    const tr_attr *keys = tr_attr_list(&self->node, keys_name, TR_ATTR_STRING);
    tr_dtype *outputs = (tr_dtype *)self->node.output_types;
    for (int i = 0; i < keys->count; i++)
        self->features[self->feature_count++] =
            (feature){keys->strings[i], part_count, self->node.output_count + i, keys->count};
    for (int part = 0; part < part_count; part++) {
        const tr_attr *list = types[part] ? tr_attr_list(&self->node, types[part], TR_ATTR_TYPE) : NULL;
        if (list && list->count != keys->count)
            return tr_invalid("%s and %s differ in length", keys_name, types[part]);
        for (int i = 0; i < keys->count; i++)
            outputs[self->node.output_count++] = list ? list->types[i] : TR_INT64;
    }
    return NULL;
}

static int compare_features(const void *a, const void *b) {
    return tr_bytes_compare(((const feature *)a)->key, ((const feature *)b)->key);
}

static tr_status *examples_define(tr_dataset *dataset) {
    TR_TRY(tr_check_tunable(dataset, 0, "num_parallel_calls"));
    if (dataset->source->width != 1 || dataset->source->types[0] != TR_STRING)
        return tr_invalid("its source must have one component, of strings");
    int64_t count = 0;
    for (const char *const *name = (const char *[]){"sparse_keys", "dense_keys", "ragged_keys", NULL}; *name;
         name++)
        count += tr_attr_list(dataset->node, *name, TR_ATTR_STRING)->count;
    if (count != dataset->width)
        return tr_invalid("it has %" PRId64 " keys, but %d outputs", count, dataset->width);
    parser *self = tr_object_new(&parser_class);
    dataset->state = &self->object;
    dataset->placement = (tr_placement){.apart = true, .lookahead = BATCHES_AHEAD};
    self->features = tr_arena_array(&self->arena, (size_t)count, sizeof(feature));
    self->node = (tr_node){
        .op = &tr_example_parser,
        .attrs = dataset->node->attrs,
        .input_count = dataset->inputs->count,
        .input_types = dataset->node->input_types,
        .output_types = tr_arena_array(&self->arena, (size_t)count * TR_SPARSE_PARTS, sizeof(tr_dtype))};
    TR_TRY(add_features(self, "sparse_keys", (const char *[]){NULL, "sparse_types", NULL}, TR_SPARSE_PARTS));
    TR_TRY(add_features(self, "dense_keys", (const char *[]){"Tdense"}, 1));
    TR_TRY(
        add_features(self, "ragged_keys", (const char *[]){"ragged_value_types", "ragged_split_types"}, 2));
    qsort(self->features, (size_t)count, sizeof(feature), compare_features);
    for (int i = 1; i < count; i++)
        if (!compare_features(&self->features[i - 1], &self->features[i]))
            return tr_invalid("it has the key '%s' twice", self->features[i].key.data);
    return tr_kernel_prepare(&self->node, &self->arena, &self->kernel);
}

static tr_status *pack_feature(const feature *self, tr_tensor *const *outputs, tr_tensor **out) {
    tr_tensor *parts[TR_SPARSE_PARTS] = {0};
    for (int i = 0; i < self->part_count; i++) parts[i] = outputs[self->first_output + i * self->step];
    if (self->part_count == TR_SPARSE_PARTS) return tr_sparse_box(parts, out);
    if (self->part_count == 1) return tr_tensor_keep(outputs[self->first_output], out);
    TR_TRY(tr_tensor_new(TR_VARIANT, &TR_SCALAR, out));
    return tr_composite_new(TR_RAGGED_KIND, (tr_bytes){0}, (tr_tensor *[]){parts[1], parts[0]}, 2,
                            (*out)->data);
}

static tr_status *parse(const tr_cursor *cursor, const tr_tensor *serialized, tr_tuple *features) {
    const tr_tuple *given = cursor->dataset->inputs;
    const parser *self = (const parser *)cursor->dataset->state;
    tr_tuple *inputs = tr_tuple_from(given->items, given->count),
             *outputs = tr_tuple_new(self->node.output_count);
    tr_tensors_release(inputs->items, 1);
    tr_status *status = tr_tensor_view(serialized, 0, &TR_SHAPE(serialized->count), &inputs->items[0]);
    if (!status)
        status = tr_kernel_evaluate(&self->kernel, cursor->driver->team, inputs->items, outputs->items);
    for (int i = 0; i < features->count && !status; i++)
        status = pack_feature(&self->features[i], outputs->items, &features->items[i]);
    tr_tuple_free(inputs);
    tr_tuple_free(outputs);
    return tr_node_blame(cursor->dataset->node, status);
}

static tr_status *examples_next(tr_cursor *self, tr_tuple **out) {
    tr_tuple *serialized = NULL;
    TR_TRY(tr_next(self->input, &serialized));
    tr_tuple *features = tr_tuple_new(self->dataset->width);
    tr_status *status = parse(self, serialized->items[0], features);
    tr_tuple_free(serialized);
    return tr_tuple_give(status, features, out);
}

static const tr_dataset_kind examples = {
    .has_source = true, .define = examples_define, .next = examples_next};

#define PARSES(order)                                                                                        \
    .inputs = "input_dataset: variant; num_parallel_calls: int64; dense_defaults: Tdense",                   \
    .attrs = TR_KEYED_FEATURE_ATTRS                                                                          \
        "; " TR_ELEMENT_ATTRS "; " order "; ragged_keys: list(string) >= 0 = []; "                           \
        "ragged_value_types" TR_FEATURE_TYPES " = []; ragged_split_types" TR_SPLIT_TYPES " = []",            \
    TR_MAKES_DATASET(examples)

static const tr_op ops[] = {
    {.name = "ParseExampleDataset", PARSES("sloppy: bool = false")},
    {.name = "ParseExampleDatasetV2", PARSES("deterministic: string = 'default'")},
};
TR_REGISTER_OPS(ops);
