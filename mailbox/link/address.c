#include "mailbox/link/address.h"

#include "base/memory.h"
#include "base/thread.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define BEYOND_LOOPBACK                                                                                      \
    "is beyond loopback, which needs a key (--key FILE or TROUPE_KEY=FILE) or a waiver "                     \
    "(--insecure or TROUPE_INSECURE=1)"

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

bool tr_is_loopback(const struct addrinfo *address) {
    if (address->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address->ai_addr)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address->ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static tr_tcp_address spell(const struct addrinfo *address, long port) {
    const struct in_addr *four = &((const struct sockaddr_in *)address->ai_addr)->sin_addr;
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address->ai_addr)->sin6_addr;
    tr_tcp_address out = {.is_ipv6 = address->ai_family == AF_INET6, .is_loopback = tr_is_loopback(address)};
    char host[INET6_ADDRSTRLEN];
    inet_ntop(address->ai_family, out.is_ipv6 ? (const void *)six : four, host, sizeof host);
    snprintf(out.text, sizeof out.text, out.is_ipv6 ? "tcp://[%s]:%u" : "tcp://%s:%u", host, (uint16_t)port);
    return out;
}

/* Returns getaddrinfo's error. */
static int resolve(const char *host, int flags, struct addrinfo **found) {
    int error;
    do
        error =
            getaddrinfo(host, NULL, &(struct addrinfo){.ai_flags = flags, .ai_socktype = SOCK_STREAM}, found);
    while (error == EAI_SYSTEM && errno == EINTR);
    return error;
}

static bool is_numeric(const char *host) {
    struct addrinfo *found = NULL;
    if (resolve(host, AI_NUMERICHOST, &found) != 0) return false;
    freeaddrinfo(found);
    return true;
}

/* ---- Listening ---- */

/* So that both ends take a name that has both kinds to mean the same. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *found) {
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == AF_INET) return each;
    return found;
}

static bool is_of_this_host(const struct addrinfo *address) {
    const int probe = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool is_foreign =
        probe >= 0 && bind(probe, address->ai_addr, address->ai_addrlen) != 0 && errno == EADDRNOTAVAIL;
    if (probe >= 0) close(probe);
    return !is_foreign;
}

static bool is_name_of_loopback(const char *host) {
    return strcasestr(host, "localhost") || strcasestr(host, "loopback");
}

/* A host's own name often stands for 127.0.1.1 on the host itself, or for a load balancer in front of it, or
 * does not exist before it listens. `chosen` is then NULL. */
static bool is_out_of_reach(const char *host, const struct addrinfo *chosen) {
    if (is_name_of_loopback(host)) return false;
    if (!chosen) return true;
    return tr_is_loopback(chosen) ? !is_numeric(host) : !is_of_this_host(chosen);
}

tr_status *tr_listening_address(const char *address, const tr_access *access, tr_tcp_address *out) {
    char *host = NULL;
    long port = 0;
    TR_TRY(tr_split_address(address, &host, &port));
    struct addrinfo *found = NULL;
    const int error = resolve(host, 0, &found);
    const struct addrinfo *chosen = error ? NULL : prefer_ipv4(found);
    tr_status *status = NULL;
    if (access->has_key && is_out_of_reach(host, chosen)) {
        *out = (tr_tcp_address){.is_ipv6 = true}; /* which takes IPv4 too */
        snprintf(out->text, sizeof out->text, "tcp://*:%u", (uint16_t)port);
    } else if (!chosen) {
        status = tr_error(TR_UNAVAILABLE, "the host of '%s' is unknown: %s", address, gai_strerror(error));
    } else {
        *out = spell(chosen, port);
        if (!out->is_loopback && tr_access_is_by_user(access))
            status = tr_invalid("'%s' " BEYOND_LOOPBACK, address);
    }
    if (!error) freeaddrinfo(found);
    free(host);
    return status;
}

/* ---- Dialling ---- */

static void clear_lookup(tr_object *object) {
    tr_name_lookup *lookup = (tr_name_lookup *)object;
    tr_status_free(lookup->failure);
    free(lookup->host);
}

static const tr_class lookup_class = {"name lookup", sizeof(tr_name_lookup), clear_lookup};

static void add_family(tr_name_lookup *lookup, const struct addrinfo *found, int family) {
    for (; found && lookup->count < TR_TRIED_ADDRESSES; found = found->ai_next)
        if (found->ai_family == family && (lookup->may_leave_loopback || tr_is_loopback(found)))
            lookup->found[lookup->count++] = spell(found, lookup->port);
}

/* It means both, whichever the hosts file lists. */
static void add_ipv6_localhost(tr_name_lookup *lookup) {
    struct addrinfo *found = NULL;
    if (strcasecmp(lookup->host, "localhost") != 0 ||
        (lookup->count && lookup->found[lookup->count - 1].is_ipv6) ||
        resolve("::1", AI_NUMERICHOST, &found) != 0)
        return;
    add_family(lookup, found, AF_INET6);
    freeaddrinfo(found);
}

/* Takes a reference. */
static void *look_up(void *argument) {
    tr_name_lookup *lookup = argument;
    struct addrinfo *found = NULL;
    const int error = resolve(lookup->host, 0, &found);
    if (error) {
        lookup->failure = tr_error(TR_UNAVAILABLE, "is on an unknown host: %s", gai_strerror(error));
    } else {
        add_family(lookup, found, AF_INET);
        add_family(lookup, found, AF_INET6);
        freeaddrinfo(found);
        add_ipv6_localhost(lookup);
        if (!lookup->count) lookup->failure = tr_invalid(BEYOND_LOOPBACK);
    }
    lookup->is_done = true;
    tr_object_release(lookup);
    return NULL;
}

static tr_status *start_lookup(tr_name_lookup *lookup, const char *address) {
    TR_TRY(tr_status_wrap(tr_split_address(address, &lookup->host, &lookup->port), "cannot be dialled"));
    lookup->is_numeric = is_numeric(lookup->host);
    tr_object_retain(lookup);
    pthread_t thread;
    if (lookup->is_numeric) {
        look_up(lookup);
    } else if (tr_thread_start(&thread, "troupe-lookup", look_up, lookup)) {
        pthread_detach(thread);
    } else {
        tr_object_release(lookup);
        return tr_error(TR_RESOURCE_EXHAUSTED, "cannot be looked up, as no thread can be started");
    }
    return NULL;
}

tr_name_lookup *tr_look_up_name(const char *address, const tr_access *access) {
    tr_name_lookup *lookup = tr_object_new(&lookup_class);
    lookup->may_leave_loopback = !tr_access_is_by_user(access);
    tr_status *status = start_lookup(lookup, address);
    if (status) {
        lookup->failure = status;
        lookup->is_done = true;
    }
    return lookup;
}
