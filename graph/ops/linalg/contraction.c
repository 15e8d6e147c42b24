/* Turns a contraction into a batch of strided matrix products, so that transposes cost no copy. */
#include "graph/ops/linalg/contraction.h"

#include "base/convert.h"
#include "graph/math/words.h"
#include "graph/ops/array/region.h"
#include "graph/ops/linalg/side_by_side.h"

#include <string.h>

/* Of the sums. */
static tr_dtype working_type(tr_dtype dtype) {
    if (tr_kind_of(dtype) == TR_KIND_COMPLEX) return dtype;
    if (tr_kind_of(dtype) == TR_KIND_FLOAT) return dtype == TR_DOUBLE ? TR_DOUBLE : TR_FLOAT;
    return tr_dtype_size(dtype) > sizeof(int32_t) ? TR_INT64 : TR_INT32;
}

static int64_t depth_of(const tr_contraction *job) {
    int64_t depth = 1;
    for (int i = 0; i < job->summed.count; i++) depth *= job->summed.items[i].size;
    return depth;
}

/* Whether a product with so many results is large enough to pay for another pass over its operands. */
static bool pays_for_a_pass(const tr_contraction *job, int64_t count) {
    enum {
        FEWEST_TERMS = 32,
        FEWEST_USES = 16, /* of each element of an operand */
    };
    const int64_t depth = depth_of(job);
    return depth >= FEWEST_TERMS && count / FEWEST_USES >= tr_max(job->a->count, job->b->count) / depth;
}

/* A bound on the magnitudes of int64s, within a factor of two. */
static double bound_of(const tr_tensor *integers) {
    uint64_t bits = 0;
    for (const int64_t *x = integers->data; x < (const int64_t *)integers->data + integers->count; x++)
        bits |= (uint64_t)(*x < 0 ? ~*x : *x);
    return (double)bits + 1;
}

/* No CPU multiplies int64s as fast as float64s, which hold most such sums exactly. */
static bool fits_doubles(const tr_contraction *job, int64_t count) {
    return job->a->dtype == TR_INT64 && job->b->dtype == TR_INT64 && pays_for_a_pass(job, count) &&
           bound_of(job->a) * bound_of(job->b) * (double)depth_of(job) < 0x1p52;
}

/* The narrow types that have tiles of their own. */
static tr_dtype operand_type(const tr_contraction *job, tr_dtype sums, int64_t count) {
    const tr_dtype a = job->a->dtype, b = job->b->dtype;
    if (!pays_for_a_pass(job, count)) return sums;
    const tr_word_kind kind = tr_exact_words(a, b);
    if (sums == TR_FLOAT) return kind == TR_WORD_BFLOAT16 && tr_has_bfloat16_products() ? a : sums;
    if (sums != TR_INT32 || (kind != TR_WORD_INT8 && kind != TR_WORD_INT16)) return sums;
    return a == b ? a : TR_INT16;
}

static tr_status *widen(tr_call *call, tr_dtype dtype, bool conjugate, const tr_tensor **operand) {
    conjugate = conjugate && tr_kind_of(dtype) == TR_KIND_COMPLEX;
    if ((*operand)->dtype == dtype && !conjugate) return NULL;
    tr_tensor *wide = NULL;
    TR_TRY(tr_temporary(call, dtype, &(*operand)->shape, &wide));
    tr_convert_tensor(call->team, wide, *operand);
    for (int64_t i = 1; conjugate && i < 2 * wide->count; i += 2) {
        if (dtype == TR_COMPLEX64)
            ((float *)wide->data)[i] *= -1;
        else
            ((double *)wide->data)[i] *= -1;
    }
    *operand = wide;
    return NULL;
}

static void sort_as_result(tr_loops *loops) {
    for (int i = 1; i < loops->count; i++) {
        const struct tr_loop next = loops->items[i];
        int at = i;
        for (; at > 0 && loops->items[at - 1].strides.c < next.strides.c; at--)
            loops->items[at] = loops->items[at - 1];
        loops->items[at] = next;
    }
}

/* Makes one of neighbours that step evenly through all three tensors. */
static void join_loops(tr_loops *loops) {
    int count = 0;
    for (int i = 0; i < loops->count; i++) {
        struct tr_loop inner = loops->items[i];
        const struct tr_loop *outer = &loops->items[count ? count - 1 : 0];
        if (count && outer->strides.a == inner.size * inner.strides.a &&
            outer->strides.b == inner.size * inner.strides.b &&
            outer->strides.c == inner.size * inner.strides.c) {
            inner.size *= outer->size;
            count--;
        }
        loops->items[count++] = inner;
    }
    loops->count = count;
}

static int64_t *stride_in(struct tr_loop *loop, bool is_a) {
    return is_a ? &loop->strides.a : &loop->strides.b;
}

/* Copies an operand so that the summed loops come last, in order. */
static tr_status *compact(tr_call *call, tr_contraction *job, bool is_a) {
    struct tr_loop *used[TR_MOST_LOOPS + TR_MAX_RANK];
    int count = 0;
    for (int i = 0; i < job->kept.count; i++)
        if (*stride_in(&job->kept.items[i], is_a)) used[count++] = &job->kept.items[i];
    for (int i = 0; i < job->summed.count; i++)
        if (*stride_in(&job->summed.items[i], is_a)) used[count++] = &job->summed.items[i];

    tr_region region;
    tr_region_start(&region);
    for (int i = 0; i < count; i++) tr_region_add(&region, used[i]->size, *stride_in(used[i], is_a));
    int64_t stride = 1;
    for (int i = count - 1; i >= 0; stride *= used[i--]->size) *stride_in(used[i], is_a) = stride;

    const tr_tensor **operand = is_a ? &job->a : &job->b;
    tr_tensor *copy = NULL;
    TR_TRY(tr_region_read(call->team, *operand, &region, &TR_SHAPE(stride), &copy));
    *operand = tr_hold(call, copy);
    return NULL;
}

static void swap_operands(tr_contraction *job) {
    const tr_tensor *a = job->a;
    job->a = job->b;
    job->b = a;
    for (int i = 0; i < job->kept.count + job->summed.count; i++) {
        tr_operand_strides *strides = i < job->kept.count ? &job->kept.items[i].strides
                                                          : &job->summed.items[i - job->kept.count].strides;
        *strides = (tr_operand_strides){strides->b, strides->a, strides->c};
    }
}

static struct tr_loop remove_loop(tr_loops *loops, int index) {
    if (index < 0) return (struct tr_loop){.size = 1};
    const struct tr_loop loop = loops->items[index];
    memmove(&loops->items[index], &loops->items[index + 1], (size_t)(--loops->count - index) * sizeof loop);
    return loop;
}

/* The columns are c's last axis if only one operand has it or both have it last too, and the rows the longest
 * that b lacks. */
static tr_status *multiply(tr_team team, tr_contraction *job, tr_tensor *c) {
    tr_loops *kept = &job->kept;
    const tr_operand_strides *last = kept->count ? &kept->items[kept->count - 1].strides : NULL;
    const bool is_side_by_side =
        last && last->a == 1 && last->b == 1 && last->c == 1 && job->a->dtype == TR_FLOAT;
    if (last && last->b == 0) swap_operands(job);
    const struct tr_loop columns =
        remove_loop(kept, is_side_by_side || (last && last->a == 0 && last->c == 1) ? kept->count - 1 : -1);
    int longest = -1;
    for (int i = 0; i < kept->count; i++)
        if (kept->items[i].strides.b == 0 &&
            (longest < 0 || kept->items[i].size >= kept->items[longest].size))
            longest = i;
    const struct tr_loop rows = remove_loop(kept, is_side_by_side ? -1 : longest);
    const struct tr_loop depth = job->summed.count ? job->summed.items[0] : (struct tr_loop){1, {1, 1, 0}};

    tr_product_batch batch = {.rank = kept->count};
    for (int i = 0; i < kept->count; i++) {
        batch.sizes[i] = kept->items[i].size;
        batch.strides[i] = kept->items[i].strides;
    }
    const tr_product product = {.rows = rows.size,
                                .columns = columns.size,
                                .depth = depth.size,
                                .a = job->a->data,
                                .a_stride = rows.strides.a,
                                .a_step = depth.strides.a,
                                .b = job->b->data,
                                .b_stride = columns.size > 1 ? columns.strides.b : 1,
                                .b_step = depth.strides.b,
                                .c = c->data,
                                .c_stride = rows.strides.c,
                                .batch = &batch};
    if (!is_side_by_side) return tr_multiply(team, job->a->dtype, &product);
    tr_multiply_side_by_side(team, &product);
    return NULL;
}

static bool is_shared(const struct tr_loop *loop) {
    return loop->strides.a && loop->strides.b;
}

/* If both operands have c's last axis, each product would be one column wide. */
static bool pays_to_reorder(const tr_contraction *job) {
    enum {
        FEWEST_COLUMNS = 8,
        FEWEST_TERMS = 4
    };
    int last = job->kept.count - 1;
    while (last >= 0 && is_shared(&job->kept.items[last])) last--;
    return last >= 0 && last < job->kept.count - 1 && job->kept.items[last].size >= FEWEST_COLUMNS &&
           depth_of(job) >= FEWEST_TERMS;
}

/* Makes the result with its shared axes first, and copies it into place. */
static tr_status *multiply_reordered(tr_call *call, tr_contraction *job, tr_tensor *c) {
    const tr_loops all = job->kept;
    tr_region places;
    tr_region_start(&places);
    job->kept.count = 0;
    for (int shared = 1; shared >= 0; shared--)
        for (const struct tr_loop *loop = all.items; loop < all.items + all.count; loop++) {
            if (is_shared(loop) != shared) continue;
            job->kept.items[job->kept.count++] = *loop;
            tr_region_add(&places, loop->size, loop->strides.c);
        }
    int64_t count = 1;
    for (int i = all.count - 1; i >= 0; count *= job->kept.items[i--].size)
        job->kept.items[i].strides.c = count;
    join_loops(&job->kept);
    tr_tensor *reordered = NULL;
    TR_TRY(tr_temporary(call, c->dtype, &TR_SHAPE(count), &reordered));
    TR_TRY(multiply(call->team, job, reordered));
    tr_region_copy(call->team, c, &places, reordered, NULL);
    return NULL;
}

tr_status *tr_contract(tr_call *call, tr_contraction *job, tr_tensor *c) {
    if (c->count == 0 || job->a->count == 0 || job->b->count == 0) {
        tr_zero_elements(c->dtype, c->data, c->count);
        return NULL;
    }
    const tr_dtype dtype =
        c->dtype == TR_INT64 && fits_doubles(job, c->count) ? TR_DOUBLE : working_type(c->dtype);
    const tr_dtype operands = operand_type(job, dtype, c->count);
    TR_TRY(widen(call, operands, job->conjugate_a, &job->a));
    TR_TRY(widen(call, operands, job->conjugate_b, &job->b));
    tr_tensor *sums = c;
    if (dtype != c->dtype) TR_TRY(tr_temporary(call, dtype, &c->shape, &sums));
    int64_t reached = 1;
    for (int i = 0; i < job->kept.count; i++) reached *= job->kept.items[i].size;
    if (reached < sums->count) tr_zero_elements(dtype, sums->data, sums->count);

    sort_as_result(&job->kept);
    join_loops(&job->summed);
    if (job->summed.count > 1) {
        TR_TRY(compact(call, job, true));
        TR_TRY(compact(call, job, false));
        join_loops(&job->summed);
    }
    join_loops(&job->kept);
    TR_TRY(pays_to_reorder(job) ? multiply_reordered(call, job, sums) : multiply(call->team, job, sums));
    if (sums != c) tr_convert_tensor(call->team, c, sums);
    return NULL;
}
