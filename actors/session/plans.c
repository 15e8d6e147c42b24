/* The plan cache. A warm request is one lookup of its key as the caller ordered it. */
#include "actors/session/state.h"

enum {
    MOST_ORDERS = 4 * TR_MAX_CACHED_PLANS
};

int tr_compare_endpoints(const void *a, const void *b) {
    const tr_endpoint *x = a, *y = b;
    const int x_id = x->node ? x->node->id : -1, y_id = y->node ? y->node->id : -1;
    if (x_id != y_id) return x_id < y_id ? -1 : 1;
    if (x->index != y->index) return x->index < y->index ? -1 : 1;
    return strcmp(x->inside ? x->inside : "", y->inside ? y->inside : "");
}

static int by_endpoint(const void *a, const void *b, void *endpoints) {
    const tr_endpoint *all = endpoints;
    return tr_compare_endpoints(&all[*(const int *)a], &all[*(const int *)b]);
}

static tr_run_key *copy_key(const tr_run_key *key) {
    return tr_memdup(key, tr_run_key_bytes(key).size);
}

/* Sorts one stretch of a key into `sorted`, and returns where each came from. */
static int *sort_endpoints(const tr_run_key *key, int first, int count, tr_run_key *sorted) {
    int *order = tr_alloc_array((size_t)count, sizeof(int));
    for (int i = 0; i < count; i++) order[i] = i;
    qsort_r(order, (size_t)count, sizeof(int), by_endpoint, (void *)(key->endpoints + first));
    for (int i = 0; i < count; i++) sorted->endpoints[first + i] = key->endpoints[first + order[i]];
    return order;
}

static void free_name_order(tr_name_order *name_order) {
    free(name_order->key);
    free(name_order->feed_order);
    free(name_order->fetch_order);
    free(name_order);
}

static void drop_name_orders(tr_session *self, const tr_cached_plan *cached) {
    for (int i = self->name_orders.count - 1; i >= 0; i--) {
        tr_name_order *name_order = self->name_orders.entries[i].value;
        if (name_order->cached == cached)
            free_name_order(tr_table_remove(&self->name_orders, tr_run_key_bytes(name_order->key)));
    }
}

static void drop_plan(tr_session *self, tr_cached_plan *cached, tr_ctx *ctx) {
    drop_name_orders(self, cached);
    tr_table_remove(&self->plans, tr_run_key_bytes(cached->key));
    tr_free_steps(self, cached, ctx);
    tr_object_release(cached->plan);
    tr_vec_free(&cached->parked);
    free(cached->key);
    free(cached);
}

void tr_drop_plans(tr_session *self, tr_ctx *ctx) {
    while (self->plans.count) drop_plan(self, self->plans.entries[0].value, ctx);
    tr_table_free(&self->plans);
    tr_table_free(&self->name_orders);
}

/* Live steps use their plan's name orders, so only a plan at rest can go. */
static void evict(tr_session *self, tr_ctx *ctx) {
    while (self->plans.count >= TR_MAX_CACHED_PLANS || self->name_orders.count >= MOST_ORDERS) {
        tr_cached_plan *oldest = NULL;
        for (int i = 0; i < self->plans.count; i++) {
            tr_cached_plan *cached = self->plans.entries[i].value;
            if (!cached->plan || tr_has_live_steps(cached)) continue;
            if (!oldest || cached->last_used < oldest->last_used) oldest = cached;
        }
        if (!oldest) return;
        drop_plan(self, oldest, ctx);
    }
}

/* Takes the key. */
static tr_cached_plan *find_plan(tr_session *self, tr_run_key *sorted, tr_ctx *ctx) {
    tr_cached_plan *cached = tr_table_get(&self->plans, tr_run_key_bytes(sorted));
    if (cached) {
        free(sorted);
        return cached;
    }
    cached = tr_alloc_lines(sizeof *cached);
    cached->key = sorted;
    tr_table_put(&self->plans, tr_run_key_bytes(sorted), cached);
    tr_compile *request = tr_msg_new(&tr_compile_type, 0, 0);
    request->key = sorted;
    self->compiling++;
    tr_send(ctx, self->env->planner, request);
    return cached;
}

static tr_name_order *add_name_order(tr_session *self, const tr_run_key *key, tr_ctx *ctx) {
    evict(self, ctx);
    tr_run_key *sorted = copy_key(key);
    tr_name_order *name_order = tr_alloc(sizeof *name_order);
    name_order->key = copy_key(key);
    name_order->feed_order = sort_endpoints(key, 0, key->feed_count, sorted);
    name_order->fetch_order = sort_endpoints(key, key->feed_count, key->fetch_count, sorted);
    free(sort_endpoints(key, key->feed_count + key->fetch_count, key->target_count, sorted));
    name_order->cached = find_plan(self, sorted, ctx);
    tr_table_put(&self->name_orders, tr_run_key_bytes(name_order->key), name_order);
    return name_order;
}

const tr_name_order *tr_find_name_order(tr_session *self, tr_run *run, tr_ctx *ctx) {
    const tr_name_order *name_order =
        tr_table_get_hashed(&self->name_orders, tr_run_key_bytes(run->key), run->hash);
    if (!name_order) name_order = add_name_order(self, run->key, ctx);
    if (name_order->cached->plan) return name_order;
    tr_vec_push(&name_order->cached->parked, run);
    tr_set_alarm(self, run->deadline_ns, ctx);
    return NULL;
}

void tr_refuse_parked(tr_session *self, tr_status *(*verdict)(const tr_run *run, void *context),
                      void *context, tr_ctx *ctx) {
    for (int at = 0; self->compiling && at < self->plans.count; at++) {
        tr_cached_plan *cached = self->plans.entries[at].value;
        int kept = 0;
        for (int i = 0; i < cached->parked.count; i++) {
            tr_status *why = verdict(cached->parked.items[i], context);
            if (why)
                tr_run_conclude(ctx, cached->parked.items[i], why);
            else
                cached->parked.items[kept++] = cached->parked.items[i];
        }
        cached->parked.count = kept;
    }
}

/* A failure is not cached: the graph may yet get the function that it lacks. */
void tr_on_compiled(tr_session *self, tr_compile *answer, tr_ctx *ctx) {
    tr_cached_plan *cached = tr_table_get(&self->plans, tr_run_key_bytes(answer->key));
    self->compiling--;
    if (answer->status) {
        for (int i = 0; i < cached->parked.count; i++)
            tr_run_conclude(ctx, cached->parked.items[i], tr_status_copy(answer->status));
        drop_plan(self, cached, ctx);
        return;
    }
    cached->plan = answer->plan;
    answer->plan = NULL;
    for (int i = 0; i < cached->parked.count; i++) tr_submit(self, cached->parked.items[i], ctx);
    tr_vec_free(&cached->parked);
}
