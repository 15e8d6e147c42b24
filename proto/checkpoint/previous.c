#include "proto/checkpoint/previous.h"

#include "base/limits.h"
#include "proto/checkpoint/bundle.h"

#include <fcntl.h>
#include <unistd.h>

static const char *previous_of(const char *prefix, tr_arena *arena) {
    return tr_arena_format(arena, "%s.previous", prefix);
}

/* Empty if it cannot be read. */
static tr_bytes index_bytes(const char *prefix, tr_arena *arena) {
    tr_bytes bytes = {0};
    tr_status_free(tr_read_file_into(tr_bundle_index_path(prefix, arena), TR_MAX_PROTO_BYTES, arena, &bytes));
    return bytes;
}

const char *tr_prefix_in_force(const char *prefix, tr_arena *arena) {
    const char *previous = previous_of(prefix, arena);
    const tr_bytes kept = index_bytes(previous, arena);
    return kept.size && tr_bytes_equal(kept, index_bytes(prefix, arena)) ? previous : prefix;
}

/* 0 if there is no sound index. */
static int shard_count_of(const char *prefix, tr_arena *arena) {
    tr_bundle_index index = {0};
    tr_status_free(tr_bundle_read_index(prefix, arena, &index));
    return index.shard_count;
}

static bool add_name(const char *path, const char *name) {
    unlink(name);
    return linkat(AT_FDCWD, path, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

static void remove_shards(const char *previous, int count, tr_arena *arena) {
    for (int shard = 0; shard < count; shard++)
        if (unlink(tr_bundle_data_path(previous, shard, count, arena)) != 0) return;
}

tr_status *tr_keep_previous(const char *prefix, tr_arena *arena) {
    const int count = shard_count_of(prefix, arena);
    if (count <= 0 || tr_prefix_in_force(prefix, arena) != prefix) return NULL;
    TR_TRY(tr_drop_previous(prefix, arena));
    const char *previous = previous_of(prefix, arena);
    bool kept = true;
    for (int shard = 0; kept && shard < count; shard++)
        kept = add_name(tr_bundle_data_path(prefix, shard, count, arena),
                        tr_bundle_data_path(previous, shard, count, arena));
    if (kept && add_name(tr_bundle_index_path(prefix, arena), tr_bundle_index_path(previous, arena)))
        return tr_sync_path(tr_path_folder(prefix, arena));
    remove_shards(previous, count, arena);
    return NULL;
}

tr_status *tr_drop_previous(const char *prefix, tr_arena *arena) {
    const char *previous = previous_of(prefix, arena);
    const int count = shard_count_of(previous, arena);
    if (count <= 0) return NULL;
    TR_TRY(tr_sync_path(tr_path_folder(prefix, arena)));
    unlink(tr_bundle_index_path(previous, arena));
    remove_shards(previous, count, arena);
    return NULL;
}
