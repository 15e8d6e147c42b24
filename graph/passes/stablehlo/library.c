/* Ops that stand for a whole algorithm, and have an op of ours. */
#include "graph/passes/stablehlo/translation.h"

static tr_status *fourier(tr_hlo *h) {
    enum {
        TO_SPECTRUM = 2,
        FROM_SPECTRUM
    };
    static const char *const names[] = {"FFT", "IFFT", "RFFT", "IRFFT"}, *const suffixes[] = {"", "2D", "3D"};
    const int64_t kind = tr_hlo_int(h, "fft_type");
    const tr_axes lengths = tr_hlo_axes(h, "fft_length");
    if (kind < 0 || kind > FROM_SPECTRUM || lengths.count < 1 || lengths.count > 3)
        return tr_invalid("it is of no known kind");
    const char *op_name =
        tr_arena_format(&h->whole->scratch, "%s%s", names[kind], suffixes[lengths.count - 1]);
    const tr_port x = tr_hlo_tensor(h, h->in);
    if (kind < TO_SPECTRUM) return tr_hlo_give(h, TR_ADD(h, op_name, x));
    const tr_attr type = tr_hlo_type_attr(h, kind == TO_SPECTRUM ? "Tcomplex" : "Treal", h->types->dtype);
    return tr_hlo_give(h,
                       TR_ADD_WITH(h, op_name, TR_ATTRS(type), x,
                                   tr_hlo_cast(h, tr_hlo_vector(h, lengths.items, lengths.count), TR_INT32)));
}

static tr_status *top_k(tr_hlo *h) {
    const tr_port k =
        h->rule->in_count > 1
            ? tr_hlo_tensor(h, &h->in[1])
            : tr_hlo_number(h, TR_INT64, (double)tr_size_at(&h->types->shape, h->types->shape.rank ? -1 : 0));
    tr_port x = tr_hlo_tensor(h, h->in);
    if (h->types->dtype == TR_BOOL || tr_dtype_is_for_storage(h->types->dtype))
        x = tr_hlo_cast(h, x, TR_FLOAT);
    TR_TRY(tr_hlo_give(h, TR_ADD(h, "TopKV2", x, tr_hlo_cast(h, k, TR_INT32))));
    h->out->port = tr_hlo_cast(h, h->out->port, h->types->dtype);
    return NULL;
}

static tr_status *random_bits(tr_hlo *h) {
    enum {
        THREEFRY = 1, /* as StableHLO numbers the algorithms; TensorFlow has it as 2, and Philox as 1 */
    };
    const tr_mlir_type *bits = &h->types[1];
    const tr_port shape = h->in_count > 1 ? tr_hlo_indices(h, tr_hlo_tensor(h, &h->in[1]))
                                          : tr_hlo_vector(h, bits->shape.dims, bits->shape.rank);
    const tr_port algorithm = tr_hlo_number(h, TR_INT32, tr_hlo_int(h, "rng_algorithm") == THREEFRY ? 2 : 1);
    const tr_attr type =
        tr_hlo_type_attr(h, "dtype", tr_dtype_size(bits->dtype) == 8 ? TR_UINT64 : TR_UINT32);
    TR_TRY(tr_hlo_give(
        h, TR_ADD_WITH(h, "XlaRngBitGenerator", TR_ATTRS(type), algorithm, tr_hlo_tensor(h, h->in), shape)));
    h->out[1].port = tr_hlo_cast(h, h->out[1].port, bits->dtype);
    return NULL;
}

static bool has_constant(const tr_hlo *h, const tr_mlir_region *region, int64_t wanted) {
    const tr_mlir_module *module = &h->whole->module;
    bool has = false;
    /* A function's constants come first. */
    for (int i = 0; i < region->op_count && i < 32 && !has; i++) {
        tr_mlir_type type = {0};
        tr_tensor *value = NULL;
        if (!tr_streq(region->ops[i].kind->name, "constant") || !region->ops[i].result_count) continue;
        tr_status_free(tr_mlir_read_type(module, region->ops[i].results->type, &type));
        if (type.dtype == TR_UINT32)
            tr_status_free(
                tr_mlir_tensor(module, tr_mlir_attr(module, &region->ops[i], "value"), &type.shape, &value));
        has = value && value->count == 1 && tr_int_at(value, 0) == wanted;
        tr_tensor_release(value);
    }
    return has;
}

/* Spelt out, it is a loop of a hundred ops. It is known by the name of JAX's primitive, its signature, and
 * the constant of its key schedule. Any symbolic sizes come before its four words. */
bool tr_hlo_try_threefry(tr_hlo *h, const char *name, const tr_mlir_op *function) {
    enum {
        WORDS = 4,
        PARITY = 0x1BD11BDA
    };
    static const char primitive[] = "threefry2x32";
    if (!h->whole->is_from_jax || !tr_starts_with(name, primitive) || h->in_count < WORDS ||
        h->out_count != 2)
        return false;
    const char *suffix = name + strlen(primitive);
    const tr_hlo_value *words = h->in + h->in_count - WORDS;
    for (int i = 0; i < WORDS; i++)
        if (tr_port_type(words[i].port) != TR_UINT32 ||
            (words[i].shape.rank && !tr_shape_equal(&words[i].shape, &h->types->shape)))
            return false;
    if (suffix[strspn(suffix, "_0123456789")] || !has_constant(h, function->regions, PARITY)) return false;
    tr_port ports[WORDS];
    h->out[0] = h->out[1] = tr_hlo_align(h, words, WORDS, ports);
    h->out[0].port = tr_hlo_add(h, "_XlaThreefry", ports, WORDS, NULL);
    h->out[1].port = tr_hlo_output(h, h->out[0].port, 1);
    return true;
}

/* Its operands are the bounds of a uniform distribution, or the mean and deviation of a normal one. */
static tr_status *random_numbers(tr_hlo *h) {
    enum {
        NORMAL = 2
    };
    const tr_port *x = tr_hlo_tensors(h, 0, 3), shape = tr_hlo_indices(h, x[2]);
    if (tr_dtype_is_integer(h->types->dtype))
        return tr_hlo_give(h, tr_hlo_cast(h,
                                          TR_ADD(h, "RandomUniformInt", shape, tr_hlo_cast(h, x[0], TR_INT64),
                                                 tr_hlo_cast(h, x[1], TR_INT64)),
                                          h->types->dtype));
    const bool is_normal = tr_hlo_int(h, "rng_distribution") == NORMAL;
    const tr_port unit = TR_ADD_WITH(h, is_normal ? "RandomStandardNormal" : "RandomUniform",
                                     TR_ATTRS(tr_hlo_type_attr(h, "dtype", h->types->dtype)), shape);
    return tr_hlo_give(
        h, TR_ADD(h, "AddV2", x[0], TR_ADD(h, "Mul", unit, is_normal ? x[1] : TR_ADD(h, "Sub", x[1], x[0]))));
}

const tr_hlo_rule tr_hlo_library_rules[] = {
    {"fft", 1, 1, 0, fourier},
    {"@mhlo.topk", 1, 2, 0, top_k},
    {"@chlo.top_k", 1, 2, 0, top_k},
    {"@stablehlo.dynamic_top_k", 2, 2, 0, top_k},
    {"rng_bit_generator", 1, 2, 0, random_bits},
    {"@stablehlo.dynamic_rng_bit_generator", 2, 2, 0, random_bits},
    {"rng", 3, 1, 0, random_numbers},
    {0},
};
