/* The extension under the Python package. It moves bytes and waits for steps; the package has all the rest.
 * Every function needs the GIL unless it says otherwise, and one that fails has set an exception. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "troupe.h"

#include <stdio.h>
#include <string.h>

/* What the package gives to `connect`; troupe/lib/native.pyi tells their types. */
typedef struct {
    PyObject *error, *to_feed, *from_fetch, *ndarray, *dtypes;
} py_package;

extern py_package py_hooks;

/* ---- module.c ---- */

/* Returns NULL. */
PyObject *py_raise(TF_Code code, const char *message);
/* Deletes the status, and tells whether it was OK. */
bool py_consume(TF_Status *status);
/* The end of every destructor. */
void py_free_object(void *object);
/* The texts of a tuple of str, then NULL. They last as long as the tuple; the caller gives the array to
 * PyMem_Free. */
const char **py_texts(PyObject *tuple);
/* Adds an item and releases it. `item` may be the NULL of a failure. On failure it clears *list. */
void py_append(PyObject **list, PyObject *item);

/* ---- tensors.c ---- */

extern PyType_Spec py_buffer_spec;
extern PyTypeObject *py_buffer_type;

/* With `may_share`, the tensor may refer to the array's own memory. */
TF_Tensor *py_tensor_of(PyObject *value, TF_DataType type, PyObject *name, bool may_share);
/* Takes the tensor. The result shares no memory with a caller's array among `feeds`. */
PyObject *py_array_of(TF_Tensor *tensor, const troupe_value *feeds, int feed_count);
/* Lets go of the arrays that the runtime has finished with. */
void py_release_loans(void);

/* ---- model.c ---- */

typedef struct {
    PyObject header;
    troupe_model *model; /* NULL once it is closed and has no users */
    int users;           /* calls that may be without the GIL, and started steps */
    bool is_closed;
} py_model;

extern PyType_Spec py_model_spec, py_worker_spec;

/* Fails if the model is closed. Otherwise it stays usable until py_model_leave. */
bool py_model_enter(py_model *self);
void py_model_leave(py_model *self);
/* "node" or "node:N". */
bool py_find_output(const py_model *self, const char *name, TF_Output *out);

/* ---- steps.c ---- */

/* The arguments that every kind of step begins with: (feeds, types, fetches). */
typedef struct {
    troupe_step step;
    PyObject *feed_names, *fetch_names, *target_names, *signature; /* they own the step's texts */
    troupe_value *values;                                          /* the feeds, and then the fetches */
} py_request;

/* The caller clears the request, which must be zeroed, whether or not this succeeds. */
bool py_request_fill(py_request *self, PyObject *const *args, bool may_share);
/* A dict of the fetches. */
PyObject *py_request_results(py_request *self);
void py_request_clear(py_request *self);

extern PyType_Spec py_step_spec;
extern PyTypeObject *py_step_type;

PyObject *py_run(PyObject *model, PyObject *const *args, Py_ssize_t count);
PyObject *py_start(PyObject *model, PyObject *const *args, Py_ssize_t count);
PyObject *py_finished_steps(PyObject *module, PyObject *unused);

/* ---- partial.c ---- */

PyObject *py_set_up(PyObject *model, PyObject *args);
PyObject *py_resume(PyObject *model, PyObject *const *args, Py_ssize_t count);
