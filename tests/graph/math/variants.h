/* What the tests of graph/math share: every variant, a team that cuts finely, and seeded numbers. */
#pragma once

#include "base/memory.h"
#include "base/parallel.h"
#include "graph/math/isa.h"
#include "tests/support/check.h"

#include <math.h>

/* AVX-512's lanes and tiles, compiled for any CPU. */
extern const tr_isa tr_isa_wide;

static inline int run_on_every_variant(const struct CMUnitTest *tests, size_t count) {
    tr_use_isa(&tr_isa_wide);
    int failed = _cmocka_run_group_tests("wide", tests, count, NULL, NULL);
    for (const tr_isa *const *isa = tr_usable_isas(); *isa; isa++) {
        tr_use_isa(*isa);
        failed += _cmocka_run_group_tests((*isa)->name, tests, count, NULL, NULL);
    }
    return failed;
}

/* The same, and on what stands in for AVX-512's extensions. */
static inline int run_on_every_extension(const struct CMUnitTest *tests, size_t count) {
    const tr_isa vnni = tr_isa_extended(&tr_isa_wide, "wide vnni", TR_WORD_INT8);
    const tr_isa both = tr_isa_extended(&vnni, "wide vnni bf16", TR_WORD_BFLOAT16);
    tr_use_isa(&both);
    const int failed = _cmocka_run_group_tests(both.name, tests, count, NULL, NULL);
    return failed + run_on_every_variant(tests, count);
}

static inline void run_backwards(tr_crew *self, int threads, int64_t count, int64_t grain, int64_t cycles,
                                 tr_range_fn *body, void *context) {
    (void)self, (void)threads, (void)cycles;
    for (int64_t begin = (count - 1) / grain * grain; begin >= 0; begin -= grain)
        body(context, begin, tr_min(begin + grain, count));
}

static inline int64_t never_extend(const void *context, int64_t end) {
    (void)context;
    return end;
}

/* Work is cut as for many threads, and done on this one. */
static inline tr_team crowd(void) {
    static tr_crew crew = {run_backwards, never_extend};
    return (tr_team){&crew, 32};
}

/* In [-1, 1). The caller frees them. */
static inline float *noise(int64_t count) {
    static uint32_t state = 1;
    float *values = tr_alloc_array((size_t)tr_max(count, 1), sizeof(float));
    for (int64_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = (float)(state >> 8) * 0x1p-23f - 1;
    }
    return values;
}

static inline void assert_near(double got, double want, double tolerance, int64_t place) {
    if (got == want || (isnan(got) && isnan(want)) || (isfinite(want) && fabs(got - want) <= tolerance))
        return;
    fail_msg("%s: element %lld is %.9g, but should be %.9g", tr_isa_in_use->name, (long long)place, got,
             want);
}
