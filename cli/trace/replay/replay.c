/* Each process's journal has an order that respects all that happened there. The replay takes a cue from
 * whichever process can go on, the earliest first, and after each delivers the messages that cannot race. */
#include "cli/trace/replay/replay.h"

#include "api/include/troupe.h"
#include "cli/trace/replay/cast.h"
#include "cli/trace/replay/scene.h"
#include "mailbox/link/network.h"
#include "mailbox/trace/collect.h"

typedef struct {
    tr_trace *trace;
    tr_script script;
    tr_sequencer sequencer;
    tr_cast cast;
    tr_ctx *ctx;
    tr_receipt *stop;         /* or NULL */
    const tr_receipt *missed; /* the first whose message did not come */
} replay;

__attribute__((noinline)) void tr_replay_stop(tr_addr to, const tr_msg *message) {
    __asm__ volatile("" : : "r"(to.actor), "r"(message)); /* keeps the call */
}

/* Takes the status. */
static void note_gap(replay *self, const tr_role *role, tr_status *lack) {
    if (!lack) return;
    const char *gap =
        tr_arena_format(&self->trace->arena, "%s (pid %u) is not replayed in full: %s", role->process->task,
                        (unsigned)role->process->source.head.pid, lack->message);
    tr_vec_push(&self->trace->gaps, gap);
    tr_status_free(lack);
}

/* ---- Playing ---- */

static const tr_cue *next_cue(const tr_role *role) {
    return role->next < role->cues.count ? &role->cues.items[role->next] : NULL;
}

static bool is_ready(const tr_cue *cue) {
    return !cue->receipt || cue->receipt->held;
}

/* If none is ready, the earliest waits for a message that will not come. NULL at the end. */
static tr_role *next_role(const replay *self) {
    tr_role *best = NULL;
    for (int i = 0; i < self->script.roles.count; i++) {
        tr_role *role = &self->script.roles.items[i];
        const tr_cue *cue = next_cue(role), *rival = best ? next_cue(best) : NULL;
        if (!cue) continue;
        if (!rival || (is_ready(cue) != is_ready(rival) ? is_ready(cue) : cue->time_ns < rival->time_ns))
            best = role;
    }
    return best;
}

static void end_role(replay *self, const tr_role *role) {
    const char *address = role->process->source.head.address;
    tr_cast_leave(&self->cast, role->process);
    for (int i = 0; *address && i < self->script.roles.count; i++) {
        const tr_role *successor = &self->script.roles.items[i];
        if (successor->next || !tr_streq(successor->process->source.head.address, address)) continue;
        note_gap(self, successor, tr_cast_restart(&self->cast, address));
        return;
    }
}

static void play_cue(replay *self, tr_role *role) {
    const tr_cue *cue = &role->cues.items[role->next++];
    if (!cue->receipt) {
        note_gap(self, role, tr_cast_perform(&self->cast, role->process, cue->input));
    } else if (cue->receipt->held) {
        if (cue->receipt == self->stop) tr_replay_stop(cue->receipt->held->to, cue->receipt->held->message);
        tr_sequencer_admit(&self->sequencer, cue->receipt, self->ctx);
        tr_settle(self->ctx);
    } else {
        tr_sequencer_pass_over(cue->receipt);
        if (!self->missed) self->missed = cue->receipt;
    }
    if (!next_cue(role)) end_role(self, role);
}

/* Returns the role whose next cue is the stop, or NULL at the end. Where records are missing, so may be the
 * sender of a message, and nothing after that can be trusted. */
static tr_role *play(replay *self) {
    tr_role *role;
    while ((role = next_role(self)) && !(self->missed && self->trace->gaps.count)) {
        if (self->stop && next_cue(role)->receipt == self->stop) return role;
        play_cue(self, role);
    }
    return NULL;
}

/* The turn that an event belongs to or, for a message that cannot race, the next one that can. */
static tr_receipt *find_stop(const replay *self, const tr_event *event) {
    if (tr_is_node(event) && event->parent != TR_NONE) event = &self->trace->events.items[event->parent];
    const tr_cue *soonest = NULL;
    for (int i = 0; i < self->script.roles.count; i++) {
        const tr_role *role = &self->script.roles.items[i];
        for (const tr_cue *cue = role->cues.items; cue < role->cues.items + role->cues.count; cue++) {
            if (!cue->receipt) continue;
            if (tr_receipt_id(cue->receipt) == event->id) return cue->receipt;
            if (cue->time_ns >= event->time_ns && (!soonest || cue->time_ns < soonest->time_ns))
                soonest = cue;
        }
    }
    return soonest ? soonest->receipt : NULL;
}

/* ---- Judging ---- */

static tr_status *read_own_records(const replay *self, tr_trace *out) {
    tr_tensor *copy = tr_recorder_copy(self->ctx, 0, "");
    if (!copy) return tr_error(TR_RESOURCE_EXHAUSTED, "there is no memory for the replay's records");
    tr_trace_source source;
    TR_TRY(tr_trace_source_of_copy(copy, &out->arena, &source));
    tr_trace_read(out, &source);
    tr_trace_shorten_names(out);
    tr_trace_merge(out);
    tr_trace_number_steps_as(out, self->trace);
    return NULL;
}

/* Another release may add in another order, or compile other plans. That is the likelier cause then. */
static void blame_release(const char *recorded, tr_finding *finding) {
    if (!recorded || tr_streq(recorded, troupe_version())) return;
    tr_text *story = &finding->story;
    story->size = (size_t)(strstr(story->data, "\ncause: ") + 1 - story->data);
    tr_text_printf(story,
                   "cause: the trace is from %s%s and this is troupe %s, so last bits may differ; replay it "
                   "with the release that made it\n",
                   *recorded ? "troupe " : "an earlier release", recorded, troupe_version());
    finding->cause = "release";
}

static int compare(const replay *self, const tr_trace *replayed, int64_t step, tr_findings *out) {
    const tr_trace *trace = self->trace;
    const int compared = tr_find_difference(trace, replayed, step, out);
    const int recorded = tr_find_difference(trace, trace, step, out);
    if (!out->count && compared < recorded && self->missed && !trace->gaps.count)
        tr_describe_parting(trace, self->missed, out);
    if (out->count) blame_release(self->cast.release, out->items);
    return compared;
}

static tr_status *play_and_judge(replay *self, int64_t step, tr_findings *out, int *compared) {
    tr_role *stopped = play(self);
    tr_trace replayed = {0};
    tr_status *err = read_own_records(self, &replayed);
    if (!err && stopped) tr_describe_scene(self->trace, &replayed, &self->sequencer, self->stop, out);
    if (!err && stopped) play_cue(self, stopped);
    if (!err && !stopped) *compared = compare(self, &replayed, step, out);
    tr_trace_free(&replayed);
    return err;
}

static tr_status *stage(replay *self, int64_t step, tr_findings *out, int *compared) {
    tr_sequencer_init(&self->sequencer, &self->script);
    tr_scheduler *scheduler = tr_scheduler_new_gated(&self->sequencer.gate);
    tr_network_lay(scheduler);
    self->ctx = self->cast.ctx = tr_enter(scheduler);
    tr_status *err = play_and_judge(self, step, out, compared);
    tr_sequencer_open(&self->sequencer, self->ctx);
    tr_cast_dismiss(&self->cast);
    tr_leave(self->ctx);
    tr_scheduler_release(scheduler);
    tr_cast_free(&self->cast);
    tr_sequencer_free(&self->sequencer);
    return err;
}

tr_status *tr_replay(tr_trace *trace, tr_replay_options options, tr_findings *out, int *compared) {
    if (options.stop_at >= trace->events.count)
        return tr_error(TR_NOT_FOUND, "the trace has only %d records to stop at", trace->events.count);
    replay self = {trace};
    tr_script_read(trace, &self.script);
    for (const tr_role *role = self.script.roles.items;
         role < self.script.roles.items + self.script.roles.count; role++)
        if (role->is_cut)
            note_gap(&self, role, tr_invalid("its journal ends in a loop that went on too long"));
    tr_status *err = NULL;
    if (options.stop_at != TR_NONE && !(self.stop = find_stop(&self, &trace->events.items[options.stop_at])))
        err = tr_error(TR_NOT_FOUND, "no step does anything after record %d", options.stop_at + 1);
    if (!err) err = stage(&self, options.step, out, compared);
    tr_script_free(&self.script);
    return err;
}
