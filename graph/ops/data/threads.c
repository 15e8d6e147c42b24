/* Datasets that pass their source's elements on, and only say where and when those are made. */
#include "graph/ops/data/threads.h"

#include "graph/ops/data/cursor.h"
#include "graph/ops/prepared_handle.h"
#include "graph/ops/strings/elements.h"
#include "proto/wire.h"

enum {
    TUNED_BUFFER_SIZE = 4 /* where the graph leaves it to us */
};

static tr_status *prefetch_define(tr_dataset *self) {
    TR_TRY(tr_check_setting(self, 0, "buffer_size", TR_AUTOTUNE));
    const int64_t size = tr_setting(self, 0);
    const int64_t tuned = tr_max(TUNED_BUFFER_SIZE, tr_attr_int(self->node, "buffer_size_min"));
    self->placement = (tr_placement){.apart = size != 0, .lookahead = size == TR_AUTOTUNE ? tuned : size};
    return NULL;
}

/* 0 asks for a thread on each core. */
static tr_status *read_thread_count(int64_t asked, int *out) {
    if (asked < 0 || asked > TR_MAX_THREADS)
        return tr_invalid("a pool may have up to %d threads, but not %" PRId64, TR_MAX_THREADS, asked);
    *out = asked ? (int)asked : TR_EVERY_CORE;
    return NULL;
}

/* 0 asks for none. */
static tr_status *read_cap(int64_t asked, int *out) {
    if (asked < 0) return tr_invalid("max_intra_op_parallelism must not be negative, but is %" PRId64, asked);
    *out = (int)tr_min(asked, TR_MAX_THREADS);
    return NULL;
}

static tr_status *private_pool_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, 0, "num_threads"));
    self->placement.apart = true;
    return read_thread_count(tr_setting(self, 0), &self->placement.threads);
}

static tr_status *cap_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, 0, "max_intra_op_parallelism"));
    self->placement.apart = true;
    return read_cap(tr_setting(self, 0), &self->placement.cap);
}

/* ---- Options. Only those about threads change anything. ---- */

enum {
    THREADING_FIELD = 5, /* of Options */
    CAP_FIELD = 1,       /* of ThreadingOptions */
    POOL_SIZE_FIELD = 2,
};

static tr_status *read_options(tr_bytes rest, bool in_threading, tr_placement *whole) {
    while (rest.size) {
        tr_wire_field field = {0};
        if (!tr_take_field(&rest, &field)) return tr_invalid("serialized_options is malformed");
        if (!in_threading && field.number == THREADING_FIELD)
            TR_TRY(read_options(field.payload, true, whole));
        if (in_threading && field.number == CAP_FIELD) TR_TRY(read_cap((int64_t)field.value, &whole->cap));
        if (in_threading && field.number == POOL_SIZE_FIELD)
            TR_TRY(read_thread_count((int64_t)field.value, &whole->threads));
    }
    whole->apart = whole->threads || whole->cap;
    return NULL;
}

static tr_status *options_define(tr_dataset *self) {
    return read_options(tr_attr_bytes(self->node, "serialized_options"), false, &self->whole);
}

/* Messages in a row merge, so those from upstream come first. */
static tr_status *append_options(const tr_dataset *self, tr_text *out) {
    if (self->configured) TR_TRY(append_options(self->configured, out));
    return tr_text_append(out, tr_attr_bytes(self->node, "serialized_options"));
}

static tr_status *get_options_run(tr_call *call) {
    const tr_dataset *dataset = NULL;
    tr_text merged = {0};
    TR_TRY(tr_dataset_in(call->in[0], &dataset));
    return tr_string_take_text(call->out[0]->data, &merged, append_options(dataset, &merged));
}

/* ---- Pools that are resources ---- */

static void clear_pool(tr_object *object) {
    tr_thread_pool *self = (tr_thread_pool *)object;
    free(self->name);
    tr_object_release(self->started);
}

const tr_class tr_thread_pool_class = {"thread pool", sizeof(tr_thread_pool), clear_pool};

/* An op's `variant`: what it makes of a count of 0. */
enum {
    ZERO_IS_EVERY_CORE,
    REFUSES_ZERO
};

static tr_status *handle_prepare(const tr_node *node, void *params) {
    if (!node->placed) return NULL;
    const int64_t asked = tr_attr_int(node, "num_threads");
    int threads = 0;
    if (asked == 0 && node->op->variant == REFUSES_ZERO) return tr_invalid("num_threads must be positive");
    TR_TRY(read_thread_count(asked, &threads));
    *(tr_tensor **)params = tr_handle_for_node(node, false);
    return NULL;
}

static tr_status *handle_run(tr_call *call) {
    const tr_tensor *handle = tr_prepared_handle(call);
    tr_thread_pool *pool = NULL;
    call->out[0] = tr_tensor_retain(handle);
    bool is_new = false;
    TR_TRY(tr_resource_find_or_add(call, handle, &tr_thread_pool_class, &pool, &is_new));
    if (!is_new) return NULL;
    const int64_t asked = tr_attr_int(call->node, "num_threads");
    const int64_t cap = tr_attr_int(call->node, "max_intra_op_parallelism");
    pool->name = tr_strdup(tr_attr_string(call->node, "display_name"));
    pool->threads = asked ? (int)asked : TR_EVERY_CORE;
    pool->cap = cap < 0 ? 0 : (int)tr_min(tr_max(cap, 1), TR_MAX_THREADS);
    return NULL;
}

/* The dataset copies all that makes the pool, so it has one even after the resource has gone. */
static tr_status *adopt_pool(tr_call *call) {
    tr_dataset *self = (tr_dataset *)tr_object_at(call->out[0], 0);
    const tr_thread_pool *pool = NULL;
    TR_TRY(tr_resource_get(call, call->in[1], &tr_thread_pool_class, &pool));
    self->placement = (tr_placement){.apart = true,
                                     .threads = pool->threads,
                                     .pool_name = tr_strdup(pool->name),
                                     .pool = tr_setting_tensor(self, 0),
                                     .cap = pool->cap};
    return NULL;
}

static tr_status *pooled_run(tr_call *call) {
    TR_TRY(tr_run_dataset(call));
    return tr_continue(call, TR_ON_DEVICE, adopt_pool);
}

#define PASSES_THROUGH .has_source = true, .next = tr_pass_through

static const tr_dataset_kind unchanged = {PASSES_THROUGH};
static const tr_dataset_kind prefetch = {PASSES_THROUGH, .define = prefetch_define};
static const tr_dataset_kind private_pool = {PASSES_THROUGH, .define = private_pool_define};
static const tr_dataset_kind capped = {PASSES_THROUGH, .define = cap_define};
static const tr_dataset_kind options = {PASSES_THROUGH, .define = options_define};

#define SOURCE "input_dataset: variant"
#define OPTIMIZE_ATTRS TR_ELEMENT_ATTRS "; optimization_configs: list(string) = []"
#define POOL_HANDLE                                                                                          \
    .outputs = "handle: resource",                                                                           \
    .attrs = "num_threads: int; max_intra_op_parallelism: int = 1; display_name: string; container: string " \
             "= ''; shared_name: string = ''",                                                               \
    .flags = TR_OP_CHECKS_ITSELF, .site = TR_ON_DEVICE, TR_PREPARES_HANDLE(handle_prepare),                  \
    .shape = tr_shape_of_scalars, .run = handle_run
#define POOLED                                                                                               \
    .inputs = SOURCE "; thread_pool: resource", .attrs = TR_ELEMENT_ATTRS, TR_DATASET_OUTPUT(unchanged),     \
    .run = pooled_run
#define PRIVATE_POOL                                                                                         \
    .inputs = SOURCE "; num_threads: int64", .attrs = TR_ELEMENT_ATTRS, TR_MAKES_DATASET(private_pool)
#define CAPPED                                                                                               \
    .inputs = SOURCE "; max_intra_op_parallelism: int64", .attrs = TR_ELEMENT_ATTRS, TR_MAKES_DATASET(capped)

static const tr_op ops[] = {
    {.name = "PrefetchDataset",
     .inputs = SOURCE "; buffer_size: int64",
     .attrs =
         TR_DATASET_ATTRS "; slack_period: int = 0; legacy_autotune: bool = true; buffer_size_min: int = 0",
     TR_MAKES_DATASET(prefetch)},
    {.name = "ThreadPoolHandle", POOL_HANDLE, .variant = REFUSES_ZERO},
    {.name = "ExperimentalThreadPoolHandle", POOL_HANDLE},
    {.name = "ThreadPoolDataset", POOLED},
    {.name = "ExperimentalThreadPoolDataset", POOLED},
    {.name = "PrivateThreadPoolDataset", PRIVATE_POOL},
    {.name = "ExperimentalPrivateThreadPoolDataset", PRIVATE_POOL},
    {.name = "MaxIntraOpParallelismDataset", CAPPED},
    {.name = "ExperimentalMaxIntraOpParallelismDataset", CAPPED},
    {.name = "OptionsDataset",
     .inputs = SOURCE,
     .attrs = TR_DATASET_ATTRS "; serialized_options: string",
     TR_MAKES_DATASET(options)},
    {.name = "GetOptions",
     .inputs = SOURCE,
     .outputs = "serialized_options: string",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_scalars,
     .run = get_options_run},
    {.name = "FinalizeDataset",
     .inputs = SOURCE,
     .attrs = TR_ELEMENT_ATTRS "; has_captured_ref: bool = false",
     TR_MAKES_DATASET(unchanged)},
    /* Python's enumerate() asks for a rewrite that matters only to TensorFlow's data service. */
    {.name = "RewriteDataset",
     .inputs = SOURCE "; rewrite_name: string",
     .attrs = TR_ELEMENT_ATTRS,
     TR_MAKES_DATASET(unchanged)},
    {.name = "ModelDataset",
     .inputs = SOURCE,
     .attrs = TR_ELEMENT_ATTRS "; algorithm: int = 0; cpu_budget: int = 0; ram_budget: int = 0",
     TR_MAKES_DATASET(unchanged)},
    {.name = "OptimizeDataset",
     .inputs = SOURCE "; optimizations: string",
     .attrs = OPTIMIZE_ATTRS,
     TR_MAKES_DATASET(unchanged)},
    {.name = "OptimizeDatasetV2",
     .inputs = SOURCE
     "; optimizations_enabled: string; optimizations_disabled: string; optimizations_default: string",
     .attrs = OPTIMIZE_ATTRS,
     TR_MAKES_DATASET(unchanged)},
};
TR_REGISTER_OPS(ops);
