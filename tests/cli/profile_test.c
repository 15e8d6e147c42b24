/* How a profile shares out time, given records with made-up clocks. */
#include "cli/profile/profile.h"
#include "tests/support/check.h"

static void add_step(tr_profile *profile, const tr_seen_node *nodes, int count) {
    tr_observation *seen = tr_observation_new((tr_interest){.timing = true});
    for (int i = 0; i < count; i++) tr_vec_push(&seen->nodes, nodes[i]);
    tr_profile_add(profile, seen);
    tr_observation_free(seen);
}

static void expect_op(const tr_profile *profile, const char *op, int ns, int runs, int node_count) {
    const tr_profile_row *row = tr_table_find(&profile->ops, op);
    assert_non_null(row);
    assert_int_equal(row->ns, ns);
    assert_int_equal(row->runs, runs);
    assert_int_equal(row->node_count, node_count);
}

static void no_moment_of_a_device_counts_twice(void **state) {
    (void)state;
    const tr_seen_node nodes[] = {
        {"f/a", "Abs", "cpu0", 10, 30},           {"f/a", "Abs", "cpu0", 40, 45},
        {"call", "Call", "cpu0", 10, 50},         {"wait", "Dequeue", "cpu0", 60, 80},
        {"meanwhile", "Neg", "cpu0", 70, 100},    {"beside", "Neg", "cpu1", 0, 100},
        {"never_runs", "Const", "cpu0", 110, 111}};
    tr_profile profile = {0};
    add_step(&profile, nodes, TR_COUNT(nodes));
    expect_op(&profile, "Abs", 25, 2, 1);
    expect_op(&profile, "Call", 15, 1, 1);
    expect_op(&profile, "Dequeue", 10, 1, 1);
    expect_op(&profile, "Neg", 130, 2, 2);
    assert_int_equal(profile.ops.count, 4);
    assert_int_equal(profile.busy_ns, 180);
    tr_profile_free(&profile);
}

static void recording_other_nodes_is_no_part_of_a_wait(void **state) {
    (void)state;
    const tr_seen_node nodes[] = {{"wait", "Dequeue", "cpu0", 0, 2000, .recording = {2000, 2500}},
                                  {"a", "Abs", "cpu0", 100, 200, .recording = {200, 1700}},
                                  {"b", "Abs", "cpu0", 1800, 1900, .recording = {1900, 1950}}};
    tr_profile profile = {0};
    add_step(&profile, nodes, TR_COUNT(nodes));
    expect_op(&profile, "Dequeue", 100 + 100 + 50, 1, 1);
    expect_op(&profile, "Abs", 200, 2, 2);
    assert_int_equal(profile.busy_ns, 450);
    tr_profile_free(&profile);
}

static void a_fused_node_is_known_by_its_members_ops_and_steps_add_up(void **state) {
    (void)state;
    tr_seen_member members[] = {{"a", "Mul"}, {"b", "AddV2"}, {"c", "Mul"}};
    const tr_seen_node fused = {"c", "_Chain", "cpu0", 5, 12, .member_count = TR_COUNT(members), members};
    tr_profile profile = {0};
    add_step(&profile, &fused, 1);
    add_step(&profile, &fused, 1);
    add_step(&profile, NULL, 0);
    expect_op(&profile, "Mul+AddV2", 14, 2, 1);
    assert_int_equal(profile.steps, 3);
    tr_profile_free(&profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_moment_of_a_device_counts_twice),
        cmocka_unit_test(recording_other_nodes_is_no_part_of_a_wait),
        cmocka_unit_test(a_fused_node_is_known_by_its_members_ops_and_steps_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
