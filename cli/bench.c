/* troupe bench: how long a model takes to load and run, its memory, and where its time goes. */
#include "base/thread.h"
#include "cli/model/step.h"
#include "cli/profile/profile.h"
#include "cli/values/distance.h"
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

/* ---- Against float32 ---- */

typedef struct {
    figures speed;
    tr_named_tensors got, wanted; /* the outputs of the first steps */
} comparison;

static bool has_lower_precision(const tr_options *options) {
    const char *name = options->precision ? options->precision : getenv("TROUPE_PRECISION");
    return name && *name && !tr_streq(name, "float32");
}

/* Loads the model a second time, and gives it the same feeds. */
static tr_status *run_in_float32(tr_invocation *invocation, const tr_command_step *step, comparison *out) {
    tr_command_step *loaded = NULL, exact = *step;
    invocation->options.precision = "float32";
    TR_TRY(tr_command_step_load(invocation, &loaded));
    exact.model = loaded->model;
    TR_TRY(tr_command_step_initialise(&exact));
    TR_TRY(tr_command_step_run(&exact, &out->wanted));
    return time_steps(&exact, &out->speed);
}

static json_t *real_or_null(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *comparison_json(const comparison *self) {
    json_t *outputs = json_object();
    for (int i = 0; i < self->got.count; i++) {
        tr_distance apart;
        json_object_set_new(
            outputs, self->got.items[i].name,
            tr_distance_between(self->got.items[i].tensor, self->wanted.items[i].tensor, &apart)
                ? json_pack("{s:o,s:o,s:f}", "error", real_or_null(apart.error), "cosine",
                            real_or_null(apart.cosine), "equal", apart.equal)
                : json_null());
    }
    return json_pack("{s:f,s:f,s:o}", "p50_ms", self->speed.p50_ms, "steps_per_s", self->speed.steps_per_s,
                     "outputs", outputs);
}

static void print_comparison(const comparison *self, const figures *got) {
    printf("float32      %.4f ms median, so this is %.2f times as fast\n", self->speed.p50_ms,
           self->speed.p50_ms / got->p50_ms);
    for (int i = 0; i < self->got.count; i++) {
        const tr_named_tensor *output = &self->got.items[i];
        tr_distance apart;
        if (!tr_distance_between(output->tensor, self->wanted.items[i].tensor, &apart))
            printf("error        '%s' cannot be compared\n", output->name);
        else if (tr_kind_of(output->tensor->dtype) == TR_KIND_FLOAT)
            printf("error        '%s' is off by %.2g of its norm, with a cosine of %.6f\n", output->name,
                   apart.error, apart.cosine);
        else
            printf("error        '%s' has %.2f%% of its elements the same\n", output->name,
                   100 * apart.equal);
    }
}

/* ---- The command ---- */

static void print_figures(const figures *got, const comparison *exact, tr_profile *profile, bool as_json) {
    if (as_json) {
        tr_json_print(json_pack("{s:f,s:f,s:f,s:f,s:f,s:I,s:I,s:o*,s:o*}", "load_ms", got->load_ms,
                                "first_ms", got->first_ms, "p50_ms", got->p50_ms, "p99_ms", got->p99_ms,
                                "steps_per_s", got->steps_per_s, "peak_rss_bytes",
                                (json_int_t)got->peak_rss_bytes, "steps", (json_int_t)got->steps, "float32",
                                exact->speed.steps ? comparison_json(exact) : NULL, "profile",
                                profile->steps ? tr_profile_json(profile) : NULL));
        return;
    }
    printf("load         %.2f ms\n", got->load_ms);
    printf("first step   %.2f ms\n", got->first_ms);
    printf("later steps  %.4f ms median, %.4f ms at the 99th percentile\n", got->p50_ms, got->p99_ms);
    printf("throughput   %.1f steps a second, over %" PRId64 " steps\n", got->steps_per_s, got->steps);
    printf("peak memory  %.1f MB\n", (double)got->peak_rss_bytes / 1e6);
    if (exact->speed.steps) print_comparison(exact, got);
    if (profile->steps) tr_profile_print(profile);
}

static tr_status *measure(tr_invocation *invocation, comparison *exact) {
    const bool compares = has_lower_precision(&invocation->options);
    figures got = {0};
    tr_command_step *step;
    double start = now_ns();
    TR_TRY(tr_command_step_load(invocation, &step));
    got.load_ms = (now_ns() - start) / 1e6;
    TR_TRY(tr_command_step_prepare(step, true));

    invocation->is_working = true;
    TR_TRY(tr_command_step_initialise(step));
    start = now_ns();
    TR_TRY(tr_command_step_run(step, compares ? &exact->got : NULL));
    got.first_ms = (now_ns() - start) / 1e6;
    TR_TRY(time_steps(step, &got));
    TR_TRY(read_peak_memory(&invocation->arena, &got.peak_rss_bytes));
    if (compares) TR_TRY(run_in_float32(invocation, step, exact));
    tr_profile profile = {0};
    tr_status *err = invocation->options.profile ? profile_steps(step, &profile) : NULL;
    if (!err) print_figures(&got, exact, &profile, invocation->options.json);
    tr_profile_free(&profile);
    return err;
}

static tr_status *bench(tr_invocation *invocation) {
    comparison exact = {0};
    tr_status *err = measure(invocation, &exact);
    tr_named_tensors_free(&exact.got);
    tr_named_tensors_free(&exact.wanted);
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
