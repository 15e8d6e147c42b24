#include "graph/ops/strings/pattern.h"

#include "base/number.h"

static tr_status *no_memory(void) {
    return tr_error(TR_RESOURCE_EXHAUSTED, "no memory for a regular expression");
}

tr_status *tr_regex_compile(tr_bytes pattern, tr_regex **out) {
    tr_regex *regex = tr_re2_new(pattern.data, pattern.size);
    if (!regex) return no_memory();
    if (!tr_re2_fault(regex)) {
        *out = regex;
        return NULL;
    }
    tr_status *status = tr_invalid("in the pattern '%.*s': %.200s", tr_quoted_size(pattern), pattern.data,
                                   tr_re2_fault(regex));
    tr_re2_free(regex);
    return status;
}

tr_regex *tr_regex_of_constant(const tr_node *node, int input) {
    const tr_tensor *pattern = node->placed && node->inputs ? node->inputs[input].node->constant : NULL;
    tr_regex *regex = NULL;
    if (pattern && pattern->dtype == TR_STRING && pattern->count == 1)
        tr_status_free(tr_regex_compile(tr_string_at(pattern, 0), &regex));
    return regex;
}

static tr_status *outcome(int result, bool *found) {
    *found = result > 0;
    return result < 0 ? no_memory() : NULL;
}

tr_status *tr_regex_find(const tr_regex *regex, tr_bytes text, size_t from, tr_span *groups, int count,
                         bool *found) {
    return outcome(tr_re2_match(regex, text.data, text.size, from, false, groups, count), found);
}

tr_status *tr_regex_matches_whole(const tr_regex *regex, tr_bytes text, bool *out) {
    return outcome(tr_re2_match(regex, text.data, text.size, 0, true, NULL, 0), out);
}
