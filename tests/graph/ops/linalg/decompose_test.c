/* A singular vector or eigenvector may have either sign, so these cases check products or moduli. */
#include "tests/support/op_cases.h"

#define TALL "float[3,2] 1 2 3 -4 5 7"
#define Z "complex128[2,2] 2+1i 1-3i 4i -1+1i"
#define REBUILD "s = MatrixDiag(d:0)\nus = BatchMatMulV2(d:1, s)\nBatchMatMulV2(us, d:2) adj_y=true"

#define SYMMETRIC(type) "a = Identity(" type " noise)\nb = Transpose(a, int32[2] 1 0)\nm = AddV2(a, b)\n"
#define FROM_SPECTRUM "s = MatrixDiag(d:0)\nvs = MatMul(d:1, s)\nMatMul(vs, d:1) transpose_b=true"

static const op_case cases[] = {
    {"Qr(" TALL ")", "float[3,2] -0.1690308 0.1797843 -0.5070925 -0.8589699 -0.8451542 0.479425; float[2,2] "
                     "-5.91608 -4.225771 0 7.151423"},
    {"Qr(" TALL ") full_matrices=true",
     "float[3,3] -0.1690308 0.1797843 -0.9690748 -0.5070925 -0.8589699 -0.07090781 -0.8451542 0.479425 "
     "0.2363597; float[3,2] -5.91608 -4.225771 0 7.151423 0 0"},
    {"Qr(double[1,2,3] 1 2 3 -4 5 7)",
     "double[1,2,2] -0.24253562504 0.97014250015 0.97014250015 0.24253562504; double[1,2,3] -4.1231056256 "
     "4.3656412507 6.0633906259 0 3.1529631255 4.6081768757"},
    {"Qr(" Z ")", "complex128[2,2] -0.43643578047-0.21821789024i 0.171184197-0.85592098502i "
                  "3.5751739984e-17-0.87287156094i -0.47075654176+0.12838814775i; complex128[2,2] "
                  "-4.582575695 -0.65465367071+0.65465367071i 0 3.3380918416"},
    {"Qr(float[2] 1)", REFUSED},
    {"Svd(" TALL ") compute_uv=false", "float[2] 9.0682087 4.6655722; float[] ?; float[] ?"},
    {"d = Svd(" TALL ") full_matrices=true\nAbs(d:1)",
     "float[3,3] 0.246517 0.01109993 0.9690749 0.2350952 0.9693823 0.07090785 0.9401911 0.2453048 0.2363597"},
    {"d = Svd(double[3,40,50] noise)\n" REBUILD, .same_as = "Identity(double[3,40,50] noise)"},
    {"d = Svd(" Z ")\n" REBUILD, Z},
    {"Svd(float[2,0]) full_matrices=true", "float[0]; float[2,2] 1 0 0 1; float[0,0]"},
    {"Svd(float[1,1] nan)", "float[1] nan; float[1,1] nan; float[1,1] nan"},
    {"d = SelfAdjointEigV2(float[2,2] 2 99 1 3)\nIdentity(d:0)", "float[2] 1.381966 3.618033"},
    {"d = SelfAdjointEigV2(complex128[2,2] 2 99 1+1i 3)\ns = MatrixDiag(d:0)\nvs = MatMul(d:1, s)\n"
     "BatchMatMulV2(vs, d:1) adj_y=true",
     "complex128[2,2] 2 1-1i 1+1i 3"},
    {"SelfAdjointEigV2(double[2,2] 2 0 0 1) compute_v=false", "double[2] 1 2; double[] ?"},
    {"SelfAdjointEigV2(float[2,2] nan)", REFUSED},
    {"d = Eig(float[3,3] 1 2 3 4 -5 6 7 8 10) Tout=complex64\nIdentity(d:0)",
     "complex64[3] 14.757989 -0.92569423 -7.8322949", .differs = "its order is another"},
    {"d = Eig(" Z ") Tout=complex128\ns = MatrixDiag(d:0)\nMatMul(d:1, s)",
     .same_as = "d = Eig(" Z ") Tout=complex128\nMatMul(" Z ", d:1)"},
    {"MatrixSquareRoot(float[3,3] 4 1 0 -2 5 1 0 3 6)",
     "float[3,3] 2.027975 0.2365427 -0.01136629 -0.473085 2.230417 0.2138095 0.06819939 0.6414285 2.421494"},
    {"MatrixSquareRoot(" Z ")", "complex128[2,2] 1.4619238294+0.75798054611i -0.44143712448-0.90934403009i "
                                "0.89346216142+0.91463798632i 0.77594533971+1.4280771672i"},
    {"MatrixSquareRoot(double[1,1] -1)", "double[1,1] nan"},
    {"MatrixLogarithm(" Z ")", "complex128[2,2] 1.3534995243+1.1476389941i -1.0505973948-0.32724189938i "
                               "1.3916136335-0.027548678663i 1.3741610333+2.1913492193i"},
    {"MatrixLogarithm(complex64[2,2] 3 1 0 3)", "complex64[2,2] 1.098612 0.3333333 0 1.098612"},
    {"q = Qr(double[70,29] noise) full_matrices=true\nMatMul(q, q:1)",
     .same_as = "Identity(double[70,29] noise)"},
    {"q = Qr(double[2,25,60] noise)\nBatchMatMulV2(q, q:1)", .same_as = "Identity(double[2,25,60] noise)"},
    {"q = Qr(float[70,29] noise)\nd = MatrixDiagPart(q:1)\nSlice(d, int32[1] 25, int32[1] 4)",
     "float[4] 3.263356 3.69574 3.668619 -3.261069"},
    {"d = Svd(double[2,25,90] noise)\n" REBUILD, .same_as = "Identity(double[2,25,90] noise)"},
    {"d = Svd(complex128[1,2] 1+2i 3-1i)\n" REBUILD, "complex128[1,2] 1+2i 3-1i"},
    {"d = Svd(double[60,25] noise) full_matrices=true\ne = MatMul(d:1, d:1) "
     "transpose_a=true\nMatrixDiagPart(e)",
     "double[60] 1"},
    {"d = Eig(double[5,5] noise) Tout=complex128\ns = MatrixDiag(d:0)\nMatMul(d:1, s)",
     .same_as = "m = Identity(double[5,5] noise)\nd = Eig(m) Tout=complex128\nz = Cast(m) "
                "DstT=complex128\nMatMul(z, d:1)"},
    {"Eig(float[2,2] 0 -2 2 0) Tout=complex64 compute_v=false", "complex64[2] 0+2i 0-2i; complex64[] ?"},
    {SYMMETRIC("double[3,3]") "d = SelfAdjointEigV2(m)\n" FROM_SPECTRUM,
     .same_as = SYMMETRIC("double[3,3]") "Identity(m)"},
    {SYMMETRIC("float[20,20]") "d = SelfAdjointEigV2(m)\n" FROM_SPECTRUM,
     .same_as = SYMMETRIC("float[20,20]") "Identity(m)", .tolerance = 1e-4},
    {SYMMETRIC("double[70,70]") "d = SelfAdjointEigV2(m)\n" FROM_SPECTRUM,
     .same_as = SYMMETRIC("double[70,70]") "Identity(m)"},
    {SYMMETRIC("double[70,70]") "d = SelfAdjointEigV2(m) compute_v=false\nIdentity(d)",
     .same_as = SYMMETRIC(
         "double[70,70]") "z = Cast(m) DstT=complex128\nd = SelfAdjointEigV2(z)\nCast(d) DstT=double"},
    {"d = SelfAdjointEigV2(float[4,4] 1) compute_v=false\nIdentity(d)", "float[4] 0 0 0 4"},
    {"d = SelfAdjointEigV2(float[3,3] 0 0 0 1 0 0 0 1 0) compute_v=false\nIdentity(d)",
     "float[3] -1.4142136 0 1.4142136"},
    {"d = Svd(float[2,41,37] noise)\n" REBUILD, .same_as = "Identity(float[2,41,37] noise)",
     .tolerance = 1e-4},
    {"d = Svd(double[9,7] 1)\n" REBUILD, "double[9,7] 1"},
    {"d = Svd(double[33,30] noise) compute_uv=false\nIdentity(d)",
     .same_as = "z = Cast(double[33,30] noise) DstT=complex128\nd = Svd(z)\nCast(d) DstT=double"},
};
OP_TESTS(cases)
