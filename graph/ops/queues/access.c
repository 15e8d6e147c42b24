/* The ops that use a queue. An op's `variant` is its tr_queue_action. */
#include "graph/ops/lists/pieces.h"
#include "graph/ops/op.h"
#include "graph/ops/queues/queue.h"
#include "graph/ops/roles.h"

static tr_status *input_queue(tr_call *call, tr_queue **out) {
    return tr_resource_get(call, call->in[0], &tr_queue_class, out);
}

static tr_status *transfer_prepare(const tr_node *node, __attribute__((unused)) void *params) {
    if (!node->placed || tr_attr_int(node, "timeout_ms") == -1) return NULL;
    return tr_invalid("timeout_ms must be -1; a run's options can set a deadline");
}

static tr_status *check_types(const tr_queue *queue, const tr_dtype *types, int count) {
    if (count != queue->spec.components)
        return tr_invalid("queue '%s' has %d components, not %d", queue->name, queue->spec.components, count);
    for (int i = 0; i < count; i++)
        if (types[i] != queue->spec.types[i])
            return tr_invalid("component %d of queue '%s' is %s, not %s", i, queue->name,
                              tr_dtype_name(queue->spec.types[i]), tr_dtype_name(types[i]));
    return NULL;
}

static tr_status *check_shape(const tr_queue *queue, int component, const tr_shape *shape) {
    const tr_queue_spec *spec = &queue->spec;
    if (spec->order == TR_LOWEST_FIRST && component == 0) return tr_expect_rank(shape, 0, "a priority");
    if (!spec->shapes || tr_shape_compatible(&spec->shapes[component], shape)) return NULL;
    return tr_invalid("component %d of queue '%s' has shape %s, not %s", component, queue->name,
                      tr_shape_text(&spec->shapes[component]).text, tr_shape_text(shape).text);
}

static tr_status *enqueue_run(tr_call *call) {
    const tr_queue_action action = (tr_queue_action)call->node->op->variant;
    tr_queue *queue = NULL;
    TR_TRY(input_queue(call, &queue));
    TR_TRY(check_types(queue, call->node->input_types + 1, call->input_count - 1));
    int64_t count = action == TR_ENQUEUE ? 1 : TR_UNKNOWN_SIZE;
    for (int i = 1; i < call->input_count; i++) {
        tr_shape shape = call->in[i]->shape;
        if (action == TR_ENQUEUE_MANY) {
            TR_TRY(tr_row_shape(&call->in[i]->shape, &shape));
            TR_TRY(tr_merge_size(&count, call->in[i]->shape.dims[0], "the components' first sizes"));
        }
        TR_TRY(check_shape(queue, i - 1, &shape));
    }
    bool has_data = false;
    for (int i = 1; i < call->input_count; i++) has_data |= call->in[i]->count > 0;
    if (count > (has_data ? TR_MAX_QUEUED_ELEMENTS : TR_MAX_EMPTY_ELEMENTS))
        return tr_invalid("%" PRId64 " elements are too many for a queue", count);
    return count ? tr_queue_submit(queue, call, action, count) : NULL;
}

tr_status *tr_queue_dequeue(tr_queue *queue, tr_call *call, tr_queue_action action, int64_t count) {
    TR_TRY(check_types(queue, call->node->output_types, call->output_count));
    if (action == TR_DEQUEUE) return tr_queue_submit(queue, call, action, 1);
    if (count < 0) return tr_invalid("cannot dequeue %" PRId64 " elements", count);
    if (!queue->spec.shapes)
        return tr_invalid("queue '%s' declares no shapes, so it makes no batches", queue->name);
    return count ? tr_queue_submit(queue, call, action, count) : tr_output_batch(call, &queue->spec, NULL, 0);
}

static tr_status *dequeue_run(tr_call *call) {
    const tr_queue_action action = (tr_queue_action)call->node->op->variant;
    tr_queue *queue = NULL;
    TR_TRY(input_queue(call, &queue));
    if (action != TR_DEQUEUE) TR_TRY(tr_expect_rank(&call->in[1]->shape, 0, "n"));
    return tr_queue_dequeue(queue, call, action, action == TR_DEQUEUE ? 1 : tr_int_at(call->in[1], 0));
}

static tr_status *close_run(tr_call *call) {
    tr_queue *queue = NULL;
    TR_TRY(input_queue(call, &queue));
    if (!tr_attr_bool(call->node, "cancel_pending_enqueues"))
        return tr_queue_submit(queue, call, TR_CLOSE, 0);
    tr_queue_close_now(queue);
    return NULL;
}

/* The size, or as a bool whether it is closed. */
static tr_status *inspect_run(tr_call *call) {
    const tr_dtype dtype = tr_output_type(call, 0);
    tr_queue *queue = NULL;
    TR_TRY(input_queue(call, &queue));
    call->out[0] = tr_scalar_int(dtype, dtype == TR_BOOL ? queue->closed : queue->store.count);
    return NULL;
}

#define TRANSFERS(run_fn, action)                                                                            \
    TR_OP_HAS_EFFECTS, TR_ON_DEVICE, .prepare = transfer_prepare, .run = run_fn, .variant = action
#define ENQUEUES(action)                                                                                     \
    NULL, "Tcomponents: list(type) >= 1; timeout_ms: int = -1", TRANSFERS(enqueue_run, action),              \
        .role = TR_ROLE_ENQUEUE
#define DEQUEUES(action)                                                                                     \
    "components: component_types", "component_types: list(type) >= 1; timeout_ms: int = -1",                 \
        TRANSFERS(dequeue_run, action), .role = TR_ROLE_DEQUEUE
#define INSPECTS                                                                                             \
    NULL, TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, TR_ON_DEVICE, .shape = tr_shape_of_scalars,            \
                                                                    .run = inspect_run
#define QUEUE_OPS(version, handle)                                                                           \
    {"QueueEnqueue" version, handle "; components: Tcomponents", ENQUEUES(TR_ENQUEUE)},                      \
        {"QueueEnqueueMany" version, handle "; components: Tcomponents", ENQUEUES(TR_ENQUEUE_MANY)},         \
        {"QueueDequeue" version, handle, DEQUEUES(TR_DEQUEUE)},                                              \
        {"QueueDequeueMany" version, handle "; n: int32", DEQUEUES(TR_DEQUEUE_MANY)},                        \
        {"QueueDequeueUpTo" version, handle "; n: int32", DEQUEUES(TR_DEQUEUE_UP_TO)},                       \
        {"QueueSize" version, handle, "size: int32", INSPECTS},                                              \
        {"QueueIsClosed" version, handle, "is_closed: bool", INSPECTS}, {                                    \
        "QueueClose" version, handle, NULL, "cancel_pending_enqueues: bool = false", TR_OP_HAS_EFFECTS,      \
            TR_ON_DEVICE, .run = close_run                                                                   \
    }

static const tr_op ops[] = {
    QUEUE_OPS("", "handle: Ref(string)"),
    QUEUE_OPS("V2", "handle: resource"),
};
TR_REGISTER_OPS(ops);
