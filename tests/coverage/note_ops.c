/* Appends each op that this process runs to the file that $OPS_RUN names. Only a build for coverage has this,
 * and there the linker sends the runtime's calls of three functions here, so the runtime needs no hook. */
#include "graph/ops/kernel.h"
#include "graph/plan/emit.h"

#include <errno.h>
#include <stdio.h>

#define WRAPS(function) __asm__("__wrap_" #function)
#define ORIGINAL(function) __asm__("__real_" #function)

tr_status *prepare_noted(const tr_node *node, tr_arena *arena, tr_kernel *out) WRAPS(tr_kernel_prepare);
tr_status *prepare(const tr_node *node, tr_arena *arena, tr_kernel *out) ORIGINAL(tr_kernel_prepare);
tr_status *inline_noted(tr_draft *draft) WRAPS(tr_inline_functions);
tr_status *inline_functions(tr_draft *draft) ORIGINAL(tr_inline_functions);
tr_status *emit_noted(tr_part *part) WRAPS(tr_emit);
tr_status *emit(tr_part *part) ORIGINAL(tr_emit);

static void note(const tr_op *op) {
    static _Atomic(const tr_op *) noted[4099]; /* a collision only repeats a line */
    if (atomic_exchange(&noted[(uintptr_t)op % TR_COUNT(noted)], op) == op) return;
    /* That test throws inputs at every op, but checks no value. */
    if (tr_streq(program_invocation_short_name, "graph.ops.hostile")) return;
    const char *path = getenv("OPS_RUN");
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (!file) return;
    fprintf(file, "%s\n", op->name);
    fclose(file);
}

/* A kernel has no room for the stage that ours replaces, so we ask again, for a twin with no parameters. */
static tr_stage_fn *first_stage_of(const tr_node *node) {
    tr_op op = *node->op;
    op.params_size = 0, op.prepare = NULL, op.release = NULL;
    tr_node twin = *node;
    twin.op = &op;
    tr_kernel kernel;
    tr_status_free(prepare(&twin, NULL, &kernel));
    return kernel.start;
}

static tr_status *start_noted(tr_call *call) {
    const tr_op *op = call->node->op;
    tr_status *status = first_stage_of(call->node)(call);
    if (!status || tr_starts_with(op->name, "Placeholder")) note(op); /* all that one does is ask to be fed */
    return status;
}

tr_status *prepare_noted(const tr_node *node, tr_arena *arena, tr_kernel *out) {
    TR_TRY(prepare(node, arena, out));
    if (out->start) out->start = start_noted;
    return NULL;
}

/* Ops that passes rewrite, or that the executor runs without their kernels, count when they are compiled for
 * a step. */
static void note_ops_without_kernels(const tr_draft *draft) {
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        const tr_op *op = draft->graph->nodes.items[id]->op;
        if (op && (!op->run || op->shortcut || op->flags & TR_OP_IS_IDENTITY)) note(op);
    }
}

tr_status *inline_noted(tr_draft *draft) {
    note_ops_without_kernels(draft);
    return inline_functions(draft);
}

tr_status *emit_noted(tr_part *part) {
    note_ops_without_kernels(&part->draft);
    return emit(part);
}
