/* The exported twins of the inline string functions, and the library's version. */
#include "base/tstring.h"
#include "tensorflow/c/c_api.h"

_Static_assert(sizeof(TF_TString) == sizeof(tr_string), "programs and kernels share string elements");

const char *TF_Version(void) {
    return TR_TENSORFLOW_VERSION "-troupe";
}

void TF_StringInit(TF_TString *t) {
    TF_TString_Init(t);
}

void TF_StringCopy(TF_TString *dst, const char *src, size_t size) {
    TF_TString_Copy(dst, src, size);
}

void TF_StringAssignView(TF_TString *dst, const char *src, size_t size) {
    TF_TString_AssignView(dst, src, size);
}

void TF_StringDealloc(TF_TString *tstr) {
    TF_TString_Dealloc(tstr);
}

const char *TF_StringGetDataPointer(const TF_TString *tstr) {
    return TF_TString_GetDataPointer(tstr);
}

TF_TString_Type TF_StringGetType(const TF_TString *str) {
    return TF_TString_GetType(str);
}

size_t TF_StringGetSize(const TF_TString *tstr) {
    return TF_TString_GetSize(tstr);
}

size_t TF_StringGetCapacity(const TF_TString *str) {
    return TF_TString_GetCapacity(str);
}
