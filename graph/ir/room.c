#include "graph/ir/room.h"

#include "base/headroom.h"

size_t tr_room_for_graph(const tr_graph *graph, size_t prefix_size) {
    size_t room = 0;
    for (int id = 0; id < graph->nodes.count; id++) {
        const tr_node *node = tr_walk_to(&graph->nodes, id);
        const size_t ports = (size_t)node->input_count + node->control_count + node->output_count;
        room += TR_ROOM_A_NODE + ports * TR_ROOM_A_PORT + prefix_size + strlen(node->name);
    }
    return room;
}

tr_status *tr_need_room(const tr_graph *graph, size_t room) {
    if (tr_has_memory(room)) return NULL;
    return tr_error(TR_RESOURCE_EXHAUSTED, "no memory to work on a graph of %d nodes", graph->nodes.count);
}

tr_status *tr_need_room_for_pass(const tr_graph *graph) {
    return tr_need_room(graph, tr_room_for_graph(graph, 0));
}
