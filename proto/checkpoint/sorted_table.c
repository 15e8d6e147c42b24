#include "proto/checkpoint/sorted_table.h"

#include "base/limits.h"
#include "proto/crc32c.h"
#include "proto/wire.h"

#include <snappy-c.h>

enum {
    FOOTER_SIZE = 48,
    TRAILER_SIZE = 5, /* after a block: its compression, and a checksum */
    UNCOMPRESSED = 0,
    SNAPPY = 1,
    BLOCK_SIZE = 256 << 10,
};

static const uint64_t magic = UINT64_C(0xDB4775248B80FB57);

static int compare_rows(const void *a, const void *b) {
    return tr_bytes_compare(((const tr_row *)a)->key, ((const tr_row *)b)->key);
}

const tr_row *tr_rows_find(tr_rows rows, tr_bytes key) {
    if (rows.count == 0) return NULL;
    return bsearch(&(tr_row){key}, rows.items, (size_t)rows.count, sizeof(tr_row), compare_rows);
}

/* ---- Reading ---- */

typedef TR_VEC(tr_row) row_list;

typedef struct {
    tr_bytes file;
    tr_arena *arena;
    uint64_t key_budget, block_budget; /* bytes left, so that a small file cannot ask for much work */
} reader;

static tr_status *damaged(const char *what) {
    return tr_error(TR_DATA_LOSS, "%s", what);
}

static tr_status *uncompress_block(reader *self, tr_bytes *block) {
    size_t size;
    if (snappy_uncompressed_length(block->data, block->size, &size) != SNAPPY_OK ||
        size > block->size * TR_MAX_INDEX_PER_BYTE)
        return damaged("a compressed block is malformed");
    char *plain = malloc(size + 1);
    if (!plain) return tr_error(TR_RESOURCE_EXHAUSTED, "no memory for a block of %zu bytes", size);
    tr_arena_on_free(self->arena, free, plain);
    if (snappy_uncompress(block->data, block->size, plain, &size) != SNAPPY_OK)
        return damaged("a compressed block is malformed");
    *block = (tr_bytes){plain, size};
    return NULL;
}

/* A handle is a block's offset and size. */
static tr_status *open_block(reader *self, tr_bytes handle, tr_bytes *out) {
    uint64_t offset, size;
    tr_bytes rest = self->file, before, trailer;
    if (!tr_take_varint(&handle, &offset) || !tr_take_varint(&handle, &size) ||
        !tr_take_bytes(&rest, offset, &before) || !tr_take_bytes(&rest, size, out) ||
        !tr_take_bytes(&rest, TRAILER_SIZE, &trailer))
        return damaged("a block lies outside the file");
    if (size > self->block_budget) return damaged("its blocks overlap");
    self->block_budget -= size;
    if (!tr_crc_matches((tr_bytes){out->data, size + 1}, trailer.data + 1))
        return damaged("a block fails its checksum");
    if (*trailer.data == SNAPPY) return uncompress_block(self, out);
    return *trailer.data == UNCOMPRESSED ? NULL : damaged("a block has an unknown compression");
}

/* A block ends with offsets for searching it, and their count. We read every row instead. */
static bool drop_restarts(tr_bytes *block) {
    uint32_t count;
    if (block->size < sizeof count) return false;
    memcpy(&count, block->data + block->size - sizeof count, sizeof count);
    if (count >= block->size / sizeof count) return false;
    block->size -= ((size_t)count + 1) * sizeof count;
    return true;
}

/* A row stores how much of the key before it to keep, and the rest of its own. */
static tr_status *read_block(reader *self, tr_bytes handle, row_list *rows) {
    tr_bytes block = {0}, last_key = {0}, suffix, value;
    TR_TRY(open_block(self, handle, &block));
    if (!drop_restarts(&block)) return damaged("a block is malformed");
    while (block.size > 0) {
        uint64_t shared, suffix_size, value_size;
        if (!tr_take_varint(&block, &shared) || !tr_take_varint(&block, &suffix_size) ||
            !tr_take_varint(&block, &value_size) || !tr_take_bytes(&block, suffix_size, &suffix) ||
            !tr_take_bytes(&block, value_size, &value) || shared > last_key.size || shared > self->key_budget)
            return damaged("a row is malformed");
        tr_row row = {suffix, value};
        if (shared > 0) {
            self->key_budget -= shared;
            char *key = tr_arena_alloc(self->arena, shared + suffix.size);
            memcpy(mempcpy(key, last_key.data, shared), suffix.data, suffix.size);
            row.key = (tr_bytes){key, shared + suffix.size};
        }
        if (rows->count > 0 && compare_rows(&rows->items[rows->count - 1], &row) >= 0)
            return damaged("its keys are out of order");
        tr_vec_push(rows, row);
        last_key = row.key;
    }
    return NULL;
}

static tr_status *read_rows(reader *self, row_list *rows) {
    const tr_bytes file = self->file;
    if (file.size < FOOTER_SIZE || memcmp(file.data + file.size - sizeof magic, &magic, sizeof magic) != 0)
        return damaged("it is cut short, or not part of a checkpoint");
    tr_bytes handles = {file.data + file.size - FOOTER_SIZE, FOOTER_SIZE - sizeof magic};
    uint64_t unused_offset, unused_size; /* of a block of metadata */
    if (!tr_take_varint(&handles, &unused_offset) || !tr_take_varint(&handles, &unused_size))
        return damaged("its footer is malformed");
    row_list blocks = {0};
    tr_status *err = read_block(self, handles, &blocks);
    for (int i = 0; i < blocks.count && !err; i++) err = read_block(self, blocks.items[i].value, rows);
    tr_vec_free(&blocks);
    return err;
}

tr_status *tr_sorted_table_read(const char *path, tr_arena *arena, tr_rows *out) {
    tr_bytes file;
    TR_TRY(tr_read_file_into(path, TR_MAX_TENSOR_BYTES, arena, &file));
    reader self = {file, arena, TR_MAX_INDEX_BYTES + TR_MAX_INDEX_PER_BYTE * file.size, file.size};
    row_list rows = {0};
    tr_status *err = read_rows(&self, &rows);
    tr_arena_on_free(arena, free, rows.items);
    *out = (tr_rows){rows.items, rows.count};
    return tr_status_wrap(err, "reading '%s'", path);
}

/* ---- Writing. Every key is stored whole, and so is a place to search from. ---- */

typedef struct {
    tr_text rows, restarts;
} block_draft;

static void add_row(block_draft *block, tr_row row) {
    tr_text_add(&block->restarts, &(uint32_t){(uint32_t)block->rows.size}, sizeof(uint32_t));
    tr_put_varint(&block->rows, 0);
    tr_put_varint(&block->rows, row.key.size);
    tr_put_varint(&block->rows, row.value.size);
    tr_text_add(&block->rows, row.key.data, row.key.size);
    tr_text_add(&block->rows, row.value.data, row.value.size);
}

/* Appends the block's handle to `handle`, and leaves the block empty. */
static void write_block(block_draft *block, tr_output_file *file, tr_text *handle) {
    tr_text *bytes = &block->rows;
    const uint32_t restart_count = (uint32_t)(block->restarts.size / sizeof restart_count);
    tr_text_add(bytes, block->restarts.data, block->restarts.size);
    tr_text_add(bytes, &restart_count, sizeof restart_count);
    tr_put_varint(handle, file->size);
    tr_put_varint(handle, bytes->size);
    tr_text_add(bytes, &(char){UNCOMPRESSED}, 1);
    tr_text_add(bytes, &(uint32_t){tr_masked_crc_of(tr_text_bytes(bytes))}, sizeof(uint32_t));
    tr_output_write(file, bytes->data, bytes->size);
    tr_text_free(&block->rows);
    tr_text_free(&block->restarts);
}

void tr_sorted_table_write(tr_rows rows, tr_output_file *file) {
    qsort(rows.items, (size_t)rows.count, sizeof(tr_row), compare_rows);
    block_draft block = {0}, index = {0};
    for (int i = 0; i < rows.count; i++) {
        add_row(&block, rows.items[i]);
        if (block.rows.size < BLOCK_SIZE && i + 1 < rows.count) continue;
        tr_text handle = {0};
        write_block(&block, file, &handle);
        add_row(&index, (tr_row){rows.items[i].key, tr_text_bytes(&handle)});
        tr_text_free(&handle);
    }
    tr_text footer = {0};
    write_block(&block, file, &footer); /* no metadata */
    write_block(&index, file, &footer);
    tr_text_add(&footer, (char[FOOTER_SIZE]){0}, FOOTER_SIZE - sizeof magic - footer.size);
    tr_text_add(&footer, &magic, sizeof magic);
    tr_output_write(file, footer.data, footer.size);
    tr_text_free(&footer);
}
