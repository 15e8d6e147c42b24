/* What the two training programs share. Each function that returns a bool gives false if its step has failed.
 */
#include "../example.h"

#include <string.h>
#include <unistd.h>

enum {
    STEPS_A_CHECKPOINT = 100
};

/* Deletes the feeds. */
static inline bool run(troupe_model *model, const char *target, troupe_value *feeds, int count,
                       TF_Status *status) {
    troupe_run(model,
               &(troupe_step){.feeds = feeds, .feed_count = count, .targets = &target, .target_count = 1},
               status);
    for (int i = 0; i < count; i++) TF_DeleteTensor(feeds[i].tensor);
    return TF_GetCode(status) == TF_OK;
}

static inline bool run_on_file(troupe_model *model, const char *target, const char *prefix,
                               TF_Status *status) {
    troupe_value file = {"file", TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString))};
    TF_StringInit(TF_TensorData(file.tensor));
    TF_StringCopy(TF_TensorData(file.tensor), prefix, strlen(prefix));
    return run(model, target, &file, 1, status);
}

/* A save replaces the checkpoint only once it is whole, so a kill at any moment leaves a good one, or none.
 */
static inline bool restore_or_begin(troupe_model *model, const char *prefix, TF_Status *status) {
    if (run_on_file(model, "restore", prefix, status)) return true;
    return TF_GetCode(status) == TF_NOT_FOUND && run(model, "init", NULL, 0, status);
}

/* Prints the state, and gives the count of steps. */
static inline bool report(troupe_model *model, const char *what, int *steps, TF_Status *status) {
    troupe_value state[] = {{"steps", NULL}, {"slope", NULL}};
    troupe_run(model, &(troupe_step){.fetches = state, .fetch_count = 2}, status);
    if (TF_GetCode(status) != TF_OK) return false;
    *steps = (int)value_of(state[0].tensor);
    printf("%s step %d with slope %.2f\n", what, *steps, value_of(state[1].tensor));
    fflush(stdout);
    return true;
}

/* After a failure. It exits unless that came of a lost process. */
static inline void pause_to_retry(const TF_Status *status) {
    const TF_Code code = TF_GetCode(status);
    const bool is_lost = code == TF_UNAVAILABLE || code == TF_ABORTED || code == TF_DEADLINE_EXCEEDED;
    /* A worker that has restarted has no variables. */
    const bool is_blank = code == TF_FAILED_PRECONDITION || code == TF_NOT_FOUND;
    if (!is_lost && !is_blank) check(status);
    fprintf(stderr, "starting again: %s\n", TF_Message(status));
    usleep(200000);
}
