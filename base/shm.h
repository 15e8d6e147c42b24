/* Regions of memory that the processes of one user share. A region has no name in any file system, so it is
 * freed with the last process that has it, however that ends. Its size is sealed and its pages are there from
 * the start, so touching it never raises SIGBUS. Any thread. */
#pragma once

#include "base/tensor.h"

/* What another process of the host needs to map a region. It holds while the maker has the region. */
typedef struct {
    uint64_t id; /* random, and never 0 */
    int32_t pid, descriptor;
} tr_shm_name;

/* Released as any object. */
typedef struct {
    tr_object object;
    tr_shm_name name;
    char *data; /* at the start of a page. Only the maker can write there */
    size_t size;
    atomic_int *readers; /* how many tensors lie in it, in all processes */
    bool is_ours;
} tr_shm;

/* Zeroed. It takes a file descriptor. */
tr_status *tr_shm_new(size_t size, tr_shm **out);
/* Trusts nothing. Fails for a region of another host, container or user. */
tr_status *tr_shm_map(tr_shm_name name, tr_shm **out);

/* Counts a reader, which tr_shm_wrap takes over, in this process or another. */
void tr_shm_add_reader(const tr_shm *region);
void tr_shm_remove_reader(const tr_shm *region);
bool tr_shm_has_readers(const tr_shm *region);

/* A tensor of numbers that lie in the region from `offset` on. It takes over a reader, even if it fails. The
 * tensor is `lent`, so whoever stores it past a step stores a copy. */
tr_status *tr_shm_wrap(const tr_shm *region, size_t offset, tr_dtype dtype, const tr_shape *shape,
                       tr_tensor **out);
/* The region that a tensor lies in, or NULL. */
tr_shm *tr_shm_of(const tr_tensor *tensor);
