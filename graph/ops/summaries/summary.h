/* Making serialized Summary messages, for ops that output one and for those that write one to a file. */
#pragma once

#include "graph/ops/op.h"
#include "proto/wire.h"

/* The fields of a Summary's value. */
enum {
    TR_SUMMARY_TAG = 1,
    TR_SUMMARY_NUMBER = 2,
    TR_SUMMARY_IMAGE = 4,
    TR_SUMMARY_HISTOGRAM = 5,
    TR_SUMMARY_AUDIO = 6,
    TR_SUMMARY_NODE_NAME = 7,
    TR_SUMMARY_TENSOR = 8,
    TR_SUMMARY_METADATA = 9,
};

/* Appends a value with a tag, unless that is empty, and so many fields more. */
tr_status *tr_summary_add(tr_text *summary, tr_bytes tag, const tr_wire_field *fields, int count);

static inline tr_wire_field tr_message_field(uint32_t number, const tr_text *message) {
    return (tr_wire_field){number, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, .payload = tr_text_bytes(message)};
}

/* Appends to a summary what a call's inputs from `first` on say. Most begin with a tag and its values. */
typedef tr_status *tr_summarise_fn(tr_call *call, int first, tr_text *out);

tr_summarise_fn tr_summarise_scalars, tr_summarise_histogram, tr_summarise_images, tr_summarise_audio;
/* Without metadata the value has no such field. */
tr_status *tr_summarise_tensor(const tr_tensor *tag, const tr_tensor *tensor, const tr_tensor *metadata,
                               tr_text *out);

/* An op's `detail`. */
typedef struct {
    tr_summarise_fn *summarise;
} tr_summariser;
