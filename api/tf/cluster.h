/* What servers and remote sessions share. */
#pragma once

#include "actors/remote/cluster.h"
#include "base/tensor.h"
#include "base/vec.h"
#include "proto/schema/config.pb-c.h"
#include "troupe_cluster.h"

typedef TR_VEC(Troupe__Task *) tr_task_list;

/* Appends a ClusterDef's tasks, job by job and by index. The messages live in the arena. */
tr_status *tr_api_list_tasks(const Tensorflow__ClusterDef *def, int cpu_count, tr_arena *arena,
                             tr_task_list *out);
char *tr_api_task_name(const char *job, int index, tr_arena *arena);
/* `config` may be NULL. */
int tr_api_cpu_count(const Tensorflow__ConfigProto *config);
/* From the environment if `given` is NULL. */
tr_status *tr_api_access(const troupe_access *given, tr_access *out);
/* A target without its scheme, if that is one of ours. */
const char *tr_api_address_in(const char *target);
