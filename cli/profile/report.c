/* A profile for people, who get its costliest rows, and as JSON, which has them all. */
#include "cli/profile/profile.h"
#include "cli/values/json.h"

#include <inttypes.h>

enum {
    SHOWN_ROWS = 20,
    SHOWN_MEMBERS = 4
};

static int costliest_first(const void *left, const void *right) {
    const tr_profile_row *a = left, *b = right;
    if (a->ns != b->ns) return a->ns > b->ns ? -1 : 1;
    return a->name ? strcmp(a->name, b->name) : strcmp(a->op, b->op);
}

static const tr_profile_row *sorted(tr_profile *self, const tr_table *table) {
    tr_profile_row *rows = tr_arena_array(&self->arena, (size_t)table->count, sizeof *rows);
    for (int i = 0; i < table->count; i++) rows[i] = *(const tr_profile_row *)table->entries[i].value;
    qsort(rows, (size_t)table->count, sizeof *rows, costliest_first);
    return rows;
}

static double a_step(const tr_profile *self, int64_t total) {
    return (double)total / (double)self->steps;
}

static double ms_a_step(const tr_profile *self, int64_t ns) {
    return a_step(self, ns) / 1e6;
}

static double share_of(const tr_profile *self, int64_t ns) {
    return (double)ns / (double)tr_max(self->busy_ns, 1);
}

/* ---- For people ---- */

static bool has_several_devices(const tr_profile *self) {
    const tr_profile_row *first = self->nodes.count ? self->nodes.entries[0].value : NULL;
    for (int i = 1; i < self->nodes.count; i++)
        if (!tr_streq(((const tr_profile_row *)self->nodes.entries[i].value)->device, first->device))
            return true;
    return false;
}

/* The length of the scope, with its slash, that all of a fused node's members are in. */
static int shared_scope(const tr_profile_row *row) {
    int size = (int)strlen(row->name);
    for (int i = 0; i < row->fused_count; i++)
        while (size && (row->name[size - 1] != '/' || strncmp(row->fused[i], row->name, (size_t)size) != 0))
            size--;
    return size;
}

/* A fused node is "scope/{a, b, c}". A long one shows its first members and its last. */
static void print_name(const tr_profile_row *row) {
    if (row->fused_count < 2) {
        printf("%s", row->name);
        return;
    }
    const int scope = shared_scope(row), last = row->fused_count - 1;
    const int leading = last <= SHOWN_MEMBERS ? last : SHOWN_MEMBERS - 1;
    printf("%.*s{", scope, row->name);
    for (int i = 0; i < leading; i++) printf("%s, ", row->fused[i] + scope);
    if (leading < last) printf("%d more, ", last - leading);
    printf("%s}", row->fused[last] + scope);
}

static void print_table(tr_profile *self, const tr_table *table, const char *what) {
    const tr_profile_row *rows = sorted(self, table);
    const bool shows_devices = has_several_devices(self);
    int64_t unshown_ns = self->busy_ns;
    printf("\n%10s %7s %9s  %s\n", "ms a step", "share", "runs", what);
    for (const tr_profile_row *row = rows; row < rows + tr_min(table->count, SHOWN_ROWS); row++) {
        printf("%10.4f %6.1f%% %9.6g  ", ms_a_step(self, row->ns), 100 * share_of(self, row->ns),
               a_step(self, row->runs));
        if (row->name) print_name(row);
        printf(row->name ? " (%s)" : "%s", row->op);
        if (row->name && shows_devices) printf(" on %s", row->device);
        puts("");
        unshown_ns -= row->ns;
    }
    if (table->count > SHOWN_ROWS)
        printf("%10.4f %6.1f%% %9s  %d more, which --json lists\n", ms_a_step(self, unshown_ns),
               100 * share_of(self, unshown_ns), "", table->count - SHOWN_ROWS);
}

void tr_profile_print(tr_profile *self) {
    printf("profile      %.4f ms a step in nodes, over %" PRId64 " more steps\n",
           ms_a_step(self, self->busy_ns), self->steps);
    print_table(self, &self->ops, "op");
    print_table(self, &self->nodes, "node");
}

/* ---- As JSON ---- */

static json_t *row_json(const tr_profile *self, const tr_profile_row *row) {
    json_t *json = json_object();
    if (row->name) json_object_set_new(json, "name", tr_json_text(row->name));
    json_object_set_new(json, "op", tr_json_text(row->op));
    if (row->name) {
        json_t *fused = json_array();
        for (int i = 0; i < row->fused_count; i++) json_array_append_new(fused, tr_json_text(row->fused[i]));
        json_object_set_new(json, "fused", fused);
        json_object_set_new(json, "device", tr_json_text(row->device));
    } else {
        json_object_set_new(json, "nodes", json_integer(row->node_count));
    }
    json_object_set_new(json, "runs", json_real(a_step(self, row->runs)));
    json_object_set_new(json, "ms", json_real(ms_a_step(self, row->ns)));
    json_object_set_new(json, "share", json_real(share_of(self, row->ns)));
    return json;
}

static json_t *table_json(tr_profile *self, const tr_table *table) {
    const tr_profile_row *rows = sorted(self, table);
    json_t *list = json_array();
    for (int i = 0; i < table->count; i++) json_array_append_new(list, row_json(self, &rows[i]));
    return list;
}

json_t *tr_profile_json(tr_profile *self) {
    return json_pack("{s:I,s:f,s:o,s:o}", "steps", (json_int_t)self->steps, "busy_ms",
                     ms_a_step(self, self->busy_ns), "ops", table_json(self, &self->ops), "nodes",
                     table_json(self, &self->nodes));
}
