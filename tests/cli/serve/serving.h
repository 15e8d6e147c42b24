/* What the tests of the real server share. JSON here has ' for ". */
#pragma once

#include "base/memory.h"
#include "tests/support/http_server.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERVE TROUPE_COMMAND " serve --listen 127.0.0.1:0 "
#define MODEL "/v1/models/m"
#define PREDICT MODEL ":predict"
#define FACTOR "{'signature_name':'factor','inputs':{}}"
#define TEXT(...) tr_arena_format(scratch_arena(), __VA_ARGS__)

static inline const char *quoted(const char *text) {
    char *copy = text ? tr_arena_strdup(scratch_arena(), text) : NULL;
    for (char *at = copy; at && (at = strchr(at, '\'')); at++) *at = '"';
    return copy;
}

static inline void assert_holds(const char *text, const char *words) {
    if (!strstr(text, words)) fail_msg("wanted %s in %s", words, text);
}

static inline void assert_logged(const char *words) {
    assert_holds(contents_of(scratch_path("stderr")).data, words);
}

/* `says` is a whole body if it is an object, else part of one. */
static inline void assert_answer(http_answer answer, int status, const char *says) {
    if (answer.status != status)
        fail_msg("got %d %s; wanted %d %s", answer.status, answer.body, status, says);
    if (status != 200) assert_true(tr_starts_with(answer.body, "{\"error\":\""));
    if (*says == '{') assert_string_equal(answer.body, quoted(says));
    assert_holds(answer.body, status == 200 ? quoted(says) : says);
}

static inline void assert_predicts(http_server server, const char *request, const char *says) {
    assert_answer(http_ask(server, PREDICT, quoted(request)), 200, says);
}

static inline void await_metric(http_server server, const char *series, int value) {
    http_await(server, "/metrics", TEXT("troupe_%s %d\n", quoted(series), value));
}

/* By way of another name, as the server may be looking. */
static inline void replace_file(const char *name, tr_bytes contents) {
    assert_int_equal(rename(scratch_file("draft", contents), scratch_path(name)), 0);
}

static inline void write_model(const char *folder, char factor) {
    const tr_bytes model = contents_of(TEST_DATA "/serve/saved_model.pbtxt");
    strstr(model.data, "float_val: 2")[strlen("float_val: ")] = factor;
    replace_file(TEXT("%s/saved_model.pbtxt", folder), model);
}

static inline int write_usual_model(void **state) {
    (void)state;
    write_model("m", '2');
    return 0;
}

/* A step that reads a named pipe, and so is running until the test lets it end. */
typedef struct {
    int connection, pipe;
} held_step;

static inline held_step hold_step(http_server server) {
    const char *path = scratch_path("pipe");
    unlink(path);
    assert_int_equal(mkfifo(path, 0600), 0);
    const int connection = http_send(server, PREDICT, quoted("{'signature_name':'read','inputs':'pipe'}"));
    return (held_step){connection, open(path, O_WRONLY)};
}

static inline http_answer release_step(held_step step) {
    assert_int_equal(write(step.pipe, "late", 4), 4);
    close(step.pipe);
    return http_receive(step.connection);
}
