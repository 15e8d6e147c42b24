/* Summary writers: files of events, for TensorBoard. The resource is only a file's name. Each event is
 * appended on the file pool before its op ends, so there is nothing to flush, and nothing to lose in a crash.
 */
#include "graph/ops/prepared_handle.h"
#include "graph/ops/strings/elements.h"
#include "graph/ops/summaries/summary.h"
#include "proto/input_log.h"
#include "proto/tfrecord.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

/* The fields of an Event. An op's `variant` is the one that it writes. */
enum {
    WALL_TIME = 1,
    STEP,
    FILE_VERSION,
    GRAPH,
    SUMMARY
};

enum {
    FIRST_CONTENT = 2 /* among the inputs, after the writer and the step */
};

/* Immutable once it is a resource. A call carries it to the file pool. */
typedef struct {
    tr_object object;
    tr_text path;
} writer;

static void clear_writer(tr_object *object) {
    tr_text_free(&((writer *)object)->path);
}

static const tr_class writer_class = {"summary writer", sizeof(writer), clear_writer};

/* ---- On the file pool ---- */

static tr_status *frame_event(int64_t step, uint32_t field, tr_bytes content, tr_text *out) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    tr_wire_field time = {WALL_TIME, PROTOBUF_C_WIRE_TYPE_64BIT};
    memcpy(&time.value, &(double){(double)now.tv_sec + (double)now.tv_nsec * 1e-9}, sizeof time.value);
    tr_text event = {0};
    tr_put_field(&event, &time);
    if (step) tr_put_field(&event, &(tr_wire_field){STEP, PROTOBUF_C_WIRE_TYPE_VARINT, (uint64_t)step});
    tr_status *status = tr_append_bytes_field(&event, field, content);
    if (!status) status = tr_record_append(out, tr_text_bytes(&event));
    tr_text_free(&event);
    return status;
}

/* One write, so that the events of calls at the same time do not mix. `flags` may ask for a new file. */
static tr_status *append_event(const char *path, int flags, int64_t step, uint32_t field, tr_bytes content) {
    tr_text record = {0};
    TR_TRY(frame_event(step, field, content, &record));
    const int descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | flags, 0666);
    int failure = descriptor < 0 ? errno : 0;
    for (size_t done = 0; !failure && done < record.size;) {
        const ssize_t count = write(descriptor, record.data + done, record.size - done);
        if (count < 0 && errno != EINTR) failure = errno;
        if (count > 0) done += (size_t)count;
    }
    if (descriptor >= 0) close(descriptor);
    tr_text_free(&record);
    return failure ? tr_errno_error(failure, "cannot write '%s'", path) : NULL;
}

static tr_status *create_file(const tr_call *call, tr_arena *arena, tr_text *path) {
    const char *folder = NULL, *suffix = NULL;
    char host[HOST_NAME_MAX + 1] = "";
    TR_TRY(tr_path_from(tr_string_at(call->in[1], 0), arena, &folder));
    TR_TRY(tr_path_from(tr_string_at(call->in[4], 0), arena, &suffix));
    if (!*folder) return tr_invalid("logdir is empty");
    TR_TRY(tr_make_parent_folders(tr_arena_format(arena, "%s/", folder)));
    gethostname(host, sizeof host - 1);
    for (int number = 0;; number++) {
        path->size = 0;
        tr_text_printf(path, "%s/events.out.tfevents.%010lld.%s.%d.%d%s%s", folder, (long long)time(NULL),
                       host, (int)getpid(), number, *suffix == '.' ? "" : ".", suffix);
        tr_status *status =
            append_event(path->data, O_CREAT | O_EXCL, 0, FILE_VERSION, tr_bytes_of("brain.Event:2"));
        if (!status || status->code != TR_ALREADY_EXISTS) return status;
        tr_status_free(status);
    }
}

/* Of calls that race to make the writer, the first to come back wins. */
static tr_status *install(tr_call *call) {
    writer *held = NULL;
    TR_TRY(tr_resource_find(call, call->in[0], &writer_class, &held));
    return held ? NULL : tr_resource_add(call, call->in[0], tr_object_retain(call->carry));
}

static tr_status *start_file(tr_call *call) {
    tr_text *path = &((writer *)call->carry)->path;
    if (tr_is_replay()) {
        TR_TRY(tr_recall_outcome());
    } else {
        tr_arena arena = {0};
        tr_status *status = tr_note_outcome(create_file(call, &arena, path));
        tr_arena_free(&arena);
        TR_TRY(status);
    }
    return tr_continue(call, TR_ON_DEVICE, install);
}

static tr_status *write_event(tr_call *call) {
    const tr_op *op = call->node->op;
    const char *path = tr_text_string(&((const writer *)call->carry)->path);
    tr_text content = {0};
    tr_status *status = ((const tr_summariser *)op->detail)->summarise(call, FIRST_CONTENT, &content);
    if (!status)
        status = tr_is_replay()
                     ? tr_recall_outcome()
                     : tr_note_outcome(append_event(path, 0, tr_int_at(call->in[1], 0), (uint32_t)op->variant,
                                                    tr_text_bytes(&content)));
    tr_text_free(&content);
    return status;
}

/* ---- What is written ---- */

static tr_status *summarise_tensor(tr_call *call, int first, tr_text *out) {
    const tr_tensor *metadata = call->in[first + 2];
    TR_TRY(tr_expect_rank(&metadata->shape, 0, "summary_metadata"));
    return tr_summarise_tensor(call->in[first + 1], call->in[first],
                               tr_string_at(metadata, 0).size ? metadata : NULL, out);
}

/* Messages in a row merge. */
static tr_status *join_messages(tr_call *call, int first, tr_text *out) {
    for (int64_t i = 0; i < call->in[first]->count; i++) {
        const tr_bytes message = tr_string_at(call->in[first], i);
        for (tr_bytes rest = message; rest.size;)
            if (!tr_take_field(&rest, &(tr_wire_field){0}))
                return tr_error(TR_DATA_LOSS, "message %" PRId64 " is malformed", i);
        TR_TRY(tr_text_append(out, message));
    }
    return NULL;
}

/* ---- On the device ---- */

static tr_status *create_run(tr_call *call) {
    for (int i = 1; i < call->input_count; i++) TR_TRY(tr_expect_rank(&call->in[i]->shape, 0, "each input"));
    writer *held = NULL;
    TR_TRY(tr_resource_find(call, call->in[0], &writer_class, &held));
    if (held) return NULL;
    call->carry = tr_object_new(&writer_class);
    return tr_continue(call, TR_ON_FILES, start_file);
}

static tr_status *write_run(tr_call *call) {
    writer *held = NULL;
    TR_TRY(tr_expect_rank(&call->in[1]->shape, 0, "step"));
    TR_TRY(tr_resource_get(call, call->in[0], &writer_class, &held));
    call->carry = tr_object_retain(held);
    return tr_continue(call, TR_ON_FILES, write_event);
}

static tr_status *flush_run(tr_call *call) {
    writer *held = NULL;
    return tr_resource_get(call, call->in[0], &writer_class, &held);
}

static tr_status *close_run(tr_call *call) {
    TR_TRY(flush_run(call));
    return tr_resource_remove(call, call->in[0]);
}

static tr_status *handle_prepare(const tr_node *node, void *params) {
    *(tr_tensor **)params = tr_handle_for_node(node, false);
    return NULL;
}

#define ON_DEVICE(run_fn) .flags = TR_OP_HAS_EFFECTS, .site = TR_ON_DEVICE, .run = run_fn
#define WRITES(inputs, attrs, field, summarise)                                                              \
    "writer: resource; step: int64; " inputs, NULL, attrs, ON_DEVICE(write_run),                             \
        .variant = field, .detail = &(const tr_summariser) {                                                 \
        summarise                                                                                            \
    }

static const tr_op ops[] = {
    {"SummaryWriter", NULL, "writer: resource", "shared_name: string = ''; container: string = ''",
     TR_OP_STATEFUL | TR_OP_CHECKS_ITSELF, TR_PREPARES_HANDLE(handle_prepare), .shape = tr_shape_of_scalars,
     .run = tr_run_prepared_handle},
    {"CreateSummaryFileWriter",
     "writer: resource; logdir: string; max_queue: int32; flush_millis: int32; filename_suffix: string",
     ON_DEVICE(create_run)},
    {"FlushSummaryWriter", "writer: resource", ON_DEVICE(flush_run)},
    {"CloseSummaryWriter", "writer: resource", ON_DEVICE(close_run)},
    {"WriteSummary",
     WRITES("tensor: T; tag: string; summary_metadata: string", "T: type", SUMMARY, summarise_tensor)},
    {"WriteScalarSummary",
     WRITES("tag: string; value: T", "T: realnumbertype", SUMMARY, tr_summarise_scalars)},
    {"WriteHistogramSummary",
     WRITES("tag: string; values: T", "T: {realnumbertype, bool} = float", SUMMARY, tr_summarise_histogram)},
    {"WriteImageSummary", WRITES("tag: string; tensor: T; bad_color: uint8",
                                 "max_images: int >= 1 = 3; T: {uint8, double, float, half} = float", SUMMARY,
                                 tr_summarise_images)},
    {"WriteAudioSummary", WRITES("tag: string; tensor: float; sample_rate: float",
                                 "max_outputs: int >= 1 = 3", SUMMARY, tr_summarise_audio)},
    {"WriteRawProtoSummary", WRITES("tensor: string", NULL, SUMMARY, join_messages)},
    {"WriteGraphSummary", WRITES("tensor: string", NULL, GRAPH, join_messages)},
};
TR_REGISTER_OPS(ops);
