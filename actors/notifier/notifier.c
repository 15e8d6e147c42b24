#include "actors/notifier/notifier.h"

#include "base/memory.h"
#include "mailbox/pool.h"

typedef struct {
    tr_notify_fn *notify;
    void *context;
} notifier;

static void on_answer(void *state, void *message, tr_ctx *ctx) {
    const notifier *self = state;
    tr_keep(ctx);
    tr_share_work(ctx);
    self->notify(self->context, message, ctx);
    tr_stop(ctx, tr_self(ctx));
}

static void destroy(void *state, tr_ctx *ctx) {
    (void)ctx;
    free(state);
}

static const tr_handler handlers[] = {{.handle = on_answer}};
static const tr_behaviour behaviour = {"notifier", handlers, destroy};

tr_addr tr_notifier_spawn(tr_ctx *ctx, tr_notify_fn *notify, void *context) {
    notifier *self = tr_memdup(&(notifier){notify, context}, sizeof *self);
    return tr_spawn(ctx, &behaviour, self, tr_shared_pool(tr_scheduler_of(ctx)), "");
}
