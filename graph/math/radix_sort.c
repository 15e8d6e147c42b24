/* Items are dealt into buckets by the highest bits in which they differ, and each bucket is then sorted by
 * itself. Buckets soon fit the cache, and threads share them out. */
#include "graph/math/radix_sort.h"

#include "base/memory.h"

#include <string.h>

enum {
    FEW = 24,       /* items, which are sorted by insertion */
    MOST_BITS = 10, /* of a digit. Each level of recursion keeps a count for each value on the stack. */
};

typedef struct {
    tr_keyed *from, *other, *result; /* the result goes to one of the two */
    const int64_t *ends;
} buckets;

static void sort_into(tr_team team, tr_keyed *from, tr_keyed *other, tr_keyed *result, int64_t count);

/* `result` may be `from`. */
static void insert_all(const tr_keyed *from, tr_keyed *result, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const tr_keyed item = from[i];
        int64_t hole = i;
        for (; hole > 0 && result[hole - 1].key > item.key; hole--) result[hole] = result[hole - 1];
        result[hole] = item;
    }
}

static void sort_buckets(void *context, int64_t begin, int64_t end) {
    const buckets *self = context;
    int64_t unsorted = begin ? self->ends[begin - 1] : 0; /* where a run of small buckets begins */
    for (int64_t i = begin, first = unsorted; i < end; first = self->ends[i++]) {
        if (self->ends[i] - first <= FEW) continue;
        insert_all(self->from + unsorted, self->result + unsorted, first - unsorted);
        sort_into((tr_team){0}, self->from + first, self->other + first, self->result + first,
                  self->ends[i] - first);
        unsorted = self->ends[i];
    }
    insert_all(self->from + unsorted, self->result + unsorted, self->ends[end - 1] - unsorted);
}

static void sort_into(tr_team team, tr_keyed *from, tr_keyed *other, tr_keyed *result, int64_t count) {
    uint64_t differing = 0;
    for (int64_t i = 1; i < count; i++) differing |= from[i].key ^ from[0].key;
    if (count <= FEW || !differing) {
        insert_all(from, result, count);
        return;
    }
    const int bits = (int)tr_min(MOST_BITS, 64 - __builtin_clzll((uint64_t)count));
    const int shift = (int)tr_max(0, 64 - __builtin_clzll(differing) - bits);
    const int64_t digits = INT64_C(1) << bits;
    const uint64_t mask = (uint64_t)digits - 1;
    int64_t places[1 << MOST_BITS];
    memset(places, 0, (size_t)digits * sizeof *places);
    for (int64_t i = 0; i < count; i++) places[from[i].key >> shift & mask]++;
    for (int64_t digit = 0, total = 0; digit < digits; digit++) {
        const int64_t size = places[digit];
        places[digit] = total;
        total += size;
    }
    for (int64_t i = 0; i < count; i++) other[places[from[i].key >> shift & mask]++] = from[i];
    tr_parallel_for(team, digits, 1 + 40 * count / digits, sort_buckets,
                    &(buckets){other, from, result, places});
}

void tr_radix_sort(tr_team team, tr_keyed *items, tr_keyed *spare, int64_t count) {
    sort_into(team, items, spare, items, count);
}
