#include "cli/trace/spread.h"

#include "cli/trace/findings.h"
#include "graph/ops/op.h"

typedef struct {
    uint64_t identity;
    int maker, name; /* labels: of the first node that gave its handle, and of what that calls it */
    int carrier;     /* of what it holds that is not finite, or TR_NONE */
    bool is_variable, was_read;
} resource;

/* Where values are kept, other than in a resource. */
enum {
    IN_LIST = 1,
    IN_RESULTS
};

typedef struct {
    const tr_value_record *value; /* NULL if it is not known */
    resource *resource;
    int carrier;
} input;

typedef struct {
    tr_spread *spread;
    const tr_trace *trace;
    int *carrier_of;      /* by value, + 1 */
    tr_table stored;      /* carriers + 1, by their place and their value's hash */
    bool *is_piped;       /* by actor: it runs a pipeline's function */
    bool *is_function;    /* the same, or that of a call from another device */
    int latest_piped;     /* the latest carrier to go into a pipeline */
    TR_VEC(input) inputs; /* of the node at hand */
} survey;

bool tr_chooses(const tr_label *node) {
    return tr_starts_with(node->op, "Select");
}

static tr_carrier *carrier_at(const survey *self, int carrier) {
    return &self->spread->carriers.items[carrier];
}

static resource *resource_of(const tr_spread *self, const tr_value_record *handle) {
    return tr_table_get(&self->resources, tr_id_key(&handle->hash));
}

int tr_variable_label(const tr_spread *self, const tr_value_record *state) {
    const resource *variable = resource_of(self, state);
    return !variable || !variable->is_variable ? 0 : variable->name ? variable->name : variable->maker;
}

static void find_resources(tr_spread *self, const tr_trace *trace) {
    for (const tr_event *event = trace->events.items; event < trace->events.items + trace->events.count;
         event++) {
        for (const tr_value_record *value = tr_first_value(trace, event); value;
             value = tr_next_value(trace, value)) {
            resource *known = value->kind == TR_KIND_VALUE ? NULL : resource_of(self, value);
            if (known && value->kind == TR_KIND_STATE) known->is_variable = true;
            if (known || value->kind != TR_KIND_HANDLE) continue;
            known = tr_arena_copy(&self->arena,
                                  &(resource){value->hash, event->node, (int)value->resource, TR_NONE},
                                  sizeof *known);
            tr_table_put(&self->resources, tr_id_key(&known->identity), known);
        }
    }
}

/* ---- Values that are put away, and known again by their hashes ---- */

static void store(survey *self, uint64_t place, int carrier) {
    const uint64_t key = carrier_at(self, carrier)->value->hash ^ place;
    if (tr_table_get(&self->stored, tr_id_key(&key))) tr_table_remove(&self->stored, tr_id_key(&key));
    tr_table_put(&self->stored, tr_id_key(tr_arena_copy(&self->spread->arena, &key, sizeof key)),
                 (void *)(intptr_t)(carrier + 1));
}

static int find_stored(const survey *self, uint64_t place, const tr_value_record *value) {
    const uint64_t key = value->hash ^ place;
    return (int)(intptr_t)tr_table_get(&self->stored, tr_id_key(&key)) - 1;
}

/* ---- Causes ---- */

/* How well an input explains an output. A NaN beats an Inf, and then likeness counts. */
static int fit(const tr_value_record *from, const tr_value_record *to) {
    if (!to) return from->nans ? 2 : 1;
    if (!to->nans) return from->infinities ? 1 : 0;
    if (!from->nans) return 1;
    return 2 + (from->nans == to->nans) + 2 * (from->first_nan == to->first_nan) +
           4 * (from->hash == to->hash);
}

/* With a NULL `value`, the worst. Of equals, the one that began first. */
static int best_input(const survey *self, const tr_value_record *value) {
    int best = TR_NONE, best_fit = 0;
    for (const input *each = self->inputs.items; each < self->inputs.items + self->inputs.count; each++) {
        if (each->carrier == TR_NONE) continue;
        const tr_carrier *carrier = carrier_at(self, each->carrier);
        const int its_fit = fit(carrier->value, value);
        if (its_fit < tr_max(best_fit, 1) ||
            (its_fit == best_fit && carrier->origin >= carrier_at(self, best)->origin))
            continue;
        best = each->carrier;
        best_fit = its_fit;
    }
    return best;
}

static int cause_of(survey *self, const tr_event *event, const tr_value_record *value) {
    const bool is_argument = tr_streq(self->trace->labels.items[event->node].op, "_Arg");
    bool may_be_piped = is_argument && self->is_piped[event->from];
    int found = is_argument ? find_stored(self, IN_RESULTS, value) : TR_NONE;
    for (int i = 0; i < self->inputs.count && found == TR_NONE; i++) {
        const input *each = &self->inputs.items[i];
        if (each->value && each->value->kind == TR_KIND_VARIANT) found = find_stored(self, IN_LIST, value);
        if (!each->resource || each->resource->is_variable) continue;
        each->resource->was_read = true;
        found = find_stored(self, each->resource->identity, value);
        may_be_piped |= tr_starts_with(self->trace->labels.items[event->node].op, "Iterator");
    }
    if (found == TR_NONE && may_be_piped) found = find_stored(self, IN_RESULTS, value);
    if (found == TR_NONE && may_be_piped) found = self->latest_piped;
    return found == TR_NONE ? best_input(self, value) : found;
}

static int add_carrier(survey *self, int event, const tr_value_record *value, int cause) {
    const int added = self->spread->carriers.count;
    bool has_inputs = false;
    for (int i = 0; i < self->inputs.count; i++)
        has_inputs |= self->inputs.items[i].value && self->inputs.items[i].value->kind == TR_KIND_VALUE;
    if (cause != TR_NONE) carrier_at(self, cause)->spreads = true;
    const tr_carrier carrier = {event,
                                value,
                                cause,
                                cause == TR_NONE ? added : carrier_at(self, cause)->origin,
                                .has_inputs = has_inputs,
                                .consumer = TR_NONE,
                                .fetch = TR_NONE};
    tr_vec_push(&self->spread->carriers, carrier);
    return added;
}

/* ---- One node ---- */

static int *place_of(const survey *self, const tr_value_record *value) {
    return &self->carrier_of[value - self->trace->values.items];
}

static void gather_inputs(survey *self, int at, const tr_label *node) {
    self->inputs.count = 0;
    for (const char *field = tr_first_input(node); field; field = tr_next_field(node, field)) {
        input each = {tr_maker_of_input(&self->spread->lineage, at, field).value, .carrier = TR_NONE};
        if (each.value && each.value->kind == TR_KIND_HANDLE)
            each.resource = resource_of(self->spread, each.value);
        if (each.value)
            each.carrier = each.resource ? each.resource->carrier : *place_of(self, each.value) - 1;
        tr_carrier *carrier = each.carrier == TR_NONE ? NULL : carrier_at(self, each.carrier);
        if (carrier && (carrier->consumer == TR_NONE || tr_chooses(node))) carrier->consumer = at;
        tr_vec_push(&self->inputs, each);
    }
    const tr_value_record *condition =
        tr_chooses(node) && self->inputs.count == 3 ? self->inputs.items->value : NULL;
    if (condition && condition->least == condition->most)
        self->inputs.items[condition->most ? 2 : 1].carrier = TR_NONE;
}

/* The carrier for a list or a resource that takes in the node's inputs, or TR_NONE. */
static int put_in(survey *self, int at, uint64_t place, int holder) {
    for (int i = 0; i < self->inputs.count; i++)
        if (self->inputs.items[i].carrier != TR_NONE && self->inputs.items[i].value->kind == TR_KIND_VALUE)
            store(self, place, self->inputs.items[i].carrier);
    const int worst = best_input(self, NULL);
    if (worst == TR_NONE || carrier_at(self, worst)->holder == holder) return worst;
    const int added = add_carrier(self, at, carrier_at(self, worst)->value, worst);
    carrier_at(self, added)->holder = holder;
    return added;
}

static void write_variables(survey *self, int at) {
    const tr_event *event = &self->trace->events.items[at];
    for (const tr_value_record *state = tr_first_state(self->trace, event); state;
         state = tr_next_value(self->trace, state)) {
        resource *variable = resource_of(self->spread, state);
        if (!variable) continue;
        variable->carrier =
            tr_is_finite(state) ? TR_NONE : add_carrier(self, at, state, best_input(self, state));
        if (variable->carrier == TR_NONE) continue;
        carrier_at(self, variable->carrier)->holder = tr_variable_label(self->spread, state);
        carrier_at(self, variable->carrier)->is_variable = true;
    }
}

/* A queue, a table or an array. It stands for the first bad value that it got, until one has been read. */
static void write_resource(survey *self, int at) {
    input *handle = self->inputs.items;
    while (handle < self->inputs.items + self->inputs.count && !handle->resource) handle++;
    if (handle == self->inputs.items + self->inputs.count || handle->resource->is_variable) return;
    resource *written = handle->resource;
    handle->carrier = TR_NONE;
    const int added = put_in(self, at, written->identity, written->maker);
    if (added == TR_NONE) return;
    if (written->carrier == TR_NONE || written->was_read || !carrier_at(self, written->carrier)->value->nans)
        written->carrier = added;
    written->was_read = false;
}

static void note_result(survey *self, int at, int carrier) {
    const int executor = self->trace->events.items[at].from;
    store(self, IN_RESULTS, carrier);
    if (self->is_piped[executor]) self->latest_piped = carrier;
    if (!self->is_function[executor] && carrier_at(self, carrier)->fetch == TR_NONE)
        carrier_at(self, carrier)->fetch = at;
}

/* Its outputs count only where the records do not tell what is behind them. */
static void visit_passer(survey *self, int at, const tr_label *node) {
    self->inputs.count = 0;
    for (const tr_value_record *value = tr_first_value(self->trace, &self->trace->events.items[at]); value;
         value = tr_next_value(self->trace, value)) {
        const tr_output maker = tr_maker_of(&self->spread->lineage, (tr_output){at, value});
        if (maker.value == value && !tr_is_finite(value))
            *place_of(self, value) = add_carrier(self, at, value, TR_NONE) + 1;
        if (*place_of(self, maker.value) && tr_is_steps_result(node))
            note_result(self, at, *place_of(self, maker.value) - 1);
    }
}

static void visit_node(survey *self, int at, const tr_label *node) {
    const tr_event *event = &self->trace->events.items[at];
    gather_inputs(self, at, node);
    for (const tr_value_record *value = tr_first_value(self->trace, event); value;
         value = tr_next_value(self->trace, value)) {
        int carrier = TR_NONE;
        if (value->kind == TR_KIND_VARIANT) carrier = put_in(self, at, IN_LIST, event->node);
        if (!tr_is_finite(value)) carrier = add_carrier(self, at, value, cause_of(self, event, value));
        if (carrier != TR_NONE && strstr(node->op, "Dataset")) self->latest_piped = carrier;
        *place_of(self, value) = carrier + 1;
    }
    write_variables(self, at);
    const tr_op *op = best_input(self, NULL) == TR_NONE ? NULL : tr_op_find(node->op);
    if (op && tr_op_is_stateful(op)) write_resource(self, at);
}

static void visit_message(survey *self, const tr_event *message) {
    if (!tr_streq(tr_event_kind(self->trace, message), "start")) return;
    const char *starter = tr_label_text(self->trace, message->from);
    self->is_piped[message->to] = tr_starts_with(starter, "iterator") || tr_starts_with(starter, "branch");
    self->is_function[message->to] = self->is_piped[message->to] || tr_starts_with(starter, "functions");
}

tr_spread tr_spread_of(const tr_trace *trace) {
    tr_spread spread = {0};
    bool is_finite = true;
    for (int i = 0; i < trace->values.count; i++) is_finite &= tr_is_finite(&trace->values.items[i]);
    if (is_finite) return spread;
    spread.lineage = tr_lineage_of(trace);
    find_resources(&spread, trace);
    survey self = {&spread,
                   trace,
                   tr_alloc_array((size_t)trace->values.count, sizeof(int)),
                   .is_piped = tr_arena_array(&spread.arena, (size_t)trace->labels.count, sizeof(bool)),
                   .is_function = tr_arena_array(&spread.arena, (size_t)trace->labels.count, sizeof(bool)),
                   .latest_piped = TR_NONE};
    for (int at = 0; at < trace->events.count; at++) {
        const tr_event *event = &trace->events.items[at];
        const tr_label *node = &trace->labels.items[event->node];
        if (!tr_is_node(event))
            visit_message(&self, event);
        else if (tr_only_passes_on(node))
            visit_passer(&self, at, node);
        else
            visit_node(&self, at, node);
    }
    free(self.carrier_of);
    tr_table_free(&self.stored);
    tr_vec_free(&self.inputs);
    return spread;
}

void tr_spread_free(tr_spread *self) {
    tr_lineage_free(&self->lineage);
    tr_vec_free(&self->carriers);
    tr_table_free(&self->resources);
    tr_arena_free(&self->arena);
}
