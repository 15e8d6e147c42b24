/* Troupe's own interface, for what TensorFlow's C API cannot reach. It shares that API's statuses, tensors,
 * graphs and sessions. Every function may be called from any thread.
 *
 *     TF_Status *status = TF_NewStatus();
 *     troupe_model *model = troupe_load("my_model", NULL, status);
 *     troupe_value in = {"x", input}, out = {"probs"};
 *     troupe_step step = {.feeds = &in, .feed_count = 1, .fetches = &out, .fetch_count = 1};
 *     troupe_run(model, &step, status);
 *     ... out.tensor ...
 *     TF_DeleteTensor(out.tensor);
 *     troupe_close(model);
 *
 * Zeroed members of a struct are defaults. Each struct ends in reserved members, which must stay zero: later
 * releases give them meaning, so that programs need no recompiling. */
#ifndef TROUPE_H
#define TROUPE_H

#include "tensorflow/c/c_api.h"
#include "troupe_functions.h"
#include "troupe_kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.2.0". TF_Version tells which TensorFlow it stands in for. */
const char *troupe_version(void);

/* ---- Models ---- */

/* A graph, a session on it that is ready to run, and the signatures that name its inputs and outputs. */
typedef struct troupe_model troupe_model;

typedef struct {
    const char *tags; /* "a,b". By default the only set that the model has, else "serve" */
    int threads;      /* for one kernel; by default every core */
    int seeded;       /* run in one thread, in an order that follows from `seed` */
    uint64_t seed;
    /* For all else, such as a ConfigProto. Without it, requests for devices that do not exist are ignored. */
    const TF_SessionOptions *session;
    /* Either of these splits the model over workers. With neither, TROUPE_PROCESSES stands for the first. */
    int processes;       /* starts so many on this host. They end with the model, or with this process */
    const char *cluster; /* running ones: "[JOB=]HOST:PORT,HOST:PORT", with a space before each further job */
    const char *const *place; /* "GLOB=JOB:N" for nodes that must go to a certain worker; ends with NULL */
    const char *signature;    /* the one that the split balances; by default that of a step */
    const char *precision;    /* "float32", "bfloat16" or "int8"; by default TROUPE_PRECISION, else exact */
    /* So many copies of the model, each on workers of its own: one, or `processes`, or a share of the
     * cluster. A step goes to the least busy, and to another if that one dies. Steps that write state are
     * refused. */
    int replicas;
    const char *split;       /* how a replica is cut: "stages", the default, or "layers" */
    const char *const *init; /* nodes to run after loading, and after each restart; ends with NULL */
    /* Told in a sentence of each worker that is lost, and of each recovery, until troupe_close returns. It
     * runs on any thread, must be quick, and must not call the model. */
    void (*on_event)(void *context, const char *event);
    void *event_context;
    void *reserved[2];
} troupe_options;

/* `path` is a SavedModel's folder, the saved_model.pb in one, a folder of numbered versions (the highest is
 * loaded) or a GraphDef file (.pb or .pbtxt). `options` may be NULL. Returns NULL on failure. */
troupe_model *troupe_load(const char *path, const troupe_options *options, TF_Status *status);
/* A model with no graph yet. It needs troupe_create, once, before anything runs. */
troupe_model *troupe_open(const troupe_options *options, TF_Status *status);
void troupe_create(troupe_model *model, const TF_Buffer *graph_def, TF_Status *status);
/* Adds nodes and functions, all or none. They may use what is there, and steps may be running. */
void troupe_extend(troupe_model *model, const TF_Buffer *graph_def, TF_Status *status);
/* Cancels the steps that are running, and waits for them. Accepts NULL. */
void troupe_close(troupe_model *model);

/* A model restarts the workers that it loses, and restores them from its files. */
typedef enum {
    TROUPE_READY,
    TROUPE_RECOVERING, /* no replica is ready. Steps give TF_UNAVAILABLE, after a wait if there are several */
    TROUPE_FAILED,     /* state that steps wrote was lost, or the files have changed: load the model again */
} troupe_state;

typedef struct {
    troupe_state state;
    int replicas, ready_replicas;
    int64_t restarts; /* of replicas, so far */
    void *reserved[4];
} troupe_health;

/* It waits for no step and no worker. The status is TF_OK if the model is ready, and otherwise says why not.
 */
void troupe_get_health(const troupe_model *model, troupe_health *health, TF_Status *status);
/* How many of the processes that the model started have died or fallen silent so far. */
int troupe_lost_workers(const troupe_model *model);

/* Both are the model's, and last as long. */
TF_Graph *troupe_graph(const troupe_model *model);
TF_Session *troupe_session(const troupe_model *model);

/* ---- Signatures. All that these return is the model's, and lasts as long. ---- */

typedef struct {
    const char *name;   /* as steps give it */
    const char *tensor; /* "node:N" */
    TF_DataType dtype;
    int rank;            /* -1 if unknown */
    const int64_t *dims; /* -1 where unknown */
    bool is_optional;    /* an input that has a default */
    bool is_target;      /* an output that is only a node to run: give it among the step's targets */
    void *reserved[4];
} troupe_tensor_info;

typedef struct {
    const char *key;
    const char *method; /* such as "tensorflow/serving/predict"; may be empty */
    const troupe_tensor_info *inputs;
    int input_count;
    const troupe_tensor_info *outputs;
    int output_count;
    void *reserved[4];
} troupe_signature;

/* Sorted by key. A graph that declares none has "serving_default": its placeholders, and the tensors that
 * nothing consumes. An index out of range gives NULL. */
int troupe_signature_count(const troupe_model *model);
const troupe_signature *troupe_signature_at(const troupe_model *model, int index);
/* With NULL for `key`, the one that a step would use. */
const troupe_signature *troupe_find_signature(const troupe_model *model, const char *key, TF_Status *status);
/* Compiles a signature, and runs nothing. It fails if an op is missing, or the checkpoint of a variable. */
void troupe_check(const troupe_model *model, const char *key, TF_Status *status);

/* ---- Steps ---- */

/* As TF_NewTensor, but it also shares numbers that are aligned only to their own size. */
TF_Tensor *troupe_share_tensor(TF_DataType type, const int64_t *dims, int rank, void *data, size_t size,
                               void (*deallocator)(void *data, size_t size, void *argument), void *argument);

/* Ends steps early, with TF_CANCELLED. Once cancelled it stays so, for later steps too. */
typedef struct troupe_cancellation troupe_cancellation;

troupe_cancellation *troupe_cancellation_new(void);
/* Does not wait for the steps to end. Not for a signal handler. */
void troupe_cancel(troupe_cancellation *cancellation);
/* A thread that waits in troupe_run calls `poll` about every 50 ms, between kernels. There an interpreter can
 * run its signal handlers, and cancel. Set it before any step has the cancellation. */
void troupe_cancellation_set_poll(troupe_cancellation *cancellation, void (*poll)(void *context),
                                  void *context);
/* Its steps may still be running. Accepts NULL. */
void troupe_cancellation_delete(troupe_cancellation *cancellation);

/* A name is one of the signature's inputs or outputs, or else "node" or "node:N". A node inside a function is
 * "call/node", and can be fetched. */
typedef struct {
    const char *name;
    TF_Tensor *tensor; /* a feed stays the caller's; a fetch becomes the caller's, and is NULL on failure */
} troupe_value;

typedef struct {
    const char *signature; /* by default the only one, else "serving_default" */
    const troupe_value *feeds;
    int feed_count;
    troupe_value *fetches;
    int fetch_count;
    const char *const *targets; /* nodes to run for their effects */
    int target_count;
    int64_t timeout_ms;
    const TF_Buffer *run_options; /* a RunOptions */
    TF_Buffer *run_metadata;      /* an empty buffer, for a RunMetadata */
    troupe_cancellation *cancel;
    const char *label; /* its name in traces, which must last until it ends; by default the signature's key */
    bool any_shape;    /* the feeds need not have the shapes that the signature declares */
    void *reserved[3];
} troupe_step;

void troupe_run(troupe_model *model, const troupe_step *step, TF_Status *status);

/* Returns without waiting. The step's `fetches` and `run_metadata` must last until `done`; all else may go at
 * once, but the feeds' elements must not change. */
void troupe_start(troupe_model *model, const troupe_step *step, troupe_done *done, void *context);

/* ---- Callables: a step that is resolved and compiled once, and then run by position ---- */

typedef uint64_t troupe_callable; /* never 0 */

troupe_callable troupe_make_callable(troupe_model *model, const TF_Buffer *callable_options,
                                     TF_Status *status);
/* `run_metadata` may be NULL. */
void troupe_run_callable(troupe_model *model, troupe_callable handle, TF_Tensor *const *feeds, int feed_count,
                         TF_Tensor **fetches, int fetch_count, TF_Buffer *run_metadata, TF_Status *status);
/* Runs that have begun go on. */
void troupe_release_callable(troupe_model *model, troupe_callable handle, TF_Status *status);

typedef struct {
    int feed_count, fetch_count;
    const TF_DataType *feed_types, *fetch_types; /* valid until the callable is released */
    int64_t collective_graph_key;                /* 0 if it has no collectives */
    void *reserved[4];
} troupe_callable_info;

void troupe_describe_callable(troupe_model *model, troupe_callable handle, troupe_callable_info *info,
                              TF_Status *status);

/* ---- State and devices ---- */

/* Drops the variables, queues and tables in some containers; with none, in the default one. TF_Reset does the
 * same for every open session of a target. */
void troupe_reset(troupe_model *model, const char *const *containers, int count, TF_Status *status);

/* The index in TF_SessionListDevices of the first device that a full, partial or legacy name means, or -1. */
int troupe_find_device(const troupe_model *model, const char *name, TF_Status *status);

/* Fills an empty buffer with the GraphDef, in which every node has its device. */
void troupe_placed_graph(troupe_model *model, TF_Buffer *graph_def, TF_Status *status);

/* Calls `each` with every stateful node's name and device. Such a node never moves. */
void troupe_stateful_placements(troupe_model *model,
                                void (*each)(void *context, const char *node, const char *device),
                                void *context, TF_Status *status);
/* Gives a node its device, whatever it asks for, in the sessions that are opened with these options. */
void troupe_set_placement(TF_SessionOptions *options, const char *node, const char *device);

/* ---- Looking at steps ---- */

/* With `build_cost_model` in the ConfigProto: a node, over the steps that were measured. */
typedef struct {
    const char *node, *device;
    int64_t count, total_ns;
    const int64_t *output_bytes; /* the most that each output had */
    int output_count;
} troupe_cost;

void troupe_costs(troupe_model *model, void (*each)(void *context, const troupe_cost *cost), void *context,
                  TF_Status *status);

/* What a DebugOptions watch publishes: a tensor, or the graph of one partition. All is borrowed. */
typedef struct {
    int64_t global_step, run_index, executor_step;
    const char *device;
    const char *node; /* NULL for a graph */
    int output;
    const TF_Tensor *tensor;
    const TF_Buffer *graph_def;
} troupe_debug_event;

typedef void troupe_debug_callback(void *context, const troupe_debug_event *event);

/* Gets what is watched with the URL "callback://", before the step's results are returned. */
void troupe_set_debug_callback(TF_SessionOptions *options, troupe_debug_callback *callback, void *context);

#ifdef __cplusplus
}
#endif

#endif
