#include "mailbox/link/access.h"

#include "base/limits.h"
#include "base/memory.h"
#include "base/number.h"
#include "proto/file.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

static void derive_pair(tr_bytes secret, const char *role, uint8_t *public_key, uint8_t *secret_key) {
    uint8_t seed[crypto_box_SEEDBYTES];
    crypto_generichash(seed, sizeof seed, (const uint8_t *)secret.data, secret.size, (const uint8_t *)role,
                       strlen(role));
    crypto_box_seed_keypair(public_key, secret_key, seed);
    sodium_memzero(seed, sizeof seed);
}

/* A key that is a line of ASCII stays the same when an editor or a shell changes what is around it. */
static tr_bytes essence_of(tr_bytes secret) {
    const tr_bytes line = tr_trim(tr_without_bom(secret));
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] < ' ' || line.data[i] > '~') return secret;
    return line;
}

tr_status *tr_access_from(tr_bytes secret, bool insecure, tr_access *out) {
    *out = (tr_access){.has_key = secret.data != NULL, .insecure = insecure};
    if (!out->has_key) return NULL;
    secret = essence_of(secret);
    if (secret.size < TR_MIN_KEY_BYTES)
        return tr_invalid("a key must have at least %d bytes, but has %zu", TR_MIN_KEY_BYTES, secret.size);
    if (sodium_init() < 0) return tr_error(TR_INTERNAL, "libsodium cannot start");
    derive_pair(secret, "troupe listener key", out->listener.public_key, out->listener.secret_key);
    derive_pair(secret, "troupe dialler key", out->dialler.public_key, out->dialler.secret_key);
    return NULL;
}

tr_status *tr_access_from_environment(tr_access *out) {
    const char *path = getenv("TROUPE_KEY"), *waiver = getenv("TROUPE_INSECURE");
    const bool insecure = waiver && tr_streq(waiver, "1");
    if (!path || !*path) return tr_access_from((tr_bytes){0}, insecure, out);
    tr_text secret = {0};
    tr_status *status = tr_read_file(path, TR_MAX_KEY_BYTES, &secret);
    if (!status) status = tr_access_from((tr_bytes){tr_text_string(&secret), secret.size}, insecure, out);
    tr_text_free(&secret);
    return tr_status_wrap(status, "TROUPE_KEY='%s'", path);
}

bool tr_is_loopback(const struct addrinfo *address) {
    if (address->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address->ai_addr)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address->ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

/* So that both ends take a name that has both kinds to mean the same. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *found) {
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == AF_INET) return each;
    return found;
}

static void spell(const struct addrinfo *address, long port, tr_tcp_address *out) {
    const struct in_addr *four = &((const struct sockaddr_in *)address->ai_addr)->sin_addr;
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address->ai_addr)->sin6_addr;
    char host[INET6_ADDRSTRLEN];
    out->is_ipv6 = address->ai_family == AF_INET6;
    inet_ntop(address->ai_family, out->is_ipv6 ? (const void *)six : four, host, sizeof host);
    snprintf(out->text, sizeof out->text, out->is_ipv6 ? "tcp://[%s]:%u" : "tcp://%s:%u", host,
             (uint16_t)port);
}

tr_status *tr_split_address(const char *address, char **host, long *port) {
    const char *colon = strrchr(address, ':');
    const size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    *port = digits ? strtol(colon + 1, NULL, 10) : 0;
    if (!digits || colon[1 + digits] || colon == address || *port > UINT16_MAX)
        return tr_invalid("'%s' is not an address of the form HOST:PORT", address);
    const int brackets = address[0] == '[' && colon[-1] == ']';
    *host = tr_format("%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    return NULL;
}

tr_status *tr_made_up_address(const char *address, tr_tcp_address *out) {
    char *host = NULL;
    long port = 0;
    TR_TRY(tr_split_address(address, &host, &port));
    *out = (tr_tcp_address){0};
    if (strlen(host) < INET6_ADDRSTRLEN)
        snprintf(out->text, sizeof out->text, "%s:%u", host, (uint16_t)port);
    else
        snprintf(out->text, sizeof out->text, "%" PRIx64 ":%u", tr_hash(tr_bytes_of(host)), (uint16_t)port);
    free(host);
    return NULL;
}

tr_status *tr_tcp_resolve(const char *address, const tr_access *access, tr_tcp_address *out) {
    char *host = NULL;
    long port = 0;
    TR_TRY(tr_split_address(address, &host, &port));
    struct addrinfo *found = NULL;
    const int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    free(host);
    if (error)
        return tr_error(TR_UNAVAILABLE, "the host of '%s' is unknown: %s", address, gai_strerror(error));
    const struct addrinfo *chosen = prefer_ipv4(found);
    out->is_loopback = tr_is_loopback(chosen);
    spell(chosen, port, out);
    freeaddrinfo(found);
    if (out->is_loopback || access->has_key || access->insecure) return NULL;
    return tr_invalid(
        "'%s' is beyond loopback, which needs a key (--key FILE or TROUPE_KEY=FILE) or a waiver "
        "(--insecure or TROUPE_INSECURE=1)",
        address);
}
