#include "mailbox/link/peer_user.h"

#include "base/text.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} socket_address;

static void read_end(const socket_address *end, uint32_t *host, uint16_t *port) {
    if (end->any.sa_family == AF_INET)
        memcpy(host, &end->four.sin_addr, sizeof end->four.sin_addr);
    else
        memcpy(host, &end->six.sin6_addr, sizeof end->six.sin6_addr);
    *port = end->any.sa_family == AF_INET ? end->four.sin_port : end->six.sin6_port;
}

/* A socket that no process has any more counts as root's, and a listener answers for one that has gone. */
static bool is_live(unsigned long state, unsigned long inode) {
    return state == TCP_ESTABLISHED && inode;
}

static bool ask_netlink(const struct inet_diag_req_v2 *wanted, uid_t *user) {
    const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0) return false;
    const struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST}, *wanted};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    const bool is_found =
        TEMP_FAILURE_RETRY(send(kernel, &request, sizeof request, 0)) == sizeof request &&
        TEMP_FAILURE_RETRY(recv(kernel, &answer, sizeof answer, MSG_DONTWAIT)) == sizeof answer &&
        answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    *user = answer.body.idiag_uid;
    return is_found && is_live(answer.body.idiag_state, answer.body.idiag_inode);
}

static void spell_end(int family, const uint32_t *host, uint16_t port, tr_text *out) {
    for (int i = 0; i < (family == AF_INET ? 1 : 4); i++) tr_text_printf(out, "%08X", host[i]);
    tr_text_printf(out, ":%04X ", ntohs(port));
}

/* After the two ends come the state, the queues, a timer, the retransmits, the user, a timeout and the inode.
 */
static bool read_row(char *rest, uid_t *user) {
    enum {
        STATE = 0,
        USER = 4,
        INODE = 6
    };
    unsigned long fields[INODE + 1];
    for (int i = 0; i <= INODE; i++) {
        fields[i] = strtoul(rest, &rest, i == STATE ? 16 : 10);
        rest += strcspn(rest, " ");
    }
    *user = (uid_t)fields[USER];
    return is_live(fields[STATE], fields[INODE]);
}

/* It lists every socket, so it is slower. But sandboxes and emulators have only this. */
static bool ask_proc(const struct inet_diag_req_v2 *wanted, uid_t *user) {
    FILE *table = fopen(wanted->sdiag_family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6", "re");
    if (!table) return false;
    tr_text ends = {0};
    spell_end(wanted->sdiag_family, wanted->id.idiag_src, wanted->id.idiag_sport, &ends);
    spell_end(wanted->sdiag_family, wanted->id.idiag_dst, wanted->id.idiag_dport, &ends);
    bool is_found = false;
    for (char row[256]; !is_found && fgets(row, sizeof row, table);) {
        char *found = strstr(row, ends.data);
        is_found = found && read_row(found + ends.size, user);
    }
    tr_text_free(&ends);
    fclose(table);
    return is_found;
}

bool tr_find_peer_user(int descriptor, uid_t *user) {
    socket_address ours = {0}, theirs = {0};
    if (getsockname(descriptor, &ours.any, &(socklen_t){sizeof ours}) != 0 ||
        getpeername(descriptor, &theirs.any, &(socklen_t){sizeof theirs}) != 0 ||
        (ours.any.sa_family != AF_INET && ours.any.sa_family != AF_INET6))
        return false;
    struct inet_diag_req_v2 wanted = {.sdiag_family = (uint8_t)ours.any.sa_family,
                                      .sdiag_protocol = IPPROTO_TCP,
                                      .idiag_states = 1 << TCP_ESTABLISHED,
                                      .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    read_end(&theirs, wanted.id.idiag_src, &wanted.id.idiag_sport);
    read_end(&ours, wanted.id.idiag_dst, &wanted.id.idiag_dport);
    return ask_netlink(&wanted, user) || ask_proc(&wanted, user);
}
