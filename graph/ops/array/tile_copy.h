/* The innermost step of a strided copy: a plane small enough for the cache, on the calling thread. */
#pragma once

#include "base/dtype.h"

#include <stdint.h>

enum {
    TR_LARGEST_ITEM = 64,
};

/* Strides are in bytes. */
typedef struct {
    int64_t size, to, from;
} tr_copy_axis;

/* An `item` is the bytes that move as one: an element, or a run of plain ones. */
void tr_copy_tile(tr_dtype dtype, int64_t item, char *to, const char *from, tr_copy_axis rows,
                  tr_copy_axis columns);
