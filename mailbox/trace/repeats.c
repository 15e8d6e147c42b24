#include "mailbox/trace/repeats.h"

#include "base/limits.h"

enum {
    SEEN_PLACES = 1 << 17, /* so an iteration of up to half as many records is known again */
    KEPT_BLOCKS = TR_MAX_TRACED_LOOP_BYTES / 2 / TR_RING_BYTES, /* at either end of a loop */
    TALLIES_A_BLOCK = 63,
};

/* The repeats of one step. */
typedef struct {
    uint64_t step;
    int64_t count;           /* of blocks */
    tr_trace_block **latest; /* KEPT_BLOCKS, which go round; NULL until they are needed */
    tr_table tallies;
    size_t journal_bytes; /* since it began to lose records */
} loop;

static uint64_t mix(uint64_t hash, uint64_t more) {
    hash = (hash ^ more) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* True if it was not there. */
static bool add_seen(tr_repeats *self, uint64_t hash) {
    if (!self->seen || self->seen_count == SEEN_PLACES / 2) {
        free(self->seen);
        self->seen = tr_alloc_array(SEEN_PLACES, sizeof *self->seen);
        self->seen_count = 0;
    }
    size_t at = hash % SEEN_PLACES;
    for (hash |= 1; self->seen[at]; at = (at + 1) % SEEN_PLACES)
        if (self->seen[at] == hash) return false;
    self->seen[at] = hash;
    self->seen_count++;
    return true;
}

static bool has_times(const tr_record *record) {
    return record->kind == TR_KIND_NODE || tr_is_message_kind(record->kind);
}

/* A node's first NaN or Inf is news too. Sets *step to the one that the block's last record serves. */
static bool has_news(tr_repeats *self, const tr_record *records, uint64_t *step) {
    bool found = false;
    uint64_t hash = 0;
    for (const tr_record *record = records; record < records + TR_RING_RECORDS; record++) {
        if (record->kind == TR_KIND_VALUE) {
            tr_value_record value;
            memcpy(&value, record, sizeof value);
            if (value.nans || value.infinities) found |= add_seen(self, mix(hash, value.nans ? 1 : 2));
        } else if (has_times(record) || record->kind == TR_KIND_STEP || record->kind == TR_KIND_FAILURE) {
            *step = record->step ? record->step : self->latest_step;
            hash = mix(mix(mix(1, *step), record->kind), (uint64_t)record->node << 32 | record->from);
            if (!add_seen(self, hash)) continue;
            self->latest_step = *step;
            found = true;
        }
    }
    return found;
}

static tr_tally *tally_for(tr_repeats *self, tr_trace_memory *memory, loop *owner, const tr_record *record) {
    const tr_tally fresh = {record->step, record->kind == TR_KIND_NODE ? record->node : TR_NO_NAME,
                            .first_ns = record->time_ns};
    tr_tally *tally = tr_table_get(&owner->tallies, tr_tally_key(&fresh));
    if (tally) return tally;
    if (!self->tally_block || self->tally_block->used == TALLIES_A_BLOCK)
        self->tally_block = tr_trace_memory_add_block(
            memory, TR_BLOCK_TALLIES, sizeof(tr_trace_block) + TALLIES_A_BLOCK * sizeof fresh, 0);
    tally = (tr_tally *)(self->tally_block + 1) + self->tally_block->used;
    *tally = fresh;
    __atomic_store_n(&self->tally_block->used, self->tally_block->used + 1, __ATOMIC_RELEASE);
    tr_table_put(&owner->tallies, tr_tally_key(tally), tally);
    return tally;
}

static void count_records(tr_repeats *self, tr_trace_memory *memory, loop *owner, const tr_record *records) {
    for (const tr_record *record = records; record < records + TR_RING_RECORDS; record++) {
        if (!has_times(record)) continue;
        tr_tally *tally = tally_for(self, memory, owner, record);
        tally->count++;
        tally->busy_ns += record->duration_ns;
        tally->first_ns = tr_min(tally->first_ns, record->time_ns);
        tally->last_ns = tr_max(tally->last_ns, record->time_ns + record->duration_ns);
    }
}

tr_trace_block *tr_repeats_review(tr_repeats *self, tr_trace_memory *memory, tr_trace_block *full) {
    uint64_t step = 0;
    if (has_news(self, (const tr_record *)(full + 1), &step)) return NULL;
    loop *owner = tr_table_get(&self->loops, tr_id_key(&step));
    if (!owner) {
        owner = tr_memdup(&(loop){step}, sizeof *owner);
        tr_table_put(&self->loops, tr_id_key(&owner->step), owner);
    }
    if (owner->count++ < KEPT_BLOCKS) return NULL;
    if (!owner->latest) owner->latest = tr_alloc_array(KEPT_BLOCKS, sizeof(tr_trace_block *));
    tr_trace_block *oldest = owner->latest[owner->count % KEPT_BLOCKS];
    owner->latest[owner->count % KEPT_BLOCKS] = full;
    if (oldest) count_records(self, memory, owner, (const tr_record *)(oldest + 1));
    return oldest;
}

bool tr_repeats_allow_entry(tr_repeats *self, uint64_t step, size_t size) {
    loop *owner = tr_table_get(&self->loops, tr_id_key(step ? &step : &self->latest_step));
    if (!owner || !owner->tallies.count) return true;
    owner->journal_bytes += size;
    return owner->journal_bytes <= TR_MAX_JOURNALED_LOOP_BYTES;
}

void tr_repeats_clear(tr_repeats *self) {
    for (int i = 0; i < self->loops.count; i++) {
        loop *each = self->loops.entries[i].value;
        tr_table_free(&each->tallies);
        free(each->latest);
        free(each);
    }
    tr_table_free(&self->loops);
    free(self->seen);
    *self = (tr_repeats){.tally_block = self->tally_block};
}
