/* RE2, for C. A compiled pattern may be used from any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tr_regex tr_regex;

enum {
    TR_RE2_MOST_GROUPS = 10, /* that a rewrite can name, with the whole match */
};

/* Bytes [begin, end) of the text. A group that took no part in the match is empty. */
typedef struct {
    size_t begin, end;
} tr_span;

/* NULL if there is no memory. */
tr_regex *tr_re2_new(const char *pattern, size_t size);
/* Accepts NULL. */
void tr_re2_free(tr_regex *regex);
/* What is wrong with the pattern, or NULL. */
const char *tr_re2_fault(const tr_regex *regex);
int tr_re2_group_count(const tr_regex *regex);
/* Looks from byte `from` on, and fills `count` groups. Gives 1 for a match, 0 for none and -1 for no memory.
 */
int tr_re2_match(const tr_regex *regex, const char *text, size_t size, size_t from, bool whole,
                 tr_span *groups, int count);

#ifdef __cplusplus
}
#endif
