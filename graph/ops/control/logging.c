/* Ops that check, print and tell the time. */
#include "base/headroom.h"
#include "graph/ops/op.h"
#include "graph/ops/resource.h"
#include "graph/ops/strings/tensor_text.h"
#include "proto/file.h"

#include <errno.h>
#include <time.h>

/* Adds every input but the first. */
static tr_status *add_data(tr_text *text, const tr_call *call, const char *separator) {
    for (int i = 1; i < call->input_count; i++) {
        tr_text_printf(text, "%s", separator);
        TR_TRY(tr_summarize_flat(text, call->in[i], tr_attr_int(call->node, "summarize")));
    }
    return NULL;
}

static tr_status *assert_run(tr_call *call) {
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "condition"));
    if (tr_int_at(call->in[0], 0)) return NULL;
    tr_text data = {0};
    tr_status *status = add_data(&data, call, " ");
    /* A status is copied as it is wrapped. */
    if (!status) status = tr_need_memory(4 * data.size, "a failed assertion's data");
    if (!status) status = tr_invalid("assertion failed:%s", tr_text_string(&data));
    tr_text_free(&data);
    return status;
}

typedef struct {
    tr_object object;
    int64_t lines;
} print_count;

static const tr_class print_count_class = {"count of printed lines", sizeof(print_count)};

static tr_status *print_data(tr_call *call) {
    tr_text line = {0};
    tr_status *status = add_data(&line, call, "");
    if (!status) fprintf(stderr, "%s%s\n", tr_attr_string(call->node, "message"), tr_text_string(&line));
    tr_text_free(&line);
    return status;
}

static tr_status *print_if_among_first(tr_call *call) {
    const tr_tensor *handle = tr_hold(call, tr_handle_for_node(call->node, false));
    print_count *count = NULL;
    TR_TRY(tr_resource_find_or_add(call, handle, &print_count_class, &count, NULL));
    return count->lines++ < tr_attr_int(call->node, "first_n") ? print_data(call) : NULL;
}

static tr_status *print_run(tr_call *call) {
    call->out[0] = tr_tensor_retain(call->in[0]);
    if (tr_attr_int(call->node, "first_n") < 0) return print_data(call);
    return tr_continue(call, TR_ON_DEVICE, print_if_among_first);
}

typedef struct {
    const char *path; /* or NULL, for a standard stream */
    bool to_stdout;
    tr_bytes end;
} printer;

static tr_status *printer_prepare(const tr_node *node, void *params) {
    static const char *const streams[] = {"stdout", "stderr", "log(info)", "log(warning)", "log(error)"};
    const char *stream = tr_attr_string(node, "output_stream");
    printer *self = params;
    *self = (printer){NULL, tr_streq(stream, "stdout"), tr_attr_bytes(node, "end")};
    for (size_t i = 0; i < TR_COUNT(streams); i++)
        if (tr_streq(stream, streams[i])) return NULL;
    if (!tr_starts_with(stream, "file://")) return tr_invalid("there is no output stream '%s'", stream);
    self->path = stream + strlen("file://");
    return NULL;
}

/* In one write, so that the lines of concurrent steps do not mix. */
static bool write_line(const tr_call *call, FILE *stream) {
    const tr_bytes words = tr_string_at(call->in[0], 0), end = ((const printer *)call->params)->end;
    tr_text line = {0};
    tr_text_add(&line, words.data, words.size);
    tr_text_add(&line, end.data, end.size);
    const bool written =
        fwrite(tr_text_string(&line), 1, line.size, stream) == line.size && fflush(stream) == 0;
    tr_text_free(&line);
    return written;
}

static tr_status *append_to_file(tr_call *call) {
    const char *path = ((const printer *)call->params)->path;
    FILE *file = fopen(path, "ae");
    tr_status *status =
        file && write_line(call, file) ? NULL : tr_errno_error(errno, "printing to '%s'", path);
    if (file) fclose(file);
    return status;
}

/* A closed standard stream is no reason to fail a step. */
static tr_status *print_v2_run(tr_call *call) {
    const printer *self = call->params;
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "input"));
    if (self->path) return tr_continue(call, TR_ON_FILES, append_to_file);
    write_line(call, self->to_stdout ? stdout : stderr);
    return NULL;
}

/* The clock is part of the world outside, like files. */
static tr_status *timestamp_run(tr_call *call) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *(double *)call->out[0]->data = (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Assert",
     .inputs = "condition: bool; data: T",
     .attrs = "T: list(type) >= 1; summarize: int = 3",
     .flags = TR_OP_HAS_EFFECTS,
     .run = assert_run},
    {.name = "Print",
     .inputs = "input: T; data: U",
     .outputs = "output: T",
     .attrs = "T: type; U: list(type) >= 0; message: string = ''; first_n: int = -1; summarize: int = 3",
     .flags = TR_OP_STAYS_HOME | TR_OP_HAS_EFFECTS | TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = tr_shape_of_first_input,
     .run = print_run},
    {.name = "PrintV2",
     .inputs = "input: string",
     .attrs = "output_stream: string = 'stderr'; end: string = '\n'",
     .flags = TR_OP_STAYS_HOME | TR_OP_HAS_EFFECTS,
     .params_size = sizeof(printer),
     .prepare = printer_prepare,
     .run = print_v2_run},
    {.name = "Timestamp",
     .outputs = "ts: double",
     .site = TR_ON_FILES,
     .shape = tr_shape_of_scalars,
     .run = timestamp_run},
};
TR_REGISTER_OPS(ops);
