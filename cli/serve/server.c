#include "cli/serve/server.h"

#include "mailbox/scheduler.h"

#include <errno.h>
#include <sys/resource.h>

enum {
    /* Loads side by side take more memory, but one that is slow should not hold up all the others. */
    LOADERS = 2,
    SEARCHERS = 2,
    SPARE_DESCRIPTORS = 256, /* for models' files and sockets */
};

/* The usual soft limit is below the connections that one load balancer opens. */
static int room_for_connections(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
    const int64_t descriptors = limit.rlim_cur < INT32_MAX ? (int64_t)limit.rlim_cur : INT32_MAX;
    return (int)tr_min(tr_max(descriptors - SPARE_DESCRIPTORS, descriptors / 2), TR_MAX_HTTP_CONNECTIONS);
}

static tr_status *open_access_log(const char *path, FILE **out) {
    *out = tr_streq(path, "-") ? stderr : fopen(path, "ae");
    return *out ? NULL : tr_errno_error(errno, "cannot open '%s'", path);
}

tr_status *tr_server_open(tr_server *self, tr_invocation *invocation) {
    const tr_serve_options *flags = &invocation->options.serve;
    TR_TRY(tr_serve_settings_read(invocation, &self->settings));
    if (invocation->options.token) TR_TRY(tr_bearer_token_read(invocation->options.token, &self->token));
    if (flags->access_log) TR_TRY(open_access_log(flags->access_log, &self->access_log));
    self->loop = ev_loop_new(EVFLAG_NOENV);
    if (!self->loop) return tr_errno_error(errno, "cannot make an event loop");
    ev_set_userdata(self->loop, self);
    self->budget.limit = self->settings.request_memory;
    self->most_connections = room_for_connections();
    tr_completions_open(&self->completions, self->loop);
    tr_work_queue_open(&self->coders, &self->completions, "troupe-coder",
                       flags->rest_api_num_threads > 0 ? (int)flags->rest_api_num_threads : tr_core_count());
    tr_work_queue_open(&self->loaders, &self->completions, "troupe-loader",
                       flags->num_load_threads >= 0 ? (int)tr_max(flags->num_load_threads, 1) : LOADERS);
    tr_work_queue_open(&self->searchers, &self->completions, "troupe-search", SEARCHERS);
    return NULL;
}

/* One model that fails does not take the others out of service. */
const char *tr_server_why_unready(const tr_server *self) {
    const tr_table *models = &self->registry.models;
    if (self->is_stopping) return "the server is stopping";
    if (!self->has_started) return "the models are loading";
    for (int i = 0; i < models->count; i++)
        if (tr_summarise_model(models->entries[i].value).is_ready) return NULL;
    return models->count ? "no model can answer now; its status tells why" : NULL;
}
