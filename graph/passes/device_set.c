#include "graph/passes/device_set.h"

#include "base/memory.h"

#include <strings.h>

static bool take(const char **at, const char *word) {
    if (!tr_starts_with(*at, word)) return false;
    *at += strlen(word);
    return true;
}

static bool take_number(const char **at, int *number) {
    if (take(at, "*")) return true;
    const size_t digits = strspn(*at, "0123456789");
    if (digits == 0 || digits > 9) return false;
    *number = (int)strtol(*at, NULL, 10);
    *at += digits;
    return true;
}

static bool take_word(const char **at, char *word, size_t room) {
    if (take(at, "*")) return true;
    const size_t size = strcspn(*at, "/:");
    if (size == 0 || size >= room) return false;
    memcpy(word, *at, size);
    word[size] = '\0';
    *at += size;
    return true;
}

static bool take_part(const char **at, tr_device_spec *spec) {
    if (take(at, "job:")) return take_word(at, spec->job, sizeof spec->job);
    if (take(at, "replica:")) return take_number(at, &spec->replica);
    if (take(at, "task:")) return take_number(at, &spec->task);
    const bool legacy = strncasecmp(*at, "cpu:", 4) == 0 || strncasecmp(*at, "gpu:", 4) == 0;
    if (!(legacy || take(at, "device:")) || !take_word(at, spec->type, sizeof spec->type)) return false;
    for (char *letter = spec->type; *letter; letter++)
        if (*letter >= 'a' && *letter <= 'z') *letter -= 'a' - 'A';
    return !take(at, ":") || take_number(at, &spec->index);
}

tr_status *tr_device_spec_parse(const char *name, tr_device_spec *out) {
    *out = (tr_device_spec){.replica = -1, .task = -1, .index = -1};
    for (const char *at = name; *at;) {
        if (take(&at, "/")) continue;
        if (!take_part(&at, out) || (*at && *at != '/'))
            return tr_invalid("'%s' is not a device name such as /job:worker/task:0/device:CPU:0", name);
    }
    return NULL;
}

static bool words_agree(const char *a, const char *b) {
    return !*a || !*b || tr_streq(a, b);
}

static bool numbers_agree(int a, int b) {
    return a < 0 || b < 0 || a == b;
}

bool tr_device_specs_agree(const tr_device_spec *a, const tr_device_spec *b) {
    return numbers_agree(a->index, b->index) && numbers_agree(a->task, b->task) &&
           numbers_agree(a->replica, b->replica) && words_agree(a->job, b->job) &&
           words_agree(a->type, b->type);
}

void tr_device_spec_complete(tr_device_spec *spec, const tr_device_spec *from) {
    if (!*spec->job) memcpy(spec->job, from->job, sizeof spec->job);
    if (!*spec->type) memcpy(spec->type, from->type, sizeof spec->type);
    if (spec->replica < 0) spec->replica = from->replica;
    if (spec->task < 0) spec->task = from->task;
    if (spec->index < 0) spec->index = from->index;
}

static void clear_set(tr_object *object) {
    tr_device_set *set = (tr_device_set *)object;
    tr_table_free(&set->by_name);
    tr_arena_free(&set->arena);
}

static const tr_class set_class = {"device set", sizeof(tr_device_set), clear_set};

tr_status *tr_device_set_new(const char *const *full_names, int count, tr_device_set **out) {
    tr_device_set *set = tr_object_new(&set_class);
    set->count = count;
    set->entries = tr_arena_array(&set->arena, (size_t)count, sizeof *set->entries);
    for (int i = 0; i < count; i++) {
        tr_device_entry *entry = &set->entries[i];
        *entry = (tr_device_entry){.name = tr_arena_strdup(&set->arena, full_names[i]), .index = i};
        tr_status *status = tr_device_spec_parse(entry->name, &entry->spec);
        if (status) {
            tr_object_release(set);
            return status;
        }
        tr_table_put(&set->by_name, tr_bytes_of(entry->name), entry);
    }
    *out = set;
    return NULL;
}

int tr_device_set_match(const tr_device_set *set, const tr_device_spec *spec) {
    for (int i = 0; i < set->count; i++)
        if (tr_device_specs_agree(&set->entries[i].spec, spec)) return i;
    return -1;
}

tr_status *tr_device_set_find(const tr_device_set *set, const char *name, int *out) {
    enum {
        LISTED = 16
    };
    tr_device_spec spec;
    TR_TRY(tr_device_spec_parse(name, &spec));
    *out = tr_device_set_match(set, &spec);
    if (*out >= 0) return NULL;
    tr_text known = {0};
    for (int i = 0; i < set->count && i < LISTED; i++)
        tr_text_printf(&known, "%s%s", i ? ", " : "", set->entries[i].name);
    if (set->count > LISTED) tr_text_printf(&known, " and %d more", set->count - LISTED);
    tr_status *status =
        tr_invalid("there is no device '%s'; the devices are %s", name, tr_text_string(&known));
    tr_text_free(&known);
    return status;
}

int tr_device_set_index(const tr_device_set *set, const char *full_name) {
    const tr_device_entry *entry = tr_table_find(&set->by_name, full_name);
    return entry ? entry->index : -1;
}
