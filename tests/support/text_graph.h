/* Graphs with functions and devices, written as text, and sessions on them. For tests of the internals.
 *
 *     def Twice(a: float, n: int32) -> (sum: float) {
 *         sum = AddV2(a, a)
 *     }
 *     x = Placeholder() dtype=float @/cpu:1
 *     three = int32[] 3
 *     y = PartitionedCall(x, three, ^other) f=&Twice Tout=[float]
 *
 * A line is a node, or a Const with a tensor as in op_cases.h, which `^name`s may follow. Attributes are as
 * there too, and `&Name` is a function; those that the inputs tell are inferred. `@` gives the device. A
 * function's results are named after the nodes that they come from, and `noinline def` keeps it a call. */
#pragma once

#include "base/text.h"
#include "tensorflow/c/c_api.h"
#include "tests/support/check.h"

/* Appends the GraphDef. */
void graph_def_of_text(const char *text, tr_text *out);
void import_text_graph(TF_Graph *graph, const char *text);

typedef struct {
    TF_Graph *graph;
    TF_Session *session;
} text_session;

/* `config` is a ConfigProto in the text format, or NULL. */
text_session open_text_graph(const char *text, const char *config);
/* The same under a seeded scheduler of its own. */
text_session open_seeded_text_graph(const char *text, const char *config, uint64_t seed);
void close_text_graph(text_session opened);

/* "name" or "name:N". */
TF_Output text_output(text_session opened, const char *name);

/* `feeds` is "x = float[2] 1 2; y = bool[] 1", and `fetches` "a, b:1, ^target". Returns how many results
 * there are, for the caller to delete. Any thread. */
int run_text(text_session opened, const char *feeds, const char *fetches, TF_Tensor **results,
             TF_Status *status);
/* `want` is "float[] 3; int32[1] 4". */
void expect_run(text_session opened, const char *feeds, const char *fetches, const char *want);
void expect_failure(text_session opened, const char *feeds, const char *fetches, TF_Code code,
                    const char *words);
/* Compares tensors with `want`, and deletes them. */
void expect_tensors(TF_Tensor **tensors, int count, const char *want);
