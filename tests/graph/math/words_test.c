/* Products of narrow, integer and complex types, and the loops over their rows. */
#include "base/convert.h"
#include "graph/math/words.h"
#include "tests/graph/math/variants.h"

#include <complex.h>

typedef struct {
    int rows, columns, depth;
} sizes;

static const sizes large[] = {{1, 70, 2100}, {7, 17, 1030}, {130, 33, 9}};

static void for_each_size(void (*check)(sizes size, bool turns)) {
    for (int rows = 1; rows <= 7; rows++)
        for (int columns = rows; columns <= 70; columns += 8)
            check((sizes){rows, columns, 1 + (rows * 5 + columns) % 19}, columns / 8 % 2);
    for (size_t i = 0; i < TR_COUNT(large); i++) check(large[i], i % 2);
}

/* Integers reach both ends of their type. */
static tr_tensor *noise_of(tr_dtype dtype, int64_t count) {
    tr_tensor *tensor = NULL;
    assert_ok(tr_tensor_new(dtype, &TR_SHAPE(count), &tensor));
    float *values = noise(2 * count);
    for (int64_t i = 0; i < count; i++) {
        const double complex number = values[2 * i] + values[2 * i + 1] * I;
        const int64_t half = INT64_C(1) << (8 * tr_min((int64_t)tr_dtype_size(dtype), 4) - 1);
        const int64_t whole = i % 7 < 3 ? -half : i % 7 == 3 ? half - 1 : (int64_t)(values[i] * (double)half);
        if (tr_dtype_is_integer(dtype))
            tr_convert(dtype, tr_tensor_at(tensor, i), TR_INT64, &whole, 1);
        else
            tr_convert(dtype, tr_tensor_at(tensor, i), TR_COMPLEX128, &number, 1);
    }
    free(values);
    return tensor;
}

static tr_product product_of(sizes size, bool turns, const tr_tensor *a, const tr_tensor *b, tr_tensor *c) {
    return (tr_product){size.rows,
                        size.columns,
                        size.depth,
                        a->data,
                        b->data,
                        c->data,
                        .a_stride = size.depth,
                        .a_step = 1,
                        .b_stride = turns ? size.depth : 1,
                        .b_step = turns ? 1 : size.columns,
                        .c_stride = size.columns};
}

static double complex number_at(const tr_tensor *tensor, int64_t index) {
    double complex number;
    tr_convert(TR_COMPLEX128, &number, tensor->dtype, tr_tensor_at(tensor, index), 1);
    return number;
}

static double complex sum_at(const tr_product *product, const tr_tensor *a, const tr_tensor *b, int64_t index,
                             uint32_t *wrapped) {
    double complex sum = 0;
    *wrapped = 0;
    for (int64_t k = 0; k < product->depth; k++) {
        const double complex left =
            number_at(a, index / product->columns * product->a_stride + k * product->a_step);
        const double complex right =
            number_at(b, index % product->columns * product->b_stride + k * product->b_step);
        sum += left * right;
        *wrapped += (uint32_t)(int64_t)creal(left) * (uint32_t)(int64_t)creal(right);
    }
    return sum;
}

static void check_result(const tr_product *product, const tr_tensor *a, const tr_tensor *b,
                         const tr_tensor *c, double tolerance) {
    for (int64_t i = 0; i < c->count; i++) {
        uint32_t wrapped = 0;
        const double complex sum = sum_at(product, a, b, i, &wrapped);
        if (c->dtype == TR_INT32)
            assert_near((uint32_t)tr_int_at(c, i), wrapped, 0, i);
        else
            assert_near(cabs(number_at(c, i) - sum), 0, tolerance, i);
    }
}

static float *pack(tr_word_kind kind, const tr_product *product, const tr_tensor *b) {
    float *packed = noise(tr_packed_word_count(kind, product->depth, product->columns));
    tr_right_operand matrix = {b->dtype,         b->data,           product->depth,
                               product->columns, product->b_stride, product->b_step};
    assert_ok(tr_pack_words(crowd(), kind, &matrix, packed));
    if (b->dtype == TR_FLOAT) return packed;
    matrix.data = noise(b->count);
    assert_ok(tr_unpack_words(crowd(), kind, packed, &matrix));
    assert_memory_equal(matrix.data, b->data, tr_tensor_bytes(b));
    free(matrix.data);
    return packed;
}

static void check_packed(sizes size, bool turns, tr_dtype a_type, tr_dtype b_type, tr_word_kind kind,
                         double tolerance) {
    const tr_dtype c_type = tr_dtype_is_integer(a_type) ? TR_INT32 : TR_FLOAT;
    const int64_t count = (int64_t)size.rows * size.columns;
    tr_tensor *all[] = {noise_of(a_type, (int64_t)size.rows * size.depth),
                        noise_of(b_type, (int64_t)size.depth * size.columns), noise_of(c_type, count),
                        noise_of(c_type, count)};
    tr_product product = product_of(size, turns, all[0], all[1], all[2]);
    float *packed = pack(kind, &product, all[1]);
    product.b = packed;
    product.packed = true;
    assert_ok(tr_multiply_words((tr_team){0}, kind, a_type, &product));
    product.c = all[3]->data;
    assert_ok(tr_multiply_words(crowd(), kind, a_type, &product));
    assert_memory_equal(all[2]->data, all[3]->data, tr_tensor_bytes(all[2]));
    check_result(&product, all[0], all[1], all[2], tolerance);
    tr_tensors_release(all, TR_COUNT(all));
    free(packed);
}

static void check_exact(sizes size, bool turns) {
    static const tr_dtype pairs[][2] = {{TR_INT8, TR_INT8},
                                        {TR_UINT8, TR_INT8},
                                        {TR_INT16, TR_UINT8},
                                        {TR_INT32, TR_INT32},
                                        {TR_BFLOAT16, TR_BFLOAT16}};
    for (size_t i = 0; i < TR_COUNT(pairs); i++)
        check_packed(size, turns, pairs[i][0], pairs[i][1], tr_exact_words(pairs[i][0], pairs[i][1]),
                     2e-7 * size.depth);
}

static void narrow_types_multiply_exactly_and_unpack(void **state) {
    (void)state;
    for_each_size(check_exact);
}

static void check_rounded(sizes size, bool turns) {
    check_packed(size, turns, TR_FLOAT, TR_FLOAT, TR_WORD_BFLOAT16, 0.006 * sqrt(size.depth));
    check_packed(size, turns, TR_FLOAT, TR_FLOAT, TR_WORD_INT8, 0.016 * sqrt(size.depth));
}

static void floats_lose_only_their_rounding(void **state) {
    (void)state;
    for_each_size(check_rounded);
}

static void each_row_and_column_has_its_own_scale(void **state) {
    (void)state;
    const float a[] = {1e-20F, -2e-20F, 0, 0, 1e10F, 2e10F, NAN, 1, INFINITY, 1},
                b[] = {1, 1e6F, 0, NAN, 1, 1e6F, 0, 1};
    const float bias[] = {0, 0, 5, 0}, sums[] = {-1e-20F, 0, 3e10F, NAN, NAN};
    float c[20];
    const tr_product product = {5, 4, 2, a, b, c, 2, 1, 1, 4, 4, .finish.bias = bias};
    assert_ok(tr_multiply_words((tr_team){0}, TR_WORD_INT8, TR_FLOAT, &product));
    for (int i = 0; i < 20; i++) {
        const double want = (double)sums[i / 4] * b[i % 4] + bias[i % 4];
        assert_near(c[i], want, fabs(want) * 0.02, i);
    }
}

static void unpacked_operands_take_any_strides(void **state) {
    (void)state;
    static const tr_dtype types[][2] = {{TR_COMPLEX64, TR_COMPLEX64}, {TR_COMPLEX128, TR_COMPLEX128},
                                        {TR_INT32, TR_INT32},         {TR_UINT8, TR_INT32},
                                        {TR_INT8, TR_INT32},          {TR_BFLOAT16, TR_FLOAT}};
    for (size_t i = 0; i < 4 * TR_COUNT(types); i++) {
        const sizes size = {i & 1 ? 2 : 9, 19, 31};
        const tr_dtype *pair = types[i / 4];
        tr_tensor *all[] = {noise_of(pair[0], (int64_t)size.rows * 31), noise_of(pair[0], 589),
                            noise_of(pair[1], (int64_t)size.rows * 19)};
        tr_product product = product_of(size, i & 2, all[0], all[1], all[2]);
        product.a_stride = i & 2 ? 1 : size.depth;
        product.a_step = i & 2 ? size.rows : 1;
        assert_ok(tr_multiply(crowd(), pair[0], &product));
        check_result(&product, all[0], all[1], all[2], pair[0] == TR_COMPLEX128 ? 1e-13 : 1e-5);
        tr_tensors_release(all, TR_COUNT(all));
    }
}

static void gates_follow_their_curves(void **state) {
    (void)state;
    static const tr_self_gate gates[] = {
        {TR_GATE_NORMAL, 0.70710678F}, {TR_GATE_LOGISTIC, 1.6F, 0.07F}, {TR_GATE_RAMP, 0.25F, 0.5F}};
    float x[403] = {NAN, INFINITY, -INFINITY, 1e30F, -1e30F}, y[403];
    for (int i = 5; i < 403; i++) x[i] = (float)(i - 200) / 20;
    for (const tr_self_gate *gate = gates; gate < gates + TR_COUNT(gates); gate++) {
        tr_isa_in_use->rows->gate(gate, x, y, 0, 1, 403);
        for (int i = 0; i < 403; i++) {
            const double v = x[i], u = gate->slope * v;
            const double open = gate->kind == TR_GATE_NORMAL ? erfc(-u) / 2
                                : gate->kind == TR_GATE_RAMP ? fmin(fmax(u + gate->extra, 0), 1)
                                                             : 1 / (1 + exp(-u - gate->extra * v * v * v));
            assert_near(y[i], v * open, 3e-7 * fabs(v), i);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(narrow_types_multiply_exactly_and_unpack),
                                       cmocka_unit_test(floats_lose_only_their_rounding),
                                       cmocka_unit_test(each_row_and_column_has_its_own_scale),
                                       cmocka_unit_test(unpacked_operands_take_any_strides),
                                       cmocka_unit_test(gates_follow_their_curves)};
    return run_on_every_extension(tests, TR_COUNT(tests));
}
