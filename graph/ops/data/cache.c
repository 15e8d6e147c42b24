/* A dataset that remembers the first whole pass through its source, in memory or in a checkpoint. */
#include "graph/ops/data/anonymous.h"
#include "graph/ops/data/cursor.h"
#include "proto/checkpoint.h"
#include "proto/file.h"
#include "proto/input_log.h"

/* Two stages keep the contents, a listed dataset. Each stores its input, or without one outputs what is
 * stored, if anything is. */

/* ---- In memory: the dataset's state ---- */

typedef struct {
    tr_object object;
    tr_tensor *contents;
} memory;

static void clear_memory(tr_object *object) {
    tr_tensor_release(((memory *)object)->contents);
}

static const tr_class memory_class = {"cache", sizeof(memory), clear_memory};

static tr_status *visit_memory(tr_call *call) {
    memory *self = (memory *)((const tr_dataset *)call->carry)->state;
    if (call->input_count && !self->contents) self->contents = tr_tensor_retain(call->in[0]);
    if (!call->input_count && self->contents) call->out[0] = tr_tensor_retain(self->contents);
    return NULL;
}

/* ---- In a file, laid out as TensorFlow's ---- */

static tr_bytes filename_of(const tr_dataset *self) {
    return tr_string_at(tr_setting_tensor(self, 0), 0);
}

static tr_bytes key_of(int64_t element, int component, int width, tr_arena *arena) {
    const int digits = snprintf(NULL, 0, "%d", width - 1);
    return tr_bytes_of(tr_arena_format(arena, "%7" PRId64 "_%*d", element, digits, component));
}

static tr_status *write_file(tr_call *call, const char *prefix, int width, tr_arena *arena) {
    const tr_tuples *elements = tr_listed_elements(call->in[0]);
    if (elements->count > INT32_MAX / width)
        return tr_invalid("'%s' would hold over %d tensors", prefix, INT32_MAX);
    const int count = (int)elements->count * width;
    tr_saved_tensor *saved = NULL;
    TR_TRY(tr_scratch(call, count, sizeof *saved, &saved));
    for (int i = 0; i < count; i++)
        saved[i] = (tr_saved_tensor){key_of(i / width, i % width, width, arena), tr_bytes_of(""),
                                     (*tr_tuples_at(elements, i / width))->items[i % width]};
    return tr_is_replay() ? tr_recall_outcome() : tr_note_outcome(tr_checkpoint_write(prefix, saved, count));
}

static tr_status *read_tensor(tr_checkpoint *file, tr_bytes key, tr_dtype dtype, tr_tensor **out) {
    if (tr_is_replay()) return tr_recall_tensors(out, 1);
    return tr_note_tensors(tr_checkpoint_read(file, key, tr_bytes_of(""), dtype, out), out, 1);
}

/* TR_END after the last. */
static tr_status *read_element(tr_checkpoint *file, const tr_dataset *source, tr_tuples *elements,
                               tr_arena *arena) {
    tr_tuple *element = tr_tuple_new(source->width);
    tr_status *status = NULL;
    for (int i = 0; i < element->count && !status; i++)
        status = read_tensor(file, key_of(elements->count, i, source->width, arena), source->types[i],
                             &element->items[i]);
    if (!status) return tr_tuples_push(elements, element);
    const bool is_absent = status->code == TR_NOT_FOUND && !element->items[0];
    tr_tuple_free(element);
    if (is_absent) tr_status_free(status);
    return is_absent ? TR_END : status;
}

/* A replay gets no file, though one may have existed. */
static tr_status *open_file(const char *prefix, tr_arena *arena, bool *exists, tr_checkpoint **out) {
    size_t size = 0;
    char mark = 1; /* is noted if it exists */
    if (tr_is_replay()) {
        TR_TRY(tr_recall_into(&mark, 1, &size));
        *exists = size;
        return NULL;
    }
    *exists = tr_path_exists(tr_arena_format(arena, "%s.index", prefix));
    return tr_note_bytes(*exists ? tr_checkpoint_open(prefix, out) : NULL, (tr_bytes){&mark, *exists});
}

static tr_status *read_file(tr_call *call, const char *prefix, const tr_dataset *source, tr_arena *arena) {
    bool exists = false;
    tr_checkpoint *file = NULL;
    TR_TRY(open_file(prefix, arena, &exists, &file));
    if (!exists) return NULL;
    tr_tuples elements = {0};
    tr_status *status = NULL;
    while (!status) status = read_element(file, source, &elements, arena);
    if (status == TR_END) status = tr_listed_dataset(source, 0, source->width, &elements, &call->out[0]);
    tr_tuples_free(&elements);
    if (file) tr_checkpoint_close(file);
    return status;
}

static tr_status *visit_file(tr_call *call) {
    const tr_dataset *dataset = (const tr_dataset *)call->carry;
    tr_arena arena = {0};
    const char *prefix = NULL;
    tr_status *status = tr_path_from(filename_of(dataset), &arena, &prefix);
    if (!status)
        status = call->input_count ? write_file(call, prefix, dataset->source->width, &arena)
                                   : read_file(call, prefix, dataset->source, &arena);
    tr_arena_free(&arena);
    return status;
}

/* ---- The cursor ---- */

typedef struct {
    tr_cursor cursor;
    enum {
        LOOKING,
        RECORDING,
        STORING,
        PASSING, /* on the elements of the contents, or what is left of the source's */
    } phase;
    tr_tuples seen;
    tr_tuple *last; /* the element that completed the contents, while those are stored */
} cacher;

static void visit(tr_cursor *self, tr_tensor *contents) {
    const bool on_files = filename_of(self->dataset).size > 0;
    self->job = self->driver->calls->visit(self->driver, self->dataset, on_files ? TR_ON_FILES : TR_ON_DEVICE,
                                           on_files ? visit_file : visit_memory, contents);
}

static tr_status *look(cacher *self) {
    tr_cursor *cursor = &self->cursor;
    if (!cursor->job) visit(cursor, NULL);
    tr_tuple *found = NULL;
    TR_TRY(tr_job_finish(cursor, &cursor->job, &found));
    self->phase = found->items[0] ? PASSING : RECORDING;
    if (found->items[0]) tr_reopen_input(cursor, (const tr_dataset *)tr_object_at(found->items[0], 0));
    tr_tuple_free(found);
    return NULL;
}

/* Gives the next element, or else begins to store. A known count is enough: nobody need ask for the end. */
static tr_status *record(cacher *self, tr_tuple **out) {
    tr_cursor *cursor = &self->cursor;
    const tr_dataset *source = cursor->dataset->source;
    tr_tuple *element = NULL;
    tr_status *status = tr_next(cursor->input, &element);
    if (status && status != TR_END) return status;
    status = element ? tr_tuples_push(&self->seen, tr_tuple_from(element->items, element->count)) : NULL;
    if (!status && element && self->seen.count != source->cardinality)
        return tr_tuple_give(NULL, element, out);
    tr_tensor *contents = NULL;
    if (!status) status = tr_listed_dataset(source, 0, source->width, &self->seen, &contents);
    if (!status) visit(cursor, contents);
    tr_tensor_release(contents);
    self->phase = status ? PASSING : STORING;
    return tr_tuple_give(status, element, &self->last);
}

static tr_status *finish_storing(cacher *self, tr_tuple **out) {
    tr_tuple *nothing = NULL;
    tr_status *status = tr_job_finish(&self->cursor, &self->cursor.job, &nothing);
    if (status == TR_LATER) return status;
    tr_tuple *last = self->last;
    tr_tuple_free(nothing);
    self->last = NULL;
    self->phase = PASSING;
    return tr_tuple_give(status || last ? status : TR_END, last, out);
}

static tr_status *cache_next(tr_cursor *cursor, tr_tuple **out) {
    cacher *self = (cacher *)cursor;
    if (self->phase == LOOKING) TR_TRY(look(self));
    if (self->phase == PASSING) return tr_next(cursor->input, out);
    if (self->phase == RECORDING) TR_TRY(record(self, out));
    return self->phase == STORING ? finish_storing(self, out) : NULL;
}

static void cache_close(tr_cursor *cursor) {
    cacher *self = (cacher *)cursor;
    tr_tuples_free(&self->seen);
    tr_tuple_free(self->last);
}

static tr_status *cache_define(tr_dataset *self) {
    if (!tr_adopt_anonymous(self, &memory_class)) self->state = tr_object_new(&memory_class);
    return tr_check_scalar_setting(self, 0, "filename");
}

static const tr_dataset_kind cache = {.has_source = true,
                                      .define = cache_define,
                                      .cursor_size = sizeof(cacher),
                                      .next = cache_next,
                                      .close = cache_close};

static tr_status *memory_run(tr_call *call) {
    return tr_output_anonymous(call, tr_object_new(&memory_class));
}

#define INPUTS "input_dataset: variant; filename: string"

static const tr_op ops[] = {
    {.name = "CacheDataset", .inputs = INPUTS, .attrs = TR_DATASET_ATTRS, TR_MAKES_DATASET(cache)},
    {.name = "CacheDatasetV2",
     .inputs = INPUTS "; cache: resource",
     .attrs = TR_DATASET_ATTRS,
     TR_MAKES_DATASET(cache)},
    {.name = "AnonymousMemoryCache", TR_MAKES_ANONYMOUS(memory_run)},
    {.name = "DeleteMemoryCache", TR_DELETES_ANONYMOUS},
};
TR_REGISTER_OPS(ops);
