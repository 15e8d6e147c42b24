/* The attributes and types of the VHLO dialect, and the few builtin ones that name them. */
#include "proto/mlir/cursor.h"

#include "base/memory.h"

/* An entry begins with one of these. */
enum {
    BUILTIN_DICTIONARY = 1,
    BUILTIN_STRING = 2,
    BUILTIN_SYMBOL = 4,

    ARRAY = 1,
    BOOLEAN = 2,
    COMPARISON_DIRECTION = 3,
    COMPARISON_TYPE = 4,
    DICTIONARY = 6,
    FFT_TYPE = 7,
    FLOAT = 8,
    INTEGER = 9,
    RNG_ALGORITHM = 12,
    RNG_DISTRIBUTION = 13,
    STRING = 14,
    TENSOR = 15,
    TRANSPOSE = 16,

    COMPLEX_TYPE = 1,
    RANKED_TYPE = 20,
    BOUNDED_TYPE = 21,
    TOKEN_TYPE = 22,
    TUPLE_TYPE = 23,
    UNRANKED_TYPE = 25,

    NO_CODE = -1,
};

/* By their codes. */
static const struct {
    tr_dtype dtype;
    const char *lacking;
} element_types[] = {
    [0] = {TR_BOOL},
    [2] = {TR_BFLOAT16},
    [3] = {TR_HALF},
    [4] = {TR_FLOAT},
    [5] = {TR_DOUBLE},
    [6] = {TR_FLOAT8_E4M3FN},
    [7] = {TR_FLOAT8_E5M2},
    [9] = {TR_INT64}, /* an index */
    [10] = {TR_INT4},
    [11] = {TR_INT8},
    [12] = {TR_INT16},
    [13] = {TR_INT32},
    [14] = {TR_INT64},
    [15] = {TR_UINT4},
    [16] = {TR_UINT8},
    [17] = {TR_UINT16},
    [18] = {TR_UINT32},
    [19] = {TR_UINT64},
    [24] = {.lacking = "quantized"},
    [27] = {TR_FLOAT8_E4M3FNUZ},
    [28] = {TR_FLOAT8_E5M2FNUZ},
    [29] = {TR_FLOAT8_E4M3B11FNUZ},
    [30] = {.lacking = "quantized"},
    [31] = {.lacking = "i2"},
    [32] = {.lacking = "ui2"},
    [34] = {.lacking = "tf32"},
    [35] = {.lacking = "f8E4M3"},
    [36] = {.lacking = "f8E3M4"},
    [37] = {.lacking = "f4E2M1FN"},
    [38] = {.lacking = "f6E2M3FN"},
    [39] = {.lacking = "f6E3M2FN"},
    [40] = {.lacking = "f8E8M0FNU"},
};

static int open_entry(const tr_mlir_entry *entry, unsigned dialect, tr_mlir_cursor *in) {
    const bool fits = entry && entry->dialect == dialect;
    *in = (tr_mlir_cursor){fits ? entry->bytes : tr_bytes_of("")};
    return tr_mlir_index(in, tr_mlir_take_number(in), INT32_MAX);
}

static const tr_mlir_entry *take_attr(const tr_mlir_module *module, tr_mlir_cursor *in) {
    return tr_mlir_take_entry(in, module->attrs, module->attr_count);
}

static const tr_mlir_entry *take_type(const tr_mlir_module *module, tr_mlir_cursor *in) {
    return tr_mlir_take_entry(in, module->types, module->type_count);
}

/* ---- Types ---- */

static tr_dtype real_type(int code) {
    return code >= 0 && (size_t)code < TR_COUNT(element_types) ? element_types[code].dtype : TR_NO_DTYPE;
}

static tr_status *read_element_type(const tr_mlir_module *module, const tr_mlir_entry *entry, tr_dtype *out) {
    tr_mlir_cursor in;
    const int code = open_entry(entry, TR_MLIR_VHLO, &in);
    *out = real_type(code);
    if (code == COMPLEX_TYPE) {
        const tr_dtype part = real_type(open_entry(take_type(module, &in), TR_MLIR_VHLO, &in));
        *out = part == TR_FLOAT ? TR_COMPLEX64 : part == TR_DOUBLE ? TR_COMPLEX128 : TR_NO_DTYPE;
    }
    if (*out) return NULL;
    const char *name =
        code >= 0 && (size_t)code < TR_COUNT(element_types) ? element_types[code].lacking : NULL;
    return tr_error(TR_UNIMPLEMENTED, "Troupe has no tensors of %s elements", name ? name : "such");
}

tr_status *tr_mlir_read_type(const tr_mlir_module *module, const tr_mlir_entry *entry, tr_mlir_type *out) {
    tr_mlir_cursor in;
    const int code = open_entry(entry, TR_MLIR_VHLO, &in);
    *out = (tr_mlir_type){code == TOKEN_TYPE   ? TR_MLIR_TOKEN
                          : code == TUPLE_TYPE ? TR_MLIR_TUPLE
                                               : TR_MLIR_TENSOR,
                          TR_BOOL};
    if (out->kind != TR_MLIR_TENSOR) return NULL;
    if (code != RANKED_TYPE && code != BOUNDED_TYPE)
        return tr_error(TR_UNIMPLEMENTED, code == UNRANKED_TYPE
                                              ? "a tensor's rank is not declared"
                                              : "a value is neither tensor, token nor tuple");
    if (code == BOUNDED_TYPE) take_attr(module, &in);
    for (int left = tr_mlir_take_count(&in); left; left--) {
        const int64_t size = tr_mlir_take_signed(&in);
        TR_TRY(tr_shape_append(&out->shape, size < 0 ? TR_UNKNOWN_SIZE : size));
    }
    return read_element_type(module, take_type(module, &in), &out->dtype);
}

/* ---- Attributes ---- */

const char *tr_mlir_string(const tr_mlir_module *module, const tr_mlir_entry *entry) {
    tr_mlir_cursor in;
    if (open_entry(entry, TR_MLIR_BUILTIN, &in) == BUILTIN_SYMBOL) entry = take_attr(module, &in);
    if (open_entry(entry, TR_MLIR_VHLO, &in) != STRING &&
        open_entry(entry, TR_MLIR_BUILTIN, &in) != BUILTIN_STRING)
        return NULL;
    const int index = tr_mlir_index(&in, tr_mlir_take_number(&in), module->string_count);
    return index < 0 ? NULL : module->strings[index].data;
}

const tr_mlir_entry *tr_mlir_member(const tr_mlir_module *module, const tr_mlir_entry *dictionary,
                                    const char *name) {
    tr_mlir_cursor in;
    if (open_entry(dictionary, TR_MLIR_VHLO, &in) != DICTIONARY &&
        open_entry(dictionary, TR_MLIR_BUILTIN, &in) != BUILTIN_DICTIONARY)
        return NULL;
    for (int64_t left = tr_min(tr_mlir_take_count(&in), TR_MAX_ATTRS); left; left--) {
        const char *key = tr_mlir_string(module, take_attr(module, &in));
        const tr_mlir_entry *value = take_attr(module, &in);
        if (key && tr_streq(key, name)) return value;
    }
    return NULL;
}

const tr_mlir_entry *tr_mlir_first_item(const tr_mlir_module *module, const tr_mlir_entry *array) {
    tr_mlir_cursor in;
    return open_entry(array, TR_MLIR_VHLO, &in) == ARRAY && tr_mlir_take_count(&in) ? take_attr(module, &in)
                                                                                    : NULL;
}

const tr_mlir_entry *tr_mlir_attr(const tr_mlir_module *module, const tr_mlir_op *op, const char *name) {
    tr_mlir_cursor in = {op->properties};
    for (const char *next = op->kind->properties; next && *next && in.rest.size;) {
        const size_t size = strcspn(next, " ");
        const tr_mlir_entry *value = take_attr(module, &in);
        if (tr_bytes_equal((tr_bytes){next, size}, tr_bytes_of(name))) return value;
        next += size + (next[size] == ' ');
    }
    return tr_mlir_member(module, op->attrs, name);
}

/* The bits of an integer or a float, which follow its type. */
static uint64_t take_bits(const tr_mlir_module *module, tr_mlir_cursor *in, tr_dtype *dtype) {
    *dtype = real_type(open_entry(take_type(module, in), TR_MLIR_VHLO, &(tr_mlir_cursor){0}));
    in->failed |= !*dtype;
    return tr_dtype_size(*dtype) == 1 ? tr_mlir_take_byte(in) : (uint64_t)tr_mlir_take_signed(in);
}

bool tr_mlir_integer(const tr_mlir_module *module, const tr_mlir_entry *entry, int64_t *out) {
    tr_mlir_cursor in;
    tr_dtype dtype = TR_NO_DTYPE;
    switch (open_entry(entry, TR_MLIR_VHLO, &in)) {
    case INTEGER: {
        uint64_t bits = take_bits(module, &in, &dtype);
        if (!tr_dtype_is_integer(dtype)) return false;
        *out = tr_int_at(&(tr_tensor){.dtype = dtype, .data = &bits}, 0);
        break;
    }
    case BOOLEAN:
    case COMPARISON_DIRECTION:
    case COMPARISON_TYPE:
    case FFT_TYPE:
    case RNG_ALGORITHM:
    case RNG_DISTRIBUTION:
    case TRANSPOSE: *out = (int64_t)tr_mlir_take_number(&in); break;
    default: return false;
    }
    return !in.failed;
}

tr_status *tr_mlir_tensor(const tr_mlir_module *module, const tr_mlir_entry *entry, tr_shape *shape,
                          tr_tensor **out) {
    tr_mlir_cursor in;
    tr_mlir_type type;
    if (open_entry(entry, TR_MLIR_VHLO, &in) != TENSOR) return tr_invalid("it is no tensor");
    TR_TRY(tr_mlir_read_type(module, take_type(module, &in), &type));
    const tr_bytes bytes = tr_mlir_take_bytes(&in, tr_mlir_take_number(&in));
    const int64_t count = tr_shape_count(&type.shape), size = (int64_t)tr_dtype_size(type.dtype);
    const int64_t stored = (int64_t)bytes.size / size;
    /* Bools are mostly stored as bits, and a byte of equal bits then stands for any number of them. */
    const bool is_mixed = bytes.size != 1 || (*bytes.data && (uint8_t)*bytes.data != UINT8_MAX);
    const bool is_packed = type.dtype == TR_BOOL && count > 1 && stored == tr_ceil_div(count, 8) && is_mixed;
    if (in.failed || count < 0 || (int64_t)bytes.size % size ||
        (stored != count && stored != 1 && !is_packed))
        return tr_invalid("%zu bytes are not the elements of a tensor of shape %s", bytes.size,
                          tr_shape_text(&type.shape).text);
    *shape = type.shape;
    TR_TRY(tr_tensor_new(type.dtype, stored == 1 && !is_packed ? &TR_SCALAR : shape, out));
    uint8_t *elements = (*out)->data;
    if (type.dtype != TR_BOOL) memcpy(elements, bytes.data, tr_tensor_bytes(*out));
    for (int64_t i = 0; type.dtype == TR_BOOL && i < (*out)->count; i++)
        elements[i] = (is_packed ? (uint8_t)bytes.data[i / 8] >> i % 8 : bytes.data[i]) & 1;
    return NULL;
}

/* ---- Properties. An op stores its attributes in the order of their names. ---- */

#define CONVOLUTION(padding)                                                                                 \
    "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "                   \
    "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "               \
    "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "                \
    "output_spatial_dimensions " padding "precision_config rhs_dilation window_reversal window_strides"
#define GATHER "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "
#define COMPOSITE "composite_attributes decomposition name version"
#define CUSTOM_CALL "api_version backend_config call_target_name called_computations"

/* Of those that anything reads, and as far as it does. */
const char *tr_vhlo_properties(const char *versioned_name) {
    static const char *const table[][2] = {
        {"batch_norm_inference_v1", "epsilon feature_index"},
        {"broadcast_in_dim_v1", "broadcast_dimensions"},
        {"call_v1", "callee"},
        {"cholesky_v1", "lower"},
        {"compare_v1", "compare_type comparison_direction"},
        {"composite_v1", COMPOSITE},
        {"composite_v2", COMPOSITE},
        {"concatenate_v1", "dimension"},
        {"constant_v1", "value"},
        {"convolution_v1", CONVOLUTION("padding ")},
        {"custom_call_v1", CUSTOM_CALL},
        {"custom_call_v2", CUSTOM_CALL},
        {"dot_general_v1", "lhs_batching_dimensions lhs_contracting_dimensions precision_config "
                           "rhs_batching_dimensions rhs_contracting_dimensions"},
        {"dot_general_v2", "accumulation_type allow_imprecise_accumulation lhs_batching_dimensions "
                           "lhs_component_count lhs_contracting_dimensions lhs_precision_type "
                           "num_primitive_operations precision_config rhs_batching_dimensions "
                           "rhs_component_count rhs_contracting_dimensions"},
        {"dynamic_broadcast_in_dim_v1", "broadcast_dimensions"},
        {"dynamic_conv_v1", CONVOLUTION("padding ")},
        {"dynamic_conv_v2", CONVOLUTION("")},
        {"dynamic_gather_v1", GATHER "start_index_map"},
        {"dynamic_gather_v2", GATHER "operand_batching_dims start_index_map start_indices_batching_dims"},
        {"dynamic_iota_v1", "iota_dimension"},
        {"dynamic_slice_v1", "slice_sizes"},
        {"einsum_v1", "einsum_config"},
        {"fft_v1", "fft_length fft_type"},
        {"func_v1", "arg_attrs function_type res_attrs sym_name"},
        {"gather_v1", GATHER "slice_sizes start_index_map"},
        {"gather_v2", GATHER "operand_batching_dims slice_sizes start_index_map start_indices_batching_dims"},
        {"get_dimension_size_v1", "dimension"},
        {"get_tuple_element_v1", "index"},
        {"iota_v1", "iota_dimension"},
        {"pad_v1", "edge_padding_high edge_padding_low interior_padding"},
        {"reduce_precision_v1", "exponent_bits mantissa_bits"},
        {"reduce_v1", "dimensions"},
        {"reduce_window_v1", "base_dilations padding window_dilations window_dimensions window_strides"},
        {"reverse_v1", "dimensions"},
        {"rng_bit_generator_v1", "rng_algorithm"},
        {"rng_v1", "rng_distribution"},
        {"scatter_v1",
         "index_vector_dim indices_are_sorted inserted_window_dims scatter_dims_to_operand_dims "
         "unique_indices update_window_dims"},
        {"scatter_v2", "index_vector_dim indices_are_sorted input_batching_dims inserted_window_dims "
                       "scatter_dims_to_operand_dims scatter_indices_batching_dims unique_indices "
                       "update_window_dims"},
        {"select_and_scatter_v1", "padding window_dimensions window_strides"},
        {"slice_v1", "limit_indices start_indices strides"},
        {"sort_v1", "dimension"},
        {"transpose_v1", "permutation"},
        {"triangular_solve_v1", "left_side lower transpose_a unit_diagonal"},
    };
    for (size_t i = 0; i < TR_COUNT(table); i++)
        if (tr_streq(table[i][0], versioned_name)) return table[i][1];
    return NULL;
}
