/* gRPC, on the real server. Messages here are in the text format. */
#include "cli/serve/schema/health.pb-c.h"
#include "cli/serve/schema/reflection.pb-c.h"
#include "cli/serve/schema/services.pb-c.h"
#include "proto/crc32c.h"
#include "proto/text_format.h"
#include "proto/wire.h"
#include "tests/cli/serve/serving.h"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>
#include <zlib.h>

#define WITH_GRPC SERVE "--grpc 127.0.0.1:0 "
#define TYPE(name) (&tensorflow__serving__##name##__descriptor)

typedef struct {
    const char *path;
    const ProtobufCMessageDescriptor *request, *response;
} method;

#define PREDICTION "/tensorflow.serving.PredictionService/"
static const method predict = {PREDICTION "Predict", TYPE(predict_request), TYPE(predict_response)},
                    classify = {PREDICTION "Classify", TYPE(classification_request),
                                TYPE(classification_response)},
                    regress = {PREDICTION "Regress", TYPE(regression_request), TYPE(regression_response)},
                    multiple = {PREDICTION "MultiInference", TYPE(multi_inference_request),
                                TYPE(multi_inference_response)},
                    metadata = {PREDICTION "GetModelMetadata", TYPE(get_model_metadata_request)},
                    absent = {PREDICTION "Absent", TYPE(predict_request)},
                    status = {"/tensorflow.serving.ModelService/GetModelStatus",
                              TYPE(get_model_status_request), TYPE(get_model_status_response)},
                    reload = {"/tensorflow.serving.ModelService/HandleReloadConfigRequest",
                              TYPE(reload_config_request), TYPE(reload_config_response)},
                    check = {"/grpc.health.v1.Health/Check",
                             &grpc__health__v1__health_check_request__descriptor,
                             &grpc__health__v1__health_check_response__descriptor},
                    watch = {"/grpc.health.v1.Health/Watch",
                             &grpc__health__v1__health_check_request__descriptor},
                    reflect = {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
                               &grpc__reflection__v1__request__descriptor};

/* With its fields in the order of their numbers. */
static tr_bytes packed(const ProtobufCMessageDescriptor *type, const char *text) {
    void *message;
    tr_text bytes = {0};
    assert_ok(tr_text_format_unpack_strictly(type, tr_bytes_of(text), scratch_arena(), &message));
    assert_ok(tr_message_pack(message, &bytes));
    tr_arena_on_free(scratch_arena(), free, bytes.data);
    return tr_text_bytes(&bytes);
}

/* ---- A client, with a connection for each call ---- */

typedef struct {
    int socket;
    nghttp2_session *session;
    tr_text request, data;
    size_t sent;
    int code; /* negative until the call has ended */
    const char *message;
} call;

static ssize_t provide(nghttp2_session *session, int32_t stream, uint8_t *to, size_t room, uint32_t *flags,
                       nghttp2_data_source *source, void *context) {
    (void)session, (void)stream, (void)source;
    call *self = context;
    const size_t size = (size_t)tr_min((int64_t)room, (int64_t)(self->request.size - self->sent));
    memcpy(to, self->request.data + self->sent, size);
    self->sent += size;
    if (self->sent == self->request.size) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context) {
    (void)session, (void)frame, (void)name_size, (void)flags;
    call *self = context;
    const char *text = tr_arena_text(scratch_arena(), value, value_size);
    if (tr_streq((const char *)name, "grpc-status")) self->code = (int)strtol(text, NULL, 10);
    if (tr_streq((const char *)name, "grpc-message")) self->message = text;
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data, size_t size,
                   void *context) {
    (void)session, (void)flags, (void)stream;
    tr_text_add(&((call *)context)->data, data, size);
    return 0;
}

static void flush(const call *self) {
    const uint8_t *frames;
    for (ssize_t size; (size = nghttp2_session_mem_send(self->session, &frames)) > 0;)
        assert_int_equal(send(self->socket, frames, (size_t)size, MSG_NOSIGNAL), size);
}

/* `header` is "name:value", or NULL. With grpc-encoding, the request is compressed. */
static call *begin(http_server server, const method *which, const char *request, const char *header) {
    call *self = tr_arena_alloc(scratch_arena(), sizeof *self);
    server.port = server.grpc_port;
    *self = (call){http_connect(server), .code = -1, .message = ""};
    tr_bytes body = packed(which->request, request);
    const bool is_compressed = header && tr_starts_with(header, "grpc-encoding");
    if (is_compressed) {
        uLongf size = compressBound(body.size);
        Bytef *bytes = tr_arena_alloc(scratch_arena(), size);
        assert_int_equal(compress(bytes, &size, (const Bytef *)body.data, body.size), Z_OK);
        body = (tr_bytes){(char *)bytes, size};
    }
    tr_text_add(&self->request, &is_compressed, 1);
    tr_text_add(&self->request, &(uint32_t){htonl((uint32_t)body.size)}, sizeof(uint32_t));
    tr_text_add(&self->request, body.data, body.size);

    nghttp2_session_callbacks *callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_client_new(&self->session, callbacks, self);
    nghttp2_session_callbacks_del(callbacks);
    const char *lines[] = {":method:POST", ":scheme:http", ":authority:test", TEXT(":path:%s", which->path),
                           header ? header : "te:trailers"};
    nghttp2_nv headers[TR_COUNT(lines)];
    for (size_t i = 0; i < TR_COUNT(lines); i++) {
        const char *value = strchr(lines[i] + 1, ':') + 1;
        headers[i] = (nghttp2_nv){(uint8_t *)lines[i], (uint8_t *)value, (size_t)(value - 1 - lines[i]),
                                  strlen(value)};
    }
    nghttp2_submit_settings(self->session, NGHTTP2_FLAG_NONE, NULL, 0);
    nghttp2_submit_request(self->session, NULL, headers, TR_COUNT(headers),
                           &(nghttp2_data_provider){.read_callback = provide}, NULL);
    flush(self);
    return self;
}

/* Until the call has ended, or has had so many bytes. */
static void await_bytes(call *self, size_t count) {
    while (self->code < 0 && self->data.size < count) {
        uint8_t piece[1 << 16];
        flush(self);
        const ssize_t size = read(self->socket, piece, sizeof piece);
        assert_true(size > 0);
        assert_int_equal(nghttp2_session_mem_recv(self->session, piece, (size_t)size), size);
    }
}

static void hang_up(call *self) {
    close(self->socket);
    nghttp2_session_del(self->session);
    tr_text_free(&self->request);
    tr_text_free(&self->data);
}

/* `says` is the response, or some of its bytes if the method has no type for that, or part of the failure. */
static void expect(http_server server, const method *which, const char *request, const char *header,
                   tr_code code, const char *says) {
    call *self = begin(server, which, request, header);
    await_bytes(self, SIZE_MAX);
    if (self->code != (int)code) fail_msg("%s gave %d: %s", request, self->code, self->message);
    if (code)
        assert_holds(self->message, says);
    else if (!which->response)
        assert_non_null(memmem(self->data.data, self->data.size, says, strlen(says)));
    else if (!tr_bytes_equal((tr_bytes){self->data.data + 5, self->data.size - 5},
                             packed(which->response, says)))
        fail_msg("%.200s was not answered with %.200s", request, says);
    hang_up(self);
}

/* ---- The tests ---- */

#define ASK(signature) "model_spec { name: 'm' signature_name: '" signature "' } "
#define FROM(signature) "model_spec { name: 'm' version { value: 1 } signature_name: '" signature "' } "
#define FLOATS(key, values)                                                                                  \
    "{ key: '" key "' value { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: " values " } } "
#define SIZE(value) "{ features { feature { key: 'size' value { float_list { value: " value " } } } } } "
#define LABEL "{ features { feature { key: 'label' value { bytes_list { value: 'a' } } } } } "
#define ONE_EXAMPLE "input { example_list { examples " SIZE("1.5") "} }"
#define TASK(signature, verb) "tasks { " ASK(signature) "method_name: 'tensorflow/serving/" verb "' } "
#define DOUBLE_IT ASK("") "inputs " FLOATS("x", "[1, 2]")
#define DOUBLED FROM("serving_default") "outputs " FLOATS("scaled", "[2, 4]")

static const struct {
    const method *method;
    const char *request;
    tr_code code;
    const char *says, *header;
} calls[] = {
    {&predict, DOUBLE_IT, TR_OK, DOUBLED},
    {&predict, DOUBLE_IT, TR_OK, DOUBLED, "grpc-encoding:deflate"},
    {&predict, DOUBLE_IT, TR_UNIMPLEMENTED, "gzip or deflate", "grpc-encoding:snappy"},
    {&predict, ASK("pair") "inputs " FLOATS("x", "1") "inputs " FLOATS("y", "[1, 2]") "output_filter: 'sum'",
     TR_OK, FROM("pair") "outputs " FLOATS("sum", "[3, 4]")},
    {&predict, ASK("ids") "inputs { key: 'id' value { dtype: DT_INT64 int64_val: -1 } }", TR_OK,
     FROM("ids") "outputs { key: 'id' value { dtype: DT_INT64 tensor_shape {} int64_val: -1 } }"},
    {&predict, DOUBLE_IT "output_filter: 'sum'", TR_INVALID_ARGUMENT, "no output 'sum'"},
    {&predict, ASK("") "inputs " FLOATS("z", "1"), TR_INVALID_ARGUMENT, "'z' is not among"},
    {&predict, ASK("ids") "inputs " FLOATS("id", "1"), TR_INVALID_ARGUMENT, "given as float32"},
    {&predict,
     ASK("") "inputs { key: 'x' value { dtype: DT_FLOAT tensor_shape { dim { size: 4000000000 } } } }",
     TR_RESOURCE_EXHAUSTED, "--request-memory"},
    {&predict, ASK(""), TR_INVALID_ARGUMENT, "'x' is missing"},
    {&predict, "", TR_INVALID_ARGUMENT, "names no model"},
    {&predict, "model_spec { name: '100%' }", TR_NOT_FOUND, "no model '100%25'"},
    {&predict, "model_spec { name: 'm' version { value: 0 } }", TR_NOT_FOUND, "version 0"},
    {&predict, "model_spec { name: 'm' version_label: 'new' }", TR_INVALID_ARGUMENT, "no label"},
    {&predict, ASK("wait"), TR_DEADLINE_EXCEEDED, "0.02 s", "grpc-timeout:20m"},
    {&classify,
     ASK("classes") "input { example_list_with_context { context " LABEL
                    "examples " SIZE("1") "examples " SIZE("2") "} }",
     TR_OK,
     FROM("classes") "result { classifications { classes { label: 'a' score: 1 } } classifications { classes "
                     "{ label: 'a' score: 2 } } }"},
    {&classify, ASK("classes"), TR_INVALID_ARGUMENT, "not empty"},
    {&regress, ASK("sizes") ONE_EXAMPLE, TR_OK, FROM("sizes") "result { regressions { value: 1.5 } }"},
    {&multiple, TASK("sizes", "regress") TASK("scores", "classify") ONE_EXAMPLE, TR_OK,
     "results { " FROM(
         "sizes") "regression_result { regressions { value: 1.5 } } } "
                  "results { " FROM(
                      "scores") "classification_result { classifications { classes { score: 1.5 } } } }"},
    {&multiple, TASK("sizes", "regress") TASK("sizes", "regress") ONE_EXAMPLE, TR_INVALID_ARGUMENT, "twice"},
    {&multiple, TASK("sizes", "predict") ONE_EXAMPLE, TR_UNIMPLEMENTED, "method_name"},
    {&metadata, ASK("") "metadata_field: 'signature_def'", TR_OK, "features:1"},
    {&metadata, ASK(""), TR_INVALID_ARGUMENT, "signature_def"},
    {&status, ASK(""), TR_OK, "model_version_status { version: 1 state: AVAILABLE status {} }"},
    {&reload, "config { model_config_list {} }", TR_PERMISSION_DENIED, "--token"},
    {&check, "", TR_OK, "status: SERVING"},
    {&check, "service: 'other'", TR_NOT_FOUND, "no service"},
    {&reflect, "list_services: ''", TR_OK, "tensorflow.serving.ModelService"},
    {&reflect, "file_containing_symbol: 'tensorflow.TensorProto'", TR_OK, "tensor_content"},
    {&reflect, "file_by_filename: 'absent.proto'", TR_OK, "no schema"},
    {&absent, "", TR_UNIMPLEMENTED, "no such method"},
};

static void answers_each_call(void **state) {
    (void)state;
    const http_server server = http_server_start(WITH_GRPC "m --max-body 2");
    for (size_t i = 0; i < TR_COUNT(calls); i++)
        expect(server, calls[i].method, calls[i].request, calls[i].header, calls[i].code, calls[i].says);
    const char *format = "%s { key: '%s' value { dtype: DT_STRING tensor_shape {} string_val: '%*s' } }";
    expect(server, &predict, TEXT(format, ASK("echo") "output_filter: 'plain' inputs", "text", 1200000, ""),
           NULL, TR_OK, TEXT(format, FROM("echo") "outputs", "plain", 1200000, ""));
    expect(server, &predict, TEXT(format, ASK("echo") "inputs", "text", 2 << 20, ""), NULL,
           TR_RESOURCE_EXHAUSTED, "larger than");
    await_metric(server, "grpc_requests_total{model='m',method='Regress',code='OK'}", 1);
    await_metric(server, "request_memory_bytes", 0);
    http_server_stop(server);
}

static void a_reset_cancels_the_step(void **state) {
    (void)state;
    const http_server server = http_server_start(WITH_GRPC "m");
    call *waiting = begin(server, &predict, ASK("wait"), NULL);
    await_metric(server, "requests_in_progress{model='m'}", 1);
    nghttp2_submit_rst_stream(waiting->session, NGHTTP2_FLAG_NONE, 1, NGHTTP2_CANCEL);
    flush(waiting);
    await_metric(server, "requests_in_progress{model='m'}", 0);
    hang_up(waiting);
    http_server_stop(server);
}

static void the_token_lets_a_client_change_the_config(void **state) {
    (void)state;
    static const char token[] = "authorization:Bearer sesame";
    scratch_text("token", "sesame");
    const http_server server = http_server_start(WITH_GRPC "--token token --model_base_path absent");
    expect(server, &predict, DOUBLE_IT, "authorization:Bearer other", TR_UNAUTHENTICATED, "token");
    expect(server, &reload, "config { model_config_list {} }", NULL, TR_UNAUTHENTICATED, "token");
    call *watching = begin(server, &watch, "", NULL);
    await_bytes(watching, 7);
    expect(server, &reload, "config { model_config_list { config { name: 'm' base_path: 'none' } } }", token,
           TR_NOT_FOUND, "cannot open");
    expect(server, &reload, "config { model_config_list { config { name: 'm' base_path: 'm' } } }", token,
           TR_OK, "status {}");
    expect(server, &predict, DOUBLE_IT, token, TR_OK, DOUBLED);
    await_bytes(watching, 14);
    assert_memory_equal(watching->data.data, "\0\0\0\0\2\x08\2\0\0\0\0\2\x08\1",
                        14); /* not serving, then serving */
    kill(server.pid, SIGTERM);
    await_bytes(watching, SIZE_MAX);
    assert_int_equal(watching->code, TR_UNAVAILABLE);
    hang_up(watching);
    http_server_await_exit(server);
}

static void add_checked(tr_text *file, tr_bytes bytes) {
    tr_text_add(file, bytes.data, bytes.size);
    tr_text_add(file, &(uint32_t){tr_masked_crc_of(bytes)}, sizeof(uint32_t));
}

/* A TFRecord file of one PredictionLog. */
static void write_warm_up(const char *folder, const char *request) {
    tr_text logged = {0}, log = {0}, file = {0};
    tr_put_bytes_field(&logged, 1, packed(predict.request, request));
    tr_put_bytes_field(&log, 6, tr_text_bytes(&logged));
    add_checked(&file, (tr_bytes){(const char *)&(uint64_t){log.size}, sizeof(uint64_t)});
    add_checked(&file, tr_text_bytes(&log));
    write_model(folder, '2');
    scratch_file(TEXT("%s/assets.extra/tf_serving_warmup_requests", folder), tr_text_bytes(&file));
    tr_text_free(&logged);
    tr_text_free(&log);
    tr_text_free(&file);
}

static void a_version_must_get_through_its_warm_up(void **state) {
    (void)state;
    write_warm_up("warm/1", DOUBLE_IT);
    write_warm_up("warm/2",
                  ASK("read") "inputs { key: 'path' value { dtype: DT_STRING string_val: 'nowhere' } }");
    http_server server = http_server_start(WITH_GRPC "warm --name m");
    assert_logged("version 2 does not load: warm-up request 1");
    assert_logged("nowhere");
    expect(server, &predict, DOUBLE_IT, NULL, TR_OK, DOUBLED);
    http_server_stop(server);
    server = http_server_start(SERVE "warm --name m --enable_model_warmup=false");
    await_metric(server, "model_version{model='m'}", 2);
    http_server_stop(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_each_call),
        cmocka_unit_test(a_reset_cancels_the_step),
        cmocka_unit_test(the_token_lets_a_client_change_the_config),
        cmocka_unit_test(a_version_must_get_through_its_warm_up),
    };
    return cmocka_run_group_tests(tests, write_usual_model, NULL);
}
