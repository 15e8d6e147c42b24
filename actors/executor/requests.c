/* What the executor asks of others: effects, functions' bodies, and calls on other devices. */
#include "actors/collective/collective.h"
#include "actors/executor/state.h"
#include "actors/files/files.h"
#include "graph/ops/roles.h"
#include "graph/passes/callee.h"

static void dispatch(tr_executor *self, tr_position position, tr_addr holder, tr_request *request) {
    request->asker = tr_self(self->ctx);
    request->tag = self->tags.count;
    request->header.node = tr_name_of(self, position.activation, position.instruction->kernel.node);
    tr_vec_push(&self->tags, (tr_open_request){position, holder});
    self->open_requests++;
    self->has_sent = true;
    tr_send(self->ctx, holder, request);
}

/* False if the request, or the step meanwhile, has failed. */
static bool redeem(tr_executor *self, tr_request *request, tr_position *position) {
    *position = self->tags.items[request->tag].position;
    self->tags.items[request->tag].holder = (tr_addr){0};
    while (self->tags.count && !self->tags.items[self->tags.count - 1].holder.actor) self->tags.count--;
    self->open_requests--;
    tr_fail(self, position->instruction->kernel.node, request->status);
    request->status = NULL;
    return !self->failure;
}

void tr_withdraw_requests(tr_executor *self) {
    uint64_t last_holder = 0;
    for (int i = 0; i < self->tags.count; i++) {
        const tr_addr holder = self->tags.items[i].holder;
        if (!holder.actor || holder.id == last_holder) continue;
        tr_send(self->ctx, holder, tr_msg_new(&tr_withdraw_type, self->step, 0));
        last_holder = holder.id;
    }
}

/* ---- Effects ---- */

/* A function may be given a resource of another device than its own. */
static tr_status *device_for(const tr_executor *self, const tr_call *call, tr_addr *out) {
    const tr_device_set *devices = self->env->options.devices;
    const tr_handle *handle = call->place ? (const tr_handle *)tr_object_at(call->place, 0) : NULL;
    for (int i = 0; !handle && i < call->input_count; i++)
        if (call->in[i]->dtype == TR_RESOURCE && call->in[i]->count)
            handle = tr_object_as(tr_object_at(call->in[i], 0), &tr_handle_class);
    int device = self->part->device;
    if (handle && *handle->device && !tr_streq(handle->device, devices->entries[device].name))
        device = tr_device_set_index(devices, handle->device);
    if (device < 0)
        return tr_invalid("resource '%s' is on %s, which is unknown here", handle->name, handle->device);
    *out = self->env->device_actors[device].device;
    return NULL;
}

/* Takes the effect, and passes it to the site of its next stage. */
static void forward(tr_executor *self, tr_position position, tr_effect *effect) {
    tr_addr holder = self->env->session;
    tr_status *status = NULL;
    if (effect->call.next_site == TR_ON_DEVICE) status = device_for(self, &effect->call, &holder);
    if (effect->call.next_site == TR_ON_FILES) holder = tr_files_spawn(self->ctx);
    if (effect->call.next_site == TR_ON_GROUP)
        holder = tr_collective_spawn(self->ctx, self->env, self->part->device);
    if (effect->call.next_site == TR_ON_ITERATOR) {
        effect->is_timed = false;
        holder = self->env->host->iterator_for(self->ctx, self->env, self->part->device,
                                               position.activation->depth, effect);
    }
    if (status) {
        tr_fail(self, effect->call.node, status);
        tr_msg_free(effect);
        return;
    }
    dispatch(self, position, holder, tr_msg_retype(effect, &tr_effect_type));
}

void tr_do_effect(tr_executor *self, tr_activation *activation, const tr_instruction *instruction) {
    tr_effect *effect = tr_effect_new(self->step, &self->call);
    effect->is_timed = self->observed;
    tr_consume_operands(activation, instruction, 0);
    activation->waiting++;
    forward(self, tr_position_of(self, activation, instruction), effect);
}

void tr_on_effect_done(tr_executor *self, tr_effect *effect) {
    tr_position position;
    if (!self->failure) tr_effect_perform(self->ctx, effect, TR_IN_EXECUTOR, &self->resources);
    if (!redeem(self, &effect->request, &position)) return;
    if (effect->call.next) {
        tr_keep(self->ctx);
        forward(self, position, effect);
    } else {
        tr_complete(self, position, effect->is_timed ? &effect->work : NULL, effect->call.out);
    }
}

/* ---- Calls on this device ---- */

/* An instruction stays as long as the executor, which holds the plans of its part and its functions. */
static tr_bytes site_key(const tr_instruction *call) {
    return (tr_bytes){(const char *)&call->callee, sizeof(const tr_callee *)};
}

/* Fibonacci hashing, which is quick, and spreads evenly what lies at even steps. */
static uint64_t site_hash(const tr_instruction *call) {
    return (uintptr_t)call * UINT64_C(0x9E3779B97F4A7C15) >> 32;
}

static void call_instance(tr_executor *self, tr_position position, const tr_plan *plan) {
    const tr_part *function = plan->parts;
    const tr_node *node = position.instruction->kernel.node;
    tr_status *status = tr_check_call(node, &function->draft.arguments, &function->draft.results);
    if (status) {
        tr_fail(self, node, status);
        return;
    }
    tr_table_put_hashed(&self->called_bodies, site_key(position.instruction), site_hash(position.instruction),
                        (void *)function->body);
    tr_enter_function(self, position, function->body);
}

void tr_do_call(tr_executor *self, tr_activation *activation, const tr_instruction *instruction) {
    const tr_position position = tr_position_of(self, activation, instruction);
    const tr_body *body =
        tr_table_get_hashed(&self->called_bodies, site_key(instruction), site_hash(instruction));
    if (body) {
        tr_enter_function(self, position, body);
        return;
    }
    const tr_callee *callee = instruction->callee;
    const tr_instantiate *known = tr_table_get_hashed(&self->functions, callee->key, callee->hash);
    if (known) {
        call_instance(self, position, known->plan);
        return;
    }
    tr_instantiate *request = tr_msg_new(&tr_instantiate_type, self->step, 0);
    request->function = (tr_function_ref){self->env, self->part->draft.library, callee, self->part->device};
    activation->waiting++;
    dispatch(self, position, self->env->device_actors[self->part->device].functions, &request->request);
}

static void release_function(tr_executor *self, const tr_instantiate *answer) {
    tr_release_function(self->ctx, self->env->device_actors[self->part->device].functions, answer->handle);
}

void tr_on_instantiated(tr_executor *self, tr_instantiate *answer) {
    const tr_bytes key = answer->function.callee->key;
    if (answer->plan && tr_table_get(&self->functions, key)) {
        release_function(self, answer);
    } else if (answer->plan) {
        tr_keep(self->ctx);
        tr_table_put(&self->functions, key, answer);
    }
    tr_position position;
    if (!redeem(self, &answer->request, &position)) return;
    position.activation->waiting--;
    tr_do_call(self, position.activation, position.instruction);
}

void tr_release_functions(tr_executor *self) {
    for (int i = 0; i < self->functions.count; i++) {
        release_function(self, self->functions.entries[i].value);
        tr_msg_free(self->functions.entries[i].value);
    }
    tr_table_free(&self->functions);
    tr_table_free(&self->called_bodies);
}

/* ---- Calls that a function runtime runs: on any device, or in batches ---- */

static tr_status *find_target(const tr_executor *self, const tr_tensor *target, int *device) {
    TR_TRY(tr_expect_rank(&target->shape, 0, "target"));
    const tr_bytes text = tr_string_at(target, 0);
    char *name = tr_format("%.*s", (int)text.size, text.data);
    const tr_device_set *devices = self->env->options.devices;
    tr_device_spec spec;
    tr_status *status = tr_device_spec_parse(name, &spec);
    /* What the name leaves open is as for this device, if there is such a one. */
    if (!status) tr_device_spec_complete(&spec, &devices->entries[self->part->device].spec);
    if (!status && (*device = tr_device_set_match(devices, &spec)) < 0)
        status = tr_device_set_find(devices, name, device);
    if (status && *device < 0) status->code = TR_INTERNAL; /* as in TensorFlow */
    free(name);
    return status;
}

void tr_do_remote_call(tr_executor *self, tr_activation *activation, const tr_instruction *instruction) {
    const tr_node *node = instruction->kernel.node;
    const bool has_target = tr_role_of(node) != TR_ROLE_BATCHED_CALL;
    int device = self->part->device;
    if (has_target)
        tr_fail(self, node, find_target(self, tr_operand(activation, instruction, 0)->value, &device));
    if (self->failure) return;
    tr_function_run *run = tr_function_run_new(self->step, instruction->input_count - has_target);
    run->batched_by = has_target ? NULL : node;
    run->function = (tr_function_ref){self->env, self->part->draft.library, instruction->callee, device};
    run->depth = activation->depth + 1;
    for (int i = 0; i < run->argument_count; i++)
        run->arguments[i] = tr_tensor_retain(tr_operand(activation, instruction, i + has_target)->value);
    tr_consume_operands(activation, instruction, 0);
    activation->waiting++;
    dispatch(self, tr_position_of(self, activation, instruction), self->env->host->router, &run->request);
}

void tr_on_function_done(tr_executor *self, tr_function_run *answer) {
    tr_position position;
    if (!redeem(self, &answer->request, &position)) return;
    const tr_node *node = position.instruction->kernel.node;
    bool matches = answer->result_count == node->output_count;
    for (int i = 0; matches && i < node->output_count; i++)
        matches = answer->results[i]->dtype == node->output_types[i];
    if (matches)
        tr_complete(self, position, NULL, answer->results);
    else
        tr_fail(self, node, tr_invalid("the function's results are not of the types in Tout"));
}
