/* Normalising and case folding, and tracing offsets back through them. */
#include "graph/ops/ragged/splits.h"
#include "graph/ops/strings/tokens.h"
#include "graph/ops/text/normalizer.h"

#include <strings.h>
#include <unistr.h>

typedef struct {
    tr_object object;
    tr_text edits;
    int64_t source_size;
} offsets_map;

static void clear_map(tr_object *object) {
    tr_text_free(&((offsets_map *)object)->edits);
}

static const tr_class offsets_map_class = {"offsets map", sizeof(offsets_map), clear_map};

static tr_status *fold_prepare(const tr_node *node, void *form) {
    (void)node;
    *(tr_normal_form *)form = (tr_normal_form){true, true, true};
    return NULL;
}

static tr_status *form_prepare(const tr_node *node, void *form) {
    static const char *const names[] = {"NFD", "NFC", "NFKD", "NFKC"};
    const char *name = tr_attr_string(node, "normalization_form");
    for (size_t i = 0; i < TR_COUNT(names); i++) {
        *(tr_normal_form *)form = (tr_normal_form){.is_compatible = i / 2, .composes = i % 2};
        if (strcasecmp(name, names[i]) == 0) return NULL;
    }
    return tr_invalid("normalization_form must be NFC, NFD, NFKC or NFKD, not '%.80s'", name);
}

/* In TensorFlow Text, NFD and NFKD replace malformed bytes, and the other forms keep them. */
static tr_status *normalize_all(tr_call *call, tr_normalizer *normalizer, tr_text *mended) {
    const bool mends = !((const tr_normal_form *)call->params)->composes && call->output_count == 1;
    for (int64_t i = 0; i < call->in[0]->count; i++) {
        tr_bytes text = tr_string_at(call->in[0], i);
        offsets_map *map = NULL;
        if (call->output_count > 1) {
            ((offsets_map **)call->out[1]->data)[i] = map = tr_object_new(&offsets_map_class);
            map->source_size = (int64_t)text.size;
        }
        if (mends && u8_check((const uint8_t *)text.data, text.size)) {
            mended->size = 0;
            TR_TRY(tr_append_mended(mended, text));
            text = tr_text_bytes(mended);
        }
        TR_TRY(tr_normalize(normalizer, text, &text, map ? &map->edits : NULL));
        TR_TRY(tr_string_assign(tr_strings(call->out[0]) + i, text));
    }
    return NULL;
}

static tr_status *normalize_run(tr_call *call) {
    tr_normalizer *normalizer =
        tr_normalizer_new(*(const tr_normal_form *)call->params, tr_total_bytes(call->in[0]));
    tr_text mended = {0};
    tr_status *status = normalize_all(call, normalizer, &mended);
    tr_text_free(&mended);
    tr_normalizer_free(normalizer);
    return status;
}

/* An offset inside a change goes to its end. */
static int64_t source_offset(const offsets_map *map, int64_t offset) {
    const tr_edit *edits = (const tr_edit *)map->edits.data;
    size_t low = 0, high = map->edits.size / sizeof *edits;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (edits[middle].begin < offset)
            low = middle + 1;
        else
            high = middle;
    }
    const tr_edit before = low ? edits[low - 1] : (tr_edit){0};
    return before.from_end +
           tr_min(tr_max(offset, before.end) - before.end, map->source_size - before.from_end);
}

/* TensorFlow Text wants no map for an empty row. */
static tr_status *find_run(tr_call *call) {
    const tr_tensor *maps = call->in[0], *offsets = call->in[1], *splits = call->in[2];
    TR_TRY(tr_check_splits(splits, offsets->count));
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(offsets->count)));
    int64_t next = 0;
    for (int64_t row = 0; row < splits->count - 1; row++) {
        const int64_t begin = tr_int_at(splits, row), end = tr_int_at(splits, row + 1);
        if (begin == end && maps->count != splits->count - 1) continue;
        if (next++ == maps->count) break;
        const offsets_map *map = tr_object_as(tr_object_at(maps, next - 1), &offsets_map_class);
        if (!map) return tr_invalid("offsets_map holds no offsets map");
        for (int64_t i = begin; i < end; i++)
            ((int64_t *)call->out[0]->data)[i] = source_offset(map, ((const int64_t *)offsets->data)[i]);
    }
    return next == maps->count ? NULL : tr_invalid("there must be one row of offsets for each offsets map");
}

#define NORMALIZE_OP                                                                                         \
    .inputs = "input: string", .params_size = sizeof(tr_normal_form), .shape = tr_shape_of_first_input,      \
    .run = normalize_run

static const tr_op ops[] = {
    {.name = "CaseFoldUTF8", .outputs = "output: string", .prepare = fold_prepare, NORMALIZE_OP},
    {.name = "NormalizeUTF8",
     .outputs = "output: string",
     .attrs = "normalization_form: string",
     .prepare = form_prepare,
     NORMALIZE_OP},
    {.name = "NormalizeUTF8WithOffsetsMap",
     .outputs = "output: string; offsets_map: variant",
     .attrs = "normalization_form: string",
     .flags = TR_OP_OUTPUT_STAYS,
     .prepare = form_prepare,
     NORMALIZE_OP},
    {.name = "FindSourceOffsets",
     .inputs = "offsets_map: variant; input_offsets_values: int64; input_offsets_splits: Tsplits",
     .outputs = "output_offsets_values: int64",
     .attrs = "Tsplits: {int32, int64} = int64",
     TR_MAKES_TOKENS,
     .shape = tr_shape_of_vectors,
     .run = find_run},
};
TR_REGISTER_OPS(ops);
