/* What iterators and branches share: a tree of cursors, and all that those have asked of other actors. */
#pragma once

#include "actors/request.h"
#include "graph/ops/data/cursor.h"

#include <sys/queue.h>

/* What a branch inherits from its consumer. It holds a reference to each part. */
typedef struct {
    const tr_env *env;
    int device, depth;  /* where functions run, and how many calls deep */
    tr_pool *pool;      /* a thread-pool stage's, or NULL */
    tr_refcount *scope; /* of the actors in it, or NULL; see tr_open_scope */
    tr_name iterator;   /* as traces name that actor; TR_NO_NAME before its first turn */
} tr_surroundings;

typedef struct tr_engine tr_engine;

struct tr_engine {
    tr_driver driver;
    tr_surroundings around;
    /* The actor's own work. It runs after every message, until the engine is closed. */
    void (*serve)(tr_engine *self);
    tr_cursor *root;

    tr_table functions;             /* by their attribute's address */
    TAILQ_HEAD(, tr_open_job) jobs; /* that other actors are doing, oldest first */
    int instantiating;
    tr_table branches; /* the cursors that stand for them, by their ids */
    bool closed, stopping, resume_sent;
    tr_wait_cell *wait; /* made when first needed */

    tr_ctx *ctx;   /* of this turn */
    uint64_t step; /* that it is working for, or 0 */
};

/* engine.c */
/* "close pipeline", a bare tr_msg: the actor cancels its work, and stops once that has come back. */
extern const tr_msg_type tr_close_pipeline_type;

/* Retains what surrounds it. */
void tr_engine_init(tr_engine *self, const tr_surroundings *around, void (*serve)(tr_engine *));
/* Around every handler of the actor. The end serves, and sees that it goes on or stops. */
void *tr_engine_begin(void *state, tr_ctx *ctx);
void tr_engine_end(tr_engine *self);
/* Serves again in a later turn. */
void tr_engine_resume(tr_engine *self);
/* The handler of all the messages that the actor has none of its own for. */
void tr_engine_handle(void *state, void *message, tr_ctx *ctx);
void tr_engine_destroy(void *state, tr_ctx *ctx);

/* scope.c */
/* Gives the functions a session number of their own, so that their stateful nodes start afresh. What they
 * leave on the device goes when the last actor has left the scope. */
void tr_open_scope(tr_surroundings *around, tr_ctx *ctx);
void tr_leave_scope(const tr_surroundings *around, tr_ctx *ctx);
/* Lets each kernel have at most `threads`. */
void tr_cap_threads(tr_surroundings *around, int threads);

/* jobs.c */
tr_job *tr_engine_call(tr_driver *driver, const tr_dataset *dataset, const tr_func *func,
                       tr_tuple *arguments);
tr_job *tr_engine_visit(tr_driver *driver, const tr_dataset *dataset, tr_site site, tr_stage_fn *stage,
                        tr_tensor *input);
/* The same at the device of that name, for a call that takes `carry`. */
tr_job *tr_visit_device(tr_engine *self, const char *device, tr_object *carry, tr_stage_fn *stage,
                        tr_tensor *input);
void tr_engine_drop(tr_driver *driver, tr_job *dropped);
/* False if the message is not about a job. */
bool tr_take_job_news(tr_engine *self, tr_msg *message);
/* Moves the functions that are running to another pool. */
void tr_rebind_jobs(tr_engine *self, tr_pool *pool);
void tr_free_functions(tr_engine *self);

/* branch.c */
tr_cursor *tr_engine_branch(tr_driver *driver, const tr_dataset *dataset, const tr_placement *placement,
                            int depth);
/* Ignores a message that is not from a branch. */
void tr_take_branch_news(tr_engine *engine, tr_msg *message);
