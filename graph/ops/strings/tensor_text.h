/* Tensors as text for people, with long ones cut short. */
#pragma once

#include "base/tensor.h"

/* In nested brackets, as tf.print shows it, with `edge` entries at both ends of each axis. Strings are
 * quoted. A negative `edge` shows all. */
tr_status *tr_summarize_nested(tr_text *text, const tr_tensor *tensor, int64_t edge);

/* The first `most` elements, in one pair of brackets. A negative `most` shows all. */
tr_status *tr_summarize_flat(tr_text *text, const tr_tensor *tensor, int64_t most);
