/* The elements of string tensors, for programs that cannot use the inline TF_TString_* functions. */
#ifndef TENSORFLOW_C_TF_TSTRING_H_
#define TENSORFLOW_C_TF_TSTRING_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_tensor.h"
#include "tensorflow/core/platform/ctstring.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Every other function needs a string that has been through this one, or is all zeros. */
void TF_StringInit(TF_TString *t);
void TF_StringCopy(TF_TString *dst, const char *src, size_t size);
/* `src` must outlive the string. */
void TF_StringAssignView(TF_TString *dst, const char *src, size_t size);
void TF_StringDealloc(TF_TString *tstr);

const char *TF_StringGetDataPointer(const TF_TString *tstr);
TF_TString_Type TF_StringGetType(const TF_TString *str);
size_t TF_StringGetSize(const TF_TString *tstr);
size_t TF_StringGetCapacity(const TF_TString *str);

#ifdef __cplusplus
}
#endif

#endif
