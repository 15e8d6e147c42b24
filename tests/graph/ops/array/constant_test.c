#include "tests/support/op_cases.h"

static const op_case cases[] = {
    {"Identity(const string[2] 'a' '')", "string[2] 'a' ''"},
    {"DeepCopy(string[2] 'a' 'long enough to lie on the heap')",
     "string[2] 'a' 'long enough to lie on the heap'"},
    {"GuaranteeConst(float[2] 1 -2)", "float[2] 1 -2"},
    {"StopGradient(int32[2] 1 -2)", "int32[2] 1 -2"},
    {"PreventGradient(float[2] 1 -2) message='no'", "float[2] 1 -2"},
    {"Placeholder() dtype=float", REFUSED},
    {"PlaceholderV2() dtype=float shape=<2>", REFUSED,
     .differs = "TensorFlow takes this op only in old graphs"},
    {"DeviceIndex() device_names=['GPU', 'CPU']", "int32[] 1"},
    {"FakeParam() dtype=float shape=<2,3>", "float[2,3] ?"},
    {"IdentityN({float[1] 2, int8[] -3})", "float[1] 2; int8[] -3"},
    {"v = VarHandleOp() dtype=float shape=<>\nGuaranteeConst(v)", .error = TF_INVALID_ARGUMENT},
    {"Placeholder() dtype=float", .error = TF_INVALID_ARGUMENT},
    {"PlaceholderWithDefault(int32[2] 4 5) shape=<?>", "int32[2] 4 5"},
    {"Fill(int32[2] 2 3, half[] 1.5)", "half[2,3] 1.5"},
    {"Fill(int32[2] 601 499, int32[] 7)", "int32[601,499] 7"},
    {"Fill(int64[1] 0, string[] 'unused')", "string[0]"},
    {"Fill(int32[1] -1, float[] 1)", .error = TF_INVALID_ARGUMENT},
    {"Fill(int32[1] 2, float[2] 1 2)", .error = TF_INVALID_ARGUMENT},
};
OP_TESTS(cases)
