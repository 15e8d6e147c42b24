#include "bench/table/launch.h"

#include "bench/probe.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void find_probe(const char *name, char path[PATH_MAX]) {
    if (!realpath("/proc/self/exe", path)) fail("cannot find this program: %s", strerror(errno));
    char *file = strrchr(path, '/') + 1;
    snprintf(file, (size_t)(path + PATH_MAX - file), "%s", name);
}

bool has_probe(const char *name) {
    char path[PATH_MAX];
    find_probe(name, path);
    return access(path, X_OK) == 0;
}

static FILE *new_temporary_file(void) {
    FILE *file = tmpfile();
    if (!file) fail("cannot make a temporary file: %s", strerror(errno));
    return file;
}

typedef struct {
    pid_t id;
    FILE *log; /* its stderr, which is shown only if it fails, as TensorFlow cannot be silenced */
} process;

static process start(const launch *how, int output) {
    char path[PATH_MAX];
    find_probe(how->words[0], path);
    fflush(stdout);
    FILE *log = new_temporary_file();
    const pid_t child = fork();
    if (child < 0) fail("cannot start a process: %s", strerror(errno));
    if (child > 0) return (process){child, log};
    dup2(output, STDOUT_FILENO);
    dup2(fileno(log), STDERR_FILENO);
    if (how->input) lseek(dup2(fileno(how->input), STDIN_FILENO), 0, SEEK_SET);
    if (how->library_path) setenv("LD_LIBRARY_PATH", how->library_path, 1);
    execv(path, (char *const *)how->words);
    fail("cannot run %s: %s", path, strerror(errno));
}

static void wait_for(process child, const launch *how) {
    int outcome;
    if (waitpid(child.id, &outcome, 0) < 0 || outcome != 0) {
        rewind(child.log);
        for (int byte; (byte = fgetc(child.log)) != EOF;) fputc(byte, stderr);
        fail("%s '%s' did not run%s", how->words[0], how->words[1],
             how->library_path ? " on the other library" : "");
    }
    fclose(child.log);
}

figures no_figures(void) {
    return (figures){{NAN, NAN, NAN, NAN}, NAN};
}

void measure(const launch *how, figures *least) {
    int ends[2];
    if (pipe(ends) < 0) fail("cannot make a pipe: %s", strerror(errno));
    const double started = seconds_now();
    const process child = start(how, ends[1]);
    close(ends[1]);
    FILE *lines = fdopen(ends[0], "r");
    char line[64];
    for (int i = 0; i < MOST_FIGURES && fgets(line, sizeof line, lines); i++) {
        if (i == 0) least->first_ms = fmin(least->first_ms, 1e3 * (seconds_now() - started));
        least->items[i] = fmin(least->items[i], strtod(line, NULL));
    }
    wait_for(child, how);
    fclose(lines);
}

FILE *output_of(const launch *how) {
    FILE *file = new_temporary_file();
    wait_for(start(how, fileno(file)), how);
    rewind(file);
    return file;
}

void list_rows(const char *probe, row_list *out) {
    FILE *lines = output_of(&(launch){{probe, "--list"}});
    out->count = 0;
    for (char line[256]; fgets(line, sizeof line, lines);) {
        if (out->count == COUNT(out->items)) fail("%s has too many rows", probe);
        row *next = &out->items[out->count++];
        char *rest = line;
        snprintf(next->section, sizeof next->section, "%s", strsep(&rest, "/"));
        snprintf(next->name, sizeof next->name, "%s", rest ? strsep(&rest, "\t") : "");
        next->amount = rest ? strtod(rest, NULL) : 0;
    }
    fclose(lines);
}
