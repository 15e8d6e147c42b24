#include "base/limits.h"
#include "mailbox/internal.h"
#include "mailbox/trace/holdings.h"

#include <stdio.h>

enum {
    NAME_BLOCK_BYTES = 3 << 10,
    LONG_TURN_NS = 200000, /* beside which a system call is cheap */
};

static const char *const level_names[] = {"off", "ring", "steps", "values"};

tr_status *tr_trace_level_parse(const char *name, tr_trace_level *out) {
    for (size_t level = 0; level < TR_COUNT(level_names); level++) {
        if (!tr_streq(name, level_names[level])) continue;
        *out = (tr_trace_level)level;
        return NULL;
    }
    return tr_invalid("the trace level '%s' is not off, ring, steps or values", name);
}

const char *tr_trace_level_name(tr_trace_level level) {
    return level_names[level];
}

tr_trace_level tr_trace_level_of(const tr_ctx *ctx) {
    return tr_ring_level(ctx->ring);
}

static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static tr_recorder *recorder_at(tr_trace_level level, const char *folder) {
    tr_recorder *self = tr_alloc(sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    self->own_level = self->level = level;
    tr_trace_memory_open(&self->memory, level, folder);
    if (self->memory.path) self->folder = realpath(folder, NULL);
    return self;
}

tr_recorder *tr_recorder_new(void) {
    const char *folder = setting("TROUPE_TRACE"), *wanted = setting("TROUPE_TRACE_LEVEL");
    tr_trace_level level = folder ? TR_TRACE_STEPS : TR_TRACE_RING;
    tr_status *status = wanted ? tr_trace_level_parse(wanted, &level) : NULL;
    if (status) fprintf(stderr, "troupe: warning: TROUPE_TRACE_LEVEL is ignored: %s\n", status->message);
    tr_status_free(status);
    tr_recorder *self = recorder_at(level, folder);
    tr_holdings_follow_level(self);
    return self;
}

tr_recorder *tr_recorder_for_replay(void) {
    tr_recorder *self = recorder_at(TR_TRACE_VALUES, NULL);
    self->keeps_all = true;
    return self;
}

void tr_recorder_free(tr_recorder *self) {
    tr_holdings_leave(self);
    for (int i = 0; i < self->rings.count; i++) free(self->rings.items[i]);
    tr_vec_free(&self->rings);
    tr_vec_free(&self->full);
    tr_vec_free(&self->journal.blocks);
    tr_repeats_clear(&self->repeats);
    free(self->folder);
    tr_table_free(&self->numbers);
    tr_vec_free(&self->names);
    tr_vec_free(&self->narrow.spare);
    tr_vec_free(&self->wide.spare);
    tr_vec_free(&self->wait_blocks);
    tr_vec_free(&self->kept);
    tr_vec_free(&self->spare_models);
    tr_trace_memory_close(&self->memory);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

void tr_recorder_introduce(tr_ctx *ctx, const char *task, const char *address) {
    tr_recorder *self = ctx->ring->recorder;
    tr_trace_head *head = self->memory.head;
    pthread_mutex_lock(&self->lock);
    if (task) snprintf(head->task, sizeof head->task, "%s", task);
    if (address) snprintf(head->address, sizeof head->address, "%s", address);
    pthread_mutex_unlock(&self->lock);
}

/* ---- Names ---- */

static tr_name add_name(tr_recorder *self, tr_bytes text) {
    const uint32_t size = (uint32_t)text.size;
    const size_t needed = sizeof size + text.size;
    if (self->name_bytes + needed > TR_MAX_TRACE_NAME_BYTES) return TR_NO_NAME;
    self->name_bytes += needed;
    tr_trace_block *block = self->name_block;
    if (!block || block->size - sizeof *block - block->used < needed) {
        const size_t room = (size_t)tr_ceil_div((int64_t)needed, NAME_BLOCK_BYTES) * NAME_BLOCK_BYTES;
        block = self->name_block =
            tr_trace_memory_add_block(&self->memory, TR_BLOCK_NAMES, sizeof *block + room, 0);
    }
    char *place = (char *)(block + 1) + block->used;
    memcpy(place, &size, sizeof size);
    const tr_bytes stored = {memcpy(place + sizeof size, text.data, text.size), text.size};
    __atomic_store_n(&block->used, block->used + needed, __ATOMIC_RELEASE);
    const tr_name name = TR_FIRST_NAME + (tr_name)self->names.count;
    tr_vec_push(&self->names, stored);
    tr_table_put(&self->numbers, stored, (void *)(uintptr_t)name);
    return name;
}

tr_name tr_recorder_intern(tr_recorder *self, tr_bytes text) {
    if (!text.size) return TR_NO_NAME;
    pthread_mutex_lock(&self->lock);
    tr_name name = (tr_name)(uintptr_t)tr_table_get(&self->numbers, text);
    if (!name) name = add_name(self, text);
    pthread_mutex_unlock(&self->lock);
    return name;
}

tr_name tr_intern(tr_ctx *ctx, tr_bytes text) {
    return tr_recorder_intern(ctx->ring->recorder, text);
}

tr_bytes tr_recorder_text(const tr_recorder *self, tr_name name) {
    return name < TR_FIRST_NAME ? tr_bytes_of("") : self->names.items[name - TR_FIRST_NAME];
}

tr_bytes tr_name_text(const tr_scheduler *scheduler, tr_name name) {
    pthread_mutex_lock(&scheduler->recorder->lock);
    const tr_bytes text = tr_recorder_text(scheduler->recorder, name);
    pthread_mutex_unlock(&scheduler->recorder->lock);
    return text;
}

tr_name tr_actor_name(tr_addr actor) {
    return actor.actor ? atomic_load_explicit(&actor.actor->name, memory_order_relaxed) : TR_NO_NAME;
}

/* ---- Rings ---- */

tr_ring *tr_recorder_add_ring(tr_recorder *self) {
    tr_ring *ring = tr_alloc(sizeof *ring);
    ring->recorder = self;
    ring->origin = self->memory.head->origin;
    pthread_mutex_lock(&self->lock);
    ring->level = self->level;
    tr_vec_push(&self->rings, ring);
    pthread_mutex_unlock(&self->lock);
    return ring;
}

/* The same block, if there is to be no other. */
static tr_trace_block *next_block(tr_recorder *self, tr_trace_block *full) {
    tr_trace_memory *memory = &self->memory;
    tr_trace_block *repeat =
        full && !memory->head->stopped_growing ? tr_repeats_review(&self->repeats, memory, full) : NULL;
    if (repeat) {
        for (int i = self->stale; i < self->full.count; i++)
            if (self->full.items[i] == repeat) self->full.items[i] = full;
        __atomic_store_n(&repeat->used, 0, __ATOMIC_RELEASE);
        return repeat;
    }
    if (full && !memory->path && !self->keeps_all) {
        if (!self->stale && (self->full.count >= TR_MAX_COLLECTED_BYTES / TR_RING_BYTES ||
                             !tr_trace_memory_has_room(memory, TR_RING_BYTES))) {
            memory->head->stopped_growing = true;
            return full;
        }
        tr_vec_push(&self->full, full);
    }
    if (full && self->stale) {
        tr_trace_block *reused = self->full.items[--self->stale];
        self->full.items[self->stale] = self->full.items[--self->full.count];
        __atomic_store_n(&reused->used, 0, __ATOMIC_RELEASE);
        return reused;
    }
    return !full || tr_trace_memory_has_room(memory, TR_RING_BYTES)
               ? tr_trace_memory_add_block(memory, TR_BLOCK_RECORDS, TR_RING_BYTES, 0)
               : full;
}

void tr_ring_turn_over(tr_ring *ring) {
    tr_recorder *self = ring->recorder;
    if (!ring->block || tr_ring_level(ring) >= TR_TRACE_STEPS) {
        pthread_mutex_lock(&self->lock);
        tr_trace_block *full = ring->block;
        ring->block = next_block(self, full);
        if (ring->block == full) tr_repeats_clear(&self->repeats); /* it must not be handed out again */
        /* It may have gone round at a lower level. Now it stays as it is, oldest first. */
        if (full && full != ring->block) __atomic_store_n(&full->used, TR_RING_RECORDS, __ATOMIC_RELEASE);
        pthread_mutex_unlock(&self->lock);
    }
    ring->next = (tr_record *)(ring->block + 1);
    ring->end = ring->next + TR_RING_RECORDS;
}

tr_name tr_ring_learn_kind(tr_ring *ring, const tr_msg_type *type) {
    size_t place = tr_kind_place(type);
    while (ring->kinds[place].type && ring->kinds[place].type != type) place = (place + 1) % TR_RING_KINDS;
    if (!ring->kinds[place].type) {
        ring->kinds[place].type = type;
        ring->kinds[place].name = tr_recorder_intern(ring->recorder, tr_bytes_of(type->name));
    }
    return ring->kinds[place].name;
}

/* ---- Turns, nodes and steps ---- */

/* Returns for how long the thread has not run since the last call. */
static int64_t take_time_off_cpu(tr_ring *ring, int64_t now_ns) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    const int64_t before = ring->off_cpu_ns;
    ring->off_cpu_ns = now_ns - (used.tv_sec * INT64_C(1000000000) + used.tv_nsec);
    ring->off_cpu_read_ns = now_ns;
    return ring->off_cpu_ns - before;
}

tr_record tr_ring_begin_turn(tr_ring *ring, uint64_t id, const tr_msg *message, tr_name actor) {
    const int64_t now = ring->busy_until = tr_ring_now(ring);
    if (now - ring->off_cpu_read_ns > LONG_TURN_NS / 4) take_time_off_cpu(ring, now);
    return (tr_record){.id = id,
                       .step = message->step,
                       .time_ns = now,
                       .node = message->node,
                       .to = actor,
                       .kind = TR_KIND_TURN};
}

void tr_ring_end_turn(tr_ring *ring, tr_record turn) {
    const int64_t now = tr_ring_now(ring);
    turn.duration_ns = now - turn.time_ns;
    if (turn.duration_ns > LONG_TURN_NS)
        turn.bytes = (uint64_t)tr_max(tr_min(take_time_off_cpu(ring, now), turn.duration_ns), 0);
    *tr_ring_next(ring) = turn;
    tr_ring_commit(ring);
    tr_holdings_claim(ring, (tr_holding){TR_HELD_BY_MAKER, turn.node ? turn.node : turn.to, turn.step}, now);
}

void tr_record_holder(tr_ctx *ctx, tr_holder_kind kind, const char *name, const void *block) {
    tr_holdings_rename(ctx->ring, block, kind, tr_intern(ctx, tr_bytes_of(name)));
}

bool tr_has_taken_memory(const tr_ctx *ctx) {
    return ctx->ring->unclaimed.count > 0;
}

static void record_mark(tr_ctx *ctx, tr_name kind, uint64_t step, const char *text, tr_name goals) {
    const tr_name name = text ? tr_intern(ctx, tr_bytes_of(text)) : TR_NO_NAME;
    *tr_ring_next(ctx->ring) = (tr_record){
        .step = step, .time_ns = tr_ring_now(ctx->ring), .node = name, .from = goals, .kind = kind};
    tr_ring_commit(ctx->ring);
}

void tr_record_step(tr_ctx *ctx, uint64_t step, const char *label, tr_name goals) {
    record_mark(ctx, TR_KIND_STEP, step, label, goals);
}

void tr_record_failure(tr_ctx *ctx, uint64_t step, tr_code code) {
    if (step && tr_ring_level(ctx->ring) != TR_TRACE_OFF)
        record_mark(ctx, TR_KIND_FAILURE, step, tr_code_name(code), TR_NO_NAME);
}

uint64_t tr_cause(const tr_ctx *ctx) {
    return ctx->cause;
}

void tr_set_cause(tr_ctx *ctx, uint64_t id) {
    ctx->cause = id;
}

uint64_t tr_record_node(tr_ctx *ctx, uint64_t step, tr_name node, int64_t start_ns, uint64_t bytes,
                        uint32_t iteration) {
    const uint64_t id = ctx->ring->origin + ctx->self->id + ++ctx->self->sent;
    const int64_t now = tr_ring_now(ctx->ring);
    /* A seeded scheduler's time is virtual. */
    if (ctx->scheduler->seeded || start_ns < ctx->ring->busy_until) start_ns = ctx->ring->busy_until;
    ctx->ring->busy_until = now;
    *tr_ring_next(ctx->ring) = (tr_record){.id = id,
                                           .parent = ctx->cause,
                                           .step = step,
                                           .time_ns = start_ns,
                                           .bytes = bytes,
                                           .duration_ns = now - start_ns,
                                           .node = node,
                                           .from = tr_actor_name(tr_self(ctx)),
                                           .iteration = iteration,
                                           .kind = TR_KIND_NODE};
    tr_ring_commit(ctx->ring);
    tr_holdings_claim(ctx->ring, (tr_holding){TR_HELD_BY_MAKER, node, step}, now);
    return id;
}

void tr_record_value(tr_ctx *ctx, const tr_value_record *value) {
    memcpy(tr_ring_next(ctx->ring), value, sizeof *value);
    tr_ring_commit(ctx->ring);
}

tr_record *tr_recent_messages(const tr_scheduler *scheduler, int *count) {
    tr_recorder *self = scheduler->recorder;
    TR_VEC(tr_record) records = {0};
    pthread_mutex_lock(&self->lock);
    for (int i = 0; i < self->rings.count; i++) {
        const tr_trace_block *block = self->rings.items[i]->block;
        const int64_t written = block ? (int64_t)block->used : 0;
        for (int64_t at = tr_max(written - TR_RING_RECORDS, 0); at < written; at++) {
            const tr_record *record = (const tr_record *)(block + 1) + at % TR_RING_RECORDS;
            if (tr_is_message_kind(record->kind)) tr_vec_push(&records, *record);
        }
    }
    pthread_mutex_unlock(&self->lock);
    *count = records.count;
    return records.items;
}
