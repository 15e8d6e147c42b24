#include "tests/cli/trace/stage.h"

#include <signal.h>
#include <sys/wait.h>
#include <time.h>

enum {
    PATIENCE_S = 60
};

FILE *start(const char *line) {
    return popen(TEXT("unset TROUPE_TRACE TROUPE_TRACE_LEVEL; PATH=$(dirname '" TROUPE_COMMAND
                      "'):$PATH; { %s; } 2>&1",
                      line),
                 "re");
}

outcome shell(const char *line) {
    FILE *pipe = start(line);
    tr_text said = {0};
    char chunk[4096];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, pipe));) tr_text_add(&said, chunk, size);
    const int status = pclose(pipe);
    const outcome result = {WIFEXITED(status) ? WEXITSTATUS(status) : -1, TEXT("%s", tr_text_string(&said))};
    tr_text_free(&said);
    return result;
}

static const char *expect_by(time_t deadline, const char *line, int code, const char *words) {
    for (;;) {
        const outcome got = shell(line);
        if (got.code == code && strstr(got.said, words)) return got.said;
        if (time(NULL) > deadline)
            fail_msg("%s\nwanted %d and '%s', but got %d:\n%s", line, code, words, got.code, got.said);
    }
}

const char *expect(const char *line, int code, const char *words) {
    return expect_by(0, line, code, words);
}

const char *expect_soon(const char *line, int code, const char *words) {
    return expect_by(time(NULL) + PATIENCE_S, line, code, words);
}

double number_after(const char *json, const char *key) {
    const char *found = strstr(json, TEXT("\"%s\":", key));
    assert_non_null(found);
    return strtod(found + strlen(key) + 3, NULL);
}

/* ---- Stages ---- */

worker workers[2];

int start_workers(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        workers[i].pipe = start("echo $$; exec troupe worker");
        assert_int_equal(fscanf(workers[i].pipe, "%d ready tcp://%63s", &workers[i].pid, workers[i].address),
                         2);
    }
    return 0;
}

int stop_workers(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        kill(workers[i].pid, SIGKILL);
        pclose(workers[i].pipe);
    }
    return 0;
}

static const char *place(const char *graph, bool remote) {
    const char *text = "";
    for (const char *at; (at = strchr(graph, '@')); graph = at + 1)
        text = TEXT("%s%.*s@%s", text, (int)(at - graph), graph, remote ? "/job:worker/task:" : "/cpu:");
    return TEXT("%s%s", text, graph);
}

const char *graph_file(const char *name, const char *graph) {
    tr_text bytes = {0};
    graph_def_of_text(place(graph, true), &bytes);
    const char *path = scratch_file(name, tr_text_bytes(&bytes));
    tr_text_free(&bytes);
    return path;
}

stage open_stage(const char *graph, bool remote, const char *level, int timeout_ms) {
    static int count;
    const char *folder = scratch_path(TEXT("trace%d", ++count));
    const char *devices = remote ? TEXT("isolate_session_state: true cluster_def { job { name: 'worker' "
                                        "tasks { key: 0 value: '%s' } tasks { key: 1 value: '%s' } } }",
                                        workers[0].address, workers[1].address)
                                 : "device_count { key: 'CPU' value: 2 }";
    setenv("TROUPE_TRACE", folder, 1);
    setenv("TROUPE_TRACE_LEVEL", level, 1);
    return (stage){
        open_text_graph(place(graph, remote), TEXT("%s operation_timeout_in_ms: %d", devices, timeout_ms)),
        folder,
        {remote ? "worker:0" : "localhost:0", remote ? "worker:1" : "localhost:0"}};
}

void run_step(stage staged, const char *feeds, const char *fetch) {
    TF_Status *status = TF_NewStatus();
    TF_Tensor *result = NULL;
    run_text(staged.opened, feeds, fetch, &result, status);
    if (TF_GetCode(status) != TF_OK) fail_msg("%s", TF_Message(status));
    TF_DeleteTensor(result);
    TF_DeleteStatus(status);
}

const char *record_step(const char *graph, bool remote, const char *level, const char *feeds,
                        const char *fetch) {
    const stage staged = open_stage(graph, remote, level, 0);
    run_step(staged, feeds, fetch);
    close_text_graph(staged.opened);
    return staged.folder;
}
