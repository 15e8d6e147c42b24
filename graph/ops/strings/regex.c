/* Regular expressions. Models hold RE2's syntax, which PCRE2's all but includes. PCRE2 backtracks, so its
 * steps are limited. */
#include "base/limits.h"
#include "base/number.h"
#include "graph/ops/strings/elements.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    FULL_MATCH,
    REPLACE
};

enum {
    MOST_GROUPS = 10, /* that a rewrite can name, with the whole match */
};

typedef struct {
    pcre2_code *code; /* NULL in `params` if the pattern is an input */
    tr_bytes rewrite;
    bool global;
    /* In a run only. */
    pcre2_match_data *groups;
    pcre2_match_context *limits;
} regex;

static tr_status *pcre_failure(tr_code code, int error) {
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(error, reason, sizeof reason);
    return tr_error(code, "%s", (const char *)reason);
}

/* In RE2, \v is one character, and a hyphen after a class such as \w is no range. */
static void respell(tr_bytes pattern, tr_text *out) {
    bool quoted = false; /* between \Q and \E */
    for (size_t i = 0; i < pattern.size; i++) {
        const int next = i + 1 < pattern.size ? pattern.data[i + 1] : '\0';
        tr_text_add(out, pattern.data + i, 1);
        if (pattern.data[i] != '\\' || !next || (quoted && next != 'E')) continue;
        i++;
        quoted = next == 'Q';
        tr_text_add(out, next == 'v' ? "x0B" : pattern.data + i, next == 'v' ? 3 : 1);
        if (strchr("dDsSwW", next) && i + 1 < pattern.size && pattern.data[i + 1] == '-')
            tr_text_add(out, "\\", 1);
    }
}

static tr_status *compile(const tr_node *node, tr_bytes pattern, pcre2_code **out) {
    const uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_DOLLAR_ENDONLY |
                             PCRE2_ALT_CIRCUMFLEX |
                             (node->op->variant == FULL_MATCH ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
    int error = 0;
    size_t offset = 0;
    tr_text spelt = {0};
    respell(pattern, &spelt);
    *out = pcre2_compile((PCRE2_SPTR)tr_text_string(&spelt), spelt.size, options, &error, &offset, NULL);
    tr_text_free(&spelt);
    if (!*out)
        return tr_status_wrap(pcre_failure(TR_INVALID_ARGUMENT, error), "near byte %zu of the pattern '%.*s'",
                              offset, tr_quoted_size(pattern), pattern.data);
    /* Where this fails, the interpreter does the matching. */
    pcre2_jit_compile(*out, PCRE2_JIT_COMPLETE);
    return NULL;
}

static tr_status *regex_prepare(const tr_node *node, void *params) {
    regex *self = params;
    *self =
        (regex){.rewrite = tr_attr_bytes(node, "rewrite"), .global = tr_attr_bool(node, "replace_global")};
    return node->input_count == 1 ? compile(node, tr_attr_bytes(node, "pattern"), &self->code) : NULL;
}

static void regex_release(void *params) {
    pcre2_code_free(((regex *)params)->code);
}

static tr_status *regex_shape(tr_shapes *shapes) {
    for (int i = 1; i < shapes->input_count; i++)
        TR_TRY(tr_expect_rank(shapes->in[i], 0, i == 1 ? "pattern" : "rewrite"));
    return tr_shape_of_first_input(shapes);
}

static tr_status *search(const regex *self, tr_bytes text, size_t from, bool *found) {
    const PCRE2_SPTR subject = (PCRE2_SPTR)text.data;
    int result = pcre2_match(self->code, subject, text.size, from, 0, self->groups, self->limits);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        result = pcre2_match(self->code, subject, text.size, from, PCRE2_NO_JIT, self->groups, self->limits);
    *found = result >= 0;
    return *found || result == PCRE2_ERROR_NOMATCH ? NULL : pcre_failure(TR_RESOURCE_EXHAUSTED, result);
}

static tr_status *match_whole(const void *context, tr_bytes text, void *element) {
    return search(context, text, 0, element);
}

/* \0 to \9 are the groups, and \\ is a backslash. */
static tr_status *expand_rewrite(const regex *self, tr_bytes text, tr_text *out) {
    const size_t *bounds = pcre2_get_ovector_pointer(self->groups);
    for (size_t i = 0; i < self->rewrite.size; i++) {
        tr_bytes piece = {self->rewrite.data + i, 1};
        if (piece.data[0] == '\\' && self->rewrite.data[++i] != '\\') {
            const size_t *group = bounds + 2 * (size_t)(self->rewrite.data[i] - '0');
            piece =
                group[0] < group[1] ? (tr_bytes){text.data + group[0], group[1] - group[0]} : (tr_bytes){0};
        }
        TR_TRY(tr_text_append(out, piece));
    }
    return NULL;
}

static tr_status *replace_into(const regex *self, tr_bytes text, tr_text *out) {
    const size_t *bounds = pcre2_get_ovector_pointer(self->groups);
    size_t copied = 0, from = 0;
    bool replaced = false;
    while (from <= text.size && (self->global || !replaced)) {
        bool found = false;
        TR_TRY(search(self, text, from, &found));
        if (!found) break;
        /* An empty match that touches the previous one does not count. */
        if (!replaced || bounds[1] > copied) {
            TR_TRY(tr_text_append(out, (tr_bytes){text.data + copied, bounds[0] - copied}));
            TR_TRY(expand_rewrite(self, text, out));
            copied = bounds[1];
            replaced = true;
        }
        from = bounds[1] > from ? bounds[1] : tr_next_character(text, from);
    }
    return tr_text_append(out, tr_bytes_from(text, copied));
}

static tr_status *replace(const void *context, tr_bytes text, void *element) {
    tr_text out = {0};
    return tr_string_take_text(element, &out, replace_into(context, text, &out));
}

static tr_status *replace_all(tr_call *call, const regex *self) {
    uint32_t groups = 0;
    pcre2_pattern_info(self->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    for (size_t i = 0; i < self->rewrite.size; i++) {
        if (self->rewrite.data[i] != '\\') continue;
        const int next = ++i < self->rewrite.size ? self->rewrite.data[i] : '\0';
        if (next == '\\') continue;
        if (next < '0' || next > '9')
            return tr_invalid("a backslash in the rewrite needs a digit or another after it");
        /* As in TensorFlow, a rewrite that names a missing group replaces nothing. */
        if ((uint32_t)(next - '0') > groups)
            return tr_reshape_output(call, 0, call->in[0], &call->in[0]->shape);
    }
    return tr_map_strings(call, replace, self);
}

static tr_status *regex_run(tr_call *call) {
    regex self = *(const regex *)call->params;
    if (call->input_count > 1) TR_TRY(compile(call->node, tr_string_at(call->in[1], 0), &self.code));
    if (call->input_count > 2) self.rewrite = tr_string_at(call->in[2], 0);
    self.groups = tr_allocated(pcre2_match_data_create(MOST_GROUPS, NULL));
    self.limits = tr_allocated(pcre2_match_context_create(NULL));
    pcre2_set_match_limit(self.limits, TR_MAX_REGEX_STEPS);
    pcre2_set_heap_limit(self.limits, TR_MAX_REGEX_KIB);

    tr_status *status = call->node->op->variant == REPLACE ? replace_all(call, &self)
                                                           : tr_map_strings(call, match_whole, &self);
    pcre2_match_context_free(self.limits);
    pcre2_match_data_free(self.groups);
    if (call->input_count > 1) pcre2_code_free(self.code);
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
