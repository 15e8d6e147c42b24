#include "base/limits.h"
#include "mailbox/internal.h"

#include <stdio.h>

enum {
    RING_BYTES = 32 << 10,
    RING_RECORDS = (RING_BYTES - sizeof(tr_trace_block)) / sizeof(tr_record),
    NAME_BLOCK_BYTES = 3 << 10,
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
    return recorder_at(level, folder);
}

tr_recorder *tr_recorder_for_replay(void) {
    tr_recorder *self = recorder_at(TR_TRACE_VALUES, NULL);
    self->keeps_all = true;
    return self;
}

void tr_recorder_free(tr_recorder *self) {
    for (int i = 0; i < self->rings.count; i++) free(self->rings.items[i]);
    tr_vec_free(&self->rings);
    tr_vec_free(&self->full);
    tr_vec_free(&self->journal.blocks);
    free(self->folder);
    tr_table_free(&self->numbers);
    tr_vec_free(&self->names);
    tr_vec_free(&self->narrow.spare);
    tr_vec_free(&self->wide.spare);
    tr_vec_free(&self->wait_blocks);
    tr_vec_free(&self->kept);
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
    if (full && !memory->path && !self->keeps_all) {
        if (!self->stale && (self->full.count >= TR_MAX_COLLECTED_BYTES / RING_BYTES ||
                             !tr_trace_memory_has_room(memory, RING_BYTES))) {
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
    return !full || tr_trace_memory_has_room(memory, RING_BYTES)
               ? tr_trace_memory_add_block(memory, TR_BLOCK_RECORDS, RING_BYTES, 0)
               : full;
}

void tr_ring_turn_over(tr_ring *ring) {
    tr_recorder *self = ring->recorder;
    if (!ring->block || tr_ring_level(ring) >= TR_TRACE_STEPS) {
        pthread_mutex_lock(&self->lock);
        tr_trace_block *full = ring->block;
        ring->block = next_block(self, full);
        /* It may have gone round at a lower level. Now it stays as it is, oldest first. */
        if (full && full != ring->block) __atomic_store_n(&full->used, RING_RECORDS, __ATOMIC_RELEASE);
        pthread_mutex_unlock(&self->lock);
    }
    ring->next = (tr_record *)(ring->block + 1);
    ring->end = ring->next + RING_RECORDS;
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
        for (int64_t at = tr_max(written - RING_RECORDS, 0); at < written; at++) {
            const tr_record *record = (const tr_record *)(block + 1) + at % RING_RECORDS;
            if (record->kind >= TR_FIRST_NAME) tr_vec_push(&records, *record);
        }
    }
    pthread_mutex_unlock(&self->lock);
    *count = records.count;
    return records.items;
}
