/* The ops that use a table. */
#include "graph/ops/tables/table.h"

static tr_status *input_table(tr_call *call, tr_lookup_table **out) {
    return tr_resource_get(call, call->in[0], &tr_lookup_table_class, out);
}

static tr_status *mutable_table(tr_call *call, tr_lookup_table **out) {
    TR_TRY(input_table(call, out));
    return (*out)->kind == TR_TABLE_FIXED ? tr_error(TR_UNIMPLEMENTED, "this kind of table cannot be changed")
                                          : NULL;
}

static tr_status *check_types(const tr_lookup_table *table, tr_dtype key_type, tr_dtype value_type) {
    if (key_type == table->key_type && value_type == table->value_type) return NULL;
    return tr_invalid("the table maps %s to %s, not %s to %s", tr_dtype_name(table->key_type),
                      tr_dtype_name(table->value_type), tr_dtype_name(key_type), tr_dtype_name(value_type));
}

/* Checks the keys in input 1, and gives the shape of their values. */
static tr_status *check_keys(const tr_call *call, const tr_lookup_table *table, tr_shape *values) {
    const tr_tensor *keys = call->in[1];
    TR_TRY(check_types(table, keys->dtype, call->input_count > 2 ? call->in[2]->dtype : table->value_type));
    if (table->key_shape.rank && tr_size_at(&keys->shape, -1) != table->key_shape.dims[0])
        return tr_invalid("the keys' shape %s does not end with the table's %s",
                          tr_shape_text(&keys->shape).text, tr_shape_text(&table->key_shape).text);
    *values = keys->shape;
    values->rank -= table->key_shape.rank;
    return tr_shape_extend(values, &table->value_shape, 0, table->value_shape.rank);
}

static tr_status *expect_values(const tr_tensor *values, const tr_shape *shape) {
    if (tr_shape_equal(&values->shape, shape)) return NULL;
    return tr_invalid("the values must have shape %s, not %s", tr_shape_text(shape).text,
                      tr_shape_text(&values->shape).text);
}

static tr_status *find_run(tr_call *call) {
    const tr_tensor *keys = call->in[1], *defaults = call->in[2];
    tr_lookup_table *table = NULL;
    tr_shape shape;
    TR_TRY(input_table(call, &table));
    TR_TRY(check_keys(call, table, &shape));
    if (!tr_shape_equal(&defaults->shape, &table->value_shape))
        TR_TRY(tr_status_wrap(expect_values(defaults, &shape), "default_value is not one value"));
    if (table->kind == TR_TABLE_FIXED && !table->filled)
        return tr_error(TR_FAILED_PRECONDITION, "the table is not initialised");
    TR_TRY(tr_lookup_refuse_marks(table, keys));
    TR_TRY(tr_make_output(call, 0, &shape));
    tr_lookup_find(table, call->team, keys, defaults, call->out[0]);
    return NULL;
}

static tr_status *insert_run(tr_call *call) {
    tr_lookup_table *table = NULL;
    tr_shape shape;
    TR_TRY(mutable_table(call, &table));
    TR_TRY(check_keys(call, table, &shape));
    TR_TRY(expect_values(call->in[2], &shape));
    TR_TRY(tr_lookup_refuse_marks(table, call->in[1]));
    return tr_lookup_insert(table, call->in[1], call->in[2]);
}

static tr_status *remove_run(tr_call *call) {
    tr_lookup_table *table = NULL;
    tr_shape shape;
    TR_TRY(mutable_table(call, &table));
    TR_TRY(check_keys(call, table, &shape));
    TR_TRY(tr_lookup_refuse_marks(table, call->in[1]));
    tr_lookup_remove(table, call->in[1]);
    return NULL;
}

static tr_status *import_into(tr_call *call, tr_lookup_table *table) {
    tr_shape shape;
    TR_TRY(check_keys(call, table, &shape));
    /* A dense table exports matrices, even of scalars. */
    if (table->kind == TR_TABLE_DENSE)
        shape = TR_SHAPE(call->in[1]->count / table->empty_key->count, tr_shape_count(&table->value_shape));
    TR_TRY(expect_values(call->in[2], &shape));
    return tr_lookup_import(table, call->in[1], call->in[2]);
}

static tr_status *import_run(tr_call *call) {
    tr_lookup_table *table = NULL;
    TR_TRY(input_table(call, &table));
    return import_into(call, table);
}

static tr_status *initialise_run(tr_call *call) {
    tr_lookup_table *table = NULL;
    TR_TRY(tr_input_fixed_table(call, &table));
    TR_TRY(tr_expect_rank(&call->in[1]->shape, 1, "keys"));
    return import_into(call, table);
}

static tr_status *export_run(tr_call *call) {
    tr_lookup_table *table = NULL;
    TR_TRY(input_table(call, &table));
    TR_TRY(check_types(table, tr_output_type(call, 0), tr_output_type(call, 1)));
    if (table->kind == TR_TABLE_FIXED && !table->filled)
        return tr_error(TR_ABORTED, "the table is not initialised");
    return tr_lookup_export(table, &call->out[0], &call->out[1]);
}

static tr_status *size_run(tr_call *call) {
    tr_lookup_table *table = NULL;
    TR_TRY(input_table(call, &table));
    call->out[0] =
        tr_scalar_int(TR_INT64, table->kind == TR_TABLE_FIXED && !table->filled ? 0 : table->count);
    return NULL;
}

#define CHANGES(run_fn) TR_OP_HAS_EFFECTS, TR_ON_DEVICE, .run = run_fn
#define READS(rule, run_fn)                                                                                  \
    TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, TR_ON_DEVICE, .shape = rule, .run = run_fn
#define TYPES "Tin: type; Tout: type"
#define TABLE_OPS(version, handle)                                                                           \
    {"LookupTableFind" version, handle "; keys: Tin; default_value: Tout", "values: Tout", TYPES,            \
     READS(NULL, find_run)},                                                                                 \
        {"LookupTableSize" version, handle, "size: int64", NULL, READS(tr_shape_of_scalars, size_run)},      \
        {"LookupTableExport" version, handle, "keys: Tkeys; values: Tvalues", "Tkeys: type; Tvalues: type",  \
         READS(NULL, export_run)},                                                                           \
        {"LookupTableInsert" version, handle "; keys: Tin; values: Tout", NULL, TYPES, CHANGES(insert_run)}, \
        {"LookupTableImport" version, handle "; keys: Tin; values: Tout", NULL, TYPES, CHANGES(import_run)}, \
    {                                                                                                        \
        "InitializeTable" version, handle "; keys: Tkey; values: Tval", NULL, "Tkey: type; Tval: type",      \
            CHANGES(initialise_run)                                                                          \
    }

static const tr_op ops[] = {
    TABLE_OPS("", "table_handle: Ref(string)"),
    TABLE_OPS("V2", "table_handle: resource"),
    {"LookupTableRemoveV2", "table_handle: resource; keys: Tin", NULL, "Tin: type", CHANGES(remove_run)},
};
TR_REGISTER_OPS(ops);
