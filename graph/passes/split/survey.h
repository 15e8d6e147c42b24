/* What the split's files share: the whole graph with its functions inlined, and what each node costs. */
#pragma once

#include "graph/ir/infer.h"
#include "graph/passes/split/split.h"

typedef struct {
    bool is_main;       /* the step that is being balanced runs it */
    bool is_supply;     /* it follows from constants and variables alone */
    bool from_variable; /* a supply that is more than constants */
    bool is_product;
    bool is_pinned; /* it has a reason of its own for its device */
    double work;    /* in multiply-adds */
    double weights; /* bytes that it holds between steps */

    /* Nodes that share a device form a group, for which its root speaks. */
    int parent;
    int device; /* or -1 */
    int rank;   /* of the reason for that device; the lowest prevails */
} tr_split_node;

typedef struct {
    tr_draft draft;
    const tr_sharding
        *sharding;            /* held; NULL if there is none. Those weights count as constants without size */
    TR_VEC(tr_endpoint) ends; /* of the main step: its fetches, and then its targets */
    int fetch_count;
    tr_inference *shapes;
    tr_split_node *nodes; /* by id */
    int count;
    int home;            /* the device in the session's own process */
    TR_VEC(int) targets; /* the devices to spread over, in the order of the stages */
} tr_survey;

/* split.c. Spreads the graph over the first device of each worker or, without workers, over all devices.
 * Nodes that `earlier` knows stay where they are. It and `sharding` may be NULL. Free the survey even if this
 * fails. */
tr_status *tr_survey_split(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                           const tr_split *earlier, const tr_sharding *sharding, tr_survey *out);
tr_split *tr_split_of(const tr_survey *survey, const tr_split *earlier);

/* candidates.c. With every layout undecided; NULL if no weight could be cut. */
tr_sharding *tr_find_candidates(const tr_survey *self, const tr_split_wish *wish);
/* The bytes that are one target's due, but at least so many as are worth parting. */
double tr_share_of_weights(const tr_survey *self);

/* survey.c */
tr_status *tr_survey_take(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                          const tr_sharding *sharding, tr_survey *out);
/* Takes a draft of the main step alone, whose nodes have their devices. */
void tr_survey_of_placed(tr_draft *draft, tr_survey *out);
void tr_survey_free(tr_survey *self);
/* A guess, for a batch of one. */
double tr_survey_bytes(const tr_survey *self, tr_port port);
tr_split_node *tr_group_of(const tr_survey *self, const tr_node *node);

static inline tr_node *tr_survey_node(const tr_survey *self, int id) {
    return self->draft.graph->nodes.items[id];
}

/* pins.c. Gives a device to each node that has a reason for one. */
tr_status *tr_pin_nodes(tr_survey *self, const tr_split_wish *wish, const tr_split *earlier);
/* Whether it needs the files, the kernels or the terminal of the session's own process. */
bool tr_stays_at_home(const tr_node *node);

/* groups.c */
void tr_form_groups(tr_survey *self);
/* Whether it does some of the main step's work, and so has a place in the order of the stages. */
bool tr_does_work(const tr_survey *self, const tr_node *node);

/* stages.c. Gives a device to each group that does some of that work. */
void tr_cut_stages(tr_survey *survey);
