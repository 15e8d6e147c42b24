/* Unicode normalisation, segment by segment, so that offsets can be traced back. Malformed bytes stay. */
#pragma once

#include "graph/ops/strings/utf8.h"

typedef struct {
    bool is_compatible, composes; /* NFKC is both, and NFD neither */
    bool folds;                   /* as NFKC_Casefold does, which also drops invisible characters */
} tr_normal_form;

/* Bytes [from_begin, from_end) became [begin, end). */
typedef struct {
    int64_t from_begin, from_end, begin, end;
} tr_edit;

/* For one thread. It remembers the characters that it has met. */
typedef struct tr_normalizer tr_normalizer;

/* `bytes` is about how much text it will get. */
tr_normalizer *tr_normalizer_new(tr_normal_form form, int64_t bytes);
void tr_normalizer_free(tr_normalizer *self);
/* *out lasts until the next call. Appends a tr_edit for each change, unless `edits` is NULL. */
tr_status *tr_normalize(tr_normalizer *self, tr_bytes text, tr_bytes *out, tr_text *edits);
