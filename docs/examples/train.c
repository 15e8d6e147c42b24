/* Trains, saves a checkpoint and restores it in another session: train docs/examples/slope.pbtxt PREFIX */
#include "example.h"

#include <string.h>

static void run(troupe_model *model, const char *target, const troupe_value *feeds, int count,
                TF_Status *status) {
    troupe_run(model,
               &(troupe_step){.feeds = feeds, .feed_count = count, .targets = &target, .target_count = 1},
               status);
    check(status);
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    TF_Status *status = TF_NewStatus();
    const troupe_value file = {"file", TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString))};
    TF_StringInit(TF_TensorData(file.tensor));
    TF_StringCopy(TF_TensorData(file.tensor), argv[2], strlen(argv[2]));

    troupe_model *model = troupe_load(argv[1], NULL, status);
    check(status);
    run(model, "init", NULL, 0, status);
    for (int step = 0; step < 200; step++) {
        const float x = (float)(step % 4);
        const troupe_value sample[] = {{"x", scalar(x)}, {"y", scalar(3 * x)}};
        run(model, "train", sample, 2, status);
        TF_DeleteTensor(sample[0].tensor);
        TF_DeleteTensor(sample[1].tensor);
    }
    run(model, "save", &file, 1, status);
    troupe_close(model);

    model = troupe_load(argv[1], NULL, status);
    check(status);
    run(model, "restore", &file, 1, status);
    troupe_value slope = {"slope", NULL};
    troupe_run(model, &(troupe_step){.fetches = &slope, .fetch_count = 1}, status);
    check(status);
    printf("the slope is %.2f\n", value_of(slope.tensor));
    troupe_close(model);
    TF_DeleteTensor(file.tensor);
    TF_DeleteStatus(status);
    return 0;
}
