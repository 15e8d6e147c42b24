/* Shuffles, in TensorFlow's order for the same seeds. */
#include "graph/ops/data/cursor.h"
#include "graph/ops/random/philox.h"

enum {
    BUFFER_SIZE,
    SEED,
    SEED2,
    EPOCHS /* only for an op that REPEATS */
};

/* An op's `variant`. */
enum {
    ONE_EPOCH,
    REPEATS
};

/* A dataset's state: where its epochs get their seeds. */
typedef struct {
    tr_object object;
    bool has_begun;
    int64_t seed, seed2;
    tr_philox stream;
} seed_source;

static const tr_class seed_source_class = {"seed source", sizeof(seed_source)};

static int64_t epochs_of(const tr_dataset *self) {
    return self->node->op->variant == REPEATS ? tr_setting(self, EPOCHS) : 1;
}

static tr_status *shuffle_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, BUFFER_SIZE, "buffer_size"));
    /* Given as the cardinality of a dataset that has none, it stands for all the elements. */
    if (tr_setting(self, BUFFER_SIZE) != TR_UNCOUNTED)
        TR_TRY(tr_check_setting(self, BUFFER_SIZE, "buffer_size", 1));
    TR_TRY(tr_check_scalar_setting(self, SEED, "seed"));
    TR_TRY(tr_check_scalar_setting(self, SEED2, "seed2"));
    if (self->node->op->variant == REPEATS) TR_TRY(tr_check_tunable(self, EPOCHS, "count"));
    self->cardinality = tr_repeated_count(self->cardinality, epochs_of(self));
    self->state = tr_object_new(&seed_source_class);
    return NULL;
}

/* On the device. */
static tr_status *draw_seeds(tr_call *call) {
    const tr_dataset *dataset = (const tr_dataset *)call->carry;
    seed_source *source = (seed_source *)dataset->state;
    if (!source->has_begun) {
        source->has_begun = true;
        source->seed = tr_setting(dataset, SEED);
        source->seed2 = tr_setting(dataset, SEED2);
        tr_choose_seeds(call->resources, &source->seed, &source->seed2);
        source->stream = tr_philox_seeded(source->seed, source->seed2);
    }
    int64_t seeds[] = {source->seed, source->seed2};
    if (tr_attr_bool(dataset->node, "reshuffle_each_iteration"))
        for (int i = 0; i < 2; i++) seeds[i] = tr_philox_word(&source->stream);
    return tr_tensor_from(TR_INT64, &TR_SHAPE(2), seeds, &call->out[0]);
}

/* `position` counts the epochs that have ended. */
typedef struct {
    tr_cursor cursor;
    tr_philox stream;
    tr_tuples buffer;
    bool epoch_has_elements;
} shuffler;

static void ask_for_seeds(tr_cursor *self) {
    self->job = self->driver->calls->visit(self->driver, self->dataset, TR_ON_DEVICE, draw_seeds, NULL);
}

static tr_status *take_seeds(shuffler *self) {
    tr_tuple *seeds = NULL;
    TR_TRY(tr_job_finish(&self->cursor, &self->cursor.job, &seeds));
    self->stream = tr_philox_seeded(tr_int_at(seeds->items[0], 0), tr_int_at(seeds->items[0], 1));
    tr_tuple_free(seeds);
    return NULL;
}

static tr_status *next_of_epoch(shuffler *self, tr_tuple **out) {
    tr_cursor *cursor = &self->cursor;
    if (cursor->job) TR_TRY(take_seeds(self));
    while (self->buffer.count != tr_setting(cursor->dataset, BUFFER_SIZE)) {
        tr_tuple *element = NULL;
        tr_status *status = tr_next(cursor->input, &element);
        if (status == TR_END) break;
        TR_TRY(status ? status : tr_tuples_push(&self->buffer, element));
    }
    if (!self->buffer.count) return TR_END;
    tr_tuple **chosen = tr_tuples_at(&self->buffer, tr_philox_word(&self->stream) % self->buffer.count);
    *out = *chosen;
    *chosen = tr_tuples_pop(&self->buffer);
    self->epoch_has_elements = true;
    return NULL;
}

static tr_status *shuffle_next(tr_cursor *cursor, tr_tuple **out) {
    shuffler *self = (shuffler *)cursor;
    tr_status *status = NULL;
    while ((status = next_of_epoch(self, out)) == TR_END && self->epoch_has_elements &&
           ++cursor->position != epochs_of(cursor->dataset)) {
        self->epoch_has_elements = false;
        tr_reopen_input(cursor, cursor->dataset->source);
        ask_for_seeds(cursor);
    }
    return status;
}

static void shuffle_close(tr_cursor *cursor) {
    tr_tuples_free(&((shuffler *)cursor)->buffer);
}

static const tr_dataset_kind shuffle = {.has_source = true,
                                        .define = shuffle_define,
                                        .cursor_size = sizeof(shuffler),
                                        .open = ask_for_seeds,
                                        .next = shuffle_next,
                                        .close = shuffle_close};

/* Datasets keep their own seeds and caches, so the handle that some versions take names nothing. */
static tr_status *dummy_run(tr_call *call) {
    call->out[0] = tr_handle_new(call->node->placed, "", "");
    return NULL;
}

#define INPUTS "input_dataset: variant; buffer_size: int64; seed: int64; seed2: int64"
#define SHUFFLES                                                                                             \
    .attrs = TR_DATASET_ATTRS "; reshuffle_each_iteration: bool = true", TR_MAKES_DATASET(shuffle)
#define DUMMY                                                                                                \
    .outputs = "handle: resource", .flags = TR_OP_STATEFUL | TR_OP_CHECKS_ITSELF,                            \
    .shape = tr_shape_of_scalars, .run = dummy_run

static const tr_op ops[] = {
    {.name = "ShuffleDataset", .inputs = INPUTS, SHUFFLES},
    {.name = "ShuffleDatasetV3", .inputs = INPUTS "; seed_generator: resource", SHUFFLES},
    {.name = "ShuffleAndRepeatDataset", .inputs = INPUTS "; count: int64", SHUFFLES, .variant = REPEATS},
    {.name = "ShuffleAndRepeatDatasetV2",
     .inputs = INPUTS "; count: int64; seed_generator: resource",
     SHUFFLES,
     .variant = REPEATS},
    {.name = "DummySeedGenerator", DUMMY},
    {.name = "DummyMemoryCache", DUMMY},
};
TR_REGISTER_OPS(ops);
