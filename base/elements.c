/* Reading and assigning elements of any type. */
#include "base/convert.h"
#include "base/memory.h"
#include "base/tensor.h"

int64_t tr_converted_int_at(const tr_tensor *tensor, int64_t index) {
    int64_t value = 0;
    tr_convert(TR_INT64, &value, tensor->dtype, tr_tensor_at(tensor, index), 1);
    return value;
}

double tr_double_at(const tr_tensor *tensor, int64_t index) {
    if (tensor->dtype == TR_FLOAT) return ((const float *)tensor->data)[index];
    double value = 0;
    tr_convert(TR_DOUBLE, &value, tensor->dtype, tr_tensor_at(tensor, index), 1);
    return value;
}

static void assign_object(tr_object **to, const tr_object *from) {
    tr_object *old = *to;
    *to = tr_object_retain(from);
    tr_object_release(old);
}

/* Such a string is all in its element. */
static bool is_small(const tr_string *string) {
    return !(string->small.tag & 3);
}

void tr_copy_elements(tr_dtype dtype, void *to, const void *from, int64_t count) {
    if (tr_dtype_is_plain(dtype)) {
        /* Gathers and scatters move words one at a time, for which a call would cost most. */
        const size_t bytes = (size_t)count * tr_dtypes[dtype].size;
        if (bytes == sizeof(uint32_t))
            memmove(to, from, sizeof(uint32_t));
        else if (bytes == sizeof(uint64_t))
            memmove(to, from, sizeof(uint64_t));
        else if (count > 0)
            memmove(to, from, bytes);
    } else if (dtype == TR_STRING) {
        for (int64_t i = 0; i < count; i++) {
            tr_string *copy = (tr_string *)to + i;
            const tr_string *original = (const tr_string *)from + i;
            if (is_small(copy) && is_small(original))
                *copy = *original;
            else
                tr_string_set(copy, tr_string_bytes(original));
        }
    } else {
        for (int64_t i = 0; i < count; i++)
            assign_object((tr_object **)to + i, ((tr_object *const *)from)[i]);
    }
}

static void fill_words(char *to, const void *element, int64_t count) {
    uint32_t word, words[16];
    memcpy(&word, element, sizeof word);
    for (size_t i = 0; i < TR_COUNT(words); i++) words[i] = word;
    for (; count >= (int64_t)TR_COUNT(words); count -= (int64_t)TR_COUNT(words), to += sizeof words)
        memcpy(to, words, sizeof words);
    for (; count > 0; count--, to += sizeof word) memcpy(to, &word, sizeof word);
}

void tr_fill_elements(tr_dtype dtype, void *to, const void *element, int64_t count) {
    enum {
        CACHED_ELEMENTS = 2048
    };
    if (count <= 0) return;
    if (tr_dtypes[dtype].size == sizeof(uint32_t)) {
        fill_words(to, element, count);
        return;
    }
    tr_copy_elements(dtype, to, element, 1);
    /* Doubles what is there, in pieces that stay in the cache. */
    for (int64_t done = 1; done < count;) {
        const int64_t piece = tr_min(tr_min(done, CACHED_ELEMENTS), count - done);
        tr_copy_elements(dtype, (char *)to + (size_t)done * tr_dtypes[dtype].size, to, piece);
        done += piece;
    }
}

void tr_zero_elements(tr_dtype dtype, void *to, int64_t count) {
    if (tr_dtype_is_plain(dtype)) {
        if (count > 0) memset(to, 0, (size_t)count * tr_dtypes[dtype].size);
    } else if (dtype == TR_STRING) {
        for (int64_t i = 0; i < count; i++) tr_string_clear((tr_string *)to + i);
    } else {
        for (int64_t i = 0; i < count; i++) assign_object((tr_object **)to + i, NULL);
    }
}
