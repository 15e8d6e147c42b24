#include "mailbox/trace/journal.h"

#include "base/limits.h"
#include "mailbox/internal.h"

#include <inttypes.h>

enum {
    BLOCK_BYTES = 64 << 10,
    BLOCK_ROOM = BLOCK_BYTES - sizeof(tr_trace_block),
};

bool tr_keeps_journal(const tr_ctx *ctx) {
    return tr_ring_level(ctx->ring) == TR_TRACE_VALUES && !ctx->scheduler->gate;
}

uint64_t tr_recorder_origin(const tr_ctx *ctx) {
    return ctx->ring->origin;
}

/* ---- The stream of entries. All under the recorder's lock. ---- */

/* NULL once it can grow no more. */
static tr_trace_block *open_block(tr_recorder *self) {
    tr_journal *journal = &self->journal;
    while (journal->filled < journal->blocks.count) {
        tr_trace_block *block = journal->blocks.items[journal->filled];
        if (block->used < BLOCK_ROOM) return block;
        journal->filled++;
    }
    if (!self->memory.path && journal->blocks.count >= TR_MAX_COLLECTED_BYTES / BLOCK_BYTES) {
        self->memory.head->stopped_growing = true;
        return NULL;
    }
    if (!tr_trace_memory_has_room(&self->memory, BLOCK_BYTES)) return NULL;
    tr_vec_push(&journal->blocks, tr_trace_memory_add_block(&self->memory, TR_BLOCK_JOURNAL, BLOCK_BYTES, 0));
    return journal->blocks.items[journal->filled];
}

static void append(tr_recorder *self, tr_bytes bytes) {
    for (tr_trace_block *block; bytes.size && (block = open_block(self));) {
        const size_t size = (size_t)tr_min((int64_t)bytes.size, (int64_t)(BLOCK_ROOM - block->used));
        memcpy((char *)(block + 1) + block->used, bytes.data, size);
        __atomic_store_n(&block->used, block->used + size, __ATOMIC_RELEASE);
        bytes = (tr_bytes){bytes.data + size, bytes.size - size};
    }
}

void tr_journal_empty(tr_journal *self) {
    for (int i = 0; i < self->blocks.count; i++)
        __atomic_store_n(&self->blocks.items[i]->used, 0, __ATOMIC_RELEASE);
    self->filled = 0;
    self->has_ended = false;
}

static void append_entry(tr_recorder *self, tr_journal_entry entry, tr_bytes contents) {
    entry.size = (uint32_t)contents.size;
    append(self, (tr_bytes){(const char *)&entry, sizeof entry});
    append(self, contents);
}

/* `loop` is the step of a receipt, or NULL. */
static void add_entry(tr_ring *ring, tr_journal_entry entry, tr_bytes contents, const uint64_t *loop) {
    tr_recorder *self = ring->recorder;
    pthread_mutex_lock(&self->lock);
    entry.time_ns = tr_ring_now(ring);
    if (!self->journal.has_ended) {
        self->journal.has_ended =
            loop && !tr_repeats_allow_entry(&self->repeats, *loop, sizeof entry + contents.size);
        if (self->journal.has_ended) entry.kind = TR_ENTRY_END;
        append_entry(self, entry, contents);
    }
    pthread_mutex_unlock(&self->lock);
}

void tr_journal_input(tr_ctx *ctx, tr_bytes input) {
    add_entry(ctx->ring, (tr_journal_entry){.kind = TR_ENTRY_INPUT}, input, NULL);
}

/* ---- Receipts ---- */

static void add_field(tr_text *key, tr_bytes text) {
    tr_text_add(key, text.data, strnlen(text.data, text.size));
    tr_text_add(key, "", 1);
}

static void add_actor(tr_text *key, const tr_scheduler *scheduler, tr_actor *actor) {
    tr_bytes name = tr_name_text(scheduler, tr_actor_name((tr_addr){actor}));
    const char *number = memrchr(name.data, ' ', name.size);
    if (number) name.size = (size_t)(number - name.data);
    add_field(key, name);
}

/* What a message may have in common with itself in a replay, where actors have other ids and numbers. */
static tr_text key_of(const tr_scheduler *scheduler, tr_actor *to, const tr_msg *message) {
    const int detail = message->type->detail ? message->type->detail(message) : 0;
    tr_text key = {0};
    add_actor(&key, scheduler, message->from.actor);
    add_actor(&key, scheduler, to);
    add_field(&key, tr_bytes_of(message->type->name));
    add_field(&key, tr_name_text(scheduler, message->node));
    tr_text_printf(&key, "%" PRIu64 ":%d", message->step, detail);
    return key;
}

static bool is_ordered(const tr_actor *actor, const tr_msg *message) {
    return message->to == actor->id && tr_handler_for(actor, message)->order == TR_ORDER_MATTERS;
}

static void note_answer(tr_input_log *input_log, tr_bytes answer) {
    const tr_turn_notes *self = (const tr_turn_notes *)input_log;
    tr_journal_entry entry = self->receipt;
    entry.kind = TR_ENTRY_ANSWER;
    add_entry(self->ring, entry, answer, NULL);
}

tr_input_log *tr_journal_receipt(tr_ctx *ctx, tr_actor *actor, const tr_msg *message, tr_turn_notes *notes) {
    if (message->type == &tr_stop_type || !is_ordered(actor, message)) return NULL;
    if (ctx->scheduler->gate) return ctx->scheduler->gate->input_log;
    *notes = (tr_turn_notes){{.note = note_answer},
                             ctx->ring,
                             {.kind = TR_ENTRY_RECEIPT,
                              .receiver = ctx->ring->origin + actor->id,
                              .sender = ctx->ring->origin + message->from.id,
                              .sequence = message->sequence}};
    tr_text key = key_of(ctx->scheduler, actor, message);
    add_entry(ctx->ring, notes->receipt, tr_text_bytes(&key), &message->step);
    tr_text_free(&key);
    return &notes->input_log;
}

bool tr_gate_takes(const tr_scheduler *scheduler, tr_addr to, tr_msg *message) {
    tr_gate *gate = scheduler->gate;
    if (message->type == &tr_stop_type) return gate->holds(gate, to, message, tr_bytes_of(""));
    if (!is_ordered(to.actor, message)) return false;
    tr_text key = key_of(scheduler, to.actor, message);
    const bool taken = gate->holds(gate, to, message, tr_text_bytes(&key));
    tr_text_free(&key);
    return taken;
}
