#include "proto/saved_model.h"

#include "tests/support/scratch.h"

#define MODEL TEST_DATA "/files/model"

static tr_model_files files;

static int forget_files(void **state) {
    (void)state;
    tr_model_files_free(&files);
    return 0;
}

static tr_status *read_tagged(const char *path, const char *const *tags, int count) {
    tr_model_files_free(&files);
    return tr_model_read(path, tags, count, &files);
}

static tr_status *read_model(const char *path) {
    return read_tagged(path, NULL, -1);
}

static void reads_what_tensorflow_exports(void **state) {
    (void)state;
    assert_ok(read_model("file://" MODEL));
    assert_string_equal(files.checkpoint, MODEL "/variables/variables");
    assert_ok(read_model(MODEL "/saved_model.pb"));
    assert_string_equal(files.checkpoint, MODEL "/variables/variables");
    assert_string_equal(files.checkpoint_tensor, "saver_filename:0");
    assert_non_null(files.restore_op);
    assert_non_null(files.init_op);
    assert_string_equal(files.assets[0].path, MODEL "/assets/colours.txt");
    assert_int_equal(files.signature_count, 2);
    assert_string_equal(files.signatures[1].key, "serving_default");
    assert_true(tr_shape_equal(&files.signatures[1].inputs.items[0].shape, &TR_SHAPE(TR_UNKNOWN_SIZE, 2)));
}

static void reads_the_older_conventions(void **state) {
    (void)state;
    scratch_text("old/saved_model.pbtxt",
                 "meta_graphs { saver_def { restore_op_name: 'restore' }"
                 " collection_def { key: 'legacy_init_op' value { node_list { value: 'tables:0' } } }"
                 " collection_def { key: 'saved_model_assets' value { any_list { value {"
                 "   [type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: 'c:0' } filename: "
                 "'v.txt' } } } } }"
                 " signature_def { key: 's' value { inputs { key: 'x' value { dtype: DT_FLOAT coo_sparse { "
                 "values_tensor_name: 'v:0' } } } } } }");
    assert_ok(read_model(scratch_path("old")));
    assert_string_equal(files.init_op, "tables");
    assert_null(files.restore_op);
    assert_string_equal(files.assets[0].tensor, "c:0");
    assert_string_equal(files.signatures[0].inputs.items[2].name, "x.values");
    assert_string_equal(files.signatures[0].inputs.items[2].tensor, "v:0");
}

static const Tensorflow__GraphDef *graph(void) {
    const Tensorflow__GraphDef *def;
    assert_ok(tr_message_unpack(&tensorflow__graph_def__descriptor, files.graph, &files.arena, &def));
    return def;
}

static void a_graph_may_come_in_parts(void **state) {
    (void)state;
    /* One MetaGraphDef, with a graph_def for the node "a" and another for "b". */
    assert_ok(read_model(scratch_file("parts/saved_model.pb", BYTES("\x08\x01\x12\x0e"
                                                                    "\x12\x05\x0a\x03\x0a\x01"
                                                                    "a"
                                                                    "\x12\x05\x0a\x03\x0a\x01"
                                                                    "b"))));
    assert_int_equal(graph()->n_node, 2);
    assert_string_equal(graph()->node[1]->name, "b");
}

static void tags_pick_a_graph(void **state) {
    (void)state;
    const char *path =
        scratch_text("two/saved_model.pbtxt",
                     "meta_graphs { meta_info_def { tags: ['serve', 'gpu'] } graph_def { version: 1 } }"
                     "meta_graphs { meta_info_def { tags: 'serve' } graph_def { version: 2 } }");
    assert_ok(read_model(path));
    assert_int_equal(graph()->version, 2);
    assert_ok(read_tagged(path, (const char *[]){"gpu", "serve"}, 2));
    assert_int_equal(graph()->version, 1);
    assert_fails(read_tagged(path, (const char *[]){"gpu"}, 1), TR_NOT_FOUND,
                 "{gpu}; it has {serve,gpu}, {serve}");
}

static void the_highest_version_is_read(void **state) {
    (void)state;
    scratch_text("served/9/saved_model.pbtxt", "meta_graphs { graph_def { version: 9 } }");
    scratch_text("served/010/saved_model.pbtxt", "meta_graphs { graph_def { version: 10 } }");
    scratch_text("served/11/unfinished", "");
    assert_ok(read_model(scratch_path("served")));
    assert_int_equal(graph()->version, 10);
}

static void graphs_may_be_misnamed(void **state) {
    (void)state;
    assert_ok(read_model(scratch_text("text.pb", "node { name: 'a' op: 'NoOp' }")));
    assert_string_equal(graph()->node[0]->name, "a");
    assert_ok(read_model(scratch_file("frozen/saved_model.pb", BYTES("\x0a\x06\x0a\x01x\x12\x01Y"))));
    assert_string_equal(graph()->node[0]->op, "Y");
    assert_null(files.meta);
}

static void other_files_get_advice(void **state) {
    (void)state;
    assert_fails(read_model(scratch_text("a/model.keras", "PK")), TR_INVALID_ARGUMENT, "model.export");
    assert_fails(read_model(scratch_text("a/model.tflite", "")), TR_INVALID_ARGUMENT, "SavedModel");
    assert_fails(read_model(scratch_text("a/empty.pb", "")), TR_DATA_LOSS, "neither");
    assert_fails(read_model(scratch_path("a")), TR_NOT_FOUND, "empty.pb");
    assert_fails(read_model(scratch_path("absent")), TR_NOT_FOUND, "absent");
    scratch_file("cut/saved_model.pb", (tr_bytes){contents_of(MODEL "/saved_model.pb").data, 1000});
    assert_fails(read_model(scratch_path("cut")), TR_DATA_LOSS, "cut short");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_tensorflow_exports),
        cmocka_unit_test(reads_the_older_conventions),
        cmocka_unit_test(tags_pick_a_graph),
        cmocka_unit_test(a_graph_may_come_in_parts),
        cmocka_unit_test(the_highest_version_is_read),
        cmocka_unit_test(graphs_may_be_misnamed),
        cmocka_unit_test(other_files_get_advice),
    };
    return cmocka_run_group_tests(tests, NULL, forget_files);
}
