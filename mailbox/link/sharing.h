/* A connection's shared memory: a piece names its place in a region, and only that name travels by tcp. */
#pragma once

#include "base/shm.h"
#include "mailbox/link/stream.h"

/* As it travels. Its sender has counted a reader for it. */
typedef struct {
    tr_shm_name region;
    uint64_t offset, size;
} tr_shm_stretch;

/* One of ours, which must keep its name until the peer has reported so many bytes. */
typedef struct {
    tr_shm *region;
    int64_t through;
} tr_unreported_region;

/* One of the peer's, which is likely to come again. */
typedef struct {
    tr_shm *region;
    int idle_beats;
} tr_mapped_region;

/* A zeroed one shares nothing. */
typedef struct {
    bool peer_can_map, can_map; /* as the handshake has found */
    TR_VEC(tr_unreported_region) unreported;
    TR_VEC(tr_mapped_region) mapped; /* the least recently used first */
} tr_sharing;

void tr_sharing_begin(tr_sharing *sharing);
void tr_sharing_take_report(tr_sharing *sharing, int64_t reported);
/* Gives back what has been idle for a while. */
void tr_sharing_beat(tr_sharing *sharing);
void tr_sharing_end(tr_sharing *sharing);

/* Finds the bytes in one of our regions, or copies them to one. False if there is none to be had. */
bool tr_sharing_put(tr_sharing *sharing, tr_stretch stretch, int64_t through, tr_shm_stretch *out);
/* A blob over the bytes where they lie. Trusts nothing. */
tr_status *tr_sharing_get(tr_sharing *sharing, const tr_shm_stretch *place, tr_tensor **out);
/* Whether so many regions are being read that a blob should be copied out of its own. */
bool tr_sharing_is_crowded(const tr_sharing *sharing);
