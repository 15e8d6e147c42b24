/* Picks the subcommand, and turns its outcome into a message and an exit code. */
#include "cli/flags/command.h"
#include "cli/values/json.h"
#include "mailbox/trace/recorder.h"
#include "troupe.h"

#include <errno.h>

static const tr_command *const commands[] = {&tr_inspect_command, &tr_run_command,    &tr_bench_command,
                                             &tr_serve_command,   &tr_worker_command, &tr_ps_command,
                                             &tr_trace_command};

enum {
    EXIT_DONE = 0,
    EXIT_STEP_FAILED = 1,
    EXIT_BAD_REQUEST = 2,
    EXIT_DEADLINE = 3,
    EXIT_PEER = 4,
};

static void describe_all(FILE *out) {
    fputs("usage: troupe COMMAND [FLAGS]\n\nRuns TensorFlow models: SavedModel folders, and GraphDefs (.pb, "
          ".pbtxt).\n\n",
          out);
    for (size_t i = 0; i < TR_COUNT(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fprintf(out,
            "\nexample:\n  %s\n\n'troupe COMMAND --help' lists a command's flags; 'troupe --version' tells "
            "the version.\n",
            tr_run_command.example);
}

static void describe(const tr_command *command) {
    printf("usage: troupe %s %s%s[FLAGS]\n\n%s\n\n", command->name, command->operands,
           command->most_operands ? " " : "", command->summary);
    tr_options_describe(command->flag_groups, stdout);
    printf("\nexample:\n  %s\n", command->example);
}

static const tr_command *find_command(const char *name) {
    for (size_t i = 0; i < TR_COUNT(commands); i++)
        if (tr_streq(commands[i]->name, name)) return commands[i];
    return NULL;
}

/* Through the environment, so that the workers that this process starts do the same. */
static tr_status *set_up_tracing(const tr_options *options) {
    if (options->trace_level) {
        tr_trace_level level;
        TR_TRY(tr_trace_level_parse(options->trace_level, &level));
        setenv("TROUPE_TRACE_LEVEL", options->trace_level, 1);
    }
    if (options->trace) setenv("TROUPE_TRACE", options->trace, 1);
    return NULL;
}

static tr_status *run_command(const tr_command *command, tr_invocation *invocation) {
    const tr_words *operands = &invocation->options.operands;
    if (operands->count < command->least_operands)
        return tr_invalid("%s needs %s, as in: %s", command->name, command->operands, command->example);
    if (operands->count > command->most_operands)
        return tr_invalid("%s takes only %s%sflags, not '%s'; for example: %s", command->name,
                          command->operands, command->most_operands ? " and " : "",
                          operands->items[command->most_operands], command->example);
    TR_TRY(set_up_tracing(&invocation->options));
    /* The runtime reads these, and no thread has started yet. */
    if (invocation->options.key) setenv("TROUPE_KEY", invocation->options.key, true);
    if (invocation->options.insecure) setenv("TROUPE_INSECURE", "1", true);
    return command->run(invocation);
}

static tr_status *run_without_command(const char *word, tr_arena *arena) {
    if (tr_streq(word, "--version")) {
        printf("troupe %s\n", troupe_version());
        return NULL;
    }
    if (tr_streq(word, "--help") || tr_streq(word, "-h") || tr_streq(word, "help")) {
        describe_all(stdout);
        return NULL;
    }
    const char *names = "";
    for (size_t i = 0; i < TR_COUNT(commands); i++)
        names = tr_arena_format(arena, "%s %s", names, commands[i]->name);
    return tr_invalid("'%s' is none of the commands:%s", word, names);
}

static tr_status *dispatch(const char *name, char *const *words, int count, tr_invocation *invocation) {
    const tr_command *command = find_command(name);
    tr_status *err = tr_options_parse(words, count, command ? command->flag_groups : 0, &invocation->options);
    if (command && !invocation->options.help) return err ? err : run_command(command, invocation);
    tr_status_free(err);
    if (!command) return run_without_command(name, &invocation->arena);
    describe(command);
    return NULL;
}

static int report(const tr_status *failure, const tr_invocation *invocation) {
    fprintf(stderr, "troupe: %s: %s\n", tr_code_name(failure->code), failure->message);
    if (invocation->options.json) {
        tr_json_print(json_pack("{s:{s:s,s:o}}", "error", "code", tr_code_name(failure->code), "message",
                                tr_json_text(failure->message)));
    }
    if (failure->code == TR_DEADLINE_EXCEEDED) return EXIT_DEADLINE;
    if (failure->code == TR_UNAVAILABLE || failure->code == TR_UNAUTHENTICATED) return EXIT_PEER;
    return invocation->is_working ? EXIT_STEP_FAILED : EXIT_BAD_REQUEST;
}

static void *allocate_json(size_t size) {
    return tr_realloc(NULL, size);
}

int main(int argc, char **argv) {
    json_set_alloc_funcs(allocate_json, free); /* jansson silently leaves out what it has no memory for */
    if (argc < 2) {
        describe_all(stderr);
        return EXIT_BAD_REQUEST;
    }
    tr_invocation invocation = {0};
    tr_status *err = dispatch(argv[1], argv + 2, argc - 2, &invocation);
    if (!err && (fflush(stdout) != 0 || ferror(stdout)))
        err = tr_errno_error(errno, "cannot write the results");
    const int code = err ? report(err, &invocation) : invocation.found_fault ? EXIT_STEP_FAILED : EXIT_DONE;
    tr_status_free(err);
    tr_arena_free(&invocation.arena);
    tr_options_free(&invocation.options);
    return code;
}
