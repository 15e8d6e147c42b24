#include "proto/saved_model.h"

#include "base/vec.h"
#include "proto/file.h"
#include "proto/model_path.h"
#include "proto/text_format.h"
#include "proto/wire.h"

/* Field numbers, for finding one graph among several without unpacking the others. */
enum {
    SAVED_MODEL_VERSION = 1,
    SAVED_MODEL_META_GRAPHS = 2,
    META_GRAPH_INFO = 1,
    META_GRAPH_GRAPH = 2,
    GRAPH_NODE = 1,
    META_INFO_TAGS = 4,
};

/* ---- Choosing a graph by its tags ---- */

typedef struct {
    const char *const *items;
    int count;
} tag_set;

typedef struct {
    tr_bytes bytes;
    tag_set tags;
} tagged_graph;

typedef TR_VEC(tagged_graph) tagged_graphs;

/* Steps to the next submessage or string with that number. If there is none, `rest` is left empty unless it
 * is malformed. */
static bool next_payload(tr_bytes *rest, uint32_t number, tr_bytes *out) {
    tr_wire_field field;
    for (tr_bytes ahead = *rest; tr_take_field(&ahead, &field);) {
        *rest = ahead;
        *out = field.payload;
        if (field.number == number && field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) return true;
    }
    return false;
}

static tag_set tags_of(tr_bytes meta_graph, tr_arena *arena) {
    TR_VEC(const char *) tags = {0};
    for (tr_bytes info, tag; next_payload(&meta_graph, META_GRAPH_INFO, &info);)
        while (next_payload(&info, META_INFO_TAGS, &tag))
            tr_vec_push(&tags, tr_arena_text(arena, tag.data, tag.size));
    tr_arena_on_free(arena, free, tags.items);
    return (tag_set){tags.items, tags.count};
}

static bool includes(tag_set all, tag_set some) {
    for (int i = 0; i < some.count; i++) {
        int at = 0;
        while (at < all.count && !tr_streq(all.items[at], some.items[i])) at++;
        if (at == all.count) return false;
    }
    return true;
}

static void describe_tags(tag_set tags, tr_text *text) {
    tr_text_printf(text, "{");
    for (int i = 0; i < tags.count; i++) tr_text_printf(text, "%s%s", i ? "," : "", tags.items[i]);
    tr_text_printf(text, "}");
}

static tr_status *match_tags(const tagged_graphs *graphs, tag_set wanted, tr_bytes *out) {
    static const char *const serve = "serve";
    if (wanted.count < 0) wanted = graphs->count == 1 ? graphs->items[0].tags : (tag_set){&serve, 1};
    for (int i = 0; i < graphs->count; i++) {
        const tag_set tags = graphs->items[i].tags;
        *out = graphs->items[i].bytes;
        if (tags.items == wanted.items || (includes(tags, wanted) && includes(wanted, tags))) return NULL;
    }
    tr_text text = {0};
    describe_tags(wanted, &text);
    for (int i = 0; i < graphs->count; i++) {
        tr_text_printf(&text, i ? ", " : "; it has ");
        describe_tags(graphs->items[i].tags, &text);
    }
    tr_status *err = tr_error(TR_NOT_FOUND, "no graph has the tags %s", text.data);
    tr_text_free(&text);
    return err;
}

static tr_status *choose_graph(tr_bytes saved_model, tag_set wanted, tr_model_files *files) {
    tagged_graphs graphs = {0};
    tr_bytes rest = saved_model, graph;
    while (next_payload(&rest, SAVED_MODEL_META_GRAPHS, &graph))
        tr_vec_push(&graphs, (tagged_graph){graph, tags_of(graph, &files->arena)});
    tr_status *err;
    if (rest.size > 0)
        err = tr_error(TR_DATA_LOSS, "not a valid SavedModel: a field is cut short or malformed at byte %zu",
                       saved_model.size - rest.size);
    else if (graphs.count == 0)
        err = tr_error(TR_NOT_FOUND, "the SavedModel holds no graph");
    else
        err = match_tags(&graphs, wanted, &files->meta_bytes);
    tr_vec_free(&graphs);
    return err;
}

/* ---- What makes the model ready ---- */

static const Tensorflow__CollectionDef *collection(const Tensorflow__MetaGraphDef *meta, const char *key) {
    for (size_t i = meta->n_collection_def; i-- > 0;)
        if (tr_streq(meta->collection_def[i]->key, key)) return meta->collection_def[i]->value;
    return NULL;
}

/* Exporters name some ops by their first output. */
static const char *node_of(const char *name, tr_arena *arena) {
    return tr_arena_text(arena, name, strcspn(name, ":"));
}

static const char *init_op_in_signature(const Tensorflow__MetaGraphDef *meta) {
    for (size_t i = meta->n_signature_def; i-- > 0;) {
        const Tensorflow__SignatureDef *def = meta->signature_def[i]->value;
        if (!tr_streq(meta->signature_def[i]->key, "__saved_model_init_op") || !def || !def->n_outputs)
            continue;
        const Tensorflow__TensorInfo *info = def->outputs[0]->value;
        if (info && info->encoding_case == TENSORFLOW__TENSOR_INFO__ENCODING_NAME) return info->name;
    }
    return NULL;
}

/* TensorFlow has named it in three ways. The newest counts. */
static tr_status *find_init_op(tr_model_files *files) {
    const char *name = init_op_in_signature(files->meta);
    const Tensorflow__CollectionDef *ops = collection(files->meta, "saved_model_main_op");
    if (!ops) ops = collection(files->meta, "legacy_init_op");
    if (!name && ops) {
        if (ops->kind_case != TENSORFLOW__COLLECTION_DEF__KIND_NODE_LIST || ops->node_list->n_value != 1)
            return tr_error(TR_FAILED_PRECONDITION, "its collection of init ops must hold exactly one");
        name = ops->node_list->value[0];
    }
    if (name && *name) files->init_op = node_of(name, &files->arena);
    return NULL;
}

static tr_status *add_asset(tr_model_files *files, const char *folder, const Tensorflow__AssetFileDef *def) {
    if (!def->tensor_info || def->tensor_info->encoding_case != TENSORFLOW__TENSOR_INFO__ENCODING_NAME)
        return tr_invalid("the asset '%s' names no tensor", def->filename);
    files->assets[files->asset_count++] = (tr_model_asset){
        def->tensor_info->name, tr_arena_format(&files->arena, "%s/assets/%s", folder, def->filename)};
    return NULL;
}

/* Older exporters put them in a collection. */
static tr_status *find_assets(tr_model_files *files, const char *folder) {
    const Tensorflow__MetaGraphDef *meta = files->meta;
    const Tensorflow__CollectionDef *older =
        meta->n_asset_file_def ? NULL : collection(meta, "saved_model_assets");
    if (older && older->kind_case != TENSORFLOW__COLLECTION_DEF__KIND_ANY_LIST) older = NULL;
    const size_t count = older ? older->any_list->n_value : meta->n_asset_file_def;
    files->assets = tr_arena_array(&files->arena, count, sizeof *files->assets);
    for (size_t i = 0; i < count; i++) {
        const Tensorflow__AssetFileDef *def = older ? NULL : meta->asset_file_def[i];
        if (older)
            TR_TRY(tr_message_unpack(&tensorflow__asset_file_def__descriptor,
                                     tr_binary_bytes(older->any_list->value[i]->value), &files->arena, &def));
        TR_TRY(add_asset(files, folder, def));
    }
    return NULL;
}

static void find_checkpoint(tr_model_files *files, const char *folder) {
    const Tensorflow__SaverDef *saver = files->meta->saver_def;
    const char *prefix = tr_arena_format(&files->arena, "%s/variables/variables", folder);
    if (!saver || !*saver->restore_op_name) return;
    if (!tr_path_exists(tr_arena_format(&files->arena, "%s.index", prefix))) {
        files->missing_checkpoint = prefix;
        return;
    }
    files->restore_op = node_of(saver->restore_op_name, &files->arena);
    files->checkpoint_tensor = saver->filename_tensor_name;
    files->checkpoint = prefix;
}

/* The parts of a submessage mean the same as their concatenation. A lone part is not copied. */
static tr_bytes whole_submessage(tr_bytes rest, uint32_t number, tr_arena *arena) {
    tr_bytes first, later;
    if (!next_payload(&rest, number, &first)) return tr_bytes_of("");
    tr_text whole = {0};
    while (next_payload(&rest, number, &later)) {
        if (!whole.size) tr_text_add(&whole, first.data, first.size);
        tr_text_add(&whole, later.data, later.size);
    }
    tr_arena_on_free(arena, free, whole.data);
    return whole.size ? tr_text_bytes(&whole) : first;
}

/* The graph stays packed, as importing unpacks a node at a time and only the functions that run. */
static tr_status *unpack_all_but_graph(tr_model_files *files) {
    const ProtobufCMessageDescriptor *type = &tensorflow__meta_graph_def__descriptor;
    TR_TRY(tr_message_check(type, files->meta_bytes));
    tr_text others = {0};
    tr_wire_field field;
    for (tr_bytes rest = files->meta_bytes; tr_take_field(&rest, &field);)
        if (field.number != META_GRAPH_GRAPH && protobuf_c_message_descriptor_get_field(type, field.number))
            tr_put_field(&others, &field);
    files->graph = whole_submessage(files->meta_bytes, META_GRAPH_GRAPH, &files->arena);
    tr_status *err = tr_message_unpack(type, tr_text_bytes(&others), &files->arena, &files->meta);
    tr_text_free(&others);
    return err;
}

static tr_status *read_saved_model(tr_bytes bytes, tag_set tags, tr_model_files *files) {
    tr_arena *arena = &files->arena;
    TR_TRY(choose_graph(bytes, tags, files));
    TR_TRY(unpack_all_but_graph(files));
    TR_TRY(tr_model_signatures_of(files->meta, arena, &files->signatures, &files->signature_count));
    const char *folder = tr_path_folder(files->path, arena);
    find_checkpoint(files, folder);
    TR_TRY(find_assets(files, folder));
    return find_init_op(files);
}

/* ---- Telling the kinds of file apart. Names mislead: tf.io.write_graph writes text to a .pb by default, and
 * frozen graphs are often called saved_model.pb. ---- */

/* A binary graph has a tag that is a control character right after its first name. */
static bool is_text(const char *path, tr_bytes contents) {
    if (tr_ends_with(path, ".pbtxt")) return true;
    for (size_t i = 0; i < contents.size && i < 4096; i++) {
        const uint8_t byte = (uint8_t)contents.data[i];
        if (byte < '\t' || (byte > '\r' && byte < ' ')) return false;
    }
    return true;
}

static bool starts_with_version(tr_bytes binary) {
    tr_wire_field first;
    return tr_take_field(&binary, &first) && first.number == SAVED_MODEL_VERSION &&
           first.type == PROTOBUF_C_WIRE_TYPE_VARINT;
}

/* May change or take `contents`. */
static tr_status *read_contents(tr_text *contents, bool from_folder, tag_set tags, tr_model_files *files) {
    TR_TRY(tr_refuse_utf16(tr_text_bytes(contents)));
    bool is_saved_model = from_folder;
    if (is_text(files->path, tr_text_bytes(contents))) {
        is_saved_model |= tr_streq(tr_path_name(files->path), "saved_model.pbtxt");
        tr_text text = *contents;
        *contents = (tr_text){0};
        tr_status *err = tr_text_format_to_binary(is_saved_model ? &tensorflow__saved_model__descriptor
                                                                 : &tensorflow__graph_def__descriptor,
                                                  tr_text_bytes(&text), contents);
        tr_text_free(&text);
        if (err) return err;
    }
    const tr_bytes binary = tr_text_bytes(contents);
    tr_arena_on_free(&files->arena, free, contents->data);
    *contents = (tr_text){0};
    if (is_saved_model || starts_with_version(binary)) return read_saved_model(binary, tags, files);
    TR_TRY(tr_message_check(&tensorflow__graph_def__descriptor, binary));
    files->graph = binary;
    tr_bytes rest = binary, node;
    return next_payload(&rest, GRAPH_NODE, &node)
               ? NULL
               : tr_invalid("it is neither a SavedModel nor a GraphDef with any nodes");
}

tr_status *tr_model_read(const char *path, const char *const *tags, int tag_count, tr_model_files *out) {
    *out = (tr_model_files){0};
    tr_text contents = {0};
    tr_status *err = tr_path_from(tr_bytes_of(path), &out->arena, &path);
    if (!err) err = tr_model_locate(path, &out->arena, &out->path);
    if (!err) err = tr_read_file(out->path, TR_MAX_PROTO_BYTES, &contents);
    if (!err) {
        err = read_contents(&contents, tr_is_folder(path), (tag_set){tags, tag_count}, out);
        err = tr_status_wrap(tr_as_data_loss(err), "reading '%s'", out->path);
    }
    tr_text_free(&contents);
    if (err) tr_model_files_free(out);
    return err;
}

void tr_model_files_free(tr_model_files *files) {
    tr_arena_free(&files->arena);
    *files = (tr_model_files){0};
}
