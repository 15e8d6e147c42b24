#include "graph/math/habit.h"

#include "base/memory.h"

/* A period begins with a trial: first of the way in use, then of the other. */
static int place_of(const tr_habit *self) {
    return self->runs % TR_HABIT_PERIOD;
}

bool tr_habit_wants_time(const tr_habit *self) {
    return place_of(self) < 2 * TR_HABIT_TRIAL;
}

bool tr_habit_wants_help(const tr_habit *self) {
    const bool tries_the_other = place_of(self) / TR_HABIT_TRIAL == 1;
    return self->works_alone == tries_the_other;
}

void tr_habit_note(tr_habit *self, int64_t now_ns) {
    if (place_of(self) == 0) self->best_ns[0] = self->best_ns[1] = UINT32_MAX;
    /* The round that ends with the first run of a way was not all of that way. */
    if (tr_habit_wants_time(self) && place_of(self) % TR_HABIT_TRIAL) {
        uint32_t *best = &self->best_ns[!tr_habit_wants_help(self)];
        *best = (uint32_t)tr_min(*best, (uint32_t)now_ns - self->last_ns);
    }
    self->last_ns = (uint32_t)now_ns;
    self->runs++;
    /* Help takes a core, so it must win by more than chance. */
    if (place_of(self) == 2 * TR_HABIT_TRIAL)
        self->works_alone = self->best_ns[0] > self->best_ns[1] - self->best_ns[1] / 16;
}
