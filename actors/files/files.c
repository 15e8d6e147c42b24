#include "actors/files/files.h"

static void perform(void *state, void *effect, tr_ctx *ctx) {
    (void)state;
    tr_share_work(ctx);
    tr_effect_perform(effect, TR_ON_FILES, NULL);
    tr_effect_answer(ctx, effect);
    tr_stop(ctx, tr_self(ctx));
}

static const tr_handler handlers[] = {{&tr_effect_type, perform}, {0}};
static const tr_behaviour behaviour = {"files", handlers, NULL};

tr_addr tr_files_spawn(tr_ctx *ctx) {
    return tr_spawn(ctx, &behaviour, NULL, tr_file_pool(tr_scheduler_of(ctx)), "");
}
