/* From what the user names to a whole trace. */
#include "base/table.h"
#include "cli/trace/trace.h"
#include "proto/file.h"

#include <dirent.h>
#include <errno.h>

static int is_trace_file(const struct dirent *entry) {
    return tr_ends_with(entry->d_name, TR_TRACE_SUFFIX);
}

static int by_task(const void *a, const void *b) {
    const tr_trace_head *x = &((const tr_trace_source *)a)->head, *y = &((const tr_trace_source *)b)->head;
    const int order = strverscmp(x->task, y->task);
    return order ? order : (x->pid > y->pid) - (x->pid < y->pid);
}

static tr_status *find_in_folder(const char *folder, tr_trace *trace, tr_trace_sources *out) {
    struct dirent **entries;
    const int count = scandir(folder, &entries, is_trace_file, alphasort);
    if (count < 0) return tr_errno_error(errno, "cannot read the folder %s", folder);
    tr_status *first = NULL;
    for (int i = 0; i < count; i++) {
        tr_trace_source source;
        tr_status *err = tr_trace_source_open(
            tr_arena_format(&trace->arena, "%s/%s", folder, entries[i]->d_name), &trace->arena, &source);
        const char *gap = err ? tr_arena_strdup(&trace->arena, err->message) : NULL;
        if (gap)
            tr_vec_push(&trace->gaps, gap);
        else
            tr_vec_push(out, source);
        first = tr_status_first(first, err);
        free(entries[i]);
    }
    free(entries);
    if (!out->count)
        return first ? first : tr_error(TR_NOT_FOUND, "%s holds no *%s file", folder, TR_TRACE_SUFFIX);
    tr_status_free(first);
    qsort(out->items, (size_t)out->count, sizeof *out->items, by_task);
    return NULL;
}

static tr_status *find_sources(const char *where, const tr_access *access, tr_trace *trace,
                               tr_trace_sources *out) {
    if (tr_is_folder(where)) return find_in_folder(where, trace, out);
    if (tr_path_exists(where)) {
        tr_vec_push(out, (tr_trace_source){0});
        return tr_trace_source_open(where, &trace->arena, out->items);
    }
    if (strchr(where, ':')) {
        tr_vec_push(out, (tr_trace_source){0});
        return tr_trace_source_fetch(where, access, &trace->arena, out->items);
    }
    char *end;
    const unsigned long pid = strtoul(where, &end, 10);
    if (*end || !pid || pid > INT32_MAX)
        return tr_error(TR_NOT_FOUND, "'%s' is neither a trace's folder, a pid nor HOST:PORT", where);
    tr_find_live_sources((uint32_t)pid, &trace->arena, out);
    if (out->count) return NULL;
    return tr_error(TR_NOT_FOUND,
                    "no process %s of this user has a flight recorder; 'troupe ps' lists those that do",
                    where);
}

void tr_trace_free(tr_trace *trace) {
    for (int i = 0; i < trace->processes.count; i++) {
        tr_vec_free(&trace->processes.items[i].holdings);
        tr_vec_free(&trace->processes.items[i].models);
    }
    tr_vec_free(&trace->processes);
    tr_vec_free(&trace->labels);
    tr_vec_free(&trace->events);
    tr_vec_free(&trace->values);
    tr_vec_free(&trace->waits);
    tr_vec_free(&trace->omissions);
    for (int i = 0; i < trace->steps.count; i++) {
        tr_vec_free(&trace->steps.items[i].events);
        tr_vec_free(&trace->steps.items[i].omissions);
    }
    tr_vec_free(&trace->steps);
    tr_vec_free(&trace->turns);
    tr_vec_free(&trace->marks);
    tr_vec_free(&trace->gaps);
    tr_vec_free(&trace->sessions);
    tr_arena_free(&trace->arena);
}

static bool has_task(tr_trace *trace, const char *task) {
    for (int i = 0; i < trace->processes.count; i++)
        if (tr_streq(tr_task_of(trace, i), task)) return true;
    return false;
}

/* A worker on this machine is read directly, which works even if it is stopped. */
static tr_status *read_worker(tr_trace *trace, const char *address, const tr_access *access) {
    tr_trace_sources local = {0};
    tr_trace_source source = {0};
    tr_find_live_sources(0, &trace->arena, &local);
    for (int i = 0; i < local.count; i++)
        if (tr_streq(local.items[i].head.address, address)) source = local.items[i];
    tr_vec_free(&local);
    if (!source.path) TR_TRY(tr_trace_source_fetch(address, access, &trace->arena, &source));
    for (int i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i].source.head.origin == source.head.origin) return NULL;
    tr_trace_read(trace, &source);
    return NULL;
}

/* Those that a live session's steps wait for, or have timed out on. */
static void read_workers(tr_trace *trace, const tr_access *access) {
    tr_table tried = {0};
    for (int i = 0, count = trace->waits.count; i < count; i++) {
        const tr_wait_cell cell = trace->waits.items[i].cell;
        const char *address = tr_label_text(trace, (int)cell.node);
        if (cell.kind != TR_WAIT_PEER ||
            !trace->processes.items[trace->waits.items[i].process].source.alive ||
            has_task(trace, tr_short_task(tr_label_text(trace, (int)cell.other), &trace->arena)) ||
            tr_table_put(&tried, tr_bytes_of(address), trace))
            continue;
        tr_status *err = read_worker(trace, address, access);
        const char *gap = err ? tr_arena_strdup(&trace->arena, err->message) : NULL;
        if (gap) tr_vec_push(&trace->gaps, gap);
        tr_status_free(err);
    }
    tr_table_free(&tried);
}

/* A session names each task that it has sent a part to. */
static void note_absent_tasks(tr_trace *trace) {
    tr_table told = {0};
    for (int i = 0; i < trace->labels.count; i++) {
        const tr_label *label = &trace->labels.items[i];
        if (!tr_starts_with(label->text, "/job:") || *label->op) continue;
        const char *task = tr_short_task(label->text, &trace->arena);
        if (has_task(trace, task) || tr_table_put(&told, tr_bytes_of(task), trace)) continue;
        const char *gap = tr_arena_format(&trace->arena, "%s took part, but its records are not here", task);
        tr_vec_push(&trace->gaps, gap);
    }
    tr_table_free(&told);
}

static void note_absent_session(tr_trace *trace) {
    bool has_steps = false;
    for (int i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i].has_session || trace->processes.items[i].source.alive) return;
    for (int i = 0; !has_steps && i < trace->events.count; i++) has_steps = trace->events.items[i].step;
    if (has_steps && *trace->processes.items[0].source.head.task)
        tr_vec_push(&trace->gaps, "the session's process took part, but its records are not here");
}

tr_status *tr_trace_load(const char *where, const tr_access *access, tr_trace *out) {
    *out = (tr_trace){0};
    tr_trace_sources sources = {0};
    tr_status *err = find_sources(where, access, out, &sources);
    for (int i = 0; !err && i < sources.count; i++) tr_trace_read(out, &sources.items[i]);
    tr_vec_free(&sources);
    if (err) return err;
    read_workers(out, access);
    note_absent_tasks(out);
    note_absent_session(out);
    tr_trace_shorten_names(out);
    tr_trace_merge(out);
    return NULL;
}
