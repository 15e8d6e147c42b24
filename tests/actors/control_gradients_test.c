/* Gradients through conditionals and loops, in both their forms. Each graph is from a float `x` to a `y`. */
#include "tests/support/text_graph.h"

#include <stdio.h>

#define X                                                                                                    \
    "x = Placeholder() dtype=float\n n = Placeholder() dtype=int32\n zero = int32[] 0\n one = float[] 1\n"
#define BRANCHES                                                                                             \
    "def Squared(a: float) -> (r: float) {\n r = Square(a)\n}\n"                                             \
    "def Negated(a: float) -> (r: float) {\n r = Neg(a)\n}\n"
/* Multiplies p by `factor` until i reaches n. */
#define POWER(factor)                                                                                        \
    "def Below(i: int32, n: int32, p: float, x: float) -> (r: bool) {\n r = Less(i, n)\n}\n"                 \
    "def Times(i: int32, n: int32, p: float, x: float) -> (j: int32, m: int32, q: float, z: float) {\n"      \
    " step = int32[] 1\n j = AddV2(i, step)\n m = Identity(n)\n z = Identity(x)\n" factor                    \
    "\n q = Mul(p, f)\n}\n"
#define WHILE "w = While(zero, n, one, x) cond=&Below body=&Times\n y = Identity(w:2)"
/* The same of Switch and Merge, under names that start with `s`. It gives s##out. */
#define LOOP(s, zero, n, one, x, factor)                                                                     \
    s "ei = Enter(" zero ") frame_name='" s "'\n" s "ep = Enter(" one ") frame_name='" s "'\n" s             \
      "n = Enter(" n ") frame_name='" s "' is_constant=true\n" s "x = Enter(" x ") frame_name='" s           \
      "' is_constant=true\n" s "mi = Merge(" s "ei, " s "ni) T=int32 N=2\n" s "mp = Merge(" s "ep, " s       \
      "np) T=float N=2\n" s "l = Less(" s "mi, " s "n)\n" s "c = LoopCond(" s "l)\n" s "si = Switch(" s      \
      "mi, " s "c)\n" s "sp = Switch(" s "mp, " s "c)\n" s "i = Identity(" s "si:1)\n" s                     \
      "zero = int32[] 0 ^" s "i\n" s "one = float[] 1 ^" s "i\n" s "step = int32[] 1 ^" s "i\n" s            \
      "j = AddV2(" s "i, " s "step)\n" factor s "q = Mul(" s "sp:1, " s "f)\n" s "ni = NextIteration(" s     \
      "j)\n" s "np = NextIteration(" s "q)\n" s "out = Exit(" s "sp)\n"

static TF_Code differentiate(text_session opened, const char *of, const char *by, char name[256]) {
    TF_Output y = text_output(opened, of), x = text_output(opened, by), gradient = {0};
    TF_Status *status = TF_NewStatus();
    TF_AddGradients(opened.graph, &y, 1, &x, 1, NULL, status, &gradient);
    const TF_Code code = TF_GetCode(status);
    snprintf(name, 256, "%s", TF_Message(status));
    if (gradient.oper) snprintf(name, 256, "%s:%d", TF_OperationName(gradient.oper), gradient.index);
    TF_DeleteStatus(status);
    return code;
}

/* The derivative of that order at x = 3, for n = 0, 1 and 2. */
static void expect_slopes(const char *text, int order, const double slopes[3]) {
    const text_session opened = open_text_graph(text, NULL);
    char name[256] = "y", feeds[64], want[64];
    for (int i = 0; i < order; i++)
        if (differentiate(opened, name, "x", name) != TF_OK) fail_msg("%s", name);
    for (int n = 0; n < 3; n++) {
        snprintf(feeds, sizeof feeds, "x = float[] 3; n = int32[] %d", n);
        snprintf(want, sizeof want, "float[] %g", slopes[n]);
        expect_run(opened, feeds, name, want);
    }
    close_text_graph(opened);
}

static void a_gradient_takes_the_branch_that_ran(void **state) {
    (void)state;
    expect_slopes(BRANCHES X "y = If(n, x) then_branch=&Squared else_branch=&Negated Tout=[float]", 1,
                  (double[]){-1, 6, 6});
    expect_slopes(BRANCHES X "y = Case(n, x) branches=[&Squared, &Negated] Tout=[float]", 1,
                  (double[]){6, -1, -1});
    expect_slopes(
        X "p = Greater(n, zero)\n s = Switch(x, p)\n t = Square(s:1)\n o = Switch(one, p)\n y = Merge(o, t)",
        1, (double[]){0, 6, 6});
}

static void a_gradient_goes_back_through_every_iteration(void **state) {
    (void)state;
    expect_slopes(POWER("f = Identity(x)") X WHILE, 1, (double[]){0, 1, 6});
    expect_slopes(X LOOP("a", "zero", "n", "one", "x", "af = Identity(ax)\n") "y = Identity(aout)", 1,
                  (double[]){0, 1, 6});
    expect_slopes(X LOOP("a", "zero", "n", "one", "x", "af = Square(ax)\n") "y = Identity(aout)", 2,
                  (double[]){0, 2, 108});
}

static void loops_and_branches_nest(void **state) {
    (void)state;
    expect_slopes(BRANCHES POWER("f = If(i, x) then_branch=&Squared else_branch=&Negated Tout=[float]")
                      X WHILE,
                  1, (double[]){0, -1, -27});
    expect_slopes(X LOOP("a", "zero", "n", "one", "x",
                         LOOP("b", "azero", "an", "aone", "ax",
                              "bf = Identity(bx)\n") "af = Identity(bout)\n") "y = Identity(aout)",
                  1, (double[]){0, 1, 108});
    expect_slopes(POWER("f = Identity(x)") "def Power(zero: int32, n: int32, one: float, x: float) -> (y: "
                                           "float) {\n" WHILE "\n}\n"
                                           "def Second(zero: int32, n: int32, one: float, x: float) -> (y: "
                                           "float) {\n y = Neg(x)\n}\n" X
                                           "y = If(n, zero, n, one, x) then_branch=&Power "
                                           "else_branch=&Second Tout=[float]",
                  1, (double[]){-1, 1, 6});
}

/* As a recurrent layer does, the loop reads one list, writes another and uses a variable. */
static void lists_and_variables_carry_gradients(void **state) {
    (void)state;
    const text_session opened = open_text_graph(
        "def Below(i: int32, in: variant, out: variant, v: resource) -> (r: bool) {\n n = int32[] 2\n r = "
        "Less(i, n)\n}\n"
        "def Step(i: int32, in: variant, out: variant, v: resource) -> (j: int32, a: variant, b: variant, w: "
        "resource) {\n"
        " step = int32[] 1\n any = int32[] -1\n j = AddV2(i, step)\n a = Identity(in)\n w = Identity(v)\n"
        " item = TensorListGetItem(in, i, any) element_dtype=float\n k = ReadVariableOp(v) dtype=float\n"
        " s = Square(item)\n r = Mul(s, k)\n b = TensorListSetItem(out, i, r)\n}\n" X
        "any = int32[] -1\n two = int32[] 2\n v = VarHandleOp() dtype=float shape=<> shared_name='v'\n"
        "five = float[] 5\n set = AssignVariableOp(v, five)\n in = TensorListFromTensor(x, any)\n"
        "out = TensorListReserve(any, two) element_dtype=float\n w = While(zero, in, out, v) cond=&Below "
        "body=&Step\n"
        "y = TensorListStack(w:2, any) element_dtype=float",
        NULL);
    char by_x[256], by_v[256];
    assert_int_equal(differentiate(opened, "y", "x", by_x), TF_OK);
    assert_int_equal(differentiate(opened, "y", "v", by_v), TF_OK);
    expect_run(opened, "", "^set", "");
    expect_run(opened, "x = float[2] 3 4", by_x, "float[2] 30 40");
    expect_run(opened, "x = float[2] 3 4", by_v, "float[] 25");
    close_text_graph(opened);
}

static void expect_code(const char *text, TF_Code code) {
    const text_session opened = open_text_graph(text, NULL);
    char name[256];
    assert_int_equal(differentiate(opened, "y", "x", name), code);
    close_text_graph(opened);
}

static void what_has_no_gradient_says_so(void **state) {
    (void)state;
    expect_code(POWER("s = Shape(x)\n f = RandomUniform(s) dtype=float") X WHILE, TF_UNIMPLEMENTED);
    expect_code(X LOOP("a", "zero", "n", "one", "x", "af = PreventGradient(ax)\n") "y = Identity(aout)",
                TF_NOT_FOUND);
    expect_code(X "y = ArgMax(x, zero)", TF_NOT_FOUND);
    expect_code(X "a = ArgMax(x, zero)\n y = StopGradient(a)", TF_OK);
    expect_code(X "a = ArgMax(x, zero)\n y = Cast(a) DstT=float", TF_OK);
    expect_code(X "s = Shape(x)\n r = RandomUniform(s) dtype=float\n y = Mul(x, r)", TF_OK);
    expect_code(X "y = Less(x, one)", TF_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gradient_takes_the_branch_that_ran),
        cmocka_unit_test(a_gradient_goes_back_through_every_iteration),
        cmocka_unit_test(loops_and_branches_nest),
        cmocka_unit_test(lists_and_variables_carry_gradients),
        cmocka_unit_test(what_has_no_gradient_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
