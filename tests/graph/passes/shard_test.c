/* Sharded graphs give the answers of whole ones, with the crossings that they should. */
#include "api/tf/session.h"
#include "base/tuning.h"
#include "graph/passes/variables.h"
#include "graph/plan/splitting.h"
#include "proto/checkpoint.h"
#include "tests/support/scratch.h"
#include "tests/support/test_cluster.h"
#include "tests/support/text_model.h"

#include <math.h>

/* A variable, its value `name`, and "set_name", which fills it with the same numbers each time. */
#define WEIGHT(name, rank, sizes, shape)                                                                     \
    "v" name " = VarHandleOp() dtype=float shape=<" shape "> shared_name='" name "'\n"                       \
    "s" name " = int32[" rank "] " sizes "\n"                                                                \
    "r" name " = StatelessRandomNormal(s" name ", seed) dtype=float\n"                                       \
    "t" name " = Mul(r" name ", small)\n"                                                                    \
    "set_" name " = AssignVariableOp(v" name ", t" name ")\n" name " = ReadVariableOp(v" name                \
    ") dtype=float\n"
#define START "seed = int32[2] 1 2\n small = float[] 0.1\n ids = Placeholder() dtype=int32 shape=<?>\n"

/* Six heads of 8 columns, over a table. */
static const char transformer[] = START WEIGHT("table", "2", "50 48", "50,48") WEIGHT(
    "q", "2", "48 48", "48,48") WEIGHT("bias", "1", "48", "48") WEIGHT("up", "2", "48 96", "48,96")
    WEIGHT("down", "2", "96 48",
           "96,48") "x = ResourceGather(vtable, ids) dtype=float\n"
                    "m = MatMul(x, q)\n b = BiasAdd(m, bias)\n"
                    "sizes = Shape(b)\n zero = int32[] 0\n rows = GatherV2(sizes, zero, zero)\n"
                    "six = int32[] 6\n eight = int32[] 8\n by_heads = Pack(rows, six, eight)\n"
                    "heads = Reshape(b, by_heads)\n order = int32[3] 1 0 2\n h = Transpose(heads, order)\n"
                    "scores = BatchMatMulV2(h, h) adj_y=true\n p = Softmax(scores)\n"
                    "mixed = Einsum(p, h) equation='hij,hjd->ihd'\n flat = int32[2] -1 48\n joined = "
                    "Reshape(mixed, flat)\n"
                    "sum = AddV2(joined, x)\n wide = MatMul(sum, up)\n bent = Tanh(wide)\n narrow = "
                    "MatMul(bent, down)\n"
                    "y = MatMul(narrow, table) transpose_b=true\n"
                    "set = NoOp(^set_table, ^set_q, ^set_bias, ^set_up, ^set_down)";

static const char convolutions[] = START WEIGHT("image", "4", "1 5 5 4", "1,5,5,4")
    WEIGHT("filter", "4", "3 3 4 48", "3,3,4,48") WEIGHT("each", "4", "5 5 48 1", "5,5,48,1")
        WEIGHT("last", "2", "48 24",
               "48,24") "gain = Cast(ids) DstT=float\n axis = int32[] 0\n total = Sum(gain, axis)\n x = "
                        "Mul(image, total)\n"
                        "c = Conv2D(x, filter) strides=[1,1,1,1] padding='SAME'\n r = Relu(c)\n"
                        "d = DepthwiseConv2dNative(r, each) strides=[1,1,1,1] padding='SAME'\n"
                        "p = MaxPool(d) ksize=[1,2,2,1] strides=[1,2,2,1] padding='VALID'\n"
                        "space = int32[2] 1 2\n mean = Mean(p, space)\n y = MatMul(mean, last)\n"
                        "set = NoOp(^set_image, ^set_filter, ^set_each, ^set_last)";

static text_session open_sharded(const char *text, int workers) {
    text_session opened = {TF_NewGraph()};
    import_text_graph(opened.graph, text);
    char *config = tr_format("device_count { key: 'CPU' value: %d }", workers);
    TF_SessionOptions *options = options_of_text(config);
    tr_split_wish *wish = tr_split_wish_new();
    wish->by_layers = true;
    tr_vec_push(&wish->outputs, tr_strdup("y"));
    options->split = wish;
    assert_ok(tr_api_session_new(opened.graph, options, &opened.session));
    tr_object_release(wish);
    TF_DeleteSessionOptions(options);
    free(config);
    return opened;
}

static void expect_same(text_session sharded, text_session whole, const char *fetch, TF_Status *status) {
    TF_Tensor *got = NULL, *want = NULL;
    run_text(sharded, "ids = int32[5] 49 0 17 25 17", fetch, &got, status);
    assert_status(status, TF_OK, "");
    run_text(whole, "ids = int32[5] 49 0 17 25 17", fetch, &want, status);
    assert_int_equal(TF_TensorByteSize(got), TF_TensorByteSize(want));
    const float *x = TF_TensorData(got), *y = TF_TensorData(want);
    for (int64_t i = 0; i < TF_TensorElementCount(want); i++)
        assert_true(fabsf(x[i] - y[i]) <= 1e-4F * (1 + fabsf(y[i])));
    TF_DeleteTensor(got);
    TF_DeleteTensor(want);
}

static void any_tensor_is_the_same_on_any_count_of_workers(void **state) {
    const struct {
        const char *text, *fetches[4];
    } graphs[] = {{transformer, {"y", "p", "table", "narrow"}}, {convolutions, {"y", "d", "each", "mean"}}};
    for (size_t i = 0; i < TR_COUNT(graphs); i++) {
        const text_session whole = open_text_graph(graphs[i].text, NULL);
        expect_run(whole, "", "^set", "");
        for (int workers = 2; workers <= 5; workers++) {
            const text_session sharded = open_sharded(graphs[i].text, workers);
            expect_run(sharded, "", "^set", "");
            for (size_t at = 0; at < TR_COUNT(graphs[i].fetches); at++)
                expect_same(sharded, whole, graphs[i].fetches[at], *state);
            close_text_graph(sharded);
        }
        close_text_graph(whole);
    }
}

static void an_index_outside_the_table_fails(void **state) {
    (void)state;
    const text_session sharded = open_sharded(transformer, 2);
    expect_run(sharded, "", "^set", "");
    expect_failure(sharded, "ids = int32[1] 50", "y", TF_INVALID_ARGUMENT, "50 is not in [0, 50)");
    close_text_graph(sharded);
}

static void attention_and_paired_products_cross_nothing_between_them(void **state) {
    (void)state;
    TF_Graph *built = TF_NewGraph();
    import_text_graph(built, transformer);
    tr_graph *graph = tr_api_graph_snapshot(built);
    tr_device_set *devices = NULL;
    assert_ok(tr_device_set_new((const char *[]){"/job:w/replica:0/task:0/device:CPU:0",
                                                 "/job:w/replica:0/task:1/device:CPU:0",
                                                 "/job:home/replica:0/task:0/device:CPU:0"},
                                3, &devices));
    tr_split_wish *wish = tr_split_wish_new();
    wish->by_layers = true;
    tr_vec_push(&wish->outputs, tr_strdup("y"));
    tr_survey survey;
    assert_ok(
        tr_plan_survey(graph, &(tr_pass_options){.devices = devices, .remote_count = 2}, wish, &survey));
    double weights[2] = {0};
    for (int id = 0; id < survey.count; id++) {
        const tr_node *node = tr_survey_node(&survey, id);
        if (tr_is_variable(node)) weights[survey.nodes[id].device] += survey.nodes[id].weights;
        for (int i = 0; i < node->input_count; i++) {
            const tr_node *source = node->inputs[i].node;
            if (tr_const_value(source) || source->placed == node->placed) continue;
            if (!strstr("ids x narrow y sum wide", source->name) && !strchr(source->name, '/'))
                fail_msg("'%s' crosses", source->name);
        }
    }
    assert_true(weights[0] > 0 && fabs(weights[0] - weights[1]) < weights[0] / 50);
    tr_survey_free(&survey);
    tr_object_release(wish);
    tr_object_release(devices);
    tr_graph_release(graph);
    TF_DeleteGraph(built);
}

/* ---- A table that is more than a worker's share, and more than is read at once ---- */

enum {
    COLUMNS = 1024,
    ROWS = 5 * TR_RESTORED_BYTES_AT_ONCE / 4 / COLUMNS / sizeof(float)
};

static troupe_model *restore_table(const test_cluster *cluster, const char *prefix, TF_Status *status) {
    char *text = tr_format("v = VarHandleOp() dtype=float shape=<%d,%d> shared_name='v'\n"
                           "prefix = string[] '%s'\n names = string[1] 'v'\n slices = string[1] ''\n"
                           "saved = RestoreV2(prefix, names, slices) dtypes=[float]\n"
                           "restore = AssignVariableOp(v, saved)\n ids = Placeholder() dtype=int32\n"
                           "rows = ResourceGather(v, ids) dtype=float\n one = int32[] 1\n y = Max(rows, one)",
                           ROWS, COLUMNS, prefix);
    tr_text bytes = {0};
    graph_def_of_text(text, &bytes);
    char *addresses =
        tr_format("%s,%s,%s", cluster->addresses[0], cluster->addresses[1], cluster->addresses[2]);
    const troupe_options options = {.cluster = addresses, .init = (const char *[]){"restore", NULL}};
    troupe_model *model = troupe_load(scratch_file("table.pb", tr_text_bytes(&bytes)), &options, status);
    tr_text_free(&bytes);
    free(addresses);
    free(text);
    return model;
}

static void a_large_table_streams_to_its_workers(void **state) {
    tr_tensor *table = NULL;
    assert_ok(tr_tensor_zeros(TR_FLOAT, &TR_SHAPE(ROWS, COLUMNS), &table));
    for (int row = 0; row < ROWS; row++) ((float *)table->data)[row * COLUMNS + row % COLUMNS] = (float)row;
    const char *prefix = scratch_path("table");
    assert_ok(tr_checkpoint_write(prefix, &(tr_saved_tensor){tr_bytes_of("v"), {0}, table}, 1));
    tr_tensor_release(table);
    test_cluster cluster = start_test_cluster();
    troupe_model *model = restore_table(&cluster, prefix, *state);
    assert_status(*state, TF_OK, "");
    expect_run(session_of(model), "ids = int32[5] 5119 1 2560 1700 4096", "y",
               "float[5] 5119 1 2560 1700 4096");
    TF_Buffer *options =
        message_of_text(&tensorflow__run_options__descriptor, "output_partition_graphs: true");
    TF_Buffer *graphs = TF_NewBuffer();
    troupe_run(model, &(troupe_step){.targets = (const char *[]){"restore"}, 1, 0, options, graphs}, *state);
    assert_non_null(memmem(graphs->data, graphs->length, "_RestoreRows", strlen("_RestoreRows")));
    TF_DeleteBuffer(options);
    TF_DeleteBuffer(graphs);
    troupe_close(model);

    FILE *data = fopen(scratch_path("table.data-00000-of-00001"), "r+b");
    assert_true(fputc(1, data) == 1 && fclose(data) == 0);
    assert_null(restore_table(&cluster, prefix, *state));
    assert_status(*state, TF_DATA_LOSS, "checksum");
    stop_test_cluster(&cluster);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_tensor_is_the_same_on_any_count_of_workers),
        cmocka_unit_test(an_index_outside_the_table_fails),
        cmocka_unit_test(attention_and_paired_products_cross_nothing_between_them),
        cmocka_unit_test(a_large_table_streams_to_its_workers),
    };
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
