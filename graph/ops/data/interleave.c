/* Datasets of the elements of the datasets that a function makes. A flat map has a cycle of one. */
#include "graph/ops/data/cursor.h"

enum {
    CYCLE_LENGTH,
    BLOCK_LENGTH
};

enum {
    /* Where the graph leaves it to us. It decides the order, so it does not follow the machine. */
    TUNED_CYCLE_LENGTH = 2,
    LEAST_LOOKAHEAD = 16,
    MOST_LOOKAHEAD = 256,
};

typedef struct {
    bool is_occupied;
    tr_job *job; /* makes its dataset */
    tr_cursor *cursor;
    tr_status *failure; /* came in place of a dataset, and waits for its turn */
} slot;

/* `position` counts the elements of the current block. */
typedef struct {
    tr_cursor cursor;
    slot *slots;
    int length, at, occupied;
    int64_t block_length;
    tr_placement inner; /* of the cursors in the slots */
    bool has_unopened;  /* some slot may still have a job */
} cycle;

static tr_status *interleave_define(tr_dataset *self) {
    TR_TRY(tr_check_tunable(self, CYCLE_LENGTH, "cycle_length"));
    TR_TRY(tr_check_setting(self, BLOCK_LENGTH, "block_length", 1));
    if (tr_setting(self, CYCLE_LENGTH) > TR_MAX_INTERLEAVED)
        return tr_invalid("cycle_length is past the limit of %d", TR_MAX_INTERLEAVED);
    return tr_define_uncounted(self);
}

static int64_t lookahead_of(const tr_dataset *self) {
    return tr_max(LEAST_LOOKAHEAD, tr_min(tr_setting(self, BLOCK_LENGTH), MOST_LOOKAHEAD));
}

static tr_status *ahead_define(tr_dataset *self) {
    TR_TRY(interleave_define(self));
    self->placement = (tr_placement){.apart = true, .lookahead = lookahead_of(self)};
    return NULL;
}

static tr_status *parallel_define(tr_dataset *self) {
    TR_TRY(ahead_define(self));
    if (self->source->cardinality == TR_ENDLESS) self->cardinality = TR_ENDLESS;
    return tr_check_tunable(self, self->inputs->count - self->first_setting - 1, "num_parallel_calls");
}

static void cycle_open(tr_cursor *cursor) {
    cycle *self = (cycle *)cursor;
    const tr_dataset *dataset = cursor->dataset;
    const int64_t length = tr_setting(dataset, CYCLE_LENGTH);
    self->length = length == TR_AUTOTUNE ? TUNED_CYCLE_LENGTH : (int)tr_max(length, 1);
    self->block_length = tr_setting(dataset, BLOCK_LENGTH);
    self->slots = tr_alloc_array((size_t)self->length, sizeof(slot));
    self->inner = dataset->placement;
    self->inner.starts_early = true;
}

/* As in TensorFlow, a parallel cycle takes a failure of its input for a dataset with that one element. */
static tr_status *occupy(cycle *self, slot *vacant) {
    tr_tuple *element = NULL;
    tr_status *status = tr_next(self->cursor.input, &element);
    if (status && !(self->inner.apart && tr_is_failure(status))) return status;
    *vacant =
        (slot){true, element ? tr_call_function(&self->cursor, NULL, element) : NULL, .failure = status};
    self->occupied++;
    self->has_unopened = true;
    return NULL;
}

/* False if its function has not returned yet. */
static bool open_slot(cycle *self, slot *each) {
    if (!each->job) return true;
    tr_tuple *results = NULL;
    tr_status *status = tr_job_finish(&self->cursor, &each->job, &results);
    if (status == TR_LATER) return false;
    const tr_placement *placement = self->inner.apart ? &self->inner : NULL;
    each->failure = status ? status : tr_open_result(&self->cursor, results, placement, &each->cursor);
    return true;
}

/* Fills the slots in the order that their turns will come, so that the elements' order is as without it. */
static void work_ahead(cycle *self) {
    for (int i = 0; i < self->length && self->occupied < self->length; i++) {
        slot *each = &self->slots[(self->at + i) % self->length];
        if (!each->is_occupied && occupy(self, each)) break;
    }
    if (!self->has_unopened) return;
    self->has_unopened = false;
    for (int i = 0; i < self->length; i++) self->has_unopened |= !open_slot(self, &self->slots[i]);
}

static void advance(cycle *self) {
    self->at = (self->at + 1) % self->length;
    self->cursor.position = 0;
}

/* TR_END if the slot has nothing for this turn. */
static tr_status *next_of_slot(cycle *self, slot *current, tr_tuple **out) {
    if (!current->is_occupied) TR_TRY(occupy(self, current));
    if (!open_slot(self, current)) return TR_LATER;
    tr_status *status = current->failure;
    if (!status) status = current->cursor ? tr_next(current->cursor, out) : TR_END;
    if (status == TR_END || (current->failure && !self->inner.apart)) {
        tr_cursor_close(&current->cursor);
        current->is_occupied = false;
        self->occupied--;
    }
    current->failure = NULL;
    return status;
}

static tr_status *cycle_next(tr_cursor *cursor, tr_tuple **out) {
    cycle *self = (cycle *)cursor;
    for (; self->occupied || !cursor->input->ended; advance(self)) {
        if (self->inner.apart) work_ahead(self);
        tr_status *status = next_of_slot(self, &self->slots[self->at], out);
        if (status == TR_END) continue;
        const bool counts = !status || (self->inner.apart && status != TR_LATER);
        if (counts && ++cursor->position == self->block_length) advance(self);
        return status;
    }
    return TR_END;
}

static void cycle_close(tr_cursor *cursor) {
    cycle *self = (cycle *)cursor;
    for (int i = 0; i < self->length; i++) {
        tr_job_drop(cursor, self->slots[i].job);
        tr_cursor_close(&self->slots[i].cursor);
        tr_status_free(self->slots[i].failure);
    }
    free(self->slots);
}

#define CYCLE                                                                                                \
    .has_source = true, .function = "f", .cursor_size = sizeof(cycle), .open = cycle_open,                   \
    .next = cycle_next, .close = cycle_close

static const tr_dataset_kind sequential = {CYCLE, .define = interleave_define};
static const tr_dataset_kind ahead = {CYCLE, .define = ahead_define};
static const tr_dataset_kind parallel = {CYCLE, .define = parallel_define};

#define INPUTS "input_dataset: variant; other_arguments: Targuments; cycle_length: int64; block_length: int64"
#define BUFFERS "buffer_output_elements: int64; prefetch_input_elements: int64"
#define ATTRS "f: func; Targuments: list(type) >= 0; " TR_DATASET_ATTRS

static const tr_op ops[] = {
    {.name = "FlatMapDataset",
     .inputs = "input_dataset: variant; other_arguments: Targuments",
     .attrs = ATTRS,
     TR_MAKES_DATASET(sequential)},
    {.name = "InterleaveDataset", .inputs = INPUTS, .attrs = ATTRS, TR_MAKES_DATASET(sequential)},
    {.name = "ParallelInterleaveDataset",
     .inputs = INPUTS "; sloppy: bool; " BUFFERS,
     .attrs = ATTRS,
     TR_MAKES_DATASET(ahead)},
    {.name = "LegacyParallelInterleaveDatasetV2",
     .inputs = INPUTS "; " BUFFERS,
     .attrs = ATTRS "; deterministic: string = 'default'",
     TR_MAKES_DATASET(ahead)},
    {.name = "ParallelInterleaveDatasetV2",
     .inputs = INPUTS "; num_parallel_calls: int64",
     .attrs = ATTRS "; sloppy: bool = false",
     TR_MAKES_DATASET(parallel)},
    {.name = "ParallelInterleaveDatasetV3",
     .inputs = INPUTS "; num_parallel_calls: int64",
     .attrs = ATTRS "; deterministic: string = 'default'",
     TR_MAKES_DATASET(parallel)},
    {.name = "ParallelInterleaveDatasetV4",
     .inputs = INPUTS "; " BUFFERS "; num_parallel_calls: int64",
     .attrs = ATTRS "; deterministic: string = 'default'",
     TR_MAKES_DATASET(parallel)},
};
TR_REGISTER_OPS(ops);
