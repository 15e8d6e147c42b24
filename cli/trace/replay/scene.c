#include "cli/trace/replay/scene.h"

#include "mailbox/trace/waits.h"

#include <inttypes.h>

static int event_of(const tr_trace *trace, const tr_receipt *receipt) {
    for (int at = 0; at < trace->events.count; at++)
        if (trace->events.items[at].id == tr_receipt_id(receipt)) return at;
    return TR_NONE;
}

/* "message 57, 'effect' of step 3 about jobs_Dequeue". */
static void say_message(const tr_trace *trace, int at, tr_text *out) {
    if (at == TR_NONE) {
        tr_text_printf(out, "a message whose record is missing");
        return;
    }
    const tr_event *event = &trace->events.items[at];
    tr_text_printf(out, "message %d, '%s'", at + 1, tr_event_kind(trace, event));
    if (event->step) tr_text_printf(out, " of step %" PRId64, event->step);
    if (event->node) tr_text_printf(out, " about %s", tr_label_text(trace, event->node));
}

static void say_receiver(const tr_trace *trace, int at, tr_text *out) {
    const tr_event *event = &trace->events.items[at];
    tr_text_printf(out, "%s on %s", tr_label_text(trace, event->to), tr_task_of(trace, event->process));
}

static tr_finding finding_at(const tr_trace *trace, int at, const char *cause) {
    if (at == TR_NONE) return (tr_finding){.cause = cause};
    const tr_event *event = &trace->events.items[at];
    tr_finding finding = {event->step, cause, event->node, event->process};
    tr_vec_push(&finding.chain, at);
    return finding;
}

void tr_describe_parting(const tr_trace *trace, const tr_receipt *missed, tr_findings *out) {
    const int at = event_of(trace, missed);
    tr_finding finding = finding_at(trace, at, "message");
    tr_text_printf(&finding.story, "the replay lacks some of the recorded outputs\ncause: it never came to ");
    say_message(trace, at, &finding.story);
    tr_text_printf(&finding.story, "; that may have needed something that a trace does not hold\n");
    tr_vec_push(out, finding);
}

/* ---- A stop ---- */

static int by_receiver(const void *a, const void *b, void *events) {
    const tr_event *x = (const tr_event *)events + *(const int *)a,
                   *y = (const tr_event *)events + *(const int *)b;
    if (x->to != y->to) return x->to - y->to;
    return (x->handled_ns > y->handled_ns) - (x->handled_ns < y->handled_ns);
}

typedef TR_VEC(int) event_list;

/* The recorded events of the messages that wait, by receiver and then in the order of their turns. */
static event_list gather_mail(const tr_trace *trace, const tr_sequencer *sequencer) {
    tr_table waiting = {0};
    tr_arena arena = {0};
    for (const tr_held *held = TAILQ_FIRST(&sequencer->held); held; held = TAILQ_NEXT(held, link)) {
        if (!held->receipt) continue;
        uint64_t *id = tr_arena_copy(&arena, &(uint64_t){tr_receipt_id(held->receipt)}, sizeof *id);
        tr_table_put(&waiting, tr_id_key(id), id);
    }
    event_list mail = {0};
    for (int at = 0; at < trace->events.count; at++)
        if (tr_table_remove(&waiting, tr_id_key(&trace->events.items[at].id))) tr_vec_push(&mail, at);
    if (mail.count) qsort_r(mail.items, (size_t)mail.count, sizeof(int), by_receiver, trace->events.items);
    tr_table_free(&waiting);
    tr_arena_free(&arena);
    return mail;
}

static json_t *say_mail(const tr_trace *trace, const tr_sequencer *sequencer, tr_text *story) {
    event_list mail = gather_mail(trace, sequencer);
    json_t *ids = json_array();
    for (int i = 0; i < mail.count; i++) {
        if (!i || trace->events.items[mail.items[i]].to != trace->events.items[mail.items[i - 1]].to) {
            tr_text_printf(story, "  ");
            say_receiver(trace, mail.items[i], story);
            tr_text_printf(story, " has in its mailbox:\n");
        }
        tr_text_printf(story, "    ");
        say_message(trace, mail.items[i], story);
        tr_text_printf(story, "\n");
        json_array_append_new(ids, json_integer(mail.items[i] + 1));
    }
    tr_vec_free(&mail);
    return ids;
}

static void say_waits(const tr_trace *replayed, tr_text *story) {
    tr_arena arena = {0};
    for (const tr_open_wait *wait = replayed->waits.items;
         wait < replayed->waits.items + replayed->waits.count; wait++) {
        if (wait->cell.failed_ns != TR_NEVER) continue;
        const tr_label *actor = &replayed->labels.items[wait->cell.actor];
        const char *task = strstr(actor->whole.data, "/job:"),
                   *other = tr_label_text(replayed, (int)wait->cell.other);
        if (tr_starts_with(other, "/job:")) other = tr_short_task(other, &arena);
        tr_text_printf(story, "  in step %" PRIu64 ", %.*s%s%s waits ", wait->cell.step,
                       (int)strcspn(actor->text, " "), actor->text, task ? " on " : "",
                       task ? tr_short_task(task, &arena) : "");
        tr_wait_phrase(&wait->cell, tr_bytes_of(tr_label_text(replayed, (int)wait->cell.node)),
                       tr_bytes_of(other), wait->text, story);
        tr_text_printf(story, "\n");
    }
    tr_arena_free(&arena);
}

void tr_describe_scene(const tr_trace *trace, const tr_trace *replayed, const tr_sequencer *sequencer,
                       const tr_receipt *next, tr_findings *out) {
    const int at = event_of(trace, next);
    tr_finding finding = finding_at(trace, at, "stop");
    tr_text_printf(&finding.story, "stopped before ");
    say_message(trace, at, &finding.story);
    tr_text_printf(&finding.story, "\n");
    finding.more = json_pack("{so}", "mail", say_mail(trace, sequencer, &finding.story));
    say_waits(replayed, &finding.story);
    tr_text_printf(&finding.story,
                   "cause: --stop-at; to follow that message in gdb, break at tr_replay_stop\n");
    tr_vec_push(out, finding);
}
