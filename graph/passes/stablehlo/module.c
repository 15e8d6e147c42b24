/* XlaCallModule's calling convention. The main function takes, in this order: the platform's index if there
 * are several, sizes of arguments in the oldest versions, tokens, and the node's inputs. */
#include "graph/passes/callee.h"
#include "graph/passes/stablehlo/stablehlo.h"
#include "graph/passes/stablehlo/translation.h"

#include <strings.h>

static int index_of(const tr_attr *strings, const char *wanted) {
    for (int i = 0; i < strings->count; i++)
        if (strcasecmp(strings->strings[i].data, wanted) == 0) return i;
    return -1;
}

static tr_status *find_platform(const tr_node *node, int *out) {
    const tr_attr *platforms = tr_attr_list(node, "platforms", TR_ATTR_STRING);
    *out = index_of(platforms, "CPU");
    if (*out >= 0 || !platforms->count ||
        index_of(tr_attr_list(node, "disabled_checks", TR_ATTR_STRING), "platform") >= 0)
        return NULL;
    return tr_error(TR_NOT_FOUND,
                    "it was exported for %.20s and not for the CPU: add 'cpu' to the export's platforms",
                    platforms->strings[0].data);
}

/* "2.0" is the size of input 2 along its axis 0. */
static tr_port size_argument(const tr_hlo *h, const char *spec, const tr_hlo_value *inputs, int count) {
    char *rest = NULL;
    const long input = strtol(spec, &rest, 10), axis = *rest == '.' ? strtol(rest + 1, NULL, 10) : -1;
    if (input >= 0 && input < count && axis >= 0 && axis < inputs[input].shape.rank)
        return tr_hlo_size_of(h, &inputs[input], (int)axis);
    tr_hlo_fail(h, tr_invalid("dim_args_spec has '%.20s', which is no axis of an input", spec));
    return h->body->stand_in;
}

static tr_status *make_arguments(const tr_hlo *h, const tr_mlir_region *main, tr_hlo_value *out) {
    const tr_node *node = h->whole->node;
    const tr_attr *sizes = tr_attr_list(node, "dim_args_spec", TR_ATTR_STRING);
    const int first_size = tr_attr_list(node, "platforms", TR_ATTR_STRING)->count > 1;
    const int first_token = first_size + sizes->count, first_input = main->argument_count - node->input_count;
    int platform = 0;
    TR_TRY(find_platform(node, &platform));
    for (int i = 0; i < node->input_count; i++) tr_hlo_add_argument(h, node->input_types[i]);
    for (int i = main->argument_count - 1; i >= 0 && first_input >= first_token; i--) {
        tr_mlir_type type;
        TR_TRY(tr_mlir_read_type(&h->whole->module, main->arguments[i].type, &type));
        if (i >= first_token && i < first_input && type.kind != TR_MLIR_TOKEN) break;
        const tr_attr shape = tr_make_attr(tr_hlo_arena(h), "shape", TR_ATTR_SHAPE, &type.shape);
        const tr_port port = i >= first_input
                                 ? TR_ADD_WITH(h, "EnsureShape", TR_ATTRS(shape),
                                               {h->body->instance.arguments.items[i - first_input]})
                             : i >= first_size && i < first_token
                                 ? tr_hlo_cast(h,
                                               size_argument(h, sizes->strings[i - first_size].data,
                                                             out + first_input, node->input_count),
                                               type.dtype)
                                 : tr_hlo_number(h, type.dtype, (double)tr_max(platform, 0));
        out[i] = tr_hlo_whole(port, i >= first_input ? &type.shape : &TR_SCALAR);
    }
    if (first_input >= first_token && (!main->argument_count || out[0].port.node)) return NULL;
    return tr_invalid("its main function takes %d arguments, which do not suit %d inputs",
                      main->argument_count, node->input_count);
}

static tr_status *translate_main(const tr_hlo *h, const tr_mlir_op *function) {
    const tr_mlir_region *main = function->regions;
    const int result_count = main->op_count ? main->ops[main->op_count - 1].operand_count : 0;
    const int token_count = result_count - h->whole->node->output_count;
    if (token_count < 0) return tr_invalid("its main function has only %d results", result_count);
    tr_hlo_value *in = tr_arena_array(&h->whole->scratch, (size_t)main->argument_count, sizeof *in);
    tr_hlo_value *out = tr_arena_array(&h->whole->scratch, (size_t)result_count, sizeof *out);
    TR_TRY(make_arguments(h, main, in));
    TR_TRY(tr_hlo_translate_call(h, function, in, main->argument_count, out, result_count));
    for (int i = token_count; i < result_count; i++) tr_hlo_add_result(h, tr_hlo_tensor(h, &out[i]));
    return NULL;
}

static void list_functions(tr_hlo_translation *self) {
    const tr_mlir_region *top = self->module.top->regions;
    for (int i = 0; i < top->op_count; i++) {
        const tr_mlir_op *op = &top->ops[i];
        const char *name = tr_mlir_string(&self->module, tr_mlir_attr(&self->module, op, "sym_name"));
        if (name && op->region_count == 1) tr_table_put(&self->functions, tr_bytes_of(name), (void *)op);
    }
}

static tr_status *name_lacking_ops(const tr_table *lacking) {
    tr_text list = {0};
    for (int i = 0; i < lacking->count; i++) {
        const char *name = lacking->entries[i].value;
        tr_text_printf(&list, "%s%s%s", i ? ", " : "",
                       *name == '@'        ? "stablehlo.custom_call "
                       : strchr(name, '.') ? ""
                                           : "stablehlo.",
                       name);
    }
    tr_status *status =
        list.size ? tr_error(TR_UNIMPLEMENTED, "it has ops that Troupe does not have: %s", list.data) : NULL;
    tr_text_free(&list);
    return status;
}

static tr_status *translate(tr_hlo_translation *self, tr_instance *out) {
    enum {
        LATEST_CONVENTION = 10
    };
    if (tr_attr_int(self->node, "version") > LATEST_CONVENTION)
        return tr_error(TR_UNIMPLEMENTED, "its calling convention is %" PRId64 ", and Troupe knows up to %d",
                        tr_attr_int(self->node, "version"), LATEST_CONVENTION);
    TR_TRY(tr_mlir_read(tr_attr_bytes(self->node, "module"), &self->scratch, &self->module));
    if (!tr_starts_with(self->module.producer, "StableHLO"))
        return tr_error(TR_UNIMPLEMENTED, "it is no portable artifact, but was written by '%.40s'",
                        self->module.producer);
    list_functions(self);
    self->is_from_jax = tr_mlir_attr(&self->module, self->module.top, "jax.uses_shape_polymorphism") != NULL;
    tr_hlo_body body;
    const tr_hlo h = {self, &body, .name = "main"};
    tr_hlo_open_body(&h, &body);
    const tr_mlir_op *function = tr_hlo_function(&h, "main");
    if (function) tr_hlo_fail(&h, translate_main(&h, function));
    tr_hlo_close_body(&body);
    *out = body.instance;
    return tr_status_first(name_lacking_ops(&self->lacking), self->failure);
}

tr_status *tr_translate_module(tr_draft *draft, tr_node *node) {
    tr_hlo_translation self = {node, draft->library};
    tr_instance instance = {0};
    tr_status *status = translate(&self, &instance);
    tr_arena *arena = &draft->graph->arena;
    const tr_func callee = tr_callee_holding(arena, node->name, &instance);
    tr_attrs_set(arena, &node->attrs, tr_make_attr(arena, "f", TR_ATTR_FUNC, &callee));
    tr_table_free(&self.functions);
    tr_table_free(&self.lacking);
    tr_arena_free(&self.scratch);
    return tr_status_wrap(status, "its StableHLO module");
}
