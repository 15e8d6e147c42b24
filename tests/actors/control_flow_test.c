/* Conditionals, loops and calls, on one device and scattered over three devices or workers, under threads and
 * under seeds. */
#include "base/memory.h"
#include "tests/support/test_cluster.h"

#define THREE_DEVICES "device_count { key: 'CPU' value: 3 } allow_soft_placement: true"

typedef struct {
    const char *name, *graph, *feeds, *fetches, *want;
} flow_case;

#define COUNTDOWN                                                                                            \
    "n = Placeholder() dtype=int32\n"                                                                        \
    "zero = int32[] 0\n"                                                                                     \
    "enter_i = Enter(n) frame_name='loop'\n"                                                                 \
    "enter_sum = Enter(zero) frame_name='loop'\n"                                                            \
    "floor = Enter(zero) frame_name='loop' is_constant=true\n"                                               \
    "i = Merge(enter_i, next_i) T=int32 N=2\n"                                                               \
    "sum = Merge(enter_sum, next_sum) T=int32 N=2\n"                                                         \
    "more = Greater(i, floor)\n"                                                                             \
    "goes_on = LoopCond(more)\n"                                                                             \
    "fork_i = Switch(i, goes_on)\n"                                                                          \
    "fork_sum = Switch(sum, goes_on)\n"                                                                      \
    "body_i = Identity(fork_i:1)\n"                                                                          \
    "one = int32[] 1 ^body_i\n"                                                                              \
    "less = Sub(body_i, one)\n"                                                                              \
    "added = AddV2(fork_sum:1, body_i)\n"                                                                    \
    "next_i = NextIteration(less)\n"                                                                         \
    "next_sum = NextIteration(added)\n"                                                                      \
    "total = Exit(fork_sum)\n"

/* `read` is an alias of a ref variable, which starts as 2. The loop's body is to define `write`. */
#define ASSIGNING                                                                                            \
    "n = Placeholder() dtype=int32\n zero = int32[] 0\n two = int32[] 2\n"                                   \
    "v = VariableV2() dtype=int32 shape=<>\n set = Assign(v, two)\n read = Identity(v, ^set)\n"              \
    "enter_i = Enter(n, ^set) frame_name='loop'\n i = Merge(enter_i, next_i) T=int32 N=2\n"                  \
    "floor = Enter(zero) frame_name='loop' is_constant=true\n"                                               \
    "ref = RefEnter(v) frame_name='loop' is_constant=true\n"                                                 \
    "alias = Enter(read) frame_name='loop' is_constant=true\n"                                               \
    "more = Greater(i, floor)\n goes_on = LoopCond(more)\n fork_i = Switch(i, goes_on)\n"                    \
    "body_i = Identity(fork_i:1)\n done = Exit(fork_i)\n last = Add(read, done)\n"
#define STEP "one = int32[] 1 ^write\n less = Sub(body_i, one)\n next_i = NextIteration(less)\n"
#define CARRIED                                                                                              \
    "enter_x = Enter(read) frame_name='loop'\n x = Merge(enter_x, next_x) T=int32 N=2\n"                     \
    "fork_x = Switch(x, goes_on)\n body_x = Identity(fork_x:1)\n"

#define BRANCHES                                                                                             \
    "def Double(a: float) -> (sum: float) {\n sum = AddV2(a, a)\n}\n"                                        \
    "def Negate(a: float) -> (minus: float) {\n minus = Neg(a)\n}\n"                                         \
    "def Seven(a: float) -> (seven: float) {\n seven = float[] 7\n}\n"                                       \
    "x = Placeholder() dtype=float\n"

#define NESTED                                                                                               \
    "def Below(i: int32, n: int32, s: int32) -> (more: bool) {\n more = Less(i, n)\n}\n"                     \
    "def Inner(i: int32, n: int32, s: int32) -> (j: int32, n: int32, t: int32) {\n"                          \
    " one = int32[] 1\n j = AddV2(i, one)\n t = AddV2(s, j)\n}\n"                                            \
    "def Outer(i: int32, n: int32, s: int32) -> (j: int32, n: int32, inner:2: int32) {\n"                    \
    " zero = int32[] 0\n one = int32[] 1\n j = AddV2(i, one)\n"                                              \
    " inner = While(zero, j, s) cond=&Below body=&Inner\n}\n"                                                \
    "n = Placeholder() dtype=int32\n zero = int32[] 0\n"                                                     \
    "loop = While(zero, n, zero) cond=&Below body=&Outer\n"

#define FACTORIAL                                                                                            \
    "def Factorial(n: int32) -> (value: int32) {\n value = If(n, n) then_branch=&Deeper "                    \
    "else_branch=&One Tout=[int32]\n}\n"                                                                     \
    "def One(n: int32) -> (one: int32) {\n one = int32[] 1\n}\n"                                             \
    "def Deeper(n: int32) -> (product: int32) {\n one = int32[] 1\n less = Sub(n, one)\n"                    \
    " rest = Factorial(less)\n product = Mul(rest, n)\n}\n"                                                  \
    "n = Placeholder() dtype=int32\n y = Factorial(n)\n"

static const flow_case cases[] = {
    {"dataflow loop", COUNTDOWN, "n = int32[] 100", "total", "int32[] 5050"},
    {"loop of no iterations", COUNTDOWN, "n = int32[] 0", "total", "int32[] 0"},
    {"switch and merge",
     "x = Placeholder() dtype=float\n p = Placeholder() dtype=bool\n fork = Switch(x, p)\n"
     "minus = Neg(fork)\n square = Square(fork:1)\n y = Merge(minus, square)\n"
     "after = ControlTrigger(^minus)\n seen = float[] 1 ^after\n",
     "x = float[] 3; p = bool[] 1", "y, y:1, seen", "float[] 9; int32[] 1; float[] 1"},
    {"if",
     BRANCHES
     "p = Placeholder() dtype=bool\n y = If(p, x) then_branch=&Double else_branch=&Seven Tout=[float]",
     "x = float[] 3; p = bool[] 0", "y", "float[] 7"},
    {"case",
     BRANCHES
     "i = Placeholder() dtype=int32\n y = Case(i, x) branches=[&Double, &Negate, &Seven] Tout=[float]",
     "x = float[] 3; i = int32[] 1", "y", "float[] -3"},
    {"case out of range",
     BRANCHES "i = Placeholder() dtype=int32\n y = Case(i, x) branches=[&Seven, &Double] Tout=[float]",
     "x = float[] 3; i = int32[] -4", "y", "float[] 6"},
    {"stateless forms",
     BRANCHES
     "def Small(a: float) -> (more: bool) {\n ten = float[] 10\n more = Less(a, ten)\n}\n"
     "i = PlaceholderV2() dtype=int32 shape=<>\n grown = StatelessWhile(x) cond=&Small body=&Double\n"
     "y = StatelessIf(i, grown) then_branch=&Negate else_branch=&Seven Tout=[float]\n"
     "z = StatelessCase(i, y) branches=[&Seven, &Double] Tout=[float]",
     "x = float[] 3; i = int32[] 1", "grown, y, z", "float[] 12; float[] -12; float[] -24"},
    {"nested loops", NESTED, "n = int32[] 4", "loop:2, loop:1", "int32[] 20; int32[] 4"},
    {"for",
     "def Tally(i: int32, s: int32) -> (t: int32) {\n t = AddV2(s, i)\n}\n"
     "n = Placeholder() dtype=int32\n zero = int32[] 0\n three = int32[] 3\n y = For(zero, n, three, zero) "
     "body=&Tally",
     "n = int32[] 10", "y", "int32[] 18"},
    {"a loop sees its own assignments",
     ASSIGNING "square = Square(alias, ^body_i)\n write = Assign(ref, square)\n" STEP, "n = int32[] 4",
     "last", "int32[] 65536"},
    {"so does a branch in a loop",
     ASSIGNING "limit = int32[] 2 ^body_i\n early = Greater(body_i, limit)\n fork_v = Switch(alias, early)\n"
               "fork_ref = RefSwitch(ref, early)\n square = Square(fork_v:1)\n"
               "set_v = Assign(fork_ref:1, square)\n write = Merge(fork_v, set_v) T=int32 N=2\n" STEP,
     "n = int32[] 5", "last", "int32[] 256"},
    {"and a loop variable that is passed on as it is",
     ASSIGNING CARRIED "write = AssignAdd(ref, body_x, ^body_i)\n next_x = NextIteration(body_x)\n" STEP,
     "n = int32[] 3", "last", "int32[] 16"},
    {"but not one that changes",
     ASSIGNING CARRIED "minus = Neg(body_x)\n write = AssignSub(ref, minus, ^body_i)\n"
                       "next_x = NextIteration(minus)\n" STEP,
     "n = int32[] 3", "last", "int32[] 4"},
    {"recursion", FACTORIAL, "n = int32[] 10", "y", "int32[] 3628800"},
    {"calls that stay calls",
     "noinline def Half(a: float) -> (b: float) {\n half = float[] 0.5\n b = Mul(a, half)\n}\n"
     "x = Placeholder() dtype=float\n y = Half(x)\n z = Half(y)\n w = Half(x)",
     "x = float[2] 4 8", "z, w", "float[2] 1 2; float[2] 2 4"},
    {"remote call", BRANCHES "there = string[] '/cpu:2'\n y = RemoteCall(there, x) f=&Double Tout=[float]",
     "x = float[] 3", "y", "float[] 6"},
    {"a missing op on the branch not taken",
     BRANCHES "def Exotic(a: float) -> (b: float) {\n b = NoSuchOp(a)\n}\n p = Placeholder() dtype=bool\n"
              "y = If(p, x) then_branch=&Double else_branch=&Exotic Tout=[float]",
     "x = float[] 3; p = bool[] 1", "y", "float[] 6"},
};

/* Gives every node, in functions too, a device that follows from the seed. */
static char *scatter(const char *graph, const char *prefix, unsigned seed) {
    tr_text scattered = {0};
    for (const char *line = graph; *line; line += *line == '\n') {
        const size_t size = strcspn(line, "\n");
        tr_text_add(&scattered, line, size);
        if (memchr(line, '=', size)) tr_text_printf(&scattered, " @%s%d", prefix, rand_r(&seed) / 16 % 3);
        tr_text_add(&scattered, "\n", 1);
        line += size;
    }
    return scattered.data;
}

static void check(const flow_case *each, text_session opened) {
    for (int repeat = 0; repeat < 3; repeat++) expect_run(opened, each->feeds, each->fetches, each->want);
    close_text_graph(opened);
}

static void gives_the_same_anywhere(void **state) {
    const flow_case *each = *state;
    check(each, open_text_graph(each->graph, THREE_DEVICES));
    for (unsigned seed = 1; seed <= 12; seed++) {
        char *scattered = scatter(each->graph, "/cpu:", seed);
        check(each, seed % 3 ? open_seeded_text_graph(scattered, THREE_DEVICES, seed)
                             : open_text_graph(scattered, THREE_DEVICES));
        free(scattered);
    }
    test_cluster cluster = start_test_cluster();
    for (unsigned seed = 1; seed <= 4; seed++) {
        char *scattered = scatter(each->graph, seed % 2 ? "/task:" : "/task:1/cpu:", seed);
        check(each, open_on_cluster(&cluster, scattered, THREE_DEVICES));
        free(scattered);
    }
    stop_test_cluster(&cluster);
}

static void a_ref_goes_round_a_loop(void **state) {
    (void)state;
    const text_session opened = open_text_graph(
        COUNTDOWN "v = VariableV2() dtype=int32 shape=<>\n set = Assign(v, zero)\n"
                  "enter_v = RefEnter(set) frame_name='loop'\n ref = RefMerge(enter_v, next_v) T=int32 N=2\n"
                  "fork_v = RefSwitch(ref, goes_on)\n grown = AssignAdd(fork_v:1, body_i)\n"
                  "next_v = RefNextIteration(grown)\n out = RefExit(fork_v)",
        NULL);
    expect_run(opened, "n = int32[] 4", "out", "int32[] 10");
    expect_run(opened, "", "v", "int32[] 10");
    close_text_graph(opened);
}

static void endless_recursion_is_refused(void **state) {
    (void)state;
    const text_session opened = open_text_graph(FACTORIAL, NULL);
    expect_failure(opened, "n = int32[] -1", "y", TF_RESOURCE_EXHAUSTED, "nested past the limit");
    expect_run(opened, "n = int32[] 3", "y", "int32[] 6");
    close_text_graph(opened);
}

static void a_dead_or_inner_value_cannot_be_fetched(void **state) {
    (void)state;
    const text_session opened = open_text_graph(COUNTDOWN "no = bool[] 0\n fork = Switch(n, no)", NULL);
    expect_failure(opened, "n = int32[] 2", "fork:1", TF_INVALID_ARGUMENT, "not taken");
    expect_failure(opened, "n = int32[] 2", "less", TF_INVALID_ARGUMENT, "inside a loop");
    close_text_graph(opened);
}

static void a_loop_that_needs_its_own_result_fails(void **state) {
    (void)state;
    const text_session opened =
        open_text_graph(COUNTDOWN "again = Enter(total) frame_name='loop'\n out = Exit(again)", NULL);
    expect_failure(opened, "n = int32[] 2", "out", TF_INVALID_ARGUMENT, "cannot go on");
    close_text_graph(opened);
}

int main(void) {
    struct CMUnitTest tests[TR_COUNT(cases) + 4] = {
        cmocka_unit_test(a_ref_goes_round_a_loop),
        cmocka_unit_test(endless_recursion_is_refused),
        cmocka_unit_test(a_dead_or_inner_value_cannot_be_fetched),
        cmocka_unit_test(a_loop_that_needs_its_own_result_fails),
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++)
        tests[4 + i] =
            (struct CMUnitTest){cases[i].name, gives_the_same_anywhere, .initial_state = (void *)&cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
