/* Optimisers' arithmetic as one node, and weights that a loop reads while others change them. */
#include "tests/support/planned_ops.h"
#include "tests/support/text_graph.h"

#define VARIABLE(name)                                                                                       \
    name " = VarHandleOp() dtype=float shape=<3,700> shared_name='" name "'\n set_" name                     \
         " = AssignVariableOp(" name ", new)\n now_" name " = ReadVariableOp(" name ") dtype=float\n"
#define STATE                                                                                                \
    "x = Placeholder() dtype=float shape=<3,700>\n new = Placeholder() dtype=float\n half = float[] "        \
    "0.5\n" VARIABLE("m") VARIABLE("w")
/* m += (x - m) / 2; w -= m * the former m. */
#define MOMENTUM(gradient)                                                                                   \
    "old = ReadVariableOp(m) dtype=float\n gap = Sub(x, old)\n step = Mul(gap, half)\n"                      \
    "move = AssignAddVariableOp(m, step)\n moved = ReadVariableOp(m, ^move) dtype=float\n"                   \
    "both = Mul(moved, " gradient ")\n learn = AssignSubVariableOp(w, both)\n"

static void slots_and_their_weight_are_updated_by_one_node(void **state) {
    (void)state;
    const char *text = STATE MOMENTUM("old") "y = Neg(x, ^learn)\n";
    assert_string_equal(planned_ops(text, "x"), "Neg");
    const text_session opened = open_text_graph(text, NULL);
    expect_failure(opened, "x = float[3,700] 6", "^learn", TF_FAILED_PRECONDITION, "not initialised");
    expect_run(opened, "new = float[3,700] 2", "^set_m, ^set_w", "");
    expect_run(opened, "x = float[3,700] 6", "^learn", "");
    expect_run(opened, "", "now_m, now_w", "float[3,700] 4; float[3,700] -6");
    /* Other shapes than the declared ones broadcast, or fail, as they would without fusion. */
    expect_run(opened, "x = float[700] 8", "^learn", "");
    expect_run(opened, "", "now_m, now_w", "float[3,700] 6; float[3,700] -30");
    expect_run(opened, "new = float[2] 1", "^set_w", "");
    expect_failure(opened, "x = float[3,700] 8", "^learn", TF_INVALID_ARGUMENT, "'learn'");
    close_text_graph(opened);
}

static void a_write_does_not_die_with_a_later_one(void **state) {
    (void)state;
    const text_session opened =
        open_text_graph(STATE "p = Placeholder() dtype=bool\n fork = Switch(x, p)\n" MOMENTUM(
                            "fork:1") "end = ControlTrigger(^learn)\n",
                        NULL);
    expect_run(opened, "new = float[3,700] 2", "^set_m, ^set_w", "");
    expect_run(opened, "x = float[3,700] 6; p = bool[] 0", "^end", "");
    expect_run(opened, "", "now_m, now_w", "float[3,700] 4; float[3,700] 2");
    close_text_graph(opened);
}

/* The weights are 1 for three iterations, and then 2 for three. */
static void a_loop_packs_its_weights_anew_when_they_change(void **state) {
    (void)state;
    const text_session opened = open_text_graph(
        "def GoesOn(k: int32, a: float, v: resource) -> (k: int32) {\n}\n"
        "def Step(k: int32, a: float, v: resource) -> (less: int32, next: float, v: resource) {\n"
        "one = int32[] 1\n less = Sub(k, one)\n r = ReadVariableOp(v) dtype=float\n"
        "next = MatMul(a, r)\n four = int32[] 4\n is_due = Equal(k, four)\n"
        "change = If(is_due, v, ^next) then_branch=&Double else_branch=&Leave Tout=[]\n}\n"
        "def Double(v: resource) -> () {\n more = float[8,8] 1\n add = AssignAddVariableOp(v, more)\n}\n"
        "def Leave(v: resource) -> () {\n}\n"
        "v = VarHandleOp() dtype=float shape=<8,8>\n ones = float[8,8] 1\n set = AssignVariableOp(v, ones)\n"
        "six = int32[] 6\n x = Placeholder() dtype=float\n y = While(six, x, v, ^set) cond=&GoesOn "
        "body=&Step\n",
        NULL);
    expect_run(opened, "x = float[9,8] 1", "y:1", "float[9,8] 2097152");
    close_text_graph(opened);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(slots_and_their_weight_are_updated_by_one_node),
                                       cmocka_unit_test(a_write_does_not_die_with_a_later_one),
                                       cmocka_unit_test(a_loop_packs_its_weights_anew_when_they_change)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
