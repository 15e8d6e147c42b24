/* The ops that make a queue, or find the one that their node names. */
#include "graph/ops/op.h"
#include "graph/ops/queues/queue.h"

typedef struct {
    tr_queue_spec spec;
    tr_tensor *handle;
} maker;

static const tr_queue_spec fifo = {TR_FIRST_IN}, padding = {TR_FIRST_IN, .pads = true};
static const tr_queue_spec priority = {TR_LOWEST_FIRST}, shuffling = {TR_AT_RANDOM};

static tr_status *read_components(const tr_node *node, tr_queue_spec *spec) {
    const tr_attr *types = tr_attr_list(node, "component_types", TR_ATTR_TYPE);
    const tr_attr *shapes = tr_attr_list(node, "shapes", TR_ATTR_SHAPE);
    if (shapes->count != types->count && (shapes->count > 0 || spec->pads))
        return tr_invalid("it has %d component types, but %d shapes", types->count, shapes->count);
    /* A priority comes before the declared components. */
    const int first = spec->order == TR_LOWEST_FIRST;
    spec->components = first + types->count;
    spec->types = tr_alloc_array((size_t)spec->components, sizeof *spec->types);
    if (shapes->count) spec->shapes = tr_alloc_array((size_t)spec->components, sizeof *spec->shapes);
    if (first) spec->types[0] = TR_INT64;
    for (int i = 0; i < types->count; i++) spec->types[first + i] = types->types[i];
    for (int i = 0; i < shapes->count; i++) {
        const tr_shape *shape = &shapes->shapes[i];
        if (spec->pads ? shape->rank < 0 : !tr_shape_is_known(shape))
            return tr_invalid("this queue cannot take the partial shape %s", tr_shape_text(shape).text);
        spec->shapes[first + i] = *shape;
    }
    return NULL;
}

static tr_status *make_prepare(const tr_node *node, void *params) {
    maker *self = params;
    self->spec = *(const tr_queue_spec *)node->op->detail;
    self->handle = tr_handle_for_node(node, false);
    if (!node->placed) return NULL;

    tr_queue_spec *spec = &self->spec;
    const int64_t capacity = tr_attr_int(node, "capacity");
    spec->capacity = capacity < 0 ? TR_MAX_QUEUED_ELEMENTS : tr_min(capacity, TR_MAX_QUEUED_ELEMENTS);
    spec->min_after_dequeue = tr_attr_int(node, "min_after_dequeue");
    spec->seed = tr_attr_int(node, "seed");
    spec->seed2 = tr_attr_int(node, "seed2");
    if (spec->order == TR_AT_RANDOM &&
        (spec->min_after_dequeue < 0 || spec->min_after_dequeue >= spec->capacity))
        return tr_invalid("min_after_dequeue is %" PRId64 ", which is not in [0, %" PRId64 ")",
                          spec->min_after_dequeue, spec->capacity);
    return read_components(node, spec);
}

static void make_release(void *params) {
    maker *self = params;
    free(self->spec.types);
    free(self->spec.shapes);
    tr_tensor_release(self->handle);
}

/* What a node asks for that the queue does not have; NULL if nothing. */
static const char *disagreement(const tr_queue_spec *has, const tr_queue_spec *asked) {
    if (has->order != asked->order || has->pads != asked->pads) return "kind";
    if (has->capacity != asked->capacity) return "capacity";
    if (has->min_after_dequeue != asked->min_after_dequeue) return "min_after_dequeue";
    if ((asked->seed || asked->seed2) && (has->seed != asked->seed || has->seed2 != asked->seed2))
        return "seed";
    if (has->components != asked->components) return "count of components";
    for (int i = 0; i < has->components; i++) {
        if (has->types[i] != asked->types[i]) return "component type";
        if (!has->shapes != !asked->shapes ||
            (has->shapes && !tr_shape_compatible(&has->shapes[i], &asked->shapes[i])))
            return "component shape";
    }
    return NULL;
}

tr_status *tr_queue_check_spec(const tr_queue *queue, const tr_queue_spec *asked) {
    const char *what = disagreement(&queue->spec, asked);
    return what ? tr_invalid("queue '%s' already exists, with another %s", queue->name, what) : NULL;
}

static tr_status *make_run(tr_call *call) {
    const maker *self = call->params;
    tr_queue *queue = NULL;
    call->out[0] = tr_tensor_retain(self->handle);
    TR_TRY(tr_resource_find(call, self->handle, &tr_queue_class, &queue));
    if (queue) return tr_queue_check_spec(queue, &self->spec);
    const char *shared = tr_attr_string(call->node, "shared_name");
    queue = tr_queue_new(*shared ? shared : call->node->name, &self->spec);
    if (self->spec.order == TR_AT_RANDOM) {
        tr_choose_seeds(call->resources, &queue->spec.seed, &queue->spec.seed2);
        queue->store.random = tr_philox_seeded(queue->spec.seed, queue->spec.seed2);
    }
    return tr_resource_add(call, self->handle, queue);
}

#define MAKER(name, handle, attrs, rule, kind)                                                               \
    {                                                                                                        \
        name, NULL, handle, attrs "; container: string = ''; shared_name: string = ''", TR_OP_CHECKS_ITSELF, \
            TR_ON_DEVICE, .params_size = sizeof(maker), .prepare = make_prepare, .release = make_release,    \
                          .shape = rule, .run = make_run, .detail = &kind                                    \
    }
#define BOTH_VERSIONS(name, attrs, kind)                                                                     \
    MAKER(name, "handle: Ref(string)", attrs, NULL, kind),                                                   \
        MAKER(name "V2", "handle: resource", attrs, tr_shape_of_scalars, kind)
#define USUAL_ATTRS "component_types: list(type) >= 1; shapes: list(shape) >= 0 = []; capacity: int = -1"

static const tr_op ops[] = {
    BOTH_VERSIONS("FIFOQueue", USUAL_ATTRS, fifo),
    BOTH_VERSIONS("PaddingFIFOQueue", USUAL_ATTRS, padding),
    BOTH_VERSIONS("PriorityQueue",
                  "component_types: list(type) >= 0 = []; shapes: list(shape) >= 0; capacity: int = -1",
                  priority),
    BOTH_VERSIONS("RandomShuffleQueue",
                  USUAL_ATTRS "; min_after_dequeue: int = 0; seed: int = 0; seed2: int = 0", shuffling),
};
TR_REGISTER_OPS(ops);
