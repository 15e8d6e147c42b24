/* Part of pool_loops.c, which includes it once for each ELEMENT type: what is done with one window. */
#ifdef ELEMENT

/* Raises `best` to the largest taps. A NaN never does so. */
TR_INLINED void TYPED(find_maxima)(const ELEMENT *input, box taps, int lanes, ELEMENT *best) {
    FOR_EACH_TAP(at, taps) {
        tr_prefetch(input + at, AHEAD_BYTES);
        FOR_EACH_LANE(i, lanes) best[i] = best[i] < input[at + i] ? input[at + i] : best[i];
    }
}

TR_INLINED void TYPED(max_lanes)(const job *work, box taps, int lanes) {
    ELEMENT best[MOST_LANES], *out = (ELEMENT *)work->out + taps.pooled;
    FOR_EACH_LANE(i, lanes) best[i] = LOWEST;
    TYPED(find_maxima)(work->input, taps, lanes, best);
    FOR_EACH_LANE(i, lanes) out[i] = best[i];
}

TR_INLINED void TYPED(average_lanes)(const job *work, box taps, int lanes) {
    const ELEMENT *input = work->input;
    ELEMENT sums[MOST_LANES], *out = (ELEMENT *)work->out + taps.pooled;
    FOR_EACH_LANE(i, lanes) sums[i] = 0;
    FOR_EACH_TAP(at, taps) {
        FOR_EACH_LANE(i, lanes) sums[i] += input[at + i];
    }
    FOR_EACH_LANE(i, lanes) out[i] = sums[i] / (ELEMENT)tap_count(taps);
}

TR_INLINED void TYPED(route_lanes)(const job *work, box taps, int lanes) {
    const ELEMENT *input = work->input, *gradient = (const ELEMENT *)work->pooled + taps.pooled;
    ELEMENT best[LANES], owed[LANES], *out = work->out;
    FOR_EACH_LANE(i, lanes) best[i] = input[taps.first + i];
    TYPED(find_maxima)(input, taps, lanes, best);
    FOR_EACH_LANE(i, lanes) owed[i] = gradient[i];
    FOR_EACH_TAP(at, taps) {
        FOR_EACH_LANE(i, lanes) {
            const bool holds_maximum = (input[at + i] == best[i]) | (best[i] != best[i]);
            const ELEMENT due = owed[i];
            out[at + i] += holds_maximum ? due : 0;
            owed[i] = holds_maximum ? 0 : due;
        }
    }
}

TR_INLINED void TYPED(share_lanes)(const job *work, box taps, int lanes) {
    const ELEMENT *input = work->input, *gradient = (const ELEMENT *)work->pooled + taps.pooled;
    ELEMENT best[LANES], owed[LANES], *out = work->out;
    FOR_EACH_LANE(i, lanes) owed[i] = gradient[i];
    FOR_EACH_LANE(i, lanes) best[i] = LOWEST;
    TYPED(find_maxima)(input, taps, lanes, best);
    FOR_EACH_TAP(at, taps) {
        FOR_EACH_LANE(i, lanes) out[at + i] += best[i] - input[at + i] < (ELEMENT)TIE ? owed[i] : 0;
    }
}

TR_INLINED void TYPED(spread_lanes)(const job *work, box taps, int lanes) {
    const ELEMENT *gradient = (const ELEMENT *)work->pooled + taps.pooled;
    ELEMENT shares[LANES], *out = work->out;
    FOR_EACH_LANE(i, lanes) shares[i] = gradient[i] / (ELEMENT)tap_count(taps);
    FOR_EACH_TAP(at, taps) {
        FOR_EACH_LANE(i, lanes) out[at + i] += shares[i];
    }
}

static void TYPED(share_row)(const job *work, const box *row) {
    over_row(work, row, TYPED(share_lanes), false);
}

TR_CLONED static void TYPED(max_row)(const job *work, const box *row) {
    over_row(work, row, TYPED(max_lanes), true);
}

TR_CLONED static void TYPED(average_row)(const job *work, const box *row) {
    over_row(work, row, TYPED(average_lanes), true);
}

TR_CLONED static void TYPED(route_row)(const job *work, const box *row) {
    over_row(work, row, TYPED(route_lanes), false);
}

TR_CLONED static void TYPED(spread_row)(const job *work, const box *row) {
    over_row(work, row, TYPED(spread_lanes), false);
}

static const loops TYPED(loops)[] = {
    [TR_POOL_MAX] = {TYPED(max_row), TYPED(route_row)},
    [TR_POOL_TIED_MAX] = {TYPED(max_row), TYPED(share_row)},
    [TR_POOL_AVERAGE] = {TYPED(average_row), TYPED(spread_row)},
};

#undef ELEMENT
#undef LOWEST
#undef TYPED
#endif
