#include "graph/math/habit.h"

#include "base/memory.h"

/* Places in a period. Before the trials comes the warm-up, with help, and after them the way that won. */
enum {
    TRIAL_WITH_HELP = TR_HABIT_WARM_UP,
    TRIAL_ALONE = TRIAL_WITH_HELP + TR_HABIT_TRIAL,
    SETTLED = TRIAL_ALONE + TR_HABIT_TRIAL,
};

static int place_of(const tr_habit *self) {
    return self->runs % TR_HABIT_PERIOD;
}

bool tr_habit_wants_time(const tr_habit *self) {
    return place_of(self) >= TRIAL_WITH_HELP && place_of(self) < SETTLED;
}

bool tr_habit_wants_help(const tr_habit *self) {
    if (place_of(self) < SETTLED) return place_of(self) < TRIAL_ALONE;
    /* Help takes a core, so it must win by more than chance. */
    return self->best_ns[0] < self->best_ns[1] - self->best_ns[1] / 32;
}

void tr_habit_note(tr_habit *self, int64_t now_ns) {
    const int place = place_of(self);
    if (tr_habit_wants_time(self)) {
        uint32_t *best = &self->best_ns[place >= TRIAL_ALONE];
        /* The round that ends with the first run of a trial began before it. */
        const bool is_first = place == TRIAL_WITH_HELP || place == TRIAL_ALONE;
        *best = is_first ? UINT32_MAX : (uint32_t)tr_min(*best, (uint32_t)now_ns - self->last_ns);
        self->last_ns = (uint32_t)now_ns;
    }
    self->runs++;
}
