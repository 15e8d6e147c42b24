/* The tokens of the protobuf text format, which also serve for the header of a .npy file. */
#pragma once

#include "base/text.h"

typedef enum {
    TR_TOKEN_END,
    TR_TOKEN_WORD,   /* a name, or a number without its sign */
    TR_TOKEN_STRING, /* with its quotes */
    TR_TOKEN_SYMBOL, /* any other single byte */
} tr_token_kind;

typedef struct {
    tr_bytes all;
    tr_token_kind kind;
    tr_bytes token; /* the current one */
    bool is_strict; /* for text_format.c: a field that the schema lacks is an error */
} tr_tokens;

/* At the first token. */
tr_tokens tr_tokens_of(tr_bytes text);
void tr_tokens_next(tr_tokens *tokens);
/* Steps over the current token if it is that symbol. */
bool tr_tokens_accept(tr_tokens *tokens, char symbol);

/* Appends the value of one or more adjacent strings, and steps over them. */
tr_status *tr_tokens_string(tr_tokens *tokens, tr_text *out);

/* Puts the current token's line and column before the message. */
TR_FAILURE tr_status *tr_tokens_blame(const tr_tokens *tokens, tr_status *status);
/* "line 3, column 7: expected <what>, but found ...". */
TR_FAILURE tr_status *tr_tokens_expected(const tr_tokens *tokens, const char *what);
