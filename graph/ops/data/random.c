/* Shuffles, samples and random numbers, as TensorFlow gives them for the same seeds. */
#include "graph/ops/data/anonymous.h"
#include "graph/ops/data/cursor.h"
#include "graph/ops/random/philox.h"

/* Where passes through a dataset get their seeds: its state, which may be a resource too. */
typedef struct {
    tr_object object;
    bool varies; /* from pass to pass */
    bool has_begun;
    int64_t seed, seed2;
    tr_philox stream;
} seed_source;

static const tr_class seed_source_class = {"seed generator", sizeof(seed_source)};

static tr_status *new_source(const tr_tensor *seed, const tr_tensor *seed2, bool varies, tr_object **out) {
    TR_TRY(tr_expect_rank(&seed->shape, 0, "seed"));
    TR_TRY(tr_expect_rank(&seed2->shape, 0, "seed2"));
    seed_source *self = tr_object_new(&seed_source_class);
    self->varies = varies;
    self->seed = tr_int_at(seed, 0);
    self->seed2 = tr_int_at(seed2, 0);
    *out = &self->object;
    return NULL;
}

/* From the generator that the last input holds, if it does, and else from two settings in a row. */
static tr_status *define_seeds(tr_dataset *self, int setting, bool varies) {
    if (tr_adopt_anonymous(self, &seed_source_class)) return NULL;
    if (!tr_setting_tensor(self, setting + 1))
        return tr_error(TR_NOT_FOUND, "its handle holds no seed generator");
    return new_source(tr_setting_tensor(self, setting), tr_setting_tensor(self, setting + 1), varies,
                      &self->state);
}

/* On the device. */
static tr_status *draw_seeds(tr_call *call) {
    const tr_dataset *dataset = (const tr_dataset *)call->carry;
    seed_source *source = (seed_source *)dataset->state;
    if (!source->has_begun) {
        source->has_begun = true;
        tr_choose_seeds(call->resources, &source->seed, &source->seed2);
        source->stream = tr_philox_seeded(source->seed, source->seed2);
    }
    int64_t seeds[] = {source->seed, source->seed2};
    if (source->varies)
        for (int i = 0; i < 2; i++) seeds[i] = tr_philox_word(&source->stream);
    return tr_tensor_from(TR_INT64, &TR_SHAPE(2), seeds, &call->out[0]);
}

/* The cursor's stream is ready once it has no job. */
typedef struct {
    tr_cursor cursor;
    tr_philox stream;
} drawer;

static void ask_for_seeds(tr_cursor *self) {
    self->job = self->driver->calls->visit(self->driver, self->dataset, TR_ON_DEVICE, draw_seeds, NULL);
}

static tr_status *await_seeds(drawer *self) {
    tr_tuple *seeds = NULL;
    if (!self->cursor.job) return NULL;
    TR_TRY(tr_job_finish(&self->cursor, &self->cursor.job, &seeds));
    self->stream = tr_philox_seeded(tr_int_at(seeds->items[0], 0), tr_int_at(seeds->items[0], 1));
    tr_tuple_free(seeds);
    return NULL;
}

/* ---- Numbers and samples ---- */

static tr_status *numbers_define(tr_dataset *self) {
    self->cardinality = TR_ENDLESS;
    return define_seeds(self, 0, tr_attr_bool(self->node, "rerandomize_each_iteration"));
}

static tr_status *numbers_next(tr_cursor *cursor, tr_tuple **out) {
    drawer *self = (drawer *)cursor;
    TR_TRY(await_seeds(self));
    *out = tr_tuple_of(tr_scalar_int(TR_INT64, tr_philox_word(&self->stream)));
    return NULL;
}

static tr_status *sample_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, 0, "rate"));
    self->cardinality = TR_UNCOUNTED;
    return define_seeds(self, 1, false);
}

static tr_status *sample_next(tr_cursor *cursor, tr_tuple **out) {
    drawer *self = (drawer *)cursor;
    const double rate = tr_double_at(tr_setting_tensor(cursor->dataset, 0), 0);
    TR_TRY(await_seeds(self));
    for (tr_tuple *element = NULL;; tr_tuple_free(element)) {
        TR_TRY(tr_next(cursor->input, &element));
        if (tr_unit_float(tr_philox_word(&self->stream)) < rate) return tr_tuple_give(NULL, element, out);
    }
}

/* ---- Shuffles ---- */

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

static int64_t epochs_of(const tr_dataset *self) {
    return self->node->op->variant == REPEATS ? tr_setting(self, EPOCHS) : 1;
}

static tr_status *shuffle_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, BUFFER_SIZE, "buffer_size"));
    /* Given as the cardinality of a dataset that has none, it stands for all the elements. */
    if (tr_setting(self, BUFFER_SIZE) != TR_UNCOUNTED)
        TR_TRY(tr_check_setting(self, BUFFER_SIZE, "buffer_size", 1));
    if (self->node->op->variant == REPEATS) TR_TRY(tr_check_tunable(self, EPOCHS, "count"));
    self->cardinality = tr_repeated_count(self->cardinality, epochs_of(self));
    return define_seeds(self, SEED, tr_attr_bool(self->node, "reshuffle_each_iteration"));
}

/* `position` counts the epochs that have ended. */
typedef struct {
    drawer drawer;
    tr_tuples buffer;
    bool epoch_has_elements;
} shuffler;

static tr_status *next_of_epoch(shuffler *self, tr_tuple **out) {
    tr_cursor *cursor = &self->drawer.cursor;
    TR_TRY(await_seeds(&self->drawer));
    while (self->buffer.count != tr_setting(cursor->dataset, BUFFER_SIZE)) {
        tr_tuple *element = NULL;
        tr_status *status = tr_next(cursor->input, &element);
        if (status == TR_END) break;
        TR_TRY(status ? status : tr_tuples_push(&self->buffer, element));
    }
    if (!self->buffer.count) return TR_END;
    tr_tuple **chosen =
        tr_tuples_at(&self->buffer, tr_philox_word(&self->drawer.stream) % self->buffer.count);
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

static const tr_dataset_kind numbers = {
    .define = numbers_define, .cursor_size = sizeof(drawer), .open = ask_for_seeds, .next = numbers_next};
static const tr_dataset_kind sample = {.has_source = true,
                                       .define = sample_define,
                                       .cursor_size = sizeof(drawer),
                                       .open = ask_for_seeds,
                                       .next = sample_next};

/* ---- Generators ---- */

static tr_status *generator_run(tr_call *call) {
    tr_object *source = NULL;
    if (call->input_count > 2) TR_TRY(tr_expect_rank(&call->in[2]->shape, 0, "reshuffle"));
    TR_TRY(
        new_source(call->in[0], call->in[1], call->input_count == 2 || tr_int_at(call->in[2], 0), &source));
    return tr_output_anonymous(call, source);
}

/* A handle that names nothing, so that a dataset keeps its own seeds or cache. */
static tr_status *dummy_run(tr_call *call) {
    call->out[0] = tr_handle_new(call->node->placed, "", "");
    return NULL;
}

#define SEEDS "seed: int64; seed2: int64"
#define INPUTS "input_dataset: variant; buffer_size: int64; " SEEDS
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
    {.name = "ShuffleDatasetV2",
     .inputs = "input_dataset: variant; buffer_size: int64; seed_generator: resource",
     .attrs = TR_DATASET_ATTRS,
     TR_MAKES_DATASET(shuffle)},
    {.name = "RandomDataset", .inputs = SEEDS, .attrs = TR_DATASET_ATTRS, TR_MAKES_DATASET(numbers)},
    {.name = "RandomDatasetV2",
     .inputs = SEEDS "; seed_generator: resource",
     .attrs = "rerandomize_each_iteration: bool = false; " TR_DATASET_ATTRS,
     TR_MAKES_DATASET(numbers)},
    {.name = "SamplingDataset",
     .inputs = "input_dataset: variant; rate: float; " SEEDS,
     .attrs = TR_ELEMENT_ATTRS,
     TR_MAKES_DATASET(sample)},
    {.name = "AnonymousSeedGenerator",
     .inputs = SEEDS "; reshuffle: bool",
     TR_MAKES_ANONYMOUS(generator_run)},
    {.name = "AnonymousRandomSeedGenerator", .inputs = SEEDS, TR_MAKES_ANONYMOUS(generator_run)},
    {.name = "DeleteSeedGenerator", TR_DELETES_ANONYMOUS},
    {.name = "DeleteRandomSeedGenerator", TR_DELETES_ANONYMOUS},
    {.name = "DummySeedGenerator", DUMMY},
    {.name = "DummyMemoryCache", DUMMY},
};
TR_REGISTER_OPS(ops);
