/* Dense, row-major tensors. The elements of a TF_STRING tensor are TF_TString. */
#ifndef TENSORFLOW_C_TF_TENSOR_H_
#define TENSORFLOW_C_TF_TENSOR_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Tensor TF_Tensor;

typedef struct TF_AllocatorAttributes {
    size_t struct_size;
    TF_Bool on_host;
} TF_AllocatorAttributes;

#define TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE TF_OFFSET_OF_END(TF_AllocatorAttributes, on_host)

/* Shares `data` if it holds strings or has the default alignment, and copies it otherwise. Calls the
 * deallocator once, when `data` is no longer needed. Returns NULL if `len` is too short, the shape is
 * invalid, or the type is TF_RESOURCE or TF_VARIANT. */
TF_Tensor *TF_NewTensor(TF_DataType type, const int64_t *dims, int num_dims, void *data, size_t len,
                        void (*deallocator)(void *data, size_t len, void *arg), void *deallocator_arg);
/* The caller sets the elements. Returns NULL as TF_NewTensor does, or if there is no memory. */
TF_Tensor *TF_AllocateTensor(TF_DataType type, const int64_t *dims, int num_dims, size_t len);
void TF_DeleteTensor(TF_Tensor *tensor);

TF_DataType TF_TensorType(const TF_Tensor *tensor);
int TF_NumDims(const TF_Tensor *tensor);
int64_t TF_Dim(const TF_Tensor *tensor, int dim_index);
int64_t TF_TensorElementCount(const TF_Tensor *tensor);
size_t TF_TensorByteSize(const TF_Tensor *tensor);
void *TF_TensorData(const TF_Tensor *tensor);
size_t TF_TensorDefaultAlignment(void);
bool TF_TensorIsAligned(const TF_Tensor *tensor);

/* The tensor itself if nothing shares its elements, else NULL. */
TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor);
/* Does nothing unless the tensor has enough elements for the shape. */
void TF_SetShape(TF_Tensor *tensor, const int64_t *dims, int num_dims);
/* Makes `to` share the bytes of `from`, under another type and shape. The two may be the same tensor. */
void TF_TensorBitcastFrom(const TF_Tensor *from, TF_DataType type, TF_Tensor *to, const int64_t *new_dims,
                          int num_new_dims, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
