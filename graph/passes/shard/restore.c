/* Streaming a checkpoint to the workers, so that the session's process holds little of it at a time. */
#include "base/tuning.h"
#include "graph/ops/roles.h"
#include "graph/passes/shard/spread.h"
#include "graph/passes/variables.h"

enum {
    PREFIX,
    NAMES,
    SLICES,
    BATCHES_AT_ONCE = 2, /* one is read while the other travels */
};

/* The output of a restore that an assignment takes, if the restore names its tensors by constants. */
static tr_port restored_by(const tr_node *assign) {
    if (tr_role_of(assign) != TR_ROLE_ASSIGN || assign->frame) return (tr_port){0};
    tr_port port = assign->inputs[1];
    while (tr_role_of(port.node) == TR_ROLE_IDENTITY) port = port.node->inputs[0];
    if (tr_role_of(port.node) != TR_ROLE_RESTORE) return (tr_port){0};
    for (int i = NAMES; i <= SLICES; i++) {
        const tr_tensor *texts = tr_const_value(port.node->inputs[i].node);
        if (!texts || texts->count != port.node->output_count) return (tr_port){0};
    }
    return port;
}

/* ---- In batches of tensors ---- */

typedef struct {
    tr_node *assign; /* or NULL */
    int64_t bytes;
} restored;

static tr_port add_texts(tr_draft *draft, const tr_node *restore, int input, int first, int count) {
    tr_tensor *texts = NULL;
    const tr_tensor *all = tr_const_value(restore->inputs[input].node);
    draft->failure = tr_status_first(draft->failure, tr_tensor_view(all, first, &TR_SHAPE(count), &texts));
    return tr_out(tr_add_const(draft, restore, texts ? texts : tr_tensor_retain(all)), 0);
}

static tr_node *add_batch(tr_draft *draft, tr_node *restore, int first, int count) {
    const tr_port inputs[] = {restore->inputs[PREFIX], add_texts(draft, restore, NAMES, first, count),
                              add_texts(draft, restore, SLICES, first, count)};
    const tr_attr types =
        tr_make_list_attr(&draft->graph->arena, "dtypes", TR_ATTR_TYPE, restore->output_types + first, count);
    tr_node *batch =
        tr_add_simple(draft, restore, NULL, restore->op_name, inputs, TR_COUNT(inputs), &types, 1);
    tr_add_controls(draft, batch, restore->controls, restore->control_count);
    for (int i = 0; i < count; i++) tr_redirect(draft, tr_out(restore, first + i), tr_out(batch, i));
    return batch;
}

static void part_restore(tr_draft *draft, tr_node *restore, const restored *outputs) {
    TR_VEC(int) firsts = {0};
    int64_t bytes = 0;
    for (int i = 0; i < restore->output_count; i++) {
        bytes += outputs[i].bytes;
        if (i && bytes <= TR_RESTORED_BYTES_AT_ONCE) continue;
        tr_vec_push(&firsts, i);
        bytes = outputs[i].bytes;
    }
    tr_vec_push(&firsts, restore->output_count);
    tr_nodes batches = {0};
    for (int at = 0; firsts.count > 2 && at + 1 < firsts.count; at++) {
        tr_node *batch = add_batch(draft, restore, firsts.items[at], firsts.items[at + 1] - firsts.items[at]);
        tr_vec_push(&batches, batch);
        if (at < BATCHES_AT_ONCE) continue;
        for (int i = firsts.items[at - BATCHES_AT_ONCE]; i < firsts.items[at - BATCHES_AT_ONCE + 1]; i++)
            if (outputs[i].assign) tr_add_control(draft, batch, outputs[i].assign);
    }
    if (batches.count)
        tr_redirect_control(draft, restore, tr_add_no_op(draft, restore, NULL, batches.items, batches.count));
    tr_vec_free(&batches);
    tr_vec_free(&firsts);
}

/* One that waits for anything else may be waiting for the whole restore, which must then not wait for it. */
static bool waits_only_for_value(const tr_node *assign) {
    for (const tr_node *node = assign->inputs[1].node; tr_role_of(node) == TR_ROLE_IDENTITY;
         node = node->inputs[0].node)
        if (node->control_count) return false;
    return !assign->control_count;
}

tr_status *tr_stream_restores(tr_draft *draft) {
    const int count = draft->graph->nodes.count;
    restored **outputs = tr_arena_array(&draft->scratch, (size_t)count, sizeof(restored *)); /* by restore */
    tr_node **makers = tr_find_handle_makers(draft->graph);
    for (int id = 0; id < count; id++) {
        tr_node *assign = tr_walk_to(&draft->graph->nodes, id);
        const tr_port port = restored_by(assign);
        const tr_node *variable = port.node ? makers[assign->inputs[0].node->id] : NULL;
        if (!variable) continue;
        restored **all = &outputs[port.node->id];
        if (!*all) *all = tr_arena_array(&draft->scratch, (size_t)port.node->output_count, sizeof **all);
        const int64_t elements =
            tr_min(tr_shape_count(tr_attr_shape(variable, "shape")), TR_MAX_TENSOR_BYTES);
        (*all)[port.index] = (restored){waits_only_for_value(assign) ? assign : NULL,
                                        tr_max(elements, 0) * (int64_t)tr_dtype_size(tr_port_type(port))};
    }
    free(makers);
    for (int id = 0; id < count; id++)
        if (outputs[id]) part_restore(draft, draft->graph->nodes.items[id], outputs[id]);
    return tr_tidy_if_redirected(draft);
}

/* ---- One large tensor, in stretches of rows ---- */

/* Gives the worker's variable its shape. Memory that is never touched costs nothing until the rows come. */
static void assign_empty(const tr_spread *self, tr_node *writer, const tr_shape *shape, tr_cut cut,
                         int worker) {
    tr_shape piece = *shape;
    piece.dims[piece.rank + cut.axis] = cut.bounds[worker + 1] - cut.bounds[worker];
    const tr_port sizes = tr_add_integers(self->draft, writer, TR_INT32, &TR_SHAPE(piece.rank), piece.dims);
    const tr_attr dtype = tr_make_type_attr(&self->draft->graph->arena, "dtype", writer->input_types[1]);
    writer->inputs[1] = tr_out(tr_add_simple(self->draft, writer, "room", "Empty", &sizes, 1, &dtype, 1), 0);
}

static tr_node *write_rows(tr_draft *draft, tr_node *before, tr_port rows, int64_t begin, int64_t end) {
    const tr_port inputs[] = {before->inputs[0],
                              tr_add_integers(draft, before, TR_INT64, &TR_SHAPE(1), &begin),
                              tr_add_integers(draft, before, TR_INT64, &TR_SHAPE(1), &end),
                              tr_add_integers(draft, before, TR_INT64, &TR_SHAPE(1), &(int64_t){1}), rows};
    tr_node *writer =
        tr_add_simple(draft, before, NULL, "ResourceStridedSliceAssign", inputs, TR_COUNT(inputs), NULL, 0);
    tr_add_control(draft, writer, before);
    return writer;
}

/* The checksum runs on from one stretch to the next, and the last compares it. */
static tr_node *read_rows(tr_draft *draft, const tr_node *restore, const tr_shape *shape, tr_port checksum,
                          int64_t begin, int64_t end) {
    tr_arena *arena = &draft->graph->arena;
    const tr_port inputs[] = {restore->inputs[PREFIX], restore->inputs[NAMES], checksum};
    const tr_attr attrs[] = {tr_make_type_attr(arena, "dtype", restore->output_types[0]),
                             tr_make_attr(arena, "shape", TR_ATTR_SHAPE, shape),
                             tr_make_int_attr(arena, "begin", begin), tr_make_int_attr(arena, "end", end)};
    tr_node *reader = tr_add_simple(draft, restore, NULL, "_RestoreRows", inputs, 3, attrs, TR_COUNT(attrs));
    tr_add_controls(draft, reader, restore->controls, restore->control_count);
    return reader;
}

void tr_restore_by_rows(const tr_spread *self, const tr_node *assign, tr_node **writers) {
    tr_draft *draft = self->draft;
    tr_node *restore = restored_by(assign).node;
    const tr_cut cut = self->nodes[assign->inputs[0].node->id].cut;
    const tr_shape *shape = tr_spread_shape(self, assign->inputs[0]);
    if (!restore || restore->output_count != 1 || !cut.axis || !waits_only_for_value(assign) ||
        tr_string_at(tr_const_value(restore->inputs[SLICES].node), 0).size)
        return;
    const int64_t row_bytes =
        tr_shape_product(shape, 1, shape->rank) * (int64_t)tr_dtype_size(restore->output_types[0]);
    if (row_bytes * shape->dims[0] <= TR_RESTORED_BYTES_AT_ONCE || shape->dims[0] > INT32_MAX) return;
    for (int worker = 0; worker < self->workers; worker++)
        assign_empty(self, writers[worker], shape, cut, worker);
    const bool is_cut_by_rows = cut.axis == -shape->rank;
    const int64_t most_rows = tr_max(TR_RESTORED_BYTES_AT_ONCE / row_bytes, 1);
    tr_port checksum = tr_add_integers(draft, restore, TR_UINT32, &TR_SCALAR, &(int64_t){0});
    tr_node *written[BATCHES_AT_ONCE] = {0};
    for (int64_t begin = 0, end, turn = 0, owner = 0; begin < shape->dims[0]; begin = end, turn++) {
        while (is_cut_by_rows && begin >= cut.bounds[owner + 1]) owner++;
        end = tr_min(begin + most_rows, is_cut_by_rows ? cut.bounds[owner + 1] : shape->dims[0]);
        tr_node *reader = read_rows(draft, restore, shape, checksum, begin, end);
        checksum = tr_out(reader, 1);
        if (turn >= BATCHES_AT_ONCE) tr_add_control(draft, reader, written[turn % BATCHES_AT_ONCE]);
        const int64_t offset = is_cut_by_rows ? cut.bounds[owner] : 0;
        for (int worker = 0; worker < self->workers; worker++) {
            if (is_cut_by_rows && worker != owner) continue;
            const tr_port rows = is_cut_by_rows
                                     ? tr_out(reader, 0)
                                     : tr_add_cut(self, reader, tr_out(reader, 0), cut, worker, false);
            writers[worker] = write_rows(draft, writers[worker], rows, begin - offset, end - offset);
        }
        written[turn % BATCHES_AT_ONCE] = tr_add_no_op(draft, restore, "written", writers, self->workers);
    }
    tr_redirect_control(draft, restore, checksum.node); /* or all of it would be read once more */
}
