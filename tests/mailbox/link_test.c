/* Links on loopback, against each other and against bare ZeroMQ sockets. */
#include "base/limits.h"
#include "mailbox/link/address.h"
#include "mailbox/link/stream.h"
#include "mailbox/link/window.h"
#include "tests/mailbox/link_rig.h"

#include <unistd.h>

static void a_stream_may_be_cut_anywhere(void **state) {
    (void)state;
    tr_packet *packet = make_packet(0, 7, mixed), *read = NULL;
    tr_stream_writer writer = {0};
    tr_text bytes = {0};
    for (bool finished = false; !finished;) {
        tr_stretch stretch;
        finished =
            tr_stream_write(&writer, packet, &(tr_stream_cuts){bytes.size + 1000, 1000}, &bytes, &stretch);
        if (stretch.blob)
            tr_text_add(&bytes, (const char *)stretch.blob->data + stretch.offset, stretch.size);
    }
    assert_int_equal(bytes.size, tr_stream_size(packet));
    tr_stream_reader reader = {0};
    for (size_t at = 0; at < bytes.size; at += 3) {
        assert_null(read);
        assert_ok(tr_stream_read(
            &reader, (tr_bytes){bytes.data + at, bytes.size - at < 3 ? bytes.size - at : 3}, &read));
    }
    expect_packet(read, 7, mixed);
    tr_text_free(&bytes);
    tr_msg_free(packet);
}

static void a_blob_is_cut_only_if_it_is_larger_than_may_go_whole(void **state) {
    (void)state;
    tr_packet *packet = make_packet(0, 7, (const int64_t[]){700000, 700001, -1});
    tr_stream_writer writer = {0};
    tr_text copied = {0};
    const size_t stretches[] = {700000, 500000, 200001};
    for (size_t i = 0; i < TR_COUNT(stretches); i++) {
        tr_stretch stretch;
        const bool finished =
            tr_stream_write(&writer, packet, &(tr_stream_cuts){500000, 500000, 700000}, &copied, &stretch);
        assert_int_equal(stretch.size, stretches[i]);
        assert_int_equal(finished, i + 1 == TR_COUNT(stretches));
    }
    tr_text_free(&copied);
    tr_msg_free(packet);
}

/* The blob outlives its link. */
static void a_blob_in_one_piece_is_not_copied(void **state) {
    (void)state;
    const int64_t sizes[] = {5, TR_LEAST_WINDOW_BYTES / 2, TR_LEAST_WINDOW_BYTES / 2 - 1, 7, -1};
    rig self = open_rig(NO_KEY, NO_KEY);
    const uint64_t dialled = tr_link_dial(self.ctx, self.dialler, self.address, true);
    tr_send(self.ctx, self.dialler, make_packet(dialled, 1, sizes));
    tr_packet *got = tr_await(self.ctx);
    close_rig(&self);
    assert_non_null(got->blobs.items[1]->foreign);
    assert_non_null(got->blobs.items[2]->foreign);
    expect_packet(got, 1, sizes);
}

/* Whether they go whole hangs on the speed that the link finds, and either way they must arrive. */
static void blobs_about_the_largest_frame_arrive(void **state) {
    (void)state;
    const int64_t sizes[] = {TR_WINDOW_BYTES * 2, TR_MAX_LINK_FRAME_BYTES, TR_MAX_LINK_FRAME_BYTES + 1, -1};
    rig self = open_rig(NO_KEY, NO_KEY);
    const uint64_t dialled = tr_link_dial(self.ctx, self.dialler, self.address, true);
    tr_send(self.ctx, self.dialler, make_packet(dialled, 1, sizes));
    expect_packet(tr_await(self.ctx), 1, sizes);
    close_rig(&self);
}

static void talk(tr_bytes key) {
    rig self = open_rig(key, key);
    const uint64_t dialled = tr_link_dial(self.ctx, self.dialler, self.address, true);
    tr_send(self.ctx, self.dialler, make_packet(dialled, 1, mixed));
    const uint64_t accepted = expect_packet(tr_await(self.ctx), 1, mixed);
    tr_send(self.ctx, self.listener, make_packet(accepted, 2, mixed));
    tr_link_hang_up(self.ctx, self.listener, accepted);
    int packets = 0;
    for (int losses = 0; losses < 2;) {
        tr_msg *message = tr_await(self.ctx);
        losses += message->type == &tr_lost_type;
        if (message->type == &tr_lost_type)
            tr_msg_free(message);
        else
            packets += expect_packet((tr_packet *)message, 2, mixed) == dialled;
    }
    assert_int_equal(packets, 1);
    close_rig(&self);
}

static void packets_go_both_ways_with_or_without_a_key(void **state) {
    (void)state;
    talk(NO_KEY);
    talk(KEY("a"));
}

/* The large packet is many windows long, and the link gets all five in one turn of the loop. */
static void send_five(void *state, void *message, tr_ctx *ctx) {
    const rig *self = state;
    const uint64_t dialled = ((const tr_packet *)message)->connection, steps[] = {1, 2, 0, 3};
    tr_send(ctx, self->dialler, message);
    for (size_t i = 0; i < TR_COUNT(steps); i++)
        tr_send(ctx, self->dialler, make_packet(dialled, steps[i], tiny));
    tr_stop(ctx, tr_self(ctx));
}

static void only_other_steps_overtake_a_large_packet(void **state) {
    (void)state;
    static const tr_handler handlers[] = {{.handle = send_five}};
    static const tr_behaviour sender = {"sender", handlers};
    rig self = open_rig(NO_KEY, NO_KEY);
    const uint64_t dialled = open_connection(&self);
    tr_send(self.ctx, tr_spawn(self.ctx, &sender, &self, tr_link_pool(self.ctx), ""),
            make_packet(dialled, 1, huge));
    expect_packet(tr_await(self.ctx), 2, tiny);
    expect_packet(tr_await(self.ctx), 1, huge);
    expect_packet(tr_await(self.ctx), 1, tiny);
    expect_packet(tr_await(self.ctx), 0, tiny);
    expect_packet(tr_await(self.ctx), 3, tiny);
    close_rig(&self);
}

/* When the link hears of the step's end, it has begun the first and not the others. */
static void send_and_drop(void *state, void *message, tr_ctx *ctx) {
    const rig *self = state;
    const uint64_t dialled = ((const tr_packet *)message)->connection;
    tr_packet *packets[] = {message, make_packet(dialled, 1, tiny), make_packet(dialled, 2, mixed),
                            make_packet(dialled, 1, mixed)};
    for (size_t i = 0; i < TR_COUNT(packets); i++) {
        packets[i]->ends_with_step = i != 1;
        tr_send(ctx, self->dialler, packets[i]);
    }
    tr_link_drop_step(ctx, self->dialler, dialled, 1);
    tr_send(ctx, self->dialler, make_packet(dialled, 0, tiny));
    tr_stop(ctx, tr_self(ctx));
}

static void the_packets_of_an_ended_step_leave_the_queue(void **state) {
    (void)state;
    static const tr_handler handlers[] = {{.handle = send_and_drop}};
    static const tr_behaviour sender = {"sender", handlers};
    rig self = open_rig(NO_KEY, NO_KEY);
    const uint64_t dialled = open_connection(&self);
    tr_send(self.ctx, tr_spawn(self.ctx, &sender, &self, tr_link_pool(self.ctx), ""),
            make_packet(dialled, 1, huge));
    expect_packet(tr_await(self.ctx), 1, tiny);
    expect_packet(tr_await(self.ctx), 2, mixed);
    expect_packet(tr_await(self.ctx), 0, tiny);
    close_rig(&self);
}

/* Had the packet come through, it would be the first message. */
static void expect_refusal(tr_bytes listener_key, tr_bytes dialler_key) {
    rig self = open_rig(listener_key, dialler_key);
    const uint64_t dialled = tr_link_dial(self.ctx, self.dialler, self.address, true);
    tr_send(self.ctx, self.dialler, make_packet(dialled, 1, tiny));
    tr_lost *notice = tr_await(self.ctx);
    assert_ptr_equal(notice->header.type, &tr_lost_type);
    assert_int_equal(notice->connection, dialled);
    assert_non_null(strstr(notice->status->message, "key"));
    tr_msg_free(notice);
    close_rig(&self);
}

static void a_wrong_or_missing_key_is_refused(void **state) {
    (void)state;
    expect_refusal(KEY("a"), KEY("b"));
    expect_refusal(KEY("a"), NO_KEY);
    expect_refusal(NO_KEY, KEY("a"));
}

static void the_listeners_public_key_is_not_enough(void **state) {
    (void)state;
    rig self = open_rig(KEY("a"), NO_KEY);
    tr_access right, forged;
    assert_ok(tr_access_from(KEY("a"), false, &right));
    assert_ok(tr_access_from(KEY("b"), false, &forged));
    forged.listener = right.listener;
    tr_addr link;
    assert_ok(tr_link_spawn(self.ctx, &forged, NULL, &link, NULL));
    tr_send(self.ctx, link, make_packet(tr_link_dial(self.ctx, link, self.address, true), 1, tiny));
    expect_loss(self.ctx, TR_UNAUTHENTICATED, "refuses the key");
    close_link(self.ctx, link);
    close_rig(&self);
}

static void a_listener_that_dies_while_it_is_greeted_has_not_refused_the_key(void **state) {
    (void)state;
    rig self = open_rig(KEY("a"), KEY("a"));
    struct sockaddr_in bound = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&bound, sizeof bound), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}), 0);
    assert_int_equal(listen(listener, 1), 0);
    snprintf(self.address, sizeof self.address, "127.0.0.1:%d", ntohs(bound.sin_port));
    tr_link_dial(self.ctx, self.dialler, self.address, true);
    const int accepted = accept(listener, NULL, NULL);
    assert_int_equal(read(accepted, &(char){0}, 1), 1);
    close(listener);
    close(accepted);
    expect_loss(self.ctx, TR_UNAVAILABLE, "is not listening");
    close_rig(&self);
}

#define FRAME(literal)                                                                                       \
    { literal, sizeof(literal) - 1 }
#define NUMBER(byte) byte "\0\0\0\0\0\0\0"

/* A hello has 11 bytes up to the end of its version, and then the terms, which begin with the challenge. */
static void *greet(const rig *self, char version) {
    void *socket = zmq_socket(self->zmq, ZMQ_DEALER);
    char hello[11 + 32] = "Htroupe", answer[sizeof hello], acceptance[1 + 32] = "A", address[80];
    hello[strlen(hello)] = version;
    zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int));
    snprintf(address, sizeof address, "tcp://%s", self->address);
    assert_int_equal(zmq_connect(socket, address), 0);
    zmq_send(socket, "noise before the hello", 22, 0);
    zmq_send(socket, hello, sizeof hello, 0);
    assert_int_equal(zmq_recv(socket, answer, sizeof answer, 0), sizeof answer);
    assert_int_equal(answer[strlen("Htroupe")], TR_PROTOCOL_VERSION);
    memcpy(acceptance + 1, answer + 11, sizeof(uint64_t));
    assert_int_equal(zmq_recv(socket, answer, sizeof answer, 0), 0);
    zmq_send(socket, acceptance, sizeof acceptance, 0);
    return socket;
}

static void a_peer_of_another_version_is_told_ours(void **state) {
    (void)state;
    rig self = open_rig(NO_KEY, NO_KEY);
    void *socket = greet(&self, TR_PROTOCOL_VERSION + 1);
    expect_loss(self.ctx, TR_FAILED_PRECONDITION, "of the protocol");
    zmq_close(socket);
    close_rig(&self);
}

static void a_malformed_frame_costs_its_connection(void **state) {
    (void)state;
    static const struct {
        tr_bytes frame;
        const char *words;
    } cases[] = {
        {FRAME(""), "malformed"},
        {FRAME("?"), "unknown kind"},
        {FRAME("T\1"), "malformed report"},
        {FRAME("T" NUMBER("\1")), "not sent"},
        {FRAME("S"), "malformed piece"},
        {FRAME("S" NUMBER("\1") NUMBER("\1") NUMBER("\0") NUMBER("\1")), "not agreed on"},
        {FRAME("W" NUMBER("\1") NUMBER("\0") NUMBER("\1") NUMBER("\5") "abc"), "cut short"},
        {FRAME("W" NUMBER("\1") NUMBER("\0") NUMBER("\0") "more"), "past the end"},
        {FRAME("P" NUMBER("\1") NUMBER("\0") "\xff\xff\xff\xff\xff\xff\xff\xff"), "blobs"},
        {FRAME("P" NUMBER("\1") NUMBER("\0") NUMBER("\1") "\xff\xff\xff\xff\xff\xff\xff\xff"), "a blob of"},
    };
    rig self = open_rig(NO_KEY, NO_KEY);
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        void *socket = greet(&self, TR_PROTOCOL_VERSION);
        zmq_send(socket, cases[i].frame.data, cases[i].frame.size, 0);
        expect_loss(self.ctx, TR_INVALID_ARGUMENT, cases[i].words);
        zmq_close(socket);
    }
    close_rig(&self);
}

static void messages_that_come_as_a_batch_are_taken_one_by_one(void **state) {
    (void)state;
    static const tr_bytes batch[] = {
        FRAME("W" NUMBER("\1") NUMBER("\0") NUMBER("\1") NUMBER("\2") "\0\1"),
        FRAME(""),
        FRAME("B"),
        FRAME(""),
        FRAME("P" NUMBER("\2") NUMBER("\0") NUMBER("\1") NUMBER("\3")),
        FRAME("\0\1\2"),
        FRAME(""),
        FRAME("G"),
    };
    rig self = open_rig(NO_KEY, NO_KEY);
    void *socket = greet(&self, TR_PROTOCOL_VERSION);
    for (size_t i = 0; i < TR_COUNT(batch); i++)
        zmq_send(socket, batch[i].data, batch[i].size, i + 1 < TR_COUNT(batch) ? ZMQ_SNDMORE : 0);
    expect_packet(tr_await(self.ctx), 1, (const int64_t[]){2, -1});
    expect_packet(tr_await(self.ctx), 2, (const int64_t[]){3, -1});
    expect_loss(self.ctx, TR_UNAVAILABLE, "hung up");
    zmq_close(socket);
    close_rig(&self);
}

/* The listener has one socket for all its peers, and so must end a batch to turn to another. */
static void packets_for_two_peers_in_turn_reach_the_right_ones(void **state) {
    (void)state;
    enum {
        PACKETS = 200
    };
    rig self = open_rig(NO_KEY, NO_KEY);
    uint64_t dialled[2], accepted[2], next[2] = {0, 1};
    for (int i = 0; i < 2; i++) {
        dialled[i] = tr_link_dial(self.ctx, self.dialler, self.address, true);
        tr_send(self.ctx, self.dialler, make_packet(dialled[i], 1, tiny));
        accepted[i] = expect_packet(tr_await(self.ctx), 1, tiny);
    }
    for (uint64_t step = 0; step < PACKETS; step++)
        tr_send(self.ctx, self.listener, make_packet(accepted[step % 2], step, tiny));
    for (int i = 0; i < PACKETS; i++) {
        tr_packet *packet = tr_await(self.ctx);
        const int peer = packet->connection == dialled[1];
        assert_int_equal(expect_packet(packet, next[peer], tiny), dialled[peer]);
        next[peer] += 2;
    }
    close_rig(&self);
}

static void a_text_key_outlives_an_editor_and_a_binary_one_is_taken_whole(void **state) {
    (void)state;
    tr_access plain, saved;
    assert_ok(tr_access_from(tr_bytes_of("0123456789abcdef0123456789abcdef"), false, &plain));
    assert_ok(tr_access_from(tr_bytes_of("\xEF\xBB\xBF"
                                         "0123456789abcdef0123456789abcdef\r\n"),
                             false, &saved));
    assert_memory_equal(&plain.listener, &saved.listener, sizeof plain.listener);
    assert_ok(tr_access_from(tr_bytes_of("\x80 thirty-two bytes, ending in \r\n"), false, &plain));
    assert_ok(tr_access_from(tr_bytes_of("\x80 thirty-two bytes, ending in \n\n"), false, &saved));
    assert_memory_not_equal(&plain.listener, &saved.listener, sizeof plain.listener);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_text_key_outlives_an_editor_and_a_binary_one_is_taken_whole),
        cmocka_unit_test(a_stream_may_be_cut_anywhere),
        cmocka_unit_test(a_blob_is_cut_only_if_it_is_larger_than_may_go_whole),
        cmocka_unit_test(a_blob_in_one_piece_is_not_copied),
        cmocka_unit_test(blobs_about_the_largest_frame_arrive),
        cmocka_unit_test(packets_go_both_ways_with_or_without_a_key),
        cmocka_unit_test(only_other_steps_overtake_a_large_packet),
        cmocka_unit_test(a_wrong_or_missing_key_is_refused),
        cmocka_unit_test(a_listener_that_dies_while_it_is_greeted_has_not_refused_the_key),
        cmocka_unit_test(the_listeners_public_key_is_not_enough),
        cmocka_unit_test(the_packets_of_an_ended_step_leave_the_queue),
        cmocka_unit_test(a_peer_of_another_version_is_told_ours),
        cmocka_unit_test(a_malformed_frame_costs_its_connection),
        cmocka_unit_test(messages_that_come_as_a_batch_are_taken_one_by_one),
        cmocka_unit_test(packets_for_two_peers_in_turn_reach_the_right_ones),
    };
    setenv("TROUPE_TRANSPORT", "tcp", 1);
    const int failures = cmocka_run_group_tests_name("by tcp", tests, NULL, NULL);
    unsetenv("TROUPE_TRANSPORT");
    return failures + cmocka_run_group_tests_name("by shared memory", tests, NULL, NULL);
}
