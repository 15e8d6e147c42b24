#include "actors/journal/inputs.h"

#include "actors/remote/cluster.h"
#include "actors/remote/values.h"
#include "graph/ir/export.h"
#include "graph/math/isa.h"
#include "mailbox/trace/journal.h"
#include "proto/message.h"
#include "proto/schema/journal.pb-c.h"

static Troupe__Input input_for(const tr_env *env, Troupe__Input__Kind kind) {
    Troupe__Input input = TROUPE__INPUT__INIT;
    input.kind = kind;
    input.session = env ? env->options.session : 0;
    return input;
}

/* One that is too large is left out, and the replay then misses it. */
static void add(tr_ctx *ctx, const Troupe__Input *input) {
    tr_text packed = {0};
    tr_status *status = tr_message_pack(input, &packed);
    if (!status) tr_journal_input(ctx, tr_text_bytes(&packed));
    tr_status_free(status);
    tr_text_free(&packed);
}

/* ---- Opening ---- */

static void describe_cluster(const tr_cluster *cluster, tr_arena *arena, Troupe__Opening *out) {
    out->isolated = cluster->isolated;
    out->n_tasks = (size_t)cluster->task_count;
    out->tasks = tr_arena_array(arena, out->n_tasks, sizeof(void *));
    for (int i = 0; i < cluster->task_count; i++)
        out->tasks[i] = tr_task_message(cluster->tasks[i].name, cluster->tasks[i].address,
                                        cluster->tasks[i].cpu_count, arena);
}

static void describe_planner(const tr_planner_options *planner, tr_arena *arena, Troupe__Opening *out) {
    out->place_pruned_graph = planner->place_pruned_graph;
    out->is_eager = planner->steps_bring_graphs;
    out->n_pins = (size_t)planner->pin_count;
    out->pins = tr_arena_array(arena, out->n_pins, sizeof(void *));
    for (int i = 0; i < planner->pin_count; i++) {
        out->pins[i] = tr_message_new(&troupe__opening__pin__descriptor, arena);
        out->pins[i]->node = (char *)planner->pins[i].node;
        out->pins[i]->device = (char *)planner->pins[i].device;
    }
    if (!planner->split) return;
    out->splits = true;
    out->split_by_layers = planner->split->by_layers;
    out->may_shard = !planner->split->keeps_weights_whole;
    out->split_rules = planner->split->rules.items;
    out->n_split_rules = (size_t)planner->split->rules.count;
    out->split_outputs = planner->split->outputs.items;
    out->n_split_outputs = (size_t)planner->split->outputs.count;
}

void tr_journal_opening(tr_ctx *ctx, const tr_env *env, const tr_session_config *config, uint64_t last_step) {
    tr_arena arena = {0};
    Troupe__Opening opening = TROUPE__OPENING__INIT;
    opening.kernels = (char *)tr_isa_in_use->name;
    opening.release = TR_VERSION;
    opening.cpu_count = config->cpu_count;
    opening.soft_placement = config->passes.soft_placement;
    opening.fold_constants = config->passes.fold_constants;
    opening.cse = config->passes.cse;
    opening.keep_calls = config->passes.keep_calls;
    if (config->cluster) describe_cluster(config->cluster, &arena, &opening);
    describe_planner(&config->planner, &arena, &opening);
    Troupe__Input input = input_for(env, TROUPE__INPUT__KIND__OPEN);
    input.step = last_step;
    input.opening = &opening;
    add(ctx, &input);
    tr_arena_free(&arena);
}

void tr_journal_graph(tr_ctx *ctx, const tr_env *env, const tr_graph *graph, const tr_graph *earlier) {
    tr_text added = {0};
    tr_status *status = tr_graph_export_additions(graph, earlier, &added);
    Troupe__Input input = input_for(env, TROUPE__INPUT__KIND__GRAPH);
    input.graph = tr_binary_of(tr_text_bytes(&added));
    if (!status) add(ctx, &input);
    tr_status_free(status);
    tr_text_free(&added);
}

/* ---- Requests ---- */

static void describe_key(const tr_run_key *key, tr_arena *arena, Troupe__Request *out) {
    out->feed_count = key->feed_count;
    out->fetch_count = key->fetch_count;
    out->target_count = key->target_count;
    out->exact = key->exact;
    out->only_packs = key->kind == TR_PACKING_RUN;
    out->n_endpoints = (tr_run_key_bytes(key).size - sizeof *key) / sizeof(tr_endpoint);
    out->endpoints = tr_arena_array(arena, out->n_endpoints, sizeof(void *));
    for (size_t i = 0; i < out->n_endpoints; i++) {
        const tr_endpoint *given = &key->endpoints[i];
        out->endpoints[i] = tr_message_new(&troupe__request__endpoint__descriptor, arena);
        out->endpoints[i]->node = (char *)given->node->name;
        out->endpoints[i]->inside = (char *)(given->inside ? given->inside : "");
        out->endpoints[i]->index = given->index;
    }
}

static void describe_feeds(const tr_run *run, tr_arena *arena, Troupe__Request *out) {
    tr_packet *packet = tr_msg_new(&tr_packet_type, 0, 0);
    tr_arena_on_free(arena, tr_msg_free, packet);
    tr_status *status =
        tr_values_encode(run->feeds, (size_t)run->key->feed_count, arena, packet, &out->feeds);
    if (status) {
        out->lack = tr_arena_strdup(arena, status->message);
        tr_status_free(status);
        return;
    }
    out->n_feeds = (size_t)run->key->feed_count;
    out->n_blobs = (size_t)packet->blobs.count;
    out->blobs = tr_arena_array(arena, out->n_blobs, sizeof *out->blobs);
    for (int i = 0; i < packet->blobs.count; i++)
        out->blobs[i] =
            (ProtobufCBinaryData){tr_tensor_bytes(packet->blobs.items[i]), packet->blobs.items[i]->data};
}

void tr_journal_request(tr_ctx *ctx, const tr_env *env, const tr_run *run, uint64_t step) {
    const Troupe__Input__Kind kind = run->header.type == &tr_set_up_type     ? TROUPE__INPUT__KIND__SET_UP
                                     : run->header.type == &tr_continue_type ? TROUPE__INPUT__KIND__CONTINUE
                                                                             : TROUPE__INPUT__KIND__RUN;
    tr_arena arena = {0};
    Troupe__Request request = TROUPE__REQUEST__INIT;
    describe_key(run->key, &arena, &request);
    if (kind != TROUPE__INPUT__KIND__SET_UP) describe_feeds(run, &arena, &request);
    Troupe__Input input = input_for(env, kind);
    input.step = step;
    input.request = &request;
    add(ctx, &input);
    tr_arena_free(&arena);
}

/* ---- The rest ---- */

void tr_journal_failure(tr_ctx *ctx, uint64_t step, const tr_status *why) {
    Troupe__Input input = input_for(NULL, TROUPE__INPUT__KIND__FAIL);
    input.step = step;
    input.code = (int32_t)why->code;
    input.message = why->message;
    add(ctx, &input);
}

void tr_journal_reset(tr_ctx *ctx, const tr_env *env, const char *container) {
    Troupe__Input input = input_for(env, TROUPE__INPUT__KIND__RESET);
    input.message = (char *)container;
    add(ctx, &input);
}

void tr_journal_end(tr_ctx *ctx, const tr_env *env) {
    const Troupe__Input input = input_for(env, TROUPE__INPUT__KIND__END);
    add(ctx, &input);
}
