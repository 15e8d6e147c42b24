/* A region is a memfd, whose first page has the count of readers. Another process opens it through /proc,
 * where the kernel admits only the same user. */
#include "base/shm.h"

#include "base/foreign.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define LABEL "troupe-%016" PRIx64

enum {
    SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL,
    /* A signal undoes a whole fallocate, so a large one might never end. */
    RESERVED_AT_ONCE = 256 << 10,
};

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void clear_region(tr_object *object) {
    tr_shm *region = (tr_shm *)object;
    munmap(region->readers, page_size() + region->size);
    if (region->is_ours) close(region->name.descriptor);
}

static const tr_class region_class = {"shared region", sizeof(tr_shm), clear_region};

static tr_status *map(int descriptor, size_t size, tr_shm_name name, tr_shm **out) {
    char *pages = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (pages == MAP_FAILED) return tr_errno_error(errno, "mapping %zu bytes of shared memory", size);
    tr_shm *region = *out = tr_object_new(&region_class);
    region->name = name;
    region->readers = (atomic_int *)pages;
    region->data = pages + page_size();
    region->size = size;
    return NULL;
}

/* False with errno set. To grow past the limit on files would raise SIGXFSZ. */
static bool reserve(int descriptor, size_t bytes) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    errno = ENOMEM;
    if (bytes > limit.rlim_cur || bytes / page_size() > (size_t)sysconf(_SC_PHYS_PAGES)) return false;
    for (size_t at = 0; at < bytes; at += RESERVED_AT_ONCE) {
        const size_t stride = bytes - at < RESERVED_AT_ONCE ? bytes - at : RESERVED_AT_ONCE;
        if (TEMP_FAILURE_RETRY(fallocate(descriptor, 0, (off_t)at, (off_t)stride)) != 0) return false;
    }
    return fchmod(descriptor, S_IRUSR | S_IWUSR) == 0 && fcntl(descriptor, F_ADD_SEALS, SEALS) == 0;
}

tr_status *tr_shm_new(size_t size, tr_shm **out) {
    tr_shm_name name = {.pid = getpid()};
    if (getentropy(&name.id, sizeof name.id) != 0) return tr_errno_error(errno, "naming shared memory");
    name.id |= 1;
    char label[32];
    snprintf(label, sizeof label, LABEL, name.id);
    name.descriptor = memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (name.descriptor < 0) return tr_errno_error(errno, "making shared memory");
    tr_status *status = reserve(name.descriptor, page_size() + size)
                            ? map(name.descriptor, size, name, out)
                            : tr_errno_error(errno, "making %zu bytes of shared memory", size);
    if (status) {
        close(name.descriptor);
        return status;
    }
    (*out)->is_ours = true;
    madvise((*out)->data, size, MADV_POPULATE_WRITE); /* one call in place of a fault for each page */
    return NULL;
}

/* From another host or container the name may lead to any file at all, which must not even be opened. */
static int open_region(tr_shm_name name) {
    char path[48], wanted[48], found[sizeof wanted] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", name.pid, name.descriptor);
    snprintf(wanted, sizeof wanted, "/memfd:" LABEL " (deleted)", name.id);
    if (readlink(path, found, sizeof found - 1) < 0) return -1;
    errno = ENOENT;
    if (strcmp(found, wanted) != 0) return -1;
    return (int)TEMP_FAILURE_RETRY(open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
}

tr_status *tr_shm_map(tr_shm_name name, tr_shm **out) {
    const int descriptor = open_region(name);
    if (descriptor < 0) return tr_errno_error(errno, "opening the shared memory of process %d", name.pid);
    struct stat file;
    const int seals = fcntl(descriptor, F_GET_SEALS);
    const bool is_sound = seals >= 0 && (seals & SEALS) == SEALS && fstat(descriptor, &file) == 0 &&
                          file.st_uid == geteuid() && (size_t)file.st_size >= page_size();
    tr_status *status =
        is_sound ? map(descriptor, (size_t)file.st_size - page_size(), name, out)
                 : tr_error(TR_PERMISSION_DENIED,
                            "the shared memory of process %d is unsealed or another user's", name.pid);
    close(descriptor);
    if (!status) mprotect((*out)->data, (*out)->size, PROT_READ);
    return status;
}

void tr_shm_add_reader(const tr_shm *region) {
    atomic_fetch_add_explicit(region->readers, 1, memory_order_relaxed);
}

/* The release pairs with the acquire below: the reads are over before the maker writes again. */
void tr_shm_remove_reader(const tr_shm *region) {
    atomic_fetch_sub_explicit(region->readers, 1, memory_order_release);
}

bool tr_shm_has_readers(const tr_shm *region) {
    return atomic_load_explicit(region->readers, memory_order_acquire) != 0;
}

static void end_reading(void *region) {
    tr_shm_remove_reader(region);
    tr_object_release(region);
}

tr_status *tr_shm_wrap(const tr_shm *region, size_t offset, tr_dtype dtype, const tr_shape *shape,
                       tr_tensor **out) {
    void *held = tr_object_retain(region);
    tr_status *status = tr_tensor_wrap(dtype, shape, region->data + offset, end_reading, held, out);
    if (status)
        end_reading(held);
    else
        (*out)->lent = true;
    return status;
}

tr_shm *tr_shm_of(const tr_tensor *tensor) {
    return tr_foreign_context(tensor, end_reading);
}
