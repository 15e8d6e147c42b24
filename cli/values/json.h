/* Tensors as JSON: nested lists of numbers, true and false, or strings. A string that is not UTF-8 is
 * {"b64": ...}, a complex number is [real, imaginary], and what JSON has no number for is in quotes: "NaN".
 */
#pragma once

#include "base/tensor.h"

#include <jansson.h>

/* Also takes NaN and Infinity without quotes, and integers of any size, which all become strings. */
tr_status *tr_json_parse(tr_bytes text, json_t **out);
tr_status *tr_tensor_from_json(const json_t *json, tr_dtype dtype, tr_tensor **out);

/* Appends the values. Jansson is not used for these, as it has neither uint64 nor the short form of a
 * float32. With `shorten`, for people, a long axis shows only its ends and rows go on lines of their own. */
tr_status *tr_put_values(tr_text *text, const tr_tensor *tensor, bool shorten);

/* A JSON string, in which bytes that are not UTF-8 have become '?'. */
json_t *tr_json_text(const char *text);
/* A list of sizes, or null for an unknown rank. */
json_t *tr_json_shape(const tr_shape *shape);
/* Both take the reference. */
void tr_put_json(tr_text *text, json_t *json);
void tr_json_print(json_t *json);
