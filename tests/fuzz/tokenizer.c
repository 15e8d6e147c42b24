/* A tokenizer's model: SentencePiece's, or one of the FlatBuffers of TensorFlow Text. A text is put through
 * it. */
#include "graph/ops/text/sentencepiece/segment.h"
#include "tensorflow/c/eager/c_api.h"
#include "tests/fuzz/target.h"

static const char sample[] = " The unaffable ##actor's  ﬁne <mask> Театр 劇場\xff\0.";

static void cut_every_way(const tr_piece_model *model) {
    tr_tokens tokens = {.wants_texts = true};
    tr_text *text = &tokens.scratch[TR_SCRATCH_TEXT], *offsets = &tokens.scratch[TR_SCRATCH_OFFSETS];
    assert_ok(tr_normalize_for_pieces(&model->normalizer, (tr_bytes){sample, sizeof sample}, text, offsets));
    tr_sentence sentence = {model, tr_text_bytes(text), &tokens,
                            text->size ? (const uint32_t *)offsets->data : NULL};
    assert_ok(tr_cut_likeliest(&sentence));
    assert_ok(tr_cut_at_random(&sentence, 0.5F));
    assert_ok(tr_cut_among_likeliest(&sentence, 5, 0.5F));
    assert_ok(tr_list_likeliest(&sentence, 5));
    assert_ok(tr_merge_pairs(&sentence, 0.1F));
    assert_ok(tokens.status);
    free(tokens.items);
    tr_text_free(&tokens.pool);
    tr_text_free(&tokens.row_ends);
    for (int i = 0; i < TR_TOKEN_SCRATCHES; i++) tr_text_free(&tokens.scratch[i]);
}

static TF_Tensor *make_tensor(TF_DataType dtype, int64_t count, int rank, const void *data, size_t size) {
    TF_Tensor *tensor = TF_AllocateTensor(dtype, &count, rank, size);
    if (size) memcpy(TF_TensorData(tensor), data, size);
    return tensor;
}

/* A letter for each: the model, a text, ids, splits; and a scalar integer, float or bool. */
static TF_Tensor *make_input(char letter, tr_bytes model) {
    tr_string text = {0};
    if (letter == 't') tr_string_set(&text, (tr_bytes){sample, sizeof sample});
    switch (letter) {
    case 'm': return make_tensor(TF_UINT8, (int64_t)model.size, 1, model.data, model.size);
    case 't': return make_tensor(TF_STRING, 1, 1, &text, sizeof text);
    case 'd': return make_tensor(TF_INT32, 3, 1, (int32_t[]){3, 7, 4}, 3 * sizeof(int32_t));
    case 's': return make_tensor(TF_INT64, 2, 1, (int64_t[]){0, 3}, 2 * sizeof(int64_t));
    default: {
        const TF_DataType dtype = letter == 'i' ? TF_INT32 : letter == 'f' ? TF_FLOAT : TF_BOOL;
        return make_tensor(dtype, 1, 0, &(int32_t){0}, TF_DataTypeSize(dtype));
    }
    }
}

static bool runs(TFE_Context *context, const char *name, const char *inputs, tr_bytes model) {
    TF_Status *status = TF_NewStatus();
    TFE_Op *op = TFE_NewOp(context, name, status);
    for (; *inputs; inputs++) {
        TF_Tensor *tensor = make_input(*inputs, model);
        TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
        TFE_OpAddInput(op, handle, status);
        TFE_DeleteTensorHandle(handle);
        TF_DeleteTensor(tensor);
    }
    TFE_TensorHandle *outputs[5];
    int count = TR_COUNT(outputs);
    TFE_Execute(op, outputs, &count, status);
    const bool ran = TF_GetCode(status) == TF_OK;
    for (int i = 0; ran && i < count; i++) TFE_DeleteTensorHandle(outputs[i]);
    TFE_DeleteOp(op);
    TF_DeleteStatus(status);
    return ran;
}

bool try_input(tr_bytes input) {
    static const char *const ops[][2] = {{"FastBertNormalize", "tm"},
                                         {"FastWordpieceTokenizeWithOffsets", "tm"},
                                         {"TFText>FastWordpieceDetokenize", "dsm"},
                                         {"TFText>FastSentencepieceTokenize", "mtifbbb"},
                                         {"TFText>FastSentencepieceDetokenize", "mds"}};
    static TFE_Context *context;
    if (!context) {
        TF_Status *status = TF_NewStatus();
        TFE_ContextOptions *options = TFE_NewContextOptions();
        context = TFE_NewContext(options, status);
        TFE_DeleteContextOptions(options);
        TF_DeleteStatus(status);
    }
    tr_piece_model *model = tr_object_new(&tr_piece_model_class);
    bool is_read = succeeded(tr_piece_model_load(model, input));
    if (is_read) cut_every_way(model);
    tr_object_release(model);
    for (size_t i = 0; i < TR_COUNT(ops); i++) is_read |= runs(context, ops[i][0], ops[i][1], input);
    return is_read;
}

void make_seeds(seed_list *seeds) {
    static const char *const names[] = {"unigram.model", "pairs.model", "wordpiece.fb",
                                        "normalizer.fb", "encoder.fb",  "decoder.fb"};
    for (size_t i = 0; i < TR_COUNT(names); i++)
        add_seed(seeds, contents_of(tr_arena_format(scratch_arena(), TEST_DATA "/text/%s", names[i])));
}
