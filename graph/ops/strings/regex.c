/* Matching and replacing by regular expressions. */
#include "graph/ops/strings/pattern.h"
#include "graph/ops/strings/utf8.h"

enum {
    FULL_MATCH,
    REPLACE
};

typedef struct {
    tr_regex *pattern; /* NULL in `params` if only a run tells it */
    tr_bytes rewrite;
    bool global;
    int group_count; /* in a run: how many the rewrite needs, with the whole match */
} regex;

static tr_status *regex_prepare(const tr_node *node, void *params) {
    regex *self = params;
    *self =
        (regex){.rewrite = tr_attr_bytes(node, "rewrite"), .global = tr_attr_bool(node, "replace_global")};
    if (node->input_count == 1) return tr_regex_compile(tr_attr_bytes(node, "pattern"), &self->pattern);
    self->pattern = tr_regex_of_constant(node, 1);
    return NULL;
}

static void regex_release(void *params) {
    tr_re2_free(((regex *)params)->pattern);
}

static tr_status *regex_shape(tr_shapes *shapes) {
    for (int i = 1; i < shapes->input_count; i++)
        TR_TRY(tr_expect_rank(shapes->in[i], 0, i == 1 ? "pattern" : "rewrite"));
    return tr_shape_of_first_input(shapes);
}

static tr_status *match_whole(const void *pattern, tr_bytes text, void *element) {
    return tr_regex_matches_whole(pattern, text, element);
}

/* \0 to \9 are the groups, and \\ is a backslash. As in TensorFlow, any other escape ends the rewrite. */
static tr_status *expand_rewrite(tr_bytes rewrite, tr_bytes text, const tr_span *groups, tr_text *out) {
    for (size_t i = 0; i < rewrite.size; i++) {
        tr_bytes piece = {rewrite.data + i, 1};
        if (piece.data[0] == '\\') {
            const int next = ++i < rewrite.size ? rewrite.data[i] : '\0';
            if (next >= '0' && next <= '9')
                piece = tr_bytes_between(text, groups[next - '0'].begin, groups[next - '0'].end);
            else if (next != '\\')
                break;
        }
        TR_TRY(tr_text_append(out, piece));
    }
    return NULL;
}

/* RE2 takes a surrogate's three bytes as one character, and any other malformed byte alone. */
static size_t after_character(tr_bytes text, size_t at) {
    size_t next = at;
    if (at < text.size && tr_take_utf8(text, &next) != TR_MALFORMED) return next;
    return at + 3 <= text.size && text.data[at] == '\xED' && tr_next_character(text, at) >= at + 3 ? at + 3
                                                                                                   : at + 1;
}

static tr_status *replace_into(const regex *self, tr_bytes text, tr_text *out) {
    tr_span groups[TR_RE2_MOST_GROUPS];
    size_t copied = 0, from = 0;
    bool replaced = false;
    while (from <= text.size && (self->global || !replaced)) {
        bool found = false;
        TR_TRY(tr_regex_find(self->pattern, text, from, groups, self->group_count, &found));
        if (!found) break;
        /* An empty match that touches the previous one does not count. */
        if (replaced && groups[0].end == copied) {
            from = after_character(text, from);
            continue;
        }
        TR_TRY(tr_text_append(out, tr_bytes_between(text, copied, groups[0].begin)));
        TR_TRY(expand_rewrite(self->rewrite, text, groups, out));
        from = copied = groups[0].end;
        replaced = true;
    }
    return tr_text_append(out, tr_bytes_from(text, copied));
}

static tr_status *replace(const void *context, tr_bytes text, void *element) {
    tr_text out = {0};
    return tr_string_take_text(element, &out, replace_into(context, text, &out));
}

static tr_status *replace_all(tr_call *call, regex *self) {
    int last_group = 0;
    bool is_sound = true;
    for (size_t i = 0; i < self->rewrite.size; i++) {
        if (self->rewrite.data[i] != '\\') continue;
        const int next = ++i < self->rewrite.size ? self->rewrite.data[i] : '\0';
        if (next >= '0' && next <= '9')
            last_group = (int)tr_max(last_group, next - '0');
        else
            is_sound &= next == '\\';
    }
    /* As in TensorFlow, these replace nothing. */
    if (last_group > tr_re2_group_count(self->pattern) || (!is_sound && !self->global))
        return tr_reshape_output(call, 0, call->in[0], &call->in[0]->shape);
    self->group_count = last_group + 1;
    return tr_map_strings(call, replace, self);
}

static tr_status *regex_run(tr_call *call) {
    regex self = *(const regex *)call->params;
    const bool compiles = !self.pattern;
    if (compiles) TR_TRY(tr_regex_compile(tr_string_at(call->in[1], 0), &self.pattern));
    if (call->input_count > 2) self.rewrite = tr_string_at(call->in[2], 0);
    tr_status *status = call->node->op->variant == REPLACE ? replace_all(call, &self)
                                                           : tr_map_strings(call, match_whole, self.pattern);
    if (compiles) tr_re2_free(self.pattern);
    return status;
}

#define REGEX_OP                                                                                             \
    .flags = TR_OP_TAKES_ANY_RANK, .params_size = sizeof(regex), .prepare = regex_prepare,                   \
    .release = regex_release, .shape = regex_shape, .run = regex_run

static const tr_op ops[] = {
    {.name = "RegexFullMatch",
     .inputs = "input: string; pattern: string",
     .outputs = "output: bool",
     REGEX_OP,
     .variant = FULL_MATCH},
    {.name = "StaticRegexFullMatch",
     .inputs = "input: string",
     .outputs = "output: bool",
     .attrs = "pattern: string",
     REGEX_OP,
     .variant = FULL_MATCH},
    {.name = "RegexReplace",
     .inputs = "input: string; pattern: string; rewrite: string",
     .outputs = "output: string",
     .attrs = "replace_global: bool = true",
     REGEX_OP,
     .variant = REPLACE},
    {.name = "StaticRegexReplace",
     .inputs = "input: string",
     .outputs = "output: string",
     .attrs = "pattern: string; rewrite: string; replace_global: bool = true",
     REGEX_OP,
     .variant = REPLACE},
};
TR_REGISTER_OPS(ops);
