/* Independent branches of one partition. A long kernel is put off while the sweep looks for others that are
 * ready too, and then they run side by side, as one parallel loop within the executor's turn. */
#include "actors/executor/state.h"
#include "base/block.h"

static void run_calls(void *context, int64_t begin, int64_t end) {
    tr_branch *branches = context;
    for (tr_branch *branch = branches + begin; branch < branches + end; branch++) {
        tr_call *call = &branch->call;
        branch->status = tr_run_stages(call, branch->instruction->kernel.start(call));
        tr_call_clear(call);
    }
}

static void prepare_call(tr_executor *self, const tr_activation *activation, tr_branch *branch,
                         tr_tensor **tensors) {
    uint32_t spare = 0;
    for (int at = branch->instruction->input_count - 1; at >= 0; at--) {
        const tr_slot *slot = tr_operand(activation, branch->instruction, at);
        tensors[at] = slot->value;
        spare = spare << 1 | (slot->left == 1);
    }
    branch->call = (tr_call){.team = self->call.team, .resources = &self->resources}; /* only to be read */
    tr_aim_call(&branch->call, branch->instruction, tensors, spare);
}

static void conclude(tr_executor *self, tr_activation *activation, tr_branch *branch) {
    tr_fail(self, branch->call.node, branch->status);
    if (self->failure) {
        tr_tensors_release(branch->call.out, branch->call.output_count);
        return;
    }
    tr_consume_operands(activation, branch->instruction, 0);
    tr_complete(self, (tr_position){activation, branch->instruction}, NULL, branch->call.out);
}

static void run_together(tr_executor *self, tr_activation *activation) {
    enum {
        WORTH_A_THREAD = 1 << 20
    };
    tr_branch *branches = self->branches.items;
    const int count = self->branches.count;
    const size_t bytes = (size_t)count * (size_t)self->widest * sizeof(tr_tensor *);
    tr_tensor **tensors = tr_allocated(tr_block_alloc(bytes));
    for (int i = 0; i < count; i++)
        prepare_call(self, activation, &branches[i], tensors + (size_t)i * self->widest);
    tr_share_work(self->ctx);
    tr_show_kernel(self, activation, branches[0].call.node);
    tr_parallel_for(self->call.team, count, WORTH_A_THREAD, run_calls, branches);
    /* What was woken last goes first. */
    for (int i = count - 1; i >= 0; i--) conclude(self, activation, &branches[i]);
    tr_block_free(tensors, bytes);
}

void tr_run_branches(tr_executor *self, tr_activation *activation) {
    /* Those that the sweep has written to meanwhile go first, as before any long kernel. */
    if (self->has_sent || self->failure) {
        for (int i = self->branches.count - 1; i >= 0; i--)
            tr_make_ready(activation, self->branches.items[i].instruction);
        self->must_pause = true;
    } else {
        run_together(self, activation);
    }
    self->branches.count = 0;
}

void tr_put_off(tr_executor *self, tr_activation *activation, const tr_instruction *instruction) {
    tr_vec_push(&self->branches, (tr_branch){instruction});
    activation->waiting++;
    if (self->branches.count == self->most_branches) tr_run_branches(self, activation);
}
