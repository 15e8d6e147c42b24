/* A GraphDef in the text format. */
#include "proto/schema/graph.pb-c.h"
#include "proto/text_format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tr_arena arena = {0};
    Tensorflow__GraphDef *graph = NULL;
    const tr_bytes text = {(const char *)data, size};
    tr_status_free(tr_text_format_unpack(&tensorflow__graph_def__descriptor, text, &arena, &graph));
    tr_arena_free(&arena);
    return 0;
}
