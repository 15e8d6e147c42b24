/* Reading, writing and finding whole files. */
#include "graph/ops/files/paths.h"
#include "proto/file.h"

static tr_status *scalars_shape(tr_shapes *shapes) {
    for (int i = 0; i < shapes->input_count; i++) TR_TRY(tr_expect_rank(shapes->in[i], 0, "each input"));
    return tr_shape_of_scalars(shapes);
}

static tr_status *read_file_run(tr_call *call) {
    const char *path;
    tr_text contents;
    TR_TRY(tr_input_path(call, 0, 0, &path));
    TR_TRY(tr_read_file(path, TR_MAX_PROTO_BYTES, &contents));
    char *copy = tr_string_make(call->out[0]->data, contents.size);
    if (copy) memcpy(copy, contents.data, contents.size);
    tr_text_free(&contents);
    return copy ? NULL : tr_error(TR_RESOURCE_EXHAUSTED, "no memory for the contents of '%s'", path);
}

static tr_status *write_file_run(tr_call *call) {
    const char *path;
    TR_TRY(tr_input_path(call, 0, 0, &path));
    TR_TRY(tr_make_parent_folders(path));
    return tr_write_file(path, tr_string_at(call->in[1], 0));
}

static tr_status *matching_files_shape(tr_shapes *shapes) {
    shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return tr_expect_rank_at_most(shapes->in[0], 1, "pattern");
}

static int compare_strings(const void *a, const void *b) {
    return tr_bytes_compare(tr_string_bytes(a), tr_string_bytes(b));
}

static tr_status *matching_files_run(tr_call *call) {
    tr_paths *matches;
    int64_t count = 0;
    TR_TRY(tr_scratch(call, call->in[0]->count, sizeof *matches, &matches));
    for (int64_t i = 0; i < call->in[0]->count; i++) {
        const char *pattern;
        TR_TRY(tr_input_path(call, 0, i, &pattern));
        TR_TRY(tr_match_paths(pattern, tr_call_arena(call), &matches[i]));
        count += matches[i].count;
    }
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(count)));
    tr_string *next = call->out[0]->data;
    for (int64_t i = 0; i < call->in[0]->count; i++)
        for (int k = 0; k < matches[i].count; k++) tr_string_set(next++, tr_bytes_of(matches[i].items[k]));
    qsort(call->out[0]->data, (size_t)count, sizeof *next, compare_strings);
    return NULL;
}

/* With a shard's number, its name; without, a pattern for them all. */
static tr_status *sharded_name_run(tr_call *call) {
    const tr_bytes base = tr_string_at(call->in[0], 0);
    tr_text name = {0};
    tr_text_add(&name, base.data, base.size);
    if (call->input_count == 3)
        tr_text_printf(&name, "-%05" PRId64, tr_int_at(call->in[1], 0));
    else
        tr_text_printf(&name, "-?????");
    tr_text_printf(&name, "-of-%05" PRId64, tr_int_at(call->in[call->input_count - 1], 0));
    tr_string_set(call->out[0]->data, tr_text_bytes(&name));
    tr_text_free(&name);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "ReadFile",
     .inputs = "filename: string",
     .outputs = "contents: string",
     .flags = TR_OP_TAKES_ANY_RANK,
     .site = TR_ON_FILES,
     .shape = scalars_shape,
     .run = read_file_run},
    {.name = "WriteFile",
     .inputs = "filename: string; contents: string",
     .flags = TR_OP_HAS_EFFECTS | TR_OP_TAKES_ANY_RANK,
     .site = TR_ON_FILES,
     .shape = scalars_shape,
     .run = write_file_run},
    {.name = "MatchingFiles",
     .inputs = "pattern: string",
     .outputs = "filenames: string",
     .flags = TR_OP_MAKES_OUTPUTS | TR_OP_TAKES_ANY_RANK,
     .site = TR_ON_FILES,
     .shape = matching_files_shape,
     .run = matching_files_run},
    {.name = "ShardedFilename",
     .inputs = "basename: string; shard: int32; num_shards: int32",
     .outputs = "filename: string",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = scalars_shape,
     .run = sharded_name_run},
    {.name = "ShardedFilespec",
     .inputs = "basename: string; num_shards: int32",
     .outputs = "filename: string",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = scalars_shape,
     .run = sharded_name_run},
};
TR_REGISTER_OPS(ops);
