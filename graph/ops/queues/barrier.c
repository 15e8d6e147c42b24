/* A barrier collects each key's components. A complete element goes to a queue, behind its key and an index
 * that tells which insertion first had the key, and leaves in that order. */
#include "base/number.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/op.h"
#include "graph/ops/prepared_handle.h"
#include "graph/ops/queues/queue.h"

/* Among an element's components. */
enum {
    INDEX,
    KEY,
    FIRST_VALUE
};

typedef struct {
    tr_object object;
    tr_queue *ready;
    tr_table incomplete; /* by key */
    int64_t next_index;
    bool closed, refuses_all;
} barrier;

static void drop_incomplete(barrier *self) {
    for (int i = 0; i < self->incomplete.count; i++)
        tr_element_free(self->incomplete.entries[i].value, self->ready->spec.components);
    tr_table_free(&self->incomplete);
}

static void clear_barrier(tr_object *object) {
    drop_incomplete((barrier *)object);
    tr_object_release(((barrier *)object)->ready);
}

static const tr_class barrier_class = {"barrier", sizeof(barrier), clear_barrier};

static tr_status *make_prepare(const tr_node *node, void *params) {
    const tr_attr *shapes = tr_attr_list(node, "shapes", TR_ATTR_SHAPE);
    *(tr_tensor **)params = tr_handle_for_node(node, false);
    if (!node->placed) return NULL;
    if (shapes->count && shapes->count != tr_attr_list(node, "component_types", TR_ATTR_TYPE)->count)
        return tr_invalid("it needs a shape for each component, or none");
    return tr_attr_int(node, "capacity") == -1 ? NULL : tr_invalid("its capacity must be -1");
}

static tr_status *read_spec(tr_call *call, tr_queue_spec *out) {
    const tr_attr *types = tr_attr_list(call->node, "component_types", TR_ATTR_TYPE);
    const tr_attr *shapes = tr_attr_list(call->node, "shapes", TR_ATTR_SHAPE);
    *out = (tr_queue_spec){TR_LOWEST_FIRST, .components = FIRST_VALUE + types->count,
                           .capacity = TR_MAX_QUEUED_ELEMENTS};
    TR_TRY(tr_scratch(call, out->components, sizeof *out->types, &out->types));
    if (shapes->count) TR_TRY(tr_scratch_zeros(call, out->components, sizeof *out->shapes, &out->shapes));
    out->types[INDEX] = TR_INT64;
    out->types[KEY] = TR_STRING;
    for (int i = 0; i < types->count; i++) out->types[FIRST_VALUE + i] = types->types[i];
    for (int i = 0; out->shapes && i < shapes->count; i++) {
        out->shapes[FIRST_VALUE + i] = shapes->shapes[i];
        if (!tr_shape_is_known(&shapes->shapes[i])) out->shapes = NULL; /* then it makes no batches */
    }
    return NULL;
}

static tr_status *make_run(tr_call *call) {
    barrier *self = NULL;
    tr_queue_spec spec;
    call->out[0] = tr_tensor_retain(tr_prepared_handle(call));
    TR_TRY(read_spec(call, &spec));
    TR_TRY(tr_resource_find_or_add(call, call->out[0], &barrier_class, &self, NULL));
    if (self->ready) return tr_queue_check_spec(self->ready, &spec);
    self->ready = tr_queue_new(call->node->name, &spec);
    self->next_index = INT64_MIN;
    return NULL;
}

static tr_status *input_barrier(tr_call *call, barrier **out) {
    return tr_resource_get(call, call->in[0], &barrier_class, out);
}

/* ---- Inserting ---- */

static tr_status *check_insertion(const barrier *self, const tr_call *call, int64_t component) {
    const tr_queue_spec *spec = &self->ready->spec;
    const tr_tensor *keys = call->in[1], *values = call->in[2];
    tr_shape row;
    if (component < 0 || component >= spec->components - FIRST_VALUE)
        return tr_invalid("the barrier has no component %" PRId64, component);
    TR_TRY(tr_check_element_type(spec->types[FIRST_VALUE + component], values->dtype));
    TR_TRY(tr_expect_rank(&keys->shape, 1, "keys"));
    TR_TRY(tr_row_shape(&values->shape, &row));
    TR_TRY(tr_merge_size(&(int64_t){keys->count}, values->shape.dims[0], "the counts of keys and of values"));
    if (spec->shapes) TR_TRY(tr_shape_merge(&spec->shapes[FIRST_VALUE + component], &row, &row));
    if (keys->count && !values->count) return tr_invalid("a barrier takes no values without elements");
    if (self->refuses_all || (self->closed && keys->count && !self->incomplete.count))
        return tr_error(TR_CANCELLED, "barrier '%s' is closed", self->ready->name);
    return NULL;
}

static tr_status *insert(barrier *self, tr_bytes key, int component, const tr_tensor *value, int64_t index) {
    const int components = self->ready->spec.components;
    tr_element element = tr_table_get(&self->incomplete, key);
    TR_TRY(tr_queue_ring_make_room(&self->ready->store));
    if (!element && self->closed)
        return tr_error(TR_CANCELLED, "barrier '%s' is closed to new keys", self->ready->name);
    if (!element) {
        element = tr_alloc_array((size_t)components, sizeof(tr_tensor *));
        element[INDEX] = tr_scalar_int(TR_INT64, index);
        element[KEY] = tr_scalar_string(key);
        tr_table_put(&self->incomplete, tr_string_at(element[KEY], 0), element);
        self->next_index = index + 1;
    }
    if (element[FIRST_VALUE + component])
        return tr_invalid("key '%.*s' already has component %d", tr_quoted_size(key), key.data, component);
    element[FIRST_VALUE + component] = tr_tensor_retain(value);
    for (int i = FIRST_VALUE; i < components; i++)
        if (!element[i]) return NULL;
    tr_queue_ring_add(&self->ready->store, tr_table_remove(&self->incomplete, key));
    return NULL;
}

static void serve(barrier *self) {
    self->ready->closed = self->closed && !self->incomplete.count;
    tr_queue_serve(self->ready);
}

static tr_status *insert_run(tr_call *call) {
    const int64_t component = tr_attr_int(call->node, "component_index");
    barrier *self = NULL;
    TR_TRY(input_barrier(call, &self));
    TR_TRY(check_insertion(self, call, component));
    tr_slots rows = {0};
    tr_status *status = tr_cut_rows(call->in[2], &rows);
    for (int64_t i = 0, index = self->next_index; i < rows.count && !status; i++)
        status = insert(self, tr_string_at(call->in[1], i), (int)component, rows.items[i], index);
    tr_slots_free(&rows);
    serve(self);
    return status;
}

/* ---- The rest ---- */

static tr_status *take_run(tr_call *call) {
    const bool takes_fewer = tr_attr_bool(call->node, "allow_small_batch");
    barrier *self = NULL;
    TR_TRY(input_barrier(call, &self));
    TR_TRY(tr_expect_rank(&call->in[1]->shape, 0, "num_elements"));
    if (tr_attr_int(call->node, "timeout_ms") != -1) return tr_invalid("timeout_ms must be -1");
    int64_t count = tr_int_at(call->in[1], 0);
    const int64_t reachable = self->ready->store.count + (takes_fewer ? 0 : self->incomplete.count);
    if (self->closed && takes_fewer) count = tr_min(count, reachable);
    if (self->closed && reachable < tr_max(count, 1))
        return tr_error(TR_OUT_OF_RANGE, "barrier '%s' is closed, with only %" PRId64 " elements",
                        self->ready->name, reachable);
    return tr_queue_dequeue(self->ready, call, takes_fewer ? TR_DEQUEUE_UP_TO : TR_DEQUEUE_MANY, count);
}

static tr_status *close_run(tr_call *call) {
    barrier *self = NULL;
    TR_TRY(input_barrier(call, &self));
    self->closed = true;
    self->refuses_all |= tr_attr_bool(call->node, "cancel_pending_enqueues");
    if (self->refuses_all) drop_incomplete(self);
    serve(self);
    return NULL;
}

/* An op's `variant`. */
enum {
    READY,
    INCOMPLETE
};

static tr_status *size_run(tr_call *call) {
    barrier *self = NULL;
    TR_TRY(input_barrier(call, &self));
    call->out[0] = tr_scalar_int(TR_INT32, call->node->op->variant == READY ? self->ready->store.count
                                                                            : self->incomplete.count);
    return NULL;
}

#define HANDLE "handle: Ref(string)"
#define CHANGES(run_fn) TR_OP_HAS_EFFECTS, TR_ON_DEVICE, .run = run_fn
#define SIZE(which)                                                                                          \
    HANDLE, "size: int32", NULL, TR_OP_TAKES_ANY_RANK, TR_ON_DEVICE, .shape = tr_shape_of_scalars,           \
                                                                     .run = size_run, .variant = which

static const tr_op ops[] = {
    {"Barrier", NULL, HANDLE,
     "component_types: list(type) >= 1; shapes: list(shape) >= 0 = []; capacity: int = -1; container: string "
     "= ''; "
     "shared_name: string = ''",
     .site = TR_ON_DEVICE, TR_PREPARES_HANDLE(make_prepare), .run = make_run},
    {"BarrierInsertMany", HANDLE "; keys: string; values: T", NULL, "T: type; component_index: int",
     CHANGES(insert_run)},
    {"BarrierTakeMany", HANDLE "; num_elements: int32",
     "indices: int64; keys: string; values: component_types",
     "component_types: list(type) >= 1; allow_small_batch: bool = false; wait_for_incomplete: bool = false; "
     "timeout_ms: int = -1",
     CHANGES(take_run)},
    {"BarrierClose", HANDLE, NULL, "cancel_pending_enqueues: bool = false", CHANGES(close_run)},
    {"BarrierReadySize", SIZE(READY)},
    {"BarrierIncompleteSize", SIZE(INCOMPLETE)},
};
TR_REGISTER_OPS(ops);
