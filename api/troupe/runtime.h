/* A troupe_runtime: a session with no nodes, whose devices and function runtimes a program uses directly. */
#pragma once

#include "api/tf/session.h"

struct troupe_runtime {
    TF_Session *session;
    TF_SessionOptions *options; /* for clones */
    const tr_graph *library;
    int pool_threads;
    tr_pool *pool; /* NULL for the shared one */
    tr_addr handles, exchange;
};
