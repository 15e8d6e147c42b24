/* From a GraphDef to nodes and functions of a graph. */
#pragma once

#include "graph/ir/graph.h"
#include "proto/schema/graph.pb-c.h"

enum {
    TR_CONTROL_INDEX = -1 /* in place of an output's index: the node as a control input */
};

/* An output of one of the GraphDef's nodes. */
typedef struct {
    const char *name;
    int index;
} tr_port_name;

/* Imported nodes that would read `from` read `to`, which the graph already has. */
typedef struct {
    tr_port_name from;
    tr_port to;
} tr_input_mapping;

/* Zeroed, these are the defaults. Import only reads them. */
typedef struct {
    const char *prefix;         /* put, with a slash, before names and loops' frames */
    const char *default_device; /* for nodes that ask for none */
    bool uniquify_names;        /* a name that the graph has gets a suffix */
    bool uniquify_prefix;       /* the same for the prefix */
    bool check_colocation;      /* every "loc:@name" must be a node of the GraphDef */
    bool extends;               /* an input that the GraphDef lacks may be a node that the graph has */
    bool any_names;             /* for what tr_graph_export wrote: no name is refused */
    TR_VEC(tr_input_mapping) mappings;
    tr_nodes controls; /* every imported node runs after these */
    TR_VEC(tr_port_name) return_outputs;
    TR_VEC(const char *) return_nodes;
} tr_import_options;

typedef struct {
    tr_ports outputs;
    tr_nodes nodes;
    /* The mappings whose `from` nothing reads and the GraphDef lacks. They point into the options. */
    TR_VEC(const tr_input_mapping *) missing;
} tr_import_results;

/* Adds all of it or nothing. `options` and `results` may be NULL. The new nodes are published, and each
 * follows its inputs, but for a Merge's NextIteration. */
tr_status *tr_graph_import(tr_graph *graph, tr_bytes graph_def, const tr_import_options *options,
                           tr_import_results *results);
void tr_import_results_free(tr_import_results *results);
