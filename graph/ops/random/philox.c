#include "graph/ops/random/philox.h"

#include "base/clones.h"
#include "base/memory.h"
#include "proto/input_log.h"

#include <Random123/philox.h>

static uint64_t join(uint32_t low, uint32_t high) {
    return (uint64_t)high << 32 | low;
}

void tr_choose_seeds(tr_resources *resources, int64_t *seed, int64_t *seed2) {
    if (*seed != 0 || *seed2 != 0) return;
    tr_philox mixer = {.key = resources->entropy, .low = resources->serial++};
    uint32_t words[TR_PHILOX_WORDS];
    tr_philox_blocks(&mixer, 1, words);
    size_t size = sizeof words;
    tr_status_free(tr_is_replay() ? tr_recall_into(words, size, &size)
                                  : tr_note_bytes(NULL, (tr_bytes){(const char *)words, size}));
    *seed = (int64_t)join(words[0], words[1]);
    *seed2 = (int64_t)join(words[2], words[3]);
}

void tr_philox_skip(tr_philox *stream, uint64_t blocks) {
    stream->low += blocks;
    if (stream->low < blocks) stream->high++;
    stream->words_left = 0;
}

/* Only the counter's lowest word changes, so that the loop vectorises. */
TR_CLONED static void make_blocks(const tr_philox *stream, int64_t blocks, uint32_t stride,
                                  uint32_t *restrict words) {
    const philox4x32_key_t key = {{(uint32_t)stream->key, (uint32_t)(stream->key >> 32)}};
    philox4x32_ctr_t counter = {{(uint32_t)stream->low, (uint32_t)(stream->low >> 32), (uint32_t)stream->high,
                                 (uint32_t)(stream->high >> 32)}};
    for (int64_t i = 0; i < blocks; i++, counter.v[0] += stride) {
        const philox4x32_ctr_t block = philox4x32(counter, key);
        for (int w = 0; w < TR_PHILOX_WORDS; w++) words[i * TR_PHILOX_WORDS + w] = block.v[w];
    }
}

void tr_philox_blocks(tr_philox *stream, int64_t blocks, uint32_t *words) {
    tr_philox_spaced_blocks(stream, blocks, 1, words);
}

void tr_philox_spaced_blocks(tr_philox *stream, int64_t blocks, uint32_t stride, uint32_t *words) {
    for (int64_t run; blocks > 0; blocks -= run, words += run * TR_PHILOX_WORDS) {
        run = tr_min(blocks, ~(uint32_t)stream->low / stride + INT64_C(1));
        make_blocks(stream, run, stride, words);
        tr_philox_skip(stream, (uint64_t)run * stride);
    }
}

uint64_t tr_philox_below(tr_philox *stream, uint64_t bound, int words) {
    const uint64_t excess = ((words == 1 ? UINT32_MAX : UINT64_MAX) % bound + 1) % bound;
    for (;;) {
        const uint32_t low = tr_philox_word(stream);
        const uint64_t number = join(low, words == 1 ? 0 : tr_philox_word(stream));
        if (number >= excess) return number % bound;
    }
}
