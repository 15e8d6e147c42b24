#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Asks the kernel who has the other end of a tcp connection within this host. False if that end is closed, or
 * elsewhere. */
bool tr_find_peer_user(int descriptor, uid_t *user);
