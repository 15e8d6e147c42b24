#include "cli/serve/net/listener.h"

#include "base/headroom.h"
#include "cli/serve/log.h"
#include "cli/serve/server.h"
#include "mailbox/link/address.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    ACCEPTS_A_TURN = 64
};

static bool spell(const struct sockaddr_storage *address, socklen_t size, char host[INET6_ADDRSTRLEN],
                  char port[sizeof "65535"]) {
    return address->ss_family != AF_UNIX &&
           getnameinfo((const struct sockaddr *)address, size, host, INET6_ADDRSTRLEN, port, sizeof "65535",
                       NI_NUMERICHOST | NI_NUMERICSERV) == 0;
}

/* ---- Accepting ---- */

/* Clients wait in the kernel's queue meanwhile. */
static void pause_all(tr_server *server) {
    server->is_crowded = true;
    for (int i = 0; i < server->listener_count; i++) ev_io_stop(server->loop, &server->listeners[i].watcher);
}

void tr_listeners_resume(tr_server *server) {
    if (!server->is_crowded) return;
    server->is_crowded = false;
    for (int i = 0; i < server->listener_count; i++) ev_io_start(server->loop, &server->listeners[i].watcher);
}

static void accept_some(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)events;
    tr_server *server = ev_userdata(loop);
    const tr_listener *self = (tr_listener *)watcher;
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        if (server->connection_count >= server->most_connections || !tr_has_headroom()) {
            if (i == 0) pause_all(server); /* only then is a client known to wait */
            return;
        }
        struct sockaddr_storage address = {0};
        socklen_t size = sizeof address;
        const int socket =
            accept4(watcher->fd, (struct sockaddr *)&address, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (socket < 0) {
            if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) pause_all(server);
            return;
        }
        char host[INET6_ADDRSTRLEN], port[sizeof "65535"];
        tr_connection_open(server, self->protocol, socket,
                           spell(&address, size, host, port) ? host : "local");
    }
}

/* ---- Listening ---- */

static void set_option(int socket, int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
}

/* Accepted sockets inherit the options. */
static tr_status *add_listener(tr_server *server, const struct addrinfo *address, const char *spelling,
                               const tr_protocol *protocol) {
    const int listening = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listening < 0) return tr_errno_error(errno, "cannot listen at '%s'", spelling);
    set_option(listening, SOL_SOCKET, SO_REUSEADDR, true);
    set_option(listening, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(listening, IPPROTO_TCP, TCP_NODELAY, true);
    set_option(listening, IPPROTO_IPV6, IPV6_V6ONLY, false);
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    if (bind(listening, address->ai_addr, address->ai_addrlen) != 0 || listen(listening, SOMAXCONN) != 0 ||
        getsockname(listening, (struct sockaddr *)&bound, &size) != 0) {
        tr_status *err = tr_errno_error(errno, "cannot listen at '%s'", spelling);
        close(listening);
        return err;
    }
    tr_listener *self = &server->listeners[server->listener_count++];
    *self = (tr_listener){.protocol = protocol, .path = address->ai_family == AF_UNIX ? spelling : NULL};
    char host[INET6_ADDRSTRLEN], port[sizeof "65535"];
    if (spell(&bound, size, host, port))
        snprintf(self->address, sizeof self->address, bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
                 port);
    ev_io_init(&self->watcher, accept_some, listening, EV_READ);
    ev_io_start(server->loop, &self->watcher);
    return NULL;
}

static bool may_go_beyond_loopback(const tr_server *server) {
    return server->token.is_needed || server->settings.options->insecure;
}

tr_status *tr_listen(tr_server *server, const char *address, const tr_protocol *protocol) {
    char *host = NULL;
    long port = 0;
    struct addrinfo *found = NULL;
    TR_TRY(tr_split_address(address, &host, &port));
    const int failure =
        getaddrinfo(host, strrchr(address, ':') + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    free(host);
    if (failure) return tr_invalid("cannot listen at '%s': %s", address, gai_strerror(failure));
    tr_status *err =
        tr_is_loopback(found) || may_go_beyond_loopback(server)
            ? add_listener(server, found, address, protocol)
            : tr_invalid("'%s' is beyond loopback, so give --token FILE, or --insecure to let anyone in",
                         address);
    freeaddrinfo(found);
    return err;
}

static bool has_ipv6(void) {
    const int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return probe >= 0 && close(probe) == 0;
}

tr_status *tr_listen_on_port(tr_server *server, int port, const tr_protocol *protocol) {
    const bool is_open = may_go_beyond_loopback(server);
    char address[sizeof "127.0.0.1:-2147483648"];
    snprintf(address, sizeof address, "%s:%d",
             !is_open     ? "127.0.0.1"
             : has_ipv6() ? "[::]"
                          : "0.0.0.0",
             port);
    if (!is_open)
        tr_serve_log("port %d is only on loopback; for other hosts give --token FILE, or --insecure", port);
    return tr_listen(server, address, protocol);
}

/* A socket that a killed server left is replaced, and one that is in use is not. */
static void remove_dead_socket(const struct sockaddr_un *address) {
    struct stat file;
    if (lstat(address->sun_path, &file) != 0 || !S_ISSOCK(file.st_mode)) return;
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0) return;
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(probe);
}

tr_status *tr_listen_at_path(tr_server *server, const char *path, const tr_protocol *protocol) {
    struct sockaddr_un address = {AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return tr_invalid("'%s' is too long for a socket's path", path);
    memcpy(address.sun_path, path, strlen(path) + 1);
    remove_dead_socket(&address);
    const struct addrinfo where = {
        .ai_family = AF_UNIX, .ai_addr = (struct sockaddr *)&address, .ai_addrlen = sizeof address};
    return add_listener(server, &where, path, protocol);
}

void tr_listeners_close(tr_server *server) {
    for (; server->listener_count > 0; server->listener_count--) {
        tr_listener *self = &server->listeners[server->listener_count - 1];
        ev_io_stop(server->loop, &self->watcher);
        close(self->watcher.fd);
        if (self->path) unlink(self->path);
    }
}
