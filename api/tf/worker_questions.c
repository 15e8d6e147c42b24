#include "api/tf/worker_questions.h"

#include "api/tf/cluster.h"
#include "api/tf/session.h"
#include "mailbox/scheduler.h"

#include <inttypes.h>

typedef struct {
    const tr_access *access;
    int64_t timeout_ms; /* 0 for as long as a peer may be silent */
} manners;

/* A caller must get no mail after it has left, so the alarm stops the link, which then reports a loss. */
static tr_status *await_answer(tr_ctx *ctx, tr_addr link, int64_t timeout_ms, tr_rpc *answer) {
    if (timeout_ms > 0 && timeout_ms < TR_MAX_SILENCE_MS)
        tr_link_stop_at(ctx, link, tr_now(ctx) + timeout_ms * 1000000);
    tr_msg *message = tr_await(ctx);
    tr_stop(ctx, link);
    tr_status *status = NULL;
    if (message->type == &tr_packet_type) {
        status = tr_rpc_open((tr_packet *)message, answer);
        if (!status) status = tr_rpc_status(answer);
        if (!status && (!answer->envelope.description || !answer->envelope.description->self))
            status = tr_invalid("it does not describe itself");
        status = tr_status_wrap(status, "gives no answer");
    } else if (((tr_lost *)message)->status->code == TR_CANCELLED) {
        status = tr_error(TR_DEADLINE_EXCEEDED, "did not answer within %" PRId64 " ms", timeout_ms);
    } else {
        status = tr_status_copy(((tr_lost *)message)->status);
    }
    for (; message->type != &tr_lost_type; message = tr_await(ctx)) tr_msg_free(message);
    tr_msg_free(message);
    return status;
}

/* Takes the question. The caller frees the answer, even after a failure. */
static tr_status *ask(const char *name, const char *address, manners how, tr_rpc *question, tr_rpc *answer) {
    *answer = tr_rpc_new(TR_KIND(INVALID), 0);
    tr_scheduler *scheduler = tr_api_link_scheduler();
    tr_ctx *ctx = tr_enter(scheduler);
    tr_addr link;
    tr_status *status = tr_link_spawn(ctx, how.access, NULL, &link, NULL);
    if (!status) {
        tr_rpc_deliver(question, link, tr_link_dial(ctx, link, address, true), ctx);
        status = await_answer(ctx, link, how.timeout_ms, answer);
        if (status) status = tr_blame_peer(name, address, status);
    }
    tr_rpc_free(question);
    tr_leave(ctx);
    tr_scheduler_release(scheduler);
    return status;
}

tr_status *tr_api_describe_worker(const char *address, const tr_access *access, int64_t timeout_ms,
                                  tr_rpc *answer) {
    tr_rpc question = tr_rpc_new(TR_KIND(DESCRIBE), 0);
    return ask("the worker", address, (manners){access, timeout_ms}, &question, answer);
}

tr_status *tr_api_reset_cluster(const tr_cluster *cluster, const char **containers, int count) {
    static const char *default_container[] = {""};
    tr_status *status = NULL;
    for (int task = 0; task < cluster->task_count - 1; task++) {
        if (!cluster->tasks[task].cpu_count) continue;
        tr_rpc question = tr_rpc_new(TR_KIND(RESET), 0), answer;
        question.envelope.containers = (char **)(count > 0 ? containers : default_container);
        question.envelope.n_containers = count > 0 ? (size_t)count : 1;
        status = tr_status_first(status, ask(cluster->tasks[task].name, tr_task_address(cluster, task),
                                             (manners){&cluster->access, 0}, &question, &answer));
        tr_rpc_free(&answer);
    }
    return status;
}

tr_status *tr_api_ask_incarnations(const tr_cluster *cluster, uint64_t *out) {
    tr_status *status = NULL;
    for (const tr_task *task = cluster->tasks; !status && task < cluster->tasks + cluster->task_count - 1;
         task++) {
        if (!task->cpu_count) continue;
        tr_rpc question = tr_rpc_new(TR_KIND(DESCRIBE), 0), answer;
        status = ask(task->name, tr_task_address(cluster, (int)(task - cluster->tasks)),
                     (manners){&cluster->access, 0}, &question, &answer);
        for (int i = 0; !status && i < task->cpu_count; i++)
            out[task->first_device + i] = answer.envelope.description->incarnation + 2 * (uint64_t)i;
        tr_rpc_free(&answer);
    }
    return status;
}

tr_status *tr_api_fetch_records(const char *target, const tr_access *access, tr_tensor **out) {
    tr_rpc question = tr_rpc_new(TR_KIND(RECORDS), 0), answer;
    tr_status *status =
        ask("the worker", tr_api_address_in(target), (manners){access, 0}, &question, &answer);
    *out = !status && answer.values.count ? tr_rpc_take(&answer, 0) : NULL;
    if (!status && !*out)
        status = tr_error(TR_FAILED_PRECONDITION, "the worker at %s has its flight recorder off", target);
    tr_rpc_free(&answer);
    return status;
}
