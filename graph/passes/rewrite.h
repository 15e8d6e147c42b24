/* A draft: the graph that passes rewrite on its way to a plan, and the tools that they share.
 *
 * A pass walks draft->graph->nodes, adds nodes, edits inputs and controls in place or redirects them, and
 * ends with tr_tidy. So each pass finds the nodes in dependency order, all needed, with ids from 0. */
#pragma once

#include "graph/ir/function.h"
#include "graph/passes/device_set.h"

/* A loop. A node may read values of the frames around its own: they hold for every iteration. */
typedef struct tr_frame {
    struct tr_frame *parent; /* NULL for an outermost loop */
    const char *name;
    int id, depth; /* ids count from 0, parents first; an outermost loop has depth 1 */
} tr_frame;

typedef struct tr_absorbed {
    const tr_node *node; /* it may have absorbed others in turn */
    struct tr_absorbed *next;
} tr_absorbed;

/* Lets a program run nodes with kernels of its own. */
typedef struct tr_op_override {
    /* An op in the arena, with the node's signature; or NULL to leave the node as it is. */
    const tr_op *(*find)(const struct tr_op_override *self, const tr_node *node, tr_arena *arena);
    void (*function)(void);
    void *context;
} tr_op_override;

typedef struct {
    const tr_device_set *devices;
    const struct tr_split *split; /* borrowed, until the draft is partitioned; NULL if there is none */
    /* So many of them, from the first, are other processes'. The next is the session's own. */
    int remote_count;
    uint64_t session;
    bool soft_placement;
    bool partial;                   /* results are wanted as they come, before all feeds are there */
    bool only_packs;                /* nothing runs but the prologues */
    bool fold_constants, cse, fuse; /* the optimisations */
    bool keep_calls;                /* plain calls of functions are not inlined */
    bool keep_nodes;                /* even identities stay, so that they can be watched */
    tr_dtype
        precision; /* of large products by frozen weights: TR_BFLOAT16, TR_INT8, or none for as written */
    tr_op_override override;
    tr_team team; /* for folding */
} tr_pass_options;

/* A result that is to come from a node inside a call. */
typedef struct {
    const char *name;
    int output, result;
} tr_inner_fetch;

typedef struct {
    tr_graph *graph;
    const tr_graph *library; /* where functions are found; among the graph's sources */
    tr_pass_options options;
    tr_nodes arguments, results; /* _Arg and _Retval nodes. Their `index` attribute is their place here */
    tr_nodes targets;            /* nodes that must run though no result needs them */
    TR_VEC(tr_inner_fetch) inner_fetches;
    int frame_count;
    int tidy_count;   /* so many nodes, from the first, have been through tr_tidy */
    size_t name_size; /* of all that have, dropped ones included */

    /* Until the next tr_tidy. */
    TR_VEC(struct tr_redirection *) redirections; /* by node id */
    tr_arena scratch;
    tr_status *failure;
} tr_draft;

void tr_draft_init(tr_draft *draft, const tr_graph *library, const tr_pass_options *options);
void tr_draft_free(tr_draft *draft);

/* ---- Adding ---- */

/* Adds a node with the device, frame and caller of `like`, and its name unless the spec has one. */
tr_status *tr_draft_add(tr_draft *draft, const tr_node *like, tr_node_spec spec, tr_node **out);

/* For these, tr_tidy reports any failure. The node has the name of `like`, and "/_role" if given. A ref input
 * gives the Ref form of Identity, Switch, Merge, Enter, Exit or NextIteration. */
tr_node *tr_add_simple(tr_draft *draft, const tr_node *like, const char *role, const char *op_name,
                       const tr_port *inputs, int input_count, const tr_attr *attrs, int attr_count);
tr_node *tr_add_identity(tr_draft *draft, const tr_node *like, const char *role, tr_port input);
tr_node *tr_add_no_op(tr_draft *draft, const tr_node *like, const char *role, tr_node *const *controls,
                      int count);
/* Takes the reference. The constant is in no frame. */
tr_node *tr_add_const(tr_draft *draft, const tr_node *like, tr_tensor *value);

/* A list attribute of the types of these ports' values, in the draft's arena. */
tr_attr tr_types_attr(tr_draft *draft, const char *name, const tr_port *ports, int count);

/* Each leaves out what the node already waits for. */
void tr_add_control(tr_draft *draft, tr_node *node, tr_node *control);
void tr_add_controls(tr_draft *draft, tr_node *node, tr_node *const *controls, int count);
/* Records that `node` now does the work of `absorbed`, so that traces keep the user's names. */
void tr_absorb(tr_draft *draft, tr_node *node, const tr_node *absorbed);

/* ---- Replacing ---- */

/* From tr_tidy or tr_follow on, whatever read `from` reads `to`. */
void tr_redirect(tr_draft *draft, tr_port from, tr_port to);
/* The same for whatever waited for `from`, targets included. With NULL for `to`, they wait for nothing. */
void tr_redirect_control(tr_draft *draft, tr_node *from, tr_node *to);
/* Both: output for output, and controls. */
void tr_replace(tr_draft *draft, tr_node *from, tr_node *to);
/* Applies the redirections so far to one node's inputs and controls. */
void tr_follow(tr_draft *draft, tr_node *node);
/* The same for a list of controls. Returns how many are left. */
int tr_follow_controls(const tr_draft *draft, tr_node **controls, int count);

/* Applies redirections, drops what neither results nor targets need, sorts and renumbers. */
tr_status *tr_tidy(tr_draft *draft);
/* For a pass that changes nothing without redirecting something. It spares a walk of the graph. */
tr_status *tr_tidy_if_redirected(tr_draft *draft);

/* ---- Looking ---- */

static inline tr_port tr_out(tr_node *node, int index) {
    return (tr_port){node, index};
}

static inline bool tr_same_port(tr_port a, tr_port b) {
    return a.node == b.node && a.index == b.index;
}

/* Inputs, then controls. */
static inline int tr_source_count(const tr_node *node) {
    return node->input_count + node->control_count;
}

static inline tr_node *tr_source_at(const tr_node *node, int at) {
    return at < node->input_count ? node->inputs[at].node : node->controls[at - node->input_count];
}

/* tr_walk_to, for a walk that also looks at what each node reads. That may be far off: a loop's body is
 * sorted long after its head. */
static inline tr_node *tr_walk_with_inputs_to(const tr_nodes *nodes, int id) {
    if (id + TR_NODES_AHEAD / 2 < nodes->count) {
        const tr_node *soon = nodes->items[id + TR_NODES_AHEAD / 2];
        if (soon->input_count) {
            __builtin_prefetch(soon->inputs[0].node);
            __builtin_prefetch(soon->inputs[soon->input_count - 1].node);
        }
    }
    return tr_walk_to(nodes, id);
}

/* tr_walk_to, for a walk that reads names or attributes. A copy's lie in the graph that it came from. */
static inline tr_node *tr_walk_with_attrs_to(const tr_nodes *nodes, int id) {
    if (id + TR_NODES_AHEAD / 2 < nodes->count) {
        const tr_node *soon = nodes->items[id + TR_NODES_AHEAD / 2];
        __builtin_prefetch(soon->name);
        __builtin_prefetch(soon->attrs.items);
        __builtin_prefetch(soon->output_types);
    }
    return tr_walk_to(nodes, id);
}

/* Whether the same inputs always give the same outputs, and nothing else. */
bool tr_is_pure(const tr_node *node);

/* The value of a Const, whether or not it has controls; else NULL. */
static inline tr_tensor *tr_const_value(const tr_node *node) {
    return node->constant;
}

/* A Const with no controls: every partition and loop simply has its value. */
static inline bool tr_is_free_const(const tr_node *node) {
    return node->constant && !node->control_count;
}

/* Whether it calls or contains functions. */
bool tr_is_functional(const tr_node *node);
/* The frame that a node's outputs are in: for an Exit, the one around its own. */
tr_frame *tr_output_frame(const tr_node *node);
/* Whether `inner` is `outer` or lies in it. NULL is around all. */
bool tr_frame_encloses(const tr_frame *outer, const tr_frame *inner);

/* The edges that leave each node, as they were when it was made. */
typedef struct {
    tr_node *consumer;
    int input;  /* -1 for a control edge */
    int output; /* the same */
} tr_use;

typedef struct {
    int *first; /* node i's are items[first[i]] up to items[first[i + 1]] */
    tr_use *items;
} tr_uses;

tr_uses tr_uses_of(const tr_graph *graph);
void tr_uses_free(tr_uses *uses);
/* The node that reads this one, if only one edge of any kind leaves it; else NULL. Mind the targets. */
tr_node *tr_sole_consumer(const tr_uses *uses, const tr_node *node);

/* These add to marks by id: all that the marked nodes wait for, or all that waits for them. */
void tr_mark_upstream(const tr_graph *graph, bool *marks);
void tr_mark_downstream(const tr_graph *graph, bool *marks);
/* For each node, whether it is a target. The array is in the draft's scratch memory. */
bool *tr_mark_targets(tr_draft *draft);
