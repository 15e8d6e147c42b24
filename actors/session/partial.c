/* Partial runs. One is an ordinary step whose feeds come late, and whose results the session holds until they
 * are asked for. */
#include "actors/journal/inputs.h"
#include "actors/session/state.h"

tr_partial *tr_partial_new(const tr_plan *plan, tr_ctx *ctx) {
    tr_partial *partial = tr_alloc(sizeof *partial);
    partial->used = tr_alloc_array((size_t)plan->feed_count + (size_t)plan->fetch_count, sizeof(bool));
    partial->values = tr_alloc_array((size_t)plan->fetch_count, sizeof(tr_tensor *));
    partial->feed_names = tr_alloc_array((size_t)plan->feed_count, sizeof(tr_name));
    for (int i = 0; i < plan->feed_count; i++)
        partial->feed_names[i] = tr_intern(ctx, tr_bytes_of(plan->feeds[i]->name));
    partial->wait = tr_wait_new(ctx, TR_WAIT_FEED, TR_NO_NAME, TR_NO_NAME);
    return partial;
}

void tr_partial_free(tr_partial *partial, tr_ctx *ctx) {
    if (!partial) return;
    tr_vec_free(&partial->waiting);
    tr_wait_free(ctx, partial->wait);
    free(partial->used);
    free(partial->values);
    free(partial->feed_names);
    free(partial);
}

void tr_open_partial(tr_session *self, tr_step *step) {
    const tr_plan *plan = step->cached->plan;
    tr_partial *partial = step->partial;
    partial->names_left = plan->feed_count + plan->fetch_count;
    for (int i = 0; i < partial->names_left; i++) partial->used[i] = false;
    partial->first_unfed = 0;
    partial->abandoned = false;
    tr_table_put(&self->partials, tr_id_key(&step->id), step);
}

static void close_partial(tr_session *self, tr_step *step, tr_ctx *ctx) {
    tr_partial *partial = step->partial;
    tr_table_remove(&self->partials, tr_id_key(&step->id));
    for (int i = 0; i < step->cached->plan->fetch_count; i++) {
        tr_tensor_release(partial->values[i]);
        partial->values[i] = NULL;
    }
    tr_wait_close(partial->wait);
    tr_retire_step(self, step, ctx);
}

/* ---- Names ---- */

/* Finds one of a request's feeds or fetches among the plan's, feeds first, and marks it as used. */
static tr_status *claim(const tr_step *step, const tr_run *run, int at, int *out) {
    const tr_run_key *plan = step->cached->key;
    const tr_endpoint *wanted = &run->key->endpoints[at];
    const bool is_feed = at < run->key->feed_count;
    const int first = is_feed ? 0 : plan->feed_count;
    int low = first, high = first + (is_feed ? plan->feed_count : plan->fetch_count);
    const int end = high;
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (tr_compare_endpoints(&plan->endpoints[middle], wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const char *problem = "was not named when the partial run was set up";
    for (; low < end && memcmp(&plan->endpoints[low], wanted, sizeof *wanted) == 0; low++) {
        problem = is_feed ? "has been fed already" : "has been fetched already";
        if (step->partial->used[low]) continue;
        step->partial->used[low] = true;
        *out = low;
        return NULL;
    }
    return tr_invalid("'%s:%" PRId64 "' %s", wanted->node ? wanted->node->name : "(null)", wanted->index,
                      problem);
}

static tr_status *check_needs(const tr_step *step, int fetch) {
    const tr_plan *plan = step->cached->plan;
    for (int feed = 0; feed < plan->feed_count; feed++)
        if (plan->needs[(size_t)fetch * plan->feed_count + feed] && !step->partial->used[feed])
            return tr_invalid("'%s' cannot be fetched before '%s' is fed", plan->fetches[fetch]->name,
                              plan->feeds[feed]->name);
    return NULL;
}

/* Fills in `places`. A request that fails uses up no name. */
static tr_status *claim_all(const tr_step *step, const tr_run *run, int *places) {
    const tr_plan *plan = step->cached->plan;
    const int feeds = run->key->feed_count, count = feeds + run->key->fetch_count;
    tr_status *status = NULL;
    int claimed = 0;
    while (!status && claimed < count) {
        status = claim(step, run, claimed, &places[claimed]);
        if (status) break;
        status = claimed < feeds ? tr_plan_check_feed(plan, places[claimed], run->feeds[claimed])
                                 : check_needs(step, places[claimed] - plan->feed_count);
        claimed++;
    }
    for (int i = 0; status && i < claimed; i++) step->partial->used[places[i]] = false;
    return status;
}

/* ---- Requests ---- */

static void feed(tr_step *step, int place, const tr_tensor *value, tr_ctx *ctx) {
    const tr_plan *plan = step->cached->plan;
    tr_piece *piece = tr_msg_new(&tr_feed_type, step->id, 0);
    tr_status *status = tr_tensor_keep(value, &piece->tensor);
    if (status) tr_abort_step(step, status, ctx);
    for (int part = 0; !status && part < plan->part_count; part++) {
        for (int i = 0; i < plan->parts[part].body->entrance_count; i++) {
            if (plan->parts[part].feeds[i] != place) continue;
            piece->index = i;
            tr_send(ctx, step->executors[part], piece);
            return;
        }
    }
    tr_msg_free(piece);
}

void tr_continue_partial(tr_session *self, tr_run *run, tr_ctx *ctx) {
    tr_step *step = tr_table_get(&self->partials, tr_id_key(&run->partial));
    if (!step) {
        tr_run_conclude(ctx, run,
                        tr_invalid("the partial run has ended, or was never set up in this session"));
        return;
    }
    const int count = run->key->feed_count + run->key->fetch_count;
    int *places = run->places;
    tr_status *status = claim_all(step, run, places);
    if (status) {
        tr_run_conclude(ctx, run, status);
        return;
    }
    tr_keep(ctx);
    if (self->is_journaled) tr_journal_request(ctx, self->env, run, step->id);
    step->partial->names_left -= count;
    tr_vec_push(&step->partial->waiting, run);
    tr_bind_step(step, run, ctx);
    for (int i = 0; i < run->key->feed_count; i++) feed(step, places[i], run->feeds[i], ctx);
    tr_review_partial(self, step, ctx);
}

/* True if the request has all its fetches. */
static bool collect(const tr_step *step, tr_run *run) {
    const tr_run_key *key = run->key;
    bool complete = true;
    for (int i = 0; i < key->fetch_count; i++) {
        if (run->fetches[i]) continue;
        tr_tensor **value =
            &step->partial->values[run->places[key->feed_count + i] - step->cached->plan->feed_count];
        run->fetches[i] = *value;
        complete &= *value != NULL;
        *value = NULL;
    }
    return complete;
}

void tr_show_missing_feed(tr_step *step, tr_ctx *ctx) {
    const tr_plan *plan = step->cached->plan;
    tr_partial *partial = step->partial;
    const int shown = partial->wait->step ? partial->first_unfed : -1;
    while (partial->first_unfed < plan->feed_count && partial->used[partial->first_unfed])
        partial->first_unfed++;
    if (partial->first_unfed == shown) return;
    tr_wait_close(partial->wait);
    if (partial->first_unfed == plan->feed_count) return;
    tr_wait_change(partial->wait, partial->feed_names[partial->first_unfed], TR_NO_NAME, 0);
    tr_wait_begin(ctx, partial->wait, step->id);
}

/* A partial run has no deadline of its own, only those of the requests that wait. */
static void keep_earliest_deadline(tr_session *self, tr_step *step, tr_ctx *ctx) {
    step->deadline_ns = 0;
    for (int i = 0; i < step->partial->waiting.count; i++) {
        const tr_run *run = step->partial->waiting.items[i];
        if (run->deadline_ns && (!step->deadline_ns || run->deadline_ns < step->deadline_ns))
            tr_set_deadline(self, step, run, ctx);
    }
}

void tr_review_partial(tr_session *self, tr_step *step, tr_ctx *ctx) {
    tr_partial *partial = step->partial;
    tr_show_missing_feed(step, ctx);
    /* The last request also waits for the targets, and a failed one for the step to be over. */
    const bool awaits_end = step->running && (step->status || !partial->names_left);
    int kept = 0;
    for (int i = 0; i < partial->waiting.count; i++) {
        tr_run *run = partial->waiting.items[i];
        const bool complete = collect(step, run), is_last = i == partial->waiting.count - 1;
        if ((awaits_end && (is_last || !complete)) || (!complete && !step->status)) {
            partial->waiting.items[kept++] = run;
            continue;
        }
        /* Fetches that were made before a failure are good. */
        const bool fails = !complete || (is_last && !partial->names_left);
        tr_run_conclude(ctx, run, fails ? tr_status_copy(step->status) : NULL);
    }
    partial->waiting.count = kept;
    keep_earliest_deadline(self, step, ctx);
    if (!step->running && (!partial->names_left || partial->abandoned)) close_partial(self, step, ctx);
}

void tr_on_fetched(tr_session *self, tr_piece *piece, tr_ctx *ctx) {
    tr_step *step = tr_table_get(&self->partials, tr_id_key(&piece->header.step));
    step->partial->values[piece->index] = piece->tensor;
    piece->tensor = NULL;
    tr_review_partial(self, step, ctx);
}

void tr_abandon_partial(tr_session *self, tr_step *step, tr_status *why, tr_ctx *ctx) {
    step->partial->abandoned = true;
    tr_abort_step(step, why, ctx);
    tr_review_partial(self, step, ctx);
}
