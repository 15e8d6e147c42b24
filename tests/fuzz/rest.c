/* A request to the REST API: "METHOD PATH", and from the next line on the body. After a '!', any bytes. */
#include "cli/serve/rest/rest.h"
#include "tests/fuzz/server.h"
#include "tests/fuzz/target.h"

bool try_input(tr_bytes input) {
    tr_text request = {0}, answer = {0};
    const char *newline = input.size ? memchr(input.data, '\n', input.size) : NULL;
    const bool is_raw = input.size > 0 && *input.data == '!';
    const size_t line = is_raw ? 1 : newline ? (size_t)(newline - input.data) : input.size;
    if (!is_raw) {
        tr_text_add(&request, input.data, line);
        tr_text_printf(&request, " HTTP/1.1\r\nContent-Length: %zu\r\n\r\n", input.size - line);
    }
    tr_text_add(&request, input.data + line, input.size - line);
    const int64_t before = server_successes();
    exchange_with_server(&tr_http_protocol, tr_text_bytes(&request), &answer);
    /* Whatever was asked, an answer that says that it is JSON is. */
    const char *body = strstr(tr_text_string(&answer), "\r\n\r\n{");
    if (body) {
        tr_json_reader reader = tr_json_reader_of(tr_bytes_of(body));
        assert_ok(tr_json_skip(&reader));
    }
    tr_text_free(&request);
    tr_text_free(&answer);
    return server_successes() > before;
}

/* Single quotes stand for double ones. */
static const char *const requests[] = {
    "GET /v1/models/m/versions/1",
    "GET /v1/models/m/metadata",
    "!GET /metrics HTTP/1.0\r\nConnection: keep-alive\r\n\r\nOPTIONS /v1/ HTTP/1.1\r\nOrigin: a\r\n\r\n",
    "!POST /v1/models/%6D:predict HTTP/1.1\r\nExpect: 100-continue\r\nContent-Encoding: identity\r\n"
    "Transfer-Encoding: chunked\r\n\r\nc\r\n{'inputs':1}\r\n0\r\n\r\n",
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
