#include "tests/fuzz/server.h"

#include "cli/serve/query.h"
#include "tests/support/scratch.h"

#include <unistd.h>

static tr_server server;

/* It ends a connection whose client has gone without giving credit for its answer. */
static void sweep(struct ev_loop *loop, ev_timer *watcher, int events) {
    (void)loop, (void)watcher, (void)events;
    tr_connections_sweep(&server);
}

/* The model is without the signatures that read a file or wait for ever. */
static void open_server(void) {
    static tr_invocation invocation;
    static ev_timer sweeper;
    const tr_bytes model = contents_of(TEST_DATA "/serve/saved_model.pbtxt");
    char *first = strstr(model.data, "key: \"read\"");
    memset(first, ' ', (size_t)(strstr(first, "key: \"classes\"") - first));
    char *words[] = {(char *)scratch_file("m/saved_model.pbtxt", model), "--max-body=1",
                     "--request-memory=64"};
    assert_ok(tr_options_parse(words, TR_COUNT(words), TR_FLAGS_SERVE, &invocation.options));
    assert_ok(tr_server_open(&server, &invocation));
    assert_ok(tr_registry_open(&server));
    while (server.registry.unsettled > 0) ev_run(server.loop, EVRUN_ONCE);
    assert_ok(tr_registry_first_failure(&server.registry));
    server.has_started = true;
    ev_timer_init(&sweeper, sweep, 0, 0.1);
    ev_timer_start(server.loop, &sweeper);
}

void exchange_with_server(const tr_protocol *protocol, tr_bytes sent, tr_text *received) {
    if (!server.loop) open_server();
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    tr_connection_open(&server, protocol, ends[0], "test");
    while (server.connection_count > 0 || server.query_count > 0) {
        const size_t taken = (size_t)tr_max(send(ends[1], sent.data, sent.size, MSG_NOSIGNAL), 0);
        sent = (tr_bytes){sent.data + taken, sent.size - taken};
        if (sent.size == 0) shutdown(ends[1], SHUT_WR);
        ev_run(server.loop, EVRUN_ONCE);
        char piece[4096];
        for (ssize_t size; (size = read(ends[1], piece, sizeof piece)) > 0;)
            tr_text_add(received, piece, (size_t)size);
    }
    close(ends[1]);
    assert_int_equal(server.budget.used, 0);
}

int64_t server_successes(void) {
    const tr_served_model *model = tr_table_find(&server.registry.models, "m");
    int64_t count = 0;
    for (int i = 0; model && i < model->metrics.answers.count; i++) {
        const tr_answer_count *each = &model->metrics.answers.items[i];
        if (each->code == (each->method->is_grpc ? TR_OK : 200)) count += each->count;
    }
    return count;
}
