/* What the rules that translate StableHLO's ops share.
 *
 * StableHLO spells out every broadcast and transpose, where our ops broadcast by themselves and take several
 * layouts. So a value is a view of a node's output. Moving or repeating axes only changes the view, and nodes
 * for that are added when an op needs its elements in some order. Most never do.
 *
 * The first failure is kept, and the functions here then return harmless stand-ins. So a rule checks only
 * what it is about to use as an index. Ids and sizes come from a file. */
#pragma once

#include "graph/ir/function.h"
#include "graph/ir/infer.h"
#include "graph/ops/xla/axes.h"
#include "proto/mlir/module.h"

enum {
    TR_REPEATED = -1
};

/* An element of an integer vector. */
typedef struct {
    tr_port vector;
    int index;
} tr_hlo_size;

typedef struct tr_hlo_value {
    tr_port port;
    tr_shape shape; /* as the module sees it */
    int port_rank;
    /* For each axis, the port's that it is, or TR_REPEATED. The port's other axes have size 1. */
    int8_t axes[TR_MAX_RANK];
    const tr_hlo_size *sizes;         /* by axis; of those that are repeated an unknown number of times */
    bool is_shared;                   /* several ops read the port */
    const struct tr_hlo_value *items; /* of a tuple */
    int item_count;
} tr_hlo_value;

/* A graph in the making: the main function's, or a region's. Other functions are inlined. */
typedef struct {
    tr_instance instance;
    tr_inference *inference;
    tr_table constants; /* the small ones, by value */
    tr_port stand_in;
} tr_hlo_body;

typedef struct {
    const tr_node *node; /* the XlaCallModule */
    const tr_graph *library;
    tr_mlir_module module;
    tr_arena scratch;
    tr_table functions; /* by name */
    tr_table lacking;   /* names of ops */
    tr_status *failure;
    bool is_from_jax;
    int op_count, effect_count;
} tr_hlo_translation;

/* The values of one call of a function, by id. */
typedef struct {
    tr_hlo_value *values;
    int first_id, count;
} tr_hlo_bindings;

/* One op on its way. */
typedef struct tr_hlo {
    tr_hlo_translation *whole;
    tr_hlo_body *body;
    tr_hlo_bindings bindings;
    int depth;

    const tr_mlir_op *op;
    const struct tr_hlo_rule *rule;
    const char *name; /* of the nodes that it becomes */
    const tr_hlo_value *in;
    tr_hlo_value *out;
    const tr_mlir_type *types; /* of the results */
    int in_count, out_count;
} tr_hlo;

/* The counts are the least that an op has. A table ends with a row without a name. */
typedef struct tr_hlo_rule {
    const char *name; /* an op's, or "@" and a custom call's target */
    int in_count, out_count, region_count;
    tr_status *(*translate)(tr_hlo *h);
    const void *detail;
} tr_hlo_rule;

extern const tr_hlo_rule tr_hlo_control_rules[], tr_hlo_elementwise_rules[], tr_hlo_layout_rules[],
    tr_hlo_indexing_rules[], tr_hlo_reduction_rules[], tr_hlo_product_rules[], tr_hlo_library_rules[],
    tr_hlo_linalg_rules[];

/* ---- translate.c: functions and regions ---- */

/* Takes the status, and keeps it unless there has been a failure. */
void tr_hlo_fail(const tr_hlo *h, tr_status *status);
/* NULL, with a failure, if the module has none of that name. */
const tr_mlir_op *tr_hlo_function(const tr_hlo *h, const char *name);
/* NULL for a value that is not defined yet. */
tr_hlo_value *tr_hlo_binding(const tr_hlo *h, const tr_mlir_value *value);
/* The region must return `out_count` values. */
tr_status *tr_hlo_translate_region(const tr_hlo *h, const tr_mlir_region *region, const tr_hlo_value *in,
                                   int in_count, tr_hlo_value *out, int out_count);
tr_status *tr_hlo_translate_call(const tr_hlo *h, const tr_mlir_op *function, const tr_hlo_value *in,
                                 int in_count, tr_hlo_value *out, int out_count);
/* Notes that we lack the op, and goes on with stand-ins for its results. */
tr_status *tr_hlo_lack(tr_hlo *h, const char *name);

/* ---- attrs.c: the op's attributes ---- */

const tr_mlir_entry *tr_hlo_attr(const tr_hlo *h, const char *name);
/* In the dictionary that a custom call or a composite op has. */
const tr_mlir_entry *tr_hlo_option(const tr_hlo *h, const char *name);
int64_t tr_hlo_int(const tr_hlo *h, const char *name);
int64_t tr_hlo_int_option(const tr_hlo *h, const char *name, int64_t fallback);
const char *tr_hlo_string(const tr_hlo *h, const char *name);
/* It must have `count` numbers. With none, all are `fallback`. */
void tr_hlo_ints(const tr_hlo *h, const char *name, int count, int64_t fallback, int64_t *out);
/* One that the op's version lacks is empty. */
tr_axes tr_hlo_axes(const tr_hlo *h, const char *name);
/* A valid axis, unless the rank is 0. */
int tr_hlo_axis(const tr_hlo *h, const char *name, int rank);

/* ---- nodes.c: adding nodes ---- */

void tr_hlo_open_body(const tr_hlo *h, tr_hlo_body *body);
/* The instance stays the caller's. */
void tr_hlo_close_body(tr_hlo_body *body);
tr_port tr_hlo_add_argument(const tr_hlo *h, tr_dtype dtype);
void tr_hlo_add_result(const tr_hlo *h, tr_port port);

static inline tr_arena *tr_hlo_arena(const tr_hlo *h) {
    return &h->body->instance.graph->arena;
}

/* `attrs` is NULL, or ends with one that has no name. Small results of constants are constants. */
tr_port tr_hlo_add(const tr_hlo *h, const char *op_name, const tr_port *inputs, int count,
                   const tr_attr *attrs);
/* Another output of the node that tr_hlo_add made. */
tr_port tr_hlo_output(const tr_hlo *h, tr_port first, int index);

#define TR_ATTRS(...) ((const tr_attr[]){__VA_ARGS__, {0}})
#define TR_ADD_WITH(h, op_name, attrs, ...)                                                                  \
    tr_hlo_add(h, op_name, (const tr_port[]){__VA_ARGS__}, TR_COUNT(((const tr_port[]){__VA_ARGS__})), attrs)
#define TR_ADD(h, op_name, ...) TR_ADD_WITH(h, op_name, NULL, __VA_ARGS__)

tr_attr tr_hlo_int_attr(const tr_hlo *h, const char *name, int64_t value);
tr_attr tr_hlo_ints_attr(const tr_hlo *h, const char *name, const int64_t *values, int count);
tr_attr tr_hlo_bool_attr(const tr_hlo *h, const char *name, bool value);
tr_attr tr_hlo_type_attr(const tr_hlo *h, const char *name, tr_dtype value);
tr_attr tr_hlo_types_attr(const tr_hlo *h, const char *name, const tr_port *ports, int count);
tr_attr tr_hlo_string_attr(const tr_hlo *h, const char *name, const char *value);

/* Takes the reference. */
tr_port tr_hlo_constant(const tr_hlo *h, tr_tensor *value);
tr_port tr_hlo_number(const tr_hlo *h, tr_dtype dtype, double value);
/* Of int64. */
tr_port tr_hlo_integers(const tr_hlo *h, const int64_t *values, const tr_shape *shape);
tr_port tr_hlo_vector(const tr_hlo *h, const int64_t *values, int count);
/* The port itself if it has that type. */
tr_port tr_hlo_cast(const tr_hlo *h, tr_port port, tr_dtype dtype);
/* Whether it is a constant scalar of that value, as nearly as its type can be. */
bool tr_hlo_is_number(tr_port port, double value);

/* ---- values.c: views ---- */

/* All of a port as it lies. */
tr_hlo_value tr_hlo_whole(tr_port port, const tr_shape *shape);
/* The same view of another port. */
tr_hlo_value tr_hlo_like(const tr_hlo_value *value, tr_port port);
/* Axis i is the value's order[i], or a new one of size 1 for TR_REPEATED. Those left out must have size 1. */
tr_hlo_value tr_hlo_view(const tr_hlo *h, const tr_hlo_value *value, const tr_axes *order);
/* Undoes that, for a value whose axis i belongs at order[i]. */
tr_hlo_value tr_hlo_unview(const tr_hlo *h, const tr_hlo_value *value, const tr_axes *order, int rank);

/* Whether its elements differ along the axis. */
static inline bool tr_hlo_varies(const tr_hlo_value *value, int axis) {
    return value->axes[axis] != TR_REPEATED && value->shape.dims[axis] != 1;
}

/* Whether the two below would have to move its elements. */
bool tr_hlo_needs_transpose(const tr_hlo_value *value);
/* Its elements in order, with a size of 1 for each repeated axis. */
tr_port tr_hlo_compact(const tr_hlo *h, const tr_hlo_value *value);
/* All its elements in order. */
tr_port tr_hlo_tensor(const tr_hlo *h, const tr_hlo_value *value);
tr_port tr_hlo_tensor_as(const tr_hlo *h, const tr_hlo_value *value, const tr_axes *order);
/* Of some operands. The array is in the scratch arena, with room for TR_MAX_RANK more. */
tr_port *tr_hlo_tensors(const tr_hlo *h, int first, int count);
/* The value with a port that has just its axes, in any order. `order` gets the value's axis for each. */
tr_hlo_value tr_hlo_dense(const tr_hlo *h, const tr_hlo_value *value, tr_axes *order);
/* An int64 scalar, and a vector of them. */
tr_port tr_hlo_size_of(const tr_hlo *h, const tr_hlo_value *value, int axis);
tr_port tr_hlo_shape_of(const tr_hlo *h, const tr_hlo_value *value);
/* Makes the ports of values of one shape, or scalars, broadcast together. Returns the view of what an
 * element-wise op makes of them, without its port. */
tr_hlo_value tr_hlo_align(const tr_hlo *h, const tr_hlo_value *values, int count, tr_port *ports);
/* Sets the op's results to a node's outputs, from `first` on. */
tr_status *tr_hlo_give(tr_hlo *h, tr_port first);

/* ---- What one kind of rule lends to others ---- */

/* The op's region, or the function that a custom call names, as a computation of scalars. */
tr_attr tr_hlo_computation(const tr_hlo *h, const char *attr_name, int region);
/* An element-wise op, or the one that does all that the nodes up to it do: idioms.c. */
tr_port tr_hlo_add_idiom(const tr_hlo *h, const char *op_name, const tr_port *inputs, int count, int rank);
/* Translates a call as one op, if it is of JAX's block function for random numbers. */
bool tr_hlo_try_threefry(tr_hlo *h, const char *name, const tr_mlir_op *function);
/* Integers of any type, as the ops take them for indices. */
tr_port tr_hlo_indices(const tr_hlo *h, tr_port port);
