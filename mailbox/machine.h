/* What the machine lets this process have. */
#pragma once

#include "base/status.h"

/* The cores' worth of time that its control groups allow, rounded up; INT_MAX if they set no quota. `root`
 * comes before /proc and /sys. */
int tr_cpu_quota(const char *root);

/* ZeroMQ and libev abort if they cannot start. This tries first what they need for that. */
tr_status *tr_check_room_for_sockets(void);
