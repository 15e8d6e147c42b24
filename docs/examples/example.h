/* What the examples share. */
#include <stdio.h>
#include <stdlib.h>
#include <troupe.h>

static inline void check(const TF_Status *status) {
    if (TF_GetCode(status) == TF_OK) return;
    fprintf(stderr, "%s\n", TF_Message(status));
    exit(1);
}

static inline TF_Tensor *scalar(float value) {
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof value);
    *(float *)TF_TensorData(tensor) = value;
    return tensor;
}

/* Deletes the tensor. */
static inline float value_of(TF_Tensor *tensor) {
    const float value = *(float *)TF_TensorData(tensor);
    TF_DeleteTensor(tensor);
    return value;
}
