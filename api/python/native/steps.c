/* Steps that are waited for, and steps that are started. */
#include "api/python/native/native.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>

static bool read_name(PyObject *name, const char **out) {
    Py_ssize_t size;
    *out = PyUnicode_AsUTF8AndSize(name, &size);
    if (*out && strlen(*out) == (size_t)size) return true;
    PyErr_Format(PyExc_TypeError, "%R is not a name", name);
    return false;
}

static bool add_feed(py_request *self, PyObject *name, PyObject *feeds, PyObject *types, bool may_share) {
    troupe_value *feed = &self->values[self->step.feed_count];
    PyObject *type = read_name(name, &feed->name) ? PyObject_GetItem(types, name) : NULL;
    PyObject *value = type ? PyObject_GetItem(feeds, name) : NULL;
    if (value) feed->tensor = py_tensor_of(value, (TF_DataType)PyLong_AsLong(type), name, may_share);
    Py_XDECREF(type);
    Py_XDECREF(value);
    self->step.feed_count += feed->tensor != NULL;
    return feed->tensor;
}

bool py_request_fill(py_request *self, PyObject *const *args, bool may_share) {
    self->fetch_names = Py_NewRef(args[2]);
    const Py_ssize_t fetch_count = PyTuple_Size(self->fetch_names);
    if (fetch_count < 0 || !(self->feed_names = PyDict_Keys(args[0]))) return false;
    const Py_ssize_t feed_count = PyList_Size(self->feed_names);
    self->values = PyMem_Calloc((size_t)(feed_count + fetch_count), sizeof *self->values);
    if (!self->values) return PyErr_NoMemory();
    self->step.feeds = self->values;
    self->step.fetches = self->values + feed_count;
    self->step.fetch_count = (int)fetch_count;
    for (Py_ssize_t i = 0; i < fetch_count; i++)
        if (!read_name(PyTuple_GetItem(self->fetch_names, i), &self->step.fetches[i].name)) return false;
    for (Py_ssize_t i = 0; i < feed_count; i++)
        if (!add_feed(self, PyList_GetItem(self->feed_names, i), args[0], args[1], may_share)) return false;
    return true;
}

PyObject *py_request_results(py_request *self) {
    PyObject *results = PyDict_New();
    for (int i = 0; results && i < self->step.fetch_count; i++) {
        TF_Tensor *tensor = self->step.fetches[i].tensor;
        self->step.fetches[i].tensor = NULL;
        PyObject *array = py_array_of(tensor, self->step.feeds, self->step.feed_count);
        if (!array || PyDict_SetItem(results, PyTuple_GetItem(self->fetch_names, i), array) != 0)
            Py_CLEAR(results);
        Py_XDECREF(array);
    }
    return results;
}

void py_request_clear(py_request *self) {
    for (int i = 0; i < self->step.feed_count; i++) TF_DeleteTensor(self->step.feeds[i].tensor);
    for (int i = 0; i < self->step.fetch_count; i++) TF_DeleteTensor(self->step.fetches[i].tensor);
    PyMem_Free(self->values);
    PyMem_Free((void *)self->step.targets);
    troupe_cancellation_delete(self->step.cancel);
    Py_XDECREF(self->feed_names);
    Py_XDECREF(self->fetch_names);
    Py_XDECREF(self->target_names);
    Py_XDECREF(self->signature);
    *self = (py_request){0};
    py_release_loans();
}

/* The arguments are (feeds, types, fetches, targets, signature, timeout_ms). */
static bool read_step(py_request *self, PyObject *const *args, Py_ssize_t count) {
    if (count != 6) return PyErr_BadArgument();
    self->target_names = Py_NewRef(args[3]);
    self->signature = Py_NewRef(args[4]);
    self->step.target_count = (int)PyTuple_Size(self->target_names);
    if (self->step.target_count && !(self->step.targets = py_texts(self->target_names))) return false;
    if (self->signature != Py_None && !read_name(self->signature, &self->step.signature)) return false;
    self->step.timeout_ms = PyLong_AsLongLong(args[5]);
    self->step.cancel = troupe_cancellation_new();
    return self->step.timeout_ms != -1 && py_request_fill(self, args, true);
}

/* ---- Waiting ---- */

typedef struct {
    PyThreadState *thread;
    troupe_cancellation *cancel;
    bool is_interrupted;
} waiter;

/* Called without the GIL. Python runs signal handlers only on the main thread. */
static void handle_signals(void *context) {
    waiter *self = context;
    if (self->is_interrupted || syscall(SYS_gettid) != getpid()) return;
    PyEval_RestoreThread(self->thread);
    self->is_interrupted = PyErr_CheckSignals() != 0;
    self->thread = PyEval_SaveThread();
    if (self->is_interrupted) troupe_cancel(self->cancel);
}

static bool wait_for(py_model *model, const troupe_step *step) {
    TF_Status *status = TF_NewStatus();
    waiter self = {PyEval_SaveThread(), step->cancel};
    troupe_cancellation_set_poll(step->cancel, handle_signals, &self);
    troupe_run(model->model, step, status);
    PyEval_RestoreThread(self.thread);
    if (self.is_interrupted) TF_SetStatus(status, TF_OK, ""); /* the handler's exception stands */
    return py_consume(status) && !self.is_interrupted;
}

PyObject *py_run(PyObject *model, PyObject *const *args, Py_ssize_t count) {
    if (!py_model_enter((py_model *)model)) return NULL;
    py_request request = {0};
    const bool has_run = read_step(&request, args, count) && wait_for((py_model *)model, &request.step);
    PyObject *results = has_run ? py_request_results(&request) : NULL;
    py_request_clear(&request);
    py_model_leave((py_model *)model);
    return results;
}

/* ---- Starting. The runtime's threads never take the GIL: they leave what has finished on a list. ---- */

typedef struct started_step {
    PyObject header;
    py_request request;
    py_model *model;
    TF_Status *status; /* NULL unless it has finished and its results are still to be taken */
    struct started_step *next;
} started_step;

static struct {
    _Atomic(started_step *) newest;
    sem_t count;
    pid_t process; /* a fork begins afresh */
} finished;

static void prepare_list(void) {
    if (finished.process == getpid()) return;
    finished.process = getpid();
    finished.newest = NULL;
    sem_init(&finished.count, 0, 0);
}

static void finish(void *context, const TF_Status *status) {
    started_step *self = context;
    TF_Status *copy = TF_NewStatus();
    TF_SetStatus(copy, TF_GetCode(status), TF_Message(status));
    self->status = copy;
    self->next = atomic_load(&finished.newest);
    while (!atomic_compare_exchange_weak(&finished.newest, &self->next, self)) continue;
    sem_post(&finished.count);
}

PyObject *py_start(PyObject *model, PyObject *const *args, Py_ssize_t count) {
    started_step *self = (started_step *)PyType_GenericAlloc(py_step_type, 0);
    if (!self) return NULL;
    if (!read_step(&self->request, args, count) || !py_model_enter((py_model *)model)) {
        Py_DECREF(&self->header);
        return NULL;
    }
    self->model = (py_model *)Py_NewRef(model);
    Py_INCREF(&self->header); /* the list's */
    prepare_list();
    PyThreadState *thread = PyEval_SaveThread();
    troupe_start(self->model->model, &self->request.step, finish, self);
    PyEval_RestoreThread(thread);
    return &self->header;
}

PyObject *py_finished_steps(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    prepare_list();
    PyThreadState *thread = PyEval_SaveThread();
    while (sem_wait(&finished.count) != 0 && errno == EINTR) continue;
    while (sem_trywait(&finished.count) == 0) continue;
    PyEval_RestoreThread(thread);
    PyObject *list = PyList_New(0);
    for (started_step *each = atomic_exchange(&finished.newest, NULL), *next; each; each = next) {
        next = each->next;
        py_model_leave(each->model);
        Py_CLEAR(each->model);
        py_append(&list, &each->header);
    }
    return list;
}

static PyObject *step_results(PyObject *object, PyObject *unused) {
    (void)unused;
    started_step *self = (started_step *)object;
    if (self->model || !self->status) return py_raise(TF_FAILED_PRECONDITION, "the step has no results now");
    TF_Status *status = self->status;
    self->status = NULL;
    PyObject *results = py_consume(status) ? py_request_results(&self->request) : NULL;
    py_request_clear(&self->request);
    return results;
}

static PyObject *step_cancel(PyObject *object, PyObject *unused) {
    (void)unused;
    troupe_cancel(((started_step *)object)->request.step.cancel);
    Py_RETURN_NONE;
}

static void step_free(PyObject *object) {
    started_step *self = (started_step *)object;
    TF_DeleteStatus(self->status);
    py_request_clear(&self->request);
    py_free_object(object);
}

static PyMethodDef step_methods[] = {
    {"results", step_results, METH_NOARGS}, {"cancel", step_cancel, METH_NOARGS}, {0}};

PyTypeObject *py_step_type;
PyType_Spec py_step_spec = {"troupe.lib.native.Step", sizeof(started_step), 0,
                            Py_TPFLAGS_DISALLOW_INSTANTIATION,
                            (PyType_Slot[]){{Py_tp_methods, step_methods}, {Py_tp_dealloc, step_free}, {0}}};
