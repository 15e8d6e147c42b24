#include "mailbox/link/sharing.h"

#include "base/limits.h"
#include "base/shm_pool.h"
#include "base/tuning.h"
#include "mailbox/link/state.h"

void tr_sharing_begin(tr_sharing *sharing) {
    sharing->peer_can_map = true;
    tr_shm_pool_join();
}

/* ---- Our regions ---- */

bool tr_sharing_put(tr_sharing *sharing, tr_stretch stretch, int64_t through, tr_shm_stretch *out) {
    const char *bytes = (const char *)stretch.blob->data + stretch.offset;
    const size_t size = stretch.size;
    tr_shm *region = tr_shm_of(stretch.blob);
    if (region && region->is_ours) {
        tr_shm_add_reader(tr_object_retain(region));
    } else {
        region = tr_shm_pool_take(size);
        if (!region) return false;
        bytes = memcpy(region->data, bytes, size);
    }
    tr_vec_push(&sharing->unreported, (tr_unreported_region){region, through});
    *out = (tr_shm_stretch){region->name, (uint64_t)(bytes - region->data), size};
    return true;
}

void tr_sharing_take_report(tr_sharing *sharing, int64_t reported) {
    int kept = 0;
    for (int i = 0; i < sharing->unreported.count; i++) {
        if (sharing->unreported.items[i].through <= reported)
            tr_object_release(sharing->unreported.items[i].region);
        else
            sharing->unreported.items[kept++] = sharing->unreported.items[i];
    }
    sharing->unreported.count = kept;
}

/* ---- The peer's ---- */

static tr_shm *remove_mapped(tr_sharing *sharing, int at) {
    tr_mapped_region *items = sharing->mapped.items;
    tr_shm *region = items[at].region;
    memmove(items + at, items + at + 1, (size_t)(--sharing->mapped.count - at) * sizeof *items);
    return region;
}

/* The peer may have given them up long ago, so no more are kept idle than it would keep. */
static void unmap_idle(tr_sharing *sharing) {
    int64_t bytes = 0;
    for (int i = sharing->mapped.count - 1, count = 0; i >= 0; i--) {
        const tr_mapped_region *each = &sharing->mapped.items[i];
        if (!tr_is_sole_owner(&each->region->object.refs)) continue;
        bytes += (int64_t)each->region->size;
        if (++count > TR_MAX_SHARED_REGIONS || bytes > TR_MAX_IDLE_SHARED_BYTES ||
            each->idle_beats * TR_BEAT_MS > TR_IDLE_SECONDS * 1000)
            tr_object_release(remove_mapped(sharing, i));
    }
}

static tr_status *find_region(tr_sharing *sharing, tr_shm_name name, tr_shm **out) {
    int at = sharing->mapped.count - 1;
    while (at >= 0 && sharing->mapped.items[at].region->name.id != name.id) at--;
    if (at >= 0) {
        *out = remove_mapped(sharing, at);
    } else {
        unmap_idle(sharing);
        tr_status *status = tr_shm_map(name, out);
        /* Its maker has died since. */
        if (status && status->code != TR_RESOURCE_EXHAUSTED) status->code = TR_UNAVAILABLE;
        if (status) return status;
    }
    tr_vec_push(&sharing->mapped, (tr_mapped_region){*out});
    return NULL;
}

tr_status *tr_sharing_get(tr_sharing *sharing, const tr_shm_stretch *place, tr_tensor **out) {
    if (!sharing->can_map) return tr_invalid("a piece in shared memory, which was not agreed on");
    tr_shm *region = NULL;
    TR_TRY(find_region(sharing, place->region, &region));
    if (place->offset > region->size || place->size > region->size - place->offset)
        return tr_invalid("a piece that lies outside its region");
    return tr_shm_wrap(region, place->offset, TR_UINT8, &TR_SHAPE((int64_t)place->size), out);
}

bool tr_sharing_is_crowded(const tr_sharing *sharing) {
    return sharing->mapped.count > 2 * TR_MAX_SHARED_REGIONS;
}

/* ---- Both ---- */

void tr_sharing_beat(tr_sharing *sharing) {
    for (int i = 0; i < sharing->mapped.count; i++)
        if (tr_is_sole_owner(&sharing->mapped.items[i].region->object.refs))
            sharing->mapped.items[i].idle_beats++;
    unmap_idle(sharing);
    if (sharing->peer_can_map) tr_shm_pool_trim();
}

void tr_sharing_end(tr_sharing *sharing) {
    tr_sharing_take_report(sharing, INT64_MAX);
    for (int i = 0; i < sharing->mapped.count; i++) tr_object_release(sharing->mapped.items[i].region);
    tr_vec_free(&sharing->unreported);
    tr_vec_free(&sharing->mapped);
    if (sharing->peer_can_map) tr_shm_pool_leave();
}
