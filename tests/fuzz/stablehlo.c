/* A StableHLO module: it is read, translated, and run on zeros of the types that it declares. */
#include "api/tf/session.h"
#include "proto/mlir/module.h"
#include "tests/fuzz/target.h"
#include "tests/support/text_model.h"

enum {
    MOST_PORTS = 64,
    MOST_ELEMENTS = 4096,
};

typedef struct {
    TF_Output inputs[MOST_PORTS], outputs[MOST_PORTS];
    TF_Tensor *feeds[MOST_PORTS], *results[MOST_PORTS];
    TF_DataType types[MOST_PORTS];
    int input_count, output_count;
} ends;

static bool add_feed(const tr_mlir_type *type, TF_Graph *graph, TF_Status *status, ends *all) {
    tr_shape shape = type->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] < 0 ? 3 : shape.dims[axis];
    const int64_t count = tr_shape_count(&shape);
    if (count < 0 || count > MOST_ELEMENTS) return false;
    TF_Tensor *feed = TF_AllocateTensor((TF_DataType)type->dtype, shape.dims, shape.rank,
                                        (size_t)count * tr_dtype_size(type->dtype));
    if (!feed) return false;
    memset(TF_TensorData(feed), 0, TF_TensorByteSize(feed));
    const char name[] = {'x', (char)('a' + all->input_count / 8), (char)('a' + all->input_count % 8), 0};
    TF_OperationDescription *node = TF_NewOperation(graph, "Placeholder", name);
    TF_SetAttrType(node, "dtype", (TF_DataType)type->dtype);
    all->inputs[all->input_count] = (TF_Output){TF_FinishOperation(node, status)};
    all->feeds[all->input_count++] = feed;
    return TF_GetCode(status) == TF_OK;
}

static const tr_mlir_region *find_main(const tr_mlir_module *module) {
    const tr_mlir_region *top = module->top->regions;
    for (int i = 0; i < top->op_count; i++) {
        const char *name = tr_mlir_string(module, tr_mlir_attr(module, &top->ops[i], "sym_name"));
        if (name && tr_streq(name, "main") && top->ops[i].region_count) return top->ops[i].regions;
    }
    return NULL;
}

static bool find_ends(const tr_mlir_module *module, TF_Graph *graph, TF_Status *status, ends *all) {
    const tr_mlir_region *body = find_main(module);
    const tr_mlir_op *last = body && body->op_count ? &body->ops[body->op_count - 1] : NULL;
    if (!last || body->argument_count > MOST_PORTS || last->operand_count > MOST_PORTS) return false;
    tr_mlir_type type;
    for (int i = 0; i < body->argument_count; i++)
        if (!succeeded(tr_mlir_read_type(module, body->arguments[i].type, &type)) ||
            !add_feed(&type, graph, status, all))
            return false;
    for (int i = 0; i < last->operand_count; i++) {
        if (!succeeded(tr_mlir_read_type(module, last->operands[i]->type, &type))) return false;
        all->types[all->output_count++] = (TF_DataType)type.dtype;
    }
    return true;
}

static bool run(tr_bytes module, TF_Graph *graph, TF_Status *status, ends *all) {
    TF_OperationDescription *node = TF_NewOperation(graph, "XlaCallModule", "y");
    TF_AddInputList(node, all->inputs, all->input_count);
    TF_SetAttrInt(node, "version", 9);
    TF_SetAttrString(node, "module", module.data, module.size);
    TF_SetAttrShapeList(node, "Sout", NULL, NULL, 0);
    TF_SetAttrTypeList(node, "Tout", all->types, all->output_count);
    TF_Operation *call = TF_FinishOperation(node, status);
    if (!call) return false;
    for (int i = 0; i < all->output_count; i++) all->outputs[i] = (TF_Output){call, i};
    TF_SessionOptions *options = options_of_text("operation_timeout_in_ms: 2");
    options->seeded = true;
    TF_Session *session = TF_NewSession(graph, options, status);
    TF_SessionRun(session, NULL, all->inputs, all->feeds, all->input_count, all->outputs, all->results,
                  all->output_count, NULL, 0, NULL, status);
    const bool has_run = TF_GetCode(status) == TF_OK || TF_GetCode(status) == TF_DEADLINE_EXCEEDED;
    TF_DeleteSession(session, status);
    TF_DeleteSessionOptions(options);
    return has_run;
}

bool try_input(tr_bytes input) {
    TF_Status *status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    tr_arena arena = {0};
    tr_mlir_module module;
    ends all = {0};
    const bool has_run = succeeded(tr_mlir_read(input, &arena, &module)) &&
                         find_ends(&module, graph, status, &all) && run(input, graph, status, &all);
    for (int i = 0; i < MOST_PORTS; i++) {
        TF_DeleteTensor(all.feeds[i]);
        TF_DeleteTensor(all.results[i]);
    }
    tr_arena_free(&arena);
    TF_DeleteGraph(graph);
    TF_DeleteStatus(status);
    return has_run;
}

void make_seeds(seed_list *seeds) {
    static const char *const names[] = {"algebra", "attention",     "chance",        "control",
                                        "edges",   "images",        "indexing",      "symbolic",
                                        "windows", "version_0.9.0", "version_0.14.0"};
    for (size_t i = 0; i < TR_COUNT(names); i++)
        add_seed(seeds,
                 contents_of(tr_arena_format(scratch_arena(), TEST_DATA "/stablehlo/%s.bc", names[i])));
}
