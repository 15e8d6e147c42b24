/* Writes the simulation's first graphs, and one as text, into a folder, for the fuzzers to start from. */
#include "proto/file.h"
#include "tests/actors/simulation/program.h"
#include "tests/support/text_graph.h"

static const char text_graph[] = "# a comment\nnode { name: 'a' op: \"Const\" input: ['x', '^y']\n"
                                 "attr { key: 'value' value < tensor { dtype: DT_FLOAT float_val: -1.5e3\n"
                                 "string_val: '\\x00\\101\\n' tensor_shape { dim { size: 0x2 } } } > } }";

int main(int count, char **arguments) {
    if (count != 2) return 2;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        uint64_t dice = seed;
        program source = generate_program(&dice);
        tr_text graph = {0};
        graph_def_of_text(write_program(&source, &dice).text, &graph);
        assert_ok(tr_write_file(tr_arena_format(&source.arena, "%s/seed-%d", arguments[1], (int)seed),
                                seed == 1 ? tr_bytes_of(text_graph) : tr_text_bytes(&graph)));
        tr_text_free(&graph);
        tr_arena_free(&source.arena);
    }
    return 0;
}
