#include "graph/ops/nn/ctc_beam.h"

#include "base/heap.h"
#include "base/memory.h"

#include <math.h>

/* A labelling that was in the beam at some step. Together they are a tree. */
typedef struct prefix {
    struct prefix *parent, *first_child, *sibling;
    int64_t label;
    struct branch *branch; /* while it is in the beam */
} prefix;

/* Logarithmic probabilities of the paths that spell a labelling: all, and by what they end in. */
typedef struct {
    double total, blank, label;
} chances;

typedef struct branch {
    chances chances;
    prefix *prefix;    /* of the labelling; for a newcomer, of its parent */
    int64_t new_label; /* a newcomer's, else -1 */
    bool displaced;    /* within this step */
} branch;

struct tr_beam {
    int64_t width, classes;
    prefix *prefixes;
    int64_t prefix_count;
    branch *branches; /* the best first */
    int64_t size;
    branch *next; /* a heap with the worst on top */
    int64_t next_size;
    double *log_probabilities; /* of this step's classes */
    branch **children;         /* by label, those of the branch at hand that are in the beam */
};

tr_status *tr_beam_new(tr_call *call, int64_t width, int64_t classes, int64_t most_steps, tr_beam **out) {
    TR_TRY(tr_scratch(call, 1, sizeof **out, out));
    tr_beam *beam = *out;
    *beam = (tr_beam){width, classes};
    TR_TRY(tr_scratch(call, width, sizeof(branch), &beam->branches));
    TR_TRY(tr_scratch(call, width, sizeof(branch), &beam->next));
    TR_TRY(tr_scratch(call, most_steps + 1, (size_t)width * sizeof(prefix), &beam->prefixes));
    TR_TRY(tr_scratch(call, classes, sizeof(double), &beam->log_probabilities));
    return tr_scratch_zeros(call, classes, sizeof(branch *), &beam->children);
}

void tr_beam_reset(tr_beam *beam) {
    beam->prefixes[0] = (prefix){.label = -1, .branch = beam->branches};
    beam->branches[0] = (branch){{0, 0, -INFINITY}, beam->prefixes, -1};
    beam->prefix_count = beam->size = 1;
}

static double log_add(double a, double b) {
    if (a == -INFINITY) return b;
    return fmax(a, b) + log1p(exp(-fabs(a - b)));
}

static void read_logits(tr_beam *beam, const double *logits) {
    double log_sum = -INFINITY;
    for (int64_t i = 0; i < beam->classes; i++) log_sum = log_add(log_sum, logits[i]);
    for (int64_t i = 0; i < beam->classes; i++) beam->log_probabilities[i] = logits[i] - log_sum;
}

static bool would_enter(const tr_beam *beam, double total) {
    return total > -INFINITY && (beam->next_size < beam->width || total > beam->next[0].chances.total);
}

static bool is_less_likely(const void *a, const void *b) {
    return ((const branch *)a)->chances.total < ((const branch *)b)->chances.total;
}

static tr_heap heap_of(const tr_beam *beam) {
    return (tr_heap){beam->next, sizeof(branch), is_less_likely};
}

static branch pop_worst(tr_beam *beam) {
    const branch worst = beam->next[0], last = beam->next[--beam->next_size];
    tr_heap_sink(heap_of(beam), beam->next_size, 0, &last);
    return worst;
}

static void enter(tr_beam *beam, branch entrant) {
    if (beam->next_size == beam->width) {
        const branch worst = pop_worst(beam);
        if (worst.new_label < 0) worst.prefix->branch->displaced = true;
    }
    tr_heap_rise(heap_of(beam), beam->next_size++, &entrant);
}

/* A label that repeats the last one counts only after a blank. */
static double chance_to_append(const branch *to, int64_t label) {
    return label == to->prefix->label ? to->chances.blank : to->chances.total;
}

static void carry_over(tr_beam *beam, const branch *old) {
    const prefix *self = old->prefix;
    chances now = {.blank = old->chances.total + beam->log_probabilities[beam->classes - 1],
                   .label = old->chances.label};
    if (self->parent) {
        if (self->parent->branch)
            now.label = log_add(now.label, chance_to_append(self->parent->branch, self->label));
        now.label += beam->log_probabilities[self->label];
    }
    now.total = log_add(now.blank, now.label);
    enter(beam, (branch){now, old->prefix, -1});
}

static void extend(tr_beam *beam, const branch *old) {
    for (const prefix *child = old->prefix->first_child; child; child = child->sibling)
        beam->children[child->label] = child->branch;
    for (int64_t label = 0; label < beam->classes - 1; label++) {
        const double total = chance_to_append(old, label) + beam->log_probabilities[label];
        branch *child = beam->children[label];
        beam->children[label] = NULL;
        if (!child && would_enter(beam, total))
            enter(beam, (branch){{total, -INFINITY, total}, old->prefix, label});
        /* As in TensorFlow, a child that has lost its place by now is not extended in its turn. */
        if (child && child->displaced) child->chances.total = -INFINITY;
    }
}

static prefix *child_of(tr_beam *beam, prefix *parent, int64_t label) {
    for (prefix *child = parent->first_child; child; child = child->sibling)
        if (child->label == label) return child;
    prefix *child = &beam->prefixes[beam->prefix_count++];
    *child = (prefix){.parent = parent, .sibling = parent->first_child, .label = label};
    return parent->first_child = child;
}

static void commit(tr_beam *beam) {
    for (int64_t i = 0; i < beam->size; i++) beam->branches[i].prefix->branch = NULL;
    beam->size = beam->next_size;
    for (int64_t i = beam->size - 1; i >= 0; i--) {
        branch *kept = &beam->branches[i];
        *kept = pop_worst(beam);
        if (kept->new_label >= 0) kept->prefix = child_of(beam, kept->prefix, kept->new_label);
        kept->prefix->branch = kept;
    }
}

void tr_beam_step(tr_beam *beam, const double *logits) {
    read_logits(beam, logits);
    for (int64_t i = 0; i < beam->size; i++) carry_over(beam, &beam->branches[i]);
    for (int64_t i = 0; i < beam->size; i++)
        if (would_enter(beam, beam->branches[i].chances.total)) extend(beam, &beam->branches[i]);
    commit(beam);
}

int64_t tr_beam_size(const tr_beam *beam) {
    return beam->size;
}

double tr_beam_log_probability(const tr_beam *beam, int64_t rank) {
    return beam->branches[rank].chances.total;
}

int64_t tr_beam_labels(const tr_beam *beam, int64_t rank, int64_t *labels) {
    int64_t length = 0;
    for (const prefix *at = beam->branches[rank].prefix; at->parent; at = at->parent) length++;
    int64_t place = length;
    for (const prefix *at = beam->branches[rank].prefix; at->parent; at = at->parent)
        labels[--place] = at->label;
    return length;
}
