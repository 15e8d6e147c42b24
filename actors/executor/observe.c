/* The one instruction hook. While a step is observed, every instruction takes its general form, and passes
 * here before its outputs go to their slots. Nothing that is seen here changes what the step does. */
#include "actors/executor/state.h"

void tr_observe(tr_executor *self, const tr_activation *activation, const tr_node *node, int64_t start_ns,
                const tr_span *work, tr_tensor *const *outputs, int count) {
    tr_observation *observation = self->start->observation;
    const int64_t end_ns = observation ? tr_now(self->ctx) : 0;
    const tr_span span = work ? *work : (tr_span){start_ns, end_ns};
    tr_seen_node *record = observation ? tr_observation_add(observation, node, span, outputs, count) : NULL;
    if (self->trace_level >= TR_TRACE_STEPS)
        tr_trace_outputs(self, activation, node, start_ns, outputs, count);
    if (record) record->recording = (tr_span){end_ns, tr_now(self->ctx)};
}

void tr_observe_choice(tr_executor *self, const tr_activation *activation, const tr_node *node, int taken,
                       tr_tensor *value) {
    tr_tensor **outputs = tr_alloc_array((size_t)node->output_count, sizeof(tr_tensor *));
    outputs[taken] = value;
    tr_observe(self, activation, node, tr_now(self->ctx), NULL, outputs, node->output_count);
    free(outputs);
}

/* Constants and feeds are no instructions, but a program knows them as nodes. */
void tr_observe_sources(tr_executor *self) {
    const tr_draft *draft = &self->part->draft;
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        const tr_node *node = draft->graph->nodes.items[id];
        if (tr_is_free_const(node)) tr_observe_choice(self, self->root, node, 0, tr_const_value(node));
    }
    for (int i = 0; !self->start->partial && i < draft->arguments.count; i++)
        tr_observe_choice(self, self->root, draft->arguments.items[i], 0, self->start->arguments[i]);
}
