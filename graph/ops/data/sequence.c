/* Datasets that choose among, repeat and join others' elements, without looking at them. */
#include "graph/ops/data/cursor.h"

/* The one setting of a take, a skip or a repeat. A negative one means all. */
static int64_t count_of(const tr_dataset *self) {
    return tr_setting(self, 0);
}

static tr_status *take_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, 0, "count"));
    const int64_t count = count_of(self);
    if (count >= 0 && (self->cardinality == TR_ENDLESS || self->cardinality > count))
        self->cardinality = count;
    return NULL;
}

static tr_status *take_next(tr_cursor *self, tr_tuple **out) {
    if (self->position == count_of(self->dataset)) return TR_END;
    TR_TRY(tr_next(self->input, out));
    self->position++;
    return NULL;
}

static tr_status *skip_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, 0, "count"));
    const int64_t count = count_of(self);
    if (count < 0 && self->cardinality != TR_UNCOUNTED) self->cardinality = 0;
    if (self->cardinality > 0) self->cardinality = tr_max(0, self->cardinality - count);
    return NULL;
}

/* Drops the input's elements until `position` has reached `count`. */
static tr_status *skip_to(tr_cursor *self, int64_t count) {
    for (; self->position < count; self->position++) {
        tr_tuple *skipped = NULL;
        TR_TRY(tr_next(self->input, &skipped));
        tr_tuple_free(skipped);
    }
    return NULL;
}

static tr_status *skip_next(tr_cursor *self, tr_tuple **out) {
    if (count_of(self->dataset) < 0) return TR_END;
    TR_TRY(skip_to(self, count_of(self->dataset)));
    return tr_next(self->input, out);
}

enum {
    SHARD_COUNT,
    SHARD_INDEX
};

static tr_status *shard_define(tr_dataset *self) {
    TR_TRY(tr_check_setting(self, SHARD_COUNT, "num_shards", 1));
    TR_TRY(tr_check_setting(self, SHARD_INDEX, "index", 0));
    const int64_t shards = tr_setting(self, SHARD_COUNT), index = tr_setting(self, SHARD_INDEX);
    if (index >= shards) return tr_invalid("there is no shard %" PRId64 " among %" PRId64, index, shards);
    if (self->cardinality >= 0)
        self->cardinality = self->cardinality / shards + (index < self->cardinality % shards);
    return NULL;
}

/* With require_non_empty, `first` waits here until every shard is known to have an element. */
typedef struct {
    tr_cursor cursor;
    tr_tuple *first;
    bool has_begun;
} shard_cursor;

static tr_status *first_of_shard(shard_cursor *self) {
    tr_cursor *cursor = &self->cursor;
    const tr_dataset *dataset = cursor->dataset;
    if (!self->first) {
        TR_TRY(skip_to(cursor, tr_setting(dataset, SHARD_INDEX)));
        TR_TRY(tr_next(cursor->input, &self->first));
        cursor->position = 0;
    }
    if (!tr_attr_bool(dataset->node, "require_non_empty")) return NULL;
    return skip_to(cursor, tr_setting(dataset, SHARD_COUNT) - tr_setting(dataset, SHARD_INDEX) - 1);
}

static tr_status *shard_next(tr_cursor *cursor, tr_tuple **out) {
    shard_cursor *self = (shard_cursor *)cursor;
    const tr_node *node = cursor->dataset->node;
    if (self->has_begun) {
        TR_TRY(skip_to(cursor, tr_setting(cursor->dataset, SHARD_COUNT) - 1));
        TR_TRY(tr_next(cursor->input, out));
        cursor->position = 0;
        return NULL;
    }
    tr_status *status = first_of_shard(self);
    if (status == TR_END && tr_attr_bool(node, "require_non_empty"))
        return tr_node_blame(node, tr_invalid("there are fewer elements than shards"));
    if (status) return status;
    *out = self->first;
    self->first = NULL;
    self->has_begun = true;
    return NULL;
}

static void shard_close(tr_cursor *cursor) {
    tr_tuple_free(((shard_cursor *)cursor)->first);
}

static tr_status *repeat_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, 0, "count"));
    self->cardinality = tr_repeated_count(self->cardinality, count_of(self));
    return NULL;
}

typedef struct {
    tr_cursor cursor;
    bool epoch_has_elements;
} repeat_cursor;

/* TensorFlow opens the source once more after the last epoch, which moves the seeds of shuffles on. It does
 * not if the source is itself a shuffle, as it fuses the two. */
static bool opens_epoch(const tr_dataset *self, int64_t epoch) {
    return epoch != count_of(self) || !tr_starts_with(self->source->node->op_name, "ShuffleDataset");
}

static tr_status *repeat_next(tr_cursor *cursor, tr_tuple **out) {
    repeat_cursor *self = (repeat_cursor *)cursor;
    const int64_t epochs = count_of(cursor->dataset);
    for (; cursor->position != epochs; cursor->position++) {
        tr_status *status = tr_next(cursor->input, out);
        if (status != TR_END) {
            self->epoch_has_elements |= status != TR_LATER;
            return status;
        }
        if (!self->epoch_has_elements && (epochs < 0 || cursor->dataset->cardinality == 0)) break;
        self->epoch_has_elements = false;
        if (opens_epoch(cursor->dataset, cursor->position + 1))
            tr_reopen_input(cursor, cursor->dataset->source);
    }
    return TR_END;
}

static const tr_dataset *dataset_at(const tr_dataset *self, int input) {
    return (const tr_dataset *)tr_object_at(self->inputs->items[input], 0);
}

static tr_status *concatenate_define(tr_dataset *self) {
    const tr_dataset *first = self->source, *second = NULL;
    TR_TRY(tr_dataset_in(self->inputs->items[1], &second));
    if (first->width != second->width ||
        memcmp(first->types, second->types, (size_t)first->width * sizeof(tr_dtype)) != 0)
        return tr_invalid("the two datasets' elements are of different types");
    self->cardinality = tr_count_sum(first->cardinality, second->cardinality);
    return NULL;
}

static tr_status *concatenate_next(tr_cursor *self, tr_tuple **out) {
    tr_status *status = tr_next(self->input, out);
    if (status != TR_END || self->position++) return status;
    tr_reopen_input(self, dataset_at(self->dataset, 1));
    return tr_next(self->input, out);
}

static tr_status *zip_define(tr_dataset *self) {
    int64_t width = 0;
    self->cardinality = TR_ENDLESS;
    for (int i = 0; i < self->inputs->count; i++) {
        const tr_dataset *each = NULL;
        TR_TRY(tr_dataset_in(self->inputs->items[i], &each));
        width += each->width;
        if (each->cardinality != TR_ENDLESS &&
            (self->cardinality == TR_ENDLESS || each->cardinality < self->cardinality))
            self->cardinality = each->cardinality;
    }
    if (width == self->width) return NULL;
    return tr_invalid("its datasets have %" PRId64 " components, but %d are declared", width, self->width);
}

/* `position` is the input to ask next. One that fails does not stop the others, so they stay in step. */
typedef struct {
    tr_cursor cursor;
    tr_cursor **inputs;
    tr_tuple *joined;
    int filled;
    tr_status *failure;
} zip_cursor;

static void zip_open(tr_cursor *cursor) {
    zip_cursor *self = (zip_cursor *)cursor;
    const int count = cursor->dataset->inputs->count;
    self->inputs = tr_alloc_array((size_t)count, sizeof(tr_cursor *));
    for (int i = 0; i < count; i++)
        self->inputs[i] = tr_cursor_open(cursor->driver, dataset_at(cursor->dataset, i), cursor->depth + 1);
}

static tr_status *zip_next(tr_cursor *cursor, tr_tuple **out) {
    zip_cursor *self = (zip_cursor *)cursor;
    if (!self->joined) self->joined = tr_tuple_new(cursor->dataset->width);
    for (; cursor->position < cursor->dataset->inputs->count; cursor->position++) {
        tr_tuple *part = NULL;
        tr_status *status = tr_next(self->inputs[cursor->position], &part);
        if (status == TR_END && self->failure) break;
        if (status && !tr_is_failure(status)) return status;
        self->failure = tr_status_first(self->failure, status);
        if (part) self->filled = tr_tuple_put(self->joined, self->filled, part->items, part->count);
        tr_tuple_free(part);
    }
    tr_status *status = tr_tuple_give(self->failure, self->joined, out);
    self->joined = NULL;
    self->failure = NULL;
    cursor->position = self->filled = 0;
    return status;
}

static void zip_close(tr_cursor *cursor) {
    zip_cursor *self = (zip_cursor *)cursor;
    for (int i = 0; i < cursor->dataset->inputs->count; i++) tr_cursor_close(&self->inputs[i]);
    free(self->inputs);
    tr_tuple_free(self->joined);
    tr_status_free(self->failure);
}

static tr_status *ignore_errors_next(tr_cursor *self, tr_tuple **out) {
    tr_status *status = NULL;
    while (tr_is_failure(status = tr_next(self->input, out))) tr_status_free(status);
    return status;
}

static const tr_dataset_kind take = {.has_source = true, .define = take_define, .next = take_next};
static const tr_dataset_kind skip = {.has_source = true, .define = skip_define, .next = skip_next};
static const tr_dataset_kind shard = {.has_source = true,
                                      .define = shard_define,
                                      .cursor_size = sizeof(shard_cursor),
                                      .next = shard_next,
                                      .close = shard_close};
static const tr_dataset_kind repeat = {
    .has_source = true, .define = repeat_define, .cursor_size = sizeof(repeat_cursor), .next = repeat_next};
static const tr_dataset_kind concatenate = {
    .has_source = true, .define = concatenate_define, .next = concatenate_next};
static const tr_dataset_kind zip = {.define = zip_define,
                                    .cursor_size = sizeof(zip_cursor),
                                    .open = zip_open,
                                    .next = zip_next,
                                    .close = zip_close};
static const tr_dataset_kind ignore_errors = {
    .has_source = true, .define = tr_define_uncounted, .next = ignore_errors_next};

#define COUNTED .inputs = "input_dataset: variant; count: int64", .attrs = TR_DATASET_ATTRS

static const tr_op ops[] = {
    {.name = "TakeDataset", COUNTED, TR_MAKES_DATASET(take)},
    {.name = "SkipDataset", COUNTED, TR_MAKES_DATASET(skip)},
    {.name = "RepeatDataset", COUNTED, TR_MAKES_DATASET(repeat)},
    {.name = "ShardDataset",
     .inputs = "input_dataset: variant; num_shards: int64; index: int64",
     .attrs = TR_DATASET_ATTRS "; require_non_empty: bool = false",
     TR_MAKES_DATASET(shard)},
    {.name = "ConcatenateDataset",
     .inputs = "input_dataset: variant; another_dataset: variant",
     .attrs = TR_DATASET_ATTRS,
     TR_MAKES_DATASET(concatenate)},
    {.name = "ZipDataset",
     .inputs = "input_datasets: N * variant",
     .attrs = TR_DATASET_ATTRS "; N: int >= 1",
     TR_MAKES_DATASET(zip)},
    {.name = "IgnoreErrorsDataset",
     .inputs = "input_dataset: variant",
     .attrs = TR_ELEMENT_ATTRS "; log_warning: bool = false",
     TR_MAKES_DATASET(ignore_errors)},
};
TR_REGISTER_OPS(ops);
