/* Two links on loopback, and packets whose bytes can be checked. */
#pragma once

#include "mailbox/link/link.h"
#include "mailbox/scheduler.h"
#include "tests/support/check.h"

#include <stdio.h>
#include <zmq.h>

#define KEY(letter) (tr_bytes_of(letter "123456789012345678901234567890123"))
#define NO_KEY ((tr_bytes){0})

/* The test's thread owns both links, and so gets what either brings. */
typedef struct {
    tr_scheduler *scheduler;
    tr_ctx *ctx;
    tr_addr listener, dialler;
    char address[64]; /* the listener's */
    void *zmq;
} rig;

static inline rig open_rig(tr_bytes listener_key, tr_bytes dialler_key) {
    rig self = {tr_scheduler_new(), .zmq = zmq_ctx_new()};
    self.ctx = tr_enter(self.scheduler);
    tr_access access;
    int port = 0;
    assert_ok(tr_access_from(listener_key, false, &access));
    assert_ok(tr_link_spawn(self.ctx, &access, "localhost:0", &self.listener, &port));
    snprintf(self.address, sizeof self.address, "127.0.0.1:%d", port);
    tr_link_listen(self.ctx, self.listener);
    assert_ok(tr_access_from(dialler_key, false, &access));
    assert_ok(tr_link_spawn(self.ctx, &access, NULL, &self.dialler, NULL));
    return self;
}

static inline void close_link(tr_ctx *ctx, tr_addr link) {
    tr_link_close(ctx, link);
    for (bool closed = false; !closed;) {
        tr_msg *message = tr_await(ctx);
        closed = message->type == &tr_link_closed_type;
        tr_msg_free(message);
    }
}

static inline void close_rig(rig *self) {
    close_link(self->ctx, self->dialler);
    close_link(self->ctx, self->listener);
    tr_leave(self->ctx);
    tr_scheduler_release(self->scheduler);
    zmq_ctx_term(self->zmq);
}

/* Its blobs have these sizes, up to a negative one, and bytes that follow from their places. */
static inline tr_packet *make_packet(uint64_t connection, uint64_t step, const int64_t *sizes) {
    tr_packet *packet = tr_msg_new(&tr_packet_type, step, 0);
    packet->connection = connection;
    for (int i = 0; sizes[i] >= 0; i++) {
        tr_tensor *blob = NULL;
        assert_ok(tr_tensor_new(TR_UINT8, &TR_SHAPE(sizes[i]), &blob));
        for (int64_t at = 0; at < sizes[i]; at++) ((uint8_t *)blob->data)[at] = (uint8_t)(at % 251 + i);
        tr_vec_push(&packet->blobs, blob);
    }
    return packet;
}

/* Frees the packet, and returns its connection. */
static inline uint64_t expect_packet(tr_packet *got, uint64_t step, const int64_t *sizes) {
    tr_packet *want = make_packet(0, step, sizes);
    assert_ptr_equal(got->header.type, &tr_packet_type);
    assert_int_equal(got->header.step, step);
    assert_int_equal(got->blobs.count, want->blobs.count);
    for (int i = 0; i < got->blobs.count; i++) {
        assert_int_equal(got->blobs.items[i]->count, sizes[i]);
        assert_true(memcmp(got->blobs.items[i]->data, want->blobs.items[i]->data, (size_t)sizes[i]) == 0);
    }
    const uint64_t connection = got->connection;
    tr_msg_free(got);
    tr_msg_free(want);
    return connection;
}

static inline void expect_loss(tr_ctx *ctx, tr_code code, const char *words) {
    tr_lost *notice = tr_await(ctx);
    assert_ptr_equal(notice->header.type, &tr_lost_type);
    assert_fails(tr_status_copy(notice->status), code, words);
    tr_msg_free(notice);
}

static const int64_t tiny[] = {3, 0, -1}, mixed[] = {10, 0, 700001, 32768, 32769, 5, -1},
                     huge[] = {40 << 20, -1};

/* Returns once a packet has gone over it. */
static inline uint64_t open_connection(const rig *self) {
    const uint64_t dialled = tr_link_dial(self->ctx, self->dialler, self->address, true);
    tr_send(self->ctx, self->dialler, make_packet(dialled, 9, tiny));
    expect_packet(tr_await(self->ctx), 9, tiny);
    return dialled;
}
