#include "graph/ops/queues/mutex.h"

#include "graph/ops/lists/list.h"
#include "graph/ops/prepared_handle.h"

/* Among a step's resources, this container has an entry named after each device. */
#define LOCKING "devices with locks"

static void clear_mutex(tr_object *object) {
    tr_mutex *self = (tr_mutex *)object;
    tr_line_close(&self->line);
    tr_object_release(self->guarded);
}

const tr_class tr_mutex_class = {"mutex", sizeof(tr_mutex), clear_mutex};

bool tr_mutex_is_free(const void *mutex, const tr_call *call) {
    (void)call;
    const tr_object *guarded = ((const tr_mutex *)mutex)->guarded;
    return !guarded || tr_is_sole_owner(&guarded->refs);
}

tr_status *tr_go_to_lock(tr_call *call, tr_stage_fn *next) {
    static const tr_class mark_class = {"mark", sizeof(tr_object)};
    const tr_handle *handle = NULL;
    tr_object *mark = NULL;
    TR_TRY(tr_handle_in(call->in[0], &handle));
    const tr_tensor *name =
        tr_hold(call, tr_handle_new("", LOCKING, *handle->device ? handle->device : call->node->placed));
    TR_TRY(tr_resource_find_or_add(call, name, &mark_class, &mark, NULL));
    return tr_continue(call, TR_ON_DEVICE, next);
}

const char *tr_locking_device(const tr_resources *of_step, int entry) {
    const char *key = of_step->entries.entries[entry].key.data;
    return tr_streq(key, LOCKING) ? key + sizeof LOCKING : NULL;
}

/* ---- Critical sections. What is guarded is the lock itself. ---- */

typedef struct {
    tr_object object;
    tr_tensor *mutex; /* its handle */
} lock;

static void clear_lock(tr_object *object) {
    tr_tensor_release(((lock *)object)->mutex);
}

static const tr_class lock_class = {"mutex lock", sizeof(lock), clear_lock};

static tr_status *take_lock(void *resource, tr_call *call) {
    tr_mutex *mutex = resource;
    lock *taken = tr_object_new(&lock_class);
    taken->mutex = tr_tensor_retain(call->in[0]);
    tr_object_release(mutex->guarded);
    mutex->guarded = tr_object_retain(taken);
    call->out[0] = tr_scalar_object(TR_VARIANT, taken);
    return NULL;
}

static tr_status *await_lock(tr_call *call) {
    static const tr_errand locking = {tr_mutex_is_free, take_lock, "its mutex", true};
    tr_mutex *mutex = NULL;
    TR_TRY(tr_resource_find_or_add(call, call->in[0], &tr_mutex_class, &mutex, NULL));
    if (mutex->guarded && mutex->guarded->class != &lock_class)
        return tr_invalid("the resource is a %s, not a mutex", mutex->guarded->class->name);
    return tr_line_join(&mutex->line, call, &locking);
}

static tr_status *lock_run(tr_call *call) {
    return tr_go_to_lock(call, await_lock);
}

static tr_status *unlock(tr_call *call) {
    tr_mutex *mutex = NULL;
    TR_TRY(tr_resource_find(call, call->place, &tr_mutex_class, &mutex));
    if (!mutex || mutex->guarded != tr_object_at(call->in[0], 0)) return NULL;
    tr_object_release(mutex->guarded);
    mutex->guarded = NULL;
    tr_line_serve(&mutex->line);
    return NULL;
}

static tr_status *consume_run(tr_call *call) {
    const lock *held = NULL;
    TR_TRY(tr_variant_in(call->in[0], &lock_class, &held));
    call->place = tr_hold(call, tr_tensor_retain(held->mutex));
    return tr_continue(call, TR_ON_DEVICE, unlock);
}

#define SCALAR(more_flags)                                                                                   \
    (more_flags) | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .shape = tr_shape_of_scalars

static const tr_op ops[] = {
    {"MutexV2", NULL, "resource: resource", "container: string = ''; shared_name: string = ''",
     SCALAR(TR_OP_STATEFUL), TR_PREPARES_HANDLE(tr_prepare_named_handle), .run = tr_run_prepared_handle},
    {"MutexLock", "mutex: resource", "mutex_lock: variant", NULL,
     SCALAR(TR_OP_HAS_EFFECTS | TR_OP_OUTPUT_STAYS), .run = lock_run},
    {"ConsumeMutexLock", "mutex_lock: variant", .flags = TR_OP_HAS_EFFECTS, .run = consume_run},
};
TR_REGISTER_OPS(ops);
