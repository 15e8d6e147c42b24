/* Ops that read and write at places that a run decides. */
#include "graph/passes/stablehlo/translation.h"

/* The operands from `first` on are a scalar for each axis. */
static tr_port corner(const tr_hlo *h, int first) {
    const int count = h->in_count - first;
    tr_port *starts = tr_hlo_tensors(h, first, count);
    return count ? tr_hlo_indices(h, tr_hlo_add(h, "Pack", starts, count, NULL)) : tr_hlo_vector(h, NULL, 0);
}

static tr_port slice_sizes(const tr_hlo *h, tr_port indices) {
    const tr_axes sizes = tr_hlo_axes(h, "slice_sizes");
    return tr_hlo_cast(h, tr_hlo_vector(h, sizes.items, sizes.count), tr_port_type(indices));
}

static tr_status *dynamic_slice(tr_hlo *h) {
    const tr_port starts = corner(h, 1);
    return tr_hlo_give(h,
                       TR_ADD(h, "XlaDynamicSlice", tr_hlo_tensor(h, h->in), starts, slice_sizes(h, starts)));
}

static tr_status *dynamic_update(tr_hlo *h) {
    return tr_hlo_give(h, TR_ADD(h, "XlaDynamicUpdateSlice", tr_hlo_tensor(h, &h->in[0]),
                                 tr_hlo_tensor(h, &h->in[1]), corner(h, 2)));
}

/* The attributes that hold the fields, by their numbers. */
static const char *const gather_fields[] = {
    NULL, "offset_dims",           "collapsed_slice_dims",       "start_index_map",
    NULL, "operand_batching_dims", "start_indices_batching_dims"};
static const char *const scatter_fields[] = {
    NULL, "update_window_dims",  "inserted_window_dims",         "scatter_dims_to_operand_dims",
    NULL, "input_batching_dims", "scatter_indices_batching_dims"};

static tr_attr dimension_numbers(const tr_hlo *h) {
    const char *const *names = h->rule->detail;
    tr_dimension_numbers numbers = {0};
    for (int field = TR_WINDOW_AXES; field <= TR_INDICES_BATCH_AXES; field++)
        numbers.fields[field] =
            names[field] ? tr_hlo_axes(h, names[field]) : (tr_axes){1, {tr_hlo_int(h, "index_vector_dim")}};
    return tr_make_dimension_numbers_attr(tr_hlo_arena(h), &numbers);
}

static tr_status *gather(tr_hlo *h) {
    const tr_port indices = tr_hlo_indices(h, tr_hlo_tensor(h, &h->in[1]));
    const tr_port sizes = h->in_count > 2 ? tr_hlo_cast(h, tr_hlo_tensor(h, &h->in[2]), tr_port_type(indices))
                                          : slice_sizes(h, indices);
    tr_port operand = tr_hlo_tensor(h, h->in);
    if (tr_dtype_is_for_storage(tr_port_type(operand))) operand = tr_hlo_cast(h, operand, TR_FLOAT);
    const tr_port slices = TR_ADD_WITH(
        h, "XlaGather", TR_ATTRS(dimension_numbers(h), tr_hlo_bool_attr(h, "indices_are_sorted", false)),
        operand, indices, sizes);
    return tr_hlo_give(h, tr_hlo_cast(h, slices, h->types->dtype));
}

static tr_status *scatter(tr_hlo *h) {
    const int count = h->in_count / 2;
    tr_port *ports = tr_hlo_tensors(h, 0, h->in_count);
    ports[count] = tr_hlo_indices(h, ports[count]);
    return tr_hlo_give(h, tr_hlo_add(h, "_XlaVariadicScatter", ports, h->in_count,
                                     TR_ATTRS(tr_hlo_types_attr(h, "T", ports, count), dimension_numbers(h),
                                              tr_hlo_computation(h, "update_computation", 0))));
}

const tr_hlo_rule tr_hlo_indexing_rules[] = {
    {"dynamic_slice", 1, 1, 0, dynamic_slice},     {"dynamic_update_slice", 2, 1, 0, dynamic_update},
    {"gather", 2, 1, 0, gather, gather_fields},    {"dynamic_gather", 3, 1, 0, gather, gather_fields},
    {"scatter", 3, 1, 1, scatter, scatter_fields}, {0},
};
