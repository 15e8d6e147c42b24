/* Readers take the names of files from a queue, and give their records. A reader is what a mutex guards, so
 * the call that has it may take it to the file pool. The call holds it as its `place`. */
#include "base/slots.h"
#include "graph/ops/prepared_handle.h"
#include "graph/ops/queues/mutex.h"
#include "graph/ops/queues/queue.h"
#include "graph/ops/strings/elements.h"
#include "proto/tfrecord.h"

/* A maker's `variant`. */
typedef enum {
    IDENTITY, /* the name is the record */
    WHOLE_FILE,
    LINES,
    RECORDS,
    FIXED_LENGTH
} format;

typedef struct {
    tr_object object;
    format format;
    tr_compression compression;
    int64_t header, record_bytes, footer_bytes, hop_bytes; /* the header in lines or bytes */

    tr_tensor *name; /* of the file in hand, or NULL */
    tr_stream *stream;
    int64_t position; /* of the next record, as its key tells it */
    int64_t records, files;
    tr_slots found; /* for the call that has the reader: a key, its value and so on */
} reader;

static void drop_file(reader *self) {
    tr_tensors_release(&self->name, 1);
    tr_stream_close(self->stream);
    self->stream = NULL;
}

static void clear_reader(tr_object *object) {
    drop_file((reader *)object);
    tr_slots_free(&((reader *)object)->found);
}

static const tr_class reader_class = {"reader", sizeof(reader), clear_reader};

static tr_status *configure(const tr_node *node, reader *self) {
    self->format = (format)node->op->variant;
    self->header = tr_attr_int(node, self->format == LINES ? "skip_header_lines" : "header_bytes");
    self->record_bytes = tr_attr_int(node, "record_bytes");
    self->footer_bytes = tr_attr_int(node, "footer_bytes");
    self->hop_bytes = tr_attr_int(node, "hop_bytes");
    if (self->header < 0 || self->footer_bytes < 0 || self->hop_bytes < 0 ||
        self->record_bytes < (self->format == FIXED_LENGTH) ||
        self->record_bytes > TR_MAX_PROTO_BYTES - self->footer_bytes)
        return tr_invalid("one of its counts of lines or bytes is out of range");
    return tr_compression_named(
        tr_attr_bytes(node, self->format == RECORDS ? "compression_type" : "encoding"), &self->compression);
}

static tr_status *make_prepare(const tr_node *node, void *params) {
    *(tr_tensor **)params = tr_handle_for_node(node, false);
    return node->placed ? configure(node, &(reader){0}) : NULL;
}

static tr_status *make_run(tr_call *call) {
    tr_mutex *mutex = NULL;
    call->out[0] = tr_tensor_retain(tr_prepared_handle(call));
    TR_TRY(tr_resource_find_or_add(call, call->out[0], &tr_mutex_class, &mutex, NULL));
    if (mutex->guarded) return NULL;
    mutex->guarded = tr_object_new(&reader_class);
    return configure(call->node, (reader *)mutex->guarded);
}

/* ---- On the file pool. Each format gives a record with NULL data at the file's end. ---- */

static tr_status *open_file(reader *self) {
    tr_arena arena = {0};
    const char *path = NULL;
    tr_status *status = tr_path_from(tr_string_at(self->name, 0), &arena, &path);
    if (!status) status = tr_stream_open(path, self->compression, &self->stream);
    tr_arena_free(&arena);
    TR_TRY(status);
    self->position = 0;
    if (self->format == FIXED_LENGTH) return tr_stream_pass_over(self->stream, self->header);
    for (tr_bytes line = tr_bytes_of(""); line.data && self->position < self->header; self->position++)
        TR_TRY(tr_stream_line(self->stream, &line));
    return NULL;
}

static tr_status *next_fixed(reader *self, tr_bytes *out) {
    const size_t size = (size_t)self->record_bytes, least = size + (size_t)self->footer_bytes;
    if (self->position)
        TR_TRY(tr_stream_pass_over(self->stream, self->hop_bytes ? self->hop_bytes : self->record_bytes));
    TR_TRY(tr_stream_peek(self->stream, least, out));
    *out = out->size < least ? (tr_bytes){0} : (tr_bytes){out->data, size};
    return NULL;
}

/* *number goes after the name in the record's key, unless it is negative. */
static tr_status *next_record(reader *self, tr_bytes *out, int64_t *number) {
    *number = -1;
    *out = tr_string_at(self->name, 0);
    if (self->format == IDENTITY) return NULL;
    if (!self->stream) TR_TRY(open_file(self));
    if (self->format == WHOLE_FILE) return tr_stream_peek(self->stream, TR_MAX_PROTO_BYTES, out);
    *number = self->format == RECORDS ? (int64_t)tr_stream_offset(self->stream)
                                      : self->position + (self->format == LINES);
    TR_TRY(self->format == RECORDS ? tr_record_read(self->stream, out)
           : self->format == LINES ? tr_stream_line(self->stream, out)
                                   : next_fixed(self, out));
    self->position++;
    return NULL;
}

static tr_status *keep_string(reader *self, tr_bytes text, const char *suffix) {
    tr_tensor *kept = tr_scalar_string(tr_bytes_of(""));
    tr_status *status = tr_string_join(kept->data, (tr_bytes[]){text, tr_bytes_of(suffix)}, 2, (tr_bytes){0});
    if (!status) status = tr_slots_push(&self->found, kept);
    tr_tensor_release(kept);
    return status;
}

static tr_status *read_one(reader *self) {
    tr_bytes record;
    int64_t number = -1;
    TR_TRY(next_record(self, &record, &number));
    if (record.data) {
        char suffix[24] = "";
        if (number >= 0) snprintf(suffix, sizeof suffix, ":%" PRId64, number);
        TR_TRY(keep_string(self, tr_string_at(self->name, 0), suffix));
        TR_TRY(keep_string(self, record, ""));
        self->records++;
    }
    if (!record.data || number < 0) {
        drop_file(self);
        self->files++;
    }
    return NULL;
}

static reader *reader_of(const tr_call *call) {
    return (reader *)((const tr_handle *)tr_object_at(call->place, 0))->owned;
}

static tr_stage_fn find_work, give_records;

/* It stops at the end of a file if it has any record. A failure ends the file. */
static tr_status *read_records(tr_call *call) {
    reader *self = reader_of(call);
    const int64_t wanted = call->input_count > 2 ? tr_int_at(call->in[2], 0) : 1;
    if (call->out[0]) {
        self->name = call->out[0];
        call->out[0] = NULL;
    }
    tr_status *status = self->name->count == 1 ? NULL : tr_invalid("a file's name must be one string");
    while (!status && self->name && self->found.count / 2 < wanted) status = read_one(self);
    if (!status) return tr_continue(call, TR_ON_DEVICE, self->found.count ? give_records : find_work);
    drop_file(self);
    self->files++;
    return status;
}

/* ---- On the device ---- */

/* A stage with a `carry` sees to the input log itself, as streams do. */
static tr_status *find_work(tr_call *call) {
    tr_object_release(call->carry);
    call->carry = NULL;
    TR_TRY(tr_continue(call, TR_ON_FILES, read_records));
    if (reader_of(call)->name) {
        call->carry = tr_object_retain(tr_object_at(call->in[0], 0));
        return NULL;
    }
    tr_queue *queue = NULL;
    TR_TRY(tr_resource_get(call, call->in[1], &tr_queue_class, &queue));
    if (queue->spec.components != 1 || queue->spec.types[0] != TR_STRING)
        return tr_invalid("queue '%s' must have one component, of strings", queue->name);
    return tr_queue_submit(queue, call, TR_DEQUEUE, 1);
}

static tr_status *give_records(tr_call *call) {
    tr_slots *found = &reader_of(call)->found;
    for (int part = 0; part < 2; part++) {
        TR_TRY(tr_make_output(call, part, call->input_count > 2 ? &TR_SHAPE(found->count / 2) : &TR_SCALAR));
        for (int64_t i = 0; i < call->out[part]->count; i++)
            TR_TRY(tr_string_assign(tr_tensor_at(call->out[part], i),
                                    tr_string_at(found->items[2 * i + part], 0)));
    }
    tr_slots_free(found);
    tr_handle *held = (tr_handle *)tr_object_at(call->place, 0); /* which is this call's alone */
    tr_object_release(held->owned);
    held->owned = NULL;
    tr_mutex *mutex = NULL;
    TR_TRY(tr_resource_find(call, call->in[0], &tr_mutex_class, &mutex));
    if (mutex) tr_line_serve(&mutex->line);
    return NULL;
}

static reader *guarded_by(void *mutex) {
    return (reader *)((tr_mutex *)mutex)->guarded;
}

static tr_status *take_reader(void *mutex, tr_call *call) {
    reader *self = guarded_by(mutex);
    tr_slots_free(&self->found);
    call->place = tr_hold(call, tr_handle_owning(((const tr_handle *)tr_object_at(call->in[0], 0))->device,
                                                 tr_object_retain(self)));
    const bool wants_none = call->input_count > 2 && tr_int_at(call->in[2], 0) <= 0;
    return tr_continue(call, TR_ON_DEVICE, wants_none ? give_records : find_work);
}

static tr_status *count_records(void *mutex, tr_call *call) {
    call->out[0] = tr_scalar_int(TR_INT64, guarded_by(mutex)->records);
    return NULL;
}

static tr_status *count_files(void *mutex, tr_call *call) {
    call->out[0] = tr_scalar_int(TR_INT64, guarded_by(mutex)->files);
    return NULL;
}

static tr_status *reset(void *mutex, tr_call *call) {
    (void)call;
    reader *self = guarded_by(mutex);
    drop_file(self);
    self->records = self->files = 0;
    return NULL;
}

/* The op's `detail` is its errand. */
static tr_status *await_reader(tr_call *call) {
    tr_mutex *mutex = NULL;
    TR_TRY(tr_resource_get(call, call->in[0], &tr_mutex_class, &mutex));
    if (!tr_object_as(mutex->guarded, &reader_class))
        return tr_invalid("the resource is a mutex, not a reader");
    return tr_line_join(&mutex->line, call, call->node->op->detail);
}

static tr_status *use_run(tr_call *call) {
    if (call->input_count > 2) TR_TRY(tr_expect_rank(&call->in[2]->shape, 0, "num_records"));
    return tr_go_to_lock(call, await_reader);
}

static tr_status *batch_shape(tr_shapes *shapes) {
    shapes->out[0] = shapes->out[1] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return NULL;
}

#define HANDLE "reader_handle: resource"
#define MAKES(attrs, kind)                                                                                   \
    NULL, HANDLE, attrs "container: string = ''; shared_name: string = ''", TR_OP_CHECKS_ITSELF,             \
        TR_ON_DEVICE, TR_PREPARES_HANDLE(make_prepare), .shape = tr_shape_of_scalars, .run = make_run,       \
                                                        .variant = kind
#define USES(rule, perform)                                                                                  \
    NULL, TR_OP_HAS_EFFECTS | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .shape = rule, .run = use_run,     \
                                                                          .detail = &(const tr_errand) {     \
        tr_mutex_is_free, perform, "another use of its reader", true                                         \
    }

static const tr_op ops[] = {
    {"IdentityReaderV2", MAKES("", IDENTITY)},
    {"WholeFileReaderV2", MAKES("", WHOLE_FILE)},
    {"TextLineReaderV2", MAKES("skip_header_lines: int = 0; ", LINES)},
    {"TFRecordReaderV2", MAKES("compression_type: string = ''; ", RECORDS)},
    {"FixedLengthRecordReaderV2", MAKES("header_bytes: int = 0; record_bytes: int; footer_bytes: int = 0; "
                                        "hop_bytes: int = 0; encoding: string = ''; ",
                                        FIXED_LENGTH)},
    {"ReaderReadV2", HANDLE "; queue_handle: resource", "key: string; value: string",
     USES(tr_shape_of_scalars, take_reader)},
    {"ReaderReadUpToV2", HANDLE "; queue_handle: resource; num_records: int64",
     "keys: string; values: string", USES(batch_shape, take_reader)},
    {"ReaderNumRecordsProducedV2", HANDLE, "records_produced: int64",
     USES(tr_shape_of_scalars, count_records)},
    {"ReaderNumWorkUnitsCompletedV2", HANDLE, "units_completed: int64",
     USES(tr_shape_of_scalars, count_files)},
    {"ReaderResetV2", HANDLE, NULL, USES(NULL, reset)},
};
TR_REGISTER_OPS(ops);
