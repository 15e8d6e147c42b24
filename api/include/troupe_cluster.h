/* What TensorFlow's C ABI lacks for workers: where one listens, a key that is given in memory, and a stop
 * that lets steps finish.
 *
 * A worker runs any graph that it is sent. So beyond loopback, listening and connecting need a key, which is
 * a shared secret of 32 bytes or more, or a waiver. TF_NewServer and sessions take them from TROUPE_KEY=FILE
 * and TROUPE_INSECURE=1, unless these calls say otherwise. */
#ifndef TROUPE_CLUSTER_H
#define TROUPE_CLUSTER_H

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const void *key; /* NULL for none; it is not kept */
    size_t key_size;
    bool insecure;
} troupe_access;

/* For the sessions and resets that are made with these options. */
void troupe_set_access(TF_SessionOptions *options, const troupe_access *access, TF_Status *status);

/* As TF_NewServer. The ServerDef may be empty: the worker then learns its name and peers from each session.
 * `listen` is "HOST:PORT", where port 0 picks a free one that TF_ServerTarget tells. If it is NULL the worker
 * listens at its task's address, or without a cluster on 127.0.0.1. `access` may be NULL. */
TF_Server *troupe_server_new(const void *server_def, size_t size, const char *listen,
                             const troupe_access *access, TF_Status *status);

/* As TF_ServerStop, but live steps get up to `grace_ms` to finish. */
void troupe_server_drain(TF_Server *server, int64_t grace_ms, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
