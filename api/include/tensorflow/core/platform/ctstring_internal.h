/* An element of a string tensor, on a little-endian machine. All zeros is the empty string. */
#ifndef TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_
#define TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef enum TF_TString_Type {
    TF_TSTR_SMALL = 0,  /* the characters are in the element */
    TF_TSTR_LARGE = 1,  /* they are the element's own, from malloc */
    TF_TSTR_OFFSET = 2, /* they lie at a distance from the element */
    TF_TSTR_VIEW = 3,   /* they are borrowed */
    TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

enum {
    TF_TString_SmallCapacity = 22
};

/* Each `size` holds four times the length, plus the type. */
typedef struct TF_TString {
    union {
        struct {
            uint8_t size;
            char str[TF_TString_SmallCapacity + 1];
        } smll;
        struct {
            size_t size, cap;
            char *ptr;
        } large;
        struct {
            uint32_t size, offset, count;
        } offset;
        struct {
            size_t size;
            const char *ptr;
        } view;
        struct {
            uint8_t raw[24];
        } raw;
    } u;
} TF_TString;

static inline void TF_TString_Init(TF_TString *string) {
    memset(string, 0, sizeof *string);
}

static inline TF_TString_Type TF_TString_GetType(const TF_TString *string) {
    return (TF_TString_Type)(string->u.raw.raw[0] & TF_TSTR_TYPE_MASK);
}

static inline size_t TF_TString_GetSize(const TF_TString *string) {
    switch (TF_TString_GetType(string)) {
    case TF_TSTR_SMALL: return string->u.smll.size / 4;
    case TF_TSTR_OFFSET: return string->u.offset.size / 4;
    default: return string->u.large.size / 4;
    }
}

/* 0 for a string that does not own its characters. */
static inline size_t TF_TString_GetCapacity(const TF_TString *string) {
    switch (TF_TString_GetType(string)) {
    case TF_TSTR_SMALL: return TF_TString_SmallCapacity;
    case TF_TSTR_LARGE: return string->u.large.cap;
    default: return 0;
    }
}

static inline const char *TF_TString_GetDataPointer(const TF_TString *string) {
    switch (TF_TString_GetType(string)) {
    case TF_TSTR_SMALL: return string->u.smll.str;
    case TF_TSTR_LARGE: return string->u.large.ptr;
    case TF_TSTR_OFFSET: return (const char *)string + string->u.offset.offset;
    default: return string->u.view.ptr;
    }
}

/* Leaves the empty string. */
static inline void TF_TString_Dealloc(TF_TString *string) {
    if (TF_TString_GetType(string) == TF_TSTR_LARGE) free(string->u.large.ptr);
    TF_TString_Init(string);
}

/* Not for programs. Moves the first `kept` characters to new storage of the string's own. */
static inline void troupe_tstring_rehouse(TF_TString *string, size_t kept, size_t capacity) {
    TF_TString fresh;
    TF_TString_Init(&fresh);
    char *text = fresh.u.smll.str;
    if (capacity <= (size_t)TF_TString_SmallCapacity) {
        fresh.u.smll.size = (uint8_t)(kept * 4);
    } else {
        fresh.u.large.size = kept * 4 + TF_TSTR_LARGE;
        fresh.u.large.cap = capacity | 15;
        text = fresh.u.large.ptr = (char *)malloc(fresh.u.large.cap + 1);
        if (!text) abort(); /* these functions have no way to report it */
    }
    if (kept) memcpy(text, TF_TString_GetDataPointer(string), kept);
    text[kept] = '\0';
    TF_TString_Dealloc(string);
    *string = fresh;
}

static inline void TF_TString_Reserve(TF_TString *string, size_t capacity) {
    const size_t size = TF_TString_GetSize(string);
    if (capacity > TF_TString_GetCapacity(string))
        troupe_tstring_rehouse(string, size, capacity > size ? capacity : size);
}

/* At least doubles the capacity, if it must grow. */
static inline void TF_TString_ReserveAmortized(TF_TString *string, size_t capacity) {
    const size_t old = TF_TString_GetCapacity(string);
    if (capacity > old) TF_TString_Reserve(string, capacity > 2 * old ? capacity : 2 * old);
}

/* Keeps the characters that still fit. Returns them, now the string's own and followed by a NUL. */
static inline char *TF_TString_ResizeUninitialized(TF_TString *string, size_t size) {
    const size_t old = TF_TString_GetSize(string);
    const int small = size <= (size_t)TF_TString_SmallCapacity;
    if (small || size > TF_TString_GetCapacity(string))
        troupe_tstring_rehouse(string, old < size ? old : size, size);
    char *text = small ? string->u.smll.str : string->u.large.ptr;
    if (small)
        string->u.smll.size = (uint8_t)(size * 4);
    else
        string->u.large.size = size * 4 + TF_TSTR_LARGE;
    text[size] = '\0';
    return text;
}

static inline char *TF_TString_Resize(TF_TString *string, size_t size, char filler) {
    const size_t old = TF_TString_GetSize(string);
    char *text = TF_TString_ResizeUninitialized(string, size);
    if (size > old) memset(text + old, filler, size - old);
    return text;
}

static inline char *TF_TString_GetMutableDataPointer(TF_TString *string) {
    if (TF_TString_GetType(string) == TF_TSTR_LARGE) return string->u.large.ptr;
    return TF_TString_ResizeUninitialized(string, TF_TString_GetSize(string));
}

static inline void TF_TString_Copy(TF_TString *to, const char *text, size_t size) {
    char *room = TF_TString_ResizeUninitialized(to, size);
    if (size) memcpy(room, text, size);
}

/* `text` must outlive the string. */
static inline void TF_TString_AssignView(TF_TString *to, const char *text, size_t size) {
    TF_TString_Dealloc(to);
    to->u.view.size = size * 4 + TF_TSTR_VIEW;
    to->u.view.ptr = text;
}

static inline void TF_TString_AppendN(TF_TString *to, const char *text, size_t size) {
    if (!size) return;
    const size_t old = TF_TString_GetSize(to);
    TF_TString_ReserveAmortized(to, old + size);
    memcpy(TF_TString_ResizeUninitialized(to, old + size) + old, text, size);
}

static inline void TF_TString_Append(TF_TString *to, const TF_TString *from) {
    TF_TString_AppendN(to, TF_TString_GetDataPointer(from), TF_TString_GetSize(from));
}

/* Copies characters that `from` owns, and borrows those that it borrows. */
static inline void TF_TString_Assign(TF_TString *to, const TF_TString *from) {
    if (to == from) return;
    if (TF_TString_GetCapacity(from))
        TF_TString_Copy(to, TF_TString_GetDataPointer(from), TF_TString_GetSize(from));
    else
        TF_TString_AssignView(to, TF_TString_GetDataPointer(from), TF_TString_GetSize(from));
}

/* The same, but takes a large string's characters and leaves it empty. */
static inline void TF_TString_Move(TF_TString *to, TF_TString *from) {
    if (to == from || TF_TString_GetType(from) != TF_TSTR_LARGE) {
        TF_TString_Assign(to, from);
        return;
    }
    TF_TString_Dealloc(to);
    *to = *from;
    TF_TString_Init(from);
}

#endif
