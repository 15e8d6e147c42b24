#include "base/text.h"

#include "base/headroom.h"
#include "base/memory.h"

#include <stdio.h>

bool tr_ends_with(const char *text, const char *suffix) {
    const size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && tr_streq(text + size - suffix_size, suffix);
}

int tr_bytes_compare(tr_bytes a, tr_bytes b) {
    const size_t common = a.size < b.size ? a.size : b.size;
    const int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    const __uint128_t product = (__uint128_t)(hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t tr_hash(tr_bytes bytes) {
    uint64_t hash = UINT64_C(0x243F6A8885A308D3) + bytes.size, word;
    size_t at = 0;
    for (; at + sizeof word <= bytes.size; at += sizeof word) {
        memcpy(&word, bytes.data + at, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; at < bytes.size; at++) word = word << 8 | (uint8_t)bytes.data[at];
    return mix(hash, word);
}

static char *try_format(const char *format, va_list arguments) {
    char *text;
    va_list copy;
    va_copy(copy, arguments);
    const int size = vasprintf(&text, format, copy);
    va_end(copy);
    return size < 0 ? NULL : text;
}

char *tr_vformat(const char *format, va_list arguments) {
    return tr_allocated(try_format(format, arguments));
}

char *tr_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = tr_vformat(format, arguments);
    va_end(arguments);
    return text;
}

tr_status *tr_text_reserve(tr_text *text, size_t more) {
    if (text->size + more < text->capacity) return NULL;
    const size_t capacity = 2 * text->size + more + 64;
    TR_TRY(tr_need_memory(capacity, "a text"));
    text->data = tr_realloc(text->data, text->capacity = capacity);
    text->data[text->size] = '\0';
    return NULL;
}

void tr_text_add(tr_text *text, const void *bytes, size_t size) {
    if (text->size + size >= text->capacity) {
        text->capacity = 2 * text->size + size + 64;
        text->data = tr_realloc(text->data, text->capacity);
    }
    if (size) memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void tr_text_printf(tr_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *piece = tr_vformat(format, arguments);
    va_end(arguments);
    tr_text_add(text, piece, strlen(piece));
    free(piece);
}

const char *tr_text_string(const tr_text *text) {
    return text->data ? text->data : "";
}

void tr_text_free(tr_text *text) {
    free(text->data);
    *text = (tr_text){0};
}
