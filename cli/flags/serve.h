/* The flags that only serve has. Those that TensorFlow Serving has too are named as there. */
#pragma once

#include <stdint.h>

/* As in tr_options, a flag that was not given is NULL or negative. */
typedef struct {
    const char *grpc, *access_log;
    int64_t max_body, request_memory, max_requests;

    int64_t port, rest_api_port, rest_api_timeout_in_ms, rest_api_num_threads, rest_api_enable_cors_support;
    const char *grpc_socket_path;
    int64_t enable_serialization_as_tensor_content;
    const char *model_base_path, *model_config_file, *monitoring_config_file;
    double file_system_poll_wait_seconds, model_config_file_poll_wait_seconds;
    int64_t allow_version_labels_for_unavailable_models;
    int64_t num_load_threads, max_num_load_retries, load_retry_interval_micros;
    int64_t enable_model_warmup, num_request_iterations_for_warmup;
    int64_t enable_batching, enable_per_model_batching_parameters;
    const char *batching_parameters_file;
    int64_t tensorflow_session_parallelism, tensorflow_intra_op_parallelism, tensorflow_inter_op_parallelism;
    const char *tensorflow_session_config_file, *mixed_precision, *ssl_config_file;
    int64_t use_alts_credentials, enable_grpc_healthcheck_service;
} tr_serve_options;
