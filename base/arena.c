#include "base/arena.h"

#include "base/buffer.h"
#include "base/headroom.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/tuning.h"

#include <string.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 16,
    FIRST_CHUNK = 1024,
    LARGEST_CHUNK = 256 << 10,
    HUGE_PAGE = TR_HUGE_PAGE_BYTES,
    /* An arena this large goes on in huge pages: walking it would otherwise miss the TLB at most steps. */
    LARGE_ARENA = 2 * HUGE_PAGE,
};

struct tr_arena_chunk {
    struct tr_arena_chunk *next;
    bool is_huge_page;
    _Alignas(ALIGNMENT) char bytes[];
};

struct tr_arena_cleanup {
    struct tr_arena_cleanup *next;
    void (*run)(void *);
    void *value;
};

static char *link_chunk(tr_arena *arena, struct tr_arena_chunk *chunk, size_t size) {
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    arena->total += size;
    return chunk->bytes;
}

/* On any thread but the first, glibc opens its heap only as far as the request at hand, so thousands of small
 * arenas cost a system call for each page. A larger request now and then opens it for those that follow. */
static void open_heap_ahead(size_t size) {
    enum {
        AHEAD = 120 << 10 /* malloc would map a larger one by itself */
    };
    static _Thread_local size_t taken;
    taken += size;
    if (taken < AHEAD) return;
    taken = 0;
    void *volatile room = malloc(AHEAD); /* volatile, or the compiler drops the pair */
    free(room);
}

static char *add_chunk(tr_arena *arena, size_t size) {
    open_heap_ahead(size);
    return link_chunk(arena, tr_alloc(sizeof(struct tr_arena_chunk) + size), size);
}

/* False if the arena is too small for one, or there is none to be had. */
static bool open_huge_page(tr_arena *arena) {
    struct tr_arena_chunk *chunk = arena->total < LARGE_ARENA ? NULL : tr_map_pages(HUGE_PAGE, HUGE_PAGE);
    if (!chunk) return false;
    tr_count_allocation(HUGE_PAGE);
    chunk->is_huge_page = true;
    arena->left = HUGE_PAGE - sizeof *chunk;
    arena->next = link_chunk(arena, chunk, arena->left);
    return true;
}

void *tr_arena_alloc(tr_arena *arena, size_t size) {
    size = size ? (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : ALIGNMENT;
    if (size > arena->left) {
        const size_t chunk = (size_t)tr_min(tr_max((int64_t)arena->total, FIRST_CHUNK), LARGEST_CHUNK);
        if (size > chunk / 4) return add_chunk(arena, size);
        if (!open_huge_page(arena)) {
            arena->next = add_chunk(arena, chunk);
            arena->left = chunk;
        }
    }
    char *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *tr_arena_array(tr_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) return tr_allocated(NULL);
    return tr_arena_alloc(arena, bytes);
}

void *tr_arena_copy(tr_arena *arena, const void *memory, size_t size) {
    void *copy = tr_arena_alloc(arena, size);
    if (size) memcpy(copy, memory, size);
    return copy;
}

char *tr_arena_text(tr_arena *arena, const void *text, size_t size) {
    char *copy = tr_arena_alloc(arena, size + 1);
    if (size) memcpy(copy, text, size);
    return copy;
}

char *tr_arena_strdup(tr_arena *arena, const char *text) {
    return tr_arena_text(arena, text, strlen(text));
}

char *tr_arena_format(tr_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = tr_vformat(format, arguments);
    va_end(arguments);
    char *copy = tr_arena_strdup(arena, text);
    free(text);
    return copy;
}

void tr_arena_on_free(tr_arena *arena, void (*cleanup)(void *), void *value) {
    struct tr_arena_cleanup *entry = tr_arena_alloc(arena, sizeof *entry);
    *entry = (struct tr_arena_cleanup){arena->cleanups, cleanup, value};
    arena->cleanups = entry;
}

void tr_arena_free(tr_arena *arena) {
    for (struct tr_arena_cleanup *entry = arena->cleanups; entry; entry = entry->next)
        entry->run(entry->value);
    for (struct tr_arena_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        if (chunk->is_huge_page)
            munmap(chunk, HUGE_PAGE);
        else
            free(chunk);
    }
    *arena = (tr_arena){0};
}
