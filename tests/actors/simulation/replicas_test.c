/* The model actor on a simulated cluster, whose workers are restarted and whose links fail. */
#include "tests/actors/simulation/stage.h"
#include "tests/support/layered_model.h"
#include "tests/support/sample_model.h"
#include "tests/support/text_model.h"

enum {
    SEEDS = 12,
    ROUNDS = 6
};

static troupe_model *load_on(const stage *cluster, int replicas, TF_Status *status) {
    char *addresses = list_addresses(&cluster->cluster);
    troupe_model *model =
        troupe_load(SAMPLE_MODEL, &(troupe_options){.cluster = addresses, .replicas = replicas}, status);
    free(addresses);
    return model;
}

static void restart_one(stage *cluster) {
    tr_ctx *ctx = tr_enter(cluster->scheduler);
    restart_a_worker(cluster, ctx);
    tr_leave(ctx);
}

static void expect_whole(stage *cluster, troupe_model *model, TF_Status *status) {
    calm_down(cluster);
    troupe_health health;
    troupe_get_health(model, &health, status);
    assert_int_equal(health.ready_replicas, health.replicas);
    for (int i = 0; i < health.replicas; i++) assert_int_equal(try_sample_model(model, status), TF_OK);
}

static void no_step_fails_for_one_replica(void **state) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        uint64_t dice = seed;
        stage cluster = open_stage(seed, &dice);
        troupe_model *model = load_on(&cluster, TEST_WORKERS, *state);
        for (int round = 0; round < ROUNDS; round++) {
            restart_one(&cluster);
            for (int i = 0; i < TEST_WORKERS; i++) assert_int_equal(try_sample_model(model, *state), TF_OK);
            expect_whole(&cluster, model, *state);
        }
        troupe_close(model);
        close_stage(&cluster);
    }
}

static void troubles_give_no_wrong_answer_and_pass(void **state) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        uint64_t dice = seed;
        stage cluster = open_stage(seed, &dice);
        troupe_model *model = load_on(&cluster, seed % 2 ? 1 : TEST_WORKERS, *state);
        stir_up(&cluster);
        for (int round = 0; round < 4 * ROUNDS; round++) {
            if (!roll(&dice, 4)) restart_one(&cluster);
            if (try_sample_model(model, *state)) assert_int_equal(TF_GetCode(*state), TF_UNAVAILABLE);
        }
        if (seed % 3) expect_whole(&cluster, model, *state); /* the others are closed in their troubles */
        troupe_close(model);
        close_stage(&cluster);
    }
}

static void sharded_layers_give_no_wrong_answer_and_recover(void **state) {
    const char *path = write_layered_model();
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        uint64_t dice = seed;
        stage cluster = open_stage(seed, &dice);
        char *addresses = list_addresses(&cluster.cluster);
        troupe_model *model =
            load_layered_model(path, (troupe_options){.cluster = addresses, .split = "layers"}, *state);
        assert_status(*state, TF_OK, "");
        stir_up(&cluster);
        for (int round = 0; round < 2 * ROUNDS; round++) {
            if (!roll(&dice, 4)) restart_one(&cluster);
            if (try_layered_model(model, round, 1 + roll(&dice, 5), *state))
                assert_int_equal(TF_GetCode(*state), TF_UNAVAILABLE);
        }
        calm_down(&cluster);
        assert_int_equal(try_layered_model(model, 0, 3, *state), TF_OK);
        troupe_close(model);
        free(addresses);
        close_stage(&cluster);
    }
}

static void workers_must_go_evenly_into_replicas(void **state) {
    uint64_t dice = 1;
    stage cluster = open_stage(1, &dice);
    assert_null(load_on(&cluster, 2, *state));
    assert_status(*state, TF_INVALID_ARGUMENT, "3 workers of /job:worker");
    close_stage(&cluster);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_step_fails_for_one_replica),
                                       cmocka_unit_test(troubles_give_no_wrong_answer_and_pass),
                                       cmocka_unit_test(sharded_layers_give_no_wrong_answer_and_recover),
                                       cmocka_unit_test(workers_must_go_evenly_into_replicas)};
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
