/* Iterator resources. One lives on a device, and holds the pipeline that it was last given. */
#include "base/vec.h"
#include "graph/ops/data/pipeline.h"
#include "graph/ops/resource.h"
#include "proto/wire.h"

typedef struct {
    tr_object object;
    tr_components components; /* its arrays are owned */
    tr_pipeline *pipeline;    /* NULL until it is initialised */
    bool enrolled;
} iterator;

static void drop_pipeline(iterator *self) {
    tr_object_release(self->pipeline);
    self->pipeline = NULL;
}

static void clear_iterator(tr_object *object) {
    iterator *self = (iterator *)object;
    drop_pipeline(self);
    free((void *)self->components.types);
    free((void *)self->components.shapes);
}

static const tr_class iterator_class = {"iterator", sizeof(iterator), clear_iterator};

static iterator *iterator_new(const tr_components *declared) {
    iterator *self = tr_object_new(&iterator_class);
    const size_t width = (size_t)declared->width;
    self->components = (tr_components){declared->width, tr_memdup(declared->types, width * sizeof(tr_dtype)),
                                       tr_memdup(declared->shapes, width * sizeof(tr_shape))};
    return self;
}

static tr_status *check_components(const iterator *self, const tr_components *other) {
    const tr_components *own = &self->components;
    if (own->width != other->width)
        return tr_invalid("the iterator's elements have %d components, not %d", own->width, other->width);
    for (int i = 0; i < own->width; i++)
        if (own->types[i] != other->types[i] || !tr_shape_compatible(&own->shapes[i], &other->shapes[i]))
            return tr_invalid("component %d of the iterator's elements is %s %s, not %s %s", i,
                              tr_dtype_name(own->types[i]), tr_shape_text(&own->shapes[i]).text,
                              tr_dtype_name(other->types[i]), tr_shape_text(&other->shapes[i]).text);
    return NULL;
}

/* ---- Making iterators ---- */

typedef struct {
    tr_components components;
    tr_tensor *handle;
} named_node;

static tr_status *named_prepare(const tr_node *node, void *params) {
    named_node *self = params;
    if (node->placed) self->handle = tr_handle_for_node(node, false);
    return tr_prepare_components(node, &self->components);
}

static void named_release(void *params) {
    tr_tensor_release(((named_node *)params)->handle);
}

static tr_status *find_or_make(tr_call *call, iterator **out) {
    const named_node *node = call->params;
    if (!call->out[0]) call->out[0] = tr_tensor_retain(node->handle);
    TR_TRY(tr_resource_find(call, node->handle, &iterator_class, out));
    if (*out) return check_components(*out, &node->components);
    *out = iterator_new(&node->components);
    return tr_resource_add(call, node->handle, *out);
}

static tr_status *named_run(tr_call *call) {
    iterator *self = NULL;
    return find_or_make(call, &self);
}

/* A deleter, in the version that has one, is an empty variant: the handle itself is counted. */
static tr_status *anonymous_run(tr_call *call) {
    call->out[0] = tr_handle_owning(call->node->placed, iterator_new(call->params));
    return call->output_count > 1 ? tr_make_output(call, 1, &TR_SCALAR) : NULL;
}

static tr_status *delete_run(tr_call *call) {
    iterator *self = NULL;
    TR_TRY(tr_resource_find(call, call->in[0], &iterator_class, &self));
    if (!self) return NULL;
    drop_pipeline(self);
    return tr_resource_remove(call, call->in[0]);
}

/* ---- Initialising them ---- */

/* The anonymous iterators that one node has initialised. A program may keep their handles for longer than
 * the session, so it is this resource that ends their pipelines. */
typedef struct {
    tr_object object;
    TR_VEC(iterator *) members;
} roster;

static void dismiss(iterator *member) {
    drop_pipeline(member);
    member->enrolled = false;
    tr_object_release(member);
}

static void clear_roster(tr_object *object) {
    roster *self = (roster *)object;
    for (int i = 0; i < self->members.count; i++) dismiss(self->members.items[i]);
    tr_vec_free(&self->members);
}

static const tr_class roster_class = {"roster of iterators", sizeof(roster), clear_roster};

/* Also dismisses the members whose handles have all gone. */
static tr_status *enrol(tr_call *call, iterator *member) {
    const tr_tensor *handle = tr_hold(call, tr_handle_for_node(call->node, false));
    roster *self = NULL;
    TR_TRY(tr_resource_find_or_add(call, handle, &roster_class, &self, NULL));
    for (int i = self->members.count - 1; i >= 0; i--) {
        if (!tr_is_sole_owner(&self->members.items[i]->object.refs)) continue;
        dismiss(self->members.items[i]);
        self->members.items[i] = self->members.items[--self->members.count];
    }
    tr_vec_push(&self->members, tr_object_retain(member));
    member->enrolled = true;
    return NULL;
}

static tr_status *install(tr_call *call) {
    tr_pipeline *pipeline = (tr_pipeline *)call->carry;
    const tr_dataset *dataset = pipeline->dataset;
    iterator *self = NULL;
    TR_TRY(tr_resource_get(call, call->in[1], &iterator_class, &self));
    TR_TRY(check_components(self, &(tr_components){dataset->width, dataset->types, dataset->shapes}));
    if (((const tr_handle *)tr_object_at(call->in[1], 0))->owned && !self->enrolled)
        TR_TRY(enrol(call, self));
    drop_pipeline(self);
    self->pipeline = tr_object_retain(pipeline);
    return NULL;
}

static tr_status *go_to_install(tr_call *call) {
    return tr_continue(call, TR_ON_DEVICE, install);
}

static tr_status *make_run(tr_call *call) {
    const tr_dataset *dataset = NULL;
    TR_TRY(tr_dataset_in(call->in[0], &dataset));
    tr_carry_pipeline(call, dataset, true);
    return tr_continue(call, TR_ON_ITERATOR, go_to_install);
}

/* ---- One-shot iterators: pipelines over the dataset that a function makes ---- */

typedef struct {
    tr_cursor cursor;
    tr_status *failure; /* of the function; it runs only once */
} factory_cursor;

static void factory_open(tr_cursor *self) {
    self->job = tr_call_function(self, NULL, NULL);
}

static tr_status *open_product(tr_cursor *self) {
    tr_tuple *results = NULL;
    const tr_dataset *product = NULL;
    TR_TRY(tr_job_finish(self, &self->job, &results));
    tr_status_free(tr_returned_dataset(results, &product));
    return tr_open_result(self, results, product && product->whole.apart ? &product->whole : NULL,
                          &self->input);
}

static tr_status *factory_next(tr_cursor *cursor, tr_tuple **out) {
    factory_cursor *self = (factory_cursor *)cursor;
    tr_status *status = cursor->job ? open_product(cursor) : NULL;
    if (status == TR_LATER) return status;
    if (status) self->failure = status;
    return self->failure ? tr_status_copy(self->failure) : tr_next(cursor->input, out);
}

static void factory_close(tr_cursor *cursor) {
    tr_status_free(((factory_cursor *)cursor)->failure);
}

static const tr_dataset_kind factory = {.function = "dataset_factory",
                                        .cursor_size = sizeof(factory_cursor),
                                        .open = factory_open,
                                        .next = factory_next,
                                        .close = factory_close};

/* Of steps that race to initialise it, the first to come back wins. */
static tr_status *install_once(tr_call *call) {
    iterator *self = NULL;
    TR_TRY(find_or_make(call, &self));
    if (!self->pipeline) self->pipeline = tr_object_retain(call->carry);
    return NULL;
}

static tr_status *go_to_install_once(tr_call *call) {
    return tr_continue(call, TR_ON_DEVICE, install_once);
}

static tr_status *start_factory(tr_call *call) {
    tr_dataset *dataset = NULL;
    TR_TRY(tr_dataset_new(call, &factory, &dataset));
    tr_carry_pipeline(call, dataset, true);
    tr_object_release(dataset);
    return tr_continue(call, TR_ON_ITERATOR, go_to_install_once);
}

static tr_status *one_shot_run(tr_call *call) {
    iterator *self = NULL;
    TR_TRY(find_or_make(call, &self));
    return self->pipeline ? NULL : tr_continue(call, TR_IN_EXECUTOR, start_factory);
}

/* ---- Using them ---- */

static tr_status *get_next_run(tr_call *call) {
    iterator *self = NULL;
    TR_TRY(tr_resource_get(call, call->in[0], &iterator_class, &self));
    if (!self->pipeline)
        return tr_error(TR_FAILED_PRECONDITION, "the iterator's initializer has not been run");
    call->carry = tr_object_retain(self->pipeline);
    return tr_continue(call, TR_ON_ITERATOR, tr_give_next);
}

static tr_status *device_run(tr_call *call) {
    const tr_handle *handle = NULL;
    TR_TRY(tr_handle_in(call->in[0], &handle));
    call->out[0] = tr_scalar_string(tr_bytes_of(handle->device));
    return NULL;
}

/* A string handle is a ResourceHandleProto, of which these are the first fields. */
enum {
    DEVICE = 1,
    CONTAINER,
    NAME
};

static tr_status *to_string_run(tr_call *call) {
    iterator *self = NULL;
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "resource_handle"));
    TR_TRY(tr_resource_get(call, call->in[0], &iterator_class, &self));
    const tr_handle *handle = (const tr_handle *)tr_object_at(call->in[0], 0);
    tr_text text = {0};
    tr_put_bytes_field(&text, DEVICE, tr_bytes_of(handle->device));
    tr_put_bytes_field(&text, CONTAINER, tr_bytes_of(handle->container));
    tr_put_bytes_field(&text, NAME, tr_bytes_of(handle->name));
    call->out[0] = tr_scalar_string(tr_text_bytes(&text));
    tr_text_free(&text);
    return NULL;
}

static tr_status *parse_handle(tr_bytes rest, tr_tensor **out) {
    tr_text parts[NAME + 1] = {0};
    tr_wire_field field;
    bool is_whole = true;
    while (rest.size && (is_whole = tr_take_field(&rest, &field)))
        if (field.number <= NAME && field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            tr_text_add(&parts[field.number], field.payload.data, field.payload.size);
    if (is_whole)
        *out = tr_handle_new(tr_text_string(&parts[DEVICE]), tr_text_string(&parts[CONTAINER]),
                             tr_text_string(&parts[NAME]));
    for (int i = 0; i <= NAME; i++) tr_text_free(&parts[i]);
    return is_whole ? NULL : tr_invalid("the string is not an iterator's handle");
}

/* The node may leave out the shapes, or the types too. */
static tr_status *from_string_prepare(const tr_node *node, void *params) {
    const bool declares = tr_attr_list(node, "output_types", TR_ATTR_TYPE)->count &&
                          tr_attr_list(node, "output_shapes", TR_ATTR_SHAPE)->count;
    return declares ? tr_prepare_components(node, params) : NULL;
}

static tr_status *from_string_run(tr_call *call) {
    const tr_components *declared = call->params;
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "string_handle"));
    TR_TRY(parse_handle(tr_string_at(call->in[0], 0), &call->out[0]));
    const tr_handle *handle = (const tr_handle *)tr_object_at(call->out[0], 0);
    if (!tr_streq(handle->device, call->node->placed))
        return tr_invalid("the handle names an iterator on '%s', but this node is on %s", handle->device,
                          call->node->placed);
    iterator *self = NULL;
    TR_TRY(tr_resource_get(call, call->out[0], &iterator_class, &self));
    return declared->width ? check_components(self, declared) : NULL;
}

#define SCALARS(more_flags)                                                                                  \
    .flags = (more_flags) | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .shape = tr_shape_of_scalars
#define NAMED                                                                                                \
    .outputs = "handle: resource", SCALARS(0), .site = TR_ON_DEVICE, .params_size = sizeof(named_node),      \
    .prepare = named_prepare, .release = named_release
#define REINITIALISABLE                                                                                      \
    .attrs = "shared_name: string; container: string; " TR_ELEMENT_ATTRS, NAMED, .run = named_run
#define ANONYMOUS                                                                                            \
    .attrs = TR_ELEMENT_ATTRS, SCALARS(TR_OP_STATEFUL), TR_DECLARES_COMPONENTS, .run = anonymous_run
#define GET_NEXT                                                                                             \
    .inputs = "iterator: resource", .attrs = TR_ELEMENT_ATTRS, .site = TR_ON_DEVICE, .run = get_next_run
#define FROM_STRING                                                                                          \
    .inputs = "string_handle: string", .outputs = "resource_handle: resource",                               \
    .attrs = "output_types: list(type) >= 0 = []; output_shapes: list(shape) >= 0 = []", SCALARS(0),         \
    .site = TR_ON_DEVICE, .params_size = sizeof(tr_components), .prepare = from_string_prepare,              \
    .run = from_string_run

static const tr_op ops[] = {
    {.name = "Iterator", REINITIALISABLE},
    {.name = "IteratorV2", REINITIALISABLE},
    {.name = "OneShotIterator",
     .attrs = "dataset_factory: func; " TR_ELEMENT_ATTRS "; container: string = ''; shared_name: string = ''",
     NAMED,
     .run = one_shot_run},
    {.name = "AnonymousIterator", .outputs = "handle: resource", ANONYMOUS},
    {.name = "AnonymousIteratorV2", .outputs = "handle: resource; deleter: variant", ANONYMOUS},
    {.name = "AnonymousIteratorV3", .outputs = "handle: resource", ANONYMOUS},
    {.name = "DeleteIterator",
     .inputs = "handle: resource; deleter: variant",
     .flags = TR_OP_HAS_EFFECTS,
     .site = TR_ON_DEVICE,
     .run = delete_run},
    {.name = "MakeIterator",
     .inputs = "dataset: variant; iterator: resource",
     .flags = TR_OP_HAS_EFFECTS,
     .run = make_run},
    {.name = "IteratorGetNext", GET_NEXT, TR_GIVES_ELEMENT},
    {.name = "IteratorGetNextSync", GET_NEXT, TR_GIVES_ELEMENT},
    {.name = "IteratorGetNextAsOptional",
     GET_NEXT,
     .outputs = "optional: variant",
     SCALARS(TR_OP_HAS_EFFECTS),
     TR_DECLARES_COMPONENTS,
     .variant = TR_AS_OPTIONAL},
    {.name = "IteratorToStringHandle",
     .inputs = "resource_handle: resource",
     .outputs = "string_handle: string",
     SCALARS(0),
     .site = TR_ON_DEVICE,
     .run = to_string_run},
    {.name = "IteratorGetDevice",
     .inputs = "resource: resource",
     .outputs = "device: string",
     SCALARS(TR_OP_STATEFUL),
     .run = device_run},
    {.name = "IteratorFromStringHandle", FROM_STRING},
    {.name = "IteratorFromStringHandleV2", FROM_STRING},
};
TR_REGISTER_OPS(ops);
