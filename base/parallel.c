#include "base/parallel.h"

#include "base/memory.h"
#include "base/tstring.h"

enum {
    PIECE_CYCLES = 8000, /* less would be lost in claiming it and moving its data to another core */
    PIECES_A_THREAD = 8, /* enough to even out threads that start late */
};

void tr_parallel_for(tr_team team, int64_t count, int64_t cost, tr_range_fn *body, void *context) {
    if (count <= 0) return;
    if (team.threads > 1 && count > 1 && !tr_strings_have_begun()) {
        const int64_t worthwhile = tr_ceil_div(PIECE_CYCLES, tr_max(cost, 1));
        if (count >= 2 * worthwhile) {
            const int64_t grain = tr_max(worthwhile, count / ((int64_t)team.threads * PIECES_A_THREAD));
            team.crew->run(team.crew, team.threads, count, grain, body, context);
            return;
        }
    }
    body(context, 0, count);
}
