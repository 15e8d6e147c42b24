/* Stacks, on which a loop leaves its values for its gradient. */
#include "graph/ops/lists/pieces.h"
#include "graph/ops/lists/step_resource.h"

typedef struct {
    tr_object object;
    tr_slots slots;
    tr_dtype dtype;
    int64_t most; /* negative for no limit */
    bool closed;
} stack;

static void clear_stack(tr_object *object) {
    tr_slots_free(&((stack *)object)->slots);
}

static const tr_class stack_class = {"stack", sizeof(stack), clear_stack};

static tr_status *stack_run(tr_call *call) {
    if (call->input_count) TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "max_size"));
    stack *self = tr_object_new(&stack_class);
    self->dtype = tr_attr_type(call->node, "elem_type");
    self->most = call->input_count ? tr_int_at(call->in[0], 0) : -1;
    return tr_output_step_resource(call, self);
}

/* The ops that use a stack's elements output one. */
static tr_status *open_stack(tr_call *call, stack **out) {
    TR_TRY(tr_resource_get(call, call->in[0], &stack_class, out));
    if ((*out)->closed) return tr_invalid("the stack is closed");
    return tr_check_element_type((*out)->dtype, tr_output_type(call, 0));
}

static tr_status *push_shape(tr_shapes *shapes) {
    shapes->out[0] = *shapes->in[1];
    return NULL;
}

static tr_status *push_run(tr_call *call) {
    stack *self = NULL;
    TR_TRY(open_stack(call, &self));
    if (self->slots.count == self->most)
        return tr_invalid("the stack is full, at %" PRId64 " elements", self->most);
    call->out[0] = tr_tensor_retain(call->in[1]);
    return tr_slots_push(&self->slots, call->in[1]);
}

static tr_status *pop_run(tr_call *call) {
    stack *self = NULL;
    TR_TRY(open_stack(call, &self));
    if (self->slots.count == 0) return tr_invalid("the stack is empty");
    call->out[0] = tr_slots_pop(&self->slots);
    return NULL;
}

static tr_status *close_run(tr_call *call) {
    stack *self = NULL;
    TR_TRY(tr_resource_get(call, call->in[0], &stack_class, &self));
    self->closed = true;
    tr_slots_free(&self->slots);
    return NULL;
}

#define MAKER_ATTRS "elem_type: type; stack_name: string = ''"
#define STACK_OPS(version, handle)                                                                             \
    {"StackPush" version,                                                                                      \
     handle "; elem: T",                                                                                       \
     "output: T",                                                                                              \
     "T: type; swap_memory: bool = false",                                                                     \
     TR_OP_HAS_EFFECTS | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,                                           \
     .shape = push_shape,                                                                                      \
     .run = push_run},                                                                                         \
        {"StackPop" version, handle, "elem: elem_type", "elem_type: type", TR_OP_HAS_EFFECTS, .run = pop_run}, \
    {                                                                                                          \
        "StackClose" version, handle, .flags = TR_OP_HAS_EFFECTS, .run = close_run                             \
    }

static const tr_op ops[] = {
    {"Stack", NULL, "handle: Ref(string)", MAKER_ATTRS, TR_OP_STATEFUL, .run = stack_run},
    {"StackV2", "max_size: int32", "handle: resource", MAKER_ATTRS, TR_OP_STATEFUL, .run = stack_run},
    STACK_OPS("", "handle: Ref(string)"),
    STACK_OPS("V2", "handle: resource"),
};
TR_REGISTER_OPS(ops);
