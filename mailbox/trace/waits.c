#include "mailbox/trace/waits.h"

#include "base/limits.h"
#include "mailbox/internal.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    WIDE = sizeof(tr_wait_cell) + TR_WAIT_TEXT_SIZE,
    CELLS_A_BLOCK = 16,
};

static bool has_text(tr_wait_kind kind) {
    return kind == TR_WAIT_QUEUE || kind == TR_WAIT_LOST;
}

static char *text_of(const tr_wait_cell *cell) {
    return (char *)(cell + 1);
}

static tr_wait_cell *cell_at(tr_trace_block *block, uint64_t index) {
    return (tr_wait_cell *)((char *)(block + 1) + index * block->width);
}

static tr_wait_cell *take_cell(tr_recorder *self, bool wide) {
    tr_cells *cells = wide ? &self->wide : &self->narrow;
    if (cells->spare.count) return cells->spare.items[--cells->spare.count];
    if (!cells->block || cells->block->used == CELLS_A_BLOCK) {
        const uint32_t width = wide ? WIDE : sizeof(tr_wait_cell);
        const size_t size = sizeof(tr_trace_block) + (size_t)CELLS_A_BLOCK * width;
        cells->block = tr_trace_memory_add_block(&self->memory, TR_BLOCK_WAITS, size, width);
        tr_vec_push(&self->wait_blocks, cells->block);
    }
    return cell_at(cells->block, cells->block->used++);
}

tr_wait_cell *tr_wait_new(tr_ctx *ctx, tr_wait_kind kind, tr_name node, tr_name other) {
    tr_recorder *self = ctx->ring->recorder;
    pthread_mutex_lock(&self->lock);
    tr_wait_cell *cell = take_cell(self, has_text(kind));
    *cell = (tr_wait_cell){.kind = kind, .actor = tr_actor_name(tr_self(ctx)), .node = node, .other = other};
    if (has_text(kind)) *text_of(cell) = 0;
    pthread_mutex_unlock(&self->lock);
    return cell;
}

void tr_wait_free(tr_ctx *ctx, tr_wait_cell *cell) {
    if (!cell) return;
    tr_recorder *self = ctx->ring->recorder;
    tr_cells *cells = has_text(cell->kind) ? &self->wide : &self->narrow;
    tr_wait_close(cell);
    pthread_mutex_lock(&self->lock);
    tr_vec_push(&cells->spare, cell);
    pthread_mutex_unlock(&self->lock);
}

void tr_wait_begin(tr_ctx *ctx, tr_wait_cell *cell, uint64_t step) {
    __atomic_store_n(&cell->since_ns, tr_ring_now(ctx->ring), __ATOMIC_RELAXED);
    __atomic_store_n(&cell->cause, ctx->cause, __ATOMIC_RELAXED);
    tr_wait_open(cell, step);
}

void tr_wait_say(tr_ctx *ctx, tr_wait_cell *cell, const char *text) {
    pthread_mutex_lock(&ctx->ring->recorder->lock);
    snprintf(text_of(cell), TR_WAIT_TEXT_SIZE, "%s", text);
    pthread_mutex_unlock(&ctx->ring->recorder->lock);
}

tr_name tr_busiest_stage(tr_recorder *self, int64_t *taken) {
    tr_name stage = TR_NO_NAME;
    *taken = 0;
    pthread_mutex_lock(&self->lock);
    for (int i = 0; i < self->wait_blocks.count; i++) {
        for (uint64_t at = 0; at < self->wait_blocks.items[i]->used; at++) {
            const tr_wait_cell *cell = cell_at(self->wait_blocks.items[i], at);
            const int64_t count = __atomic_load_n(&cell->count, __ATOMIC_RELAXED);
            if (__atomic_load_n(&cell->step, __ATOMIC_ACQUIRE) != TR_ANY_STEP || count <= *taken) continue;
            stage = __atomic_load_n(&cell->node, __ATOMIC_RELAXED);
            *taken = count;
        }
    }
    pthread_mutex_unlock(&self->lock);
    return stage;
}

/* ---- Failed steps ---- */

void tr_wait_phrase(const tr_wait_cell *cell, tr_bytes node, tr_bytes other, const char *said, tr_text *out) {
    const int size = (int)node.size, other_size = (int)other.size;
    switch (cell->kind) {
    case TR_WAIT_TENSOR:
        tr_text_printf(out, "for '%.*s' from %.*s", size, node.data, other_size, other.data);
        break;
    case TR_WAIT_REQUEST: tr_text_printf(out, "for '%.*s' to finish", size, node.data); break;
    case TR_WAIT_LOOP:
        tr_text_printf(out, "for the loop '%.*s', which is in iteration %" PRId64, size, node.data,
                       cell->count);
        break;
    case TR_WAIT_FEED: tr_text_printf(out, "for '%.*s' to be fed", size, node.data); break;
    case TR_WAIT_KERNEL: tr_text_printf(out, "for the kernel of '%.*s' to return", size, node.data); break;
    case TR_WAIT_QUEUE: tr_text_printf(out, "in '%.*s' for %s", size, node.data, said); break;
    case TR_WAIT_STAGE:
        tr_text_printf(out, "for the pipeline's stage '%.*s'", size, node.data);
        if (cell->count)
            tr_text_printf(out, ", which has taken %" PRId64 " element%s since it last gave one", cell->count,
                           cell->count == 1 ? "" : "s");
        break;
    case TR_WAIT_PEER:
    case TR_WAIT_LOST:
        tr_text_printf(out, "for %.*s at %.*s", other_size, other.data, size, node.data);
        break;
    default: tr_text_printf(out, "for '%.*s'", size, node.data);
    }
}

static tr_wait_cell *keep_copy(tr_recorder *self, const tr_wait_cell *cell, uint64_t step, int64_t now) {
    if (self->kept.count < TR_MAX_KEPT_WAITS) {
        tr_wait_cell *added = take_cell(self, true);
        tr_vec_push(&self->kept, added);
    }
    tr_wait_cell *copy = self->kept.items[self->kept_count++ % TR_MAX_KEPT_WAITS];
    *copy = (tr_wait_cell){.step = step,
                           .since_ns = __atomic_load_n(&cell->since_ns, __ATOMIC_RELAXED),
                           .failed_ns = now,
                           .count = __atomic_load_n(&cell->count, __ATOMIC_RELAXED),
                           .cause = __atomic_load_n(&cell->cause, __ATOMIC_RELAXED),
                           .kind = cell->kind,
                           .actor = cell->actor,
                           .node = __atomic_load_n(&cell->node, __ATOMIC_RELAXED),
                           .other = __atomic_load_n(&cell->other, __ATOMIC_RELAXED)};
    *text_of(copy) = 0;
    if (has_text(cell->kind)) memcpy(text_of(copy), text_of(cell), TR_WAIT_TEXT_SIZE);
    return copy;
}

/* Keeps the open waits of `owner`; for TR_ANY_STEP, those of one iterator's stages. A step may wait for
 * thousands of tensors, all for the same few reasons. */
static void keep_waits(tr_recorder *self, uint64_t step, uint64_t owner, int64_t now,
                       const tr_wait_cell **first_of_kind) {
    const tr_wait_cell *request = first_of_kind[TR_WAIT_REQUEST];
    int kept_of_kind[TR_WAIT_KINDS] = {0};
    for (int i = 0, count = self->wait_blocks.count; i < count; i++) {
        for (uint64_t at = 0; at < self->wait_blocks.items[i]->used; at++) {
            const tr_wait_cell *cell = cell_at(self->wait_blocks.items[i], at);
            if (__atomic_load_n(&cell->step, __ATOMIC_ACQUIRE) != owner || cell->failed_ns) continue;
            if (owner == TR_ANY_STEP && __atomic_load_n(&cell->other, __ATOMIC_RELAXED) != request->other)
                continue;
            if (kept_of_kind[cell->kind]++ >= TR_MAX_KEPT_WAITS_OF_STEP) continue;
            const tr_wait_cell *copy = keep_copy(self, cell, step, now), **first = &first_of_kind[cell->kind];
            if (!*first || (owner == TR_ANY_STEP && copy->count > (*first)->count)) *first = copy;
        }
    }
}

tr_status *tr_explain_waits(tr_ctx *ctx, uint64_t step, const char *task, tr_status *status) {
    /* Every cause is told. A wait that only passes one on is told if nothing else has been. */
    static const struct {
        tr_wait_kind kind;
        bool is_cause;
    } telling[] = {{TR_WAIT_QUEUE, true},   {TR_WAIT_KERNEL, true}, {TR_WAIT_FEED, true},
                   {TR_WAIT_LOOP, true},    {TR_WAIT_STAGE, true},  {TR_WAIT_REQUEST, false},
                   {TR_WAIT_TENSOR, false}, {TR_WAIT_PEER, false}};
    tr_recorder *self = ctx->ring->recorder;
    const tr_wait_cell *first_of_kind[TR_WAIT_KINDS] = {0};
    tr_text text = {0};
    pthread_mutex_lock(&self->lock);
    const int64_t now = tr_ring_now(ctx->ring);
    keep_waits(self, step, step, now, first_of_kind);
    if (first_of_kind[TR_WAIT_REQUEST]) keep_waits(self, step, TR_ANY_STEP, now, first_of_kind);
    for (size_t i = 0; i < TR_COUNT(telling); i++) {
        const tr_wait_cell *cell = first_of_kind[telling[i].kind];
        if (!cell || (text.size && !telling[i].is_cause)) continue;
        if (text.size)
            tr_text_printf(&text, ", and ");
        else
            tr_text_printf(&text, "; %s%s%sit was waiting ", task ? "on " : "", task ? task : "",
                           task ? " " : "");
        tr_wait_phrase(cell, tr_recorder_text(self, cell->node), tr_recorder_text(self, cell->other),
                       text_of(cell), &text);
    }
    pthread_mutex_unlock(&self->lock);
    tr_status *explained = tr_error(status->code, "%s%s", status->message, tr_text_string(&text));
    tr_text_free(&text);
    tr_status_free(status);
    return explained;
}

void tr_adopt_explanation(tr_status *ours, const tr_status *theirs) {
    const char *added = ours->code == theirs->code ? strstr(theirs->message, "; on /job:") : NULL;
    if (!added || strstr(ours->message, added)) return;
    char *joined = tr_format("%s%s", ours->message, added);
    free(ours->message);
    ours->message = joined;
}
