/* One replica of a data-parallel job. Start it once for each address:
 *
 *     data_parallel data_parallel.pbtxt CHECKPOINT STEPS RANK HOST:PORT,HOST:PORT,...
 */
#include "training.h"

#include <troupe_cluster.h>

typedef struct {
    const char *checkpoint;
    int steps, rank, replicas;
} job;

static troupe_value group_size(const job *self) {
    const troupe_value size = {"replicas", TF_AllocateTensor(TF_INT32, NULL, 0, sizeof(int32_t))};
    *(int32_t *)TF_TensorData(size.tensor) = self->replicas;
    return size;
}

static bool train(troupe_model *model, const job *self, TF_Status *status) {
    int step = 0;
    if (!(self->rank ? run(model, "init", NULL, 0, status)
                     : restore_or_begin(model, self->checkpoint, status)) ||
        !run(model, "agree", (troupe_value[]){group_size(self)}, 1, status) ||
        !report(model, "starting at", &step, status))
        return false;
    while (step < self->steps) {
        const float x =
            (float)((step * self->replicas + self->rank) % 5); /* this replica's share of the data */
        if (!run(model, "train", (troupe_value[]){{"x", scalar(x)}, {"y", scalar(3 * x)}, group_size(self)},
                 3, status))
            return false;
        if (++step % STEPS_A_CHECKPOINT || self->rank) continue;
        if (!run_on_file(model, "save", self->checkpoint, status) || !report(model, "saved", &step, status))
            return false;
    }
    return report(model, "finished", &step, status);
}

int main(int argc, char **argv) {
    if (argc < 6) return 2;
    job self = {argv[2], (int)strtol(argv[3], NULL, 10), (int)strtol(argv[4], NULL, 10), 0};
    char own_address[256] = "", own_task[32];
    for (const char *next = argv[5]; *next; self.replicas++) {
        const int length = (int)strcspn(next, ",");
        if (self.replicas == self.rank) snprintf(own_address, sizeof own_address, "%.*s", length, next);
        next += length + (next[length] == ',');
    }
    snprintf(own_task, sizeof own_task, "*=worker:%d", self.rank);

    /* The program is its own worker, and runs all of the graph there. */
    TF_Status *status = TF_NewStatus();
    TF_Server *server = troupe_server_new(NULL, 0, own_address, NULL, status);
    check(status);
    TF_ServerStart(server, status);
    check(status);
    const troupe_options options = {.cluster = argv[5], .place = (const char *[]){own_task, NULL}};
    troupe_model *model = troupe_load(argv[1], &options, status);
    check(status);
    while (!train(model, &self, status)) pause_to_retry(status);
    troupe_close(model);
    TF_DeleteServer(server);
    TF_DeleteStatus(status);
    return 0;
}
