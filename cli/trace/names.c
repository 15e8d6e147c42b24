/* The short names that people are shown. */
#include "base/table.h"
#include "cli/trace/trace.h"

/* Steps through a node's name without its leading calls, shortest first. NULL after the last. */
static const char *next_form(const tr_label *node, const char **places) {
    if (!*places || !**places) return NULL;
    char *end;
    const unsigned long place = strtoul(*places, &end, 10);
    *places = *end == ' ' ? end + 1 : NULL;
    return place < strlen(node->whole.data) ? node->whole.data + place : NULL;
}

static const char *places_of(const tr_label *label) {
    return *label->op ? tr_next_field(label, label->op) : NULL;
}

/* A form belongs to the one full name that has it, and otherwise to "". */
static void claim(tr_table *owners, const char *form, const char *full) {
    const char *owner = tr_table_find(owners, form);
    tr_table_put(owners, tr_bytes_of(form), (void *)(!owner || tr_streq(owner, full) ? full : ""));
}

static void shorten_nodes(tr_trace *trace) {
    tr_label *const first = trace->labels.items, *const end = first + trace->labels.count;
    tr_table owners = {0};
    for (const tr_label *label = first; label < end; label++) {
        if (*label->op) claim(&owners, label->whole.data, label->whole.data);
        for (const char *places = places_of(label), *form; (form = next_form(label, &places));)
            claim(&owners, form, label->whole.data);
    }
    for (tr_label *label = first; label < end; label++) {
        for (const char *places = places_of(label), *form; (form = next_form(label, &places));) {
            if (!*(const char *)tr_table_find(&owners, form)) continue;
            label->text = form;
            break;
        }
    }
    tr_table_free(&owners);
}

/* "executor /job:a/replica:0/task:0/device:CPU:0 #17" becomes "executor CPU:0", and the next like it
 * "executor CPU:0 #2". */
static void shorten_actors(tr_trace *trace, const tr_process *process) {
    tr_table counts = {0};
    for (int i = 0; i < process->label_count; i++) {
        tr_label *label = &trace->labels.items[process->first_label + i];
        const char *name = label->text, *number = strrchr(name, '#');
        if (*label->op || !number || number == name || number[-1] != ' ') continue;
        const char *task = strstr(name, " /job:"), *device = strstr(name, "/device:");
        device = device && device < number ? device + strlen("/device:") : number;
        label->text = task && task < number ? tr_arena_format(&trace->arena, "%.*s%s%.*s", (int)(task - name),
                                                              name, device < number ? " " : "",
                                                              (int)tr_max(number - 1 - device, 0), device)
                                            : tr_arena_text(&trace->arena, name, (size_t)(number - 1 - name));
        const uintptr_t count = (uintptr_t)tr_table_find(&counts, label->text) + 1;
        tr_table_put(&counts, tr_bytes_of(label->text), (void *)count);
        if (count > 1) label->text = tr_arena_format(&trace->arena, "%s #%zu", label->text, (size_t)count);
    }
    tr_table_free(&counts);
}

void tr_trace_shorten_names(tr_trace *trace) {
    shorten_nodes(trace);
    for (int i = 0; i < trace->processes.count; i++) shorten_actors(trace, &trace->processes.items[i]);
}
