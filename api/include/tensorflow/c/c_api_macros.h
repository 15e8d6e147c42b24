/* Macros that programs written for TensorFlow's headers may use. */
#ifndef TENSORFLOW_C_C_API_MACROS_H_
#define TENSORFLOW_C_C_API_MACROS_H_

#define TF_CAPI_EXPORT __attribute__((visibility("default")))

#ifndef TF_Bool
#define TF_Bool unsigned char
#endif

#define TF_OFFSET_OF_END(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

#endif
