/* Making the elements of string tensors, and walking UTF-8. */
#pragma once

#include "graph/ops/op.h"

static inline tr_string *tr_strings(tr_tensor *tensor) {
    return tensor->data;
}

TR_FAILURE tr_status *tr_string_too_long(void);
/* tr_string_make, with a status. */
tr_status *tr_string_reserve(tr_string *string, size_t size, char **text);
/* Makes `out` the pieces with the separator between them. */
tr_status *tr_string_join(tr_string *out, const tr_bytes *pieces, int64_t count, tr_bytes separator);

tr_status *tr_string_assign(tr_string *out, tr_bytes value);

/* Makes `out` a serialized TensorProto. */
tr_status *tr_string_from_tensor(tr_string *out, const tr_tensor *tensor);
/* Makes `out` the text unless `status` is a failure, which it returns. Frees the text. */
tr_status *tr_string_take_text(tr_string *out, tr_text *text, tr_status *status);

/* Appends to a string in the making. Fails past TR_MAX_STRING_BYTES. */
tr_status *tr_text_append(tr_text *text, tr_bytes more);

static inline tr_bytes tr_bytes_from(tr_bytes text, size_t begin) {
    return (tr_bytes){text.data + begin, text.size - begin};
}

static inline tr_bytes tr_bytes_between(tr_bytes text, size_t begin, size_t end) {
    return (tr_bytes){text.data + begin, end - begin};
}

/* Where the character after the one at `at` starts. Malformed text is walked too. */
static inline size_t tr_next_character(tr_bytes text, size_t at) {
    do at++;
    while (at < text.size && (text.data[at] & 0xC0) == 0x80);
    return at;
}

/* tr_parallel_for in an op that may give strings, which otherwise stays on one thread. A body that uses
 * tr_string_set must watch for its losses itself. Returns an earlier loss of this thread's. */
tr_status *tr_parallel_strings(tr_team team, int64_t count, int64_t cost, tr_range_fn *body, void *context);

typedef tr_status *tr_elements_fn(const void *context, int64_t begin, int64_t end);

/* Sets ranges of output 0's elements, on any threads. The first range's failure is reported. */
tr_status *tr_make_elements(tr_call *call, int64_t cost, tr_elements_fn *make, const void *context);

typedef tr_status *tr_string_fn(const void *context, tr_bytes text, void *element);

/* Sets each element of output 0 from the string at the same place in input 0, on any thread. */
tr_status *tr_map_strings(tr_call *call, tr_string_fn *map, const void *context);
