/* Troupe's own interface, for what TensorFlow's C API cannot reach. It shares that API's statuses, tensors,
 * graphs and sessions. Every function may be called from any thread.
 *
 *     TF_Status *status = TF_NewStatus();
 *     troupe_model *model = troupe_load("my_model", NULL, status);
 *     troupe_value in = {"x", input}, out = {"probs"};
 *     troupe_run(model, &(troupe_step){.feeds = &in, .feed_count = 1, .fetches = &out, .fetch_count = 1},
 * status);
 *     ... out.tensor ...
 *     TF_DeleteTensor(out.tensor);
 *     troupe_close(model);
 *
 * Zeroed members of a struct are defaults. Each struct ends in reserved members, which must stay zero: later
 * releases give them meaning, so that programs need no recompiling. */
#ifndef TROUPE_H
#define TROUPE_H

#include "tensorflow/c/c_api.h"
#include "troupe_kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

/* "0.1.0". TF_Version tells which TensorFlow it stands in for. */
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
    void *reserved[8];
} troupe_options;

/* `path` is a SavedModel's folder, the saved_model.pb in one, a folder of numbered versions (the highest is
 * loaded) or a GraphDef file (.pb or .pbtxt). `options` may be NULL. Returns NULL on failure. */
troupe_model *troupe_load(const char *path, const troupe_options *options, TF_Status *status);
/* Cancels the steps that are running, and waits for them. Accepts NULL. */
void troupe_close(troupe_model *model);

/* How many of the processes that the model started have died; it does not wait. Their share of the weights
 * died with them, so steps fail with TF_UNAVAILABLE from then on. To recover, load the model again, which
 * starts new workers and restores it, and close this one. */
int troupe_lost_workers(const troupe_model *model);

/* Both are the model's, and last as long. */
TF_Graph *troupe_graph(const troupe_model *model);
TF_Session *troupe_session(const troupe_model *model);

/* ---- Steps ---- */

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
    void *reserved[8];
} troupe_step;

void troupe_run(troupe_model *model, const troupe_step *step, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
