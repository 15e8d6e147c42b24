/* The processes that another has started. */
#pragma once

#include "tests/support/check.h"

#include <glob.h>
#include <stdio.h>
#include <sys/types.h>

/* Returns how many children a process has, and the ids of as many as there is room for. */
static inline int find_children(pid_t of, pid_t *ids, int room) {
    glob_t found;
    assert_int_equal(glob("/proc/[0-9]*/stat", 0, NULL, &found), 0);
    int count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        pid_t pid, parent;
        if (file && fscanf(file, "%d %*s %*c %d", &pid, &parent) == 2 && parent == of) {
            if (count < room) ids[count] = pid;
            count++;
        }
        if (file) fclose(file);
    }
    globfree(&found);
    return count;
}
