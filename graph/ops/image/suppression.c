/* Non-maximum suppression: picks boxes by falling score, passing over those that overlap an earlier pick. */
#include "base/heap.h"
#include "graph/ops/op.h"

#include <float.h>
#include <math.h>

enum {
    BOX_SIZE = 4 /* two opposite corners, each as y and x */
};

typedef struct {
    float score;
    int64_t index;
    int64_t compared; /* with so many of the picks */
} candidate;

typedef struct {
    const float *boxes, *scores;
    int64_t count, box_stride, score_stride;
    int64_t most;
    float most_overlap, score_floor;
    bool has_overlaps; /* a box is its row of overlaps with the others */
    float softness;    /* if positive, overlap lowers a score instead of ruling the box out */
} contest;

static float lesser(float a, float b) {
    return b < a ? b : a;
}

static float greater(float a, float b) {
    return b > a ? b : a;
}

static float shared_length(const float *a, const float *b) {
    const float end = lesser(greater(a[0], a[2]), greater(b[0], b[2]));
    return greater(end - greater(lesser(a[0], a[2]), lesser(b[0], b[2])), 0);
}

static float intersection_over_union(const float *a, const float *b) {
    const float a_area = fabsf((a[2] - a[0]) * (a[3] - a[1])), b_area = fabsf((b[2] - b[0]) * (b[3] - b[1]));
    if (a_area <= 0 || b_area <= 0) return 0;
    const float shared = shared_length(a, b) * shared_length(a + 1, b + 1);
    return shared / (a_area + b_area - shared);
}

static bool outranks(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    return (a->score > b->score) | ((a->score == b->score) & (a->index < b->index));
}

/* The candidates are a binary heap, as few of many are ever looked at. */
static void sift_down(candidate *heap, int64_t size, int64_t at) {
    const candidate sinking = heap[at];
    tr_heap_sink((tr_heap){heap, sizeof sinking, outranks}, size, at, &sinking);
}

/* Applies the picks that are new to the candidate. Returns whether it is still in the running. */
static bool survives(const contest *rules, candidate *next, const candidate *picks, int64_t picked) {
    const float *box = rules->boxes + next->index * rules->box_stride;
    for (int64_t i = picked - 1; i >= next->compared; i--) {
        const float *pick = rules->boxes + picks[i].index * rules->box_stride;
        const float overlap = rules->has_overlaps ? box[picks[i].index] : intersection_over_union(box, pick);
        if (rules->softness > 0)
            next->score *= expf(-0.5f / rules->softness * overlap * overlap);
        else if (overlap > rules->most_overlap)
            return false;
        if (!(next->score > rules->score_floor)) return false;
    }
    next->compared = picked;
    return true;
}

/* `heap` has room for every box, and `picks` for as many as may be picked. Returns how many were. */
static int64_t pick_boxes(const contest *rules, candidate *heap, candidate *picks) {
    int64_t size = 0, picked = 0;
    for (int64_t i = 0; i < rules->count; i++) {
        const float score = rules->scores[i * rules->score_stride];
        if (score > rules->score_floor) heap[size++] = (candidate){score, i};
    }
    for (int64_t i = size / 2 - 1; i >= 0; i--) sift_down(heap, size, i);
    while (size > 0 && picked < rules->most) {
        const float before = heap[0].score;
        const bool alive = survives(rules, &heap[0], picks, picked), wins = alive && heap[0].score == before;
        if (wins) picks[picked++] = heap[0];
        if (wins || !alive) heap[0] = heap[--size];
        sift_down(heap, size, 0);
    }
    return picked;
}

static tr_status *check_overlap(float threshold) {
    return threshold >= 0 && threshold <= 1 ? NULL : tr_invalid("iou_threshold must lie in [0, 1]");
}

static tr_status *expect_scalar_settings(const tr_shapes *shapes) {
    for (int i = 2; i < shapes->input_count; i++)
        TR_TRY(tr_expect_rank(shapes->in[i], 0, "a size or threshold"));
    return NULL;
}

/* ---- One image, one class. Later versions add inputs and outputs. ---- */

/* An op's `variant`. */
enum {
    FROM_BOXES,
    FROM_OVERLAPS
};

typedef struct {
    float most_overlap; /* in the first version */
    bool padded;
} single;

static tr_status *single_prepare(const tr_node *node, void *params) {
    *(single *)params =
        (single){tr_attr_float(node, "iou_threshold"), tr_attr_bool(node, "pad_to_max_output_size")};
    return NULL;
}

static tr_status *single_shape(tr_shapes *shapes) {
    int64_t count = tr_size_at(shapes->in[0], 0), box_size = BOX_SIZE, picked = TR_UNKNOWN_SIZE;
    if (shapes->node->op->variant == FROM_OVERLAPS) box_size = count;
    TR_TRY(tr_expect_rank(shapes->in[0], 2, "boxes"));
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "scores"));
    TR_TRY(tr_merge_size(&box_size, tr_size_at(shapes->in[0], 1), "the coordinates of a box"));
    TR_TRY(tr_merge_size(&count, tr_size_at(shapes->in[1], 0), "the number of boxes"));
    TR_TRY(expect_scalar_settings(shapes));
    if (shapes->values[2]) {
        const int64_t most = tr_int_at(shapes->values[2], 0);
        if (most < 0) return tr_invalid("max_output_size is negative: %" PRId64, most);
        if (((const single *)shapes->params)->padded) picked = most;
    }
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = TR_SHAPE(picked);
    if (shapes->output_count > 1) shapes->out[shapes->output_count - 1] = TR_SCALAR;
    return NULL;
}

static float setting(const tr_call *call, int input, float otherwise) {
    return input < call->input_count ? (float)tr_double_at(call->in[input], 0) : otherwise;
}

static tr_status *single_floats(tr_call *call) {
    const single *params = call->params;
    const contest rules = {.boxes = call->in[0]->data,
                           .scores = call->in[1]->data,
                           .count = call->in[1]->count,
                           .box_stride = call->in[0]->shape.dims[1],
                           .has_overlaps = call->node->op->variant == FROM_OVERLAPS,
                           .score_stride = 1,
                           .most = tr_int_at(call->in[2], 0),
                           .most_overlap = setting(call, 3, params->most_overlap),
                           .score_floor = setting(call, 4, -FLT_MAX),
                           .softness = setting(call, 5, 0)};
    if (!rules.has_overlaps) TR_TRY(check_overlap(rules.most_overlap));
    if (!(rules.softness >= 0)) return tr_invalid("soft_nms_sigma must not be negative");
    candidate *heap = NULL, *picks = NULL;
    TR_TRY(tr_scratch(call, rules.count, sizeof *heap, &heap));
    TR_TRY(tr_scratch(call, tr_min(rules.count, rules.most), sizeof *picks, &picks));
    const int64_t picked = pick_boxes(&rules, heap, picks);

    const tr_shape shape = TR_SHAPE(params->padded ? rules.most : picked);
    TR_TRY(tr_tensor_zeros(TR_INT32, &shape, &call->out[0]));
    for (int64_t i = 0; i < picked; i++) ((int32_t *)call->out[0]->data)[i] = (int32_t)picks[i].index;
    if (call->output_count > 2) {
        TR_TRY(tr_tensor_zeros(TR_FLOAT, &shape, &call->out[1]));
        for (int64_t i = 0; i < picked; i++) ((float *)call->out[1]->data)[i] = picks[i].score;
    }
    if (call->output_count > 1) call->out[call->output_count - 1] = tr_scalar_int(TR_INT32, picked);
    return NULL;
}

static tr_status *single_run(tr_call *call) {
    return tr_run_widened(call, call->in[0]->dtype, TR_FLOAT, single_floats);
}

/* ---- A batch of images, each with the best picks of all its classes ---- */

typedef struct {
    bool pad_per_class, clip;
} combined;

static tr_status *combined_prepare(const tr_node *node, void *params) {
    *(combined *)params = (combined){tr_attr_bool(node, "pad_per_class"), tr_attr_bool(node, "clip_boxes")};
    return NULL;
}

static tr_status *combined_room(const tr_shapes *shapes, int64_t classes, int64_t *room) {
    *room = TR_UNKNOWN_SIZE;
    if (!shapes->values[2] || !shapes->values[3]) return NULL;
    const int64_t per_class = tr_int_at(shapes->values[2], 0), total = tr_int_at(shapes->values[3], 0);
    if (per_class <= 0 || total <= 0)
        return tr_invalid("max_output_size_per_class and max_total_size must be positive");
    if (!((const combined *)shapes->params)->pad_per_class)
        *room = total;
    else if (classes != TR_UNKNOWN_SIZE)
        *room = tr_min(total, per_class * tr_min(classes, total));
    return NULL;
}

static tr_status *combined_shape(tr_shapes *shapes) {
    const tr_shape *boxes = shapes->in[0], *scores = shapes->in[1];
    TR_TRY(tr_expect_rank(boxes, 4, "boxes"));
    TR_TRY(tr_expect_rank(scores, 3, "scores"));
    TR_TRY(expect_scalar_settings(shapes));
    int64_t batch = tr_size_at(scores, 0), count = tr_size_at(scores, 1), classes = tr_size_at(scores, 2);
    int64_t box_size = BOX_SIZE, room = 0;
    TR_TRY(tr_merge_size(&batch, tr_size_at(boxes, 0), "the batch size"));
    TR_TRY(tr_merge_size(&count, tr_size_at(boxes, 1), "the number of boxes"));
    if (tr_size_at(boxes, 2) != 1)
        TR_TRY(tr_merge_size(&classes, tr_size_at(boxes, 2), "the number of classes"));
    TR_TRY(tr_merge_size(&box_size, tr_size_at(boxes, 3), "the coordinates of a box"));
    TR_TRY(combined_room(shapes, classes, &room));
    shapes->out[0] = TR_SHAPE(batch, room, BOX_SIZE);
    shapes->out[1] = shapes->out[2] = TR_SHAPE(batch, room);
    shapes->out[3] = TR_SHAPE(batch);
    return NULL;
}

/* A pick's index is label * count + box here. */
static void report_image(tr_call *call, int64_t image, const candidate *picks, int64_t picked) {
    const tr_tensor *boxes = call->in[0];
    const int64_t count = boxes->shape.dims[1], variants = boxes->shape.dims[2],
                  room = call->out[1]->shape.dims[1];
    const bool clip = ((const combined *)call->params)->clip;
    for (int64_t i = 0; i < picked; i++) {
        const int64_t label = picks[i].index / count, place = image * count + picks[i].index % count;
        const float *from = tr_tensor_at(boxes, (place * variants + label % variants) * BOX_SIZE);
        float *to = tr_tensor_at(call->out[0], (image * room + i) * BOX_SIZE);
        for (int k = 0; k < BOX_SIZE; k++) to[k] = clip ? greater(lesser(from[k], 1), 0) : from[k];
        ((float *)call->out[1]->data)[image * room + i] = picks[i].score;
        ((float *)call->out[2]->data)[image * room + i] = (float)label;
    }
    ((int32_t *)call->out[3]->data)[image] = (int32_t)picked;
}

/* What one thread keeps for its share of the classes. */
typedef struct {
    candidate *heap, *picks; /* for pick_boxes */
    candidate *best;         /* a heap of at most `room` picks, with the worst on top */
    int64_t kept;
} shortlist;

typedef struct {
    const tr_tensor *boxes, *scores;
    contest rules;
    int64_t image, share, room;
    shortlist *lists;
} classes_job;

static bool is_outranked(const void *first, const void *second) {
    return outranks(second, first);
}

static tr_heap heap_of(const shortlist *list) {
    return (tr_heap){list->best, sizeof *list->best, is_outranked};
}

static void offer(shortlist *list, int64_t room, candidate pick) {
    if (list->kept < room)
        tr_heap_rise(heap_of(list), list->kept++, &pick);
    else if (outranks(&pick, &list->best[0]))
        tr_heap_sink(heap_of(list), room, 0, &pick);
}

static void pick_in_classes(void *context, int64_t begin, int64_t end) {
    const classes_job *job = context;
    shortlist *list = &job->lists[begin];
    contest rules = job->rules;
    const int64_t count = rules.count, variants = job->boxes->shape.dims[2], classes = rules.score_stride;
    for (int64_t label = begin * job->share; label < tr_min(end * job->share, classes); label++) {
        rules.boxes = tr_tensor_at(job->boxes, (job->image * count * variants + label % variants) * BOX_SIZE);
        rules.scores = tr_tensor_at(job->scores, job->image * count * classes + label);
        /* A box that could not join the list could only suppress lesser ones. */
        if (list->kept == job->room) rules.score_floor = list->best[0].score;
        const int64_t picked = pick_boxes(&rules, list->heap, list->picks);
        for (int64_t i = 0; i < picked; i++)
            offer(list, job->room, (candidate){list->picks[i].score, label * count + list->picks[i].index});
    }
}

/* Leaves the best picks of all lists in order in the first one's `best`, and all empty. Returns their number.
 */
static int64_t merge_lists(shortlist *lists, int64_t count, int64_t room) {
    for (int64_t i = 1; i < count; i++)
        while (lists[i].kept > 0) offer(lists, room, lists[i].best[--lists[i].kept]);
    const int64_t picked = lists->kept;
    while (lists->kept > 0) {
        const candidate worst = lists->best[0], last = lists->best[--lists->kept];
        tr_heap_sink(heap_of(lists), lists->kept, 0, &last);
        lists->best[lists->kept] = worst;
    }
    return picked;
}

static tr_status *combined_run(tr_call *call) {
    classes_job job = {call->in[0], call->in[1]};
    const int64_t count = job.boxes->shape.dims[1], classes = job.scores->shape.dims[2];
    job.rules =
        (contest){.count = count,
                  .box_stride = job.boxes->shape.dims[2] * BOX_SIZE,
                  .score_stride = classes,
                  .most = tr_min(tr_min(count, tr_int_at(call->in[2], 0)), call->out[1]->shape.dims[1]),
                  .most_overlap = setting(call, 4, 0),
                  .score_floor = setting(call, 5, 0)};
    TR_TRY(check_overlap(job.rules.most_overlap));
    for (int i = 0; i < call->output_count; i++) memset(call->out[i]->data, 0, tr_tensor_bytes(call->out[i]));
    if (job.scores->count == 0) return NULL;
    job.share = tr_ceil_div(classes, tr_max(1, call->team.threads));
    const int64_t shares = tr_ceil_div(classes, job.share);
    job.room = tr_min(call->out[1]->shape.dims[1], job.rules.most * classes);
    TR_TRY(tr_scratch_zeros(call, shares, sizeof *job.lists, &job.lists));
    for (shortlist *list = job.lists; list < job.lists + shares; list++) {
        TR_TRY(tr_scratch(call, count, sizeof *list->heap, &list->heap));
        TR_TRY(tr_scratch(call, job.rules.most, sizeof *list->picks, &list->picks));
        TR_TRY(tr_scratch(call, job.room, sizeof *list->best, &list->best));
    }
    for (; job.image < job.scores->shape.dims[0]; job.image++) {
        tr_parallel_for(call->team, shares, job.share * count * 10, pick_in_classes, &job);
        report_image(call, job.image, job.lists->best, merge_lists(job.lists, shares, job.room));
    }
    return NULL;
}

#define BOXES "boxes: T; scores: T; max_output_size: int32; "
#define TYPES "T: {half, float} = float; T_threshold: {half, float} = float"
#define PADDING "; pad_to_max_output_size: bool = false"
#define SINGLE                                                                                               \
    .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS, .params_size = sizeof(single),                      \
    .prepare = single_prepare, .shape = single_shape, .run = single_run

static const tr_op ops[] = {
    {.name = "NonMaxSuppression",
     .inputs = "boxes: float; scores: float; max_output_size: int32",
     .outputs = "selected_indices: int32",
     .attrs = "iou_threshold: float = 0.5",
     SINGLE},
    {.name = "NonMaxSuppressionV2",
     .inputs = BOXES "iou_threshold: T_threshold",
     .outputs = "selected_indices: int32",
     .attrs = TYPES,
     SINGLE},
    {.name = "NonMaxSuppressionV3",
     .inputs = BOXES "iou_threshold: T_threshold; score_threshold: T_threshold",
     .outputs = "selected_indices: int32",
     .attrs = TYPES,
     SINGLE},
    {.name = "NonMaxSuppressionV4",
     .inputs = BOXES "iou_threshold: T_threshold; score_threshold: T_threshold",
     .outputs = "selected_indices: int32; valid_outputs: int32",
     .attrs = TYPES PADDING,
     SINGLE},
    {.name = "NonMaxSuppressionV5",
     .inputs = BOXES "iou_threshold: T; score_threshold: T; soft_nms_sigma: T",
     .outputs = "selected_indices: int32; selected_scores: T; valid_outputs: int32",
     .attrs = "T: {half, float} = float" PADDING,
     SINGLE},
    {.name = "NonMaxSuppressionWithOverlaps",
     .inputs = "overlaps: float; scores: float; max_output_size: int32; overlap_threshold: float; "
               "score_threshold: float",
     .outputs = "selected_indices: int32",
     SINGLE,
     .variant = FROM_OVERLAPS},
    {.name = "CombinedNonMaxSuppression",
     .inputs = "boxes: float; scores: float; max_output_size_per_class: int32; max_total_size: int32; "
               "iou_threshold: float; score_threshold: float",
     .outputs = "nmsed_boxes: float; nmsed_scores: float; nmsed_classes: float; valid_detections: int32",
     .attrs = "pad_per_class: bool = false; clip_boxes: bool = true",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(combined),
     .prepare = combined_prepare,
     .shape = combined_shape,
     .run = combined_run},
};
TR_REGISTER_OPS(ops);
