/* Bytes that pass in or out of the library, usually a serialized protocol buffer. */
#ifndef TENSORFLOW_C_TF_BUFFER_H_
#define TENSORFLOW_C_TF_BUFFER_H_

#include "tensorflow/c/c_api_macros.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Buffer {
    const void *data;
    size_t length;
    void (*data_deallocator)(void *data, size_t length); /* may be NULL; TF_DeleteBuffer calls it */
} TF_Buffer;

TF_Buffer *TF_NewBuffer(void);
/* Holds a copy. */
TF_Buffer *TF_NewBufferFromString(const void *proto, size_t proto_len);
void TF_DeleteBuffer(TF_Buffer *buffer);
TF_Buffer TF_GetBuffer(TF_Buffer *buffer);

#ifdef __cplusplus
}
#endif

#endif
