/* Ops' documentation and public names, which the generators of language bindings read. */
#include "api/tf/buffer.h"
#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "proto/schema/op_catalog.pb-c.h"
#include "proto/text_format.h"

struct TF_ApiDefMap {
    tr_arena arena;
    tr_table defs; /* by op name */
    bool was_read; /* after which it only is */
};

static Tensorflow__ApiDef__Arg **args_from(Tensorflow__OpDef__ArgDef *const *args, size_t count,
                                           tr_arena *arena) {
    Tensorflow__ApiDef__Arg **made = tr_arena_array(arena, count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        made[i] = tr_message_new(&tensorflow__api_def__arg__descriptor, arena);
        made[i]->name = made[i]->rename_to = args[i]->name;
        made[i]->description = args[i]->description;
    }
    return made;
}

static Tensorflow__ApiDef *def_from(const Tensorflow__OpDef *op, tr_arena *arena) {
    Tensorflow__ApiDef *def = tr_message_new(&tensorflow__api_def__descriptor, arena);
    def->graph_op_name = op->name;
    def->visibility = TENSORFLOW__API_DEF__VISIBILITY__VISIBLE;
    def->summary = op->summary;
    def->description = op->description;
    def->endpoint = tr_arena_array(arena, def->n_endpoint = 1, sizeof(void *));
    def->endpoint[0] = tr_message_new(&tensorflow__api_def__endpoint__descriptor, arena);
    def->endpoint[0]->name = op->name;
    def->in_arg = args_from(op->input_arg, def->n_in_arg = op->n_input_arg, arena);
    def->out_arg = args_from(op->output_arg, def->n_out_arg = op->n_output_arg, arena);
    def->arg_order = tr_arena_array(arena, def->n_arg_order = op->n_input_arg, sizeof(char *));
    for (size_t i = 0; i < op->n_input_arg; i++) def->arg_order[i] = op->input_arg[i]->name;
    def->attr = tr_arena_array(arena, def->n_attr = op->n_attr, sizeof(void *));
    for (size_t i = 0; i < op->n_attr; i++) {
        def->attr[i] = tr_message_new(&tensorflow__api_def__attr__descriptor, arena);
        def->attr[i]->name = def->attr[i]->rename_to = op->attr[i]->name;
        def->attr[i]->default_value = op->attr[i]->default_value;
        def->attr[i]->description = op->attr[i]->description;
    }
    return def;
}

TF_ApiDefMap *TF_NewApiDefMap(TF_Buffer *op_list_buffer, TF_Status *status) {
    TF_ApiDefMap *map = tr_alloc(sizeof *map);
    Tensorflow__OpList *list = NULL;
    if (!tr_report(status, tr_message_unpack(&tensorflow__op_list__descriptor,
                                             tr_buffer_bytes(op_list_buffer), &map->arena, &list))) {
        TF_DeleteApiDefMap(map);
        return NULL;
    }
    for (size_t i = 0; i < list->n_op; i++)
        tr_table_put(&map->defs, tr_bytes_of(list->op[i]->name), def_from(list->op[i], &map->arena));
    return map;
}

void TF_DeleteApiDefMap(TF_ApiDefMap *apimap) {
    if (!apimap) return;
    tr_table_free(&apimap->defs);
    tr_arena_free(&apimap->arena);
    free(apimap);
}

static void override(char **text, char *replacement) {
    if (*replacement) *text = replacement;
}

static tr_status *no_such_part(const char *name) {
    return tr_error(TR_FAILED_PRECONDITION, "it has no argument or attribute named '%s'", name);
}

static tr_status *merge_args(Tensorflow__ApiDef__Arg **args, size_t count,
                             Tensorflow__ApiDef__Arg *const *changes, size_t change_count) {
    for (size_t i = 0; i < change_count; i++) {
        size_t at = 0;
        while (at < count && !tr_streq(args[at]->name, changes[i]->name)) at++;
        if (at == count) return no_such_part(changes[i]->name);
        override(&args[at]->rename_to, changes[i]->rename_to);
        override(&args[at]->description, changes[i]->description);
    }
    return NULL;
}

static tr_status *merge_attr(Tensorflow__ApiDef *def, const Tensorflow__ApiDef__Attr *change) {
    for (size_t i = 0; i < def->n_attr; i++) {
        if (!tr_streq(def->attr[i]->name, change->name)) continue;
        override(&def->attr[i]->rename_to, change->rename_to);
        override(&def->attr[i]->description, change->description);
        if (change->default_value) def->attr[i]->default_value = change->default_value;
        return NULL;
    }
    return no_such_part(change->name);
}

static bool lists_each_input(const Tensorflow__ApiDef *change, const Tensorflow__ApiDef *def) {
    for (size_t i = 0; i < def->n_arg_order; i++) {
        size_t at = 0;
        while (at < change->n_arg_order && !tr_streq(change->arg_order[at], def->arg_order[i])) at++;
        if (at == change->n_arg_order) return false;
    }
    return true;
}

static tr_status *merge_order(Tensorflow__ApiDef *def, const Tensorflow__ApiDef *change) {
    if (!change->n_arg_order) return NULL;
    if (change->n_arg_order != def->n_arg_order || !lists_each_input(change, def))
        return tr_error(TR_FAILED_PRECONDITION, "its arg_order must list each input once");
    def->arg_order = change->arg_order;
    return NULL;
}

static tr_status *merge(Tensorflow__ApiDef *def, const Tensorflow__ApiDef *change, tr_arena *arena) {
    TR_TRY(merge_args(def->in_arg, def->n_in_arg, change->in_arg, change->n_in_arg));
    TR_TRY(merge_args(def->out_arg, def->n_out_arg, change->out_arg, change->n_out_arg));
    for (size_t i = 0; i < change->n_attr; i++) TR_TRY(merge_attr(def, change->attr[i]));
    if (change->visibility) def->visibility = change->visibility;
    if (change->n_endpoint) {
        def->endpoint = change->endpoint;
        def->n_endpoint = change->n_endpoint;
    }
    override(&def->summary, change->summary);
    override(&def->description, change->description);
    if (*change->description_prefix)
        def->description = tr_arena_format(arena, "%s\n%s", change->description_prefix, def->description);
    if (*change->description_suffix)
        def->description = tr_arena_format(arena, "%s\n%s", def->description, change->description_suffix);
    return merge_order(def, change);
}

static char *after_line(const char *text) {
    char *end = strchrnul(text, '\n');
    return end + (*end == '\n');
}

/* Appends the lines before the one that starts with `marker` as a quoted string, and returns what follows
 * that. */
static const char *quote_lines(const char *text, tr_bytes marker, tr_text *out) {
    tr_text_add(out, "\"", 1);
    for (const char *first = text; *text && strncmp(text, marker.data, marker.size) != 0;
         text = after_line(text)) {
        if (text != first) tr_text_add(out, "\\n", 2);
        for (const char *c = text; *c && *c != '\n'; c++) {
            if (*c == '"' || *c == '\\') tr_text_add(out, "\\", 1);
            tr_text_add(out, c, 1);
        }
    }
    if (!*text) return text; /* the open quote makes the parser fail */
    tr_text_add(out, "\"", 1);
    return text + marker.size;
}

/* These files extend the text format with `field: <<END`, lines of text, and `END`. */
static void expand_long_strings(const char *text, tr_text *out) {
    while (*text) {
        const char *value = text + strcspn(text, ":\n"), *next = after_line(text);
        if (*value == ':') value += 1 + strspn(value + 1, " ");
        const bool is_long = tr_starts_with(value, "<<");
        tr_text_add(out, text, (size_t)((is_long ? value : next) - text));
        text = is_long ? quote_lines(next, (tr_bytes){value + 2, strcspn(value + 2, "\n")}, out) : next;
    }
}

static tr_status *put(TF_ApiDefMap *map, const char *text, size_t size) {
    if (!map || (size && !text)) return tr_invalid("the map or the text is NULL");
    if (map->was_read)
        return tr_error(TR_FAILED_PRECONDITION, "an ApiDefMap cannot change once it has been read");
    tr_text plain = {0};
    Tensorflow__ApiDefs *changes = NULL;
    expand_long_strings(tr_arena_text(&map->arena, text, size), &plain);
    tr_status *status = tr_text_format_unpack(&tensorflow__api_defs__descriptor,
                                              tr_bytes_of(tr_text_string(&plain)), &map->arena, &changes);
    tr_text_free(&plain);
    for (size_t i = 0; !status && i < changes->n_op; i++) {
        Tensorflow__ApiDef *def = tr_table_find(&map->defs, changes->op[i]->graph_op_name);
        if (def)
            status = tr_status_wrap(merge(def, changes->op[i], &map->arena), "op %s", def->graph_op_name);
    }
    return status;
}

void TF_ApiDefMapPut(TF_ApiDefMap *api_def_map, const char *text, size_t text_len, TF_Status *status) {
    tr_report(status, put(api_def_map, text, text_len));
}

TF_Buffer *TF_ApiDefMapGet(TF_ApiDefMap *api_def_map, const char *name, size_t name_len, TF_Status *status) {
    if (!tr_report(status, api_def_map && name ? NULL : tr_invalid("the map or the name is NULL")))
        return NULL;
    api_def_map->was_read = true;
    const Tensorflow__ApiDef *def = tr_table_get(&api_def_map->defs, (tr_bytes){name, name_len});
    TF_Buffer *buffer = def ? TF_NewBuffer() : NULL;
    if (!buffer || tr_report(status, tr_buffer_pack(buffer, def))) return buffer;
    TF_DeleteBuffer(buffer);
    return NULL;
}
