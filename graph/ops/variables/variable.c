/* Making, reading and destroying variables. */
#include "graph/ops/variables/variable.h"

#include "base/convert.h"
#include "base/interned.h"
#include "graph/ops/prepared_handle.h"
#include "graph/ops/roles.h"

/* The shared name by which a graph asks for a variable that lives only as long as its handles. */
#define ANONYMOUS_NAME "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

static void clear_variable(tr_object *object) {
    tr_tensor_release(((tr_variable *)object)->value);
    tr_object_release(((tr_variable *)object)->weight);
}

const tr_class tr_variable_class = {"variable", sizeof(tr_variable), clear_variable};

static tr_status *find_initialised(tr_call *call, const tr_tensor *tensor, tr_dtype dtype, tr_code if_absent,
                                   tr_variable **out) {
    TR_TRY(tr_resource_find(call, tensor, &tr_variable_class, out));
    const tr_handle *handle = (const tr_handle *)tr_object_at(tensor, 0);
    if (!*out || !tr_variable_dtype(*out))
        return tr_error(*out ? TR_FAILED_PRECONDITION : if_absent,
                        "variable '%s' in container '%s' is not initialised", handle->name,
                        handle->container);
    if (dtype && tr_variable_dtype(*out) != dtype)
        return tr_invalid("variable '%s' holds %s, not %s", handle->name,
                          tr_dtype_name(tr_variable_dtype(*out)), tr_dtype_name(dtype));
    return NULL;
}

tr_status *tr_variable_find(tr_call *call, const tr_tensor *handle, tr_dtype dtype, tr_variable **out) {
    return find_initialised(call, handle, dtype, TR_FAILED_PRECONDITION, out);
}

static tr_status *find_input(tr_call *call, int input, tr_dtype dtype, tr_variable **out) {
    const bool is_ref = tr_dtype_is_ref(call->node->input_types[input]);
    return find_initialised(call, call->in[input], dtype, is_ref ? TR_FAILED_PRECONDITION : TR_NOT_FOUND,
                            out);
}

static tr_status *value_of(const tr_call *call, tr_variable *variable, tr_tensor **out) {
    tr_intern_weight(&variable->value);
    *out = variable->value;
    return variable->weight ? tr_weight_read(call->team, variable->weight, out) : NULL;
}

tr_status *tr_variable_read(tr_call *call, const tr_tensor *handle, tr_dtype dtype, tr_tensor **out) {
    tr_variable *variable = NULL;
    TR_TRY(tr_variable_find(call, handle, dtype, &variable));
    return value_of(call, variable, out);
}

tr_status *tr_input_variable_value(tr_call *call, int input, tr_dtype dtype, tr_tensor **out) {
    tr_variable *variable = NULL;
    TR_TRY(find_input(call, input, dtype, &variable));
    return value_of(call, variable, out);
}

tr_status *tr_input_variable(tr_call *call, int input, tr_dtype dtype, tr_variable **out) {
    TR_TRY(find_input(call, input, dtype, out));
    tr_variable *variable = *out;
    if (!variable->weight) return NULL;
    tr_tensor *plain = NULL;
    TR_TRY(tr_weight_read(call->team, variable->weight, &plain));
    variable->value = tr_tensor_retain(plain);
    tr_object_release(variable->weight);
    variable->weight = NULL;
    variable->is_updated = true;
    return NULL;
}

tr_status *tr_variable_to_change(tr_call *call, int input, tr_dtype dtype, tr_tensor **out) {
    tr_variable *variable = NULL;
    TR_TRY(tr_input_variable(call, input, dtype, &variable));
    TR_TRY(tr_tensor_make_unique(&variable->value));
    *out = variable->value;
    const bool passes_ref = input == 0 && call->output_count > 0 && tr_dtype_is_ref(tr_output_type(call, 0));
    return passes_ref ? tr_run_identity(call) : NULL;
}

/* ---- Handles ---- */

static tr_shape declared_shape(const tr_node *maker) {
    const tr_shape *shape = tr_attr_shape(maker, "shape");
    /* The oldest op could not tell a scalar from an unknown shape. */
    return shape->rank == 0 && tr_streq(maker->op_name, "Variable") ? TR_ANY_SHAPE : *shape;
}

static tr_status *ref_shape(tr_shapes *shapes) {
    shapes->out[0] = declared_shape(shapes->node);
    return NULL;
}

static tr_status *handle_prepare(const tr_node *node, void *params) {
    if (!tr_streq(tr_attr_string(node, "shared_name"), ANONYMOUS_NAME))
        *(tr_tensor **)params = tr_handle_for_node(node, true);
    return NULL;
}

static tr_status *handle_run(tr_call *call) {
    const tr_tensor *named = tr_prepared_handle(call);
    call->out[0] = named ? tr_tensor_retain(named)
                         : tr_handle_owning(call->node->placed, tr_object_new(&tr_variable_class));
    return NULL;
}

tr_shape tr_declared_variable_shape(const tr_node *node, int input) {
    const tr_node *maker = node->inputs ? node->inputs[input].node : NULL;
    return maker && maker->op && maker->op->run == handle_run ? declared_shape(maker) : TR_ANY_SHAPE;
}

static tr_status *select_run(tr_call *call) {
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "index"));
    const int64_t index = tr_int_at(call->in[0], 0);
    if (index < 0 || index >= call->input_count - 1)
        return tr_invalid("index %" PRId64 " is not in [0, %d)", index, call->input_count - 1);
    call->out[0] = tr_tensor_retain(call->in[1 + index]);
    return NULL;
}

static tr_status *destroy_run(tr_call *call) {
    tr_status *status = tr_resource_remove(call, call->in[0]);
    if (!status || status->code != TR_NOT_FOUND || !tr_attr_bool(call->node, "ignore_lookup_error"))
        return status;
    tr_status_free(status);
    return NULL;
}

/* ---- Reading ---- */

static tr_status *read_shape(tr_shapes *shapes) {
    shapes->out[0] = tr_declared_variable_shape(shapes->node, 0);
    return NULL;
}

static tr_status *read_run(tr_call *call) {
    tr_tensor *value = NULL;
    TR_TRY(tr_variable_read(call, call->in[0], tr_output_type(call, 0), &value));
    call->out[0] = tr_tensor_retain(value);
    return NULL;
}

static tr_status *is_initialised_run(tr_call *call) {
    const tr_variable *variable = NULL;
    TR_TRY(tr_resource_find(call, call->in[0], &tr_variable_class, &variable));
    call->out[0] = tr_scalar_int(TR_BOOL, variable && tr_variable_dtype(variable));
    return NULL;
}

static tr_status *variable_shape_shape(tr_shapes *shapes) {
    shapes->out[0] = TR_SHAPE(tr_declared_variable_shape(shapes->node, 0).rank);
    return NULL;
}

static tr_status *variable_shape_run(tr_call *call) {
    tr_variable *variable = NULL;
    TR_TRY(find_input(call, 0, TR_NO_DTYPE, &variable));
    const tr_shape *shape = tr_variable_shape(variable);
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(shape->rank)));
    tr_convert(call->out[0]->dtype, call->out[0]->data, TR_INT64, shape->dims, shape->rank);
    for (int i = 0; i < shape->rank; i++)
        if (tr_int_at(call->out[0], i) != shape->dims[i])
            return tr_invalid("shape %s does not fit in int32", tr_shape_text(shape).text);
    return NULL;
}

/* Reads never copy, so there is only the handle to check. */
static tr_status *disable_copy_run(tr_call *call) {
    tr_variable *variable = NULL;
    return tr_variable_find(call, call->in[0], TR_NO_DTYPE, &variable);
}

/* ---- Temporary variables. The step's resources only keep their names. ---- */

static tr_status *temporary_prepare(const tr_node *node, void *params) {
    const char *name = tr_attr_string(node, "var_name");
    *(tr_tensor **)params = tr_handle_new(node->placed, "temporary variables", *name ? name : node->name);
    return NULL;
}

static tr_status *temporary_run(tr_call *call) {
    tr_variable *variable = tr_object_new(&tr_variable_class);
    call->out[0] = tr_handle_owning(call->node->placed, variable);
    const tr_shape *shape = tr_attr_shape(call->node, "shape");
    TR_TRY(tr_tensor_zeros(tr_dtype_base(tr_output_type(call, 0)), shape->rank < 0 ? &TR_SCALAR : shape,
                           &variable->value));
    return tr_resource_add(call, tr_prepared_handle(call), tr_object_retain(variable));
}

static tr_status *destroy_temporary_run(tr_call *call) {
    TR_TRY(tr_resource_remove(call, tr_prepared_handle(call)));
    return tr_continue(call, TR_ON_DEVICE, read_run);
}

#define READS(rule, run_fn)                                                                                  \
    .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .site = TR_ON_DEVICE, .shape = rule, .run = run_fn
#define REF_ATTRS "shape: shape; dtype: type; container: string = ''; shared_name: string = ''"

static const tr_op ops[] = {
    {"Variable", NULL, "ref: Ref(dtype)", REF_ATTRS, TR_OP_STATEFUL, TR_PREPARES_HANDLE(handle_prepare),
     .shape = ref_shape, .run = handle_run, .role = TR_ROLE_VARIABLE},
    {"VariableV2", NULL, "ref: Ref(dtype)", REF_ATTRS, TR_OP_STATEFUL, TR_PREPARES_HANDLE(handle_prepare),
     .shape = ref_shape, .run = handle_run, .role = TR_ROLE_VARIABLE},
    {"VarHandleOp", NULL, "resource: resource",
     "container: string = ''; shared_name: string = ''; debug_name: string = ''; dtype: type; shape: shape; "
     "allowed_devices: list(string) = []",
     TR_OP_STATEFUL | TR_OP_CHECKS_ITSELF, TR_PREPARES_HANDLE(handle_prepare), .shape = tr_shape_of_scalars,
     .run = handle_run, .role = TR_ROLE_VARIABLE},
    {"RefSelect", "index: int32; inputs: Ref(N * T)", "output: Ref(T)", "T: type; N: int >= 1",
     .run = select_run},
    {"DestroyResourceOp", "resource: resource", NULL, "ignore_lookup_error: bool = true", TR_OP_HAS_EFFECTS,
     TR_ON_DEVICE, .run = destroy_run},
    {"TemporaryVariable", NULL, "ref: Ref(dtype)", "shape: shape; dtype: type; var_name: string = ''",
     TR_OP_STATEFUL, TR_PREPARES_HANDLE(temporary_prepare), .shape = ref_shape, .run = temporary_run},
    {"DestroyTemporaryVariable", "ref: Ref(T)", "value: T", "T: type; var_name: string", TR_OP_HAS_EFFECTS,
     TR_PREPARES_HANDLE(temporary_prepare), .shape = tr_shape_of_first_input, .run = destroy_temporary_run},
    {"_ReadRef", "ref: Ref(T)", "value: T", "T: type", READS(tr_shape_of_first_input, read_run),
     .role = TR_ROLE_READ},
    {"ReadVariableOp", "resource: resource", "value: dtype", "dtype: type", READS(read_shape, read_run),
     .role = TR_ROLE_READ},
    {"IsVariableInitialized", "ref: Ref(dtype)", "is_initialized: bool", "dtype: type",
     READS(tr_shape_of_scalars, is_initialised_run)},
    {"VarIsInitializedOp", "resource: resource", "is_initialized: bool",
     READS(tr_shape_of_scalars, is_initialised_run), .role = TR_ROLE_TOUCH},
    {"VariableShape", "input: resource", "output: out_type", "out_type: {int32, int64} = int32",
     READS(variable_shape_shape, variable_shape_run), .role = TR_ROLE_VARIABLE_SHAPE},
    {"DisableCopyOnRead", "resource: resource", READS(NULL, disable_copy_run), .role = TR_ROLE_TOUCH},
};
TR_REGISTER_OPS(ops);
