#include "graph/math/isa.h"

#include <stdlib.h>
#include <string.h>

extern const tr_isa tr_isa_portable, tr_isa_avx2, tr_isa_avx512;

const tr_isa *tr_isa_in_use;
tr_vector_loops tr_vector, tr_short_vector;

static const tr_isa *usable[4] = {&tr_isa_portable};

const tr_isa *const *tr_usable_isas(void) {
    return usable;
}

void tr_use_isa(const tr_isa *isa) {
    tr_isa_in_use = isa;
    tr_vector = tr_short_vector = *isa->vector;
#ifdef __x86_64__
    if (isa == &tr_isa_avx512) tr_short_vector = *tr_isa_avx2.vector;
#endif
}

__attribute__((constructor)) static void pick_isa(void) {
    int count = 1;
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) usable[count++] = &tr_isa_avx2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw"))
        usable[count++] = &tr_isa_avx512;
#endif
    tr_use_isa(usable[count - 1]);
    const char *wanted = getenv("TROUPE_ISA");
    for (int i = 0; wanted && i < count; i++)
        if (strcmp(usable[i]->name, wanted) == 0) tr_use_isa(usable[i]);
}
