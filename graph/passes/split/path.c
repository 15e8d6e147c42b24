#include "graph/passes/split/path.h"

#include <fnmatch.h>

/* Inlining bounds the depth. */
static void add_names(const tr_node *node, tr_node_path *path) {
    tr_bytes name = tr_bytes_of(node->name);
    if (node->caller) {
        add_names(node->caller, path);
        tr_text_add(&path->text, "/", 1);
        const size_t outer = strlen(node->caller->name) + 1;
        if (name.size > outer) name = tr_bytes_of(node->name + outer);
    }
    const char *role = strrchr(name.data, '/');
    if (role && tr_attrs_find(node->attrs, "_branch")) name.size = (size_t)(role - name.data);
    tr_text_add(&path->text, name.data, name.size);
    tr_vec_push(&path->ends, path->text.size);
}

tr_node_path tr_path_of(const tr_node *node) {
    tr_node_path path = {0};
    add_names(node, &path);
    return path;
}

void tr_node_path_free(tr_node_path *path) {
    tr_text_free(&path->text);
    tr_vec_free(&path->ends);
}

bool tr_path_matches(const tr_node_path *path, const char *glob) {
    char *text = tr_strdup(tr_text_string(&path->text));
    bool matches = false;
    for (int last = path->ends.count - 1; !matches && last >= 0; last--) {
        text[path->ends.items[last]] = '\0';
        for (int first = 0; !matches && first <= last; first++)
            matches = fnmatch(glob, text + (first ? path->ends.items[first - 1] + 1 : 0), 0) == 0;
    }
    free(text);
    return matches;
}
