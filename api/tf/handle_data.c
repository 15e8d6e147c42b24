/* What a program says of the variable behind a handle. Shape inference gives it to the reads that follow. */
#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "graph/ir/infer.h"
#include "proto/message.h"
#include "proto/schema/handle_data.pb-c.h"
#include "proto/tensor_proto.h"

typedef struct {
    uint64_t port; /* its key */
    tr_bytes proto;
    tr_shape shape;
} handle_data;

static uint64_t key_of(TF_Output output) {
    return (uint64_t)tr_node_of(output.oper)->id << 32 | (uint32_t)output.index;
}

static tr_status *read_shape(tr_bytes proto, tr_shape *out) {
    tr_arena arena = {0};
    Tensorflow__HandleData *data = NULL;
    tr_status *status = tr_message_unpack(&tensorflow__handle_data__descriptor, proto, &arena, &data);
    *out = TR_ANY_SHAPE;
    if (!status && data->n_shape_and_type == 1)
        status = tr_shape_from_proto(data->shape_and_type[0]->shape, out);
    tr_arena_free(&arena);
    return tr_status_wrap(status, "reading a HandleData");
}

void TF_SetHandleShapeAndType(TF_Graph *graph, TF_Output output, const void *proto, size_t proto_len,
                              TF_Status *status) {
    handle_data given = {.proto = proto ? (tr_bytes){proto, proto_len} : tr_bytes_of("")};
    if (!tr_report(status, tr_api_check_output(graph, output)) ||
        !tr_report(status, read_shape(given.proto, &given.shape)))
        return;
    tr_arena *arena = &tr_api_graph_lock(graph)->arena;
    given.port = key_of(output);
    given.proto.data = tr_arena_copy(arena, given.proto.data, given.proto.size);
    handle_data *kept = tr_arena_copy(arena, &given, sizeof given);
    tr_table_put(&graph->handle_data, tr_id_key(&kept->port), kept);
    tr_infer_set_variable(tr_api_inference(graph), tr_port_of(output), &kept->shape);
    tr_api_graph_unlock(graph);
}

TF_Buffer *TF_GetHandleShapeAndType(TF_Graph *graph, TF_Output output) {
    if (!tr_report(NULL, tr_api_check_output(graph, output))) return NULL;
    const uint64_t port = key_of(output);
    tr_api_graph_lock(graph);
    const handle_data *kept = tr_table_get(&graph->handle_data, tr_id_key(&port));
    tr_api_graph_unlock(graph);
    return kept ? TF_NewBufferFromString(kept->proto.data, kept->proto.size) : NULL;
}
