#include "graph/ops/variables/weight.h"

#include "base/tuning.h"
#include "graph/ops/fused/packed.h"

static void clear_weight(tr_object *object) {
    tr_weight *self = (tr_weight *)object;
    tr_tensors_release(self->forms.items, self->forms.count);
    tr_vec_free(&self->forms);
    tr_tensor_release(self->plain);
}

const tr_class tr_weight_class = {"weight", sizeof(tr_weight), clear_weight};

static const tr_packed *find_permutation(const tr_weight *self) {
    for (int i = 0; i < self->forms.count; i++)
        if (!tr_packed_in(self->forms.items[i])->plain) return tr_packed_in(self->forms.items[i]);
    return NULL;
}

tr_status *tr_weight_read(tr_team team, tr_weight *self, tr_tensor **out) {
    if (!self->plain) TR_TRY(tr_unpack_weights(team, find_permutation(self), &self->plain));
    self->patience = TR_PLAIN_WEIGHT_USES;
    *out = self->plain;
    return NULL;
}

void tr_weight_age(tr_weight *self) {
    if (self->patience > 0)
        self->patience--;
    else if (self->plain && find_permutation(self))
        tr_tensors_release(&self->plain, 1);
}
