/* Ready-made options, and a graph as text. */
#include "api/tf/buffer.h"
#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "proto/schema/config.pb-c.h"
#include "tensorflow/c/c_api_experimental.h"

void TF_EnableXLACompilation(TF_SessionOptions *options, unsigned char enable) {
    (void)options, (void)enable;
}

static TF_Buffer *packed(const void *message) {
    TF_Buffer *buffer = TF_NewBuffer();
    tr_report(NULL, tr_buffer_pack(buffer, message));
    return buffer;
}

TF_Buffer *TF_CreateConfig(unsigned char enable_xla_compilation, unsigned char gpu_memory_allow_growth,
                           unsigned int num_cpu_devices) {
    Tensorflow__OptimizerOptions optimizer = TENSORFLOW__OPTIMIZER_OPTIONS__INIT;
    optimizer.global_jit_level = enable_xla_compilation
                                     ? TENSORFLOW__OPTIMIZER_OPTIONS__GLOBAL_JIT_LEVEL__ON_1
                                     : TENSORFLOW__OPTIMIZER_OPTIONS__GLOBAL_JIT_LEVEL__OFF;
    Tensorflow__GraphOptions graph = TENSORFLOW__GRAPH_OPTIONS__INIT;
    graph.optimizer_options = &optimizer;
    Tensorflow__GPUOptions gpu = TENSORFLOW__GPUOPTIONS__INIT;
    gpu.allow_growth = gpu_memory_allow_growth != 0;
    Tensorflow__ConfigProto__DeviceCountEntry cpus = TENSORFLOW__CONFIG_PROTO__DEVICE_COUNT_ENTRY__INIT;
    Tensorflow__ConfigProto__DeviceCountEntry *counts[] = {&cpus};
    cpus.key = "CPU";
    cpus.value = (int32_t)num_cpu_devices;
    Tensorflow__ConfigProto config = TENSORFLOW__CONFIG_PROTO__INIT;
    config.n_device_count = 1;
    config.device_count = counts;
    config.inter_op_parallelism_threads = 1; /* as TensorFlow's has */
    config.gpu_options = &gpu;
    config.graph_options = &graph;
    return packed(&config);
}

TF_Buffer *TF_CreateRunOptions(unsigned char enable_full_trace) {
    Tensorflow__RunOptions options = TENSORFLOW__RUN_OPTIONS__INIT;
    if (enable_full_trace) options.trace_level = TENSORFLOW__RUN_OPTIONS__TRACE_LEVEL__FULL_TRACE;
    return packed(&options);
}

static void describe_node(const tr_node *node, tr_text *text) {
    tr_text_printf(text, "%s = %s(", node->name, node->op_name);
    for (int i = 0; i < node->input_count; i++) {
        const tr_port input = node->inputs[i];
        tr_text_printf(text, "%s%s:%d", i ? ", " : "", input.node ? input.node->name : "?", input.index);
    }
    for (int i = 0; i < node->control_count; i++)
        tr_text_printf(text, "%s^%s", i || node->input_count ? ", " : "", node->controls[i]->name);
    tr_text_printf(text, ")");
    for (int i = 0; i < node->output_count; i++)
        tr_text_printf(text, "%s%s", i ? ", " : " -> ", tr_dtype_name(node->output_types[i]));
    if (node->device && *node->device) tr_text_printf(text, " on %s", node->device);
    tr_text_printf(text, "\n");
}

const char *TF_GraphDebugString(TF_Graph *graph, size_t *len) {
    tr_text text = {0};
    if (graph) {
        const tr_graph *locked = tr_api_graph_lock(graph);
        for (int i = 0; i < locked->nodes.count; i++) describe_node(locked->nodes.items[i], &text);
        tr_api_graph_unlock(graph);
    }
    if (len) *len = text.size;
    char *copy = tr_strdup(tr_text_string(&text));
    tr_text_free(&text);
    return copy;
}
