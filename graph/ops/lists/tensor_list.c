/* Tensor lists. An op that changes one gives a new list, or the same one if nothing else can see it. */
#include "base/convert.h"
#include "graph/ops/lists/list.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/op.h"
#include "graph/ops/roles.h"

typedef struct {
    tr_dtype dtype;       /* TR_NO_DTYPE if the op takes any list */
    bool grows;           /* SetItem, past the end */
    int64_t num_elements; /* Stack's; -1 for any */
} list_params;

static tr_status *list_prepare(const tr_node *node, void *params) {
    *(list_params *)params =
        (list_params){tr_attr_type(node, "element_dtype"),
                      tr_attr_bool(node, "resize_if_index_out_of_bounds"), tr_attr_int(node, "num_elements")};
    return NULL;
}

/* A vector of sizes, each -1 if unknown, or the scalar -1 for an unknown rank. */
static tr_status *partial_shape_in(const tr_tensor *tensor, tr_shape *out) {
    if (tensor->shape.rank == 0 && tr_int_at(tensor, 0) == -1) {
        *out = TR_ANY_SHAPE;
        return NULL;
    }
    TR_TRY(tr_expect_rank(&tensor->shape, 1, "an element shape other than -1"));
    int64_t sizes[TR_MAX_RANK];
    for (int i = 0; i < tr_min(tensor->count, TR_MAX_RANK); i++) sizes[i] = tr_int_at(tensor, i);
    return tr_shape_from(sizes, tensor->count, out);
}

static tr_status *number_in(const tr_call *call, int input, const char *what, int64_t *out) {
    TR_TRY(tr_expect_rank(&call->in[input]->shape, 0, what));
    *out = tr_int_at(call->in[input], 0);
    return NULL;
}

static tr_status *input_list(const tr_call *call, const tr_tensor_list **out) {
    const list_params *params = call->params;
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "a list"));
    TR_TRY(tr_variant_in(call->in[0], &tr_tensor_list_class, out));
    return params->dtype ? tr_check_element_type((*out)->dtype, params->dtype) : NULL;
}

/* All that the list and an input say of the elements' shape. */
static tr_status *element_shape(const tr_call *call, const tr_tensor_list *list, int input, tr_shape *out) {
    TR_TRY(partial_shape_in(call->in[input], out));
    return tr_shape_merge(out, &list->element_shape, out);
}

/* Makes output 0 an empty list, whose elements have the shape that an input spells. */
static tr_status *output_new_list(tr_call *call, int shape_input, tr_tensor_list **out) {
    tr_shape shape;
    TR_TRY(partial_shape_in(call->in[shape_input], &shape));
    *out = tr_tensor_list_new(((const list_params *)call->params)->dtype, &shape);
    call->out[0] = tr_scalar_object(TR_VARIANT, *out);
    return NULL;
}

/* Sets *out, even on failure. */
static tr_status *copy_list(const tr_tensor_list *list, tr_tensor_list **out) {
    *out = tr_tensor_list_new(list->dtype, &list->element_shape);
    (*out)->most = list->most;
    return tr_slots_extend(&(*out)->slots, &list->slots);
}

/* Makes output 0 a list like input 0, which the op may change. */
static tr_status *output_same_list(tr_call *call, tr_tensor_list **out) {
    const tr_tensor_list *list = NULL;
    TR_TRY(input_list(call, &list));
    if (tr_may_overwrite(call, 0) && tr_is_sole_owner(&list->object.refs)) {
        *out = (tr_tensor_list *)list;
        return tr_run_identity(call);
    }
    tr_status *status = copy_list(list, out);
    call->out[0] = tr_scalar_object(TR_VARIANT, *out);
    return status;
}

static tr_status *check_fits(const tr_shape *element, const tr_shape *shape) {
    if (tr_shape_compatible(element, shape)) return NULL;
    return tr_invalid("the list's elements have shape %s, not %s", tr_shape_text(element).text,
                      tr_shape_text(shape).text);
}

/* ---- Making lists ---- */

static tr_status *empty_run(tr_call *call) {
    tr_tensor_list *list = NULL;
    TR_TRY(output_new_list(call, 0, &list));
    return number_in(call, 1, "max_num_elements", &list->most);
}

static tr_status *reserve_run(tr_call *call) {
    tr_tensor_list *list = NULL;
    int64_t count = 0;
    TR_TRY(output_new_list(call, 0, &list));
    TR_TRY(number_in(call, 1, "num_elements", &count));
    return tr_slots_resize(&list->slots, count);
}

static tr_status *from_tensor_run(tr_call *call) {
    tr_tensor_list *list = NULL;
    tr_shape row;
    TR_TRY(output_new_list(call, 1, &list));
    TR_TRY(tr_row_shape(&call->in[0]->shape, &row));
    TR_TRY(check_fits(&list->element_shape, &row));
    return tr_cut_rows(call->in[0], &list->slots);
}

static tr_status *split_run(tr_call *call) {
    tr_tensor_list *list = NULL;
    TR_TRY(output_new_list(call, 1, &list));
    TR_TRY(tr_cut_runs(call->in[0], call->in[2], &list->slots));
    tr_shape any_length = call->in[0]->shape;
    any_length.dims[0] = TR_UNKNOWN_SIZE;
    return check_fits(&list->element_shape, &any_length);
}

/* `limit` bounds the indices, unless it is -1. */
static tr_status *scatter(tr_tensor_list *list, const tr_tensor *whole, const tr_tensor *indices,
                          int64_t limit) {
    TR_TRY(tr_check_row_indices(indices, tr_size_at(&whole->shape, 0)));
    tr_slots rows = {0};
    tr_status *status = tr_cut_rows(whole, &rows);
    for (int64_t i = 0; i < rows.count && !status; i++) {
        const int64_t index = tr_int_at(indices, i);
        if (limit >= 0) status = tr_check_slot(&list->slots, index);
        if (!status) status = tr_slots_set(&list->slots, index, rows.items[i]);
    }
    tr_slots_free(&rows);
    return status;
}

static tr_status *scatter_run(tr_call *call) {
    tr_tensor_list *list = NULL;
    int64_t count = -1;
    TR_TRY(output_new_list(call, 2, &list));
    if (call->input_count > 3) TR_TRY(number_in(call, 3, "num_elements", &count));
    if (count != -1) TR_TRY(tr_slots_resize(&list->slots, count));
    return scatter(list, call->in[0], call->in[1], count);
}

/* ---- Changing lists ---- */

static tr_status *scatter_into_run(tr_call *call) {
    tr_tensor_list *list = NULL;
    TR_TRY(output_same_list(call, &list));
    return scatter(list, call->in[1], call->in[2], -1);
}

static tr_status *push_back_run(tr_call *call) {
    tr_tensor_list *list = NULL;
    TR_TRY(output_same_list(call, &list));
    TR_TRY(check_fits(&list->element_shape, &call->in[1]->shape));
    if (list->most != -1 && list->slots.count >= list->most)
        return tr_invalid("the list is full, at %" PRId64 " elements", list->slots.count);
    return tr_slots_push(&list->slots, call->in[1]);
}

static tr_status *pop_back_run(tr_call *call) {
    tr_tensor_list *list = NULL;
    TR_TRY(output_same_list(call, &list));
    if (list->slots.count == 0) return tr_invalid("the list is empty");
    call->out[1] = tr_slots_pop(&list->slots);
    if (call->out[1]) return NULL;
    tr_shape shape;
    TR_TRY(element_shape(call, list, 1, &shape));
    TR_TRY(tr_settle_element_shape(NULL, 0, &shape));
    return tr_tensor_zeros(list->dtype, &shape, &call->out[1]);
}

static tr_status *set_item_run(tr_call *call) {
    tr_tensor_list *list = NULL;
    int64_t index = 0;
    TR_TRY(output_same_list(call, &list));
    TR_TRY(number_in(call, 1, "index", &index));
    TR_TRY(check_fits(&list->element_shape, &call->in[2]->shape));
    if (index < 0 || !((const list_params *)call->params)->grows) TR_TRY(tr_check_slot(&list->slots, index));
    return tr_slots_set(&list->slots, index, call->in[2]);
}

static tr_status *resize_run(tr_call *call) {
    tr_tensor_list *list = NULL;
    int64_t count = 0;
    TR_TRY(output_same_list(call, &list));
    TR_TRY(number_in(call, 1, "size", &count));
    return tr_slots_resize(&list->slots, count);
}

/* ---- Changing each of a tensor's lists ---- */

static tr_status *list_at(const tr_call *call, int input, int64_t index, tr_tensor_list **out) {
    *out = tr_object_as(tr_object_at(call->in[input], index), &tr_tensor_list_class);
    if (!*out) return tr_invalid("element %" PRId64 " of input %d is no list", index, input);
    return tr_check_element_type((*out)->dtype, ((const list_params *)call->params)->dtype);
}

/* Makes an element of output 0 a list like that of input 0, which the op may change. */
static tr_status *output_same_list_at(tr_call *call, int64_t index, tr_tensor_list **out) {
    TR_TRY(list_at(call, 0, index, out));
    tr_status *status = NULL;
    if (tr_may_overwrite(call, 0) && tr_is_sole_owner(&(*out)->object.refs))
        tr_object_retain(*out);
    else
        status = copy_list(*out, out);
    ((tr_object **)call->out[0]->data)[index] = &(*out)->object;
    return status;
}

static tr_status *concat_lists_run(tr_call *call) {
    TR_TRY(tr_shape_merge(&call->in[0]->shape, &call->in[1]->shape, &(tr_shape){0}));
    TR_TRY(tr_make_output(call, 0, &call->in[0]->shape));
    for (int64_t i = 0; i < call->out[0]->count; i++) {
        tr_tensor_list *joined = NULL, *more = NULL;
        TR_TRY(output_same_list_at(call, i, &joined));
        TR_TRY(list_at(call, 1, i, &more));
        if (!tr_shape_equal(&joined->element_shape, &more->element_shape))
            return tr_invalid("the lists at %" PRId64 " differ in their elements' shape", i);
        TR_TRY(tr_slots_extend(&joined->slots, &more->slots));
    }
    return NULL;
}

static tr_status *push_rows(tr_call *call, const tr_slots *rows) {
    for (int64_t i = 0; i < rows->count; i++) {
        tr_tensor_list *list = NULL;
        TR_TRY(output_same_list_at(call, i, &list));
        TR_TRY(check_fits(&list->element_shape, &rows->items[i]->shape));
        TR_TRY(tr_slots_push(&list->slots, rows->items[i]));
    }
    return NULL;
}

static tr_status *push_batch_run(tr_call *call) {
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 1, "input_handles"));
    TR_TRY(tr_merge_size(&(int64_t){call->in[0]->count}, tr_size_at(&call->in[1]->shape, 0),
                         "the counts of lists and of rows"));
    TR_TRY(tr_make_output(call, 0, &call->in[0]->shape));
    tr_slots rows = {0};
    tr_status *status = tr_cut_rows(call->in[1], &rows);
    if (!status) status = push_rows(call, &rows);
    tr_slots_free(&rows);
    return status;
}

/* ---- Reading lists ---- */

static tr_status *length_run(tr_call *call) {
    const tr_tensor_list *list = NULL;
    TR_TRY(input_list(call, &list));
    call->out[0] = tr_scalar_int(TR_INT32, list->slots.count);
    return NULL;
}

static tr_status *element_shape_run(tr_call *call) {
    const tr_tensor_list *list = NULL;
    TR_TRY(input_list(call, &list));
    const tr_shape *shape = &list->element_shape;
    if (shape->rank < 0) {
        call->out[0] = tr_scalar_int(tr_output_type(call, 0), -1);
        return NULL;
    }
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(shape->rank)));
    tr_convert(call->out[0]->dtype, call->out[0]->data, TR_INT64, shape->dims, shape->rank);
    return NULL;
}

static tr_status *get_item_run(tr_call *call) {
    const tr_tensor_list *list = NULL;
    int64_t index = 0;
    TR_TRY(input_list(call, &list));
    TR_TRY(number_in(call, 1, "index", &index));
    TR_TRY(tr_check_slot(&list->slots, index));
    if (list->slots.items[index]) {
        call->out[0] = tr_tensor_retain(list->slots.items[index]);
        return NULL;
    }
    tr_shape shape;
    TR_TRY(element_shape(call, list, 2, &shape));
    if (!tr_shape_is_known(&shape))
        TR_TRY(tr_settle_element_shape(list->slots.items, list->slots.count, &shape));
    return tr_tensor_zeros(list->dtype, &shape, &call->out[0]);
}

static tr_status *stack_run(tr_call *call) {
    const int64_t expected = ((const list_params *)call->params)->num_elements;
    const tr_tensor_list *list = NULL;
    tr_shape shape;
    TR_TRY(input_list(call, &list));
    if (expected != -1 && expected != list->slots.count)
        return tr_invalid("the list has %" PRId64 " elements, not %" PRId64, list->slots.count, expected);
    TR_TRY(element_shape(call, list, 1, &shape));
    return tr_stack_pieces(call, list->slots.items, list->slots.count, &shape);
}

static tr_status *gather_run(tr_call *call) {
    const tr_tensor *indices = call->in[1];
    const tr_tensor_list *list = NULL;
    tr_tensor **chosen = NULL;
    tr_shape shape;
    TR_TRY(input_list(call, &list));
    TR_TRY(element_shape(call, list, 2, &shape));
    TR_TRY(tr_scratch(call, indices->count, sizeof(tr_tensor *), &chosen));
    for (int64_t i = 0; i < indices->count; i++) {
        TR_TRY(tr_check_slot(&list->slots, tr_int_at(indices, i)));
        chosen[i] = list->slots.items[tr_int_at(indices, i)];
    }
    return tr_stack_pieces(call, chosen, indices->count, &shape);
}

static tr_status *concat_run(tr_call *call) {
    const tr_tensor_list *list = NULL;
    TR_TRY(input_list(call, &list));
    tr_shape shape = *tr_attr_shape(call->node, "element_shape");
    if (call->input_count > 1)
        TR_TRY(element_shape(call, list, 1, &shape));
    else if (shape.rank > 0)
        shape.dims[0] = TR_UNKNOWN_SIZE;
    return tr_concat_pieces(call, list->slots.items, list->slots.count, &shape,
                            call->input_count > 1 ? call->in[2] : NULL);
}

/* ---- Shapes before a run, from the element shape that is the last input ---- */

static tr_status *spelt_element(const tr_shapes *shapes, tr_shape *out) {
    const tr_tensor *value = shapes->values[shapes->input_count - 1];
    *out = TR_ANY_SHAPE;
    return value ? partial_shape_in(value, out) : NULL;
}

static tr_status *item_shape(tr_shapes *shapes) {
    shapes->out[0] = TR_SCALAR; /* the list, where the item is a second output */
    return spelt_element(shapes, &shapes->out[shapes->output_count - 1]);
}

static tr_status *rows_shape(tr_shapes *shapes) {
    const int64_t declared = ((const list_params *)shapes->params)->num_elements;
    const int64_t rows = shapes->input_count > 2 ? tr_shape_count(shapes->in[1]) : tr_max(declared, -1);
    TR_TRY(spelt_element(shapes, &shapes->out[0]));
    return tr_stacked_shape(rows, &shapes->out[0], &shapes->out[0]);
}

static tr_status *concat_shape(tr_shapes *shapes) {
    tr_shape *joined = &shapes->out[0];
    *joined = *tr_attr_shape(shapes->node, "element_shape");
    if (shapes->input_count > 1 && shapes->values[1]) TR_TRY(partial_shape_in(shapes->values[1], joined));
    if (joined->rank > 0) joined->dims[0] = TR_UNKNOWN_SIZE;
    shapes->out[1] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return NULL;
}

#define LIST_OP(rule, run_fn)                                                                                \
    .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .params_size = sizeof(list_params),                 \
    .prepare = list_prepare, .shape = rule, .run = run_fn
#define TYPED "element_dtype: type"
#define SHAPED "element_dtype: type; shape_type: {int32, int64}"
#define NEW_LIST "output_handle: variant"
#define JOINED "tensor: element_dtype; lengths: int64"

static const tr_op ops[] = {
    {"EmptyTensorList", "element_shape: shape_type; max_num_elements: int32", "handle: variant", SHAPED,
     LIST_OP(tr_shape_of_scalars, empty_run)},
    {"TensorListReserve", "element_shape: shape_type; num_elements: int32", "handle: variant", SHAPED,
     LIST_OP(tr_shape_of_scalars, reserve_run)},
    {"TensorListFromTensor", "tensor: element_dtype; element_shape: shape_type", NEW_LIST, SHAPED,
     LIST_OP(tr_shape_of_scalars, from_tensor_run)},
    {"TensorListSplit", "tensor: element_dtype; element_shape: shape_type; lengths: int64", NEW_LIST, SHAPED,
     LIST_OP(tr_shape_of_scalars, split_run)},
    {"TensorListScatter", "tensor: element_dtype; indices: int32; element_shape: shape_type", NEW_LIST,
     SHAPED, LIST_OP(tr_shape_of_scalars, scatter_run)},
    {"TensorListScatterV2",
     "tensor: element_dtype; indices: int32; element_shape: shape_type; num_elements: int32", NEW_LIST,
     SHAPED, LIST_OP(tr_shape_of_scalars, scatter_run)},
    {"TensorListScatterIntoExistingList", "input_handle: variant; tensor: element_dtype; indices: int32",
     NEW_LIST, TYPED, LIST_OP(tr_shape_of_scalars, scatter_into_run)},
    {"TensorListPushBack", "input_handle: variant; tensor: element_dtype", NEW_LIST, TYPED,
     LIST_OP(tr_shape_of_scalars, push_back_run)},
    {"TensorListPushBackBatch", "input_handles: variant; tensor: element_dtype", "output_handles: variant",
     TYPED, LIST_OP(tr_shape_of_first_input, push_batch_run)},
    {"TensorListConcatLists", "input_a: variant; input_b: variant", "output: variant", TYPED,
     LIST_OP(tr_shape_of_first_input, concat_lists_run)},
    {"TensorListPopBack", "input_handle: variant; element_shape: int32", NEW_LIST "; tensor: element_dtype",
     TYPED, LIST_OP(item_shape, pop_back_run)},
    {"TensorListSetItem", "input_handle: variant; index: int32; item: element_dtype", NEW_LIST,
     TYPED "; resize_if_index_out_of_bounds: bool = false", LIST_OP(tr_shape_of_scalars, set_item_run)},
    {"TensorListResize", "input_handle: variant; size: int32", NEW_LIST,
     LIST_OP(tr_shape_of_scalars, resize_run)},
    {"TensorListLength", "input_handle: variant", "length: int32", LIST_OP(tr_shape_of_scalars, length_run)},
    {"TensorListElementShape", "input_handle: variant", "element_shape: shape_type",
     "shape_type: {int32, int64}", LIST_OP(NULL, element_shape_run)},
    {"TensorListGetItem", "input_handle: variant; index: int32; element_shape: int32", "item: element_dtype",
     TYPED, LIST_OP(item_shape, get_item_run), .role = TR_ROLE_LIST_ITEM},
    {"TensorListStack", "input_handle: variant; element_shape: int32", "tensor: element_dtype",
     TYPED "; num_elements: int = -1", LIST_OP(rows_shape, stack_run)},
    {"TensorListGather", "input_handle: variant; indices: int32; element_shape: int32",
     "values: element_dtype", TYPED, LIST_OP(rows_shape, gather_run)},
    {"TensorListConcat", "input_handle: variant", JOINED, TYPED "; element_shape: shape = unknown",
     LIST_OP(concat_shape, concat_run)},
    {"TensorListConcatV2", "input_handle: variant; element_shape: shape_type; leading_dims: int64", JOINED,
     SHAPED, LIST_OP(concat_shape, concat_run)},
};
TR_REGISTER_OPS(ops);
