/* A node's name lists the keys of its inputs. As iterations run in sequence, an input comes from the latest
 * run that has that key. Where there is a choice, as at a Merge, the value's hash makes it. */
#include "cli/trace/lineage.h"

#include "cli/trace/findings.h"

typedef TR_VEC(int) event_list;

static const tr_output unknown = {TR_NONE};
/* The results of all calls are kept under one key, as a call does not list them. */
static const char result_key[] = "";

static const tr_label *node_of(const tr_lineage *self, int event) {
    return &self->trace->labels.items[self->trace->events.items[event].node];
}

static const char *key_of(const tr_label *node) {
    if (tr_streq(node->op, "_Retval")) return result_key;
    for (const char *field = tr_first_detail(node); field; field = tr_next_field(node, field))
        if (*field == TR_FIELD_KEY) return field + 1;
    return node->whole.data;
}

const char *tr_first_input(const tr_label *node) {
    const char *field = tr_first_detail(node);
    while (field && (*field == TR_FIELD_KEY || *field == TR_FIELD_MEMBER)) field = tr_next_field(node, field);
    return field;
}

static event_list *runs_for(tr_lineage *self, const char *key) {
    event_list *runs = tr_table_find(&self->runs, key);
    if (runs) return runs;
    runs = tr_arena_alloc(&self->arena, sizeof *runs);
    tr_table_put(&self->runs, tr_bytes_of(key), runs);
    return runs;
}

tr_lineage tr_lineage_of(const tr_trace *trace, int last) {
    tr_lineage self = {trace, trace->events.items[last].step};
    event_list **by_label = tr_alloc_array((size_t)trace->labels.count, sizeof(event_list *));
    for (int at = 0; at < last; at++) {
        const tr_event *event = &trace->events.items[at];
        const tr_label *node = node_of(&self, at);
        /* A _Send leaves no record but its message. */
        if (event->step != self.step || (event->first_value == TR_NONE && !tr_streq(node->op, "_Send")))
            continue;
        if (!by_label[event->node]) by_label[event->node] = runs_for(&self, key_of(node));
        tr_vec_push(by_label[event->node], at);
    }
    free(by_label);
    return self;
}

void tr_lineage_free(tr_lineage *self) {
    for (int i = 0; i < self->runs.count; i++) tr_vec_free((event_list *)self->runs.entries[i].value);
    tr_table_free(&self->runs);
    tr_arena_free(&self->arena);
}

/* ---- Searching ---- */

enum {
    ANY_OUTPUT = -1,
    /* How many runs a known value is looked for in. Its maker may be ahead by an iteration, or on another
     * device by many. */
    RUNS_NEARBY = 2,
    RUNS_AFAR = 4096,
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

static int count_before(const event_list *runs, int event) {
    int low = 0;
    for (int high = runs ? runs->count : 0; low < high;) {
        const int middle = low + (high - low) / 2;
        if (runs->items[middle] < event)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const tr_value_record *value_for(const tr_trace *trace, int event, query wanted) {
    const tr_value_record *value = tr_first_value(trace, &trace->events.items[event]);
    while (value && ((wanted.output != ANY_OUTPUT && value->output != wanted.output) ||
                     (wanted.like && value->hash != wanted.like->hash)))
        value = tr_next_value(trace, value);
    return value;
}

static tr_output find_before(const tr_lineage *self, int event, query wanted, int most_runs) {
    const event_list *runs = tr_table_get(&self->runs, wanted.key);
    for (int i = count_before(runs, event) - 1, left = most_runs; i >= 0 && left; i--, left--) {
        const tr_value_record *value = value_for(self->trace, runs->items[i], wanted);
        if (value &&
            (!wanted.other_than || self->trace->events.items[runs->items[i]].iteration != wanted.other_than))
            return (tr_output){runs->items[i], value};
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
    const event_list *sends = tr_table_get(&self->runs, query_for(edge, NULL).key);
    const int count = count_before(sends, received.event);
    const char *source = count ? tr_first_input(node_of(self, sends->items[count - 1])) : NULL;
    return source ? find_input(self, received.event, source, received.value, RUNS_AFAR) : unknown;
}

/* A call on another device leaves no record of its results, but of what made them. */
static tr_output behind_call(const tr_lineage *self, tr_output call) {
    const tr_trace *trace = self->trace;
    if (!tr_streq(node_of(self, call.event)->op, "RemoteCall"))
        return find_before(self, call.event, (query){tr_bytes_of(result_key), call.value->output, call.value},
                           RUNS_AFAR);
    for (int at = call.event - 1; at >= 0; at--) {
        const tr_value_record *value =
            value_for(trace, at, (query){.output = ANY_OUTPUT, .like = call.value});
        if (value && trace->events.items[at].step == self->step) return (tr_output){at, value};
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

tr_output tr_maker_of_input(const tr_lineage *self, int consumer, const char *input) {
    tr_output seen = find_input(self, consumer, input, NULL, RUNS_NEARBY);
    while (seen.value && tr_only_passes_on(node_of(self, seen.event))) {
        const tr_output earlier = behind(self, seen);
        if (!earlier.value) break;
        seen = earlier;
    }
    return seen;
}
