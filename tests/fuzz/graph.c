/* Imports a GraphDef, feeds its float placeholders, and runs its last nodes under a seed and a timeout. */
#include "api/session.h"
#include "tests/support/text_model.h"

enum {
    MOST_FEEDS = 8,
    FETCHES = 3
};

/* A graph may write any file, which a fuzzer must not. */
static bool may_touch_files(const uint8_t *data, size_t size) {
    static const char *const words[] = {"Save", "Write", "File", "Checkpoint", "Print", "Debug", "Cache"};
    for (size_t i = 0; i < TR_COUNT(words); i++)
        if (memmem(data, size, words[i], strlen(words[i]))) return true;
    return false;
}

static void run(TF_Graph *graph, TF_Session *session, TF_Status *status) {
    TF_Output feeds[MOST_FEEDS], fetches[FETCHES];
    TF_Tensor *values[MOST_FEEDS], *results[FETCHES];
    TF_Tensor *value = TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, 4}, 2, sizeof(float[4]));
    memcpy(TF_TensorData(value), (float[]){1, -2, 3, 0}, sizeof(float[4]));
    int feed_count = 0, found = 0;
    size_t at = 0;
    for (TF_Operation *node; (node = TF_GraphNextOperation(graph, &at));) {
        if (tr_streq(TF_OperationOpType(node), "Placeholder") && feed_count < MOST_FEEDS) {
            feeds[feed_count] = (TF_Output){node};
            values[feed_count++] = value;
        } else if (TF_OperationNumOutputs(node)) {
            fetches[found++ % FETCHES] = (TF_Output){node};
        }
    }
    const TF_Operation *reset = TF_GraphOperationByName(graph, "reset");
    if (reset)
        TF_SessionRun(session, NULL, feeds, values, feed_count, NULL, NULL, 0, &reset, 1, NULL, status);
    const int count = (int)tr_min(found, FETCHES);
    TF_SessionRun(session, NULL, feeds, values, feed_count, fetches, results, count, NULL, 0, NULL, status);
    for (int i = 0; i < count; i++) TF_DeleteTensor(results[i]);
    TF_DeleteTensor(value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (may_touch_files(data, size)) return -1;
    TF_Status *status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    TF_ImportGraphDefOptions *import = TF_NewImportGraphDefOptions();
    TF_SessionOptions *options =
        options_of_text(THREE_DEVICES "allow_soft_placement: true operation_timeout_in_ms: 1");
    options->seeded = true;
    TF_GraphImportGraphDef(graph, &(TF_Buffer){data, size}, import, status);
    TF_Session *session = TF_GetCode(status) == TF_OK ? TF_NewSession(graph, options, status) : NULL;
    if (session) run(graph, session, status);
    TF_DeleteSession(session, status);
    TF_DeleteSessionOptions(options);
    TF_DeleteImportGraphDefOptions(import);
    TF_DeleteGraph(graph);
    TF_DeleteStatus(status);
    return 0;
}
