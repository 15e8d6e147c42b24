#include "graph/ops/random/philox.h"

#include "proto/witness.h"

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

void tr_philox_blocks(tr_philox *stream, int64_t blocks, uint32_t *words) {
    const philox4x32_key_t key = {{(uint32_t)stream->key, (uint32_t)(stream->key >> 32)}};
    uint64_t low = stream->low, high = stream->high;
    for (int64_t i = 0; i < blocks; i++) {
        const philox4x32_ctr_t counter = {
            {(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)}};
        const philox4x32_ctr_t block = philox4x32(counter, key);
        for (int w = 0; w < TR_PHILOX_WORDS; w++) words[i * TR_PHILOX_WORDS + w] = block.v[w];
        if (++low == 0) high++;
    }
    tr_philox_skip(stream, (uint64_t)blocks);
}
