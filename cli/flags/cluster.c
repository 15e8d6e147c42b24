#include "cli/flags/cluster.h"

#include "base/text.h"

#include <jansson.h>

static tr_status *put_job(const char *job, const json_t *addresses, tr_text *cluster) {
    if (!json_is_array(addresses)) return tr_invalid("the job '%s' must be a list of addresses", job);
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        const char *address = json_string_value(json_array_get(addresses, i));
        if (!address) return tr_invalid("the addresses of the job '%s' must be strings", job);
        if (i == 0) tr_text_printf(cluster, " %s=", job);
        tr_text_printf(cluster, "%s%s", i ? "," : "", address);
    }
    return NULL;
}

/* TensorFlow's form: {"cluster": {JOB: [ADDRESS]}, "task": {"type": JOB, "index": N}}. */
static tr_status *read_tf_config(const char *text, tr_text *cluster, tr_arena *arena, const char **task) {
    json_error_t error;
    json_t *config = json_loads(text, 0, &error), *jobs = NULL, *addresses;
    const char *type = NULL, *job;
    int index = 0;
    tr_status *err = NULL;
    if (!config || json_unpack_ex(config, &error, 0, "{s?o,s?{s?s,s?i}}", "cluster", &jobs, "task", "type",
                                  &type, "index", &index) != 0)
        err = tr_invalid("%s", error.text);
    else if (jobs && !json_is_object(jobs))
        err = tr_invalid("its cluster must be an object, with a list of addresses for each job");
    json_object_foreach(jobs, job, addresses) {
        if (!err) err = put_job(job, addresses, cluster);
    }
    if (type) *task = tr_arena_format(arena, "%s:%d", type, index);
    json_decref(config);
    return tr_status_wrap(err, "reading TF_CONFIG");
}

tr_status *tr_read_cluster_flags(tr_invocation *invocation, tr_cluster_flags *out) {
    const tr_options *options = &invocation->options;
    *out = (tr_cluster_flags){0};
    tr_text cluster = {0};
    const char *config = options->processes > 0 || options->tethered ? NULL : getenv("TF_CONFIG");
    tr_status *err =
        config && *config ? read_tf_config(config, &cluster, &invocation->arena, &out->task) : NULL;
    if (options->clusters.count) cluster.size = 0;
    for (int i = 0; i < options->clusters.count; i++)
        tr_text_printf(&cluster, " %s", options->clusters.items[i]);
    if (cluster.size) out->cluster = tr_arena_strdup(&invocation->arena, cluster.data);
    if (options->task) out->task = options->task;
    tr_text_free(&cluster);
    return err;
}

tr_status *tr_choose_workers(tr_invocation *invocation, troupe_options *how) {
    const tr_options *options = &invocation->options;
    tr_cluster_flags flags;
    TR_TRY(tr_read_cluster_flags(invocation, &flags));
    if (options->processes > 0 && flags.cluster) return tr_invalid("give --processes or --cluster, not both");
    const char **rules =
        tr_arena_array(&invocation->arena, (size_t)options->places.count + 1, sizeof(char *));
    for (int i = 0; i < options->places.count; i++) rules[i] = options->places.items[i];
    how->processes = (int)tr_max(options->processes, 0);
    how->replicas = (int)tr_max(options->replicas, 0);
    how->split = options->split;
    how->cluster = flags.cluster;
    how->place = rules;
    how->signature = options->signature;
    return NULL;
}
