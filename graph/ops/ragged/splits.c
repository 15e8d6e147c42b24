#include "graph/ops/ragged/splits.h"

tr_status *tr_check_splits(const tr_tensor *splits, int64_t total) {
    TR_TRY(tr_expect_rank(&splits->shape, 1, "row splits"));
    if (splits->count == 0 || tr_int_at(splits, 0) != 0) return tr_invalid("row splits must start with 0");
    for (int64_t i = 1; i < splits->count; i++)
        if (tr_int_at(splits, i) < tr_int_at(splits, i - 1))
            return tr_invalid("row split %" PRId64 " is less than the one before it", i);
    const int64_t last = tr_int_at(splits, splits->count - 1);
    if (last != total)
        return tr_invalid("row splits end at %" PRId64 ", but there are %" PRId64 " values", last, total);
    return NULL;
}
