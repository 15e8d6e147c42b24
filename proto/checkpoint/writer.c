/* Writing and merging. No file takes its final name until all are written, and the index goes last. */
#include "proto/checkpoint.h"

#include "proto/checkpoint/bundle.h"
#include "proto/checkpoint/previous.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    const char *prefix;
    tr_arena arena;
    tr_table entries; /* key to tr_bundle_entry */
    int shard_count;
    tr_output_file data, index;
} draft;

static void discard(draft *self) {
    if (self->data.stream) tr_output_abandon(&self->data);
    if (self->index.stream) tr_output_abandon(&self->index);
    tr_table_free(&self->entries);
    tr_arena_free(&self->arena);
}

static tr_status *draft_index(draft *self) {
    Tensorflow__VersionDef version = TENSORFLOW__VERSION_DEF__INIT;
    Tensorflow__BundleHeaderProto header = TENSORFLOW__BUNDLE_HEADER_PROTO__INIT;
    version.producer = TR_BUNDLE_VERSION;
    header.version = &version;
    header.num_shards = self->shard_count;
    tr_rows rows = {tr_arena_array(&self->arena, (size_t)self->entries.count + 1, sizeof(tr_row))};
    TR_TRY(tr_bundle_add_row(tr_bytes_of(""), &header, &self->arena, &rows));
    for (int i = 0; i < self->entries.count; i++)
        TR_TRY(tr_bundle_add_row(self->entries.entries[i].key, self->entries.entries[i].value, &self->arena,
                                 &rows));
    TR_TRY(tr_output_open(tr_bundle_index_path(self->prefix, &self->arena), &self->index));
    tr_sorted_table_write(rows, &self->index);
    return tr_output_flush(&self->index);
}

static tr_status *commit_index(draft *self) {
    TR_TRY(tr_output_commit(&self->index));
    tr_remove_stale_drafts(tr_path_folder(self->prefix, &self->arena));
    return tr_drop_previous(self->prefix, &self->arena);
}

/* ---- Writing ---- */

/* Lists a slice under its tensor's name, and gives the key for its bytes. One that is all of the tensor needs
 * neither. */
static tr_status *list_slice(draft *self, const tr_saved_tensor *saved, tr_bytes *key) {
    tr_shape whole;
    tr_slice slice;
    TR_TRY(tr_slice_of_value(saved->slice, &saved->value->shape, &whole, &slice));
    if (tr_shape_equal(&slice.shape, &whole)) return NULL;
    tr_bundle_entry *entry = tr_bundle_entry_new(saved->value->dtype, &whole,
                                                 tr_slice_to_proto(&slice, &self->arena), &self->arena);
    *key = tr_slice_key(saved->name, &slice, &self->arena);
    return tr_bundle_add_entry(&self->entries, saved->name, entry, &self->arena);
}

static tr_status *add_tensor(draft *self, const tr_saved_tensor *saved) {
    tr_bytes key = saved->name;
    if (key.size == 0) return tr_invalid("a tensor needs a name");
    TR_TRY(tr_check_serializable(saved->value->dtype));
    if (saved->slice.size > 0) TR_TRY(list_slice(self, saved, &key));
    tr_bundle_entry *entry =
        tr_bundle_entry_new(saved->value->dtype, &saved->value->shape, NULL, &self->arena);
    TR_TRY(tr_bundle_add_entry(&self->entries, key, entry, &self->arena));
    return tr_bundle_write_tensor(&self->data, saved->value, entry);
}

static tr_status *write_files(draft *self, const tr_saved_tensor *tensors, int count) {
    TR_TRY(tr_make_parent_folders(self->prefix));
    TR_TRY(tr_output_open(tr_bundle_data_path(self->prefix, 0, 1, &self->arena), &self->data));
    for (int i = 0; i < count; i++)
        TR_TRY(tr_status_wrap(add_tensor(self, &tensors[i]), "saving '%.*s'", (int)tensors[i].name.size,
                              tensors[i].name.data));
    TR_TRY(tr_output_flush(&self->data));
    TR_TRY(draft_index(self));
    TR_TRY(tr_keep_previous(self->prefix, &self->arena));
    self->data.replaces |= self->index.replaces;
    TR_TRY(tr_output_commit(&self->data));
    return commit_index(self);
}

tr_status *tr_checkpoint_write(const char *prefix, const tr_saved_tensor *tensors, int count) {
    draft self = {prefix, .shard_count = 1};
    tr_status *err = write_files(&self, tensors, count);
    discard(&self);
    return tr_status_wrap(err, "writing checkpoint '%s'", prefix);
}

/* ---- Merging ---- */

typedef struct {
    const char *prefix;
    int first_shard, shard_count;
} merged_part;

static tr_status *add_part(draft *self, merged_part *part) {
    tr_bundle_index index;
    TR_TRY(tr_bundle_read_index(part->prefix, &self->arena, &index));
    part->first_shard = self->shard_count;
    for (; part->shard_count < index.shard_count; part->shard_count++) {
        const char *path =
            tr_bundle_data_path(part->prefix, part->shard_count, index.shard_count, &self->arena);
        if (!tr_path_exists(path)) return tr_error(TR_NOT_FOUND, "'%s' does not exist", path);
    }
    self->shard_count += part->shard_count;
    for (int i = 1; i < index.rows.count; i++) {
        tr_bundle_entry *entry;
        TR_TRY(tr_bundle_entry_of(&index, &index.rows.items[i], &self->arena, &entry));
        entry->shard_id += part->first_shard;
        TR_TRY(tr_bundle_add_entry(&self->entries, index.rows.items[i].key, entry, &self->arena));
    }
    return NULL;
}

static tr_status *move_data(draft *self, const merged_part *part) {
    for (int i = 0; i < part->shard_count; i++) {
        const char *from = tr_bundle_data_path(part->prefix, i, part->shard_count, &self->arena);
        const char *to =
            tr_bundle_data_path(self->prefix, part->first_shard + i, self->shard_count, &self->arena);
        if (self->index.replaces) TR_TRY(tr_sync_path(from));
        if (rename(from, to) != 0) return tr_errno_error(errno, "cannot move '%s' to '%s'", from, to);
    }
    /* Before the new index takes its name, which may be the same under another spelling. */
    if (!tr_streq(part->prefix, self->prefix)) unlink(tr_bundle_index_path(part->prefix, &self->arena));
    return NULL;
}

static tr_status *merge_files(draft *self, const char *const *prefixes, int count, bool allow_missing) {
    merged_part *parts = tr_arena_array(&self->arena, (size_t)count, sizeof *parts);
    int found = 0;
    for (int i = 0; i < count; i++) {
        if (!tr_path_exists(tr_bundle_index_path(prefixes[i], &self->arena))) {
            if (allow_missing) continue;
            return tr_invalid("there is no checkpoint '%s'", prefixes[i]);
        }
        parts[found].prefix = prefixes[i];
        TR_TRY(add_part(self, &parts[found++]));
    }
    if (found == 0) return tr_invalid("none of its %d parts exists", count);
    TR_TRY(tr_make_parent_folders(self->prefix));
    TR_TRY(draft_index(self));
    TR_TRY(tr_keep_previous(self->prefix, &self->arena));
    for (int i = 0; i < found; i++) TR_TRY(move_data(self, &parts[i]));
    return commit_index(self);
}

tr_status *tr_checkpoint_merge(const char *const *parts, int count, bool allow_missing, const char *prefix) {
    draft self = {prefix};
    tr_status *err = merge_files(&self, parts, count, allow_missing);
    discard(&self);
    return tr_status_wrap(err, "merging checkpoint '%s'", prefix);
}
