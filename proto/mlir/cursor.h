/* The numbers of MLIR's bytecode. A cursor that has failed gives zeros, so a reader checks it only now and
 * then. */
#pragma once

#include "proto/mlir/module.h"
#include "proto/wire.h"

typedef struct {
    tr_bytes rest;
    bool failed;
} tr_mlir_cursor;

static inline tr_bytes tr_mlir_take_bytes(tr_mlir_cursor *self, uint64_t size) {
    tr_bytes bytes = {""};
    self->failed = self->failed || !tr_take_bytes(&self->rest, size, &bytes);
    return self->failed ? (tr_bytes){""} : bytes;
}

static inline uint8_t tr_mlir_take_byte(tr_mlir_cursor *self) {
    return (uint8_t)tr_mlir_take_bytes(self, 1).data[0];
}

/* The first byte's low zeros tell how many more there are. */
static inline uint64_t tr_mlir_take_number(tr_mlir_cursor *self) {
    const unsigned first = tr_mlir_take_byte(self);
    const int more = first ? __builtin_ctz(first) : 8;
    const tr_bytes bytes = tr_mlir_take_bytes(self, (uint64_t)more);
    uint64_t high = 0;
    memcpy(&high, bytes.data, bytes.size);
    return first ? high << (7 - more) | first >> (more + 1) : high;
}

static inline int64_t tr_mlir_take_signed(tr_mlir_cursor *self) {
    const uint64_t number = tr_mlir_take_number(self);
    return (int64_t)(number >> 1 ^ (0 - (number & 1)));
}

/* A number whose lowest bit is a flag. */
static inline uint64_t tr_mlir_take_flagged(tr_mlir_cursor *self, bool *flag) {
    const uint64_t number = tr_mlir_take_number(self);
    *flag = number & 1;
    return number >> 1;
}

/* -1 unless it is below `count`. */
static inline int tr_mlir_index(tr_mlir_cursor *self, uint64_t index, int count) {
    self->failed |= index >= (uint64_t)count;
    return self->failed ? -1 : (int)index;
}

/* Of things that follow, each of a byte or more. */
static inline int tr_mlir_count(tr_mlir_cursor *self, uint64_t count) {
    self->failed |= count > self->rest.size || count > INT32_MAX;
    return self->failed ? 0 : (int)count;
}

static inline int tr_mlir_take_count(tr_mlir_cursor *self) {
    return tr_mlir_count(self, tr_mlir_take_number(self));
}

static inline const tr_mlir_entry *tr_mlir_take_entry(tr_mlir_cursor *self, const tr_mlir_entry *entries,
                                                      int count) {
    const int index = tr_mlir_index(self, tr_mlir_take_number(self), count);
    return index < 0 ? NULL : &entries[index];
}

/* The names of the attributes that an op such as "gather_v2" stores as properties, or NULL. */
const char *tr_vhlo_properties(const char *versioned_name);
