#include "actors/remote/cluster.h"

#include "base/limits.h"
#include "base/vec.h"
#include "proto/message.h"

static void clear_cluster(tr_object *object) {
    tr_cluster *cluster = (tr_cluster *)object;
    tr_object_release(cluster->devices);
    tr_arena_free(&cluster->arena);
}

static const tr_class cluster_class = {"cluster", sizeof(tr_cluster), clear_cluster};

static tr_status *name_devices(tr_cluster *cluster, int count) {
    const char **names = tr_arena_array(&cluster->arena, (size_t)count, sizeof(char *));
    cluster->task_of = tr_arena_array(&cluster->arena, (size_t)count, sizeof(int));
    for (int task = 0, device = 0; task < cluster->task_count; task++) {
        for (int i = 0; i < cluster->tasks[task].cpu_count; i++, device++) {
            names[device] =
                tr_arena_format(&cluster->arena, "%s/device:CPU:%d", cluster->tasks[task].name, i);
            cluster->task_of[device] = task;
        }
    }
    tr_device_set *devices = NULL;
    TR_TRY(tr_device_set_new(names, count, &devices));
    cluster->devices = devices;
    return devices->by_name.count == count ? NULL : tr_invalid("the cluster has a task twice");
}

static tr_status *fill(tr_cluster *cluster, Troupe__Task *const *tasks, size_t count) {
    if (count < 2 || count > TR_MAX_TASKS + 1)
        return tr_invalid("a cluster must have from 1 to %d tasks", TR_MAX_TASKS);
    tr_arena *arena = &cluster->arena;
    cluster->task_count = (int)count;
    cluster->tasks = tr_arena_array(arena, count, sizeof(tr_task));
    cluster->task_names = tr_arena_array(arena, count, sizeof(char *));
    int devices = 0;
    for (size_t i = 0; i < count; i++) {
        const int cpus = tasks[i]->cpu_count;
        if (cpus < 0 || cpus > TR_MAX_DEVICES || devices + cpus > TR_MAX_CLUSTER_DEVICES)
            return tr_invalid("a task may have at most %d CPU devices, and a cluster %d", TR_MAX_DEVICES,
                              TR_MAX_CLUSTER_DEVICES);
        cluster->tasks[i] = (tr_task){tr_arena_strdup(arena, tasks[i]->name),
                                      tr_arena_strdup(arena, tasks[i]->address), devices, cpus};
        cluster->task_names[i] = cluster->tasks[i].name;
        devices += cpus;
    }
    if (cluster->tasks[count - 1].cpu_count != 1 || devices < 2)
        return tr_invalid("a cluster must have a device beside the session's own");
    return name_devices(cluster, devices);
}

tr_status *tr_cluster_new(Troupe__Task *const *tasks, size_t count, tr_cluster **out) {
    tr_cluster *cluster = tr_object_new(&cluster_class);
    tr_status *status = fill(cluster, tasks, count);
    if (status)
        tr_object_release(cluster);
    else
        *out = cluster;
    return status;
}

Troupe__Task *tr_task_message(const char *name, const char *address, int cpu_count, tr_arena *arena) {
    Troupe__Task *task = tr_message_new(&troupe__task__descriptor, arena);
    task->name = (char *)name;
    task->address = (char *)address;
    task->cpu_count = cpu_count;
    return task;
}

tr_status *tr_blame_peer(const char *name, const char *address, tr_status *status) {
    tr_status *named =
        tr_error(status->code, "%s%s%s %s", name, *address ? " at " : "", address, status->message);
    tr_status_free(status);
    return named;
}
