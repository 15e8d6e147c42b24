#include "actors/model/topology.h"

#include "proto/message.h"

static size_t count_fields(const char *text, char separator) {
    size_t count = 1;
    for (; *text; text++) count += *text == separator;
    return count;
}

static Tensorflow__JobDef *job_named(Tensorflow__ClusterDef *cluster, char *name, tr_arena *arena) {
    for (size_t i = 0; i < cluster->n_job; i++)
        if (tr_streq(cluster->job[i]->name, name)) return cluster->job[i];
    Tensorflow__JobDef *job = tr_message_new(&tensorflow__job_def__descriptor, arena);
    job->name = name;
    cluster->job[cluster->n_job++] = job;
    return job;
}

static tr_status *add_tasks(Tensorflow__JobDef *job, char *addresses, tr_arena *arena) {
    Tensorflow__JobDef__TasksEntry **tasks =
        tr_arena_array(arena, job->n_tasks + count_fields(addresses, ','), sizeof(void *));
    for (size_t i = 0; i < job->n_tasks; i++) tasks[i] = job->tasks[i];
    job->tasks = tasks;
    while (addresses) {
        Tensorflow__JobDef__TasksEntry *task =
            tr_message_new(&tensorflow__job_def__tasks_entry__descriptor, arena);
        task->key = (int)job->n_tasks;
        task->value = strsep(&addresses, ",");
        if (!strchr(task->value, ':')) return tr_invalid("'%s' is not of the form HOST:PORT", task->value);
        tasks[job->n_tasks++] = task;
    }
    return NULL;
}

tr_status *tr_parse_cluster(const char *text, tr_arena *arena, Tensorflow__ClusterDef **out) {
    if (count_fields(text, ',') + count_fields(text, ' ') > TR_MAX_TASKS + 1)
        return tr_invalid("a cluster may have at most %d tasks", TR_MAX_TASKS);
    Tensorflow__ClusterDef *cluster = *out = tr_message_new(&tensorflow__cluster_def__descriptor, arena);
    cluster->job = tr_arena_array(arena, count_fields(text, ' '), sizeof(void *));
    char *rest = NULL;
    for (char *word = strtok_r(tr_arena_strdup(arena, text), " ", &rest); word;
         word = strtok_r(NULL, " ", &rest)) {
        char *name = strchr(word, '=') ? strsep(&word, "=") : "worker";
        TR_TRY(tr_status_wrap(add_tasks(job_named(cluster, name, arena), word, arena), "the job '%s'", name));
    }
    return cluster->n_job ? NULL : tr_invalid("the cluster is empty; its form is [JOB=]HOST:PORT,HOST:PORT");
}

/* "/job:NAME". */
static tr_bytes job_of(const tr_task *task) {
    return (tr_bytes){task->name, 1 + strcspn(task->name + 1, "/")};
}

/* Of the job that begins at that task. The session's own task, which is the last, ends every job. */
static int job_size(const tr_task *first) {
    int size = 1;
    while (tr_bytes_equal(job_of(first + size), job_of(first))) size++;
    return size;
}

tr_status *tr_cluster_of_replica(const tr_cluster *whole, int replica, int replicas, tr_cluster **out) {
    tr_arena arena = {0};
    Troupe__Task **tasks = tr_arena_array(&arena, (size_t)whole->task_count, sizeof(void *));
    size_t count = 0;
    tr_status *status = NULL;
    for (int first = 0, size; !status && first < whole->task_count - 1; first += size) {
        const char *job = tr_arena_text(&arena, whole->tasks[first].name, job_of(&whole->tasks[first]).size);
        size = job_size(&whole->tasks[first]);
        if (size % replicas)
            status = tr_invalid("the %d workers of %s cannot be shared evenly among %d replicas", size, job,
                                replicas);
        for (int i = 0; i < size / replicas; i++) {
            const tr_task *task = &whole->tasks[first + replica * (size / replicas) + i];
            tasks[count++] =
                tr_task_message(tr_arena_format(&arena, "%s/replica:%d/task:%d", job, replica, i),
                                task->address, task->cpu_count, &arena);
        }
    }
    tasks[count++] = tr_task_message(TR_HOME_TASK, "", 1, &arena);
    if (!status) status = tr_cluster_new(tasks, count, out);
    tr_arena_free(&arena);
    if (status) return status;
    (*out)->access = whole->access;
    (*out)->isolated = whole->isolated;
    (*out)->intra_op_threads = whole->intra_op_threads;
    return NULL;
}

tr_status *tr_split_wish_of(tr_split_options how, const tr_model_files *files, tr_split_wish **out) {
    const bool by_layers = how.method && tr_streq(how.method, "layers");
    if (how.method && !by_layers && !tr_streq(how.method, "stages"))
        return tr_invalid("a model is split by stages or by layers, not by '%s'", how.method);
    tr_split_wish *wish = *out = tr_split_wish_new();
    wish->by_layers = by_layers;
    for (int i = 0; how.rules && how.rules[i]; i++) tr_vec_push(&wish->rules, tr_strdup(how.rules[i]));
    if (!files || !files->signature_count) return NULL;
    const tr_model_signature *chosen = files->signatures;
    for (int i = 0; i < files->signature_count; i++)
        if (tr_streq(files->signatures[i].key, how.signature ? how.signature : "serving_default"))
            chosen = &files->signatures[i];
    for (int i = 0; i < chosen->outputs.count; i++)
        tr_vec_push(&wish->outputs, tr_strdup(chosen->outputs.items[i].tensor));
    return NULL;
}
