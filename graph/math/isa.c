#include "graph/math/isa.h"

#include "graph/math/elementary.h"
#include "graph/math/fourier.h"

#include <stdlib.h>
#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

extern const tr_isa tr_isa_portable, tr_isa_avx2, tr_isa_avx512;
extern const tr_elementary_loops tr_elementary_loops_portable, tr_elementary_loops_avx2,
    tr_elementary_loops_avx512;
extern const tr_fourier_loops tr_fourier_f32_portable, tr_fourier_f32_avx2, tr_fourier_f32_avx512;
extern const tr_fourier_loops tr_fourier_f64_portable, tr_fourier_f64_avx2, tr_fourier_f64_avx512;

const tr_isa *tr_isa_in_use;
tr_vector_loops tr_vector, tr_short_vector;

enum {
    MOST_ISAS = 6,
    AVX_VNNI_BIT = 1 << 4, /* in EAX of CPUID leaf 7, subleaf 1 */
};

static const tr_isa *usable[MOST_ISAS + 1] = {&tr_isa_portable};
static int usable_count = 1;

const tr_isa *const *tr_usable_isas(void) {
    return usable;
}

void tr_use_isa(const tr_isa *isa) {
    tr_isa_in_use = isa;
    tr_vector = tr_short_vector = *isa->vector;
#ifdef __x86_64__
    if (isa->vector == tr_isa_avx512.vector) tr_short_vector = *tr_isa_avx2.vector;
#endif
}

/* The variant of a table that goes with the instruction set in use. */
#ifdef __x86_64__
#define IN_USE(table)                                                                                        \
    (tr_isa_in_use->vector == tr_isa_avx512.vector ? &table##_avx512                                         \
     : tr_isa_in_use->vector == tr_isa_avx2.vector ? &table##_avx2                                           \
                                                   : &table##_portable)
#else
#define IN_USE(table) (&table##_portable)
#endif

const tr_elementary_loops *tr_elementary(void) {
    return IN_USE(tr_elementary_loops);
}

const tr_fourier_loops *tr_fourier_loops_for(bool is_single, bool is_narrow) {
    if (is_narrow) return is_single ? &tr_fourier_f32_portable : &tr_fourier_f64_portable;
    return is_single ? IN_USE(tr_fourier_f32) : IN_USE(tr_fourier_f64);
}

tr_isa tr_isa_extended(const tr_isa *base, const char *name, tr_word_kind kind) {
    tr_isa copy = *base;
    copy.name = name;
    copy.words[kind] = base->extensions[kind];
    return copy;
}

/* Of the latest. */
__attribute__((unused)) static void add_extension(const char *name, tr_word_kind kind) {
    static tr_isa copies[MOST_ISAS];
    copies[usable_count] = tr_isa_extended(usable[usable_count - 1], name, kind);
    usable[usable_count] = &copies[usable_count];
    usable_count++;
}

static void find_usable(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
    usable[usable_count++] = &tr_isa_avx2;
    unsigned features = 0, unused = 0;
    if (__get_cpuid_count(7, 1, &features, &unused, &unused, &unused) && (features & AVX_VNNI_BIT))
        add_extension("avxvnni", TR_WORD_INT8);
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512vl") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512bw"))
        return;
    usable[usable_count++] = &tr_isa_avx512;
    if (__builtin_cpu_supports("avx512vnni")) add_extension("avx512vnni", TR_WORD_INT8);
    if (__builtin_cpu_supports("avx512bf16")) add_extension("avx512bf16", TR_WORD_BFLOAT16);
#elif defined(__aarch64__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) add_extension("dotprod", TR_WORD_INT8);
#endif
}

__attribute__((constructor)) static void pick_isa(void) {
    find_usable();
    tr_use_isa(usable[usable_count - 1]);
    const char *wanted = getenv("TROUPE_ISA");
    for (int i = 0; wanted && i < usable_count; i++)
        if (strcmp(usable[i]->name, wanted) == 0) tr_use_isa(usable[i]);
}
