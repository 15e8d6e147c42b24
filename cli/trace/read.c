/* One recorder's blocks into a trace. The file may be growing, cut short or damaged. */
#include "base/limits.h"
#include "cli/trace/trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* Times are clamped to this, so that sums of a few cannot overflow. */
#define LONGEST_NS (INT64_C(1) << 60)
/* And counts and sizes to this, for sums of many. */
#define MOST_COUNTED (INT64_C(1) << 42)

typedef struct {
    tr_trace *trace;
    int process, file;
    int64_t size;
    char *buffer;
    bool has_open_wait;
} reader;

static int64_t sane_time(int64_t time_ns) {
    return tr_min(tr_max(time_ns, 0), LONGEST_NS);
}

static int64_t sane_count(int64_t count) {
    return tr_min(tr_max(count, 0), MOST_COUNTED);
}

static tr_process *process_of(const reader *self) {
    return &self->trace->processes.items[self->process];
}

static void take_record(reader *self, const tr_record *record) {
    tr_trace *trace = self->trace;
    if (record->kind == TR_KIND_VALUE || (record->kind >= TR_KIND_VARIANT && record->kind <= TR_KIND_STATE)) {
        tr_vec_push(&trace->values, (tr_value_record){0});
        memcpy(&trace->values.items[trace->values.count - 1], record, sizeof *record);
        return;
    }
    const int64_t time_ns = sane_time(record->time_ns), duration_ns = sane_time(record->duration_ns);
    if (time_ns < process_of(self)->source.head.since_ns) return;
    const bool is_node = record->kind == TR_KIND_NODE;
    process_of(self)->now_ns = tr_max(process_of(self)->now_ns, sane_time(time_ns + duration_ns));
    if (record->kind == TR_KIND_TURN)
        tr_vec_push(&trace->turns, (tr_record){record->id, .time_ns = time_ns, .bytes = record->bytes,
                                               .duration_ns = duration_ns});
    else if (record->kind == TR_KIND_STEP || record->kind == TR_KIND_FAILURE)
        tr_vec_push(&trace->marks, (tr_mark){(int64_t)record->step, record->kind, (int)record->node,
                                             (int)record->from, self->process});
    else
        tr_vec_push(&trace->events,
                    (tr_event){.id = record->id,
                               .parent_id = record->parent,
                               .bytes = record->bytes & INT64_MAX,
                               .step = (int64_t)record->step,
                               .time_ns = time_ns,
                               .handled_ns = is_node ? time_ns : TR_NEVER,
                               .duration_ns = duration_ns,
                               .kind = (int)record->kind,
                               .node = (int)record->node,
                               .from = (int)record->from,
                               .to = is_node ? 0 : (int)record->to,
                               .process = self->process,
                               .iteration = is_node ? (int)(record->iteration & INT32_MAX) - 1 : TR_NONE,
                               .first_value = TR_NONE});
}

/* The writer goes round, so the oldest records may have been written over while they were read. */
static void take_records(reader *self, const tr_trace_block *block, size_t size, int64_t offset) {
    const uint64_t room = (block->size - sizeof *block) / sizeof(tr_record);
    tr_trace_block later = *block;
    if (!room || pread(self->file, &later, sizeof later, offset) < 0) return;
    const bool goes_round = later.used > room;
    /* A worker's ring may have gone round before a session came and raised its level, but not since. */
    const tr_trace_head *head = &process_of(self)->source.head;
    const bool overwrites =
        goes_round && (!head->since_ns || head->level < TR_TRACE_STEPS || head->stopped_growing);
    process_of(self)->forgets |= overwrites;
    const uint64_t written = (uint64_t)tr_max(later.used & INT64_MAX, block->used & INT64_MAX);
    const uint64_t oldest = goes_round ? written - room + overwrites : 0;
    for (uint64_t at = oldest; at < block->used && at - oldest < room; at++)
        if ((at % room + 1) * sizeof(tr_record) <= size)
            take_record(self, (const tr_record *)self->buffer + at % room);
}

static void take_waits(reader *self, const tr_trace_block *block, size_t size) {
    const size_t width = block->width;
    if (width < sizeof(tr_wait_cell) || width % sizeof(tr_wait_cell)) return;
    for (size_t at = 0; at < block->used && (at + 1) * width <= size; at++) {
        tr_open_wait wait = {*(const tr_wait_cell *)(self->buffer + at * width), .process = self->process};
        if (!wait.cell.step || wait.cell.kind < TR_WAIT_STEP || wait.cell.kind >= TR_WAIT_KINDS) continue;
        if (wait.cell.failed_ns && wait.cell.failed_ns < process_of(self)->source.head.since_ns) continue;
        wait.cell.since_ns = sane_time(wait.cell.since_ns);
        wait.cell.failed_ns = sane_time(wait.cell.failed_ns);
        wait.text = tr_arena_text(&self->trace->arena, self->buffer + at * width + sizeof wait.cell,
                                  width - sizeof wait.cell);
        self->has_open_wait |= !wait.cell.failed_ns && wait.cell.step != TR_ANY_STEP;
        tr_vec_push(&self->trace->waits, wait);
    }
}

static void take_tallies(reader *self, const tr_trace_block *block, size_t size) {
    for (size_t at = 0; at < block->used && (at + 1) * sizeof(tr_tally) <= size; at++) {
        tr_tally tally = ((const tr_tally *)self->buffer)[at];
        tally.count = sane_count(tally.count);
        tally.busy_ns = sane_time(tally.busy_ns);
        tally.first_ns = sane_time(tally.first_ns);
        tally.last_ns = sane_time(tally.last_ns);
        if (tally.last_ns >= process_of(self)->source.head.since_ns)
            tr_vec_push(&self->trace->omissions, (tr_omission){tally, self->process});
    }
}

static void take_peak(reader *self, const tr_trace_block *block, size_t size) {
    tr_process *process = process_of(self);
    tr_peak *peak = &process->peak;
    if (size < sizeof *peak) return;
    memcpy(peak, self->buffer, sizeof *peak);
    peak->time_ns = sane_time(peak->time_ns);
    int64_t *sizes[] = {&peak->first_resident, &peak->first_shared, &peak->most_resident, &peak->most_ever,
                        &peak->needed,         &peak->shared,       &peak->large};
    for (size_t i = 0; i < TR_COUNT(sizes); i++) *sizes[i] = sane_count(*sizes[i]);
    for (size_t at = 0; at < block->used && sizeof *peak + (at + 1) * sizeof(tr_holding) <= size &&
                        process->holdings.count < UINT16_MAX;
         at++) {
        tr_holding holding = ((const tr_holding *)(self->buffer + sizeof *peak))[at];
        holding.bytes = sane_count(holding.bytes);
        tr_vec_push(&process->holdings, holding);
    }
}

static void take_model(reader *self, size_t size) {
    const tr_model_cell *cell = (const tr_model_cell *)self->buffer;
    if (size >= sizeof *cell && cell->replicas) tr_vec_push(&process_of(self)->models, *cell);
}

static void take_names(reader *self, size_t size) {
    uint32_t length;
    for (size_t at = 0; at + sizeof length <= size; at += length) {
        memcpy(&length, self->buffer + at, sizeof length);
        at += sizeof length;
        if (length > size - at) return;
        const char *text = tr_arena_text(&self->trace->arena, self->buffer + at, length);
        tr_label label = {text, {text, length}, "", "", self->process};
        if (tr_next_field(&label, text)) label.op = label.shown_op = tr_next_field(&label, text);
        tr_vec_push(&self->trace->labels, label);
        process_of(self)->label_count++;
        process_of(self)->has_session |= tr_starts_with(text, "session #");
    }
}

/* Returns how far the blocks go. */
static int64_t read_blocks(reader *self, bool names) {
    int64_t offset = sizeof(tr_trace_head);
    for (tr_trace_block block; pread(self->file, &block, sizeof block, offset) == sizeof block;
         offset += block.size) {
        if (!block.kind || block.size < sizeof block || block.size > TR_MAX_TRACE_BLOCK_BYTES) break;
        if (block.kind == TR_BLOCK_PADDING || names != (block.kind == TR_BLOCK_NAMES)) continue;
        self->buffer = tr_realloc(self->buffer, block.size);
        const size_t size = (size_t)tr_max(
            pread(self->file, self->buffer, block.size - sizeof block, offset + (off_t)sizeof block), 0);
        if (block.kind == TR_BLOCK_RECORDS) take_records(self, &block, size, offset);
        if (block.kind == TR_BLOCK_WAITS) take_waits(self, &block, size);
        if (block.kind == TR_BLOCK_TALLIES) take_tallies(self, &block, size);
        if (block.kind == TR_BLOCK_PEAK) take_peak(self, &block, size);
        if (block.kind == TR_BLOCK_MODEL) take_model(self, size);
        if (block.kind == TR_BLOCK_NAMES) take_names(self, size < block.used ? size : block.used);
    }
    return offset;
}

/* Label 1 stands for a name that was not read. */
static int label_of(const tr_process *process, uint32_t name) {
    if (name < TR_FIRST_NAME) return 0;
    return name - TR_FIRST_NAME < (uint32_t)process->label_count
               ? process->first_label + (int)name - TR_FIRST_NAME
               : 1;
}

static void link_labels(tr_trace *trace, const tr_trace *before, tr_process *process) {
    for (int i = 0; i < process->models.count; i++)
        process->models.items[i].name = (tr_name)label_of(process, process->models.items[i].name);
    process->peak.stage = (tr_name)label_of(process, process->peak.stage);
    process->peak.owner = (tr_name)label_of(process, process->peak.owner);
    for (int i = 0; i < process->holdings.count; i++)
        process->holdings.items[i].name = (tr_name)label_of(process, process->holdings.items[i].name);
    for (int i = before->events.count; i < trace->events.count; i++) {
        tr_event *event = &trace->events.items[i];
        event->kind =
            event->kind == TR_KIND_NODE ? 0 : (int)tr_max(label_of(process, (uint32_t)event->kind), 1);
        event->node = label_of(process, (uint32_t)event->node);
        event->from = label_of(process, (uint32_t)event->from);
        event->to = label_of(process, (uint32_t)event->to);
    }
    for (int i = before->values.count; i < trace->values.count; i++) {
        tr_value_record *value = &trace->values.items[i];
        value->first_nan = (tr_name)label_of(process, value->first_nan);
        value->first_infinity = (tr_name)label_of(process, value->first_infinity);
    }
    for (int i = before->waits.count; i < trace->waits.count; i++) {
        tr_wait_cell *cell = &trace->waits.items[i].cell;
        cell->actor = (tr_name)label_of(process, cell->actor);
        cell->node = (tr_name)label_of(process, cell->node);
        cell->other = (tr_name)label_of(process, cell->other);
    }
    for (tr_mark *mark = trace->marks.items + before->marks.count;
         mark < trace->marks.items + trace->marks.count; mark++) {
        mark->text = label_of(process, (uint32_t)mark->text);
        mark->goals = label_of(process, (uint32_t)mark->goals);
    }
    for (int i = before->omissions.count; i < trace->omissions.count; i++)
        trace->omissions.items[i].tally.node =
            (tr_name)label_of(process, trace->omissions.items[i].tally.node);
}

/* Each open wait of a pipeline's stage becomes one of each step that waits for its iterator. */
static void give_stages_steps(tr_trace *trace, int first) {
    TR_VEC(tr_open_wait) stages = {0};
    int kept = first;
    for (int i = first; i < trace->waits.count; i++) {
        if (trace->waits.items[i].cell.step == TR_ANY_STEP)
            tr_vec_push(&stages, trace->waits.items[i]);
        else
            trace->waits.items[kept++] = trace->waits.items[i];
    }
    trace->waits.count = kept;
    for (int i = first; i < kept; i++) {
        const tr_wait_cell request = trace->waits.items[i].cell;
        const tr_open_wait *chosen = NULL;
        for (int at = 0; request.kind == TR_WAIT_REQUEST && !request.failed_ns && at < stages.count; at++)
            if (stages.items[at].cell.other == request.other &&
                (!chosen || stages.items[at].cell.count > chosen->cell.count))
                chosen = &stages.items[at];
        if (!chosen) continue;
        tr_open_wait stage = *chosen;
        stage.cell.step = request.step;
        tr_vec_push(&trace->waits, stage);
    }
    tr_vec_free(&stages);
}

static void note_gaps(reader *self, int64_t reached) {
    tr_trace *trace = self->trace;
    const tr_process *process = process_of(self);
    const tr_trace_head *head = &process->source.head;
    const char *problem = NULL;
    if ((uint64_t)tr_min(reached, self->size) < head->size)
        problem = tr_arena_format(&trace->arena, "%s is cut short or damaged at byte %" PRId64 " of %" PRIu64,
                                  process->source.path, tr_min(reached, self->size), head->size);
    else if (head->stopped_growing)
        problem = "its file could not grow any more, so some records are missing";
    else if (!head->closed_ns && !process->source.alive && self->has_open_wait)
        problem = "it was killed, or ended, in the middle of a step";
    else if (process->forgets && head->level >= TR_TRACE_STEPS)
        problem = "only its latest records were kept";
    if (!problem) return;
    const char *gap =
        tr_arena_format(&trace->arena, "%s (pid %" PRIu32 "): %s", process->task, head->pid, problem);
    tr_vec_push(&trace->gaps, gap);
}

void tr_trace_read(tr_trace *trace, const tr_trace_source *source) {
    if (!trace->labels.count) {
        tr_vec_push(&trace->labels, (tr_label){"", tr_bytes_of(""), "", ""});
        tr_vec_push(&trace->labels, (tr_label){"?", tr_bytes_of("?"), "", ""});
    }
    const tr_trace before = *trace;
    reader self = {trace, trace->processes.count, open(source->path, O_RDONLY | O_CLOEXEC)};
    struct stat about;
    if (fstat(self.file, &about) == 0) self.size = about.st_size;
    const tr_process added = {*source,
                              tr_short_task(source->head.task, &trace->arena),
                              trace->labels.count,
                              .first_value = trace->values.count,
                              .shift_ns = source->head.wall_offset_ns,
                              .now_ns = sane_time(source->head.closed_ns)};
    tr_vec_push(&trace->processes, added);
    if (!self.process || source->head.level < trace->level) trace->level = (tr_trace_level)source->head.level;
    /* Names come last, as each is written before its first use. */
    read_blocks(&self, false);
    note_gaps(&self, read_blocks(&self, true));
    link_labels(trace, &before, process_of(&self));
    give_stages_steps(trace, before.waits.count);
    free(self.buffer);
    if (self.file >= 0) close(self.file);
}
