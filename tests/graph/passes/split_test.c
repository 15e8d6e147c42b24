/* Where the automatic split puts nodes, and what then crosses between devices. */
#include "api/tf/session.h"
#include "graph/passes/split/split.h"
#include "graph/plan/splitting.h"
#include "tests/support/text_graph.h"

typedef struct {
    TF_Graph *built;
    tr_graph *graph;
    tr_pass_options options;
    tr_split_wish *wish;
    tr_split *split;
} trial;

/* The device after the workers' is the session's own. `rules` has a space between them. */
static trial prepare(const char *text, int workers, const char *rules) {
    trial self = {TF_NewGraph(), .wish = tr_split_wish_new()};
    import_text_graph(self.built, text);
    self.graph = tr_api_graph_snapshot(self.built);
    tr_arena arena = {0};
    const char **names = tr_arena_array(&arena, (size_t)workers + 1, sizeof(char *));
    for (int i = 0; i <= workers; i++)
        names[i] =
            tr_arena_format(&arena, "/job:%s/replica:0/task:%d/device:CPU:0", i < workers ? "w" : "home", i);
    tr_device_set *devices = NULL;
    assert_ok(tr_device_set_new(names, workers + 1, &devices));
    self.options = (tr_pass_options){.devices = devices, .remote_count = workers, .soft_placement = true};
    for (char *rest = rules ? tr_arena_strdup(&arena, rules) : NULL; rest;)
        tr_vec_push(&self.wish->rules, tr_strdup(strsep(&rest, " ")));
    tr_arena_free(&arena);
    return self;
}

static trial split(const char *text, int workers, const char *rules) {
    trial self = prepare(text, workers, rules);
    assert_ok(tr_plan_split(self.graph, &self.options, self.wish, NULL, &self.split));
    return self;
}

static void finish(trial self) {
    tr_object_release(self.split);
    tr_object_release(self.wish);
    tr_object_release(self.options.devices);
    tr_graph_release(self.graph);
    TF_DeleteGraph(self.built);
}

/* `want` is "name=DEVICE name=DEVICE". It ends the trial. */
static void expect_devices(trial self, const char *want) {
    tr_text got = {0};
    char *copy = tr_strdup(want);
    for (char *rest = copy; rest; strsep(&rest, " ")) {
        const char *name = strsep(&rest, "=");
        tr_text_printf(&got, "%s%s=%d", got.size ? " " : "", name, tr_split_device(self.split, name));
    }
    assert_string_equal(got.data, want);
    free(copy);
    tr_text_free(&got);
    finish(self);
}

/* Of the plan that feeds `x` and fetches `y`. */
static int count_transfers(const trial *self) {
    tr_pass_options options = self->options;
    options.split = self->split;
    const tr_endpoint ends[] = {{tr_graph_find(self->graph, "x")}, {tr_graph_find(self->graph, "y")}};
    tr_plan *plan = NULL;
    assert_ok(tr_plan_compile(self->graph, &(tr_plan_request){ends, 1, 1, 0}, NULL, &options, &plan));
    int count = 0;
    for (const tr_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
        for (int id = 0; id < part->draft.graph->nodes.count; id++)
            count += tr_flow_of(part->draft.graph->nodes.items[id]) == TR_FLOW_SEND;
    tr_object_release(plan);
    return count;
}

#define INPUT "x = Placeholder() dtype=float shape=<?,64>\n"
#define VARIABLE(name, shape) "v" name " = VarHandleOp() dtype=float shape=<" shape ">\n"
#define LAYER(name, input)                                                                                   \
    "r" name " = ReadVariableOp(v" name ") dtype=float\n m" name " = MatMul(" input ", r" name ")\n" name    \
    " = Relu(m" name ")\n"
#define SQUARES VARIABLE("a", "64,64") VARIABLE("b", "64,64") VARIABLE("c", "64,64") VARIABLE("d", "64,64")
#define LAYERS LAYER("a", "x") LAYER("b", "a") LAYER("c", "b") LAYER("d", "c")
#define CHAIN INPUT SQUARES LAYERS "y = Identity(d)\n"
#define CALLED_CHAIN                                                                                         \
    "def Net(x: float, va: resource, vb: resource, vc: resource, vd: resource) -> (out: float) {\n" LAYERS   \
    "all = NoOp(^ra, ^rb, ^rc, ^rd)\n out = Identity(d, ^all)\n }\n" INPUT SQUARES                           \
    "y = StatefulPartitionedCall(x, va, vb, vc, vd) f=&Net Tout=[float]\n"

static void equal_layers_are_dealt_evenly_with_their_weights(void **state) {
    (void)state;
    expect_devices(split(CHAIN, 2, NULL), "x=0 va=0 ma=0 vb=0 b=0 vc=1 mc=1 vd=1 y=1");
    expect_devices(split(CHAIN, 4, NULL), "va=0 a=0 vb=1 b=1 vc=2 c=2 vd=3 y=3");
    expect_devices(split(INPUT "y = Neg(x)\n", 3, NULL), "x=0 y=0");
}

static void a_cut_goes_where_few_bytes_cross(void **state) {
    (void)state;
    expect_devices(split("x = Placeholder() dtype=float shape=<4096,64>\n axis = int32[] 1\n"
                         "a = Neg(x)\n b = Exp(a)\n c = Sin(b)\n narrow = Sum(c, axis) keep_dims=true\n"
                         "times = int32[2] 1 64\n wide = Tile(narrow, times)\n d = Cos(wide)\n y = Abs(d)\n",
                         2, NULL),
                   "c=0 narrow=0 wide=1 y=1");
}

static void functions_are_cut_too_with_one_signal_for_all_their_reads(void **state) {
    (void)state;
    const trial self = split(CALLED_CHAIN, 2, NULL);
    assert_int_equal(count_transfers(&self), 2);
    expect_devices(self, "va=0 vb=0 y/b=0 vc=1 y/mc=1 vd=1");
}

static void restored_values_go_straight_to_their_variables(void **state) {
    (void)state;
    static const char text[] =
        CHAIN "file = string[] 'f'\n names = string[2] 'a' 'd'\n parts = string[2] '' ''\n"
              "read = RestoreV2(file, names, parts) dtypes=[float,float]\n"
              "first = Identity(read)\n last = Identity(read:1)\n"
              "set_a = AssignVariableOp(va, first)\n set_d = AssignVariableOp(vd, last)\n";
    expect_devices(split(text, 2, NULL), "read=2 first=2 last=2 set_a=0 set_d=1");
    expect_devices(split(text, 2, "md=w:1 vd=w:1 *=w:0"), "read=2 last=2 set_a=0 set_d=1");
}

static void state_stays_with_all_its_users(void **state) {
    (void)state;
    expect_devices(split(CHAIN VARIABLE("slot", "64,64") "k = float[] 1\n g = float[64,64] 1\n"
                                                         "train = ResourceApplyMomentum(vd, vslot, k, g, k)\n"
                                                         "alias = VarHandleOp() dtype=float shape=<64,64> "
                                                         "shared_name='vc'\n",
                         4, NULL),
                   "vd=3 vslot=3 train=3 vc=2 alias=2");
    expect_devices(split(CHAIN "again = ReadVariableOp(va) dtype=float\n tied = MatMul(y, again)\n", 2, NULL),
                   "ma=0 tied=0 md=1");
    expect_devices(split(INPUT "y = Neg(x)\n" SQUARES "k = float[64,64] 1\n set = AssignVariableOp(vc, k)\n"
                               "up = AssignAddVariableOp(va, k)\n down = AssignSubVariableOp(vb, k)\n",
                         2, NULL),
                   "va=0 vb=1 vc=2 vd=2");
}

static void rules_come_first_and_then_the_graph(void **state) {
    (void)state;
    expect_devices(split(CALLED_CHAIN, 2, "ma=w:1 m?=w:0"), "y/ma=1 va=1 y/mb=0 y/md=0 vd=0");
    expect_devices(split(CALLED_CHAIN, 2, "y=w:1"), "y/ma=1 va=1 y/md=1");
    static const char asks[] = INPUT "a = Neg(x) @/job:w/task:1/device:GPU:0\n b = Exp(a) @/job:w/task:1\n"
                                     "c = Sin(b) @/job:ps\n y = Cos(c) @/cpu:0\n";
    expect_devices(split(asks, 2, NULL), "a=1 b=1 c=0 y=0");
    expect_devices(split(asks, 2, "b=w:0"), "a=1 b=0");
}

static void mirrored_replicas_stay_apart_and_in_order(void **state) {
    (void)state;
    static const char graph[] = "x = Placeholder() dtype=float @/cpu:0\n a = Neg(x) @/job:localhost/gpu:0\n"
                                "b = Neg(x) @/job:localhost/gpu:1\n c = Neg(x) @/replica:0/task:0/gpu:2\n d "
                                "= Neg(x) @/gpu:3\n y = AddN(a, b, c, d)";
    expect_devices(split(graph, 4, NULL), "a=0 b=1 c=2 d=3");
    expect_devices(split(graph, 2, NULL), "a=0 b=0 c=1 d=1");
}

static void loops_stay_whole_unless_asked(void **state) {
    (void)state;
    static const char text[] =
        "def Small(v: float) -> (ok: bool) {\n most = float[] 9\n ok = Less(v, most)\n }\n"
        "def Step(v: float) -> (c: float) {\n a = Exp(v)\n b = Sqrt(a)\n c = Square(b)\n }\n"
        "x = Placeholder() dtype=float shape=<>\n"
        "loop = While(x) cond=&Small body=&Step\n y = Neg(loop)\n";
    expect_devices(split(text, 4, NULL), "loop/cond/ok=0 loop/body/a=0 loop/body/c=0 y=1");
    expect_devices(split(text, 2, "loop/a=w:0 loop/c=w:1"), "loop/body/a=0 loop/body/c=1");
}

static void bad_rules_are_refused(void **state) {
    (void)state;
    static const char *const rows[][2] = {{"ma", "GLOB=JOB:N"},
                                          {"ma=w", "JOB:N"},
                                          {"ma=w:-1", "JOB:N"},
                                          {"ma=w:2", "no device '/job:w/task:2'"},
                                          {"*=w:0 head/*=w:1", "no node matches 'head/*'"}};
    for (size_t i = 0; i < TR_COUNT(rows); i++) {
        trial self = prepare(CHAIN, 2, rows[i][0]);
        tr_status *status = tr_plan_split(self.graph, &self.options, self.wish, NULL, &self.split);
        assert_non_null(status);
        assert_non_null(strstr(status->message, rows[i][1]));
        tr_status_free(status);
        finish(self);
    }
}

/* On the devices of one process, and so under seeds. */
static void variables_stay_put_while_a_graph_grows(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        text_session opened = {TF_NewGraph()};
        import_text_graph(opened.graph, "x = Placeholder() dtype=float shape=<1,1>\n" VARIABLE("a", "1,1")
                                            VARIABLE("b", "1,1") LAYER("a", "x")
                                                LAYER("b", "a") "set_a = AssignVariableOp(va, x)\n"
                                                                "set_b = AssignVariableOp(vb, x)\n");
        static const char three_cpus[] = "\n\a\n\3CPU\20\3";
        TF_SessionOptions options = {.seeded = true, .seed = seed, .split = tr_split_wish_new()};
        tr_text_add(&options.config, three_cpus, strlen(three_cpus));
        assert_ok(tr_api_session_new(opened.graph, &options, &opened.session));
        tr_object_release(options.split);
        tr_text_free(&options.config);
        expect_run(opened, "x = float[1,1] 3", "^set_a, ^set_b", "");
        expect_run(opened, "x = float[1,1] 2", "b", "float[1,1] 18");
        import_text_graph(opened.graph, "z = Placeholder() dtype=float shape=<512,512>\n"
                                        "p = MatMul(z, z)\n q = MatMul(p, p)\n r = MatMul(q, q)\n");
        expect_run(opened, "x = float[1,1] 1; z = float[1,1] 2", "b, r", "float[1,1] 9; float[1,1] 256");
        close_text_graph(opened);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_layers_are_dealt_evenly_with_their_weights),
        cmocka_unit_test(a_cut_goes_where_few_bytes_cross),
        cmocka_unit_test(functions_are_cut_too_with_one_signal_for_all_their_reads),
        cmocka_unit_test(restored_values_go_straight_to_their_variables),
        cmocka_unit_test(state_stays_with_all_its_users),
        cmocka_unit_test(rules_come_first_and_then_the_graph),
        cmocka_unit_test(mirrored_replicas_stay_apart_and_in_order),
        cmocka_unit_test(loops_stay_whole_unless_asked),
        cmocka_unit_test(bad_rules_are_refused),
        cmocka_unit_test(variables_stay_put_while_a_graph_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
