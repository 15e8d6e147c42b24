/* Random bits from a state that the program carries: a key, and a counter that each use advances. The bits
 * are laid out as XLA does on a CPU, so that equal states give its numbers. */
#include "base/clones.h"
#include "base/convert.h"
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/random/philox.h"

#include <Random123/threefry.h>

/* TensorFlow's numbers for the algorithms. 3 leaves the choice to the device. */
enum {
    PHILOX = 1,
    THREEFRY = 2,
    ANY_ALGORITHM = 3
};

static tr_status *generator_shape(tr_shapes *shapes) {
    int64_t length = TR_UNKNOWN_SIZE;
    TR_TRY(tr_expect_rank(shapes->in[0], 0, "algorithm"));
    TR_TRY(tr_expect_vector(shapes->in[1], &length, "initial_state"));
    if (length >= 0 && length != 2 && length != 3)
        return tr_invalid("initial_state must have 2 or 3 elements");
    shapes->out[0] = TR_SHAPE(length);
    return tr_input_as_shape(shapes, 2, &shapes->out[1]);
}

static void draw_philox(tr_tensor *state, uint32_t *words, int64_t count) {
    uint64_t *parts = state->data;
    tr_philox stream = {.key = parts[0], .low = parts[1], .high = parts[state->count == 3 ? 2 : 0]};
    tr_philox_blocks(&stream, tr_ceil_div(count, TR_PHILOX_WORDS), words);
    parts[1] = stream.low;
    if (state->count == 3) parts[2] = stream.high;
}

/* Writes the next block's two words. */
static void draw_pair(uint64_t *state, uint32_t *first, uint32_t *second) {
    const threefry2x32_key_t key = {{(uint32_t)state[0], (uint32_t)(state[0] >> 32)}};
    const threefry2x32_ctr_t counter = {{(uint32_t)state[1], (uint32_t)(state[1] >> 32)}};
    const threefry2x32_ctr_t block = threefry2x32(counter, key);
    *first = block.v[0];
    *second = block.v[1];
    state[1]++;
}

/* A block's words go to neighbours along the first axis of even size, or else along the longest. */
static void draw_threefry(uint64_t *state, uint32_t *words, const tr_shape *shape) {
    int axis = 0;
    for (int i = 1; i < shape->rank && shape->dims[axis] % 2; i++)
        if (shape->dims[i] % 2 == 0 || shape->dims[i] > shape->dims[axis]) axis = i;
    const int64_t length = shape->rank ? shape->dims[axis] : 1, count = tr_shape_count(shape);
    const int64_t width = shape->rank ? tr_shape_product(shape, axis + 1, shape->rank) : 1;
    for (int64_t start = 0; start < count; start += length * width)
        for (int64_t row = 0; row < length; row += 2)
            for (uint32_t *at = words + start + row * width, *end = at + width, unused; at < end; at++)
                draw_pair(state, at, row + 1 < length ? at + width : &unused);
}

static tr_status *generator_run(tr_call *call) {
    tr_tensor *state = call->out[0], *out = call->out[1];
    const int64_t algorithm = tr_int_at(call->in[0], 0);
    if (algorithm < PHILOX || algorithm > ANY_ALGORITHM)
        return tr_invalid("there is no algorithm %" PRId64, algorithm);
    tr_copy_elements(TR_UINT64, state->data, call->in[1]->data, state->count);
    if (!out->count) return NULL;
    const bool is_wide = tr_dtype_size(out->dtype) == 8;
    const int64_t count = out->count * (is_wide ? 2 : 1);
    uint32_t *words = NULL;
    TR_TRY(tr_scratch(call, count + TR_PHILOX_WORDS, sizeof *words, &words));
    if (algorithm != THREEFRY)
        draw_philox(state, words, count);
    else
        draw_threefry(state->data, words, is_wide ? &TR_SHAPE(count) : &out->shape);
    tr_convert(out->dtype, out->data, is_wide ? TR_UINT64 : TR_UINT32, words, out->count);
    return NULL;
}

/* ---- The block function by itself, from which JAX makes its numbers: two words of key, and two of counter
 * ---- */

enum {
    WORDS_IN = 4,
    PIECE = 256
};

typedef struct {
    const tr_tensor *in[WORDS_IN]; /* each has one element, or all */
    tr_tensor *const *out;
} hashing;

TR_CLONED static void hash_piece(const uint32_t *const *in, uint32_t *restrict first,
                                 uint32_t *restrict second, int64_t count) {
    const uint32_t *low = in[0], *high = in[1], *left = in[2], *right = in[3];
    for (int64_t i = 0; i < count; i++) {
        const threefry2x32_key_t key = {{low[i], high[i]}};
        const threefry2x32_ctr_t counter = {{left[i], right[i]}}, block = threefry2x32(counter, key);
        first[i] = block.v[0];
        second[i] = block.v[1];
    }
}

static void hash_range(void *context, int64_t begin, int64_t end) {
    const hashing *job = context;
    uint32_t repeated[WORDS_IN][PIECE];
    for (int i = 0; i < WORDS_IN; i++)
        if (job->in[i]->count == 1)
            tr_fill_elements(TR_UINT32, repeated[i], job->in[i]->data, tr_min(end - begin, PIECE));
    for (; begin < end; begin += PIECE) {
        const uint32_t *in[WORDS_IN];
        for (int i = 0; i < WORDS_IN; i++)
            in[i] = job->in[i]->count == 1 ? repeated[i] : tr_tensor_at(job->in[i], begin);
        hash_piece(in, tr_tensor_at(job->out[0], begin), tr_tensor_at(job->out[1], begin),
                   tr_min(end - begin, PIECE));
    }
}

static tr_status *threefry_run(tr_call *call) {
    const tr_tensor *out = call->out[0];
    hashing job = {.out = call->out};
    for (int i = 0; i < WORDS_IN && out->count; i++) {
        job.in[i] = call->in[i];
        if (job.in[i]->count == 1) continue;
        tr_region region;
        tr_tensor *whole = NULL;
        tr_region_broadcast(&job.in[i]->shape, &out->shape, &region);
        TR_TRY(tr_region_read(call->team, job.in[i], &region, &out->shape, &whole));
        job.in[i] = tr_hold(call, whole);
    }
    if (out->count) tr_parallel_for(call->team, out->count, 8, hash_range, &job);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "_XlaThreefry",
     .inputs = "low: uint32; high: uint32; left: uint32; right: uint32",
     .outputs = "first: uint32; second: uint32",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_broadcast,
     .run = threefry_run},
    {.name = "XlaRngBitGenerator",
     .inputs = "algorithm: int32; initial_state: uint64; shape: Tshape",
     .outputs = "output_key: uint64; output: dtype",
     .attrs = "dtype: {uint8, int8, int32, int64, uint32, uint64} = uint64; Tshape: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = generator_shape,
     .run = generator_run},
};
TR_REGISTER_OPS(ops);
