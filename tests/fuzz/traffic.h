/* What real sessions send to real workers, as seeds. Only the making of seeds uses loopback. */
#pragma once

#include "tests/fuzz/target.h"

/* The fields in which a connection's messages are written down. */
enum {
    FIRST_FRAME = 1,
    SECOND_FRAME = 2, /* comes before the first of its message */
};

/* Runs the sample graphs on a cluster, and adds what each dialler sent. */
void record_traffic(seed_list *connections);
