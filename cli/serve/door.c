#include "cli/serve/door.h"

#include "base/limits.h"
#include "base/number.h"
#include "mailbox/link/address.h"
#include "proto/file.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

static tr_status *read_token(const char *path, tr_arena *arena, tr_door *out) {
    tr_bytes token;
    TR_TRY(tr_read_file_into(path, TR_MAX_TOKEN_BYTES, arena, &token));
    TR_TRY(tr_status_wrap(tr_refuse_utf16(token), "reading '%s'", path));
    token = tr_trim(tr_without_bom(token));
    bool fits_a_header = token.size > 0;
    for (size_t i = 0; i < token.size; i++) fits_a_header &= token.data[i] > ' ' && token.data[i] <= '~';
    if (!fits_a_header)
        return tr_invalid(
            "'%s' must hold the token as one word of ASCII, such as 'openssl rand -hex 32' prints", path);
    crypto_hash_sha256(out->token_hash, (const unsigned char *)token.data, token.size);
    out->needs_token = true;
    return NULL;
}

static tr_status *resolve(const char *address, struct addrinfo **out) {
    char *host = NULL;
    long port = 0;
    TR_TRY(tr_status_wrap(tr_split_address(address, &host, &port), "--listen"));
    const int failure =
        getaddrinfo(host, strrchr(address, ':') + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, out);
    free(host);
    return failure ? tr_invalid("cannot listen at '%s': %s", address, gai_strerror(failure)) : NULL;
}

static tr_status *listen_at(const struct addrinfo *address, const char *spelling, tr_door *out) {
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[sizeof "65535"];
    out->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (out->socket < 0 || setsockopt(out->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(out->socket, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(out->socket, SOMAXCONN) != 0 ||
        getsockname(out->socket, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return tr_errno_error(errno, "cannot listen at '%s'", spelling);
    snprintf(out->url, sizeof out->url, address->ai_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s",
             host, port);
    return NULL;
}

tr_status *tr_door_open(const tr_options *options, tr_door *out) {
    const char *spelling = options->listen ? options->listen : "127.0.0.1:8501";
    *out = (tr_door){.socket = -1};
    tr_arena arena = {0};
    struct addrinfo *address = NULL;
    tr_status *err = options->token ? read_token(options->token, &arena, out) : NULL;
    if (!err) err = resolve(spelling, &address);
    if (!err && !tr_is_loopback(address) && !out->needs_token && !options->insecure)
        err = tr_invalid("'%s' is beyond loopback, so give --token FILE, or --insecure to let anyone in",
                         spelling);
    if (!err) err = listen_at(address, spelling, out);
    if (address) freeaddrinfo(address);
    tr_arena_free(&arena);
    return err;
}

void tr_door_close(tr_door *self) {
    if (self->socket >= 0) close(self->socket);
    self->socket = -1;
}

/* Hashes are compared, so that the time taken tells neither the token's length nor a prefix. */
bool tr_door_admits(const tr_door *self, const char *authorization) {
    static const char scheme[] = "Bearer ";
    if (!self->needs_token) return true;
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0) return false;
    const char *token = authorization + strlen(scheme);
    token += strspn(token, " ");
    unsigned char hash[sizeof self->token_hash];
    crypto_hash_sha256(hash, (const unsigned char *)token, strlen(token));
    return sodium_memcmp(hash, self->token_hash, sizeof hash) == 0;
}
