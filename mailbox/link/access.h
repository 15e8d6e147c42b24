/* Who may talk to whom: addresses, and the shared secret that is needed beyond loopback. */
#pragma once

#include "base/text.h"

#include <netdb.h>
#include <netinet/in.h>

/* A zeroed one allows loopback only. */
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

/* Takes "HOST:PORT", with an IPv6 host in brackets. The caller frees *host. */
tr_status *tr_split_address(const char *address, char **host, long *port);
bool tr_is_loopback(const struct addrinfo *address);

/* A numeric address, as ZeroMQ spells it. */
typedef struct {
    char text[INET6_ADDRSTRLEN + 16];
    bool is_ipv6, is_loopback;
} tr_tcp_address;

/* Takes "HOST:PORT". It may wait for a name server. */
tr_status *tr_tcp_resolve(const char *address, const tr_access *access, tr_tcp_address *out);
/* The same for a simulated network, as "HOST:PORT". It asks nobody, and a long host is spelt by its hash. */
tr_status *tr_made_up_address(const char *address, tr_tcp_address *out);
