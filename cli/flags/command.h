/* How a subcommand is declared. Each has a file or a room, and a row in main.c. */
#pragma once

#include "base/arena.h"
#include "cli/flags/options.h"

typedef struct {
    tr_options options;
    tr_arena arena; /* freed when the subcommand has returned */
    /* Set once the flags, files and feeds have been accepted. It decides a failure's exit code. */
    bool is_working;
    bool found_fault; /* it has printed what is wrong, and exits with 1 */
} tr_invocation;

typedef struct {
    const char *name;
    const char *operands; /* as the usage line shows them */
    int least_operands, most_operands;
    const char *summary, *example;
    unsigned flag_groups;
    /* Prints its results to stdout, unless it fails. The caller reports a failure. */
    tr_status *(*run)(tr_invocation *invocation);
} tr_command;

extern const tr_command tr_inspect_command, tr_run_command, tr_bench_command, tr_serve_command,
    tr_worker_command, tr_ps_command, tr_trace_command;
