/* Ops that make tensors, or arrange their elements. Many only change a view. */
#include "graph/passes/stablehlo/translation.h"

/* Repeats the value's axes of size 1 as the result's shape says. `vector` spells that, if the type does not.
 */
static tr_status *repeat_to_result(tr_hlo *h, tr_hlo_value value, const tr_hlo_value *vector) {
    const tr_shape *shape = &h->types->shape;
    tr_hlo_size *sizes = NULL;
    if (!tr_shape_is_known(shape)) {
        if (!vector) return tr_invalid("its result's shape is not known");
        sizes = tr_arena_array(&h->whole->scratch, (size_t)shape->rank, sizeof *sizes);
    }
    const tr_port spelt = sizes ? tr_hlo_tensor(h, vector) : value.port;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (sizes) sizes[axis] = (tr_hlo_size){spelt, axis};
        if (tr_hlo_varies(&value, axis) || shape->dims[axis] == 1) continue;
        value.axes[axis] = TR_REPEATED;
        value.shape.dims[axis] = shape->dims[axis];
    }
    value.sizes = sizes;
    h->out[0] = value;
    return NULL;
}

static tr_status *place_axes(tr_hlo *h, const tr_hlo_value *value, const tr_axes *places,
                             const tr_hlo_value *vector) {
    TR_TRY(tr_take_axes(places, h->types->shape.rank, &(uint32_t){0}));
    TR_TRY(tr_expect_rank(&value->shape, places->count, "its operand"));
    return repeat_to_result(h, tr_hlo_unview(h, value, places, h->types->shape.rank), vector);
}

static tr_status *constant(tr_hlo *h) {
    tr_shape shape;
    tr_tensor *tensor = NULL;
    TR_TRY(tr_mlir_tensor(&h->whole->module, tr_hlo_attr(h, "value"), &shape, &tensor));
    shape = tensor->shape;
    h->out[0] = tr_hlo_whole(tr_hlo_constant(h, tensor), &shape);
    return shape.rank ? NULL : place_axes(h, h->out, &(tr_axes){0}, NULL);
}

static tr_status *uninitialised(tr_hlo *h) {
    const tr_hlo_value zero = tr_hlo_whole(tr_hlo_number(h, h->types->dtype, 0), &TR_SCALAR);
    return place_axes(h, &zero, &(tr_axes){0}, h->in_count ? h->in : NULL);
}

static tr_status *iota(tr_hlo *h) {
    const int axis = tr_hlo_axis(h, "iota_dimension", h->types->shape.rank);
    TR_TRY(uninitialised(h));
    if (h->whole->failure) return NULL;
    const tr_port range = TR_ADD(h, "Range", tr_hlo_number(h, TR_INT64, 0), tr_hlo_size_of(h, h->out, axis),
                                 tr_hlo_number(h, TR_INT64, 1));
    h->out->port = tr_hlo_cast(h, range, h->types->dtype);
    h->out->port_rank = 1;
    h->out->axes[axis] = 0;
    return NULL;
}

/* JAX stretches only axes that it declares to have size 1. Others may leave it to a run. */
static tr_status *broadcast(tr_hlo *h) {
    const tr_axes places = tr_hlo_axes(h, "broadcast_dimensions");
    TR_TRY(place_axes(h, h->in, &places, h->in_count > 1 ? &h->in[1] : NULL));
    if (h->in_count == 1 || h->whole->is_from_jax || tr_shape_is_known(&h->in->shape)) return NULL;
    return tr_hlo_give(h, TR_ADD(h, "BroadcastTo", tr_hlo_compact(h, h->out),
                                 tr_hlo_indices(h, tr_hlo_tensor(h, &h->in[1]))));
}

static tr_status *transpose(tr_hlo *h) {
    const tr_axes order = tr_hlo_axes(h, "permutation");
    TR_TRY(tr_expect_rank(&h->in->shape, order.count, "its operand"));
    TR_TRY(tr_take_axes(&order, order.count, &(uint32_t){0}));
    h->out[0] = tr_hlo_view(h, h->in, &order);
    return NULL;
}

/* Whether the count of elements tells all the sizes that the shape does not. */
static bool follows_from_count(const tr_shape *shape) {
    int unknown = 0, empty = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        unknown += shape->dims[axis] < 0;
        empty += shape->dims[axis] == 0;
    }
    return !unknown || unknown + empty == 1;
}

/* False unless `to` is `from` with axes of size 1 added or dropped. */
static bool pair_axes(const tr_shape *from, const tr_shape *to, tr_axes *order) {
    int next = 0;
    for (order->count = 0; order->count < to->rank; order->count++) {
        const int64_t size = to->dims[order->count];
        while (size != 1 && next < from->rank && from->dims[next] == 1) next++;
        const bool is_paired = next < from->rank && from->dims[next] == size;
        if (!is_paired && size != 1) return false;
        order->items[order->count] = is_paired ? next++ : TR_REPEATED;
    }
    while (next < from->rank && from->dims[next] == 1) next++;
    return next == from->rank;
}

static tr_status *reshape(tr_hlo *h) {
    const tr_shape *shape = &h->types->shape;
    const bool is_told = follows_from_count(shape);
    tr_axes order;
    if (is_told && pair_axes(&h->in->shape, shape, &order)) {
        h->out[0] = tr_hlo_view(h, h->in, &order);
        return NULL;
    }
    if (!h->in->port_rank && tr_shape_is_known(shape)) {
        const tr_hlo_value scalar = tr_hlo_whole(h->in->port, &TR_SCALAR);
        return place_axes(h, &scalar, &(tr_axes){0}, NULL);
    }
    const tr_port sizes = is_told || h->in_count == 1 ? tr_hlo_vector(h, shape->dims, shape->rank)
                                                      : tr_hlo_indices(h, tr_hlo_tensor(h, &h->in[1]));
    return tr_hlo_give(h, TR_ADD(h, "Reshape", tr_hlo_tensor(h, h->in), sizes));
}

static tr_status *dimension_size(tr_hlo *h) {
    const int axis = tr_hlo_axis(h, "dimension", h->in->shape.rank);
    return h->whole->failure
               ? NULL
               : tr_hlo_give(h, tr_hlo_cast(h, tr_hlo_size_of(h, h->in, axis), h->types->dtype));
}

/* ---- These keep the order that their first operand's axes lie in ---- */

/* Sets the result's view, and returns the operand's port. `order` has the axis for each of the port's. */
static tr_port begin(tr_hlo *h, tr_axes *order) {
    h->out[0] = tr_hlo_dense(h, h->in, order);
    tr_hlo_fail(h, tr_expect_rank(&h->types->shape, order->count, "its result"));
    if (!h->whole->failure) h->out->shape = h->types->shape;
    h->out->is_shared = false;
    return h->out->port;
}

static void read_in_order(const tr_hlo *h, const char *name, const tr_axes *order, int64_t *out) {
    int64_t by_axis[TR_MAX_RANK];
    tr_hlo_ints(h, name, order->count, 0, by_axis);
    for (int i = 0; i < order->count; i++) out[i] = by_axis[order->items[i]];
}

static tr_port vector_in_order(const tr_hlo *h, const char *name, const tr_axes *order) {
    int64_t values[TR_MAX_RANK];
    read_in_order(h, name, order, values);
    return tr_hlo_vector(h, values, order->count);
}

static tr_status *slice(tr_hlo *h) {
    tr_axes order;
    const tr_port x = begin(h, &order);
    if (!order.count) return NULL;
    h->out->port = TR_ADD(h, "StridedSlice", x, vector_in_order(h, "start_indices", &order),
                          vector_in_order(h, "limit_indices", &order), vector_in_order(h, "strides", &order));
    return NULL;
}

static tr_status *reverse(tr_hlo *h) {
    tr_axes order, axes = tr_hlo_axes(h, "dimensions");
    TR_TRY(tr_take_axes(&axes, h->in->shape.rank, &(uint32_t){0}));
    const tr_port x = begin(h, &order);
    for (int i = 0; i < axes.count; i++) axes.items[i] = (int64_t)h->out->axes[axes.items[i]];
    h->out->port = TR_ADD(h, "ReverseV2", x, tr_hlo_vector(h, axes.items, axes.count));
    return NULL;
}

static tr_status *concatenate(tr_hlo *h) {
    tr_axes order;
    tr_port *ports = tr_arena_array(&h->whole->scratch, (size_t)h->in_count + 1, sizeof *ports);
    ports[0] = begin(h, &order);
    for (int i = 1; i < h->in_count; i++) {
        TR_TRY(tr_expect_rank(&h->in[i].shape, order.count, "each operand"));
        ports[i] = tr_hlo_tensor_as(h, &h->in[i], &order);
    }
    ports[h->in_count] = tr_hlo_number(h, TR_INT32, h->out->axes[tr_hlo_axis(h, "dimension", order.count)]);
    if (h->in_count > 1) h->out->port = tr_hlo_add(h, "ConcatV2", ports, h->in_count + 1, NULL);
    return NULL;
}

static tr_status *pad(tr_hlo *h) {
    tr_axes order;
    const tr_port x = begin(h, &order), filler = tr_hlo_tensor(h, &h->in[1]);
    const int rank = order.count;
    int64_t low[TR_MAX_RANK], high[TR_MAX_RANK], interior[TR_MAX_RANK], pairs[TR_MAX_RANK][2];
    read_in_order(h, "edge_padding_low", &order, low);
    read_in_order(h, "edge_padding_high", &order, high);
    read_in_order(h, "interior_padding", &order, interior);
    bool is_plain = tr_hlo_is_number(filler, 0);
    for (int i = 0; i < rank; i++) {
        is_plain &= low[i] >= 0 && high[i] >= 0 && !interior[i];
        pairs[i][0] = low[i];
        pairs[i][1] = high[i];
    }
    h->out->port = is_plain ? TR_ADD(h, "Pad", x, tr_hlo_integers(h, *pairs, &TR_SHAPE(rank, 2)))
                            : TR_ADD(h, "XlaPad", x, filler, tr_hlo_vector(h, low, rank),
                                     tr_hlo_vector(h, high, rank), tr_hlo_vector(h, interior, rank));
    return NULL;
}

/* The last three operands have a number for each axis. */
static tr_status *with_vectors(tr_hlo *h) {
    const int count = h->rule->in_count;
    tr_port *ports = tr_hlo_tensors(h, 0, count);
    for (int i = count - 3; i < count; i++) ports[i] = tr_hlo_indices(h, ports[i]);
    return tr_hlo_give(h, tr_hlo_add(h, h->rule->detail, ports, count, NULL));
}

const tr_hlo_rule tr_hlo_layout_rules[] = {
    {"constant", 0, 1, 0, constant},
    {"@AllocateBuffer", 0, 1, 0, uninitialised},
    {"iota", 0, 1, 0, iota},
    {"dynamic_iota", 1, 1, 0, iota},
    {"broadcast_in_dim", 1, 1, 0, broadcast},
    {"dynamic_broadcast_in_dim", 2, 1, 0, broadcast},
    {"transpose", 1, 1, 0, transpose},
    {"reshape", 1, 1, 0, reshape},
    {"dynamic_reshape", 2, 1, 0, reshape},
    {"get_dimension_size", 1, 1, 0, dimension_size},
    {"slice", 1, 1, 0, slice},
    {"real_dynamic_slice", 4, 1, 0, with_vectors, "StridedSlice"},
    {"reverse", 1, 1, 0, reverse},
    {"concatenate", 1, 1, 0, concatenate},
    {"pad", 2, 1, 0, pad},
    {"dynamic_pad", 5, 1, 0, with_vectors, "XlaPad"},
    {0},
};
