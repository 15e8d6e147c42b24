#include "base/limits.h"
#include "cli/flags/flag.h"

#define OWN(name, member, kind, value_name, ...)                                                             \
    { name, value_name, TR_FLAGS_SERVE, kind, AT(serve.member), __VA_ARGS__ }
#define THEIRS(member, ...) OWN("--" #member, member, __VA_ARGS__)
#define WITHOUT_EFFECT(name, value_name)                                                                     \
    { "--" #name, value_name, TR_FLAGS_SERVE, IGNORED, AT(ignored) }

/* docs/serving.md also has those that --help leaves out. */
const flag tr_serve_flags[] = {
    OWN("--grpc", grpc, TEXT, "HOST:PORT", "where to listen for gRPC; by default nowhere"),
    OWN("--max-body", max_body, INTEGER, "MIB", "the largest request (256)", 1, 2047),
    OWN("--max-requests", max_requests, INTEGER, "N", "how many may be running or waiting (4096)", 1,
        1 << 20),
    OWN("--request-memory", request_memory, INTEGER, "MIB",
        "for all bodies, tensors and unread answers (1024)", 1, 1 << 20),
    OWN("--access-log", access_log, TEXT, "FILE", "append a line for each request; - is stderr"),

    THEIRS(model_base_path, TEXT, "DIR", "as MODEL, but it waits for a version to appear"),
    THEIRS(model_config_file, TEXT, "FILE", "the models, their version policies and labels"),
    THEIRS(port, INTEGER, "PORT", "for gRPC, on every interface that access allows", 0, 65535),
    THEIRS(rest_api_port, INTEGER, "PORT", "the same for REST", 0, 65535),
    THEIRS(enable_batching, TRUTH, NULL, "join requests into one step; rows must be independent"),
    THEIRS(batching_parameters_file, TEXT, "FILE", "the sizes of batches, and how long they wait"),
    THEIRS(file_system_poll_wait_seconds, REAL, "S", "between searches for versions (1); 0 is never", 0, 1e9),
    THEIRS(model_config_file_poll_wait_seconds, REAL, "S", "the same for the config (0)", 0, 1e9),
    THEIRS(rest_api_enable_cors_support, TRUTH, NULL, "let pages of any origin call"),

    THEIRS(rest_api_timeout_in_ms, INTEGER, "MS", NULL, 0, INT32_MAX),
    THEIRS(rest_api_num_threads, INTEGER, "N", NULL, 0, TR_MAX_THREADS),
    THEIRS(grpc_socket_path, TEXT, "PATH", NULL),
    THEIRS(enable_serialization_as_tensor_content, TRUTH, NULL, NULL),
    THEIRS(monitoring_config_file, TEXT, "FILE", NULL),
    THEIRS(allow_version_labels_for_unavailable_models, TRUTH, NULL, NULL),
    THEIRS(num_load_threads, INTEGER, "N", NULL, 0, TR_MAX_THREADS),
    THEIRS(max_num_load_retries, INTEGER, "N", NULL, 0, INT32_MAX),
    THEIRS(load_retry_interval_micros, INTEGER, "US", NULL, -0x1p62, 0x1p62),
    THEIRS(enable_model_warmup, TRUTH, NULL, NULL),
    THEIRS(num_request_iterations_for_warmup, INTEGER, "N", NULL, 0, INT32_MAX),
    THEIRS(enable_per_model_batching_parameters, TRUTH, NULL, NULL),
    THEIRS(tensorflow_session_parallelism, INTEGER, "N", NULL, 0, TR_MAX_THREADS),
    THEIRS(tensorflow_intra_op_parallelism, INTEGER, "N", NULL, 0, TR_MAX_THREADS),
    THEIRS(tensorflow_inter_op_parallelism, INTEGER, "N", NULL, 0, TR_MAX_THREADS),
    THEIRS(tensorflow_session_config_file, TEXT, "FILE", NULL),
    THEIRS(mixed_precision, TEXT, "TYPE", NULL),
    THEIRS(ssl_config_file, TEXT, "FILE", NULL),
    THEIRS(use_alts_credentials, TRUTH, NULL, NULL),
    THEIRS(enable_grpc_healthcheck_service, TRUTH, NULL, NULL), /* it is always on */
    {"--model_name", "NAME", TR_FLAGS_SERVE, TEXT, AT(name)},
    {"--saved_model_tags", "A,B", TR_FLAGS_SERVE, TEXT, AT(tags)},

    WITHOUT_EFFECT(enable_profiler, NULL),
    WITHOUT_EFFECT(enable_signature_method_name_check, NULL),
    WITHOUT_EFFECT(flush_filesystem_caches, NULL),
    WITHOUT_EFFECT(grpc_channel_arguments, "VALUE"),
    WITHOUT_EFFECT(grpc_max_threads, "VALUE"),
    WITHOUT_EFFECT(num_tflite_interpreters_per_pool, "VALUE"),
    WITHOUT_EFFECT(num_tflite_pools, "VALUE"),
    WITHOUT_EFFECT(num_unload_threads, "VALUE"),
    WITHOUT_EFFECT(per_process_gpu_memory_fraction, "VALUE"),
    WITHOUT_EFFECT(platform_config_file, "FILE"),
    WITHOUT_EFFECT(prefer_tflite_model, NULL),
    WITHOUT_EFFECT(remove_unused_fields_from_bundle_metagraph, NULL),
    WITHOUT_EFFECT(skip_initialize_tpu, NULL),
    WITHOUT_EFFECT(thread_pool_factory_config_file, "FILE"),
    WITHOUT_EFFECT(xla_cpu_compilation_enabled, NULL),
    WITHOUT_EFFECT(xla_gpu_compilation_enabled, NULL),
    {0},
};
