/* Runs the probes, which lie beside this program. One that fails ends the benchmark. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum {
    MOST_WORDS = 4,
    MOST_FIGURES = 4
};

typedef struct {
    const char *words[MOST_WORDS + 1]; /* the probe's name and its arguments */
    const char *library_path;          /* NULL for Troupe */
    FILE *input;                       /* optional; it is read from its start */
} launch;

/* NAN until they have been measured. */
typedef struct {
    double items[MOST_FIGURES];
    double first_ms; /* from the start of the process to its first figure */
} figures;

figures no_figures(void);
bool has_probe(const char *name);
/* Lowers each of `least` to what this run tells. */
void measure(const launch *how, figures *least);
/* A temporary file with all that the probe prints, for the caller to close. */
FILE *output_of(const launch *how);

typedef struct {
    char section[16], name[64];
    double amount; /* what the section makes of it: operations, bytes or a size */
} row;

typedef struct {
    row items[64];
    int count;
} row_list;

void list_rows(const char *probe, row_list *out);
