#include "actors/model/setup.h"

#include "base/hold.h"
#include "proto/file.h"

static void clear_setup(tr_object *object) {
    tr_setup *self = (tr_setup *)object;
    tr_vec_free(&self->steps);
    tr_vec_free(&self->files);
    tr_arena_free(&self->arena);
}

static const tr_class setup_class = {"setup", sizeof(tr_setup), clear_setup};

tr_setup *tr_setup_new(void) {
    return tr_object_new(&setup_class);
}

/* `wanted` are the fetches and then the targets. */
static tr_setup_step *add_step(tr_setup *self, const char *what, const tr_run_key *counts,
                               const tr_endpoint *wanted) {
    const tr_setup_step step = {
        tr_arena_strdup(&self->arena, what), tr_arena_alloc(&self->arena, tr_run_key_bytes(counts).size),
        tr_arena_array(&self->arena, (size_t)counts->feed_count, sizeof(tr_tensor *))};
    *step.key = *counts;
    for (int i = 0; i < counts->fetch_count + counts->target_count; i++)
        step.key->endpoints[counts->feed_count + i] = wanted[i];
    tr_vec_push(&self->steps, step);
    return &self->steps.items[self->steps.count - 1];
}

void tr_setup_add_target(tr_setup *self, const char *what, const tr_endpoint *target) {
    add_step(self, what, &(tr_run_key){.target_count = target != NULL}, target);
}

void tr_setup_add_packing(tr_setup *self, const tr_endpoint *outputs, int count) {
    add_step(self, "packing its weights", &(tr_run_key){.fetch_count = count, .kind = TR_PACKING_RUN},
             outputs);
}

/* An op may be named as one of its outputs. */
static tr_status *add_fed_with_paths(tr_setup *self, const char *what, const tr_graph *graph,
                                     const tr_model_asset *paths, int count, const char *target) {
    tr_port port = {tr_graph_find(graph, target), 0};
    tr_status *status = port.node ? NULL : tr_graph_find_port(graph, target, &port);
    const tr_setup_step *step = add_step(self, what, &(tr_run_key){.feed_count = count, .target_count = 1},
                                         &(tr_endpoint){port.node, NULL, 0});
    for (int i = 0; !status && i < count; i++) {
        status = tr_graph_find_port(graph, paths[i].tensor, &port);
        step->key->endpoints[i] = (tr_endpoint){port.node, NULL, port.index};
        step->feeds[i] = tr_arena_hold(&self->arena, tr_scalar_string(tr_bytes_of(paths[i].path)));
    }
    return tr_status_wrap(status, "%s", what);
}

tr_status *tr_setup_add_files(tr_setup *self, const tr_graph *graph, const tr_model_files *files) {
    const int assets = files->asset_count;
    tr_model_asset *paths = tr_arena_array(&self->arena, (size_t)assets + 1, sizeof *paths);
    for (int i = 0; i < assets; i++) {
        paths[i] = files->assets[i];
        tr_vec_push(&self->files, tr_arena_strdup(&self->arena, paths[i].path));
    }
    paths[assets] = (tr_model_asset){files->checkpoint_tensor, files->checkpoint};
    if (files->restore_op) {
        tr_vec_push(&self->files, tr_arena_format(&self->arena, "%s.index", files->checkpoint));
        TR_TRY(
            add_fed_with_paths(self, "restoring its variables", graph, paths, assets + 1, files->restore_op));
    }
    return files->init_op ? add_fed_with_paths(self, "initialising it", graph, paths, assets, files->init_op)
                          : NULL;
}

tr_run *tr_setup_request(const tr_setup_step *step) {
    tr_run *run = tr_run_with_key(&tr_run_type, step->key);
    memcpy(run->key, step->key, tr_run_key_bytes(step->key).size);
    for (int i = 0; i < step->key->feed_count; i++) run->feeds[i] = step->feeds[i];
    run->hash = tr_hash(tr_run_key_bytes(run->key));
    run->label = "load";
    return run;
}

/* The index has each tensor's checksum, which a restore verifies, so it stands for the whole checkpoint. A
 * file that cannot be read counts as empty. */
static uint64_t fingerprint_of(const tr_setup *self) {
    uint64_t hashes[2] = {0};
    for (int i = 0; i < self->files.count; i++) {
        tr_text contents = {0};
        tr_status_free(tr_read_file(self->files.items[i], TR_MAX_TENSOR_BYTES, &contents));
        hashes[1] = tr_hash(tr_text_bytes(&contents));
        hashes[0] = tr_hash((tr_bytes){(const char *)hashes, sizeof hashes});
        tr_text_free(&contents);
    }
    return hashes[0];
}

void tr_setup_note_files(tr_setup *self) {
    self->fingerprint = fingerprint_of(self);
}

tr_status *tr_setup_check_files(const tr_setup *self) {
    if (fingerprint_of(self) == self->fingerprint) return NULL;
    return tr_error(TR_FAILED_PRECONDITION, "its checkpoint or assets have changed since it was loaded");
}
