/* The bearer token that clients must show, if the server has one. */
#pragma once

#include "base/text.h"

#include <sodium.h>

/* A zeroed one admits everybody. */
typedef struct {
    bool is_needed;
    unsigned char hash[crypto_hash_sha256_BYTES];
} tr_bearer_token;

tr_status *tr_bearer_token_read(const char *path, tr_bearer_token *out);
/* `authorization` is the header's value, and may be empty. */
tr_status *tr_bearer_token_check(const tr_bearer_token *self, tr_bytes authorization);
