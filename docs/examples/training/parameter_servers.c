/* Drives two workers, which update the variables on two parameter servers without waiting for each other:
 *
 *     parameter_servers parameter_servers.pbtxt CHECKPOINT STEPS 'ps=HOST:PORT,HOST:PORT
 * worker=HOST:PORT,HOST:PORT'
 */
#include "training.h"

#include <pthread.h>

enum {
    WORKERS = 2
};

typedef struct {
    troupe_model *model;
    int index;
    TF_Status *status;
    pthread_t thread;
} worker;

/* One worker's steps between two checkpoints. */
static void *work(void *argument) {
    worker *self = argument;
    const char digit = (char)('0' + self->index);
    const char x_name[] = {'x', digit, 0}, y_name[] = {'y', digit, 0},
               target[] = {'t', 'r', 'a', 'i', 'n', digit, 0};
    for (int i = self->index; i < STEPS_A_CHECKPOINT; i += WORKERS) {
        const float x = (float)(i % 5);
        if (!run(self->model, target, (troupe_value[]){{x_name, scalar(x)}, {y_name, scalar(3 * x)}}, 2,
                 self->status))
            break;
    }
    return NULL;
}

static bool run_workers(troupe_model *model, TF_Status *status) {
    worker workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.model = model, .index = i, .status = TF_NewStatus()};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0) exit(1);
    }
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(workers[i].thread, NULL);
        if (TF_GetCode(workers[i].status) != TF_OK)
            TF_SetStatus(status, TF_GetCode(workers[i].status), TF_Message(workers[i].status));
        TF_DeleteStatus(workers[i].status);
    }
    return TF_GetCode(status) == TF_OK;
}

static bool train(troupe_model *model, const char *checkpoint, int steps, TF_Status *status) {
    int step = 0;
    if (!restore_or_begin(model, checkpoint, status) || !report(model, "starting at", &step, status))
        return false;
    while (step < steps)
        if (!run_workers(model, status) || !run_on_file(model, "save", checkpoint, status) ||
            !report(model, "saved", &step, status))
            return false;
    return report(model, "finished", &step, status);
}

int main(int argc, char **argv) {
    if (argc < 5) return 2;
    TF_Status *status = TF_NewStatus();
    troupe_model *model = troupe_load(argv[1], &(troupe_options){.cluster = argv[4]}, status);
    check(status);
    while (!train(model, argv[2], (int)strtol(argv[3], NULL, 10), status)) pause_to_retry(status);
    troupe_close(model);
    TF_DeleteStatus(status);
    return 0;
}
