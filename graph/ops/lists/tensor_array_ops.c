/* The ops on tensor arrays. A `flow` is a float that only orders them. */
#include "graph/ops/lists/pieces.h"
#include "graph/ops/lists/step_resource.h"
#include "graph/ops/lists/tensor_array.h"

/* The handle of a V2 op is two strings: its container and its name. */
static tr_status *input_handle(tr_call *call, const tr_tensor **out) {
    *out = call->in[0];
    if ((*out)->dtype != TR_STRING) return NULL;
    if ((*out)->count != 2) return tr_invalid("a tensor array's handle must be two strings");
    char *words[2];
    for (int i = 0; i < 2; i++)
        words[i] = tr_format("%.*s", (int)tr_string_at(*out, i).size, tr_string_at(*out, i).data);
    *out = tr_hold(call, tr_handle_new(call->node->placed, words[0], words[1]));
    free(words[0]);
    free(words[1]);
    return NULL;
}

/* Finishes the outputs of an op that has made output 0 a handle. */
static tr_status *give_handle(tr_call *call) {
    if (call->output_count > 1) {
        call->out[1] = call->input_count > 1 ? tr_tensor_retain(call->in[1]) : tr_scalar_int(TR_FLOAT, 0);
        return NULL;
    }
    const tr_handle *handle = (const tr_handle *)tr_object_at(tr_hold(call, call->out[0]), 0);
    call->out[0] = NULL;
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(2)));
    tr_string_set(tr_tensor_at(call->out[0], 0), tr_bytes_of(handle->container));
    tr_string_set(tr_tensor_at(call->out[0], 1), tr_bytes_of(handle->name));
    return NULL;
}

static tr_status *find_array(tr_call *call, tr_tensor_array **out) {
    const tr_tensor *handle = NULL;
    TR_TRY(input_handle(call, &handle));
    return tr_resource_get(call, handle, &tr_tensor_array_class, out);
}

static tr_status *input_array(tr_call *call, tr_tensor_array **out) {
    TR_TRY(find_array(call, out));
    return (*out)->closed ? tr_invalid("the tensor array is closed") : NULL;
}

/* For the ops whose output 0 is made of elements. */
static tr_status *array_to_read(tr_call *call, tr_tensor_array **out) {
    TR_TRY(input_array(call, out));
    return tr_check_element_type((*out)->dtype, tr_output_type(call, 0));
}

/* For the ops whose last input and only output is the flow. */
static tr_status *array_to_write(tr_call *call, tr_tensor_array **out) {
    call->out[0] = tr_tensor_retain(call->in[call->input_count - 1]);
    return input_array(call, out);
}

/* Graphs declare a handle as a vector of two, though in a run a resource is a scalar. */
static tr_status *maker_shape(tr_shapes *shapes) {
    shapes->out[0] = TR_SHAPE(2);
    if (shapes->output_count > 1) shapes->out[1] = TR_SCALAR;
    return NULL;
}

static tr_status *make_run(tr_call *call) {
    const tr_node *node = call->node;
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "size"));
    tr_tensor_array *array = tr_object_new(&tr_tensor_array_class);
    array->dtype = tr_attr_type(node, "dtype");
    array->element_shape = *tr_attr_shape(node, "element_shape");
    array->grows = tr_attr_bool(node, "dynamic_size");
    array->clears_after_read = tr_attr_bool(node, "clear_after_read");
    array->shapes_are_identical = tr_attr_bool(node, "identical_element_shapes");
    array->split_count = -1;
    TR_TRY(tr_output_step_resource(call, array));
    TR_TRY(give_handle(call));
    return tr_tensor_array_grow(array, tr_int_at(call->in[0], 0));
}

/* An array has one gradient for each `source`, made by whichever node asks first. */
static tr_status *gradient_run(tr_call *call) {
    tr_tensor_array *forward = NULL, *gradient = NULL;
    tr_shape prefix = TR_SCALAR;
    TR_TRY(input_array(call, &forward));
    if (forward->has_sums) return tr_invalid("an array in which writes were added up has no gradient");
    if (call->input_count > 2) TR_TRY(tr_tensor_as_shape(call->in[2], &prefix));
    forward->grows = false;

    const tr_tensor *named = NULL;
    TR_TRY(input_handle(call, &named));
    const tr_handle *handle = (const tr_handle *)tr_object_at(named, 0);
    char *name = tr_format("%s@%s", handle->name, tr_attr_string(call->node, "source"));
    call->out[0] = tr_handle_new(handle->device, handle->container, name);
    free(name);
    bool is_new = false;
    TR_TRY(tr_resource_find_or_add(call, call->out[0], &tr_tensor_array_class, &gradient, &is_new));
    TR_TRY(give_handle(call));
    return is_new ? tr_tensor_array_start_gradient(gradient, forward, &prefix) : NULL;
}

static tr_status *size_run(tr_call *call) {
    tr_tensor_array *array = NULL;
    TR_TRY(input_array(call, &array));
    call->out[0] = tr_scalar_int(TR_INT32, array->values.count);
    return NULL;
}

static tr_status *close_run(tr_call *call) {
    tr_tensor_array *array = NULL;
    TR_TRY(find_array(call, &array));
    tr_tensor_array_close(array);
    return NULL;
}

/* ---- Writing ---- */

static tr_status *write_run(tr_call *call) {
    tr_tensor_array *array = NULL;
    TR_TRY(array_to_write(call, &array));
    TR_TRY(tr_expect_rank(&call->in[1]->shape, 0, "index"));
    return tr_tensor_array_write(array, tr_int_at(call->in[1], 0), call->in[2]);
}

/* Takes `status`, from cutting the pieces, and frees them. With no `indices` they go in order. */
static tr_status *write_pieces(tr_tensor_array *array, tr_status *status, tr_slots *pieces,
                               const tr_tensor *indices) {
    for (int64_t i = 0; i < pieces->count && !status; i++)
        status = tr_tensor_array_write(array, indices ? tr_int_at(indices, i) : i, pieces->items[i]);
    tr_slots_free(pieces);
    return status;
}

static tr_status *scatter_run(tr_call *call) {
    const tr_tensor *indices = call->in[1], *value = call->in[2];
    tr_tensor_array *array = NULL;
    tr_slots rows = {0};
    TR_TRY(array_to_write(call, &array));
    TR_TRY(tr_check_element_type(array->dtype, value->dtype));
    TR_TRY(tr_check_row_indices(indices, tr_size_at(&value->shape, 0)));
    return write_pieces(array, tr_cut_rows(value, &rows), &rows, indices);
}

static tr_status *split_run(tr_call *call) {
    const tr_tensor *value = call->in[1], *lengths = call->in[2];
    tr_tensor_array *array = NULL;
    tr_slots runs = {0};
    TR_TRY(array_to_write(call, &array));
    TR_TRY(tr_check_element_type(array->dtype, value->dtype));
    if (lengths->count < array->values.count || (!array->grows && lengths->count > array->values.count))
        return tr_invalid("there are %" PRId64 " lengths for %" PRId64 " elements", lengths->count,
                          array->values.count);
    if (!array->is_gradient) array->split_count = lengths->count;
    return write_pieces(array, tr_cut_runs(value, lengths, &runs), &runs, NULL);
}

/* ---- Reading ---- */

static tr_status *read_run(tr_call *call) {
    tr_tensor_array *array = NULL;
    TR_TRY(array_to_read(call, &array));
    TR_TRY(tr_expect_rank(&call->in[1]->shape, 0, "index"));
    return tr_tensor_array_read(array, tr_int_at(call->in[1], 0), &call->out[0]);
}

/* *out and its tensors last as long as the call. With no `indices` it reads in order. */
static tr_status *read_pieces(tr_call *call, tr_tensor_array *array, const tr_tensor *indices, int64_t count,
                              const tr_shape *declared, tr_tensor ***out) {
    if (count == 0 && !tr_shape_is_known(declared))
        return tr_error(TR_UNIMPLEMENTED, "no element is read, so nothing tells the rest of the shape %s",
                        tr_shape_text(declared).text);
    TR_TRY(tr_scratch(call, count, sizeof(tr_tensor *), out));
    for (int64_t i = 0; i < count; i++) {
        TR_TRY(tr_tensor_array_read(array, indices ? tr_int_at(indices, i) : i, &(*out)[i]));
        tr_hold(call, (*out)[i]);
    }
    return NULL;
}

static tr_status *gather_shape(tr_shapes *shapes) {
    return tr_stacked_shape(tr_size_at(shapes->in[1], 0), tr_attr_shape(shapes->node, "element_shape"),
                            &shapes->out[0]);
}

static tr_status *gather_run(tr_call *call) {
    const tr_tensor *indices = call->in[1];
    const tr_shape *declared = tr_attr_shape(call->node, "element_shape");
    tr_tensor_array *array = NULL;
    tr_tensor **pieces = NULL;
    TR_TRY(array_to_read(call, &array));
    TR_TRY(tr_expect_rank(&indices->shape, 1, "indices"));
    TR_TRY(tr_shape_merge(&array->element_shape, declared, &array->element_shape));
    TR_TRY(read_pieces(call, array, indices, indices->count, declared, &pieces));
    return tr_stack_pieces(call, pieces, indices->count, declared);
}

static tr_status *concat_shape(tr_shapes *shapes) {
    shapes->out[1] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return NULL;
}

static tr_status *concat_run(tr_call *call) {
    const tr_shape *row = tr_attr_shape(call->node, "element_shape_except0");
    tr_tensor_array *array = NULL;
    tr_tensor **pieces = NULL;
    tr_shape element;
    TR_TRY(array_to_read(call, &array));
    const int64_t count =
        array->is_gradient && array->split_count >= 0 ? array->split_count : array->values.count;
    TR_TRY(read_pieces(call, array, NULL, count, row, &pieces));
    TR_TRY(tr_stacked_shape(TR_UNKNOWN_SIZE, row, &element));
    return tr_concat_pieces(call, pieces, count, &element, NULL);
}

enum {
    READS = TR_OP_STATEFUL | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
    WRITES = READS | TR_OP_HAS_EFFECTS,
};

#define MAKER_ATTRS                                                                                          \
    "dtype: type; element_shape: shape = unknown; dynamic_size: bool = false; clear_after_read: bool = "     \
    "true; tensor_array_name: string = ''"
#define WRITER(run_fn) "flow_out: float", "T: type", WRITES, .shape = tr_shape_of_scalars, .run = run_fn
#define USERS(version, handle)                                                                               \
    {"TensorArraySize" version,                                                                              \
     handle "; flow_in: float",                                                                              \
     "size: int32",                                                                                          \
     NULL,                                                                                                   \
     READS,                                                                                                  \
     .shape = tr_shape_of_scalars,                                                                           \
     .run = size_run},                                                                                       \
        {"TensorArrayClose" version, handle, .flags = WRITES, .run = close_run},                             \
        {"TensorArrayWrite" version, handle "; index: int32; value: T; flow_in: float", WRITER(write_run)},  \
        {"TensorArrayScatter" version, handle "; indices: int32; value: T; flow_in: float",                  \
         WRITER(scatter_run)},                                                                               \
        {"TensorArraySplit" version, handle "; value: T; lengths: int64; flow_in: float",                    \
         WRITER(split_run)},                                                                                 \
        {"TensorArrayRead" version,                                                                          \
         handle "; index: int32; flow_in: float",                                                            \
         "value: dtype",                                                                                     \
         "dtype: type",                                                                                      \
         READS,                                                                                              \
         .run = read_run},                                                                                   \
        {"TensorArrayGather" version,                                                                        \
         handle "; indices: int32; flow_in: float",                                                          \
         "value: dtype",                                                                                     \
         "dtype: type; element_shape: shape = unknown",                                                      \
         READS,                                                                                              \
         .shape = gather_shape,                                                                              \
         .run = gather_run},                                                                                 \
    {                                                                                                        \
        "TensorArrayConcat" version, handle "; flow_in: float", "value: dtype; lengths: int64",              \
            "dtype: type; element_shape_except0: shape = unknown", READS, .shape = concat_shape,             \
                                                                          .run = concat_run                  \
    }

static const tr_op ops[] = {
    {"TensorArrayV2", "size: int32", "handle: string", MAKER_ATTRS, READS | TR_OP_OUTPUT_STAYS,
     .shape = maker_shape, .run = make_run},
    {"TensorArrayV3", "size: int32", "handle: resource; flow: float",
     MAKER_ATTRS "; identical_element_shapes: bool = false", READS, .shape = maker_shape, .run = make_run},
    {"TensorArrayGradV2", "handle: string; flow_in: float", "grad_handle: string", "source: string",
     READS | TR_OP_OUTPUT_STAYS, .shape = maker_shape, .run = gradient_run},
    {"TensorArrayGradV3", "handle: resource; flow_in: float", "grad_handle: resource; flow_out: float",
     "source: string", READS, .shape = maker_shape, .run = gradient_run},
    {"TensorArrayGradWithShape", "handle: resource; flow_in: float; shape_to_prepend: int32",
     "grad_handle: resource; flow_out: float", "source: string", READS, .shape = maker_shape,
     .run = gradient_run},
    USERS("V2", "handle: string"),
    USERS("V3", "handle: resource"),
};
TR_REGISTER_OPS(ops);
