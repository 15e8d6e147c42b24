/* Warm starts: where a new vocabulary's words were in an old one, and a saved matrix in that new order. */
#include "base/headroom.h"
#include "base/table.h"
#include "graph/ops/files/paths.h"
#include "proto/checkpoint.h"
#include "proto/file.h"

/* ---- Vocabularies ---- */

static tr_status *vocabulary_shape(tr_shapes *shapes) {
    for (int i = 0; i < 2; i++) TR_TRY(tr_expect_rank(shapes->in[i], 0, "a file's name"));
    shapes->out[0] = TR_SHAPE(tr_attr_int(shapes->node, "num_new_vocab"));
    shapes->out[1] = TR_SCALAR;
    return NULL;
}

/* It lasts as long as the call. */
static tr_status *read_vocabulary(tr_call *call, int input, tr_bytes *out) {
    const char *path = NULL;
    TR_TRY(tr_input_path(call, input, 0, &path));
    return tr_read_file_into(path, TR_MAX_PROTO_BYTES, tr_call_arena(call), out);
}

static tr_status *take_word(tr_bytes *rest, int64_t line, const char *file, tr_bytes *out) {
    if (!rest->size) return tr_invalid("the %s vocabulary has only %" PRId64 " words", file, line);
    const char *end = memchr(rest->data, '\n', rest->size);
    *out = (tr_bytes){rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = (tr_bytes){rest->data + out->size + (end != NULL), rest->size - out->size - (end != NULL)};
    if (out->size && out->data[out->size - 1] == '\r') out->size--;
    return out->size ? NULL : tr_invalid("line %" PRId64 " of the %s vocabulary is empty", line + 1, file);
}

/* Of the first `most` words, or all if that is -1. */
static tr_status *index_words(tr_bytes text, int64_t most, tr_arena *arena, tr_table *lines) {
    while (most < 0 ? text.size > 0 : lines->count < most) {
        int64_t *line = tr_arena_copy(arena, &(int64_t){lines->count}, sizeof *line);
        tr_bytes word;
        TR_TRY(tr_need_memory(0, "a vocabulary"));
        TR_TRY(take_word(&text, *line, "old", &word));
        if (tr_table_put(lines, word, line))
            return tr_error(TR_FAILED_PRECONDITION, "line %" PRId64 " of the old vocabulary repeats a word",
                            *line + 1);
    }
    return NULL;
}

static tr_status *find_words(tr_call *call, tr_bytes text, const tr_table *old_lines) {
    const int64_t offset = tr_attr_int(call->node, "new_vocab_offset");
    int64_t *remapping = call->out[0]->data;
    int32_t *present = call->out[1]->data;
    *present = 0;
    for (int64_t line = 0; line - offset < call->out[0]->count; line++) {
        tr_bytes word;
        TR_TRY(take_word(&text, line, "new", &word));
        if (line < offset) continue;
        const int64_t *old = tr_table_get(old_lines, word);
        remapping[line - offset] = old ? *old : -1;
        *present += old != NULL;
    }
    return NULL;
}

static tr_status *vocabulary_run(tr_call *call) {
    tr_bytes fresh, old;
    TR_TRY(read_vocabulary(call, 0, &fresh));
    TR_TRY(read_vocabulary(call, 1, &old));
    tr_table lines = {0};
    tr_status *status =
        index_words(old, tr_attr_int(call->node, "old_vocab_size"), tr_call_arena(call), &lines);
    if (!status) status = find_words(call, fresh, &lines);
    tr_table_free(&lines);
    return status;
}

/* ---- Matrices ---- */

enum {
    PREFIX,
    NAME,
    ROWS,
    COLUMNS, /* empty if they stay as they are */
    FILLERS
};

static tr_status *matrix_shape(tr_shapes *shapes) {
    int64_t rows = tr_attr_int(shapes->node, "num_rows"), columns = tr_attr_int(shapes->node, "num_cols");
    shapes->out[0] = TR_SHAPE(rows, columns);
    for (int i = PREFIX; i <= COLUMNS; i++)
        TR_TRY(tr_expect_rank(shapes->in[i], i >= ROWS, i >= ROWS ? "a remapping" : "a path or a name"));
    TR_TRY(tr_merge_size(&rows, tr_size_at(shapes->in[ROWS], 0), "num_rows and the length of row_remapping"));
    if (tr_size_at(shapes->in[COLUMNS], 0) == 0) return NULL;
    return tr_merge_size(&columns, tr_size_at(shapes->in[COLUMNS], 0),
                         "num_cols and the length of col_remapping");
}

static tr_status *read_matrix(tr_call *call, tr_tensor **out) {
    const char *prefix = NULL;
    tr_checkpoint *checkpoint = NULL;
    TR_TRY(tr_input_path(call, PREFIX, 0, &prefix));
    TR_TRY(tr_checkpoint_open(prefix, &checkpoint));
    tr_status *status =
        tr_checkpoint_read(checkpoint, tr_string_at(call->in[NAME], 0), (tr_bytes){0}, TR_FLOAT, out);
    tr_checkpoint_close(checkpoint);
    return status ? status : tr_expect_rank(&tr_hold(call, *out)->shape, 2, "the saved tensor");
}

/* What is not in the old matrix takes the fillers, in row-major order. */
static tr_status *matrix_run(tr_call *call) {
    const tr_tensor *columns = call->in[COLUMNS], *fillers = call->in[FILLERS];
    const int64_t width = call->out[0]->shape.dims[1];
    tr_tensor *old = NULL;
    TR_TRY(read_matrix(call, &old));
    if (!columns->count)
        TR_TRY(tr_merge_size(&(int64_t){width}, old->shape.dims[1], "num_cols and the saved width"));
    float *out = call->out[0]->data;
    int64_t used = 0;
    for (int64_t at = 0; at < call->out[0]->count; at++) {
        const int64_t row = tr_int_at(call->in[ROWS], at / width),
                      column = columns->count ? tr_int_at(columns, at % width) : at % width;
        if (row >= old->shape.dims[0] || column >= old->shape.dims[1])
            return tr_invalid("the saved matrix of shape %s has no [%" PRId64 ", %" PRId64 "]",
                              tr_shape_text(&old->shape).text, row, column);
        if (row >= 0 && column >= 0)
            out[at] = ((const float *)old->data)[row * old->shape.dims[1] + column];
        else if (used++ < fillers->count)
            out[at] = ((const float *)fillers->data)[used - 1];
    }
    return tr_merge_size(&used, fillers->count, "the counts of missing cells and of initializing_values");
}

static const tr_op ops[] = {
    {"GenerateVocabRemapping", "new_vocab_file: string; old_vocab_file: string",
     "remapping: int64; num_present: int32",
     "new_vocab_offset: int >= 0; num_new_vocab: int >= 0; old_vocab_size: int >= -1 = -1",
     TR_OP_TAKES_ANY_RANK, TR_ON_FILES, .shape = vocabulary_shape, .run = vocabulary_run},
    {"LoadAndRemapMatrix",
     "ckpt_path: string; old_tensor_name: string; row_remapping: int64; col_remapping: int64; "
     "initializing_values: float",
     "output_matrix: float", "num_rows: int >= 0; num_cols: int >= 1; max_rows_in_memory: int = -1",
     TR_OP_TAKES_ANY_RANK, TR_ON_FILES, .shape = matrix_shape, .run = matrix_run},
};
TR_REGISTER_OPS(ops);
