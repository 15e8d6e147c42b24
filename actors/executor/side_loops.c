/* Independent loops of one partition, such as the two directions of a recurrent layer. Their kernels are too
 * short to share well, so each loop gets a thread instead. They wait until nothing else is ready, and then
 * run side by side for the rest of the turn, as one parallel loop. */
#include "actors/executor/state.h"
#include "base/block.h"

/* The sweep of one loop, on any thread. Its executor has only what kernels need, and sends nothing. */
typedef struct {
    tr_executor executor;
    tr_activation *loop;
    bool goes_on; /* aside, in the next turn */
} stretch;

static void run_stretches(void *context, int64_t begin, int64_t end) {
    for (stretch *self = (stretch *)context + begin; self < (stretch *)context + end; self++) {
        tr_executor *executor = &self->executor;
        while (tr_sweep_activation(executor, self->loop) && !self->loop->waiting &&
               tr_loop_goes_on(self->loop))
            tr_start_iteration(self->loop);
        self->goes_on = executor->budget <= 0 && !executor->must_pause;
    }
}

/* Alone, it does a single iteration while an answer is due, which may bring it company. */
static int64_t budget_for(const tr_executor *self, int count) {
    return count == 1 && self->open_requests ? 2 * self->side_loops.items[0]->body->instruction_count
                                             : self->budget;
}

void tr_run_side_loops(tr_executor *self) {
    enum {
        WORTH_A_THREAD = 1 << 20
    };
    const int count = (int)tr_min(self->side_loops.count, self->most_branches);
    const size_t bytes = (size_t)count * (sizeof(stretch) + (size_t)self->widest * sizeof(tr_tensor *));
    stretch *stretches = tr_allocated(tr_block_alloc(bytes));
    tr_tensor **tensors = (tr_tensor **)(stretches + count);
    const tr_team team = {self->call.team.crew, self->call.team.threads / count};
    const int64_t budget = budget_for(self, count);
    self->side_loops.count -= count;
    for (int i = 0; i < count; i++) {
        tr_activation *loop = self->side_loops.items[self->side_loops.count + i];
        if (!loop->caches) loop->caches = tr_alloc(sizeof *loop->caches);
        stretches[i] = (stretch){{.tensors = tensors + (size_t)i * self->widest,
                                  .call = {.team = team, .resources = loop->caches},
                                  .budget = budget,
                                  .is_aside = true},
                                 loop};
    }
    tr_share_work(self->ctx);
    tr_show_kernel(self, stretches->loop->parent, stretches->loop->instruction->kernel.node);
    tr_parallel_for(self->call.team, count, WORTH_A_THREAD, run_stretches, stretches);
    for (const stretch *each = stretches; each < stretches + count; each++) {
        tr_fail(self, NULL, each->executor.failure);
        if (each->goes_on)
            tr_vec_push(&self->side_loops, each->loop);
        else
            tr_schedule(self, each->loop);
    }
    self->must_pause = true;
    tr_block_free(stretches, bytes);
}
