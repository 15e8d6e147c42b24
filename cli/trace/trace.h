/* A trace as the verbs see it: the records of all its processes, in one order that respects causes. */
#pragma once

#include "cli/trace/sources.h"

#define TR_NEVER INT64_MIN

enum {
    TR_NONE = -1 /* as the index of an event */
};

/* A name of an actor, a node, a kind of message or anything else. Label 0 is the empty one. */
typedef struct {
    const char *text;     /* as it is shown */
    tr_bytes whole;       /* as it was recorded, with a NUL after it */
    const char *op;       /* "" unless it is a node's */
    const char *shown_op; /* the same, or for a node that passes have made, what it stands for */
    int process;
} tr_label;

typedef struct {
    tr_trace_source source;
    const char *task;
    int first_label, label_count;
    int first_value; /* only until the merge */
    bool has_session;
    bool forgets;     /* a ring has gone round */
    int64_t shift_ns; /* from its clock to the trace's */
    int64_t now_ns;   /* or its last moment */
    /* With labels, and steps and times as the events have them. Zeroed if it was not recorded. */
    tr_peak peak;
    TR_VEC(tr_holding) holdings;
    TR_VEC(tr_model_cell) models; /* with labels */
} tr_process;

/* A message, or the run of a node. Times count from the trace's beginning. */
typedef struct {
    uint64_t id, parent_id, bytes;
    int64_t step;       /* as it is shown, or 0 */
    int64_t time_ns;    /* a message was sent */
    int64_t handled_ns; /* its receiver took it up; TR_NEVER if that is not known */
    int64_t duration_ns;
    int parent;
    int kind, node, from, to; /* labels. A node's run has 0 for `kind` and `to` */
    int process;
    int off_cpu_us;  /* of a long turn: for how long its thread was not running */
    int iteration;   /* from 0, or TR_NONE */
    int first_value; /* or TR_NONE; the rest follow, with the same id */
} tr_event;

typedef struct {
    tr_wait_cell cell; /* with labels for its names, and the step and times as the events have them */
    const char *text;
    int process, event;
} tr_open_wait;

/* A record of TR_KIND_STEP or TR_KIND_FAILURE. */
typedef struct {
    int64_t step;
    tr_name kind;
    int text, goals; /* labels */
    int process;
} tr_mark;

typedef struct {
    tr_tally tally; /* with a label, and the step and times as the events have them */
    int process;
} tr_omission;

typedef struct {
    int64_t number;
    const char *name;         /* "load", "warm-up", a signature's, or else what it fetches */
    const char *failure;      /* a code's name, or NULL */
    int64_t start_ns, end_ns; /* it ends with its answer, or else with the last that is known of it */
    int answer;               /* an event, or TR_NONE */
    TR_VEC(int) events, omissions;
    int64_t omitted_from_ns, omitted_to_ns;
} tr_traced_step;

typedef struct {
    TR_VEC(tr_process) processes;
    TR_VEC(tr_label) labels;
    TR_VEC(tr_event) events;
    TR_VEC(tr_value_record) values; /* with labels for their names */
    TR_VEC(tr_open_wait) waits;
    TR_VEC(tr_omission) omissions;
    TR_VEC(tr_traced_step) steps; /* by number */
    TR_VEC(tr_record) turns;      /* only until the merge */
    TR_VEC(tr_mark) marks;        /* the same */
    TR_VEC(const char *) gaps;    /* what is missing, in words */
    TR_VEC(uint64_t) sessions;    /* their numbers as recorded, in the order in which they are shown */
    tr_trace_level level;         /* the lowest of its processes' */
    tr_arena arena;
} tr_trace;

/* `where` is a folder, a file, a pid or HOST:PORT. `out` must be freed even after a failure. */
tr_status *tr_trace_load(const char *where, const tr_access *access, tr_trace *out);
void tr_trace_free(tr_trace *trace);

/* The stages of that. */
void tr_trace_read(tr_trace *trace, const tr_trace_source *source);
void tr_trace_shorten_names(tr_trace *trace);
void tr_trace_merge(tr_trace *trace);
/* The last stages of the merge. */
void tr_trace_number_steps(tr_trace *trace);
void tr_trace_index_steps(tr_trace *trace);
/* For a replay's records, whose sessions may have begun in another order. */
void tr_trace_number_steps_as(tr_trace *trace, const tr_trace *model);

/* ---- Steps ---- */

/* NULL if there is none. */
tr_traced_step *tr_step_numbered(const tr_trace *trace, int64_t number);

static inline int64_t tr_step_duration(const tr_traced_step *step) {
    return step->end_ns - step->start_ns;
}

/* The answered steps of one name, quickest first. */
typedef TR_VEC(const tr_traced_step *) tr_step_group;
typedef TR_VEC(tr_step_group) tr_step_groups;

tr_step_groups tr_group_steps(const tr_trace *trace);
void tr_step_groups_free(tr_step_groups *groups);
/* Of the user's own steps, the commonest; of equals, the last to begin. NULL if there is no group. */
const tr_step_group *tr_main_group(const tr_step_groups *groups);

static inline const tr_traced_step *tr_median_step(const tr_step_group *group) {
    return group->items[(group->count - 1) / 2];
}

/* ---- Labels, events and values ---- */

static inline const char *tr_label_text(const tr_trace *trace, int label) {
    return trace->labels.items[label].text;
}

/* The part of a label after `field`, or NULL. The first is `whole.data`. */
static inline const char *tr_next_field(const tr_label *label, const char *field) {
    const char *next = field ? field + strlen(field) + 1 : NULL;
    return next && next <= label->whole.data + label->whole.size ? next : NULL;
}

/* The first of a node's members, key and inputs, or NULL. */
static inline const char *tr_first_detail(const tr_label *node) {
    return *node->op ? tr_next_field(node, tr_next_field(node, node->op)) : NULL;
}

/* Steps through the nodes that were fused or folded into one. `*field` begins as NULL. */
const char *tr_next_member(const tr_label *node, const char **field);

static inline bool tr_is_node(const tr_event *event) {
    return !event->kind;
}

static inline const char *tr_event_kind(const tr_trace *trace, const tr_event *event) {
    return tr_is_node(event) ? "node" : tr_label_text(trace, event->kind);
}

static inline bool tr_moves_tensors(const tr_trace *trace, const tr_event *message) {
    const char *kind = tr_event_kind(trace, message);
    return tr_streq(kind, "send") || tr_streq(kind, "ring") || tr_streq(kind, "recv") ||
           tr_streq(kind, "packet");
}

static inline bool tr_is_executor(const tr_trace *trace, int actor) {
    return !*trace->labels.items[actor].op && tr_starts_with(tr_label_text(trace, actor), "executor");
}

/* When it failed, or else the last moment of its process. */
static inline int64_t tr_wait_end(const tr_trace *trace, const tr_open_wait *wait) {
    return wait->cell.failed_ns == TR_NEVER ? trace->processes.items[wait->process].now_ns
                                            : wait->cell.failed_ns;
}

static inline const char *tr_task_of(const tr_trace *trace, int process) {
    return trace->processes.items[process].task;
}

/* The outputs that a node's event has: `for (v = tr_first_value(...); v; v = tr_next_value(trace, v))`. */
static inline const tr_value_record *tr_first_value(const tr_trace *trace, const tr_event *event) {
    return event->first_value == TR_NONE ? NULL : &trace->values.items[event->first_value];
}

static inline const tr_value_record *tr_next_value(const tr_trace *trace, const tr_value_record *value) {
    return value + 1 < trace->values.items + trace->values.count && value[1].id == value->id ? value + 1
                                                                                             : NULL;
}

/* The same for the variables that a node has written. Its device recorded them, with the node's effect. */
static inline const tr_value_record *tr_first_state(const tr_trace *trace, const tr_event *node) {
    const tr_event *events = trace->events.items;
    const int effect = tr_is_node(node) && node->parent != TR_NONE ? events[node->parent].parent : TR_NONE;
    const bool is_its =
        effect != TR_NONE && events[effect].node == node->node && !tr_is_node(&events[effect]);
    return is_its ? tr_first_value(trace, &events[effect]) : NULL;
}

static inline bool tr_is_finite(const tr_value_record *value) {
    return !value->nans && !value->infinities;
}
