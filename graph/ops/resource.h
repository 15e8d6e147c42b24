/* Resources (variables, queues, tables) and the handles that name them.
 *
 * A resource is an object of any class. It belongs to one actor's tr_resources, and only stages running on
 * that actor touch it. A handle is immutable and goes anywhere. A ref edge carries a handle too. */
#pragma once

#include "base/table.h"
#include "graph/ops/call.h"

typedef struct {
    tr_object object;
    const char *device, *container, *name; /* the container is "localhost" by default */
    /* An anonymous resource, which is in no container and lives as long as its handles. Its `clear` may
     * then run on any thread. */
    tr_object *owned;
    tr_bytes key; /* container and name */
    uint64_t hash;
} tr_handle;

extern const tr_class tr_handle_class;

typedef struct tr_resources {
    tr_table entries;
    uint64_t serial;       /* for names that must be unique here */
    uint64_t entropy;      /* set by the owner: where seeds come from when a graph gives none */
    tr_call *finished;     /* parked calls that have ended, latest first, for the owner to answer */
    const tr_object *plan; /* in an executor: what keeps its nodes alive, for values that point to one */
    struct tr_weight_store *weights; /* on a device */
} tr_resources;

/* These return a scalar resource tensor. NULL for `device` is "". */
tr_tensor *tr_handle_new(const char *device, const char *container, const char *name);
/* Takes the reference to `resource`. */
tr_tensor *tr_handle_owning(const char *device, void *resource);
/* From the node's `container` and `shared_name`. With no shared name the handle has the node's own name if
 * `share_by_node_name`, and otherwise one that is private to the node in its session. */
tr_tensor *tr_handle_for_node(const tr_node *node, bool share_by_node_name);

/* The handle in a resource tensor's first element; a failure for anything else. */
tr_status *tr_handle_in(const tr_tensor *tensor, const tr_handle **out);

/* In these, `tensor` holds a handle, and `out` is the address of a pointer to the class's struct. It is
 * borrowed until the stage ends; retain it to keep it longer. */

/* NOT_FOUND if there is none, and INVALID_ARGUMENT if it is of another class. */
tr_status *tr_resource_get(tr_call *call, const tr_tensor *tensor, const tr_class *class, void *out);
/* Sets *out to NULL if there is none. */
tr_status *tr_resource_find(tr_call *call, const tr_tensor *tensor, const tr_class *class, void *out);
/* If there is none, adds a zeroed one. `is_new` may be NULL. */
tr_status *tr_resource_find_or_add(tr_call *call, const tr_tensor *tensor, const tr_class *class, void *out,
                                   bool *is_new);
/* Takes the reference to `resource`, even on failure. ALREADY_EXISTS if the name is taken. */
tr_status *tr_resource_add(tr_call *call, const tr_tensor *tensor, void *resource);
/* NOT_FOUND if there is none. */
tr_status *tr_resource_remove(tr_call *call, const tr_tensor *tensor);

/* For the owner. */
/* One of its `entries.count` resources, or NULL if that is of another class. */
void *tr_resource_at(const tr_resources *resources, int index, const tr_class *class);
void tr_resources_clear_container(tr_resources *resources, const char *container);
void tr_resources_clear_private(tr_resources *resources, uint64_t session);
void tr_resources_clear(tr_resources *resources);
