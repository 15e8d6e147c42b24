/* Lists the ops that the given file lacks, and fails if there are any. */
#include "graph/ops/op.h"
#include "proto/file.h"

#include <stdio.h>

static bool has_line(const char *text, const char *line) {
    const size_t size = strlen(line);
    for (const char *at = text; (at = strstr(at, line)); at += size)
        if ((at == text || at[-1] == '\n') && at[size] == '\n') return true;
    return false;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    tr_text run;
    tr_status *unread = tr_read_file(argv[1], SIZE_MAX, &run);
    if (unread) {
        fprintf(stderr, "%s\n", unread->message);
        return 1;
    }
    int count, missing = 0;
    const tr_op *const *ops = tr_all_ops(&count);
    for (int i = 0; i < count; i++) {
        if (has_line(tr_text_string(&run), ops[i]->name)) continue;
        printf("no test runs %s\n", ops[i]->name);
        missing++;
    }
    printf("ops: %d run out of %d\n", count - missing, count);
    tr_text_free(&run);
    return missing > 0;
}
