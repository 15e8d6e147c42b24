/* Philox streams, laid out so that equal seeds give TensorFlow's numbers. A stream is a plain value. */
#pragma once

#include "graph/ops/resource.h"

enum {
    TR_PHILOX_WORDS = 4 /* in a block */
};

/* A zeroed one is valid. */
typedef struct {
    uint64_t key;
    uint64_t low, high;              /* the 128-bit number of the next block */
    uint32_t words[TR_PHILOX_WORDS]; /* the block that tr_philox_word is handing out */
    int words_left;
} tr_philox;

static inline tr_philox tr_philox_seeded(int64_t seed, int64_t seed2) {
    return (tr_philox){.key = (uint64_t)seed, .high = (uint64_t)seed2};
}

/* On the actor that owns `resources`. Two zero seeds ask for fresh ones, which this draws. */
void tr_choose_seeds(tr_resources *resources, int64_t *seed, int64_t *seed2);

/* Passes over whole blocks, and drops the rest of a block that was begun. */
void tr_philox_skip(tr_philox *stream, uint64_t blocks);
/* Writes the next blocks' words. */
void tr_philox_blocks(tr_philox *stream, int64_t blocks, uint32_t *words);

/* The same for the first of every `stride` blocks. */
void tr_philox_spaced_blocks(tr_philox *stream, int64_t blocks, uint32_t stride, uint32_t *words);

/* One word at a time. Shuffles take it modulo the number of choices. */
static inline uint32_t tr_philox_word(tr_philox *stream) {
    if (stream->words_left == 0) {
        tr_philox_blocks(stream, 1, stream->words);
        stream->words_left = TR_PHILOX_WORDS;
    }
    return stream->words[TR_PHILOX_WORDS - stream->words_left--];
}

/* Uniform in [0, bound), without bias, from numbers of one word or of two. */
uint64_t tr_philox_below(tr_philox *stream, uint64_t bound, int words);

/* Uniform in [0, 1), from the low bits. */
static inline float tr_unit_float(uint32_t word) {
    return (float)(int32_t)(word & 0x7fffff) * 0x1p-23f;
}

static inline double tr_unit_double(uint32_t high, uint32_t low) {
    return (double)((int64_t)(high & 0xfffff) << 32 | low) * 0x1p-52;
}
