#include "graph/ops/data/cursor.h"

tr_status tr_signals[2];

tr_cursor *tr_cursor_new(const tr_dataset_kind *kind, tr_driver *driver, const tr_dataset *dataset,
                         int depth) {
    tr_cursor *self = tr_alloc(kind->cursor_size ? kind->cursor_size : sizeof *self);
    *self = (tr_cursor){kind, tr_object_retain(dataset), driver, depth};
    return self;
}

tr_cursor *tr_cursor_open_here(tr_driver *driver, const tr_dataset *dataset, int depth) {
    tr_cursor *self = tr_cursor_new(dataset->kind, driver, dataset, depth);
    if (dataset->source) tr_reopen_input(self, dataset->source);
    if (self->kind->open) self->kind->open(self);
    return self;
}

tr_cursor *tr_cursor_open(tr_driver *driver, const tr_dataset *dataset, int depth) {
    return dataset->placement.apart ? driver->calls->branch(driver, dataset, &dataset->placement, depth)
                                    : tr_cursor_open_here(driver, dataset, depth);
}

void tr_cursor_close(tr_cursor **cursor) {
    tr_cursor *self = *cursor;
    if (!self) return;
    if (self->kind->close) self->kind->close(self);
    tr_job_drop(self, self->job);
    tr_cursor_close(&self->input);
    if (self->driver->holding == self) self->driver->holding = NULL;
    tr_object_release(self->dataset);
    free(self);
    *cursor = NULL;
}

tr_status *tr_check_element(const tr_tuple *element, int width, const tr_dtype *types,
                            const tr_shape *shapes) {
    if (element->count != width)
        return tr_invalid("an element has %d components, but %d are declared", element->count, width);
    for (int i = 0; i < width; i++) {
        const tr_tensor *item = element->items[i];
        if (item->dtype != types[i])
            return tr_invalid("component %d of an element is %s, but %s is declared", i,
                              tr_dtype_name(item->dtype), tr_dtype_name(types[i]));
        if (shapes && !tr_shape_compatible(&item->shape, &shapes[i]))
            return tr_invalid("component %d of an element has shape %s, but %s is declared", i,
                              tr_shape_text(&item->shape).text, tr_shape_text(&shapes[i]).text);
    }
    return NULL;
}

/* Calls the kind's `next`, and keeps count of who holds the pipeline up. The innermost cursor returns first.
 */
static tr_status *advance(tr_cursor *self, tr_tuple **out) {
    tr_driver *driver = self->driver;
    tr_cursor *asker = driver->asking;
    driver->asking = self;
    tr_status *status = self->kind->next(self, out);
    driver->asking = asker;
    if (status != TR_LATER) {
        self->taken = 0;
        if (asker) asker->taken++;
    } else if (!driver->holding || self->taken > tr_max(driver->holding->taken, TR_MANY_TAKEN)) {
        driver->holding = self;
    }
    return status;
}

tr_status *tr_next(tr_cursor *self, tr_tuple **out) {
    if (self->ended) return TR_END;
    if (self->driver->budget <= 0) return TR_LATER;
    self->driver->budget--;
    const tr_dataset *dataset = self->dataset;
    tr_tuple *element = NULL;
    tr_status *status = advance(self, &element);
    if (status == TR_END) {
        self->ended = true;
        tr_cursor_close(&self->input);
    }
    if (status) return status;
    status = tr_check_element(element, dataset->width, dataset->types, NULL);
    return tr_tuple_give(status ? tr_node_blame(dataset->node, status) : NULL, element, out);
}

void tr_reopen_input(tr_cursor *self, const tr_dataset *dataset) {
    tr_cursor_close(&self->input);
    self->input = tr_cursor_open(self->driver, dataset, self->depth + 1);
}

tr_status *tr_returned_dataset(const tr_tuple *results, const tr_dataset **out) {
    if (results->count != 1) return tr_invalid("its function must return one dataset, and nothing else");
    return tr_dataset_in(results->items[0], out);
}

static tr_status *find_returned(const tr_cursor *self, const tr_tuple *results, const tr_dataset **out) {
    TR_TRY(tr_returned_dataset(results, out));
    if (self->depth + (*out)->nesting <= TR_MAX_DATASET_NESTING) return NULL;
    return tr_error(TR_RESOURCE_EXHAUSTED, "its function nests datasets past the limit of %d",
                    TR_MAX_DATASET_NESTING);
}

tr_status *tr_open_result(tr_cursor *self, tr_tuple *results, const tr_placement *placement,
                          tr_cursor **out) {
    const tr_dataset *dataset = NULL;
    tr_status *status = find_returned(self, results, &dataset);
    if (!status)
        *out = placement ? self->driver->calls->branch(self->driver, dataset, placement, self->depth + 1)
                         : tr_cursor_open(self->driver, dataset, self->depth + 1);
    tr_tuple_free(results);
    return tr_node_blame(self->dataset->node, status);
}

tr_status *tr_pass_through(tr_cursor *self, tr_tuple **out) {
    return tr_next(self->input, out);
}

tr_job *tr_call_function(tr_cursor *self, const tr_tuple *state, tr_tuple *element) {
    const tr_dataset *dataset = self->dataset;
    tr_tuple *arguments = element;
    if (state || !element || dataset->captured_count) {
        tr_tensor *const *captured =
            dataset->inputs->items + dataset->first_setting - dataset->captured_count;
        arguments = tr_tuple_new((state ? state->count : 0) + (element ? element->count : 0) +
                                 dataset->captured_count);
        int at = state ? tr_tuple_put(arguments, 0, state->items, state->count) : 0;
        if (element) at = tr_tuple_put(arguments, at, element->items, element->count);
        tr_tuple_put(arguments, at, captured, dataset->captured_count);
        tr_tuple_free(element);
    }
    return self->driver->calls->call(self->driver, dataset, dataset->function, arguments);
}

void tr_job_drop(tr_cursor *self, tr_job *job) {
    if (job) self->driver->calls->drop(self->driver, job);
}

tr_status *tr_job_finish(tr_cursor *self, tr_job **job, tr_tuple **out) {
    if (!(*job)->done) return TR_LATER;
    tr_status *status = (*job)->status;
    *out = (*job)->results;
    **job = (tr_job){.done = true};
    tr_job_drop(self, *job);
    *job = NULL;
    return status ? tr_node_blame(self->dataset->node, status) : NULL;
}

tr_status *tr_next_mapped(tr_cursor *self, const tr_tuple *state, tr_tuple **out) {
    if (!self->job) {
        tr_tuple *element = NULL;
        TR_TRY(tr_next(self->input, &element));
        self->job = tr_call_function(self, state, element);
    }
    return tr_job_finish(self, &self->job, out);
}
