/* The short names that people are shown. */
#include "base/table.h"
#include "cli/trace/trace.h"

enum {
    MOST_SHOWN_MEMBERS = 6,
    MOST_SHOWN_WEIGHTS = 2,
};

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

/* A worker keeps the names of all the sessions that it has served. The caller frees the result. */
static bool *find_used(const tr_trace *trace) {
    bool *used = tr_alloc_array((size_t)trace->labels.count, sizeof *used);
    for (int i = 0; i < trace->events.count; i++) {
        const tr_event *event = &trace->events.items[i];
        used[event->node] = used[event->from] = used[event->to] = true;
    }
    for (int i = 0; i < trace->waits.count; i++) {
        const tr_wait_cell *wait = &trace->waits.items[i].cell;
        used[wait->node] = used[wait->actor] = true;
    }
    for (int i = 0; i < trace->omissions.count; i++) used[trace->omissions.items[i].tally.node] = true;
    for (const tr_process *each = trace->processes.items;
         each < trace->processes.items + trace->processes.count; each++)
        for (int i = 0; i < each->holdings.count; i++) used[each->holdings.items[i].name] = true;
    for (int i = 0; i < trace->processes.count; i++) used[trace->processes.items[i].peak.stage] = true;
    return used;
}

static void shorten_nodes(tr_trace *trace, const bool *used) {
    tr_label *const first = trace->labels.items, *const end = first + trace->labels.count;
    tr_table owners = {0};
    for (const tr_label *label = first; label < end; label++) {
        if (!used[label - first]) continue;
        if (*label->op) claim(&owners, label->whole.data, label->whole.data);
        for (const char *places = places_of(label), *form; (form = next_form(label, &places));)
            claim(&owners, form, label->whole.data);
    }
    for (tr_label *label = first; label < end; label++) {
        if (!used[label - first]) continue;
        for (const char *places = places_of(label), *form; (form = next_form(label, &places));) {
            if (!*(const char *)tr_table_find(&owners, form)) continue;
            label->text = form;
            break;
        }
    }
    tr_table_free(&owners);
}

const char *tr_next_member(const tr_label *node, const char **field) {
    *field = *field ? tr_next_field(node, *field) : tr_first_detail(node);
    if (!*field || **field != TR_FIELD_MEMBER) return NULL;
    const char *name = *field + 1;
    const bool is_shortened = node->text >= node->whole.data && node->text < node->op;
    const size_t calls = is_shortened ? (size_t)(node->text - node->whole.data) : 0;
    return strncmp(name, node->whole.data, calls) == 0 ? name + calls : name;
}

/* Passes name their helpers "user's name/_role". */
static bool is_helper(const char *name) {
    const char *slash = strrchr(name, '/');
    return slash && slash[1] == '_';
}

/* "fused: product, biased, relu", without the scopes, which would fill several lines. */
static void describe_members(tr_trace *trace, tr_label *node) {
    const bool is_prologue = tr_streq(node->op, "_Prologue");
    const int most = is_prologue ? MOST_SHOWN_WEIGHTS : MOST_SHOWN_MEMBERS;
    tr_text list = {0};
    int count = 0;
    for (const char *field = NULL, *member; (member = tr_next_member(node, &field));) {
        if (is_helper(member) || count++ >= most) continue;
        const char *slash = is_prologue ? NULL : strrchr(member, '/');
        tr_text_printf(&list, "%s%s", list.size ? ", " : "", slash ? slash + 1 : member);
    }
    if (list.size)
        node->shown_op = tr_arena_format(&trace->arena, "%s: %s%s", is_prologue ? "weights" : "fused",
                                         list.data, count > most ? ", ..." : "");
    tr_text_free(&list);
}

static void describe_ops(tr_trace *trace) {
    static const char *const words[][2] = {{"_Arg", "fed"},
                                           {"_Recv", "received"},
                                           {"_Send", "sent"},
                                           {"_Retval", "returned"},
                                           {"_ReadRef", "read"},
                                           {"_Hoisted", "weights"},
                                           {"_Prologue", "weights"},
                                           {"_Layer", "fused"},
                                           {"_Chain", "fused"},
                                           {"_Gate", "fused"},
                                           {"_Attention", "fused"},
                                           {"_ForeseenShape", "shape"},
                                           {"_TurnedProduct", "fused"},
                                           {"_Stack", "fused"},
                                           {"_Join", "fused"},
                                           {"_Branches", "fused"},
                                           {"_Update", "fused"},
                                           {"_PackRepeated", "weights"},
                                           {"_ItemLayer", "fused"},
                                           {"_ItemProducts", "products of all items"}};
    for (tr_label *node = trace->labels.items; node < trace->labels.items + trace->labels.count; node++) {
        if (*node->op != '_') continue;
        for (size_t i = 0; i < TR_COUNT(words); i++)
            if (tr_streq(node->op, words[i][0])) node->shown_op = words[i][1];
        describe_members(trace, node);
    }
}

/* "executor /job:a/replica:0/task:0/device:CPU:0 #17" becomes "executor CPU:0", and the next like it
 * "executor CPU:0 #2". */
static void shorten_actors(tr_trace *trace, const tr_process *process, const bool *used) {
    tr_table counts = {0};
    for (int i = 0; i < process->label_count; i++) {
        tr_label *label = &trace->labels.items[process->first_label + i];
        const char *name = label->text, *number = strrchr(name, '#');
        if (!used[process->first_label + i] || *label->op || !number || number == name || number[-1] != ' ')
            continue;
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
    bool *used = find_used(trace);
    shorten_nodes(trace, used);
    describe_ops(trace);
    for (int i = 0; i < trace->processes.count; i++) shorten_actors(trace, &trace->processes.items[i], used);
    free(used);
}
