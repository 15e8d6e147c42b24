/* Ops with a computation of scalars. Where that is one plain op, they become our reductions, pools and scans.
 */
#include "graph/ops/math/reducer.h"
#include "graph/passes/stablehlo/translation.h"

typedef struct {
    const char *step, *reduction, *scan;
    const tr_reducer *reducer;
} plain_reduction;

static const plain_reduction plain_reductions[] = {
    {"AddV2", "Sum", "Cumsum", &tr_by_sum},   {"Mul", "Prod", "Cumprod", &tr_by_product},
    {"Maximum", "Max", NULL, &tr_by_maximum}, {"Minimum", "Min", NULL, &tr_by_minimum},
    {"LogicalAnd", "All", NULL, &tr_by_all},  {"LogicalOr", "Any", NULL, &tr_by_any},
};

static bool is_identity(const tr_reducer *reducer, const tr_tensor *value) {
    if (!value || value->count != 1) return false;
    uint64_t identity[2] = {0};
    tr_fill_identity(reducer, value->dtype, false, identity, 1);
    return memcmp(identity, value->data, tr_tensor_bytes(value)) == 0;
}

/* NULL unless the op reduces one tensor by one such step, from a value that changes nothing. */
static const plain_reduction *find_plain(const tr_hlo *h, tr_attr computation) {
    const tr_node spelt = {.attrs = computation.funcs->attrs};
    const tr_attr *steps = tr_attr_list(&spelt, "steps", TR_ATTR_STRING);
    const int64_t *operands = tr_attr_list(&spelt, "operands", TR_ATTR_INT)->ints;
    if (h->out_count != 1 || steps->count != 1 || operands[0] + operands[1] != 1 || operands[1] < 0)
        return NULL;
    for (const plain_reduction *plain = plain_reductions;
         plain < plain_reductions + TR_COUNT(plain_reductions); plain++)
        if (tr_streq(plain->step, steps->strings->data) &&
            is_identity(plain->reducer, h->in[1].port.node->constant))
            return plain;
    return NULL;
}

/* The port keeps the reduced axes, so that it still lines up with the operand. */
static tr_status *reduce_plainly(tr_hlo *h, const plain_reduction *plain, const tr_axes *axes,
                                 uint32_t reduced) {
    tr_hlo_value x = h->in[0];
    for (int i = 0; i < axes->count; i++)
        if (x.axes[axes->items[i]] == TR_REPEATED && x.shape.dims[axes->items[i]] != 1)
            x = tr_hlo_whole(tr_hlo_tensor(h, &x), &x.shape);
    tr_axes own = {0};
    for (int i = 0; i < axes->count; i++)
        if (tr_hlo_varies(&x, (int)axes->items[i])) own.items[own.count++] = (int64_t)x.axes[axes->items[i]];
    if (own.count)
        x = tr_hlo_like(&x, TR_ADD_WITH(h, plain->reduction, TR_ATTRS(tr_hlo_bool_attr(h, "keep_dims", true)),
                                        x.port, tr_hlo_vector(h, own.items, own.count)));
    const tr_axes kept = tr_other_axes(x.shape.rank, reduced);
    h->out[0] = tr_hlo_view(h, &x, &kept);
    return NULL;
}

static tr_status *reduce(tr_hlo *h) {
    const tr_axes axes = tr_hlo_axes(h, "dimensions");
    uint32_t reduced = 0;
    TR_TRY(tr_take_axes(&axes, h->in->shape.rank, &reduced));
    const tr_attr computation = tr_hlo_computation(h, "reducer", 0);
    const plain_reduction *plain = find_plain(h, computation);
    if (plain) return reduce_plainly(h, plain, &axes, reduced);
    const tr_port *ports = tr_hlo_tensors(h, 0, h->in_count);
    return tr_hlo_give(
        h, tr_hlo_add(h, "XlaVariadicReduceV2", ports, h->in_count,
                      TR_ATTRS(tr_hlo_types_attr(h, "T", ports, h->in_count / 2), computation,
                               tr_hlo_ints_attr(h, "dimensions_to_reduce", axes.items, axes.count))));
}

/* ---- Windows ---- */

typedef struct {
    int rank;
    int64_t sizes[TR_MAX_RANK], strides[TR_MAX_RANK], spreads[TR_MAX_RANK], dilations[TR_MAX_RANK];
    int64_t padding[TR_MAX_RANK][2];
} windows;

static void read_windows(const tr_hlo *h, windows *out) {
    out->rank = h->in->shape.rank;
    tr_hlo_ints(h, "window_dimensions", out->rank, 1, out->sizes);
    tr_hlo_ints(h, "window_strides", out->rank, 1, out->strides);
    tr_hlo_ints(h, "base_dilations", out->rank, 1, out->spreads);
    tr_hlo_ints(h, "window_dilations", out->rank, 1, out->dilations);
    tr_hlo_ints(h, "padding", 2 * out->rank, 0, (int64_t *)out->padding);
}

static tr_port padding_of(const tr_hlo *h, const windows *self) {
    return tr_hlo_integers(h, (const int64_t *)self->padding, &TR_SHAPE(self->rank, 2));
}

/* The axes that the windows slide along. False if they are dilated, or the input is spread or cut. */
static bool find_sliding(const windows *self, uint32_t *out) {
    *out = 0;
    for (int axis = 0; axis < self->rank; axis++) {
        const int64_t *padding = self->padding[axis];
        if (self->spreads[axis] != 1 || self->dilations[axis] != 1 || tr_min(padding[0], padding[1]) < 0 ||
            tr_max(padding[0], padding[1]) >= self->sizes[axis] || self->sizes[axis] > INT32_MAX)
            return false;
        *out |= (uint32_t)(self->sizes[axis] != 1 || self->strides[axis] != 1) << axis;
    }
    return true;
}

static bool is_scan(const tr_hlo *h, const windows *self, uint32_t sliding) {
    if (__builtin_popcount(sliding) != 1) return false;
    const int axis = __builtin_ctz(sliding);
    const int64_t size = self->sizes[axis], *padding = self->padding[axis];
    return size == h->in->shape.dims[axis] && self->strides[axis] == 1 && !(padding[0] && padding[1]) &&
           padding[0] + padding[1] == size - 1;
}

static bool try_scan(tr_hlo *h, const plain_reduction *plain, const windows *self, uint32_t sliding) {
    if (!plain->scan) return false;
    const int axis = __builtin_ctz(sliding);
    const int64_t *padding = self->padding[axis];
    const tr_port totals =
        TR_ADD_WITH(h, plain->scan, TR_ATTRS(tr_hlo_bool_attr(h, "reverse", padding[1] > 0)),
                    tr_hlo_tensor(h, h->in), tr_hlo_number(h, TR_INT32, axis));
    h->out[0] = tr_hlo_whole(totals, &h->types->shape);
    return true;
}

/* The batch, two or three axes to slide along, and the channels. False if the operand has more. */
static bool order_for_pool(int rank, uint32_t sliding, tr_axes *order) {
    const tr_axes still = tr_other_axes(rank, sliding), moving = tr_other_axes(rank, ~sliding);
    if (still.count > 2 || moving.count > 3) return false;
    *order = (tr_axes){1, {still.count == 2 ? still.items[0] : TR_REPEATED}};
    for (int i = moving.count; i < 2; i++) order->items[order->count++] = TR_REPEATED;
    for (int i = 0; i < moving.count; i++) order->items[order->count++] = moving.items[i];
    order->items[order->count++] = still.count ? still.items[still.count - 1] : TR_REPEATED;
    return true;
}

static bool try_pool(tr_hlo *h, const plain_reduction *plain, const windows *self, uint32_t sliding) {
    const bool sums = plain->reducer == &tr_by_sum;
    const tr_shape *result = &h->types->shape;
    tr_axes order;
    if ((!sums && plain->reducer != &tr_by_maximum) || h->types->dtype != TR_FLOAT ||
        result->rank != self->rank || tr_shape_count(result) == 0 ||
        !order_for_pool(self->rank, sliding, &order))
        return false;
    windows pool = {order.count};
    bool pads = false;
    double area = 1;
    for (int i = 0; i < order.count; i++) {
        const int64_t axis = order.items[i];
        pool.sizes[i] = axis == TR_REPEATED ? 1 : self->sizes[axis];
        pool.strides[i] = axis == TR_REPEATED ? 1 : self->strides[axis];
        if (axis != TR_REPEATED) memcpy(pool.padding[i], self->padding[axis], sizeof pool.padding[i]);
        pads |= pool.padding[i][0] || pool.padding[i][1];
        area *= (double)pool.sizes[i];
    }
    tr_port x = tr_hlo_tensor_as(h, h->in, &order);
    const bool pads_itself = pads && !sums && order.count == 4;
    if (pads && !pads_itself) x = TR_ADD(h, "PadV2", x, padding_of(h, &pool), tr_hlo_tensor(h, &h->in[1]));
    tr_attr attrs[] = {tr_hlo_ints_attr(h, "ksize", pool.sizes, pool.rank),
                       tr_hlo_ints_attr(h, "strides", pool.strides, pool.rank),
                       tr_hlo_string_attr(h, "padding", pads_itself ? "EXPLICIT" : "VALID"),
                       {0},
                       {0}};
    if (pads_itself)
        attrs[3] = tr_hlo_ints_attr(h, "explicit_paddings", (const int64_t *)pool.padding, 2 * pool.rank);
    static const char *const ops[2][2] = {{"MaxPool", "MaxPool3D"}, {"AvgPool", "AvgPool3D"}};
    x = TR_ADD_WITH(h, ops[sums][order.count - 4], attrs, x);
    if (sums) x = TR_ADD(h, "Mul", x, tr_hlo_number(h, TR_FLOAT, area));
    const tr_hlo_value declared = tr_hlo_whole(x, result), in_order = tr_hlo_view(h, &declared, &order);
    const tr_hlo_value pooled = tr_hlo_whole(x, &in_order.shape);
    h->out[0] = tr_hlo_unview(h, &pooled, &order, self->rank);
    return true;
}

/* `ports` has the tensors and their initial values, and then the five that describe the windows. */
static tr_status *add_windows(tr_hlo *h, const tr_port *ports, int count, tr_attr computation) {
    return tr_hlo_give(h,
                       tr_hlo_add(h, "_XlaVariadicReduceWindow", ports, count,
                                  TR_ATTRS(tr_hlo_types_attr(h, "T", ports, (count - 5) / 2), computation)));
}

static tr_status *reduce_window(tr_hlo *h) {
    windows self;
    uint32_t sliding = 0;
    read_windows(h, &self);
    const tr_attr computation = tr_hlo_computation(h, "computation", 0);
    const plain_reduction *plain = find_plain(h, computation);
    if (plain && find_sliding(&self, &sliding) &&
        (is_scan(h, &self, sliding) ? try_scan : try_pool)(h, plain, &self, sliding))
        return NULL;
    tr_port *ports = tr_hlo_tensors(h, 0, h->in_count);
    const int64_t *const lists[] = {self.sizes, self.strides, self.spreads, self.dilations};
    for (int i = 0; i < 4; i++) ports[h->in_count + i] = tr_hlo_vector(h, lists[i], self.rank);
    ports[h->in_count + 4] = padding_of(h, &self);
    return add_windows(h, ports, h->in_count + 5, computation);
}

static tr_status *dynamic_reduce_window(tr_hlo *h) {
    tr_port *ports = tr_hlo_tensors(h, 0, h->in_count);
    for (int i = h->in_count - 5; i < h->in_count; i++) ports[i] = tr_hlo_cast(h, ports[i], TR_INT64);
    return add_windows(h, ports, h->in_count, tr_hlo_computation(h, "computation", 0));
}

static tr_status *select_and_scatter(tr_hlo *h) {
    windows self;
    read_windows(h, &self);
    const tr_port *x = tr_hlo_tensors(h, 0, 3);
    return tr_hlo_give(
        h, TR_ADD_WITH(h, "XlaSelectAndScatter",
                       TR_ATTRS(tr_hlo_computation(h, "select", 0), tr_hlo_computation(h, "scatter", 1)),
                       x[0], tr_hlo_vector(h, self.sizes, self.rank),
                       tr_hlo_vector(h, self.strides, self.rank), padding_of(h, &self), x[1], x[2]));
}

/* ---- Sorting ---- */

static tr_port add_sort(const tr_hlo *h, int count, int axis) {
    tr_port *ports = tr_hlo_tensors(h, 0, count);
    ports[count] = tr_hlo_number(h, TR_INT32, axis);
    return tr_hlo_add(h, "XlaVariadicSort", ports, count + 1,
                      TR_ATTRS(tr_hlo_types_attr(h, "T", ports, count),
                               tr_hlo_computation(h, "comparator", 0),
                               tr_hlo_bool_attr(h, "is_stable", true)));
}

static tr_status *sort(tr_hlo *h) {
    return tr_hlo_give(h, add_sort(h, h->in_count, tr_hlo_axis(h, "dimension", h->in->shape.rank)));
}

/* Exactly, as XLA does on a CPU. Its operands are values, their places, and an initial one of each. */
static tr_status *approximate_top_k(tr_hlo *h) {
    int axis = 0;
    TR_TRY(tr_expect_rank(&h->types->shape, h->in->shape.rank, "its result"));
    TR_TRY(tr_resolve_axis(tr_hlo_int_option(h, "reduction_dim", 0), h->in->shape.rank, &axis));
    const int64_t declared = h->types->shape.dims[axis];
    if (declared < 0 && h->in_count < 5) return tr_invalid("nothing tells how many it keeps");
    const tr_port zero = tr_hlo_number(h, TR_INT32, 0), sorted = add_sort(h, 2, axis);
    const tr_port k = declared < 0 ? tr_hlo_cast(h, tr_hlo_tensor(h, &h->in[4]), TR_INT32)
                                   : tr_hlo_number(h, TR_INT32, (double)declared);
    const tr_port first = TR_ADD(h, "Range", zero, k, tr_hlo_number(h, TR_INT32, 1));
    for (int i = 0; i < 2; i++)
        h->out[i] = tr_hlo_whole(
            TR_ADD(h, "GatherV2", tr_hlo_output(h, sorted, i), first, tr_hlo_number(h, TR_INT32, axis)),
            &h->types[i].shape);
    return NULL;
}

const tr_hlo_rule tr_hlo_reduction_rules[] = {
    {"reduce", 2, 1, 1, reduce},
    {"reduce_window", 2, 1, 1, reduce_window},
    {"@stablehlo.dynamic_reduce_window", 7, 1, 0, dynamic_reduce_window},
    {"select_and_scatter", 3, 1, 2, select_and_scatter},
    {"sort", 1, 1, 1, sort},
    {"@ApproxTopK", 4, 2, 0, approximate_top_k},
    {"@stablehlo.dynamic_approx_top_k", 5, 2, 0, approximate_top_k},
    {0},
};
