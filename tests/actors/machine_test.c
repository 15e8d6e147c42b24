/* Failures of the machine. This program stands in for the C library where it must fail or die on cue. */
#include "base/memory.h"
#include "mailbox/machine.h"
#include "proto/checkpoint.h"
#include "tests/support/scratch.h"
#include "tests/support/text_model.h"
#include "troupe_functions.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static bool threads_fail;
static int changes_to_live = -1; /* of names in the file system */

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*start_routine)(void *), void *arg) {
    /* A sanitizer must hear of every thread. */
    __typeof__(&pthread_create) next = dlsym(RTLD_DEFAULT, "__interceptor_pthread_create");
    if (!next) next = dlsym(RTLD_NEXT, "pthread_create");
    return threads_fail ? EAGAIN : next(thread, attr, start_routine, arg);
}

static void count_change(void) {
    if (changes_to_live >= 0 && changes_to_live-- == 0) raise(SIGKILL);
}

int rename(const char *old, const char *new) {
    count_change();
    return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

int unlink(const char *name) {
    count_change();
    return unlinkat(AT_FDCWD, name, 0);
}

/* As fork, but a child that fails an assertion, or hangs, dies. */
static pid_t start_child(void) {
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child) return child;
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    alarm(60);
    return 0;
}

static int outcome_of(pid_t child) {
    int outcome = 0;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    return outcome;
}

/* ---- Saving ---- */

static void save_version(const char *prefix, int version, bool in_parts) {
    tr_tensor *value = tr_scalar_int(TR_INT32, version);
    const tr_saved_tensor tensors[] = {{BYTES("a"), .value = value}, {BYTES("b"), .value = value}};
    const char *parts[] = {scratch_path("parts/a"), scratch_path("parts/b")};
    for (int i = 0; in_parts && i < 2; i++) assert_ok(tr_checkpoint_write(parts[i], &tensors[i], 1));
    assert_ok(in_parts ? tr_checkpoint_merge(parts, 2, false, prefix)
                       : tr_checkpoint_write(prefix, tensors, 2));
    tr_tensor_release(value);
}

static int64_t saved_version(const char *prefix) {
    tr_checkpoint *checkpoint = NULL;
    tr_tensor *values[2];
    assert_ok(tr_checkpoint_open(prefix, &checkpoint));
    assert_ok(tr_checkpoint_read(checkpoint, BYTES("a"), BYTES(""), TR_INT32, &values[0]));
    assert_ok(tr_checkpoint_read(checkpoint, BYTES("b"), BYTES(""), TR_INT32, &values[1]));
    const int64_t version = tr_int_at(values[0], 0);
    assert_int_equal(tr_int_at(values[1], 0), version);
    tr_tensors_release(values, 2);
    tr_checkpoint_close(checkpoint);
    return version;
}

/* Each save dies a little later than the last, and starts from what that left. */
static void a_killed_save_leaves_the_old_checkpoint_or_the_new(void **state) {
    (void)state;
    for (int in_parts = 0; in_parts < 2; in_parts++) {
        const char *prefix = scratch_path(in_parts ? "merged" : "whole");
        save_version(prefix, 0, in_parts);
        int version = 0, outcome = SIGKILL;
        for (int64_t old = 0; outcome == SIGKILL; old = saved_version(prefix)) {
            version++;
            const pid_t child = start_child();
            if (!child) {
                changes_to_live = version / 2;
                save_version(prefix, version, in_parts);
                _exit(0);
            }
            outcome = outcome_of(child);
            assert_true(saved_version(prefix) == version || (outcome && saved_version(prefix) == old));
        }
        assert_int_equal(outcome, 0);
        assert_true(version > 4);
        assert_false(tr_path_exists(tr_arena_format(scratch_arena(), "%s.previous.index", prefix)));
    }
}

/* ---- Sessions ---- */

static text_session open_model(void) {
    return open_text_graph("x = Placeholder() dtype=float\n y = Neg(x)\n far = Square(y) @/cpu:1\n"
                           "name = string[] '" TEST_DATA "/absent'\n contents = ReadFile(name)",
                           THREE_DEVICES);
}

static void run_on_one_device(text_session opened) {
    expect_run(opened, "x = float[] 3", "y", "float[] -3");
    expect_failure(opened, "", "contents", TF_NOT_FOUND, "absent");
}

static void run_on_two_devices(text_session opened) {
    expect_run(opened, "x = float[] 3", "far", "float[] 9");
}

static void expect_refusals(text_session opened, const char *words) {
    const text_session timed = open_text_graph("y = float[] 1", "operation_timeout_in_ms: 60000");
    expect_failure(opened, "x = float[] 3", "far", TF_RESOURCE_EXHAUSTED, words);
    expect_failure(timed, "", "y", TF_RESOURCE_EXHAUSTED, words);
    close_text_graph(timed);
}

static void with_no_threads_what_needs_one_is_refused(void **state) {
    (void)state;
    threads_fail = true;
    const text_session opened = open_model();
    run_on_one_device(opened);
    expect_refusals(opened, "no thread");
    threads_fail = false;
    run_on_two_devices(opened);
    close_text_graph(opened);
}

static void with_no_descriptors_what_needs_one_is_refused(void **state) {
    (void)state;
    const text_session opened = open_model();
    struct rlimit former;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &former), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, former.rlim_max}), 0);
    expect_run(opened, "x = float[] 3", "y", "float[] -3");
    expect_refusals(opened, "no file descriptor");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &former), 0);
    run_on_two_devices(opened);
    close_text_graph(opened);
}

/* The sanitizers' own runtimes cannot start threads after a process with threads has forked. */
static void use_new_session(void) {
#if !defined(TR_SANITIZE_THREAD) && !defined(TR_SANITIZE_ADDRESS)
    const text_session fresh = open_model();
    run_on_one_device(fresh);
    run_on_two_devices(fresh);
    close_text_graph(fresh);
#endif
}

static void a_child_keeps_a_session_unless_it_had_sockets(void **state) {
    (void)state;
#ifdef TEST_EMULATED
    print_message("NOT RUN: QEMU aborts when the child of a process with threads starts one\n");
    skip();
#endif
    const text_session opened = open_model();
    expect_run(opened, "x = float[] 3", "y", "float[] -3");
    for (int has_sockets = 0; has_sockets < 2; has_sockets++) {
        if (has_sockets) run_on_two_devices(opened);
        const pid_t child = start_child();
        if (!child) {
            if (has_sockets) expect_failure(opened, "x = float[] 3", "y", TF_FAILED_PRECONDITION, "fork");
            if (!has_sockets) expect_run(opened, "x = float[] 4", "y", "float[] -4");
            close_text_graph(opened);
            use_new_session();
            _exit(0);
        }
        assert_int_equal(outcome_of(child), 0);
    }
    run_on_one_device(opened);
    close_text_graph(opened);
}

static void a_child_is_refused_by_a_lost_model_and_runtime(void **state) {
    (void)state;
    TF_Status *status = TF_NewStatus();
    const text_session opened = open_model();
    troupe_model *model = open_text_model("x = Placeholder() dtype=float\n", options_of_text(""));
    troupe_runtime *runtime = troupe_runtime_new(opened.graph, NULL, 1, status);
    assert_status(status, TF_OK, "");
    run_on_two_devices(opened);
    const pid_t child = start_child();
    if (!child) {
        troupe_stateful_placements(model, NULL, NULL, status);
        assert_status(status, TF_FAILED_PRECONDITION, "fork");
        troupe_instantiate(runtime, "f", NULL, NULL, status);
        assert_status(status, TF_FAILED_PRECONDITION, "fork");
        troupe_release(runtime, 1, status);
        assert_status(status, TF_FAILED_PRECONDITION, "fork");
        troupe_runtime_delete(runtime);
        _exit(0);
    }
    assert_int_equal(outcome_of(child), 0);
    troupe_runtime_delete(runtime);
    troupe_close(model);
    close_text_graph(opened);
    TF_DeleteStatus(status);
}

static void a_child_is_refused_by_a_lost_server_and_debugger(void **state) {
    (void)state;
    TF_Status *status = TF_NewStatus();
    TF_Buffer *definition = message_of_text(
        &tensorflow__server_def__descriptor,
        "cluster { job { name: 'worker' tasks { key: 0 value: '127.0.0.1:0' } } } job_name: 'worker'");
    TF_Server *server = TF_NewServer(definition->data, definition->length, status);
    TF_ServerStart(server, status);
    assert_status(status, TF_OK, "");
    troupe_model *model = open_text_model("x = Placeholder() dtype=float\n y = Neg(x)", options_of_text(""));
    const pid_t child = start_child();
    if (!child) {
        run_with_options(
            model, 1, "debug_options { debug_tensor_watch_opts { node_name: 'y' debug_urls: 'trace://' } }",
            NULL, status);
        assert_status(status, TF_FAILED_PRECONDITION, "fork");
        void (*const requests[])(TF_Server *, TF_Status *) = {TF_ServerStart, TF_ServerStop, TF_ServerJoin};
        for (size_t i = 0; i < TR_COUNT(requests); i++) {
            requests[i](server, status);
            assert_status(status, TF_FAILED_PRECONDITION, "fork");
        }
        TF_DeleteServer(server);
        _exit(0);
    }
    assert_int_equal(outcome_of(child), 0);
    TF_ServerStop(server, status);
    assert_status(status, TF_OK, "");
    troupe_close(model);
    TF_DeleteServer(server);
    TF_DeleteBuffer(definition);
    TF_DeleteStatus(status);
}

static void *use_and_unload(void *library) {
    __typeof__(&TF_AllocateTensor) allocate = dlsym(library, "TF_AllocateTensor");
    __typeof__(&TF_DeleteTensor) delete = dlsym(library, "TF_DeleteTensor");
    delete (allocate(TF_FLOAT, NULL, 0, sizeof(float)));
    return dlclose(library) ? library : NULL;
}

static void a_thread_may_end_after_dlclose(void **state) {
    (void)state;
    void *library = dlopen(TROUPE_LIBRARY, RTLD_NOW | RTLD_LOCAL), *failed = NULL;
    assert_non_null(library);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, use_and_unload, library), 0);
    assert_int_equal(pthread_join(thread, &failed), 0);
    assert_null(failed);
    assert_non_null(dlopen(TROUPE_LIBRARY, RTLD_NOW | RTLD_NOLOAD));
}

static void the_least_quota_of_the_control_groups_counts(void **state) {
    (void)state;
    const char *root = scratch_path("root");
    assert_int_equal(tr_cpu_quota(root), INT_MAX);
    scratch_text("root/proc/self/cgroup", "1:name=systemd:/\n0::/pod/box\n");
    scratch_text("root/sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
    scratch_text("root/sys/fs/cgroup/cpu.max", "800000 100000\n");
    assert_int_equal(tr_cpu_quota(root), 8);
    scratch_text("root/sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
    assert_int_equal(tr_cpu_quota(root), 3);
    scratch_text("root/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    scratch_text("root/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(tr_cpu_quota(root), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_killed_save_leaves_the_old_checkpoint_or_the_new),
        cmocka_unit_test(with_no_threads_what_needs_one_is_refused),
        cmocka_unit_test(with_no_descriptors_what_needs_one_is_refused),
        cmocka_unit_test(a_child_keeps_a_session_unless_it_had_sockets),
        cmocka_unit_test(a_child_is_refused_by_a_lost_model_and_runtime),
        cmocka_unit_test(a_child_is_refused_by_a_lost_server_and_debugger),
        cmocka_unit_test(a_thread_may_end_after_dlclose),
        cmocka_unit_test(the_least_quota_of_the_control_groups_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
