/* Tensors as JSON: nested lists of numbers, true and false, or strings. A string that is not UTF-8 is
 * {"b64": ...}, a complex number is [real, imaginary], and what JSON has no number for is in quotes: "NaN".
 */
#pragma once

#include "base/tensor.h"
#include "cli/values/json_reader.h"

#include <jansson.h>

/* ---- Reading ---- */

/* All of `text`. Overflow, or a fraction that an integer would lose, is an error. */
tr_status *tr_tensor_from_json(tr_bytes text, tr_dtype dtype, tr_tensor **out);
/* The next value. `most_elements` is what tr_json_measure says of it. */
tr_status *tr_json_read_tensor(tr_json_reader *reader, tr_dtype dtype, int64_t most_elements,
                               tr_tensor **out);

/* A tensor that is read a row at a time, with other things between the rows. */
typedef struct {
    tr_dtype dtype;
    tr_tensor *elements; /* flat; `count` of them are set */
    int64_t count, rows;
    tr_shape shape; /* of a row */
    tr_text scratch;
} tr_json_column;

/* Close it even if this fails. */
tr_status *tr_json_column_open(tr_dtype dtype, int64_t most_elements, tr_json_column *out);
tr_status *tr_json_column_add(tr_json_column *self, tr_json_reader *reader);
/* Without `has_rows`, the one value that was added is the tensor. */
tr_status *tr_json_column_tensor(const tr_json_column *self, bool has_rows, tr_tensor **out);
void tr_json_column_close(tr_json_column *self);

/* ---- Writing ---- */

typedef enum {
    TR_VALUES_STRICT,
    TR_VALUES_FOR_PEOPLE,    /* a long axis shows only its ends, and rows go on lines of their own */
    TR_VALUES_SERVED,        /* NaN and Infinity go without quotes */
    TR_VALUES_SERVED_BINARY, /* and every string is {"b64": ...} */
} tr_values_style;

/* Appends the values. Jansson is not used for these, as it has neither uint64 nor the short form of a
 * float32. */
tr_status *tr_put_values(tr_text *text, const tr_tensor *tensor, tr_values_style style);
/* The index-th of the parts that are left when the first `axes` axes are taken off. */
tr_status *tr_put_part(tr_text *text, const tr_tensor *tensor, int axes, int64_t index,
                       tr_values_style style);

/* A JSON string, in which bytes that are not UTF-8 have become '?'. */
json_t *tr_json_text(const char *text);
/* Takes the reference to `value`. The key is made valid in the same way. */
void tr_json_set(json_t *object, const char *key, json_t *value);
/* A list of sizes, or null for an unknown rank. */
json_t *tr_json_shape(const tr_shape *shape);
/* Both take the reference. */
void tr_put_json(tr_text *text, json_t *json);
void tr_json_print(json_t *json);
