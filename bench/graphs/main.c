/* probe-graphs ROW SECONDS default|caller: times a workload on whichever libtensorflow.so the loader finds.
 * It tells the first result's checksum as soon as it has that, then its peak memory and the microseconds that
 * a step takes. */
#include "bench/graphs/workloads.h"
#include "bench/probe.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CLIENTS = 16
};

typedef struct {
    TF_Session *session;
    TF_Output x, y;
    TF_Tensor *input;
    double deadline;
    pthread_t thread;
    long steps;
} client;

static TF_Tensor *step(const client *self, TF_Status *status) {
    TF_Tensor *output = NULL;
    TF_SessionRun(self->session, NULL, &self->x, &self->input, 1, &self->y, &output, 1, NULL, 0, NULL,
                  status);
    check(status);
    return output;
}

/* Reads the clock ever more rarely, as that costs a tenth of the smallest step. */
static void *keep_stepping(void *argument) {
    client *self = argument;
    TF_Status *status = TF_NewStatus();
    long steps = 0;
    do {
        for (long left = 1 + steps / 64; left > 0; left--, steps++) TF_DeleteTensor(step(self, status));
    } while (seconds_now() < self->deadline);
    self->steps = steps;
    TF_DeleteStatus(status);
    return NULL;
}

static double mean_step_us(client model, int count, double seconds) {
    client clients[MOST_CLIENTS];
    const double start = seconds_now();
    model.deadline = start + seconds;
    for (int i = 0; i < count; i++) {
        clients[i] = model;
        if (pthread_create(&clients[i].thread, NULL, keep_stepping, &clients[i]) != 0)
            fail("cannot start %d threads", count);
    }
    long steps = 0;
    for (int i = 0; i < count; i++) {
        pthread_join(clients[i].thread, NULL);
        steps += clients[i].steps;
    }
    return 1e6 * (seconds_now() - start) / (double)steps;
}

static TF_Session *open_session(TF_Graph *graph, bool on_caller_thread, TF_Status *status) {
    /* A ConfigProto: two CPU devices, then inter_op_parallelism_threads of -1. */
    static const char config[] = "\x0a\x07\x0a\x03"
                                 "CPU\x10\x02"
                                 "\x28\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
    enum {
        DEVICES_ONLY = 9
    };
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetConfig(options, config, on_caller_thread ? sizeof config - 1 : DEVICES_ONLY, status);
    TF_Session *session = TF_NewSession(graph, options, status);
    check(status);
    TF_DeleteSessionOptions(options);
    return session;
}

/* Takes the tensor. */
static double checksum_of(TF_Tensor *output) {
    double sum = 0;
    const float *values = TF_TensorData(output);
    for (int64_t i = 0, count = TF_TensorElementCount(output); i < count; i++)
        sum += fabsf(values[i]) * (double)(1 + i % 7);
    TF_DeleteTensor(output);
    return sum;
}

static void time_workload(const workload *load, double seconds, bool on_caller_thread) {
    TF_Status *status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    client model = {.x = placeholder(graph, load->feed), .input = noise(load->feed, 1)};
    model.y = load->build ? load->build(graph, model.x) : build_kernel(graph, model.x, load);
    model.session = open_session(graph, on_caller_thread, status);
    tell(checksum_of(step(&model, status)));
    TF_DeleteTensor(step(&model, status));
    const double step_us = mean_step_us(model, load->clients ? load->clients : 1, seconds);
    tell(memory_mb("VmHWM"));
    tell(step_us);
    TF_DeleteSession(model.session, status);
    TF_DeleteTensor(model.input);
    TF_DeleteGraph(graph);
    TF_DeleteStatus(status);
}

static const struct {
    const char *name;
    const workload *workloads;
} sections[] = {{"runtime", runtime_workloads},
                {"kernels", kernel_workloads},
                {"ops", op_workloads},
                {"models", model_workloads}};

int main(int argc, char **argv) {
    const bool lists = asks_for_rows(argc, argv);
    for (int i = 0; i < COUNT(sections); i++) {
        for (const workload *load = sections[i].workloads; load->name; load++) {
            if (lists) tell_row(sections[i].name, load->name, operations_of(load));
            if (argc != 4 || strcmp(argv[1], load->name) != 0) continue;
            time_workload(load, strtod(argv[2], NULL), strcmp(argv[3], "caller") == 0);
            return 0;
        }
    }
    if (!lists) fail("takes --list, or ROW SECONDS default|caller");
    return 0;
}
