/* The REST API and HTTP, on the real server. */
#include "tests/cli/serve/serving.h"

#include <sys/socket.h>
#include <zlib.h>

static const struct {
    const char *path, *request;
    int status;
    const char *says;
} exchanges[] = {
    {PREDICT, "{'instances':[[1,2],[3,4.5]]}", 200, "{'predictions':[[2.0,4.0],[6.0,9.0]]}"},
    {PREDICT, "{'instances':[{'x':[1,2]}],'signature_name':''}", 200, "{'predictions':[[2.0,4.0]]}"},
    {PREDICT, "{'inputs':[[NaN,-Infinity]]}", 200, "{'outputs':[[NaN,-Infinity]]}"},
    {MODEL "/versions/1:predict", "{'inputs':{'x':[[1,2]]}}", 200, "{'outputs':[[2.0,4.0]]}"},
    {PREDICT, "{'signature_name':'pair','instances':[{'x':1,'y':10},{'y':20,'x':2}]}", 200,
     "{'predictions':[{'scaled':2.0,'sum':12.0},{'scaled':4.0,'sum':24.0}]}"},
    {PREDICT, "{'signature_name':'pair','inputs':{'x':1,'y':[10,20]}}", 200,
     "{'outputs':{'scaled':2.0,'sum':[12.0,22.0]}}"},
    {PREDICT, "{'signature_name':'pair','instances':[{'x':Infinity,'y':1}]}", 200, "'sum':Infinity}"},
    {PREDICT, "{'signature_name':'echo','instances':[{'b64':'/w=='},'NaN']}", 200,
     "{'predictions':[{'plain':{'b64':'/w=='},'raw_bytes':{'b64':'/w=='}},"
     "{'plain':'NaN','raw_bytes':{'b64':'TmFO'}}]}"},
    {PREDICT, "{'signature_name':'ids','instances':[9223372036854775807,-1]}", 200,
     "{'predictions':[9223372036854775807,-1]}"},
    {PREDICT, "", 400, "not JSON"},
    {PREDICT, "[1]", 400, "must be a JSON object"},
    {PREDICT, "{'inputs':1,'instances':[1]}", 400, "not both"},
    {PREDICT, "{'instances':[]}", 400, "not empty"},
    {PREDICT, "{'instances':[[1,2],[3]]}", 400, "ragged"},
    {PREDICT, "{'instances':[1,2,3]}", 200, "{'predictions':[2.0,4.0,6.0]}"},
    {PREDICT, "{'inputs':{'x':[[1,2]],'factor':[3,{}]},'other':null}", 200, "{'outputs':[[2.0,4.0]]}"},
    {PREDICT, "{'instances':[{'x':1,'factor':3}]}", 400, "'factor' is not among the inputs"},
    {PREDICT, "{'instances':[{'x':1,'x':3}]}", 400, "twice"},
    {PREDICT, "{'instances':[{'x':1},{'x':[3,4]}]}", 400, "instance 1: input 'x': its lists are ragged"},
    {PREDICT, "{'instances':[[1,2],[3,null]]}", 400, "at [1,1]: expected a number"},
    {PREDICT, "{'instances':[1] 2}", 400, "not JSON"},
    {PREDICT, "{'instances':[01]}", 400, "not JSON"},
    {PREDICT, "{'instances':[1]}{}", 400, "line 1, column 18"},
    {PREDICT, "{'inputs':[{'b64':'YQ'},{'b64':'_w'},'\\ud83d\\ude00]\\'\\\\'],'signature_name':'echo'}", 200,
     "'plain':['a',{'b64':'/w=='},'\xF0\x9F\x98\x80]\\'\\\\']"},
    {PREDICT, "{'signature_name':'echo','inputs':'\\ud83d'}", 400, "a valid escape"},
    {PREDICT, "{'signature_name':'echo','inputs':{'b64':'Y'}}", 400, "base64"},
    {PREDICT, "{'signature_name':'offset','instances':[1,2]}", 200, "{'predictions':[102.0,104.0]}"},
    {PREDICT, "{'signature_name':'offset','inputs':{'x':1,'y':3}}", 200, "{'outputs':5.0}"},
    {"/V1/Models/m:PREDICT?x=1", FACTOR, 200, "{'outputs':2.0}"},
    {PREDICT, "{'signature_name':'absent','inputs':1}", 400, "no signature 'absent'"},
    {PREDICT, "{'signature_name':3,'inputs':1}", 400, "must be a string"},
    {PREDICT, "{'signature_name':'pair','inputs':{'x':1}}", 400, "'y' is missing"},
    {PREDICT, "{'signature_name':'pair','instances':[1]}", 400, "names the inputs"},
    {PREDICT, "{'signature_name':'pair','instances':[{'x':1,'y':1},{'x':1}]}", 400, "instance 1"},
    {PREDICT, "{'signature_name':'pair','inputs':{'x':[1,2],'y':[1,2,3]}}", 400, "sum"},
    {PREDICT, "{'signature_name':'factor','instances':[{}]}", 400, "agree in their first size"},
    {PREDICT, "{'signature_name':'echo','inputs':NaN}", 400, "expected a string"},
    {PREDICT, "{'signature_name':'ids','inputs':1.5}", 400, "input 'id'"},

    {MODEL ":classify", "{'signature_name':'classes','examples':[{'size':0.5,'label':'NaN'},{'size':[NaN]}]}",
     200, "{'results':[[['NaN',0.5]],[['?',NaN]]]}"},
    {MODEL ":classify",
     "{'signature_name':'classes','context':{'label':{'b64':'YQ=='}},'examples':[{'size':1.0},{'size':2.0}]}",
     200, "{'results':[[['a',1.0]],[['a',2.0]]]}"},
    {MODEL ":classify", "{'signature_name':'scores','examples':[{'size':1.0,'other':[1,2]}]}", 200,
     "{'results':[[['',1.0]]]}"},
    {MODEL ":regress", "{'signature_name':'sizes','examples':[{'size':1.5},{'size':-2.0,'label':'b'}]}", 200,
     "{'results':[1.5,-2.0]}"},
    {MODEL ":regress", "{'signature_name':'sizes','examples':[{'size':1}]}", 400, "size"},
    {MODEL ":regress", "{'signature_name':'sizes','examples':[{'size':[[1.0]]}]}", 400,
     "example 0: feature 'size'"},
    {MODEL ":regress", "{'signature_name':'sizes','examples':[]}", 400, "not empty"},
    {MODEL ":regress", "{'signature_name':'scores','examples':[{'size':1.0}]}", 400, "must give 'outputs'"},
    {MODEL ":classify", "{'signature_name':'sizes','examples':[{'size':1.0}]}", 400, "must give 'classes'"},
    {MODEL ":classify", "{'examples':[{}]}", 400, "no string input"},

    {MODEL, NULL, 200,
     "{'model_version_status':[{'version':'1','state':'AVAILABLE','status':{'error_code':'OK','error_message'"
     ":''}}]}"},
    {MODEL "/metadata", NULL, 200,
     "'model_spec':{'name':'m','signature_name':'','version':'1'},'metadata':{'signature_def':{'signature_"
     "def':{"},
    {MODEL "/versions/1/metadata", NULL, 200,
     "'serving_default':{'inputs':{'x':{'name':'x:0','dtype':'DT_FLOAT','tensor_shape':{'dim':[{'size':'-1','"
     "name':''},"
     "{'size':'2','name':''}],'unknown_rank':false}}}"},
    {MODEL "/versions/2", NULL, 404, "version 1 is"},
    {MODEL "/versions/x", NULL, 400, "cannot answer"},
    {MODEL "/labels/stable", NULL, 400, "no label 'stable'"},
    {MODEL "/versions/18446744073709551615:regress", "{}", 400, "cannot answer"},
    {"/v1/models", NULL, 400, "cannot answer"},
    {"/healthz", NULL, 200, "OK"},
    {"/readyz", NULL, 200, "OK"},
    {"/v1/models/more:predict", "{}", 404, "no model 'more'"},
    {"/v1/models/%22%0D%0A%FF", NULL, 404, "no model '\\\"\\r\\n?'"},
    {PREDICT, NULL, 400, "cannot answer GET"},
    {"/", NULL, 404, "GET /metrics"},
};

static void answers_each_form(void **state) {
    (void)state;
    const http_server server = http_server_start(SERVE "m/");
    for (size_t i = 0; i < TR_COUNT(exchanges); i++) {
        const http_answer answer = http_ask(server, exchanges[i].path, quoted(exchanges[i].request));
        assert_answer(answer, exchanges[i].status, exchanges[i].says);
        assert_holds(answer.head, "Content-Type: application/json");
    }
    http_server_stop(server);
    assert_logged("'m' version 1 is served");
}

static void metrics_count_and_escape(void **state) {
    (void)state;
    const http_server server =
        http_server_start(SERVE "m --name 'a\"\\\nb' --signature wait --rest_api_timeout_in_ms=500");
    const char *path = "/v1/models/a%22%5C%0Ab:predict";
    assert_answer(http_ask(server, path, quoted(FACTOR)), 200, "{'outputs':2.0}");
    assert_answer(http_ask(server, path, quoted("{'inputs':{}}")), 504, "");
    const http_answer metrics = http_ask(server, "/metrics", NULL);
    assert_holds(metrics.head, "text/plain; version=0.0.4");
    assert_answer(metrics, 200,
                  "\ntroupe_requests_total{model='a\\'\\\\\\nb',verb='predict',code='504'} 1\n");
    assert_answer(metrics, 200, "le='+Inf'} 1\n");
    assert_answer(http_ask(server, "/monitoring/prometheus/metrics", NULL), 200,
                  "status='DEADLINE_EXCEEDED'} 1\n");
    http_server_stop(server);
}

static void a_token_guards_all_but_the_probes(void **state) {
    (void)state;
    scratch_text("token", "\xEF\xBB\xBF sesame\r\n");
    http_server server = http_server_start(SERVE "m --token token");
    const char *wrong[] = {"", "Authorization: Bearer sesam\r\n", "Authorization: Basic sesame\r\n"};
    for (size_t i = 0; i < TR_COUNT(wrong); i++) {
        server.headers = wrong[i];
        assert_answer(http_ask(server, PREDICT, quoted(FACTOR)), 401, "token");
        assert_holds(http_ask(server, "/metrics", NULL).head, "WWW-Authenticate: Bearer");
        assert_answer(http_ask(server, "/readyz", NULL), 200, "OK");
    }
    server.headers = "authorization: bearer sesame\r\n";
    assert_predicts(server, FACTOR, "{'outputs':2.0}");
    http_server_stop(server);
}

static void serves_a_bare_graph(void **state) {
    (void)state;
    scratch_text("m.pbtxt",
                 "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_BOOL } } }"
                 "node { name: 'y' op: 'LogicalNot' input: 'x' }");
    const http_server server = http_server_start(SERVE "m.pbtxt");
    assert_predicts(server, "{'instances':[true,false]}", "{'predictions':[false,true]}");
    http_server_stop(server);
}

#define OPENING "POST " PREDICT " HTTP/1.1\r\nHost: test\r\n"

static http_answer ask_raw(http_server server, const char *head, tr_bytes body) {
    const int connection = http_connect(server);
    http_write(connection, TEXT("%sConnection: close\r\nContent-Length: %zu\r\n\r\n", head, body.size));
    assert_int_equal(send(connection, body.data, body.size, MSG_NOSIGNAL), body.size);
    return http_receive(connection);
}

static tr_bytes deflated(const char *text) {
    uLongf size = compressBound(strlen(text));
    Bytef *bytes = tr_arena_alloc(scratch_arena(), size);
    assert_int_equal(compress(bytes, &size, (const Bytef *)text, strlen(text)), Z_OK);
    return (tr_bytes){(char *)bytes, size};
}

static void speaks_http(void **state) {
    (void)state;
    const http_server server = http_server_start(SERVE "m --rest_api_enable_cors_support --access-log log");
    /* Three at once: one with a length, one in chunks, and a last. */
    int connection = http_connect(server);
    http_write(connection,
               quoted(OPENING
                      "Content-Length: 12\r\nUpgrade: h2c\r\nConnection: Upgrade\r\n\r\n{'inputs':1}" OPENING
                      "Transfer-Encoding: chunked\r\n\r\n5\r\n{'inp\r\n7\r\nuts':2}\r\n0\r\n\r\n"
                      "HEAD /healthz HTTP/1.1\r\n\r\nGET /absent HTTP/1.0\r\n\r\n"));
    const char *rest = http_receive(connection).body;
    const char *in_order[] = {"{'outputs':2.0}\n", "{'outputs':4.0}\n", "\r\n\r\nHTTP/1.1 404"};
    for (size_t i = 0; i < TR_COUNT(in_order); i++) assert_non_null(rest = strstr(rest, quoted(in_order[i])));

    connection = http_connect(server);
    http_write(connection, OPENING "Expect: 100-continue\r\nConnection: close\r\nContent-Length: 12\r\n\r\n");
    char leave[sizeof "HTTP/1.1 100 Continue\r\n\r\n"] = "";
    assert_int_equal(recv(connection, leave, sizeof leave - 1, MSG_WAITALL), sizeof leave - 1);
    http_write(connection, quoted("{'inputs':3}"));
    assert_answer(http_receive(connection), 200, "{'outputs':6.0}");

    const tr_bytes packed = deflated(quoted(FACTOR));
    assert_answer(ask_raw(server, OPENING "Content-Encoding: gzip\r\n", packed), 200, "{'outputs':2.0}");
    assert_answer(ask_raw(server, OPENING "Content-Encoding: gzip\r\n", (tr_bytes){packed.data, 9}), 400,
                  "cut short");
    assert_answer(ask_raw(server, OPENING "Content-Encoding: br\r\n", packed), 400, "Content-Encoding");
    assert_answer(ask_raw(server, "?\r\n", BYTES("")), 400, "not HTTP");
    const http_answer preflight =
        ask_raw(server, "OPTIONS " PREDICT " HTTP/1.1\r\nOrigin: http://a\r\n", BYTES(""));
    assert_int_equal(preflight.status, 200);
    assert_holds(preflight.head, "Access-Control-Allow-Origin: *");
    http_server_stop(server);
    assert_holds(contents_of(scratch_path("log")).data, "Z 127.0.0.1 POST " PREDICT " 200 16 ");
}

/* {"instances":[1,1,...]} */
static const char *ones(int count) {
    tr_text text = {0};
    for (int i = 0; i < count; i++) tr_text_add(&text, ",1", 2);
    const char *request = TEXT("{\"instances\":[%s]}", text.data + 1);
    tr_text_free(&text);
    return request;
}

static void bounds_bodies_and_memory(void **state) {
    (void)state;
    const http_server server = http_server_start(SERVE "m --max-body 1 --request-memory 8");
    const char *large = TEXT("%*s", 8 << 20, ""); /* more than the sockets hold */
    assert_answer(http_ask(server, PREDICT, large), 413, "larger than");
    assert_answer(ask_raw(server, OPENING "Content-Encoding: gzip\r\n", deflated(large)), 413, "larger than");
    int connection = http_connect(server);
    http_write(connection,
               TEXT(OPENING "Transfer-Encoding: chunked\r\n\r\n800000\r\n%s\r\n0\r\n\r\n", large));
    assert_answer(http_receive(connection), 413, "larger than");
    assert_answer(http_ask(server, PREDICT, ones(500000)), 429, "--request-memory");
    assert_int_equal(strlen(http_ask(server, PREDICT, ones(100000)).body),
                     strlen("{'predictions':[]}") + 399999);

    /* Bodies that never end fill the budget, and give it back when their clients go. */
    int stalled[8];
    for (int i = 0; i < (int)TR_COUNT(stalled); i++) {
        stalled[i] = http_connect(server);
        http_write(stalled[i], TEXT(OPENING "Content-Length: 1000001\r\n\r\n%.1000000s", large));
        await_metric(server, "request_memory_bytes", (i + 1) * 1004096);
    }
    assert_answer(http_ask(server, PREDICT, ones(300000)), 503, "full");
    assert_answer(http_ask(server, "/readyz", NULL), 200, "OK");
    for (size_t i = 0; i < TR_COUNT(stalled); i++) close(stalled[i]);
    await_metric(server, "request_memory_bytes", 0);
    http_server_stop(server);
}

static void when_full_it_refuses_until_clients_hang_up(void **state) {
    (void)state;
    const char *lines[] = {SERVE "m --signature wait --max-requests 200",
                           SERVE "m --signature wait --max-requests 200 --enable_batching"};
    for (size_t line = 0; line < TR_COUNT(lines); line++) {
        const http_server server = http_server_start(lines[line]);
        int waiting[200];
        for (size_t i = 0; i < TR_COUNT(waiting); i++)
            waiting[i] = http_send(server, PREDICT, "{\"inputs\":{}}");
        await_metric(server, "requests_in_progress{model='m'}", TR_COUNT(waiting));
        assert_answer(http_ask(server, PREDICT, quoted(FACTOR)), 503, "full");
        assert_answer(http_ask(server, MODEL, NULL), 200, "AVAILABLE");
        for (size_t i = 0; i < TR_COUNT(waiting); i++) close(waiting[i]);
        await_metric(server, "requests_in_progress{model='m'}", 0);
        assert_predicts(server, FACTOR, "{'outputs':2.0}");
        http_server_stop(server);
    }
}

static void batches_are_counted(void **state) {
    (void)state;
    scratch_text(
        "batching",
        "max_batch_size { value: 8 } batch_timeout_micros { value: 100000000 } allowed_batch_sizes: [4, 8]");
    const http_server server =
        http_server_start(SERVE "m --enable_batching=true --batching_parameters_file batching");
    assert_predicts(server, "{'instances':[1,2,3]}", "{'predictions':[2.0,4.0,6.0]}");
    await_metric(server, "batch_size_bucket{model='m',le='4'}", 1);
    await_metric(server, "queue_duration_seconds_count{model='m'}", 1);
    http_server_stop(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_each_form),
        cmocka_unit_test(metrics_count_and_escape),
        cmocka_unit_test(a_token_guards_all_but_the_probes),
        cmocka_unit_test(serves_a_bare_graph),
        cmocka_unit_test(speaks_http),
        cmocka_unit_test(bounds_bodies_and_memory),
        cmocka_unit_test(when_full_it_refuses_until_clients_hang_up),
        cmocka_unit_test(batches_are_counted),
    };
    return cmocka_run_group_tests(tests, write_usual_model, NULL);
}
