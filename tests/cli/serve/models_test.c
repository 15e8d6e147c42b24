/* Which models and versions the real server serves, and its start and stop. */
#include "tests/cli/serve/serving.h"
#include "tests/support/children.h"

#include <sys/wait.h>

static void refuses_to_start_badly(void **state) {
    (void)state;
    scratch_text("blank", "\n");
    scratch_text("misspelt", "model_config_list { config { name: 'm' path: 'm' } }");
    static const char *const refusals[][2] = {
        {"m --listen 0.0.0.0:0", "beyond loopback"},
        {"m --listen 127.0.0.1:65536", "HOST:PORT"},
        {"m --listen 127.0.0.1:0 --token blank", "one word"},
        {"m m --listen 127.0.0.1:0", "two models have the name 'm'"},
        {"--listen 127.0.0.1:0", "needs MODEL"},
        {"m --listen 127.0.0.1:0 --grpc 0.0.0.0:0", "beyond loopback"},
        {"m --port=0 --rest_api_port=0", "none is left"},
        {"m --ssl_config_file=ssl", "does not encrypt"},
        {"m --enable_batching=perhaps", "true or false"},
        {"--listen 127.0.0.1:0 --model_config_file misspelt",
         "line 1, column 40: ModelConfig has no field 'path'"},
        {"--listen 127.0.0.1:0 --model_base_path gs://bucket/m", "no local path"},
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

static void reload(http_server server, int count) {
    kill(server.pid, SIGHUP);
    http_await(server, "/metrics",
               tr_arena_format(scratch_arena(), "reloads_total{model=\"m\"} %d\n", count));
}

static void reloading_drops_no_request(void **state) {
    (void)state;
    write_model("versions/9", '2');
    scratch_text("versions/20/saved_model.pb", "damaged");
    const http_server server = http_server_start(SERVE "versions --name m --file_system_poll_wait_seconds=0");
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
        assert_true(find_children(server.pid, &worker, 1) >= 2);
        kill(worker, SIGKILL);
        const http_answer meanwhile = http_ask(server, PREDICT, quoted(request));
        if (meanwhile.status != 503) assert_answer(meanwhile, 200, right);
        http_await(server, "/metrics",
                   tr_arena_format(scratch_arena(), "restarts_total{model=\"m\"} %d", round));
        while (find_children(server.pid, &worker, 1) > 2) http_await(server, MODEL, "AVAILABLE");
    }
    assert_predicts(server, request, right);
    http_server_stop(server);
}

static void assert_factor(http_server server, const char *model, char factor) {
    assert_answer(http_ask(server, TEXT("/v1/models/%s:predict", model), quoted(FACTOR)), 200,
                  TEXT("{'outputs':%c.0}", factor));
}

#define QUICKLY " --file_system_poll_wait_seconds 0.01 --model_config_file_poll_wait_seconds 0.01"

static void waits_for_versions_and_notices_them(void **state) {
    (void)state;
    const http_server server = http_server_start(SERVE "--model_name=x --model_name=m --model_base_path=late "
                                                       "--enable_profiler --grpc_max_threads 4" QUICKLY);
    assert_logged("--enable_profiler does not apply");
    assert_answer(http_ask(server, "/readyz", NULL), 503, "no model");
    assert_answer(http_ask(server, MODEL, NULL), 404, "cannot open 'late'");
    write_model("late/1", '2');
    http_await(server, "/readyz", "OK");

    /* A version that needs an op that we lack, until its file changes. */
    const tr_bytes model = contents_of(TEST_DATA "/serve/saved_model.pbtxt");
    strstr(model.data, "AddV2")[strlen("AddV")] = '9';
    replace_file("late/2/saved_model.pbtxt", model);
    http_await(server, MODEL "/versions/2", "AddV9");
    assert_answer(http_ask(server, MODEL, NULL), 200, "[{'version':'1','state':'AVAILABLE'");
    assert_factor(server, "m", '2');
    write_model("late/2", '3');
    http_await(server, MODEL "/versions/1", "END");
    assert_factor(server, "m", '3');
    http_server_stop(server);
}

static void serves_a_folder_of_models(void **state) {
    (void)state;
    write_model("all/a", '2');
    write_model("all/b/7", '3');
    scratch_text("all/broken/saved_model.pb", "damaged");
    const http_server server = http_server_start(SERVE "all m" QUICKLY);
    assert_factor(server, "a", '2');
    assert_factor(server, "b/versions/7", '3');
    assert_factor(server, "m", '2');
    assert_answer(http_ask(server, "/v1/models/broken:predict", "{}"), 404, "no version");
    assert_answer(http_ask(server, "/readyz", NULL), 200, "OK");
    write_model("all/c/1", '4');
    http_await(server, "/v1/models/c", "AVAILABLE");

    write_model("all/a", '5');
    unlink(scratch_path("all/b/7/saved_model.pbtxt"));
    kill(server.pid, SIGHUP);
    await_metric(server, "reloads_total{model='a'}", 1);
    assert_factor(server, "a", '5');
    assert_factor(server, "b", '3');
    http_server_stop(server);
}

static void write_config(const char *rest) {
    replace_file(
        "config",
        tr_bytes_of(TEXT("model_config_list { config { name: 'team/m' base_path: 'four' %s } }", rest)));
}

static void follows_the_config(void **state) {
    (void)state;
    for (int version = 1; version <= 4; version++)
        write_model(TEXT("four/%d", version), (char)('0' + version));
    write_config("model_platform: 'tensorflow' model_version_policy { latest { num_versions: 2 } } "
                 "version_labels { key: 'stable' value: 3 } } "
                 "config { name: 'each' base_path: 'four' model_version_policy { all {} }");
    const http_server server = http_server_start(SERVE "--model_config_file=config" QUICKLY);
    assert_factor(server, "team%2Fm", '4');
    assert_factor(server, "team%2Fm/labels/stable", '3');
    assert_answer(http_ask(server, "/v1/models/team%2Fm/versions/2", NULL), 404, "not served");
    assert_factor(server, "each/versions/1", '1');

    /* A config that is refused changes nothing. SIGHUP tells when it has been read. */
    const char *refused[] = {
        "{", "model_version_policy { specific { versions: 1 } } version_labels { key: 'stable' value: 1 }"};
    for (int i = 0; i < (int)TR_COUNT(refused); i++) {
        write_config(refused[i]);
        kill(server.pid, SIGHUP);
        await_metric(server, "reloads_total{model='team/m'}", i + 1);
        assert_factor(server, "team%2Fm/labels/stable", '3');
    }
    assert_logged("the label 'stable' would lead to version 1");

    write_config("model_version_policy { specific { versions: [1, 3] } }");
    http_await(server, "/v1/models/team%2Fm/versions/4", "END");
    http_await(server, "/v1/models/each", "no model");
    assert_factor(server, "team%2Fm", '3');
    assert_factor(server, "team%2Fm/versions/1", '1');
    http_server_stop(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_to_start_badly),
        cmocka_unit_test(reloading_drops_no_request),
        cmocka_unit_test(stopping_finishes_running_steps),
        cmocka_unit_test(dead_workers_are_replaced),
        cmocka_unit_test(waits_for_versions_and_notices_them),
        cmocka_unit_test(serves_a_folder_of_models),
        cmocka_unit_test(follows_the_config),
    };
    return cmocka_run_group_tests(tests, write_usual_model, NULL);
}
