#include "base/shm_pool.h"

#include "base/headroom.h"
#include "base/limits.h"
#include "base/thread.h"
#include "base/tuning.h"

#include <pthread.h>

typedef struct {
    tr_shm *region;
    int64_t taken_ns;
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all of these */
static entry entries[TR_MAX_SHARED_REGIONS];             /* the least recently taken first */
static int count;
static atomic_int users;

static tr_shm *remove_entry(int at) {
    tr_shm *region = entries[at].region;
    memmove(entries + at, entries + at + 1, (size_t)(--count - at) * sizeof *entries);
    return region;
}

/* Other processes may still read it: their mappings keep it. */
static bool is_unused_here(const entry *each) {
    return tr_is_sole_owner(&each->region->object.refs);
}

/* Gives up unused regions: those taken before `since_ns`, and the oldest until there is the room. They are
 * unmapped outside the lock. */
static void evict(int64_t since_ns, int room) {
    tr_shm *evicted[TR_MAX_SHARED_REGIONS];
    int evictions = 0;
    int64_t idle_bytes = 0;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < count; i++)
        if (is_unused_here(&entries[i])) idle_bytes += (int64_t)entries[i].region->size;
    for (int i = 0; i < count; i++) {
        const bool is_crowded = count + room > TR_MAX_SHARED_REGIONS || idle_bytes > TR_MAX_IDLE_SHARED_BYTES;
        if (users && !(is_unused_here(&entries[i]) && (is_crowded || entries[i].taken_ns < since_ns)))
            continue;
        idle_bytes -= (int64_t)entries[i].region->size;
        evicted[evictions++] = remove_entry(i--);
    }
    pthread_mutex_unlock(&lock);
    while (evictions) tr_object_release(evicted[--evictions]);
}

void tr_shm_pool_trim(void) {
    evict(tr_monotonic_ns() - TR_IDLE_SECONDS * INT64_C(1000000000), 0);
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

static void in_parent(void) {
    pthread_mutex_unlock(&lock);
}

/* The parent goes on writing to its regions, and the child has none of its connections. */
static void in_child(void) {
    users = 0;
    pthread_mutex_unlock(&lock);
    evict(0, 0);
}

static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

void tr_shm_pool_join(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    users++;
}

void tr_shm_pool_leave(void) {
    if (!--users) evict(0, 0);
}

bool tr_shm_pool_serves(void) {
    return users > 0;
}

/* Under the lock. Takes the region, and returns a reference of the caller's own. */
static tr_shm *hand_out(tr_shm *region) {
    tr_shm_add_reader(region);
    if (!users || count == TR_MAX_SHARED_REGIONS) return region;
    entries[count++] = (entry){region, tr_monotonic_ns()};
    return tr_object_retain(region);
}

/* The latest that fits, as its pages are the likeliest to be in a cache. */
static tr_shm *take_idle(size_t size) {
    tr_shm *found = NULL;
    pthread_mutex_lock(&lock);
    for (int i = count - 1; !found && i >= 0; i--) {
        const tr_shm *region = entries[i].region;
        if (region->size >= size && region->size / 2 < size && !tr_shm_has_readers(region))
            found = hand_out(remove_entry(i));
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static bool has_room(void) {
    evict(0, 1);
    pthread_mutex_lock(&lock);
    const bool room = count < TR_MAX_SHARED_REGIONS;
    pthread_mutex_unlock(&lock);
    return room;
}

/* Four sizes a doubling, so that tensors of changing shapes find regions that fit. */
static size_t rounded(size_t size) {
    if (size <= TR_LEAST_SHARED_BYTES) return TR_LEAST_SHARED_BYTES;
    const int step = 61 - __builtin_clzll(size - 1);
    return (((size - 1) >> step) + 1) << step;
}

tr_shm *tr_shm_pool_take(size_t size) {
    if (!users) return NULL;
    size = rounded(size);
    tr_shm *region = take_idle(size);
    if (region || !has_room() || !tr_has_memory(size)) return region;
    tr_status_free(tr_shm_new(size, &region));
    if (!region) return NULL;
    pthread_mutex_lock(&lock);
    hand_out(region);
    pthread_mutex_unlock(&lock);
    return region;
}

/* A region too large to be kept for the next step would cost more than the copy that it spares. */
tr_status *tr_tensor_new_shared(tr_dtype dtype, const tr_shape *shape, tr_tensor **out) {
    const int64_t elements = tr_dtype_is_plain(dtype) ? tr_shape_count(shape) : 0;
    const size_t bytes =
        elements > 0 && elements <= TR_MAX_TENSOR_BYTES ? (size_t)elements * tr_dtype_size(dtype) : 0;
    const bool pays = bytes > TR_LEAST_SHARED_BYTES && bytes <= TR_MAX_IDLE_SHARED_BYTES / 2;
    tr_shm *region = pays ? tr_shm_pool_take(bytes) : NULL;
    if (!region) return tr_tensor_new(dtype, shape, out);
    tr_status *status = tr_shm_wrap(region, 0, dtype, shape, out);
    tr_object_release(region);
    return status;
}
