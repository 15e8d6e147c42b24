/* Files for tests of the internals, in a folder that is removed when the test program ends. */
#pragma once

#include "proto/file.h"
#include "tests/support/check.h"

/* Holds what the functions below return, and whatever else a test puts there. */
tr_arena *scratch_arena(void);
/* The folders that lead to it are made. */
const char *scratch_path(const char *name);
/* Writes a file, and gives its path. */
const char *scratch_file(const char *name, tr_bytes contents);
const char *scratch_text(const char *name, const char *contents);
/* A copy of any file's bytes, which the test may change. */
tr_bytes contents_of(const char *path);

/* A literal, with any NULs in it. */
#define BYTES(literal) ((tr_bytes){literal, sizeof(literal) - 1})
