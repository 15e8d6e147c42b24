/* Set operations on the last axis of two tensors, dense or sparse. Each result is sorted. */
#include "graph/math/radix_sort.h"
#include "graph/ops/math/keys.h"
#include "graph/ops/sparse/sparse.h"

/* Which sets an element is in. An operation is a mask over these. */
enum {
    ONLY_A = 1 << 1,
    ONLY_B = 1 << 2,
    BOTH = 1 << 3
};

typedef struct {
    const tr_tensor *tensor;
    int64_t index, group;
    int side; /* 1 for the first set, 2 for the second */
} member;

static tr_status *sets_prepare(const tr_node *node, void *kept) {
    static const struct {
        const char *name;
        int kept;
    } operations[] = {
        {"a-b", ONLY_A}, {"b-a", ONLY_B}, {"intersection", BOTH}, {"union", ONLY_A | ONLY_B | BOTH}};
    const char *name = tr_attr_string(node, "set_operation");
    for (size_t i = 0; i < TR_COUNT(operations); i++)
        if (tr_streq(name, operations[i].name)) *(int *)kept = operations[i].kept;
    return *(int *)kept ? NULL : tr_invalid("'%s' is no set operation", name);
}

/* An op's `variant` has bit i set if its set i is sparse. */
static bool is_sparse(const tr_node *node, int side) {
    return node->op->variant >> side & 1;
}

static int first_input(const tr_node *node, int side) {
    return side * (is_sparse(node, 0) ? 3 : 1);
}

/* Merges the shape of a set's tensor, without its last axis, into `groups`. */
static tr_status *merge_groups(const tr_shapes *shapes, int side, tr_shape *groups) {
    const int first = first_input(shapes->node, side);
    tr_shape shape = *shapes->in[first];
    if (is_sparse(shapes->node, side)) {
        TR_TRY(
            tr_check_sparse_input(shapes, first, &(int64_t){TR_UNKNOWN_SIZE}, &(int64_t){TR_UNKNOWN_SIZE}));
        TR_TRY(tr_input_as_shape(shapes, first + 2, &shape));
    }
    TR_TRY(tr_expect_rank_at_least(&shape, 2, side ? "set2" : "set1"));
    if (shape.rank > 0) shape.rank--;
    if (tr_shape_is_known(&shape) && tr_shape_count(&shape) < 0)
        return tr_invalid("there are too many sets to count");
    return tr_shape_merge(groups, &shape, groups);
}

static tr_status *sets_shape(tr_shapes *shapes) {
    tr_shape groups = TR_ANY_SHAPE;
    for (int side = 0; side < 2; side++) TR_TRY(merge_groups(shapes, side, &groups));
    tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, groups.rank < 0 ? TR_UNKNOWN_SIZE : groups.rank + 1);
    return NULL;
}

static tr_status *size_shape(tr_shapes *shapes) {
    return merge_groups(shapes, 0, &shapes->out[0]);
}

static int compare_members(const void *first, const void *second) {
    const member *a = first, *b = second;
    if (a->group != b->group) return tr_compare_indices(&a->group, &b->group, 1);
    if (a->tensor->dtype == TR_STRING)
        return tr_bytes_compare(tr_string_at(a->tensor, a->index), tr_string_at(b->tensor, b->index));
    const int64_t x = tr_int_at(a->tensor, a->index), y = tr_int_at(b->tensor, b->index);
    return tr_compare_indices(&x, &y, 1);
}

/* Leaves one of each run of equal members, if the operation keeps it. Returns how many are left. */
static int64_t keep_members(member *members, int64_t count, int kept) {
    int64_t left = 0;
    for (int64_t begin = 0, end = 0; begin < count; begin = end) {
        int sides = 0;
        while (end < count && compare_members(&members[begin], &members[end]) == 0)
            sides |= members[end++].side;
        if (kept >> sides & 1) members[left++] = members[begin];
    }
    return left;
}

static const tr_tensor *values_of(const tr_call *call, int side) {
    return call->in[first_input(call->node, side) + is_sparse(call->node, side)];
}

static tr_status *list_members(tr_call *call, int side, member *members, tr_shape *groups) {
    const tr_tensor *values = values_of(call, side);
    tr_sparse set = {.shape = values->shape};
    if (is_sparse(call->node, side)) {
        TR_TRY(tr_sparse_input(call, first_input(call->node, side), &set));
        TR_TRY(tr_attr_bool(call->node, "validate_indices") ? tr_sparse_check_order(&set)
                                                            : tr_sparse_check_bounds(&set));
    }
    *groups = set.shape;
    const int last = --groups->rank;
    for (int64_t i = 0; i < values->count; i++) {
        members[i] = (member){values, i, set.indices ? 0 : i / set.shape.dims[last], 1 << side};
        for (int axis = 0; set.indices && axis < last; axis++)
            members[i].group = members[i].group * groups->dims[axis] + tr_sparse_index(&set, i)[axis];
    }
    return NULL;
}

/* Numbers are sorted by value and then, stably, by group. That gives a new array. */
static tr_status *sort_members(tr_call *call, member **members, int64_t count) {
    const member *all = *members;
    if (values_of(call, 0)->dtype == TR_STRING) {
        qsort(*members, (size_t)count, sizeof *all, compare_members);
        return NULL;
    }
    tr_keyed *order = NULL;
    TR_TRY(tr_scratch(call, 2 * count, sizeof *order, &order));
    TR_TRY(tr_scratch(call, count, sizeof *all, members));
    for (int64_t i = 0; i < count; i++)
        order[i] = (tr_keyed){(uint64_t)tr_int_at(all[i].tensor, all[i].index) ^ TR_SIGN_BIT, i};
    tr_radix_sort(call->team, order, order + count, count);
    for (int64_t i = 0; i < count; i++) order[i].key = (uint64_t)all[order[i].index].group;
    tr_radix_sort(call->team, order, order + count, count);
    for (int64_t i = 0; i < count; i++) (*members)[i] = all[order[i].index];
    return NULL;
}

/* The distinct members of so many sets that the operation keeps, in order. */
static tr_status *find_members(tr_call *call, int sets, int kept, member **out, int64_t *count,
                               tr_shape *groups) {
    const int64_t first = values_of(call, 0)->count,
                  total = first + (sets > 1 ? values_of(call, 1)->count : 0);
    TR_TRY(tr_scratch(call, total, sizeof **out, out));
    for (int side = 0; side < sets; side++) TR_TRY(list_members(call, side, *out + side * first, groups));
    TR_TRY(sort_members(call, out, total));
    *count = keep_members(*out, total, kept);
    return NULL;
}

static tr_status *size_run(tr_call *call) {
    member *members = NULL;
    int64_t count = 0;
    TR_TRY(find_members(call, 1, ONLY_A, &members, &count, &(tr_shape){0}));
    tr_zero_elements(TR_INT32, call->out[0]->data, call->out[0]->count);
    for (int64_t i = 0; i < count; i++) ((int32_t *)call->out[0]->data)[members[i].group]++;
    return NULL;
}

static tr_status *sets_run(tr_call *call) {
    tr_shape groups;
    member *members = NULL;
    int64_t count = 0;
    TR_TRY(find_members(call, 2, *(const int *)call->params, &members, &count, &groups));
    const int last = groups.rank;
    tr_shape shape = groups;
    tr_sparse result;
    TR_TRY(tr_shape_append(&shape, 0));
    TR_TRY(tr_make_sparse_outputs(call, count, &shape, &result));
    int64_t widest = 0;
    for (int64_t i = 0, column = 0; i < count; i++) {
        column = i && members[i].group == members[i - 1].group ? column + 1 : 0;
        widest = tr_max(widest, column + 1);
        tr_unravel(members[i].group, &groups, tr_sparse_index(&result, i));
        tr_sparse_index(&result, i)[last] = column;
        tr_sparse_set_value(&result, i, tr_tensor_at(members[i].tensor, members[i].index));
    }
    ((int64_t *)call->out[2]->data)[last] = widest;
    return NULL;
}

#define SPARSE(set) set "_indices: int64; " set "_values: T; " set "_shape: int64"
#define ATTRS "validate_indices: bool = true; T: {int8, int16, int32, int64, uint8, uint16, string}"
#define SET_OP(sparse_sides)                                                                                 \
    "result_indices: int64; result_values: T; result_shape: int64", "set_operation: string; " ATTRS,         \
        TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS, .params_size = sizeof(int), .prepare = sets_prepare,     \
                                                    .shape = sets_shape, .run = sets_run,                    \
                                                    .variant = sparse_sides

static const tr_op ops[] = {
    {"DenseToDenseSetOperation", "set1: T; set2: T", SET_OP(0)},
    {"DenseToSparseSetOperation", "set1: T; " SPARSE("set2"), SET_OP(2)},
    {"SparseToSparseSetOperation", SPARSE("set1") "; " SPARSE("set2"), SET_OP(3)},
    {"SetSize", SPARSE("set"), "size: int32", ATTRS, TR_OP_TAKES_ANY_RANK, .shape = size_shape,
     .run = size_run, .variant = 1},
};
TR_REGISTER_OPS(ops);
