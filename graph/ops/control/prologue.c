/* A plan's frozen values. Variables, plain or packed, come from the device in each step. What kernels make of
 * them is computed once, and again only when one of those holds another tensor than before. The cache keeps
 * these tensors, so no writer can change one in place unnoticed. */
#include "graph/ops/control/prologue.h"

#include "graph/ops/fused/packed.h"
#include "graph/ops/lists/list.h"
#include "graph/ops/resource.h"
#include "graph/ops/roles.h"
#include "graph/ops/variables/variable.h"

static void clear_program(tr_object *object) {
    tr_prologue *program = (tr_prologue *)object;
    tr_vec_free(&program->steps);
    tr_vec_free(&program->outputs);
    tr_vec_free(&program->uses);
    tr_arena_free(&program->arena);
}

const tr_class tr_prologue_class = {"prologue", sizeof(tr_prologue), clear_program};

/* In place of a value that could not be computed. */
typedef struct {
    tr_object object;
    tr_status *status;
} failure;

static void clear_failure(tr_object *object) {
    tr_status_free(((failure *)object)->status);
}

static const tr_class failure_class = {"failure", sizeof(failure), clear_failure};

static tr_tensor *failed_value(const tr_node *node, tr_status *status) {
    failure *self = tr_object_new(&failure_class);
    self->status = tr_node_blame(node, status);
    return tr_scalar_object(TR_VARIANT, self);
}

static const failure *failure_in(const tr_tensor *value) {
    const bool holds_one = value->dtype == TR_VARIANT && value->count == 1;
    return holds_one ? tr_object_as(tr_object_at(value, 0), &failure_class) : NULL;
}

/* Only the device touches it. */
typedef struct {
    tr_object object;
    bool is_current;
    int read_count, output_count;
    tr_tensor **reads, **outputs;
} cache;

static void clear_cache(tr_object *object) {
    cache *self = (cache *)object;
    tr_tensors_release(self->reads, self->read_count);
    tr_tensors_release(self->outputs, self->output_count);
    free(self->reads);
    free(self->outputs);
}

static const tr_class cache_class = {"prologue cache", sizeof(cache), clear_cache};

typedef struct {
    const tr_prologue *program;
    tr_tensor *cache;
} prologue;

static tr_status *prologue_prepare(const tr_node *node, void *params) {
    const tr_prologue *program = NULL;
    TR_TRY(tr_variant_in(tr_attr_tensor(node, "program"), &tr_prologue_class, &program));
    cache *kept = tr_object_new(&cache_class);
    kept->read_count = node->input_count;
    kept->output_count = node->output_count;
    kept->reads = tr_alloc_array((size_t)node->input_count, sizeof(tr_tensor *));
    kept->outputs = tr_alloc_array((size_t)node->output_count, sizeof(tr_tensor *));
    *(prologue *)params = (prologue){program, tr_handle_owning(node->placed, kept)};
    return NULL;
}

static void prologue_release(void *params) {
    tr_tensor_release(((prologue *)params)->cache);
}

/* Those that kernels read. */
static void read_variables(tr_call *call, const tr_prologue *program, cache *kept) {
    for (int i = 0; i < call->input_count; i++) {
        if (!program->uses.items[i]) continue;
        const tr_node *node = program->steps.items[i].node;
        tr_tensor *value = NULL;
        tr_status *status = tr_variable_read(call, call->in[i], node->output_types[0], &value);
        if (!status && value == kept->reads[i]) continue;
        tr_tensor_release(kept->reads[i]);
        kept->reads[i] = status ? failed_value(node, status) : tr_tensor_retain(value);
        kept->is_current = false;
    }
}

static tr_status *evaluate(tr_call *call, const tr_prologue_step *step, tr_tensor *const *in,
                           tr_tensor **out) {
    if (tr_role_of(step->node) != TR_ROLE_PACK) return tr_kernel_evaluate(&step->kernel, call->team, in, out);
    const tr_node *source = step->node->inputs[0].node;
    return call->resources->weights->pack_value(call, source->name, in[0], source->constant != NULL,
                                                step->kernel.params, out);
}

/* False if it lacked memory, which the next step may have. */
static bool run_kernel(tr_call *call, const tr_prologue_step *step, tr_tensor *const *values,
                       tr_tensor **out) {
    const tr_node *node = step->node;
    tr_tensor **in = tr_alloc_array((size_t)node->input_count, sizeof(tr_tensor *)), *failed = NULL;
    for (int i = 0; i < node->input_count; i++) {
        in[i] = values[step->inputs[i]];
        if (!failed && failure_in(in[i])) failed = tr_tensor_retain(in[i]);
    }
    tr_status *status = failed ? NULL : evaluate(call, step, in, out);
    const bool is_final = !status || status->code != TR_RESOURCE_EXHAUSTED;
    if (status) failed = failed_value(node, status);
    for (int i = 0; failed && i < node->output_count; i++) out[i] = tr_tensor_retain(failed);
    tr_tensor_release(failed);
    free(in);
    return is_final;
}

static void compute(tr_call *call, const tr_prologue *program, cache *kept) {
    const int count = program->uses.count;
    tr_tensor **values = tr_alloc_array((size_t)count, sizeof(tr_tensor *));
    int *uses = tr_memdup(program->uses.items, (size_t)count * sizeof(int));
    tr_tensors_release(kept->outputs, kept->output_count);
    kept->is_current = true;
    for (int i = 0, next = 0; i < program->steps.count; i++) {
        const tr_prologue_step *step = &program->steps.items[i];
        if (i < kept->read_count || step->constant) {
            const tr_tensor *given = step->constant ? step->constant : kept->reads[i];
            values[next++] = given ? tr_tensor_retain(given) : NULL;
            continue;
        }
        kept->is_current &= run_kernel(call, step, values, values + next);
        next += step->node->output_count;
        for (int input = 0; input < step->node->input_count; input++)
            if (--uses[step->inputs[input]] == 0) tr_tensors_release(&values[step->inputs[input]], 1);
    }
    for (int i = 0; i < kept->output_count; i++) {
        const int value = program->outputs.items[i].value;
        if (value >= kept->read_count) kept->outputs[i] = tr_tensor_retain(values[value]);
    }
    tr_tensors_release(values, count);
    free(values);
    free(uses);
    call->resources->weights->sweep(call->resources->weights);
}

static tr_tensor *from_variable(tr_call *call, const tr_node *read, const tr_prologue_output *output) {
    const tr_tensor *handle = call->in[output->value];
    tr_tensor *value = NULL;
    tr_status *status = output->pack.node
                            ? call->resources->weights->pack_variable(call, handle, read->output_types[0],
                                                                      output->pack.params, &value)
                            : tr_variable_read(call, handle, read->output_types[0], &value);
    return status ? failed_value(read, status) : output->pack.node ? value : tr_tensor_retain(value);
}

static tr_status *prologue_run(tr_call *call) {
    const prologue *self = call->params;
    const tr_prologue *program = self->program;
    cache *kept = NULL;
    TR_TRY(tr_resource_get(call, self->cache, &cache_class, &kept));
    read_variables(call, program, kept);
    if (!kept->is_current) compute(call, program, kept);
    for (int i = 0; i < call->output_count; i++) {
        const tr_prologue_output *output = &program->outputs.items[i];
        call->out[i] = kept->outputs[i]
                           ? tr_tensor_retain(kept->outputs[i])
                           : from_variable(call, program->steps.items[output->value].node, output);
        const failure *failed = failure_in(call->out[i]);
        if (failed && !output->is_guarded) return tr_status_copy(failed->status);
    }
    return NULL;
}

tr_status *tr_check_hoisted_inputs(const tr_call *call) {
    for (int i = 0; i < call->input_count; i++) {
        const failure *failed = failure_in(call->in[i]);
        if (failed) return tr_status_copy(failed->status);
    }
    return NULL;
}

static tr_status *hoisted_run(tr_call *call) {
    TR_TRY(tr_check_hoisted_inputs(call));
    return tr_run_identity(call);
}

static const tr_op ops[] = {
    {.name = "_Prologue",
     .inputs = "variables: Tin",
     .outputs = "values: Tout",
     .attrs = "Tin: list(type) >= 0; Tout: list(type) >= 0; program: tensor",
     .site = TR_ON_DEVICE,
     .params_size = sizeof(prologue),
     .prepare = prologue_prepare,
     .release = prologue_release,
     .run = prologue_run,
     .role = TR_ROLE_PROLOGUE},
    {.name = "_Hoisted",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: type",
     .run = hoisted_run,
     .role = TR_ROLE_HOISTED},
};
TR_REGISTER_OPS(ops);
