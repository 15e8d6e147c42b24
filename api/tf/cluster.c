/* From a session's options to its cluster. */
#include "api/tf/cluster.h"

#include "api/tf/session.h"
#include "api/tf/status.h"
#include "api/tf/worker_questions.h"
#include "mailbox/link/network.h"
#include "mailbox/scheduler.h"
#include "proto/message.h"

tr_scheduler *tr_api_link_scheduler(void) {
    tr_scheduler *scheduler = tr_scheduler_of_process();
    if (!tr_scheduler_is_seeded(scheduler) || tr_network_of(scheduler)) return scheduler;
    tr_scheduler_release(scheduler);
    return tr_scheduler_new();
}

tr_status *tr_api_access(const troupe_access *given, tr_access *out) {
    if (!given) return tr_access_from_environment(out);
    return tr_access_from((tr_bytes){given->key, given->key_size}, given->insecure, out);
}

void troupe_set_access(TF_SessionOptions *options, const troupe_access *access, TF_Status *status) {
    if (!tr_report(status, options && access ? NULL : tr_invalid("the options or the access are NULL")))
        return;
    options->has_access = tr_report(status, tr_api_access(access, &options->access));
}

int tr_api_cpu_count(const Tensorflow__ConfigProto *config) {
    int count = 1;
    for (size_t i = 0; config && i < config->n_device_count; i++)
        if (tr_streq(config->device_count[i]->key, "CPU")) count = config->device_count[i]->value;
    return count;
}

/* ---- Tasks ---- */

const char *tr_api_address_in(const char *target) {
    if (tr_starts_with(target, "tcp://")) return target + strlen("tcp://");
    return tr_starts_with(target, "grpc://") ? target + strlen("grpc://") : target;
}

char *tr_api_task_name(const char *job, int index, tr_arena *arena) {
    return tr_arena_format(arena, "/job:%s/replica:0/task:%d", job, index);
}

static int by_index(const void *a, const void *b) {
    const Tensorflow__JobDef__TasksEntry *const *x = a, *const *y = b;
    return ((*x)->key > (*y)->key) - ((*x)->key < (*y)->key);
}

tr_status *tr_api_list_tasks(const Tensorflow__ClusterDef *def, int cpu_count, tr_arena *arena,
                             tr_task_list *out) {
    for (size_t j = 0; def && j < def->n_job; j++) {
        const Tensorflow__JobDef *job = def->job[j];
        if (!*job->name || strpbrk(job->name, "/:*"))
            return tr_invalid("'%s' cannot be the name of a job", job->name);
        if (job->n_tasks) qsort(job->tasks, job->n_tasks, sizeof(void *), by_index);
        for (size_t i = 0; i < job->n_tasks; i++) {
            const char *name = tr_api_task_name(job->name, job->tasks[i]->key, arena);
            if (!*job->tasks[i]->value) return tr_invalid("%s has no address", name);
            tr_vec_push(out,
                        tr_task_message(name, tr_api_address_in(job->tasks[i]->value), cpu_count, arena));
        }
    }
    return NULL;
}

/* ---- The cluster ---- */

typedef struct {
    tr_arena arena;
    Tensorflow__ConfigProto *config;
    const char *target; /* an address, or NULL */
    tr_access access;
    tr_task_list tasks;
    tr_rpc answer;
    bool target_is_first;
} survey;

/* What asks for no device runs on the target. */
static void put_target_first(survey *self, const char *name) {
    Troupe__Task **tasks = self->tasks.items;
    for (int i = 0; !self->target_is_first && i < self->tasks.count; i++) {
        Troupe__Task *task = tasks[i];
        if (!tr_streq(task->name, name) && !tr_streq(task->address, self->target)) continue;
        memmove(tasks + 1, tasks, (size_t)i * sizeof(void *));
        tasks[0] = task;
        self->target_is_first = true;
    }
}

static tr_status *learn_tasks(survey *self) {
    TR_TRY(tr_api_describe_worker(self->target, &self->access, self->config->operation_timeout_in_ms,
                                  &self->answer));
    Troupe__Description *description = self->answer.envelope.description;
    if (!*description->self->name) description->self->name = tr_api_task_name("worker", 0, &self->arena);
    for (size_t i = 0; i < description->n_cluster; i++) tr_vec_push(&self->tasks, description->cluster[i]);
    if (!self->tasks.count) tr_vec_push(&self->tasks, description->self);
    for (int i = 0; i < self->tasks.count; i++)
        self->tasks.items[i]->cpu_count =
            (int)tr_max(self->tasks.items[i]->cpu_count, tr_api_cpu_count(self->config));
    put_target_first(self, description->self->name);
    if (!self->config->n_device_filters) {
        self->config->n_device_filters = description->n_device_filters;
        self->config->device_filters = description->device_filters;
    }
    return NULL;
}

static tr_status *passes_filters(const Tensorflow__ConfigProto *config, const char *task, bool *out) {
    tr_device_spec spec, filter;
    TR_TRY(tr_device_spec_parse(task, &spec));
    *out = !config->n_device_filters;
    for (size_t i = 0; i < config->n_device_filters; i++) {
        TR_TRY(tr_status_wrap(tr_device_spec_parse(config->device_filters[i], &filter), "device_filters"));
        *out |= tr_device_specs_agree(&spec, &filter);
    }
    return NULL;
}

/* The session sees no device of a task that no filter names, but always those of its target. */
static tr_status *apply_filters(survey *self) {
    bool sees_any = self->target_is_first;
    for (int i = self->target_is_first; i < self->tasks.count; i++) {
        bool passes = false;
        TR_TRY(passes_filters(self->config, self->tasks.items[i]->name, &passes));
        if (!passes) self->tasks.items[i]->cpu_count = 0;
        sees_any |= passes;
    }
    return sees_any ? NULL : tr_invalid("device_filters match no task of the cluster");
}

static tr_status *find_group_leader(const survey *self, int *out) {
    const char *name = self->config->experimental ? self->config->experimental->collective_group_leader : "";
    if (!*name && self->answer.envelope.description) name = self->answer.envelope.description->group_leader;
    tr_device_spec wanted, spec;
    if (!*name) return NULL;
    TR_TRY(tr_status_wrap(tr_device_spec_parse(name, &wanted), "collective_group_leader"));
    for (int i = 0; i < self->tasks.count; i++) {
        TR_TRY(tr_device_spec_parse(self->tasks.items[i]->name, &spec));
        *out = i + 1;
        if (tr_device_specs_agree(&spec, &wanted)) return NULL;
    }
    return tr_invalid("collective_group_leader '%s' is no task of the cluster", name);
}

static tr_status *find_cluster(survey *self, const TF_SessionOptions *options, const tr_cluster **out) {
    TR_TRY(tr_message_unpack(&tensorflow__config_proto__descriptor, tr_text_bytes(&options->config),
                             &self->arena, &self->config));
    TR_TRY(tr_api_list_tasks(self->config->cluster_def, tr_api_cpu_count(self->config), &self->arena,
                             &self->tasks));
    if (!options->target && !self->tasks.count) return NULL;
    self->target = options->target ? tr_api_address_in(options->target) : NULL;
    if (self->target && self->target == options->target)
        return tr_error(TR_NOT_FOUND,
                        "the target '%s' is not of the form tcp://HOST:PORT or grpc://HOST:PORT",
                        options->target);
    self->access = options->access;
    if (!options->has_access) TR_TRY(tr_api_access(NULL, &self->access));
    if (!self->tasks.count)
        TR_TRY(learn_tasks(self));
    else if (self->target)
        put_target_first(self, "");
    if (self->config->n_device_filters) TR_TRY(apply_filters(self));
    int group_leader = 0;
    TR_TRY(find_group_leader(self, &group_leader));
    tr_vec_push(&self->tasks, tr_task_message(TR_HOME_TASK, "", 1, &self->arena));
    tr_cluster *cluster = NULL;
    TR_TRY(tr_cluster_new(self->tasks.items, (size_t)self->tasks.count, &cluster));
    cluster->access = self->access;
    cluster->group_leader = group_leader;
    cluster->isolated = self->config->isolate_session_state;
    cluster->intra_op_threads = self->config->intra_op_parallelism_threads;
    if (self->target_is_first) cluster->target = tr_arena_strdup(&cluster->arena, self->target);
    *out = cluster;
    return NULL;
}

tr_status *tr_api_cluster_of(const TF_SessionOptions *options, const tr_cluster **out) {
    *out = NULL;
    if (!options) return NULL;
    survey self = {0};
    tr_status *status = find_cluster(&self, options, out);
    tr_rpc_free(&self.answer);
    tr_vec_free(&self.tasks);
    tr_arena_free(&self.arena);
    return status;
}
