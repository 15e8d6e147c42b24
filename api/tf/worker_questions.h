/* What a program asks of workers outside any session. Each question opens a connection, and blocks. */
#pragma once

#include "actors/remote/cluster.h"
#include "actors/remote/rpc.h"

/* A `timeout_ms` of 0 waits as long as a peer may be silent. The caller frees the answer, even after a
 * failure. */
tr_status *tr_api_describe_worker(const char *address, const tr_access *access, int64_t timeout_ms,
                                  tr_rpc *answer);
/* TF_Reset, for a cluster. */
tr_status *tr_api_reset_cluster(const tr_cluster *cluster, const char **containers, int count);
/* Asks every task. `out` has room for each of their devices. */
tr_status *tr_api_ask_incarnations(const tr_cluster *cluster, uint64_t *out);
/* A copy of a worker's flight recorder: the bytes of a trace file. `target` may have a scheme. */
tr_status *tr_api_fetch_records(const char *target, const tr_access *access, tr_tensor **out);
