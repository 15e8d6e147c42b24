#include "cli/trace/replay/request.h"

#include "actors/remote/values.h"

static const char *keep_name(tr_inner_names *names, const char *text) {
    char *kept = tr_table_find(&names->texts, text);
    if (kept) return kept;
    kept = tr_arena_strdup(&names->arena, text);
    tr_table_put(&names->texts, tr_bytes_of(kept), kept);
    return kept;
}

static tr_status *find_endpoints(const Troupe__Request *request, const tr_graph *graph, tr_inner_names *names,
                                 tr_run_key *key) {
    for (size_t i = 0; i < request->n_endpoints; i++) {
        const Troupe__Request__Endpoint *given = request->endpoints[i];
        const tr_node *node = tr_graph_find(graph, given->node);
        if (!node) return tr_invalid("its graph lacks '%s'", given->node);
        key->endpoints[i] =
            (tr_endpoint){node, *given->inside ? keep_name(names, given->inside) : NULL, given->index};
    }
    return NULL;
}

static tr_status *decode_feeds(const Troupe__Request *request, tr_run *run) {
    tr_unpacking from = {tr_msg_new(&tr_packet_type, 0, 0)};
    tr_status *err = NULL;
    for (size_t i = 0; !err && i < request->n_blobs; i++) {
        const ProtobufCBinaryData bytes = request->blobs[i];
        tr_tensor *blob = NULL;
        err = tr_tensor_new(TR_UINT8, &TR_SHAPE((int64_t)bytes.len), &blob);
        if (!err && bytes.len) memcpy(blob->data, bytes.data, bytes.len);
        tr_vec_push(&from.packet->blobs, blob);
    }
    for (size_t i = 0; !err && i < request->n_feeds; i++)
        err = tr_value_decode(request->feeds[i], &from, &run->feeds[i]);
    tr_msg_free(from.packet);
    return err;
}

tr_status *tr_request_revive(const Troupe__Input *input, const tr_graph *graph, tr_inner_names *names,
                             tr_run **out) {
    const Troupe__Request *request = input->request;
    if (!request) return tr_invalid("a request is empty");
    if (*request->lack) return tr_invalid("a feed could not be recorded: %s", request->lack);
    const bool sets_up = input->kind == TROUPE__INPUT__KIND__SET_UP,
               continues = input->kind == TROUPE__INPUT__KIND__CONTINUE;
    const int64_t connected =
        (int64_t)request->n_endpoints - request->feed_count - request->fetch_count - request->target_count;
    if (request->feed_count < 0 || request->fetch_count < 0 || request->target_count < 0 || connected < 0 ||
        connected % 2 || connected / 2 > INT16_MAX ||
        request->n_feeds != (sets_up ? 0 : (size_t)request->feed_count))
        return tr_invalid("a request's counts disagree");
    const tr_run_key key = {request->feed_count,
                            request->fetch_count,
                            request->target_count,
                            (int16_t)(connected / 2),
                            sets_up               ? TR_PARTIAL_RUN
                            : request->only_packs ? TR_PACKING_RUN
                                                  : TR_WHOLE_RUN,
                            request->exact};
    tr_run *run = *out = tr_run_with_key(sets_up     ? &tr_set_up_type
                                         : continues ? &tr_continue_type
                                                     : &tr_run_type,
                                         &key);
    if (continues) run->partial = run->header.step = input->step;
    TR_TRY(find_endpoints(request, graph, names, run->key));
    run->hash = tr_hash(tr_run_key_bytes(run->key));
    return decode_feeds(request, run);
}

void tr_revived_free(tr_run *run) {
    if (run) tr_tensors_release(run->feeds, run->key->feed_count);
    tr_msg_free(run);
}
