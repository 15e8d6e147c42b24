/* A GraphDef or a SavedModel in the text format. */
#include "proto/schema/graph.pb-c.h"
#include "proto/schema/saved_model.pb-c.h"
#include "proto/text_format.h"
#include "tests/fuzz/target.h"

static bool reads_as(const ProtobufCMessageDescriptor *type, tr_bytes text) {
    tr_arena arena = {0};
    void *message = NULL;
    const bool is_read = succeeded(tr_text_format_unpack(type, text, &arena, &message));
    tr_arena_free(&arena);
    return is_read;
}

bool try_input(tr_bytes input) {
    const bool is_graph = reads_as(&tensorflow__graph_def__descriptor, input);
    return reads_as(&tensorflow__saved_model__descriptor, input) || is_graph;
}

void make_seeds(seed_list *seeds) {
    add_seed(seeds, BYTES("# a comment\nnode { name: 'a' op: \"Const\" input: ['x', '^y']\n"
                          "attr { key: 'value' value < tensor { dtype: DT_FLOAT float_val: -1.5e3\n"
                          "string_val: '\\x00\\101\\n\\u00e9' tensor_shape { dim { size: 0x2 } } } > } }"));
    add_seed(seeds, BYTES("meta_graphs { collection_def { key: 'assets' value { any_list { value {\n"
                          "[host/tensorflow.AssetFileDef] { filename: 'a.txt' } } } } } }"));
    add_seed(seeds, contents_of("docs/examples/slope.pbtxt"));
    add_seed(seeds, contents_of(TEST_DATA "/serve/saved_model.pbtxt"));
}
