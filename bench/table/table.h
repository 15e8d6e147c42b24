/* The table that troupe-bench prints, a section at a time. */
#pragma once

#include <regex.h>
#include <stdbool.h>

enum {
    NAME_WIDTH = 36
};

typedef struct {
    regex_t filter;
    int rounds;
    const char *seconds;       /* as probes take it */
    const char *other_library; /* an LD_LIBRARY_PATH, or NULL */
    const char *section;       /* of the latest row */
    bool results_differ;
} table;

bool is_wanted(const table *self, const char *section, const char *row);
/* True before a section's first row: its name has then been printed, and its columns' names should follow. */
bool begins_section(table *self, const char *section);

void print_actor_rows(table *self);
void print_graph_rows(table *self, const char *section);
void print_tcp_rows(table *self);
void print_scaling_rows(table *self);
