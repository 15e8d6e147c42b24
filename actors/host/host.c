#include "actors/host/host.h"

#include "actors/device/device.h"
#include "actors/functions/functions.h"
#include "actors/iterator/iterator.h"
#include "mailbox/scheduler.h"

static void clear_host(tr_object *object) {
    tr_host *host = (tr_host *)object;
    tr_post_stop(host->scheduler, host->router);
    for (int i = 0; i < host->devices->count; i++) {
        tr_post_stop(host->scheduler, host->device_actors[i].functions);
        tr_post_stop(host->scheduler, host->device_actors[i].device);
    }
    free(host->device_actors);
    tr_object_release(host->devices);
}

static const tr_class host_class = {"host", sizeof(tr_host), clear_host};

static tr_status *name_cpus(const char *task, int count, tr_device_set **out) {
    if (count < 1 || count > TR_MAX_DEVICES)
        return tr_invalid("the count of CPU devices must be from 1 to %d, but is %d", TR_MAX_DEVICES, count);
    tr_arena arena = {0};
    const char **names = tr_arena_array(&arena, (size_t)count, sizeof(char *));
    for (int i = 0; i < count; i++) names[i] = tr_arena_format(&arena, "%s/device:CPU:%d", task, i);
    tr_status *status = tr_device_set_new(names, count, out);
    tr_arena_free(&arena);
    return status;
}

tr_status *tr_host_new(tr_ctx *ctx, const char *task, int cpu_count, tr_host **out) {
    tr_device_set *devices = NULL;
    TR_TRY(name_cpus(task, cpu_count, &devices));
    tr_host *host = *out = tr_object_new(&host_class);
    host->scheduler = tr_scheduler_of(ctx);
    host->devices = devices;
    host->iterator_for = tr_iterator_for;
    host->router = tr_router_spawn(ctx, task);
    host->device_actors = tr_alloc_array((size_t)cpu_count, sizeof(tr_device_actors));
    for (int i = 0; i < cpu_count; i++) {
        host->device_actors[i].device = tr_device_spawn(ctx, devices->entries[i].name);
        host->device_actors[i].rendezvous = host->device_actors[i].device;
        host->device_actors[i].functions = tr_functions_spawn(ctx, devices->entries[i].name);
        host->device_actors[i].incarnation = tr_entropy(ctx) | 1;
    }
    return NULL;
}
