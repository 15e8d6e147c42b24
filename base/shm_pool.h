/* The regions that this process sends tensors in. One is used again once no process reads it, as fresh pages
 * cost several times what a copy does. Any thread. */
#pragma once

#include "base/shm.h"

/* The pool serves while it has a user: a connection whose peer can map its regions. */
void tr_shm_pool_join(void);
void tr_shm_pool_leave(void);
bool tr_shm_pool_serves(void);

/* A region of at least that size, with one reader. NULL if the pool does not serve, or has no room. */
tr_shm *tr_shm_pool_take(size_t size);
/* For a tensor that will go to another process: as tr_tensor_new, but in a region if that pays and can be. */
tr_status *tr_tensor_new_shared(tr_dtype dtype, const tr_shape *shape, tr_tensor **out);

/* Users call this now and then. It gives up the regions that have been idle for a while. */
void tr_shm_pool_trim(void);
