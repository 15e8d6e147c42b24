/* The ops that we have, as OpDefs and as KernelDefs. */
#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "graph/ir/attr_value.h"
#include "graph/ir/op_def.h"
#include "proto/schema/op_catalog.pb-c.h"
#include "proto/wire.h"

/* Makes one item of a list, in the arena. */
typedef tr_status *describer(const tr_signature *signature, tr_arena *arena, void **out);

static tr_status *describe_op(const tr_signature *signature, tr_arena *arena, void **out) {
    Tensorflow__OpDef *def = NULL;
    TR_TRY(tr_signature_encode(signature, arena, &def));
    *out = def;
    return NULL;
}

/* An op has one kernel, which takes all the types that its signature does. */
static tr_status *describe_kernel(const tr_signature *signature, tr_arena *arena, void **out) {
    Tensorflow__KernelDef *def = *out = tr_message_new(&tensorflow__kernel_def__descriptor, arena);
    def->op = (char *)signature->name;
    def->device_type = (char *)"CPU";
    def->constraint = tr_arena_array(arena, (size_t)signature->attr_count, sizeof(void *));
    for (int i = 0; i < signature->attr_count; i++) {
        const tr_attr_def *attr = &signature->attrs[i];
        if (attr->allowed.kind != TR_ATTR_TYPE) continue;
        Tensorflow__KernelDef__AttrConstraint *constraint = def->constraint[def->n_constraint++] =
            tr_message_new(&tensorflow__kernel_def__attr_constraint__descriptor, arena);
        constraint->name = (char *)attr->name;
        TR_TRY(tr_attr_encode(&attr->allowed, arena, &constraint->allowed_values));
    }
    return NULL;
}

/* An OpList or a KernelList is just its items, as field 1. `only` is an op's name, or NULL for all. */
static tr_status *write_list(describer *describe, const char *only, tr_arena *arena, tr_text *out) {
    int count = 0;
    const tr_op *const *ops = tr_all_ops(&count);
    for (int i = 0; i < count; i++) {
        if (only ? !tr_streq(only, ops[i]->name) : ops[i]->name[0] == '_') continue;
        const tr_signature *signature = NULL;
        void *message = NULL;
        tr_text item = {0};
        TR_TRY(tr_signature_parse(ops[i], arena, &signature));
        TR_TRY(describe(signature, arena, &message));
        TR_TRY(tr_message_pack(message, &item));
        tr_put_bytes_field(out, 1, tr_text_bytes(&item));
        tr_text_free(&item);
    }
    return NULL;
}

static TF_Buffer *list(describer *describe, const char *only, TF_Status *status) {
    tr_arena arena = {0};
    tr_text text = {0};
    TF_Buffer *buffer = NULL;
    if (tr_report(status, write_list(describe, only, &arena, &text)))
        buffer = TF_NewBufferFromString(tr_text_string(&text), text.size);
    tr_text_free(&text);
    tr_arena_free(&arena);
    return buffer;
}

TF_Buffer *TF_GetAllOpList(void) {
    return list(describe_op, NULL, NULL);
}

TF_Buffer *TF_GetAllRegisteredKernels(TF_Status *status) {
    return list(describe_kernel, NULL, status);
}

TF_Buffer *TF_GetRegisteredKernelsForOp(const char *name, TF_Status *status) {
    return list(describe_kernel, name ? name : "", status);
}
