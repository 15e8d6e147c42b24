#include "graph/passes/rewrite.h"
#include "graph/passes/stablehlo/translation.h"

tr_hlo_value tr_hlo_whole(tr_port port, const tr_shape *shape) {
    tr_hlo_value value = {port, *shape, shape->rank};
    for (int axis = 0; axis < shape->rank; axis++) value.axes[axis] = (int8_t)axis;
    return value;
}

tr_hlo_value tr_hlo_like(const tr_hlo_value *value, tr_port port) {
    tr_hlo_value like = *value;
    like.is_shared &= tr_same_port(port, value->port);
    like.port = port;
    return like;
}

tr_hlo_value tr_hlo_view(const tr_hlo *h, const tr_hlo_value *value, const tr_axes *order) {
    tr_hlo_value view = {value->port, {order->count}, value->port_rank, .is_shared = value->is_shared};
    tr_hlo_size *sizes =
        value->sizes ? tr_arena_array(&h->whole->scratch, (size_t)order->count, sizeof *sizes) : NULL;
    for (int i = 0; i < order->count; i++) {
        const int64_t axis = order->items[i];
        view.shape.dims[i] = axis == TR_REPEATED ? 1 : value->shape.dims[axis];
        view.axes[i] = (int8_t)(axis == TR_REPEATED ? TR_REPEATED : value->axes[axis]);
        if (sizes && axis != TR_REPEATED) sizes[i] = value->sizes[axis];
    }
    view.sizes = sizes;
    return view;
}

tr_hlo_value tr_hlo_unview(const tr_hlo *h, const tr_hlo_value *value, const tr_axes *order, int rank) {
    tr_axes back = {rank};
    for (int axis = 0; axis < rank; axis++) back.items[axis] = TR_REPEATED;
    for (int i = 0; i < order->count; i++)
        if (order->items[i] != TR_REPEATED) back.items[order->items[i]] = i;
    return tr_hlo_view(h, value, &back);
}

/* ---- From views to tensors ---- */

/* Whether broadcasting would put each axis that varies where the value has it. */
static bool lines_up(const tr_hlo_value *value) {
    const int missing = value->shape.rank - value->port_rank;
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (tr_hlo_varies(value, axis) && value->axes[axis] + missing != axis) return false;
    return missing >= 0;
}

static bool is_in_order(const tr_hlo_value *value) {
    for (int axis = 0, last = -1; axis < value->shape.rank; axis++) {
        if (!tr_hlo_varies(value, axis)) continue;
        if (value->axes[axis] < last) return false;
        last = (int)value->axes[axis];
    }
    return true;
}

/* A general product writes its result in any order at no cost. One with weights must stay as it is. */
static bool takes_any_order(const tr_hlo_value *value) {
    return !value->is_shared && tr_attr_bool(value->port.node, "_any_order");
}

bool tr_hlo_needs_transpose(const tr_hlo_value *value) {
    return !is_in_order(value) && !takes_any_order(value);
}

static tr_port reorder_product(const tr_hlo *h, const tr_node *product, const int64_t *permutation,
                               int rank) {
    const char *old = tr_attr_string(product, "equation"), *labels = strchr(old, '>') + 1;
    char *equation = tr_arena_strdup(&h->whole->scratch, old);
    for (int i = 0; i < rank; i++) equation[labels - old + i] = labels[permutation[i]];
    return tr_hlo_add(h, "Einsum", product->inputs, 2, TR_ATTRS(tr_hlo_string_attr(h, "equation", equation)));
}

/* Where the ranks agree, the port's spare axes go to the repeated ones, which saves a reshape. */
static tr_hlo_value put_in_order(const tr_hlo *h, const tr_hlo_value *value) {
    tr_hlo_value sorted = *value;
    uint32_t used = 0;
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (value->axes[axis] != TR_REPEATED) used |= 1U << value->axes[axis];
    tr_axes spare = tr_other_axes(value->port_rank, used), permutation = {0};
    for (int axis = 0; axis < value->shape.rank; axis++) {
        if (value->axes[axis] == TR_REPEATED && value->port_rank != value->shape.rank) continue;
        sorted.axes[axis] = (int8_t)permutation.count;
        permutation.items[permutation.count++] =
            value->axes[axis] == TR_REPEATED ? spare.items[--spare.count] : value->axes[axis];
        if (value->axes[axis] == TR_REPEATED) sorted.axes[axis] = TR_REPEATED;
    }
    while (spare.count) permutation.items[permutation.count++] = spare.items[--spare.count];
    sorted.port =
        takes_any_order(value)
            ? reorder_product(h, value->port.node, permutation.items, permutation.count)
            : TR_ADD(h, "Transpose", value->port, tr_hlo_vector(h, permutation.items, permutation.count));
    return sorted;
}

/* For a value that is in order. A reshape can work out one unknown size, if no other is 0. */
static tr_port fit_rank(const tr_hlo *h, const tr_hlo_value *value) {
    const int rank = value->shape.rank;
    int64_t sizes[TR_MAX_RANK];
    int unknown = 0, empty = 0;
    uint32_t varying = 0;
    for (int axis = 0; axis < rank; axis++) {
        sizes[axis] = tr_hlo_varies(value, axis) ? value->shape.dims[axis] : 1;
        unknown += sizes[axis] < 0;
        empty += sizes[axis] == 0;
        if (sizes[axis] != 1) varying |= 1U << value->axes[axis];
    }
    if (!unknown || unknown + empty == 1)
        return TR_ADD(h, "Reshape", value->port, tr_hlo_vector(h, sizes, rank));
    const tr_axes units = tr_other_axes(value->port_rank, varying);
    tr_port port = value->port;
    if (units.count)
        port = TR_ADD_WITH(h, "Squeeze",
                           TR_ATTRS(tr_hlo_ints_attr(h, "squeeze_dims", units.items, units.count)), port);
    for (int axis = 0; axis < rank; axis++)
        if (sizes[axis] == 1) port = TR_ADD(h, "ExpandDims", port, tr_hlo_number(h, TR_INT32, axis));
    return port;
}

tr_port tr_hlo_compact(const tr_hlo *h, const tr_hlo_value *value) {
    const tr_hlo_value sorted = is_in_order(value) ? *value : put_in_order(h, value);
    return sorted.port_rank == sorted.shape.rank && lines_up(&sorted) ? sorted.port : fit_rank(h, &sorted);
}

static bool repeats(const tr_hlo_value *value) {
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (value->axes[axis] == TR_REPEATED && value->shape.dims[axis] != 1) return true;
    return false;
}

tr_port tr_hlo_tensor(const tr_hlo *h, const tr_hlo_value *value) {
    if (value->items) tr_hlo_fail(h, tr_error(TR_UNIMPLEMENTED, "it takes a tuple for a tensor"));
    const tr_port compact = tr_hlo_compact(h, value);
    return repeats(value) ? TR_ADD(h, "BroadcastTo", compact, tr_hlo_shape_of(h, value)) : compact;
}

tr_port tr_hlo_tensor_as(const tr_hlo *h, const tr_hlo_value *value, const tr_axes *order) {
    const tr_hlo_value view = tr_hlo_view(h, value, order);
    return tr_hlo_tensor(h, &view);
}

tr_port *tr_hlo_tensors(const tr_hlo *h, int first, int count) {
    tr_port *ports = tr_arena_array(&h->whole->scratch, (size_t)count + TR_MAX_RANK, sizeof *ports);
    for (int i = 0; i < count; i++) ports[i] = tr_hlo_tensor(h, &h->in[first + i]);
    return ports;
}

tr_hlo_value tr_hlo_dense(const tr_hlo *h, const tr_hlo_value *value, tr_axes *order) {
    bool is_dense = value->port_rank == value->shape.rank;
    for (int axis = 0; axis < value->shape.rank; axis++) is_dense &= value->axes[axis] != TR_REPEATED;
    const tr_hlo_value dense = is_dense ? *value : tr_hlo_whole(tr_hlo_tensor(h, value), &value->shape);
    *order = (tr_axes){dense.port_rank};
    for (int axis = 0; axis < order->count; axis++) order->items[dense.axes[axis]] = axis;
    return dense;
}

tr_port tr_hlo_size_of(const tr_hlo *h, const tr_hlo_value *value, int axis) {
    if (value->shape.dims[axis] >= 0) return tr_hlo_integers(h, &value->shape.dims[axis], &TR_SCALAR);
    tr_hlo_size size = {.index = value->axes[axis]};
    if (size.index != TR_REPEATED)
        size.vector =
            TR_ADD_WITH(h, "Shape", TR_ATTRS(tr_hlo_type_attr(h, "out_type", TR_INT64)), value->port);
    else if (value->sizes)
        size = value->sizes[axis];
    if (!size.vector.node) {
        tr_hlo_fail(h, tr_invalid("nothing tells the size of axis %d", axis));
        return h->body->stand_in;
    }
    return tr_hlo_cast(h, TR_ADD(h, "Gather", size.vector, tr_hlo_number(h, TR_INT32, size.index)), TR_INT64);
}

tr_port tr_hlo_shape_of(const tr_hlo *h, const tr_hlo_value *value) {
    if (tr_shape_is_known(&value->shape)) return tr_hlo_vector(h, value->shape.dims, value->shape.rank);
    tr_port sizes[TR_MAX_RANK];
    for (int axis = 0; axis < value->shape.rank; axis++) sizes[axis] = tr_hlo_size_of(h, value, axis);
    return tr_hlo_add(h, "Pack", sizes, value->shape.rank, NULL);
}

/* ---- Element-wise ops work in the layout of an operand, so that a transposed view stays one ---- */

static uint32_t varying_axes(const tr_hlo_value *value) {
    uint32_t axes = 0;
    for (int axis = 0; axis < value->shape.rank; axis++) axes |= (uint32_t)tr_hlo_varies(value, axis) << axis;
    return axes;
}

/* Where no operand varies along all the axes that some do. */
static tr_hlo_value plain_layout(const tr_hlo_value *like, uint32_t varying) {
    const int first = __builtin_ctz(varying);
    tr_hlo_value layout = *like;
    layout.port_rank = like->shape.rank - first;
    for (int axis = 0; axis < like->shape.rank; axis++)
        layout.axes[axis] = (int8_t)(varying >> axis & 1 ? axis - first : TR_REPEATED);
    return layout;
}

static tr_port port_in_layout(const tr_hlo *h, const tr_hlo_value *value, const tr_hlo_value *layout) {
    tr_axes order = {layout->port_rank};
    for (int i = 0; i < order.count; i++) order.items[i] = TR_REPEATED;
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (layout->axes[axis] != TR_REPEATED) order.items[layout->axes[axis]] = axis;
    tr_hlo_value view = tr_hlo_view(h, value, &order);
    if (lines_up(&view)) return view.port;
    const uint32_t varying = varying_axes(&view);
    order = tr_other_axes(order.count, (varying & (0 - varying)) - 1); /* from the first that varies */
    view = tr_hlo_view(h, &view, &order);
    return tr_hlo_compact(h, &view);
}

tr_hlo_value tr_hlo_align(const tr_hlo *h, const tr_hlo_value *values, int count, tr_port *ports) {
    const tr_hlo_value *widest = values, *leader = NULL;
    uint32_t varying = 0;
    for (int i = 0; i < count; i++) {
        varying |= varying_axes(&values[i]);
        if (values[i].shape.rank > widest->shape.rank) widest = &values[i];
    }
    tr_shape shape = widest->shape;
    for (int i = 0; i < count; i++) {
        if (values[i].shape.rank) tr_hlo_fail(h, tr_shape_merge(&shape, &values[i].shape, &shape));
        if (values[i].shape.rank == widest->shape.rank && varying_axes(&values[i]) == varying &&
            (!leader || values[i].port_rank > leader->port_rank))
            leader = &values[i];
        ports[i] = h->body->stand_in;
    }
    if (h->whole->failure) return *widest;
    tr_hlo_value layout = leader ? *leader : plain_layout(widest, varying);
    for (int i = 0; i < count; i++) ports[i] = port_in_layout(h, &values[i], &layout);
    layout.shape = shape;
    layout.is_shared = false;
    return layout;
}

tr_status *tr_hlo_give(tr_hlo *h, tr_port first) {
    for (int i = 0; i < h->out_count; i++)
        h->out[i] = tr_hlo_whole(tr_hlo_output(h, first, first.index + i), &h->types[i].shape);
    return NULL;
}
