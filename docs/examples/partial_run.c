/* Feeds and fetches one step in two stages: partial_run docs/examples/slope.pbtxt */
#include "example.h"

static TF_Output output(const troupe_model *model, const char *node) {
    return (TF_Output){TF_GraphOperationByName(troupe_graph(model), node), 0};
}

int main(int argc, char **argv) {
    TF_Status *status = TF_NewStatus();
    troupe_model *model = troupe_load(argc > 1 ? argv[1] : NULL, NULL, status);
    check(status);
    troupe_run(model, &(troupe_step){.targets = (const char *[]){"init"}, .target_count = 1}, status);
    check(status);

    const TF_Output feeds[] = {output(model, "x"), output(model, "y")};
    const TF_Output fetches[] = {output(model, "guess"), output(model, "error")};
    const char *handle = NULL;
    TF_SessionPRunSetup(troupe_session(model), feeds, 2, fetches, 2, NULL, 0, &handle, status);
    check(status);

    /* The guess comes before the truth is known, and is not computed again for the error. */
    TF_Tensor *values[] = {scalar(100), scalar(2)}, *results[2];
    for (int stage = 0; stage < 2; stage++) {
        TF_SessionPRun(troupe_session(model), handle, &feeds[stage], &values[stage], 1, &fetches[stage],
                       &results[stage], 1, NULL, 0, status);
        check(status);
        TF_DeleteTensor(values[stage]);
    }
    printf("the guess was %g, and off by %g\n", value_of(results[0]), value_of(results[1]));

    TF_DeletePRunHandle(handle);
    troupe_close(model);
    TF_DeleteStatus(status);
    return 0;
}
