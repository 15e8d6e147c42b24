/* Cursors that gather consecutive elements, and stacking what they have gathered. */
#pragma once

#include "graph/ops/data/cursor.h"

typedef struct {
    tr_cursor cursor;
    tr_tuples group;
} tr_grouper;

void tr_grouper_close(tr_cursor *cursor);
/* Takes the input's elements until the group has so many. Ends well with fewer if the input does. */
tr_status *tr_fill_group(tr_grouper *self, int64_t count);

static inline tr_tensor *tr_group_member(const tr_tuples *group, int64_t index, int component) {
    return (*tr_tuples_at(group, index))->items[component];
}

/* Makes one component of a batch from a group that is not empty. Sets *out, even on failure. */
typedef tr_status *tr_join_fn(const tr_grouper *self, int component, tr_tensor **out);

tr_join_fn tr_stack_group;
/* Takes `status`. Unless that is a failure, gives the group as a batch. It empties the group anyway. */
tr_status *tr_give_batch(tr_grouper *self, tr_status *status, tr_join_fn *join, tr_tuple **out);
/* A batch of no rows, each of which would have that shape. A size that is unknown becomes 0. */
tr_status *tr_empty_batch(tr_dtype dtype, const tr_shape *row, tr_tensor **out);

/* Part of a kind. */
#define TR_GROUPER .has_source = true, .cursor_size = sizeof(tr_grouper), .close = tr_grouper_close
