/* Tensors as JSON: nested lists of numbers, true and false, or strings. A string that is not UTF-8 is
 * {"b64": ...}, a complex number is [real, imaginary], and what JSON has no number for is in quotes: "NaN".
 */
#pragma once

#include "base/tensor.h"

#include <jansson.h>

/* Also takes NaN and Infinity without quotes, and integers of any size. Jansson has no value for those, so
 * each becomes an object that only the functions below understand. */
tr_status *tr_json_parse(tr_bytes text, json_t **out);
/* Whether it stands for one number or string, as some objects do. */
bool tr_json_is_element(const json_t *json);
bool tr_json_is_whole_number(const json_t *json);
tr_status *tr_tensor_from_json(const json_t *json, tr_dtype dtype, tr_tensor **out);

typedef enum {
    TR_VALUES_STRICT,
    TR_VALUES_FOR_PEOPLE,    /* a long axis shows only its ends, and rows go on lines of their own */
    TR_VALUES_SERVED,        /* NaN and Infinity go without quotes */
    TR_VALUES_SERVED_BINARY, /* and every string is {"b64": ...} */
} tr_values_style;

/* Appends the values. Jansson is not used for these, as it has neither uint64 nor the short form of a
 * float32. */
tr_status *tr_put_values(tr_text *text, const tr_tensor *tensor, tr_values_style style);

/* A JSON string, in which bytes that are not UTF-8 have become '?'. */
json_t *tr_json_text(const char *text);
/* Takes the reference to `value`. The key is made valid in the same way. */
void tr_json_set(json_t *object, const char *key, json_t *value);
/* A list of sizes, or null for an unknown rank. */
json_t *tr_json_shape(const tr_shape *shape);
/* Both take the reference. */
void tr_put_json(tr_text *text, json_t *json);
void tr_json_print(json_t *json);
