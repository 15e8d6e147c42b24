/* Reads the features of serialized Examples and SequenceExamples straight from the wire. Features that no
 * one asks for are skipped, not unpacked. */
#pragma once

#include "graph/ops/op.h"

/* The fields that hold maps of features, and of lists of them. */
enum {
    TR_FEATURES_FIELD = 1,
    TR_FEATURE_LISTS_FIELD = 2
};

/* What a batch of examples holds under one key. A cell is one Feature: an example's or, in a feature list,
 * a step's. */
typedef struct {
    tr_bytes key;
    tr_dtype dtype;
    int64_t examples;
    tr_bytes *found; /* each example's Feature or FeatureList, with NULL data if it has none */

    int64_t cell_count;
    tr_bytes *cells;
    int64_t *example_starts; /* where each example's cells start, and the last one's end */
    int64_t *value_starts;   /* the same for each cell's values */
    int64_t most_steps, most_values;
} tr_feature_column;

/* Fills in columns whose keys and dtypes are set, from the strings of input 0, and checks their types. */
tr_status *tr_read_columns(tr_call *call, uint32_t field, tr_feature_column *columns, int count);

static inline int64_t tr_cell_size(const tr_feature_column *column, int64_t cell) {
    return column->value_starts[cell + 1] - column->value_starts[cell];
}

/* Copies a cell's values to `out`, from element `at` on. */
void tr_copy_cell(const tr_feature_column *column, int64_t cell, tr_tensor *out, int64_t at);
/* Names the feature and the example in a failure. */
tr_status *tr_blame_feature(const tr_feature_column *column, int64_t example, tr_status *status);
