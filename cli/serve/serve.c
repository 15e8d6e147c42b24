/* troupe serve: a model behind TensorFlow Serving's REST API. One thread runs the loop, and owns the
 * connections, the counters and the choice of version. Steps and loads run on other threads. */
#include "cli/serve/http.h"

#include <errno.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 5
};

typedef struct {
    struct ev_loop *loop;
    tr_door door;
    tr_stage stage;
    tr_http *http;
    ev_signal hang_up, terminate, interrupt;
    ev_timer grace; /* active once the server is stopping */
} server;

static void reload(struct ev_loop *loop, ev_signal *watcher, int events) {
    (void)watcher, (void)events;
    server *self = ev_userdata(loop);
    if (!ev_is_active(&self->grace)) tr_stage_reload(&self->stage);
}

/* A kernel cannot be interrupted, so closing the model might take any time. */
static void give_up(struct ev_loop *loop, ev_timer *watcher, int events) {
    (void)loop, (void)watcher, (void)events;
    tr_serve_warn(tr_error(TR_CANCELLED, "stopping with work that %d seconds did not finish", GRACE_SECONDS));
    _exit(EXIT_SUCCESS);
}

static void begin_to_stop(struct ev_loop *loop, ev_signal *watcher, int events) {
    (void)watcher, (void)events;
    server *self = ev_userdata(loop);
    tr_http_drain(self->http);
    tr_stage_drain(&self->stage);
    ev_timer_start(loop, &self->grace);
}

static void watch(server *self, ev_signal *watcher, int number,
                  void (*handler)(struct ev_loop *, ev_signal *, int)) {
    ev_signal_init(watcher, handler, number);
    ev_signal_start(self->loop, watcher);
}

static tr_status *open_and_run(server *self, tr_invocation *invocation) {
    watch(self, &self->hang_up, SIGHUP, reload); /* first, so that an early one is kept for later */
    TR_TRY(tr_door_open(&invocation->options, &self->door));
    TR_TRY(tr_stage_open(invocation, self->loop, &self->stage));
    invocation->is_working = true;
    TR_TRY(tr_http_start(self->loop, &self->door, &self->stage, &self->http));
    ev_timer_init(&self->grace, give_up, GRACE_SECONDS, 0);
    watch(self, &self->terminate, SIGTERM, begin_to_stop);
    watch(self, &self->interrupt, SIGINT, begin_to_stop);
    printf("ready %s\n", self->door.url);
    fflush(stdout);
    while (!ev_is_active(&self->grace) || tr_http_is_busy(self->http) || tr_stage_is_busy(&self->stage))
        ev_run(self->loop, EVRUN_ONCE);
    return NULL;
}

static tr_status *serve(tr_invocation *invocation) {
    signal(SIGPIPE, SIG_IGN);
    server self = {ev_loop_new(EVFLAG_NOENV)};
    if (!self.loop) return tr_errno_error(errno, "cannot make an event loop");
    ev_set_userdata(self.loop, &self);
    tr_status *err = open_and_run(&self, invocation);
    tr_http_stop(self.http);
    tr_door_close(&self.door);
    tr_stage_close(&self.stage);
    ev_signal_stop(self.loop, &self.hang_up);
    ev_signal_stop(self.loop, &self.terminate);
    ev_signal_stop(self.loop, &self.interrupt);
    ev_loop_destroy(self.loop);
    return err;
}

const tr_command tr_serve_command = {
    .name = "serve",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Serves a model over TensorFlow Serving's REST API.",
    .example = "troupe serve my_model --listen 127.0.0.1:8501",
    .flag_groups = TR_FLAGS_MODEL | TR_FLAGS_SPLIT | TR_FLAGS_CLUSTER | TR_FLAGS_SESSION | TR_FLAGS_SERVE,
    .run = serve,
};
