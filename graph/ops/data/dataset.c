#include "graph/ops/data/dataset.h"

#include "graph/ops/data/cursor.h"
#include "graph/ops/lists/list.h"
#include "graph/ops/resource.h"

static void clear_dataset(tr_object *object) {
    tr_dataset *self = (tr_dataset *)object;
    free(self->placement.pool_name);
    tr_tuple_free(self->inputs);
    tr_object_release(self->state);
    tr_object_release(self->plan);
}

const tr_class tr_dataset_class = {"dataset", sizeof(tr_dataset), clear_dataset};

tr_status *tr_dataset_in(const tr_tensor *tensor, const tr_dataset **out) {
    return tr_variant_in(tensor, &tr_dataset_class, out);
}

static bool has_options(const tr_dataset *self) {
    return tr_attr_bytes(self->node, "serialized_options").size > 0;
}

/* Takes in the nesting and the options of the datasets that a tensor holds. */
static void inherit(tr_dataset *self, const tr_tensor *tensor) {
    for (int64_t i = 0; tensor && tensor->dtype == TR_VARIANT && i < tensor->count; i++) {
        const tr_dataset *held = tr_object_as(tr_object_at(tensor, i), &tr_dataset_class);
        const tr_slots *slots = tr_variant_slots(tr_object_at(tensor, i));
        if (held && held->whole.apart) self->whole = held->whole;
        if (held && (has_options(held) || held->configured))
            self->configured = has_options(held) ? held : held->configured;
        if (held && held->nesting >= self->nesting) self->nesting = held->nesting + 1;
        for (int64_t slot = 0; slots && slot < slots->count; slot++) inherit(self, slots->items[slot]);
    }
}

static tr_status *check_nesting(const tr_dataset *self) {
    if (self->nesting <= TR_MAX_DATASET_NESTING) return NULL;
    return tr_error(TR_RESOURCE_EXHAUSTED, "datasets are nested past the limit of %d",
                    TR_MAX_DATASET_NESTING);
}

/* An op that declares none has strings. */
static tr_status *read_components(tr_dataset *self) {
    static const tr_dtype string_type = TR_STRING;
    static const tr_shape scalar = {0};
    const tr_attr *types = tr_attr_list(self->node, "output_types", TR_ATTR_TYPE);
    const tr_attr *shapes = tr_attr_list(self->node, "output_shapes", TR_ATTR_SHAPE);
    if (!types->count) types = tr_attr_list(self->node, "Toutput_types", TR_ATTR_TYPE);
    if (types->count != shapes->count)
        return tr_invalid("it has %d output types, but %d shapes", types->count, shapes->count);
    for (int i = 0; i < types->count; i++)
        if (!types->types[i]) return tr_invalid("its output type %d is not set", i);
    self->width = types->count ? types->count : 1;
    self->types = types->count ? types->types : &string_type;
    self->shapes = types->count ? shapes->shapes : &scalar;
    return NULL;
}

static tr_status *define(tr_dataset *self, tr_tensor *const *inputs, int count) {
    const tr_dataset_kind *kind = self->kind;
    self->inputs = tr_tuple_new(count);
    for (int i = 0; i < count; i++) {
        TR_TRY(tr_tensor_keep(inputs[i], &self->inputs->items[i]));
        inherit(self, inputs[i]);
    }
    TR_TRY(check_nesting(self));
    TR_TRY(read_components(self));
    if (kind->has_source) TR_TRY(tr_dataset_in(self->inputs->items[0], &self->source));
    if (kind->function) self->function = tr_attr_func(self->node, kind->function);
    self->state_count = tr_attr_list(self->node, "Tstate", TR_ATTR_TYPE)->count;
    self->captured_count = tr_attr_list(self->node, "Targuments", TR_ATTR_TYPE)->count;
    self->first_setting = kind->has_source + self->state_count + self->captured_count;
    self->cardinality = self->source ? self->source->cardinality : TR_UNCOUNTED;
    return kind->define ? kind->define(self) : NULL;
}

static tr_dataset *blank_dataset(const tr_dataset_kind *kind, const tr_node *node, const tr_object *plan) {
    tr_dataset *self = tr_object_new(&tr_dataset_class);
    self->kind = kind;
    self->node = node;
    self->plan = tr_object_retain(plan);
    self->nesting = 1;
    return self;
}

tr_status *tr_dataset_new(const tr_call *call, const tr_dataset_kind *kind, tr_dataset **out) {
    tr_dataset *self = blank_dataset(kind, call->node, call->resources->plan);
    tr_status *status = define(self, call->in, call->input_count);
    if (status)
        tr_object_release(self);
    else
        *out = self;
    return status;
}

tr_status *tr_interpose(tr_dataset *self, const tr_dataset_kind *kind) {
    tr_dataset *inner = blank_dataset(kind, self->node, self->plan);
    self->state = &inner->object;
    TR_TRY(define(inner, self->inputs->items, self->inputs->count));
    self->source = inner;
    self->cardinality = inner->cardinality;
    self->nesting++;
    return NULL;
}

tr_status *tr_run_dataset(tr_call *call) {
    tr_dataset *made = NULL;
    TR_TRY(tr_dataset_new(call, call->node->op->detail, &made));
    call->out[0] = tr_scalar_object(TR_VARIANT, made);
    return NULL;
}

/* ---- Datasets of listed elements ---- */

typedef struct {
    tr_object object;
    tr_tuples elements;
} element_list;

static void clear_list(tr_object *object) {
    tr_tuples_free(&((element_list *)object)->elements);
}

static const tr_class list_class = {"list of elements", sizeof(element_list), clear_list};

static tr_status *listed_next(tr_cursor *self, tr_tuple **out) {
    const tr_tuples *elements = &((const element_list *)self->dataset->state)->elements;
    if (self->position == elements->count) return TR_END;
    const tr_tuple *element = *tr_tuples_at(elements, self->position++);
    *out = tr_tuple_from(element->items, element->count);
    return NULL;
}

tr_status *tr_listed_dataset(const tr_dataset *model, int first, int width, tr_tuples *elements,
                             tr_tensor **out) {
    static const tr_dataset_kind listed = {.next = listed_next};
    tr_dataset *self = blank_dataset(&listed, model->node, model->plan);
    element_list *list = tr_object_new(&list_class);
    list->elements = *elements;
    *elements = (tr_tuples){0};
    self->state = &list->object;
    self->width = width;
    self->types = model->types + first;
    self->shapes = model->shapes + first;
    self->cardinality = list->elements.count;
    for (int64_t i = 0; i < list->elements.count; i++)
        for (int item = 0; item < width; item++)
            inherit(self, (*tr_tuples_at(&list->elements, i))->items[item]);
    tr_status *status = check_nesting(self);
    if (status)
        tr_object_release(self);
    else
        *out = tr_scalar_object(TR_VARIANT, self);
    return status;
}

const tr_tuples *tr_listed_elements(const tr_tensor *listed) {
    return &((const element_list *)((const tr_dataset *)tr_object_at(listed, 0))->state)->elements;
}

/* ---- Settings ---- */

const tr_tensor *tr_setting_tensor(const tr_dataset *self, int setting) {
    const int input = self->first_setting + setting;
    return input < self->inputs->count ? self->inputs->items[input] : NULL;
}

int64_t tr_setting(const tr_dataset *self, int setting) {
    const tr_tensor *tensor = tr_setting_tensor(self, setting);
    if (!tensor) return 0;
    return tensor->dtype == TR_INT64 ? *(const int64_t *)tensor->data : tr_int_at(tensor, 0);
}

tr_status *tr_check_scalar_setting(const tr_dataset *self, int setting, const char *name) {
    const tr_tensor *tensor = tr_setting_tensor(self, setting);
    return tensor ? tr_expect_rank(&tensor->shape, 0, name) : NULL;
}

tr_status *tr_check_setting(const tr_dataset *self, int setting, const char *name, int64_t least) {
    TR_TRY(tr_check_scalar_setting(self, setting, name));
    if (!tr_setting_tensor(self, setting) || tr_setting(self, setting) >= least) return NULL;
    return tr_invalid("%s must be at least %" PRId64 ", but is %" PRId64, name, least,
                      tr_setting(self, setting));
}

tr_status *tr_check_tunable(const tr_dataset *self, int setting, const char *name) {
    TR_TRY(tr_check_scalar_setting(self, setting, name));
    return tr_setting(self, setting) == TR_AUTOTUNE ? NULL : tr_check_setting(self, setting, name, 1);
}

/* ---- Cardinalities ---- */

int64_t tr_count_sum(int64_t a, int64_t b) {
    int64_t sum = 0;
    if (a == TR_ENDLESS || b == TR_ENDLESS) return TR_ENDLESS;
    return a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum) ? TR_UNCOUNTED : sum;
}

int64_t tr_count_product(int64_t a, int64_t b) {
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? TR_UNCOUNTED : product;
}

int64_t tr_repeated_count(int64_t cardinality, int64_t epochs) {
    if (epochs == 0 || cardinality == 0) return 0;
    if (epochs < 0) return TR_ENDLESS;
    return cardinality < 0 ? cardinality : tr_count_product(cardinality, epochs);
}

tr_status *tr_define_uncounted(tr_dataset *self) {
    self->cardinality = TR_UNCOUNTED;
    return NULL;
}
