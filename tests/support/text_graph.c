/* From the text of a graph to the protobuf text format, and from there to bytes. */
#include "tests/support/text_graph.h"

#include "api/tf/tensor.h"
#include "base/table.h"
#include "graph/ops/op.h"
#include "proto/schema/graph.pb-c.h"
#include "proto/text_format.h"
#include "tests/support/op_syntax.h"

#include <ctype.h>

typedef struct {
    scanner in;
    tr_text out, other; /* the nodes and the library, which change places around a function */
    tr_arena arena;
    bool in_function;
    tr_table outputs; /* in a function: a node's name to its op's `outputs` */
} writer;

static char *scan_until(writer *self, const char *stops) {
    scan_peek(&self->in);
    const size_t size = strcspn(self->in.at, stops);
    self->in.at += size;
    return tr_arena_text(&self->arena, self->in.at - size, size);
}

static void write_quoted(writer *self, tr_bytes bytes) {
    tr_text_printf(&self->out, "\"");
    for (size_t i = 0; i < bytes.size; i++)
        tr_text_printf(&self->out, "\\%03o", (unsigned char)bytes.data[i]);
    tr_text_printf(&self->out, "\" ");
}

static void write_value(writer *self) {
    scanner *in = &self->in;
    if (scan_peek(in) == '\'') {
        const quoted text = scan_string(in);
        tr_text_printf(&self->out, "s: ");
        write_quoted(self, (tr_bytes){text.data, text.size});
        free(text.data);
    } else if (scan_take(in, '<')) {
        int64_t dims[MOST_DIMS];
        const bool unknown = scan_peek(in) == '.';
        if (unknown) scan_until(self, ">");
        const int rank = scan_sizes(in, '>', dims);
        tr_text_printf(&self->out, "shape { %s", unknown ? "unknown_rank: true " : "");
        for (int i = 0; i < rank; i++) tr_text_printf(&self->out, "dim { size: %" PRId64 " } ", dims[i]);
        tr_text_printf(&self->out, "} ");
    } else {
        const char *text = scan_until(self, " ,]\n");
        if (*text == '&')
            tr_text_printf(&self->out, "func { name: '%s' } ", text + 1);
        else if (tr_dtype_named(text))
            tr_text_printf(&self->out, "type: %d ", tr_dtype_named(text));
        else
            tr_text_printf(&self->out, "%s: %s ",
                           isalpha(*text)        ? "b"
                           : strpbrk(text, ".e") ? "f"
                                                 : "i",
                           text);
    }
}

static void write_attr(writer *self) {
    tr_text_printf(&self->out, "attr { key: '%s' value { ", scan_until(self, "="));
    scan_expect(&self->in, '=');
    if (scan_take(&self->in, '[')) {
        tr_text_printf(&self->out, "list { ");
        for (; !scan_take(&self->in, ']'); scan_take(&self->in, ',')) write_value(self);
        tr_text_printf(&self->out, "} ");
    } else {
        write_value(self);
    }
    tr_text_printf(&self->out, "} } ");
}

/* A function's body names an output by the op's own name for it. */
static const char *port_name(writer *self, const char *name) {
    const size_t size = strcspn(name, ":");
    const char *outputs = self->in_function ? tr_table_get(&self->outputs, (tr_bytes){name, size}) : NULL;
    if (!outputs) return name;
    long index = name[size] ? strtol(name + size + 1, NULL, 10) : 0;
    for (; index > 0 && strchr(outputs, ';'); index--) outputs = strchr(outputs, ';') + 2;
    return tr_arena_format(&self->arena, "%.*s:%.*s:%ld", (int)size, name, (int)strcspn(outputs, ":"),
                           outputs, index);
}

static const char *write_constant(writer *self) {
    const written_tensor written = scan_tensor(&self->in);
    const tr_tensor *value = tr_tensor_of(written.value);
    tr_text_printf(&self->out, "attr { key: 'dtype' value { type: %d } } ", value->dtype);
    tr_text_printf(&self->out, "attr { key: 'value' value { tensor { dtype: %d tensor_shape { ",
                   value->dtype);
    for (int i = 0; i < written.rank; i++)
        tr_text_printf(&self->out, "dim { size: %" PRId64 " } ", written.dims[i]);
    tr_text_printf(&self->out, "} ");
    for (int64_t i = 0; i < (value->dtype == TR_STRING ? value->count : 1); i++) {
        const bool strings = value->dtype == TR_STRING;
        tr_text_printf(&self->out, strings ? "string_val: " : "tensor_content: ");
        write_quoted(self,
                     strings ? tr_string_at(value, i) : (tr_bytes){value->data, tr_tensor_bytes(value)});
    }
    tr_text_printf(&self->out, "} } } ");
    TF_DeleteTensor(written.value);
    return "Const";
}

static const char *write_inputs(writer *self) {
    const char *op = scan_until(self, "(");
    scan_expect(&self->in, '(');
    for (; !scan_take(&self->in, ')'); scan_take(&self->in, ','))
        tr_text_printf(&self->out, "input: '%s' ", port_name(self, scan_until(self, ",)")));
    return op;
}

static void write_node(writer *self) {
    const char *name = scan_until(self, " =");
    scan_expect(&self->in, '=');
    tr_text_printf(&self->out, "%s { name: '%s' ", self->in_function ? "node_def" : "node", name);
    /* A tensor's elements end at the first mark that cannot be one. */
    const char *rest =
        self->in.at + (scan_sees_tensor(&self->in) ? strcspn(self->in.at, "^@") : strlen(self->in.at));
    self->in.at = tr_arena_text(&self->arena, self->in.at, (size_t)(rest - self->in.at));
    const char *op_name = scan_sees_tensor(&self->in) ? write_constant(self) : write_inputs(self);
    if (*rest) self->in.at = rest;
    while (scan_peek(&self->in)) {
        if (scan_take(&self->in, '@'))
            tr_text_printf(&self->out, "device: '%s' ", scan_until(self, " "));
        else if (scan_peek(&self->in) == '^')
            tr_text_printf(&self->out, "input: '%s' ", scan_until(self, " "));
        else
            write_attr(self);
    }
    tr_text_printf(&self->out, "op: '%s' }\n", op_name);
    const tr_op *op = tr_op_find(op_name);
    if (self->in_function)
        tr_table_put(&self->outputs, tr_bytes_of(name),
                     (void *)(op && op->outputs ? op->outputs : "result0"));
}

/* Writes the arguments or the results. Returns the results' text, which is needed again at the end. */
static const char *write_ends(writer *self, bool results) {
    scan_expect(&self->in, '(');
    const char *start = self->in.at;
    for (int i = 0; !scan_take(&self->in, ')'); i++, scan_take(&self->in, ',')) {
        const char *name = scan_until(self, " ");
        if (results)
            tr_text_printf(&self->out, "output_arg { name: 'result%d' ", i);
        else
            tr_text_printf(&self->out, "input_arg { name: '%.*s' ", (int)strlen(name) - 1, name);
        tr_text_printf(&self->out, "type: %d } ", tr_dtype_named(scan_until(self, ",)")));
    }
    return start;
}

static void change_places(writer *self) {
    const tr_text out = self->out;
    self->out = self->other;
    self->other = out;
    self->in_function = !self->in_function;
}

static const char *open_function(writer *self, bool noinline) {
    change_places(self);
    tr_text_printf(&self->out, "function { ");
    if (noinline) tr_text_printf(&self->out, "attr { key: '_noinline' value { b: true } } ");
    tr_text_printf(&self->out, "signature { is_stateful: true name: '%s' ", scan_until(self, "("));
    write_ends(self, false);
    scan_until(self, "(");
    const char *results = write_ends(self, true);
    tr_text_printf(&self->out, "}\n");

    return results;
}

static void close_function(writer *self, const char *results) {
    self->in.at = results;
    for (int i = 0; !scan_take(&self->in, ')'); i++, scan_take(&self->in, ',')) {
        char *name = scan_until(self, " ");
        name[strlen(name) - 1] = '\0';
        tr_text_printf(&self->out, "ret { key: 'result%d' value: '%s' } ", i, port_name(self, name));
        scan_until(self, ",)");
    }
    tr_text_printf(&self->out, "}\n");
    change_places(self);
    tr_table_free(&self->outputs);
}

void graph_def_of_text(const char *text, tr_text *out) {
    writer self = {0};
    const char *results = "";
    char *rest = NULL;
    for (char *line = strtok_r(tr_arena_strdup(&self.arena, text), "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        self.in = (scanner){line, line};
        const bool noinline = scan_take_word(&self.in, "noinline");
        if (scan_take_word(&self.in, "def"))
            results = open_function(&self, noinline);
        else if (scan_take(&self.in, '}'))
            close_function(&self, results);
        else if (scan_peek(&self.in))
            write_node(&self);
    }
    tr_text_printf(&self.out, "library { %s } versions { producer: 2000 }", tr_text_string(&self.other));
    tr_text_free(&self.other);
    assert_ok(tr_text_format_to_binary(&tensorflow__graph_def__descriptor, tr_text_bytes(&self.out), out));
    tr_text_free(&self.out);
    tr_arena_free(&self.arena);
}

void import_text_graph(TF_Graph *graph, const char *text) {
    tr_text bytes = {0};
    graph_def_of_text(text, &bytes);
    TF_Status *status = TF_NewStatus();
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_GraphImportGraphDef(graph, &(TF_Buffer){bytes.data, bytes.size}, options, status);
    assert_string_equal(TF_Message(status), "");
    TF_DeleteImportGraphDefOptions(options);
    TF_DeleteStatus(status);
    tr_text_free(&bytes);
}
