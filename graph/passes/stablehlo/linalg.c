/* Linear algebra: StableHLO's two ops, and the LAPACK routines that JAX calls on a CPU.
 *
 * A routine's options are attributes if its name ends in "_ffi". In older exports they are scalars, which
 * come before the matrices. Results that we have no use for, such as a failure's code or a workspace, are
 * zeros: our ops give NaN where LAPACK fails, as JAX then would. */
#include "graph/passes/stablehlo/translation.h"

/* NULL, with a failure, unless `count` operands start with the first that holds matrices. */
static const tr_hlo_value *find_matrices(const tr_hlo *h, int count) {
    for (int i = 0; i + count <= h->in_count; i++)
        if (h->in[i].shape.rank >= 2) return &h->in[i];
    tr_hlo_fail(h, tr_invalid("it is given no matrix"));
    return NULL;
}

static int64_t old_option(const tr_hlo *h, int operand) {
    const tr_tensor *value = operand < h->in_count ? h->in[operand].port.node->constant : NULL;
    return value && value->count == 1 ? tr_int_at(value, 0) : 0;
}

static bool is_set(const tr_hlo *h, const char *name, char letter, int operand) {
    return tr_hlo_int_option(h, name, old_option(h, operand) ? letter : 0) == letter;
}

/* The results that are not set yet. Their first axes are the batch's. */
static tr_status *zero_the_rest(tr_hlo *h, const tr_hlo_value *matrices) {
    tr_hlo_size *sizes = tr_arena_array(&h->whole->scratch, TR_MAX_RANK, sizeof *sizes);
    const tr_port shape = tr_hlo_shape_of(h, matrices);
    for (int axis = 0; axis < matrices->shape.rank; axis++) sizes[axis] = (tr_hlo_size){shape, axis};
    for (int i = 0; i < h->out_count; i++) {
        if (h->out[i].port.node) continue;
        h->out[i] = (tr_hlo_value){tr_hlo_number(h, h->types[i].dtype, 0), h->types[i].shape, .sizes = sizes};
        memset(h->out[i].axes, TR_REPEATED, sizeof h->out[i].axes);
    }
    return NULL;
}

static void set_result(tr_hlo *h, int index, tr_port port) {
    h->out[index] = tr_hlo_whole(tr_hlo_cast(h, port, h->types[index].dtype), &h->types[index].shape);
}

static tr_port conjugate(const tr_hlo *h, tr_port x) {
    return tr_kind_of(tr_port_type(x)) == TR_KIND_COMPLEX ? TR_ADD(h, "Conj", x) : x;
}

static tr_port transpose(const tr_hlo *h, tr_port x, int rank) {
    tr_axes order = tr_other_axes(rank, 0);
    order.items[rank - 2] = rank - 1;
    order.items[rank - 1] = rank - 2;
    return TR_ADD(h, "Transpose", x, tr_hlo_vector(h, order.items, rank));
}

static tr_port adjoint_unless(const tr_hlo *h, bool stays, tr_port x, int rank) {
    return stays ? x : conjugate(h, transpose(h, x, rank));
}

static bool is_call(const tr_hlo *h) {
    return *h->rule->name == '@';
}

static tr_status *cholesky(tr_hlo *h) {
    const tr_hlo_value *a = find_matrices(h, 1);
    if (!a) return NULL;
    const bool is_lower = is_call(h) ? is_set(h, "uplo", 'L', 0) : tr_hlo_int(h, "lower");
    const tr_port factor =
        TR_ADD(h, "Cholesky", adjoint_unless(h, is_lower, tr_hlo_tensor(h, a), a->shape.rank));
    set_result(h, 0, adjoint_unless(h, is_lower, factor, a->shape.rank));
    return zero_the_rest(h, a);
}

typedef struct {
    bool is_left, is_lower, is_unit, transposes, conjugates;
} triangular_system;

static triangular_system read_system(const tr_hlo *h) {
    if (!is_call(h)) {
        const int64_t turn = tr_hlo_int(h, "transpose_a"); /* 1 for none, 2 to transpose, 3 for the adjoint */
        return (triangular_system){tr_hlo_int(h, "left_side"), tr_hlo_int(h, "lower"),
                                   tr_hlo_int(h, "unit_diagonal"), turn > 1, turn == 3};
    }
    const int64_t old = old_option(h, 2), turn = tr_hlo_int_option(h, "trans_x",
                                                                   old == 2 ? 'C'
                                                                   : old    ? 'T'
                                                                            : 'N');
    return (triangular_system){is_set(h, "side", 'L', 0), is_set(h, "uplo", 'L', 1),
                               is_set(h, "diag", 'U', 3), turn != 'N', turn == 'C'};
}

/* x a = b is solved as a' x' = b'. */
static tr_status *solve_triangular(tr_hlo *h) {
    const tr_hlo_value *given = find_matrices(h, 2);
    if (!given) return NULL;
    const int rank = given->shape.rank;
    const triangular_system system = read_system(h);
    tr_port a = tr_hlo_tensor(h, &given[0]), b = tr_hlo_tensor(h, &given[1]);
    const tr_hlo_value *scale = given > h->in                             ? given - 1
                                : h->in_count > 2 && !given[2].shape.rank ? given + 2
                                                                          : NULL;
    if (scale) b = TR_ADD(h, "Mul", b, tr_hlo_tensor(h, scale));
    if (system.is_unit)
        a = TR_ADD(h, "MatrixSetDiag", a, TR_ADD(h, "OnesLike", TR_ADD(h, "MatrixDiagPart", a)));
    if (system.conjugates) a = conjugate(h, a);
    const bool turns = system.transposes == system.is_left;
    const tr_port x = TR_ADD_WITH(
        h, "MatrixTriangularSolve", TR_ATTRS(tr_hlo_bool_attr(h, "lower", system.is_lower != turns)),
        turns ? transpose(h, a, rank) : a, system.is_left ? b : transpose(h, b, rank));
    set_result(h, 0, system.is_left ? x : transpose(h, x, rank));
    return NULL;
}

/* For an op of ours that gives the routine's first results. It takes a batch of vectors as one of rows. */
static tr_status *as_lapack_does(tr_hlo *h) {
    const tr_hlo_value *a = find_matrices(h, h->rule->in_count);
    if (!a) return NULL;
    tr_port *ports = tr_hlo_tensors(h, (int)(a - h->in), h->rule->in_count);
    if (h->rule->in_count > 1) ports[1] = TR_ADD(h, "ExpandDims", ports[1], tr_hlo_number(h, TR_INT32, -2));
    const tr_port first = tr_hlo_add(h, h->rule->detail, ports, h->rule->in_count, NULL);
    for (int i = 0; i < h->rule->out_count; i++) set_result(h, i, tr_hlo_output(h, first, i));
    return zero_the_rest(h, a);
}

/* Our ops refuse a matrix that is not finite, where JAX gives NaN. So they get zeros, and the code that
 * LAPACK fails with, which is result `code`, is set. */
static tr_port finite_or_failed(tr_hlo *h, tr_port a, int code) {
    const tr_port zero = tr_hlo_number(h, tr_port_type(a), 0),
                  is_finite = TR_ADD(h, "Equal", TR_ADD(h, "Mul", a, zero), zero);
    const tr_port is_sound = TR_ADD(h, "All", is_finite, tr_hlo_vector(h, (int64_t[]){-2, -1}, 2));
    set_result(h, code, TR_ADD(h, "LogicalNot", is_sound));
    return TR_ADD(h, "SelectV2", is_finite, a, zero);
}

static tr_status *hermitian_eig(tr_hlo *h) {
    const tr_hlo_value *a = find_matrices(h, 1);
    if (!a) return NULL;
    const tr_port lower = TR_ADD(
        h, "MatrixBandPart", adjoint_unless(h, is_set(h, "uplo", 'L', 0), tr_hlo_tensor(h, a), a->shape.rank),
        tr_hlo_number(h, TR_INT64, -1), tr_hlo_number(h, TR_INT64, 0));
    const tr_port values = TR_ADD(h, "SelfAdjointEigV2", finite_or_failed(h, lower, 2));
    set_result(h, 0, tr_hlo_output(h, values, 1));
    set_result(h, 1, values);
    return zero_the_rest(h, a);
}

/* Its last results are the values, in two parts for a real matrix; the left vectors, the right ones, and the
 * code. */
static tr_status *eig(tr_hlo *h) {
    const tr_hlo_value *a = find_matrices(h, 1);
    if (!a) return NULL;
    const int left = h->out_count - 3;
    const tr_port values = TR_ADD_WITH(h, "Eig", TR_ATTRS(tr_hlo_type_attr(h, "Tout", h->types[left].dtype)),
                                       finite_or_failed(h, tr_hlo_tensor(h, a), left + 2));
    const tr_port vectors = tr_hlo_output(h, values, 1);
    const bool is_real = tr_kind_of(h->types[left - 1].dtype) != TR_KIND_COMPLEX && left > 1;
    set_result(h, left - 1 - is_real, values);
    if (is_real)
        set_result(
            h, left - 1,
            TR_ADD_WITH(h, "Imag", TR_ATTRS(tr_hlo_type_attr(h, "Tout", h->types[left - 1].dtype)), values));
    set_result(h, left + 1, vectors);
    if (tr_hlo_int_option(h, "compute_left", old_option(h, 2)) == 'V') {
        const tr_port duals =
            TR_ADD_WITH(h, "MatrixInverse", TR_ATTRS(tr_hlo_bool_attr(h, "adjoint", true)), vectors);
        const tr_port norms =
            TR_ADD_WITH(h, "EuclideanNorm", TR_ATTRS(tr_hlo_bool_attr(h, "keep_dims", true)), duals,
                        tr_hlo_number(h, TR_INT32, -2));
        set_result(h, left, TR_ADD(h, "RealDiv", duals, norms));
    }
    return zero_the_rest(h, a);
}

static tr_status *schur(tr_hlo *h) {
    const tr_hlo_value *a = find_matrices(h, 1);
    if (!a) return NULL;
    const tr_port form = TR_ADD(h, "_XlaSchur", finite_or_failed(h, tr_hlo_tensor(h, a), h->out_count - 1));
    set_result(h, 0, form);
    set_result(h, 1, tr_hlo_output(h, form, 1));
    set_result(h, 2, TR_ADD(h, "MatrixDiagPart", form));
    return zero_the_rest(h, a);
}

static tr_status *svd(tr_hlo *h) {
    const tr_hlo_value *a = find_matrices(h, 1);
    if (!a) return NULL;
    const int64_t mode = tr_hlo_int_option(h, "mode", !old_option(h, 1) ? 'N' : old_option(h, 0) ? 'A' : 'S');
    const tr_port values = TR_ADD_WITH(h, "Svd",
                                       TR_ATTRS(tr_hlo_bool_attr(h, "compute_uv", mode != 'N'),
                                                tr_hlo_bool_attr(h, "full_matrices", mode == 'A')),
                                       tr_hlo_tensor(h, a));
    set_result(h, 1, values);
    if (mode != 'N') {
        set_result(h, 2, tr_hlo_output(h, values, 1));
        set_result(h, 3, adjoint_unless(h, false, tr_hlo_output(h, values, 2), a->shape.rank));
    }
    return zero_the_rest(h, a);
}

/* Its operands are the lower, main and upper diagonals, and the right-hand sides. */
static tr_status *solve_tridiagonal(tr_hlo *h) {
    const tr_port *x = tr_hlo_tensors(h, 0, 4);
    set_result(h, 3,
               TR_ADD(h, "TridiagonalSolve",
                      TR_ADD_WITH(h, "Pack", TR_ATTRS(tr_hlo_int_attr(h, "axis", -2)), x[2], x[1], x[0]),
                      x[3]));
    return zero_the_rest(h, &h->in[3]);
}

#define ROUTINE(name, ...)                                                                                   \
    {"@lapack_?" name "_ffi", __VA_ARGS__}, {                                                                \
        "@lapack_?" name, __VA_ARGS__                                                                        \
    }

const tr_hlo_rule tr_hlo_linalg_rules[] = {
    {"cholesky", 1, 1, 0, cholesky},
    {"triangular_solve", 2, 1, 0, solve_triangular},
    {"@lapack_?trsm_ffi", 2, 1, 0, solve_triangular},
    {"@blas_?trsm", 2, 1, 0, solve_triangular},
    ROUTINE("potrf", 1, 1, 0, cholesky),
    ROUTINE("getrf", 1, 2, 0, as_lapack_does, "_XlaLu"),
    ROUTINE("geqrf", 1, 2, 0, as_lapack_does, "_XlaReflectors"),
    ROUTINE("orgqr", 2, 1, 0, as_lapack_does, "_XlaReflectorProduct"),
    ROUTINE("ungqr", 2, 1, 0, as_lapack_does, "_XlaReflectorProduct"),
    ROUTINE("syevd", 1, 3, 0, hermitian_eig),
    ROUTINE("heevd", 1, 3, 0, hermitian_eig),
    ROUTINE("gesdd", 1, 4, 0, svd),
    {"@lapack_?gesvd_ffi", 1, 4, 0, svd},
    ROUTINE("geev", 1, 4, 0, eig),
    {"@lapack_cgees_ffi", 1, 5, 0, schur},
    {"@lapack_zgees_ffi", 1, 5, 0, schur},
    {"@lapack_?gtsv_ffi", 4, 4, 0, solve_tridiagonal},
    {0},
};
