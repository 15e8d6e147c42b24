/* Regions of shared memory, and packets that travel in them. */
#include "base/limits.h"
#include "base/shm_pool.h"
#include "tests/mailbox/link_rig.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MIB = 1 << 20
};

static int count_mapped_regions(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    int count = 0;
    for (char row[1024]; fgets(row, sizeof row, maps);) count += strstr(row, "memfd:troupe") != NULL;
    fclose(maps);
    return count;
}

static void a_region_cannot_shrink_and_outlives_its_maker(void **state) {
    (void)state;
    tr_shm *made = NULL, *mapped = NULL, *other = NULL;
    assert_ok(tr_shm_new(MIB, &made));
    made->data[MIB - 1] = 7;
    const tr_shm_name name = made->name;
    assert_ok(tr_shm_map(name, &mapped));
    assert_int_equal(ftruncate(name.descriptor, 0), -1);
    assert_int_equal(errno, EPERM);
    assert_fails(tr_shm_map((tr_shm_name){name.id + 2, name.pid, name.descriptor}, &other), TR_NOT_FOUND,
                 "opening");
    assert_fails(tr_shm_map((tr_shm_name){name.id, name.pid, STDERR_FILENO}, &other), TR_NOT_FOUND,
                 "opening");
    tr_object_release(made);
    assert_int_equal(mapped->data[MIB - 1], 7);
    tr_object_release(mapped);
    assert_int_equal(count_mapped_regions(), 0);
}

static tr_packet *pass(const rig *self, uint64_t dialled, tr_tensor *blob) {
    tr_packet *packet = make_packet(dialled, 1, (const int64_t[]){-1});
    tr_vec_push(&packet->blobs, tr_tensor_retain(blob));
    tr_send(self->ctx, self->dialler, packet);
    return tr_await(self->ctx);
}

static void a_tensor_made_in_a_region_is_read_there_until_it_is_released(void **state) {
    (void)state;
    rig self = open_rig(KEY("a"), KEY("a"));
    const uint64_t dialled = open_connection(&self);
    tr_tensor *sent = NULL, *next = NULL;
    assert_ok(tr_tensor_new_shared(TR_UINT8, &TR_SHAPE(MIB), &sent));
    memset(sent->data, 7, MIB);
    const uint64_t id = tr_shm_of(sent)->name.id;
    tr_packet *got = pass(&self, dialled, sent);
    assert_int_equal(tr_shm_of(got->blobs.items[0])->name.id, id);
    tr_tensor_release(sent);
    assert_ok(tr_tensor_new_shared(TR_UINT8, &TR_SHAPE(MIB), &next));
    assert_int_not_equal(tr_shm_of(next)->name.id, id);
    open_connection(&self); /* the link has let go of the packet by now */
    tr_msg_free(got);
    assert_ok(tr_tensor_new_shared(TR_UINT8, &TR_SHAPE(MIB), &sent));
    assert_int_equal(tr_shm_of(sent)->name.id, id);
    tr_tensor_release(sent);
    tr_tensor_release(next);
    close_rig(&self);
    assert_int_equal(count_mapped_regions(), 0);
}

static void a_reader_may_keep_more_than_there_are_regions(void **state) {
    (void)state;
    static const int64_t sizes[] = {40000, -1};
    tr_packet *kept[3 * TR_MAX_SHARED_REGIONS];
    rig self = open_rig(NO_KEY, NO_KEY);
    const uint64_t dialled = open_connection(&self);
    for (size_t i = 0; i < TR_COUNT(kept); i++)
        tr_send(self.ctx, self.dialler, make_packet(dialled, 1, sizes));
    for (size_t i = 0; i < TR_COUNT(kept); i++) kept[i] = tr_await(self.ctx);
    close_rig(&self);
    for (size_t i = 0; i < TR_COUNT(kept); i++) expect_packet(kept[i], 1, sizes);
    assert_int_equal(count_mapped_regions(), 0);
}

static void expect_tcp(rig *self) {
    tr_send(self->ctx, self->dialler, make_packet(open_connection(self), 1, mixed));
    tr_packet *got = tr_await(self->ctx);
    assert_null(tr_shm_of(got->blobs.items[2]));
    expect_packet(got, 1, mixed);
    close_rig(self);
}

static void bytes_go_by_tcp_if_one_end_says_so_or_no_region_can_be_made(void **state) {
    (void)state;
    rig self = open_rig(NO_KEY, NO_KEY);
    close_link(self.ctx, self.dialler);
    setenv("TROUPE_TRANSPORT", "udp", 1);
    assert_fails(tr_link_spawn(self.ctx, &(tr_access){0}, NULL, &self.dialler, NULL), TR_INVALID_ARGUMENT,
                 "'udp'");
    setenv("TROUPE_TRANSPORT", "tcp", 1);
    assert_ok(tr_link_spawn(self.ctx, &(tr_access){0}, NULL, &self.dialler, NULL));
    unsetenv("TROUPE_TRANSPORT");
    expect_tcp(&self);

    self = open_rig(KEY("a"), KEY("a"));
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){32 << 10, limit.rlim_max});
    expect_tcp(&self);
    setrlimit(RLIMIT_FSIZE, &limit);
}

int main(void) {
    unsetenv("TROUPE_TRANSPORT");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_region_cannot_shrink_and_outlives_its_maker),
        cmocka_unit_test(a_tensor_made_in_a_region_is_read_there_until_it_is_released),
        cmocka_unit_test(a_reader_may_keep_more_than_there_are_regions),
        cmocka_unit_test(bytes_go_by_tcp_if_one_end_says_so_or_no_region_can_be_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
