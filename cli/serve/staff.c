#include "cli/serve/staff.h"

#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

enum {
    READ_END,
    WRITE_END,
    FINISHED_AT_ONCE = 64,
};

struct tr_staff {
    struct ev_loop *loop;
    int given[2], done[2];
    ev_io done_watcher;
    TR_VEC(pthread_t) threads;
    int load;
};

static void pass(int pipe_end, tr_job *job) {
    /* A write this small is whole, and the other end stays open. */
    if (TEMP_FAILURE_RETRY(write(pipe_end, &job, sizeof(tr_job *))) < 0) abort();
}

static void *work_until_closed(void *staff) {
    const tr_staff *self = staff;
    for (tr_job *job; TEMP_FAILURE_RETRY(read(self->given[READ_END], &job, sizeof(tr_job *))) > 0;) {
        job->work(job);
        pass(self->done[WRITE_END], job);
    }
    return NULL;
}

static void finish_jobs(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)loop, (void)events;
    tr_staff *self = watcher->data;
    tr_job *jobs[FINISHED_AT_ONCE];
    const ssize_t count = read(watcher->fd, jobs, sizeof jobs) / (ssize_t)sizeof(tr_job *);
    for (ssize_t i = 0; i < count; i++) {
        self->load--;
        jobs[i]->finish(jobs[i]);
    }
}

tr_status *tr_staff_start(struct ev_loop *loop, int size, tr_staff **out) {
    tr_staff *self = *out = tr_alloc(sizeof *self);
    *self = (tr_staff){loop, {-1, -1}, {-1, -1}};
    if (pipe2(self->given, O_CLOEXEC) != 0 || pipe2(self->done, O_CLOEXEC) != 0)
        return tr_errno_error(errno, "cannot make a pipe");
    ev_io_init(&self->done_watcher, finish_jobs, self->done[READ_END], EV_READ);
    self->done_watcher.data = self;
    ev_io_start(loop, &self->done_watcher);
    while (self->threads.count < size) {
        pthread_t thread;
        const int refusal = pthread_create(&thread, NULL, work_until_closed, self);
        if (refusal) return tr_errno_error(refusal, "cannot start %d threads", size);
        tr_vec_push(&self->threads, thread);
    }
    return NULL;
}

void tr_staff_give(tr_staff *self, tr_job *job) {
    self->load++;
    pass(self->given[WRITE_END], job);
}

int tr_staff_load(const tr_staff *self) {
    return self->load;
}

void tr_staff_stop(tr_staff *self) {
    if (!self) return;
    ev_io_stop(self->loop, &self->done_watcher);
    close(self->given[WRITE_END]);
    for (int i = 0; i < self->threads.count; i++) pthread_join(self->threads.items[i], NULL);
    close(self->given[READ_END]);
    close(self->done[READ_END]);
    close(self->done[WRITE_END]);
    tr_vec_free(&self->threads);
    free(self);
}
