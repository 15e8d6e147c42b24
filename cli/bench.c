/* troupe bench: how long a model takes to load and run, its memory, and where its time goes. */
#include "base/thread.h"
#include "cli/model/step.h"
#include "cli/profile/profile.h"
#include "cli/values/json.h"
#include "proto/file.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>

enum {
    USUAL_SECONDS = 3,
    /* Times are counted in buckets about 1% wide, as a list of them all would show in the peak memory. */
    BUCKETS_PER_DOUBLING = 64,
    BUCKET_COUNT = 48 * BUCKETS_PER_DOUBLING,
};

static double now_ns(void) {
    return (double)tr_monotonic_ns();
}

static double deadline_after(double start_ns, const tr_options *options) {
    return start_ns + 1e9 * (options->seconds < 0 ? USUAL_SECONDS : options->seconds);
}

/* One thread's share. It runs at least one step. */
typedef struct {
    pthread_t thread;
    const tr_command_step *step;
    double deadline_ns;
    int64_t counts[BUCKET_COUNT];
    tr_status *failure;
} caller;

static void *call_until_deadline(void *context) {
    caller *self = context;
    double end;
    do {
        const double start = now_ns();
        self->failure = tr_command_step_run(self->step, NULL);
        end = now_ns();
        self->counts[tr_min((int64_t)(log2(end - start + 1) * BUCKETS_PER_DOUBLING), BUCKET_COUNT - 1)]++;
    } while (!self->failure && end < self->deadline_ns);
    return NULL;
}

/* The first caller is this thread, and gets everyone's counts. */
static tr_status *run_callers(caller *callers, int count) {
    int started = 1, refusal = 0;
    while (started < count && !(refusal = pthread_create(&callers[started].thread, NULL, call_until_deadline,
                                                         &callers[started])))
        started++;
    if (!refusal) call_until_deadline(&callers[0]);
    tr_status *err = refusal ? tr_errno_error(refusal, "cannot start %d threads", count) : callers[0].failure;
    for (int i = 1; i < started; i++) {
        pthread_join(callers[i].thread, NULL);
        err = tr_status_first(err, callers[i].failure);
        for (int bucket = 0; bucket < BUCKET_COUNT; bucket++)
            callers[0].counts[bucket] += callers[i].counts[bucket];
    }
    return err;
}

typedef struct {
    double load_ms, first_ms, p50_ms, p99_ms, steps_per_s;
    int64_t steps, peak_rss_bytes;
} figures;

static double percentile_ms(const int64_t *counts, int64_t total, double share) {
    int bucket = 0;
    for (int64_t seen = counts[0]; (double)seen < share * (double)total;) seen += counts[++bucket];
    return exp2((bucket + 0.5) / BUCKETS_PER_DOUBLING) / 1e6;
}

static tr_status *time_steps(const tr_command_step *step, figures *out) {
    const tr_options *options = step->options;
    const int count = (int)tr_max(options->concurrency, 1);
    caller *callers = tr_arena_array(step->arena, (size_t)count, sizeof *callers);
    const double start = now_ns();
    for (int i = 0; i < count; i++) {
        callers[i].step = step;
        callers[i].deadline_ns = deadline_after(start, options);
    }
    TR_TRY(run_callers(callers, count));
    const double seconds = (now_ns() - start) / 1e9;
    for (int bucket = 0; bucket < BUCKET_COUNT; bucket++) out->steps += callers[0].counts[bucket];
    out->steps_per_s = (double)out->steps / seconds;
    out->p50_ms = percentile_ms(callers[0].counts, out->steps, 0.5);
    out->p99_ms = percentile_ms(callers[0].counts, out->steps, 0.99);
    return NULL;
}

/* Not getrusage, whose peak starts from that of the program that started us. */
static tr_status *read_peak_memory(tr_arena *arena, int64_t *bytes) {
    tr_bytes status;
    TR_TRY(tr_read_file_into("/proc/self/status", TR_MAX_PROTO_BYTES, arena, &status));
    const char *line = strstr(status.data, "VmHWM:");
    if (!line) return tr_error(TR_UNIMPLEMENTED, "this system does not tell a process's peak memory");
    *bytes = 1024 * strtoll(line + strlen("VmHWM:"), NULL, 10);
    return NULL;
}

/* Observed steps are slower and take more memory, so they come after those that are timed. */
static tr_status *profile_steps(const tr_command_step *step, tr_profile *out) {
    const double deadline_ns = deadline_after(now_ns(), step->options);
    do {
        tr_observation *seen = NULL;
        TR_TRY(tr_command_step_observe(step, &seen));
        tr_profile_add(out, seen);
        tr_observation_free(seen);
    } while (now_ns() < deadline_ns);
    return NULL;
}

static void print_figures(const figures *got, tr_profile *profile, bool as_json) {
    if (as_json) {
        tr_json_print(json_pack("{s:f,s:f,s:f,s:f,s:f,s:I,s:I,s:o*}", "load_ms", got->load_ms, "first_ms",
                                got->first_ms, "p50_ms", got->p50_ms, "p99_ms", got->p99_ms, "steps_per_s",
                                got->steps_per_s, "peak_rss_bytes", (json_int_t)got->peak_rss_bytes, "steps",
                                (json_int_t)got->steps, "profile",
                                profile->steps ? tr_profile_json(profile) : NULL));
        return;
    }
    printf("load         %.2f ms\n", got->load_ms);
    printf("first step   %.2f ms\n", got->first_ms);
    printf("later steps  %.4f ms median, %.4f ms at the 99th percentile\n", got->p50_ms, got->p99_ms);
    printf("throughput   %.1f steps a second, over %" PRId64 " steps\n", got->steps_per_s, got->steps);
    printf("peak memory  %.1f MB\n", (double)got->peak_rss_bytes / 1e6);
    if (profile->steps) tr_profile_print(profile);
}

static tr_status *bench(tr_invocation *invocation) {
    figures got = {0};
    tr_command_step *step;
    double start = now_ns();
    TR_TRY(tr_command_step_load(invocation, &step));
    got.load_ms = (now_ns() - start) / 1e6;
    TR_TRY(tr_command_step_prepare(step, true));

    invocation->is_working = true;
    TR_TRY(tr_command_step_initialise(step));
    start = now_ns();
    TR_TRY(tr_command_step_run(step, NULL));
    got.first_ms = (now_ns() - start) / 1e6;
    TR_TRY(time_steps(step, &got));
    TR_TRY(read_peak_memory(&invocation->arena, &got.peak_rss_bytes));
    tr_profile profile = {0};
    tr_status *err = invocation->options.profile ? profile_steps(step, &profile) : NULL;
    if (!err) print_figures(&got, &profile, invocation->options.json);
    tr_profile_free(&profile);
    return err;
}

const tr_command tr_bench_command = {
    .name = "bench",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Measures a model's speed and memory, making up the feeds that are missing.",
    .example = "troupe bench my_model --seconds 10 --concurrency 4",
    .flag_groups = TR_FLAGS_MODEL | TR_FLAGS_SPLIT | TR_FLAGS_CLUSTER | TR_FLAGS_SESSION | TR_FLAGS_STEP |
                   TR_FLAGS_BENCH,
    .run = bench,
};
