/* The passes, in the order that graph/plan/compile.c runs them. Each leaves its draft tidy. */
#pragma once

#include "graph/passes/rewrite.h"

/* A tensor or node of a program's graph. `inside` is NULL, or the full name of a node that appears when
 * `node`, a call, is inlined. It has no padding, so that an array of them can be a key. */
typedef struct {
    const tr_node *node;
    const char *inside;
    int64_t index;
} tr_endpoint;

/* What a step asks of a graph: its feeds, then its fetches, then its targets, then pairs of tensors of
 * which the first takes the second's place. */
typedef struct {
    const tr_endpoint *endpoints;
    int feed_count, fetch_count, target_count, connection_count;
} tr_plan_request;

/* Copies what a request needs of the draft's library, cut at the feeds. `placement` gives each node's device
 * by its id, or -1. Fetches inside calls are left for tr_inline_functions to connect. */
tr_status *tr_extract(tr_draft *draft, const tr_plan_request *request, const int *placement);
/* Makes the draft a function's body. With `gradient`, that of SymbolicGradient. */
tr_status *tr_extract_function(tr_draft *draft, const tr_func *func, bool gradient);

/* Turns If, Case, While and For into dataflow control, and inlines the calls that can be. */
tr_status *tr_inline_functions(tr_draft *draft);
/* For a call that stays one. `first_argument` is the input that is the function's first. */
void tr_bypass_returned_handles(tr_draft *draft, tr_node *call, const tr_func *func, int first_argument);
/* Fails, naming them all, if the draft needs ops that we lack. */
tr_status *tr_check_ops(const tr_draft *draft);
/* Gives every node a device. */
tr_status *tr_place_draft(tr_draft *draft);
/* In a cluster, moves to the session's own device what needs its files or its tensor handles. */
tr_status *tr_keep_at_home(tr_draft *draft);
/* Applies a program's own kernels, and tells tensor handles and collectives what they need of the plan. */
void tr_specialise(tr_draft *draft, bool is_function);
/* Follows from the collectives' instance keys; 0 if there are none. */
int64_t tr_collective_graph_key(const tr_draft *draft);
/* Reads each ref where a value is wanted. */
tr_status *tr_read_refs(tr_draft *draft);
/* Gives every node its frame, and lets nodes read what constant Enters passed in. */
tr_status *tr_find_frames(tr_draft *draft);

/* Skips identities, and control edges that say nothing. */
tr_status *tr_simplify(tr_draft *draft);
/* Skips assignments of what a variable holds already. */
tr_status *tr_skip_idle_writes(tr_draft *draft);
tr_status *tr_fold_constants(tr_draft *draft);
/* Common subexpressions. */
tr_status *tr_cse(tr_draft *draft);

/* Splits the draft, which it takes, into one for each device in use. Their arguments and results keep the
 * `index` that they had in the whole. */
typedef TR_VEC(tr_draft) tr_drafts;
tr_status *tr_partition(tr_draft *draft, tr_drafts *out);
/* Fails unless a draft that came from another process is one that tr_partition could have made. */
tr_status *tr_check_part(const tr_draft *draft);

/* For each node, whether it is frozen: a constant, a read of a variable that the draft never writes, or pure
 * over frozen inputs. A frozen node may still have controls. The caller frees the array. */
bool *tr_find_frozen(const tr_draft *draft);
/* The same for the reads that may give the same in all iterations of their loop, as it has no effects and its
 * condition does not hang on them. */
bool *tr_find_steady_reads(const tr_draft *draft);
/* Skips the products that are waited for, but never read. */
tr_status *tr_skip_unread(tr_draft *draft);
/* Lets Switches read what their LoopCond does. */
tr_status *tr_skip_predicates(tr_draft *draft);
/* Part of tr_specialise. */
void tr_mark_collectives(tr_draft *draft);
/* Has the tensors that leave the process of that device made in shared memory. */
void tr_mark_crossings(tr_draft *draft, int device);
/* Sorts a part so that its Sends come early. Last of all, as tidying would undo it. */
void tr_hasten_sends(tr_draft *draft);
/* Spares a loop that generates tokens the copies of its cache. */
tr_status *tr_update_caches(tr_draft *draft);
/* Moves ReluGrad ahead of MaxPoolGrad, where there is less for it to do. */
tr_status *tr_gate_before_spreading(tr_draft *draft);
/* Makes a convolution between SpaceToBatchND and BatchToSpaceND a dilated one. */
tr_status *tr_restore_dilations(tr_draft *draft);
/* Has a concatenation of concatenations take their pieces. */
tr_status *tr_flatten_concatenations(tr_draft *draft);
/* Each makes one node of several. */
tr_status *tr_fuse_gates(tr_draft *draft);
tr_status *tr_fuse_attention(tr_draft *draft);
tr_status *tr_fuse_transposes(tr_draft *draft);
tr_status *tr_fuse_layers(tr_draft *draft);
tr_status *tr_fuse_updates(tr_draft *draft);
tr_status *tr_fuse_chains(tr_draft *draft);
/* Moves the frozen nodes that depend on variables, or are packed, into a prologue, whose results the device
 * keeps. */
tr_status *tr_hoist_frozen(tr_draft *draft);
/* Drops all else but a read of each table, and makes the results empty. */
tr_status *tr_keep_only_prologue(tr_draft *draft);
/* Joins the layers around a depthwise one, so that the images between them stay in the caches. */
tr_status *tr_stack_layers(tr_draft *draft);
/* Has convolutions write their results straight into the concatenation that reads them. */
tr_status *tr_concatenate_in_place(tr_draft *draft);
/* Multiplies a list's items before the loop whose layer would take them one by one. */
tr_status *tr_multiply_ahead(tr_draft *draft);
/* Has a loop do only once the reads and the costly pure work that are the same in all its iterations. */
tr_status *tr_hoist_invariants(tr_draft *draft);
