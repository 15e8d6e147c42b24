/* Debug watches. A file:// folder gets a file for each event, as TensorFlow's debugger reads them. */
#include "actors/tracing/values.h"
#include "api/tf/run_options.h"
#include "api/tf/tensor.h"
#include "graph/ir/export.h"
#include "mailbox/scheduler.h"
#include "proto/file.h"
#include "proto/schema/event.pb-c.h"
#include "proto/tensor_proto.h"

#include <sys/time.h>

static const char file_scheme[] = "file://", callback_url[] = "callback://", trace_url[] = "trace://";

typedef struct {
    const TF_Session *session;
    const tr_run *run;
    troupe_debug_event event;
    int64_t time_us; /* advanced for each file, whose name it keeps apart */
    tr_arena arena;
} publisher;

static bool keeps_trace(const TF_Session *session) {
    tr_ctx *ctx = tr_enter(session->scheduler);
    const bool keeps = tr_trace_level_of(ctx) >= TR_TRACE_STEPS;
    tr_leave(ctx);
    return keeps;
}

static tr_status *check_url(const TF_Session *session, const char *node, const char *url) {
    if (tr_streq(url, callback_url))
        return session->debugger.callback
                   ? NULL
                   : tr_invalid("'%s' is watched by callback, but the session has none", node);
    if (tr_streq(url, trace_url))
        return keeps_trace(session)
                   ? NULL
                   : tr_invalid("'%s' is watched for the trace, but TROUPE_TRACE is not set", node);
    if (tr_starts_with(url, file_scheme)) return NULL;
    return tr_invalid("a watch's URL must be file://FOLDER, %s or %s, not '%s'", callback_url, trace_url,
                      url);
}

tr_status *tr_check_watches(const TF_Session *session, const Tensorflow__DebugOptions *debug) {
    TR_TRY(tr_api_check_process(session));
    for (size_t i = 0; i < debug->n_debug_tensor_watch_opts; i++) {
        const Tensorflow__DebugTensorWatch *watch = debug->debug_tensor_watch_opts[i];
        for (size_t at = 0; at < watch->n_debug_ops && !watch->tolerate_debug_op_creation_failures; at++)
            if (!tr_streq(watch->debug_ops[at], "DebugIdentity"))
                return tr_error(TR_UNIMPLEMENTED, "the only debug op is DebugIdentity, not '%s'",
                                watch->debug_ops[at]);
        for (size_t at = 0; at < watch->n_debug_urls; at++)
            TR_TRY(check_url(session, watch->node_name, watch->debug_urls[at]));
    }
    return NULL;
}

/* ---- Files ---- */

static tr_status *write_event(publisher *self, const char *url, const char *stem, Tensorflow__Event *event) {
    char *name = tr_arena_format(&self->arena, "%s_%" PRId64, stem, ++self->time_us);
    /* A node's name may have slashes, but must not lead out of the folder. */
    for (char *dots; (dots = strstr(name, "../"));) dots[0] = dots[1] = '_';
    const char *path = tr_arena_format(&self->arena, "%s/%s", url + strlen(file_scheme), name);
    event->wall_time = (double)self->time_us;
    event->step = self->event.global_step;
    tr_text bytes = {0};
    tr_status *status = tr_message_pack(event, &bytes);
    if (!status) status = tr_make_parent_folders(path);
    if (!status) status = tr_write_file(path, tr_text_bytes(&bytes));
    tr_text_free(&bytes);
    return status;
}

static const char *device_folder(publisher *self) {
    char *folder = tr_arena_format(&self->arena, "_tfdbg_device_%s", self->event.device);
    for (char *letter = folder; *letter; letter++)
        *letter = *letter == '/' ? ',' : *letter == ':' ? '_' : *letter;
    return folder;
}

static tr_status *write_counts(publisher *self, const char *url) {
    const troupe_debug_event *counts = &self->event;
    Tensorflow__LogMessage log = TENSORFLOW__LOG_MESSAGE__INIT;
    log.message = tr_arena_format(&self->arena,
                                  "{\"global_step\":%" PRId64 ",\"session_run_index\":%" PRId64
                                  ",\"executor_step_index\":%" PRId64
                                  ",\"input_names\":[],\"output_names\":[],\"target_nodes\":[]}",
                                  counts->global_step, counts->run_index, counts->executor_step);
    Tensorflow__Event event = TENSORFLOW__EVENT__INIT;
    event.what_case = TENSORFLOW__EVENT__WHAT_LOG_MESSAGE;
    event.log_message = &log;
    return write_event(
        self, url,
        tr_arena_format(&self->arena, "_tfdbg_core_metadata_sessionrun%014" PRId64, counts->run_index),
        &event);
}

static tr_status *write_graph(publisher *self, const char *url, tr_bytes graph) {
    Tensorflow__Event event = TENSORFLOW__EVENT__INIT;
    event.what_case = TENSORFLOW__EVENT__WHAT_GRAPH_DEF;
    event.graph_def = tr_binary_of(graph);
    return write_event(
        self, url,
        tr_arena_format(&self->arena, "%s/_tfdbg_graph_hash%" PRIu64, device_folder(self), tr_hash(graph)),
        &event);
}

static tr_status *write_tensor(publisher *self, const char *url, const tr_tensor *tensor) {
    const troupe_debug_event *about = &self->event;
    if (tensor->dtype == TR_RESOURCE || tensor->dtype == TR_VARIANT) return NULL;
    Tensorflow__Summary__Value value = TENSORFLOW__SUMMARY__VALUE__INIT, *values[] = {&value};
    value.node_name = tr_arena_format(&self->arena, "%s:%d:DebugIdentity", about->node, about->output);
    value.tag = (char *)about->node;
    value.value_case = TENSORFLOW__SUMMARY__VALUE__VALUE_TENSOR;
    TR_TRY(tr_tensor_to_proto(tensor, &self->arena, &value.tensor));
    Tensorflow__Summary summary = TENSORFLOW__SUMMARY__INIT;
    summary.value = values;
    summary.n_value = 1;
    Tensorflow__Event event = TENSORFLOW__EVENT__INIT;
    event.what_case = TENSORFLOW__EVENT__WHAT_SUMMARY;
    event.summary = &summary;
    return write_event(self, url,
                       tr_arena_format(&self->arena, "%s/%s_%d_DebugIdentity", device_folder(self),
                                       about->node, about->output),
                       &event);
}

/* ---- Events ---- */

static void call_back(const publisher *self, const TF_Tensor *tensor, const TF_Buffer *graph) {
    troupe_debug_event event = self->event;
    event.tensor = tensor;
    event.graph_def = graph;
    self->session->debugger.callback(self->session->debugger.context, &event);
}

/* As a node of the step. The trace keeps a tensor's summary, and of a graph only its size. */
static void add_to_trace(publisher *self, const char *what, size_t bytes, const tr_tensor *tensor) {
    const troupe_debug_event *about = &self->event;
    const char *name = tr_arena_format(
        &self->arena, "watch %s (global step %" PRId64 ", run %" PRId64 ", executor step %" PRId64 ")", what,
        about->global_step, about->run_index, about->executor_step);
    tr_ctx *ctx = tr_enter(self->session->scheduler);
    const uint64_t id =
        tr_record_node(ctx, self->run->header.step, tr_intern(ctx, tr_bytes_of(name)), tr_now(ctx), bytes, 0);
    if (tensor) tr_trace_value(ctx, id, about->output, tensor);
    tr_leave(ctx);
}

static tr_status *publish_graphs(publisher *self, const char *url) {
    const tr_plan *plan = self->run->plan;
    const bool to_files = tr_starts_with(url, file_scheme);
    tr_status *status = to_files ? write_counts(self, url) : NULL;
    for (int i = 0; !status && i < plan->part_count; i++) {
        tr_text graph = {0};
        self->event.device = plan->devices->entries[plan->parts[i].device].name;
        status = tr_graph_export(plan->parts[i].draft.graph, NULL, &graph);
        if (!status && to_files) status = write_graph(self, url, tr_text_bytes(&graph));
        if (!status && tr_streq(url, callback_url))
            call_back(self, NULL, &(TF_Buffer){graph.data, graph.size});
        if (!status && tr_streq(url, trace_url)) add_to_trace(self, self->event.device, graph.size, NULL);
        tr_text_free(&graph);
    }
    return status;
}

static tr_status *publish_output(publisher *self, const Tensorflow__DebugTensorWatch *watch,
                                 const tr_seen_node *seen, int output) {
    tr_tensor *value = seen->outputs[output].value;
    if (!value || !tr_watch_covers((tr_watch){watch->node_name, watch->output_slot}, seen->name, output))
        return NULL;
    self->event.device = seen->device;
    self->event.node = seen->name;
    self->event.output = output;
    for (size_t i = 0; i < watch->n_debug_urls; i++) {
        if (tr_starts_with(watch->debug_urls[i], file_scheme))
            TR_TRY(write_tensor(self, watch->debug_urls[i], value));
        else if (tr_streq(watch->debug_urls[i], trace_url))
            add_to_trace(self, tr_arena_format(&self->arena, "%s:%d", seen->name, output),
                         tr_tensor_bytes(value), value);
        else
            call_back(self, &(TF_Tensor){value, tr_tensor_bytes(value)}, NULL);
    }
    return NULL;
}

static tr_status *publish_all(publisher *self, const Tensorflow__DebugOptions *debug, tr_table *urls) {
    Tensorflow__DebugTensorWatch *const *watches = debug->debug_tensor_watch_opts;
    for (size_t i = 0; i < debug->n_debug_tensor_watch_opts; i++)
        for (size_t at = 0; at < watches[i]->n_debug_urls; at++)
            if (!tr_table_put(urls, tr_bytes_of(watches[i]->debug_urls[at]), self))
                TR_TRY(publish_graphs(self, watches[i]->debug_urls[at]));
    const tr_observation *observation = self->run->observation;
    for (int at = 0; at < observation->nodes.count; at++)
        for (int output = 0; output < observation->nodes.items[at].output_count; output++)
            for (size_t i = 0; i < debug->n_debug_tensor_watch_opts; i++)
                TR_TRY(publish_output(self, watches[i], &observation->nodes.items[at], output));
    return NULL;
}

tr_status *tr_publish_watches(const TF_Session *session, const tr_run *run,
                              const Tensorflow__DebugOptions *debug) {
    if (!debug || !run->plan || !run->observation) return NULL;
    struct timeval now;
    gettimeofday(&now, NULL);
    publisher self = {session,
                      run,
                      {debug->global_step, run->run_index, run->plan_run_index},
                      now.tv_sec * INT64_C(1000000) + now.tv_usec};
    tr_table urls = {0};
    tr_status *status = publish_all(&self, debug, &urls);
    tr_table_free(&urls);
    tr_arena_free(&self.arena);
    return tr_status_wrap(status, "publishing debug watches");
}
