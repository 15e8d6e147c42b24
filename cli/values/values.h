/* Tensors under names. */
#pragma once

#include "base/tensor.h"
#include "base/vec.h"

typedef struct {
    const char *name;  /* borrowed */
    tr_tensor *tensor; /* owned */
} tr_named_tensor;

typedef TR_VEC(tr_named_tensor) tr_named_tensors;

/* NULL if absent. */
static inline tr_tensor *tr_named_tensor_find(const tr_named_tensors *list, const char *name) {
    for (int i = 0; i < list->count; i++)
        if (tr_streq(list->items[i].name, name)) return list->items[i].tensor;
    return NULL;
}

/* For messages: "a, b". */
static inline void tr_list_tensor_names(const tr_named_tensors *list, tr_text *out) {
    for (int i = 0; i < list->count; i++) tr_text_printf(out, "%s%s", i ? ", " : "", list->items[i].name);
}

static inline void tr_named_tensors_free(tr_named_tensors *list) {
    for (int i = 0; i < list->count; i++) tr_tensor_release(list->items[i].tensor);
    tr_vec_free(list);
}
