/* Set operations on the last axis of two dense tensors. Each result is sorted. */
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

static tr_status *sets_shape(tr_shapes *shapes) {
    tr_shape groups = TR_ANY_SHAPE;
    for (int i = 0; i < 2; i++) {
        tr_shape shape = *shapes->in[i];
        TR_TRY(tr_expect_rank_at_least(&shape, 2, i ? "set2" : "set1"));
        if (shape.rank > 0) shape.dims[shape.rank - 1] = TR_UNKNOWN_SIZE;
        TR_TRY(tr_shape_merge(&groups, &shape, &groups));
    }
    tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, groups.rank);
    return NULL;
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

static tr_status *sets_run(tr_call *call) {
    tr_shape groups = call->in[0]->shape;
    const int last = --groups.rank;
    member *members = NULL;
    int64_t count = 0;
    TR_TRY(tr_scratch(call, call->in[0]->count + call->in[1]->count, sizeof *members, &members));
    for (int side = 0; side < 2; side++)
        for (int64_t i = 0; i < call->in[side]->count; i++)
            members[count++] = (member){call->in[side], i, i / call->in[side]->shape.dims[last], 1 << side};
    qsort(members, (size_t)count, sizeof *members, compare_members);
    count = keep_members(members, count, *(const int *)call->params);

    tr_sparse result;
    TR_TRY(tr_make_sparse_outputs(call, count, &call->in[0]->shape, &result));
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

static const tr_op ops[] = {
    {.name = "DenseToDenseSetOperation",
     .inputs = "set1: T; set2: T",
     .outputs = "result_indices: int64; result_values: T; result_shape: int64",
     .attrs = "set_operation: string; validate_indices: bool = true; T: {int8, int16, int32, int64, uint8, "
              "uint16, string}",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .params_size = sizeof(int),
     .prepare = sets_prepare,
     .shape = sets_shape,
     .run = sets_run},
};
TR_REGISTER_OPS(ops);
