#include "cli/model/layout.h"

#include "actors/model/interface.h"
#include "actors/model/topology.h"
#include "actors/remote/cluster.h"
#include "cli/values/json.h"
#include "graph/passes/split/path.h"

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
    while (tr_is_op(port.node, "Identity")) port = port.node->inputs[0];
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
    tr_split_wish *wish = tr_split_wish_of(how->place, how->signature, files);
    tr_status *err = tr_survey_split(graph, &options, wish, NULL, &out->survey);
    tr_object_release(wish);
    TR_TRY(err);
    count_parameters(out);
    tr_table seen = {0};
    for (int id = 0; id < out->survey.count; id++) {
        tr_node *node = tr_survey_node(&out->survey, id);
        const char *path = path_of(out, node);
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

/* The first and the last of the nodes that work there. */
static void print_share(const tr_layout *self, int device) {
    const char *first = NULL, *last = NULL;
    int count = 0;
    for (int i = 0; i < self->nodes.count; i++) {
        const tr_node *node = self->nodes.entries[i].value;
        const tr_outline_node *known = tr_table_get(&self->outline->paths, self->nodes.entries[i].key);
        if (!known || device_of(self, node) != device || !tr_does_work(&self->survey, node)) continue;
        last = known->name;
        if (!count++) first = last;
    }
    if (!count && !self->parameters[device] && device == self->survey.home) return;
    printf("%-9s %" PRId64 " parameters", self->tasks[device], self->parameters[device]);
    if (count == 1) printf(", 1 node: %s", first);
    if (count > 1) printf(", %d nodes: %s ... %s", count, first, last);
    printf("\n");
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
    for (int device = 0; device < self->devices->count; device++)
        json_array_append_new(tasks, json_pack("{s:o,s:I}", "task", tr_json_text(self->tasks[device]),
                                               "parameters", (json_int_t)self->parameters[device]));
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
