/* The runtime's only C++. No exception leaves it. */
#include "graph/ops/strings/re2.h"

#include <new>
#include <re2/re2.h>

struct tr_regex : RE2 {
    using RE2::RE2;
};

tr_regex *tr_re2_new(const char *pattern, size_t size) try {
    return new tr_regex(re2::StringPiece(pattern, size), RE2::Quiet);
} catch (const std::bad_alloc &) {
    return nullptr;
}

void tr_re2_free(tr_regex *regex) {
    delete regex;
}

const char *tr_re2_fault(const tr_regex *regex) {
    return regex->ok() ? nullptr : regex->error().c_str();
}

int tr_re2_group_count(const tr_regex *regex) {
    return regex->NumberOfCapturingGroups();
}

int tr_re2_match(const tr_regex *regex, const char *text, size_t size, size_t from, bool whole,
                 tr_span *groups, int count) try {
    re2::StringPiece found[TR_RE2_MOST_GROUPS];
    if (!regex->Match({text, size}, from, size, whole ? RE2::ANCHOR_BOTH : RE2::UNANCHORED, found, count))
        return 0;
    for (int i = 0; i < count; i++) {
        const size_t begin = found[i].data() ? static_cast<size_t>(found[i].data() - text) : 0;
        groups[i] = {begin, begin + found[i].size()};
    }
    return 1;
} catch (const std::bad_alloc &) {
    return -1;
}
