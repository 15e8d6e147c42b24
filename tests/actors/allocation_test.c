/* Each allocation of a load and its steps fails in turn. The outcome must be the right answer or a status. */
#include "tests/support/text_model.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long until_failure; /* 0 for never */
static atomic_int failures_in_a_row, failures_left;

#if !defined(TR_SANITIZE_ADDRESS) && !defined(TR_SANITIZE_THREAD)
static bool fails(void) {
    if (until_failure > 0 && --until_failure == 0) failures_left = failures_in_a_row;
    if (failures_left <= 0 || failures_left-- <= 0) return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN: these take the place of glibc's own, by its names. */
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size), *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size) {
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    return fails() ? NULL : __libc_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return fails() ? NULL : __libc_memalign(alignment, size);
}

int posix_memalign(void **out, size_t alignment, size_t size) {
    return (*out = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    return fails() ? MAP_FAILED : (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}
/* NOLINTEND */
#endif

/* Returns whether the failure came at all. */
static bool load_and_run(long nth, TF_Status *status) {
    troupe_value digit = {"digit"};
    troupe_value pixels = {"pixels", TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, 63}, 2, 63 * sizeof(float))};
    memset(TF_TensorData(pixels.tensor), 0, TF_TensorByteSize(pixels.tensor));
    until_failure = nth;
    troupe_model *model = troupe_load("docs/examples/digits", NULL, status);
    if (model) troupe_run(model, &(troupe_step){NULL, &pixels, 1, &digit, 1}, status);
    troupe_close(model);
    const bool has_failed = atomic_exchange(&until_failure, 0) <= 0;
    failures_left = 0;
    static int64_t right = -1;
    if (!nth) right = *(int64_t *)TF_TensorData(digit.tensor);
    if (digit.tensor)
        assert_int_equal(*(int64_t *)TF_TensorData(digit.tensor), right);
    else
        assert_status(status, TF_RESOURCE_EXHAUSTED, "");
    TF_DeleteTensor(digit.tensor);
    TF_DeleteTensor(pixels.tensor);
    return has_failed;
}

/* Two in a row get past the first retry, and so reach the paths that fail. */
static void any_allocation_may_fail(void **state) {
    load_and_run(0, *state);
    for (failures_in_a_row = 1; failures_in_a_row <= 2; failures_in_a_row++) {
        long nth = 1;
        while (load_and_run(nth, *state)) nth++;
        assert_true(nth > 100);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_may_fail)};
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
