/* Datasets that pass elements on by looking at them, or at their count. */
#include "base/variant.h"
#include "graph/ops/data/cursor.h"

/* ---- The first of each value ---- */

static tr_status *unique_define(tr_dataset *self) {
    const tr_dtype dtype = self->source->types[0];
    if (self->source->width != 1 || (dtype != TR_INT32 && dtype != TR_INT64 && dtype != TR_STRING))
        return tr_invalid("its source must have one component, of int32, int64 or string");
    return tr_define_uncounted(self);
}

typedef struct {
    tr_cursor cursor;
    tr_tensor_map *seen;
} unique_cursor;

static void unique_open(tr_cursor *cursor) {
    ((unique_cursor *)cursor)->seen = tr_object_new(&tr_tensor_map_class);
}

static tr_status *unique_next(tr_cursor *cursor, tr_tuple **out) {
    tr_tensor_map *seen = ((unique_cursor *)cursor)->seen;
    for (const int known = seen->index.count;;) {
        tr_tuple *element = NULL;
        TR_TRY(tr_next(cursor->input, &element));
        tr_status *status = tr_tensor_map_put(seen, element->items[0], element->items[0]);
        if (status || seen->index.count > known) return tr_tuple_give(status, element, out);
        tr_tuple_free(element);
    }
}

static void unique_close(tr_cursor *cursor) {
    tr_object_release(((unique_cursor *)cursor)->seen);
}

/* ---- A promised count ---- */

static tr_status *promise_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, 0, "cardinality"));
    self->cardinality = tr_max(tr_setting(self, 0), TR_UNCOUNTED);
    return NULL;
}

static tr_status *promise_next(tr_cursor *self, tr_tuple **out) {
    const int64_t promised = tr_setting(self->dataset, 0);
    tr_tuple *element = NULL;
    tr_status *status = tr_next(self->input, &element);
    self->position += !status;
    if (status == TR_END ? self->position != promised
                         : !status && promised != TR_ENDLESS && self->position > promised)
        status = tr_node_blame(self->dataset->node,
                               tr_error(TR_FAILED_PRECONDITION,
                                        "its source has %s%" PRId64 " elements, not %" PRId64,
                                        element ? "at least " : "", self->position, promised));
    return tr_tuple_give(status, element, out);
}

/* ---- Each element from the dataset that the source's next one names ---- */

static int choice_count(const tr_dataset *self) {
    return self->inputs->count - 1;
}

static tr_status *directed_define(tr_dataset *self) {
    const tr_dataset *selector = self->source;
    if (selector->width != 1 || selector->types[0] != TR_INT64)
        return tr_invalid("its selector must be a dataset of int64 scalars");
    self->cardinality = TR_UNCOUNTED;
    for (int i = 0; i < choice_count(self); i++) {
        const tr_dataset *each = NULL;
        TR_TRY(tr_dataset_in(tr_setting_tensor(self, i), &each));
        if (each->cardinality == TR_ENDLESS) self->cardinality = TR_ENDLESS;
    }
    return NULL;
}

/* `position` counts the choices that have ended. */
typedef struct {
    tr_cursor cursor;
    tr_cursor **choices;
    tr_cursor *chosen; /* while it is waited for */
} directed_cursor;

static void directed_open(tr_cursor *cursor) {
    directed_cursor *self = (directed_cursor *)cursor;
    const int count = choice_count(cursor->dataset);
    self->choices = tr_alloc_array((size_t)count, sizeof(tr_cursor *));
    for (int i = 0; i < count; i++)
        self->choices[i] = tr_cursor_open(
            cursor->driver, (const tr_dataset *)tr_object_at(tr_setting_tensor(cursor->dataset, i), 0),
            cursor->depth + 1);
}

static tr_status *choose(directed_cursor *self) {
    const tr_dataset *dataset = self->cursor.dataset;
    tr_tuple *selection = NULL;
    TR_TRY(tr_next(self->cursor.input, &selection));
    const int64_t index = selection->items[0]->count == 1 ? tr_int_at(selection->items[0], 0) : -1;
    tr_tuple_free(selection);
    if (index < 0 || index >= choice_count(dataset))
        return tr_node_blame(dataset->node,
                             tr_invalid("its selector names none of the %d datasets", choice_count(dataset)));
    if (!self->choices[index]->ended) self->chosen = self->choices[index];
    return NULL;
}

static tr_status *directed_next(tr_cursor *cursor, tr_tuple **out) {
    directed_cursor *self = (directed_cursor *)cursor;
    do {
        while (!self->chosen) TR_TRY(choose(self));
        tr_status *status = tr_next(self->chosen, out);
        if (status != TR_LATER) self->chosen = NULL;
        if (status != TR_END) return status;
    } while (++cursor->position < choice_count(cursor->dataset) &&
             !tr_attr_bool(cursor->dataset->node, "stop_on_empty_dataset"));
    return TR_END;
}

static void directed_close(tr_cursor *cursor) {
    directed_cursor *self = (directed_cursor *)cursor;
    for (int i = 0; i < choice_count(cursor->dataset); i++) tr_cursor_close(&self->choices[i]);
    free(self->choices);
}

static const tr_dataset_kind unique = {.has_source = true,
                                       .define = unique_define,
                                       .cursor_size = sizeof(unique_cursor),
                                       .open = unique_open,
                                       .next = unique_next,
                                       .close = unique_close};
static const tr_dataset_kind promise = {.has_source = true, .define = promise_define, .next = promise_next};
static const tr_dataset_kind directed = {.has_source = true,
                                         .define = directed_define,
                                         .cursor_size = sizeof(directed_cursor),
                                         .open = directed_open,
                                         .next = directed_next,
                                         .close = directed_close};

static const tr_op ops[] = {
    {.name = "UniqueDataset",
     .inputs = "input_dataset: variant",
     .attrs = TR_DATASET_ATTRS,
     TR_MAKES_DATASET(unique)},
    {.name = "AssertCardinalityDataset",
     .inputs = "input_dataset: variant; cardinality: int64",
     .attrs = TR_ELEMENT_ATTRS,
     TR_MAKES_DATASET(promise)},
    {.name = "DirectedInterleaveDataset",
     .inputs = "selector_input_dataset: variant; data_input_datasets: N * variant",
     .attrs = TR_ELEMENT_ATTRS "; N: int >= 1; stop_on_empty_dataset: bool = false",
     TR_MAKES_DATASET(directed)},
};
TR_REGISTER_OPS(ops);
