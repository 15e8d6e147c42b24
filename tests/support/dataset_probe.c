#include "tests/support/dataset_probe.h"

#include "graph/ops/data/cursor.h"

enum {
    REQUESTS = 6,
    BUDGET = 200
};

typedef struct {
    tr_driver driver;
    tr_resources *device;
} prober;

static tr_job *fail_call(tr_driver *driver, const tr_dataset *dataset, const tr_func *function,
                         tr_tuple *arguments) {
    (void)driver, (void)dataset, (void)function;
    tr_tuple_free(arguments);
    return tr_memdup(&(tr_job){true, tr_invalid("there are no functions here")}, sizeof(tr_job));
}

static tr_job *visit_now(tr_driver *driver, const tr_dataset *dataset, tr_site site, tr_stage_fn *stage,
                         tr_tensor *input) {
    tr_tensor *output = NULL;
    tr_call call = {.input_count = input != NULL,
                    .output_count = 1,
                    .in = &input,
                    .out = &output,
                    .resources = site == TR_ON_DEVICE ? ((prober *)driver)->device : NULL,
                    .carry = tr_object_retain(dataset)};
    tr_job job = {true, stage(&call)};
    if (!job.status) job.results = tr_tuple_of(output);
    tr_call_clear(&call);
    return tr_memdup(&job, sizeof job);
}

static void drop(tr_driver *driver, tr_job *job) {
    (void)driver;
    tr_status_free(job->status);
    tr_tuple_free(job->results);
    free(job);
}

static tr_cursor *stay_here(tr_driver *driver, const tr_dataset *dataset, const tr_placement *placement,
                            int depth) {
    (void)placement;
    return tr_cursor_open_here(driver, dataset, depth);
}

void probe_dataset(const tr_tensor *tensor, tr_resources *device) {
    static const tr_driver_calls calls = {fail_call, visit_now, drop, stay_here};
    const tr_dataset *dataset = NULL;
    tr_status_free(tr_dataset_in(tensor, &dataset));
    if (!dataset) return;
    prober self = {{&calls, .budget = BUDGET}, device};
    tr_cursor *cursor = tr_cursor_open(&self.driver, dataset, 0);
    for (int i = 0; i < REQUESTS; i++) {
        tr_tuple *element = NULL;
        tr_status *status = tr_next(cursor, &element);
        if (tr_is_failure(status)) tr_status_free(status);
        tr_tuple_free(element);
    }
    tr_cursor_close(&cursor);
}
