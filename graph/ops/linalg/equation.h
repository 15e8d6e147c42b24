/* The equations of Einsum, such as "...ij,...jk->...ik". */
#pragma once

#include "base/shape.h"

enum {
    TR_NO_ELLIPSIS = -1,
    TR_MOST_LABELS = 2 * TR_MAX_RANK,
    /* The axes under an ellipsis get labels too, counted back from the last of these. */
    TR_ALL_LABELS = TR_MOST_LABELS + TR_MAX_RANK,
};

/* The axes of one tensor. Labels are numbered from 0, in the order in which they first appear. */
typedef struct {
    int count, labels[TR_MAX_RANK];
    int ellipsis; /* how many labels come before it */
} tr_term;

typedef struct {
    int input_count, label_count;
    tr_term inputs[2], output;
} tr_equation;

tr_status *tr_equation_parse(const char *text, tr_equation *out);

/* Of an axis of a tensor that the term fits. */
static inline int tr_label_of(const tr_term *term, int rank, int axis) {
    const int hidden = rank - term->count;
    if (hidden == 0 || axis < term->ellipsis) return term->labels[axis];
    if (axis >= term->ellipsis + hidden) return term->labels[axis - hidden];
    return TR_ALL_LABELS - hidden + (axis - term->ellipsis);
}
