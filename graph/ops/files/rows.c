/* Restoring a tensor that is too large to hold, a stretch of rows at a time. */
#include "graph/ops/files/paths.h"
#include "proto/checkpoint.h"

enum {
    PREFIX,
    NAME,
    CHECKSUM
};

static tr_status *rows_shape(tr_shapes *shapes) {
    const tr_shape *whole = tr_attr_shape(shapes->node, "shape");
    const int64_t begin = tr_attr_int(shapes->node, "begin"), end = tr_attr_int(shapes->node, "end");
    TR_TRY(tr_expect_rank(shapes->in[PREFIX], 0, "the prefix"));
    TR_TRY(tr_expect_rank(shapes->in[CHECKSUM], 0, "the checksum"));
    if (!tr_shape_compatible(shapes->in[NAME], &TR_SHAPE(1))) return tr_invalid("it takes one name");
    if (whole->rank < 1 || tr_shape_count(whole) < 0 || begin < 0 || end < begin || end > whole->dims[0])
        return tr_invalid("%s has no rows from %" PRId64 " to %" PRId64, tr_shape_text(whole).text, begin,
                          end);
    shapes->out[0] = *whole;
    shapes->out[0].dims[0] = end - begin;
    shapes->out[1] = TR_SCALAR;
    return NULL;
}

static tr_status *rows_run(tr_call *call) {
    const char *prefix;
    TR_TRY(tr_input_path(call, PREFIX, 0, &prefix));
    tr_checkpoint_rows rows = {tr_attr_shape(call->node, "shape"), tr_attr_int(call->node, "begin"),
                               tr_attr_int(call->node, "end"), *(const uint32_t *)call->in[CHECKSUM]->data};
    tr_checkpoint *checkpoint;
    TR_TRY(tr_checkpoint_open(prefix, &checkpoint));
    tr_status *status = tr_checkpoint_read_rows(checkpoint, tr_string_at(call->in[NAME], 0),
                                                tr_output_type(call, 0), &rows, &call->out[0]);
    tr_checkpoint_close(checkpoint);
    call->out[1] = tr_scalar(TR_UINT32, &rows.checksum);
    return status;
}

static const tr_op ops[] = {
    {.name = "_RestoreRows",
     .inputs = "prefix: string; tensor_names: string; checksum_before: uint32",
     .outputs = "rows: dtype; checksum: uint32",
     .attrs = "dtype: type; shape: shape; begin: int; end: int",
     .flags = TR_OP_MAKES_OUTPUTS | TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ALL,
     .site = TR_ON_FILES,
     .shape = rows_shape,
     .run = rows_run},
};
TR_REGISTER_OPS(ops);
