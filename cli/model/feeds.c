/* From each --feed to a tensor of its input's dtype and shape. */
#include "cli/model/step.h"

#include "api/tf/tensor.h"
#include "cli/values/npz.h"
#include "cli/values/numbers.h"
#include "cli/values/source.h"
#include "proto/file.h"

typedef struct {
    tr_command_step *step;
    bool *marks; /* by id: the nodes that are fed, and then also those that the step needs */
    tr_csv_style style;
} feeder;

typedef struct {
    tr_model_tensor spec; /* its `tensor` is the graph's name for it */
    const tr_node *node;
} input;

/* Only a placeholder promises a shape: any other node may be fed what its consumers take. */
static tr_status *find_input(tr_command_step *step, const char *name, input *out) {
    tr_port port;
    const char *path;
    TR_TRY(tr_command_step_find_node(step, name, step->signature.inputs, "inputs", &port, &out->node, &path));
    if (out->node != port.node)
        return tr_invalid("'%s' is inside a function, so it can be fetched but not fed", name);
    if (port.index >= port.node->output_count)
        return tr_invalid("cannot feed '%s': the node has %d outputs", name, port.node->output_count);
    const tr_model_tensor *declared = tr_model_tensor_named(step->signature.inputs, name);
    out->spec = (tr_model_tensor){name, tr_arena_format(step->arena, "%s:%d", path, port.index),
                                  tr_dtype_base(tr_port_type(port)), TR_ANY_SHAPE};
    if (declared || tr_must_be_fed(port.node))
        out->spec.shape = declared ? declared->shape : *tr_attr_shape(port.node, "shape");
    if (tr_kind_of(out->spec.dtype) != TR_KIND_OBJECT && out->spec.dtype != TR_NO_DTYPE) return NULL;
    return tr_invalid("cannot feed '%s': its dtype is %s", name, tr_dtype_name(out->spec.dtype));
}

static tr_status *blame(const input *to, tr_status *status) {
    return tr_status_wrap(status, "feeding '%s', which takes %s%s", to->spec.name,
                          tr_dtype_name(to->spec.dtype), tr_shape_text(&to->spec.shape).text);
}

static tr_status *check_shape(const tr_shape *wanted, const tr_shape *given) {
    if (tr_shape_compatible(wanted, given)) return NULL;
    tr_shape batch = TR_SHAPE(1);
    tr_status_free(tr_shape_extend(&batch, given, 0, given->rank));
    return tr_invalid(
        "the value has shape %s%s", tr_shape_text(given).text,
        tr_shape_compatible(wanted, &batch) ? "; for a batch of one, add a first axis, as in [value]" : "");
}

/* Takes the tensor. */
static tr_status *add_feed(feeder *self, const input *to, tr_tensor *tensor) {
    tr_command_step *step = self->step;
    tr_vec_push(&step->feeds, (troupe_value){to->spec.tensor, tr_api_tensor(tensor)});
    self->marks[to->node->id] = true;
    for (int i = 0; i < step->feeds.count - 1; i++)
        if (tr_streq(step->feeds.items[i].name, to->spec.tensor))
            return tr_invalid("'%s' is fed twice", to->spec.name);
    return blame(to, check_shape(&to->spec.shape, &tensor->shape));
}

static tr_status *feed_source(feeder *self, const char *name, const char *source) {
    input to;
    tr_tensor *tensor;
    TR_TRY(find_input(self->step, name, &to));
    TR_TRY(blame(&to, tr_read_source(source, to.spec.dtype, &to.spec.shape, &tensor)));
    return add_feed(self, &to, tensor);
}

static tr_status *feed_array(feeder *self, const char *name, const tr_tensor *array) {
    input to;
    tr_tensor *tensor;
    TR_TRY(find_input(self->step, name, &to));
    TR_TRY(blame(&to, tr_convert_exactly(array, to.spec.dtype, &tensor)));
    return add_feed(self, &to, tensor);
}

/* The only input, or the only one without a default; else NULL. */
static const char *lone_input(const tr_command_step *step) {
    const tr_model_tensors inputs = step->signature.inputs;
    const char *lone = NULL;
    for (int i = 0; i < inputs.count; i++) {
        const tr_node *node = tr_model_tensor_node(step->graph, &inputs.items[i]);
        if (inputs.count > 1 && node && !tr_must_be_fed(node)) continue;
        if (lone) return NULL;
        lone = inputs.items[i].name;
    }
    return lone;
}

static tr_status *feed_arrays(feeder *self, const char *name, const tr_named_tensors *arrays) {
    const tr_named_tensor *first = &arrays->items[0];
    /* numpy.savez calls an array without a name arr_0. */
    if (!name && arrays->count == 1 && tr_streq(first->name, "arr_0")) name = lone_input(self->step);
    for (int i = 0; !name && i < arrays->count; i++)
        TR_TRY(feed_array(self, arrays->items[i].name, arrays->items[i].tensor));
    if (!name) return NULL;
    const tr_tensor *array = arrays->count == 1 ? first->tensor : tr_named_tensor_find(arrays, name);
    if (array) return feed_array(self, name, array);
    tr_text keys = {0};
    tr_list_tensor_names(arrays, &keys);
    tr_status *err = tr_invalid("to feed '%s', add :KEY with one of %s", name, keys.data);
    tr_text_free(&keys);
    return err;
}

static tr_status *feed_archive(feeder *self, const char *name, const char *path) {
    tr_named_tensors arrays = {0};
    tr_status *err = tr_npz_read(path, NULL, self->step->arena, &arrays);
    if (!err) err = tr_status_wrap(feed_arrays(self, name, &arrays), "in '%s'", path);
    tr_named_tensors_free(&arrays);
    return err;
}

static tr_status *take_columns(feeder *self, const char *path, tr_csv_request *request) {
    input to;
    if (request->chosen) {
        TR_TRY(find_input(self->step, request->chosen->name, &to));
        *request->chosen = (tr_csv_input){to.spec.name, to.spec.dtype, to.spec.shape};
    }
    tr_status *err = tr_read_table(path, request);
    if (err) return request->chosen ? blame(&to, err) : err;
    for (tr_csv_input *each = request->inputs; each < request->inputs + request->input_count; each++) {
        if (!each->value) continue;
        TR_TRY(find_input(self->step, each->name, &to));
        TR_TRY(add_feed(self, &to, tr_tensor_retain(each->value)));
    }
    return NULL;
}

/* With NULL for `name`, it feeds the inputs that its header names. A name that is a guess yields to those. */
static tr_status *feed_table(feeder *self, const char *name, const char *path, bool is_guess) {
    const tr_model_tensors inputs = self->step->signature.inputs;
    tr_csv_request request = {
        self->style, tr_arena_array(self->step->arena, (size_t)inputs.count + 1, sizeof(tr_csv_input)),
        .header_overrules = is_guess};
    for (const tr_model_tensor *each = inputs.items; each < inputs.items + inputs.count; each++)
        if ((!name || !tr_streq(name, each->name)) && tr_kind_of(each->dtype) != TR_KIND_OBJECT &&
            each->dtype != TR_NO_DTYPE)
            request.inputs[request.input_count++] = (tr_csv_input){each->name, each->dtype, each->shape};
    if (name) (request.chosen = &request.inputs[request.input_count++])->name = name;
    tr_status *err = take_columns(self, path, &request);
    for (int i = 0; i < request.input_count; i++) tr_tensor_release(request.inputs[i].value);
    return err;
}

static tr_status *explain_names(const tr_command_step *step, tr_status *status) {
    tr_text names = {0};
    tr_put_model_tensors(&names, step->signature.inputs);
    tr_status *told = tr_error(status->code, "%s; the inputs are %s", status->message, names.data);
    tr_status_free(status);
    tr_text_free(&names);
    return told;
}

/* An '=' may also be part of a file's name, or of JSON. */
static tr_status *feed(feeder *self, const char *flag) {
    const size_t name_size = strcspn(flag, "=[{\"@");
    const bool is_named = flag[name_size] == '=' && !tr_path_exists(flag);
    const char *name = is_named ? tr_arena_text(self->step->arena, flag, name_size) : NULL;
    const char *source = is_named ? flag + name_size + 1 : flag;
    if (tr_names_archive(source)) return feed_archive(self, name, source);
    if (!name) name = lone_input(self->step);
    if (tr_names_table(source)) {
        tr_status *err = feed_table(self, name, source, !is_named);
        return err && !name ? explain_names(self->step, err) : err;
    }
    if (name) return feed_source(self, name, source);
    return explain_names(self->step,
                         tr_invalid("say which input '%.40s' is for, with --feed NAME=VALUE", flag));
}

/* ---- Inputs that were not fed ---- */

/* Floats are spread over (0, 1). Integers are zero, which is safe as an index. */
static tr_status *make_up(feeder *self, const char *name) {
    const double golden_ratio = 0.6180339887498949;
    input to;
    tr_tensor *tensor;
    TR_TRY(find_input(self->step, name, &to));
    tr_shape shape = to.spec.shape;
    /* Of unknown rank, a string is most often a batch of Examples, and a number a setting. */
    if (shape.rank < 0) shape = to.spec.dtype == TR_STRING ? TR_SHAPE(1) : TR_SCALAR;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == TR_UNKNOWN_SIZE) shape.dims[axis] = 1;
    TR_TRY(blame(&to, tr_tensor_zeros(to.spec.dtype, &shape, &tensor)));
    tr_text *listed = &self->step->made_up;
    tr_text_printf(listed, "%s%s %s", listed->size ? ", " : "", name, tr_shape_text(&shape).text);
    double value = 0;
    for (int64_t i = 0; i < tensor->count && tr_kind_of(tensor->dtype) == TR_KIND_FLOAT; i++) {
        value += golden_ratio - (value + golden_ratio >= 1);
        tr_status_free(tr_set_number(value, tensor, i));
    }
    return add_feed(self, &to, tensor);
}

static const char *input_name_of(const tr_command_step *step, const tr_node *node) {
    const tr_model_tensors inputs = step->signature.inputs;
    for (int i = 0; i < inputs.count; i++)
        if (tr_model_tensor_node(step->graph, &inputs.items[i]) == node) return inputs.items[i].name;
    return node->name;
}

static tr_status *supply_missing(feeder *self, bool may_make_up) {
    const tr_command_step *step = self->step;
    const tr_nodes nodes = step->graph->nodes;
    const bool *fed = tr_arena_copy(step->arena, self->marks, (size_t)nodes.count);
    for (int i = 0; i < step->roots.count; i++) tr_mark_needed(step->roots.items[i], self->marks);
    for (int id = 0; id < nodes.count; id++) {
        if (!self->marks[id] || fed[id] || !tr_must_be_fed(nodes.items[id])) continue;
        const char *name = input_name_of(step, nodes.items[id]);
        if (!may_make_up)
            return explain_names(step, tr_invalid("'%s' needs a value: add --feed %s=VALUE", name, name));
        TR_TRY(make_up(self, name));
    }
    return NULL;
}

tr_status *tr_command_step_read_feeds(tr_command_step *step, bool make_up_missing) {
    feeder self = {step, tr_arena_array(step->arena, (size_t)step->graph->nodes.count, sizeof(bool))};
    for (int i = 0; i < step->options->table_words.count; i++)
        TR_TRY(tr_csv_style_parse(step->options->table_words.items[i], &self.style));
    for (int i = 0; i < step->options->feeds.count; i++) TR_TRY(feed(&self, step->options->feeds.items[i]));
    return supply_missing(&self, make_up_missing);
}
