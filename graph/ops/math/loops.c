#include "graph/ops/math/loops.h"

#include "base/clones.h"
#include "base/convert.h"
#include "base/memory.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK_BYTES = 4096
};

typedef struct {
    _Alignas(64) double _Complex widest[BLOCK_BYTES / sizeof(double _Complex)];
} block;

tr_lane tr_lane_of(tr_dtype dtype) {
    switch (tr_kind_of(dtype)) {
    case TR_KIND_FLOAT: return dtype == TR_DOUBLE ? TR_F64 : TR_F32;
    case TR_KIND_SIGNED: return dtype == TR_INT64 ? TR_I64 : TR_I32;
    case TR_KIND_UNSIGNED: return dtype == TR_UINT64 ? TR_U64 : dtype == TR_UINT32 ? TR_I64 : TR_I32;
    case TR_KIND_QUANTIZED: return TR_I32;
    case TR_KIND_COMPLEX: return TR_C128;
    case TR_KIND_BOOL: return TR_B8;
    case TR_KIND_STRING: return TR_STR;
    default: return TR_LANE_COUNT;
    }
}

static tr_dtype lane_type(tr_lane lane) {
    static const tr_dtype types[TR_LANE_COUNT + 1] = {
        [TR_F32] = TR_FLOAT,  [TR_F64] = TR_DOUBLE,      [TR_I32] = TR_INT32, [TR_I64] = TR_INT64,
        [TR_U64] = TR_UINT64, [TR_C128] = TR_COMPLEX128, [TR_B8] = TR_BOOL,   [TR_STR] = TR_STRING};
    return types[lane];
}

tr_dtype tr_arithmetic_type(tr_dtype dtype) {
    const tr_lane lane = tr_lane_of(dtype);
    return lane == TR_LANE_COUNT ? dtype : lane_type(lane);
}

static tr_dtype result_lane(tr_dtype in_lane, tr_dtype out_type) {
    if (out_type == TR_BOOL) return TR_BOOL;
    const bool is_single = in_lane == TR_FLOAT || in_lane == TR_COMPLEX64;
    if (tr_kind_of(out_type) == TR_KIND_COMPLEX) return is_single ? TR_COMPLEX64 : TR_COMPLEX128;
    return tr_kind_of(in_lane) != TR_KIND_COMPLEX ? in_lane : is_single ? TR_FLOAT : TR_DOUBLE;
}

static tr_lane narrow_lane_of(tr_dtype dtype) {
    switch (dtype) {
    case TR_HALF: return TR_F16;
    case TR_INT8: return TR_I8;
    case TR_UINT8: return TR_U8;
    case TR_COMPLEX64: return TR_C64;
    default: return TR_LANE_COUNT;
    }
}

static bool has_lane(const tr_operation *operation, tr_lane lane) {
    return lane < TR_LANE_COUNT && (operation->unary[lane] || operation->binary[lane]);
}

tr_inner_loop tr_pick_loop(const tr_operation *operation, tr_dtype in_type, tr_dtype out_type) {
    tr_inner_loop loop = {
        .in_type = in_type, .out_type = out_type, .parameter = 8 * (double)tr_dtype_size(in_type)};
    tr_lane lane = tr_lane_of(in_type);
    if (lane == TR_LANE_COUNT) return loop;
    loop.in_lane = lane_type(lane);
    if (has_lane(operation, narrow_lane_of(in_type))) {
        lane = narrow_lane_of(in_type);
        loop.in_lane = in_type;
    } else if (!has_lane(operation, lane)) {
        if (lane != TR_F32 && lane != TR_I32 && lane != TR_U64) return loop;
        lane = lane == TR_F32 ? TR_F64 : TR_I64;
        if (in_type != TR_UINT64) loop.in_lane = lane_type(lane);
    }
    loop.unary = operation->unary[lane];
    loop.binary = operation->binary[lane];
    loop.out_lane = result_lane(loop.in_lane, out_type);
    loop.direct = (loop.unary || loop.binary) && loop.in_lane == in_type && loop.out_lane == out_type;
    loop.in_place = in_type == out_type && tr_dtype_is_plain(in_type);
    loop.checks = operation->needs == TR_SAME_SHAPES || (operation->needs && tr_dtype_is_integer(in_type));
    loop.cost = (operation->cost ? operation->cost : 1) + (loop.direct ? 0 : 4);
    return loop;
}

/* The part of an operand from `begin` on, as the loop wants it. */
static tr_strip widen(const tr_inner_loop *loop, tr_strip operand, int64_t begin, int64_t count,
                      block *room) {
    operand.data = (const char *)operand.data + (size_t)(begin * operand.step) * tr_dtype_size(loop->in_type);
    if (loop->in_lane == loop->in_type) return operand;
    tr_convert(loop->in_lane, room, loop->in_type, operand.data, operand.step ? count : 1);
    return (tr_strip){room, operand.step};
}

static void narrow(const tr_inner_loop *loop, void *out, int64_t begin, int64_t count, const block *results) {
    void *target = (char *)out + (size_t)begin * tr_dtype_size(loop->out_type);
    tr_convert(loop->out_type, target, loop->out_lane, results, count);
}

static int64_t block_length(const tr_inner_loop *loop) {
    return BLOCK_BYTES /
           tr_max((int64_t)tr_dtype_size(loop->in_lane), (int64_t)tr_dtype_size(loop->out_lane));
}

void tr_unary_widened(const tr_inner_loop *loop, void *out, const void *in, int64_t count) {
    block operands, results;
    for (int64_t done = 0, most = block_length(loop); done < count; done += most) {
        const int64_t piece = tr_min(most, count - done);
        loop->unary(&results, widen(loop, (tr_strip){in, 1}, done, piece, &operands).data, piece,
                    loop->parameter);
        narrow(loop, out, done, piece, &results);
    }
}

void tr_binary_widened(const tr_inner_loop *loop, void *out, tr_strip left, tr_strip right, int64_t count) {
    block lefts, rights, results;
    for (int64_t done = 0, most = block_length(loop); done < count; done += most) {
        const int64_t piece = tr_min(most, count - done);
        loop->binary(&results, widen(loop, left, done, piece, &lefts),
                     widen(loop, right, done, piece, &rights), piece, loop->parameter);
        narrow(loop, out, done, piece, &results);
    }
}

TR_CLONED static bool has_nan(const void *results, size_t bytes, bool are_doubles) {
    int64_t found = 0;
    int found_single = 0;
    for (size_t i = 0; are_doubles && i < bytes / sizeof(double); i++)
        found |= isnan(((const double *)results)[i]);
    for (size_t i = 0; !are_doubles && i < bytes / sizeof(float); i++)
        found_single |= isnan(((const float *)results)[i]);
    return found || found_single;
}

/* A loop of one operand or of two. */
typedef struct {
    tr_unary_fn *unary;
    tr_binary_fn *binary;
} either_loop;

/* On the operands from `skipped` bytes on. */
static void run_from(either_loop loop, void *out, tr_strip left, tr_strip right, size_t skipped,
                     int64_t count) {
    left.data = (const char *)left.data + skipped * (size_t)left.step;
    right.data = (const char *)right.data + skipped * (size_t)right.step;
    if (loop.binary)
        loop.binary(out, left, right, count, 0);
    else
        loop.unary(out, left.data, count, 0);
}

static void run_with_care(either_loop quick, either_loop careful, size_t size, void *out, tr_strip left,
                          tr_strip right, int64_t count) {
    const bool are_doubles = size == sizeof(double _Complex);
    block results; /* as `out` may be an operand */
    for (size_t done = 0, all = (size_t)count * size; done < all; done += sizeof results) {
        const size_t bytes = all - done < sizeof results ? all - done : sizeof results;
        run_from(quick, &results, left, right, done, (int64_t)(bytes / size));
        for (size_t at = has_nan(&results, bytes, are_doubles) ? 0 : bytes; at < bytes; at += size)
            if (has_nan((char *)&results + at, size, are_doubles))
                run_from(careful, (char *)&results + at, left, right, done + at, 1);
        memcpy((char *)out + done, &results, bytes);
    }
}

void tr_apply_with_care(tr_binary_fn *quick, tr_binary_fn *careful, size_t size, void *out, tr_strip left,
                        tr_strip right, int64_t count) {
    run_with_care((either_loop){.binary = quick}, (either_loop){.binary = careful}, size, out, left, right,
                  count);
}

void tr_map_with_care(tr_unary_fn *quick, tr_unary_fn *careful, size_t size, void *out, const void *in,
                      int64_t count) {
    const tr_strip operand = {in, 1};
    run_with_care((either_loop){quick}, (either_loop){careful}, size, out, operand, operand, count);
}
