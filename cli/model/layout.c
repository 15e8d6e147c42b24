#include "cli/model/layout.h"

#include "actors/model/interface.h"
#include "actors/model/topology.h"
#include "actors/remote/cluster.h"
#include "cli/values/json.h"
#include "graph/ops/roles.h"
#include "graph/passes/split/path.h"
#include "graph/plan/splitting.h"

/* ---- Working it out ---- */

static tr_status *list_devices(tr_layout *self, const troupe_options *how) {
    TR_VEC(const char *) names = {0};
    Tensorflow__ClusterDef *cluster = NULL;
    if (how->cluster) TR_TRY(tr_parse_cluster(how->cluster, &self->arena, &cluster));
    for (size_t job = 0; job < (cluster ? cluster->n_job : 1); job++)
        for (int task = 0; task < (cluster ? (int)cluster->job[job]->n_tasks : how->processes); task++)
            tr_vec_push(&names, tr_arena_format(&self->arena, "/job:%s/replica:0/task:%d/device:CPU:0",
                                                cluster ? cluster->job[job]->name : "worker", task));
    tr_vec_push(&names, TR_HOME_TASK "/device:CPU:0");
    tr_status *err = tr_device_set_new(names.items, names.count, &self->devices);
    self->tasks = tr_arena_array(&self->arena, (size_t)names.count, sizeof(char *));
    for (int i = 0; !err && i < names.count; i++) {
        const tr_device_spec *spec = &self->devices->entries[i].spec;
        self->tasks[i] =
            i + 1 < names.count ? tr_arena_format(&self->arena, "%s:%d", spec->job, spec->task) : "session";
    }
    tr_vec_free(&names);
    return err;
}

static int device_of(const tr_layout *self, const tr_node *node) {
    return tr_group_of(&self->survey, node)->device;
}

static const char *path_of(tr_layout *self, const tr_node *node) {
    tr_node_path path = tr_path_of(node);
    const char *kept = tr_arena_strdup(&self->arena, tr_text_string(&path.text));
    tr_node_path_free(&path);
    return kept;
}

/* As inspect counts them: the variables, or a frozen model's constants. */
static void count_parameters(tr_layout *self) {
    const tr_survey *survey = &self->survey;
    self->parameters = tr_arena_array(&self->arena, (size_t)self->devices->count, sizeof(int64_t));
    bool has_variables = false;
    for (int id = 0; id < survey->count; id++)
        has_variables |= survey->nodes[id].is_main && tr_variable_parameters(tr_survey_node(survey, id));
    for (int id = 0; id < survey->count; id++) {
        const tr_node *node = tr_survey_node(survey, id);
        if (survey->nodes[id].is_main)
            self->parameters[device_of(self, node)] +=
                has_variables ? tr_variable_parameters(node) : tr_constant_parameters(node);
    }
}

/* The node that made a value, before calls passed it on. */
static tr_port origin_of(tr_port port) {
    while (tr_role_of(port.node) == TR_ROLE_IDENTITY) port = port.node->inputs[0];
    return port;
}

static void add_crossing(tr_layout *self, tr_table *seen, tr_port port, int to) {
    const int from = device_of(self, port.node);
    const tr_split_node *about = &self->survey.nodes[port.node->id];
    if (from == to || (about->is_supply && !about->from_variable)) return;
    port = origin_of(port);
    char *key = tr_arena_format(&self->arena, "%d:%d %d", port.node->id, port.index, to);
    if (tr_table_put(seen, tr_bytes_of(key), key)) return;
    const char *name = path_of(self, port.node);
    const tr_outline_node *known = tr_table_find(&self->outline->paths, name);
    if (known) name = known->name;
    if (port.index) name = tr_arena_format(&self->arena, "%s:%d", name, port.index);
    tr_vec_push(&self->crossings, (tr_crossing){name, port, from, to});
}

tr_status *tr_layout_of(const tr_graph *graph, const tr_outline *outline, const tr_model_files *files,
                        const troupe_options *how, tr_layout *out) {
    *out = (tr_layout){.outline = outline};
    TR_TRY(list_devices(out, how));
    const tr_pass_options options = {.devices = out->devices, .remote_count = out->devices->count - 1};
    tr_split_wish *wish = NULL;
    TR_TRY(tr_split_wish_of((tr_split_options){how->place, how->signature, how->split}, files, &wish));
    tr_status *err = tr_plan_survey(graph, &options, wish, &out->survey);
    tr_object_release(wish);
    TR_TRY(err);
    count_parameters(out);
    out->paths = tr_arena_array(&out->arena, (size_t)out->survey.count, sizeof *out->paths);
    tr_table seen = {0};
    for (int id = 0; id < out->survey.count; id++) {
        tr_node *node = tr_survey_node(&out->survey, id);
        const char *path = out->paths[id] = path_of(out, node);
        if (!tr_table_find(&out->nodes, path)) tr_table_put(&out->nodes, tr_bytes_of(path), node);
        for (int i = 0; out->survey.nodes[id].is_main && i < node->input_count; i++)
            add_crossing(out, &seen, node->inputs[i], device_of(out, node));
    }
    tr_table_free(&seen);
    return NULL;
}

void tr_layout_free(tr_layout *self) {
    tr_vec_free(&self->crossings);
    tr_table_free(&self->nodes);
    tr_survey_free(&self->survey);
    tr_object_release(self->devices);
    tr_arena_free(&self->arena);
}

/* A function that is not inlined runs where its call does. */
const char *tr_layout_task(const tr_layout *self, const tr_outline_node *node) {
    for (; node; node = node->call) {
        const tr_node *placed = tr_table_find(&self->nodes, node->path);
        if (placed) return self->tasks[device_of(self, placed)];
    }
    return NULL;
}

/* ---- Showing it ---- */

/* What one device has of the main step. */
typedef struct {
    double weights, work, sent; /* the first two as parts of the whole, and the last in bytes for a row */
    int count;                  /* of the nodes that work there */
    const char *first, *last;
} share;

static share share_of(const tr_layout *self, int device) {
    const tr_survey *survey = &self->survey;
    share own = {0};
    double weights = 0, work = 0;
    for (int i = 0; i < self->devices->count; i++) weights += (double)self->parameters[i];
    tr_table seen = {0};
    for (int id = 0; id < survey->count; id++) {
        const tr_node *node = tr_survey_node(survey, id);
        work += survey->nodes[id].work;
        if (device_of(self, node) != device || !tr_does_work(survey, node)) continue;
        own.work += survey->nodes[id].work;
        const tr_outline_node *known = tr_table_find(&self->outline->paths, self->paths[id]);
        if (!known || tr_table_put(&seen, tr_bytes_of(self->paths[id]), &own)) continue;
        own.last = known->name;
        if (!own.count++) own.first = own.last;
    }
    tr_table_free(&seen);
    for (int i = 0; i < self->crossings.count; i++)
        if (self->crossings.items[i].from == device)
            own.sent += tr_survey_bytes(survey, self->crossings.items[i].port);
    own.weights = weights > 0 ? (double)self->parameters[device] / weights : 0;
    own.work = work > 0 ? own.work / work : 0;
    return own;
}

static void print_share(const tr_layout *self, int device) {
    const share own = share_of(self, device);
    if (!own.count && !self->parameters[device] && device == self->survey.home) return;
    printf("%-9s %" PRId64 " parameters", self->tasks[device], self->parameters[device]);
    if (own.count == 1) printf(", 1 node: %s", own.first);
    if (own.count > 1) printf(", %d nodes: %s ... %s", own.count, own.first, own.last);
    printf("\n%-9s %.0f%% of the weights, %.0f%% of the work; sends %.0f B\n", "", 100 * own.weights,
           100 * own.work, own.sent);
}

void tr_layout_print(const tr_layout *self) {
    printf("\n");
    for (int device = 0; device < self->devices->count; device++) print_share(self, device);
    for (int i = 0; i < self->crossings.count; i++) {
        const tr_crossing *each = &self->crossings.items[i];
        const tr_shape *shape = tr_infer_shape(self->survey.shapes, each->port);
        const tr_dtype dtype = tr_dtype_base(tr_port_type(each->port));
        printf("crossing  %s %s%s  %s -> %s", each->name, tr_dtype_name(dtype), tr_shape_text(shape).text,
               self->tasks[each->from], self->tasks[each->to]);
        const bool has_rows = shape->rank > 0 && shape->dims[0] < 0;
        if (shape->rank >= 0 && tr_dtype_is_plain(dtype) &&
            tr_shape_product(shape, has_rows, shape->rank) >= 0)
            printf(", %.0f B%s", tr_survey_bytes(&self->survey, each->port), has_rows ? " a row" : "");
        printf("\n");
    }
}

void tr_layout_add_json(const tr_layout *self, json_t *object) {
    json_t *tasks = json_array(), *crossings = json_array();
    for (int device = 0; device < self->devices->count; device++) {
        const share own = share_of(self, device);
        json_array_append_new(
            tasks, json_pack("{s:o,s:I,s:f,s:f,s:I}", "task", tr_json_text(self->tasks[device]), "parameters",
                             (json_int_t)self->parameters[device], "weights_share", own.weights, "work_share",
                             own.work, "bytes_sent", (json_int_t)own.sent));
    }
    for (int i = 0; i < self->crossings.count; i++) {
        const tr_crossing *each = &self->crossings.items[i];
        json_array_append_new(crossings,
                              json_pack("{s:o,s:s,s:o,s:o,s:o}", "tensor", tr_json_text(each->name), "dtype",
                                        tr_dtype_name(tr_dtype_base(tr_port_type(each->port))), "shape",
                                        tr_json_shape(tr_infer_shape(self->survey.shapes, each->port)),
                                        "from", tr_json_text(self->tasks[each->from]), "to",
                                        tr_json_text(self->tasks[each->to])));
    }
    json_object_set_new(object, "tasks", tasks);
    json_object_set_new(object, "crossings", crossings);
}
