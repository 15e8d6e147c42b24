#include "tests/support/text_model.h"

#include <stdlib.h>

#define GROUP " group_size=3 group_key=1 "
#define MEAN GROUP "instance_key=1 merge_op='Add' final_op='Div' subdiv_offsets=[0] "
#define INPUTS                                                                                               \
    "x = Placeholder() dtype=float\n b = Neg(x)\n c = Square(x)\n size = int32[] 3\n key = int32[] 9\n"

static const char reducing[] = INPUTS "y = CollectiveReduce(x)" MEAN "@/cpu:0\n"
                                      "y1 = CollectiveReduce(b)" MEAN "@/cpu:1\n"
                                      "y2 = CollectiveReduce(c)" MEAN "@/cpu:2\n";

static void check(const char *graph, const char *feeds, const char *want) {
    for (uint64_t seed = 0; seed < 8; seed++) {
        const text_session opened =
            seed ? open_seeded_text_graph(graph, THREE_DEVICES, seed) : open_text_graph(graph, THREE_DEVICES);
        for (int repeat = 0; repeat < 2; repeat++) expect_run(opened, feeds, "y, y1, y2", want);
        close_text_graph(opened);
    }
}

static void every_member_gets_the_reduction(void **state) {
    (void)state;
    check(reducing, "x = float[2] 3 6", "float[2] 3 12; float[2] 3 12; float[2] 3 12");
#define MOST(input)                                                                                          \
    "CollectiveReduceV2(" input ", size, key, key) merge_op='Max' final_op='Id' Nordering_token=0 "
    check(INPUTS "y = " MOST("x") "@/cpu:0\n y1 = " MOST("b") "@/cpu:1\n y2 = " MOST("c") "@/cpu:2",
          "x = float[] -0.5", "float[] 0.5; float[] 0.5; float[] 0.5");
}

static void a_gather_is_in_the_order_of_the_devices(void **state) {
    (void)state;
    static const char want[] = "float[3] 9 3 -3; float[3] 9 3 -3; float[3] 9 3 -3";
#define GATHER(input) "CollectiveGather(" input ")" GROUP "instance_key=2 shape=<1> "
    check(INPUTS "y = " GATHER("x") "@/cpu:1\n y1 = " GATHER("b") "@/cpu:2\n y2 = " GATHER("c") "@/cpu:0",
          "x = float[1] 3", want);
#define GATHER_V2(input) "CollectiveGatherV2(" input ", size, key, key) Nordering_token=0 "
    check(INPUTS
          "y = " GATHER_V2("x") "@/cpu:1\n y1 = " GATHER_V2("b") "@/cpu:2\n y2 = " GATHER_V2("c") "@/cpu:0",
          "x = float[1] 3", want);
}

static void a_broadcast_reaches_every_receiver(void **state) {
    (void)state;
    static const char want[] = "float[1] 3; float[1] 3; float[1] 3";
#define SETTINGS GROUP "instance_key=3 shape=<1> T=float "
    check(INPUTS "y = CollectiveBcastRecv()" SETTINGS "@/cpu:0\n y1 = CollectiveBcastSend(x)" SETTINGS
                 "@/cpu:1\n"
                 "y2 = CollectiveBcastRecv()" SETTINGS "@/cpu:2",
          "x = float[1] 3", want);
    check(INPUTS "shape = int32[1] 1\n y = CollectiveBcastSendV2(x, size, key, key) @/cpu:0\n"
                 "y1 = CollectiveBcastRecvV2(size, key, key, shape) T=float @/cpu:1\n"
                 "y2 = CollectiveBcastRecvV2(size, key, key, shape) T=float @/cpu:2",
          "x = float[1] 3", want);
}

#define V2(op, input, device) op "(" input ", size, key, key) Nordering_token=0 @/cpu:" device " "
#define SUM "merge_op='Add' final_op='Id'\n"

static void each_member_gets_its_share_of_a_scatter(void **state) {
    (void)state;
    check(INPUTS "y = " V2("CollectiveReduceScatterV2", "x", "0") SUM
          "y1 = " V2("CollectiveReduceScatterV2", "b", "1") SUM
          "y2 = " V2("CollectiveReduceScatterV2", "c", "2") SUM,
          "x = float[3,2] 1 2 3 4 5 6", "float[1,2] 1 4; float[1,2] 9 16; float[1,2] 25 36");
    static const char all_to_all[] = INPUTS "y = " V2("CollectiveAllToAllV2", "x", "0") "\ny1 = " V2(
        "CollectiveAllToAllV2", "b", "1") "\ny2 = " V2("CollectiveAllToAllV2", "c", "2");
    check(all_to_all, "x = float[3] 2 3 4", "float[3] 2 -2 4; float[3] 3 -3 9; float[3] 4 -4 16");
    check(all_to_all, "x = float[0]", "float[0]; float[0]; float[0]");
    const text_session opened = open_text_graph(all_to_all, THREE_DEVICES);
    expect_failure(opened, "x = float[2] 1 2", "y, y1, y2", TF_INVALID_ARGUMENT, "evenly");
    close_text_graph(opened);
}

static void a_communicator_ranks_its_members_and_counts_its_instances(void **state) {
    (void)state;
#define V3(n, rank, input)                                                                                   \
    "rank" n " = int32[] " rank "\n on" n " = CollectiveInitializeCommunicator(key, rank" n                  \
    ", size) @/cpu:" n "\n"                                                                                  \
    "dealt" n " = CollectiveAllToAllV3(" input ", on" n ", all) @/cpu:" n "\n"                               \
    "most" n " = CollectiveReduceV3(dealt" n ", on" n ", all) reduction='Max' @/cpu:" n "\n"
    check(INPUTS "all = int32[0]\n" V3("0", "2", "x") V3("1", "1", "b")
              V3("2", "0",
                 "c") "y = Identity(dealt0)\n y1 = Identity(most1, ^most0)\n y2 = Identity(dealt2, ^most2)",
          "x = float[3] 2 3 4", "float[3] 16 -4 4; float[3] 16 -2 4; float[3] 4 -2 2");
}

static void a_device_finds_its_group(void **state) {
    (void)state;
    const text_session opened =
        open_text_graph("groups = int32[2,3] 0 1 2 5 4 3\n at = Placeholder() dtype=int32\n"
                        "base = Placeholder() dtype=int32\n y = CollectiveAssignGroupV2(groups, at, base)",
                        NULL);
    expect_run(opened, "at = int32[] 4; base = int32[] 10", "y, y:1", "int32[] 3; int32[] 11");
    expect_failure(opened, "at = int32[] 6; base = int32[] 10", "y", TF_INVALID_ARGUMENT, "in no group");
    expect_failure(opened, "at = int32[] 4; base = int32[] 0", "y", TF_INVALID_ARGUMENT, "reserved");
    close_text_graph(opened);
}

static void members_that_disagree_all_fail(void **state) {
    (void)state;
    const text_session opened = open_text_graph(reducing, THREE_DEVICES);
    expect_failure(opened, "x = float[1] 1; c = float[2] 1 2", "y, y1, y2", TF_INVALID_ARGUMENT, "differ in");
    expect_run(opened, "x = float[] 3", "y, y1, y2", "float[] 3; float[] 3; float[] 3");
    close_text_graph(opened);
}

static void steps_that_run_at_once_do_not_mix(void **state) {
    enum {
        STEPS = 50
    };
    troupe_model *model = open_text_model(reducing, options_of_text(THREE_DEVICES));
    latch done = LATCH;
    troupe_value in[STEPS], out[STEPS][3];
    for (int i = 0; i < STEPS; i++) {
        in[i] = (troupe_value){"x", float_scalar(3 * (float)i)};
        memcpy(out[i], (troupe_value[]){{"y"}, {"y1"}, {"y2"}}, sizeof out[i]);
        troupe_start(model, &(troupe_step){NULL, &in[i], 1, out[i], 3}, latch_done, &done);
    }
    latch_wait(&done, STEPS);
    for (int i = 0; i < STEPS; i++) {
        for (int member = 0; member < 3; member++)
            assert_true(take_float(out[i][member].tensor) == (float)(3 * i * i));
        TF_DeleteTensor(in[i].tensor);
    }
    troupe_close(model);
    (void)state;
}

static void a_member_waits_no_longer_than_its_timeout(void **state) {
    (void)state;
    const text_session opened =
        open_seeded_text_graph(INPUTS "y = CollectiveReduce(x)" MEAN "timeout_seconds=2.5 @/cpu:0\n"
                                      "y1 = CollectiveReduce(b)" MEAN "timeout_seconds=2.5 @/cpu:1\n"
                                      "y2 = CollectiveReduce(c)" MEAN "@/cpu:2\n",
                               THREE_DEVICES, 1);
    for (int repeat = 0; repeat < 2; repeat++) {
        expect_failure(opened, "x = float[] 3", "y, y1", TF_DEADLINE_EXCEEDED, "of whose 3 only 2 have come");
        expect_run(opened, "x = float[] 3", "y, y1, y2", "float[] 3; float[] 3; float[] 3");
    }
    close_text_graph(opened);
}

static void members_may_be_of_different_steps_and_a_cancelled_one_leaves(void **state) {
    troupe_model *model = open_text_model(reducing, options_of_text(THREE_DEVICES));
    run_with_options(model, 100, "timeout_in_ms: 5", NULL, *state);
    assert_status(*state, TF_DEADLINE_EXCEEDED, "");
    latch done = LATCH;
    troupe_value in = {"x", float_scalar(3)}, others[] = {{"y1"}, {"y2"}};
    troupe_start(model, &(troupe_step){NULL, &in, 1, others, 2}, latch_done, &done);
    assert_true(run_with_options(model, 6, "", NULL, *state) == 4);
    latch_wait(&done, 1);
    assert_true(take_float(others[0].tensor) == 4 && take_float(others[1].tensor) == 4);
    TF_DeleteTensor(in.tensor);
    troupe_close(model);
}

static void a_run_with_another_graph_key_fails(void **state) {
    troupe_model *model =
        open_text_model("x = Placeholder() dtype=float\n y = CollectiveReduce(x) group_size=1 group_key=1 "
                        "instance_key=5 merge_op='Add' final_op='Id' subdiv_offsets=[0]",
                        NULL);
    TF_Buffer *options = message_of_text(&tensorflow__callable_options__descriptor, "feed: 'x' fetch: 'y'");
    troupe_callable_info info;
    troupe_describe_callable(model, troupe_make_callable(model, options, *state), &info, *state);
    for (int offset = 0; offset < 2; offset++) {
        char *text = tr_format("experimental { collective_graph_key: %lld }",
                               (long long)(info.collective_graph_key ^ (offset << 1)));
        run_with_options(model, 1, text, NULL, *state);
        assert_status(*state, offset ? TF_INTERNAL : TF_OK, offset ? "collective graph key" : "");
        free(text);
    }
    TF_DeleteBuffer(options);
    troupe_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_member_gets_the_reduction),
        cmocka_unit_test(a_gather_is_in_the_order_of_the_devices),
        cmocka_unit_test(a_broadcast_reaches_every_receiver),
        cmocka_unit_test(each_member_gets_its_share_of_a_scatter),
        cmocka_unit_test(a_communicator_ranks_its_members_and_counts_its_instances),
        cmocka_unit_test(a_device_finds_its_group),
        cmocka_unit_test(members_that_disagree_all_fail),
        cmocka_unit_test(steps_that_run_at_once_do_not_mix),
        cmocka_unit_test(a_member_waits_no_longer_than_its_timeout),
        cmocka_unit_test(members_may_be_of_different_steps_and_a_cancelled_one_leaves),
        cmocka_unit_test(a_run_with_another_graph_key_fails),
    };
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
