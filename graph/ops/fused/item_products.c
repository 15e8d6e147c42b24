/* `_ItemProducts` multiplies all the items of a list by packed weights at once, for an `_ItemLayer`. It runs
 * even if that layer never does, so it does not fail: where it cannot help, its result is empty. */
#include "graph/math/words.h"
#include "graph/ops/fused/packed.h"
#include "graph/ops/lists/list.h"

#include <string.h>

enum {
    MOST_ITEM_ROWS = 2 * TR_TILE_ROWS, /* more keep the tiles busy by themselves */
    MOST_FLOATS = 1 << 20,             /* of the items, and of their products */
};

/* The count of floats in each item, or 0 unless they all have the same. */
static int64_t item_size(const tr_tensor *handle, const tr_slots **items) {
    const bool holds_one = handle->dtype == TR_VARIANT && handle->count == 1;
    const tr_tensor_list *list =
        holds_one ? tr_object_as(tr_object_at(handle, 0), &tr_tensor_list_class) : NULL;
    if (!list || list->slots.count < 2) return 0;
    *items = &list->slots;
    tr_tensor *const *item = list->slots.items;
    for (int64_t i = 0; i < list->slots.count; i++)
        if (!item[i] || item[i]->dtype != TR_FLOAT || item[i]->count != item[0]->count) return 0;
    return item[0]->count;
}

static tr_status *multiply_items(tr_call *call) {
    const tr_packed *packed = tr_packed_in(call->in[1]); /* a prologue may have put a failure in its place */
    if (!packed || !packed->words || packed->dtype != TR_FLOAT) return NULL;
    const tr_word_kind words = packed->packing.words;
    const int64_t columns = packed->packing.columns, depth = tr_shape_count(&packed->packing.shape) / columns;
    const tr_slots *items = NULL;
    const int64_t size = item_size(call->in[0], &items);
    if (!depth || !size || size % depth || size / depth > MOST_ITEM_ROWS) return NULL;
    const int64_t rows = items->count * (size / depth);
    if (rows > MOST_FLOATS / tr_max(depth, columns)) return NULL;

    float *all = NULL;
    TR_TRY(tr_scratch(call, rows * depth, sizeof(float), &all));
    for (int64_t i = 0; i < items->count; i++)
        memcpy(all + i * size, items->items[i]->data, (size_t)size * sizeof(float));
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(items->count, size / depth, columns)));
    const tr_product product = {.rows = rows,
                                .columns = columns,
                                .depth = depth,
                                .a = all,
                                .a_stride = depth,
                                .a_step = 1,
                                .b = packed->words->data,
                                .c = call->out[0]->data,
                                .c_stride = columns,
                                .packed = true};
    return words ? tr_multiply_words(call->team, words, TR_FLOAT, &product)
                 : tr_multiply_f32(call->team, &product);
}

static tr_status *item_products_run(tr_call *call) {
    tr_status *status = multiply_items(call);
    const bool has_helped = !status && call->out[0];
    tr_status_free(status);
    return has_helped ? NULL : tr_make_output(call, 0, &TR_SHAPE(0));
}

static const tr_op ops[] = {
    {.name = "_ItemProducts",
     .inputs = "list: variant; packed: variant",
     .outputs = "products: float",
     .flags = TR_OP_MULTIPLIES,
     .run = item_products_run},
};
TR_REGISTER_OPS(ops);
