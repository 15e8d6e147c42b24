/* A running `troupe serve`, and a client for it on loopback. Results live in the scratch arena. */
#pragma once

#include "tests/support/scratch.h"

#include <sys/types.h>

typedef struct {
    pid_t pid;
    int port;
    const char *headers; /* sent with every request; each ends in "\r\n" */
    int grpc_port;       /* 0 if it has none */
} http_server;

typedef struct {
    int status;
    const char *head, *body; /* the body without its final newline */
} http_answer;

/* `line` is a shell's command, run in the scratch folder. Returns once the server is ready. Its stderr goes
 * to the scratch file "stderr". It does not outlive the test. */
http_server http_server_start(const char *line);
/* Waits for its end, which must be an exit with 0. */
void http_server_await_exit(http_server server);
void http_server_stop(http_server server);

/* A socket, or -1 if the server refuses. */
int http_connect(http_server server);
void http_write(int connection, const char *text);
/* Sends a POST, or with NULL for `body` a GET, and returns the connection. */
int http_send(http_server server, const char *path, const char *body);
/* Reads an answer to its end, and closes the connection. */
http_answer http_receive(int connection);
http_answer http_ask(http_server server, const char *path, const char *body);
/* GETs the path until its body holds `words`. */
void http_await(http_server server, const char *path, const char *words);
