/* StableHLO's portable artifacts: MLIR bytecode, of versions 0 to 6, in the versioned dialect VHLO.
 *
 * Reading gives the tree of operations. Attributes and types stay as bytes until they are asked for, so those
 * of other dialects, and the debugging locations, cost nothing and cannot fail. */
#pragma once

#include "base/arena.h"
#include "base/tensor.h"

/* An attribute or a type. */
typedef struct {
    tr_bytes bytes;
    enum {
        TR_MLIR_FOREIGN,
        TR_MLIR_BUILTIN,
        TR_MLIR_VHLO,
    } dialect;
} tr_mlir_entry;

typedef struct {
    const tr_mlir_entry *type;
    int id; /* counts the module's values in order */
    int use_count;
} tr_mlir_value;

typedef struct {
    const char *name; /* "add" for "vhlo.add_v1"; "sdy.mesh" for other dialects */
    bool is_vhlo;
    const char *properties; /* their names in the order that they are stored, or NULL */
} tr_mlir_kind;

typedef struct tr_mlir_op tr_mlir_op;

/* A region has one block, or none if it is a function's that is only declared. */
typedef struct {
    tr_mlir_value *arguments;
    tr_mlir_op *ops;
    int argument_count, op_count;
} tr_mlir_region;

struct tr_mlir_op {
    const tr_mlir_kind *kind;
    const tr_mlir_entry *attrs;     /* a dictionary, or NULL */
    tr_bytes properties;            /* where later versions keep the attributes that the op declares */
    const tr_mlir_value **operands; /* each is defined earlier, or by an op around this one */
    tr_mlir_value *results;
    tr_mlir_region *regions;
    int operand_count, result_count, region_count;
    int first_inner_id, end_inner_id; /* of the values that its regions define */
};

typedef struct {
    const char *producer; /* "StableHLO_v1.13.4" */
    tr_bytes *strings;
    tr_mlir_entry *attrs, *types;
    int string_count, attr_count, type_count;
    const tr_mlir_op *top; /* it has one region */
} tr_mlir_module;

/* The module points into `bytes` and the arena. */
tr_status *tr_mlir_read(tr_bytes bytes, tr_arena *arena, tr_mlir_module *out);

/* ---- Types ---- */

typedef struct {
    enum {
        TR_MLIR_TENSOR,
        TR_MLIR_TOKEN,
        TR_MLIR_TUPLE,
    } kind;
    tr_dtype dtype;
    tr_shape shape; /* its rank is known */
} tr_mlir_type;

/* UNIMPLEMENTED, naming it, for a type that we lack. */
tr_status *tr_mlir_read_type(const tr_mlir_module *module, const tr_mlir_entry *entry, tr_mlir_type *out);

/* ---- Attributes. Each takes NULL for an entry, and gives NULL or false unless it is of the kind. ---- */

const tr_mlir_entry *tr_mlir_attr(const tr_mlir_module *module, const tr_mlir_op *op, const char *name);
const tr_mlir_entry *tr_mlir_member(const tr_mlir_module *module, const tr_mlir_entry *dictionary,
                                    const char *name);
const tr_mlir_entry *tr_mlir_first_item(const tr_mlir_module *module, const tr_mlir_entry *array);

/* Also a bool, or a member of an enumeration. */
bool tr_mlir_integer(const tr_mlir_module *module, const tr_mlir_entry *entry, int64_t *out);
/* It is followed by a NUL. */
const char *tr_mlir_string(const tr_mlir_module *module, const tr_mlir_entry *entry);
/* Where all the elements are stored as one, `out` is that scalar. */
tr_status *tr_mlir_tensor(const tr_mlir_module *module, const tr_mlir_entry *entry, tr_shape *shape,
                          tr_tensor **out);
