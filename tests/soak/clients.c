#include "tests/soak/clients.h"

#include "base/thread.h"
#include "tests/support/text_model.h"

#include <stdio.h>
#include <unistd.h>

enum {
    MOST_SESSION_STEPS = 400,
    LARGE_COUNT = 150000, /* it travels in several pieces */
};

#define ALL_REDUCE(name, x, task)                                                                            \
    name " = CollectiveReduceV2(" x                                                                          \
         ", three, key, key) Nordering_token=0 merge_op='Add' final_op='Id' @/task:" task "\n"
#define RING ALL_REDUCE("m0", "minus", "0") ALL_REDUCE("m1", "none", "1") ALL_REDUCE("m2", "loop:1", "2")

/* "near" is 2x + y, "far" is 8 near - y, "summed" is "far" by an all-reduce, and "never" waits for ever.
 * Sessions that share a key would meet in one collective, so each has its own. */
static const char graph[] = "def GoesOn(k: int32, a: float) -> (k: int32) {\n}\n"
                            "def Double(k: int32, a: float) -> (less: int32, twice: float) {\n"
                            "one = int32[] 1\n"
                            "less = Sub(k, one) @/task:1\n"
                            "twice = AddV2(a, a) @/task:2\n"
                            "}\n"
                            "x = Placeholder() dtype=float\n"
                            "y = Placeholder() dtype=float\n"
                            "doubled = AddV2(x, x) @/task:0\n"
                            "near = AddV2(doubled, y) @/task:1\n"
                            "three = int32[] 3\n"
                            "loop = While(three, near) cond=&GoesOn body=&Double @/task:1\n"
                            "far = Sub(loop:1, y) @/task:2\n"
                            "key = int32[] %ld\n"
                            "minus = Neg(y) @/task:0\n"
                            "none = ZerosLike(y) @/task:1\n" RING "summed = Identity(m1, ^m0, ^m2) @/task:1\n"
                            "q = FIFOQueueV2() component_types=[float] @/task:1\n"
                            "taken = QueueDequeueV2(q) component_types=[float]\n"
                            "never = AddV2(taken, near) @/task:0\n";

typedef struct {
    client *by;
    text_session opened;
    int64_t began_ns;
    bool is_far;
    TF_Output feeds[2];
    TF_Tensor *fed[2];
    TF_Status *status;
} step;

static TF_Tensor *random_vector(client *self, int count) {
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, (int64_t[]){count}, 1, (size_t)count * sizeof(float));
    float *elements = TF_TensorData(tensor);
    const int first = roll(self, 1000);
    for (int i = 0; i < count; i++) elements[i] = (float)((first + i) % 1009);
    return tensor;
}

void give_up(const char *why, const TF_Status *status) {
    fprintf(stderr, "FAILED: %s\n", why);
    if (status) fprintf(stderr, "status %d: %s\n", TF_GetCode(status), TF_Message(status));
    _exit(1);
}

/* Takes the result. */
static void check_result(const step *ran, TF_Tensor *result, bool is_far) {
    if (TF_GetCode(ran->status) != TF_OK) return;
    if (TF_TensorByteSize(result) != TF_TensorByteSize(ran->fed[0]))
        give_up("an answer of the wrong size", NULL);
    const float *x = TF_TensorData(ran->fed[0]), *y = TF_TensorData(ran->fed[1]),
                *got = TF_TensorData(result);
    for (int64_t i = 0, count = TF_TensorElementCount(result); i < count; i++) {
        const float near = 2 * x[i] + y[i];
        if (got[i] != (is_far ? 8 * near - y[i] : near)) give_up("a wrong answer", NULL);
    }
    TF_DeleteTensor(result);
}

static void check_status(const step *ran, TF_Code wanted, atomic_long *tally) {
    soak *shared = ran->by->shared;
    const TF_Code code = TF_GetCode(ran->status);
    if (code == wanted)
        ++*tally;
    else if (code == TF_UNAVAILABLE && ran->is_far && ran->began_ns < shared->trouble_until_ns)
        shared->losses++;
    else
        give_up("a step ended as it should not", ran->status);
}

/* `options` may be NULL. */
static void fetch(step *self, const char *name, const TF_Buffer *options) {
    const TF_Output output = text_output(self->opened, name);
    TF_Tensor *result = NULL;
    TF_SessionRun(self->opened.session, options, self->feeds, self->fed, 2, &output, &result, 1, NULL, 0,
                  NULL, self->status);
    check_result(self, result, self->is_far);
}

static void run_whole(step *self) {
    fetch(self, self->is_far ? "far" : "near", NULL);
    check_status(self, TF_OK, &self->by->shared->whole_steps);
}

static void run_all_reduce(step *self) {
    self->is_far = true;
    fetch(self, "summed", NULL);
    check_status(self, TF_OK, &self->by->shared->all_reduces);
}

/* One step must time out, and the other races its deadline. */
static void run_in_haste(step *self) {
    TF_Buffer *options = message_of_text(&tensorflow__run_options__descriptor,
                                         self->is_far ? "timeout_in_ms: 1" : "timeout_in_ms: 5");
    fetch(self, self->is_far ? "far" : "never", options);
    TF_DeleteBuffer(options);
    if (!self->is_far || TF_GetCode(self->status) != TF_OK)
        check_status(self, TF_DEADLINE_EXCEEDED, &self->by->shared->timeouts);
}

/* Some are dropped half way. */
static void run_in_stages(step *self) {
    TF_Session *session = self->opened.session;
    const TF_Output fetches[] = {text_output(self->opened, "near"), text_output(self->opened, "far")};
    const int count = 1 + self->is_far, stages = roll(self->by, 4) ? 2 + count : roll(self->by, 2 + count);
    const char *handle = NULL;
    TF_SessionPRunSetup(session, self->feeds, 2, fetches, count, NULL, 0, &handle, self->status);
    for (int i = 0; i < stages && TF_GetCode(self->status) == TF_OK; i++) {
        TF_Tensor *result = NULL;
        if (i < 2) {
            TF_SessionPRun(session, handle, &self->feeds[i], &self->fed[i], 1, NULL, NULL, 0, NULL, 0,
                           self->status);
        } else {
            TF_SessionPRun(session, handle, NULL, NULL, 0, &fetches[i - 2], &result, 1, NULL, 0,
                           self->status);
            check_result(self, result, i > 2);
        }
    }
    TF_DeletePRunHandle(handle);
    check_status(self, TF_OK, &self->by->shared->partial_runs);
}

static void take_step(client *self, text_session opened) {
    static void (*const ways[])(step *) = {run_whole, run_whole, run_all_reduce, run_in_stages, run_in_haste};
    const int count = 1 + roll(self, roll(self, 20) ? 100 : LARGE_COUNT);
    step next = {self,
                 opened,
                 tr_monotonic_ns(),
                 roll(self, 2),
                 {text_output(opened, "x"), text_output(opened, "y")},
                 .status = TF_NewStatus()};
    for (int i = 0; i < 2; i++) next.fed[i] = random_vector(self, count);
    ways[roll(self, sizeof ways / sizeof *ways)](&next);
    for (int i = 0; i < 2; i++) TF_DeleteTensor(next.fed[i]);
    TF_DeleteStatus(next.status);
}

void *run_client(void *argument) {
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER; /* for the reader of text graphs */
    static long keys;
    client *self = argument;
    while (!self->shared->is_over) {
        pthread_mutex_lock(&opening);
        char *text = tr_format(graph, ++keys);
        const text_session opened =
            open_on_cluster(&self->shared->cluster, text, roll(self, 2) ? "isolate_session_state: true" : "");
        free(text);
        pthread_mutex_unlock(&opening);
        for (int steps = roll(self, MOST_SESSION_STEPS); steps > 0 && !self->shared->is_over; steps--) {
            take_step(self, opened);
            self->last_heard_ns = tr_monotonic_ns();
            usleep(CLIENT_PAUSE_US);
        }
        close_text_graph(opened);
        self->shared->sessions++;
    }
    return NULL;
}
