#include "actors/files/files.h"

#include "proto/input_log.h"

/* All that such a stage yields is in its outputs. One that carries more sees to the input log itself. */
static void perform_for_outputs(const tr_ctx *ctx, tr_effect *effect) {
    tr_call *call = &effect->call;
    if (tr_is_replay()) {
        call->next = NULL;
        effect->request.status = tr_recall_tensors(call->out, call->output_count);
        return;
    }
    tr_effect_perform(ctx, effect, TR_ON_FILES, NULL);
    effect->request.status = tr_note_tensors(effect->request.status, call->out, call->output_count);
}

static void perform(void *state, void *message, tr_ctx *ctx) {
    (void)state;
    tr_effect *effect = message;
    tr_share_work(ctx);
    if (effect->call.carry)
        tr_effect_perform(ctx, effect, TR_ON_FILES, NULL);
    else
        perform_for_outputs(ctx, effect);
    tr_effect_answer(ctx, effect);
    tr_stop(ctx, tr_self(ctx));
}

static const tr_handler handlers[] = {{&tr_effect_type, perform, TR_ORDER_MATTERS}, {0}};
static const tr_behaviour behaviour = {"files", handlers, NULL};

tr_addr tr_files_spawn(tr_ctx *ctx) {
    return tr_spawn(ctx, &behaviour, NULL, tr_file_pool(tr_scheduler_of(ctx)), "");
}
