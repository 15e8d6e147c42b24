/* The equations of Einsum, such as "...ij,...jk->...ik". */
#pragma once

#include "base/shape.h"

enum {
    TR_NO_ELLIPSIS = -1,
    TR_MOST_LABELS = 2 * TR_MAX_RANK,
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
