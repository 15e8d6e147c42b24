/* Placing a program's whole graph, so that every plan finds its state on the same devices. */
#pragma once

#include "graph/passes/rewrite.h"

/* `placement` has an entry for each node: its device's index, or -1 for one that is still to be placed. With
 * `only`, the nodes that it does not mark are left as they are. On failure nothing changes. */
tr_status *tr_place_graph(const tr_graph *graph, const tr_pass_options *options, const bool *only,
                          int *placement);

/* An inlined node asks for what its calls do, where it does not say otherwise. */
tr_status *tr_read_device_request(const tr_node *node, tr_device_spec *out);
/* Whether that input cannot be sent to another device. */
bool tr_must_follow_input(const tr_node *node, int input);
