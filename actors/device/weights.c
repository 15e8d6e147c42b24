#include "actors/device/weights.h"

#include "base/interned.h"
#include "graph/ops/variables/variable.h"

#include <string.h>

enum {
    LEAST_TWIN_BYTES =
        16384, /* a smaller tensor is not worth a search for the other variables that hold it */
    SAMPLED_BYTES = 4096,
};

/* Every form is made here. Its words depend only on the plain bytes and on tr_describe_packing's text. */
static tr_status *make_form(tr_team team, const char *name, const tr_tensor *plain, const tr_packing *packing,
                            tr_tensor **out) {
    tr_tensor *words = NULL;
    TR_TRY(tr_status_wrap(tr_pack_weights(team, plain, packing, &words), "packing '%s'", name));
    tr_intern_weight(&words);
    *out = tr_packed_new(plain, packing, words);
    return NULL;
}

/* ---- Variables ---- */

static void give_weight(tr_variable *variable, tr_weight *weight) {
    if (variable->is_updated) tr_status_free(tr_weight_read((tr_team){0}, weight, &(tr_tensor *){0}));
    tr_tensors_release(&variable->value, 1);
    variable->weight = tr_object_retain(weight);
}

/* A checkpoint's twins are restored as one tensor, which would stay if any variable kept it. */
static void make_weight(const tr_resources *resources, tr_variable *variable) {
    tr_weight *weight = tr_object_new(&tr_weight_class);
    tr_tensor *plain = weight->plain = tr_tensor_retain(variable->value);
    weight->dtype = plain->dtype;
    weight->shape = plain->shape;
    give_weight(variable, weight);
    const int count = tr_tensor_bytes(plain) < LEAST_TWIN_BYTES ? 0 : resources->entries.count;
    for (int i = 0; i < count && !tr_is_sole_owner(&plain->refs); i++) {
        tr_variable *other = tr_resource_at(resources, i, &tr_variable_class);
        if (other && other->value == plain) give_weight(other, weight);
    }
    tr_object_release(weight);
}

static tr_tensor *find_form(const tr_weight *weight, const tr_packing *packing) {
    for (int i = 0; i < weight->forms.count; i++)
        if (tr_same_packing(&tr_packed_in(weight->forms.items[i])->packing, packing))
            return weight->forms.items[i];
    return NULL;
}

static tr_status *pack_variable(tr_call *call, const tr_tensor *handle, tr_dtype dtype,
                                const tr_packing *packing, tr_tensor **out) {
    tr_variable *variable = NULL;
    TR_TRY(tr_variable_find(call, handle, dtype, &variable));
    if (!variable->weight) make_weight(call->resources, variable);
    tr_weight *weight = variable->weight;
    tr_tensor *form = find_form(weight, packing);
    if (!form) {
        const int patience = weight->patience;
        tr_tensor *plain = NULL;
        TR_TRY(tr_weight_read(call->team, weight, &plain));
        weight->patience = patience;
        TR_TRY(
            make_form(call->team, ((const tr_handle *)tr_object_at(handle, 0))->name, plain, packing, &form));
        tr_vec_push(&weight->forms, form);
    }
    tr_weight_age(weight);
    *out = tr_tensor_retain(form);
    return NULL;
}

/* ---- Other values. Plans name them as they please, so they are found by their first bytes. ---- */

typedef struct {
    tr_text key;
    tr_tensor *constant; /* that it was made from, or NULL */
    tr_tensor *form;
} stored_value;

static void drop_value(tr_weights *self, stored_value *stored) {
    tr_table_remove(&self->values, tr_text_bytes(&stored->key));
    tr_text_free(&stored->key);
    tr_tensor_release(stored->constant);
    tr_tensor_release(stored->form);
    free(stored);
}

static bool have_same_bytes(const tr_tensor *a, const tr_tensor *b) {
    if (!a || !b || a == b) return a == b;
    return tr_shape_equal(&a->shape, &b->shape) && memcmp(a->data, b->data, tr_tensor_bytes(a)) == 0;
}

static bool are_same_forms(const tr_tensor *a, const tr_tensor *b) {
    const tr_packed *first = tr_packed_in(a), *second = tr_packed_in(b);
    return have_same_bytes(first->words, second->words) && have_same_bytes(first->plain, second->plain);
}

/* Sets *out to the stored form if it is that of `value`, and else to a new one. */
static tr_status *reuse_or_make(tr_team team, const stored_value *stored, const char *name,
                                const tr_tensor *value, const tr_packing *packing, tr_tensor **out) {
    if (!stored || !stored->constant || !have_same_bytes(stored->constant, value)) {
        TR_TRY(make_form(team, name, value, packing, out));
        if (!stored || !are_same_forms(stored->form, *out)) return NULL;
        tr_tensor_release(*out);
    }
    *out = tr_tensor_retain(stored->form);
    return NULL;
}

static tr_status *pack_value(tr_call *call, const char *name, const tr_tensor *value, bool is_constant,
                             const tr_packing *packing, tr_tensor **out) {
    tr_weights *self = (tr_weights *)call->resources->weights;
    tr_text key = {0};
    tr_describe_packing(packing, &key);
    tr_text_printf(
        &key, " %d %" PRIx64, (int)value->dtype,
        tr_hash((tr_bytes){value->data, (size_t)tr_min((int64_t)tr_tensor_bytes(value), SAMPLED_BYTES)}));
    stored_value *stored = tr_table_get(&self->values, tr_text_bytes(&key));
    tr_status *status = reuse_or_make(call->team, stored, name, value, packing, out);
    if (status || (stored && stored->form == *out)) {
        tr_text_free(&key);
        return status;
    }
    if (stored) drop_value(self, stored);
    const stored_value added = {key, is_constant ? tr_tensor_retain(value) : NULL, tr_tensor_retain(*out)};
    tr_table_put(&self->values, tr_text_bytes(&key), tr_memdup(&added, sizeof added));
    return NULL;
}

/* Backwards, because a removal moves the last entry. */
static void sweep(tr_weight_store *store) {
    tr_weights *self = (tr_weights *)store;
    for (int i = self->values.count - 1; i >= 0; i--) {
        stored_value *stored = self->values.entries[i].value;
        if (tr_is_sole_owner(&stored->form->refs)) drop_value(self, stored);
    }
}

void tr_weights_init(tr_weights *self) {
    *self = (tr_weights){{pack_variable, pack_value, sweep}};
}

void tr_weights_free(tr_weights *self) {
    while (self->values.count) drop_value(self, self->values.entries[self->values.count - 1].value);
    tr_table_free(&self->values);
}
