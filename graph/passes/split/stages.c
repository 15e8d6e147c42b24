/* Cuts the main step into a pipeline. Its groups stand in a row, in the order in which they run, and each
 * target gets a stretch of that row. First the largest share of work or weights is made as small as it can
 * be; then, within a little slack, the cuts move to where the fewest bytes cross. */
#include "base/tuning.h"
#include "graph/passes/split/survey.h"

#include <math.h>

enum {
    WORK,
    WEIGHTS,
    MEASURES
};

enum {
    LEAST_LOAD = 256,       /* of a node that works, so that a model without weights is cut by its nodes */
    BYTES_A_MESSAGE = 4096, /* what any tensor that crosses costs besides its own */
};

/* Uneven work only slows a pipeline, but weights that do not fit stop it, and packing multiplies them. */
static const double importance[MEASURES] = {[WORK] = 0.5, [WEIGHTS] = 1};
/* A cut that is not just before a product likely parts nodes that could have been fused. */
static const double unfused = 1.25;

typedef struct {
    tr_split_node *group;
    double load[MEASURES]; /* in the end, a share of the whole */
    double cut;            /* the cost of a cut before it */
    bool has_product;
} unit;

typedef struct {
    tr_survey *survey;
    int stage_count;
    TR_VEC(unit) row;
    unit *pinned; /* by stage: what is there already */
    int *places;  /* by root's id: its place in the row + 1, or 0 */
    int *starts;  /* by stage, then by the stage's end: where it best starts */
} cutter;

/* ---- The row ---- */

static int place_of(const cutter *self, const tr_node *node) {
    return self->places[tr_group_of(self->survey, node) - self->survey->nodes] - 1;
}

static unit *unit_of(const cutter *self, const tr_node *node) {
    if (place_of(self, node) >= 0) return &self->row.items[place_of(self, node)];
    for (int stage = 0; stage < self->stage_count; stage++)
        if (self->survey->targets.items[stage] == tr_group_of(self->survey, node)->device)
            return &self->pinned[stage];
    return NULL;
}

static void line_up(cutter *self) {
    const tr_survey *survey = self->survey;
    for (int id = 0; id < survey->count; id++) {
        const tr_node *node = tr_survey_node(survey, id);
        tr_split_node *group = tr_group_of(survey, node);
        if (!tr_does_work(survey, node) || group->device >= 0 || place_of(self, node) >= 0) continue;
        tr_vec_push(&self->row, (unit){group});
        self->places[group - survey->nodes] = self->row.count;
    }
    for (int id = 0; id < survey->count; id++) {
        const tr_split_node *about = &survey->nodes[id];
        unit *each = about->is_main ? unit_of(self, tr_survey_node(survey, id)) : NULL;
        if (!each) continue;
        const double least = tr_does_work(survey, tr_survey_node(survey, id)) ? LEAST_LOAD : 0;
        each->load[WORK] += about->work + least;
        each->load[WEIGHTS] += about->weights + least;
        each->has_product |= about->is_product;
    }
}

static double total_load(const cutter *self, int measure, double most) {
    double total = 0;
    for (int i = 0; i < self->row.count; i++) total += fmin(self->row.items[i].load[measure], most);
    for (int i = 0; i < self->stage_count; i++) total += fmin(self->pinned[i].load[measure], most);
    return total;
}

/* A unit that is more than a stage's due counts as just that, so that the rest are still balanced. */
static void make_shares(cutter *self, int measure) {
    enum {
        ROUNDS = 4
    };
    double most = INFINITY;
    for (int round = 0; round < ROUNDS; round++) most = total_load(self, measure, most) / self->stage_count;
    const double total = total_load(self, measure, most);
    for (int i = 0; i < self->row.count + self->stage_count; i++) {
        unit *each = i < self->row.count ? &self->row.items[i] : &self->pinned[i - self->row.count];
        each->load[measure] = importance[measure] * fmin(each->load[measure], most) / total;
    }
}

/* Adds a node's outputs to the differences between one cut's cost and the next's. */
static void add_crossing(cutter *self, const tr_uses *uses, tr_node *node) {
    const int place = place_of(self, node);
    int first = place, last = place;
    double bytes = 0;
    for (const tr_use *use = &uses->items[uses->first[node->id]];
         use < &uses->items[uses->first[node->id + 1]]; use++) {
        const int other = place_of(self, use->consumer);
        if (use->input < 0 || other < 0 || other == place || !self->survey->nodes[use->consumer->id].is_main)
            continue;
        first = (int)tr_min(first, other);
        last = (int)tr_max(last, other);
        bytes = fmax(bytes, BYTES_A_MESSAGE + tr_survey_bytes(self->survey, tr_out(node, use->output)));
    }
    if (first + 1 < self->row.count) self->row.items[first + 1].cut += bytes;
    if (last + 1 < self->row.count) self->row.items[last + 1].cut -= bytes;
}

static void price_cuts(cutter *self) {
    const tr_survey *survey = self->survey;
    tr_uses uses = tr_uses_of(survey->draft.graph);
    for (int id = 0; id < survey->count; id++) {
        const tr_split_node *about = &survey->nodes[id];
        tr_node *node = tr_survey_node(survey, id);
        const bool is_constant = about->is_supply && !about->from_variable;
        if (!is_constant && place_of(self, node) >= 0) add_crossing(self, &uses, node);
    }
    tr_uses_free(&uses);
    double crossing = 0;
    for (unit *each = self->row.items; each < self->row.items + self->row.count; each++) {
        crossing += each->cut;
        each->cut = crossing * (each->has_product ? 1 : unfused);
    }
}

/* ---- The search ---- */

/* Leaving a stage idle costs more than any cut, and an early one more than a late one. */
static double idle_cost(const cutter *self, int stage) {
    if (self->pinned[stage].load[WORK] > 0) return 0;
    double dearest = 1;
    for (int i = 0; i < self->row.count; i++) dearest = fmax(dearest, self->row.items[i].cut);
    return 2 * dearest * (self->stage_count - stage);
}

/* From the least cost of giving each beginning of the row to the earlier stages, that with this stage too. */
static void add_stage(cutter *self, int stage, double bound, const double *before, double *after) {
    const unit *row = self->row.items;
    int *starts = self->starts + (size_t)stage * ((size_t)self->row.count + 1);
    int *window = tr_alloc_array((size_t)self->row.count, sizeof(int)); /* starts, ever dearer */
    const double idle = idle_cost(self, stage);
    double load[MEASURES] = {self->pinned[stage].load[WORK], self->pinned[stage].load[WEIGHTS]};
    after[0] = before[0] + idle;
    for (int end = 1, earliest = 0, head = 0, tail = 0; end <= self->row.count; end++) {
        const double cost = before[end - 1] + row[end - 1].cut;
        while (tail > head && before[window[tail - 1]] + row[window[tail - 1]].cut > cost) tail--;
        window[tail++] = end - 1;
        for (int measure = 0; measure < MEASURES; measure++) load[measure] += row[end - 1].load[measure];
        for (; earliest < end && fmax(load[WORK], load[WEIGHTS]) > bound; earliest++)
            for (int measure = 0; measure < MEASURES; measure++) load[measure] -= row[earliest].load[measure];
        while (head < tail && window[head] < earliest) head++;
        const double busy = head < tail ? before[window[head]] + row[window[head]].cut : INFINITY;
        after[end] = fmin(busy, before[end] + idle);
        starts[end] = busy < before[end] + idle ? window[head] : end;
    }
    free(window);
}

/* Whether the row can be dealt so that no stage's share passes the bound. If so, `starts` tells how. */
static bool search(cutter *self, double bound) {
    const size_t size = (size_t)self->row.count + 1;
    double *costs = tr_alloc_array(2 * size, sizeof(double));
    for (size_t end = 1; end < size; end++) costs[end] = INFINITY;
    for (int stage = 0; stage < self->stage_count; stage++)
        add_stage(self, stage, bound, costs + stage % 2 * size, costs + (stage + 1) % 2 * size);
    const bool fits = isfinite(costs[self->stage_count % 2 * size + size - 1]);
    free(costs);
    return fits;
}

static void deal(cutter *self) {
    enum {
        HALVINGS = 14
    };
    const size_t size = (size_t)self->row.count + 1;
    self->starts = tr_alloc_array((size_t)self->stage_count * size, sizeof(int));
    double too_low = 0, enough = 2;
    for (int i = 0; i < HALVINGS; i++) {
        const double bound = (too_low + enough) / 2;
        *(search(self, bound) ? &enough : &too_low) = bound;
    }
    search(self, enough * TR_STAGE_SLACK);
    for (int stage = self->stage_count - 1, end = self->row.count; stage >= 0; stage--)
        for (const int start = self->starts[(size_t)stage * size + end]; end > start; end--)
            self->row.items[end - 1].group->device = self->survey->targets.items[stage];
    free(self->starts);
}

void tr_cut_stages(tr_survey *survey) {
    cutter self = {.survey = survey,
                   .stage_count = survey->targets.count,
                   .pinned = tr_alloc_array((size_t)survey->targets.count, sizeof(unit)),
                   .places = tr_alloc_array((size_t)survey->count, sizeof(int))};
    line_up(&self);
    if (self.row.count) {
        make_shares(&self, WORK);
        make_shares(&self, WEIGHTS);
        price_cuts(&self);
        deal(&self);
    }
    tr_vec_free(&self.row);
    free(self.pinned);
    free(self.places);
}
