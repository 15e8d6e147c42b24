/* probe-tcp ROW SECONDS: tells the microseconds that a tensor takes from one worker process to another, over
 * loopback. A step sends it to and fro, and the step's own cost is shared among its hops. */
#include "bench/graphs/nodes.h"
#include "bench/probe.h"
#include "troupe.h"
#include "troupe_cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    const char *name;
    int32_t floats;
    int hops;
    bool encrypted;
} transfer;

static const transfer transfers[] = {
    {"latency, 4 bytes", 1, 200},
    {"64 KiB", 16 << 10, 100},
    {"bandwidth, 16 MiB", 4 << 20, 8},
    {"latency, encrypted", 1, 200, true},
    {"bandwidth, encrypted", 4 << 20, 8, true},
};

static const char *const workers[] = {"/job:worker/task:0", "/job:worker/task:1"};

/* Tells its address on `parent`, and serves until that is closed. */
static void be_worker(int parent) {
    TF_Status *status = TF_NewStatus();
    TF_Server *server = troupe_server_new(NULL, 0, "127.0.0.1:0", NULL, status);
    check(status);
    TF_ServerStart(server, status);
    check(status);
    dprintf(parent, "%s", strstr(TF_ServerTarget(server), "//") + 2);
    char unused;
    _exit(read(parent, &unused, 1) != 0);
}

typedef struct {
    char text[32];
} address;

/* The worker ends once this process and the later workers have. */
static address start_plain_worker(void) {
    int ends[2];
    const pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 ? fork() : -1;
    if (child < 0) fail("cannot start a worker");
    close(ends[child == 0]);
    if (child == 0) be_worker(ends[0]);
    address listening = {0};
    if (read(ends[1], listening.text, sizeof listening.text - 1) <= 0) fail("a worker did not start");
    return listening;
}

/* The workers that a model starts for itself have a key. */
static troupe_model *open_on_workers(bool encrypted, TF_Status *status) {
    if (encrypted) return troupe_open(&(troupe_options){.processes = COUNT(workers)}, status);
    const address first = start_plain_worker(), second = start_plain_worker();
    char cluster[2 * sizeof(address)];
    snprintf(cluster, sizeof cluster, "%s,%s", first.text, second.text);
    return troupe_open(&(troupe_options){.cluster = cluster}, status);
}

/* An identity would be optimised away, so each worker negates what it gets. Only scalars enter and leave. */
static TF_Buffer *relay(const transfer *each) {
    TF_Graph *graph = TF_NewGraph();
    use_device(workers[0]);
    const TF_Output x = placeholder(graph, SHAPE(0));
    TF_Output passed = binary(graph, "Fill", integers(graph, &each->floats, 1), x);
    for (int hop = 1; hop <= each->hops; hop++) {
        use_device(workers[hop % 2]);
        passed = unary(graph, "Neg", passed);
    }
    const TF_Output axis = integer(graph, 0);
    TF_OperationDescription *largest = begin(graph, "Max", "y");
    TF_AddInput(largest, passed);
    TF_AddInput(largest, axis);
    finish(largest);
    TF_Buffer *graph_def = graph_def_of(graph);
    TF_DeleteGraph(graph);
    return graph_def;
}

/* The hops are even, so the number comes back as it went. */
static void step(troupe_model *model, TF_Tensor *number, TF_Status *status) {
    troupe_value x = {"x", number}, y = {"y"};
    troupe_run(model, &(troupe_step){.feeds = &x, .feed_count = 1, .fetches = &y, .fetch_count = 1}, status);
    check(status);
    if (*(float *)TF_TensorData(y.tensor) != *(float *)TF_TensorData(number))
        fail("the tensor came back changed");
    TF_DeleteTensor(y.tensor);
}

static double mean_hop_us(const transfer *each, double seconds) {
    TF_Status *status = TF_NewStatus();
    troupe_model *model = open_on_workers(each->encrypted, status);
    check(status);
    TF_Buffer *graph_def = relay(each);
    TF_Tensor *number = noise(SHAPE(0), 1);
    troupe_create(model, graph_def, status);
    check(status);
    step(model, number, status);

    const double start = seconds_now();
    long hops = 0;
    do {
        step(model, number, status);
        hops += each->hops;
    } while (seconds_now() < start + seconds);
    const double hop_us = 1e6 * (seconds_now() - start) / (double)hops;
    troupe_close(model);
    TF_DeleteTensor(number);
    TF_DeleteBuffer(graph_def);
    TF_DeleteStatus(status);
    return hop_us;
}

int main(int argc, char **argv) {
    const bool lists = asks_for_rows(argc, argv);
    for (const transfer *each = transfers; each < transfers + COUNT(transfers); each++) {
        if (lists) tell_row("tcp", each->name, (double)each->floats * sizeof(float));
        if (argc != 3 || strcmp(argv[1], each->name) != 0) continue;
        tell(mean_hop_us(each, strtod(argv[2], NULL)));
        return 0;
    }
    if (!lists) fail("takes --list, or ROW SECONDS");
    return 0;
}
