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
        cmocka_unit_test(a_member_waits_no_longer_than_its_timeout),
        cmocka_unit_test(members_may_be_of_different_steps_and_a_cancelled_one_leaves),
        cmocka_unit_test(a_run_with_another_graph_key_fails),
    };
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
