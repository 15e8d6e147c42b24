#include "cli/serve/models/config.h"

#include "base/limits.h"
#include "cli/serve/settings.h"
#include "proto/file.h"
#include "proto/model_path.h"
#include "proto/text_format.h"

#include <dirent.h>
#include <jansson.h>

typedef TR_VEC(tr_model_config *) config_list;

tr_status *tr_read_text_message(const ProtobufCMessageDescriptor *type, const char *path, tr_arena *arena,
                                void *out) {
    tr_bytes text;
    TR_TRY(tr_read_file_into(path, TR_MAX_CONFIG_BYTES, arena, &text));
    tr_status *err = tr_refuse_utf16(text);
    return tr_status_wrap(err ? err : tr_text_format_unpack_strictly(type, text, arena, out), "reading '%s'",
                          path);
}

tr_status *tr_read_lenient_text_message(const ProtobufCMessageDescriptor *type, const char *path,
                                        tr_arena *arena, void *out) {
    tr_bytes text;
    TR_TRY(tr_read_file_into(path, TR_MAX_CONFIG_BYTES, arena, &text));
    return tr_status_wrap(tr_text_format_unpack(type, text, arena, out), "reading '%s'", path);
}

/* ---- From paths ---- */

/* The folder's name, or the file's without its ending. */
static const char *name_of(const char *path, tr_arena *arena) {
    const bool is_inside = tr_starts_with(tr_path_name(path), "saved_model.pb");
    const char *named = is_inside ? tr_path_folder(path, arena) : path;
    char *spelled = tr_arena_strdup(arena, named);
    for (size_t size = strlen(spelled); size > 1 && spelled[size - 1] == '/';) spelled[--size] = '\0';
    const char *name = tr_path_name(spelled);
    if (!tr_is_folder(named)) {
        const char *dot = strrchr(name, '.');
        return dot && dot != name ? tr_arena_text(arena, name, (size_t)(dot - name)) : name;
    }
    char *real = name[strspn(name, ".")] ? NULL : realpath(named, NULL); /* for "." and ".." */
    if (real) name = tr_arena_strdup(arena, tr_path_name(real));
    free(real);
    return name;
}

static void add_model(config_list *list, const char *name, const char *path, tr_arena *arena) {
    tr_model_config *model = tr_message_new(&tensorflow__serving__model_config__descriptor, arena);
    model->name = tr_arena_strdup(arena, name);
    model->base_path = tr_arena_strdup(arena, path);
    tr_vec_push(list, model);
}

static bool is_model(const char *path, tr_arena *arena) {
    const char *file;
    tr_status *err = tr_model_locate(path, arena, &file);
    tr_status_free(err);
    return !err;
}

/* Returns how many models lie in a folder that is none itself. */
static int add_models_in(config_list *list, const char *folder, const tr_table *served, tr_arena *arena) {
    struct dirent **entries = NULL;
    const int count = is_model(folder, arena) ? 0 : scandir(folder, &entries, NULL, alphasort),
              before = list->count;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name, *path = tr_arena_format(arena, "%s/%s", folder, name);
        if (*name != '.' && tr_is_folder(path) && (tr_table_find(served, path) || is_model(path, arena)))
            add_model(list, name, path, arena);
        free(entries[i]);
    }
    free(entries);
    return list->count - before;
}

static tr_status *list_paths(const tr_options *options, const tr_table *served, tr_arena *arena,
                             tr_models_config **out) {
    const char *name = tr_is_given(options->name) ? options->name : NULL,
               *base = options->serve.model_base_path;
    const int paths = options->operands.count + tr_is_given(base);
    if (paths == 0) return tr_invalid("serve needs MODEL, --model_base_path or --model_config_file");
    if (name && paths > 1) return tr_invalid("--name is for one model, and %d are given", paths);
    config_list list = {0};
    if (tr_is_given(base)) add_model(&list, name ? name : "default", base, arena);
    for (int i = 0; i < options->operands.count; i++) {
        const char *path = options->operands.items[i];
        if (name || add_models_in(&list, path, served, arena) == 0)
            add_model(&list, name ? name : name_of(path, arena), path, arena);
    }
    tr_arena_on_free(arena, free, list.items);
    *out = tr_message_new(&tensorflow__serving__model_server_config__descriptor, arena);
    (*out)->model_config_list = tr_message_new(&tensorflow__serving__model_config_list__descriptor, arena);
    (*out)->model_config_list->config = list.items;
    (*out)->model_config_list->n_config = (size_t)list.count;
    return NULL;
}

tr_status *tr_models_config_read(const tr_options *options, const tr_table *served, tr_arena *arena,
                                 tr_models_config **out) {
    const char *path = options->serve.model_config_file;
    if (!tr_is_given(path)) {
        TR_TRY(list_paths(options, served, arena, out));
        return tr_models_config_check(*out);
    }
    if (options->operands.count > 0) return tr_invalid("give MODEL or --model_config_file, not both");
    TR_TRY(tr_read_text_message(&tensorflow__serving__model_server_config__descriptor, path, arena, out));
    return tr_status_wrap(tr_models_config_check(*out), "in '%s'", path);
}

/* ---- Checking ---- */

static tr_status *check_model(tr_model_config *model, tr_table *names) {
    json_t *as_text = json_string(model->name);
    json_decref(as_text);
    if (!as_text || !*model->name)
        return tr_invalid("'%s' cannot name a model: give it some UTF-8", model->name);
    if (tr_table_put(names, tr_bytes_of(model->name), model))
        return tr_invalid("two models have the name '%s'", model->name);
    if (!*model->base_path) return tr_invalid("the model '%s' has no base_path", model->name);
    if (strstr(model->base_path, "://") && !tr_starts_with(model->base_path, "file://"))
        return tr_invalid("'%s' is no local path: copy or mount the model '%s'", model->base_path,
                          model->name);
    if (*model->model_platform && !tr_streq(model->model_platform, "tensorflow"))
        return tr_invalid("the model '%s' is for the platform '%s', and the only one is 'tensorflow'",
                          model->name, model->model_platform);
    return NULL;
}

/* A file that is being written may be empty for a moment, and must not unload everything. */
tr_status *tr_models_config_check(const tr_models_config *config) {
    if (!config || !config->model_config_list) return tr_invalid("the config has no model_config_list");
    if (config->model_config_list->n_config > TR_MAX_SERVED_MODELS)
        return tr_invalid("there are more than %d models", TR_MAX_SERVED_MODELS);
    tr_table names = {0};
    tr_status *err = NULL;
    for (size_t i = 0; i < config->model_config_list->n_config && !err; i++)
        err = check_model(config->model_config_list->config[i], &names);
    tr_table_free(&names);
    return err;
}
