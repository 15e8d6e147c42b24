/* Mailboxes, turns, and the one send function. */
#include "base/text.h"
#include "mailbox/internal.h"

_Thread_local tr_ctx *tr_current;

const tr_msg_type tr_stop_type = {"stop", sizeof(tr_msg), NULL};

/* In a mailbox: the actor is taken, and nothing has come since its owner last looked. */
static tr_msg taken_mark;
#define TAKEN (&taken_mark)

/* Adds a list of messages, newest first. True if the actor was idle: then the caller has taken it, and must
 * give it the messages and see that it runs. The acquire pairs with the release in go_idle, and the release
 * with the acquire in first_message. */
static inline bool add_mail_or_take(tr_actor *actor, tr_msg *newest, tr_msg *oldest) {
    tr_msg *head = atomic_load_explicit(&actor->mailbox, memory_order_relaxed);
    do {
        oldest->next = head == TAKEN ? NULL : head;
    } while (!atomic_compare_exchange_weak_explicit(&actor->mailbox, &head, head ? newest : TAKEN,
                                                    memory_order_acq_rel, memory_order_relaxed));
    return !head;
}

static inline bool take_if_idle(tr_actor *actor) {
    return atomic_compare_exchange_strong(&actor->mailbox, &(tr_msg *){NULL}, TAKEN);
}

/* Returns the new first. */
static inline tr_msg *reverse(tr_msg *list) {
    tr_msg *reversed = NULL;
    for (tr_msg *message = list, *next; message; message = next) {
        next = message->next;
        __builtin_prefetch(&message->to); /* on another line, which the sender's core may hold too */
        message->next = reversed;
        reversed = message;
    }
    return reversed;
}

static inline bool go_idle(tr_actor *actor) {
    tr_msg *expected = TAKEN;
    return !actor->queue && atomic_compare_exchange_strong_explicit(
                                &actor->mailbox, &expected, NULL, memory_order_release, memory_order_relaxed);
}

/* A runnable actor always has one. */
static inline tr_msg *first_message(tr_actor *actor) {
    if (!actor->queue)
        actor->queue = reverse(atomic_exchange_explicit(&actor->mailbox, TAKEN, memory_order_acquire));
    return actor->queue;
}

static inline tr_msg *next_message(tr_actor *actor) {
    tr_msg *message = first_message(actor);
    actor->queue = message->next;
    return message;
}

static inline tr_pool *pool_of(tr_actor *actor) {
    return atomic_load_explicit(&actor->pool, memory_order_acquire);
}

/* Leaves the actor alone if it has been bound elsewhere meanwhile. */
static void rebind_to_shared(tr_scheduler *scheduler, tr_actor *actor, tr_pool *from) {
    atomic_compare_exchange_strong(&actor->pool, &from, scheduler->shared);
}

void tr_hand_over(tr_scheduler *scheduler, tr_actor *actor) {
    if (scheduler->seeded) {
        tr_seeded_push(scheduler->seeded, actor);
        return;
    }
    tr_pool *pool = pool_of(actor);
    if (pool && pool->kind->push(pool, actor)) return;
    if (pool) rebind_to_shared(scheduler, actor, pool);
    scheduler->shared->kind->push(scheduler->shared, actor);
}

static inline bool may_run(const tr_ctx *ctx, const tr_pool *pool) {
    return pool ? pool == ctx->pool : ctx->runs_unbound;
}

/* True if it is this thread that will run it. */
static inline bool make_runnable(tr_ctx *ctx, tr_actor *actor) {
    const tr_pool *pool = pool_of(actor);
    const bool runs_here = may_run(ctx, pool);
    if (runs_here)
        tr_line_push(pool ? &ctx->bound : &ctx->unbound, actor);
    else
        tr_hand_over(ctx->scheduler, actor);
    return runs_here;
}

/* True if the actor was idle, and now waits for this thread. */
static inline bool deliver(tr_ctx *ctx, tr_actor *actor, tr_msg *message) {
    if (!add_mail_or_take(actor, message, message)) return false;
    actor->queue = message;
    return make_runnable(ctx, actor);
}

static inline uint64_t id_of(const tr_ring *ring, const tr_msg *message) {
    return ring->origin + message->from.id + message->sequence;
}

static inline tr_name name_of(tr_actor *actor) {
    return atomic_load_explicit(&actor->name, memory_order_relaxed);
}

static inline void record_send(tr_ctx *ctx, tr_name to, const tr_msg *message) {
    tr_ring *ring = ctx->ring;
    const int64_t now = tr_ring_recently(ring);
    const tr_name kind = tr_ring_kind(ring, message->type);
    tr_record *record = tr_ring_next(ring);
    *record = (tr_record){.id = id_of(ring, message),
                          .parent = ctx->cause,
                          .step = message->step,
                          .time_ns = now,
                          .bytes = message->bytes,
                          .node = message->node,
                          .from = name_of(ctx->self),
                          .to = to,
                          .kind = kind};
    tr_ring_commit(ring);
}

uint64_t tr_record_id(const tr_ctx *ctx, const tr_msg *message) {
    return id_of(ctx->ring, message);
}

/* ---- Bursts. What a handler sends to one actor in a row reaches the mailbox at once. ---- */

__attribute__((noinline)) static void deliver_burst(tr_ctx *ctx) {
    tr_burst *burst = &ctx->burst;
    tr_actor *receiver = burst->to;
    burst->count = 0;
    burst->newest->next = NULL;
    if (burst->is_ours) {
        /* Behind the burst's first message, which is all that it has. */
        receiver->queue->next = burst->oldest;
    } else if (take_if_idle(receiver)) {
        receiver->queue = burst->oldest;
        make_runnable(ctx, receiver);
    } else if (add_mail_or_take(receiver, reverse(burst->oldest), burst->oldest)) {
        receiver->queue = reverse(burst->newest);
        make_runnable(ctx, receiver);
    }
}

static inline void add_to_burst(tr_burst *burst, tr_msg *message) {
    *(burst->count++ ? &burst->newest->next : &burst->oldest) = message;
    burst->newest = message;
}

/* Before anything else is sent, so that no effect overtakes its cause. */
static inline void end_burst(tr_ctx *ctx) {
    if (ctx->burst.count) deliver_burst(ctx);
    ctx->burst.to = NULL;
}

void tr_send(tr_ctx *ctx, tr_addr to, void *message) {
    tr_msg *mail = message;
    if (mail == ctx->handled) ctx->handled = NULL;
    if (!to.actor) {
        tr_msg_free(mail);
        return;
    }
    mail->from = (tr_addr){ctx->self, ctx->self->id};
    mail->sequence = ++ctx->self->sent;
    mail->to = to.id;
    const tr_trace_level level = tr_ring_level(ctx->ring);
    const bool is_in_burst = to.actor == ctx->burst.to;
    if (!is_in_burst)
        __builtin_prefetch(to.actor, 1); /* or it would come to be read, and again to be written */

    const tr_name name = is_in_burst ? ctx->burst.name : name_of(to.actor);
    if (level != TR_TRACE_OFF) record_send(ctx, name, mail);
    if (level == TR_TRACE_VALUES && ctx->scheduler->gate && tr_gate_takes(ctx->scheduler, to, mail)) return;
    if (is_in_burst) {
        add_to_burst(&ctx->burst, mail);
        return;
    }
    end_burst(ctx);
    ctx->burst.is_ours = deliver(ctx, to.actor, mail);
    ctx->burst.name = name;
    if (!ctx->self->is_root) ctx->burst.to = to.actor;
}

void tr_let_in(tr_ctx *ctx, tr_addr to, tr_msg *message) {
    deliver(ctx, to.actor, message);
}

static void retire(tr_ctx *ctx, tr_actor *actor) {
    if (actor->behaviour->destroy) actor->behaviour->destroy(actor->state, ctx);
    atomic_store(&actor->pool, NULL);
    tr_pool_release(actor->held_pool);
}

static void recycle(tr_scheduler *scheduler, tr_actor *actor) {
    pthread_mutex_lock(&scheduler->lock);
    actor->id = 0;
    tr_vec_push(&scheduler->unused, actor);
    if (--scheduler->live_actors == 0) pthread_cond_broadcast(&scheduler->all_stopped);
    pthread_mutex_unlock(&scheduler->lock);
}

static inline void handle(tr_ctx *ctx, tr_actor *actor, tr_msg *message) {
    ctx->handled = message;
    ctx->cause = id_of(ctx->ring, message);
    if (message->to != actor->id) {
        /* For an actor that has stopped. */
    } else if (message->type == &tr_stop_type) {
        retire(ctx, actor);
        end_burst(ctx);
        recycle(ctx->scheduler, actor);
    } else {
        const tr_handler *handler = tr_handler_for(actor, message);
        if (handler->handle) handler->handle(actor->state, message, ctx);
    }
    tr_msg_free(ctx->handled);
    ctx->handled = NULL;
    end_burst(ctx);
}

__attribute__((noinline)) static void handle_timed(tr_ctx *ctx, tr_actor *actor, tr_msg *message) {
    tr_ring *ring = ctx->ring;
    const tr_record turn = tr_ring_begin_turn(ring, id_of(ring, message), message, name_of(actor));
    tr_input_log *outer = tr_turn_input_log;
    tr_turn_notes notes;
    tr_turn_input_log =
        tr_ring_level(ring) == TR_TRACE_VALUES ? tr_journal_receipt(ctx, actor, message, &notes) : NULL;
    handle(ctx, actor, message);
    tr_turn_input_log = outer;
    tr_ring_end_turn(ring, turn);
}

void tr_run_turn(tr_ctx *ctx, tr_actor *actor, int most) {
    tr_actor *outside = ctx->self;
    const bool anywhere = ctx->scheduler->seeded != NULL;
    bool idle = false;
    ctx->self = actor;
    for (; !idle && most > 0 && (anywhere || may_run(ctx, pool_of(actor))); most--) {
        if (tr_ring_level(ctx->ring) >= TR_TRACE_STEPS)
            handle_timed(ctx, actor, next_message(actor));
        else
            handle(ctx, actor, next_message(actor));
        idle = go_idle(actor);
        /* An actor with a pool may have long turns, so others get theirs between its messages. */
        if (!idle && pool_of(actor) && (ctx->unbound.first || ctx->bound.first)) break;
    }
    ctx->self = outside;
    ctx->cause = 0;
    if (!idle) make_runnable(ctx, actor);
}

void tr_share_work(tr_ctx *ctx) {
    end_burst(ctx);
    tr_ring_forget_time(ctx->ring);
    for (tr_actor *actor; (actor = tr_line_pop(&ctx->unbound));) tr_hand_over(ctx->scheduler, actor);
    for (tr_actor *actor; (actor = tr_line_pop(&ctx->bound));) {
        if (ctx->shares_bound && !actor->is_root) rebind_to_shared(ctx->scheduler, actor, ctx->pool);
        tr_hand_over(ctx->scheduler, actor);
    }
}

static uint64_t derive_id(uint64_t parent, uint64_t counter) {
    const uint64_t words[] = {parent, counter};
    return tr_hash((tr_bytes){(const char *)words, sizeof words}) | 1;
}

/* Returns it taken. Its last turn or stale mail may be keeping an unused one busy. */
static tr_actor *take_unused(tr_scheduler *scheduler) {
    tr_actor **unused = scheduler->unused.items;
    for (int i = scheduler->unused.count - 1; i >= 0; i--) {
        tr_actor *candidate = unused[i];
        if (!take_if_idle(candidate)) continue;
        unused[i] = unused[--scheduler->unused.count];
        return candidate;
    }
    tr_actor *actor = tr_alloc_lines(sizeof *actor);
    atomic_init(&actor->mailbox, TAKEN);
    actor->place = scheduler->actors.count;
    tr_vec_push(&scheduler->actors, actor);
    return actor;
}

/* With no parent, it is a root. */
static tr_addr start(tr_scheduler *scheduler, tr_actor *parent, const tr_behaviour *behaviour, void *state,
                     tr_pool *pool, const char *label) {
    pthread_mutex_lock(&scheduler->lock);
    tr_actor *actor = take_unused(scheduler);
    const uint64_t id = parent ? derive_id(parent->id, ++parent->children) : derive_id(0, ++scheduler->roots);
    if (parent) scheduler->live_actors++;
    actor->id = id;
    actor->behaviour = behaviour;
    pthread_mutex_unlock(&scheduler->lock);
    actor->sent = actor->children = 0;
    actor->is_root = !parent;
    actor->state = state;
    actor->held_pool = parent ? tr_pool_retain(pool) : NULL;
    char *name = tr_format("%s%s%s #%d", behaviour->name, *label ? " " : "", label, actor->place);
    atomic_store(&actor->name, tr_recorder_intern(scheduler->recorder, tr_bytes_of(name)));
    free(name);
    atomic_store(&actor->pool, pool);
    if (!go_idle(actor)) tr_hand_over(scheduler, actor);
    return (tr_addr){actor, id};
}

tr_addr tr_spawn(tr_ctx *ctx, const tr_behaviour *behaviour, void *state, tr_pool *pool, const char *label) {
    return start(ctx->scheduler, ctx->self, behaviour, state, pool, label);
}

tr_actor *tr_root_actor(tr_scheduler *scheduler, const tr_behaviour *behaviour, void *state, tr_pool *pool) {
    return start(scheduler, NULL, behaviour, state, pool, "").actor;
}

void tr_actor_free(tr_actor *actor) {
    if (atomic_load(&actor->mailbox))
        while (!go_idle(actor)) tr_msg_free(next_message(actor));
    free(actor);
}

tr_addr *tr_find_actors(const tr_ctx *ctx, const tr_behaviour *behaviour, int *count) {
    tr_scheduler *scheduler = ctx->scheduler;
    TR_VEC(tr_addr) found = {0};
    pthread_mutex_lock(&scheduler->lock);
    for (int i = 0; i < scheduler->actors.count; i++) {
        tr_actor *actor = scheduler->actors.items[i];
        if (actor->id && actor->behaviour == behaviour) tr_vec_push(&found, (tr_addr){actor, actor->id});
    }
    pthread_mutex_unlock(&scheduler->lock);
    *count = found.count;
    return found.items;
}

void tr_bind(tr_addr actor, tr_pool *pool) {
    atomic_store_explicit(&actor.actor->pool, pool, memory_order_release);
}

void tr_stop(tr_ctx *ctx, tr_addr actor) {
    tr_send(ctx, actor, tr_msg_new(&tr_stop_type, 0, 0));
}

tr_addr tr_self(const tr_ctx *ctx) {
    return (tr_addr){ctx->self, ctx->self->id};
}

tr_pool *tr_own_pool(const tr_ctx *ctx) {
    return pool_of(ctx->self);
}

void tr_keep(tr_ctx *ctx) {
    ctx->handled = NULL;
}
