/* Saving and restoring. Each op takes a prefix, names, and (but for Save and Restore) a slice for each name.
 */
#include "proto/checkpoint.h"

#include "graph/ops/files/paths.h"
#include "graph/ops/roles.h"
#include "proto/checkpoint/restore.h"
#include "proto/file.h"

#include <string.h>
#include <unistd.h>

enum {
    PREFIX,
    NAMES,
    SLICES
};

/* A save's `variant`. */
enum {
    CURRENT,
    LEGACY,
    LEGACY_WHOLE /* without slices */
};

static int first_value(const tr_node *node) {
    return node->op->variant == LEGACY_WHOLE ? SLICES : SLICES + 1;
}

/* The older ops restore one tensor, and take scalars. */
static tr_status *check_names(const tr_shapes *shapes, int rank, int count, int end) {
    const tr_shape expected = rank ? TR_SHAPE(count) : TR_SCALAR;
    TR_TRY(tr_expect_rank(shapes->in[PREFIX], 0, "the prefix"));
    for (int i = NAMES; i < end; i++)
        if (!tr_shape_compatible(shapes->in[i], &expected))
            return tr_invalid("the %s must have shape %s, not %s", i == NAMES ? "names" : "slices",
                              tr_shape_text(&expected).text, tr_shape_text(shapes->in[i]).text);
    return NULL;
}

static tr_status *save_shape(tr_shapes *shapes) {
    return check_names(shapes, 1, shapes->input_count - first_value(shapes->node), first_value(shapes->node));
}

static tr_status *save_run(tr_call *call) {
    const int first = first_value(call->node), count = call->input_count - first;
    const char *prefix;
    tr_saved_tensor *tensors;
    TR_TRY(tr_input_path(call, PREFIX, 0, &prefix));
    TR_TRY(tr_scratch(call, count, sizeof *tensors, &tensors));
    for (int i = 0; i < count; i++)
        tensors[i] = (tr_saved_tensor){tr_string_at(call->in[NAMES], i),
                                       first > SLICES ? tr_string_at(call->in[SLICES], i) : (tr_bytes){0},
                                       call->in[first + i]};
    if (call->node->op->variant != CURRENT) return tr_checkpoint_write_legacy(prefix, tensors, count);
    return tr_checkpoint_write(prefix, tensors, count);
}

static tr_status *restore_shape(tr_shapes *shapes) {
    TR_TRY(check_names(shapes, shapes->node->op->variant, shapes->output_count, shapes->input_count));
    const tr_tensor *slices = shapes->input_count > SLICES ? shapes->values[SLICES] : NULL;
    for (int i = 0; slices && i < shapes->output_count && i < slices->count; i++)
        if (tr_string_at(slices, i).size > 0)
            TR_TRY(tr_checkpoint_slice_shape(tr_string_at(slices, i), &shapes->out[i]));
    return NULL;
}

static tr_status *restore_run(tr_call *call) {
    const char *prefix;
    tr_wanted_tensor *wanted;
    const bool spills = tr_attr_bool(call->node, "_spills");
    TR_TRY(tr_input_path(call, PREFIX, 0, &prefix));
    TR_TRY(tr_scratch(call, call->output_count, sizeof *wanted, &wanted));
    for (int i = 0; i < call->output_count; i++) {
        const tr_bytes slice = call->input_count > SLICES ? tr_string_at(call->in[SLICES], i) : (tr_bytes){0};
        wanted[i] = (tr_wanted_tensor){tr_string_at(call->in[NAMES], i), slice, tr_output_type(call, i),
                                       spills && tr_output_type(call, i) == TR_FLOAT};
    }
    tr_checkpoint *checkpoint;
    TR_TRY(tr_checkpoint_open(prefix, &checkpoint));
    tr_status *status = tr_checkpoint_restore(checkpoint, call->team, wanted, call->output_count, call->out);
    tr_checkpoint_close(checkpoint);
    return status;
}

static tr_status *merge_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "checkpoint_prefixes"));
    return tr_expect_rank(shapes->in[1], 0, "destination_prefix");
}

static tr_status *merge_run(tr_call *call) {
    if (call->in[0]->count > INT32_MAX) return tr_invalid("there are too many checkpoints to merge");
    const int count = (int)call->in[0]->count;
    const char *prefix, **parts;
    TR_TRY(tr_input_path(call, 1, 0, &prefix));
    TR_TRY(tr_scratch(call, count, sizeof *parts, &parts));
    for (int i = 0; i < count; i++) TR_TRY(tr_input_path(call, 0, i, &parts[i]));
    TR_TRY(tr_checkpoint_merge(parts, count, tr_attr_bool(call->node, "allow_missing_files"), prefix));
    if (!tr_attr_bool(call->node, "delete_old_dirs")) return NULL;
    /* This fails for a folder that still holds something, such as the merged checkpoint, as it should. */
    for (int i = 0; i < count; i++) rmdir(tr_path_folder(parts[i], tr_call_arena(call)));
    return NULL;
}

#define SAVES(format)                                                                                        \
    .flags = TR_OP_HAS_EFFECTS | TR_OP_TAKES_ANY_RANK, .site = TR_ON_FILES, .shape = save_shape,             \
    .run = save_run, .variant = format

/* A restore's `variant` is the rank of its names. */
static const tr_op ops[] = {
    {.name = "SaveV2",
     .inputs = "prefix: string; tensor_names: string; shape_and_slices: string; tensors: dtypes",
     .attrs = "dtypes: list(type) >= 1",
     SAVES(CURRENT)},
    {.name = "SaveSlices",
     .inputs = "filename: string; tensor_names: string; shapes_and_slices: string; data: T",
     .attrs = "T: list(type) >= 1",
     SAVES(LEGACY)},
    {.name = "Save",
     .inputs = "filename: string; tensor_names: string; data: T",
     .attrs = "T: list(type) >= 1",
     SAVES(LEGACY_WHOLE)},
    {.name = "RestoreV2",
     .inputs = "prefix: string; tensor_names: string; shape_and_slices: string",
     .outputs = "tensors: dtypes",
     .attrs = "dtypes: list(type) >= 1",
     .flags = TR_OP_MAKES_OUTPUTS | TR_OP_TAKES_ANY_RANK,
     .site = TR_ON_FILES,
     .shape = restore_shape,
     .run = restore_run,
     .variant = 1,
     .role = TR_ROLE_RESTORE},
    {.name = "RestoreSlice",
     .inputs = "file_pattern: string; tensor_name: string; shape_and_slice: string",
     .outputs = "tensor: dt",
     .attrs = "dt: type; preferred_shard: int = -1",
     .flags = TR_OP_MAKES_OUTPUTS | TR_OP_TAKES_ANY_RANK,
     .site = TR_ON_FILES,
     .shape = restore_shape,
     .run = restore_run},
    {.name = "Restore",
     .inputs = "file_pattern: string; tensor_name: string",
     .outputs = "tensor: dt",
     .attrs = "dt: type; preferred_shard: int = -1",
     .flags = TR_OP_MAKES_OUTPUTS | TR_OP_TAKES_ANY_RANK,
     .site = TR_ON_FILES,
     .shape = restore_shape,
     .run = restore_run},
    {.name = "MergeV2Checkpoints",
     .inputs = "checkpoint_prefixes: string; destination_prefix: string",
     .attrs = "delete_old_dirs: bool = true; allow_missing_files: bool = false",
     .flags = TR_OP_HAS_EFFECTS | TR_OP_TAKES_ANY_RANK,
     .site = TR_ON_FILES,
     .shape = merge_shape,
     .run = merge_run},
};
TR_REGISTER_OPS(ops);
