/* The parser of the syntax that graph/ops/op.h describes. */
#include "graph/ir/signature.h"

#include "base/convert.h"
#include <locale.h>

static const char *const kind_names[] = {[TR_ATTR_NONE] = "nothing", [TR_ATTR_STRING] = "string",
                                         [TR_ATTR_INT] = "int",      [TR_ATTR_FLOAT] = "float",
                                         [TR_ATTR_BOOL] = "bool",    [TR_ATTR_TYPE] = "type",
                                         [TR_ATTR_SHAPE] = "shape",  [TR_ATTR_TENSOR] = "tensor",
                                         [TR_ATTR_FUNC] = "func",    [TR_ATTR_PLACEHOLDER] = "placeholder"};

const char *tr_attr_kind_name(tr_attr_kind kind) {
    return kind_names[kind];
}

static bool is(tr_bytes word, const char *text) {
    return tr_bytes_equal(word, tr_bytes_of(text));
}

tr_attr_kind tr_attr_kind_named(tr_bytes name) {
    for (int kind = TR_ATTR_STRING; kind <= TR_ATTR_FUNC; kind++)
        if (is(name, kind_names[kind])) return (tr_attr_kind)kind;
    return TR_ATTR_NONE;
}

const tr_attr_def *tr_signature_attr(const tr_signature *signature, const char *name) {
    for (int i = 0; i < signature->attr_count; i++)
        if (tr_streq(signature->attrs[i].name, name)) return &signature->attrs[i];
    return NULL;
}

typedef struct {
    const char *at;
    tr_arena *arena;
    bool failed; /* then `at` stays where the fault is, and nothing more matches */
} parser;

static bool accept(parser *self, const char *token) {
    if (self->failed) return false;
    while (*self->at == ' ') self->at++;
    if (!tr_starts_with(self->at, token)) return false;
    self->at += strlen(token);
    return true;
}

static void expect(parser *self, const char *token) {
    if (!accept(self, token)) self->failed = true;
}

static bool is_word_character(char c) {
    return c == '_' || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
}

static tr_bytes read_word(parser *self) {
    if (!accept(self, "")) return tr_bytes_of("");
    const char *start = self->at;
    while (is_word_character(*self->at)) self->at++;
    if (self->at == start) self->failed = true;
    return (tr_bytes){start, (size_t)(self->at - start)};
}

static const char *read_name(parser *self) {
    const tr_bytes word = read_word(self);
    return tr_arena_text(self->arena, word.data, word.size);
}

static tr_dtype dtype_of(tr_bytes word) {
    char name[16] = "";
    if (word.size < sizeof name) memcpy(name, word.data, word.size);
    return tr_dtype_named(name);
}

static int64_t read_int(parser *self) {
    char *end = NULL;
    const int64_t value = strtoll(self->at, &end, 10);
    if (end == self->at) self->failed = true;
    self->at = end;
    return value;
}

static float read_float(parser *self) {
    char *end = NULL;
    locale_t plain = tr_allocated(newlocale(LC_ALL_MASK, "C", NULL));
    const float value = strtof_l(self->at, &end, plain);
    freelocale(plain);
    if (end == self->at) self->failed = true;
    self->at = end;
    return value;
}

static tr_bytes read_string(parser *self) {
    expect(self, "'");
    const char *end = strchr(self->at, '\'');
    if (!end) self->failed = true;
    if (!end || self->failed) return tr_bytes_of("");
    char *text = tr_arena_alloc(self->arena, (size_t)(end - self->at) + 1);
    size_t size = 0;
    while (self->at < end) {
        char c = *self->at++;
        if (c == '\\' && self->at < end) {
            c = *self->at++;
            if (c == 'n') c = '\n';
            if (c == 't') c = '\t';
        }
        text[size++] = c;
    }
    self->at++;
    return (tr_bytes){text, size};
}

/* Whether another item follows in a list whose opening bracket has been read. */
static bool has_item(parser *self, const char *closer, bool first) {
    if (accept(self, closer)) return false;
    if (!first) expect(self, ",");
    return !self->failed;
}

static tr_shape read_shape(parser *self) {
    if (accept(self, "unknown")) return TR_ANY_SHAPE;
    tr_shape shape = TR_SCALAR;
    expect(self, "[");
    while (shape.rank < TR_MAX_RANK && has_item(self, "]", shape.rank == 0))
        shape.dims[shape.rank++] = accept(self, "?") ? TR_UNKNOWN_SIZE : read_int(self);
    return shape;
}

/* Integers, as in `dtype: DT_INT32 tensor_shape { } int_val: 0`, or a vector with `dim { size: 2 }`. */
static tr_tensor *read_tensor(parser *self) {
    expect(self, "dtype: DT_");
    char *name = (char *)read_name(self);
    for (char *c = name; *c; c++) *c |= 32;
    const tr_dtype dtype = tr_dtype_named(name);
    tr_shape shape = TR_SCALAR;
    expect(self, "tensor_shape {");
    if (accept(self, "dim { size:")) {
        shape = TR_SHAPE(read_int(self));
        expect(self, "}");
    }
    expect(self, "}");
    tr_tensor *tensor = NULL;
    if (dtype && tr_dtype_is_plain(dtype)) tr_status_free(tr_tensor_new(dtype, &shape, &tensor));
    for (int64_t i = 0; tensor && !self->failed && i < tensor->count; i++) {
        read_word(self);
        expect(self, ":");
        tr_convert(dtype, tr_tensor_at(tensor, i), TR_INT64, &(int64_t){read_int(self)}, 1);
    }
    if (!tensor) self->failed = true;
    return tensor ? tr_make_tensor_attr(self->arena, "", tensor).tensors[0] : NULL;
}

static void read_value(parser *self, tr_attr_kind kind, void *out) {
    switch (kind) {
    case TR_ATTR_STRING: *(tr_bytes *)out = read_string(self); break;
    case TR_ATTR_INT: *(int64_t *)out = read_int(self); break;
    case TR_ATTR_FLOAT: *(float *)out = read_float(self); break;
    case TR_ATTR_BOOL:
        *(bool *)out = accept(self, "true");
        if (!*(bool *)out) expect(self, "false");
        break;
    case TR_ATTR_TYPE: {
        const tr_bytes word = read_word(self);
        *(tr_dtype *)out = dtype_of(word);
        if (!*(tr_dtype *)out && !is(word, "invalid")) self->failed = true;
        break;
    }
    case TR_ATTR_SHAPE: *(tr_shape *)out = read_shape(self); break;
    case TR_ATTR_TENSOR: *(tr_tensor **)out = read_tensor(self); break;
    case TR_ATTR_FUNC:
        expect(self, "func { }");
        *(tr_func *)out = (tr_func){.name = ""};
        break;
    default: self->failed = true;
    }
}

/* An upper bound on the items before `end`. */
static size_t count_items(const char *text, char separator, char end) {
    size_t count = 1;
    for (bool quoted = false; *text && (quoted || *text != end); text++) {
        quoted ^= *text == '\'';
        count += *text == separator;
    }
    return count;
}

static tr_attr read_list(parser *self, tr_attr_kind kind, const char *closer) {
    const size_t size = tr_attr_kind_size(kind), room = count_items(self->at, ',', ';');
    char *values = tr_arena_array(self->arena, room, size);
    size_t count = 0;
    while (has_item(self, closer, count == 0) && count < room)
        read_value(self, kind, values + size * count++);
    return (tr_attr){.name = "", .kind = kind, .is_list = true, .count = (int)count, .values = values};
}

static tr_attr read_default(parser *self, const tr_attr_def *def) {
    tr_attr attr = {.kind = def->kind, .count = 1};
    if (def->is_list) {
        expect(self, "[");
        attr = read_list(self, def->kind, "]");
    } else {
        void *value = tr_arena_alloc(self->arena, tr_attr_kind_size(def->kind));
        read_value(self, def->kind, value);
        attr.values = value;
    }
    attr.name = def->name;
    return attr;
}

/* A bit for each type that a type's or group's name stands for. */
static uint32_t types_named(tr_bytes word) {
    const unsigned real = 1U << TR_KIND_SIGNED | 1U << TR_KIND_UNSIGNED | 1U << TR_KIND_FLOAT;
    unsigned kinds = 0;
    if (is(word, "realnumbertype")) kinds = real;
    if (is(word, "quantizedtype")) kinds = 1U << TR_KIND_QUANTIZED;
    if (is(word, "numbertype")) kinds = real | 1U << TR_KIND_COMPLEX | 1U << TR_KIND_QUANTIZED;
    if (!kinds) return 1U << dtype_of(word) & ~1U;
    uint32_t types = 0;
    for (int dtype = 1; dtype < TR_DTYPE_COUNT; dtype++)
        if (kinds >> tr_dtypes[dtype].kind & 1 && !tr_dtype_is_for_storage((tr_dtype)dtype))
            types |= 1U << dtype;
    return types;
}

static void allow_types(parser *self, uint32_t set, tr_attr_def *def) {
    tr_dtype types[TR_DTYPE_COUNT];
    int count = 0;
    for (int dtype = 1; dtype < TR_DTYPE_COUNT; dtype++)
        if (set >> dtype & 1) types[count++] = (tr_dtype)dtype;
    if (!count) self->failed = true;
    def->kind = TR_ATTR_TYPE;
    def->allowed = tr_make_list_attr(self->arena, "", TR_ATTR_TYPE, types, count);
}

static void read_kind(parser *self, tr_attr_def *def) {
    if (!accept(self, "{")) {
        const tr_bytes word = read_word(self);
        def->kind = tr_attr_kind_named(word);
        if (!def->kind) allow_types(self, types_named(word), def);
    } else if (accept(self, "") && *self->at == '\'') {
        def->kind = TR_ATTR_STRING;
        def->allowed = read_list(self, TR_ATTR_STRING, "}");
    } else {
        uint32_t set = 0;
        while (has_item(self, "}", set == 0)) {
            const uint32_t more = types_named(read_word(self));
            if (!more) self->failed = true;
            set |= more;
        }
        allow_types(self, set, def);
    }
}

static void read_attr(parser *self, tr_attr_def *def) {
    def->name = read_name(self);
    expect(self, ":");
    def->is_list = accept(self, "list(");
    read_kind(self, def);
    if (def->is_list) expect(self, ")");
    def->has_minimum = accept(self, ">=");
    if (def->has_minimum) def->minimum = read_int(self);
    def->has_default = accept(self, "=");
    if (def->has_default) def->default_value = read_default(self, def);
}

static void read_arg(parser *self, const tr_signature *signature, tr_arg_def *arg) {
    arg->name = read_name(self);
    expect(self, ":");
    arg->is_ref = accept(self, "Ref(");
    const char *word = read_name(self);
    if (accept(self, "*")) {
        const tr_attr_def *number = tr_signature_attr(signature, word);
        if (!number || number->kind != TR_ATTR_INT || number->is_list) self->failed = true;
        arg->number_attr = word;
        word = read_name(self);
    }
    const tr_attr_def *attr = tr_signature_attr(signature, word);
    if (!attr || attr->kind != TR_ATTR_TYPE) {
        arg->type = tr_dtype_named(word);
        if (!arg->type) self->failed = true;
    } else if (attr->is_list) {
        arg->type_list_attr = word;
    } else {
        arg->type_attr = word;
    }
    if (arg->is_ref) expect(self, ")");
}

/* Starts on one of an op's three texts, and returns an array with room for its parts. */
static void *begin(parser *self, const char *text, size_t item_size) {
    if (!self->failed) self->at = text ? text : "";
    return tr_arena_array(self->arena, count_items(self->at, ';', '\0'), item_size);
}

static bool has_part(parser *self, bool first) {
    if (!accept(self, "") || !*self->at) return false;
    if (!first) expect(self, ";");
    return accept(self, "") && *self->at;
}

static tr_arg_defs read_args(parser *self, const tr_signature *signature, const char *text) {
    tr_arg_def *args = begin(self, text, sizeof *args);
    int count = 0;
    while (has_part(self, count == 0)) read_arg(self, signature, &args[count++]);
    return (tr_arg_defs){args, count};
}

tr_status *tr_signature_parse(const tr_op *op, tr_arena *arena, const tr_signature **out) {
    parser self = {.arena = arena};
    tr_signature *signature = tr_arena_alloc(arena, sizeof *signature);
    tr_attr_def *attrs = begin(&self, op->attrs, sizeof *attrs);
    *signature =
        (tr_signature){.name = op->name, .op = op, .attrs = attrs, .is_stateful = tr_op_is_stateful(op)};
    while (has_part(&self, signature->attr_count == 0)) read_attr(&self, &attrs[signature->attr_count++]);
    signature->inputs = read_args(&self, signature, op->inputs);
    signature->outputs = read_args(&self, signature, op->outputs);
    if (self.failed)
        return tr_error(TR_INTERNAL, "the signature of op %s is malformed before \"%s\"", op->name, self.at);
    *out = signature;
    return NULL;
}
