#include "base/parallel.h"

#include "base/memory.h"
#include "base/tstring.h"
#include "base/tuning.h"

void tr_parallel_for(tr_team team, int64_t count, int64_t cost, tr_range_fn *body, void *context) {
    if (count <= 0) return;
    if (team.threads > 1 && count > 1 && !tr_strings_have_begun()) {
        const int64_t worthwhile = tr_ceil_div(TR_PIECE_CYCLES, tr_max(cost, 1));
        if (count >= 2 * worthwhile) {
            const int64_t grain = tr_max(worthwhile, count / ((int64_t)team.threads * TR_PIECES_A_THREAD));
            const int64_t cycles = tr_min(count, INT32_MAX) * tr_min(cost, INT32_MAX);
            team.crew->run(team.crew, team.threads, count, grain, cycles, body, context);
            return;
        }
    }
    body(context, 0, count);
}
