#include "graph/math/attention.h"
#include "graph/math/words.h"
#include "tests/graph/math/variants.h"

enum {
    HEADS = 3
};

/* The heads are interleaved, as projections leave them. */
static tr_head_matrices matrices(int64_t rows, int64_t columns) {
    return (tr_head_matrices){noise(HEADS * rows * columns), 1, {HEADS}, {columns}, HEADS * columns, 1};
}

static double entry(const tr_head_matrices *self, int64_t head, int64_t row, int64_t column) {
    return ((const float *)self->data)[head * self->strides[0] + row * self->down + column * self->across];
}

static double expected(const tr_attention *job, int64_t head, int64_t query, int64_t column) {
    double total = 0, sum = 0;
    for (int64_t key = 0; key < job->key_count; key++) {
        double score = entry(&job->steps[0].operand, head, query, key);
        for (int64_t k = 0; k < job->depth; k++)
            score += entry(&job->queries, head, query, k) * entry(&job->keys, head, key, k);
        total += exp(score);
        sum += exp(score) * entry(&job->values, head, key, column);
    }
    return sum / total;
}

static void check(int64_t queries, int64_t keys, int64_t depth, int64_t width, bool may_round) {
    tr_attention job = {
        HEADS,
        queries,
        keys,
        depth,
        width,
        matrices(queries, depth),
        matrices(keys, depth),
        matrices(keys, width),
        matrices(queries, width),
        may_round,
        2,
        {{TR_SCORES_COMBINE, TR_BINARY_ADD, .operand = {noise(keys), .across = 1}}, {TR_SCORES_SOFTMAX}}};
    const size_t bytes = (size_t)(HEADS * queries * width) * sizeof(float);
    assert_ok(tr_attend(crowd(), &job));
    float *shared = tr_memdup(job.result.data, bytes);
    assert_ok(tr_attend((tr_team){0}, &job));
    assert_memory_equal(shared, job.result.data, bytes);
    const double tolerance = may_round && tr_has_bfloat16_products() ? 0.02 : 2e-6;
    for (int64_t i = 0; i < HEADS * queries * width; i += 5)
        assert_near(shared[i], expected(&job, i / width % HEADS, i / width / HEADS, i % width), tolerance, i);
    void *const all[] = {job.queries.data,          job.keys.data, job.values.data, job.result.data,
                         job.steps[0].operand.data, shared};
    for (size_t i = 0; i < TR_COUNT(all); i++) free(all[i]);
}

static void blocks_of_queries_exact_and_rounded(void **state) {
    (void)state;
    static const int sizes[][4] = {{1, 70, 19, 5}, {3, 1, 4, 17},  {5, 1, 3, 2},
                                   {75, 9, 33, 2}, {7, 67, 2, 35}, {6, 1101, 3, 2}};
    for (size_t i = 0; i < 2 * TR_COUNT(sizes); i++)
        check(sizes[i / 2][0], sizes[i / 2][1], sizes[i / 2][2], sizes[i / 2][3], i % 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(blocks_of_queries_exact_and_rounded)};
    return run_on_every_extension(tests, TR_COUNT(tests));
}
