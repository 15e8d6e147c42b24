/* Runs the real server on loopback. JSON here has ' for ". */
#include "base/limits.h"
#include "base/memory.h"
#include "tests/support/children.h"
#include "tests/support/http_server.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SERVE TROUPE_COMMAND " serve --listen 127.0.0.1:0 "
#define MODEL "/v1/models/m"
#define PREDICT MODEL ":predict"
#define FACTOR "{'signature_name':'factor','inputs':{}}"

static const char *quoted(const char *text) {
    char *copy = text ? tr_arena_strdup(scratch_arena(), text) : NULL;
    for (char *at = copy; at && (at = strchr(at, '\'')); at++) *at = '"';
    return copy;
}

static void assert_holds(const char *text, const char *words) {
    if (!strstr(text, words)) fail_msg("wanted %s in %s", words, text);
}

/* `says` is a whole body if it is an object, else part of one. */
static void assert_answer(http_answer answer, int status, const char *says) {
    if (answer.status != status)
        fail_msg("got %d %s; wanted %d %s", answer.status, answer.body, status, says);
    if (status != 200) assert_true(tr_starts_with(answer.body, "{\"error\":\""));
    if (*says == '{') assert_string_equal(answer.body, quoted(says));
    assert_holds(answer.body, status == 200 ? quoted(says) : says);
}

static void assert_predicts(http_server server, const char *request, const char *says) {
    assert_answer(http_ask(server, PREDICT, quoted(request)), 200, says);
}

static void write_model(const char *folder, char factor) {
    const tr_bytes model = contents_of(TEST_DATA "/serve/saved_model.pbtxt");
    strstr(model.data, "float_val: 2")[strlen("float_val: ")] = factor;
    scratch_file(tr_arena_format(scratch_arena(), "%s/saved_model.pbtxt", folder), model);
}

static int write_usual_model(void **state) {
    (void)state;
    write_model("m", '2');
    return 0;
}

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
    {PREDICT, "{'instances':[[1,2,3]]}", 400, "must have shape [?,2]"},
    {PREDICT, "{'inputs':{'x':[[1,2]],'factor':3}}", 400, "'factor' is not among the inputs"},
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
     "'serving_default':{'inputs':{'x':{'dtype':'DT_FLOAT','tensor_shape':{'dim':[{'size':'-1','name':''},"
     "{'size':'2','name':''}],'unknown_rank':false},'name':'x:0'}}"},
    {MODEL "/versions/2", NULL, 404, "version 1 is"},
    {MODEL "/versions/x", NULL, 400, "cannot answer"},
    {MODEL "/labels/stable", NULL, 400, "no labels"},
    {"/v1/models/more:predict", "{}", 404, "no model 'more'"},
    {"/v1/models/%22%0D%0A%FF", NULL, 404, "no model '\\\"\\r\\n?'"},
    {PREDICT, NULL, 400, "cannot answer GET"},
    {"/", NULL, 400, "GET /metrics"},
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
    assert_int_equal(contents_of(scratch_path("stderr")).size, 0);
}

static void metrics_count_and_escape(void **state) {
    (void)state;
    const http_server server = http_server_start(SERVE "m --name 'a\"\\\nb' --signature wait --timeout 1");
    const char *path = "/v1/models/a%22%5C%0Ab:predict";
    assert_answer(http_ask(server, path, quoted(FACTOR)), 200, "{'outputs':2.0}");
    assert_answer(http_ask(server, path, quoted("{'inputs':{}}")), 504, "");
    const http_answer metrics = http_ask(server, "/metrics", NULL);
    assert_holds(metrics.head, "text/plain; version=0.0.4");
    assert_answer(metrics, 200,
                  "\ntroupe_requests_total{model='a\\'\\\\\\nb',verb='predict',code='504'} 1\n");
    assert_answer(metrics, 200, "le='+Inf'} 1\n");
    http_server_stop(server);
}

static void a_token_guards_every_path(void **state) {
    (void)state;
    scratch_text("token", "\xEF\xBB\xBF sesame\r\n");
    http_server server = http_server_start(SERVE "m --token token");
    const char *wrong[] = {"", "Authorization: Bearer sesam\r\n", "Authorization: Basic sesame\r\n"};
    for (size_t i = 0; i < TR_COUNT(wrong); i++) {
        server.headers = wrong[i];
        assert_answer(http_ask(server, PREDICT, quoted(FACTOR)), 401, "token");
        assert_holds(http_ask(server, "/metrics", NULL).head, "WWW-Authenticate: Bearer");
    }
    server.headers = "authorization: bearer sesame\r\n";
    assert_predicts(server, FACTOR, "{'outputs':2.0}");
    http_server_stop(server);
}

static void refuses_to_start_badly(void **state) {
    (void)state;
    scratch_text("blank", "\n");
    static const char *const refusals[][2] = {
        {"m --listen 0.0.0.0:0", "beyond loopback"},
        {"m --listen 127.0.0.1:65536", "HOST:PORT"},
        {"m --listen 127.0.0.1:0 --token blank", "one word"},
        {"m --listen 127.0.0.1:0 --name a/b", "without a slash"},
        {"m --listen 127.0.0.1:0 --signature absent", "no signature"},
        {"absent --listen 127.0.0.1:0", "cannot open"},
    };
    for (size_t i = 0; i < TR_COUNT(refusals); i++) {
        const int outcome = system(tr_arena_format(scratch_arena(), "cd '%s' && %s serve %s 2>stderr",
                                                   scratch_path(""), TROUPE_COMMAND, refusals[i][0]));
        assert_int_equal(WEXITSTATUS(outcome), 2);
        assert_holds(contents_of(scratch_path("stderr")).data, refusals[i][1]);
    }
}

static void refuses_large_bodies(void **state) {
    (void)state;
    const http_server server = http_server_start(SERVE "m");
    const char *opening = "POST " PREDICT " HTTP/1.1\r\nHost: test\r\nConnection: close\r\n";
    int connection = http_connect(server);
    http_write(connection, tr_arena_format(scratch_arena(), "%sContent-Length: %d\r\n\r\n", opening,
                                           TR_MAX_REQUEST_BYTES + 1));
    assert_answer(http_receive(connection), 413, "larger than");

    enum {
        PIECE = 1 << 20
    };
    const char *piece = tr_arena_format(scratch_arena(), "%x\r\n%*s\r\n", PIECE, PIECE, "");
    connection = http_connect(server);
    http_write(connection, tr_arena_format(scratch_arena(), "%sTransfer-Encoding: chunked\r\n\r\n", opening));
    for (int sent = 0; sent <= TR_MAX_REQUEST_BYTES; sent += PIECE) http_write(connection, piece);
    http_write(connection, "0\r\n\r\n");
    assert_answer(http_receive(connection), 413, "larger than");
    assert_predicts(server, FACTOR, "{'outputs':2.0}");
    http_server_stop(server);
}

static void when_full_it_refuses_and_can_still_stop(void **state) {
    (void)state;
    const http_server server = http_server_start(SERVE "m --signature wait");
    int waiting[TR_MAX_SERVED_REQUESTS];
    for (size_t i = 0; i < TR_COUNT(waiting); i++) waiting[i] = http_send(server, PREDICT, "{\"inputs\":{}}");
    http_await(server, "/metrics",
               tr_arena_format(scratch_arena(), "in_progress{model=\"m\"} %d\n", TR_MAX_SERVED_REQUESTS));
    assert_answer(http_ask(server, PREDICT, quoted(FACTOR)), 503, "full");
    assert_answer(http_ask(server, MODEL, NULL), 200, "AVAILABLE");
    http_server_stop(server);
    for (size_t i = 0; i < TR_COUNT(waiting); i++) close(waiting[i]);
}

/* A step that reads a named pipe, and so is running until the test lets it end. */
typedef struct {
    int connection, pipe;
} held_step;

static held_step hold_step(http_server server) {
    const char *path = scratch_path("pipe");
    unlink(path);
    assert_int_equal(mkfifo(path, 0600), 0);
    const int connection = http_send(server, PREDICT, quoted("{'signature_name':'read','inputs':'pipe'}"));
    return (held_step){connection, open(path, O_WRONLY)};
}

static http_answer release_step(held_step step) {
    assert_int_equal(write(step.pipe, "late", 4), 4);
    close(step.pipe);
    return http_receive(step.connection);
}

static void reload(http_server server, int count) {
    kill(server.pid, SIGHUP);
    http_await(server, "/metrics",
               tr_arena_format(scratch_arena(), "reloads_total{model=\"m\"} %d\n", count));
}

static void reloading_drops_no_request(void **state) {
    (void)state;
    write_model("versions/9", '2');
    scratch_text("versions/20/saved_model.pb", "damaged");
    const http_server server = http_server_start(SERVE "versions --name m");
    assert_holds(contents_of(scratch_path("stderr")).data, "version 20 does not load");
    const held_step step = hold_step(server);

    write_model("versions/10", '3');
    reload(server, 1);
    assert_predicts(server, FACTOR, "{'outputs':3.0}");
    assert_answer(http_ask(server, MODEL "/versions/10", NULL), 200, "'version':'10'");
    assert_answer(http_ask(server, MODEL "/versions/9:predict", quoted(FACTOR)), 404, "not served");
    assert_answer(release_step(step), 200, "{'outputs':{'contents':'late','factor':2.0}}");

    unlink(scratch_path("versions/10/saved_model.pbtxt"));
    reload(server, 2);
    assert_predicts(server, FACTOR, "{'outputs':2.0}");
    unlink(scratch_path("versions/9/saved_model.pbtxt"));
    reload(server, 3);
    assert_predicts(server, FACTOR, "{'outputs':2.0}");
    http_server_stop(server);
}

static void stopping_finishes_running_steps(void **state) {
    (void)state;
    const http_server server = http_server_start(SERVE "m");
    const held_step step = hold_step(server);
    kill(server.pid, SIGTERM);
    for (int connection; (connection = http_connect(server)) >= 0;) close(connection);
    assert_answer(release_step(step), 200, "'late'");
    http_server_await_exit(server);
}

static void dead_workers_are_replaced(void **state) {
    (void)state;
    const http_server server = http_server_start(SERVE "m --processes 2");
    const char *request = "{'inputs':[[1,2]]}", *right = "{'outputs':[[2.0,4.0]]}";
    for (int round = 1; round <= 2; round++) {
        assert_predicts(server, request, right);
        pid_t worker = 0;
        assert_true(find_children(server.pid, &worker) >= 2);
        kill(worker, SIGKILL);
        const http_answer meanwhile = http_ask(server, PREDICT, quoted(request));
        if (meanwhile.status != 503) assert_answer(meanwhile, 200, right);
        http_await(server, "/metrics",
                   tr_arena_format(scratch_arena(), "restarts_total{model=\"m\"} %d", round));
        while (find_children(server.pid, &worker) > 2) http_await(server, MODEL, "AVAILABLE");
    }
    assert_predicts(server, request, right);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_each_form),
        cmocka_unit_test(metrics_count_and_escape),
        cmocka_unit_test(a_token_guards_every_path),
        cmocka_unit_test(refuses_to_start_badly),
        cmocka_unit_test(refuses_large_bodies),
        cmocka_unit_test(when_full_it_refuses_and_can_still_stop),
        cmocka_unit_test(reloading_drops_no_request),
        cmocka_unit_test(stopping_finishes_running_steps),
        cmocka_unit_test(dead_workers_are_replaced),
        cmocka_unit_test(serves_a_bare_graph),
    };
    return cmocka_run_group_tests(tests, write_usual_model, NULL);
}
