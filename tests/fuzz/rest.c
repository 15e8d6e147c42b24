/* A request to the REST API, past the HTTP library: "METHOD PATH", and from the next line on the body. */
#include "cli/serve/rest.h"
#include "cli/command.h"
#include "tests/fuzz/target.h"

/* The tests' model, without the signatures that read a file or wait for ever. */
static const tr_version *load_once(void) {
    static tr_version *version;
    static tr_options options;
    if (version) return version;
    char *words[] = {TEST_DATA "/serve"};
    assert_ok(tr_options_parse(words, TR_COUNT(words), 0, &options));
    options.seed = 1;
    assert_ok(tr_version_load_best(&options, -1, &version));
    tr_model_signature *signatures = (tr_model_signature *)version->interface.items;
    for (int i = version->interface.count - 1; i >= 0; i--)
        if (tr_streq(signatures[i].key, "read") || tr_streq(signatures[i].key, "wait"))
            signatures[i] = signatures[--version->interface.count];
    return version;
}

static tr_status *answer_request(const char *method, const char *path, tr_bytes body, tr_text *answer) {
    tr_route route;
    TR_TRY(tr_rest_route(method, path, "m", &route));
    if (tr_rest_runs_a_step(route.verb)) return tr_rest_call(load_once(), route.verb, body, answer);
    if (route.verb == TR_REST_METADATA)
        tr_rest_put_metadata(load_once(), "m", answer);
    else
        tr_rest_put_status(load_once(), answer);
    return NULL;
}

bool try_input(tr_bytes input) {
    tr_arena arena = {0};
    char *path = tr_arena_text(&arena, input.data, input.size);
    const size_t line = strcspn(path, "\n");
    path[line] = '\0';
    const char *method = strsep(&path, " ");
    tr_text answer = {0};
    tr_status *failure =
        answer_request(method, path ? path : "", (tr_bytes){input.data + line, input.size - line}, &answer);
    if (failure) answer.size = 0;
    if (failure) tr_rest_put_failure(failure, &answer);
    /* Whatever was asked, the answer is JSON. */
    json_t *json = NULL;
    assert_ok(tr_json_parse(tr_text_bytes(&answer), &json));
    json_decref(json);
    tr_text_free(&answer);
    tr_arena_free(&arena);
    return succeeded(failure);
}

/* Single quotes stand for double ones. */
static const char *const requests[] = {
    "GET /v1/models/m/versions/1",
    "GET /v1/models/m/metadata",
    "POST /v1/models/m:predict\n{'instances': [[1, 2.5], [NaN, -Infinity]]}",
    "POST /v1/models/m:predict\n{'signature_name': 'pair', 'instances': [{'x': [1], 'y': 2}, {'x': [3], 'y': "
    "4}]}",
    "POST /v1/models/m:predict\n{'signature_name': 'pair', 'inputs': {'x': [[], []], 'y': 2}}",
    "POST /v1/models/m:predict\n{'signature_name': 'echo', 'instances': ['\\u00e9', {'b64': '/w=='}]}",
    "POST /v1/models/m/versions/1:predict\n{'signature_name': 'ids', 'inputs': [9223372036854775807]}",
    "POST /v1/models/m:classify\n{'signature_name': 'classes', 'examples': [{'size': 1.5, 'label': ['a']}]}",
    "POST /v1/models/m:regress\n{'signature_name': 'sizes', 'context': {'size': 2.0}, 'examples': [{}, {'n': "
    "[1]}]}",
};

void make_seeds(seed_list *seeds) {
    for (size_t i = 0; i < TR_COUNT(requests); i++) {
        char *request = tr_arena_strdup(scratch_arena(), requests[i]);
        for (char *quote = request; (quote = strchr(quote, '\''));) *quote = '"';
        add_seed(seeds, tr_bytes_of(request));
    }
}
