/* Listing devices, and resetting what they hold. */
#include "actors/remote/member.h"
#include "api/tf/session.h"
#include "api/tf/status.h"
#include "api/tf/worker_questions.h"
#include "mailbox/scheduler.h"

struct TF_DeviceList {
    const tr_device_set *devices;
    int count; /* a cluster's leaves out the session's own */
    uint64_t incarnations[];
};

TF_DeviceList *TF_SessionListDevices(TF_Session *session, TF_Status *status) {
    if (!tr_report(status, session ? NULL : tr_invalid("the session is NULL"))) return NULL;
    const tr_env *env = session->env;
    TF_DeviceList *list = tr_alloc(sizeof *list + (size_t)env->options.devices->count * sizeof(uint64_t));
    list->devices = tr_object_retain(env->options.devices);
    list->count = env->membership ? env->options.remote_count : list->devices->count;
    for (int i = 0; i < list->count; i++) list->incarnations[i] = env->device_actors[i].incarnation;
    if (!env->membership ||
        tr_report(status, tr_api_ask_incarnations(env->membership->cluster, list->incarnations)))
        return list;
    TF_DeleteDeviceList(list);
    return NULL;
}

void TF_DeleteDeviceList(TF_DeviceList *list) {
    if (list) tr_object_release(list->devices);
    free(list);
}

int TF_DeviceListCount(const TF_DeviceList *list) {
    return list ? list->count : 0;
}

static bool has_device(const TF_DeviceList *list, int index, TF_Status *status) {
    const int count = TF_DeviceListCount(list);
    return tr_report(status, index >= 0 && index < count
                                 ? NULL
                                 : tr_invalid("a list of %d devices has no device %d", count, index));
}

const char *TF_DeviceListName(const TF_DeviceList *list, int index, TF_Status *status) {
    return has_device(list, index, status) ? list->devices->entries[index].name : NULL;
}

const char *TF_DeviceListType(const TF_DeviceList *list, int index, TF_Status *status) {
    return has_device(list, index, status) ? list->devices->entries[index].spec.type : NULL;
}

/* A CPU has no memory of its own. This is TensorFlow's figure, which neither of us enforces. */
int64_t TF_DeviceListMemoryBytes(const TF_DeviceList *list, int index, TF_Status *status) {
    return has_device(list, index, status) ? INT64_C(256) << 20 : -1;
}

uint64_t TF_DeviceListIncarnation(const TF_DeviceList *list, int index, TF_Status *status) {
    return has_device(list, index, status) ? list->incarnations[index] : 0;
}

static tr_status *check_containers(const char *const *containers, int count) {
    for (int i = 0; i < count; i++)
        if (!containers || !containers[i]) return tr_invalid("a container's name is NULL");
    return NULL;
}

tr_status *tr_api_reset(const TF_Session *session, const char *const *containers, int count) {
    TR_TRY(check_containers(containers, count));
    if (session->replicas.count > 1)
        return tr_error(TR_FAILED_PRECONDITION, "the state of a model that has replicas cannot be changed");
    const tr_membership *membership = session->env->membership;
    if (membership) TR_TRY(tr_api_reset_cluster(membership->cluster, (const char **)containers, count));
    for (int i = 0; i < tr_max(count, 1); i++)
        TR_TRY(tr_api_request(
            session, &(tr_session_request){.what = TR_RESET, .container = count > 0 ? containers[i] : ""}));
    return NULL;
}

/* A session's devices are its own, so each open one is told. Their later steps come after, in their
 * mailboxes. */
static void reset_this_process(const char *const *containers, int count) {
    tr_scheduler *scheduler = tr_scheduler_of_process();
    tr_ctx *ctx = tr_enter(scheduler);
    for (int i = 0; i < tr_max(count, 1); i++) tr_reset_local_sessions(ctx, count > 0 ? containers[i] : "");
    tr_leave(ctx);
    tr_scheduler_release(scheduler);
}

void TF_Reset(const TF_SessionOptions *opt, const char **containers, int ncontainers, TF_Status *status) {
    if (!tr_report(status, check_containers(containers, ncontainers))) return;
    const struct tr_cluster *cluster = NULL;
    if (!tr_report(status, tr_api_cluster_of(opt, &cluster))) return;
    if (cluster)
        tr_report(status, tr_api_reset_cluster(cluster, containers, ncontainers));
    else
        reset_this_process(containers, ncontainers);
    tr_object_release(cluster);
}
