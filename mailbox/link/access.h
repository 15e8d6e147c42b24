/* Who may talk to whom: the shared secret that is needed beyond loopback, or between users. */
#pragma once

#include "base/text.h"

/* A zeroed one allows only this user, on loopback. */
typedef struct {
    bool has_key;
    bool insecure; /* beyond loopback too, without a key */
    /* Both ends derive the same two CURVE pairs from the secret. */
    struct {
        uint8_t public_key[32], secret_key[32];
    } listener, dialler;
} tr_access;

/* `secret` has NULL for `data` if there is none. */
tr_status *tr_access_from(tr_bytes secret, bool insecure, tr_access *out);
/* From TROUPE_KEY, a file's name, and TROUPE_INSECURE. */
tr_status *tr_access_from_environment(tr_access *out);

/* Whether the other end of a tcp connection must be a process of this user. */
static inline bool tr_access_is_by_user(const tr_access *access) {
    return !access->has_key && !access->insecure;
}
