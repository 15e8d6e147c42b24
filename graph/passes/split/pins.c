/* The nodes whose devices are not the split's to choose. */
#include "graph/ops/roles.h"
#include "graph/passes/place.h"
#include "graph/passes/split/path.h"
#include "graph/passes/split/survey.h"

/* The ranks. Each rule has its own, and the graph's requests follow those. */
enum {
    PLACED_EARLIER,
    NEEDS_HOME,
    FIRST_RULE
};

typedef struct {
    const char *glob;
    int device;
    bool has_matched;
} rule;

tr_status *tr_parse_task(const char *text, tr_device_spec *out) {
    const int job_size = (int)strcspn(text, ":");
    char *name = tr_format("/job:%.*s/task%s", job_size, text, text + job_size);
    tr_status *status = tr_device_spec_parse(name, out);
    const bool is_valid = !status && !strchr(text, '/') && *out->job && out->task >= 0;
    free(name);
    tr_status_free(status);
    return is_valid ? NULL : tr_invalid("'%s' is not a task of the form JOB:N, such as worker:0", text);
}

static tr_status *read_rule(tr_survey *self, const char *text, rule *out) {
    const char *equals = strrchr(text, '=');
    if (!equals || equals == text) return tr_invalid("it must have the form GLOB=JOB:N");
    out->glob = tr_arena_text(&self->draft.scratch, text, (size_t)(equals - text));
    tr_device_spec task;
    TR_TRY(tr_parse_task(equals + 1, &task));
    const char *name = tr_arena_format(&self->draft.scratch, "/job:%s/task:%d", task.job, task.task);
    return tr_device_set_find(self->draft.options.devices, name, &out->device);
}

bool tr_stays_at_home(const tr_node *node) {
    if (!node->op) return false;
    if (node->op->site == TR_ON_FILES || node->op->site == TR_ON_SESSION) return true;
    return node->op->flags & (TR_OP_MAY_BLOCK | TR_OP_STAYS_HOME);
}

/* A request that every target meets, such as "/device:CPU:0", says nothing; nor does one that none can. */
static int requested_device(const tr_survey *self, const tr_node *node) {
    const tr_device_set *devices = self->draft.options.devices;
    tr_device_spec request;
    tr_status *ill_formed = tr_read_device_request(node, &request);
    tr_status_free(ill_formed); /* the placer reports it */
    if (ill_formed) return -1;
    if (tr_device_set_match(devices, &request) < 0) {
        *request.type = '\0';
        request.index = -1;
    }
    for (int i = 0; i < self->targets.count; i++)
        if (!tr_device_specs_agree(&devices->entries[self->targets.items[i]].spec, &request))
            return tr_device_set_match(devices, &request);
    return -1;
}

/* The devices that a mirrored graph's replicas ask for: several of one type, such as GPU:0 and GPU:1. */
typedef struct {
    char type[sizeof((tr_device_spec *)0)->type];
    int count; /* 0 if the graph is not mirrored */
} mirrors;

static tr_device_spec request_of(const tr_node *node) {
    tr_device_spec request = {.index = -1};
    tr_status_free(tr_read_device_request(node, &request));
    return request;
}

static mirrors find_mirrors(const tr_survey *self) {
    mirrors found = {0};
    for (int id = 0; id < self->count; id++) {
        const tr_device_spec request = request_of(tr_survey_node(self, id));
        if (request.index < 1 || request.index < found.count || request.index >= TR_MAX_DEVICES) continue;
        memcpy(found.type, request.type, sizeof found.type);
        found.count = request.index + 1;
    }
    for (int id = 0; found.count && id < self->count; id++) {
        const tr_device_spec request = request_of(tr_survey_node(self, id));
        if (request.index >= 0 && request.index < found.count - 1 && tr_streq(request.type, found.type))
            return found;
    }
    return (mirrors){0};
}

/* Replicas are shared out in their order, which ranks them in collectives. */
static int device_of_replica(const tr_survey *self, const mirrors *replicas, const tr_node *node) {
    if (!replicas->count) return -1;
    const tr_device_spec request = request_of(node);
    if (request.index < 0 || request.index >= replicas->count || !tr_streq(request.type, replicas->type))
        return -1;
    tr_device_spec job = {.replica = -1, .task = -1, .index = -1};
    memcpy(job.job, request.job, sizeof job.job);
    /* A strategy for one host asks for task 0 of no job, or of "localhost". */
    if (request.task > 0 || (*job.job && tr_device_set_match(self->draft.options.devices, &job) >= 0))
        return -1;
    return self->targets.items[request.index * self->targets.count / replicas->count];
}

static void pin(tr_split_node *about, int device, int rank) {
    if (about->device >= 0 || device < 0) return;
    about->device = device;
    about->rank = rank;
}

static void apply_rules(rule *rules, int count, const tr_node *node, tr_split_node *about) {
    tr_node_path path = tr_path_of(node);
    for (int i = 0; i < count; i++) {
        if (!tr_path_matches(&path, rules[i].glob)) continue;
        rules[i].has_matched = true;
        pin(about, rules[i].device, FIRST_RULE + i);
    }
    tr_node_path_free(&path);
}

tr_status *tr_pin_nodes(tr_survey *self, const tr_split_wish *wish, const tr_split *earlier) {
    rule *rules = tr_arena_array(&self->draft.scratch, (size_t)wish->rules.count, sizeof *rules);
    for (int i = 0; i < wish->rules.count; i++)
        TR_TRY(tr_status_wrap(read_rule(self, wish->rules.items[i], &rules[i]), "placing '%s'",
                              wish->rules.items[i]));
    const mirrors replicas = find_mirrors(self);
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_survey_node(self, id);
        tr_split_node *about = &self->nodes[id];
        if (earlier) pin(about, tr_split_device(earlier, node->name), PLACED_EARLIER);
        /* What is restored goes from the file straight to its variable, whatever is asked in between. */
        const bool is_restored =
            tr_role_of(node) == TR_ROLE_IDENTITY && tr_role_of(node->inputs[0].node) == TR_ROLE_RESTORE;
        if (is_restored || tr_stays_at_home(node)) pin(about, self->home, NEEDS_HOME);
        if (wish->rules.count) apply_rules(rules, wish->rules.count, node, about);
        pin(about, device_of_replica(self, &replicas, node), FIRST_RULE + wish->rules.count);
        pin(about, requested_device(self, node), FIRST_RULE + wish->rules.count);
    }
    for (int i = 0; i < wish->rules.count; i++)
        if (!rules[i].has_matched)
            return tr_invalid("placing '%s': no node matches '%s'; 'troupe inspect --nodes' lists them",
                              wish->rules.items[i], rules[i].glob);
    return NULL;
}
