/* What the executor tells the flight recorder: its waits, and from level `steps` on its nodes. */
#include "actors/executor/state.h"
#include "actors/tracing/names.h"
#include "actors/tracing/values.h"

typedef struct {
    const tr_node *node;
    tr_calls calls;
} called_node;

typedef struct {
    called_node key;
    tr_name name;
} known_name;

static tr_calls calls_around(const tr_activation *activation) {
    tr_calls calls = {0};
    for (int found = 0; found < TR_NAMED_CALLS && activation && activation->parent;
         activation = activation->parent)
        if (activation->instruction->action == TR_DO_CALL)
            calls.outward[found++] = activation->instruction->kernel.node;
    return calls;
}

tr_name tr_learn_name(tr_executor *self, const tr_activation *activation, const tr_node *node) {
    const called_node key = {node, calls_around(activation)};
    if (!key.calls.outward[0]) return self->names[node->id] = tr_trace_node(self->ctx, node, &key.calls);
    known_name *known = tr_table_get(&self->called_names, (tr_bytes){(const char *)&key, sizeof key});
    if (!known) {
        known = tr_memdup(&(known_name){key, tr_trace_node(self->ctx, node, &key.calls)}, sizeof *known);
        tr_table_put(&self->called_names, (tr_bytes){(const char *)&known->key, sizeof key}, known);
    }
    return known->name;
}

static bool is_loop(const tr_activation *activation) {
    return activation && activation->parent && activation->instruction->action == TR_DO_LOOP;
}

void tr_trace_outputs(tr_executor *self, const tr_activation *activation, const tr_node *node,
                      int64_t start_ns, tr_tensor *const *outputs, int count) {
    uint64_t bytes = 0;
    for (int i = 0; i < count; i++) bytes += outputs[i] ? tr_tensor_bytes(outputs[i]) : 0;
    const tr_activation *loop = activation;
    while (loop && !is_loop(loop)) loop = loop->parent;
    const uint64_t id = tr_record_node(self->ctx, self->step, tr_name_of(self, activation, node), start_ns,
                                       bytes, loop ? (uint32_t)loop->iteration + 1 : 0);
    if (tr_trace_level_of(self->ctx) < TR_TRACE_VALUES) return;
    for (int i = 0; i < count; i++)
        if (outputs[i]) tr_trace_value(self->ctx, id, i, outputs[i]);
}

void tr_trace_handover(tr_executor *self, const tr_activation *activation, const tr_node *node, int output,
                       tr_tensor *value) {
    if (!value || value->dtype == TR_BOOL) return; /* most of those only signal */
    tr_tensor **outputs = tr_alloc_array((size_t)output + 1, sizeof(tr_tensor *));
    outputs[output] = value;
    tr_trace_outputs(self, activation, node, tr_now(self->ctx), outputs, output + 1);
    free(outputs);
}

/* ---- Waits ---- */

static tr_wait_cell *cell_for(tr_executor *self, tr_wait_cell **cell, tr_wait_kind kind) {
    if (!*cell) *cell = tr_wait_new(self->ctx, kind, TR_NO_NAME, TR_NO_NAME);
    return *cell;
}

tr_wait_cell *tr_new_tensor_wait(tr_executor *self, const tr_activation *activation, const tr_node *recv) {
    return tr_wait_new(self->ctx, TR_WAIT_TENSOR, tr_name_of(self, activation, recv),
                       tr_intern(self->ctx, tr_attr_bytes(recv, "send_device")));
}

void tr_show_kernel(tr_executor *self, const tr_activation *activation, const tr_node *node) {
    tr_wait_cell *cell = cell_for(self, &self->waits.kernel, TR_WAIT_KERNEL);
    tr_wait_change(cell, tr_name_of(self, activation, node), TR_NO_NAME, 0);
    tr_wait_begin(self->ctx, cell, self->step);
}

/* The outermost loop is among the first activations. */
static void show_loop(tr_executor *self) {
    const tr_activation *loop = NULL;
    for (int i = 0; !loop && i < self->activations.count; i++)
        if (is_loop(self->activations.items[i])) loop = self->activations.items[i];
    /* If it has not moved on since the last turn, one inside it may be the one that runs. */
    const bool stands =
        loop && loop == self->waits.outer_loop && loop->iteration == self->waits.outer_iteration;
    self->waits.outer_loop = loop;
    self->waits.outer_iteration = loop ? loop->iteration : 0;
    if (!loop) {
        tr_wait_close(self->waits.loop);
        return;
    }
    for (int i = 0; stands && i < self->activations.count; i++)
        if (is_loop(self->activations.items[i]) && self->activations.items[i]->iteration > loop->iteration)
            loop = self->activations.items[i];
    tr_wait_cell *cell = cell_for(self, &self->waits.loop, TR_WAIT_LOOP);
    const tr_node *node = loop->instruction->kernel.node;
    tr_wait_change(cell, node == self->waits.loop_node ? cell->node : tr_trace_loop(self->ctx, node),
                   TR_NO_NAME, loop->iteration);
    self->waits.loop_node = node;
    tr_wait_open(cell, self->step);
}

static void show_request(tr_executor *self) {
    if (!self->open_requests) {
        tr_wait_close(self->waits.request);
        return;
    }
    const tr_open_request *latest = &self->tags.items[self->tags.count - 1];
    tr_wait_cell *cell = cell_for(self, &self->waits.request, TR_WAIT_REQUEST);
    tr_wait_change(cell,
                   tr_name_of(self, latest->position.activation, latest->position.instruction->kernel.node),
                   tr_actor_name(latest->holder), 0);
    tr_wait_begin(self->ctx, cell, self->step);
}

void tr_show_waits(tr_executor *self) {
    tr_wait_close(self->waits.kernel);
    show_loop(self);
    show_request(self);
}

void tr_end_tracing(tr_executor *self) {
    for (int edge = 0; edge < self->part->edge_count; edge++)
        tr_wait_free(self->ctx, self->inlets[edge].wait);
    tr_wait_free(self->ctx, self->waits.kernel);
    tr_wait_free(self->ctx, self->waits.loop);
    tr_wait_free(self->ctx, self->waits.request);
    for (int i = 0; i < self->called_names.count; i++) free(self->called_names.entries[i].value);
    tr_table_free(&self->called_names);
    free(self->names);
}
