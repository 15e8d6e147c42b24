#include "base/tstring.h"

#include "base/headroom.h"
#include "base/memory.h"

tr_bytes tr_outer_bytes(const tr_string *string) {
    switch (string->small.tag & TR_STRING_KIND_MASK) {
    case TR_STRING_LARGE: return (tr_bytes){string->large.text, string->large.tag >> TR_STRING_KIND_BITS};
    case TR_STRING_OFFSET:
        return (tr_bytes){(const char *)string + string->offset.distance,
                          string->offset.tag >> TR_STRING_KIND_BITS};
    default: return (tr_bytes){string->view.text, string->view.tag >> TR_STRING_KIND_BITS};
    }
}

static _Thread_local int open_brackets; /* of tr_strings_begin */
static _Thread_local bool lost_a_string;

static char *allocate(tr_string *string, size_t size) {
    if (size < sizeof string->small.text) {
        string->small.tag = (uint8_t)(size << TR_STRING_KIND_BITS | TR_STRING_SMALL);
        return string->small.text;
    }
    tr_count_allocation(size);
    char *text = malloc(size + 1);
    if (!text) return NULL;
    text[size] = '\0';
    string->large.tag = size << TR_STRING_KIND_BITS | TR_STRING_LARGE;
    string->large.capacity = size;
    string->large.text = text;
    return text;
}

char *tr_string_make(tr_string *string, size_t size) {
    tr_string_clear(string);
    return size < sizeof string->small.text || tr_has_memory(size) ? allocate(string, size) : NULL;
}

void tr_string_set(tr_string *string, tr_bytes bytes) {
    const bool is_inside = (uintptr_t)bytes.data - (uintptr_t)string < sizeof *string;
    if (bytes.size < sizeof string->small.text &&
        (string->small.tag & TR_STRING_KIND_MASK) == TR_STRING_SMALL && !is_inside) {
        *string = (tr_string){0};
        char *place = allocate(string, bytes.size);
        if (bytes.size) memcpy(place, bytes.data, bytes.size);
        return;
    }
    tr_string fresh = {0};
    char *text = NULL;
    if (!open_brackets)
        text = tr_allocated(allocate(&fresh, bytes.size));
    else if (!lost_a_string)
        text = tr_string_make(&fresh, bytes.size);
    lost_a_string = !text;
    if (text && bytes.size) memcpy(text, bytes.data, bytes.size);
    tr_string_clear(string);
    *string = fresh;
}

void tr_strings_begin(void) {
    open_brackets++;
}

bool tr_strings_have_begun(void) {
    return open_brackets > 0;
}

tr_status *tr_strings_end(tr_status *status) {
    if (lost_a_string)
        status = tr_status_first(tr_error(TR_RESOURCE_EXHAUSTED, "no memory for the strings"), status);
    if (!--open_brackets) lost_a_string = false;
    return status;
}

void tr_string_clear(tr_string *string) {
    if ((string->small.tag & TR_STRING_KIND_MASK) == TR_STRING_LARGE) free(string->large.text);
    memset(string, 0, sizeof *string);
}
