/* From "HOST:PORT" to where a link listens or dials. An IPv6 host is in brackets. */
#pragma once

#include "base/object.h"
#include "mailbox/link/access.h"

#include <netdb.h>
#include <netinet/in.h>

enum {
    TR_TRIED_ADDRESSES = 8 /* of one name */
};

/* The caller frees *host. */
tr_status *tr_split_address(const char *address, char **host, long *port);
bool tr_is_loopback(const struct addrinfo *address);

/* A numeric address, as ZeroMQ spells it. */
typedef struct {
    char text[INET6_ADDRSTRLEN + 16];
    bool is_ipv6, is_loopback;
} tr_tcp_address;

/* It may wait for a name server, so it is for a program's thread. With a key it gives every interface in
 * place of an address at which no other host could reach this one, unless that was asked for. */
tr_status *tr_listening_address(const char *address, const tr_access *access, tr_tcp_address *out);

/* The search for the addresses to dial. A name server may take any time and cannot be interrupted, so it is
 * asked on a thread that nobody waits for. Released as any object, at any time. */
typedef struct {
    tr_object object;
    char *host;
    long port;
    bool may_leave_loopback, is_numeric;
    atomic_bool is_done; /* then the rest can be read */
    tr_status *failure;  /* completes "the peer ...". UNAVAILABLE if the name may yet appear */
    int count;
    tr_tcp_address found[TR_TRIED_ADDRESSES]; /* IPv4 first, as a listener chooses */
} tr_name_lookup;

tr_name_lookup *tr_look_up_name(const char *address, const tr_access *access);
