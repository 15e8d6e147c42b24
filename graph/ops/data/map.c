/* Datasets that run a function on each element. */
#include "base/limits.h"
#include "graph/ops/data/pipeline.h"
#include "graph/ops/data/stages.h"

enum {
    TUNED_CALLS = 32, /* in flight, where the graph leaves the number to us */
};

static bool keeps_count(const tr_dataset *self) {
    return tr_attr_bool(self->node, "preserve_cardinality");
}

static tr_status *map_define(tr_dataset *self) {
    return keeps_count(self) ? NULL : tr_define_uncounted(self);
}

/* A function ends its dataset by failing with OUT_OF_RANGE, unless the dataset promises to keep the count. */
static tr_status *heed_end(const tr_cursor *self, tr_status *status) {
    if (!tr_is_failure(status) || status->code != TR_OUT_OF_RANGE) return status;
    if (keeps_count(self->dataset)) {
        status->code = TR_INVALID_ARGUMENT;
        return status;
    }
    tr_status_free(status);
    return TR_END;
}

static tr_status *map_next(tr_cursor *self, tr_tuple **out) {
    return heed_end(self, tr_next_mapped(self, NULL, out));
}

/* ---- Several calls at once ---- */

static int calls_setting(const tr_dataset *self) {
    return (int)tr_max(self->inputs->count - self->first_setting - 2, 0);
}

static int calls_at_once(const tr_dataset *self) {
    const int64_t asked = tr_setting(self, calls_setting(self));
    return asked == TR_AUTOTUNE ? TUNED_CALLS : (int)tr_min(asked, TR_MAX_PARALLEL_CALLS);
}

static tr_status *parallel_define(tr_dataset *self) {
    TR_TRY(tr_check_tunable(self, calls_setting(self), "num_parallel_calls"));
    self->placement = (tr_placement){.apart = true, .lookahead = calls_at_once(self)};
    return map_define(self);
}

/* `position` counts the calls that have been finished. */
typedef struct {
    tr_cursor cursor;
    tr_job **calls; /* a ring */
    int room;
    int64_t started;
    tr_status *after_calls; /* what the input said in place of an element: its end, or a failure */
} parallel_cursor;

static void parallel_open(tr_cursor *cursor) {
    parallel_cursor *self = (parallel_cursor *)cursor;
    self->room = calls_at_once(cursor->dataset);
    self->calls = tr_alloc_array((size_t)self->room, sizeof(tr_job *));
}

static tr_status *parallel_next(tr_cursor *cursor, tr_tuple **out) {
    parallel_cursor *self = (parallel_cursor *)cursor;
    while (!self->after_calls && self->started - cursor->position < self->room) {
        tr_tuple *element = NULL;
        tr_status *status = tr_next(cursor->input, &element);
        if (status == TR_LATER) break;
        self->after_calls = status;
        if (!status) self->calls[self->started++ % self->room] = tr_call_function(cursor, NULL, element);
    }
    if (self->started == cursor->position) {
        tr_status *status = self->after_calls;
        self->after_calls = NULL;
        return status ? status : TR_LATER;
    }
    tr_status *status = tr_job_finish(cursor, &self->calls[cursor->position % self->room], out);
    cursor->position += status != TR_LATER;
    return heed_end(cursor, status);
}

static void parallel_close(tr_cursor *cursor) {
    parallel_cursor *self = (parallel_cursor *)cursor;
    for (int i = 0; i < self->room; i++) tr_job_drop(cursor, self->calls[i]);
    free(self->calls);
    if (tr_is_failure(self->after_calls)) tr_status_free(self->after_calls);
}

/* ---- Cursors that hold a tuple across a call ---- */

typedef struct {
    tr_cursor cursor;
    tr_tuple *held; /* the element that a predicate is judging, or a function's state */
} holder;

static void replace_held(holder *self, tr_tuple *tuple) {
    tr_tuple_free(self->held);
    self->held = tuple;
}

static void holder_close(tr_cursor *cursor) {
    replace_held((holder *)cursor, NULL);
}

/* Gives the next element if the predicate holds for it, and else leaves *out alone. */
static tr_status *judge_next(tr_cursor *cursor, tr_tuple **out) {
    holder *self = (holder *)cursor;
    if (!cursor->job) {
        replace_held(self, NULL);
        TR_TRY(tr_next(cursor->input, &self->held));
        cursor->job = tr_call_function(cursor, NULL, tr_tuple_from(self->held->items, self->held->count));
    }
    tr_tuple *verdict = NULL;
    TR_TRY(tr_job_finish(cursor, &cursor->job, &verdict));
    const bool is_one_bool =
        verdict->count == 1 && verdict->items[0]->dtype == TR_BOOL && verdict->items[0]->count == 1;
    if (is_one_bool && tr_int_at(verdict->items[0], 0)) {
        *out = self->held;
        self->held = NULL;
    }
    tr_tuple_free(verdict);
    return is_one_bool
               ? NULL
               : tr_node_blame(cursor->dataset->node, tr_invalid("its predicate must return one bool"));
}

static tr_status *filter_next(tr_cursor *self, tr_tuple **out) {
    for (*out = NULL; !*out;) TR_TRY(judge_next(self, out));
    return NULL;
}

/* It judges one element at a time, but ahead of its consumer. */
static tr_status *parallel_filter_define(tr_dataset *self) {
    TR_TRY(parallel_define(self));
    return tr_define_uncounted(self);
}

static tr_status *take_while_next(tr_cursor *self, tr_tuple **out) {
    *out = NULL;
    TR_TRY(judge_next(self, out));
    return *out ? NULL : TR_END;
}

static void hold_first_state(tr_cursor *cursor) {
    ((holder *)cursor)->held =
        tr_tuple_from(cursor->dataset->inputs->items + 1, cursor->dataset->state_count);
}

/* The function returns the next state, and then the element. */
static tr_status *scan_next(tr_cursor *cursor, tr_tuple **out) {
    holder *self = (holder *)cursor;
    const tr_dataset *dataset = cursor->dataset;
    tr_tuple *results = NULL;
    TR_TRY(heed_end(cursor, tr_next_mapped(cursor, self->held, &results)));
    tr_status *status = NULL;
    if (results->count == dataset->state_count + dataset->width) {
        replace_held(self, tr_tuple_from(results->items, dataset->state_count));
        *out = tr_tuple_from(results->items + dataset->state_count, dataset->width);
    } else {
        status = tr_invalid("its function returns %d values, not the %d of a state and an element",
                            results->count, dataset->state_count + dataset->width);
    }
    tr_tuple_free(results);
    return tr_node_blame(dataset->node, status);
}

/* Its one element is the last state. */
static tr_status *reduce_next(tr_cursor *cursor, tr_tuple **out) {
    holder *self = (holder *)cursor;
    if (!self->held) return TR_END;
    tr_tuple *state = NULL;
    tr_status *status = NULL;
    while (!(status = tr_next_mapped(cursor, self->held, &state))) replace_held(self, state);
    if (status != TR_END) return status;
    *out = self->held;
    self->held = NULL;
    return NULL;
}

static const tr_dataset_kind map = {
    .has_source = true, .function = "f", .define = map_define, .next = map_next};
const tr_dataset_kind tr_parallel_map_kind = {.has_source = true,
                                              .function = "f",
                                              .define = parallel_define,
                                              .cursor_size = sizeof(parallel_cursor),
                                              .open = parallel_open,
                                              .next = parallel_next,
                                              .close = parallel_close};

#define HOLDER .has_source = true, .cursor_size = sizeof(holder), .close = holder_close

static const tr_dataset_kind filter = {HOLDER, .function = "predicate", .define = tr_define_uncounted,
                                       .next = filter_next};
static const tr_dataset_kind parallel_filter = {HOLDER, .function = "predicate",
                                                .define = parallel_filter_define, .next = filter_next};
static const tr_dataset_kind take_while = {HOLDER, .function = "predicate", .define = tr_define_uncounted,
                                           .next = take_while_next};
static const tr_dataset_kind scan = {HOLDER, .function = "f", .define = map_define, .open = hold_first_state,
                                     .next = scan_next};
static const tr_dataset_kind reduce = {HOLDER, .function = "f", .open = hold_first_state,
                                       .next = reduce_next};

#define INPUTS "input_dataset: variant; other_arguments: Targuments"
#define STATE_INPUTS "input_dataset: variant; initial_state: Tstate; other_arguments: Targuments"
#define CAPTURES "Targuments: list(type) >= 0; " TR_DATASET_ATTRS
#define MAP_ATTRS                                                                                            \
    "f: func; " CAPTURES "; use_inter_op_parallelism: bool = true; preserve_cardinality: bool = false"

static const tr_op ops[] = {
    {.name = "MapDataset",
     .inputs = INPUTS,
     .attrs = MAP_ATTRS "; force_synchronous: bool = false",
     TR_MAKES_DATASET(map)},
    {.name = "ParallelMapDataset",
     .inputs = INPUTS "; num_parallel_calls: int32",
     .attrs = MAP_ATTRS "; sloppy: bool = false",
     TR_MAKES_DATASET(tr_parallel_map_kind)},
    {.name = "ParallelMapDatasetV2",
     .inputs = INPUTS "; num_parallel_calls: int64",
     .attrs = MAP_ATTRS "; deterministic: string = 'default'; use_unbounded_threadpool: bool = false",
     TR_MAKES_DATASET(tr_parallel_map_kind)},
    {.name = "FilterDataset",
     .inputs = INPUTS,
     .attrs = "predicate: func; " CAPTURES,
     TR_MAKES_DATASET(filter)},
    {.name = "ParallelFilterDataset",
     .inputs = INPUTS "; num_parallel_calls: int64",
     .attrs = "predicate: func; deterministic: string = 'default'; " CAPTURES,
     TR_MAKES_DATASET(parallel_filter)},
    {.name = "TakeWhileDataset",
     .inputs = INPUTS,
     .attrs = "predicate: func; " CAPTURES,
     TR_MAKES_DATASET(take_while)},
    {.name = "ScanDataset",
     .inputs = STATE_INPUTS,
     .attrs = "f: func; Tstate: list(type) >= 1; " CAPTURES
              "; preserve_cardinality: bool = false; use_default_device: bool = true",
     TR_MAKES_DATASET(scan)},
    {.name = "ReduceDataset",
     .inputs = STATE_INPUTS,
     .attrs = "f: func; Tstate: list(type) >= 1; " CAPTURES "; use_inter_op_parallelism: bool = true",
     TR_GIVES_ELEMENT,
     .run = tr_run_first_element,
     .detail = &reduce},
};
TR_REGISTER_OPS(ops);
