#include "cli/model/step.h"

#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "api/troupe/model.h"
#include "cli/flags/cluster.h"

#include <math.h>

static void close_step(void *step) {
    tr_command_step *self = step;
    for (int i = 0; i < self->feeds.count; i++) TF_DeleteTensor(self->feeds.items[i].tensor);
    tr_vec_free(&self->feeds);
    tr_vec_free(&self->fetches);
    tr_vec_free(&self->fetch_names);
    tr_vec_free(&self->targets);
    tr_vec_free(&self->inits);
    tr_vec_free(&self->roots);
    tr_text_free(&self->made_up);
    tr_outline_free(&self->outline);
    tr_graph_release(self->graph);
    troupe_close(self->model);
}

tr_status *tr_command_step_load(tr_invocation *invocation, tr_command_step **out) {
    const tr_options *options = &invocation->options;
    tr_command_step *self = *out = tr_arena_alloc(&invocation->arena, sizeof *self);
    *self = (tr_command_step){options, &invocation->arena};
    tr_arena_on_free(self->arena, close_step, self);
    troupe_options how = {.tags = options->tags,
                          .precision = options->precision,
                          .threads = (int)tr_max(options->threads, 0),
                          .seeded = options->seed >= 0,
                          .seed = (uint64_t)tr_max(options->seed, 0)};
    TR_TRY(tr_choose_workers(invocation, &how));
    /* Replicas refuse steps that write, so there each --init is part of loading. */
    const char **inits = tr_arena_array(self->arena, (size_t)options->inits.count + 1, sizeof *inits);
    for (int i = 0; options->replicas > 1 && i < options->inits.count; i++)
        inits[i] = options->inits.items[i];
    how.init = inits;
    TF_Status *status = TF_NewStatus();
    self->model = troupe_load(options->operands.items[0], &how, status);
    TR_TRY(tr_outcome_of(status));
    self->graph = tr_api_graph_snapshot(troupe_graph(self->model));
    return NULL;
}

/* ---- Names ---- */

static tr_status *find_inner_node(tr_command_step *self, tr_bytes name, const tr_outline_node **out) {
    if (!self->has_outline) TR_TRY(tr_outline_of(self->graph, &self->outline));
    self->has_outline = true;
    return tr_outline_find(&self->outline, name, out);
}

tr_status *tr_command_step_find_node(tr_command_step *self, const char *name, tr_model_tensors declared,
                                     const char *what, tr_port *port, const tr_node **root,
                                     const char **full_name) {
    const tr_model_tensor *named = tr_model_tensor_named(declared, name);
    const tr_bytes node_name = tr_split_port_name(named ? named->tensor : name, &port->index);
    *root = port->node = tr_table_get(&self->graph->names, node_name);
    if (port->node) {
        *full_name = port->node->name;
        return NULL;
    }
    const tr_outline_node *inner;
    tr_status *err = find_inner_node(self, node_name, &inner);
    if (!err) {
        for (const tr_outline_node *call = inner->call; call; call = call->call)
            if (tr_flow_of(call->node) != TR_FLOW_CALL)
                return tr_invalid(
                    "'%s' runs inside '%s' (%s), any number of times; name that node's outputs instead", name,
                    call->name, call->node->op_name);
        port->node = (tr_node *)inner->node;
        *root = tr_outline_root(inner);
        *full_name = inner->path;
        return NULL;
    }
    tr_text names = {0};
    tr_put_model_tensors(&names, declared);
    tr_status *told =
        tr_error(err->code, "'%s' is not among the %s (%s), and %s", name, what, names.data, err->message);
    tr_status_free(err);
    tr_text_free(&names);
    return told;
}

static tr_status *add_fetch(tr_command_step *self, const char *name) {
    for (int i = 0; i < self->fetch_names.count; i++)
        if (tr_streq(self->fetch_names.items[i], name)) return NULL;
    tr_port port;
    const tr_node *root;
    const char *path;
    TR_TRY(tr_command_step_find_node(self, name, self->signature.outputs, "outputs", &port, &root, &path));
    if (port.node->op && port.index >= port.node->output_count)
        return tr_invalid("cannot fetch '%s': the node has %d outputs%s", name, port.node->output_count,
                          port.node->output_count ? "" : "; run it with --target");
    tr_vec_push(&self->fetches, tr_arena_format(self->arena, "%s:%d", path, port.index));
    tr_vec_push(&self->fetch_names, name);
    tr_vec_push(&self->roots, root);
    return NULL;
}

static tr_status *add_targets(tr_command_step *self, const tr_words *names, tr_words *out) {
    for (int i = 0; i < names->count; i++) {
        tr_port port;
        const tr_node *root;
        const char *path;
        TR_TRY(tr_command_step_find_node(self, names->items[i], self->signature.outputs, "outputs", &port,
                                         &root, &path));
        tr_vec_push(out, path);
        tr_vec_push(&self->roots, root);
    }
    return NULL;
}

static tr_status *add_all_outputs(tr_command_step *self) {
    const tr_model_tensors outputs = self->signature.outputs;
    if (outputs.count == 0)
        return tr_invalid("the model has no outputs; name a node with --fetch or --target");
    for (int i = 0; i < outputs.count; i++) {
        if (tr_model_tensor_is_target(self->graph, &outputs.items[i]))
            TR_TRY(add_targets(self, &(tr_words){&outputs.items[i].name, 1}, &self->targets));
        else
            TR_TRY(add_fetch(self, outputs.items[i].name));
    }
    return NULL;
}

/* A step that names its own nodes can do without a signature. */
static tr_status *choose_signature(tr_command_step *self, bool is_needed) {
    const tr_interface interface =
        tr_interface_of(self->graph, self->model->signatures, self->model->signature_count, self->arena);
    const tr_model_signature *chosen;
    tr_status *err = tr_interface_choose(interface, self->options->signature, &chosen);
    if (!err) self->signature = *chosen;
    if (is_needed || self->options->signature) return err;
    tr_status_free(err);
    return NULL;
}

tr_status *tr_command_step_prepare(tr_command_step *self, bool make_up_feeds) {
    const tr_options *options = self->options;
    const bool wants_all = options->fetches.count == 0 && options->targets.count == 0;
    TR_TRY(choose_signature(self, wants_all));
    if (wants_all) TR_TRY(add_all_outputs(self));
    for (int i = 0; i < options->fetches.count; i++) TR_TRY(add_fetch(self, options->fetches.items[i]));
    TR_TRY(add_targets(self, &options->targets, &self->targets));
    if (options->replicas <= 1) TR_TRY(add_targets(self, &options->inits, &self->inits));
    return tr_command_step_read_feeds(self, make_up_feeds);
}

/* ---- Running ---- */

static troupe_step under_flags(const tr_command_step *self, const char *signature, troupe_step request) {
    request.signature = signature;
    request.timeout_ms = self->options->timeout > 0 ? (int64_t)ceil(self->options->timeout * 1000) : 0;
    return request;
}

static tr_status *mention_made_up(const tr_command_step *self, tr_status *err) {
    if (self->made_up.size == 0) return err;
    return tr_status_wrap(err, "with made-up values for %s (--feed gives real ones)", self->made_up.data);
}

tr_status *tr_command_step_perform(const tr_command_step *self, const char *signature, troupe_step request) {
    request = under_flags(self, signature, request);
    TF_Status *status = TF_NewStatus();
    troupe_run(self->model, &request, status);
    return mention_made_up(self, tr_outcome_of(status));
}

tr_status *tr_command_step_initialise(const tr_command_step *self) {
    troupe_step request = {.feeds = self->feeds.items, .feed_count = self->feeds.count, .target_count = 1};
    for (int i = 0; i < self->inits.count; i++) {
        request.targets = &self->inits.items[i];
        TR_TRY(tr_command_step_perform(self, self->signature.key, request));
    }
    return NULL;
}

/* The caller frees its `fetches`. */
static troupe_step whole_step(const tr_command_step *self) {
    troupe_value *fetches = tr_alloc_array((size_t)self->fetches.count + 1, sizeof *fetches);
    for (int i = 0; i < self->fetches.count; i++) fetches[i].name = self->fetches.items[i];
    return (troupe_step){.feeds = self->feeds.items,
                         .feed_count = self->feeds.count,
                         .fetches = fetches,
                         .fetch_count = self->fetches.count,
                         .targets = self->targets.items,
                         .target_count = self->targets.count};
}

tr_status *tr_command_step_observe(const tr_command_step *self, tr_observation **out) {
    const troupe_step request = under_flags(self, self->signature.key, whole_step(self));
    tr_run *observed = NULL;
    tr_status *err = tr_api_request_of(self->model, &request, &observed);
    free(request.fetches);
    if (err) return err;
    observed->observation = tr_observation_new((tr_interest){.timing = true});
    observed = tr_api_ask(self->model->session, observed);
    if (!observed->status) {
        *out = observed->observation;
        observed->observation = NULL;
    }
    return mention_made_up(self, tr_api_take_fetches(observed, NULL, 0));
}

tr_status *tr_command_step_run(const tr_command_step *self, tr_named_tensors *outputs) {
    const troupe_step request = whole_step(self);
    troupe_value *fetched = request.fetches;
    const int count = request.fetch_count;
    tr_status *err = tr_command_step_perform(self, self->signature.key, request);
    for (int i = 0; i < count && !err; i++) {
        if (outputs)
            tr_vec_push(outputs, (tr_named_tensor){self->fetch_names.items[i],
                                                   tr_tensor_retain(tr_tensor_of(fetched[i].tensor))});
        TF_DeleteTensor(fetched[i].tensor);
    }
    free(fetched);
    return err;
}
