#include "mailbox/trace/holdings.h"

#include "base/block.h"
#include "base/buffer.h"
#include "mailbox/internal.h"
#include "proto/file.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    PEAK_BLOCK_BYTES = 16 << 10,
    MOST_HOLDINGS = (PEAK_BLOCK_BYTES - sizeof(tr_trace_block) - sizeof(tr_peak)) / sizeof(tr_holding),
};

typedef struct tr_held_block {
    uint64_t address; /* 0 once it is freed */
    tr_holding holding;
    bool is_claimed; /* until then it is on a ring's list, which frees it if it has been freed */
} held_block;

static pthread_mutex_t lock =
    PTHREAD_MUTEX_INITIALIZER; /* for `watch`, and for what rings have not claimed */

static struct {
    tr_recorder *recorder; /* or NULL */
    tr_table blocks;       /* by address */
    tr_table small;        /* holdings, by kind and name: by how much small blocks grew in their turns */
    int64_t watched_bytes, most_watched;
    int64_t mapped, heap;              /* at the last sample */
    int64_t most_needed, listed_bytes; /* when the holders were listed */
    bool is_list_stale;
    int64_t needed_by_stage;
} watch;

tr_residence tr_resident_bytes(void) {
    tr_text text = {0};
    tr_status_free(tr_read_file("/proc/self/statm", 1 << 10, &text));
    char *next = strchr(tr_text_string(&text), ' ');
    const int64_t resident = next ? strtoll(next, &next, 10) : 0, shared = next ? strtoll(next, NULL, 10) : 0;
    tr_text_free(&text);
    return (tr_residence){resident * sysconf(_SC_PAGESIZE), shared * sysconf(_SC_PAGESIZE)};
}

/* ---- Blocks ---- */

static void note_block(const void *block, size_t size) {
    const uint64_t address = (uintptr_t)block;
    pthread_mutex_lock(&lock);
    if (watch.recorder && size) {
        tr_ring *ring = tr_current && tr_current->ring->recorder == watch.recorder ? tr_current->ring : NULL;
        const held_block fresh = {address, {TR_HELD_BY_PROGRAM, .bytes = (int64_t)size, .count = 1}, !ring};
        held_block *held = tr_memdup(&fresh, sizeof fresh);
        tr_table_put(&watch.blocks, tr_id_key(&held->address), held);
        if (ring) tr_vec_push(&ring->unclaimed, held);
        watch.watched_bytes += (int64_t)size;
    }
    held_block *freed = size ? NULL : tr_table_remove(&watch.blocks, tr_id_key(&address));
    if (freed) {
        watch.watched_bytes -= freed->holding.bytes;
        freed->address = 0;
        if (freed->is_claimed) free(freed);
    }
    pthread_mutex_unlock(&lock);
}

void tr_holdings_rename(tr_ring *ring, const void *block, tr_holder_kind kind, tr_name name) {
    const uint64_t address = (uintptr_t)block;
    pthread_mutex_lock(&lock);
    held_block *held = tr_table_get(&watch.blocks, tr_id_key(&address));
    if (held) {
        const bool was_named = held->holding.kind == kind;
        held->holding.kind = kind;
        held->holding.name = name;
        /* The list may have been made a moment ago, with the block under its maker's name. */
        watch.is_list_stale |= !was_named && watch.watched_bytes >= watch.listed_bytes;
    }
    if (watch.is_list_stale) ring->sampled_ns = 0;
    pthread_mutex_unlock(&lock);
}

/* Returns the bytes of those that are gone already. */
static int64_t claim_blocks(tr_ring *ring, tr_holding owner) {
    int64_t scratch = 0;
    for (int i = 0; i < ring->unclaimed.count; i++) {
        held_block *held = ring->unclaimed.items[i];
        held->is_claimed = true;
        if (held->holding.kind == TR_HELD_BY_PROGRAM)
            held->holding = (tr_holding){owner.kind, owner.name, owner.step, held->holding.bytes, 1};
        if (held->address) continue;
        scratch += held->holding.bytes;
        free(held);
    }
    ring->unclaimed.count = 0;
    return scratch;
}

/* ---- The peak ---- */

static void add_holding(tr_table *sums, tr_holding more) {
    const size_t key_size = offsetof(tr_holding, step);
    tr_holding *sum = tr_table_get(sums, (tr_bytes){(const char *)&more, key_size});
    if (!sum) {
        sum = tr_memdup(&more, sizeof more);
        tr_table_put(sums, (tr_bytes){(const char *)sum, key_size}, sum);
        return;
    }
    sum->bytes += more.bytes;
    sum->count += more.count;
    if (more.step < sum->step) sum->step = more.step;
}

static void free_values(tr_table *table) {
    for (int i = 0; i < table->count; i++) free(table->entries[i].value);
    tr_table_free(table);
}

static int largest_first(const void *a, const void *b) {
    const tr_holding *x = ((const tr_table_entry *)a)->value, *y = ((const tr_table_entry *)b)->value;
    return (x->bytes < y->bytes) - (x->bytes > y->bytes);
}

static void list_holders(tr_trace_block *block, tr_holding scratch) {
    tr_table sums = {0};
    add_holding(&sums, scratch);
    for (int i = 0; i < watch.blocks.count; i++) {
        const held_block *held = watch.blocks.entries[i].value;
        add_holding(&sums, held->holding);
        watch.is_list_stale |= !held->is_claimed; /* another thread is in the midst of a node */
    }
    for (int i = 0; i < watch.small.count; i++)
        add_holding(&sums, *(const tr_holding *)watch.small.entries[i].value);
    qsort(sums.entries, (size_t)sums.count, sizeof(tr_table_entry), largest_first);
    tr_holding *listed = (tr_holding *)((tr_peak *)(block + 1) + 1);
    block->used = (uint64_t)tr_min(sums.count, MOST_HOLDINGS);
    for (uint64_t i = 0; i < block->used; i++) listed[i] = *(const tr_holding *)sums.entries[i].value;
    free_values(&sums);
}

/* A stage that has filled its buffer goes on holding it, so it stays the one to blame until much more is
 * needed. */
static void note_stage(tr_peak *peak, int64_t needed) {
    int64_t taken = 0;
    const tr_name stage = tr_busiest_stage(watch.recorder, &taken);
    if (taken <= peak->taken && needed < watch.needed_by_stage + watch.needed_by_stage / 4) return;
    peak->stage = stage;
    peak->taken = taken;
    watch.needed_by_stage = needed;
}

static void sample(tr_holding owner, int64_t scratch, int64_t now_ns) {
    tr_peak *peak = (tr_peak *)(watch.recorder->peak + 1);
    const tr_residence now = tr_resident_bytes();
    const tr_memory_use use = tr_memory_in_use();
    const int64_t mapped = tr_max((int64_t)use.live, watch.watched_bytes) + (int64_t)use.idle,
                  heap = now.resident - now.shared - mapped;
    if (mapped == watch.mapped && heap != watch.heap)
        add_holding(&watch.small,
                    (tr_holding){TR_HELD_IN_SMALL_BLOCKS, owner.name, owner.step, heap - watch.heap});
    watch.mapped = mapped;
    watch.heap = heap;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    peak->most_ever = (int64_t)usage.ru_maxrss * 1024;
    if (now.resident > peak->most_resident) {
        peak->most_resident = now.resident;
        peak->shared = now.shared;
    }
    /* A block that was taken and freed again is idle by now, and may have served several times. */
    scratch = tr_min(scratch, (int64_t)use.idle);
    const int64_t needed = now.resident - now.shared - (int64_t)use.idle + scratch;
    const int64_t margin = watch.is_list_stale ? -watch.most_needed / 100 : watch.most_needed / 100;
    watch.is_list_stale = false;
    if (needed <= watch.most_needed + margin) return;
    watch.most_needed = tr_max(watch.most_needed, needed);
    watch.listed_bytes = watch.watched_bytes;
    peak->time_ns = now_ns;
    peak->step = owner.step;
    peak->owner = owner.name;
    note_stage(peak, needed);
    peak->large = watch.watched_bytes + scratch;
    peak->needed = needed;
    list_holders(watch.recorder->peak, (tr_holding){TR_HELD_AS_SCRATCH, owner.name, owner.step, scratch, 1});
}

void tr_holdings_settle(tr_ring *ring, tr_holding owner, int64_t now_ns) {
    const bool is_due = now_ns - ring->sampled_ns > TR_SAMPLE_NS;
    pthread_mutex_lock(&lock);
    const int64_t scratch = claim_blocks(ring, owner);
    if (watch.recorder == ring->recorder &&
        (is_due || watch.is_list_stale || watch.watched_bytes + scratch > watch.most_watched)) {
        watch.most_watched = tr_max(watch.most_watched, watch.watched_bytes + scratch);
        sample(owner, scratch, now_ns);
    }
    pthread_mutex_unlock(&lock);
    if (is_due) ring->sampled_ns = now_ns;
}

/* ---- Beginning and ending ---- */

static void begin_watch(tr_recorder *recorder) {
    pthread_mutex_lock(&recorder->lock);
    if (!recorder->peak)
        recorder->peak = tr_trace_memory_add_block(&recorder->memory, TR_BLOCK_PEAK, PEAK_BLOCK_BYTES, 0);
    pthread_mutex_unlock(&recorder->lock);
    const tr_residence now = tr_resident_bytes();
    *(tr_peak *)(recorder->peak + 1) = (tr_peak){.first_resident = now.resident, .first_shared = now.shared};
    watch.recorder = recorder;
    watch.mapped = -1;
    tr_watch_blocks(note_block);
}

static void end_watch(void) {
    tr_watch_blocks(NULL);
    for (int i = 0; i < watch.blocks.count; i++) {
        held_block *held = watch.blocks.entries[i].value;
        held->address = 0;
        if (held->is_claimed) free(held);
    }
    tr_table_free(&watch.blocks);
    free_values(&watch.small);
    memset(&watch, 0, sizeof watch);
}

void tr_holdings_follow_level(tr_recorder *recorder) {
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&recorder->lock);
    const bool watches = recorder->level >= TR_TRACE_STEPS;
    pthread_mutex_unlock(&recorder->lock);
    if (watches && !watch.recorder) begin_watch(recorder);
    if (!watches && watch.recorder == recorder) end_watch();
    pthread_mutex_unlock(&lock);
}

void tr_holdings_leave(tr_recorder *recorder) {
    pthread_mutex_lock(&lock);
    if (watch.recorder == recorder) end_watch();
    for (int i = 0; i < recorder->rings.count; i++) {
        claim_blocks(recorder->rings.items[i], (tr_holding){0});
        tr_vec_free(&recorder->rings.items[i]->unclaimed);
    }
    pthread_mutex_unlock(&lock);
}

/* The recorder is the parent's, and another thread may have been in the midst of anything. */
static void in_child(void) {
    tr_watch_blocks(NULL);
    pthread_mutex_init(&lock, NULL);
    memset(&watch, 0, sizeof watch);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, in_child);
}
