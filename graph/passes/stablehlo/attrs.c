#include "graph/passes/stablehlo/translation.h"

static void fail_for(const tr_hlo *h, const char *name) {
    tr_hlo_fail(h, tr_invalid("its attribute '%s' is missing, or does not suit its operands", name));
}

const tr_mlir_entry *tr_hlo_attr(const tr_hlo *h, const char *name) {
    return tr_mlir_attr(&h->whole->module, h->op, name);
}

const tr_mlir_entry *tr_hlo_option(const tr_hlo *h, const char *name) {
    static const char *const dictionaries[] = {"backend_config", "mhlo.backend_config", "mhlo.attributes",
                                               "tf.backend_config", "composite_attributes"};
    const tr_mlir_entry *found = NULL;
    for (size_t i = 0; !found && i < TR_COUNT(dictionaries); i++)
        found = tr_mlir_member(&h->whole->module, tr_hlo_attr(h, dictionaries[i]), name);
    return found;
}

int64_t tr_hlo_int(const tr_hlo *h, const char *name) {
    int64_t value = 0;
    if (!tr_mlir_integer(&h->whole->module, tr_hlo_attr(h, name), &value)) fail_for(h, name);
    return value;
}

int64_t tr_hlo_int_option(const tr_hlo *h, const char *name, int64_t fallback) {
    int64_t value = 0;
    return tr_mlir_integer(&h->whole->module, tr_hlo_option(h, name), &value) ? value : fallback;
}

const char *tr_hlo_string(const tr_hlo *h, const char *name) {
    const char *value = tr_mlir_string(&h->whole->module, tr_hlo_attr(h, name));
    if (!value) fail_for(h, name);
    return value ? value : "";
}

/* Returns how many there are. */
static int read_ints(const tr_hlo *h, const char *name, int most, int64_t *out) {
    const tr_mlir_entry *entry = tr_hlo_attr(h, name);
    tr_tensor *tensor = NULL;
    tr_shape shape;
    if (entry)
        tr_hlo_fail(h, tr_status_wrap(tr_mlir_tensor(&h->whole->module, entry, &shape, &tensor), "%s", name));
    const int64_t count = tensor ? tr_shape_count(&shape) : 0;
    if (count > most) fail_for(h, name);
    for (int64_t i = 0; i < count && i < most; i++) out[i] = tr_int_at(tensor, tensor->shape.rank ? i : 0);
    tr_tensor_release(tensor);
    return (int)tr_min(count, most);
}

void tr_hlo_ints(const tr_hlo *h, const char *name, int count, int64_t fallback, int64_t *out) {
    for (int i = 0; i < count; i++) out[i] = fallback;
    const int given = read_ints(h, name, count, out);
    if (given && given != count) fail_for(h, name);
}

tr_axes tr_hlo_axes(const tr_hlo *h, const char *name) {
    tr_axes axes = {0};
    axes.count = read_ints(h, name, TR_MAX_RANK, axes.items);
    return axes;
}

int tr_hlo_axis(const tr_hlo *h, const char *name, int rank) {
    int axis = 0;
    tr_hlo_fail(h, tr_status_wrap(tr_resolve_axis(tr_hlo_int(h, name), rank, &axis), "%s", name));
    return h->whole->failure ? 0 : axis;
}
