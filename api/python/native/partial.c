/* Partial runs. Their names are the graph's, as the package has resolved those of signatures. */
#include "api/python/native/native.h"

static const char capsule_name[] = "troupe.partial_run";

static void abandon(PyObject *capsule) {
    TF_DeletePRunHandle(PyCapsule_GetPointer(capsule, capsule_name));
}

/* Zeroed room for the outputs and for one pointer beside each. The caller gives it to PyMem_Free. */
static TF_Output *allocate_outputs(Py_ssize_t count) {
    TF_Output *outputs = PyMem_Calloc((size_t)count, sizeof(TF_Output) + sizeof(void *));
    if (!outputs) PyErr_NoMemory();
    return outputs;
}

static PyObject *set_up(const py_model *model, const char **names, int feed_count, int fetch_count,
                        int count) {
    TF_Output *outputs = allocate_outputs(count);
    if (!outputs) return NULL;
    const TF_Operation **nodes = (const TF_Operation **)(outputs + count);
    int found = 0;
    for (; found < count && py_find_output(model, names[found], &outputs[found]); found++)
        nodes[found] = outputs[found].oper;
    PyObject *capsule = NULL;
    if (found == count) {
        const int first_target = feed_count + fetch_count;
        const char *handle = NULL;
        TF_Status *status = TF_NewStatus();
        PyThreadState *thread = PyEval_SaveThread();
        TF_SessionPRunSetup(troupe_session(model->model), outputs, feed_count, outputs + feed_count,
                            fetch_count, nodes + first_target, count - first_target, &handle, status);
        PyEval_RestoreThread(thread);
        if (py_consume(status)) capsule = PyCapsule_New((void *)handle, capsule_name, abandon);
        if (!capsule) TF_DeletePRunHandle(handle);
    }
    PyMem_Free(outputs);
    return capsule;
}

PyObject *py_set_up(PyObject *model, PyObject *args) {
    PyObject *tuple;
    int feed_count, fetch_count;
    if (!PyArg_ParseTuple(args, "O!ii", &PyTuple_Type, &tuple, &feed_count, &fetch_count) ||
        !py_model_enter((py_model *)model))
        return NULL;
    const char **names = py_texts(tuple);
    PyObject *capsule =
        names ? set_up((py_model *)model, names, feed_count, fetch_count, (int)PyTuple_Size(tuple)) : NULL;
    PyMem_Free(names);
    py_model_leave((py_model *)model);
    return capsule;
}

static bool resume(const py_model *model, const char *handle, py_request *request) {
    const int feed_count = request->step.feed_count, count = feed_count + request->step.fetch_count;
    TF_Output *outputs = allocate_outputs(count);
    if (!outputs) return false;
    TF_Tensor **tensors = (TF_Tensor **)(outputs + count);
    int found = 0;
    for (; found < count && py_find_output(model, request->values[found].name, &outputs[found]); found++)
        tensors[found] = request->values[found].tensor;
    bool has_run = false;
    if (found == count) {
        TF_Status *status = TF_NewStatus();
        PyThreadState *thread = PyEval_SaveThread();
        TF_SessionPRun(troupe_session(model->model), handle, outputs, tensors, feed_count,
                       outputs + feed_count, tensors + feed_count, count - feed_count, NULL, 0, status);
        PyEval_RestoreThread(thread);
        for (int i = feed_count; i < count; i++) request->values[i].tensor = tensors[i];
        has_run = py_consume(status);
    }
    PyMem_Free(outputs);
    return has_run;
}

/* The arguments are (feeds, types, fetches, handle). Feeds outlast the call, so they are copied. */
PyObject *py_resume(PyObject *model, PyObject *const *args, Py_ssize_t count) {
    if (count != 4) return PyErr_Format(PyExc_TypeError, "resume takes 4 arguments");
    const char *handle = PyCapsule_GetPointer(args[3], capsule_name);
    if (!handle || !py_model_enter((py_model *)model)) return NULL;
    py_request request = {0};
    const bool has_run =
        py_request_fill(&request, args, false) && resume((py_model *)model, handle, &request);
    PyObject *results = has_run ? py_request_results(&request) : NULL;
    py_request_clear(&request);
    py_model_leave((py_model *)model);
    return results;
}
