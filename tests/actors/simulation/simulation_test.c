/* Random programs, on three devices and on clusters whose links and workers fail: whole steps, crowds of
 * them, partial runs, and timeouts and closes at any message. Arguments: how many seeds, and the first. Given
 * one seed alone, it prints the graph too. */
#include "api/tf/session.h"
#include "api/tf/tensor.h"
#include "mailbox/internal.h"
#include "tests/actors/simulation/stage.h"
#include "tests/support/text_model.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    ROUNDS = 6,
    CROWD = 3,
    MOST_ENDS = 4,
    NS_A_MESSAGE = 2000,
    WATCHDOG_SECONDS = 100,
    STALLED_SECONDS = 600, /* on the virtual clock */
};

static uint64_t first_seed = 1, seed_count = 600;
static char how_to_repeat[80]; /* empty between seeds */

typedef struct {
    int count;
    int values[MOST_ENDS]; /* of the outermost block, or -1 for its end */
} ends;

typedef struct {
    uint64_t dice;
    bool seeded;
    stage *stage; /* NULL in one process */
    program source;
    written_program written;
    text_session opened;
    world state;
    ends feeds, fetches;
} trial;

/* A step's inputs, and what must come of them. */
typedef struct {
    matrix values[MOST_VALUES];
    TF_Tensor *fed[MOST_ENDS];
    bool fails;
} step;

static TF_Tensor *new_tensor(const float *elements, int rows) {
    const size_t size = (size_t)rows * COLUMNS * sizeof(float);
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, (int64_t[]){rows, COLUMNS}, 2, size);
    memcpy(TF_TensorData(tensor), elements, size);
    return tensor;
}

static void reset(trial *self) {
    world *state = &self->state;
    roll_numbers(&self->dice, state->variable, COLUMNS);
    roll_numbers(&self->dice, state->weights, COLUMNS * COLUMNS);
    memcpy(state->ref, state->variable, sizeof state->ref);
    const TF_Output feeds[] = {text_output(self->opened, "row"), text_output(self->opened, "weights")};
    TF_Tensor *values[] = {new_tensor(state->variable, 1), new_tensor(state->weights, COLUMNS)};
    const TF_Operation *target = text_output(self->opened, "reset").oper;
    TF_Status *status = TF_NewStatus();
    TF_SessionRun(self->opened.session, NULL, feeds, values, 2, NULL, NULL, 0, &target, 1, NULL, status);
    assert_status(status, TF_OK, "");
    TF_DeleteStatus(status);
    for (int i = 0; i < 2; i++) TF_DeleteTensor(values[i]);
}

static TF_Output output_of(const trial *self, int value) {
    return text_output(self->opened, value < 0 ? self->written.end : self->written.values[value]);
}

/* The fetches come from different statements, as a partial run needs. */
static void choose_ends(trial *self) {
    const int statements = self->source.main->count;
    self->feeds = (ends){2, {0, 1}};
    if (!roll(&self->dice, 3))
        self->feeds.values[self->feeds.count++] = 2 + 2 * roll(&self->dice, statements);
    self->fetches = (ends){0};
    for (int i = statements; i >= 0 && self->fetches.count < MOST_ENDS - 1; i -= 1 + roll(&self->dice, 8))
        self->fetches.values[self->fetches.count++] = 2 * i + roll(&self->dice, 2);
    if (self->source.has_effects) self->fetches.values[self->fetches.count++] = -1;
}

static void prepare_step(trial *self, step *out) {
    const int rows = 1 + roll(&self->dice, MOST_ROWS);
    *out = (step){0};
    for (int i = 0; i < self->feeds.count; i++) {
        matrix *fed = &out->values[self->feeds.values[i]];
        fed->rows = roll(&self->dice, 4) ? rows : 1;
        for (int row = 0; row < fed->rows; row++) roll_numbers(&self->dice, fed->at[row], COLUMNS);
        out->fed[i] = new_tensor(&fed->at[0][0], fed->rows);
    }
    interpret(&self->source, &self->state, out->values);
    out->fails = self->state.failed;
}

static void end_step(const trial *self, step *ended) {
    for (int i = 0; i < self->feeds.count; i++) {
        const matrix *fed = &ended->values[self->feeds.values[i]];
        assert_memory_equal(TF_TensorData(ended->fed[i]), fed->at, TF_TensorByteSize(ended->fed[i]));
        TF_DeleteTensor(ended->fed[i]);
    }
}

static void check_fetch(const trial *self, const step *ran, int fetch, const tr_tensor *got) {
    const int value = self->fetches.values[fetch];
    if (value < 0) return;
    const matrix *want = &ran->values[value];
    const char *name = self->written.values[value];
    if (!tr_shape_equal(&got->shape, &(tr_shape){2, {want->rows, COLUMNS}}))
        fail_msg("'%s' has shape %s, but should have %d rows", name, tr_shape_text(&got->shape).text,
                 want->rows);
    for (int i = 0; i < got->count; i++) {
        const float element = ((const float *)got->data)[i], wanted = want->at[i / COLUMNS][i % COLUMNS];
        if (element != wanted)
            fail_msg("element %d of '%s' is %g, but should be %g", i, name, element, wanted);
    }
}

/* ---- Whole steps, sent as messages so that the trial can act between any two ---- */

static tr_run *send_step(const trial *self, const step *sent, int64_t patience_ns, tr_ctx *ctx) {
    tr_run *run = tr_run_new(&tr_run_type, self->feeds.count, self->fetches.count, 0);
    for (int i = 0; i < self->feeds.count + self->fetches.count; i++) {
        const bool is_feed = i < self->feeds.count;
        const TF_Output output =
            output_of(self, is_feed ? self->feeds.values[i] : self->fetches.values[i - self->feeds.count]);
        run->key->endpoints[i] = (tr_endpoint){tr_node_of(output.oper), NULL, output.index};
        if (is_feed) run->feeds[i] = tr_tensor_of(sent->fed[i]);
    }
    run->caller = tr_self(ctx);
    run->hash = tr_hash(tr_run_key_bytes(run->key));
    run->deadline_ns = tr_now(ctx) + patience_ns;
    tr_send(ctx, self->opened.session->env->session, run);
    return run;
}

/* In messages, or on a slow network in as many fractions of a delay. */
static int64_t roll_moment_ns(trial *self) {
    const int64_t unit_ns = tr_max(NS_A_MESSAGE, self->stage ? self->stage->most_delay_ns / 64 : 0);
    return unit_ns * (1 + roll(&self->dice, 2 << roll(&self->dice, 10)));
}

/* `status` may be NULL. */
static void check_outcome(const trial *self, const step *ran, const tr_status *status, tr_code upset) {
    if (status && (status->code == upset || (self->stage && may_fail_with(self->stage, status)))) return;
    if (ran->fails)
        assert_fails(tr_status_copy(status), TR_INVALID_ARGUMENT, "Assert");
    else
        assert_ok(tr_status_copy(status));
}

static bool is_time_to_restart(trial *self) {
    return self->stage && !roll(&self->dice, 8);
}

/* `upset` is how the trial may end them early. False if any failed. */
static bool run_steps(trial *self, int count, tr_code upset) {
    const int64_t ample_ns = INT64_C(1000000000) * (self->seeded ? STALLED_SECONDS : WATCHDOG_SECONDS);
    step steps[CROWD];
    tr_run *runs[CROWD];
    tr_ctx *ctx = tr_enter(self->opened.session->scheduler);
    for (int i = 0; i < count; i++) {
        prepare_step(self, &steps[i]);
        const int64_t brief_ns = roll_moment_ns(self);
        runs[i] = send_step(self, &steps[i], upset == TR_DEADLINE_EXCEEDED ? brief_ns : ample_ns, ctx);
    }
    int answers = 0;
    if (is_time_to_restart(self)) {
        answers += pass_time(ctx, roll_moment_ns(self));
        restart_a_worker(self->stage, ctx);
    }
    if (upset == TR_CANCELLED) {
        if (self->seeded) answers += pass_time(ctx, roll_moment_ns(self));
        tr_send(ctx, self->opened.session->env->session, tr_msg_new(&tr_close_type, 0, 0));
    }
    for (; answers < count + (upset == TR_CANCELLED); answers++) {
        tr_msg *answer = tr_await(ctx);
        if (answer->type == &tr_closed_type) tr_msg_free(answer);
    }
    tr_leave(ctx);
    bool all_ran = true;
    for (int i = 0; i < count; i++) {
        const tr_status *status = runs[i]->status;
        check_outcome(self, &steps[i], status, upset);
        for (int fetch = 0; !status && fetch < self->fetches.count; fetch++)
            check_fetch(self, &steps[i], fetch, runs[i]->fetches[fetch]);
        all_ran &= !status;
        tr_msg_free(runs[i]);
        end_step(self, &steps[i]);
    }
    return all_ran;
}

/* ---- Partial runs: a feed a stage, and then a fetch a stage. False if it failed, or was dropped. ---- */

static bool run_in_stages(trial *self) {
    TF_Output feeds[MOST_ENDS], fetches[MOST_ENDS];
    for (int i = 0; i < self->feeds.count; i++) feeds[i] = output_of(self, self->feeds.values[i]);
    for (int i = 0; i < self->fetches.count; i++) fetches[i] = output_of(self, self->fetches.values[i]);
    TF_Session *session = self->opened.session;
    TF_Status *status = TF_NewStatus();
    const char *handle = NULL;
    TF_SessionPRunSetup(session, feeds, self->feeds.count, fetches, self->fetches.count, NULL, 0, &handle,
                        status);
    step staged;
    prepare_step(self, &staged);
    const int all = self->feeds.count + self->fetches.count;
    const int stages = roll(&self->dice, 4) ? all : roll(&self->dice, all);
    for (int turn = 0; turn < stages && TF_GetCode(status) == TF_OK; turn++) {
        const int fetch = turn - self->feeds.count;
        TF_Tensor *got = NULL;
        if (fetch < 0)
            TF_SessionPRun(session, handle, &feeds[turn], &staged.fed[turn], 1, NULL, NULL, 0, NULL, 0,
                           status);
        else
            TF_SessionPRun(session, handle, NULL, NULL, 0, &fetches[fetch], &got, 1, NULL, 0, status);
        if (got) check_fetch(self, &staged, fetch, tr_tensor_of(got));
        TF_DeleteTensor(got);
    }
    tr_status *failure =
        TF_GetCode(status) ? tr_error((tr_code)TF_GetCode(status), "%s", TF_Message(status)) : NULL;
    const bool is_whole = stages == all && !failure;
    if (failure || stages == all) check_outcome(self, &staged, failure, TR_OK);
    tr_status_free(failure);
    TF_DeletePRunHandle(handle);
    TF_DeleteStatus(status);
    end_step(self, &staged);
    return is_whole;
}

/* ---- Trials ---- */

/* A program that only reads may go on amid the trouble. */
static void recover(trial *self, bool must_reset) {
    if (self->stage && is_troubled(self->stage)) {
        if (!self->source.has_effects && roll(&self->dice, 2)) return;
        must_reset = true;
    }
    if (self->stage) calm_down(self->stage);
    if (must_reset) reset(self);
}

static void play_rounds(trial *self) {
    const int crowd = self->source.has_effects ? 1 : CROWD;
    for (int round = 0; round < ROUNDS; round++) {
        if (!round || !roll(&self->dice, 3)) choose_ends(self);
        if (self->stage && !roll(&self->dice, 3)) stir_up(self->stage);
        const int kind = roll(&self->dice, 6);
        const bool whole =
            kind ? run_steps(self, 1 + roll(&self->dice, crowd), kind < 3 ? TR_DEADLINE_EXCEEDED : TR_OK)
                 : run_in_stages(self);
        /* Nothing tells when the last effect of a dropped partial run is over. */
        if (!whole && !kind && self->source.has_effects) return;
        recover(self, !whole || !roll(&self->dice, 4));
    }
    run_steps(self, crowd, TR_CANCELLED);
}

static void open_session(trial *self, uint64_t seed) {
    const char *config = tr_arena_format(
        &self->source.arena, THREE_DEVICES "allow_soft_placement: true operation_timeout_in_ms: %d %s",
        1000 * STALLED_SECONDS,
        roll(&self->dice, 6) ? "" : "graph_options { optimizer_options { opt_level: L0 } }");
    const char *text = self->written.text;
    if (seed_count == 1 && self->seeded) fprintf(stderr, "%s\n%s", config, text);
    self->opened = self->stage    ? open_on_cluster(&self->stage->cluster, text, config)
                   : self->seeded ? open_seeded_text_graph(text, config, seed)
                                  : open_text_graph(text, config);
}

/* Three seeds in four are clusters. */
static bool is_cluster(uint64_t seed) {
    return seed % 4 != 0;
}

static void run_trial(uint64_t seed, bool seeded) {
    snprintf(how_to_repeat, sizeof how_to_repeat, "To repeat this: ./dev simulate 1 %" PRIu64 "\n", seed);
    alarm(WATCHDOG_SECONDS);
    trial self = {.dice = seed * UINT64_C(0x9e3779b97f4a7c15), .seeded = seeded};
    stage cluster;
    if (is_cluster(seed)) {
        cluster = open_stage(seed, &self.dice);
        self.stage = &cluster;
    }
    self.source = (self.stage ? generate_cluster_program : generate_program)(&self.dice);
    for (int i = 0; self.stage && i < DEVICES; i++)
        self.stage->has_session_devices |= !tr_ends_with(self.source.devices[i], "cpu:0");
    self.written = write_program(&self.source, &self.dice);
    open_session(&self, seed);
    reset(&self);
    play_rounds(&self);
    close_text_graph(self.opened);
    if (self.stage) close_stage(self.stage);
    tr_arena_free(&self.source.arena);
    *how_to_repeat = '\0';
}

static void seeded_trials_agree_with_the_interpreter(void **state) {
    (void)state;
    enum {
        WARMING_SEEDS = 50,
        SLACK_BYTES = 64 << 10, /* what malloc keeps at hand counts as in use */
    };
    size_t warm_bytes = SIZE_MAX - SLACK_BYTES;
    for (uint64_t i = 0; i < seed_count; i++) {
        run_trial(first_seed + i, true);
        if (i == WARMING_SEEDS) warm_bytes = mallinfo2().uordblks;
    }
    assert_in_range(mallinfo2().uordblks, 0, warm_bytes + SLACK_BYTES);
}

static void threaded_trials_agree_with_the_interpreter(void **state) {
    (void)state;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++)
        if (!is_cluster(seed) && seed % 3 == 0) run_trial(seed, false);
}

static int tell_seed(void **state) {
    (void)state;
    return write(STDERR_FILENO, how_to_repeat, strlen(how_to_repeat)) < 0;
}

static void tell_seed_and_die(int signal_number) {
    tell_seed(NULL);
    _exit(128 + signal_number);
}

int main(int count, char **arguments) {
    if (count > 1) seed_count = strtoull(arguments[1], NULL, 10);
    if (count > 2) first_seed = strtoull(arguments[2], NULL, 10);
    signal(SIGALRM, tell_seed_and_die);
    signal(SIGABRT, tell_seed_and_die);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(seeded_trials_agree_with_the_interpreter, tell_seed),
        cmocka_unit_test_teardown(threaded_trials_agree_with_the_interpreter, tell_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
