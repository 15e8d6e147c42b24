/* RandomIndexShuffle: where an index goes in a permutation of [0, max_index] that is never stored. */
#include "base/convert.h"
#include "graph/ops/random/sampler.h"

enum {
    SEED_WORDS = 3,
    ROUNDS = 12, /* enough for the few bits of a small range to mix */
};

static tr_status *index_shuffle_shape(tr_shapes *shapes) {
    const tr_shape *seed = shapes->in[1];
    TR_TRY(tr_expect_rank_at_least(seed, 1, "seed"));
    TR_TRY(tr_expect_rank_at_most(seed, 2, "seed"));
    TR_TRY(tr_merge_size(&(int64_t){SEED_WORDS}, tr_size_at(seed, -1), "the words of a seed"));
    TR_TRY(tr_shape_from(seed->dims, seed->rank - 1, &shapes->out[0]));
    for (int i = 0; i <= 2; i += 2) {
        TR_TRY(tr_expect_rank_at_most(shapes->in[i], 1, "an index"));
        TR_TRY(tr_shape_broadcast(&shapes->out[0], shapes->in[i], &shapes->out[0]));
    }
    return NULL;
}

/* A Feistel network permutes the numbers of enough bits. It is applied until one falls in the range. */
static uint64_t permute(const uint32_t *seed, uint64_t index, uint64_t most) {
    const int half = (65 - __builtin_clzll(most | 8)) / 2;
    const uint64_t mask = (UINT64_C(1) << half) - 1, key = (uint64_t)seed[1] << 32 | seed[0];
    do {
        for (uint64_t round = 0; round < ROUNDS; round++) {
            tr_philox mixer = {.key = key, .low = index & mask, .high = round << 32 | seed[2]};
            index = (index & mask) << half | (((index >> half) + tr_philox_word(&mixer)) & mask);
        }
    } while (index > most);
    return index;
}

static tr_status *index_shuffle_run(tr_call *call) {
    const tr_tensor *seeds = NULL;
    tr_tensor *out = call->out[0];
    TR_TRY(tr_input_as(call, 1, TR_UINT32, &seeds));
    for (int64_t i = 0; i < out->count; i++) {
        const int64_t index = tr_int_at(call->in[0], i % call->in[0]->count);
        const int64_t most = tr_int_at(call->in[2], i % call->in[2]->count);
        if ((uint64_t)index > (uint64_t)most || (most < 0 && out->dtype != TR_UINT64))
            return tr_invalid("index %" PRId64 " is not in [0, %" PRId64 "]", index, most);
        const uint64_t place =
            permute(tr_tensor_at(seeds, i * SEED_WORDS % seeds->count), (uint64_t)index, (uint64_t)most);
        tr_convert(out->dtype, tr_tensor_at(out, i), TR_UINT64, &place, 1);
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "RandomIndexShuffle",
     .inputs = "index: dtype; seed: Tseed; max_index: dtype",
     .outputs = "output: dtype",
     .attrs = "rounds: int = 4; dtype: {int32, uint32, int64, uint64}; Tseed: {int32, uint32, int64, uint64}",
     .shape = index_shuffle_shape,
     .run = index_shuffle_run},
};
TR_REGISTER_OPS(ops);
