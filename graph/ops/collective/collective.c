#include "graph/ops/collective/collective.h"

#include "graph/ops/resource.h"

static void clear_collective(tr_object *object) {
    tr_tensor_release(((tr_collective *)object)->result);
}

static const tr_class collective_class = {"collective", sizeof(tr_collective), clear_collective};
static const char *const setting_names[] = {"group_size", "group_key", "instance_key"};

static tr_status *read_scalar(const tr_call *call, int input, const char *name, int64_t *out) {
    TR_TRY(tr_expect_rank(&call->in[input]->shape, 0, name));
    *out = tr_int_at(call->in[input], 0);
    return NULL;
}

static tr_collective *begin(tr_call *call) {
    tr_collective *self = tr_object_new(&collective_class);
    call->carry = &self->object;
    self->kind = (tr_collective_kind)call->node->op->variant;
    self->rank = -1;
    self->dtype = tr_output_type(call, 0);
    if (self->kind != TR_BROADCAST_RECV && self->kind != TR_BARRIER) self->shape = call->in[0]->shape;
    self->merge = tr_attr_string(call->node, "merge_op");
    if (!*self->merge) self->merge = tr_attr_string(call->node, "reduction");
    self->divides = tr_streq(tr_attr_string(call->node, "final_op"), "Div");
    return self;
}

static tr_status *give_result(tr_call *call) {
    tr_collective *self = (tr_collective *)call->carry;
    if (!self->result) return tr_error(TR_FAILED_PRECONDITION, "it has not met its group");
    call->out[0] = self->result;
    self->result = NULL;
    return NULL;
}

static tr_status *go_to_group(tr_call *call, tr_stage_fn *then) {
    const tr_collective *self = (const tr_collective *)call->carry;
    if (self->group_size < 1 || self->group_size > TR_MAX_CLUSTER_DEVICES)
        return tr_invalid("group_size must be from 1 to %d, but is %" PRId64, TR_MAX_CLUSTER_DEVICES,
                          self->group_size);
    const bool scatters = self->kind == TR_REDUCE_SCATTER || self->kind == TR_ALL_TO_ALL;
    if (scatters || self->kind == TR_ALL_GATHER) TR_TRY(tr_expect_rank_at_least(&self->shape, 1, "input"));
    if (scatters && self->shape.dims[0] % self->group_size)
        return tr_invalid("the input's %" PRId64 " rows cannot be shared evenly among %" PRId64 " members",
                          self->shape.dims[0], self->group_size);
    return tr_continue(call, TR_ON_GROUP, then);
}

/* ---- The first versions have as attributes what the second have as inputs ---- */

static int input_of_setting(const tr_node *node, int setting) {
    const int input = setting + (node->op->variant != TR_BROADCAST_RECV);
    return input < node->input_count ? input : -1;
}

static tr_status *keyed_run(tr_call *call) {
    tr_collective *self = begin(call);
    int64_t *const settings[] = {&self->group_size, &self->group_key, &self->instance_key};
    for (int i = 0; i < 3; i++) {
        const int input = input_of_setting(call->node, i);
        *settings[i] = tr_attr_int(call->node, setting_names[i]);
        if (input >= 0) TR_TRY(read_scalar(call, input, setting_names[i], settings[i]));
    }
    if (self->kind == TR_BROADCAST_RECV) self->shape = *tr_attr_shape(call->node, "shape");
    if (self->kind == TR_BROADCAST_RECV && call->input_count)
        TR_TRY(tr_tensor_as_shape(call->in[3], &self->shape));
    return go_to_group(call, give_result);
}

bool tr_collective_constants(const tr_node *node, int64_t out[3]) {
    for (int i = 0; i < 3 && node->op->run == keyed_run; i++) {
        const int input = input_of_setting(node, i);
        out[i] = tr_attr_int(node, setting_names[i]);
        if (input < 0) continue;
        const tr_node *source = node->inputs[input].node;
        while (source->op && (source->op->flags & TR_OP_IS_IDENTITY)) source = source->inputs[0].node;
        const bool is_known = source->constant && source->constant->count == 1;
        if (!is_known && i < 2) return false;
        out[i] = is_known ? tr_int_at(source->constant, 0) : INT64_MIN;
    }
    return node->op->run == keyed_run;
}

/* ---- The third have a communicator, which numbers their instances ---- */

typedef struct {
    tr_object object;
    int64_t group_size, group_key, last_instance;
    int rank;
} communicator;

static const tr_class communicator_class = {"communicator", sizeof(communicator), NULL};
static const int64_t first_instance = INT64_C(1) << 32; /* past those that a program can give */

static tr_status *store_communicator(tr_call *call) {
    const tr_collective *self = (const tr_collective *)call->carry;
    communicator *stored = NULL;
    TR_TRY(tr_resource_find_or_add(call, call->place, &communicator_class, &stored, NULL));
    stored->group_size = self->group_size;
    stored->group_key = self->group_key;
    stored->rank = self->rank;
    stored->last_instance = first_instance;
    call->out[0] = tr_tensor_retain(call->place);
    return NULL;
}

static tr_status *name_communicator(tr_call *call) {
    const tr_collective *self = (const tr_collective *)call->carry;
    char *name = tr_format("group %" PRId64 ", rank %d", self->group_key, self->rank);
    call->place = tr_hold(call, tr_handle_new(call->node->placed, "_collectives", name));
    free(name);
    return tr_continue(call, TR_ON_DEVICE, store_communicator);
}

static tr_status *initialize_run(tr_call *call) {
    tr_collective *self = begin(call);
    int64_t rank = 0;
    TR_TRY(read_scalar(call, 0, "group_key", &self->group_key));
    TR_TRY(read_scalar(call, 1, "rank", &rank));
    TR_TRY(read_scalar(call, 2, "group_size", &self->group_size));
    if (rank < 0 || rank >= self->group_size)
        return tr_invalid("rank %" PRId64 " is not in a group of %" PRId64, rank, self->group_size);
    self->rank = (int)rank;
    self->instance_key = first_instance;
    return go_to_group(call, name_communicator);
}

static tr_status *communicating_run(tr_call *call) {
    if (call->in[2]->count) return tr_error(TR_UNIMPLEMENTED, "group_assignment must be empty");
    communicator *found = NULL;
    TR_TRY(tr_resource_get(call, call->in[1], &communicator_class, &found));
    tr_collective *self = begin(call);
    self->group_size = found->group_size;
    self->group_key = found->group_key;
    self->rank = found->rank;
    self->instance_key = ++found->last_instance;
    return go_to_group(call, give_result);
}

bool tr_is_collective(const tr_node *node) {
    const tr_op *op = node->op;
    return op && (op->run == keyed_run || op->run == initialize_run || op->run == communicating_run);
}

/* ---- Groups ---- */

static tr_status *assign_group_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 2, "group_assignment"));
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "device_index"));
    TR_TRY(tr_expect_rank(shapes->in[2], 0, "base_key"));
    return tr_shape_of_scalars(shapes);
}

/* A row is a group, whose key counts up from the base. */
static tr_status *assign_group_run(tr_call *call) {
    const tr_tensor *groups = call->in[0];
    const int64_t device = tr_int_at(call->in[1], 0), size = groups->shape.dims[1];
    for (int64_t at = 0; at < groups->count; at++) {
        const int32_t key = (int32_t)(tr_int_at(call->in[2], 0) + at / size);
        if (!key) return tr_invalid("group %" PRId64 " would have the key 0, which is reserved", at / size);
        if (tr_int_at(groups, at) != device) continue;
        *(int32_t *)call->out[0]->data = (int32_t)size;
        *(int32_t *)call->out[1]->data = key;
        return NULL;
    }
    return tr_invalid("device_index %" PRId64 " is in no group of group_assignment", device);
}

#define TYPES "T: {bfloat16, float, half, double, int32, int64}; "
#define TIMEOUT "timeout_seconds: float = 0"
#define HINTS "communication_hint: string = 'auto'; " TIMEOUT
#define KEYS "group_size: int; group_key: int; instance_key: int; "
#define KEY_INPUTS "group_size: int32; group_key: int32; instance_key: int32"
#define V2_INPUTS "input: T; " KEY_INPUTS "; ordering_token: Nordering_token * resource"
#define V3_INPUTS "input: T; communicator: resource; group_assignment: int32"
#define ORDERING "; is_stateless: bool = false; Nordering_token: int >= 0 = 0"
#define MERGING "merge_op: {'Min', 'Max', 'Mul', 'Add'}; final_op: {'Id', 'Div'}; "
#define V2_REDUCING TYPES MERGING HINTS ORDERING "; max_subdivs_per_device: int = -1"
#define SENT_TYPES "T: {bool, float, half, double, int32, int64}; "
#define AS(kind, stage) .flags = TR_OP_HAS_EFFECTS | TR_OP_CHECKS_ITSELF, .run = (stage), .variant = (kind)
#define SAME_SHAPE .shape = tr_shape_of_first_input

static const tr_op ops[] = {
    {"CollectiveReduce", "input: T", "data: T",
     TYPES KEYS MERGING "subdiv_offsets: list(int); wait_for: list(int) = []; " HINTS,
     AS(TR_ALL_REDUCE, keyed_run), SAME_SHAPE},
    {"CollectiveReduceV2", V2_INPUTS, "data: T", V2_REDUCING, AS(TR_ALL_REDUCE, keyed_run), SAME_SHAPE},
    {"CollectiveReduceScatterV2", V2_INPUTS, "data: T", V2_REDUCING, AS(TR_REDUCE_SCATTER, keyed_run)},
    {"CollectiveGather", "input: T", "data: T", TYPES KEYS "shape: shape; " HINTS,
     AS(TR_ALL_GATHER, keyed_run)},
    {"CollectiveGatherV2", V2_INPUTS, "data: T", TYPES HINTS ORDERING, AS(TR_ALL_GATHER, keyed_run)},
    {"CollectiveAllToAllV2", V2_INPUTS, "data: T", TYPES HINTS ORDERING, AS(TR_ALL_TO_ALL, keyed_run),
     SAME_SHAPE},
    {"CollectiveBcastSend", "input: T", "data: T", SENT_TYPES KEYS "shape: shape; " HINTS,
     AS(TR_BROADCAST_SEND, keyed_run), SAME_SHAPE},
    {"CollectiveBcastSendV2", "input: T; " KEY_INPUTS, "data: T", SENT_TYPES HINTS,
     AS(TR_BROADCAST_SEND, keyed_run), SAME_SHAPE},
    {"CollectiveBcastRecv", NULL, "data: T", SENT_TYPES KEYS "shape: shape; " HINTS,
     AS(TR_BROADCAST_RECV, keyed_run)},
    {"CollectiveBcastRecvV2", KEY_INPUTS "; shape: Tshape", "data: T",
     SENT_TYPES "Tshape: {int32, int64} = int32; " HINTS, AS(TR_BROADCAST_RECV, keyed_run)},
    {"CollectiveInitializeCommunicator", "group_key: int32; rank: int32; group_size: int32",
     "communicator: resource", HINTS, AS(TR_BARRIER, initialize_run), .shape = tr_shape_of_scalars},
    {"CollectiveReduceV3", V3_INPUTS, "data: T", TYPES "reduction: {'Min', 'Max', 'Mul', 'Add'}; " TIMEOUT,
     AS(TR_ALL_REDUCE, communicating_run), .site = TR_ON_DEVICE, SAME_SHAPE},
    {"CollectiveAllToAllV3", V3_INPUTS, "data: T", TYPES TIMEOUT, AS(TR_ALL_TO_ALL, communicating_run),
     .site = TR_ON_DEVICE, SAME_SHAPE},
    {"CollectiveAssignGroupV2", "group_assignment: int32; device_index: int32; base_key: int32",
     "group_size: int32; group_key: int32", .shape = assign_group_shape, .run = assign_group_run},
};
TR_REGISTER_OPS(ops);
