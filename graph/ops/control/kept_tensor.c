#include "graph/ops/control/kept_tensor.h"

#include "graph/ops/op.h"
#include "graph/ops/roles.h"

static const char container[] = "TensorHandle";

typedef struct {
    tr_object object;
    tr_tensor *value;
} kept;

static void clear_kept(tr_object *object) {
    tr_tensor_release(((kept *)object)->value);
}

static const tr_class kept_class = {"tensor", sizeof(kept), clear_kept};

tr_tensor *tr_kept_tensor(tr_resources *session_resources, const tr_tensor *handle) {
    const kept *found = NULL;
    tr_status_free(tr_resource_find(&(tr_call){.resources = session_resources}, handle, &kept_class, &found));
    return found ? found->value : NULL;
}

static tr_status *get_handle_run(tr_call *call) {
    const tr_node *node = call->node;
    char *name = tr_format("%s;%" PRIu64 ";%s", node->name, call->resources->serial++, node->placed);
    tr_tensor *handle = tr_hold(call, tr_handle_new(node->placed, container, name));
    call->out[0] =
        tr_output_type(call, 0) == TR_STRING ? tr_scalar_string(tr_bytes_of(name)) : tr_tensor_retain(handle);
    free(name);
    if (!tr_attr_bool(node, "_fetched")) return NULL;
    tr_tensor *value = NULL;
    TR_TRY(tr_tensor_keep(call->in[0], &value));
    kept *added = tr_object_new(&kept_class);
    added->value = value;
    return tr_resource_add(call, handle, added);
}

static tr_status *find_by_name(tr_call *call, tr_tensor **handle, tr_tensor **value) {
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "handle"));
    const tr_bytes text = tr_string_at(call->in[0], 0);
    char *name = tr_format("%.*s", (int)tr_min((int64_t)text.size, 4096), text.data);
    *handle = tr_hold(call, tr_handle_new(NULL, container, name));
    *value = tr_kept_tensor(call->resources, *handle);
    tr_status *status = *value ? NULL : tr_invalid("the session keeps no tensor under the handle '%s'", name);
    free(name);
    return status;
}

static tr_status *get_tensor_run(tr_call *call) {
    tr_tensor *handle = NULL, *value = NULL;
    TR_TRY(find_by_name(call, &handle, &value));
    if (value->dtype != tr_output_type(call, 0))
        return tr_invalid("the kept tensor is %s, not %s", tr_dtype_name(value->dtype),
                          tr_dtype_name(tr_output_type(call, 0)));
    call->out[0] = tr_tensor_retain(value);
    return NULL;
}

static tr_status *delete_tensor_run(tr_call *call) {
    tr_tensor *handle = NULL, *value = NULL;
    TR_TRY(find_by_name(call, &handle, &value));
    return tr_resource_remove(call, handle);
}

enum {
    MAKES_HANDLE = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK
};

static const tr_op ops[] = {
    {"GetSessionHandle", "value: T", "handle: string", "T: type", MAKES_HANDLE, TR_ON_SESSION,
     .shape = tr_shape_of_scalars, .run = get_handle_run, .role = TR_ROLE_KEEP_TENSOR},
    {"GetSessionHandleV2", "value: T", "handle: resource", "T: type", MAKES_HANDLE, TR_ON_SESSION,
     .shape = tr_shape_of_scalars, .run = get_handle_run, .role = TR_ROLE_KEEP_TENSOR},
    {"GetSessionTensor", "handle: string", "value: dtype", "dtype: type", .site = TR_ON_SESSION,
     .run = get_tensor_run},
    {"DeleteSessionTensor", "handle: string", .flags = TR_OP_HAS_EFFECTS, .site = TR_ON_SESSION,
     .run = delete_tensor_run},
};
TR_REGISTER_OPS(ops);
