/* Every form of every optimiser takes two steps from one state, so the second shows what the first kept. */
#include "tests/support/op_cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    REF = 1,
    RESOURCE = 2,
    SPARSE = 4,
    ALL = REF | RESOURCE | SPARSE,
    MOST_CASES = 256,
    PROGRAM_SIZE = 2048,
};

typedef struct {
    const char *name;
    int forms, slots;
    const char *inputs; /* after the variables: scalars, `g` for the gradient, and `step` */
    const char *attrs;
    const char *want; /* the variable, which starts at 1, as its accumulators do at 0.25, 0.5 and 0.75 */
} optimizer;

#define ADAM "0.9 0.99 0.1 0.9 0.99 0.01 g"

static const optimizer optimizers[] = {
    {"GradientDescent", REF | RESOURCE, 1, "0.1 g", "", "0.9"},
    {"ProximalGradientDescent", ALL, 1, "0.1 0.2 0.3 g", "", "0.808653"},
    {"Momentum", ALL, 2, "0.1 g 0.9", "", "0.81225"},
    {"Momentum", ALL, 2, "0.1 g 0.9", "use_nesterov=true", "0.731025"},
    {"KerasMomentum", RESOURCE | SPARSE, 2, "0.1 g 0.9", "", "1.2825"},
    {"KerasMomentum", RESOURCE, 2, "0.1 g 0.9", "use_nesterov=true", "1.15425"},
    {"Adagrad", ALL, 2, "0.1 g", "", "0.8715543"},
    {"Adagrad", RESOURCE, 2, "0.1 g", "update_slots=false", "0.8"},
    {"AdagradV2", ALL, 2, "0.1 0.01 g", "", "0.8731994"},
    {"ProximalAdagrad", ALL, 2, "0.1 0.2 0.3 g", "", "0.7572727"},
    {"AdagradDA", ALL, 3, "g 0.1 0.2 0.3 step", "", "-0.08018868"},
    {"Adadelta", ALL, 3, "0.1 0.9 0.01 g", "", "0.8600111"},
    {"Adam", REF | RESOURCE, 3, ADAM, "", "0.9198654"},
    {"Adam", RESOURCE, 3, ADAM, "use_nesterov=true", "0.9138822"},
    {"AdamWithAmsgrad", RESOURCE, 4, ADAM, "", "0.934648"},
    {"AdaMax", REF | RESOURCE, 3, "0.9 0.1 0.9 0.99 0.01 g", "", "-0.122549"},
    {"RMSProp", ALL, 3, "0.1 0.9 0.5 0.01 g", "", "0.3798548"},
    {"CenteredRMSProp", ALL, 4, "0.1 0.9 0.5 0.01 g", "", "0.2385209"},
    {"Ftrl", ALL, 3, "g 0.1 0.2 0.3 -0.5", "", "0.05955816"},
    {"Ftrl", RESOURCE, 3, "g 0.1 0.2 0.3 -0.7", "multiply_linear_by_lr=true", "-0.4912081"},
    {"FtrlV2", ALL, 3, "g 0.1 0.2 0.3 0.4 -0.5", "", "-0.002334801"},
    {"AddSign", REF | RESOURCE, 2, "0.1 1.5 0.8 0.9 g", "", "0.77"},
    {"PowerSign", REF | RESOURCE, 2, "0.1 1.5 0.8 0.9 g", "", "0.6679883"},
};

#define ROWS "v = VariableV2() dtype=float shape=<3,1>\n"
#define SET_ROWS ROWS "Assign(v, float[3,1] 1 2 3)\n"
#define TWO_SLOTS SET_ROWS "a = VariableV2() dtype=float shape=<3,1>\nAssign(a, float[3,1] 0)\n"

static const op_case single_cases[] = {
    {TWO_SLOTS "SparseApplyMomentum(v, a, float[] 1, float[2,1] 1 2, int64[2] 2 2, float[] 0.5)",
     "float[3,1] 1 2 -0.5"},
    {TWO_SLOTS "SparseApplyAdagrad(v, a, float[] 1, float[1,1] 1, int32[1] 3)", .error = TF_INVALID_ARGUMENT},
    {TWO_SLOTS "SparseApplyAdagrad(v, a, float[] 1, float[1,2] 1, int32[1] 0)", .error = TF_INVALID_ARGUMENT},
    {TWO_SLOTS "ApplyProximalAdagrad(v, a, float[] 0, float[] 0, float[] 0, float[3,1] 1)",
     .error = TF_INVALID_ARGUMENT},
    {SET_ROWS "ApplyGradientDescent(v, float[2] 1, float[3,1] 1)", .error = TF_INVALID_ARGUMENT},
    {SET_ROWS "ApplyGradientDescent(v, float[] 1, float[2,1] 1)", .error = TF_INVALID_ARGUMENT},
    {ROWS "ApplyGradientDescent(v, float[] 1, float[3,1] 1)", .error = TF_FAILED_PRECONDITION},
    {"v = VariableV2() dtype=half shape=<700>\nAssign(v, half[700] 4)\nApplyGradientDescent(v, half[] 0.5, "
     "half[700] 3)",
     "half[700] 2.5"},
    {"v = VariableV2() dtype=float shape=<300001>\nAssign(v, float[300001] 4)\n"
     "ApplyGradientDescent(v, float[] 0.5, float[300001] 3)",
     "float[300001] 2.5"},
    /* Enough for several threads, with each row named 100 times. */
    {"v = VariableV2() dtype=float shape=<100,3>\nAssign(v, float[100,3] 4)\n"
     "a = VariableV2() dtype=float shape=<100,3>\nAssign(a, float[100,3] 0)\n"
     "i = Range(int32[] 0, int32[] 10000, int32[] 1)\nrows = FloorMod(i, int32[] 100)\n"
     "SparseApplyMomentum(v, a, float[] 1, float[10000,3] 1, rows, float[] 1)",
     "float[100,3] -5046"},
};

static void print_step(FILE *out, const optimizer *each, int form, const char *type) {
    fprintf(out, "%s%sApply%s(v0", form & RESOURCE ? "Resource" : "", form & SPARSE ? "Sparse" : "",
            each->name);
    for (int i = 1; i < each->slots; i++) fprintf(out, ", v%d", i);
    for (const char *word = each->inputs; *word; word += strspn(word, " ")) {
        const int length = (int)strcspn(word, " ");
        if (*word == 'g')
            fprintf(out, ", %s[2,37] 0.5%s", type, form & SPARSE ? ", int32[2] 1 0" : "");
        else if (*word == 's')
            fprintf(out, ", int64[] 2");
        else
            fprintf(out, ", %s[] %.*s", type, length, word);
        word += length;
    }
    fprintf(out, ") %s\n", each->attrs);
}

static op_case make_case(const optimizer *each, int form, const char *type, char *program, char *want) {
    FILE *out = fmemopen(program, PROGRAM_SIZE, "w");
    for (int i = 0; i < each->slots; i++) {
        fprintf(out, "v%d = %s() dtype=%s shape=<2,37> shared_name='v%d'\n", i,
                form & RESOURCE ? "VarHandleOp" : "VariableV2", type, i);
        fprintf(out, "Assign%s(v%d, %s[2,37] %g)\n", form & RESOURCE ? "VariableOp" : "", i, type,
                i ? 0.25 * i : 1);
    }
    print_step(out, each, form, type);
    print_step(out, each, form, type);
    if (form & RESOURCE) fprintf(out, "ReadVariableOp(v0) dtype=%s", type);
    fclose(out);
    snprintf(want, PROGRAM_SIZE, "%s[2,37] %s", type, each->want);
    return (op_case){program, want, .tolerance = 1e-5};
}

int main(void) {
    static const int forms[] = {REF, RESOURCE, REF | SPARSE, RESOURCE | SPARSE};
    static char texts[MOST_CASES][2][PROGRAM_SIZE];
    static op_case cases[MOST_CASES];
    size_t count = sizeof single_cases / sizeof *single_cases;
    memcpy(cases, single_cases, sizeof single_cases);
    for (size_t i = 0; i < sizeof optimizers / sizeof *optimizers; i++)
        for (size_t j = 0; j < sizeof forms / sizeof *forms; j++) {
            if (forms[j] & ~optimizers[i].forms) continue;
            cases[count] = make_case(&optimizers[i], forms[j], forms[j] & REF ? "double" : "float",
                                     texts[count][0], texts[count][1]);
            count++;
        }
    return run_op_cases(__FILE__, cases, count);
}
