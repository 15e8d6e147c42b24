/* Problems staged in this process and its workers, and the real command, which looks at them. */
#pragma once

#include "base/memory.h"
#include "tests/support/scratch.h"
#include "tests/support/text_graph.h"

#include <stdio.h>

#define TEXT(...) tr_arena_format(scratch_arena(), __VA_ARGS__)
/* A trace of version 1. It is never recorded again, so that old files stay readable. */
#define SAMPLE TEST_DATA "/trace/softmax.troupe-trace"

/* ---- Shell lines, in which `troupe` is the command that was built ---- */

typedef struct {
    int code;
    const char *said; /* on stdout and stderr */
} outcome;

FILE *start(const char *line);
outcome shell(const char *line);
/* Both return all that was said. */
const char *expect(const char *line, int code, const char *words);
/* For a look at a step that may still be on its way. */
const char *expect_soon(const char *line, int code, const char *words);
double number_after(const char *json, const char *key);

/* ---- Stages: two devices of this process, or two workers that are not traced themselves ---- */

typedef struct {
    FILE *pipe;
    int pid;
    char address[64];
} worker;

extern worker workers[2];

/* A group's set-up and tear-down. */
int start_workers(void **state);
int stop_workers(void **state);

typedef struct {
    text_session opened;
    const char *folder;
    const char *tasks[2];
} stage;

/* In the graph, "@0" and "@1" stand for the two places. */
stage open_stage(const char *graph, bool remote, const char *level, int timeout_ms);
/* The same for the command, as a GraphDef whose places are workers. */
const char *graph_file(const char *name, const char *graph);
/* It must succeed, and have one result at most. */
void run_step(stage staged, const char *feeds, const char *fetch);
/* Runs one step, and returns the folder of its trace. */
const char *record_step(const char *graph, bool remote, const char *level, const char *feeds,
                        const char *fetch);

/* Adds the roots of x, x - 1, ... -2 to x. `def` is "def" or "noinline def". */
#define COUNTDOWN(def)                                                                                       \
    def " Root(x: float) -> (root: float) {\n root = Sqrt(x) @1\n}\n"                                        \
        "def Above(x: float, sum: float) -> (more: bool) {\n end = float[] -3\n more = Greater(x, end) "     \
        "@0\n}\n"                                                                                            \
        "def Step(x: float, sum: float) -> (less: float, more: float) {\n one = float[] 1\n less = Sub(x, "  \
        "one) @0\n"                                                                                          \
        " call = PartitionedCall(x) f=&Root Tout=[float] @1\n more = AddV2(sum, call) @0\n}\n"               \
        "x = Placeholder() dtype=float @0\n loop = While(x, x) cond=&Above body=&Step @0\n y = "             \
        "IsNan(loop:1) @0"

#define ENDLESS_LOOP                                                                                         \
    "def Always(x: float) -> (more: bool) {\n more = Equal(x, x) @0\n}\n"                                    \
    "def Flip(x: float) -> (y: float) {\n y = Neg(x) @1\n}\n"                                                \
    "x = float[] 1\n spin = While(x) cond=&Always body=&Flip @0"
