/* Datasets that sort elements by a key, and reduce the elements of each key. */
#include "base/table.h"
#include "graph/ops/data/cursor.h"

/* Each has an attribute, and a list of inputs that it captures. */
typedef enum {
    KEY,
    INIT,
    REDUCE,
    FINALIZE,
    WINDOW_SIZE,
    ROLES
} role;

static const struct {
    const char *function, *captures;
} attrs_of[ROLES] = {
    {"key_func", "Tkey_func_other_arguments"},
    {"init_func", "Tinit_func_other_arguments"},
    {"reduce_func", "Treduce_func_other_arguments"},
    {"finalize_func", "Tfinalize_func_other_arguments"},
    {"window_size_func", "Twindow_size_func_other_arguments"},
};

typedef struct {
    uint64_t key;
    int64_t window_size; /* 0 until it is known */
    tr_tuples held;      /* a window's elements, or a reducer's one state */
} group;

/* `position` counts the groups that were flushed after the input's end. */
typedef struct {
    tr_cursor cursor;
    tr_table groups;
    group **sorted;    /* by key, once the input has ended */
    tr_tuple *element; /* that is on its way into `current` */
    group *current;
    role running;     /* what `job` is */
    tr_cursor *inner; /* of the dataset that a window was reduced to */
} sorter;

/* Calls a function on the items of both tuples, which may be NULL, and what it captures. */
static void call(sorter *self, role function, const tr_tuple *first, const tr_tuple *second) {
    const tr_dataset *dataset = self->cursor.dataset;
    int start = 1, count = 0;
    for (role earlier = KEY; earlier <= function; earlier++) {
        start += count;
        count = tr_attr_list(dataset->node, attrs_of[earlier].captures, TR_ATTR_TYPE)->count;
    }
    tr_tuple *arguments = tr_tuple_new(first->count + (second ? second->count : 0) + count);
    int at = tr_tuple_put(arguments, 0, first->items, first->count);
    if (second) at = tr_tuple_put(arguments, at, second->items, second->count);
    tr_tuple_put(arguments, at, dataset->inputs->items + start, count);
    self->running = function;
    self->cursor.job = self->cursor.driver->calls->call(
        self->cursor.driver, dataset, tr_attr_func(dataset->node, attrs_of[function].function), arguments);
}

static void call_on_key(sorter *self, role function, const group *chosen, const tr_tuple *more) {
    tr_tuple *key = tr_tuple_of(tr_scalar_int(TR_INT64, (int64_t)chosen->key));
    call(self, function, key, more);
    tr_tuple_free(key);
}

/* Takes the results. */
static tr_status *read_number(const sorter *self, tr_tuple *results, int64_t *out) {
    const bool is_number =
        results->count == 1 && results->items[0]->dtype == TR_INT64 && results->items[0]->count == 1;
    if (is_number) *out = tr_int_at(results->items[0], 0);
    tr_tuple_free(results);
    if (is_number) return NULL;
    return tr_node_blame(self->cursor.dataset->node,
                         tr_invalid("its %s must return one int64", attrs_of[self->running].function));
}

static tr_status *choose_group(sorter *self, tr_tuple *results) {
    int64_t number = 0;
    TR_TRY(read_number(self, results, &number));
    const uint64_t key = (uint64_t)number;
    self->current = tr_table_get(&self->groups, tr_id_key(&key));
    if (self->current) return NULL;
    self->current = tr_memdup(&(group){key}, sizeof(group));
    tr_table_put(&self->groups, tr_id_key(&self->current->key), self->current);
    return NULL;
}

static int compare_groups(const void *a, const void *b) {
    const int64_t left = (int64_t)(*(group *const *)a)->key, right = (int64_t)(*(group *const *)b)->key;
    return (left > right) - (left < right);
}

/* Asks for the next element's key. After the input's end it gives the groups that hold anything instead. */
static tr_status *go_on(sorter *self, group **left_over) {
    tr_tuple_free(self->element);
    self->element = NULL;
    tr_status *status = tr_next(self->cursor.input, &self->element);
    if (!status) call(self, KEY, self->element, NULL);
    if (status != TR_END) return status;
    if (!self->sorted) {
        self->sorted = tr_alloc_array((size_t)self->groups.count + 1, sizeof(group *));
        for (int i = 0; i < self->groups.count; i++) self->sorted[i] = self->groups.entries[i].value;
        qsort(self->sorted, (size_t)self->groups.count, sizeof(group *), compare_groups);
    }
    while (self->cursor.position < self->groups.count) {
        *left_over = self->sorted[self->cursor.position++];
        if ((*left_over)->held.count) return NULL;
    }
    return TR_END;
}

static void sorter_close(tr_cursor *cursor) {
    sorter *self = (sorter *)cursor;
    for (int i = 0; i < self->groups.count; i++) {
        tr_tuples_free(&((group *)self->groups.entries[i].value)->held);
        free(self->groups.entries[i].value);
    }
    tr_table_free(&self->groups);
    free(self->sorted);
    tr_tuple_free(self->element);
    tr_cursor_close(&self->inner);
}

/* ---- Reducers ---- */

/* Takes the results of any function but the last. */
static tr_status *reduce_further(sorter *self, tr_tuple *results) {
    if (self->running == KEY) {
        TR_TRY(choose_group(self, results));
    } else {
        tr_tuples_drop(&self->current->held, self->current->held.count);
        TR_TRY(tr_tuples_push(&self->current->held, results));
    }
    if (!self->current->held.count)
        call_on_key(self, INIT, self->current, NULL);
    else if (self->running != REDUCE)
        call(self, REDUCE, *tr_tuples_at(&self->current->held, 0), self->element);
    return NULL;
}

static tr_status *reducer_next(tr_cursor *cursor, tr_tuple **out) {
    sorter *self = (sorter *)cursor;
    for (;;) {
        group *left_over = NULL;
        if (!cursor->job) TR_TRY(go_on(self, &left_over));
        if (left_over) call(self, FINALIZE, *tr_tuples_at(&left_over->held, 0), NULL);
        if (self->running == FINALIZE) return tr_job_finish(cursor, &cursor->job, out);
        tr_tuple *results = NULL;
        TR_TRY(tr_job_finish(cursor, &cursor->job, &results));
        TR_TRY(reduce_further(self, results));
    }
}

/* ---- Windows ---- */

static tr_status *flush_window(sorter *self, group *full) {
    const tr_dataset *source = self->cursor.dataset->source;
    tr_tuple *window = tr_tuple_new(1);
    tr_status *status = tr_listed_dataset(source, 0, source->width, &full->held, &window->items[0]);
    if (!status) call_on_key(self, REDUCE, full, window);
    tr_tuple_free(window);
    return status;
}

/* Takes the results of any function. */
static tr_status *fill_further(sorter *self, tr_tuple *results) {
    if (self->running == REDUCE) return tr_open_result(&self->cursor, results, NULL, &self->inner);
    int64_t size = 1;
    TR_TRY(self->running == KEY ? choose_group(self, results) : read_number(self, results, &size));
    if (size < 1)
        return tr_node_blame(self->cursor.dataset->node,
                             tr_invalid("a window cannot have %" PRId64 " elements", size));
    group *current = self->current;
    if (self->running == WINDOW_SIZE) current->window_size = size;
    if (!current->window_size) {
        call_on_key(self, WINDOW_SIZE, current, NULL);
        return NULL;
    }
    tr_tuple *element = self->element;
    self->element = NULL;
    TR_TRY(tr_tuples_push(&current->held, element));
    return current->held.count == current->window_size ? flush_window(self, current) : NULL;
}

static tr_status *window_next(tr_cursor *cursor, tr_tuple **out) {
    sorter *self = (sorter *)cursor;
    for (;;) {
        tr_status *status = self->inner ? tr_next(self->inner, out) : TR_END;
        if (status != TR_END) return status;
        tr_cursor_close(&self->inner);
        group *left_over = NULL;
        tr_tuple *results = NULL;
        if (!cursor->job) TR_TRY(go_on(self, &left_over));
        if (left_over) TR_TRY(flush_window(self, left_over));
        status = tr_job_finish(cursor, &cursor->job, &results);
        /* As in TensorFlow, lest its OUT_OF_RANGE be taken for the end. */
        if (tr_is_failure(status) && self->running == REDUCE) status->code = TR_INTERNAL;
        TR_TRY(status ? status : fill_further(self, results));
    }
}

#define SORTER                                                                                               \
    .has_source = true, .define = tr_define_uncounted, .cursor_size = sizeof(sorter), .close = sorter_close

static const tr_dataset_kind reducer = {SORTER, .next = reducer_next};
static const tr_dataset_kind window = {SORTER, .next = window_next};

#define CAPTURES(name) "; " name "_func_other_arguments: T" name "_func_other_arguments"
#define FUNCTION(name) name "_func: func; T" name "_func_other_arguments: list(type) >= 0; "
#define REDUCER                                                                                              \
    .inputs =                                                                                                \
        "input_dataset: variant" CAPTURES("key") CAPTURES("init") CAPTURES("reduce") CAPTURES("finalize"),   \
    .attrs = FUNCTION("key") FUNCTION("init") FUNCTION("reduce") FUNCTION("finalize") TR_ELEMENT_ATTRS,      \
    TR_MAKES_DATASET(reducer)

static const tr_op ops[] = {
    {.name = "GroupByReducerDataset", REDUCER},
    {.name = "ExperimentalGroupByReducerDataset", REDUCER},
    {.name = "GroupByWindowDataset",
     .inputs = "input_dataset: variant" CAPTURES("key") CAPTURES("reduce") CAPTURES("window_size"),
     .attrs = FUNCTION("key") FUNCTION("reduce") FUNCTION("window_size") TR_DATASET_ATTRS,
     TR_MAKES_DATASET(window)},
};
TR_REGISTER_OPS(ops);
