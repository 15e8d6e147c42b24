/* Messages in binary and in text, and the tensors in them. */
#include "base/memory.h"
#include "proto/schema/config.pb-c.h"
#include "proto/tensor_proto.h"
#include "proto/text_format.h"
#include "proto/wire.h"
#include "tests/support/scratch.h"

#include <math.h>

static const ProtobufCMessageDescriptor *const graph_type = &tensorflow__graph_def__descriptor,
                                               *const attr_type = &tensorflow__attr_value__descriptor;

static void *parse(const ProtobufCMessageDescriptor *type, const char *text) {
    void *message = NULL;
    assert_ok(tr_text_format_unpack(type, tr_bytes_of(text), scratch_arena(), &message));
    return message;
}

static tr_status *unpack(const ProtobufCMessageDescriptor *type, tr_bytes bytes) {
    void *message;
    return tr_message_unpack(type, bytes, scratch_arena(), &message);
}

/* As a program does that concatenates messages. */
static void *joined(const ProtobufCMessageDescriptor *type, const char *const *texts) {
    tr_text bytes = {0};
    void *message = NULL;
    for (; *texts; texts++) assert_ok(tr_message_pack(parse(type, *texts), &bytes));
    assert_ok(tr_message_unpack(type, tr_text_bytes(&bytes), scratch_arena(), &message));
    tr_text_free(&bytes);
    return message;
}

static void parts_of_a_submessage_merge(void **state) {
    (void)state;
    const Tensorflow__ConfigProto *config =
        joined(&tensorflow__config_proto__descriptor,
               (const char *[]){"graph_options { build_cost_model: 5 optimizer_options { opt_level: L0 } }",
                                "graph_options { optimizer_options { do_function_inlining: true } }", NULL});
    assert_int_equal(config->graph_options->build_cost_model, 5);
    assert_int_equal(config->graph_options->optimizer_options->opt_level, -1);
    assert_true(config->graph_options->optimizer_options->do_function_inlining);

    const Tensorflow__AttrValue *attr =
        joined(attr_type, (const char *[]){"list { i: 1 }", "i: 9", "list { i: 2 }", "list { i: 3 }", NULL});
    assert_int_equal(attr->list->n_i, 2);
    assert_int_equal(attr->list->i[0], 2);
    attr = joined(attr_type, (const char *[]){"list { i: 1 }", "list { i: 2 }", "i: 9", NULL});
    assert_int_equal(attr->value_case, TENSORFLOW__ATTR_VALUE__VALUE_I);
}

static void bad_bytes_are_placed(void **state) {
    (void)state;
    assert_fails(unpack(graph_type, BYTES("\x0a\x03\x0a\x05x")), TR_INVALID_ARGUMENT,
                 "NodeDef is cut short or malformed at byte 2");
    assert_fails(unpack(graph_type, BYTES("\x08\x01")), TR_INVALID_ARGUMENT,
                 "GraphDef.node has the wrong wire type");
    assert_fails(unpack(graph_type, BYTES("\x0a\x04\x0a\x02x\0")), TR_INVALID_ARGUMENT,
                 "NodeDef.name holds a NUL");
    assert_fails(unpack(attr_type, BYTES("\x0a\x03\x22\x01x")), TR_INVALID_ARGUMENT, "list of numbers");
    assert_ok(unpack(graph_type, (tr_bytes){0}));
}

static void nesting_is_limited(void **state) {
    (void)state;
    static const uint32_t value_func_attr[] = {2, 2, 10};
    tr_text binary = {0}, text = {0};
    for (int depth = 0; depth < 3000; depth++) {
        tr_text outer = {0};
        tr_put_bytes_field(&outer, value_func_attr[depth % 3], tr_text_bytes(&binary));
        tr_text_free(&binary);
        binary = outer;
        tr_text_printf(&text, "unknown {");
    }
    void *message;
    assert_fails(unpack(attr_type, tr_text_bytes(&binary)), TR_INVALID_ARGUMENT, "more than 100 deep");
    assert_fails(tr_text_format_unpack(attr_type, tr_text_bytes(&text), scratch_arena(), &message),
                 TR_INVALID_ARGUMENT, "more than 100 deep");
    tr_text_free(&binary);
    tr_text_free(&text);
}

static void text_has_many_spellings(void **state) {
    (void)state;
    const Tensorflow__AttrValue *attr =
        parse(attr_type, "\xEF\xBB\xBF# a comment\r\nlist: < i: [-9223372036854775808, 0x10, 010]; f: [1e-2, "
                         "-inf, 2.5f, .5], b: True b: 0\r\n"
                         "  newer { a: -1 b: ['x', 'y'] c [{}, {}] [an.extension] {} } type: [DT_HALF, 3]\n"
                         "  s: 'a\\0\\x41\\101\\n' \"\\u00e9\\ud83d\\ude00\" >");
    const Tensorflow__AttrValue__ListValue *list = attr->list;
    assert_memory_equal(list->i, ((int64_t[]){INT64_MIN, 16, 8}), 3 * sizeof(int64_t));
    assert_memory_equal(list->f, ((float[]){0.01f, -INFINITY, 2.5f, 0.5f}), 4 * sizeof(float));
    assert_true(list->n_b == 2 && list->b[0] && !list->b[1]);
    assert_true(list->n_type == 2 && (int)list->type[0] == TR_HALF && (int)list->type[1] == TR_INT32);
    assert_true(tr_bytes_equal(tr_binary_bytes(list->s[0]), BYTES("a\0AA\n\xC3\xA9\xF0\x9F\x98\x80")));
}

static void bad_text_is_placed(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"node {\n  name: 5 }", "line 2, column 9: expected a quoted string"},
        {"node { name: 'a\n' }", "ends on its line"},
        {"node { name: 'a' name: 'b' }", "name is given twice"},
        {"node { name: '\\q' }", "malformed escape"},
        {"node { name: '\\777' }", "malformed escape"},
        {"node { name: 'a'", "the text ends"},
        {"version: 2147483648", "no value for version"},
        {"version: 1.5", "no value for version"},
        {"node { attr { value { type: DT_NONE } } }", "'DT_NONE' is no value for type"},
        {"node { input: ['a' 5] }", "',' or ']'"},
        {"\xFF\xFEn", "is this UTF-8"},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        void *message;
        assert_fails(tr_text_format_unpack(graph_type, tr_bytes_of(cases[i][0]), scratch_arena(), &message),
                     TR_INVALID_ARGUMENT, cases[i][1]);
    }
}

static tr_status *tensor_of(const char *text, tr_tensor **out) {
    return tr_tensor_from_proto(parse(&tensorflow__tensor_proto__descriptor, text), out);
}

#define THREE " tensor_shape { dim { size: 3 } } "

static void short_lists_repeat_their_last_value(void **state) {
    (void)state;
    static const struct {
        const char *text;
        double values[3];
    } cases[] = {
        {"dtype: DT_FLOAT" THREE "float_val: [1, 2]", {1, 2, 2}},
        {"dtype: DT_DOUBLE" THREE, {0, 0, 0}},
        {"dtype: DT_INT8" THREE "int_val: [-1, 2, 3, 4]", {-1, 2, 3}},
        {"dtype: DT_HALF" THREE "half_val: 15360", {1, 1, 1}},
        {"dtype: DT_BFLOAT16" THREE "half_val: 16384", {2, 2, 2}},
        {"dtype: DT_BOOL" THREE "bool_val: [false, true]", {0, 1, 1}},
        {"dtype: DT_BOOL" THREE "tensor_content: '\\0\\7\\1'", {0, 1, 1}},
        {"dtype: DT_UINT32" THREE "uint32_val: 4294967295", {4294967295, 4294967295, 4294967295}},
        {"dtype: DT_COMPLEX64" THREE "scomplex_val: [1, 9, 2, 9]", {1, 2, 2}},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        tr_tensor *tensor = NULL;
        assert_ok(tensor_of(cases[i].text, &tensor));
        for (int k = 0; k < 3; k++) assert_true(tr_double_at(tensor, k) == cases[i].values[k]);
        tr_tensor_release(tensor);
    }
}

static void strings_survive_packing(void **state) {
    (void)state;
    tr_tensor *tensor = NULL, *again = NULL;
    tr_text packed = {0};
    assert_ok(tensor_of("dtype: DT_STRING" THREE "tensor_content: '\\1\\0\\2ab\\0'", &tensor));
    assert_ok(tr_tensor_pack(tensor, &packed));
    assert_ok(tr_tensor_unpack(tr_text_bytes(&packed), &again));
    assert_true(tr_bytes_equal(tr_string_at(again, 0), BYTES("a")));
    assert_true(tr_bytes_equal(tr_string_at(again, 2), BYTES("b\0")));
    tr_tensor_release(tensor);
    tr_tensor_release(again);
    tr_text_free(&packed);
}

static void impossible_tensors_are_refused(void **state) {
    (void)state;
    tr_tensor *tensor;
    assert_fails(tensor_of("dtype: 77", &tensor), TR_INVALID_ARGUMENT, "77");
    assert_fails(tensor_of("dtype: DT_RESOURCE", &tensor), TR_UNIMPLEMENTED, "resource");
    assert_fails(tensor_of("dtype: DT_FLOAT" THREE "tensor_content: 'abcd'", &tensor), TR_INVALID_ARGUMENT,
                 "needs 12 bytes");
    assert_fails(tensor_of("dtype: DT_STRING" THREE "tensor_content: '\\1\\1\\7ab'", &tensor),
                 TR_INVALID_ARGUMENT, "3 strings");
    assert_fails(tensor_of("dtype: DT_FLOAT tensor_shape { dim { size: -2 } }", &tensor), TR_INVALID_ARGUMENT,
                 "negative");
    assert_fails(
        tensor_of("dtype: DT_FLOAT tensor_shape { dim { size: 99999999999 } } tensor_content: 'a'", &tensor),
        TR_INVALID_ARGUMENT, "too few");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_of_a_submessage_merge), cmocka_unit_test(bad_bytes_are_placed),
        cmocka_unit_test(nesting_is_limited),          cmocka_unit_test(text_has_many_spellings),
        cmocka_unit_test(bad_text_is_placed),          cmocka_unit_test(short_lists_repeat_their_last_value),
        cmocka_unit_test(strings_survive_packing),     cmocka_unit_test(impossible_tensors_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
