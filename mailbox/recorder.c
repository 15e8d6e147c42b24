#include "mailbox/internal.h"

struct tr_recorder {
    pthread_mutex_t lock;
    TR_VEC(tr_ring *) rings;
};

tr_recorder *tr_recorder_new(void) {
    tr_recorder *recorder = tr_alloc(sizeof *recorder);
    pthread_mutex_init(&recorder->lock, NULL);
    return recorder;
}

void tr_recorder_free(tr_recorder *recorder) {
    for (int i = 0; i < recorder->rings.count; i++) free(recorder->rings.items[i]);
    tr_vec_free(&recorder->rings);
    pthread_mutex_destroy(&recorder->lock);
    free(recorder);
}

tr_ring *tr_recorder_add_ring(tr_recorder *recorder) {
    tr_ring *ring = tr_realloc(NULL, sizeof *ring);
    ring->written = 0;
    pthread_mutex_lock(&recorder->lock);
    tr_vec_push(&recorder->rings, ring);
    pthread_mutex_unlock(&recorder->lock);
    return ring;
}

tr_record *tr_recent_messages(const tr_scheduler *scheduler, int *count) {
    tr_recorder *recorder = scheduler->recorder;
    TR_VEC(tr_record) records = {0};
    pthread_mutex_lock(&recorder->lock);
    for (int i = 0; i < recorder->rings.count; i++) {
        const tr_ring *ring = recorder->rings.items[i];
        const uint64_t oldest = ring->written > TR_RING_RECORDS ? ring->written - TR_RING_RECORDS : 0;
        for (uint64_t at = oldest; at < ring->written; at++)
            tr_vec_push(&records, ring->records[at % TR_RING_RECORDS]);
    }
    pthread_mutex_unlock(&recorder->lock);
    *count = records.count;
    return records.items;
}
