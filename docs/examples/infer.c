/* Loads a SavedModel, and runs its signature by name: infer docs/examples/digits */
#include <stdio.h>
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

int main(int argc, char **argv) {
    TF_Tensor *pixels = TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, 63}, 2, 63 * sizeof(float));
    for (int i = 0; i < 63; i++) ((float *)TF_TensorData(pixels))[i] = picture[i] == '#' ? 9 : 0;

    TF_Status *status = TF_NewStatus();
    troupe_model *model = troupe_load(argc > 1 ? argv[1] : NULL, NULL, status);
    troupe_value in = {"pixels", pixels}, out = {"digit", NULL};
    const troupe_step step = {.feeds = &in, .feed_count = 1, .fetches = &out, .fetch_count = 1};
    if (model) troupe_run(model, &step, status);
    if (out.tensor)
        printf("it is a %d\n", (int)*(int64_t *)TF_TensorData(out.tensor));
    else
        fprintf(stderr, "%s\n", TF_Message(status));

    const int failed = TF_GetCode(status) != TF_OK;
    TF_DeleteTensor(out.tensor);
    TF_DeleteTensor(pixels);
    troupe_close(model);
    TF_DeleteStatus(status);
    return failed;
}
