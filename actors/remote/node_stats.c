#include "actors/remote/node_stats.h"

#include "base/hold.h"
#include "proto/message.h"

void tr_put_interest(tr_rpc *start, const tr_interest *interest) {
    Troupe__Interest *message = start->envelope.interest =
        tr_message_new(&troupe__interest__descriptor, &start->arena);
    message->timing = interest->timing;
    message->watches =
        tr_arena_array(&start->arena, message->n_watches = (size_t)interest->watch_count, sizeof(void *));
    for (int i = 0; i < interest->watch_count; i++) {
        message->watches[i] = tr_message_new(&troupe__interest__watch__descriptor, &start->arena);
        message->watches[i]->node = (char *)interest->watches[i].node;
        message->watches[i]->output = interest->watches[i].output;
    }
}

tr_observation *tr_read_interest(const tr_rpc *start) {
    const Troupe__Interest *message = start->envelope.interest;
    if (!message) return NULL;
    tr_observation *observation = tr_observation_new((tr_interest){0});
    tr_watch *watches = tr_arena_array(&observation->arena, message->n_watches, sizeof *watches);
    for (size_t i = 0; i < message->n_watches; i++)
        watches[i] = (tr_watch){tr_arena_strdup(&observation->arena, message->watches[i]->node),
                                message->watches[i]->output};
    observation->interest = (tr_interest){message->timing, watches, (int)message->n_watches};
    return observation;
}

static Troupe__NodeStats__Output *put_output(tr_rpc *done, tr_seen_output *seen) {
    Troupe__NodeStats__Output *output = tr_message_new(&troupe__node_stats__output__descriptor, &done->arena);
    output->dtype = (int32_t)seen->dtype;
    output->n_dims = (size_t)seen->shape.rank;
    output->dims = seen->shape.dims;
    output->bytes = seen->bytes;
    output->has_value = seen->value && tr_kind_of(seen->dtype) != TR_KIND_OBJECT;
    tr_rpc_add(done, &seen->value, output->has_value);
    return output;
}

static void put_members(const tr_seen_node *node, tr_arena *arena, Troupe__NodeStats *out) {
    out->members = tr_arena_array(arena, out->n_members = (size_t)node->member_count, sizeof(void *));
    for (int i = 0; i < node->member_count; i++) {
        out->members[i] = tr_message_new(&troupe__node_stats__member__descriptor, arena);
        out->members[i]->name = (char *)node->members[i].name;
        out->members[i]->op = (char *)node->members[i].op_name;
    }
}

void tr_put_node_stats(tr_rpc *done, const tr_observation *seen, int64_t started_ns) {
    Troupe__Envelope *envelope = &done->envelope;
    envelope->node_stats =
        tr_arena_array(&done->arena, envelope->n_node_stats = (size_t)seen->nodes.count, sizeof(void *));
    for (int i = 0; i < seen->nodes.count; i++) {
        const tr_seen_node *node = &seen->nodes.items[i];
        Troupe__NodeStats *message = envelope->node_stats[i] =
            tr_message_new(&troupe__node_stats__descriptor, &done->arena);
        message->name = (char *)node->name;
        message->op = (char *)node->op_name;
        message->device = (char *)node->device;
        message->after_ns = node->start_ns - started_ns;
        message->lasted_ns = node->end_ns - node->start_ns;
        message->recording_after_ns = node->recording.start_ns - started_ns;
        message->recording_lasted_ns = node->recording.end_ns - node->recording.start_ns;
        message->outputs =
            tr_arena_array(&done->arena, message->n_outputs = (size_t)node->output_count, sizeof(void *));
        for (int at = 0; at < node->output_count; at++)
            message->outputs[at] = put_output(done, &node->outputs[at]);
        put_members(node, &done->arena, message);
    }
}

static tr_status *read_output(const Troupe__NodeStats__Output *message, tr_rpc *done, int *next_value,
                              tr_arena *arena, tr_seen_output *out) {
    *out = (tr_seen_output){(tr_dtype)message->dtype, .bytes = message->bytes};
    if ((message->dtype && !tr_dtype_size(out->dtype)) || out->bytes < 0 ||
        out->bytes > TR_MAX_TENSOR_BYTES || (message->has_value && *next_value >= done->values.count))
        return tr_invalid("a malformed record of an output");
    if (message->has_value) out->value = tr_arena_hold(arena, tr_rpc_take(done, (*next_value)++));
    return tr_shape_from(message->dims, (int64_t)message->n_dims, &out->shape);
}

static tr_seen_member *read_members(const Troupe__NodeStats *message, tr_arena *arena) {
    tr_seen_member *members = tr_arena_array(arena, message->n_members, sizeof *members);
    for (size_t i = 0; i < message->n_members; i++)
        members[i] = (tr_seen_member){tr_arena_strdup(arena, message->members[i]->name),
                                      tr_arena_strdup(arena, message->members[i]->op)};
    return members;
}

static int64_t bounded(int64_t duration_ns) {
    return tr_min(tr_max(duration_ns, 0), INT64_MAX / 4);
}

static tr_span read_span(int64_t started_ns, int64_t after_ns, int64_t lasted_ns) {
    const int64_t start_ns = started_ns + bounded(after_ns);
    return (tr_span){start_ns, start_ns + bounded(lasted_ns)};
}

tr_status *tr_read_node_stats(tr_rpc *done, int first_value, int64_t started_ns, tr_observation *out) {
    tr_arena *arena = &out->arena;
    for (size_t i = 0; i < done->envelope.n_node_stats && i < TR_MAX_OBSERVED_NODES; i++) {
        const Troupe__NodeStats *message = done->envelope.node_stats[i];
        const tr_span span = read_span(started_ns, message->after_ns, message->lasted_ns);
        const tr_seen_node node = {
            tr_arena_strdup(arena, message->name),
            tr_arena_strdup(arena, message->op),
            tr_arena_strdup(arena, message->device),
            span.start_ns,
            span.end_ns,
            (int)message->n_outputs,
            tr_arena_array(arena, message->n_outputs, sizeof(tr_seen_output)),
            (int)message->n_members,
            read_members(message, arena),
            read_span(started_ns, message->recording_after_ns, message->recording_lasted_ns)};
        for (int at = 0; at < node.output_count; at++)
            TR_TRY(read_output(message->outputs[at], done, &first_value, arena, &node.outputs[at]));
        tr_vec_push(&out->nodes, node);
    }
    return NULL;
}
