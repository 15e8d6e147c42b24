#include "base/tstring.h"

#include "base/memory.h"

enum {
    SMALL,
    LARGE,
    OFFSET,
    VIEW,
    KIND_MASK = 3,
    KIND_BITS = 2
};

tr_bytes tr_string_bytes(const tr_string *string) {
    switch (string->small.tag & KIND_MASK) {
    case SMALL: return (tr_bytes){string->small.text, string->small.tag >> KIND_BITS};
    case LARGE: return (tr_bytes){string->large.text, string->large.tag >> KIND_BITS};
    case OFFSET:
        return (tr_bytes){(const char *)string + string->offset.distance, string->offset.tag >> KIND_BITS};
    default: return (tr_bytes){string->view.text, string->view.tag >> KIND_BITS};
    }
}

char *tr_string_make(tr_string *string, size_t size) {
    tr_string_clear(string);
    if (size < sizeof string->small.text) {
        string->small.tag = (uint8_t)(size << KIND_BITS | SMALL);
        return string->small.text;
    }
    char *text = size < SIZE_MAX >> KIND_BITS ? malloc(size + 1) : NULL;
    if (!text) return NULL;
    text[size] = '\0';
    string->large.tag = size << KIND_BITS | LARGE;
    string->large.capacity = size;
    string->large.text = text;
    return text;
}

void tr_string_set(tr_string *string, tr_bytes bytes) {
    tr_string fresh = {0};
    char *text = tr_allocated(tr_string_make(&fresh, bytes.size));
    if (bytes.size) memcpy(text, bytes.data, bytes.size);
    tr_string_clear(string);
    *string = fresh;
}

void tr_string_clear(tr_string *string) {
    if ((string->small.tag & KIND_MASK) == LARGE) free(string->large.text);
    memset(string, 0, sizeof *string);
}
