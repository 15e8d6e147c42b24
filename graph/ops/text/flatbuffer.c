#include "graph/ops/text/flatbuffer.h"

static bool holds(tr_flatbuffer *buffer, size_t at, size_t size) {
    const bool fits = at <= buffer->bytes.size && size <= buffer->bytes.size - at;
    buffer->is_damaged |= !fits;
    return fits;
}

static uint32_t number_at(tr_flatbuffer *buffer, size_t at, size_t size) {
    uint32_t number = 0;
    if (holds(buffer, at, size)) memcpy(&number, buffer->bytes.data + at, size);
    return number;
}

static size_t follow(tr_flatbuffer *buffer, size_t at) {
    return at + number_at(buffer, at, sizeof(uint32_t));
}

/* A table starts with the distance back to its directory, which has its own size, the table's, and then where
 * in the table each field is. Returns 0 for one that is absent. */
static size_t place_of(tr_flat_table table, int field) {
    if (!table.at) return 0;
    const size_t directory = table.at - (size_t)(int32_t)number_at(table.buffer, table.at, sizeof(int32_t));
    const size_t entry = (size_t)(2 + field) * sizeof(uint16_t);
    if (entry >= number_at(table.buffer, directory, sizeof(uint16_t))) return 0;
    const size_t offset = number_at(table.buffer, directory + entry, sizeof(uint16_t));
    return offset ? table.at + offset : 0;
}

static tr_bytes vector_at(tr_flatbuffer *buffer, size_t pointer, size_t element_size) {
    const size_t at = follow(buffer, pointer), size = number_at(buffer, at, sizeof(uint32_t)) * element_size;
    if (!holds(buffer, at + sizeof(uint32_t), size)) return tr_bytes_of("");
    return (tr_bytes){buffer->bytes.data + at + sizeof(uint32_t), size};
}

tr_flat_table tr_flat_root(const tr_tensor *tensor, tr_flatbuffer *buffer) {
    *buffer = (tr_flatbuffer){{tensor->data, (size_t)tensor->count}};
    const size_t at = follow(buffer, 0);
    buffer->is_damaged |= !at;
    return (tr_flat_table){buffer, at};
}

tr_status *tr_damaged_model(void) {
    return tr_invalid("the tokenizer's model is damaged");
}

tr_status *tr_flat_check(const tr_flatbuffer *buffer) {
    return buffer->is_damaged ? tr_damaged_model() : NULL;
}

int32_t tr_flat_int(tr_flat_table table, int field, int32_t absent) {
    const size_t at = place_of(table, field);
    return at ? (int32_t)number_at(table.buffer, at, sizeof(int32_t)) : absent;
}

float tr_flat_float(tr_flat_table table, int field) {
    float value;
    memcpy(&value, &(int32_t){tr_flat_int(table, field, 0)}, sizeof value);
    return value;
}

int tr_flat_byte(tr_flat_table table, int field) {
    const size_t at = place_of(table, field);
    return at ? (int)number_at(table.buffer, at, 1) : 0;
}

tr_flat_table tr_flat_child(tr_flat_table table, int field) {
    const size_t at = place_of(table, field);
    return (tr_flat_table){table.buffer, at ? follow(table.buffer, at) : 0};
}

tr_bytes tr_flat_bytes(tr_flat_table table, int field) {
    const size_t at = place_of(table, field);
    return at ? vector_at(table.buffer, at, 1) : tr_bytes_of("");
}

tr_words32 tr_flat_words(tr_flat_table table, int field, int width) {
    const size_t at = place_of(table, field);
    const tr_bytes bytes = at ? vector_at(table.buffer, at, (size_t)width * sizeof(uint32_t)) : (tr_bytes){0};
    return (tr_words32){bytes.data, (uint32_t)(bytes.size / sizeof(uint32_t))};
}

tr_bytes tr_flat_string_at(tr_flatbuffer *buffer, tr_words32 strings, uint32_t index) {
    return vector_at(buffer, (size_t)(strings.data - buffer->bytes.data) + index * sizeof(uint32_t), 1);
}
