#include "graph/ir/room.h"

#include "base/headroom.h"

size_t tr_room_for_graph(const tr_graph *graph, size_t prefix_size) {
    size_t room = 0;
    for (int id = 0; id < graph->nodes.count; id++) {
        const tr_node *node = graph->nodes.items[id];
        const size_t ports = (size_t)node->input_count + node->control_count + node->output_count;
        room += TR_ROOM_A_NODE + ports * TR_ROOM_A_PORT + prefix_size + strlen(node->name);
    }
    return room;
}

tr_status *tr_need_room_for_pass(const tr_graph *graph) {
    if (tr_has_memory(tr_room_for_graph(graph, 0))) return NULL;
    return tr_error(TR_RESOURCE_EXHAUSTED, "no memory to work on a graph of %d nodes", graph->nodes.count);
}
