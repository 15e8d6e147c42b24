#include "api/tf/spread.h"

#include "api/tf/local_workers.h"
#include "base/number.h"
#include "proto/message.h"

/* ---- Clusters ---- */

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

tr_status *tr_api_parse_cluster(const char *text, tr_arena *arena, Tensorflow__ClusterDef **out) {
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

/* ---- Sessions ---- */

tr_split_wish *tr_api_split_wish(const troupe_options *how, const tr_model_files *files) {
    tr_split_wish *wish = tr_split_wish_new();
    for (int i = 0; how && how->place && how->place[i]; i++)
        tr_vec_push(&wish->rules, tr_strdup(how->place[i]));
    if (!files || !files->signature_count) return wish;
    const tr_model_signature *chosen = files->signatures;
    for (int i = 0; i < files->signature_count; i++)
        if (tr_streq(files->signatures[i].key, how && how->signature ? how->signature : "serving_default"))
            chosen = &files->signatures[i];
    for (int i = 0; i < chosen->outputs.count; i++)
        tr_vec_push(&wish->outputs, tr_strdup(chosen->outputs.items[i].tensor));
    return wish;
}

static bool names_workers(const TF_SessionOptions *options) {
    if (!options) return false;
    tr_arena arena = {0};
    Tensorflow__ConfigProto *config = NULL;
    tr_status *status = tr_message_unpack(&tensorflow__config_proto__descriptor,
                                          tr_text_bytes(&options->config), &arena, &config);
    const bool has_cluster = !status && config->cluster_def && config->cluster_def->n_job;
    tr_status_free(status);
    tr_arena_free(&arena);
    return has_cluster || options->target;
}

/* A program that has its own workers, or wants one thread, is left as it is. */
static tr_status *count_processes(const TF_SessionOptions *options, const troupe_options *how, int *out) {
    const char *variable = getenv("TROUPE_PROCESSES");
    *out = how->processes;
    if (!*out && !how->cluster && variable && *variable && !how->seeded && !names_workers(options))
        TR_TRY(tr_status_wrap(tr_parse_number(tr_bytes_of(variable), TR_INT32, out), "TROUPE_PROCESSES"));
    if (*out < 0 || *out > TR_MAX_LOCAL_WORKERS)
        return tr_invalid("the count of processes must be from 0 to %d, but is %d", TR_MAX_LOCAL_WORKERS,
                          *out);
    if (*out && how->cluster) return tr_invalid("give either a count of processes or a cluster, not both");
    if (!*out && !how->cluster)
        return how->place && *how->place ? tr_invalid("placing nodes needs processes or a cluster") : NULL;
    if (names_workers(options)) return tr_invalid("the session's options name workers already");
    return how->seeded ? tr_invalid("a seeded run has one thread, so it cannot use workers") : NULL;
}

/* A ConfigProto that follows another overrides it. A SavedModel's weights are its own, but a bare graph
 * shares a cluster's variables and queues with whoever else runs it. */
static tr_status *add_cluster(const char *cluster, const tr_model_files *files, TF_SessionOptions *options) {
    tr_arena arena = {0};
    Tensorflow__ConfigProto config = TENSORFLOW__CONFIG_PROTO__INIT;
    config.allow_soft_placement = true;
    config.isolate_session_state = files && files->meta;
    tr_status *status = tr_api_parse_cluster(cluster, &arena, &config.cluster_def);
    if (!status) status = tr_message_pack(&config, &options->config);
    tr_arena_free(&arena);
    return status;
}

static tr_status *open_on_workers(TF_Graph *graph, const TF_SessionOptions *given, const troupe_options *how,
                                  const tr_model_files *files, const tr_local_workers *workers,
                                  TF_Session **out) {
    TF_SessionOptions options = given ? *given : (TF_SessionOptions){0};
    options.config = (tr_text){0};
    if (given) tr_text_add(&options.config, given->config.data, given->config.size);
    options.split = tr_api_split_wish(how, files);
    options.has_access |= workers != NULL;
    tr_status *status =
        add_cluster(workers ? tr_local_workers_addresses(workers) : how->cluster, files, &options);
    if (!status && workers) status = tr_access_from(tr_local_workers_key(workers), false, &options.access);
    if (!status) status = tr_api_session_new(graph, &options, out);
    tr_object_release(options.split);
    tr_text_free(&options.config);
    return status;
}

/* The split is made for the first step, so a step that does nothing shows whether the rules are good. */
static tr_status *try_rules(const TF_Session *session) {
    return tr_api_take_fetches(tr_api_ask(session, tr_run_new(&tr_run_type, 0, 0, 0)), NULL, 0);
}

tr_status *tr_api_spread_session_new(TF_Graph *graph, const TF_SessionOptions *options,
                                     const troupe_options *how, const tr_model_files *files,
                                     TF_Session **out) {
    static const troupe_options defaults;
    if (!how) how = &defaults;
    int processes;
    TR_TRY(count_processes(options, how, &processes));
    if (!processes && !how->cluster) return tr_api_session_new(graph, options, out);
    tr_local_workers *workers = NULL;
    if (processes) TR_TRY(tr_local_workers_start(processes, &workers));
    TF_Session *session = NULL;
    tr_status *status = open_on_workers(graph, options, how, files, workers, &session);
    if (!status && how->place && *how->place) status = try_rules(session);
    if (status) {
        TF_DeleteSession(session, NULL);
        tr_local_workers_end(workers);
        return status;
    }
    session->workers = workers;
    *out = session;
    return NULL;
}
