/* Joining the members' inputs. */
#include "actors/batcher/state.h"

static bool is_joined(const tr_batch_member *member, int input) {
    return input < member->joined_count && member->inputs[input]->shape.rank > 0;
}

int64_t tr_rows_of_member(const tr_batch_member *member) {
    int64_t rows = -1;
    for (int i = 0; i < member->input_count; i++) {
        if (!member->inputs[i]) return 0;
        if (!is_joined(member, i)) continue;
        if (rows >= 0 && member->inputs[i]->shape.dims[0] != rows) return 0;
        rows = member->inputs[i]->shape.dims[0];
    }
    return tr_max(rows, 0);
}

static bool are_equal(const tr_tensor *a, const tr_tensor *b) {
    if (a == b) return true;
    if (!tr_shape_equal(&a->shape, &b->shape)) return false;
    if (a->dtype != TR_STRING) return a->data == b->data || memcmp(a->data, b->data, tr_tensor_bytes(a)) == 0;
    for (int64_t i = 0; i < a->count; i++)
        if (!tr_bytes_equal(tr_string_at(a, i), tr_string_at(b, i))) return false;
    return true;
}

/* An empty tensor has no element to be padded with. */
static bool rows_fit(const tr_tensor *a, const tr_tensor *b, bool pads) {
    if (a->shape.rank != b->shape.rank) return false;
    return (pads && a->count > 0 && b->count > 0) ||
           memcmp(a->shape.dims + 1, b->shape.dims + 1, (size_t)(a->shape.rank - 1) * sizeof(int64_t)) == 0;
}

bool tr_members_can_join(const tr_batch_member *a, const tr_batch_member *b, bool pads) {
    if (a->input_count != b->input_count || a->joined_count != b->joined_count ||
        !tr_bytes_equal(a->key, b->key))
        return false;
    for (int i = 0; i < a->input_count; i++) {
        const tr_tensor *left = a->inputs[i], *right = b->inputs[i];
        if (left->dtype != right->dtype ||
            !(is_joined(a, i) ? rows_fit(left, right, pads) : are_equal(left, right)))
            return false;
    }
    return true;
}

/* Copies the block of `from` that begins at `axis` and at element `source` into the corner of one of `to`. */
static void copy_block(tr_tensor *to, int64_t place, const tr_tensor *from, int64_t source, int axis) {
    const int rank = from->shape.rank;
    const int64_t inner = tr_shape_product(&from->shape, axis + 1, rank),
                  room = tr_shape_product(&to->shape, axis + 1, rank), size = from->shape.dims[axis];
    if (inner == room) {
        tr_copy_elements(to->dtype, tr_tensor_at(to, place), tr_tensor_at(from, source), size * inner);
        return;
    }
    for (int64_t i = 0; i < size; i++) copy_block(to, place + i * room, from, source + i * inner, axis + 1);
}

/* Padding repeats a tensor's first element, as in TensorFlow Serving. */
static void fill_batch(const tr_batch_members *members, int input, tr_tensor *batch) {
    const int64_t width = batch->count / batch->shape.dims[0];
    int64_t place = 0;
    const tr_batch_member *member;
    TAILQ_FOREACH(member, members, link) {
        const tr_tensor *part = member->inputs[input];
        if (part->count < member->rows * width)
            tr_fill_elements(batch->dtype, tr_tensor_at(batch, place), part->data, member->rows * width);
        copy_block(batch, place, part, 0, 0);
        place += member->rows * width;
    }
    for (; place < batch->count; place += width)
        tr_copy_elements(batch->dtype, tr_tensor_at(batch, place), batch->data, width);
}

tr_status *tr_join_input(const tr_batch_members *members, int input, int64_t rows, tr_tensor **out) {
    const tr_batch_member *first = TAILQ_FIRST(members), *member;
    const tr_tensor *like = first->inputs[input];
    if (!is_joined(first, input) || first->rows == rows) {
        *out = tr_tensor_retain(like);
        return NULL;
    }
    tr_shape shape = like->shape;
    shape.dims[0] = rows;
    TAILQ_FOREACH(member, members, link) {
        for (int axis = 1; axis < shape.rank; axis++)
            shape.dims[axis] = tr_max(shape.dims[axis], member->inputs[input]->shape.dims[axis]);
    }
    TR_TRY(tr_tensor_new(like->dtype, &shape, out));
    tr_strings_begin();
    fill_batch(members, input, *out);
    return tr_strings_end(NULL);
}
