/* Waiting for other threads by events, and kernels that tell tests where and when they run. */
#pragma once

#include "troupe.h"

#include <pthread.h>

/* A count that threads raise and wait for. Start it as LATCH. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t raised;
    int count;
    TF_Code code; /* the last failure that latch_done was given */
} latch;

#define LATCH                                                                                                \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, TF_OK }

void latch_raise(latch *self);
void latch_wait(latch *self, int count);
int latch_count(latch *self);
troupe_done latch_done;

/* What the op "Gate(x: float) -> float" uses. It passes x on, once it is let through. */
typedef struct {
    latch entered, opened; /* the nth run goes on when `opened` has reached n */
    char thread[16];       /* of the last run */
    int threads;           /* that it was allowed */
} gate;

/* Registers the op if need be, and starts its counts again. With `open`, nothing waits. */
gate *use_gate(int open);

TF_Tensor *float_scalar(float value);
/* Deletes the tensor. */
float take_float(TF_Tensor *tensor);
