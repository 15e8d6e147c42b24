/* Where a pipeline's functions run, as a kernel inside them sees it. */
#include "base/memory.h"
#include "mailbox/scheduler.h"
#include "tests/actors/iterator/pipelines.h"
#include "troupe.h"

#include <pthread.h>

enum {
    TAGS = 2,
    THREAD_NAME_SIZE = 16
};

/* What the probes with one tag have seen. */
typedef struct {
    int runs, most_threads;
    bool names_differ, threads_differ;
    char name[THREAD_NAME_SIZE];
    pthread_t thread;
} sighting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sighting sightings[TAGS];

static void probe(void *state, const troupe_invocation *call, TF_Status *status) {
    (void)state, (void)status;
    char name[THREAD_NAME_SIZE];
    pthread_getname_np(pthread_self(), name, sizeof name);
    pthread_mutex_lock(&lock);
    sighting *seen = &sightings[*(const int64_t *)TF_TensorData(call->inputs[0])];
    seen->names_differ |= seen->runs && strcmp(seen->name, name) != 0;
    seen->threads_differ |= seen->runs && !pthread_equal(seen->thread, pthread_self());
    seen->most_threads = (int)tr_max(seen->most_threads, call->threads);
    seen->thread = pthread_self();
    seen->runs++;
    memcpy(seen->name, name, sizeof name);
    pthread_mutex_unlock(&lock);
}

/* A seed would put everything on one thread. */
static int register_probe(void **state) {
    (void)state;
    unsetenv("TROUPE_SEED");
    TF_Status *status = TF_NewStatus();
    troupe_register_op(
        &(troupe_op){.name = "Probe", .inputs = "tag: int64", .stateful = 1, .kernel.run = probe}, status);
    const TF_Code code = TF_GetCode(status);
    TF_DeleteStatus(status);
    return code;
}

#define FUNCTIONS                                                                                            \
    "def Look(x: int64, tag: int64) -> (y: int64) {\n seen = Probe(tag)\n y = Identity(x, ^seen)\n}\n"       \
    "def Open(x: int64, tag: int64) -> (d: variant) {\n seen = Probe(tag)\n t = TensorDataset(x, ^seen) "    \
    "output_shapes=[<>]\n"                                                                                   \
    " d = MapDataset(t, tag) f=&Look" NUMBERS "}\n"

/* Every kind of stage calls a probe with tag 0: 24 times in all. */
#define UPSTREAM                                                                                             \
    FUNCTIONS SIX_NUMBERS "a = MapDataset(r, zero) f=&Look" NUMBERS                                          \
                          "b = ParallelMapDatasetV2(a, zero, three) f=&Look" NUMBERS                         \
                          "c = ParallelInterleaveDatasetV3(b, zero, two, one, two) f=&Open" NUMBERS          \
                          "up = PrefetchDataset(c, two)" NUMBERS

static void run_pipeline(const char *text) {
    memset(sightings, 0, sizeof sightings);
    const text_session opened = open_text_graph(text, NULL);
    expect_run(opened, "", "all", "int64[6] iota");
    close_text_graph(opened);
}

static void expect_sighting(int tag, int runs, const char *thread_name, int threads) {
    assert_int_equal(sightings[tag].runs, runs);
    assert_false(sightings[tag].names_differ);
    assert_string_equal(sightings[tag].name, thread_name);
    assert_int_equal(sightings[tag].most_threads, threads);
}

static void upstream_functions_run_on_the_pool_under_its_cap(void **state) {
    (void)state;
    run_pipeline(UPSTREAM
                 "pool = ThreadPoolHandle() num_threads=3 display_name='loader' max_intra_op_parallelism=1\n"
                 "pooled = ThreadPoolDataset(up, pool)" NUMBERS
                 "d = MapDataset(pooled, one) f=&Look" NUMBERS GATHER);
    expect_sighting(0, 24, "loader", 1);
    /* Downstream is the caller's thread, with every core. */
    assert_false(sightings[1].threads_differ);
    assert_true(pthread_equal(sightings[1].thread, pthread_self()));
    assert_int_equal(sightings[1].most_threads, tr_core_count());
}

static void a_negative_cap_is_none(void **state) {
    (void)state;
    run_pipeline(UPSTREAM "pool = ExperimentalThreadPoolHandle() num_threads=1 display_name='free' "
                          "max_intra_op_parallelism=-1\n"
                          "d = ExperimentalThreadPoolDataset(up, pool)" NUMBERS GATHER);
    expect_sighting(0, 24, "free", tr_core_count());
    assert_false(sightings[0].threads_differ);
}

static void the_nearest_pool_wins(void **state) {
    (void)state;
    run_pipeline(UPSTREAM "inner = ThreadPoolHandle() num_threads=1 display_name='inner'\n"
                          "outer = ThreadPoolHandle() num_threads=1 display_name='outer'\n"
                          "first = ThreadPoolDataset(up, inner)" NUMBERS
                          "m = MapDataset(first, one) f=&Look" NUMBERS
                          "d = ThreadPoolDataset(m, outer)" NUMBERS GATHER);
    expect_sighting(0, 24, "inner", 1);
    expect_sighting(1, 6, "outer", 1);
}

static void handles_with_one_shared_name_share_their_threads(void **state) {
    (void)state;
    run_pipeline(UPSTREAM "p = ThreadPoolHandle() num_threads=1 display_name='both' shared_name='pool'\n"
                          "q = ThreadPoolHandle() num_threads=1 display_name='both' shared_name='pool'\n"
                          "first = ThreadPoolDataset(up, p)" NUMBERS
                          "m = MapDataset(first, zero) f=&Look" NUMBERS
                          "d = ThreadPoolDataset(m, q)" NUMBERS GATHER);
    expect_sighting(0, 30, "both", 1);
    assert_false(sightings[0].threads_differ);
}

static void a_dataset_has_its_pool_after_the_resource_has_gone(void **state) {
    (void)state;
    run_pipeline(UPSTREAM "pool = ThreadPoolHandle() num_threads=2 display_name='kept'\n"
                          "pooled = ThreadPoolDataset(up, pool)" NUMBERS
                          "gone = DestroyResourceOp(pool, ^pooled)\n"
                          "d = Identity(pooled, ^gone)\n" GATHER);
    expect_sighting(0, 24, "kept", 1);
}

static void a_private_pool_and_a_cap_combine(void **state) {
    (void)state;
    run_pipeline(UPSTREAM "capped = MaxIntraOpParallelismDataset(up, one)" NUMBERS
                          "d = PrivateThreadPoolDataset(capped, two)" NUMBERS GATHER);
    expect_sighting(0, 24, "troupe-data", 1);
}

/* The options ask for a pool of two threads, and a cap of one. */
static void threading_options_hold_for_the_whole_pipeline(void **state) {
    (void)state;
    run_pipeline(UPSTREAM "o = OptionsDataset(up) serialized_options='\\x2a\\x04\\x08\\x01\\x10\\x02'" NUMBERS
                          "d = MapDataset(o, zero) f=&Look" NUMBERS GATHER);
    expect_sighting(0, 30, "troupe-data", 1);
}

static void a_pooled_dataset_cannot_be_serialised(void **state) {
    (void)state;
    const text_session opened =
        open_text_graph(SIX_NUMBERS "pool = ThreadPoolHandle() num_threads=1 display_name='pool'\n"
                                    "d = ThreadPoolDataset(r, pool)" NUMBERS "bytes = DatasetToGraphV2(d)\n",
                        NULL);
    expect_failure(opened, "", "^bytes", TF_UNIMPLEMENTED, "DatasetToGraphV2");
    close_text_graph(opened);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(upstream_functions_run_on_the_pool_under_its_cap),
        cmocka_unit_test(a_negative_cap_is_none),
        cmocka_unit_test(the_nearest_pool_wins),
        cmocka_unit_test(handles_with_one_shared_name_share_their_threads),
        cmocka_unit_test(a_dataset_has_its_pool_after_the_resource_has_gone),
        cmocka_unit_test(a_private_pool_and_a_cap_combine),
        cmocka_unit_test(threading_options_hold_for_the_whole_pipeline),
        cmocka_unit_test(a_pooled_dataset_cannot_be_serialised),
    };
    return cmocka_run_group_tests(tests, register_probe, NULL);
}
