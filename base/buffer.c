#include "base/buffer.h"

#include "base/block.h"
#include "base/headroom.h"
#include "base/memory.h"
#include "base/thread.h"
#include "base/tuning.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

/* The first block of a list, while the list is in the cache. */
typedef struct entry {
    tr_idle_block list;
    TAILQ_ENTRY(entry) by_age;
    LIST_ENTRY(entry) in_class;
    size_t size;
    unsigned period; /* in which it came */
} entry;

_Static_assert(sizeof(entry) <= TR_BLOCK_ALIGNMENT, "the smallest block holds an entry");

typedef TAILQ_HEAD(, entry) entries;

static size_t machine_bytes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all below */
static entries oldest_first = TAILQ_HEAD_INITIALIZER(oldest_first);
static LIST_HEAD(, entry) classes[TR_SIZE_CLASSES];
static tr_memory_use use;
static size_t peak, former_peak; /* of use.live, in this period and the last */
static unsigned period;

/* The thread that ends periods. It runs only while there is something to give back. */
static struct {
    pthread_t thread;
    pthread_cond_t dismissed;
    bool is_running, needs_join;
    uintptr_t number; /* one that finds another number here has been dismissed */
} sweeper = {.dismissed = PTHREAD_COND_INITIALIZER};

static bool is_mapped(size_t size) {
    return TR_RECYCLES_BLOCKS && size >= TR_MAPPED_BYTES;
}

/* ---- The cache ---- */

static void add_live(size_t size) {
    use.live += size;
    if (use.live > peak) peak = use.live;
}

static void unlist(entry *idle) {
    TAILQ_REMOVE(&oldest_first, idle, by_age);
    LIST_REMOVE(idle, in_class);
    use.idle -= idle->size * idle->list.depth;
}

/* Takes out the oldest entries until `most` bytes are left, or they are younger than `age` periods. */
static void evict(size_t most, unsigned age, entries *out) {
    for (entry *idle; use.idle > most && period - (idle = TAILQ_FIRST(&oldest_first))->period >= age;) {
        unlist(idle);
        TAILQ_INSERT_TAIL(out, idle, by_age);
    }
}

static void evict_past_budget(entries *out) {
    evict((peak > former_peak ? peak : former_peak) - use.live + TR_BUDGET_SLACK_BYTES, 0, out);
}

/* Unmapping takes long, so it waits until the lock is free. */
static void unlock_and_free(entries *evicted) {
    pthread_mutex_unlock(&lock);
    for (entry *idle = TAILQ_FIRST(evicted), *younger; idle; idle = younger) {
        younger = TAILQ_NEXT(idle, by_age);
        if (is_mapped(idle->size))
            munmap(idle, idle->size);
        else
            tr_free_idle_list(&idle->list);
    }
}

tr_idle_block *tr_take_idle(size_t class) {
    pthread_mutex_lock(&lock);
    entry *idle = LIST_FIRST(&classes[class]);
    if (idle) unlist(idle);
    if (idle && is_mapped(idle->size)) add_live(idle->size);
    pthread_mutex_unlock(&lock);
    return idle ? &idle->list : NULL;
}

static void *sweep(void *number) {
    pthread_mutex_lock(&lock);
    while (sweeper.number == (uintptr_t)number && use.idle > TR_IDLE_FLOOR_BYTES) {
        struct timespec end;
        clock_gettime(CLOCK_REALTIME, &end);
        end.tv_sec += TR_IDLE_SECONDS;
        if (pthread_cond_timedwait(&sweeper.dismissed, &lock, &end) != ETIMEDOUT) continue;
        entries evicted = TAILQ_HEAD_INITIALIZER(evicted);
        evict(0, 1, &evicted);
        period++;
        former_peak = peak;
        peak = use.live;
        unlock_and_free(&evicted);
        pthread_mutex_lock(&lock);
    }
    if (sweeper.number == (uintptr_t)number) sweeper.is_running = false;
    pthread_mutex_unlock(&lock);
    return NULL;
}

void tr_keep_idle(size_t class, size_t size, tr_idle_block *list) {
    entry *idle = (entry *)list;
    entries evicted = TAILQ_HEAD_INITIALIZER(evicted);
    pthread_mutex_lock(&lock);
    idle->size = size;
    idle->period = period;
    TAILQ_INSERT_TAIL(&oldest_first, idle, by_age);
    LIST_INSERT_HEAD(&classes[class], idle, in_class);
    use.idle += size * list->depth;
    if (is_mapped(size)) use.live -= size;
    evict_past_budget(&evicted);
    if (use.idle > TR_IDLE_FLOOR_BYTES && !sweeper.is_running) {
        if (sweeper.needs_join) pthread_join(sweeper.thread, NULL); /* it is past its last use of the lock */
        sweeper.is_running = sweeper.needs_join =
            tr_thread_start(&sweeper.thread, "troupe-sweep", sweep, (void *)sweeper.number);
    }
    unlock_and_free(&evicted);
}

void tr_release_idle(void) {
    entries evicted = TAILQ_HEAD_INITIALIZER(evicted);
    pthread_mutex_lock(&lock);
    evict(0, 0, &evicted);
    peak = former_peak = use.live;
    const pthread_t thread = sweeper.thread;
    const bool needs_join = sweeper.needs_join;
    sweeper.is_running = sweeper.needs_join = false;
    sweeper.number++;
    pthread_cond_broadcast(&sweeper.dismissed);
    unlock_and_free(&evicted);
    if (needs_join) pthread_join(thread, NULL);
}

tr_memory_use tr_memory_in_use(void) {
    pthread_mutex_lock(&lock);
    const tr_memory_use now = use;
    pthread_mutex_unlock(&lock);
    return now;
}

/* ---- Fresh memory ---- */

/* Huge pages spare the kernels most faults and misses of the TLB. Only those that `used` bytes would fill are
 * asked for, so they cost no memory. */
void *tr_map_pages(size_t size, size_t used) {
    const size_t huge = used / TR_HUGE_PAGE_BYTES * TR_HUGE_PAGE_BYTES, extra = huge ? TR_HUGE_PAGE_BYTES : 0;
    char *room = mmap(NULL, size + extra, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) return NULL;
    if (!huge) return room;
    const size_t skipped = -(uintptr_t)room % TR_HUGE_PAGE_BYTES;
    if (skipped) munmap(room, skipped);
    munmap(room + skipped + size, extra - skipped);
    madvise(room + skipped, huge, MADV_HUGEPAGE);
    return room + skipped;
}

static void *from_system(size_t size, size_t used) {
    void *block = NULL;
    if (is_mapped(size)) return tr_map_pages(size, used);
    return posix_memalign(&block, TR_BLOCK_ALIGNMENT, size ? size : 1) ? NULL : block;
}

void *tr_fresh_block(size_t size, size_t used) {
    /* The kernel may promise more than it has, and kill us when we touch it. */
    if (used > machine_bytes) return NULL;
    tr_count_allocation(size);
    void *block = from_system(size, used);
    if (!block) {
        tr_release_idle();
        block = from_system(size, used);
    }
    if (!block || !is_mapped(size)) return block;
    entries evicted = TAILQ_HEAD_INITIALIZER(evicted);
    pthread_mutex_lock(&lock);
    add_live(size);
    evict_past_budget(&evicted);
    unlock_and_free(&evicted);
    return block;
}

/* ---- Forks ---- */

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

static void in_parent(void) {
    pthread_mutex_unlock(&lock);
}

static void in_child(void) {
    sweeper.is_running = sweeper.needs_join = false;
    pthread_cond_init(&sweeper.dismissed, NULL);
    pthread_mutex_unlock(&lock);
}

/* Before the scheduler's handlers, so that those run first and may still free blocks. */
__attribute__((constructor(101))) static void set_up(void) {
    machine_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    pthread_atfork(before_fork, in_parent, in_child);
}
