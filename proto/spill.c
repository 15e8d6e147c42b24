#include "proto/spill.h"

#include "base/foreign.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    PIECE_BYTES =
        64 << 10 /* the system caches a file in pieces as large as its writes, and maps each whole */
};

typedef struct {
    void *start;
    size_t size;
} mapping;

static void unmap(void *context) {
    mapping *self = context;
    munmap(self->start, self->size);
    free(self);
}

static bool write_all(int descriptor, const char *bytes, size_t size) {
    struct rlimit most; /* passing it would raise a signal */
    if (getrlimit(RLIMIT_FSIZE, &most) != 0 || size > most.rlim_cur) return false;
    while (size > 0) {
        const ssize_t written = write(descriptor, bytes, size < PIECE_BYTES ? size : PIECE_BYTES);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) return false;
        bytes += written;
        size -= (size_t)written;
    }
    return true;
}

void tr_spill(tr_tensor **tensor) {
    /* Not /tmp, which is often in memory. */
    const char *folder = secure_getenv("TMPDIR");
    const int descriptor =
        open(folder && *folder ? folder : "/var/tmp", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor < 0) return;
    mapping made = {MAP_FAILED, tr_tensor_bytes(*tensor)};
    /* Writable, as a program may write in a tensor that it has fetched. */
    if (write_all(descriptor, (*tensor)->data, made.size))
        made.start = mmap(NULL, made.size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (made.start == MAP_FAILED) return;
    mapping *kept = tr_memdup(&made, sizeof made);
    tr_tensor *spilled = NULL;
    tr_status *status =
        tr_tensor_wrap((*tensor)->dtype, &(*tensor)->shape, made.start, unmap, kept, &spilled);
    if (status) {
        tr_status_free(status);
        unmap(kept);
        return;
    }
    tr_tensor_release(*tensor);
    *tensor = spilled;
}

void tr_unload_spilled(const tr_tensor *tensor) {
    const mapping *spilled = tr_foreign_context(tensor, unmap);
    if (spilled) madvise(spilled->start, spilled->size, MADV_DONTNEED);
}
