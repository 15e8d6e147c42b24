/* From the waits of each unfinished or failed step to the one that holds up the others. */
#include "cli/trace/findings.h"
#include "graph/ops/data/cursor.h"
#include "mailbox/trace/waits.h"

#include <inttypes.h>

enum {
    MOST_CHAINED = 16,
    /* A live step that is younger, and only computes, is not stuck. */
    YOUNG_NS = 250 * 1000 * 1000,
};

/* One step's waits. */
typedef struct {
    int64_t number;
    const tr_open_wait *first, *end;
    bool failed;
    int visit; /* the search for a cycle that has last been here */
} step;

typedef struct {
    const tr_trace *trace;
    TR_VEC(step) steps;
    tr_arena arena;
} survey;

static const tr_open_wait *wait_of(const step *held, tr_wait_kind kind) {
    for (const tr_open_wait *wait = held->first; wait < held->end; wait++)
        if (wait->cell.kind == kind) return wait;
    return NULL;
}

static const tr_label *label_of(const survey *self, tr_name label) {
    return &self->trace->labels.items[label];
}

static int64_t age_of(const survey *self, const tr_open_wait *wait) {
    if (!wait || wait->cell.since_ns == TR_NEVER) return 0;
    return tr_wait_end(self->trace, wait) - wait->cell.since_ns;
}

static int64_t step_age(const survey *self, const step *held) {
    int64_t age = 0;
    for (const tr_open_wait *wait = held->first; wait < held->end; wait++)
        age = tr_max(age, age_of(self, wait));
    return age;
}

/* ---- Queues ---- */

/* "+name" or "-name", or NULL if the step is not parked at a queue. */
static const char *queue_use(const survey *self, const step *held) {
    const tr_open_wait *parked = wait_of(held, TR_WAIT_QUEUE);
    return parked && *label_of(self, parked->cell.other)->text ? label_of(self, parked->cell.other)->text
                                                               : NULL;
}

/* Whether the step has a node that would end the wait of `use`. */
static bool could_serve(const survey *self, const step *other, const char *use) {
    for (const tr_open_wait *wait = other->first; wait < other->end; wait++) {
        const tr_label *uses = label_of(self, wait->cell.kind == TR_WAIT_STEP ? wait->cell.other : 0);
        for (const char *each = uses->whole.data; each && *each; each = tr_next_field(uses, each))
            if (*each != *use && tr_streq(each + 1, use + 1)) return true;
    }
    return false;
}

/* The step that `from` waits for, on a way that leads back to `goal`; or NULL. */
static step *way_back(survey *self, step *from, const step *goal, int visit) {
    const char *use = queue_use(self, from);
    from->visit = visit;
    for (step *other = self->steps.items; use && other < self->steps.items + self->steps.count; other++) {
        if (other == from || (other != goal && other->visit == visit) || !could_serve(self, other, use))
            continue;
        if (other == goal || way_back(self, other, goal, visit)) return other;
    }
    return NULL;
}

static void blame_queue(survey *self, step *held, tr_finding *finding) {
    const char *use = queue_use(self, held);
    const step *partner = way_back(self, held, held, (int)(held - self->steps.items) + 1);
    tr_text *story = &finding->story;
    finding->cause = partner ? "cycle" : "queue";
    if (partner) {
        const tr_open_wait *its = wait_of(partner, TR_WAIT_QUEUE);
        tr_text_printf(story, "  step %" PRId64 " could %s it, but waits in '%s' for %s\n", partner->number,
                       *use == TR_TAKES ? "fill" : "drain", label_of(self, its->cell.node)->text, its->text);
        tr_text_printf(story,
                       "cause: steps %" PRId64 " and %" PRId64 " wait for each other, at queues %s and %s\n",
                       held->number, partner->number, use + 1, queue_use(self, partner) + 1);
        return;
    }
    if (!use) {
        tr_text_printf(story, "cause: nothing has provided %s\n", wait_of(held, TR_WAIT_QUEUE)->text);
        return;
    }
    const step *server = NULL;
    for (const step *other = self->steps.items; other < self->steps.items + self->steps.count; other++)
        if (other != held && other->failed == held->failed && could_serve(self, other, use)) server = other;
    tr_text_printf(story, "cause: queue %s %s; ", use + 1,
                   *use == TR_TAKES ? "has too few elements and is open" : "is full");
    if (server)
        tr_text_printf(story, "step %" PRId64 " could %s it, but has not\n", server->number,
                       *use == TR_TAKES ? "fill" : "drain");
    else
        tr_text_printf(story, "no other running step %s it\n",
                       *use == TR_TAKES ? "enqueues to" : "dequeues from");
}

/* ---- Peers ---- */

static const char stopped_words[] = "is stopped, as by SIGSTOP or a debugger";

static const tr_process *process_named(survey *self, tr_name task) {
    const char *name = tr_short_task(label_of(self, task)->text, &self->arena);
    for (int i = self->trace->processes.count - 1; i >= 0; i--)
        if (tr_streq(tr_task_of(self->trace, i), name)) return &self->trace->processes.items[i];
    return NULL;
}

/* For a lost one a sentence; for another, what completes "the peer ...". NULL if all is well with it. */
static const char *trouble_with(survey *self, const tr_open_wait *peer) {
    if (peer->cell.kind == TR_WAIT_LOST) return peer->text;
    const tr_process *process =
        peer->cell.kind == TR_WAIT_PEER ? process_named(self, peer->cell.other) : NULL;
    if (!process) return NULL;
    if (process->source.stopped) return stopped_words;
    const bool outlived =
        peer->cell.failed_ns == TR_NEVER && self->trace->processes.items[peer->process].source.alive;
    return outlived && !process->source.alive ? "has ended" : NULL;
}

static void blame_peer(survey *self, const step *held, const tr_open_wait *peer, tr_finding *finding) {
    const char *trouble = trouble_with(self, peer);
    const char *task = tr_short_task(label_of(self, peer->cell.other)->text, (tr_arena *)&self->trace->arena);
    const tr_open_wait *goal = wait_of(held, TR_WAIT_STEP);
    finding->cause = "peer";
    finding->task = task;
    finding->node = goal ? (int)goal->cell.node : 0;
    for (const tr_open_wait *wait = held->end - 1; wait >= held->first; wait--)
        if (wait->cell.kind == TR_WAIT_TENSOR &&
            tr_streq(task, tr_short_task(label_of(self, wait->cell.other)->text, &self->arena)))
            finding->node = (int)wait->cell.node;
    if (peer->cell.kind == TR_WAIT_LOST)
        tr_text_printf(&finding->story, "cause: %s\n", trouble);
    else
        tr_text_printf(&finding->story, "cause: %s at %s %s\n", task, label_of(self, peer->cell.node)->text,
                       trouble ? trouble : "has not answered, and its records do not say why");
}

/* ---- One step ---- */

static const tr_open_wait *busiest_stage(const step *held) {
    const tr_open_wait *found = NULL;
    for (const tr_open_wait *wait = held->first; wait < held->end; wait++)
        if (wait->cell.kind == TR_WAIT_STAGE && (!found || wait->cell.count > found->cell.count))
            found = wait;
    return found;
}

static const tr_open_wait *find_root(survey *self, const step *held) {
    for (const tr_open_wait *wait = held->first; wait < held->end; wait++)
        if (trouble_with(self, wait)) return wait;
    /* In a loop or a pipeline that goes on, kernels and requests come and go. */
    const tr_open_wait *loop = wait_of(held, TR_WAIT_LOOP), *stage = busiest_stage(held);
    const int64_t long_ns = loop || stage ? tr_min(step_age(self, held) / 2, 4 * (int64_t)YOUNG_NS) : 0;
    static const tr_wait_kind kinds[] = {TR_WAIT_QUEUE, TR_WAIT_KERNEL, TR_WAIT_FEED, TR_WAIT_REQUEST};
    for (size_t i = 0; i < TR_COUNT(kinds); i++) {
        const tr_open_wait *wait = wait_of(held, kinds[i]);
        if (!wait || age_of(self, wait) < long_ns) continue;
        if (!stage || wait->cell.kind != TR_WAIT_REQUEST) return wait;
        /* The loop may be in the stage's function. */
        return loop && loop->cell.actor != wait->cell.actor && stage->cell.count <= TR_MANY_TAKEN ? loop
                                                                                                  : stage;
    }
    if (loop || stage) return loop ? loop : stage;
    for (const tr_open_wait *wait = held->first; wait < held->end; wait++)
        if (wait->cell.kind == TR_WAIT_PEER && !process_named(self, wait->cell.other)) return wait;
    return wait_of(held, TR_WAIT_PEER);
}

static void say_wait(survey *self, const tr_open_wait *wait, tr_text *story) {
    const char *task = tr_task_of(self->trace, wait->process),
               *other = label_of(self, wait->cell.other)->text;
    const char *device = strstr(other, "/device:");
    if (tr_starts_with(other, "/job:")) other = tr_short_task(other, &self->arena);
    if (device && tr_streq(other, task)) other = device + strlen("/device:");
    tr_text_printf(story, "  %s on %s waits ", label_of(self, wait->cell.actor)->text, task);
    tr_wait_phrase(&wait->cell, tr_bytes_of(label_of(self, wait->cell.node)->text), tr_bytes_of(other),
                   wait->text, story);
    tr_text_printf(story, "\n");
}

/* Of the tensors that each executor waits for, the root's own or else the first. */
static void say_tensors(survey *self, const step *held, const tr_open_wait *root, tr_text *story) {
    for (const tr_open_wait *wait = held->first; wait < held->end;) {
        const tr_open_wait *chosen = wait;
        for (; wait < held->end && wait->cell.actor == chosen->cell.actor &&
               wait->cell.kind == chosen->cell.kind;
             wait++)
            if (root &&
                tr_streq(label_of(self, wait->cell.node)->text, label_of(self, root->cell.node)->text))
                chosen = wait;
        if (chosen->cell.kind == TR_WAIT_TENSOR) say_wait(self, chosen, story);
    }
}

static void blame(survey *self, step *held, const tr_open_wait *root, tr_finding *finding) {
    tr_text *story = &finding->story;
    const char *node = tr_label_text(self->trace, finding->node);
    switch (root ? root->cell.kind : TR_WAIT_STEP) {
    case TR_WAIT_QUEUE: blame_queue(self, held, finding); break;
    case TR_WAIT_PEER:
    case TR_WAIT_LOST: blame_peer(self, held, root, finding); break;
    case TR_WAIT_FEED:
        finding->cause = "feed";
        tr_text_printf(story, "cause: the partial run has not been fed %s\n", node);
        break;
    case TR_WAIT_LOOP:
        finding->cause = "loop";
        tr_text_printf(story, "cause: the loop %s has not ended after %" PRId64 " iterations\n", node,
                       root->cell.count);
        break;
    case TR_WAIT_STAGE:
        finding->cause = "stage";
        tr_text_printf(story, "cause: the pipeline's stage %s (%s) ", node,
                       label_of(self, root->cell.node)->shown_op);
        if (root->cell.count > 1)
            tr_text_printf(story, "has taken %" PRId64 " elements, and given none\n", root->cell.count);
        else
            tr_text_printf(story, "waits for its function or its file\n");
        break;
    case TR_WAIT_STEP:
        tr_text_printf(story, "cause: it waits for nothing, so it is computing or has no thread yet\n");
        break;
    default:
        tr_text_printf(story, "cause: %s (%s) has not returned after %s\n", node,
                       label_of(self, root->cell.node)->shown_op,
                       tr_duration_phrase(age_of(self, root)).text);
    }
}

static void examine(survey *self, step *held, tr_findings *out) {
    const tr_trace *trace = self->trace;
    const tr_open_wait *goal = wait_of(held, TR_WAIT_STEP), *root = find_root(self, held);
    const tr_open_wait *origin = root ? root : goal ? goal : held->first;
    const bool is_parked =
        origin->cell.kind == TR_WAIT_QUEUE || origin->cell.kind == TR_WAIT_FEED || trouble_with(self, origin);
    const tr_trace_source *source = &trace->processes.items[origin->process].source;
    const bool is_stopped = !held->failed && !is_parked && source->stopped;
    const int64_t age = step_age(self, held);
    if (!held->failed && !is_parked && !is_stopped && age < YOUNG_NS && source->alive) return;
    tr_finding finding = {held->number, "kernel", root ? (int)root->cell.node : 0, origin->process};
    tr_text_printf(&finding.story, "step %" PRId64 " %s %s", held->number,
                   held->failed ? "failed after waiting" : "has waited", tr_duration_phrase(age).text);
    if (goal && goal->cell.node)
        tr_text_printf(&finding.story, " for %s", label_of(self, goal->cell.node)->text);
    tr_text_printf(&finding.story, "\n");
    say_tensors(self, held, root, &finding.story);
    const tr_open_wait *stage = busiest_stage(held), *request = wait_of(held, TR_WAIT_REQUEST);
    if (stage && request && request != root) say_wait(self, request, &finding.story);
    if (stage && stage != root) say_wait(self, stage, &finding.story);
    if (root) say_wait(self, root, &finding.story);
    if (is_stopped) {
        finding.cause = "peer";
        tr_text_printf(&finding.story, "cause: %s %s\n", tr_task_of(trace, origin->process), stopped_words);
    } else {
        blame(self, held, root, &finding);
    }
    int event = origin->cell.kind == TR_WAIT_STAGE && request ? request->event : origin->event;
    for (int at = trace->events.count - 1; event == TR_NONE && at >= 0; at--)
        if (trace->events.items[at].step == held->number) event = at;
    for (; event != TR_NONE && finding.chain.count < MOST_CHAINED; event = trace->events.items[event].parent)
        tr_vec_push(&finding.chain, event);
    tr_reverse_chain(&finding);
    tr_vec_push(out, finding);
}

/* A failed step's kept waits come first, and an executor's stay together in their order. */
static int by_step(const void *a, const void *b) {
    const tr_wait_cell *x = a, *y = b;
    if (x->step != y->step) return x->step < y->step ? -1 : 1;
    const int open = (x->failed_ns == TR_NEVER) - (y->failed_ns == TR_NEVER);
    if (open) return open;
    if (x->actor != y->actor) return (int)x->actor - (int)y->actor;
    if (x->kind != y->kind) return (int)x->kind - (int)y->kind;
    return (int)x->node - (int)y->node;
}

/* Of the waits of one step, or with 0 of all. */
static survey survey_of(const tr_trace *trace, int64_t wanted) {
    survey self = {trace};
    tr_open_wait *waits = tr_arena_array(&self.arena, (size_t)trace->waits.count + 1, sizeof *waits),
                 *end = waits;
    for (int i = 0; i < trace->waits.count; i++)
        if (!wanted || trace->waits.items[i].cell.step == (uint64_t)wanted) *end++ = trace->waits.items[i];
    qsort(waits, (size_t)(end - waits), sizeof *waits, by_step);
    for (const tr_open_wait *wait = waits; wait < end; wait++) {
        if (wait == waits || wait->cell.step != wait[-1].cell.step)
            tr_vec_push(&self.steps,
                        (step){(int64_t)wait->cell.step, wait, .failed = wait->cell.failed_ns != TR_NEVER});
        self.steps.items[self.steps.count - 1].end = wait + 1;
    }
    return self;
}

static void survey_free(survey *self) {
    tr_vec_free(&self->steps);
    tr_arena_free(&self->arena);
}

void tr_find_stuck(const tr_trace *trace, int64_t wanted, tr_findings *out) {
    survey self = survey_of(trace, 0);
    for (int i = 0; i < self.steps.count; i++)
        if (!wanted || self.steps.items[i].number == wanted) examine(&self, &self.steps.items[i], out);
    survey_free(&self);
}

bool tr_find_root_wait(const tr_trace *trace, int64_t wanted, tr_open_wait *out) {
    survey self = survey_of(trace, wanted);
    const tr_open_wait *root = self.steps.count ? find_root(&self, self.steps.items) : NULL;
    if (root) *out = *root;
    survey_free(&self);
    return root != NULL;
}
