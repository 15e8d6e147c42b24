/* Pieces of text graphs that the tests of pipelines share. */
#pragma once

#include "tests/support/text_graph.h"

#define NUMBERS " output_types=[int64] output_shapes=[<>]\n"
#define ROWS " output_types=[int64] output_shapes=[<?>]\n"
#define NO_CAPTURES " Targuments=[]"

#define CONSTANTS                                                                                            \
    "zero = int64[] 0\none = int64[] 1\ntwo = int64[] 2\nthree = int64[] 3\nsix = int64[] 6\nmany = "        \
    "int64[] 1000\nno = bool[] 0\n"
/* `r` is 0 to 5. */
#define SIX_NUMBERS CONSTANTS "r = RangeDataset(zero, six, one)" NUMBERS
/* An iterator over `d`: run `init`, then fetch `next`. */
#define ITERATE                                                                                              \
    "it = IteratorV2() shared_name='' container=''" NUMBERS                                                  \
    "init = MakeIterator(d, it)\nnext = IteratorGetNext(it)" NUMBERS
/* `all` is the elements of `d`. */
#define GATHER "batch = BatchDataset(d, many)" ROWS "all = DatasetToSingleElement(batch)" ROWS
