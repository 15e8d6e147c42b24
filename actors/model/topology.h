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

/* Any member may be NULL. */
typedef struct {
    const char *const *rules; /* they end with NULL */
    const char *signature;    /* that the split balances; by default serving_default */
    const char *method;       /* "stages", the default, or "layers" */
} tr_split_options;

/* The caller releases *out. `files` may be NULL. */
tr_status *tr_split_wish_of(tr_split_options how, const tr_model_files *files, tr_split_wish **out);
