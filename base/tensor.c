#include "base/tensor.h"

#include "base/block.h"
#include "base/convert.h"
#include "base/foreign.h"
#include "base/headroom.h"
#include "base/memory.h"

/* A tensor's own elements, or its foreign buffer's record, follow it in one block. */
enum {
    HEADER_BYTES = (sizeof(tr_tensor) + TR_BLOCK_ALIGNMENT - 1) / TR_BLOCK_ALIGNMENT * TR_BLOCK_ALIGNMENT
};

static tr_status *no_room(tr_dtype dtype, const tr_shape *shape) {
    return tr_error(TR_RESOURCE_EXHAUSTED, "no memory for a %s tensor of shape %s", tr_dtype_name(dtype),
                    tr_shape_text(shape).text);
}

static inline tr_status *count_elements(tr_dtype dtype, const tr_shape *shape, int64_t *count) {
    if (!tr_dtype_size(dtype)) return tr_invalid("a tensor cannot have data type %d", (int)dtype);
    if (shape->rank < 0) return tr_invalid("a tensor cannot have an unknown rank");
    int64_t product = 1;
    bool empty = false;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0) return tr_invalid("a tensor cannot have shape %s", tr_shape_text(shape).text);
        if (shape->dims[i] == 0)
            empty = true;
        else if (__builtin_mul_overflow(product, shape->dims[i], &product))
            return tr_invalid("shape %s has too many elements to count", tr_shape_text(shape).text);
    }
    *count = empty ? 0 : product;
    if (*count > TR_MAX_TENSOR_BYTES || *count * (int64_t)tr_dtypes[dtype].size > TR_MAX_TENSOR_BYTES)
        return no_room(dtype, shape);
    return NULL;
}

static inline tr_tensor *allocate(tr_dtype dtype, const tr_shape *shape, int64_t count, size_t extra) {
    tr_tensor *tensor = tr_block_alloc(HEADER_BYTES + extra);
    if (!tensor) return NULL;
    atomic_init(&tensor->refs, 1);
    tensor->dtype = dtype;
    tensor->count = count;
    tensor->data = (char *)tensor + HEADER_BYTES;
    tensor->base = NULL;
    tensor->foreign = NULL;
    tensor->block_size = HEADER_BYTES + extra;
    tensor->lent = false;
    /* Most shapes are short, and a copy of fixed size is the quickest. */
    enum {
        SHORT_RANK = 3
    };
    if (shape->rank <= SHORT_RANK)
        memcpy(&tensor->shape, shape, offsetof(tr_shape, dims[SHORT_RANK]));
    else
        tensor->shape = *shape;
    return tensor;
}

/* Takes what the first try gave. Idle blocks may hold the memory that it lacked. */
__attribute__((cold, noinline)) static tr_tensor *allocate_if_room(tr_tensor *first_try, tr_dtype dtype,
                                                                   const tr_shape *shape, int64_t count) {
    const size_t bytes = (size_t)count * tr_dtypes[dtype].size;
    tr_block_free(first_try, HEADER_BYTES + bytes);
    return tr_has_memory(bytes) ? allocate(dtype, shape, count, bytes) : NULL;
}

tr_status *tr_tensor_new(tr_dtype dtype, const tr_shape *shape, tr_tensor **out) {
    int64_t count = 0;
    TR_TRY(count_elements(dtype, shape, &count));
    const size_t bytes = (size_t)count * tr_dtypes[dtype].size;
    tr_tensor *tensor = allocate(dtype, shape, count, bytes);
    if (!tensor || !tr_has_headroom()) {
        tensor = allocate_if_room(tensor, dtype, shape, count);
        if (!tensor) return no_room(dtype, shape);
    }
    if (!tr_dtype_is_plain(dtype)) memset(tensor->data, 0, bytes);
    *out = tensor;
    return NULL;
}

tr_status *tr_tensor_zeros(tr_dtype dtype, const tr_shape *shape, tr_tensor **out) {
    TR_TRY(tr_tensor_new(dtype, shape, out));
    memset((*out)->data, 0, tr_tensor_bytes(*out));
    return NULL;
}

tr_status *tr_tensor_from(tr_dtype dtype, const tr_shape *shape, const void *elements, tr_tensor **out) {
    TR_TRY(tr_tensor_new(dtype, shape, out));
    tr_strings_begin();
    tr_copy_elements(dtype, (*out)->data, elements, (*out)->count);
    tr_status *status = tr_strings_end(NULL);
    if (status) tr_tensors_release(out, 1);
    return status;
}

tr_status *tr_tensor_copy(const tr_tensor *tensor, tr_tensor **out) {
    return tr_tensor_from(tensor->dtype, &tensor->shape, tensor->data, out);
}

tr_tensor *tr_small_tensor_like(const tr_tensor *like, tr_dtype dtype) {
    return tr_allocated(
        allocate(dtype, &like->shape, like->count, (size_t)like->count * tr_dtypes[dtype].size));
}

static tr_tensor *zero_scalar(tr_dtype dtype) {
    tr_tensor *tensor = tr_allocated(allocate(dtype, &TR_SCALAR, 1, tr_dtypes[dtype].size));
    memset(tensor->data, 0, tr_dtypes[dtype].size);
    return tensor;
}

tr_tensor *tr_scalar(tr_dtype dtype, const void *element) {
    tr_tensor *tensor = zero_scalar(dtype);
    tr_copy_elements(dtype, tensor->data, element, 1);
    return tensor;
}

tr_tensor *tr_scalar_int(tr_dtype dtype, int64_t value) {
    tr_tensor *tensor = zero_scalar(dtype);
    tr_convert(dtype, tensor->data, TR_INT64, &value, 1);
    return tensor;
}

tr_tensor *tr_scalar_string(tr_bytes value) {
    tr_tensor *tensor = zero_scalar(TR_STRING);
    tr_string_set(tensor->data, value);
    return tensor;
}

tr_tensor *tr_scalar_object(tr_dtype dtype, void *object) {
    tr_tensor *tensor = zero_scalar(dtype);
    *(tr_object **)tensor->data = object;
    return tensor;
}

tr_status *tr_tensor_view(const tr_tensor *tensor, int64_t offset, const tr_shape *shape, tr_tensor **out) {
    int64_t count = 0;
    TR_TRY(count_elements(tensor->dtype, shape, &count));
    if (offset < 0 || offset > tensor->count || count > tensor->count - offset)
        return tr_invalid("a tensor of shape %s does not lie inside one of shape %s",
                          tr_shape_text(shape).text, tr_shape_text(&tensor->shape).text);
    if (!tr_has_headroom()) return no_room(tensor->dtype, shape);
    tr_tensor *view = tr_allocated(allocate(tensor->dtype, shape, count, 0));
    view->data = tr_tensor_at(tensor, offset);
    view->base = tr_tensor_retain(tensor->base ? tensor->base : tensor);
    view->lent = tensor->lent;
    *out = view;
    return NULL;
}

tr_status *tr_tensor_wrap(tr_dtype dtype, const tr_shape *shape, void *data, void (*release)(void *context),
                          void *context, tr_tensor **out) {
    int64_t count = 0;
    TR_TRY(count_elements(dtype, shape, &count));
    tr_tensor *tensor = tr_allocated(allocate(dtype, shape, count, sizeof(struct tr_foreign_buffer)));
    tensor->foreign = tensor->data;
    *tensor->foreign = (struct tr_foreign_buffer){release, context};
    if (data) tensor->data = data;
    *out = tensor;
    return NULL;
}

tr_status *tr_tensor_keep(const tr_tensor *tensor, tr_tensor **out) {
    if (tensor->lent) return tr_tensor_copy(tensor, out);
    *out = tr_tensor_retain(tensor);
    return NULL;
}

tr_status *tr_tensor_make_unique(tr_tensor **tensor) {
    if (tr_tensor_is_unique(*tensor)) return NULL;
    tr_tensor *copy = NULL;
    TR_TRY(tr_tensor_copy(*tensor, &copy));
    tr_tensor_release(*tensor);
    *tensor = copy;
    return NULL;
}

void tr_tensor_destroy(tr_tensor *tensor) {
    if (tensor->base) {
        tr_tensor_release(tensor->base);
    } else if (tensor->foreign) {
        if (tensor->foreign->release) tensor->foreign->release(tensor->foreign->context);
    } else if (!tr_dtype_is_plain(tensor->dtype)) {
        tr_zero_elements(tensor->dtype, tensor->data, tensor->count);
    }
    tr_block_free(tensor, tensor->block_size);
}

void tr_tensors_release(tr_tensor **tensors, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        tr_tensor_release(tensors[i]);
        tensors[i] = NULL;
    }
}
