#include "api/eager/handle.h"

#include "api/eager/context.h"
#include "api/tf/status.h"
#include "api/tf/tensor.h"

struct TFE_TensorDebugInfo {
    tr_shape shape;
};

TFE_TensorHandle *tr_eager_handle(tr_tensor *taken, const tr_device_set *devices, int device) {
    TFE_TensorHandle *self = tr_alloc(sizeof *self);
    *self = (TFE_TensorHandle){1, taken, "/job:localhost/replica:0/task:0/device:CPU:0"};
    if (!devices) return self;
    self->devices = tr_object_retain(devices);
    self->device = devices->entries[device].name;
    return self;
}

TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *t, TF_Status *status) {
    if (!tr_report(status, t ? NULL : tr_invalid("the tensor is NULL"))) return NULL;
    return tr_eager_handle(tr_tensor_retain(tr_tensor_of(t)), NULL, 0);
}

void TFE_DeleteTensorHandle(TFE_TensorHandle *h) {
    if (!h || !tr_unref(&h->refs)) return;
    tr_tensor_release(h->tensor);
    tr_object_release(h->devices);
    free(h);
}

static bool exists(const TFE_TensorHandle *h, TF_Status *status) {
    tr_report(status, h ? NULL : tr_invalid("the handle is NULL"));
    return h != NULL;
}

TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *h) {
    return (TF_DataType)(h ? h->tensor->dtype : TR_NO_DTYPE);
}

int TFE_TensorHandleNumDims(TFE_TensorHandle *h, TF_Status *status) {
    return exists(h, status) ? h->tensor->shape.rank : -1;
}

int64_t TFE_TensorHandleNumElements(TFE_TensorHandle *h, TF_Status *status) {
    return exists(h, status) ? h->tensor->count : -1;
}

int64_t TFE_TensorHandleDim(TFE_TensorHandle *h, int dim_index, TF_Status *status) {
    if (!exists(h, status)) return -1;
    const tr_shape *shape = &h->tensor->shape;
    if (dim_index >= 0 && dim_index < shape->rank) return shape->dims[dim_index];
    tr_report(status,
              tr_invalid("a tensor of shape %s has no axis %d", tr_shape_text(shape).text, dim_index));
    return -1;
}

const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *h, TF_Status *status) {
    return exists(h, status) ? h->device : NULL;
}

const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *h, TF_Status *status) {
    return TFE_TensorHandleDeviceName(h, status);
}

TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(TFE_TensorHandle *h, TF_Status *status) {
    if (exists(h, status)) tr_ref(&h->refs);
    return h;
}

TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *h, TF_Status *status) {
    return exists(h, status) ? tr_api_tensor(tr_tensor_retain(h->tensor)) : NULL;
}

/* A context's devices share one memory, so only the name changes. */
TFE_TensorHandle *TFE_TensorHandleCopyToDevice(TFE_TensorHandle *h, TFE_Context *ctx, const char *device_name,
                                               TF_Status *status) {
    if (!exists(h, status) || !tr_eager_has_context(ctx, status)) return NULL;
    const tr_device_set *devices = tr_eager_devices(ctx);
    int device;
    if (!tr_report(status, tr_device_set_find(devices, device_name ? device_name : "", &device))) return NULL;
    return tr_eager_handle(tr_tensor_retain(h->tensor), devices, device);
}

TFE_TensorDebugInfo *TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle *h, TF_Status *status) {
    return exists(h, status)
               ? tr_memdup(&(TFE_TensorDebugInfo){h->tensor->shape}, sizeof(TFE_TensorDebugInfo))
               : NULL;
}

void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo *debug_info) {
    free(debug_info);
}

int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo *debug_info) {
    return debug_info ? debug_info->shape.rank : -1;
}

int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo *debug_info, int dim_index) {
    const bool has_axis = dim_index >= 0 && dim_index < TFE_TensorDebugInfoOnDeviceNumDims(debug_info);
    return has_axis ? debug_info->shape.dims[dim_index] : -1;
}
