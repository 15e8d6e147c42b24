/* From indices to the places that they mark, and back: OneHot and Where. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/coordinates.h"

typedef struct {
    int64_t axis;
} one_hot;

static tr_status *one_hot_prepare(const tr_node *node, void *params) {
    const int64_t axis = tr_attr_int(node, "axis");
    *(one_hot *)params = (one_hot){axis};
    return axis < -1 ? tr_invalid("axis must be at least -1, but is %" PRId64, axis) : NULL;
}

static tr_status *one_hot_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "depth"));
    TR_TRY(tr_expect_rank(shapes->in[2], 0, "on_value"));
    TR_TRY(tr_expect_rank(shapes->in[3], 0, "off_value"));
    const int64_t depth = shapes->values[1] ? tr_int_at(shapes->values[1], 0) : TR_UNKNOWN_SIZE;
    if (shapes->values[1] && depth < 0) return tr_invalid("depth is negative: %" PRId64, depth);
    int axis = 0;
    TR_TRY(tr_resolve_axis(((const one_hot *)shapes->params)->axis, shapes->in[0]->rank + 1, &axis));
    shapes->out[0] = *shapes->in[0];
    return tr_insert_axis(&shapes->out[0], axis, depth);
}

static void mark_indices(void *context, int64_t begin, int64_t end) {
    const tr_call *call = context;
    const tr_tensor *indices = call->in[0];
    tr_tensor *marks = call->out[0];
    const int64_t axis = ((const one_hot *)call->params)->axis, depth = tr_int_at(call->in[1], 0);
    const int64_t inner = axis < 0 ? 1 : tr_shape_product(&indices->shape, (int)axis, indices->shape.rank);
    for (int64_t i = begin, outer = begin / inner; i < end; i++) {
        outer += i == (outer + 1) * inner;
        const int64_t index = tr_int_at(indices, i);
        if (index < 0 || index >= depth) continue;
        const int64_t place = (outer * (depth - 1) + index) * inner + i;
        tr_copy_elements(marks->dtype, tr_tensor_at(marks, place), call->in[2]->data, 1);
    }
}

static tr_status *one_hot_run(tr_call *call) {
    tr_tensor *marks = call->out[0];
    if (marks->count == 0) return NULL;
    tr_region all;
    tr_region_of(&marks->shape, &all);
    tr_region_fill(call->team, marks, &all, call->in[3]->data);
    tr_parallel_for(call->team, call->in[0]->count, 20, mark_indices, call);
    return NULL;
}

static tr_status *where_shape(tr_shapes *shapes) {
    shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE, shapes->in[0]->rank);
    return NULL;
}

/* A cast would lose a complex number's imaginary part. */
static tr_status *nonzero_flags(tr_call *call, const uint8_t **out) {
    const bool is_complex = tr_kind_of(call->in[0]->dtype) == TR_KIND_COMPLEX;
    const tr_tensor *input = NULL;
    TR_TRY(tr_input_as(call, 0, is_complex ? TR_COMPLEX128 : TR_BOOL, &input));
    *out = input->data;
    if (!is_complex) return NULL;
    uint8_t *flags = NULL;
    TR_TRY(tr_scratch(call, input->count, sizeof *flags, &flags));
    const double *parts = input->data;
    for (int64_t i = 0; i < input->count; i++) flags[i] = parts[2 * i] != 0 || parts[2 * i + 1] != 0;
    *out = flags;
    return NULL;
}

enum {
    SECTION = 4096, /* flags that are an item of work */
    RUN = 16,       /* of unmarked places, which is passed at once */
};

typedef struct {
    const uint8_t *flags;
    const tr_tensor *input;
    int64_t *firsts; /* for each section, its count of marks, and then the count of those before it */
    int64_t *places;
} listing;

/* Each offset is written, and kept only if it is marked: no branch could foresee the flags. */
static int find_marks(const uint8_t *flags, int count, uint16_t *offsets) {
    int found = 0;
    for (int first = 0; first < count; first += RUN) {
        if (first + RUN <= count && !memcmp(flags + first, (char[RUN]){0}, RUN)) continue;
        for (int i = first; i < tr_min(first + RUN, count); i++) {
            offsets[found] = (uint16_t)i;
            found += flags[i] != 0;
        }
    }
    return found;
}

static void list_sections(void *context, int64_t begin, int64_t end) {
    const listing *job = context;
    const tr_shape *shape = &job->input->shape;
    const int last = shape->rank - 1;
    const int64_t width = shape->dims[last];
    int64_t *next = job->places + job->firsts[begin] * shape->rank, place[TR_MAX_RANK];
    tr_unravel(begin * SECTION, shape, place);
    for (int64_t first = begin * SECTION, row = first - place[last]; first < end * SECTION;
         first += SECTION) {
        uint16_t offsets[SECTION];
        const int found =
            find_marks(job->flags + first, (int)tr_min(SECTION, job->input->count - first), offsets);
        for (int i = 0; i < found; i++, next += last + 1) {
            for (; first + offsets[i] >= row + width; row += width)
                for (int axis = last - 1; axis >= 0 && ++place[axis] == shape->dims[axis]; axis--)
                    place[axis] = 0;
            for (int axis = 0; axis < last; axis++) next[axis] = place[axis];
            next[last] = first + offsets[i] - row;
        }
    }
}

/* In blocks of a fixed size, which the compiler turns into vectors. */
static int64_t count_marked(const uint8_t *flags, int64_t count) {
    enum {
        BLOCK = 128
    };
    int64_t found = 0, at = 0;
    for (; at + BLOCK <= count; at += BLOCK) {
        uint8_t in_block = 0;
        for (int i = 0; i < BLOCK; i++) in_block += flags[at + i] != 0;
        found += in_block;
    }
    for (; at < count; at++) found += flags[at] != 0;
    return found;
}

static void count_sections(void *context, int64_t begin, int64_t end) {
    const listing *job = context;
    for (int64_t i = begin; i < end; i++)
        job->firsts[i] =
            count_marked(job->flags + i * SECTION, tr_min(SECTION, job->input->count - i * SECTION));
}

static tr_status *where_run(tr_call *call) {
    listing job = {.input = call->in[0]};
    const int64_t sections = tr_ceil_div(job.input->count, SECTION);
    TR_TRY(nonzero_flags(call, &job.flags));
    TR_TRY(tr_scratch(call, sections, sizeof *job.firsts, &job.firsts));
    tr_parallel_for(call->team, sections, SECTION / 16, count_sections, &job);
    int64_t found = 0;
    for (int64_t i = 0; i < sections; i++) {
        found += job.firsts[i];
        job.firsts[i] = found - job.firsts[i];
    }
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(found, job.input->shape.rank)));
    job.places = call->out[0]->data;
    if (call->out[0]->count > 0) tr_parallel_for(call->team, sections, SECTION, list_sections, &job);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "OneHot",
     .inputs = "indices: TI; depth: int32; on_value: T; off_value: T",
     .outputs = "output: T",
     .attrs = "axis: int = -1; T: type; TI: {uint8, int8, int32, int64} = int64",
     .params_size = sizeof(one_hot),
     .prepare = one_hot_prepare,
     .shape = one_hot_shape,
     .run = one_hot_run},
    {.name = "Where",
     .inputs = "input: T",
     .outputs = "index: int64",
     .attrs = "T: {numbertype, bool} = bool",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = where_shape,
     .run = where_run},
};
TR_REGISTER_OPS(ops);
