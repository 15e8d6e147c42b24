#include "graph/ops/resource.h"

#include "base/memory.h"

#include <inttypes.h>

#define PRIVATE_PREFIX "_%" PRIx64 "_"

typedef struct {
    tr_handle *handle; /* holds the key */
    tr_object *resource;
} entry;

static void clear_handle(tr_object *object) {
    tr_handle *handle = (tr_handle *)object;
    free((char *)handle->device);
    tr_object_release(handle->owned);
}

const tr_class tr_handle_class = {"resource handle", sizeof(tr_handle), clear_handle};

static const char *container_or_default(const char *container) {
    return *container ? container : "localhost";
}

static tr_handle *new_handle(const char *device, const char *container, const char *name) {
    if (!device) device = "";
    container = container_or_default(container);
    /* One allocation holds the three strings, so the last two are the key. */
    tr_handle *handle = tr_object_new(&tr_handle_class);
    handle->device = tr_format("%s%c%s%c%s", device, 0, container, 0, name);
    handle->container = handle->device + strlen(device) + 1;
    handle->name = handle->container + strlen(container) + 1;
    handle->key = (tr_bytes){handle->container, strlen(container) + 1 + strlen(name)};
    handle->hash = tr_hash(handle->key);
    return handle;
}

tr_tensor *tr_handle_new(const char *device, const char *container, const char *name) {
    return tr_scalar_object(TR_RESOURCE, new_handle(device, container, name));
}

tr_tensor *tr_handle_owning(const char *device, void *resource) {
    tr_handle *handle = new_handle(device, "", "(anonymous)");
    handle->owned = resource;
    return tr_scalar_object(TR_RESOURCE, handle);
}

tr_tensor *tr_handle_for_node(const tr_node *node, bool share_by_node_name) {
    const char *container = tr_attr_string(node, "container"), *shared = tr_attr_string(node, "shared_name");
    if (*shared || share_by_node_name)
        return tr_handle_new(node->placed, container, *shared ? shared : node->name);
    char *name = tr_format(PRIVATE_PREFIX "%s", node->session, node->name);
    tr_tensor *handle = tr_handle_new(node->placed, container, name);
    free(name);
    return handle;
}

tr_status *tr_handle_in(const tr_tensor *tensor, const tr_handle **out) {
    const bool is_resource = tensor->dtype == TR_RESOURCE && tensor->count > 0;
    *out = is_resource ? tr_object_as(tr_object_at(tensor, 0), &tr_handle_class) : NULL;
    if (*out) return NULL;
    return tr_invalid("a %s tensor of shape %s holds no resource handle", tr_dtype_name(tensor->dtype),
                      tr_shape_text(&tensor->shape).text);
}

static tr_status *not_found(const tr_tensor *tensor, const char *what) {
    const tr_handle *handle = (const tr_handle *)tr_object_at(tensor, 0);
    return tr_error(TR_NOT_FOUND, "there is no %s '%s' in container '%s'", what, handle->name,
                    handle->container);
}

tr_status *tr_resource_find(tr_call *call, const tr_tensor *tensor, const tr_class *class, void *out) {
    const tr_handle *handle = NULL;
    TR_TRY(tr_handle_in(tensor, &handle));
    const entry *found = tr_table_get_hashed(&call->resources->entries, handle->key, handle->hash);
    const tr_object *resource = handle->owned ? handle->owned : found ? found->resource : NULL;
    if (resource && resource->class != class)
        return tr_invalid("resource '%s' is a %s, not a %s", handle->name, resource->class->name,
                          class->name);
    memcpy(out, &resource, sizeof(void *));
    return NULL;
}

tr_status *tr_resource_get(tr_call *call, const tr_tensor *tensor, const tr_class *class, void *out) {
    void *resource = NULL;
    TR_TRY(tr_resource_find(call, tensor, class, &resource));
    memcpy(out, &resource, sizeof resource);
    return resource ? NULL : not_found(tensor, class->name);
}

tr_status *tr_resource_add(tr_call *call, const tr_tensor *tensor, void *resource) {
    const tr_handle *handle = NULL;
    tr_status *status = tr_handle_in(tensor, &handle);
    if (!status && tr_table_get(&call->resources->entries, handle->key))
        status =
            tr_error(TR_ALREADY_EXISTS, "container '%s' already holds '%s'", handle->container, handle->name);
    if (status) {
        tr_object_release(resource);
        return status;
    }
    const entry added = {tr_object_retain(handle), resource};
    tr_table_put(&call->resources->entries, handle->key, tr_memdup(&added, sizeof added));
    return NULL;
}

static void drop(tr_resources *resources, entry *dropped) {
    tr_table_remove(&resources->entries, dropped->handle->key);
    tr_object_release(dropped->resource);
    tr_object_release(dropped->handle);
    free(dropped);
}

tr_status *tr_resource_find_or_add(tr_call *call, const tr_tensor *tensor, const tr_class *class, void *out,
                                   bool *is_new) {
    void *resource = NULL;
    TR_TRY(tr_resource_find(call, tensor, class, &resource));
    if (is_new) *is_new = !resource;
    if (!resource) {
        resource = tr_object_new(class);
        TR_TRY(tr_resource_add(call, tensor, resource));
    }
    memcpy(out, &resource, sizeof resource);
    return NULL;
}

tr_status *tr_resource_remove(tr_call *call, const tr_tensor *tensor) {
    const tr_handle *handle = NULL;
    TR_TRY(tr_handle_in(tensor, &handle));
    entry *found = tr_table_get(&call->resources->entries, handle->key);
    if (found) drop(call->resources, found);
    return found || handle->owned ? NULL : not_found(tensor, "resource");
}

void *tr_resource_at(const tr_resources *resources, int index, const tr_class *class) {
    return tr_object_as(((const entry *)resources->entries.entries[index].value)->resource, class);
}

/* NULL for `container` is any. Backwards, because a removal moves the last entry. */
static void clear_matching(tr_resources *resources, const char *container, const char *prefix) {
    for (int i = resources->entries.count - 1; i >= 0; i--) {
        entry *each = resources->entries.entries[i].value;
        if (container && !tr_streq(each->handle->container, container)) continue;
        if (tr_starts_with(each->handle->name, prefix)) drop(resources, each);
    }
}

void tr_resources_clear_container(tr_resources *resources, const char *container) {
    clear_matching(resources, container_or_default(container), "");
}

void tr_resources_clear_private(tr_resources *resources, uint64_t session) {
    char *prefix = tr_format(PRIVATE_PREFIX, session);
    clear_matching(resources, NULL, prefix);
    free(prefix);
}

void tr_resources_clear(tr_resources *resources) {
    clear_matching(resources, NULL, "");
    tr_table_free(&resources->entries);
}
