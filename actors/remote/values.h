/* Tensors to and from a packet. Numbers are copied on neither side. */
#pragma once

#include "base/arena.h"
#include "mailbox/link/link.h"
#include "proto/schema/envelope.pb-c.h"

/* Appends their blobs to the packet. The messages live in the arena, and point into the tensors, any of which
 * may be NULL. */
tr_status *tr_values_encode(tr_tensor *const *tensors, size_t count, tr_arena *arena, tr_packet *packet,
                            Troupe__Value ***out);

typedef struct {
    tr_packet *packet;
    int next_blob;
} tr_unpacking;

/* Takes its blobs out of the packet. The caller releases *out, even after a failure. */
tr_status *tr_value_decode(const Troupe__Value *value, tr_unpacking *from, tr_tensor **out);
