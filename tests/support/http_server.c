#include "tests/support/http_server.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 60
};

http_server http_server_start(const char *line) {
    const char *script =
        tr_arena_format(scratch_arena(), "cd '%s' && exec %s 2>stderr", scratch_path(""), line);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    http_server server = {fork(), 0, ""};
    if (server.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", script, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    static const char opening[] = "ready http://127.0.0.1:";
    char ready[100] = "";
    if (read(ends[0], ready, sizeof ready - 1) <= 0 || !tr_starts_with(ready, opening))
        fail_msg("the server said '%s' and '%s'", ready, contents_of(scratch_path("stderr")).data);
    close(ends[0]);
    char *rest;
    server.port = (int)strtol(ready + strlen(opening), &rest, 10);
    static const char second[] = "\nready grpc://127.0.0.1:";
    if (tr_starts_with(rest, second)) server.grpc_port = (int)strtol(rest + strlen(second), &rest, 10);
    assert_string_equal(rest, "\n");
    return server;
}

void http_server_await_exit(http_server server) {
    int outcome;
    assert_int_equal(waitpid(server.pid, &outcome, 0), server.pid);
    if (outcome) fail_msg("the server ended with %#x: %s", outcome, contents_of(scratch_path("stderr")).data);
}

void http_server_stop(http_server server) {
    kill(server.pid, SIGTERM);
    http_server_await_exit(server);
}

int http_connect(http_server server) {
    const struct sockaddr_in address = {AF_INET, htons((uint16_t)server.port), {htonl(INADDR_LOOPBACK)}};
    const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_SECONDS},
               sizeof(struct timeval));
    if (connect(connection, (const struct sockaddr *)&address, sizeof address) == 0) return connection;
    close(connection);
    return -1;
}

void http_write(int connection, const char *text) {
    assert_int_equal(send(connection, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

int http_send(http_server server, const char *path, const char *body) {
    const int connection = http_connect(server);
    http_write(connection,
               tr_arena_format(
                   scratch_arena(),
                   "%s %s HTTP/1.1\r\nHost: test\r\nConnection: close\r\n%sContent-Length: %zu\r\n\r\n%s",
                   body ? "POST" : "GET", path, server.headers, body ? strlen(body) : 0, body ? body : ""));
    return connection;
}

http_answer http_receive(int connection) {
    tr_text text = {0};
    char piece[4096];
    for (ssize_t size; (size = read(connection, piece, sizeof piece)) > 0;)
        tr_text_add(&text, piece, (size_t)size);
    close(connection);
    tr_arena_on_free(scratch_arena(), free, text.data);
    char *gap = strstr(tr_text_string(&text), "\r\n\r\n");
    assert_non_null(gap);
    *gap = text.data[text.size - 1] = '\0';
    return (http_answer){(int)strtol(text.data + strlen("HTTP/1.1 "), NULL, 10), text.data, gap + 4};
}

http_answer http_ask(http_server server, const char *path, const char *body) {
    return http_receive(http_send(server, path, body));
}

void http_await(http_server server, const char *path, const char *words) {
    const time_t deadline = time(NULL) + PATIENCE_SECONDS;
    for (const char *body; !strstr(body = http_ask(server, path, NULL).body, words);)
        if (time(NULL) > deadline) fail_msg("%s never held '%s': %s", path, words, body);
}
