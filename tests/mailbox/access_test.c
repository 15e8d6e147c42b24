/* Whom a link talks to, and where it finds them. This program stands in for the name server, and for the
 * system's word on which user it is. */
#include "mailbox/link/address.h"
#include "mailbox/link/peer_user.h"
#include "tests/mailbox/link_rig.h"

#include <dlfcn.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int late_lookups;
static sem_t silence;
static atomic_int own_users_left = -1; /* calls of geteuid before it gives another user; negative for never */

uid_t geteuid(void) {
    const bool is_other = own_users_left == 0;
    if (own_users_left >= 0) own_users_left--;
    return (uid_t)syscall(SYS_geteuid) + is_other;
}

static atomic_bool lacks_netlink;

int socket(int domain, int type, int protocol) {
    return (int)syscall(SYS_socket, lacks_netlink && domain == AF_NETLINK ? AF_MAX : domain, type, protocol);
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req, struct addrinfo **pai) {
    const __typeof__(&getaddrinfo) next = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = *req;
    numeric.ai_flags |= AI_NUMERICHOST;
    if (req->ai_flags & AI_NUMERICHOST) return next(name, service, req, pai);
    if (tr_streq(name, "silent")) TEMP_FAILURE_RETRY(sem_wait(&silence));
    if (tr_streq(name, "localhost") || (tr_streq(name, "late") && ++late_lookups > 2)) name = "127.0.0.1";
    if (tr_streq(name, "myself")) name = "127.0.1.1";
    if (tr_streq(name, "service")) name = "192.0.2.1"; /* reserved for documentation; never dialled */
    if (!tr_streq(name, "two")) return next(name, service, &numeric, pai);
    return next("127.0.0.2", service, &numeric, pai) ||
           next("127.0.0.1", service, &numeric, &(*pai)->ai_next);
}

static uint64_t send_to_host(rig *self, const char *host, bool patient) {
    char address[64];
    snprintf(address, sizeof address, "%s%s", host, strchr(self->address, ':'));
    const uint64_t dialled = tr_link_dial(self->ctx, self->dialler, address, patient);
    tr_send(self->ctx, self->dialler, make_packet(dialled, 1, tiny));
    return dialled;
}

static void each_address_is_tried_and_a_late_name_is_waited_for(void **state) {
    (void)state;
    rig self = open_rig(NO_KEY, NO_KEY);
    send_to_host(&self, "two", false);
    expect_packet(tr_await(self.ctx), 1, tiny);
    send_to_host(&self, "late", false);
    expect_loss(self.ctx, TR_UNAVAILABLE, "unknown host");
    send_to_host(&self, "late", true);
    expect_packet(tr_await(self.ctx), 1, tiny);
    close_rig(&self);
}

static void localhost_has_both_kinds_of_address(void **state) {
    (void)state;
    tr_name_lookup *lookup = tr_look_up_name("localhost:7", &(tr_access){0});
    while (!lookup->is_done) sched_yield();
    assert_int_equal(lookup->count, 2);
    assert_string_equal(lookup->found[0].text, "tcp://127.0.0.1:7");
    assert_string_equal(lookup->found[1].text, "tcp://[::1]:7");
    tr_object_release(lookup);
}

static void a_silent_name_server_holds_up_nothing(void **state) {
    (void)state;
    rig self = open_rig(NO_KEY, NO_KEY);
    send_to_host(&self, "silent", true);
    open_connection(&self);
    close_rig(&self);
    sem_post(&silence);
}

static void expect_listening(const char *address, const tr_access *access, const char *want) {
    tr_tcp_address chosen;
    assert_ok(tr_listening_address(address, access, &chosen));
    assert_string_equal(chosen.text, want);
}

/* Nothing listens here. */
static void a_keyed_listener_goes_where_it_can_be_reached(void **state) {
    (void)state;
    tr_access keyed;
    assert_ok(tr_access_from(KEY("a"), false, &keyed));
    const char *const unreachable[] = {"myself:7", "service:7", "192.0.2.1:7", "unborn:7"};
    for (size_t i = 0; i < TR_COUNT(unreachable); i++) expect_listening(unreachable[i], &keyed, "tcp://*:7");
    expect_listening("127.0.1.1:7", &keyed, "tcp://127.0.1.1:7");
    expect_listening("localhost:7", &keyed, "tcp://127.0.0.1:7");
    expect_listening("0.0.0.0:7", &keyed, "tcp://0.0.0.0:7");
    expect_listening("myself:7", &(tr_access){0}, "tcp://127.0.1.1:7");
}

static void addresses_beyond_loopback_need_a_key_or_a_waiver(void **state) {
    (void)state;
    tr_tcp_address address;
    tr_access access = {0};
    assert_fails(tr_listening_address("0.0.0.0:1", &access, &address), TR_INVALID_ARGUMENT, "TROUPE_KEY");
    tr_name_lookup *lookup = tr_look_up_name("192.0.2.1:1", &access);
    assert_fails(tr_status_copy(lookup->failure), TR_INVALID_ARGUMENT, "TROUPE_KEY");
    tr_object_release(lookup);
    expect_listening("[::1]:65535", &access, "tcp://[::1]:65535");
    const char *const malformed[] = {"", "127.0.0.1", ":1", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:1x"};
    for (size_t i = 0; i < TR_COUNT(malformed); i++)
        assert_fails(tr_listening_address(malformed[i], &access, &address), TR_INVALID_ARGUMENT, "HOST:PORT");
    expect_listening("0.0.0.0:1", &(tr_access){.insecure = true}, "tcp://0.0.0.0:1");
    assert_fails(tr_access_from(tr_bytes_of("short"), false, &access), TR_INVALID_ARGUMENT,
                 "at least 32 bytes");
}

static void the_kernel_names_the_user_of_a_live_peer_only(void **state) {
    (void)state;
    struct sockaddr_in bound = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int listener = socket(AF_INET, SOCK_STREAM, 0), dialler = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&bound, sizeof bound), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(connect(dialler, (struct sockaddr *)&bound, sizeof bound), 0);
    const int accepted = accept(listener, NULL, NULL);
    uid_t user = 12345;
    for (int by_proc = 0; by_proc < 2; by_proc++, user++) {
        lacks_netlink = by_proc;
        assert_true(tr_find_peer_user(accepted, &user));
        assert_int_equal(user, geteuid());
    }
    close(dialler);
    lacks_netlink = false;
    assert_false(tr_find_peer_user(accepted, &user));
    close(accepted);
    close(listener);
}

/* The listener asks first which user it is, and the dialler second. Had the packet come through, it would be
 * the first message. */
static void without_a_key_neither_end_talks_to_another_user(void **state) {
    (void)state;
    setenv("TROUPE_TRANSPORT", "tcp", 1);
    for (int fooled = 0; fooled < 2; fooled++) {
        rig self = open_rig(NO_KEY, NO_KEY);
        own_users_left = fooled;
        const uint64_t dialled = send_to_host(&self, "127.0.0.1", true);
        tr_lost *notice = tr_await(self.ctx);
        for (; notice->header.type == &tr_lost_type && notice->connection != dialled;
             notice = tr_await(self.ctx))
            tr_msg_free(notice);
        assert_ptr_equal(notice->header.type, &tr_lost_type);
        assert_fails(tr_status_copy(notice->status), TR_UNAUTHENTICATED,
                     fooled ? "belongs to another user" : "admits only its own user");
        tr_msg_free(notice);
        close_rig(&self);
    }
    rig self = open_rig(KEY("a"), KEY("a"));
    own_users_left = 0;
    open_connection(&self);
    own_users_left = -1;
    close_rig(&self);
    unsetenv("TROUPE_TRANSPORT");
}

int main(void) {
    sem_init(&silence, 0, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_silent_name_server_holds_up_nothing),
        cmocka_unit_test(each_address_is_tried_and_a_late_name_is_waited_for),
        cmocka_unit_test(localhost_has_both_kinds_of_address),
        cmocka_unit_test(a_keyed_listener_goes_where_it_can_be_reached),
        cmocka_unit_test(addresses_beyond_loopback_need_a_key_or_a_waiver),
        cmocka_unit_test(the_kernel_names_the_user_of_a_live_peer_only),
        cmocka_unit_test(without_a_key_neither_end_talks_to_another_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
