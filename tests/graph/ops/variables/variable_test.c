#include "tests/support/op_cases.h"

#define REF "v = VariableV2() dtype=float shape=<2>\n"
#define SET_REF REF "Assign(v, float[2] 1 2)\n"
#define HANDLE "v = VarHandleOp() dtype=float shape=<...> shared_name='v'\n"
#define SET_HANDLE HANDLE "AssignVariableOp(v, float[2] 1 2)\n"
#define READ "ReadVariableOp(v) dtype=float"
#define ANONYMOUS                                                                                            \
    "v = VarHandleOp() dtype=float shape=<2> shared_name='cd2c89b7-88b7-44c8-ad83-06c2a9158347'\n"
#define TEMPORARY "t = TemporaryVariable() dtype=int32 shape=<2> var_name='t'\na = Assign(t, int32[2] 1 2)\n"
#define COUNTER "v = VariableV2() dtype=int64 shape=<>\nAssign(v, int64[] 1)\nCountUpTo(v) limit=3\n"

static const op_case cases[] = {
    {SET_REF "Identity(v)", "float[2] 1 2"},
    {SET_REF "r = RefIdentity(v)\nAssignAdd(r, float[2] 10 20)\nIdentity(v)", "float[2] 11 22"},
    {SET_REF "s = RefSwitch(v, bool[] 1)\nm = RefMerge({s, s:1})\nAssignAdd(m, float[2] 10 20)",
     "float[2] 11 22"},
    {SET_REF "AssignAdd(v, float[2] 10 20)\nAssignSub(v, float[2] 1 1)", "float[2] 10 21"},
    {SET_REF "Assign(v, float[3] 4 5 6) validate_shape=false", "float[3] 4 5 6"},
    {SET_REF "Assign(v, float[3] 4 5 6)", .error = TF_INVALID_ARGUMENT},
    {REF "Assign(v, float[3] 4 5 6)", .error = TF_INVALID_ARGUMENT},
    {SET_REF "AssignAdd(v, float[1] 4)", .error = TF_INVALID_ARGUMENT},
    {REF "AssignAdd(v, float[2] 4)", .error = TF_FAILED_PRECONDITION},
    {REF "Neg(v)", .error = TF_FAILED_PRECONDITION},
    {REF "IsVariableInitialized(v)", "bool[] 0"},
    {SET_REF "IsVariableInitialized(v)", "bool[] 1"},
    {"v = Variable() dtype=string shape=<1> shared_name='s'\nw = VariableV2() dtype=string shape=<1> "
     "shared_name='s'\n"
     "Assign(v, string[1] 'shared')\nIdentity(w)",
     "string[1] 'shared'"},
    /* The update must not write in the constant that the variable was given. */
    {REF "c = Identity(const float[2] 1 2)\nAssign(v, c)\nAssignAdd(v, c)\nAssignAdd(v, c)", "float[2] 3 6"},

    {SET_HANDLE "AssignAddVariableOp(v, float[2] 10 20)\nAssignSubVariableOp(v, float[2] 1 1)\n" READ,
     "float[2] 10 21"},
    {SET_HANDLE "r = " READ "\nw = AssignAddVariableOp(v, float[2] 5, ^r)\nIdentity(r, ^w)", "float[2] 1 2"},
    {SET_HANDLE "AssignVariableOp(v, float[1,3] 0)\nVariableShape(v) out_type=int64", "int64[2] 1 3"},
    {SET_HANDLE "AssignVariableOp(v, float[3] 0) validate_shape=true", .error = TF_INVALID_ARGUMENT},
    {SET_HANDLE "AssignVariableOp(v, int32[2] 0)", .error = TF_INVALID_ARGUMENT},
    {SET_HANDLE "ReadVariableOp(v) dtype=int32", .error = TF_INVALID_ARGUMENT},
    {SET_HANDLE "DisableCopyOnRead(v)\nVarIsInitializedOp(v)", "bool[] 1"},
    {SET_HANDLE "DestroyResourceOp(v)\nDestroyResourceOp(v)\nVarIsInitializedOp(v)", "bool[] 0"},
    {HANDLE "DestroyResourceOp(v) ignore_lookup_error=false", .error = TF_NOT_FOUND},
    {HANDLE READ, .error = TF_FAILED_PRECONDITION},
    {HANDLE "AssignAddVariableOp(v, float[2] 1)", .error = TF_NOT_FOUND},
    {ANONYMOUS "w = AssignVariableOp(v, float[2] 1 2)\nReadVariableOp(v, ^w) dtype=float", "float[2] 1 2"},
    {ANONYMOUS "AssignVariableOp(v, float[2] 1 2)\nVarIsInitializedOp(v)", "bool[] 0"},

    {TEMPORARY "b = AssignAdd(a, int32[2] 3)\nIdentity(b)\nDestroyTemporaryVariable(b) var_name='t'",
     "int32[2] 4 5"},
    {TEMPORARY "DestroyTemporaryVariable(a) var_name='other'", .error = TF_NOT_FOUND},

    {COUNTER "CountUpTo(v) limit=3", "int64[] 2"},
    {COUNTER "CountUpTo(v) limit=2", .error = TF_OUT_OF_RANGE},
    {"v = VarHandleOp() dtype=int32 shape=<> shared_name='v'\nAssignVariableOp(v, int32[] 7)\n"
     "ResourceCountUpTo(v) limit=9 T=int32\nReadVariableOp(v) dtype=int32",
     "int32[] 8"},

    {"a = VariableV2() dtype=float shape=<> shared_name='a'\nb = VariableV2() dtype=float shape=<> "
     "shared_name='b'\nAssign(a, float[] 1)\nAssign(b, float[] 2)\n"
     "chosen = RefSelect(int32[] 1, {a, b})\nAssignAdd(chosen, float[] 5)\nSyncDevice()\nAdd(a, b)",
     "float[] 8"},
    {"a = VariableV2() dtype=float shape=<> shared_name='a'\nAssign(a, float[] 1)\nRefSelect(int32[] 1, {a})",
     REFUSED},
};
OP_TESTS(cases)
