#include "graph/ops/collective/ring.h"

#include "base/shm_pool.h"
#include "base/tuning.h"
#include "graph/ops/math/elementwise.h"

/* Elements of the whole tensor: the input, or an all-gather's output. */
typedef struct {
    int64_t first, count;
} span;

static tr_collective *collective_of(const tr_ring_pass *self) {
    return (tr_collective *)self->call->carry;
}

static bool is_broadcast(const tr_collective *collective) {
    return collective->kind == TR_BROADCAST_SEND || collective->kind == TR_BROADCAST_RECV;
}

static int64_t segment_count(const tr_collective *collective) {
    return is_broadcast(collective) ? 1 : collective->group_size;
}

/* `segment` may be any number: it counts round the ring. */
static span segment_at(const tr_ring_pass *self, int64_t segment) {
    const int64_t count = segment_count(collective_of(self)), at = (segment % count + count) % count;
    const int64_t first = self->elements * at / count;
    return (span){first, self->elements * (at + 1) / count - first};
}

static int64_t chunks_in(const tr_ring_pass *self, int64_t segment) {
    return tr_ceil_div(segment_at(self, segment).count, self->chunk_elements);
}

static span chunk_at(const tr_ring_pass *self, int64_t segment, int64_t chunk) {
    const span whole = segment_at(self, segment);
    const int64_t skipped = chunk * self->chunk_elements;
    return (span){whole.first + skipped, tr_min(whole.count - skipped, self->chunk_elements)};
}

static tr_status *view_of(const tr_tensor *tensor, span part, tr_tensor **out) {
    return tr_tensor_view(tensor, part.first, &TR_SHAPE(part.count), out);
}

static int next_rank(const tr_ring_pass *self) {
    return (int)((self->rank + 1) % collective_of(self)->group_size);
}

/* A chunk's index tells its hop, or in an all-to-all its sender. */
static tr_status *send_part(tr_ring_pass *self, int to, int64_t hop, int64_t chunk, const tr_tensor *from,
                            span part) {
    tr_tensor *view = NULL;
    TR_TRY(view_of(from, part, &view));
    self->send(self, to, (int)(hop * self->chunks_a_segment + chunk), view);
    return NULL;
}

static tr_status *send_segment(tr_ring_pass *self, int to, int64_t hop, const tr_tensor *from,
                               int64_t segment) {
    for (int64_t chunk = 0; chunk < chunks_in(self, segment); chunk++)
        TR_TRY(send_part(self, to, hop, chunk, from, chunk_at(self, segment, chunk)));
    return NULL;
}

static void copy_in(tr_tensor *to, int64_t first, const void *from, int64_t count) {
    memcpy(tr_tensor_at(to, first), from, (size_t)count * tr_dtype_size(to->dtype));
}

/* ---- Beginning ---- */

/* The hops in which this member receives: from *first up to *end. */
static void find_hops(const tr_collective *collective, int64_t *first, int64_t *end) {
    const int64_t half = collective->group_size - 1;
    *first = collective->kind == TR_ALL_GATHER ? half : 0;
    *end = collective->kind == TR_REDUCE_SCATTER ? half : 2 * half;
}

static tr_status *make_result(tr_ring_pass *self) {
    tr_collective *collective = collective_of(self);
    tr_shape shape = collective->shape;
    if (collective->kind == TR_REDUCE_SCATTER) shape.dims[0] /= collective->group_size;
    if (collective->kind == TR_ALL_GATHER &&
        __builtin_mul_overflow(shape.dims[0], collective->group_size, &shape.dims[0]))
        return tr_invalid("the result is too long");
    const bool is_sent_on = self->leaves_process && collective->kind != TR_REDUCE_SCATTER &&
                            collective->kind != TR_ALL_TO_ALL &&
                            (!is_broadcast(collective) || next_rank(self) != self->source);
    return (is_sent_on ? tr_tensor_new_shared : tr_tensor_new)(collective->dtype, &shape,
                                                               &collective->result);
}

static tr_status *begin_all_to_all(tr_ring_pass *self) {
    const tr_collective *collective = collective_of(self);
    const span own = segment_at(self, self->rank);
    for (int64_t ahead = 1; ahead < collective->group_size; ahead++) {
        const int to = (int)((self->rank + ahead) % collective->group_size);
        TR_TRY(send_segment(self, to, self->rank, self->call->in[0], to));
        self->awaited += chunks_in(self, to);
    }
    copy_in(collective->result, own.first, tr_tensor_at(self->call->in[0], own.first), own.count);
    return NULL;
}

/* In hop h, a member sends the segment h + 1 places behind its own, and receives the one before that. */
static tr_status *begin_ring(tr_ring_pass *self) {
    const tr_collective *collective = collective_of(self);
    const tr_tensor *input = self->call->in[0];
    int64_t first = 0, end = 0;
    find_hops(collective, &first, &end);
    for (int64_t hop = first; hop < end; hop++) self->awaited += chunks_in(self, self->rank - hop - 2);
    if (collective->kind != TR_ALL_GATHER)
        return send_segment(self, next_rank(self), 0, input, self->rank - 1);
    copy_in(collective->result, segment_at(self, self->rank).first, input->data, input->count);
    return send_segment(self, next_rank(self), first, collective->result, self->rank);
}

tr_status *tr_ring_pass_begin(tr_ring_pass *self) {
    tr_collective *collective = collective_of(self);
    const tr_collective_kind kind = collective->kind;
    if (kind == TR_BARRIER) return NULL;
    if (kind == TR_BROADCAST_SEND || (collective->group_size == 1 && kind != TR_BROADCAST_RECV))
        collective->result = tr_tensor_retain(self->call->in[0]);
    else
        TR_TRY(make_result(self));
    self->elements = (kind == TR_REDUCE_SCATTER ? self->call->in[0] : collective->result)->count;
    self->chunk_elements = TR_COLLECTIVE_CHUNK_BYTES / (int64_t)tr_dtype_size(collective->dtype);
    self->chunks_a_segment = self->elements / segment_count(collective) / self->chunk_elements + 1;
    if (collective->group_size == 1) return NULL;
    if (kind == TR_BROADCAST_SEND) return send_segment(self, next_rank(self), 0, collective->result, 0);
    if (kind != TR_BROADCAST_RECV) return kind == TR_ALL_TO_ALL ? begin_all_to_all(self) : begin_ring(self);
    self->awaited = chunks_in(self, 0);
    return NULL;
}

/* ---- Chunks ---- */

static const tr_operation *operation_of(const char *merge) {
    if (tr_streq(merge, "Min")) return &tr_minimum;
    if (tr_streq(merge, "Max")) return &tr_maximum;
    return tr_streq(merge, "Mul") ? &tr_multiplication : &tr_addition;
}

static void merge(const tr_ring_pass *self, void *out, const tr_tensor *theirs, span part, bool is_last) {
    const tr_collective *collective = collective_of(self);
    const tr_dtype dtype = collective->dtype;
    const tr_inner_loop merging = tr_pick_loop(operation_of(collective->merge), dtype, dtype);
    tr_binary_apply(&merging, out, (tr_strip){theirs->data, 1},
                    (tr_strip){tr_tensor_at(self->call->in[0], part.first), 1}, part.count);
    if (!is_last || !collective->divides) return;
    const tr_inner_loop dividing = tr_pick_loop(&tr_division, dtype, dtype);
    tr_tensor *members = tr_scalar_int(dtype, collective->group_size);
    tr_binary_apply(&dividing, out, (tr_strip){out, 1}, (tr_strip){members->data, 0}, part.count);
    tr_tensor_release(members);
}

static tr_status *pass_round(tr_ring_pass *self, int64_t hop, int64_t chunk, const tr_tensor *theirs,
                             span part) {
    const tr_collective *collective = collective_of(self);
    const int64_t last_merge = collective->group_size - 2;
    if (hop < last_merge) {
        tr_tensor *sum = NULL;
        TR_TRY((self->leaves_process ? tr_tensor_new_shared : tr_tensor_new)(collective->dtype,
                                                                             &TR_SHAPE(part.count), &sum));
        merge(self, sum->data, theirs, part, false);
        self->send(self, next_rank(self), (int)((hop + 1) * self->chunks_a_segment + chunk), sum);
        return NULL;
    }
    const int64_t skipped = collective->kind == TR_REDUCE_SCATTER ? segment_at(self, self->rank).first : 0;
    if (hop == last_merge)
        merge(self, tr_tensor_at(collective->result, part.first - skipped), theirs, part, true);
    else
        copy_in(collective->result, part.first, theirs->data, part.count);
    int64_t first = 0, end = 0;
    find_hops(collective, &first, &end);
    return hop + 1 < end ? send_part(self, next_rank(self), hop + 1, chunk, collective->result, part) : NULL;
}

tr_status *tr_ring_pass_take(tr_ring_pass *self, int index, const tr_tensor *chunk) {
    const tr_collective *collective = collective_of(self);
    if (!self->awaited || index < 0 || !chunk) return tr_invalid("a member sent a chunk too many");
    const bool is_ring = !is_broadcast(collective) && collective->kind != TR_ALL_TO_ALL;
    const int64_t hop = index / self->chunks_a_segment, at = index % self->chunks_a_segment;
    const span part = chunk_at(self, is_ring ? self->rank - hop - 2 : hop, at);
    int64_t first = 0, end = segment_count(collective);
    if (is_ring) find_hops(collective, &first, &end);
    if (hop < first || hop >= end || part.count < 1 || chunk->count != part.count ||
        chunk->dtype != collective->dtype)
        return tr_invalid("a member sent a chunk that does not fit");
    self->awaited--;
    if (is_ring) return pass_round(self, hop, at, chunk, part);
    copy_in(collective->result, part.first, chunk->data, part.count);
    const bool is_sent_on = is_broadcast(collective) && next_rank(self) != self->source;
    return is_sent_on ? send_part(self, next_rank(self), 0, at, collective->result, part) : NULL;
}
