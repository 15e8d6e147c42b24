#include "bench/timing.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

enum {
    MOST_CLIENTS = 16,
    LEAST_STEPS = 5
};

static const double seconds_a_run = 0.4;

typedef struct {
    TF_Session *session;
    TF_Output x, y;
    TF_Tensor *input;
    pthread_t thread;
    long steps;
} client;

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static TF_Tensor *step(const client *self, TF_Status *status) {
    TF_Tensor *output = NULL;
    TF_SessionRun(self->session, NULL, &self->x, &self->input, 1, &self->y, &output, 1, NULL, 0, NULL,
                  status);
    check(status);
    return output;
}

static void *keep_stepping(void *argument) {
    client *self = argument;
    TF_Status *status = TF_NewStatus();
    long steps = 0;
    for (const double end = seconds_now() + seconds_a_run; steps < LEAST_STEPS || seconds_now() < end;
         steps++)
        TF_DeleteTensor(step(self, status));
    self->steps = steps;
    TF_DeleteStatus(status);
    return NULL;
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

static void print_checksum(TF_Tensor *output) {
    double sum = 0;
    const float *values = TF_TensorData(output);
    for (int64_t i = 0, count = TF_TensorElementCount(output); i < count; i++)
        sum += fabsf(values[i]) * (double)(1 + i % 7);
    printf("%.9g\n", sum);
    fflush(stdout);
    TF_DeleteTensor(output);
}

void time_workload(const workload *load, bool on_caller_thread) {
    TF_Status *status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    client clients[MOST_CLIENTS] = {{.x = add_placeholder(graph), .input = noise(load->dims, 1)}};
    clients->y = load->build(graph, clients->x);
    clients->session = open_session(graph, on_caller_thread, status);
    print_checksum(step(clients, status));
    TF_DeleteTensor(step(clients, status));

    const int count = load->clients ? load->clients : 1;
    for (int i = 1; i < count; i++) clients[i] = clients[0];
    const double start = seconds_now();
    long steps = 0;
    for (int i = 0; i < count; i++) pthread_create(&clients[i].thread, NULL, keep_stepping, &clients[i]);
    for (int i = 0; i < count; i++) {
        pthread_join(clients[i].thread, NULL);
        steps += clients[i].steps;
    }
    printf("%g\n", 1e6 * (seconds_now() - start) / (double)steps);
    TF_DeleteSession(clients->session, status);
    TF_DeleteTensor(clients->input);
    TF_DeleteGraph(graph);
    TF_DeleteStatus(status);
}
