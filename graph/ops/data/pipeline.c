#include "graph/ops/data/pipeline.h"

#include "graph/ops/lists/list.h"

static void clear_pipeline(tr_object *object) {
    tr_pipeline *self = (tr_pipeline *)object;
    tr_object_release(self->actor);
    tr_object_release(self->dataset);
}

static const tr_class pipeline_class = {"pipeline", sizeof(tr_pipeline), clear_pipeline};

void tr_carry_pipeline(tr_call *call, const tr_dataset *dataset, bool lasts) {
    tr_pipeline *self = tr_object_new(&pipeline_class);
    self->dataset = tr_object_retain(dataset);
    self->lasts = lasts;
    call->carry = &self->object;
}

tr_status *tr_prepare_components(const tr_node *node, void *params) {
    const tr_attr *types = tr_attr_list(node, "output_types", TR_ATTR_TYPE);
    const tr_attr *shapes = tr_attr_list(node, "output_shapes", TR_ATTR_SHAPE);
    if (types->count != shapes->count)
        return tr_invalid("it has %d output types, but %d shapes", types->count, shapes->count);
    *(tr_components *)params = (tr_components){types->count, types->types, shapes->shapes};
    return NULL;
}

tr_status *tr_shape_of_components(tr_shapes *shapes) {
    const tr_components *declared = shapes->params;
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = declared->shapes[i];
    return NULL;
}

static tr_status *output_element(tr_call *call, const tr_tuple *element) {
    const tr_components *declared = call->params;
    TR_TRY(tr_check_element(element, declared->width, declared->types, declared->shapes));
    if (call->node->op->variant == TR_AS_OPTIONAL)
        return tr_optional_new(element->items, element->count, &call->out[0]);
    for (int i = 0; i < element->count; i++) call->out[i] = tr_tensor_retain(element->items[i]);
    return NULL;
}

tr_status *tr_give_next(tr_call *call) {
    tr_tuple *element = NULL;
    tr_status *status = tr_next(((tr_pipeline *)call->carry)->root, &element);
    if (status == TR_LATER) return tr_continue(call, TR_ON_ITERATOR, tr_give_next);
    if (status == TR_END)
        return call->node->op->variant == TR_AS_OPTIONAL
                   ? tr_optional_new(NULL, 0, &call->out[0])
                   : tr_error(TR_OUT_OF_RANGE, "the dataset has no more elements");
    if (!status) status = output_element(call, element);
    tr_tuple_free(element);
    return status;
}

tr_status *tr_run_first_element(tr_call *call) {
    tr_dataset *dataset = NULL;
    TR_TRY(tr_dataset_new(call, call->node->op->detail, &dataset));
    tr_carry_pipeline(call, dataset, false);
    tr_object_release(dataset);
    return tr_continue(call, TR_ON_ITERATOR, tr_give_next);
}

/* ---- A dataset's only element ---- */

typedef struct {
    tr_cursor cursor;
    tr_tuple *first;
} single_cursor;

static tr_status *single_next(tr_cursor *cursor, tr_tuple **out) {
    single_cursor *self = (single_cursor *)cursor;
    tr_status *status = self->first ? NULL : tr_next(cursor->input, &self->first);
    if (status) return status == TR_END ? tr_invalid("the dataset has no element") : status;
    tr_tuple *second = NULL;
    status = tr_next(cursor->input, &second);
    tr_tuple_free(second);
    if (status != TR_END) return status ? status : tr_invalid("the dataset has more than one element");
    *out = self->first;
    self->first = NULL;
    return NULL;
}

static void single_close(tr_cursor *cursor) {
    tr_tuple_free(((single_cursor *)cursor)->first);
}

static const tr_dataset_kind single = {
    .has_source = true, .cursor_size = sizeof(single_cursor), .next = single_next, .close = single_close};

static const tr_op ops[] = {
    {.name = "DatasetToSingleElement",
     .inputs = "dataset: variant",
     .attrs = TR_DATASET_ATTRS,
     TR_GIVES_ELEMENT,
     .run = tr_run_first_element,
     .detail = &single},
};
TR_REGISTER_OPS(ops);
