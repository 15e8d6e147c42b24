/* A node's name lists the keys of its inputs. As iterations run in sequence, an input comes from the latest
 * run that has that key. Where there is a choice, as at a Merge, the value's hash makes it. */
#include "cli/trace/lineage.h"

#include "cli/trace/findings.h"

static const tr_output unknown = {TR_NONE};
/* The results of all calls are kept under one key, as a call does not list them. */
static const char result_key[] = "";

static const tr_label *node_of(const tr_lineage *self, int event) {
    return &self->trace->labels.items[self->trace->events.items[event].node];
}

static const char *own_key(const tr_label *node) {
    for (const char *field = tr_first_detail(node); field; field = tr_next_field(node, field))
        if (*field == TR_FIELD_KEY) return field + 1;
    return node->whole.data;
}

bool tr_is_steps_result(const tr_label *node) {
    return tr_streq(node->op, "_Retval") && strchr(own_key(node), TR_OUTERMOST);
}

static const char *key_of(const tr_label *node) {
    return tr_streq(node->op, "_Retval") && !tr_is_steps_result(node) ? result_key : own_key(node);
}

const char *tr_first_input(const tr_label *node) {
    const char *field = tr_first_detail(node);
    while (field && (*field == TR_FIELD_KEY || *field == TR_FIELD_MEMBER)) field = tr_next_field(node, field);
    return field;
}

static uint64_t in_step(uint64_t hash, const tr_event *event) {
    return hash + (uint64_t)event->step * UINT64_C(0x9e3779b97f4a7c15);
}

static int by_key(const void *a, const void *b) {
    const tr_keyed_run *x = a, *y = b;
    return x->key != y->key ? (x->key > y->key) - (x->key < y->key) : x->event - y->event;
}

tr_lineage tr_lineage_of(const tr_trace *trace) {
    tr_lineage self = {trace, .makers = tr_alloc_array((size_t)trace->values.count + 1, sizeof(tr_output))};
    uint64_t *hashes = tr_alloc_array((size_t)trace->labels.count, sizeof *hashes);
    for (int at = 0; at < trace->events.count; at++) {
        const tr_event *event = &trace->events.items[at];
        const tr_label *node = node_of(&self, at);
        /* A _Send leaves no record but its message. */
        if (!tr_is_node(event) && !tr_streq(node->op, "_Send")) continue;
        if (!hashes[event->node]) hashes[event->node] = tr_hash(tr_bytes_of(key_of(node)));
        tr_vec_push(&self.runs, (tr_keyed_run){in_step(hashes[event->node], event), at});
    }
    if (self.runs.count) qsort(self.runs.items, (size_t)self.runs.count, sizeof(tr_keyed_run), by_key);
    free(hashes);
    return self;
}

void tr_lineage_free(tr_lineage *self) {
    tr_vec_free(&self->runs);
    free(self->makers);
}

/* ---- Searching ---- */

enum {
    ANY_OUTPUT = -1,
    /* How many runs a known value is looked for in. Its maker may be ahead by an iteration, or on another
     * device by many. */
    RUNS_NEARBY = 2,
    RUNS_AFAR = 4096,
    MOST_SEARCHED = 1 << 16, /* events, for one whose key is not known */
};

typedef struct {
    tr_bytes key;
    long output;
    const tr_value_record *like; /* if the value is known */
    int other_than;              /* an iteration that it is not from, or 0 */
} query;

static query query_for(const char *input, const tr_value_record *like) {
    const char *colon = strchr(input, ':');
    if (!colon) return (query){tr_bytes_of(input), ANY_OUTPUT, like};
    return (query){{input, (size_t)(colon - input)}, strtol(colon + 1, NULL, 10), like};
}

/* The last run of that key before `event`, in its step; or NULL. */
static const tr_keyed_run *run_before(const tr_lineage *self, tr_bytes key, int event) {
    const tr_keyed_run bound = {in_step(tr_hash(key), &self->trace->events.items[event]), event};
    int low = 0;
    for (int high = self->runs.count; low < high;) {
        const int middle = low + (high - low) / 2;
        if (by_key(&self->runs.items[middle], &bound) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && self->runs.items[low - 1].key == bound.key ? &self->runs.items[low - 1] : NULL;
}

static const tr_keyed_run *previous_run(const tr_lineage *self, const tr_keyed_run *run) {
    return run > self->runs.items && run[-1].key == run->key ? run - 1 : NULL;
}

static const tr_value_record *value_for(const tr_trace *trace, int event, query wanted) {
    const tr_value_record *value = tr_first_value(trace, &trace->events.items[event]);
    while (value && ((wanted.output != ANY_OUTPUT && value->output != wanted.output) ||
                     (wanted.like && value->hash != wanted.like->hash)))
        value = tr_next_value(trace, value);
    return value;
}

static tr_output find_before(const tr_lineage *self, int event, query wanted, int most_runs) {
    for (const tr_keyed_run *run = run_before(self, wanted.key, event); run && most_runs--;
         run = previous_run(self, run)) {
        const tr_value_record *value = value_for(self->trace, run->event, wanted);
        if (value &&
            (!wanted.other_than || self->trace->events.items[run->event].iteration != wanted.other_than))
            return (tr_output){run->event, value};
    }
    return unknown;
}

/* What a loop carries comes from the iteration before, even if its maker has run again since. */
static tr_output find_input(const tr_lineage *self, int consumer, const char *input,
                            const tr_value_record *like, int most_runs) {
    const int iteration = self->trace->events.items[consumer].iteration;
    const char *later = iteration > 0 ? strchr(input, TR_LATER_SOURCE) : NULL;
    if (!later) return find_before(self, consumer, query_for(input, like), most_runs);
    query wanted = query_for(later + 1, like);
    wanted.other_than = iteration;
    const tr_output found = find_before(self, consumer, wanted, RUNS_NEARBY);
    return found.value ? found : find_before(self, consumer, query_for(later + 1, like), RUNS_AFAR);
}

static tr_output behind_edge(const tr_lineage *self, tr_output received, const char *edge) {
    const tr_keyed_run *send = run_before(self, query_for(edge, NULL).key, received.event);
    const char *source = send ? tr_first_input(node_of(self, send->event)) : NULL;
    return source ? find_input(self, received.event, source, received.value, RUNS_AFAR) : unknown;
}

/* A call on another device leaves no record of its results, but of what made them. */
static tr_output behind_call(const tr_lineage *self, tr_output call) {
    const tr_trace *trace = self->trace;
    if (!tr_streq(node_of(self, call.event)->op, "RemoteCall"))
        return find_before(self, call.event, (query){tr_bytes_of(result_key), call.value->output, call.value},
                           RUNS_AFAR);
    for (int at = call.event - 1; at >= tr_max(call.event - MOST_SEARCHED, 0); at--) {
        const tr_value_record *value =
            value_for(trace, at, (query){.output = ANY_OUTPUT, .like = call.value});
        if (value && trace->events.items[at].step == trace->events.items[call.event].step)
            return (tr_output){at, value};
    }
    return unknown;
}

/* Where a node that only hands a value on has got it from. */
static tr_output behind(const tr_lineage *self, tr_output seen) {
    const tr_label *node = node_of(self, seen.event);
    const char *input = tr_first_input(node);
    if (tr_ends_with(node->op, "Call")) return behind_call(self, seen);
    if (input && tr_streq(node->op, "_Recv")) return behind_edge(self, seen, input);
    const bool merges = tr_ends_with(node->op, "Merge");
    const uint32_t passed = tr_streq(node->op, "IdentityN") ? seen.value->output : 0;
    tr_output latest = unknown;
    for (uint32_t i = 0; input; input = tr_next_field(node, input), i++) {
        if (!merges && i != passed) continue;
        const tr_output each = find_input(self, seen.event, input, seen.value, RUNS_NEARBY);
        if (each.event > latest.event) latest = each;
    }
    return latest;
}

/* A loop may hand a value on a million times, so each way is gone only once. */
tr_output tr_maker_of(const tr_lineage *self, tr_output seen) {
    const tr_value_record *values = self->trace->values.items;
    TR_VEC(tr_output *) passed = {0};
    while (seen.value && tr_only_passes_on(node_of(self, seen.event))) {
        tr_output *known = &self->makers[seen.value - values];
        const tr_output earlier = known->value ? *known : behind(self, seen);
        if (!earlier.value || earlier.value == seen.value) break;
        tr_vec_push(&passed, known);
        seen = earlier;
    }
    for (int i = 0; i < passed.count; i++) *passed.items[i] = seen;
    tr_vec_free(&passed);
    return seen;
}

tr_output tr_maker_of_input(const tr_lineage *self, int consumer, const char *input) {
    return tr_maker_of(self, find_input(self, consumer, input, NULL, RUNS_NEARBY));
}

int tr_run_of_input(const tr_lineage *self, int consumer, const char *input) {
    const char *later =
        self->trace->events.items[consumer].iteration > 0 ? strchr(input, TR_LATER_SOURCE) : NULL;
    const tr_keyed_run *run = run_before(self, query_for(later ? later + 1 : input, NULL).key, consumer);
    return run ? run->event : TR_NONE;
}
