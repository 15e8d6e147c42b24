#include "actors/request.h"

const tr_msg_type tr_withdraw_type = {"withdraw", sizeof(tr_msg), NULL};

static void clear_effect(void *message) {
    tr_effect *effect = message;
    tr_call_clear(&effect->call);
    tr_tensors_release(effect->tensors, effect->call.input_count + effect->call.output_count);
    tr_status_free(effect->request.status);
}

const tr_msg_type tr_effect_type = {"effect", sizeof(tr_effect), clear_effect};
const tr_msg_type tr_effect_done_type = {"effect done", sizeof(tr_effect), clear_effect};

tr_effect *tr_effect_new(uint64_t step, tr_call *call) {
    const int inputs = call->input_count, outputs = call->output_count;
    tr_effect *effect = tr_msg_new(&tr_effect_type, step, (size_t)(inputs + outputs) * sizeof(tr_tensor *));
    for (int i = 0; i < inputs; i++) effect->tensors[i] = tr_tensor_retain(call->in[i]);
    for (int i = 0; i < outputs; i++) effect->tensors[inputs + i] = call->out[i];
    effect->call = *call;
    effect->call.in = effect->tensors;
    effect->call.out = effect->tensors + inputs;
    call->extras = NULL;
    call->carry = NULL;
    call->place = NULL;
    call->next = NULL;
    return effect;
}

static void keep_longest(tr_span *longest, tr_span next) {
    if (next.end_ns - next.start_ns >= longest->end_ns - longest->start_ns) *longest = next;
}

bool tr_effect_perform(const tr_ctx *ctx, tr_effect *effect, tr_site site, tr_resources *resources) {
    tr_call *call = &effect->call;
    const int64_t start_ns = effect->is_timed ? tr_now(ctx) : 0;
    call->resources = resources;
    while (call->next && call->next_site == site && !effect->request.status) {
        tr_stage_fn *stage = call->next;
        call->next = NULL;
        effect->request.status = stage(call);
    }
    if (effect->is_timed) keep_longest(&effect->work, (tr_span){start_ns, tr_now(ctx)});
    return !call->wait;
}

void tr_effect_answer(tr_ctx *ctx, tr_effect *effect) {
    tr_send(ctx, effect->request.asker, tr_msg_retype(effect, &tr_effect_done_type));
}
