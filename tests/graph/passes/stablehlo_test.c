/* Modules that JAX exported give its answers, and fuse as TensorFlow's layers do. */
#include "base/memory.h"
#include "tests/support/planned_ops.h"
#include "tests/support/scratch.h"
#include "tests/support/text_graph.h"

#define FOLDER TEST_DATA "/stablehlo/"

typedef struct {
    const char *name, *attrs, *feeds, *want;
} program;

static int count_of(const char *text, char letter) {
    int count = 0;
    for (; *text; text++) count += *text == letter;
    return count;
}

static tr_bytes module_named(const char *name) {
    return contents_of(tr_arena_format(scratch_arena(), FOLDER "%s.bc", name));
}

/* The module is node `y`, and its inputs are x0, x1 and so on. */
static const char *graph_of(tr_bytes module, const char *attrs, const char *feeds) {
    tr_text text = {0}, inputs = {0};
    tr_text_printf(&text, "def Twice(a: float) -> (c: float) {\n c = AddV2(a, a)\n}\n");
    for (int i = 0; (feeds = strchr(feeds, '=')); i++) {
        feeds += 2;
        tr_text_printf(&text, "x%d = Placeholder() dtype=%.*s\n", i, (int)strcspn(feeds, "["), feeds);
        tr_text_printf(&inputs, "%sx%d", i ? ", " : "", i);
    }
    tr_text_printf(&text, "y = XlaCallModule(%s) version=9 Sout=[] %s module='", inputs.data, attrs);
    for (size_t i = 0; i < module.size; i++) tr_text_printf(&text, "\\x%02x", (unsigned char)module.data[i]);
    const char *graph = tr_arena_format(scratch_arena(), "%s'\n", text.data);
    tr_text_free(&text);
    tr_text_free(&inputs);
    return graph;
}

static bool next_program(char **rest, program *out) {
    if (!*rest) *rest = tr_arena_strdup(scratch_arena(), contents_of(FOLDER "programs.txt").data);
    const char **lines[] = {&out->name, &out->attrs, &out->feeds, &out->want};
    if (!**rest) return false;
    for (size_t i = 0; i < TR_COUNT(lines); i++) *lines[i] = strsep(rest, "\n");
    return true;
}

static program program_named(const char *name) {
    program found = {0};
    for (char *rest = NULL; next_program(&rest, &found);)
        if (tr_streq(found.name, name)) break;
    assert_string_equal(found.name, name);
    return found;
}

static void each_program_gives_the_answers_of_jax(void **state) {
    (void)state;
    program each;
    for (char *rest = NULL; next_program(&rest, &each);) {
        print_message("%s\n", each.name);
        const text_session opened =
            open_text_graph(graph_of(module_named(each.name), each.attrs, each.feeds), NULL);
        tr_text fetches = {0};
        for (int i = 0; i <= count_of(each.want, ';'); i++)
            tr_text_printf(&fetches, "%sy:%d", i ? ", " : "", i);
        expect_run(opened, each.feeds, fetches.data, each.want);
        tr_text_free(&fetches);
        close_text_graph(opened);
    }
}

static void expect_refusal(tr_bytes module, const char *attrs, const char *feeds, TF_Code code,
                           const char *words) {
    const text_session opened = open_text_graph(graph_of(module, attrs, feeds), NULL);
    expect_failure(opened, feeds, "y", code, words);
    close_text_graph(opened);
}

#define SCALAR "Tin=[float] Tout=[float]"

static void what_cannot_run_is_named(void **state) {
    (void)state;
    const char *feed = "x0 = float[] 1";
    const tr_bytes images = module_named("images");
    expect_refusal(module_named("lacking"), SCALAR, feed, TF_UNIMPLEMENTED,
                   "stablehlo.replica_id, stablehlo.custom_call @my_kernel");
    expect_refusal(module_named("endless"), SCALAR, feed, TF_INVALID_ARGUMENT, "nested more than");
    expect_refusal(images, SCALAR " platforms=['TPU']", feed, TF_NOT_FOUND, "exported for TPU");
    expect_refusal((tr_bytes){images.data, images.size / 2}, SCALAR, feed, TF_INVALID_ARGUMENT, "cut short");
    expect_refusal(tr_bytes_of("module {}"), SCALAR, feed, TF_INVALID_ARGUMENT, "not MLIR bytecode");
    expect_refusal(images, "Tin=[int32] Tout=[float]", "x0 = int32[] 1", TF_INVALID_ARGUMENT,
                   "declared as float32");
}

static void inputs_must_have_the_exported_shapes(void **state) {
    (void)state;
    expect_refusal(module_named("images"), SCALAR, "x0 = float[1,4,5,2] 1", TF_INVALID_ARGUMENT, "[?,4,4,2]");
    expect_refusal(module_named("attention"), SCALAR, "x0 = float[0,3,4]", TF_INVALID_ARGUMENT, "'b' = 0");
}

/* Without the check of the batch size, only the layers are left. */
static void expect_layers(const char *name, const char *want) {
    const program each = program_named(name);
    const char *attrs =
        tr_arena_format(scratch_arena(), "%s disabled_checks=['shape_assertions']", each.attrs);
    assert_string_equal(planned_ops(graph_of(module_named(name), attrs, each.feeds), "x0"), want);
}

static void layers_fuse(void **state) {
    (void)state;
    expect_layers("images", "EnsureShape _Layer MaxPool _Layer Reshape _Layer Softmax");
    expect_layers("activations", "EnsureShape Elu LeakyRelu Selu Cumsum Softplus Sigmoid LogSoftmax");
    expect_layers("attention", "EnsureShape _Layer _Attention _Layer");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_program_gives_the_answers_of_jax),
        cmocka_unit_test(what_cannot_run_is_named),
        cmocka_unit_test(inputs_must_have_the_exported_shapes),
        cmocka_unit_test(layers_fuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
