/* SentencePiece's ops. The model is a resource. As it never changes, each op only fetches it from the device.
 */
#include "graph/ops/prepared_handle.h"
#include "graph/ops/strings/utf8.h"
#include "graph/ops/text/sentencepiece/segment.h"

enum {
    MODEL,
    TEXTS,
    BEST_COUNT,
    ALPHA,
};

/* The last three inputs. */
enum {
    ADDS_START = -3,
    ADDS_END,
    REVERSES
};

enum {
    MOST_DRAWN_FROM = 512,
    MOST_LISTED = 1024,
    CYCLES_A_BYTE = 60,
};

/* ---- The resource ---- */

static tr_status *open_prepare(const tr_node *node, void *params) {
    *(tr_tensor **)params = tr_handle_for_node(node, tr_attr_bool(node, "use_node_name_sharing"));
    return NULL;
}

static tr_status *open_run(tr_call *call) {
    tr_piece_model *model = NULL;
    call->out[0] = tr_tensor_retain(tr_prepared_handle(call));
    TR_TRY(tr_resource_find(call, call->out[0], &tr_piece_model_class, &model));
    if (model) return NULL;
    model = tr_object_new(&tr_piece_model_class);
    call->carry = &model->object;
    TR_TRY(tr_piece_model_load(model, tr_attr_bytes(call->node, "model")));
    return tr_resource_add(call, call->out[0], tr_object_retain(model));
}

typedef struct {
    tr_object object;
    const tr_piece_model *model;
    int64_t seed, seed2; /* for sampling */
} loan;

static void clear_loan(tr_object *object) {
    tr_object_release(((loan *)object)->model);
}

static const tr_class loan_class = {"SentencePiece loan", sizeof(loan), clear_loan};

static bool samples(const tr_call *call) {
    for (int64_t i = 0; call->node->op->variant && i < call->in[BEST_COUNT]->count; i++)
        if (tr_int_at(call->in[BEST_COUNT], i) < 0 || tr_int_at(call->in[BEST_COUNT], i) > 1) return true;
    return false;
}

/* An op's `detail` points to its next stage. Its `variant` is true if it tokenizes. */
static tr_status *borrow_model(tr_call *call) {
    tr_piece_model *model = NULL;
    TR_TRY(tr_resource_get(call, call->in[MODEL], &tr_piece_model_class, &model));
    loan *lent = tr_object_new(&loan_class);
    lent->model = tr_object_retain(model);
    call->carry = &lent->object;
    if (samples(call)) tr_choose_seeds(call->resources, &lent->seed, &lent->seed2);
    return tr_continue(call, TR_IN_EXECUTOR, *(tr_stage_fn *const *)call->node->op->detail);
}

static const tr_piece_model *model_of(const tr_call *call) {
    return ((const loan *)call->carry)->model;
}

static bool option(const tr_call *call, int which) {
    return tr_int_at(call->in[call->input_count + which], 0);
}

static tr_status *check_options(const tr_shapes *shapes) {
    for (int which = ADDS_START; which <= REVERSES; which++)
        TR_TRY(tr_expect_rank(shapes->in[shapes->input_count + which], 0, "add_bos, add_eos and reverse"));
    return NULL;
}

static tr_status *find_control(const tr_call *call, int which, tr_bytes text, int32_t *id) {
    *id = option(call, which) ? tr_piece_id(model_of(call), text) : -1;
    if (*id != model_of(call)->unknown_id) return NULL;
    return tr_error(TR_INTERNAL, "the model has no piece '%.*s' to add", (int)tr_min((int64_t)text.size, 80),
                    text.data);
}

/* ---- Tokenizing ---- */

typedef struct {
    const tr_call *call;
    tr_sentence blank;
    bool lists;
} encoder;

/* A word starts at each space. */
static tr_status *cut_plainly(tr_sentence *self) {
    const int32_t size = (int32_t)self->text.size;
    tr_begin_pieces(self);
    for (int32_t at = 0, end = 0; at < size; at = end) {
        const bool by_words = self->model->segmentation == TR_BY_WORDS;
        end = by_words ? tr_character_end(self->text, at) : tr_symbol_end(self, at, &(bool){false});
        while (by_words && end < size && !tr_has_space_mark_at(self->text, (size_t)end))
            end = tr_character_end(self->text, end);
        tr_add_piece(self, end,
                     tr_piece_id(self->model, tr_bytes_between(self->text, (size_t)at, (size_t)end)));
    }
    tr_end_pieces(self);
    return NULL;
}

/* `count` is of the likeliest segmentations to draw from. A negative one means all. */
static tr_status *cut(tr_sentence *self, bool lists, int64_t count, float alpha) {
    const tr_segmentation how = self->model->segmentation;
    const bool draws = count < 0 || count > 1;
    if (lists ? how != TR_BY_UNIGRAMS : draws && how > TR_BY_BYTE_PAIRS)
        return tr_error(TR_INTERNAL, "this kind of model has only one segmentation");
    if (lists)
        return count < 1 ? tr_invalid("return_nbest needs an nbest_size of 1 or more")
                         : tr_list_likeliest(self, (int)tr_min(count, MOST_LISTED));
    if (count > MOST_DRAWN_FROM)
        return tr_error(TR_INTERNAL, "nbest_size cannot be above %d", MOST_DRAWN_FROM);
    if (how == TR_BY_BYTE_PAIRS) return tr_merge_pairs(self, draws ? alpha : 0);
    if (how != TR_BY_UNIGRAMS) return cut_plainly(self);
    if (!draws) return tr_cut_likeliest(self);
    return count < 0 ? tr_cut_at_random(self, alpha) : tr_cut_among_likeliest(self, (int)count, alpha);
}

static tr_status *encode_row(const void *context, int64_t row, tr_tokens *tokens) {
    const encoder *self = context;
    const tr_tensor *counts = self->call->in[BEST_COUNT], *alphas = self->call->in[ALPHA];
    tr_text *text = &tokens->scratch[TR_SCRATCH_TEXT];
    tr_text *offsets = self->call->output_count > 2 ? &tokens->scratch[TR_SCRATCH_OFFSETS] : NULL;
    tr_sentence sentence = self->blank;
    TR_TRY(tr_normalize_for_pieces(&sentence.model->normalizer, tr_string_at(self->call->in[TEXTS], row),
                                   text, offsets));
    sentence.text = tr_text_bytes(text);
    sentence.tokens = tokens;
    sentence.offsets = offsets ? (const uint32_t *)offsets->data : NULL;
    sentence.dice.low = (uint64_t)row << 32; /* each row has its own stretch, whichever thread takes it */
    return cut(&sentence, self->lists, ((const int32_t *)counts->data)[counts->shape.rank ? row : 0],
               ((const float *)alphas->data)[alphas->shape.rank ? row : 0]);
}

static tr_status *tokenize_shape(tr_shapes *shapes) {
    TR_TRY(check_options(shapes));
    TR_TRY(tr_expect_rank(shapes->in[TEXTS], 1, "input"));
    for (int i = BEST_COUNT; i <= ALPHA; i++) {
        TR_TRY(tr_expect_rank_at_most(shapes->in[i], 1, "nbest_size and alpha"));
        if (shapes->in[i]->rank == 1)
            TR_TRY(tr_merge_size(&(int64_t){tr_size_at(shapes->in[TEXTS], 0)}, shapes->in[i]->dims[0],
                                 "nbest_size, alpha and input"));
    }
    return tr_shape_of_vectors(shapes);
}

static tr_status *tokenize(tr_call *call) {
    const loan *lent = (const loan *)call->carry;
    encoder self = {
        call,
        {lent->model, .reverses = option(call, REVERSES), .dice = tr_philox_seeded(lent->seed, lent->seed2)},
        tr_attr_bool(call->node, "return_nbest")};
    TR_TRY(find_control(call, ADDS_START, lent->model->start_text, &self.blank.start_id));
    TR_TRY(find_control(call, ADDS_END, lent->model->end_text, &self.blank.end_id));
    return tr_tokenize(
        call, &(tr_tokenizer){encode_row, &self, call->in[TEXTS]->count,
                              tr_total_bytes(call->in[TEXTS]) * CYCLES_A_BYTE,
                              TR_COLUMNS(tr_output_type(call, 0) == TR_STRING ? TR_TOKEN_TEXTS : TR_TOKEN_IDS,
                                         TR_ROW_SPLITS, TR_TOKEN_BEGINS, TR_TOKEN_ENDS)});
}

/* ---- Detokenizing ---- */

/* From an id or a piece's text to both. */
static tr_status *piece_at(const tr_piece_model *model, const tr_tensor *values, int64_t at, int32_t *id,
                           tr_bytes *text) {
    if (values->dtype == TR_STRING) {
        *id = tr_piece_id(model, *text = tr_string_at(values, at));
        return NULL;
    }
    *id = ((const int32_t *)values->data)[at];
    if (*id < 0 || *id >= model->count) return tr_error(TR_OUT_OF_RANGE, "there is no piece %d", *id);
    *text = model->texts[*id];
    return NULL;
}

/* Empties `bytes`. Each that is part of no character becomes a replacement character. */
static tr_status *append_bytes(tr_text *bytes, tr_text *out) {
    const tr_bytes all = tr_text_bytes(bytes);
    for (size_t at = 0, begin = 0; at < all.size; begin = at) {
        const int32_t code = tr_take_utf8(all, &at);
        if (code == TR_MALFORMED) at = begin + 1;
        TR_TRY(tr_append_utf8(out, code == TR_MALFORMED ? TR_REPLACEMENT_CHARACTER : code));
    }
    bytes->size = 0;
    return NULL;
}

static tr_status *append_piece(const tr_piece_model *model, int32_t id, tr_bytes text, tr_text *out) {
    if (model->pieces[id].kind == TR_PIECE_CONTROL) return NULL;
    if (id == model->unknown_id)
        return tr_text_append(out, tr_bytes_equal(text, model->texts[id]) ? model->unknown_surface : text);
    size_t at = 0;
    if (!out->size && (model->normalizer.adds_space || model->normalizer.trims_spaces) &&
        tr_has_space_mark_at(text, 0))
        at = TR_SPACE_MARK.size;
    if (out->size > TR_MAX_STRING_BYTES) return tr_string_too_long();
    TR_TRY(tr_text_reserve(out, text.size));
    while (at < text.size) {
        const bool is_space = tr_has_space_mark_at(text, at);
        out->data[out->size++] = (char)(is_space ? ' ' : text.data[at]);
        at += is_space ? TR_SPACE_MARK.size : 1;
    }
    return NULL;
}

static tr_status *decode_pieces(const tr_call *call, int64_t begin, int64_t end, tr_text *bytes,
                                tr_text *out) {
    const tr_piece_model *model = model_of(call);
    const bool reverses = option(call, REVERSES);
    for (int64_t i = begin; i < end; i++) {
        int32_t id = 0;
        tr_bytes text = {0};
        TR_TRY(piece_at(model, call->in[TEXTS], reverses ? begin + end - 1 - i : i, &id, &text));
        if (model->pieces[id].kind == TR_PIECE_BYTE) {
            TR_TRY(tr_text_append(bytes, (tr_bytes){(const char *)&model->pieces[id].byte, 1}));
            continue;
        }
        TR_TRY(append_bytes(bytes, out));
        TR_TRY(append_piece(model, id, text, out));
    }
    return append_bytes(bytes, out);
}

static tr_status *decode_row(const void *context, int64_t begin, int64_t end, tr_text *out) {
    const tr_piece_normalizer *denormalizer = &model_of(context)->denormalizer;
    tr_text bytes = {0}, normal = {0};
    tr_status *status = decode_pieces(context, begin, end, &bytes, denormalizer->rules.count ? &normal : out);
    if (!status && denormalizer->rules.count)
        status = tr_normalize_for_pieces(denormalizer, tr_text_bytes(&normal), out, NULL);
    tr_text_free(&bytes);
    tr_text_free(&normal);
    return status;
}

static tr_status *detokenize_shape(tr_shapes *shapes) {
    TR_TRY(check_options(shapes));
    return tr_shape_of_rows(shapes->in[2], &shapes->out[0]);
}

static tr_status *detokenize(tr_call *call) {
    return tr_join_rows(call, call->in[2], call->in[TEXTS]->count, decode_row, call);
}

/* ---- The vocabulary ---- */

static tr_status *count_pieces(tr_call *call) {
    *(int32_t *)call->out[0]->data = model_of(call)->count;
    return NULL;
}

static tr_status *translate_shape(tr_shapes *shapes) {
    shapes->out[0] = *shapes->in[TEXTS];
    return NULL;
}

static tr_status *translate(tr_call *call) {
    for (int64_t i = 0; i < call->in[TEXTS]->count; i++) {
        int32_t id = 0;
        tr_bytes text = {0};
        TR_TRY(piece_at(model_of(call), call->in[TEXTS], i, &id, &text));
        if (call->out[0]->dtype == TR_STRING)
            TR_TRY(tr_string_assign(tr_strings(call->out[0]) + i, text));
        else
            ((int32_t *)call->out[0]->data)[i] = id;
    }
    return NULL;
}

#define ON_MODEL(stage)                                                                                      \
    .site = TR_ON_DEVICE, .run = borrow_model, .detail = &(tr_stage_fn *const) {                             \
        stage                                                                                                \
    }
#define OPTIONS "add_bos: bool; add_eos: bool; reverse: bool"
#define SPLITS "Tsplits: {int32, int64} = int64"
#define TOKENIZE_OP                                                                                          \
    .inputs = "sp_handle: resource; input: string; nbest_size: int32; alpha: float; " OPTIONS,               \
    .attrs = "out_type: {int32, string} = int32; return_nbest: bool = false; " SPLITS, TR_MAKES_TOKENS,      \
    .shape = tokenize_shape, ON_MODEL(tokenize), .variant = true

static const tr_op ops[] = {
    {.name = "SentencepieceOp",
     .outputs = "handle: resource",
     .attrs = "model: string = ''; container: string = ''; shared_name: string = ''; use_node_name_sharing: "
              "bool = false",
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .site = TR_ON_DEVICE,
     TR_PREPARES_HANDLE(open_prepare),
     .shape = tr_shape_of_scalars,
     .run = open_run},
    {.name = "SentencepieceTokenizeOp",
     .outputs = "output_values: out_type; output_splits: Tsplits",
     TOKENIZE_OP},
    {.name = "SentencepieceTokenizeWithOffsetsOp",
     .outputs = "output_values: out_type; output_splits: Tsplits; output_offset_starts: int64; "
                "output_offset_limits: int64",
     TOKENIZE_OP},
    {.name = "SentencepieceDetokenizeOp",
     .inputs = "sp_handle: resource; input_values: T; input_splits: Tsplits; " OPTIONS,
     .outputs = "output: string",
     .attrs = "T: {int32, string} = int32; " SPLITS,
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = detokenize_shape,
     ON_MODEL(detokenize)},
    {.name = "SentencepieceVocabSizeOp",
     .inputs = "sp_handle: resource",
     .outputs = "vocab_size: int32",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_scalars,
     ON_MODEL(count_pieces)},
    {.name = "SentencepieceIdToStringOp",
     .inputs = "sp_handle: resource; input: int32",
     .outputs = "values: string",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = translate_shape,
     ON_MODEL(translate)},
    {.name = "SentencepieceStringToIdOp",
     .inputs = "sp_handle: resource; input: string",
     .outputs = "values: int32",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = translate_shape,
     ON_MODEL(translate)},
};
TR_REGISTER_OPS(ops);
