/* Staging areas hold tuples of tensors under keys, in the keys' order. A map's tuples may come and go a few
 * components at a time. A plain area numbers its own, which makes it a queue. */
#include "graph/ops/data/tuple.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/prepared_handle.h"
#include "graph/ops/queues/line.h"

/* An op's `variant`. The last two tell how it finds a tuple. */
enum {
    IS_MAP = 1 << 0,
    REMOVES = 1 << 1,
    BY_KEY = 1 << 2,
    BY_PLACE = 1 << 3,
};

/* An entry is its key, and then its components, which are NULL until they have come and once they have gone.
 */
typedef struct {
    tr_line line;
    tr_tuples complete, incomplete;
    int64_t capacity, memory_limit; /* 0 for none */
    int64_t bytes, next_key;
} area;

static void clear_area(tr_object *object) {
    area *self = (area *)object;
    tr_line_close(&self->line);
    tr_tuples_free(&self->complete);
    tr_tuples_free(&self->incomplete);
}

static const tr_class plain_class = {"staging area", sizeof(area), clear_area};
static const tr_class map_class = {"staging map", sizeof(area), clear_area};

static bool has(const tr_call *call, int trait) {
    return call->node->op->variant & trait;
}

static const tr_attr *types_of(const tr_call *call) {
    return tr_attr_list(call->node, "dtypes", TR_ATTR_TYPE);
}

/* ---- Entries in order. Adding the highest key and removing the lowest move nothing. ---- */

static int64_t key_at(const tr_tuples *entries, int64_t place) {
    return tr_int_at((*tr_tuples_at(entries, place))->items[0], 0);
}

/* -1 if there is none. */
static int64_t place_of(const tr_tuples *entries, int64_t key) {
    int64_t low = 0;
    for (int64_t high = entries->count; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (key_at(entries, middle) < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low < entries->count && key_at(entries, low) == key ? low : -1;
}

static void swap_with_earlier(const tr_tuples *entries, int64_t place) {
    tr_tuple *later = *tr_tuples_at(entries, place);
    *tr_tuples_at(entries, place) = *tr_tuples_at(entries, place - 1);
    *tr_tuples_at(entries, place - 1) = later;
}

/* Takes the entry. */
static tr_status *insert(tr_tuples *entries, tr_tuple *entry) {
    TR_TRY(tr_tuples_push(entries, entry));
    for (int64_t at = entries->count - 1; at > 0 && key_at(entries, at - 1) > key_at(entries, at); at--)
        swap_with_earlier(entries, at);
    return NULL;
}

static tr_tuple *extract(tr_tuples *entries, int64_t place) {
    for (; place > 0; place--) swap_with_earlier(entries, place);
    return tr_tuples_pop(entries);
}

static int count_present(const tr_tuple *entry) {
    int count = 0;
    for (int i = 1; i < entry->count; i++) count += entry->items[i] != NULL;
    return count;
}

static int64_t bytes_of(tr_tensor *const *tensors, int count) {
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        bytes += tensors[i] ? (int64_t)tr_tensor_bytes(tensors[i]) : 0;
        for (int64_t at = 0; tensors[i] && tensors[i]->dtype == TR_STRING && at < tensors[i]->count; at++)
            bytes += (int64_t)tr_string_at(tensors[i], at).size;
    }
    return bytes;
}

/* ---- What calls ask for ---- */

/* A map op's `indices` come after any key, and tell which components its values are. */
static int component_of(const tr_call *call, int value) {
    return has(call, IS_MAP) ? (int)tr_int_at(call->in[has(call, BY_KEY)], value) : value;
}

static tr_status *check_inputs(const tr_call *call, int values) {
    if (has(call, BY_KEY | BY_PLACE) && call->in[0]->count != 1)
        return tr_invalid("a key or an index must be one number");
    if (has(call, BY_PLACE) && tr_int_at(call->in[0], 0) < 0) return tr_invalid("the index is negative");
    if (has(call, IS_MAP) && call->in[has(call, BY_KEY)]->count != values)
        return tr_invalid("there must be an index for each of %d values", values);
    return NULL;
}

static tr_status *find_area(tr_call *call, area **out) {
    bool is_new = false;
    TR_TRY(tr_resource_find_or_add(call, tr_prepared_handle(call),
                                   has(call, IS_MAP) ? &map_class : &plain_class, out, &is_new));
    if (!is_new) return NULL;
    (*out)->capacity = tr_attr_int(call->node, "capacity");
    (*out)->memory_limit = tr_attr_int(call->node, "memory_limit");
    return NULL;
}

/* ---- Putting ---- */

static int first_value(const tr_call *call) {
    return has(call, IS_MAP) ? 2 : 0;
}

static int value_count(const tr_call *call) {
    return call->input_count - first_value(call);
}

static int64_t given_bytes(const tr_call *call) {
    return bytes_of(call->in + first_value(call), value_count(call));
}

static bool is_whole(const tr_call *call) {
    return value_count(call) == types_of(call)->count;
}

static bool has_room(const void *resource, const tr_call *call) {
    const area *self = resource;
    if (self->memory_limit && given_bytes(call) > self->memory_limit - self->bytes) return false;
    return !is_whole(call) || !self->capacity || self->complete.count < self->capacity;
}

static tr_status *fill_entry(const tr_call *call, tr_tuple *entry) {
    for (int i = 0; i < value_count(call); i++) {
        const int component = component_of(call, i);
        const tr_tensor *value = call->in[first_value(call) + i];
        if (component < 0 || component >= entry->count - 1)
            return tr_invalid("there is no component %d", component);
        if (entry->items[1 + component])
            return tr_invalid("component %d of that key is already there", component);
        TR_TRY(tr_tensor_keep(value, &entry->items[1 + component]));
    }
    return NULL;
}

/* A whole tuple under a key that is taken is dropped, as in TensorFlow. */
static tr_status *put(void *resource, tr_call *call) {
    area *self = resource;
    const int64_t key = has(call, IS_MAP) ? tr_int_at(call->in[0], 0) : self->next_key++;
    const int64_t begun = is_whole(call) ? -1 : place_of(&self->incomplete, key);
    const tr_tuple *earlier = begun < 0 ? NULL : *tr_tuples_at(&self->incomplete, begun);
    tr_tuple *entry = tr_tuple_new(earlier ? earlier->count : 1 + types_of(call)->count);
    entry->items[0] = tr_scalar_int(TR_INT64, key);
    for (int i = 1; earlier && i < entry->count; i++)
        if (earlier->items[i]) entry->items[i] = tr_tensor_retain(earlier->items[i]);
    TR_TRY(tr_tuple_give(fill_entry(call, entry), entry, &entry));
    if (earlier) {
        self->bytes -= bytes_of(earlier->items + 1, earlier->count - 1);
        tr_tuple_free(extract(&self->incomplete, begun));
    }
    tr_tuples *entries = count_present(entry) == entry->count - 1 ? &self->complete : &self->incomplete;
    const int64_t bytes = bytes_of(entry->items + 1, entry->count - 1);
    if (place_of(entries, key) >= 0) {
        tr_tuple_free(entry);
        return NULL;
    }
    TR_TRY(insert(entries, entry));
    self->bytes += bytes;
    return NULL;
}

static tr_status *put_run(tr_call *call) {
    static const tr_errand putting = {has_room, put, "room in its staging area"};
    area *self = NULL;
    TR_TRY(check_inputs(call, value_count(call)));
    TR_TRY(find_area(call, &self));
    if (self->memory_limit && given_bytes(call) > self->memory_limit)
        return tr_error(TR_RESOURCE_EXHAUSTED,
                        "its values have %" PRId64 " bytes, but the memory limit is %" PRId64,
                        given_bytes(call), self->memory_limit);
    return tr_line_join(&self->line, call, &putting);
}

/* ---- Getting. An op that takes any key outputs it first. ---- */

static int first_output(const tr_call *call) {
    return has(call, IS_MAP) && !has(call, BY_KEY);
}

/* -1 if it is not there yet. */
static int64_t wanted_place(const area *self, const tr_call *call) {
    if (has(call, BY_KEY)) return place_of(&self->complete, tr_int_at(call->in[0], 0));
    const int64_t place = has(call, BY_PLACE) ? tr_int_at(call->in[0], 0) : 0;
    return place < self->complete.count ? place : -1;
}

static bool is_there(const void *resource, const tr_call *call) {
    return wanted_place(resource, call) >= 0;
}

static tr_status *get(void *resource, tr_call *call) {
    area *self = resource;
    const int64_t place = wanted_place(self, call);
    tr_tuple *entry = *tr_tuples_at(&self->complete, place);
    const int first = first_output(call), count = call->output_count - first;
    if (!has(call, IS_MAP) && count != entry->count - 1)
        return tr_invalid("the tuple has %d components, not %d", entry->count - 1, count);
    if (first) call->out[0] = tr_tensor_retain(entry->items[0]);
    for (int i = 0; i < count; i++) {
        const int component = component_of(call, i);
        if (i && component <= component_of(call, i - 1)) return tr_invalid("the indices must rise");
        if (component < 0 || component >= entry->count - 1 || !entry->items[1 + component])
            return tr_invalid("that key has no component %d, or no longer", component);
        TR_TRY(tr_check_element_type(entry->items[1 + component]->dtype, tr_output_type(call, first + i)));
        call->out[first + i] = tr_tensor_retain(entry->items[1 + component]);
    }
    if (!has(call, REMOVES)) return NULL;
    self->bytes -= bytes_of(call->out + first, count);
    for (int i = 0; i < count; i++) tr_tensors_release(&entry->items[1 + component_of(call, i)], 1);
    if (!count_present(entry)) tr_tuple_free(extract(&self->complete, place));
    return NULL;
}

static tr_status *get_run(tr_call *call) {
    static const tr_errand getting = {is_there, get, "a tuple in its staging area"};
    area *self = NULL;
    TR_TRY(check_inputs(call, call->output_count - first_output(call)));
    TR_TRY(find_area(call, &self));
    return tr_line_join(&self->line, call, &getting);
}

/* ---- The whole area ---- */

static tr_status *size_run(tr_call *call) {
    area *self = NULL;
    TR_TRY(find_area(call, &self));
    call->out[0] = tr_scalar_int(TR_INT32, self->complete.count);
    return NULL;
}

static tr_status *incomplete_run(tr_call *call) {
    area *self = NULL;
    TR_TRY(find_area(call, &self));
    call->out[0] = tr_scalar_int(TR_INT32, self->incomplete.count);
    return NULL;
}

static tr_status *clear_run(tr_call *call) {
    area *self = NULL;
    TR_TRY(find_area(call, &self));
    tr_tuples_free(&self->complete);
    tr_tuples_free(&self->incomplete);
    self->bytes = 0;
    tr_line_serve(&self->line);
    return NULL;
}

#define STAGING(types, run_fn, traits)                                                                       \
    "capacity: int >= 0 = 0; memory_limit: int >= 0 = 0; container: string = ''; shared_name: string = ''; " \
    "dtypes: list(type)" types,                                                                              \
        TR_OP_HAS_EFFECTS | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, TR_ON_DEVICE,                        \
        TR_PREPARES_HANDLE(tr_prepare_named_handle), .run = run_fn, .variant = traits
#define SIZE(run_fn, traits) NULL, "size: int32", STAGING("", run_fn, traits), .shape = tr_shape_of_scalars
#define KEYED "key: int64; indices: int32"
#define MAP_OPS(name)                                                                                        \
    {name "Stage", KEYED "; values: fake_dtypes", NULL,                                                      \
     STAGING("; fake_dtypes: list(type) >= 1", put_run, IS_MAP | BY_KEY)},                                   \
        {name "Peek", KEYED, "values: dtypes", STAGING(" >= 1", get_run, IS_MAP | BY_KEY)},                  \
        {name "Unstage", KEYED, "values: dtypes", STAGING(" >= 1", get_run, IS_MAP | BY_KEY | REMOVES)},     \
        {name "UnstageNoKey", "indices: int32", "key: int64; values: dtypes",                                \
         STAGING(" >= 1", get_run, IS_MAP | REMOVES)},                                                       \
        {name "Size", SIZE(size_run, IS_MAP)}, {name "IncompleteSize", SIZE(incomplete_run, IS_MAP)}, {      \
        name "Clear", NULL, NULL, STAGING("", clear_run, IS_MAP)                                             \
    }

static const tr_op ops[] = {
    {"Stage", "values: dtypes", NULL, STAGING(" >= 1", put_run, 0)},
    {"Unstage", NULL, "values: dtypes", STAGING(" >= 1", get_run, REMOVES)},
    {"StagePeek", "index: int32", "values: dtypes", STAGING(" >= 1", get_run, BY_PLACE)},
    {"StageSize", SIZE(size_run, 0)},
    {"StageClear", NULL, NULL, STAGING("", clear_run, 0)},
    MAP_OPS("Map"),
    MAP_OPS("OrderedMap"),
};
TR_REGISTER_OPS(ops);
