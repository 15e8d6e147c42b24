/* A row of a table of flags. Only options.c and the files with such tables include this. */
#pragma once

#include "cli/flags/options.h"

typedef enum {
    SWITCH,
    TEXT,
    TEXTS,
    INTEGER,
    REAL,
    TRUTH,   /* an int64_t: 1 for the flag alone or with true, and 0 with false */
    IGNORED, /* adds its own name to a list of texts. Without a value_name it is spelt as a TRUTH */
} flag_kind;

typedef struct {
    const char *name, *value_name;
    unsigned group;
    flag_kind kind;
    size_t offset;
    const char *help; /* without it, --help leaves the flag out */
    double least, most;
    const char *alias;
} flag;

#define AT(member) offsetof(tr_options, member)

/* Ends with a zeroed row. */
extern const flag tr_serve_flags[];
