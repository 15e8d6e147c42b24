#include "api/python/native/native.h"

py_package py_hooks;

PyObject *py_raise(TF_Code code, const char *message) {
    PyObject *error = PyObject_CallFunction(py_hooks.error, "iy", (int)code, message);
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

bool py_consume(TF_Status *status) {
    const bool is_ok = TF_GetCode(status) == TF_OK;
    if (!is_ok) py_raise(TF_GetCode(status), TF_Message(status));
    TF_DeleteStatus(status);
    return is_ok;
}

void py_free_object(void *object) {
    PyObject *type = (PyObject *)Py_TYPE((PyObject *)object);
    PyObject_Free(object);
    Py_DECREF(type);
}

const char **py_texts(PyObject *tuple) {
    const Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0) return NULL;
    const char **texts = PyMem_Calloc((size_t)count + 1, sizeof *texts);
    if (!texts) PyErr_NoMemory();
    for (Py_ssize_t i = 0; texts && i < count; i++) {
        if (PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &texts[i])) continue;
        PyMem_Free(texts);
        return NULL;
    }
    return texts;
}

void py_append(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) != 0)) Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *connect_package(PyObject *module, PyObject *args) {
    (void)module;
    if (!PyArg_ParseTuple(args, "OOOOO!", &py_hooks.error, &py_hooks.to_feed, &py_hooks.from_fetch,
                          &py_hooks.ndarray, &PyTuple_Type, &py_hooks.dtypes))
        return NULL;
    Py_INCREF(args); /* keeps them for good */
    Py_RETURN_NONE;
}

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit_native(void) {
    static PyMethodDef functions[] = {
        {"connect", connect_package, METH_VARARGS}, {"finished_steps", py_finished_steps, METH_NOARGS}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "troupe.lib.native", NULL, -1, functions};
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    py_buffer_type = add_type(module, &py_buffer_spec);
    py_step_type = py_buffer_type ? add_type(module, &py_step_spec) : NULL;
    if (!py_step_type || !add_type(module, &py_model_spec) || !add_type(module, &py_worker_spec) ||
        PyModule_AddStringConstant(module, "version", troupe_version()) != 0)
        Py_CLEAR(module);
    return module;
}
