/* Where the server listens, and whom it admits. */
#pragma once

#include "cli/options.h"

#include <netdb.h>
#include <sodium.h>

typedef struct {
    int socket;                /* listening, or -1 */
    char url[NI_MAXHOST + 20]; /* with the real port */
    bool needs_token;
    unsigned char token_hash[crypto_hash_sha256_BYTES];
} tr_door;

/* Follows --listen, --token and --insecure. Close the door even if this fails. */
tr_status *tr_door_open(const tr_options *options, tr_door *out);
void tr_door_close(tr_door *self);

/* `authorization` is that header of a request, or NULL. */
bool tr_door_admits(const tr_door *door, const char *authorization);
