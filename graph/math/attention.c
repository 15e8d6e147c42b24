/* A task takes a block of one head's queries through both products, while their scores are in its cache. */
#include "graph/math/attention.h"

#include "base/clones.h"
#include "base/memory.h"
#include "base/tuning.h"
#include "graph/math/isa.h"
#include "graph/math/product.h"
#include "graph/math/scratch.h"
#include "graph/math/words.h"

#include <math.h>

enum {
    FEWEST_BLOCK_ROWS = 4 * TR_TILE_ROWS, /* fewer would wait for the keys and values to arrive */
    MOST_BLOCK_ROWS = 12 * TR_TILE_ROWS,
    MOST_UNPACKED_ROWS = 4,
};

typedef struct {
    const tr_attention *attention;
    int64_t rows, blocks; /* of a block, and of a head */
    bool packs, rounds;
    int64_t key_floats, value_floats, score_floats, word_floats;
} plan;

/* One thread's. */
typedef struct {
    float *keys, *values, *scores, *words, *results;
    const float *packed_keys, *packed_values; /* what those were packed from */
    int64_t head, first, rows;
    float factors[MOST_BLOCK_ROWS]; /* by which the weights of each row still have to be multiplied */
} block;

static int64_t offset_in(const tr_head_matrices *matrices, int64_t head, int64_t row) {
    int64_t offset = row * matrices->down;
    for (int axis = matrices->rank - 1; head > 0 && axis >= 0; head /= matrices->sizes[axis--])
        offset += head % matrices->sizes[axis] * matrices->strides[axis];
    return offset;
}

static float *row_of(const tr_head_matrices *matrices, int64_t head, int64_t row) {
    return (float *)matrices->data + offset_in(matrices, head, row);
}

/* ---- The steps ---- */

static void combine(const tr_score_step *step, const float *operand, float *scores, int64_t count) {
    const bool is_scalar = step->operand.across == 0;
    if (step->scores_are_second) {
        tr_binary_f32(step->loop, is_scalar ? TR_SCALAR_LEFT : TR_TWO_VECTORS, operand, scores, scores,
                      count);
        return;
    }
    const bool inverts = step->loop == TR_BINARY_DIV && is_scalar && isnormal(1 / *operand);
    tr_binary_f32(inverts ? TR_BINARY_MUL : step->loop, is_scalar ? TR_SCALAR_RIGHT : TR_TWO_VECTORS, scores,
                  inverts ? &(float){1 / *operand} : operand, scores, count);
}

TR_CLONED static void replace_where(const uint8_t *restrict condition, uint8_t replaces, float other,
                                    float *restrict scores, int64_t count) {
    for (int64_t i = 0; i < count; i++) scores[i] = condition[i] == replaces ? other : scores[i];
}

static void select_row(const tr_score_step *step, const uint8_t *condition, const float *other, float *scores,
                       int64_t count) {
    if (step->condition.across && !step->operand.across) {
        replace_where(condition, step->scores_are_second, *other, scores, count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        if (condition[i * step->condition.across] == step->scores_are_second)
            scores[i] = other[i * step->operand.across];
}

static void take_softmax(block *self, int64_t count, bool is_last) {
    for (int64_t row = 0; row < self->rows; row++) {
        float *scores = self->scores + row * count;
        const float factor = 1 / tr_isa_in_use->rows->exponentiate(scores, count);
        self->factors[row] = is_last ? factor : 1;
        if (!is_last) tr_binary_f32(TR_BINARY_MUL, TR_SCALAR_RIGHT, scores, &factor, scores, count);
    }
}

static void take_step(block *self, const tr_score_step *step, int64_t count) {
    const float *operand = row_of(&step->operand, self->head, self->first);
    if (step->kind == TR_SCORES_SELECT) {
        const uint8_t *condition =
            (const uint8_t *)step->condition.data + offset_in(&step->condition, self->head, self->first);
        for (int64_t row = 0; row < self->rows; row++)
            select_row(step, condition + row * step->condition.down, operand + row * step->operand.down,
                       self->scores + row * count, count);
    } else if (step->operand.down == step->operand.across * count) {
        combine(step, operand, self->scores, self->rows * count);
    } else {
        for (int64_t row = 0; row < self->rows; row++)
            combine(step, operand + row * step->operand.down, self->scores + row * count, count);
    }
}

/* ---- The products ---- */

/* Points a product at its right operand in words of bfloat16, which lie as its floats did. */
static void round_right(tr_product *product, float *words) {
    const tr_row_loops *loops = tr_isa_in_use->rows;
    const float *b = product->b;
    const int64_t depth = product->depth, pairs = tr_word_count(TR_WORD_BFLOAT16, depth),
                  step = product->b_step;
    if (step == 1) {
        for (int64_t j = 0; j < product->columns; j++)
            loops->round_row(b + j * product->b_stride, depth, words + j * pairs);
        product->b_stride = pairs;
    } else {
        for (int64_t k = 0; k < depth; k += 2)
            loops->round_rows(b + k * step, k + 1 < depth ? b + (k + 1) * step : NULL, product->columns,
                              words + k / 2 * product->columns);
        product->b_step = product->columns;
    }
    product->b = words;
}

static void round_left(tr_product *product, float *words) {
    const int64_t pairs = tr_word_count(TR_WORD_BFLOAT16, product->depth);
    for (int64_t row = 0; row < product->rows; row++)
        tr_isa_in_use->rows->round_row((const float *)product->a + row * product->a_stride, product->depth,
                                       words + row * pairs);
    product->a = words;
    product->a_stride = product->depth = pairs;
    product->words = TR_WORD_BFLOAT16;
}

/* Points a product at its right operand, which is packed unless that was done for the block before. */
static void pack_once(const plan *whole, const block *self, tr_product *product, const float **source,
                      float *packed) {
    if (*source != product->b) {
        *source = product->b;
        if (whole->rounds) round_right(product, self->words);
        const int64_t depth =
            whole->rounds ? tr_word_count(TR_WORD_BFLOAT16, product->depth) : product->depth;
        tr_pack_f32((tr_team){0}, product->b, product->b_stride, product->b_step, depth, product->columns,
                    packed);
    }
    product->b = packed;
    product->packed = true;
    if (whole->rounds) round_left(product, self->words);
}

static tr_status *make_scores(const plan *whole, block *self) {
    const tr_attention *job = whole->attention;
    tr_product product = {.rows = self->rows,
                          .columns = job->key_count,
                          .depth = job->depth,
                          .a = row_of(&job->queries, self->head, self->first),
                          .a_stride = job->queries.down,
                          .a_step = job->queries.across,
                          .b = row_of(&job->keys, self->head, 0),
                          .b_stride = job->keys.down,
                          .b_step = job->keys.across,
                          .c = self->scores,
                          .c_stride = job->key_count};
    if (whole->packs) pack_once(whole, self, &product, &self->packed_keys, self->keys);
    if (whole->packs || product.a_step != 1 || product.b_step != 1)
        return tr_multiply_f32((tr_team){0}, &product);
    for (int64_t row = 0; row < self->rows; row++)
        tr_isa_in_use->rows->dots((const float *)product.a + row * product.a_stride, product.b,
                                  product.b_stride, job->depth, self->scores + row * job->key_count,
                                  job->key_count);
    return NULL;
}

static tr_status *weigh_values(const plan *whole, block *self) {
    const tr_attention *job = whole->attention;
    tr_product product = {.rows = self->rows,
                          .columns = job->width,
                          .depth = job->key_count,
                          .a = self->scores,
                          .a_stride = job->key_count,
                          .a_step = 1,
                          .b = row_of(&job->values, self->head, 0),
                          .b_stride = job->values.across,
                          .b_step = job->values.down,
                          .c = self->results,
                          .c_stride = job->width};
    if (whole->packs) pack_once(whole, self, &product, &self->packed_values, self->values);
    TR_TRY(tr_multiply_f32((tr_team){0}, &product));
    float *to = row_of(&job->result, self->head, self->first);
    for (int64_t row = 0; row < self->rows; row++, to += job->result.down) {
        const float *sums = self->results + row * job->width;
        if (job->result.across == 1)
            tr_binary_f32(TR_BINARY_MUL, TR_SCALAR_RIGHT, sums, &self->factors[row], to, job->width);
        else
            for (int64_t i = 0; i < job->width; i++)
                to[i * job->result.across] = sums[i] * self->factors[row];
    }
    return NULL;
}

static tr_status *attend_blocks(void *context, tr_piece piece) {
    const plan *whole = context;
    const tr_attention *job = whole->attention;
    block self = {.keys = piece.scratch};
    self.values = self.keys + whole->key_floats;
    self.scores = self.values + whole->value_floats;
    self.words = self.scores + whole->score_floats;
    self.results = self.words + whole->word_floats;
    for (int64_t index = piece.begin; index < piece.end; index++) {
        self.head = index / whole->blocks;
        self.first = index % whole->blocks * whole->rows;
        self.rows = tr_min(whole->rows, job->query_count - self.first);
        TR_TRY(make_scores(whole, &self));
        for (int i = 0; i < job->step_count; i++) {
            if (job->steps[i].kind == TR_SCORES_SOFTMAX)
                take_softmax(&self, job->key_count, i == job->step_count - 1);
            else
                take_step(&self, &job->steps[i], job->key_count);
        }
        TR_TRY(weigh_values(whole, &self));
    }
    return NULL;
}

static int64_t whole_lines(int64_t floats) {
    return (floats + 15) & -16;
}

tr_status *tr_attend(tr_team team, const tr_attention *attention) {
    const int64_t queries = attention->query_count, keys = attention->key_count;
    const int64_t most_rows = tr_min(tr_max(TR_ATTENTION_SCORES / keys, FEWEST_BLOCK_ROWS), MOST_BLOCK_ROWS) /
                              TR_TILE_ROWS * TR_TILE_ROWS;
    plan self = {attention, .packs = queries > MOST_UNPACKED_ROWS};
    self.rows =
        tr_min(queries, tr_ceil_div(queries, tr_ceil_div(queries, most_rows) * TR_TILE_ROWS) * TR_TILE_ROWS);
    self.blocks = tr_ceil_div(queries, self.rows);
    self.key_floats = self.packs ? whole_lines(tr_packed_count(attention->depth, keys)) : 0;
    self.value_floats = self.packs ? whole_lines(tr_packed_count(keys, attention->width)) : 0;
    self.score_floats = whole_lines(self.rows * keys);
    self.rounds = attention->may_round && self.packs && tr_has_bfloat16_products() &&
                  attention->queries.across == 1 && attention->keys.across == 1 &&
                  attention->values.across == 1;
    if (self.rounds)
        self.word_floats =
            whole_lines((tr_max(keys, self.rows) + 1) *
                        (tr_max(tr_max(attention->depth, attention->width), self.rows) + 1) / 2);
    const int64_t floats = self.key_floats + self.value_floats + self.score_floats + self.word_floats +
                           self.rows * attention->width;
    const int64_t cycles = (self.rows + 4) * keys * (attention->depth + attention->width + 32) / 16 + 500;
    return tr_parallel_try(team, attention->heads * self.blocks, cycles, floats * (int64_t)sizeof(float),
                           attend_blocks, &self);
}
