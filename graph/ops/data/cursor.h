/* A cursor is a place in a dataset, and a resumable state machine: one that cannot go on says TR_LATER, keeps
 * all that it has, and is asked again when something has happened. A tree of cursors belongs to one actor,
 * which they know only as their driver. */
#pragma once

#include "graph/ops/data/dataset.h"

/* Two statuses that are no failures, so that TR_TRY passes them on too. Never free or wrap them. */
extern tr_status tr_signals[2];
#define TR_LATER (&tr_signals[0])
#define TR_END (&tr_signals[1])

static inline bool tr_is_failure(const tr_status *status) {
    return status && status != TR_LATER && status != TR_END;
}

/* Work that another actor does for a cursor. */
typedef struct {
    bool done;
    tr_status *status;
    tr_tuple *results;
} tr_job;

typedef struct tr_driver tr_driver;

typedef struct {
    /* Runs a function among the attributes of the dataset's node. Takes the arguments. */
    tr_job *(*call)(tr_driver *self, const tr_dataset *dataset, const tr_func *function, tr_tuple *arguments);
    /* Runs `stage` on the dataset's device, or TR_ON_FILES. Its call carries the dataset, has `input` unless
     * that is NULL, and may make one output. It runs even if the job is dropped. */
    tr_job *(*visit)(tr_driver *self, const tr_dataset *dataset, tr_site site, tr_stage_fn *stage,
                     tr_tensor *input);
    /* Frees a job, and cancels it if it is not done. */
    void (*drop)(tr_driver *self, tr_job *job);
    /* A cursor that stands for one in another actor. `placement` is copied. */
    tr_cursor *(*branch)(tr_driver *self, const tr_dataset *dataset, const tr_placement *placement,
                         int depth);
} tr_driver_calls;

struct tr_driver {
    const tr_driver_calls *calls;
    tr_team team;
    int budget; /* elements that may still be asked for in this turn */
    /* For traces. */
    tr_cursor *asking;  /* the one whose `next` is running */
    tr_cursor *holding; /* of those that have said TR_LATER in this turn, the one to blame */
};

enum {
    TR_MANY_TAKEN = 256 /* a stage that has taken more for one element is to blame, whatever its inputs do */
};

struct tr_cursor {
    const tr_dataset_kind *kind;
    const tr_dataset *dataset; /* it holds a reference */
    tr_driver *driver;
    int depth;
    bool ended;
    int64_t taken;       /* from its inputs, since it last gave an element */
    uint32_t trace_name; /* its driver's to set */
    /* For the kind's use. The first two are closed and dropped with the cursor. */
    tr_cursor *input;
    tr_job *job;
    int64_t position;
};

/* Where the dataset's placement says. */
tr_cursor *tr_cursor_open(tr_driver *driver, const tr_dataset *dataset, int depth);
/* In this driver, whatever the placement. */
tr_cursor *tr_cursor_open_here(tr_driver *driver, const tr_dataset *dataset, int depth);
/* Only its own struct: no input is opened. */
tr_cursor *tr_cursor_new(const tr_dataset_kind *kind, tr_driver *driver, const tr_dataset *dataset,
                         int depth);
/* Closes *cursor, which may be NULL, and clears it. */
void tr_cursor_close(tr_cursor **cursor);

/* Gives the next element, of the dataset's types, or TR_LATER, TR_END or a failure. After a failure it may be
 * asked again. */
tr_status *tr_next(tr_cursor *self, tr_tuple **out);

/* ---- For kinds ---- */

/* Replaces the input with a new cursor on `dataset`. */
void tr_reopen_input(tr_cursor *self, const tr_dataset *dataset);
/* Borrowed from the results of a function. */
tr_status *tr_returned_dataset(const tr_tuple *results, const tr_dataset **out);
/* Opens the dataset that a function has returned, and takes its results. `placement` may be NULL. */
tr_status *tr_open_result(tr_cursor *self, tr_tuple *results, const tr_placement *placement, tr_cursor **out);
/* A `next` that gives the input's elements. */
tr_status *tr_pass_through(tr_cursor *self, tr_tuple **out);

/* Calls the dataset's function on a state, an element and what it captures. Both may be NULL. Takes the
 * element. */
tr_job *tr_call_function(tr_cursor *self, const tr_tuple *state, tr_tuple *element);
/* TR_LATER, or else its outcome: then the job is freed and cleared. */
tr_status *tr_job_finish(tr_cursor *self, tr_job **job, tr_tuple **out);
/* Accepts NULL. */
void tr_job_drop(tr_cursor *self, tr_job *job);
/* The function's results for `state`, which may be NULL, and the input's next element. Uses `job`. */
tr_status *tr_next_mapped(tr_cursor *self, const tr_tuple *state, tr_tuple **out);

/* Fails unless a tuple has these types and, if `shapes` is not NULL, fits those. */
tr_status *tr_check_element(const tr_tuple *element, int width, const tr_dtype *types,
                            const tr_shape *shapes);
