#include "base/interned.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/tuning.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* The file begins with the offset at which its entries end. That is written last, so a worker that is killed
 * leaves no half of one. An entry is its head, and from the next boundary on its bytes. */
enum {
    BOUNDARY = 64 << 10, /* a multiple of any size of page */
    SAMPLED_BYTES = 4096,
};

typedef struct {
    int64_t size;
    uint64_t sample; /* a hash of the last bytes */
} head;

typedef struct {
    void *data;
    size_t size;
} mapping;

static int shared_file = -1;

tr_status *tr_interned_file_new(int *out) {
    *out = memfd_create("troupe-weights", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*out < 0) return tr_errno_error(errno, "cannot make shared memory for the weights");
    fcntl(*out, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL);
    return NULL;
}

void tr_intern_weights_in(int file) {
    shared_file = file;
}

static bool write_at(const void *bytes, int64_t size, int64_t offset) {
    for (int64_t done = 0, wrote; done < size; done += wrote) {
        wrote = TEMP_FAILURE_RETRY(
            pwrite(shared_file, (const char *)bytes + done, (size_t)(size - done), offset + done));
        if (wrote <= 0) return false;
    }
    return true;
}

static int64_t entry_after(int64_t entry, head of) {
    return entry + BOUNDARY + tr_ceil_div(of.size, BOUNDARY) * BOUNDARY;
}

/* NULL unless the entry has these bytes. */
static void *map_if_equal(int64_t entry, const void *bytes, head wanted) {
    const size_t size = (size_t)wanted.size;
    void *data = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, shared_file, entry + BOUNDARY);
    if (data == MAP_FAILED) return NULL;
    if (memcmp(data, bytes, size) == 0) return data;
    munmap(data, size);
    return NULL;
}

static void *find_or_add(const void *bytes, head wanted) {
    int64_t end = 0;
    if (pread(shared_file, &end, sizeof end, 0) < 0) return NULL;
    int64_t entry = BOUNDARY;
    for (head each; entry < end; entry = entry_after(entry, each)) {
        if (pread(shared_file, &each, sizeof each, entry) != sizeof each) return NULL;
        void *data = memcmp(&each, &wanted, sizeof each) == 0 ? map_if_equal(entry, bytes, wanted) : NULL;
        if (data) return data;
    }
    end = entry_after(entry, wanted);
    const bool added = write_at(&wanted, sizeof wanted, entry) &&
                       write_at(bytes, wanted.size, entry + BOUNDARY) && write_at(&end, sizeof end, 0);
    return added ? map_if_equal(entry, bytes, wanted) : NULL;
}

static void unmap(void *context) {
    mapping *self = context;
    munmap(self->data, self->size);
    free(self);
}

/* A lock on the file goes with its process, and does not keep that process's own threads apart. It is not
 * waited for long, as its holder may have been stopped. */
static void *share(const void *bytes, head wanted) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool is_locked = false;
    for (int tries = 0; !is_locked && tries < TR_INTERNING_PATIENCE_MS; tries++) {
        is_locked = fcntl(shared_file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
        if (!is_locked) usleep(1000);
    }
    void *data = is_locked ? find_or_add(bytes, wanted) : NULL;
    if (is_locked) fcntl(shared_file, F_SETLK, &(struct flock){.l_type = F_UNLCK});
    pthread_mutex_unlock(&lock);
    return data;
}

void tr_intern_weight(tr_tensor **tensor) {
    const tr_tensor *own = *tensor;
    if (shared_file < 0 || !own || own->foreign || !tr_dtype_is_plain(own->dtype)) return;
    const size_t size = tr_tensor_bytes(own);
    if (size < TR_MAPPED_BYTES) return;
    const tr_bytes sample = {(const char *)own->data + size - SAMPLED_BYTES, SAMPLED_BYTES};
    const mapping shared = {share(own->data, (head){(int64_t)size, tr_hash(sample)}), size};
    if (!shared.data) return;
    mapping *kept = tr_memdup(&shared, sizeof shared);
    tr_status *status = tr_tensor_wrap(own->dtype, &own->shape, shared.data, unmap, kept, tensor);
    if (status)
        unmap(kept);
    else
        tr_tensor_release(own);
    tr_status_free(status);
    tr_release_idle(); /* nothing will want such blocks again */
}
