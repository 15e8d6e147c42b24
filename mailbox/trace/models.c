#include "mailbox/trace/models.h"

#include "mailbox/internal.h"

tr_model_cell *tr_model_cell_new(tr_ctx *ctx, tr_bytes name, int replicas) {
    tr_recorder *self = ctx->ring->recorder;
    const tr_model_cell fresh = {tr_intern(ctx, name), (uint32_t)replicas};
    pthread_mutex_lock(&self->lock);
    tr_model_cell *cell =
        self->spare_models.count
            ? self->spare_models.items[--self->spare_models.count]
            : (tr_model_cell *)(tr_trace_memory_add_block(&self->memory, TR_BLOCK_MODEL,
                                                          sizeof(tr_trace_block) + sizeof fresh, 0) +
                                1);
    *cell = fresh;
    pthread_mutex_unlock(&self->lock);
    return cell;
}

void tr_model_cell_free(tr_ctx *ctx, tr_model_cell *cell) {
    if (!cell) return;
    tr_recorder *self = ctx->ring->recorder;
    pthread_mutex_lock(&self->lock);
    cell->replicas = 0;
    tr_vec_push(&self->spare_models, cell);
    pthread_mutex_unlock(&self->lock);
}
