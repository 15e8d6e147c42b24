#include "base/dtype.h"

#include "base/tstring.h"

const tr_dtype_info tr_dtypes[TR_DTYPE_COUNT] = {
    [TR_NO_DTYPE] = {"unknown", "invalid", 0, TR_KIND_NONE},
    [TR_FLOAT] = {"float32", "float", 4, TR_KIND_FLOAT},
    [TR_DOUBLE] = {"float64", "double", 8, TR_KIND_FLOAT},
    [TR_HALF] = {"float16", "half", 2, TR_KIND_FLOAT},
    [TR_BFLOAT16] = {"bfloat16", "bfloat16", 2, TR_KIND_FLOAT},
    [TR_INT8] = {"int8", "int8", 1, TR_KIND_SIGNED},
    [TR_INT16] = {"int16", "int16", 2, TR_KIND_SIGNED},
    [TR_INT32] = {"int32", "int32", 4, TR_KIND_SIGNED},
    [TR_INT64] = {"int64", "int64", 8, TR_KIND_SIGNED},
    [TR_UINT8] = {"uint8", "uint8", 1, TR_KIND_UNSIGNED},
    [TR_UINT16] = {"uint16", "uint16", 2, TR_KIND_UNSIGNED},
    [TR_UINT32] = {"uint32", "uint32", 4, TR_KIND_UNSIGNED},
    [TR_UINT64] = {"uint64", "uint64", 8, TR_KIND_UNSIGNED},
    [TR_FLOAT8_E5M2] = {"float8_e5m2", "float8_e5m2", 1, TR_KIND_FLOAT},
    [TR_FLOAT8_E4M3FN] = {"float8_e4m3fn", "float8_e4m3fn", 1, TR_KIND_FLOAT},
    [TR_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", "float8_e4m3fnuz", 1, TR_KIND_FLOAT},
    [TR_FLOAT8_E4M3B11FNUZ] = {"float8_e4m3b11fnuz", "float8_e4m3b11fnuz", 1, TR_KIND_FLOAT},
    [TR_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", "float8_e5m2fnuz", 1, TR_KIND_FLOAT},
    [TR_INT4] = {"int4", "int4", 1, TR_KIND_SIGNED},
    [TR_UINT4] = {"uint4", "uint4", 1, TR_KIND_UNSIGNED},
    [TR_BOOL] = {"bool", "bool", 1, TR_KIND_BOOL},
    [TR_COMPLEX64] = {"complex64", "complex64", 8, TR_KIND_COMPLEX},
    [TR_COMPLEX128] = {"complex128", "complex128", 16, TR_KIND_COMPLEX},
    [TR_QINT8] = {"qint8", "qint8", 1, TR_KIND_QUANTIZED},
    [TR_QUINT8] = {"quint8", "quint8", 1, TR_KIND_QUANTIZED},
    [TR_QINT16] = {"qint16", "qint16", 2, TR_KIND_QUANTIZED},
    [TR_QUINT16] = {"quint16", "quint16", 2, TR_KIND_QUANTIZED},
    [TR_QINT32] = {"qint32", "qint32", 4, TR_KIND_QUANTIZED},
    [TR_STRING] = {"string", "string", sizeof(tr_string), TR_KIND_STRING},
    [TR_RESOURCE] = {"resource", "resource", sizeof(void *), TR_KIND_OBJECT},
    [TR_VARIANT] = {"variant", "variant", sizeof(void *), TR_KIND_OBJECT},
};

const char *tr_dtype_name(tr_dtype dtype) {
    dtype = tr_dtype_base(dtype);
    return tr_dtypes[(unsigned)dtype < TR_DTYPE_COUNT ? dtype : TR_NO_DTYPE].name;
}

tr_dtype tr_dtype_named(const char *name) {
    for (int i = 1; i < TR_DTYPE_COUNT; i++)
        if (tr_streq(name, tr_dtypes[i].name) || tr_streq(name, tr_dtypes[i].graph_name)) return (tr_dtype)i;
    return TR_NO_DTYPE;
}
