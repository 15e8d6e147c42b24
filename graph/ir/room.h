/* Passes cannot fail for lack of memory, so there must be room before each. */
#pragma once

#include "graph/ir/graph.h"

/* The most that one pass takes for each node and port, by measurement and with a margin. */
enum {
    TR_ROOM_A_NODE = 1024,
    TR_ROOM_A_PORT = 128
};

/* For one pass over the graph, or one copy of it with `prefix_size` more bytes in each name. */
size_t tr_room_for_graph(const tr_graph *graph, size_t prefix_size);
/* RESOURCE_EXHAUSTED unless there is room for one pass. */
tr_status *tr_need_room_for_pass(const tr_graph *graph);
/* The same, for a caller that has worked out the room on a walk of its own. */
tr_status *tr_need_room(const tr_graph *graph, size_t room);
