/* Members park at their meeting, a resource named by group and instance, and the last to come does the work
 * for all. They may be of different steps, sessions and processes. */
#include "graph/ops/collective/collective.h"

#include "base/vec.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/resource.h"

typedef enum {
    REDUCE,
    GATHER,
    BROADCAST_SEND,
    BROADCAST_RECV
} role;

typedef struct {
    tr_object object;
    TR_VEC(tr_call *) members;
} meeting;

static void clear_meeting(tr_object *object) {
    tr_vec_free(&((meeting *)object)->members);
}

static const tr_class meeting_class = {"collective", sizeof(meeting), clear_meeting};

/* A member's carry. */
typedef struct {
    tr_object object;
    int64_t group_size;
    tr_shape shape; /* that a receiver expects */
    meeting *met;
} membership;

static void clear_membership(tr_object *object) {
    tr_object_release(((membership *)object)->met);
}

static const tr_class membership_class = {"member", sizeof(membership), clear_membership};

static role role_of(const tr_call *call) {
    return (role)call->node->op->variant;
}

static membership *membership_of(const tr_call *call) {
    return (membership *)call->carry;
}

/* ---- The work ---- */

static tr_status *reduce(tr_call *const *members, int count, tr_tensor **out) {
    const tr_node *node = members[0]->node;
    const char *merge = tr_attr_string(node, "merge_op");
    const tr_operation *operation = tr_streq(merge, "Min")   ? &tr_minimum
                                    : tr_streq(merge, "Max") ? &tr_maximum
                                    : tr_streq(merge, "Mul") ? &tr_multiplication
                                                             : &tr_addition;
    TR_TRY(tr_tensor_copy(members[0]->in[0], out));
    tr_tensor *total = *out;
    const tr_inner_loop merging = tr_pick_loop(operation, total->dtype, total->dtype);
    for (int i = 1; i < count; i++)
        tr_broadcast_binary(members[0]->team, &merging, total, total, members[i]->in[0]);
    if (!tr_streq(tr_attr_string(node, "final_op"), "Div")) return NULL;
    const tr_inner_loop dividing = tr_pick_loop(&tr_division, total->dtype, total->dtype);
    tr_broadcast_binary(members[0]->team, &dividing, total, total,
                        tr_hold(members[0], tr_scalar_int(total->dtype, count)));
    return NULL;
}

static tr_status *gather(tr_call *const *members, int count, tr_tensor **out) {
    const tr_tensor *first = members[0]->in[0];
    tr_shape shape = first->shape;
    TR_TRY(tr_expect_rank_at_least(&shape, 1, "input"));
    if (__builtin_mul_overflow(shape.dims[0], count, &shape.dims[0]))
        return tr_invalid("the result is too long");
    TR_TRY(tr_tensor_new(first->dtype, &shape, out));
    for (int i = 0; i < count; i++)
        tr_copy_elements(first->dtype, tr_tensor_at(*out, i * first->count), members[i]->in[0]->data,
                         first->count);
    return NULL;
}

static tr_status *check_agreement(tr_call *const *members, int count, const tr_call *model) {
    for (int i = 0; i < count; i++) {
        const tr_call *each = members[i];
        const role wanted =
            role_of(model) == BROADCAST_SEND && each != model ? BROADCAST_RECV : role_of(model);
        const tr_shape *shape =
            role_of(each) == BROADCAST_RECV ? &membership_of(each)->shape : &each->in[0]->shape;
        if (role_of(each) != wanted || tr_output_type(each, 0) != tr_output_type(model, 0) ||
            membership_of(each)->group_size != count || !tr_shape_compatible(shape, &model->in[0]->shape))
            return tr_invalid("members '%s' and '%s' differ in op, group size, type or shape",
                              model->node->name, each->node->name);
    }
    return NULL;
}

static tr_status *work(tr_call *const *members, int count, tr_tensor **out) {
    const tr_call *model = NULL;
    for (int i = count - 1; i >= 0; i--)
        if (role_of(members[i]) != BROADCAST_RECV) model = members[i];
    if (!model) return tr_invalid("no member of the broadcast sends");
    TR_TRY(check_agreement(members, count, model));
    if (role_of(model) == REDUCE) return reduce(members, count, out);
    if (role_of(model) == GATHER) return gather(members, count, out);
    *out = tr_tensor_retain(model->in[0]);
    return NULL;
}

/* ---- Meeting ---- */

static void leave(tr_call *call) {
    meeting *met = membership_of(call)->met;
    int kept = 0;
    for (int i = 0; i < met->members.count; i++)
        if (met->members.items[i] != call) met->members.items[kept++] = met->members.items[i];
    met->members.count = kept;
}

static void describe(const tr_call *call, tr_text *text) {
    tr_text_printf(text, "the other members of a collective, of whose %" PRId64 " only %d have come",
                   membership_of(call)->group_size, membership_of(call)->met->members.count);
}

static const tr_wait waiting = {leave, describe};

/* Members are ranked by their devices, so that the order of arrival changes no result. */
static int by_rank(const void *a, const void *b) {
    const tr_node *x = (*(tr_call *const *)a)->node, *y = (*(tr_call *const *)b)->node;
    const int order = strverscmp(tr_attr_string(x, "_member"), tr_attr_string(y, "_member"));
    return order ? order : strverscmp(x->name, y->name);
}

static tr_status *conclude(tr_call *last, meeting *met) {
    tr_call **members = met->members.items;
    const int count = met->members.count;
    qsort(members, (size_t)count, sizeof(tr_call *), by_rank);
    tr_tensor *result = NULL;
    tr_status *status = work(members, count, &result);
    for (int i = 0; i < count; i++) {
        if (!status) members[i]->out[0] = tr_tensor_retain(result);
        if (members[i] != last) tr_finish_parked(members[i], tr_status_copy(status));
    }
    tr_tensor_release(result);
    met->members.count = 0;
    return tr_status_first(status, tr_resource_remove(last, last->place));
}

static tr_status *join(tr_call *call) {
    meeting *met = NULL;
    TR_TRY(tr_resource_find_or_add(call, call->place, &meeting_class, &met, NULL));
    membership_of(call)->met = tr_object_retain(met);
    tr_vec_push(&met->members, call);
    return met->members.count < membership_of(call)->group_size ? tr_park(call, &waiting)
                                                                : conclude(call, met);
}

/* The first versions have as attributes what the second have as inputs. */
static tr_status *read_setting(const tr_call *call, int index, const char *name, int64_t *out) {
    const int input = index + (role_of(call) != BROADCAST_RECV);
    *out = tr_attr_int(call->node, name);
    if (input >= call->input_count) return NULL;
    TR_TRY(tr_expect_rank(&call->in[input]->shape, 0, name));
    *out = tr_int_at(call->in[input], 0);
    return NULL;
}

static tr_status *collective_run(tr_call *call) {
    int64_t group_key = 0, instance_key = 0;
    call->carry = tr_object_new(&membership_class);
    membership *own = membership_of(call);
    TR_TRY(read_setting(call, 0, "group_size", &own->group_size));
    TR_TRY(read_setting(call, 1, "group_key", &group_key));
    TR_TRY(read_setting(call, 2, "instance_key", &instance_key));
    if (own->group_size < 1)
        return tr_invalid("group_size must be positive, but is %" PRId64, own->group_size);
    own->shape = *tr_attr_shape(call->node, "shape");
    if (role_of(call) == BROADCAST_RECV && call->input_count)
        TR_TRY(tr_tensor_as_shape(call->in[3], &own->shape));
    char *name = tr_format("group %" PRId64 ", instance %" PRId64, group_key, instance_key);
    call->place = tr_hold(call, tr_handle_new(tr_attr_string(call->node, "_meets_on"), "_collectives", name));
    free(name);
    return tr_continue(call, TR_ON_DEVICE, join);
}

bool tr_is_collective(const tr_node *node) {
    return node->op && node->op->run == collective_run;
}

#define TYPES "T: {bfloat16, float, half, double, int32, int64}; "
#define HINTS "communication_hint: string = 'auto'; timeout_seconds: float = 0"
#define KEYS "group_size: int; group_key: int; instance_key: int; "
#define KEY_INPUTS "group_size: int32; group_key: int32; instance_key: int32"
#define TOKENS "ordering_token: Nordering_token * resource"
#define ORDERING "; is_stateless: bool = false; Nordering_token: int >= 0 = 0"
#define MERGING "merge_op: {'Min', 'Max', 'Mul', 'Add'}; final_op: {'Id', 'Div'}; "
#define SENT_TYPES "T: {bool, float, half, double, int32, int64}; "
#define AS(part) .flags = TR_OP_HAS_EFFECTS | TR_OP_CHECKS_ITSELF, .run = collective_run, .variant = (part)

static const tr_op ops[] = {
    {"CollectiveReduce", "input: T", "data: T",
     TYPES KEYS MERGING "subdiv_offsets: list(int); wait_for: list(int) = []; " HINTS, AS(REDUCE),
     .shape = tr_shape_of_first_input},
    {"CollectiveReduceV2", "input: T; " KEY_INPUTS "; " TOKENS, "data: T",
     TYPES MERGING HINTS ORDERING "; max_subdivs_per_device: int = -1", AS(REDUCE),
     .shape = tr_shape_of_first_input},
    {"CollectiveGather", "input: T", "data: T", TYPES KEYS "shape: shape; " HINTS, AS(GATHER)},
    {"CollectiveGatherV2", "input: T; " KEY_INPUTS "; " TOKENS, "data: T", TYPES HINTS ORDERING, AS(GATHER)},
    {"CollectiveBcastSend", "input: T", "data: T", SENT_TYPES KEYS "shape: shape; " HINTS, AS(BROADCAST_SEND),
     .shape = tr_shape_of_first_input},
    {"CollectiveBcastSendV2", "input: T; " KEY_INPUTS, "data: T", SENT_TYPES HINTS, AS(BROADCAST_SEND),
     .shape = tr_shape_of_first_input},
    {"CollectiveBcastRecv", NULL, "data: T", SENT_TYPES KEYS "shape: shape; " HINTS, AS(BROADCAST_RECV)},
    {"CollectiveBcastRecvV2", KEY_INPUTS "; shape: Tshape", "data: T",
     SENT_TYPES "Tshape: {int32, int64} = int32; " HINTS, AS(BROADCAST_RECV)},
};
TR_REGISTER_OPS(ops);
