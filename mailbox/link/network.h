/* A network in memory, on a seeded scheduler's clock. Its links speak the same frames as over tcp, with the
 * same heartbeats, but open no socket, look up no name and ignore keys. All is for one thread.
 *
 *     tr_scheduler *scheduler = tr_scheduler_new_seeded(seed);
 *     tr_network_lay(scheduler);
 *     tr_scheduler_share(scheduler);    // servers and sessions of the C API now live in it
 *     ... troupe_server_new(NULL, 0, "anywhere:1", NULL, status), and sessions that name "anywhere:1" ...
 *     tr_scheduler_release(scheduler);  // once they have been deleted
 *
 * A dialler must spell an address as its listener does. Port 0 picks a free one. */
#pragma once

#include "mailbox/scheduler.h"

typedef struct tr_network tr_network;

/* Before the scheduler has any link. The scheduler owns the network, which begins faultless. */
tr_network *tr_network_lay(tr_scheduler *seeded);
/* NULL if its links use tcp. */
tr_network *tr_network_of(const tr_scheduler *scheduler);

/* What may befall each message, by the seed. As over tcp, none overtakes another on its connection. */
typedef struct {
    int64_t most_delay_ns;
    int stall_one_in; /* 0 for never. It and those behind it are held up for as long as `most_stall_ns` */
    int64_t most_stall_ns;
    int cut_one_in; /* 0 for never. It is lost, and its connection breaks */
} tr_faults;

void tr_network_set_faults(tr_network *network, tr_faults faults);
/* To its peers, the process that listens there is killed: its connections break without a goodbye, and its
 * address is free. It lives on alone until it is stopped. */
void tr_network_unplug(tr_ctx *ctx, const char *address);
/* How many stalls, cuts and unpluggings there have been. */
int tr_network_mishaps(const tr_network *network);
