#include "tests/support/op_attrs.h"

#include "tests/support/op_elements.h"

#include <stdlib.h>

enum {
    MOST_VALUES = 128
};

/* Only the arrays of its kind are filled, but that an int is a float as well. */
typedef struct {
    TF_AttrType kind;
    int count;
    int64_t ints[MOST_VALUES];
    float floats[MOST_VALUES];
    unsigned char bools[MOST_VALUES];
    TF_DataType types[MOST_VALUES];
    const void *strings[MOST_VALUES];
    size_t lengths[MOST_VALUES];
    int ranks[MOST_VALUES];
    const int64_t *shapes[MOST_VALUES];
    int64_t dims[MOST_VALUES][MOST_DIMS];
} attr_values;

static int scan_shape(scanner *in, int64_t dims[MOST_DIMS]) {
    if (strncmp(in->at, "...>", strlen("...>")) != 0) return scan_sizes(in, '>', dims);
    in->at += strlen("...>");
    return -1;
}

static void scan_numeric_value(scanner *in, attr_values *values, int i) {
    char *int_end = NULL, *float_end = NULL;
    values->ints[i] = strtoll(in->at, &int_end, 10);
    values->floats[i] = strtof(in->at, &float_end);
    if (float_end == in->at) scan_fail(in, "an attribute's value");
    if (float_end != int_end) values->kind = TF_ATTR_FLOAT;
    in->at = float_end;
}

static void scan_value(scanner *in, attr_values *values) {
    if (values->count == MOST_VALUES) scan_fail(in, "a shorter list");
    const int i = values->count++;
    scanner after_word = *in;
    const word name = scan_word(&after_word);
    values->types[i] = dtype_named(name.text);
    values->bools[i] = strcmp(name.text, "true") == 0;
    if (values->types[i] || values->bools[i] || strcmp(name.text, "false") == 0) {
        values->kind = values->types[i] ? TF_ATTR_TYPE : TF_ATTR_BOOL;
        *in = after_word;
    } else if (scan_peek(in) == '\'') {
        const quoted string = scan_string(in);
        values->kind = TF_ATTR_STRING;
        values->strings[i] = string.data;
        values->lengths[i] = string.size;
    } else if (scan_take(in, '<')) {
        values->kind = TF_ATTR_SHAPE;
        values->ranks[i] = scan_shape(in, values->dims[i]);
        values->shapes[i] = values->dims[i];
    } else {
        scan_numeric_value(in, values, i);
    }
}

static void set_one(TF_OperationDescription *node, const char *name, const attr_values *values) {
    switch (values->kind) {
    case TF_ATTR_INT: TF_SetAttrInt(node, name, values->ints[0]); break;
    case TF_ATTR_FLOAT: TF_SetAttrFloat(node, name, values->floats[0]); break;
    case TF_ATTR_BOOL: TF_SetAttrBool(node, name, values->bools[0]); break;
    case TF_ATTR_TYPE: TF_SetAttrType(node, name, values->types[0]); break;
    case TF_ATTR_SHAPE: TF_SetAttrShape(node, name, values->shapes[0], values->ranks[0]); break;
    default: TF_SetAttrString(node, name, values->strings[0], values->lengths[0]); break;
    }
}

static void set_list(TF_OperationDescription *node, const char *name, const attr_values *values) {
    const int count = values->count;
    switch (values->kind) {
    case TF_ATTR_INT: TF_SetAttrIntList(node, name, values->ints, count); break;
    case TF_ATTR_FLOAT: TF_SetAttrFloatList(node, name, values->floats, count); break;
    case TF_ATTR_BOOL: TF_SetAttrBoolList(node, name, values->bools, count); break;
    case TF_ATTR_TYPE: TF_SetAttrTypeList(node, name, values->types, count); break;
    case TF_ATTR_SHAPE: TF_SetAttrShapeList(node, name, values->shapes, values->ranks, count); break;
    default: TF_SetAttrStringList(node, name, values->strings, values->lengths, count); break;
    }
}

void set_tensor_attr(TF_OperationDescription *node, const char *name, TF_Tensor *value) {
    assert_non_null(value);
    TF_Status *status = TF_NewStatus();
    TF_SetAttrTensor(node, name, value, status);
    assert_string_equal(TF_Message(status), "");
    TF_DeleteStatus(status);
    TF_DeleteTensor(value);
}

void scan_attr(scanner *in, TF_OperationDescription *node) {
    const word name = scan_word(in);
    if (!name.text[0]) scan_fail(in, "an attribute");
    scan_expect(in, '=');
    if (scan_sees_tensor(in)) {
        set_tensor_attr(node, name.text, scan_tensor(in).value);
        return;
    }
    attr_values values = {.kind = TF_ATTR_INT};
    if (scan_take(in, '[')) {
        while (!scan_take(in, ']')) {
            scan_value(in, &values);
            scan_take(in, ',');
        }
        set_list(node, name.text, &values);
    } else {
        scan_value(in, &values);
        set_one(node, name.text, &values);
    }
    for (int i = 0; i < values.count; i++) free((void *)values.strings[i]);
}
