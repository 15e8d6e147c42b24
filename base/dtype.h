/* Element types. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The numbers are those of TF_DataType. */
typedef enum {
    TR_NO_DTYPE = 0,
    TR_FLOAT = 1,
    TR_DOUBLE = 2,
    TR_INT32 = 3,
    TR_UINT8 = 4,
    TR_INT16 = 5,
    TR_INT8 = 6,
    TR_STRING = 7, /* an element is a tr_string */
    TR_COMPLEX64 = 8,
    TR_INT64 = 9,
    TR_BOOL = 10,
    TR_QINT8 = 11,
    TR_QUINT8 = 12,
    TR_QINT32 = 13,
    TR_BFLOAT16 = 14,
    TR_QINT16 = 15,
    TR_QUINT16 = 16,
    TR_UINT16 = 17,
    TR_COMPLEX128 = 18,
    TR_HALF = 19,
    TR_RESOURCE = 20, /* an element is a tr_object pointer */
    TR_VARIANT = 21,  /* the same */
    TR_UINT32 = 22,
    TR_UINT64 = 23,
    TR_FLOAT8_E5M2 = 24,
    TR_FLOAT8_E4M3FN = 25,
    TR_FLOAT8_E4M3FNUZ = 26,
    TR_FLOAT8_E4M3B11FNUZ = 27,
    TR_FLOAT8_E5M2FNUZ = 28,
    TR_INT4 = 29,  /* an element is the low half of a byte */
    TR_UINT4 = 30, /* the same */
    TR_DTYPE_COUNT,
    /* Added to the type of a graph's edge that refers to a variable. No tensor has such a type. */
    TR_REF = 100,
} tr_dtype;

typedef enum {
    TR_KIND_NONE,
    TR_KIND_BOOL,
    TR_KIND_SIGNED,
    TR_KIND_UNSIGNED,
    TR_KIND_FLOAT,
    TR_KIND_COMPLEX,
    TR_KIND_QUANTIZED,
    TR_KIND_STRING,
    TR_KIND_OBJECT,
} tr_dtype_kind;

typedef struct {
    const char *name;       /* NumPy's: "float32" */
    const char *graph_name; /* as op signatures spell it: "float" */
    size_t size;
    tr_dtype_kind kind;
} tr_dtype_info;

extern const tr_dtype_info tr_dtypes[TR_DTYPE_COUNT];

/* These accept any number: one that is no dtype has size 0 and kind TR_KIND_NONE. */
static inline size_t tr_dtype_size(tr_dtype dtype) {
    return (unsigned)dtype < TR_DTYPE_COUNT ? tr_dtypes[dtype].size : 0;
}

static inline tr_dtype_kind tr_kind_of(tr_dtype dtype) {
    return (unsigned)dtype < TR_DTYPE_COUNT ? tr_dtypes[dtype].kind : TR_KIND_NONE;
}

static inline bool tr_dtype_is_integer(tr_dtype dtype) {
    return tr_kind_of(dtype) == TR_KIND_SIGNED || tr_kind_of(dtype) == TR_KIND_UNSIGNED;
}

static inline bool tr_dtype_is_float8(tr_dtype dtype) {
    return dtype >= TR_FLOAT8_E5M2 && dtype <= TR_FLOAT8_E5M2FNUZ;
}

/* The 8-bit floats and 4-bit integers are kept, moved and cast. A signature's groups of types lack them. */
static inline bool tr_dtype_is_for_storage(tr_dtype dtype) {
    return dtype >= TR_FLOAT8_E5M2 && dtype <= TR_UINT4;
}

/* Whether memcpy copies its elements. */
static inline bool tr_dtype_is_plain(tr_dtype dtype) {
    return dtype != TR_STRING && dtype != TR_RESOURCE && dtype != TR_VARIANT;
}

static inline bool tr_dtype_is_ref(tr_dtype dtype) {
    return dtype > TR_REF;
}

static inline tr_dtype tr_dtype_base(tr_dtype dtype) {
    return tr_dtype_is_ref(dtype) ? (tr_dtype)(dtype - TR_REF) : dtype;
}

/* NumPy's name of the base type, or "unknown". */
const char *tr_dtype_name(tr_dtype dtype);
/* By either name; TR_NO_DTYPE if there is none. */
tr_dtype tr_dtype_named(const char *name);
