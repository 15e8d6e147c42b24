/* A crew: worker processes on this host that serve one session. Each is the troupe command, started afresh,
 * as a fork of a program that has threads is not fit to run actors. */
#pragma once

#include "base/text.h"

enum {
    TR_CREW_KEY_BYTES = 32
};

typedef struct tr_crew tr_crew;

/* Returns once all are ready. Member N is worker:N. */
tr_status *tr_crew_start(int count, tr_crew **out);
/* Kills them, and waits until they are gone. Accepts NULL. */
void tr_crew_end(tr_crew *crew);

/* "HOST:PORT,HOST:PORT". It lasts as long as the crew, and so does the key. */
const char *tr_crew_addresses(const tr_crew *crew);
/* The secret without which they admit nobody. */
tr_bytes tr_crew_key(const tr_crew *crew);
/* How many have died. Any thread. Accepts NULL. */
int tr_crew_losses(const tr_crew *crew);
