#include "proto/file.h"

#include "base/headroom.h"
#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* ---- Paths ---- */

tr_status *tr_path_from(tr_bytes name, tr_arena *arena, const char **out) {
    const char *path = tr_arena_text(arena, name.data, name.size);
    if (strlen(path) != name.size) return tr_invalid("the file name '%s...' holds a NUL", path);
    const char *slash = strchr(path, '/');
    if (tr_starts_with(path, "file://"))
        path += strlen("file://");
    else if (slash && slash > path && tr_starts_with(slash - 1, "://"))
        return tr_error(TR_UNIMPLEMENTED, "'%s' is not a local file; copy it to one", path);
    *out = path;
    return NULL;
}

const char *tr_path_folder(const char *path, tr_arena *arena) {
    const char *slash = strrchr(path, '/');
    return !slash ? "." : slash == path ? "/" : tr_arena_text(arena, path, (size_t)(slash - path));
}

const char *tr_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool tr_path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool tr_is_folder(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

tr_status *tr_make_parent_folders(const char *path) {
    tr_status *err = NULL;
    char *folder = tr_strdup(path);
    for (char *slash = strchr(folder, '/'); slash && !err; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (slash > folder && !tr_path_exists(folder) && mkdir(folder, 0777) != 0 && errno != EEXIST)
            err = tr_errno_error(errno, "cannot make the folder '%s'", folder);
        *slash = '/';
    }
    free(folder);
    return err;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

tr_status *tr_match_paths(const char *pattern, tr_arena *arena, tr_paths *out) {
    glob_t found = {0};
    /* glob's own order would follow the locale. */
    const int result = glob(pattern, GLOB_NOSORT | GLOB_PERIOD, NULL, &found);
    *out = (tr_paths){tr_arena_array(arena, found.gl_pathc, sizeof *out->items)};
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = tr_path_name(found.gl_pathv[i]);
        if (tr_streq(name, ".") || tr_streq(name, "..")) continue;
        out->items[out->count++] = tr_arena_strdup(arena, found.gl_pathv[i]);
    }
    globfree(&found);
    qsort(out->items, (size_t)out->count, sizeof *out->items, compare_paths);
    if (result == 0 || result == GLOB_NOMATCH) return NULL;
    return tr_error(TR_RESOURCE_EXHAUSTED, "cannot list the files that match '%s'", pattern);
}

/* ---- Reading ---- */

/* `expected` is only a first guess: a pipe has no size, and a file may grow. */
static int read_to_end(int descriptor, size_t expected, size_t limit, tr_text *text) {
    for (;;) {
        if (text->size > limit || expected > limit) return EFBIG;
        if (text->size + 1 >= text->capacity) {
            const size_t capacity = (text->size ? 2 * text->size : expected) + 4096;
            char *grown = tr_has_memory(capacity) ? realloc(text->data, capacity) : NULL;
            if (!grown) return ENOMEM;
            tr_count_allocation(capacity);
            *text = (tr_text){grown, text->size, capacity};
        }
        const ssize_t got = read(descriptor, text->data + text->size, text->capacity - text->size - 1);
        if (got < 0 && errno != EINTR) return errno;
        if (got > 0) text->size += (size_t)got;
        text->data[text->size] = '\0';
        if (got == 0) return 0;
    }
}

tr_status *tr_read_file(const char *path, int64_t limit, tr_text *out) {
    const int descriptor = TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC));
    if (descriptor < 0) return tr_errno_error(errno, "cannot open '%s'", path);
    struct stat about;
    tr_text text = {0};
    const int failure = fstat(descriptor, &about)
                            ? errno
                            : read_to_end(descriptor, (size_t)about.st_size, (size_t)limit, &text);
    close(descriptor);
    if (!failure) {
        *out = text;
        return NULL;
    }
    tr_text_free(&text);
    if (failure == EFBIG) return tr_invalid("'%s' is over the limit of %" PRId64 " bytes", path, limit);
    return tr_errno_error(failure, "cannot read '%s'", path);
}

tr_status *tr_read_file_into(const char *path, int64_t limit, tr_arena *arena, tr_bytes *out) {
    tr_text text = {0};
    TR_TRY(tr_read_file(path, limit, &text));
    tr_arena_on_free(arena, free, text.data);
    *out = tr_text_bytes(&text);
    return NULL;
}

tr_status *tr_refuse_utf16(tr_bytes text) {
    const bool is_marked =
        text.size >= 2 && (memcmp(text.data, "\xFF\xFE", 2) == 0 || memcmp(text.data, "\xFE\xFF", 2) == 0);
    return is_marked ? tr_invalid("it is UTF-16 text; save it as UTF-8") : NULL;
}

/* ---- Writing ---- */

tr_status *tr_sync_path(const char *path) {
    const int descriptor = TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC));
    /* A folder may be unreadable, or of a file system that cannot do this. */
    const bool failed = descriptor >= 0 && fsync(descriptor) != 0 && errno != EINVAL;
    tr_status *err = failed ? tr_errno_error(errno, "cannot write '%s'", path) : NULL;
    if (descriptor >= 0) close(descriptor);
    return err;
}

#define DRAFT_MARK ".draft-"
#define OWN_FILES "/proc/self/fd/"

/* Tries names until `take` finds one free. Not mkstemp, whose files only their owner may read. */
static bool name_draft(tr_output_file *file, bool (*take)(tr_output_file *file)) {
    for (int attempt = 0; attempt == 0 || errno == EEXIST; attempt++) {
        file->draft_path = tr_format("%s" DRAFT_MARK "%d-%d", file->path, (int)getpid(), attempt);
        if (take(file)) return true;
        free(file->draft_path);
        file->draft_path = NULL;
    }
    return false;
}

static bool create_draft(tr_output_file *file) {
    file->stream = fopen(file->draft_path, "wbxe");
    return file->stream;
}

static bool link_draft(tr_output_file *file) {
    char source[sizeof OWN_FILES + 12];
    snprintf(source, sizeof source, OWN_FILES "%d", fileno(file->stream));
    return linkat(AT_FDCWD, source, AT_FDCWD, file->draft_path, AT_SYMLINK_FOLLOW) == 0;
}

/* A draft without a name goes with its process, however that ends. Some file systems, as NFS, have none. */
static void open_draft(tr_output_file *file) {
    tr_arena arena = {0};
    const char *folder = tr_path_folder(file->path, &arena);
    const int descriptor =
        tr_is_folder(OWN_FILES) ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
    tr_arena_free(&arena);
    file->is_unnamed = descriptor >= 0;
    if (file->is_unnamed)
        file->stream = tr_allocated(fdopen(descriptor, "wb"));
    else
        name_draft(file, create_draft);
}

static bool is_draft_name(const char *name) {
    const char *mark = strstr(name, DRAFT_MARK);
    int end = 0;
    if (mark) sscanf(mark, DRAFT_MARK "%*[0-9]-%*[0-9]%n", &end);
    return end && !mark[end];
}

void tr_remove_stale_drafts(const char *folder) {
    enum {
        STALE_SECONDS = 24 * 60 * 60 /* the writer may be on another machine, so only age tells */
    };
    DIR *listing = opendir(folder);
    if (!listing) return;
    struct stat about;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_draft_name(entry->d_name) && !fstatat(dirfd(listing), entry->d_name, &about, 0) &&
            about.st_mtime < time(NULL) - STALE_SECONDS)
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

static void forget(tr_output_file *file) {
    free(file->path);
    free(file->draft_path);
    *file = (tr_output_file){0};
}

tr_status *tr_output_open(const char *path, tr_output_file *out) {
    struct stat about;
    const bool exists = stat(path, &about) == 0;
    /* Through a link, it is the file linked to that is replaced. */
    char *real_path = exists && S_ISREG(about.st_mode) ? realpath(path, NULL) : NULL;
    *out = (tr_output_file){.path = real_path ? real_path : tr_strdup(path), .replaces = real_path != NULL};
    if (exists && !real_path)
        out->stream = fopen(path, "wbe");
    else
        open_draft(out);
    if (!out->stream) {
        tr_status *err = tr_errno_error(errno, "cannot write '%s'", path);
        forget(out);
        return err;
    }
    /* A private file stays private. A file system without modes may refuse, which does no harm. */
    if (real_path) fchmod(fileno(out->stream), about.st_mode & 0777);
    return NULL;
}

const char *tr_output_draft(const tr_output_file *file, tr_arena *arena) {
    if (file->is_unnamed) return tr_arena_format(arena, OWN_FILES "%d", fileno(file->stream));
    return file->draft_path ? file->draft_path : file->path;
}

void tr_output_write(tr_output_file *file, const void *bytes, size_t size) {
    if (size > 0 && !file->error_number && fwrite(bytes, 1, size, file->stream) != size)
        file->error_number = errno;
    file->size += size;
}

tr_status *tr_output_flush(tr_output_file *file) {
    if (!file->error_number && fflush(file->stream) != 0) file->error_number = errno;
    return file->error_number ? tr_errno_error(file->error_number, "cannot write '%s'", file->path) : NULL;
}

tr_status *tr_output_commit(tr_output_file *file) {
    int failure = file->error_number;
    if (!failure && (fflush(file->stream) != 0 || (file->replaces && fsync(fileno(file->stream)) != 0)))
        failure = errno;
    if (!failure && file->is_unnamed && !name_draft(file, link_draft)) failure = errno;
    if (fclose(file->stream) != 0 && !failure) failure = errno;
    if (!failure && file->draft_path && rename(file->draft_path, file->path) != 0) failure = errno;
    if (failure && file->draft_path) unlink(file->draft_path);
    tr_status *err = failure ? tr_errno_error(failure, "cannot write '%s'", file->path) : NULL;
    forget(file);
    return err;
}

void tr_output_abandon(tr_output_file *file) {
    fclose(file->stream);
    if (file->draft_path) unlink(file->draft_path);
    forget(file);
}

tr_status *tr_write_file(const char *path, tr_bytes contents) {
    tr_output_file file;
    TR_TRY(tr_output_open(path, &file));
    tr_output_write(&file, contents.data, contents.size);
    return tr_output_commit(&file);
}
