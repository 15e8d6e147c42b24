/* The command: its ports, its start and its signals. server.h has the design. */
#include "cli/serve/grpc/grpc.h"
#include "cli/serve/log.h"
#include "cli/serve/rest/rest.h"

#include <unistd.h>

enum {
    GRACE_SECONDS = 5
};

#define SWEEP_SECONDS 0.5

/* Static, as another thread may still be ringing the loop when the command ends. */
static tr_server server;
static ev_signal hang_up, terminate, interrupt;
static ev_timer grace, sweeper;

/* ---- Ports ---- */

/* TensorFlow Serving has no REST unless it is asked to, so with its --port ours must not be in the way. */
static tr_status *listen_for_rest(const tr_options *options) {
    const int64_t port = options->serve.rest_api_port;
    if (options->listen && port >= 0) return tr_invalid("give --listen or --rest_api_port, not both");
    if (options->listen)
        return tr_status_wrap(tr_listen(&server, options->listen, &tr_http_protocol), "--listen");
    if (port >= 0) return port ? tr_listen_on_port(&server, (int)port, &tr_http_protocol) : NULL;
    const char *usual = options->serve.port == 8501 ? "127.0.0.1:0" : "127.0.0.1:8501";
    tr_status *err = tr_listen(&server, usual, &tr_http_protocol);
    if (!err || options->serve.port <= 0) return err;
    tr_status_free(err);
    return tr_listen(&server, "127.0.0.1:0", &tr_http_protocol);
}

static tr_status *listen_everywhere(const tr_options *options) {
    const tr_serve_options *flags = &options->serve;
    if (flags->grpc && flags->port >= 0) return tr_invalid("give --grpc or --port, not both");
    TR_TRY(listen_for_rest(options));
    if (flags->grpc) TR_TRY(tr_status_wrap(tr_listen(&server, flags->grpc, &tr_grpc_protocol), "--grpc"));
    if (flags->port > 0) TR_TRY(tr_listen_on_port(&server, (int)flags->port, &tr_grpc_protocol));
    if (tr_is_given(flags->grpc_socket_path))
        TR_TRY(tr_listen_at_path(&server, flags->grpc_socket_path, &tr_grpc_protocol));
    if (server.listener_count > 0) return NULL;
    return tr_invalid("port 0 turns a port off, and none is left; for a free one, give --listen 127.0.0.1:0");
}

static void say_ready(void) {
    for (const tr_listener *each = server.listeners; each < server.listeners + server.listener_count;
         each++) {
        if (each->path)
            printf("ready unix:%s\n", each->path);
        else
            printf("ready %s://%s\n", each->protocol == &tr_http_protocol ? "http" : "grpc", each->address);
    }
    fflush(stdout);
}

/* ---- Signals and timers ---- */

static void reload(struct ev_loop *loop, ev_signal *watcher, int events) {
    (void)loop, (void)watcher, (void)events;
    tr_registry_reload(&server.registry);
}

static void sweep(struct ev_loop *loop, ev_timer *watcher, int events) {
    (void)loop, (void)watcher, (void)events;
    tr_connections_sweep(&server);
    if (server.access_log) fflush(server.access_log);
}

/* A kernel cannot be interrupted, so closing a model might take any time. */
static void give_up(struct ev_loop *loop, ev_timer *watcher, int events) {
    (void)loop, (void)watcher, (void)events;
    tr_serve_warn(tr_error(TR_CANCELLED, "stopping with work that %d seconds did not finish", GRACE_SECONDS));
    if (server.access_log) fflush(server.access_log);
    _exit(EXIT_SUCCESS);
}

static void begin_to_stop(struct ev_loop *loop, ev_signal *watcher, int events) {
    (void)watcher, (void)events;
    server.is_stopping = true;
    tr_listeners_close(&server);
    tr_connections_sweep(&server);
    ev_timer_start(loop, &grace);
}

static void watch(ev_signal *watcher, int number, void (*handler)(struct ev_loop *, ev_signal *, int)) {
    ev_signal_init(watcher, handler, number);
    ev_signal_start(server.loop, watcher);
}

/* ---- From start to stop ---- */

#define RUN_WHILE(condition)                                                                                 \
    while (condition) ev_run(server.loop, EVRUN_ONCE)

/* With TensorFlow Serving's flags it waits for its models, as that does. */
static tr_status *check_start(const tr_options *options) {
    const tr_table *models = &server.registry.models;
    if (options->operands.count == 0) return NULL;
    for (int i = 0; i < models->count; i++)
        if (tr_available_version(models->entries[i].value, -1)) return NULL;
    return tr_status_wrap(tr_registry_first_failure(&server.registry), "there is nothing to serve");
}

static tr_status *run(tr_invocation *invocation) {
    RUN_WHILE(!server.is_stopping && server.registry.unsettled > 0);
    if (server.is_stopping) return NULL;
    TR_TRY(check_start(&invocation->options));
    invocation->is_working = server.has_started = true;
    tr_registry_start_polling(&server.registry);
    say_ready();
    RUN_WHILE(!server.is_stopping);
    return NULL;
}

static tr_status *serve(tr_invocation *invocation) {
    signal(SIGPIPE, SIG_IGN);
    TR_TRY(tr_server_open(&server, invocation));
    watch(&hang_up, SIGHUP, reload);
    watch(&terminate, SIGTERM, begin_to_stop);
    watch(&interrupt, SIGINT, begin_to_stop);
    ev_timer_init(&grace, give_up, GRACE_SECONDS, 0);
    ev_timer_init(&sweeper, sweep, SWEEP_SECONDS, SWEEP_SECONDS);
    ev_timer_start(server.loop, &sweeper);
    tr_status *err = listen_everywhere(&invocation->options);
    if (!err) err = tr_registry_open(&server);
    if (err) {
        tr_listeners_close(&server);
        return err;
    }
    err = run(invocation);
    begin_to_stop(server.loop, NULL, 0);
    if (err) ev_timer_stop(server.loop, &grace); /* which would exit with 0 */
    RUN_WHILE(server.connection_count > 0);
    tr_registry_close(&server.registry);
    RUN_WHILE(server.query_count > 0 || server.registry.models.count > 0 || server.registry.is_reading);
    return err;
}

const tr_command tr_serve_command = {
    .name = "serve",
    .operands = "MODEL...",
    .most_operands = TR_MAX_SERVED_MODELS,
    .summary = "Serves models as TensorFlow Serving does, by REST and gRPC. It takes that one's flags too.",
    .example = "troupe serve my_model --listen 127.0.0.1:8501 --grpc 127.0.0.1:8500",
    .flag_groups = TR_FLAGS_MODEL | TR_FLAGS_SPLIT | TR_FLAGS_CLUSTER | TR_FLAGS_SESSION | TR_FLAGS_SERVE,
    .run = serve,
};
