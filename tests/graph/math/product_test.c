#include "graph/math/product.h"
#include "tests/graph/math/variants.h"

enum {
    TURN_A = 1,
    TURN_B = 2,
    PACKED = 4,
    FINISHED = 8,
    ALL_WAYS = 16,
};

static const tr_self_gate silu = {TR_GATE_LOGISTIC, 1};

static double expected(const tr_product *product, const float *addend, int64_t row, int64_t column) {
    const float *a = product->a, *b = product->b;
    double sum = 0;
    for (int64_t k = 0; k < product->depth; k++)
        sum += (double)a[row * product->a_stride + k * product->a_step] *
               b[column * product->b_stride + k * product->b_step];
    if (!product->finish.bias) return sum;
    sum = sum * product->finish.scale[column] + product->finish.bias[column];
    sum = fmin(fmax(sum + addend[row * product->columns + column], -2), 3);
    return sum / (1 + exp(-sum));
}

static tr_product product_of(int64_t rows, int64_t columns, int64_t depth, const void *a, const void *b,
                             int way) {
    return (tr_product){.rows = rows,
                        .columns = columns,
                        .depth = depth,
                        .a = a,
                        .b = b,
                        .c_stride = columns,
                        .a_stride = way & TURN_A ? 1 : depth,
                        .a_step = way & TURN_A ? rows : 1,
                        .b_stride = way & TURN_B ? depth : 1,
                        .b_step = way & TURN_B ? 1 : columns};
}

static void check_product(int64_t rows, int64_t columns, int64_t depth, int way) {
    const size_t bytes = (size_t)(rows * columns) * sizeof(float);
    float *a = noise(rows * depth), *b = noise(depth * columns), *bias = noise(2 * columns),
          *addend = noise(rows * columns);
    float *packed = noise(tr_packed_count(depth, columns)), *results[2];
    tr_product plain = product_of(rows, columns, depth, a, b, way);
    if (way & FINISHED)
        plain.finish = (tr_finish){bias + columns, bias, .clamps = true, .low = -2, .high = 3, .gate = &silu};
    for (int shared = 0; shared < 2; shared++) {
        const tr_team team = shared ? crowd() : (tr_team){0};
        tr_product product = plain;
        product.c = results[shared] = tr_memdup(addend, bytes);
        if (way & FINISHED) product.finish.addend = product.c;
        if (way & PACKED) {
            tr_pack_f32(team, b, plain.b_stride, plain.b_step, depth, columns, packed);
            float *unpacked = noise(depth * columns);
            if (depth) tr_unpack_f32(team, packed, plain.b_stride, plain.b_step, depth, columns, unpacked);
            assert_memory_equal(unpacked, b, (size_t)(depth * columns) * sizeof(float));
            free(unpacked);
            product.b = packed;
            product.packed = true;
        }
        assert_ok(tr_multiply_f32(team, &product));
    }
    assert_memory_equal(results[0], results[1], bytes);
    for (int64_t i = 0; i < rows * columns; i++)
        assert_near(results[0][i], expected(&plain, addend, i / columns, i % columns),
                    1e-6 + 1e-7 * (double)depth, i);
    float *const all[] = {a, b, bias, addend, packed, results[0], results[1]};
    for (size_t i = 0; i < TR_COUNT(all); i++) free(all[i]);
}

static void every_tile_and_edge(void **state) {
    (void)state;
    int way = 0;
    for (int rows = 1; rows <= 13; rows++)
        for (int columns = 1; columns <= 135; columns++)
            check_product(rows, columns, (rows + columns) % 11, way++ % ALL_WAYS);
}

static void blocks_slices_and_dots(void **state) {
    (void)state;
    static const int sizes[][3] = {{1, 300, 601},  {2, 70, 130},  {75, 1, 99}, {530, 19, 40},
                                   {14, 150, 530}, {7, 21, 2700}, {1, 200, 7}, {1, 21, 2700}};
    for (size_t i = 0; i < TR_COUNT(sizes); i++)
        for (int way = 0; way < ALL_WAYS; way++) check_product(sizes[i][0], sizes[i][1], sizes[i][2], way);
}

static double *double_noise(int64_t count) {
    float *narrow = noise(count);
    double *values = tr_alloc_array((size_t)count + 1, sizeof(double));
    for (int64_t i = 0; i < count; i++) values[i] = narrow[i] / 3.0;
    free(narrow);
    return values;
}

/* A batch of two, which share b. */
static void check_doubles(int64_t rows, int64_t columns, int64_t depth, int way) {
    const int64_t size = rows * columns;
    double *a = double_noise(2 * rows * depth), *b = double_noise(depth * columns), *results[2];
    tr_product product = product_of(rows, columns, depth, a, b, way);
    product.batch = &(tr_product_batch){1, {2}, {{rows * depth, 0, size}}};
    for (int shared = 0; shared < 2; shared++) {
        product.c = results[shared] = double_noise(2 * size);
        assert_ok(tr_multiply(shared ? crowd() : (tr_team){0}, TR_DOUBLE, &product));
    }
    assert_memory_equal(results[0], results[1], 2 * (size_t)size * sizeof(double));
    for (int64_t i = 0; i < 2 * size; i++) {
        const double *row = a + i / size * rows * depth + i % size / columns * product.a_stride;
        double sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += row[k * product.a_step] * b[i % columns * product.b_stride + k * product.b_step];
        assert_near(results[0][i], sum, 1e-16 * (double)depth, i);
    }
    double *const all[] = {a, b, results[0], results[1]};
    for (size_t i = 0; i < TR_COUNT(all); i++) free(all[i]);
}

static void doubles_of_every_edge_and_block(void **state) {
    (void)state;
    for (int rows = 1; rows <= 13; rows++)
        for (int columns = 1; columns <= 67; columns++)
            check_doubles(rows, columns, (rows + columns) % 7, rows * columns % 4);
    for (int way = 0; way < 4; way++) check_doubles(203, 35, 530, way);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_tile_and_edge),
                                       cmocka_unit_test(blocks_slices_and_dots),
                                       cmocka_unit_test(doubles_of_every_edge_and_block)};
    return run_on_every_variant(tests, TR_COUNT(tests));
}
