#include "cli/trace/replay/script.h"

#include "base/table.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct {
    tr_journal_entry head;
    tr_bytes contents;
} entry;

typedef TR_VEC(entry) entries;

/* ---- One file ---- */

/* False if the block is cut short or damaged, or is still being filled. */
static bool append_block(int file, off_t offset, const tr_trace_block *block, tr_text *out) {
    char piece[1 << 16];
    const size_t room = block->size - sizeof *block, used = block->used < room ? block->used : room;
    size_t taken = 0;
    for (ssize_t got = 1; taken < used && got > 0; taken += (size_t)tr_max(got, 0)) {
        got = pread(file, piece, (size_t)tr_min(sizeof piece, (int64_t)(used - taken)),
                    offset + (off_t)(sizeof *block + taken));
        if (got > 0) tr_text_add(out, piece, (size_t)got);
    }
    return taken == room;
}

static tr_bytes read_journal(const char *path, tr_arena *arena) {
    tr_text journal = {0};
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    tr_trace_block block;
    for (off_t offset = sizeof(tr_trace_head); pread(file, &block, sizeof block, offset) == sizeof block;
         offset += block.size) {
        if (!block.kind || block.size < sizeof block) break;
        if (block.kind == TR_BLOCK_JOURNAL && !append_block(file, offset, &block, &journal)) break;
    }
    if (file >= 0) close(file);
    tr_arena_on_free(arena, free, journal.data);
    return tr_text_bytes(&journal);
}

static void add_entries(const tr_trace_source *source, tr_arena *arena, entries *out) {
    tr_bytes left = read_journal(source->path, arena);
    for (entry next; left.size >= sizeof next.head;) {
        memcpy(&next.head, left.data, sizeof next.head);
        const size_t size = sizeof next.head + next.head.size;
        if (size > left.size) return;
        next.contents = (tr_bytes){left.data + sizeof next.head, next.head.size};
        if (next.head.time_ns >= source->head.since_ns) tr_vec_push(out, next);
        left = (tr_bytes){left.data + size, left.size - size};
    }
}

/* ---- One recorder. A worker's may have been copied for several sessions. ---- */

static int by_time(const void *a, const void *b) {
    const entry *x = a, *y = b;
    if (x->head.time_ns != y->head.time_ns) return x->head.time_ns < y->head.time_ns ? -1 : 1;
    return (x->contents.data > y->contents.data) - (x->contents.data < y->contents.data);
}

static bool is_repeat(const entries *all, int at) {
    const entry *ours = &all->items[at];
    for (const entry *other = ours; other-- > all->items && other->head.time_ns == ours->head.time_ns;)
        if (memcmp(&other->head, &ours->head, sizeof ours->head) == 0 &&
            tr_bytes_equal(other->contents, ours->contents))
            return true;
    return false;
}

static void add_cues(const entries *all, tr_arena *arena, tr_role *role) {
    tr_table latest = {0}; /* each actor's receipt */
    for (int i = 0; i < all->count; i++) {
        const entry *next = &all->items[i];
        if (is_repeat(all, i)) continue;
        tr_cue cue = {(int64_t)((uint64_t)next->head.time_ns + (uint64_t)role->process->shift_ns)};
        if (next->head.kind == TR_ENTRY_ANSWER) {
            tr_receipt *turn = tr_table_get(&latest, tr_id_key(&next->head.receiver));
            if (turn) tr_vec_push(&turn->answers, next->contents);
        } else if (next->head.kind == TR_ENTRY_RECEIPT) {
            const tr_receipt receipt = {next->head.receiver, next->head.sender, next->head.sequence,
                                        next->contents};
            cue.receipt = tr_arena_copy(arena, &receipt, sizeof receipt);
            tr_table_put(&latest, tr_id_key(&cue.receipt->receiver), cue.receipt);
            tr_vec_push(&role->cues, cue);
        } else if (next->head.kind == TR_ENTRY_INPUT) {
            cue.input = next->contents;
            tr_vec_push(&role->cues, cue);
        }
        role->is_cut |= next->head.kind == TR_ENTRY_END;
    }
    tr_table_free(&latest);
}

static void add_role(const tr_trace *trace, const tr_process *process, tr_script *self) {
    entries all = {0};
    for (const tr_process *copy = process; copy < trace->processes.items + trace->processes.count; copy++)
        if (copy->source.head.origin == process->source.head.origin)
            add_entries(&copy->source, &self->arena, &all);
    if (!all.count) return;
    qsort(all.items, (size_t)all.count, sizeof(entry), by_time);
    tr_role role = {process};
    add_cues(&all, &self->arena, &role);
    tr_vec_push(&self->roles, role);
    tr_vec_free(&all);
}

void tr_script_read(const tr_trace *trace, tr_script *out) {
    *out = (tr_script){0};
    tr_table seen = {0};
    for (int i = 0; i < trace->processes.count; i++) {
        tr_process *process = &trace->processes.items[i];
        if (!tr_table_put(&seen, tr_id_key(&process->source.head.origin), process))
            add_role(trace, process, out);
    }
    tr_table_free(&seen);
}

void tr_script_free(tr_script *self) {
    for (tr_role *role = self->roles.items; role < self->roles.items + self->roles.count; role++) {
        for (int i = 0; i < role->cues.count; i++)
            if (role->cues.items[i].receipt) tr_vec_free(&role->cues.items[i].receipt->answers);
        tr_vec_free(&role->cues);
    }
    tr_vec_free(&self->roles);
    tr_arena_free(&self->arena);
}
