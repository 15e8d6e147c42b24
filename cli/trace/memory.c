/* The most memory that each process had, and who held it. */
#include "cli/trace/findings.h"
#include "graph/ops/data/cursor.h"

#include <inttypes.h>

enum {
    MOST_LINES = 5, /* of a part's holders */
    MOST_IN_JSON = 100,
};

typedef enum {
    TENSORS,
    KEPT,
    VARIABLES,
    WEIGHTS,
    SCRATCH,
    PROGRAM,
    SMALL,
    CACHE,
    SHARED,
    EARLIER,
    PARTS,
} part;

static const struct {
    const char *key, *words;
} parts[PARTS] = {
    [TENSORS] = {"tensors", "tensors of running steps"},
    [KEPT] = {"kept", "tensors kept from earlier steps, as by queues, datasets or the program"},
    [VARIABLES] = {"variables", "variables"},
    [WEIGHTS] = {"weights", "constants and prepared weights"},
    [SCRATCH] = {"scratch", "scratch"},
    [PROGRAM] = {"program", "feeds, and what else the program made"},
    [SMALL] = {"small", "small tensors, graphs and plans"},
    [CACHE] = {"cache", "the cache of idle memory"},
    [SHARED] = {"shared", "code, shared memory and this trace"},
    [EARLIER] = {"earlier", "what the process had before the trace began"},
};

typedef struct {
    const tr_trace *trace;
    const tr_process *process;
    int64_t sizes[PARTS];
} account;

static part part_of(const account *self, const tr_holding *holding) {
    const tr_label *name = &self->trace->labels.items[holding->name];
    const tr_traced_step *step = tr_step_numbered(self->trace, (int64_t)holding->step);
    switch (holding->kind) {
    case TR_HELD_BY_VARIABLE: return VARIABLES;
    case TR_HELD_AS_WEIGHT: return WEIGHTS;
    case TR_HELD_AS_SCRATCH: return SCRATCH;
    case TR_HELD_IN_SMALL_BLOCKS: return SMALL;
    case TR_HELD_BY_MAKER: break;
    default: return PROGRAM;
    }
    if (tr_streq(tr_brief_op(name), "weights") || (!*name->op && tr_starts_with(name->text, "planner")))
        return WEIGHTS;
    return step && step->answer != TR_NONE && step->end_ns < self->process->peak.time_ns ? KEPT : TENSORS;
}

/* The parts add up to the most that was resident. Small blocks are what the others leave. */
static void add_up(account *self) {
    const tr_peak *peak = &self->process->peak;
    int64_t *sizes = self->sizes, listed = 0, left = peak->most_resident;
    for (int i = 0; i < self->process->holdings.count; i++) {
        const tr_holding *each = &self->process->holdings.items[i];
        if (each->kind == TR_HELD_IN_SMALL_BLOCKS) continue;
        sizes[part_of(self, each)] += each->bytes;
        listed += each->bytes;
    }
    sizes[TENSORS] += tr_max(peak->large - listed, 0);
    sizes[SHARED] = tr_max(peak->shared - peak->first_shared, 0);
    for (part each = 0; each < PARTS; each++) left -= sizes[each];
    left -= sizes[EARLIER] = tr_max(tr_min(peak->first_resident, left), 0);
    sizes[CACHE] = tr_max(tr_min(peak->most_resident - peak->shared - peak->needed, left), 0);
    sizes[SMALL] = tr_max(left - sizes[CACHE], 0);
}

/* Of small blocks only a large share tells anything, as it is found by sampling. */
static bool is_told(const account *self, const tr_holding *holding) {
    return holding->name && holding->bytes > 0 &&
           (holding->kind != TR_HELD_IN_SMALL_BLOCKS ||
            (holding->bytes > self->sizes[SMALL] / 2 &&
             holding->bytes <= self->sizes[SMALL] + self->sizes[SMALL] / 10));
}

static void say_holder(const account *self, const tr_holding *holding, tr_text *out) {
    const tr_label *name = &self->trace->labels.items[holding->name];
    const char *lead = holding->kind == TR_HELD_BY_VARIABLE       ? "variable "
                       : holding->kind == TR_HELD_AS_WEIGHT       ? "the packed form of "
                       : holding->kind == TR_HELD_IN_SMALL_BLOCKS ? "taken during "
                                                                  : "";
    tr_text_printf(out, *name->op ? "%s%s (%s)" : "%s%s%s", lead, name->text, tr_brief_op(name));
    if (holding->count > 1) tr_text_printf(out, ", in %" PRId64 " blocks", holding->count);
}

static void say_part(const account *self, part told, tr_text *story) {
    const tr_process *process = self->process;
    tr_text_printf(story, "  %8s %3.0f%%  %s\n", tr_size_phrase((uint64_t)self->sizes[told]).text,
                   100.0 * (double)self->sizes[told] / (double)process->peak.most_resident,
                   parts[told].words);
    int lines = 0;
    for (const tr_holding *each = process->holdings.items;
         each < process->holdings.items + process->holdings.count; each++) {
        if (!is_told(self, each) || part_of(self, each) != told || lines++ >= MOST_LINES) continue;
        tr_text_printf(story, "    %14s  ", tr_size_phrase((uint64_t)each->bytes).text);
        say_holder(self, each, story);
        tr_text_printf(story, "\n");
    }
    if (lines > MOST_LINES) tr_text_printf(story, "    %14s  and %d more\n", "", lines - MOST_LINES);
}

static json_t *as_json(const account *self) {
    const tr_peak *peak = &self->process->peak;
    json_t *sizes = json_object(), *holders = json_array();
    for (part each = 0; each < PARTS; each++)
        json_object_set_new(sizes, parts[each].key, json_integer(self->sizes[each]));
    for (int i = 0; i < tr_min(self->process->holdings.count, MOST_IN_JSON); i++) {
        const tr_holding *each = &self->process->holdings.items[i];
        if (!is_told(self, each)) continue;
        json_array_append_new(holders,
                              json_pack("{s:s,s:o,s:I}", "part", parts[part_of(self, each)].key, "name",
                                        tr_json_name(tr_label_text(self->trace, (int)each->name)), "bytes",
                                        (json_int_t)each->bytes));
    }
    return json_pack("{s:I,s:I,s:o,s:o}", "peak_bytes", (json_int_t)peak->most_resident, "growth_bytes",
                     (json_int_t)(peak->most_resident - peak->first_resident), "parts", sizes, "holders",
                     holders);
}

static void say_peak(const account *self, tr_text *story) {
    const tr_peak *peak = &self->process->peak;
    const tr_traced_step *step = tr_step_numbered(self->trace, (int64_t)peak->step);
    tr_text_printf(story, "%s (pid %" PRIu32 ") grew by %s, to %s", self->process->task,
                   self->process->source.head.pid,
                   tr_size_phrase((uint64_t)tr_max(peak->most_resident - peak->first_resident, 0)).text,
                   tr_size_phrase((uint64_t)peak->most_resident).text);
    if (step) tr_text_printf(story, "; it needed most in ");
    if (step) tr_say_step(step, story);
    if (step && peak->owner) tr_text_printf(story, ", at %s", tr_label_text(self->trace, (int)peak->owner));
    tr_text_printf(story, "\n");
}

/* What a stage such as a shuffle gathers is known only by the nodes that made it. */
static void blame(const account *self, part largest, tr_finding *finding) {
    const tr_peak *peak = &self->process->peak;
    const tr_holding *chief = self->process->holdings.items, *end = chief + self->process->holdings.count;
    while (chief < end && !(is_told(self, chief) && part_of(self, chief) == largest)) chief++;
    tr_text_printf(&finding->story, "cause: %s went to %s",
                   tr_size_phrase((uint64_t)self->sizes[largest]).text, parts[largest].words);
    if (chief < end) {
        finding->node = (int)chief->name;
        tr_text_printf(&finding->story, ", most of all ");
        say_holder(self, chief, &finding->story);
    }
    if (peak->taken > TR_MANY_TAKEN &&
        (largest == SMALL || (chief < end && chief->count > peak->taken / 2))) {
        finding->node = (int)peak->stage;
        tr_text_printf(&finding->story, "; the pipeline's stage %s had gathered %" PRId64 " elements",
                       tr_label_text(self->trace, finding->node), peak->taken);
    }
    tr_text_printf(&finding->story, "\n");
}

static void examine(const tr_trace *trace, int process, tr_findings *out) {
    account self = {trace, &trace->processes.items[process]};
    const tr_peak *peak = &self.process->peak;
    add_up(&self);
    tr_finding finding = {(int64_t)peak->step, .process = process, .more = as_json(&self)};
    say_peak(&self, &finding.story);
    part largest = 0;
    for (part each = 0; each < PARTS; each++) {
        if (self.sizes[each] > peak->most_resident / 200) say_part(&self, each, &finding.story);
        if (each < SHARED && self.sizes[each] > self.sizes[largest]) largest = each;
    }
    if (peak->most_ever > peak->most_resident + peak->most_resident / 10)
        tr_text_printf(&finding.story, "  inside a node or before the trace began, it had %s\n",
                       tr_size_phrase((uint64_t)peak->most_ever).text);
    blame(&self, largest, &finding);
    finding.cause = parts[largest].key;
    tr_vec_push(out, finding);
}

static int by_growth(const void *a, const void *b, void *trace) {
    const tr_process *processes = ((const tr_trace *)trace)->processes.items;
    const tr_peak *x = &processes[((const tr_finding *)a)->process].peak,
                  *y = &processes[((const tr_finding *)b)->process].peak;
    const int64_t more = (y->most_resident - y->first_resident) - (x->most_resident - x->first_resident);
    return (more > 0) - (more < 0);
}

void tr_find_peaks(const tr_trace *trace, int64_t step, tr_findings *out) {
    const int first = out->count;
    for (int i = 0; i < trace->processes.count; i++) {
        const tr_peak *peak = &trace->processes.items[i].peak;
        if (peak->most_resident && (!step || peak->step == (uint64_t)step)) examine(trace, i, out);
    }
    if (out->count > first)
        qsort_r(out->items + first, (size_t)(out->count - first), sizeof(tr_finding), by_growth,
                (void *)trace);
}
