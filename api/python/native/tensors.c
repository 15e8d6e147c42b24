/* Between NumPy's arrays and tensors. Only the buffer protocol is used, so any version of NumPy will do. */
#include "api/python/native/native.h"

#include <stdatomic.h>

enum {
    MOST_DIMS = 64,          /* NumPy's limit */
    SHARED_FROM_BYTES = 2048 /* less is quicker to copy than to lend */
};

/* ---- Feeds ---- */

typedef struct loan {
    Py_buffer view;
    struct loan *next;
} loan;

static _Atomic(loan *) repaid;

/* Any thread runs this, without the GIL. */
static void repay(void *data, size_t size, void *argument) {
    (void)data, (void)size;
    loan *self = argument;
    self->next = atomic_load(&repaid);
    while (!atomic_compare_exchange_weak(&repaid, &self->next, self)) continue;
}

void py_release_loans(void) {
    if (!atomic_load(&repaid)) return;
    for (loan *each = atomic_exchange(&repaid, NULL), *next; each; each = next) {
        next = each->next;
        PyBuffer_Release(&each->view);
        PyMem_Free(each);
    }
}

static TF_Tensor *checked(TF_Tensor *tensor) {
    if (!tensor) py_raise(TF_INVALID_ARGUMENT, "a feed has too many dimensions, or is too large for memory");
    return tensor;
}

static bool read_dims(const Py_buffer *view, int64_t dims[MOST_DIMS]) {
    for (int i = 0; i < view->ndim && i < MOST_DIMS; i++) dims[i] = view->shape[i];
    return view->ndim <= MOST_DIMS;
}

/* Takes the view. */
static TF_Tensor *from_numbers(Py_buffer *view, TF_DataType type, bool may_share) {
    int64_t dims[MOST_DIMS];
    const bool has_dims = read_dims(view, dims);
    const size_t size = (size_t)view->len;
    loan *lent = has_dims && may_share && size >= SHARED_FROM_BYTES ? PyMem_Malloc(sizeof *lent) : NULL;
    if (lent) {
        lent->view = *view;
        return checked(troupe_share_tensor(type, dims, view->ndim, view->buf, size, repay, lent));
    }
    TF_Tensor *tensor = has_dims ? TF_AllocateTensor(type, dims, view->ndim, size) : NULL;
    if (tensor && size) memcpy(TF_TensorData(tensor), view->buf, size);
    PyBuffer_Release(view);
    return checked(tensor);
}

/* Takes the view, which is of an array of bytes objects. */
static TF_Tensor *from_strings(Py_buffer *view) {
    int64_t dims[MOST_DIMS];
    const size_t count = (size_t)view->len / sizeof(PyObject *);
    TF_Tensor *tensor = checked(
        read_dims(view, dims) ? TF_AllocateTensor(TF_STRING, dims, view->ndim, count * sizeof(TF_TString))
                              : NULL);
    for (size_t i = 0; tensor && i < count; i++) {
        TF_TString *string = (TF_TString *)TF_TensorData(tensor) + i;
        char *text;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(((PyObject **)view->buf)[i], &text, &size) != 0) {
            TF_DeleteTensor(tensor);
            tensor = NULL;
            break;
        }
        TF_StringInit(string);
        TF_StringCopy(string, text, (size_t)size);
    }
    PyBuffer_Release(view);
    return tensor;
}

/* Borrowed. None for a type whose bytes NumPy cannot take as they are. */
static PyObject *dtype_of(TF_DataType type) {
    return (Py_ssize_t)type < PyTuple_Size(py_hooks.dtypes) ? PyTuple_GetItem(py_hooks.dtypes, type)
                                                            : Py_None;
}

static bool view_as_it_is(PyObject *value, TF_DataType type, Py_buffer *view) {
    static PyObject *attribute;
    if ((PyObject *)Py_TYPE(value) != py_hooks.ndarray) return false;
    if (!attribute) attribute = PyUnicode_InternFromString("dtype");
    PyObject *dtype = attribute ? PyObject_GetAttr(value, attribute) : NULL;
    const bool fits = dtype == dtype_of(type) && PyObject_GetBuffer(value, view, PyBUF_C_CONTIGUOUS) == 0;
    Py_XDECREF(dtype);
    if (!fits) PyErr_Clear();
    return fits;
}

TF_Tensor *py_tensor_of(PyObject *value, TF_DataType type, PyObject *name, bool may_share) {
    Py_buffer view;
    if (view_as_it_is(value, type, &view)) return from_numbers(&view, type, may_share);
    PyObject *array = PyObject_CallFunction(py_hooks.to_feed, "OiO", value, (int)type, name);
    const bool has_view = array && PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS) == 0;
    Py_XDECREF(array);
    if (!has_view) return NULL;
    return type == TF_STRING ? from_strings(&view) : from_numbers(&view, type, may_share);
}

/* ---- Fetches ---- */

/* The base of a fetched array. */
typedef struct {
    PyObject header;
    TF_Tensor *tensor;
} buffer;

static int buffer_view(PyObject *object, Py_buffer *view, int flags) {
    const TF_Tensor *tensor = ((buffer *)object)->tensor;
    return PyBuffer_FillInfo(view, object, TF_TensorData(tensor), (Py_ssize_t)TF_TensorByteSize(tensor), 0,
                             flags);
}

static void buffer_free(PyObject *object) {
    TF_DeleteTensor(((buffer *)object)->tensor);
    py_free_object(object);
}

PyTypeObject *py_buffer_type;
PyType_Spec py_buffer_spec = {
    "troupe.lib.native.Buffer", sizeof(buffer), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
    (PyType_Slot[]){{Py_bf_getbuffer, buffer_view}, {Py_tp_dealloc, buffer_free}, {0}}};

static PyObject *shape_of(const TF_Tensor *tensor) {
    PyObject *shape = PyTuple_New(TF_NumDims(tensor));
    for (int i = 0; shape && i < TF_NumDims(tensor); i++) {
        PyObject *size = PyLong_FromLongLong(TF_Dim(tensor, i));
        if (!size || PyTuple_SetItem(shape, i, size) != 0) Py_CLEAR(shape);
    }
    return shape;
}

static PyObject *list_strings(const TF_Tensor *tensor) {
    const TF_TString *strings = TF_TensorData(tensor);
    PyObject *list = PyList_New(0);
    for (int64_t i = 0; list && i < TF_TensorElementCount(tensor); i++)
        py_append(&list, PyBytes_FromStringAndSize(TF_StringGetDataPointer(&strings[i]),
                                                   (Py_ssize_t)TF_StringGetSize(&strings[i])));
    return list;
}

static bool lies_in_a_loan(const TF_Tensor *tensor, const troupe_value *feeds, int feed_count) {
    for (int i = 0; i < feed_count; i++) {
        const size_t size = TF_TensorByteSize(feeds[i].tensor);
        const uintptr_t offset = (uintptr_t)TF_TensorData(tensor) - (uintptr_t)TF_TensorData(feeds[i].tensor);
        if (size >= SHARED_FROM_BYTES && offset < size) return true;
    }
    return false;
}

/* Takes the tensor. */
static PyObject *elements_of(TF_Tensor *tensor, const troupe_value *feeds, int feed_count) {
    PyObject *elements;
    if (TF_TensorType(tensor) == TF_STRING) {
        elements = list_strings(tensor);
    } else if (!TF_DataTypeSize(TF_TensorType(tensor))) {
        elements = Py_NewRef(Py_None);
    } else if (lies_in_a_loan(tensor, feeds, feed_count)) {
        elements =
            PyByteArray_FromStringAndSize(TF_TensorData(tensor), (Py_ssize_t)TF_TensorByteSize(tensor));
    } else if ((elements = PyType_GenericAlloc(py_buffer_type, 0))) {
        ((buffer *)elements)->tensor = tensor;
        return elements;
    }
    TF_DeleteTensor(tensor);
    return elements;
}

PyObject *py_array_of(TF_Tensor *tensor, const troupe_value *feeds, int feed_count) {
    const TF_DataType type = TF_TensorType(tensor);
    PyObject *shape = shape_of(tensor), *dtype = dtype_of(type), *array = NULL;
    if (!shape) {
        TF_DeleteTensor(tensor);
        return NULL;
    }
    PyObject *elements = elements_of(tensor, feeds, feed_count);
    if (elements)
        array = dtype == Py_None
                    ? PyObject_CallFunction(py_hooks.from_fetch, "OiO", shape, (int)type, elements)
                    : PyObject_CallFunctionObjArgs(py_hooks.ndarray, shape, dtype, elements, NULL);
    Py_DECREF(shape);
    Py_XDECREF(elements);
    return array;
}
