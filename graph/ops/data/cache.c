/* A dataset that remembers the first whole pass through its source. */
#include "graph/ops/data/cursor.h"

/* A dataset's state. */
typedef struct {
    tr_object object;
    tr_tensor *contents; /* a listed dataset, or NULL */
} memory;

static void clear_memory(tr_object *object) {
    tr_tensor_release(((memory *)object)->contents);
}

static const tr_class memory_class = {"cache", sizeof(memory), clear_memory};

typedef struct {
    tr_cursor cursor;
    tr_tuples seen;
    bool has_looked, is_recording;
} cacher;

/* On the device. It stores its input, or without one outputs what is stored. */
static tr_status *visit_memory(tr_call *call) {
    memory *self = (memory *)((const tr_dataset *)call->carry)->state;
    if (call->input_count && !self->contents) self->contents = tr_tensor_retain(call->in[0]);
    if (!call->input_count && self->contents) call->out[0] = tr_tensor_retain(self->contents);
    return NULL;
}

static tr_status *look_in_memory(cacher *self) {
    tr_cursor *cursor = &self->cursor;
    if (!cursor->job)
        cursor->job = cursor->driver->calls->visit(cursor->driver, cursor->dataset, visit_memory, NULL);
    tr_tuple *found = NULL;
    TR_TRY(tr_job_finish(cursor, &cursor->job, &found));
    self->is_recording = !found->items[0];
    if (!self->is_recording) tr_reopen_input(cursor, (const tr_dataset *)tr_object_at(found->items[0], 0));
    tr_tuple_free(found);
    return NULL;
}

/* It need not wait: whoever looks later reaches the device later. */
static tr_status *store_in_memory(cacher *self) {
    tr_cursor *cursor = &self->cursor;
    const tr_dataset *source = cursor->dataset->source;
    tr_tensor *contents = NULL;
    TR_TRY(tr_listed_dataset(source, 0, source->width, &self->seen, &contents));
    tr_job_drop(cursor,
                cursor->driver->calls->visit(cursor->driver, cursor->dataset, visit_memory, contents));
    tr_tensor_release(contents);
    return NULL;
}

static tr_status *cache_next(tr_cursor *cursor, tr_tuple **out) {
    cacher *self = (cacher *)cursor;
    if (!self->has_looked) TR_TRY(look_in_memory(self));
    self->has_looked = true;
    tr_tuple *element = NULL;
    tr_status *outcome = tr_next(cursor->input, &element);
    if (outcome && outcome != TR_END) return outcome;
    tr_status *status = NULL;
    if (self->is_recording && element)
        status = tr_tuples_push(&self->seen, tr_tuple_from(element->items, element->count));
    if (self->is_recording && !status && (!element || self->seen.count == cursor->dataset->cardinality)) {
        self->is_recording = false;
        status = store_in_memory(self);
    }
    if (status) self->is_recording = false;
    return tr_tuple_give(status ? status : outcome, element, out);
}

static void cache_close(tr_cursor *cursor) {
    tr_tuples_free(&((cacher *)cursor)->seen);
}

static tr_status *cache_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, 0, "filename"));
    if (tr_string_at(tr_setting_tensor(self, 0), 0).size)
        return tr_error(TR_UNIMPLEMENTED,
                        "a dataset can be cached only in memory, so its filename must be empty");
    self->state = tr_object_new(&memory_class);
    return NULL;
}

static const tr_dataset_kind cache = {.has_source = true,
                                      .define = cache_define,
                                      .cursor_size = sizeof(cacher),
                                      .next = cache_next,
                                      .close = cache_close};

#define INPUTS "input_dataset: variant; filename: string"

static const tr_op ops[] = {
    {.name = "CacheDataset", .inputs = INPUTS, .attrs = TR_DATASET_ATTRS, TR_MAKES_DATASET(cache)},
    {.name = "CacheDatasetV2",
     .inputs = INPUTS "; cache: resource",
     .attrs = TR_DATASET_ATTRS,
     TR_MAKES_DATASET(cache)},
};
TR_REGISTER_OPS(ops);
