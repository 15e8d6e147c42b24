/* Keras exports each weight twice. The index tells which tensors are likely twins, so the second of them is
 * only compared with the first, and takes no memory. */
#include "proto/checkpoint/restore.h"

#include "base/memory.h"
#include "base/table.h"
#include "base/tuning.h"
#include "proto/spill.h"

enum {
    LEAST_TWIN_BYTES = 16384,
    CYCLES_TO_OPEN = 5000,
};

typedef struct {
    tr_stored_bytes stored;
    tr_tensor *const *twin; /* the place of an earlier one with the same size and checksum, or NULL */
    tr_status *failure;
} item;

typedef struct {
    const tr_checkpoint *checkpoint;
    const tr_wanted_tensor *wanted;
    item *items;
    tr_tensor **out;
    bool is_turn_of_twins;
} restoration;

/* Returns about how many cycles reading one takes. */
static int64_t find_twins(restoration *self, int count) {
    tr_table firsts = {0};
    double bytes = 0;
    for (int i = 0; i < count; i++) {
        item *each = &self->items[i];
        each->stored = tr_checkpoint_stored_bytes(self->checkpoint, self->wanted[i].name);
        bytes += (double)each->stored.size;
        if (each->stored.size < LEAST_TWIN_BYTES || self->wanted[i].slice.size) continue;
        const tr_bytes key = {(const char *)&each->stored, sizeof each->stored};
        each->twin = tr_table_get(&firsts, key);
        if (!each->twin) tr_table_put(&firsts, key, &self->out[i]);
    }
    tr_table_free(&firsts);
    return CYCLES_TO_OPEN + (int64_t)(bytes / (count + 1));
}

static void read_some(void *context, int64_t begin, int64_t end) {
    const restoration *self = context;
    for (int64_t i = begin; i < end; i++) {
        item *each = &self->items[i];
        const tr_wanted_tensor wanted = self->wanted[i];
        if ((each->twin != NULL) != self->is_turn_of_twins) continue;
        const tr_tensor *twin = each->twin ? *each->twin : NULL;
        if (twin && twin->dtype == wanted.dtype && tr_checkpoint_holds(self->checkpoint, wanted.name, twin))
            self->out[i] = tr_tensor_retain(twin);
        else
            each->failure =
                tr_checkpoint_read(self->checkpoint, wanted.name, wanted.slice, wanted.dtype, &self->out[i]);
        const tr_tensor *read = self->out[i];
        if (twin) tr_unload_spilled(twin);
        if (wanted.spills && read && read != twin && read->shape.rank >= 2 &&
            read->count >= TR_FEWEST_NARROWED_WEIGHTS)
            tr_spill(&self->out[i]);
    }
}

tr_status *tr_checkpoint_restore(const tr_checkpoint *checkpoint, tr_team team,
                                 const tr_wanted_tensor *wanted, int count, tr_tensor **out) {
    restoration self = {checkpoint, wanted, tr_alloc_array((size_t)count, sizeof(item)), out};
    const int64_t cost = find_twins(&self, count);
    tr_parallel_for(team, count, cost, read_some, &self);
    self.is_turn_of_twins = true;
    tr_parallel_for(team, count, cost, read_some, &self);
    tr_status *failure = NULL;
    for (int i = 0; i < count; i++) failure = tr_status_first(failure, self.items[i].failure);
    if (failure) tr_tensors_release(out, count);
    free(self.items);
    return failure;
}
