/* Loading, describing and closing a model, and a worker in this process. */
#include "api/python/native/native.h"
#include "troupe_cluster.h"

/* ---- Loading and closing ---- */

static troupe_model *load(const char *path, troupe_options options, const char *config,
                          Py_ssize_t config_size, const troupe_access *access) {
    TF_Status *status = TF_NewStatus();
    PyThreadState *thread = PyEval_SaveThread();
    TF_SessionOptions *session = TF_NewSessionOptions();
    options.session = session;
    TF_SetConfig(session, config, (size_t)config_size, status);
    if (TF_GetCode(status) == TF_OK && (access->key || access->insecure))
        troupe_set_access(session, access, status);
    troupe_model *model = TF_GetCode(status) == TF_OK ? troupe_load(path, &options, status) : NULL;
    TF_DeleteSessionOptions(session);
    PyEval_RestoreThread(thread);
    py_consume(status);
    return model;
}

static PyObject *model_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"path",      "tags",      "threads",  "seed",  "processes", "cluster",
                            "signature", "precision", "replicas", "split", "place",     "init",
                            "config",    "key",       "insecure", NULL};
    troupe_options options = {0};
    const char *path, *config, *key;
    Py_ssize_t config_size, key_size;
    PyObject *seed, *place, *init;
    int insecure;
    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "yziOizzzizOOy#z#p:load", names, &path, &options.tags, &options.threads, &seed,
            &options.processes, &options.cluster, &options.signature, &options.precision, &options.replicas,
            &options.split, &place, &init, &config, &config_size, &key, &key_size, &insecure))
        return NULL;
    options.seeded = seed != Py_None;
    if (options.seeded) options.seed = PyLong_AsUnsignedLongLong(seed);
    options.place = PyErr_Occurred() ? NULL : py_texts(place);
    options.init = options.place ? py_texts(init) : NULL;
    py_model *self = options.init ? (py_model *)PyType_GenericAlloc(type, 0) : NULL;
    if (self)
        self->model =
            load(path, options, config, config_size, &(troupe_access){key, (size_t)key_size, insecure});
    PyMem_Free((void *)options.place);
    PyMem_Free((void *)options.init);
    if (self && !self->model) Py_CLEAR(self);
    return (PyObject *)self;
}

static void destroy(py_model *self) {
    troupe_model *model = self->model;
    self->model = NULL;
    if (!model) return;
    PyThreadState *thread = PyEval_SaveThread();
    troupe_close(model);
    PyEval_RestoreThread(thread);
    py_release_loans();
}

bool py_model_enter(py_model *self) {
    if (self->is_closed) return py_raise(TF_FAILED_PRECONDITION, "the model is closed");
    self->users++;
    return true;
}

void py_model_leave(py_model *self) {
    if (--self->users == 0 && self->is_closed) destroy(self);
}

/* Closing the session cancels the steps. The last of them to leave frees the model. */
static PyObject *model_close(PyObject *object, PyObject *unused) {
    (void)unused;
    py_model *self = (py_model *)object;
    if (self->is_closed) Py_RETURN_NONE;
    self->is_closed = true;
    if (self->users++) {
        TF_Status *status = TF_NewStatus();
        PyThreadState *thread = PyEval_SaveThread();
        TF_CloseSession(troupe_session(self->model), status);
        PyEval_RestoreThread(thread);
        TF_DeleteStatus(status);
    }
    py_model_leave(self);
    Py_RETURN_NONE;
}

static void model_free(PyObject *object) {
    destroy((py_model *)object);
    py_free_object(object);
}

/* ---- Describing ---- */

bool py_find_output(const py_model *self, const char *name, TF_Output *out) {
    const char *colon = strrchr(name, ':');
    char *end = NULL;
    const long index = colon ? strtol(colon + 1, &end, 10) : 0;
    const bool has_index = colon && end > colon + 1 && !*end && index >= 0 && index <= INT_MAX;
    char *node = strndup(name, has_index ? (size_t)(colon - name) : strlen(name));
    if (!node) return PyErr_NoMemory();
    *out = (TF_Output){TF_GraphOperationByName(troupe_graph(self->model), node), has_index ? (int)index : 0};
    free(node);
    if (out->oper && (!has_index || index < TF_OperationNumOutputs(out->oper))) return true;
    char message[256];
    snprintf(message, sizeof message, "the graph has no '%.200s'", name);
    return py_raise(TF_NOT_FOUND, message);
}

static PyObject *model_type_of(PyObject *object, PyObject *argument) {
    py_model *self = (py_model *)object;
    const char *name;
    if (!PyArg_Parse(argument, "s", &name) || !py_model_enter(self)) return NULL;
    TF_Output output;
    PyObject *type =
        py_find_output(self, name, &output) ? PyLong_FromLong(TF_OperationOutputType(output)) : NULL;
    py_model_leave(self);
    return type;
}

static PyObject *list_dims(const troupe_tensor_info *info) {
    if (info->rank < 0) Py_RETURN_NONE;
    PyObject *list = PyList_New(0);
    for (int i = 0; list && i < info->rank; i++) py_append(&list, PyLong_FromLongLong(info->dims[i]));
    return list;
}

static PyObject *list_tensors(const troupe_tensor_info *infos, int count) {
    PyObject *list = PyList_New(0);
    for (const troupe_tensor_info *each = infos; list && each < infos + count; each++)
        py_append(&list, Py_BuildValue("ssiNii", each->name, each->tensor, (int)each->dtype, list_dims(each),
                                       each->is_optional, each->is_target));
    return list;
}

static PyObject *model_signatures(PyObject *object, PyObject *unused) {
    (void)unused;
    py_model *self = (py_model *)object;
    if (!py_model_enter(self)) return NULL;
    PyObject *list = PyList_New(0);
    for (int i = 0; list && i < troupe_signature_count(self->model); i++) {
        const troupe_signature *each = troupe_signature_at(self->model, i);
        py_append(&list, Py_BuildValue("sNN", each->key, list_tensors(each->inputs, each->input_count),
                                       list_tensors(each->outputs, each->output_count)));
    }
    py_model_leave(self);
    return list;
}

static PyObject *model_health(PyObject *object, PyObject *unused) {
    (void)unused;
    py_model *self = (py_model *)object;
    if (!py_model_enter(self)) return NULL;
    troupe_health health;
    TF_Status *status = TF_NewStatus();
    PyThreadState *thread = PyEval_SaveThread();
    troupe_get_health(self->model, &health, status);
    PyEval_RestoreThread(thread);
    py_model_leave(self);
    PyObject *result = Py_BuildValue("iiiLy", (int)health.state, health.replicas, health.ready_replicas,
                                     (long long)health.restarts, TF_Message(status));
    TF_DeleteStatus(status);
    return result;
}

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

static PyMethodDef model_methods[] = {
    {"run", FAST(py_run)},
    {"start", FAST(py_start)},
    {"set_up", py_set_up, METH_VARARGS},
    {"resume", FAST(py_resume)},
    {"type_of", model_type_of, METH_O},
    {"signatures", model_signatures, METH_NOARGS},
    {"health", model_health, METH_NOARGS},
    {"close", model_close, METH_NOARGS},
    {0},
};

PyType_Spec py_model_spec = {
    "troupe.lib.native.Model", sizeof(py_model), 0, 0,
    (PyType_Slot[]){
        {Py_tp_new, model_new}, {Py_tp_methods, model_methods}, {Py_tp_dealloc, model_free}, {0}}};

/* ---- Workers ---- */

typedef struct {
    PyObject header;
    TF_Server *server;
} worker;

static PyObject *worker_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    (void)keywords;
    const char *listen, *key;
    Py_ssize_t key_size;
    int insecure;
    if (!PyArg_ParseTuple(args, "sz#p:Worker", &listen, &key, &key_size, &insecure)) return NULL;
    worker *self = (worker *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    const troupe_access access = {key, (size_t)key_size, insecure};
    TF_Status *status = TF_NewStatus();
    PyThreadState *thread = PyEval_SaveThread();
    self->server = troupe_server_new("", 0, listen, key || insecure ? &access : NULL, status);
    if (self->server) TF_ServerStart(self->server, status);
    PyEval_RestoreThread(thread);
    if (!py_consume(status)) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *worker_target(PyObject *object, PyObject *unused) {
    (void)unused;
    return PyUnicode_FromString(TF_ServerTarget(((worker *)object)->server));
}

static void worker_free(PyObject *object) {
    TF_Server *server = ((worker *)object)->server;
    PyThreadState *thread = PyEval_SaveThread();
    if (server) TF_DeleteServer(server);
    PyEval_RestoreThread(thread);
    py_free_object(object);
}

static PyMethodDef worker_methods[] = {{"target", worker_target, METH_NOARGS}, {0}};

PyType_Spec py_worker_spec = {
    "troupe.lib.native.Worker", sizeof(worker), 0, 0,
    (PyType_Slot[]){
        {Py_tp_new, worker_new}, {Py_tp_methods, worker_methods}, {Py_tp_dealloc, worker_free}, {0}}};
