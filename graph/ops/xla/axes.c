#include "graph/ops/xla/axes.h"

#include "proto/wire.h"

/* Far beyond any tensor, and small enough that sums of a few cannot overflow. */
#define LONGEST_SPAN (INT64_C(1) << 60)

tr_status *tr_take_axes(const tr_axes *axes, int rank, uint32_t *taken) {
    for (int i = 0; i < axes->count; i++) {
        const int64_t axis = axes->items[i];
        if (axis < 0 || axis >= rank)
            return tr_invalid("a tensor of rank %d has no axis %" PRId64, rank, axis);
        if (*taken >> axis & 1) return tr_invalid("axis %" PRId64 " is given twice", axis);
        *taken |= 1U << axis;
    }
    return NULL;
}

tr_axes tr_other_axes(int rank, uint32_t taken) {
    tr_axes others = {0};
    for (int axis = 0; axis < rank; axis++)
        if (!(taken >> axis & 1)) others.items[others.count++] = axis;
    return others;
}

static bool append(tr_axes *axes, uint64_t value) {
    if (axes->count == TR_MAX_RANK) return false;
    axes->items[axes->count++] = (int64_t)value;
    return true;
}

static bool read_field(tr_wire_field field, tr_axes *axes) {
    if (field.type == PROTOBUF_C_WIRE_TYPE_VARINT) return append(axes, field.value);
    while (field.payload.size)
        if (!tr_take_varint(&field.payload, &field.value) || !append(axes, field.value)) return false;
    return true;
}

tr_status *tr_read_dimension_numbers(const tr_node *node, tr_dimension_numbers *out) {
    *out = (tr_dimension_numbers){0};
    for (tr_bytes rest = tr_attr_bytes(node, "dimension_numbers"); rest.size;) {
        tr_wire_field field = {0};
        if (!tr_take_field(&rest, &field) ||
            (field.number < TR_DIMENSION_FIELDS && !read_field(field, &out->fields[field.number])))
            return tr_invalid("dimension_numbers is no message of at most %d axes a field", TR_MAX_RANK);
    }
    return NULL;
}

tr_attr tr_make_dimension_numbers_attr(tr_arena *arena, const tr_dimension_numbers *numbers) {
    tr_text text = {0};
    for (uint32_t number = 1; number < TR_DIMENSION_FIELDS; number++)
        for (int i = 0; i < numbers->fields[number].count; i++)
            tr_put_field(&text, &(tr_wire_field){number, PROTOBUF_C_WIRE_TYPE_VARINT,
                                                 (uint64_t)numbers->fields[number].items[i]});
    const tr_bytes message = {tr_arena_text(arena, tr_text_string(&text), text.size), text.size};
    tr_text_free(&text);
    return tr_make_attr(arena, "dimension_numbers", TR_ATTR_STRING, &message);
}

/* The spatial axes go after `before` of the two others. */
static tr_status *order_axes(const tr_axes *spatial, const tr_axes *first, const tr_axes *second, int before,
                             tr_axes *out) {
    *out = (tr_axes){spatial->count + 2};
    for (int i = 0; i < spatial->count; i++) out->items[before + i] = spatial->items[i];
    out->items[before ? 0 : spatial->count] = first->items[0];
    out->items[spatial->count + 1] = second->items[0];
    return tr_take_axes(out, out->count, &(uint32_t){0});
}

tr_status *tr_order_convolution_axes(const tr_dimension_numbers *numbers, tr_convolution_axes *out) {
    const tr_axes *f = numbers->fields;
    const int count = f[TR_INPUT_SPATIAL_AXES].count;
    if (count > TR_MAX_RANK - 3 || f[TR_KERNEL_SPATIAL_AXES].count != count ||
        f[TR_OUTPUT_SPATIAL_AXES].count != count)
        return tr_invalid("input, kernel and output must have equally many spatial axes, and at most %d",
                          TR_MAX_RANK - 3);
    TR_TRY(order_axes(&f[TR_INPUT_SPATIAL_AXES], &f[TR_INPUT_BATCH_AXIS], &f[TR_INPUT_FEATURE_AXIS], 1,
                      &out->input));
    TR_TRY(order_axes(&f[TR_KERNEL_SPATIAL_AXES], &f[TR_KERNEL_INPUT_AXIS], &f[TR_KERNEL_OUTPUT_AXIS], 0,
                      &out->kernel));
    return order_axes(&f[TR_OUTPUT_SPATIAL_AXES], &f[TR_OUTPUT_BATCH_AXIS], &f[TR_OUTPUT_FEATURE_AXIS], 1,
                      &out->output);
}

/* From the first of `count` places to the last, where they are `step` apart. */
static tr_status *span_of(int64_t count, int64_t step, int64_t *out) {
    if (step < 1 || step > INT32_MAX || count < 0 || count > LONGEST_SPAN / step)
        return tr_invalid("cannot set %" PRId64 " elements %" PRId64 " apart", count, step);
    *out = count ? (count - 1) * step + 1 : 0;
    return NULL;
}

tr_status *tr_padded_size(const tr_xla_window *window, int64_t size, int64_t *out) {
    if (tr_min(window->low, window->high) < -LONGEST_SPAN || tr_max(window->low, window->high) > LONGEST_SPAN)
        return tr_invalid("a padding of %" PRId64 " and %" PRId64 " is too wide", window->low, window->high);
    TR_TRY(span_of(tr_max(size, 0), window->spread, out));
    *out = size < 0 ? TR_UNKNOWN_SIZE : *out + window->low + window->high;
    return size >= 0 && *out < 0 ? tr_invalid("the padding cuts off more than all %" PRId64 " elements", size)
                                 : NULL;
}

tr_status *tr_count_windows(const tr_xla_window *window, int64_t size, int64_t *out) {
    int64_t padded = 0, span = 0;
    TR_TRY(tr_padded_size(window, size, &padded));
    TR_TRY(span_of(window->size, window->dilation, &span));
    if (window->stride < 1 || window->stride > INT32_MAX)
        return tr_invalid("a stride must be a positive 32-bit number, but is %" PRId64, window->stride);
    *out = padded < 0 ? TR_UNKNOWN_SIZE : padded < span || !padded ? 0 : (padded - span) / window->stride + 1;
    return NULL;
}
