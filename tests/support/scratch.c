#include "tests/support/scratch.h"

#include "base/limits.h"
#include "tests/support/op_syntax.h"

tr_arena *scratch_arena(void) {
    static tr_arena arena;
    return &arena;
}

/* LeakSanitizer does not look into the mappings that a large arena has. */
static void free_scratch(void) {
    tr_arena_free(scratch_arena());
}

__attribute__((constructor)) static void free_scratch_at_exit(void) {
    atexit(free_scratch);
}

const char *scratch_path(const char *name) {
    const char *path = tr_arena_format(scratch_arena(), "%s/%s", case_folder(), name);
    assert_ok(tr_make_parent_folders(path));
    return path;
}

const char *scratch_file(const char *name, tr_bytes contents) {
    const char *path = scratch_path(name);
    assert_ok(tr_write_file(path, contents));
    return path;
}

const char *scratch_text(const char *name, const char *contents) {
    return scratch_file(name, tr_bytes_of(contents));
}

tr_bytes contents_of(const char *path) {
    tr_bytes contents = {0};
    assert_ok(tr_read_file_into(path, TR_MAX_PROTO_BYTES, scratch_arena(), &contents));
    return contents;
}
