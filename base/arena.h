/* Bookkeeping memory that is freed all at once. A zeroed arena is empty. */
#pragma once

#include "base/status.h"

#include <stddef.h>

typedef struct {
    struct tr_arena_chunk *chunks;
    struct tr_arena_cleanup *cleanups;
    char *next;
    size_t left;
    size_t total; /* bytes taken from the system */
} tr_arena;

/* Zeroed, 16-byte aligned, and never NULL. */
void *tr_arena_alloc(tr_arena *arena, size_t size) __attribute__((returns_nonnull));
void *tr_arena_array(tr_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *tr_arena_copy(tr_arena *arena, const void *memory, size_t size);
/* The copy ends with a NUL, which `size` does not count. */
char *tr_arena_text(tr_arena *arena, const void *text, size_t size);
char *tr_arena_strdup(tr_arena *arena, const char *text);
char *tr_arena_format(tr_arena *arena, const char *format, ...) TR_PRINTF(2);

/* Calls cleanup(value) when the arena is freed, latest first. */
void tr_arena_on_free(tr_arena *arena, void (*cleanup)(void *), void *value);
/* Leaves the arena empty and usable. */
void tr_arena_free(tr_arena *arena);
