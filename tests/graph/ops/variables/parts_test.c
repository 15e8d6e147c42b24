#include "tests/support/op_cases.h"

#define REF "v = VariableV2() dtype=int32 shape=<3,2>\nAssign(v, int32[3,2] 10 20 30 40 50 60)\n"
#define HANDLE                                                                                               \
    "v = VarHandleOp() dtype=int32 shape=<3,2> shared_name='v'\nAssignVariableOp(v, int32[3,2] 10 20 30 40 " \
    "50 60)\n"

/* The ref form and the resource form of one update. */
#define BOTH(update, elements)                                                                               \
    {REF update, "int32[3,2] " elements}, {                                                                  \
        HANDLE "Resource" update "\nReadVariableOp(v) dtype=int32", "int32[3,2] " elements                   \
    }

static const op_case cases[] = {
    BOTH("ScatterUpdate(v, int32[2] 2 0, int32[2,2] 1 2 3 4)", "3 4 30 40 1 2"),
    BOTH("ScatterAdd(v, int64[2] 1 1, int32[2,2] 1 2 3 4)", "10 20 34 46 50 60"),
    BOTH("ScatterSub(v, int32[] 1, int32[2] 1 2)", "10 20 29 38 50 60"),
    BOTH("ScatterMul(v, int32[2] 0 2, int32[] 2)", "20 40 30 40 100 120"),
    BOTH("ScatterDiv(v, int32[1] 2, int32[1,2] 5 7)", "10 20 30 40 10 8"),
    BOTH("ScatterMin(v, int32[1] 1, int32[] 35)", "10 20 30 35 50 60"),
    BOTH("ScatterMax(v, int32[1] 1, int32[] 35)", "10 20 35 40 50 60"),
    {REF "ScatterAdd(v, int32[1] 3, int32[] 1)", .error = TF_INVALID_ARGUMENT},
    {REF "ScatterAdd(v, int32[1] 0, int32[1,3] 1)", .error = TF_INVALID_ARGUMENT},

    BOTH("ScatterNdUpdate(v, int32[2,2] 0 1 2 0, int32[2] 1 2)", "10 1 30 40 2 60"),
    BOTH("ScatterNdAdd(v, int32[2,1] 1 1, int32[2,2] 1)", "10 20 32 42 50 60"),
    BOTH("ScatterNdSub(v, int64[1,2] 2 1, int32[1] 1)", "10 20 30 40 50 59"),
    BOTH("ScatterNdMin(v, int32[1,1] 0, int32[1,2] 15)", "10 15 30 40 50 60"),
    BOTH("ScatterNdMax(v, int32[1,1] 0, int32[1,2] 15)", "15 20 30 40 50 60"),
    {REF "ScatterNdAdd(v, int32[1,2] 0 2, int32[1] 1)", .error = TF_INVALID_ARGUMENT},

    BOTH("StridedSliceAssign(v, int32[1] 2, int32[1] 0, int32[1] -2, int32[2,2] 1 2 3 4) end_mask=1",
         "3 4 30 40 1 2"),
    {REF "StridedSliceAssign(v, int32[1] 0, int32[1] 1, int32[1] 0, int32[1,2] 1)",
     .error = TF_INVALID_ARGUMENT},

    {HANDLE "ResourceGather(v, int32[2] 2 0) dtype=int32", "int32[2,2] 50 60 10 20"},
    {HANDLE "ResourceGather(v, int64[3,1] 1 0 1) dtype=int32 batch_dims=1", "int32[3,1] 20 30 60"},
    {HANDLE "ResourceGather(v, int32[1] 3) dtype=int32", .error = TF_INVALID_ARGUMENT},
    {HANDLE "ResourceGatherNd(v, int32[2,2] 2 1 0 0) dtype=int32", "int32[2] 60 10"},
};
OP_TESTS(cases)
