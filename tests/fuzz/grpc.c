/* A gRPC call. The first byte picks the method, and a second whether the rest is its message, its stream of
 * messages with their prefixes, or frames of HTTP/2. */
#include "cli/serve/grpc/grpc.h"
#include "cli/serve/schema/health.pb-c.h"
#include "cli/serve/schema/reflection.pb-c.h"
#include "proto/text_format.h"
#include "tests/fuzz/server.h"
#include "tests/fuzz/target.h"

#include <nghttp2/nghttp2.h>

enum {
    MESSAGE,
    STREAM,
    FRAMES,
    FORM_COUNT,
    FRAME_BYTES = 1 << 14,
};

#define PREDICTION(method, type)                                                                             \
    "/tensorflow.serving.PredictionService/" method, &tensorflow__serving__##type##__descriptor
#define SPEC(signature) "model_spec { name: 'm' version { value: 1 } signature_name: '" signature "' } "
#define EXAMPLE "{ features { feature { key: 'size' value { float_list { value: 1 } } } } } "

static const struct {
    const char *path;
    const ProtobufCMessageDescriptor *type;
    const char *seed;
} methods[] = {
    {PREDICTION("Predict", predict_request),
     SPEC(
         "pair") "inputs { key: 'x' value { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: 1 } "
                 "} "
                 "inputs { key: 'y' value { dtype: DT_FLOAT tensor_content: 'abcd' } } output_filter: 'sum'"},
    {PREDICTION("Predict", predict_request),
     SPEC("echo") "inputs { key: 'text' value { dtype: DT_STRING tensor_shape { dim { size: 3 } } "
                  "string_val: 'a' } }"},
    {PREDICTION("Classify", classification_request),
     SPEC("classes") "input { example_list { examples " EXAMPLE "} }"},
    {PREDICTION("Regress", regression_request),
     SPEC("sizes") "input { example_list_with_context { examples {} context " EXAMPLE "} }"},
    {PREDICTION("MultiInference", multi_inference_request),
     "tasks { " SPEC(
         "sizes") "method_name: 'tensorflow/serving/regress' } input { example_list { examples " EXAMPLE
                  "} }"},
    {PREDICTION("GetModelMetadata", get_model_metadata_request), SPEC("") "metadata_field: 'signature_def'"},
    {"/tensorflow.serving.ModelService/GetModelStatus",
     &tensorflow__serving__get_model_status_request__descriptor, SPEC("")},
    {"/grpc.health.v1.Health/Watch", &grpc__health__v1__health_check_request__descriptor,
     "service: 'ModelService'"},
    {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", &grpc__reflection__v1__request__descriptor,
     "file_containing_symbol: 'tensorflow.Example'"},
};

static void put_frame(tr_text *out, uint8_t type, uint8_t flags, tr_bytes payload) {
    const uint8_t head[] = {0, (uint8_t)(payload.size >> 8), (uint8_t)payload.size, type, flags, 0, 0,
                            0, type != NGHTTP2_SETTINGS};
    tr_text_add(out, head, sizeof head);
    tr_text_add(out, payload.data, payload.size);
}

static void put_prefixed(tr_text *out, tr_bytes message) {
    tr_text_add(out, "", 1);
    tr_text_add(out, &(uint32_t){htonl((uint32_t)message.size)}, sizeof(uint32_t));
    tr_text_add(out, message.data, message.size);
}

/* Each header is a literal: a zero, and then its name and its value after their sizes. */
static void put_call(tr_text *out, const char *path, tr_bytes stream) {
    const char *words[] = {":method", "POST", ":scheme",       "http", ":authority",   "a",
                           ":path",   path,   "grpc-encoding", "gzip", "grpc-timeout", "1H"};
    tr_text block = {0};
    for (size_t i = 0; i < TR_COUNT(words); i++) {
        tr_text_add(&block, "", i % 2 == 0);
        tr_text_printf(&block, "%c%s", (int)strlen(words[i]), words[i]);
    }
    put_frame(out, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, tr_text_bytes(&block));
    tr_text_free(&block);
    for (size_t at = 0; at < stream.size; at += FRAME_BYTES)
        put_frame(out, NGHTTP2_DATA, 0,
                  (tr_bytes){stream.data + at, (size_t)tr_min(FRAME_BYTES, (int64_t)(stream.size - at))});
    put_frame(out, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, BYTES(""));
}

static void put_opening(tr_text *out) {
    tr_text_add(out, NGHTTP2_CLIENT_MAGIC, NGHTTP2_CLIENT_MAGIC_LEN);
    put_frame(out, NGHTTP2_SETTINGS, 0, BYTES(""));
}

bool try_input(tr_bytes input) {
    if (input.size < 2) return false;
    const char *path = methods[(uint8_t)input.data[0] % TR_COUNT(methods)].path;
    const int form = (uint8_t)input.data[1] % FORM_COUNT;
    const tr_bytes rest = {input.data + 2, input.size - 2};
    tr_text sent = {0}, stream = {0}, received = {0};
    put_opening(&sent);
    put_prefixed(&stream, rest);
    if (form == FRAMES)
        tr_text_add(&sent, rest.data, rest.size);
    else
        put_call(&sent, path, form == MESSAGE ? tr_text_bytes(&stream) : rest);
    const int64_t before = server_successes();
    exchange_with_server(&tr_grpc_protocol, tr_text_bytes(&sent), &received);
    tr_text_free(&sent);
    tr_text_free(&stream);
    tr_text_free(&received);
    return server_successes() > before;
}

void make_seeds(seed_list *seeds) {
    for (size_t i = 0; i < TR_COUNT(methods); i++) {
        tr_text forms[FORM_COUNT] = {0};
        for (int form = 0; form < FORM_COUNT; form++)
            tr_text_add(&forms[form], (char[]){(char)i, (char)form}, 2);
        assert_ok(tr_text_format_to_binary(methods[i].type, tr_bytes_of(methods[i].seed), &forms[MESSAGE]));
        put_prefixed(&forms[STREAM], (tr_bytes){forms[MESSAGE].data + 2, forms[MESSAGE].size - 2});
        put_call(&forms[FRAMES], methods[i].path, (tr_bytes){forms[STREAM].data + 2, forms[STREAM].size - 2});
        for (int form = 0; form < FORM_COUNT; form++) {
            add_seed(seeds, tr_text_bytes(&forms[form]));
            tr_text_free(&forms[form]);
        }
    }
}
