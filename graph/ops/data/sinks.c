/* Ops that go through a whole dataset at once. Each makes one of its own, whose first element ends the work.
 */
#include "base/variant.h"
#include "graph/ops/data/group.h"
#include "graph/ops/data/pipeline.h"
#include "graph/ops/data/stages.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/tables/table.h"
#include "proto/input_log.h"
#include "proto/tfrecord.h"

/* ---- A function of each row of some tensors ---- */

static int argument_count(const tr_node *node) {
    return tr_attr_list(node, "Targuments", TR_ATTR_TYPE)->count;
}

static tr_status *rows_shape(tr_shapes *shapes) {
    const tr_attr *declared = tr_attr_list(shapes->node, "output_shapes", TR_ATTR_SHAPE);
    int64_t rows = TR_UNKNOWN_SIZE;
    for (int i = 0; i < argument_count(shapes->node); i++)
        TR_TRY(tr_merge_size(&rows, tr_size_at(shapes->in[i], 0), "the arguments' first sizes"));
    for (int i = 0; i < shapes->output_count; i++)
        TR_TRY(tr_stacked_shape(rows, &declared->shapes[i], &shapes->out[i]));
    return NULL;
}

/* The node declares the shapes of rows, not of its outputs. */
static tr_status *rows_prepare(const tr_node *node, void *params) {
    TR_TRY(tr_prepare_components(node, params));
    ((tr_components *)params)->shapes = NULL;
    return NULL;
}

/* The cardinality is the count of rows. */
static tr_status *rows_define(tr_dataset *self) {
    self->first_setting = self->inputs->count;
    self->captured_count = self->inputs->count - argument_count(self->node);
    return tr_count_rows(self->inputs->items, argument_count(self->node), &self->cardinality);
}

static tr_status *stack_nothing(const tr_dataset *self, tr_tuple **out) {
    tr_tuple *results = tr_tuple_new(self->width);
    tr_status *status = NULL;
    for (int i = 0; i < self->width && !status; i++)
        status = tr_empty_batch(self->types[i], &self->shapes[i], &results->items[i]);
    return tr_tuple_give(status, results, out);
}

static tr_status *rows_next(tr_cursor *cursor, tr_tuple **out) {
    tr_grouper *self = (tr_grouper *)cursor;
    const tr_dataset *dataset = cursor->dataset;
    if (!dataset->cardinality) return stack_nothing(dataset, out);
    while (self->group.count < dataset->cardinality) {
        tr_tuple *row = NULL;
        if (!cursor->job) {
            TR_TRY(
                tr_slice_row(dataset->inputs->items, argument_count(dataset->node), self->group.count, &row));
            cursor->job = tr_call_function(cursor, NULL, row);
        }
        TR_TRY(tr_job_finish(cursor, &cursor->job, &row));
        TR_TRY(tr_tuples_push(&self->group, row));
        TR_TRY(tr_check_element(row, dataset->width, dataset->types, dataset->shapes));
    }
    return tr_give_batch(self, NULL, tr_stack_group, out);
}

/* ---- Writing records. The cursor blocks, so it runs on the file pool. ---- */

enum {
    FILENAME,
    COMPRESSION
};

static tr_status *writer_define(tr_dataset *self) {
    if (self->source->width != 1 || self->source->types[0] != TR_STRING)
        return tr_invalid("the dataset's elements must be strings");
    TR_TRY(tr_check_scalar_setting(self, FILENAME, "filename"));
    self->width = 0;
    self->placement = (tr_placement){.apart = true, .blocks = true};
    return tr_check_scalar_setting(self, COMPRESSION, "compression_type");
}

/* `position` is 1 once the file has been opened. A replay has no writer. */
typedef struct {
    tr_cursor cursor;
    tr_record_writer *writer;
} writer_cursor;

static tr_status *open_writer(writer_cursor *self) {
    const tr_dataset *dataset = self->cursor.dataset;
    tr_compression compression;
    tr_arena arena = {0};
    const char *path = NULL;
    TR_TRY(tr_compression_named(tr_string_at(tr_setting_tensor(dataset, COMPRESSION), 0), &compression));
    tr_status *status = tr_path_from(tr_string_at(tr_setting_tensor(dataset, FILENAME), 0), &arena, &path);
    if (!status) status = tr_record_writer_open(path, compression, &self->writer);
    tr_arena_free(&arena);
    return status;
}

static tr_status *writer_next(tr_cursor *cursor, tr_tuple **out) {
    writer_cursor *self = (writer_cursor *)cursor;
    if (!cursor->position) TR_TRY(tr_is_replay() ? tr_recall_outcome() : tr_note_outcome(open_writer(self)));
    cursor->position = 1;
    for (;;) {
        tr_tuple *element = NULL;
        tr_status *status = tr_next(cursor->input, &element);
        if (status == TR_END) break;
        if (!status) status = tr_expect_rank(&element->items[0]->shape, 0, "a record");
        if (!status && self->writer) tr_record_write(self->writer, tr_string_at(element->items[0], 0));
        tr_tuple_free(element);
        TR_TRY(status);
    }
    cursor->position = 0;
    TR_TRY(tr_is_replay() ? tr_recall_outcome() : tr_note_outcome(tr_record_writer_commit(&self->writer)));
    *out = tr_tuple_new(0);
    return NULL;
}

static void writer_close(tr_cursor *cursor) {
    tr_record_writer_abandon(((writer_cursor *)cursor)->writer);
}

/* ---- Filling a table. The keys and values wait in the dataset's state, which no other cursor has. ---- */

static const tr_dataset *entries_of(const tr_dataset *self) {
    return (const tr_dataset *)tr_object_at(self->inputs->items[1], 0);
}

static tr_status *filler_define(tr_dataset *self) {
    const tr_dataset *entries = NULL;
    TR_TRY(tr_dataset_in(self->inputs->items[1], &entries));
    if (entries->width != 2) return tr_invalid("the dataset's elements must be a key and a value");
    self->width = entries->width;
    self->types = entries->types;
    self->state = tr_object_new(&tr_optional_class);
    return NULL;
}

static void filler_open(tr_cursor *self) {
    tr_reopen_input(self, entries_of(self->dataset));
}

static tr_status *filler_next(tr_cursor *cursor, tr_tuple **out) {
    tr_grouper *self = (tr_grouper *)cursor;
    TR_TRY(tr_fill_group(self, INT64_MAX));
    return self->group.count ? tr_give_batch(self, NULL, tr_stack_group, out) : TR_END;
}

static tr_slots *entries_in(const tr_call *call) {
    return &((tr_optional *)((const tr_pipeline *)call->carry)->dataset->state)->slots;
}

static tr_status *fill_table(tr_call *call) {
    tr_tensor *const *entries = entries_in(call)->items;
    tr_lookup_table *table = NULL;
    TR_TRY(tr_input_fixed_table(call, &table));
    TR_TRY(tr_check_element_type(table->key_type, entries[0]->dtype));
    TR_TRY(tr_check_element_type(table->value_type, entries[1]->dtype));
    for (int i = 0; i < 2; i++) TR_TRY(tr_expect_rank(&entries[i]->shape, 1, "a batch of keys or values"));
    return tr_lookup_import(table, entries[0], entries[1]);
}

static tr_status *collect_entries(tr_call *call) {
    tr_tuple *entries = NULL;
    tr_status *status = tr_next(((tr_pipeline *)call->carry)->root, &entries);
    if (status == TR_LATER) return tr_continue(call, TR_ON_ITERATOR, collect_entries);
    if (status == TR_END) return tr_error(TR_OUT_OF_RANGE, "the dataset has no element");
    for (int i = 0; i < 2 && !status; i++) status = tr_slots_push(entries_in(call), entries->items[i]);
    tr_tuple_free(entries);
    return status ? status : tr_continue(call, TR_ON_DEVICE, fill_table);
}

static tr_status *fill_run(tr_call *call) {
    TR_TRY(tr_run_first_element(call));
    return tr_continue(call, TR_ON_ITERATOR, collect_entries);
}

static const tr_dataset_kind rows = {.function = "f",
                                     .define = rows_define,
                                     .cursor_size = sizeof(tr_grouper),
                                     .next = rows_next,
                                     .close = tr_grouper_close};
static const tr_dataset_kind writer = {.has_source = true,
                                       .define = writer_define,
                                       .cursor_size = sizeof(writer_cursor),
                                       .next = writer_next,
                                       .close = writer_close};
static const tr_dataset_kind filler = {.define = filler_define,
                                       .cursor_size = sizeof(tr_grouper),
                                       .open = filler_open,
                                       .next = filler_next,
                                       .close = tr_grouper_close};

static const tr_op ops[] = {
    {.name = "MapDefun",
     .inputs = "arguments: Targuments; captured_inputs: Tcaptured",
     .outputs = "output: output_types",
     .attrs = "Targuments: list(type) >= 1; Tcaptured: list(type) >= 0 = []; " TR_ELEMENT_ATTRS
              "; f: func; max_intra_op_parallelism: int = 1",
     .flags = TR_OP_HAS_EFFECTS | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(tr_components),
     .prepare = rows_prepare,
     .shape = rows_shape,
     .run = tr_run_first_element,
     .detail = &rows},
    {.name = "DatasetToTFRecord",
     .inputs = "input_dataset: variant; filename: string; compression_type: string",
     .flags = TR_OP_HAS_EFFECTS,
     TR_DECLARES_COMPONENTS,
     .run = tr_run_first_element,
     .detail = &writer},
    {.name = "InitializeTableFromDataset",
     .inputs = "table_handle: resource; dataset: variant",
     .flags = TR_OP_HAS_EFFECTS,
     .run = fill_run,
     .detail = &filler},
};
TR_REGISTER_OPS(ops);
