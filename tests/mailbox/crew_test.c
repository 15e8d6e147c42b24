#include "mailbox/internal.h"
#include "tests/support/check.h"

enum {
    ITEMS = 1009,
    COSTLY = 1000000,
};

typedef struct {
    tr_team team;
    atomic_int visits[ITEMS];
    atomic_int extensions;
} tally;

static void visit_and_extend(void *context, int64_t begin, int64_t end) {
    tally *self = context;
    while (begin < end) {
        for (; begin < end; begin++) self->visits[begin]++;
        end = tr_extend_piece(self->team, self, end);
        self->extensions += end > begin;
    }
}

static void extended_pieces_cover_each_item_once(void **state) {
    (void)state;
    tr_crew *crew = tr_crew_new(3);
    int extensions = 0;
    for (int round = 0; round < 200; round++) {
        tally self = {{crew, 1 + round % 4}};
        const int count = ITEMS - 5 * round;
        tr_parallel_for(self.team, count, COSTLY, visit_and_extend, &self);
        for (int item = 0; item < ITEMS; item++) assert_int_equal(self.visits[item], item < count);
        extensions += self.extensions;
    }
    assert_true(extensions > 0);
    tr_crew_free(crew);
}

/* Its own loop is too cheap to share, and so is not the one that the crew has on this thread. */
static void run_a_cheap_loop(void *context, int64_t begin, int64_t end) {
    tally *outer = context;
    for (int64_t item = begin; item < end; item++) {
        tally inner = {outer->team};
        tr_parallel_for(inner.team, end, 1, visit_and_extend, &inner);
        outer->visits[item] += 1 + inner.extensions;
    }
}

static void an_inner_loop_cannot_take_an_outer_one_s_pieces(void **state) {
    (void)state;
    tally self = {{tr_crew_new(1), 2}};
    tr_parallel_for(self.team, 64, COSTLY, run_a_cheap_loop, &self);
    for (int item = 0; item < 64; item++) assert_int_equal(self.visits[item], 1);
    tr_crew_free(self.team.crew);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(extended_pieces_cover_each_item_once),
                                       cmocka_unit_test(an_inner_loop_cannot_take_an_outer_one_s_pieces)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
