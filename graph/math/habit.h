/* What a thread has learnt about a short job that it does again and again: whether help pays.
 *
 * That hangs on how far apart the cores are, which varies among machines and even from moment to moment. So
 * now and then the job is tried both ways, which must give the same result. What is timed is the whole round
 * from one run to the next, as help also slows the work around a job, whose data it takes to another core. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Counts of runs. */
enum {
    TR_HABIT_PERIOD = 16384,
    TR_HABIT_WARM_UP = 1024, /* a helper that has slept may take milliseconds to get a core of its own */
    TR_HABIT_TRIAL = 48,     /* of each way */
};

/* A zeroed one asks for help. */
typedef struct {
    uint16_t runs; /* it wraps at the end of a period */
    uint32_t last_ns;
    uint32_t best_ns[2]; /* the shortest rounds of this trial: with help, and alone */
} tr_habit;

/* These two are about the next run. */
bool tr_habit_wants_help(const tr_habit *self);
bool tr_habit_wants_time(const tr_habit *self);
/* After each run. The time matters only if it was wanted. */
void tr_habit_note(tr_habit *self, int64_t now_ns);
