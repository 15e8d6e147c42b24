/* Sessions on graphs that are written as text. */
#include "api/tf/session.h"
#include "proto/schema/config.pb-c.h"
#include "proto/text_format.h"
#include "tests/support/op_compare.h"
#include "tests/support/text_graph.h"

enum {
    MOST_NAMES = 32
};

static text_session open_with(const char *text, const char *config, TF_SessionOptions *options) {
    if (config)
        assert_ok(tr_text_format_to_binary(&tensorflow__config_proto__descriptor, tr_bytes_of(config),
                                           &options->config));
    text_session opened = {TF_NewGraph()};
    import_text_graph(opened.graph, text);
    assert_ok(tr_api_session_new(opened.graph, options, &opened.session));
    TF_DeleteSessionOptions(options);
    return opened;
}

text_session open_text_graph(const char *text, const char *config) {
    return open_with(text, config, TF_NewSessionOptions());
}

text_session open_seeded_text_graph(const char *text, const char *config, uint64_t seed) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    options->seeded = true;
    options->seed = seed;
    return open_with(text, config, options);
}

void close_text_graph(text_session opened) {
    TF_DeleteSession(opened.session, NULL);
    TF_DeleteGraph(opened.graph);
}

TF_Output text_output(text_session opened, const char *name) {
    const size_t size = strcspn(name, ": ,=");
    char *node = tr_format("%.*s", (int)size, name);
    const TF_Output output = {TF_GraphOperationByName(opened.graph, node),
                              name[size] == ':' ? (int)strtol(name + size + 1, NULL, 10) : 0};
    free(node);
    if (!output.oper) fail_msg("the graph has no node '%s'", name);
    return output;
}

static TF_Output scan_output(text_session opened, scanner *in) {
    const TF_Output output = text_output(opened, in->at);
    in->at += strcspn(in->at, " ,=");
    return output;
}

int run_text(text_session opened, const char *feeds, const char *fetches, TF_Tensor **results,
             TF_Status *status) {
    TF_Output inputs[MOST_NAMES], outputs[MOST_NAMES];
    TF_Tensor *values[MOST_NAMES];
    const TF_Operation *targets[MOST_NAMES];
    int input_count = 0, output_count = 0, target_count = 0;
    for (scanner in = {feeds, feeds}; scan_peek(&in); scan_take(&in, ';')) {
        inputs[input_count] = scan_output(opened, &in);
        scan_expect(&in, '=');
        values[input_count++] = scan_tensor(&in).value;
    }
    for (scanner in = {fetches, fetches}; scan_peek(&in); scan_take(&in, ',')) {
        if (scan_take(&in, '^'))
            targets[target_count++] = scan_output(opened, &in).oper;
        else
            outputs[output_count++] = scan_output(opened, &in);
    }
    TF_SessionRun(opened.session, NULL, inputs, values, input_count, outputs, results, output_count, targets,
                  target_count, NULL, status);
    for (int i = 0; i < input_count; i++) TF_DeleteTensor(values[i]);
    return !status || TF_GetCode(status) == TF_OK ? output_count : 0;
}

void expect_tensors(TF_Tensor **tensors, int count, const char *want) {
    scanner in = {want, want};
    for (int i = 0; i < count; i++, scan_take(&in, ';')) {
        const written_tensor got = describe_tensor(tensors[i]), wanted = scan_tensor(&in);
        if (!tensors_match(&got, &wanted, 0)) fail_msg("result %d is not as in '%s'", i, want);
        TF_DeleteTensor(wanted.value);
        TF_DeleteTensor(tensors[i]);
    }
    assert_int_equal(scan_peek(&in), '\0');
}

void expect_run(text_session opened, const char *feeds, const char *fetches, const char *want) {
    TF_Tensor *results[MOST_NAMES];
    TF_Status *status = TF_NewStatus();
    const int count = run_text(opened, feeds, fetches, results, status);
    if (TF_GetCode(status) != TF_OK) fail_msg("running '%s': %s", fetches, TF_Message(status));
    TF_DeleteStatus(status);
    expect_tensors(results, count, want);
}

void expect_failure(text_session opened, const char *feeds, const char *fetches, TF_Code code,
                    const char *words) {
    TF_Tensor *results[MOST_NAMES];
    TF_Status *status = TF_NewStatus();
    run_text(opened, feeds, fetches, results, status);
    assert_fails(TF_GetCode(status) ? tr_error((tr_code)TF_GetCode(status), "%s", TF_Message(status)) : NULL,
                 (tr_code)code, words);
    TF_DeleteStatus(status);
}
