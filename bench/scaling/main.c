/* probe-scaling ROW SIZE write|run. "write" prints a GraphDef, so that building it costs "run" nothing. "run"
 * reads that and tells what importing it and running it twice cost in CPU milliseconds, then what a warm run
 * costs, and then by how many megabytes the process grew. */
#include "bench/probe.h"
#include "bench/scaling/families.h"
#include "troupe.h"

#include <math.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    WARM_RUNS = 5
};

static void write_graph(const family *each, int size) {
    TF_Graph *graph = TF_NewGraph();
    const TF_Output result = each->build(graph, placeholder(graph, SHAPE(0)), size);
    TF_OperationDescription *y = begin(graph, "Identity", "y");
    TF_AddInput(y, result);
    finish(y);
    TF_Buffer *graph_def = graph_def_of(graph);
    if (fwrite(graph_def->data, graph_def->length, 1, stdout) != 1 || fflush(stdout) != 0)
        fail("cannot write the graph");
    TF_DeleteBuffer(graph_def);
    TF_DeleteGraph(graph);
}

/* The caller frees its data. */
static TF_Buffer read_graph(void) {
    struct stat about;
    if (fstat(fileno(stdin), &about) != 0 || about.st_size == 0)
        fail("the input must be a file with a graph");
    void *bytes = malloc((size_t)about.st_size);
    if (fread(bytes, (size_t)about.st_size, 1, stdin) != 1) fail("cannot read the graph");
    return (TF_Buffer){bytes, (size_t)about.st_size};
}

static troupe_model *open_with_two_devices(TF_Status *status) {
    static const char config_proto[] = "\x0a\x07\x0a\x03"
                                       "CPU\x10\x02";
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetConfig(options, config_proto, strlen(config_proto), status);
    check(status);
    troupe_model *model = troupe_open(&(troupe_options){.session = options}, status);
    check(status);
    TF_DeleteSessionOptions(options);
    return model;
}

static void run_target(troupe_model *model, const char *target, TF_Status *status) {
    troupe_run(model, &(troupe_step){.targets = &target, .target_count = 1}, status);
    check(status);
}

static void count_step(void *finished, const TF_Status *status) {
    check(status);
    sem_post(finished);
}

static void run_steps(troupe_model *model, const family *each, int size, TF_Status *status) {
    const int count = each->many_steps ? size : 1;
    const troupe_value x = {"x", noise(SHAPE(0), 1)};
    troupe_value *results = calloc((size_t)count, sizeof *results);
    sem_t finished;
    sem_init(&finished, 0, 0);
    for (int i = 0; i < count; i++) {
        results[i].name = "y";
        const troupe_step step = {.feeds = &x, .feed_count = 1, .fetches = &results[i], .fetch_count = 1};
        if (each->many_steps)
            troupe_start(model, &step, count_step, &finished);
        else
            troupe_run(model, &step, status);
        check(status);
    }
    if (each->many_steps) run_target(model, "release", status);
    for (int i = 0; each->many_steps && i < count; i++) sem_wait(&finished);
    for (int i = 0; i < count; i++) TF_DeleteTensor(results[i].tensor);
    sem_destroy(&finished);
    free(results);
    TF_DeleteTensor(x.tensor);
}

static void run_graph(const family *each, int size) {
    TF_Status *status = TF_NewStatus();
    const TF_Buffer graph_def = read_graph();
    troupe_model *model = open_with_two_devices(status);
    /* The library's own pages are no part of the graph's cost. */
    const double mb_before = memory_mb("VmRSS") - memory_mb("RssFile"), start = cpu_seconds_now();
    troupe_create(model, &graph_def, status);
    check(status);
    if (each->has_init) run_target(model, "init", status);
    run_steps(model, each, size, status);
    run_steps(model, each, size, status);
    tell(1e3 * (cpu_seconds_now() - start));

    double warm = INFINITY;
    for (int i = 0; i < WARM_RUNS; i++) {
        const double before = cpu_seconds_now();
        run_steps(model, each, size, status);
        warm = fmin(warm, cpu_seconds_now() - before);
    }
    tell(1e3 * warm);
    tell(memory_mb("VmHWM") - memory_mb("RssFile") - mb_before);
    troupe_close(model);
    free((void *)graph_def.data);
    TF_DeleteStatus(status);
}

int main(int argc, char **argv) {
    const bool lists = asks_for_rows(argc, argv);
    for (const family *each = families; each->name; each++) {
        if (lists) tell_row("scaling", each->name, each->size);
        if (argc != 4 || strcmp(argv[1], each->name) != 0) continue;
        (strcmp(argv[3], "write") == 0 ? write_graph : run_graph)(each, (int)strtol(argv[2], NULL, 10));
        return 0;
    }
    if (!lists) fail("takes --list, or ROW SIZE write|run");
    return 0;
}
