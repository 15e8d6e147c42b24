/* How NaNs and infinities spread through a trace of level `values`: from node to node, and through variables,
 * lists, queues and pipelines from step to step. */
#pragma once

#include "cli/trace/lineage.h"

/* A value that is not finite, or something that holds one. */
typedef struct {
    int event;
    const tr_value_record *value; /* for a holder, of what it holds */
    int cause, origin;            /* carriers. An origin has TR_NONE, and itself */
    int holder;                   /* the label of the variable, queue or list that the node put it in, or 0 */
    bool is_variable;
    bool has_inputs; /* whose values are known */
    bool spreads;    /* it is the cause of another */
    int consumer;    /* a node that read it, or TR_NONE. One that chooses among its inputs comes first */
    int fetch;       /* the record of its leaving a step, or TR_NONE */
} tr_carrier;

typedef struct {
    tr_lineage lineage;
    TR_VEC(tr_carrier) carriers; /* each after its cause */
    tr_table resources;          /* by their handles' hashes */
    tr_arena arena;
} tr_spread;

tr_spread tr_spread_of(const tr_trace *trace);
void tr_spread_free(tr_spread *self);

/* The label of the variable that a state or a handle is about, or 0. */
int tr_variable_label(const tr_spread *self, const tr_value_record *state);
/* Whether the node picks each element from one of its inputs, as tf.where does. */
bool tr_chooses(const tr_label *node);
