/* Sessions whose graph is split over workers without having been written for them. */
#pragma once

#include "api/tf/session.h"
#include "proto/schema/config.pb-c.h"
#include "troupe.h"

/* As tr_api_session_new, but split over the workers that `how` or TROUPE_PROCESSES asks for, if any. `how`
 * and `files` may be NULL. */
tr_status *tr_api_spread_session_new(TF_Graph *graph, const TF_SessionOptions *options,
                                     const troupe_options *how, const tr_model_files *files,
                                     TF_Session **out);

/* Reads troupe_options' `cluster`. The message lives in the arena. */
tr_status *tr_api_parse_cluster(const char *text, tr_arena *arena, Tensorflow__ClusterDef **out);
/* The caller releases it. Both arguments may be NULL. */
tr_split_wish *tr_api_split_wish(const troupe_options *how, const tr_model_files *files);
