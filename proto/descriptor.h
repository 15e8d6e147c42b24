/* The fields of a message type that is named at run time. */
#pragma once

#include "base/arena.h"
#include "proto/wire.h"

typedef struct {
    uint32_t number;
    ProtobufCType type;
    bool is_repeated, is_packed;
    /* A number's as text, and a string's as it is. Empty for zero. */
    tr_bytes default_value;
} tr_field_description;

/* Describes so many fields of the message with that full name, by their names. The type is sought in a
 * serialized FileDescriptorSet or, if that has NULL data, among TensorFlow's that we have a schema for. What
 * `out` points to lives in the arena. */
tr_status *tr_describe_fields(tr_bytes descriptor_set, const char *message, const tr_bytes *names, int count,
                              tr_arena *arena, tr_field_description *out);
