#include "bench/table/table.h"

#include <stdio.h>
#include <string.h>

bool is_wanted(const table *self, const char *section, const char *row) {
    char label[128];
    snprintf(label, sizeof label, "%s/%s", section, row);
    return regexec(&self->filter, label, 0, NULL, 0) == 0;
}

bool begins_section(table *self, const char *section) {
    fflush(stdout);
    if (self->section && strcmp(self->section, section) == 0) return false;
    printf("%s%-*s", self->section ? "\n" : "", NAME_WIDTH + 2, section);
    self->section = section;
    return true;
}
