/* Which workers a model has, and how it wishes to be spread over them. */
#pragma once

#include "actors/remote/cluster.h"
#include "graph/passes/split/split.h"
#include "proto/saved_model.h"
#include "proto/schema/config.pb-c.h"

/* Reads "[JOB=]HOST:PORT,HOST:PORT", with a space before each further job. The message lives in the arena. */
tr_status *tr_parse_cluster(const char *text, tr_arena *arena, Tensorflow__ClusterDef **out);
/* One replica's equal share of each job, as /job:JOB/replica:R/task:0 and so on. */
tr_status *tr_cluster_of_replica(const tr_cluster *whole, int replica, int replicas, tr_cluster **out);

/* `rules` end with NULL. The split balances that signature, by default serving_default. The caller releases
 * the result. Any argument may be NULL. */
tr_split_wish *tr_split_wish_of(const char *const *rules, const char *signature, const tr_model_files *files);
