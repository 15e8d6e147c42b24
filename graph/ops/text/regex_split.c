/* RegexSplitWithOffsets. */
#include "graph/ops/strings/pattern.h"
#include "graph/ops/strings/tokens.h"
#include "graph/ops/strings/utf8.h"

enum {
    DELIMITER,
    KEPT,
    PATTERNS
};

enum {
    CYCLES_A_BYTE = 100
};

typedef struct {
    tr_regex *patterns[PATTERNS]; /* NULL in `params` where only a run tells */
    /* In a run only. */
    const tr_tensor *texts;
    bool keeps;
    bool group_is_whole; /* which spares RE2 the slow search for groups */
} splitter;

static tr_status *split_prepare(const tr_node *node, void *params) {
    for (int i = 0; i < PATTERNS; i++) ((splitter *)params)->patterns[i] = tr_regex_of_constant(node, 1 + i);
    return NULL;
}

static void split_release(void *params) {
    for (int i = 0; i < PATTERNS; i++) tr_re2_free(((splitter *)params)->patterns[i]);
}

/* Whether the pattern is one group, "(...)", as TensorFlow Text writes it. It says no when in doubt. */
static bool is_one_group(tr_bytes pattern) {
    if (pattern.size < 2 || pattern.data[0] != '(' || pattern.data[1] == '?') return false;
    int depth = 0;
    bool in_class = false;
    for (size_t at = 0; at < pattern.size; at++) {
        const char letter = pattern.data[at];
        const tr_bytes rest = tr_bytes_from(pattern, at + 1);
        const int next = rest.size ? rest.data[0] : '\0';
        if (letter == '\\') {
            if (next == 'Q') return false;
            at++;
        } else if (in_class) {
            if (letter == '[' && next == ':') return false;
            in_class = letter != ']';
        } else if (letter == '[') {
            at += 1 + (next == '^'); /* a bracket that comes first does not close it */
            if (at < pattern.size && pattern.data[at] != ']') at--;
            in_class = true;
        } else if (!(depth += (letter == '(') - (letter == ')'))) {
            return !rest.size;
        }
    }
    return false;
}

/* Most delimiters are one byte, so `known` has the answer for each: 0 until it is asked, then 1 or 2. */
static tr_status *keeps(const splitter *self, tr_bytes delimiter, tr_text *known, bool *out) {
    if (delimiter.size != 1) return tr_regex_matches_whole(self->patterns[KEPT], delimiter, out);
    if (!known->size) tr_text_add(known, (char[UINT8_MAX + 1]){0}, UINT8_MAX + 1);
    char *answer = &known->data[(uint8_t)delimiter.data[0]];
    if (!*answer) {
        TR_TRY(tr_regex_matches_whole(self->patterns[KEPT], delimiter, out));
        *answer = (char)(1 + *out);
    }
    *out = *answer > 1;
    return NULL;
}

/* The delimiter is the first group. Each search sees only what is left, so ^ matches after a delimiter. */
static tr_status *split_row(const void *context, int64_t row, tr_tokens *tokens) {
    const splitter *self = context;
    const tr_bytes text = tr_before_nul(tr_string_at(self->texts, row));
    const int group = !self->group_is_whole;
    size_t at = 0;
    while (at < text.size && tr_re2_group_count(self->patterns[DELIMITER]) > 0) {
        tr_span spans[2];
        bool found = false, is_kept = false;
        TR_TRY(
            tr_regex_find(self->patterns[DELIMITER], tr_bytes_from(text, at), 0, spans, group + 1, &found));
        if (!found) break;
        if (!spans[0].end)
            return tr_invalid("the delimiter matches the empty string, so the splitting would not end");
        const size_t begin = at + spans[group].begin, end = at + spans[group].end;
        if (begin > at) tr_add_slice(tokens, text, at, begin);
        if (self->keeps)
            TR_TRY(keeps(self, tr_bytes_between(text, begin, end), &tokens->scratch[0], &is_kept));
        if (is_kept) tr_add_slice(tokens, text, begin, end);
        at += spans[0].end;
    }
    if (at < text.size) tr_add_slice(tokens, text, at, text.size);
    return NULL;
}

static tr_status *split_shape(tr_shapes *shapes) {
    for (int i = 0; i < PATTERNS; i++) TR_TRY(tr_expect_rank(shapes->in[1 + i], 0, "a pattern"));
    return tr_shape_of_vectors(shapes);
}

static tr_status *split_run(tr_call *call) {
    const splitter *prepared = call->params;
    splitter self = {.texts = call->in[0],
                     .keeps = tr_string_at(call->in[1 + KEPT], 0).size > 0,
                     .group_is_whole = is_one_group(tr_string_at(call->in[1 + DELIMITER], 0))};
    tr_status *status = NULL;
    for (int i = 0; i < PATTERNS && !status; i++)
        if (!(self.patterns[i] = prepared->patterns[i]))
            status = tr_regex_compile(tr_string_at(call->in[1 + i], 0), &self.patterns[i]);
    if (!status)
        status = tr_tokenize(
            call,
            &(tr_tokenizer){split_row, &self, self.texts->count, tr_total_bytes(self.texts) * CYCLES_A_BYTE,
                            TR_COLUMNS(TR_TOKEN_TEXTS, TR_TOKEN_BEGINS, TR_TOKEN_ENDS, TR_ROW_SPLITS)});
    for (int i = 0; i < PATTERNS; i++)
        if (!prepared->patterns[i]) tr_re2_free(self.patterns[i]);
    return status;
}

static const tr_op ops[] = {
    {.name = "RegexSplitWithOffsets",
     .inputs = "input: string; delim_regex_pattern: string; keep_delim_regex_pattern: string",
     .outputs = "tokens: string; begin_offsets: int64; end_offsets: int64; row_splits: int64",
     TR_MAKES_TOKENS,
     .params_size = sizeof(splitter),
     .prepare = split_prepare,
     .release = split_release,
     .shape = split_shape,
     .run = split_run},
};
TR_REGISTER_OPS(ops);
