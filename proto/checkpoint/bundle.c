/* Numbers are stored as they lie in memory. Strings are their lengths as varints, a checksum of the lengths,
 * and then their bytes. Each variant is its length, its message, and the checksum so far. */
#include "proto/checkpoint/bundle.h"

#include "proto/crc32c.h"
#include "proto/variant_proto.h"
#include "proto/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 256 << 10, /* checked while it is still in the cache */
};

const char *tr_bundle_index_path(const char *prefix, tr_arena *arena) {
    return tr_arena_format(arena, "%s.index", prefix);
}

const char *tr_bundle_data_path(const char *prefix, int shard, int shard_count, tr_arena *arena) {
    return tr_arena_format(arena, "%s.data-%05d-of-%05d", prefix, shard, shard_count);
}

tr_status *tr_bundle_read_index(const char *prefix, tr_arena *arena, tr_bundle_index *out) {
    const char *path = tr_bundle_index_path(prefix, arena);
    TR_TRY(tr_sorted_table_read(path, arena, &out->rows));
    const tr_row *row = tr_rows_find(out->rows, tr_bytes_of(""));
    if (!row) return tr_error(TR_DATA_LOSS, "'%s' has no header", path);
    Tensorflow__BundleHeaderProto *header;
    tr_status *err =
        tr_message_unpack(&tensorflow__bundle_header_proto__descriptor, row->value, arena, &header);
    if (err) return tr_status_wrap(tr_as_data_loss(err), "reading '%s'", path);
    if (header->endianness != TENSORFLOW__BUNDLE_HEADER_PROTO__ENDIANNESS__LITTLE)
        return tr_error(TR_UNIMPLEMENTED, "'%s' was written on a big-endian machine", path);
    if (header->version && header->version->min_consumer > TR_BUNDLE_VERSION)
        return tr_invalid("'%s' needs a reader of format version %d", path, header->version->min_consumer);
    out->shard_count = header->num_shards;
    return NULL;
}

tr_status *tr_bundle_entry_of(const tr_bundle_index *index, const tr_row *row, tr_arena *arena,
                              tr_bundle_entry **out) {
    TR_TRY(tr_as_data_loss(
        tr_message_unpack(&tensorflow__bundle_entry_proto__descriptor, row->value, arena, out)));
    const int shard = (*out)->shard_id;
    if (shard >= 0 && shard < index->shard_count) return NULL;
    return tr_error(TR_DATA_LOSS, "the index points to shard %d of %d", shard, index->shard_count);
}

tr_bundle_entry *tr_bundle_entry_new(tr_dtype dtype, const tr_shape *shape,
                                     Tensorflow__TensorSliceProto *slice, tr_arena *arena) {
    tr_bundle_entry *entry = tr_message_new(&tensorflow__bundle_entry_proto__descriptor, arena);
    entry->dtype = (Tensorflow__DataType)dtype;
    entry->shape = tr_shape_to_proto(shape, arena);
    entry->n_slices = slice != NULL;
    if (slice) entry->slices = tr_arena_copy(arena, &slice, sizeof(void *));
    return entry;
}

tr_status *tr_bundle_add_row(tr_bytes key, const void *message, tr_arena *arena, tr_rows *rows) {
    tr_text value = {0};
    TR_TRY(tr_message_pack(message, &value));
    tr_arena_on_free(arena, free, value.data);
    rows->items[rows->count++] = (tr_row){key, tr_text_bytes(&value)};
    return NULL;
}

/* An entry that a table holds keeps room for slices up to the next power of two. */
static void append_slice(tr_bundle_entry *entry, Tensorflow__TensorSliceProto *slice, tr_arena *arena) {
    const size_t count = entry->n_slices;
    if ((count & (count - 1)) == 0) {
        Tensorflow__TensorSliceProto **grown = tr_arena_array(arena, count ? 2 * count : 1, sizeof *grown);
        if (count) memcpy(grown, entry->slices, count * sizeof *grown);
        entry->slices = grown;
    }
    entry->slices[entry->n_slices++] = slice;
}

static tr_status *check_same_tensor(const tr_bundle_entry *a, const tr_bundle_entry *b) {
    tr_shape a_shape, b_shape;
    if (a->n_slices == 0 || b->n_slices == 0) return tr_invalid("it is saved twice");
    TR_TRY(tr_shape_from_proto(a->shape, &a_shape));
    TR_TRY(tr_shape_from_proto(b->shape, &b_shape));
    if (a->dtype == b->dtype && tr_shape_equal(&a_shape, &b_shape)) return NULL;
    return tr_invalid("it is saved both as %s%s and as %s%s", tr_dtype_name((tr_dtype)a->dtype),
                      tr_shape_text(&a_shape).text, tr_dtype_name((tr_dtype)b->dtype),
                      tr_shape_text(&b_shape).text);
}

tr_status *tr_bundle_add_entry(tr_table *entries, tr_bytes key, tr_bundle_entry *entry, tr_arena *arena) {
    Tensorflow__TensorSliceProto *const *slices = entry->slices;
    const size_t count = entry->n_slices;
    tr_bundle_entry *held = tr_table_get(entries, key);
    if (held) {
        /* A slice's key is a NUL, the tensor's name, and another NUL. */
        const bool is_slice = key.size > 0 && *key.data == '\0';
        TR_TRY(tr_status_wrap(check_same_tensor(held, entry), "%s '%.*s'", is_slice ? "a slice of" : "tensor",
                              (int)key.size - is_slice, key.data + is_slice));
    } else {
        held = entry;
        held->n_slices = 0;
        tr_table_put(entries, key, held);
    }
    for (size_t i = 0; i < count; i++) append_slice(held, slices[i], arena);
    return NULL;
}

/* A length is summed as four bytes if it fits in them. */
static uint32_t add_length(uint32_t crc, uint64_t length) {
    return tr_crc32c(crc, &length, length <= UINT32_MAX ? sizeof(uint32_t) : sizeof length);
}

/* ---- Reading ---- */

/* Continues `crc` unless that is NULL. */
static tr_status *read_bytes(int descriptor, const tr_bundle_entry *entry, char *to, uint32_t *crc) {
    for (int64_t done = 0; done < entry->size;) {
        const ssize_t got = pread(descriptor, to + done, (size_t)tr_min(entry->size - done, PIECE_SIZE),
                                  entry->offset + done);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return tr_errno_error(errno, "cannot read it");
        if (got == 0) return tr_error(TR_DATA_LOSS, "it is cut short");
        if (crc) *crc = tr_crc32c(*crc, to + done, (size_t)got);
        done += got;
    }
    return NULL;
}

static bool decode_strings(tr_bytes rest, tr_tensor *tensor, uint32_t *crc) {
    tr_bytes lengths = rest, piece;
    uint64_t length;
    for (int64_t i = 0; i < tensor->count; i++) {
        if (!tr_take_varint(&rest, &length)) return false;
        *crc = add_length(*crc, length);
    }
    *crc = tr_crc32c(*crc, rest.data, rest.size);
    if (!tr_take_bytes(&rest, sizeof *crc, &piece)) return tensor->count == 0;
    for (int64_t i = 0; i < tensor->count; i++) {
        if (!tr_take_varint(&lengths, &length) || !tr_take_bytes(&rest, length, &piece)) return false;
        tr_string_set(tr_tensor_at(tensor, i), piece);
    }
    return true;
}

static tr_status *decode_variants(tr_bytes rest, tr_tensor *tensor, uint32_t *crc) {
    for (int64_t i = 0; i < tensor->count; i++) {
        uint64_t length;
        tr_bytes message, sum;
        if (!tr_take_varint(&rest, &length) || !tr_take_bytes(&rest, length, &message) ||
            !tr_take_bytes(&rest, sizeof *crc, &sum))
            return tr_error(TR_DATA_LOSS, "the length of variant %" PRId64 " is damaged", i);
        *crc = tr_crc32c(tr_crc32c(*crc, &length, sizeof length), message.data, message.size);
        if (memcmp(sum.data, &(uint32_t){tr_crc_mask(*crc)}, sum.size) != 0)
            return tr_error(TR_DATA_LOSS, "variant %" PRId64 " fails its checksum", i);
        *crc = tr_crc32c(*crc, sum.data, sum.size);
        TR_TRY(tr_as_data_loss(tr_variant_unpack(message, 0, tr_tensor_at(tensor, i))));
    }
    return NULL;
}

static tr_status *read_encoded(int descriptor, const tr_bundle_entry *entry, tr_tensor *tensor,
                               uint32_t *crc) {
    tr_tensor *bytes;
    TR_TRY(tr_tensor_new(TR_UINT8, &TR_SHAPE(entry->size), &bytes));
    tr_status *err = read_bytes(descriptor, entry, bytes->data, NULL);
    const tr_bytes stored = {bytes->data, (size_t)entry->size};
    if (!err && tensor->dtype == TR_VARIANT)
        err = decode_variants(stored, tensor, crc);
    else if (!err && !decode_strings(stored, tensor, crc))
        err = tr_error(TR_DATA_LOSS, "the lengths of the strings are damaged");
    tr_tensor_release(bytes);
    return err;
}

/* So that a damaged index cannot ask for more memory than the file justifies. */
static tr_status *check_extent(int descriptor, const tr_bundle_entry *entry, const tr_shape *shape) {
    struct stat about;
    if (fstat(descriptor, &about) != 0) return tr_errno_error(errno, "cannot read it");
    if (entry->offset < 0 || entry->size < 0 || entry->size > about.st_size - entry->offset)
        return tr_error(TR_DATA_LOSS,
                        "it is cut short: its %jd bytes do not hold %" PRId64 " from offset %" PRId64,
                        (intmax_t)about.st_size, entry->size, entry->offset);
    const tr_dtype dtype = (tr_dtype)entry->dtype;
    const int64_t count = tr_shape_count(shape);
    if (count >= 0 && count <= entry->size &&
        (!tr_dtype_is_plain(dtype) || count * (int64_t)tr_dtype_size(dtype) == entry->size))
        return NULL;
    return tr_error(TR_DATA_LOSS, "%" PRId64 " bytes are no %s%s", entry->size, tr_dtype_name(dtype),
                    tr_shape_text(shape).text);
}

static tr_status *read_tensor(int descriptor, const tr_bundle_entry *entry, tr_checkpoint_rows *rows,
                              tr_tensor **out) {
    tr_shape shape;
    TR_TRY(tr_as_data_loss(tr_shape_from_proto(entry->shape, &shape)));
    TR_TRY(check_extent(descriptor, entry, &shape));
    tr_bundle_entry stretch = *entry;
    const bool is_last = !rows || rows->end == shape.dims[0];
    if (rows) {
        const int64_t row_bytes = entry->size / tr_max(shape.dims[0], 1);
        shape.dims[0] = rows->end - rows->begin;
        stretch.offset += rows->begin * row_bytes;
        stretch.size = shape.dims[0] * row_bytes;
    }
    TR_TRY(tr_tensor_new((tr_dtype)entry->dtype, &shape, out));
    tr_tensor *tensor = *out;
    uint32_t *crc = rows ? &rows->checksum : &(uint32_t){0};
    TR_TRY(tr_dtype_is_plain(tensor->dtype) ? read_bytes(descriptor, &stretch, tensor->data, crc)
                                            : read_encoded(descriptor, entry, tensor, crc));
    if (is_last && tr_crc_mask(*crc) != entry->crc32c)
        return tr_error(TR_DATA_LOSS, "the bytes fail their checksum");
    tr_normalize_bools(tensor);
    return NULL;
}

tr_status *tr_bundle_read_tensor(const char *data_path, const tr_bundle_entry *entry,
                                 tr_checkpoint_rows *rows, tr_tensor **out) {
    const int descriptor = TEMP_FAILURE_RETRY(open(data_path, O_RDONLY | O_CLOEXEC));
    if (descriptor < 0) return tr_errno_error(errno, "cannot open '%s'", data_path);
    *out = NULL;
    tr_status *err = read_tensor(descriptor, entry, rows, out);
    close(descriptor);
    if (err) tr_tensors_release(out, 1);
    return tr_status_wrap(err, "in '%s'", data_path);
}

static bool has_bytes(int descriptor, const tr_bundle_entry *entry, const char *wanted) {
    char piece[16 << 10]; /* small enough for any thread's stack, and for the first cache */
    for (int64_t done = 0; done < entry->size;) {
        const ssize_t got =
            pread(descriptor, piece, (size_t)tr_min(entry->size - done, sizeof piece), entry->offset + done);
        if (got <= 0 || memcmp(piece, wanted + done, (size_t)got) != 0) return false;
        done += got;
    }
    return true;
}

bool tr_bundle_holds(const char *data_path, const tr_bundle_entry *entry, const tr_tensor *value) {
    if ((tr_dtype)entry->dtype != value->dtype || !tr_dtype_is_plain(value->dtype)) return false;
    const int descriptor = TEMP_FAILURE_RETRY(open(data_path, O_RDONLY | O_CLOEXEC));
    if (descriptor < 0) return false;
    tr_shape shape;
    tr_status *err = tr_shape_from_proto(entry->shape, &shape);
    if (!err) err = check_extent(descriptor, entry, &shape);
    const bool holds =
        !err && tr_shape_equal(&shape, &value->shape) && has_bytes(descriptor, entry, value->data);
    tr_status_free(err);
    close(descriptor);
    return holds;
}

/* ---- Writing ---- */

static uint32_t write_bytes(tr_output_file *data, uint32_t crc, const void *bytes, size_t size) {
    tr_output_write(data, bytes, size);
    return tr_crc32c(crc, bytes, size);
}

static uint32_t write_strings(tr_output_file *data, const tr_tensor *tensor) {
    uint32_t crc = 0;
    tr_text lengths = {0};
    for (int64_t i = 0; i < tensor->count; i++) {
        tr_put_varint(&lengths, tr_string_at(tensor, i).size);
        crc = add_length(crc, tr_string_at(tensor, i).size);
    }
    tr_output_write(data, lengths.data, lengths.size);
    tr_text_free(&lengths);
    crc = write_bytes(data, crc, &(uint32_t){tr_crc_mask(crc)}, sizeof crc);
    for (int64_t i = 0; i < tensor->count; i++) {
        const tr_bytes value = tr_string_at(tensor, i);
        crc = write_bytes(data, crc, value.data, value.size);
    }
    return crc;
}

static tr_status *write_variant(tr_output_file *data, const tr_object *object, uint32_t *crc) {
    tr_text message = {0}, length = {0};
    TR_TRY(tr_variant_pack(object, &message));
    tr_put_varint(&length, message.size);
    tr_output_write(data, length.data, length.size);
    *crc = tr_crc32c(*crc, &(uint64_t){message.size}, sizeof(uint64_t));
    *crc = write_bytes(data, *crc, message.data, message.size);
    *crc = write_bytes(data, *crc, &(uint32_t){tr_crc_mask(*crc)}, sizeof *crc);
    tr_text_free(&message);
    tr_text_free(&length);
    return NULL;
}

tr_status *tr_bundle_write_tensor(tr_output_file *data, const tr_tensor *tensor, tr_bundle_entry *entry) {
    uint32_t crc = 0;
    entry->offset = (int64_t)data->size;
    if (tensor->dtype == TR_VARIANT)
        for (int64_t i = 0; i < tensor->count; i++)
            TR_TRY(write_variant(data, tr_object_at(tensor, i), &crc));
    else if (tensor->dtype == TR_STRING)
        crc = write_strings(data, tensor);
    else
        crc = write_bytes(data, 0, tensor->data, tr_tensor_bytes(tensor));
    entry->crc32c = tr_crc_mask(crc);
    entry->size = (int64_t)data->size - entry->offset;
    return NULL;
}
