/* Graphs written in the protobuf text format, with two shorthands. `<2,3>` is a shape's dimensions, and a
 * line
 *
 *     name = Op(input, ^control) attribute{its AttrValue} ...
 *
 * is a node, or with spaces before it a node of a function's body. */
#pragma once

#include "graph/ir/import.h"
#include "proto/text_format.h"
#include "tests/support/check.h"

#define PLACEHOLDER(name, dims) name " = Placeholder() dtype{type: DT_FLOAT} shape{shape { " dims " }}\n"
#define INTS(name, dims, values)                                                                             \
    name " = Const() dtype{type: DT_INT32} value{tensor { dtype: DT_INT32 tensor_shape { " dims              \
         " } int_val: [" values "] }}\n"

/* Prints the text up to one of `ends` between `before` and `after`, and returns where that end is. */
static inline const char *expand_word(const char *at, const char *ends, const char *before, const char *after,
                                      tr_text *out) {
    const int length = (int)strcspn(at, ends);
    tr_text_printf(out, "%s%.*s%s", before, length, at, after);
    return at + length;
}

/* From an opening brace to past the one that closes it. */
static inline const char *expand_value(const char *at, tr_text *out) {
    int depth = 0;
    do {
        if (*at == '<') {
            while (*at != '>') at = expand_word(at + 1, ",>", "dim { size: ", " } ", out);
        } else {
            depth += (*at == '{') - (*at == '}');
            tr_text_add(out, at, 1);
        }
        at++;
    } while (depth);
    return at;
}

static inline const char *expand_node(const char *at, tr_text *out) {
    at = expand_word(at + strspn(at, " "), " ", *at == ' ' ? "node_def { name: '" : "node { name: '", "'",
                     out);
    at = expand_word(at + strlen(" = "), "(", " op: '", "'", out) + 1;
    while (*at != ')') at = expand_word(at + strspn(at, ", "), ",)", " input: '", "'", out);
    for (at++; *at == ' '; tr_text_printf(out, " }"))
        at = expand_value(expand_word(at + 1, "{", " attr { key: '", "' value ", out), out);
    tr_text_printf(out, " }\n");
    return at;
}

static inline tr_status *import_text(tr_graph *graph, const char *text, const tr_import_options *options,
                                     tr_import_results *results) {
    tr_text plain = {0}, binary = {0};
    for (const char *at = text; *at; at += *at == '\n')
        at =
            at[strcspn(at, "=\n")] == '=' ? expand_node(at, &plain) : expand_word(at, "\n", "", "\n", &plain);
    assert_ok(tr_text_format_to_binary(&tensorflow__graph_def__descriptor, tr_text_bytes(&plain), &binary));
    tr_status *status = tr_graph_import(graph, tr_text_bytes(&binary), options, results);
    tr_text_free(&plain);
    tr_text_free(&binary);
    return status;
}

static inline tr_graph *graph_from_text(const char *text) {
    tr_graph *graph = tr_graph_new();
    assert_ok(import_text(graph, text, NULL, NULL));
    return graph;
}

static inline tr_node *node_named(const tr_graph *graph, const char *name) {
    tr_node *node = tr_graph_find(graph, name);
    if (!node) fail_msg("there is no node '%s'", name);
    return node;
}
