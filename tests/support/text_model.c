#include "tests/support/text_model.h"

#include "proto/text_format.h"

static TF_Buffer *buffer_of(tr_text bytes) {
    TF_Buffer *buffer = TF_NewBufferFromString(tr_text_string(&bytes), bytes.size);
    tr_text_free(&bytes);
    return buffer;
}

TF_Buffer *message_of_text(const ProtobufCMessageDescriptor *type, const char *text) {
    tr_text bytes = {0};
    assert_ok(tr_text_format_to_binary(type, tr_bytes_of(text), &bytes));
    return buffer_of(bytes);
}

TF_Buffer *graph_buffer_of_text(const char *text) {
    tr_text bytes = {0};
    graph_def_of_text(text, &bytes);
    return buffer_of(bytes);
}

TF_SessionOptions *options_of_text(const char *config) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_Buffer *bytes = message_of_text(&tensorflow__config_proto__descriptor, config);
    TF_SetConfig(options, bytes->data, bytes->length, NULL);
    TF_DeleteBuffer(bytes);
    return options;
}

troupe_model *open_text_model(const char *text, TF_SessionOptions *options) {
    TF_Status *status = TF_NewStatus();
    TF_Buffer *graph = graph_buffer_of_text(text);
    troupe_model *model = troupe_open(&(troupe_options){.session = options}, status);
    if (model) troupe_create(model, graph, status);
    assert_status(status, TF_OK, "");
    TF_DeleteBuffer(graph);
    TF_DeleteSessionOptions(options);
    TF_DeleteStatus(status);
    return model;
}

text_session session_of(const troupe_model *model) {
    return (text_session){troupe_graph(model), troupe_session(model)};
}

float run_with_options(troupe_model *model, float x, const char *run_options, TF_Buffer *metadata,
                       TF_Status *status) {
    troupe_value in = {"x", float_scalar(x)}, out = {"y"};
    TF_Buffer *options = message_of_text(&tensorflow__run_options__descriptor, run_options);
    troupe_run(model, &(troupe_step){NULL, &in, 1, &out, 1, .run_options = options, .run_metadata = metadata},
               status);
    TF_DeleteBuffer(options);
    TF_DeleteTensor(in.tensor);
    return out.tensor ? take_float(out.tensor) : 0;
}

void assert_status(const TF_Status *status, TF_Code code, const char *words) {
    if (TF_GetCode(status) != code || !strstr(TF_Message(status), words))
        fail_msg("gave %d '%s'; wanted %d with '%s'", TF_GetCode(status), TF_Message(status), code, words);
}

int make_status(void **state) {
    *state = TF_NewStatus();
    return 0;
}

int delete_status(void **state) {
    TF_DeleteStatus(*state);
    return 0;
}
