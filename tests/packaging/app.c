/* A user's program: app MODEL WORKERS reads a digit, and counts the devices that lie in workers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <troupe.h>

static const char picture[] = "......."
                              ".#####."
                              ".....#."
                              "....#.."
                              "...#..."
                              "..#...."
                              "..#...."
                              "..#...."
                              ".......";

static void check(const TF_Status *status) {
    if (TF_GetCode(status) == TF_OK) return;
    fprintf(stderr, "%s\n", TF_Message(status));
    exit(1);
}

static int count_workers(const troupe_model *model, TF_Status *status) {
    TF_DeviceList *devices = TF_SessionListDevices(troupe_session(model), status);
    check(status);
    int count = 0;
    for (int i = 0; i < TF_DeviceListCount(devices); i++)
        count += strstr(TF_DeviceListName(devices, i, status), "/job:worker/") != NULL;
    TF_DeleteDeviceList(devices);
    return count;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    TF_Status *status = TF_NewStatus();
    const troupe_options options = {.processes = (int)strtol(argv[2], NULL, 10)};
    troupe_model *model = troupe_load(argv[1], &options, status);
    check(status);

    TF_Tensor *pixels = TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, 63}, 2, 63 * sizeof(float));
    for (int i = 0; i < 63; i++) ((float *)TF_TensorData(pixels))[i] = picture[i] == '#' ? 9 : 0;
    troupe_value in = {"pixels", pixels}, out = {"digit", NULL};
    const troupe_step step = {.feeds = &in, .feed_count = 1, .fetches = &out, .fetch_count = 1};
    troupe_run(model, &step, status);
    check(status);
    printf("a %d, by %d workers\n", (int)*(int64_t *)TF_TensorData(out.tensor), count_workers(model, status));

    TF_DeleteTensor(out.tensor);
    TF_DeleteTensor(pixels);
    troupe_close(model);
    TF_DeleteStatus(status);
    return 0;
}
