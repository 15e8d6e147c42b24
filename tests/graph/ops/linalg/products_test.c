#include "tests/support/op_cases.h"

static const op_case cases[] = {
    {"MatMul(float[2,3] iota, float[3,2] iota)", "float[2,2] 10 13 28 40"},
    {"MatMul(float[3,2] iota, float[2,3] iota) transpose_a=true transpose_b=true", "float[2,2] 10 28 13 40"},
    {"MatMul(float[2,3] iota, float[3,1] 1 2 3)", "float[2,1] 8 26"},
    {"MatMul(double[2,3] iota, double[2,3] iota) transpose_b=true", "double[2,2] 5 14 14 50"},
    {"MatMul(half[1,2] 1 2, half[2,2] iota)", "half[1,2] 4 7"},
    {"MatMul(int32[1,2] 65536 1, int32[2,1] 65536 -7)", "int32[1,1] -7"},
    {"MatMul(complex64[1,1] 1+2i, complex64[1,1] 3+1i) transpose_a=true", "complex64[1,1] 1+7i"},
    {"MatMul(float[130,17] noise, float[130,256] noise) transpose_a=true",
     .same_as = "Einsum({float[130,17] noise, float[130,256] noise}) equation='ki,kj->ij'",
     .tolerance = 1e-4},
    {"MatMul(float[2,0], float[0,2])", "float[2,2] 0"},
    {"MatMul(float[0,2], float[2,2] 1)", "float[0,2]"},
    {"MatMul(float[2,3] 1, float[2,3] 1)", .error = TF_INVALID_ARGUMENT},
    {"MatMul(float[3] 1, float[3,1] 1)", .error = TF_INVALID_ARGUMENT},
    {"SparseMatMul(bfloat16[1,2] 1 2, float[2,2] iota) a_is_sparse=true", "float[1,2] 4 7"},

    {"BatchMatMul(float[2,1,2] iota, float[2,2,1] iota)", "float[2,1,1] 1 13"},
    {"BatchMatMul(float[2,1,2] 1, float[1,2,1] 1)", .error = TF_INVALID_ARGUMENT},
    {"BatchMatMulV2(float[2,1,1,2] iota, float[3,2,1] iota)", "float[2,3,1,1] 1 3 5 3 13 23"},
    {"BatchMatMulV2(float[2,2,2] iota, float[2,2] iota) adj_x=true", "float[2,2,2] 4 6 6 10 12 22 14 26"},
    {"BatchMatMulV2(complex128[1,1] 1+2i, complex128[1,1] 3+1i) adj_y=true", "complex128[1,1] 5+5i"},
    {"BatchMatMulV2(float[2,1,1] 1, float[3,1,1] 1)", .error = TF_INVALID_ARGUMENT},
    {"BatchMatMulV3(int8[1,2] 100 -100, int8[2,1] 100 3) Tout=int32", "int32[1,1] 9700"},

    {"Einsum({float[2,3] iota, float[3,2] iota}) equation='ij,jk->ki'", "float[2,2] 10 28 13 40"},
    {"Einsum({float[2,3] iota, float[3,2] iota}) equation='ij,ji->'", "float[] 50"},
    {"Einsum({float[2,3] iota, float[2] 1 10}) equation='ij,k->ik'", "float[2,2] 3 30 12 120"},
    {"Einsum({float[2,2] iota, float[2,2] iota}) equation='ij,ij->ji'", "float[2,2] 0 4 1 9"},
    {"Einsum({double[2,1,2] iota, double[3,2] iota}) equation='...i,...i->...'", "double[2,3] 1 3 5 3 13 23"},
    {"Einsum({int32[3,3] iota}) equation='ii->i'", "int32[3] 0 4 8"},
    {"Einsum({float[3,3] iota}) equation='ii->'", "float[] 12"},
    {"Einsum({float[2] 5 6}) equation='i->ii'", "float[2,2] 5 0 0 6"},
    {"Einsum({float[2,3] iota}) equation='a...->...a'", "float[3,2] 0 3 1 4 2 5"},
    {"Einsum({float[2,0], float[0]}) equation='ij,j->i'", "float[2] 0"},
    {"Einsum({float[2] 1, float[3] 1}) equation='i,i->'", .error = TF_INVALID_ARGUMENT},
    {"Einsum({float[2] 1}) equation='i->j'", .error = TF_INVALID_ARGUMENT},
    {"Einsum({float[2] 1}) equation='i'", .error = TF_INVALID_ARGUMENT},
    {"Einsum({float[2,2] 1}) equation='i...->i'", .error = TF_INVALID_ARGUMENT},
    {"MatMul(int64[40,40] noise, int64[40,40] noise)",
     .same_as = "a = Cast(int64[40,40] noise) DstT=int32\nb = Cast(int64[40,40] noise) DstT=int32\nc = "
                "MatMul(a, b)\nCast(c) DstT=int64"},
    {"MatMul(int64[32,32] 134217729, int64[32,32] -134217729)", "int64[32,32] -576460760893358112"},
    {"MatMul(double[101,300] noise, double[21,300] noise) transpose_b=true",
     .same_as = "a = Cast(double[101,300] noise) DstT=complex128\nb = Cast(double[21,300] noise) "
                "DstT=complex128\nc = MatMul(b, a) transpose_b=true\n"
                "d = Transpose(c, int32[2] 1 0)\nCast(d) DstT=double"},
    {"MatMul(float[131,70] noise, float[131,260] noise) transpose_a=true",
     .same_as = "a = Transpose(float[131,70] noise, int32[2] 1 0)\nMatMul(a, float[131,260] noise)"},
    {"MatMul(float[37,70] noise, float[70,1] noise)",
     .same_as = "a = Cast(float[37,70] noise) DstT=double\nb = Cast(float[70,1] noise) DstT=double\nc = "
                "MatMul(a, b)\nCast(c) DstT=float"},
    {"p = MatMul(float[1,70] noise, float[37,70] noise) transpose_b=true\nBiasAdd(p, float[37] noise)",
     .same_as = "a = Cast(float[1,70] noise) DstT=double\nb = Cast(float[37,70] noise) DstT=double\nc = "
                "MatMul(a, b) transpose_b=true\n"
                "p = Cast(c) DstT=float\nBiasAdd(p, float[37] noise)"},
    {"Einsum({float[3,2,5] noise, float[9,2,5] noise}) equation='ihd,jhd->ijh'",
     .same_as = "p = Einsum({float[3,2,5] noise, float[9,2,5] noise}) equation='ihd,jhd->hij'\nTranspose(p, "
                "int32[3] 1 2 0)"},
    {"Einsum({float[2,3] iota, float[3] 1 10 100}) equation='id,d->id'", "float[2,3] 0 10 200 3 40 500"},
    {"Einsum({float[600,2] iota, float[600,2] 2}) equation='ik,ik->k'", "float[2] 718800 720000"},
    {"Einsum({float[2,3,300] 2, float[3,300] 5}) equation='ijk,jk->ik'", "float[2,300] 30"},
};
OP_TESTS(cases)
