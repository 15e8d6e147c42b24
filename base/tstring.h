/* An element of a string tensor, laid out as the C ABI's TF_TString. All zeros is the empty string. */
#pragma once

#include "base/text.h"

/* The first byte's low two bits say which member is in use; the rest of its first field is the size. */
typedef union {
    struct {
        uint8_t tag;
        char text[23];
    } small;
    struct {
        size_t tag, capacity;
        char *text; /* from malloc, on both sides of the ABI */
    } large;
    struct {
        uint32_t tag, distance; /* from the element itself, so this kind cannot be moved */
    } offset;
    struct {
        size_t tag;
        const char *text;
    } view;
} tr_string;

enum {
    TR_STRING_SMALL,
    TR_STRING_LARGE,
    TR_STRING_OFFSET,
    TR_STRING_VIEW,
    TR_STRING_KIND_MASK = 3,
    TR_STRING_KIND_BITS = 2
};

/* The bytes of a string that is not small. */
tr_bytes tr_outer_bytes(const tr_string *string);

static inline tr_bytes tr_string_bytes(const tr_string *string) {
    if ((string->small.tag & TR_STRING_KIND_MASK) != TR_STRING_SMALL) return tr_outer_bytes(string);
    return (tr_bytes){string->small.text, string->small.tag >> TR_STRING_KIND_BITS};
}

/* Replaces the value with a copy of `bytes`, which may lie inside the old value. */
void tr_string_set(tr_string *string, tr_bytes bytes);
/* Replaces the value with `size` bytes for the caller to fill. NULL if there is no memory for them. */
char *tr_string_make(tr_string *string, size_t size);
/* Frees the value, and leaves the empty string. */
void tr_string_clear(tr_string *string);

/* For copies of strings whose total an input dictates. Between these two, a tr_string_set of this thread's
 * that finds no memory leaves the empty string. The second passes `status` on, or reports such a loss. They
 * nest. */
void tr_strings_begin(void);
tr_status *tr_strings_end(tr_status *status) __attribute__((warn_unused_result));
/* Whether this thread is between them. It must then share its work with no other. */
bool tr_strings_have_begun(void);
