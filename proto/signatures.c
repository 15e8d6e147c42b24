#include "proto/signatures.h"

#include "base/table.h"
#include "base/vec.h"

typedef TR_VEC(tr_model_tensor) tensor_list;

/* For arrays of structs that begin with their name. */
static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void add_sparse(const char *name, const Tensorflow__TensorInfo *info, tr_arena *arena,
                       tensor_list *list) {
    const Tensorflow__TensorInfo__CooSparse *sparse = info->coo_sparse;
    tr_vec_push(list,
                (tr_model_tensor){tr_arena_format(arena, "%s.indices", name), sparse->indices_tensor_name,
                                  TR_INT64, TR_SHAPE(TR_UNKNOWN_SIZE, TR_UNKNOWN_SIZE)});
    tr_vec_push(list, (tr_model_tensor){tr_arena_format(arena, "%s.values", name), sparse->values_tensor_name,
                                        (tr_dtype)info->dtype, TR_SHAPE(TR_UNKNOWN_SIZE)});
    tr_vec_push(list,
                (tr_model_tensor){tr_arena_format(arena, "%s.dense_shape", name),
                                  sparse->dense_shape_tensor_name, TR_INT64, TR_SHAPE(TR_UNKNOWN_SIZE)});
}

static tr_status *add_tensor(const char *name, const Tensorflow__TensorInfo *info, tr_arena *arena,
                             tensor_list *list) {
    if (info->encoding_case == TENSORFLOW__TENSOR_INFO__ENCODING_COO_SPARSE) {
        add_sparse(name, info, arena, list);
    } else if (info->encoding_case == TENSORFLOW__TENSOR_INFO__ENCODING_COMPOSITE_TENSOR) {
        for (size_t i = 0; i < info->composite_tensor->n_components; i++)
            TR_TRY(add_tensor(tr_arena_format(arena, "%.200s.%zu", name, i),
                              info->composite_tensor->components[i], arena, list));
    } else if (info->encoding_case == TENSORFLOW__TENSOR_INFO__ENCODING_NAME) {
        tr_model_tensor tensor = {name, info->name, tr_dtype_base((tr_dtype)info->dtype), TR_ANY_SHAPE};
        /* Early exporters wrote no shapes at all. */
        if (info->tensor_shape)
            TR_TRY(tr_status_wrap(tr_shape_from_proto(info->tensor_shape, &tensor.shape), "'%s'", name));
        tr_vec_push(list, tensor);
    }
    return NULL;
}

static tr_status *tensors_of(Tensorflow__TensorInfoEntry *const *entries, size_t count, tr_arena *arena,
                             tr_model_tensors *out) {
    tr_table last = {0};
    for (size_t i = 0; i < count; i++)
        if (entries[i]->value) tr_table_put(&last, tr_bytes_of(entries[i]->key), entries[i]->value);
    tensor_list list = {0};
    tr_status *err = NULL;
    for (int i = 0; i < last.count && !err; i++)
        err = add_tensor(last.entries[i].key.data, last.entries[i].value, arena, &list);
    tr_table_free(&last);
    if (list.count > 0) qsort(list.items, (size_t)list.count, sizeof *list.items, compare_names);
    tr_arena_on_free(arena, free, list.items);
    *out = (tr_model_tensors){list.items, list.count};
    return err;
}

static tr_status *signature_of(const char *key, const Tensorflow__SignatureDef *def, tr_arena *arena,
                               tr_model_signature *out) {
    *out = (tr_model_signature){key, def->method_name};
    TR_TRY(tensors_of(def->inputs, def->n_inputs, arena, &out->inputs));
    TR_TRY(tensors_of(def->outputs, def->n_outputs, arena, &out->outputs));
    for (size_t i = 0; i < def->n_defaults && out->inputs.count > 0; i++) {
        tr_model_tensor *input = bsearch(&def->defaults[i]->key, out->inputs.items, (size_t)out->inputs.count,
                                         sizeof *input, compare_names);
        if (input) input->default_proto = def->defaults[i]->value;
    }
    return NULL;
}

tr_status *tr_model_signatures_of(const Tensorflow__MetaGraphDef *meta, tr_arena *arena,
                                  tr_model_signature **out, int *count) {
    tr_table last = {0};
    for (size_t i = 0; i < meta->n_signature_def; i++) {
        const Tensorflow__MetaGraphDef__SignatureDefEntry *entry = meta->signature_def[i];
        if (entry->value && !tr_starts_with(entry->key, "__saved_model_"))
            tr_table_put(&last, tr_bytes_of(entry->key), entry->value);
    }
    *count = last.count;
    *out = tr_arena_array(arena, (size_t)last.count, sizeof **out);
    tr_status *err = NULL;
    for (int i = 0; i < last.count && !err; i++) {
        const char *key = last.entries[i].key.data;
        err = tr_status_wrap(signature_of(key, last.entries[i].value, arena, &(*out)[i]), "signature '%s'",
                             key);
    }
    tr_table_free(&last);
    qsort(*out, (size_t)*count, sizeof **out, compare_names);
    return err;
}
