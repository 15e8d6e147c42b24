#include "cli/serve/stage.h"

#include "api/troupe/model.h"
#include "cli/values/json.h"
#include "proto/file.h"

#define ROLL_CALL_SECONDS 0.1
#define RETRY_SECONDS 2.0

typedef struct {
    tr_job job;
    tr_stage *stage;
    const tr_version *served; /* stays current while a load is out */
    tr_version *version;
    tr_status *failure;
} chore;

static void start_chore(chore what) {
    tr_staff_give(what.stage->loader, tr_memdup(&what, sizeof what));
}

/* The stage itself is one of the current version's users. */
static void show(tr_stage *self, tr_version *version) {
    tr_version *former = self->current;
    self->current = version;
    version->users = 1;
    if (former) tr_stage_give_back(self, former);
}

/* The folder's name, or the file's without its ending. */
static const char *name_of(const char *path, tr_arena *arena) {
    const bool is_inside = tr_starts_with(tr_path_name(path), "saved_model.pb");
    const char *named = is_inside ? tr_path_folder(path, arena) : path;
    char *spelled = tr_arena_strdup(arena, named);
    for (size_t size = strlen(spelled); size > 1 && spelled[size - 1] == '/';) spelled[--size] = '\0';
    const char *name = tr_path_name(spelled);
    if (!tr_is_folder(named)) {
        const char *dot = strrchr(name, '.');
        return dot && dot != name ? tr_arena_text(arena, name, (size_t)(dot - name)) : name;
    }
    char *real = name[strspn(name, ".")] ? NULL : realpath(named, NULL); /* for "." and ".." */
    if (real) name = tr_arena_strdup(arena, tr_path_name(real));
    free(real);
    return name;
}

static void call_roll(struct ev_loop *loop, ev_timer *watcher, int events);

tr_status *tr_stage_open(tr_invocation *invocation, struct ev_loop *loop, tr_stage *out) {
    const tr_options *options = &invocation->options;
    *out = (tr_stage){options, options->name, .loop = loop};
    if (!out->name) out->name = name_of(options->operands.items[0], &invocation->arena);
    json_t *as_text = json_string(out->name);
    const bool is_usable = as_text && *out->name && !strchr(out->name, '/');
    json_decref(as_text);
    if (!is_usable)
        return tr_invalid("'%s' cannot name a model: give --name some UTF-8 without a slash", out->name);
    tr_version *first;
    TR_TRY(tr_version_load_best(options, -1, &first));
    show(out, first);
    ev_timer_init(&out->roll_call, call_roll, 0, ROLL_CALL_SECONDS);
    out->roll_call.data = out;
    if (first->step->model->session->workers) ev_timer_start(loop, &out->roll_call);
    return tr_staff_start(loop, 1, &out->loader);
}

void tr_stage_drain(tr_stage *self) {
    self->must_load_again = false;
    if (ev_is_active(&self->roll_call)) ev_timer_stop(self->loop, &self->roll_call);
}

void tr_stage_close(tr_stage *self) {
    tr_stage_drain(self);
    tr_version_close(self->current);
    tr_staff_stop(self->loader);
}

bool tr_stage_is_busy(const tr_stage *self) {
    return tr_staff_load(self->loader) > 0;
}

/* ---- Reloading ---- */

static void load_best(tr_job *job) {
    chore *self = (chore *)job;
    self->failure = tr_version_load_best(self->stage->options, self->served->number, &self->version);
}

static void finish_load(chore *self) {
    tr_stage *stage = self->stage;
    if (self->version) show(stage, self->version);
    stage->is_loading = false;
    tr_serve_warn(tr_status_wrap(self->failure, "the model stays as it was"));
    free(self);
    if (stage->must_load_again) tr_stage_reload(stage);
}

static void finish_reload(tr_job *job) {
    chore *self = (chore *)job;
    self->stage->reloads++;
    finish_load(self);
}

void tr_stage_reload(tr_stage *self) {
    self->must_load_again = self->is_loading; /* the folder may have been listed already */
    if (self->is_loading) return;
    self->is_loading = true;
    start_chore((chore){{load_best, finish_reload}, self, self->current});
}

/* ---- Restarting workers ---- */

static void load_again(tr_job *job) {
    chore *self = (chore *)job;
    self->failure = tr_version_load_again(self->stage->options, self->served, &self->version);
}

static void finish_restart(tr_job *job) {
    chore *self = (chore *)job;
    tr_stage *stage = self->stage;
    stage->restarts += !self->failure;
    stage->roll_call.repeat = self->failure ? RETRY_SECONDS : ROLL_CALL_SECONDS;
    if (ev_is_active(&stage->roll_call)) ev_timer_again(stage->loop, &stage->roll_call);
    finish_load(self);
}

static void call_roll(struct ev_loop *loop, ev_timer *watcher, int events) {
    (void)loop, (void)events;
    tr_stage *self = watcher->data;
    tr_status *loss = self->is_loading ? NULL : tr_version_check_workers(self->current);
    if (!loss) return;
    tr_serve_warn(loss);
    self->is_loading = true;
    start_chore((chore){{load_again, finish_restart}, self, self->current});
}

/* ---- Users ---- */

tr_version *tr_stage_take(tr_stage *self) {
    self->current->users++;
    return self->current;
}

static void close_version(tr_job *job) {
    tr_version_close(((chore *)job)->version);
}

static void free_chore(tr_job *job) {
    free(job);
}

void tr_stage_give_back(tr_stage *self, tr_version *version) {
    if (--version->users == 0) start_chore((chore){{close_version, free_chore}, self, .version = version});
}
