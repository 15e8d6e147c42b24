#include "api/tf/tensor.h"

#include "api/tf/buffer.h"
#include "api/tf/status.h"
#include "base/block.h"
#include "base/memory.h"
#include "proto/tensor_proto.h"
#include "troupe.h"

/* The memory that a program gave to TF_NewTensor. */
typedef struct {
    void *data;
    size_t size;
    void (*deallocator)(void *data, size_t size, void *argument);
    void *argument;
} loan;

static bool is_aligned(const void *data) {
    return (uintptr_t)data % TR_BLOCK_ALIGNMENT == 0;
}

/* Programs count on aligned numbers, which a view or a peer's frame may lack. Without memory for a copy, the
 * tensor goes as it is. */
static tr_tensor *aligned(tr_tensor *taken) {
    if (is_aligned(taken->data) || !tr_dtype_is_plain(taken->dtype)) return taken;
    tr_tensor *copy = NULL;
    if (!tr_report(NULL, tr_tensor_copy(taken, &copy))) return taken;
    tr_tensor_release(taken);
    return copy;
}

TF_Tensor *tr_api_tensor(tr_tensor *taken) {
    taken = aligned(taken);
    TF_Tensor *tensor = tr_allocated(tr_block_alloc(sizeof *tensor));
    *tensor = (TF_Tensor){taken, tr_tensor_bytes(taken)};
    return tensor;
}

void TF_DeleteTensor(TF_Tensor *tensor) {
    if (!tensor) return;
    tr_tensor_release(tensor->tensor);
    tr_block_free(tensor, sizeof *tensor);
}

static void replace_value(TF_Tensor *tensor, tr_tensor *taken) {
    tr_tensor_release(tensor->tensor);
    *tensor = (TF_Tensor){taken, tr_tensor_bytes(taken)};
}

size_t TF_DataTypeSize(TF_DataType dt) {
    return tr_dtype_is_plain((tr_dtype)dt) ? tr_dtype_size((tr_dtype)dt) : 0;
}

static tr_status *read_shape(const int64_t *dims, int rank, tr_shape *shape) {
    if (rank < 0) return tr_invalid("a tensor cannot have rank %d", rank);
    return tr_shape_from(dims, rank, shape);
}

/* Whether a program may make such a tensor in `size` bytes. It may not forge the pointers to objects. */
static bool fits(tr_dtype dtype, const tr_shape *shape, size_t size) {
    if (!tr_dtype_size(dtype) || tr_kind_of(dtype) == TR_KIND_OBJECT || size > TR_MAX_TENSOR_BYTES)
        return false;
    const int64_t count = tr_shape_count(shape);
    return count >= 0 && count <= TR_MAX_TENSOR_BYTES && (size_t)count * tr_dtype_size(dtype) <= size;
}

static TF_Tensor *hand_out(tr_tensor *taken, size_t byte_size) {
    taken->lent = true;
    TF_Tensor *tensor = tr_allocated(tr_block_alloc(sizeof *tensor));
    *tensor = (TF_Tensor){taken, byte_size};
    return tensor;
}

static TF_Tensor *allocate(tr_dtype dtype, const tr_shape *shape, size_t size) {
    tr_tensor *tensor = NULL;
    if (!tr_report(NULL, tr_tensor_new(dtype, shape, &tensor))) return NULL;
    if (size <= tr_tensor_bytes(tensor)) return hand_out(tensor, size);

    /* The spare bytes become elements past the count, which nothing reads or frees. */
    const int64_t count = tensor->count;
    const tr_shape roomy = TR_SHAPE(tr_ceil_div((int64_t)size, (int64_t)tr_dtype_size(dtype)));
    tr_tensor_release(tensor);
    if (!tr_report(NULL, tr_tensor_new(dtype, &roomy, &tensor))) return NULL;
    tensor->shape = *shape;
    tensor->count = count;
    return hand_out(tensor, size);
}

TF_Tensor *TF_AllocateTensor(TF_DataType type, const int64_t *dims, int num_dims, size_t len) {
    const tr_dtype dtype = (tr_dtype)type;
    tr_shape shape;
    if (!tr_report(NULL, read_shape(dims, num_dims, &shape))) return NULL;
    /* TF_DataTypeSize tells a program nothing about strings, so any length will do for them. */
    if (!fits(dtype, &shape, dtype == TR_STRING && len < TR_MAX_TENSOR_BYTES ? TR_MAX_TENSOR_BYTES : len))
        return NULL;
    return allocate(dtype, &shape, len);
}

static void repay(const loan *lent) {
    if (lent->deallocator) lent->deallocator(lent->data, lent->size, lent->argument);
}

static void repay_and_free(void *context) {
    repay(context);
    tr_block_free(context, sizeof(loan));
}

static TF_Tensor *share(tr_dtype dtype, const tr_shape *shape, const loan *lent) {
    loan *kept = tr_allocated(tr_block_alloc(sizeof *kept));
    *kept = *lent;
    tr_tensor *tensor = NULL;
    if (tr_report(NULL, tr_tensor_wrap(dtype, shape, lent->data, repay_and_free, kept, &tensor)))
        return hand_out(tensor, lent->size);
    repay_and_free(kept);
    return NULL;
}

static TF_Tensor *share_or_copy(tr_dtype dtype, const int64_t *dims, int rank, const loan *lent,
                                bool shares) {
    tr_shape shape;
    TF_Tensor *copy = NULL;
    if (tr_report(NULL, read_shape(dims, rank, &shape)) && fits(dtype, &shape, lent->data ? lent->size : 0)) {
        if (dtype == TR_STRING || shares) return share(dtype, &shape, lent);
        copy = allocate(dtype, &shape, lent->size);
        if (copy) memcpy(copy->tensor->data, lent->data, lent->size);
    }
    repay(lent);
    return copy;
}

TF_Tensor *TF_NewTensor(TF_DataType type, const int64_t *dims, int num_dims, void *data, size_t len,
                        void (*deallocator)(void *data, size_t len, void *arg), void *deallocator_arg) {
    const loan lent = {data, len, deallocator, deallocator_arg};
    return share_or_copy((tr_dtype)type, dims, num_dims, &lent, is_aligned(data));
}

TF_Tensor *troupe_share_tensor(TF_DataType type, const int64_t *dims, int rank, void *data, size_t size,
                               void (*deallocator)(void *data, size_t size, void *argument), void *argument) {
    const loan lent = {data, size, deallocator, argument};
    const size_t width = TF_DataTypeSize(type);
    return share_or_copy((tr_dtype)type, dims, rank, &lent, !width || (uintptr_t)data % width == 0);
}

TF_DataType TF_TensorType(const TF_Tensor *tensor) {
    return (TF_DataType)tensor->tensor->dtype;
}

int TF_NumDims(const TF_Tensor *tensor) {
    return tensor->tensor->shape.rank;
}

int64_t TF_Dim(const TF_Tensor *tensor, int dim_index) {
    const tr_shape *shape = &tensor->tensor->shape;
    return dim_index >= 0 && dim_index < shape->rank ? shape->dims[dim_index] : TR_UNKNOWN_SIZE;
}

int64_t TF_TensorElementCount(const TF_Tensor *tensor) {
    return tensor->tensor->count;
}

size_t TF_TensorByteSize(const TF_Tensor *tensor) {
    return tensor->byte_size;
}

void *TF_TensorData(const TF_Tensor *tensor) {
    return tensor->tensor->data;
}

size_t TF_TensorDefaultAlignment(void) {
    return TR_BLOCK_ALIGNMENT;
}

bool TF_TensorIsAligned(const TF_Tensor *tensor) {
    return is_aligned(tensor->tensor->data);
}

TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor) {
    return tr_tensor_is_unique(tensor->tensor) ? tensor : NULL;
}

/* How many elements a tensor's memory has room for, whatever its shape is now. */
static int64_t capacity_of(const TF_Tensor *tensor) {
    const tr_tensor *now = tensor->tensor, *owner = now->base ? now->base : now;
    if (!tr_dtype_is_plain(now->dtype)) return now->data == owner->data ? owner->count : now->count;
    return tr_max(now->count, (int64_t)(tensor->byte_size / tr_dtype_size(now->dtype)));
}

void TF_SetShape(TF_Tensor *tensor, const int64_t *dims, int num_dims) {
    tr_shape shape;
    tr_tensor *view = NULL;
    if (!tr_report(NULL, read_shape(dims, num_dims, &shape))) return;
    tr_tensor room = *tensor->tensor;
    room.count = capacity_of(tensor);
    if (!room.base) room.base = tensor->tensor;
    if (!tr_report(NULL, tr_tensor_view(&room, 0, &shape, &view))) return;
    tr_tensor_release(tensor->tensor);
    tensor->tensor = view;
}

static void release_tensor(void *tensor) {
    tr_tensor_release(tensor);
}

static tr_status *bitcast(const tr_tensor *from, tr_dtype dtype, const tr_shape *shape, tr_tensor **out) {
    if (!tr_dtype_is_plain(from->dtype) || !tr_dtype_is_plain(dtype))
        return tr_invalid("%s cannot be read as %s", tr_dtype_name(from->dtype), tr_dtype_name(dtype));
    const size_t bytes = tr_tensor_bytes(from);
    if (!fits(dtype, shape, bytes) || (size_t)tr_shape_count(shape) * tr_dtype_size(dtype) != bytes)
        return tr_invalid("%zu bytes do not make a %s tensor of shape %s", bytes, tr_dtype_name(dtype),
                          tr_shape_text(shape).text);
    /* A view of narrow elements may start where no wide one can. */
    if ((uintptr_t)from->data % tr_dtype_size(dtype)) {
        TR_TRY(tr_tensor_from(dtype, shape, from->data, out));
    } else {
        TR_TRY(tr_tensor_wrap(dtype, shape, from->data, release_tensor, (void *)from, out));
        tr_tensor_retain(from);
    }
    (*out)->lent = true;
    return NULL;
}

void TF_TensorBitcastFrom(const TF_Tensor *from, TF_DataType type, TF_Tensor *to, const int64_t *new_dims,
                          int num_new_dims, TF_Status *status) {
    tr_shape shape;
    tr_tensor *cast = NULL;
    if (tr_report(status, read_shape(new_dims, num_new_dims, &shape)) &&
        tr_report(status, bitcast(from->tensor, (tr_dtype)type, &shape, &cast)))
        replace_value(to, cast);
}

void TF_TensorFromProto(const TF_Buffer *from, TF_Tensor *to, TF_Status *status) {
    tr_tensor *tensor = NULL;
    tr_report(status, to ? tr_tensor_unpack(tr_buffer_bytes(from), &tensor)
                         : tr_invalid("the tensor to fill is NULL"));
    if (tensor) replace_value(to, tensor);
}
