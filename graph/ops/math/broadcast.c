/* Each operand has a reader that follows the output's elements in order. An operand is made of rows: runs of
 * consecutive elements, or of one repeated. Short rows are laid end to end in a buffer first, so that the
 * loop always gets a long strip. */
#include "graph/ops/math/broadcast.h"

#include "base/memory.h"

enum {
    BUFFER_BYTES = 4096,
    SHORT_ROW = 64,
    FEW_ROWS = 8,
    LONGEST_ROW = 4096, /* that is never shared among threads */
    STORE_BYTES = 16,   /* a repeated element is written this much at a time, past the row's end too */
    BYTES_A_CYCLE = 16, /* that a core reads and writes beyond its own caches */
    GROUP = 64,         /* elements that stay together, so that threads share no cache line */
};

typedef enum {
    IN_PLACE,
    GATHERED, /* the buffer is filled for each strip */
    TILED,    /* each row comes many times over, so the buffer is filled once for each */
} reading;

/* Innermost axis first, without sizes of 1, and with like neighbours merged: so strides of 0 alternate with
 * others. */
typedef struct {
    int rank;
    int64_t dims[TR_MAX_RANK], strides[TR_MAX_RANK];
} layout;

typedef struct {
    const char *data;
    size_t size;
    reading how;
    layout axes;
    int64_t index[TR_MAX_RANK];
    int64_t row;       /* the offset of the current row */
    int64_t tiled;     /* elements in the buffer */
    int64_t tiled_row; /* the row that it holds */
    _Alignas(64) char buffer[BUFFER_BYTES + STORE_BYTES];
} reader;

static void lay_out(layout *axes, const tr_shape *shape, const tr_shape *whole) {
    int rank = 0;
    int64_t stride = 1;
    axes->dims[0] = axes->strides[0] = 1;
    for (int back = 1; back <= whole->rank; back++) {
        const int64_t size = whole->dims[whole->rank - back];
        if (size == 1) continue;
        const bool repeats = back > shape->rank || shape->dims[shape->rank - back] == 1;
        if (rank > 0 && repeats == (axes->strides[rank - 1] == 0)) {
            axes->dims[rank - 1] *= size;
        } else {
            axes->dims[rank] = size;
            axes->strides[rank++] = repeats ? 0 : stride;
        }
        if (!repeats) stride *= size;
    }
    axes->rank = rank ? rank : 1;
}

static void seek(reader *self, int64_t position) {
    self->row = 0;
    for (int axis = 0; axis < self->axes.rank; axis++) {
        self->index[axis] = position ? position % self->axes.dims[axis] : 0;
        if (position) position /= self->axes.dims[axis];
        if (axis > 0) self->row += self->index[axis] * self->axes.strides[axis];
    }
}

static void tile(reader *self) {
    const size_t row_bytes = (size_t)self->axes.dims[0] * self->size,
                 bytes = (size_t)self->tiled * self->size;
    memcpy(self->buffer, self->data + (size_t)self->row * self->size, row_bytes);
    for (size_t done = row_bytes; done < bytes; done *= 2)
        memcpy(self->buffer + done, self->buffer, done < bytes - done ? done : bytes - done);
    self->tiled_row = self->row;
}

static void open_reader(reader *self, const tr_broadcast *job, int operand, int64_t begin) {
    const tr_tensor *tensor = job->operands[operand];
    self->data = tensor->data;
    self->size = tr_dtype_size(tensor->dtype);
    self->how = IN_PLACE;
    lay_out(&self->axes, job->shapes[operand] ? job->shapes[operand] : &tensor->shape, &job->out->shape);
    seek(self, begin);
    if (self->axes.rank == 1 || !tr_dtype_is_plain(tensor->dtype)) return;
    const int64_t room = (int64_t)(BUFFER_BYTES / self->size), width = self->axes.dims[0];
    if (self->axes.strides[0] && width <= room / 4 && self->axes.dims[1] > FEW_ROWS) {
        self->how = TILED;
        self->tiled = tr_min(room / width, self->axes.dims[1]) * width;
        tile(self);
    } else if (width < SHORT_ROW) {
        self->how = GATHERED;
    }
}

static int64_t available(const reader *self) {
    if (self->how == IN_PLACE) return self->axes.dims[0] - self->index[0];
    if (self->how == GATHERED) return (int64_t)(BUFFER_BYTES / self->size);
    return tr_min(self->tiled, (self->axes.dims[1] - self->index[1]) * self->axes.dims[0]) - self->index[0];
}

/* Takes elements that are all in the current row. */
static inline const char *take_from_row(reader *self, int64_t count) {
    const char *first =
        self->data + (size_t)(self->row + self->index[0] * self->axes.strides[0]) * self->size;
    self->index[0] += count;
    for (int axis = 0; self->index[axis] == self->axes.dims[axis] && axis + 1 < self->axes.rank; axis++) {
        if (axis > 0) self->row -= self->axes.dims[axis] * self->axes.strides[axis];
        self->index[axis] = 0;
        self->index[axis + 1]++;
        self->row += self->axes.strides[axis + 1];
    }
    return first;
}

/* Writes each of `count` elements `times` times. Inlined for each size, to make its copies plain stores. */
static inline __attribute__((always_inline)) void repeat_sized(char *to, const char *from, int64_t count,
                                                               int64_t times, size_t size) {
    const size_t row_bytes = (size_t)times * size;
    for (int64_t i = 0; i < count; i++, to += row_bytes, from += size) {
        char store[STORE_BYTES];
        for (size_t at = 0; at < STORE_BYTES; at += size) memcpy(store + at, from, size);
        for (size_t at = 0; at < row_bytes; at += STORE_BYTES) memcpy(to + at, store, STORE_BYTES);
    }
}

static void repeat(char *to, const char *from, int64_t count, int64_t times, size_t size) {
    switch (size) {
    case 1: repeat_sized(to, from, count, times, 1); break;
    case 2: repeat_sized(to, from, count, times, 2); break;
    case 4: repeat_sized(to, from, count, times, 4); break;
    case 8: repeat_sized(to, from, count, times, 8); break;
    default: repeat_sized(to, from, count, times, 16); break;
    }
}

static void gather(reader *self, int64_t count) {
    const int64_t width = self->axes.dims[0];
    for (int64_t done = 0; done < count;) {
        char *to = self->buffer + (size_t)done * self->size;
        const int64_t piece = tr_min(width - self->index[0], count - done);
        if (self->axes.strides[0]) {
            memcpy(to, take_from_row(self, piece), (size_t)piece * self->size);
            done += piece;
            continue;
        }
        /* Whole rows that follow each other repeat consecutive elements. */
        const int64_t rows =
            piece < width ? 1 : tr_min((count - done) / width, self->axes.dims[1] - self->index[1]);
        repeat(to, self->data + (size_t)self->row * self->size, rows, piece, self->size);
        self->index[1] += rows - 1;
        self->row += rows - 1;
        take_from_row(self, piece);
        done += rows * piece;
    }
}

static tr_strip take(reader *self, int64_t count) {
    if (self->how == IN_PLACE) return (tr_strip){take_from_row(self, count), self->axes.strides[0] != 0};
    if (self->how == GATHERED) {
        gather(self, count);
        return (tr_strip){self->buffer, 1};
    }
    if (self->tiled_row != self->row) tile(self);
    const tr_strip strip = {self->buffer + (size_t)self->index[0] * self->size, 1};
    const int64_t last = self->index[0] + count - 1;
    self->index[0] = last % self->axes.dims[0];
    self->index[1] += last / self->axes.dims[0];
    take_from_row(self, 1);
    return strip;
}

static void run_groups(void *context, int64_t first, int64_t last) {
    const tr_broadcast *job = context;
    const int64_t begin = first * GROUP, end = tr_min(last * GROUP, job->out->count);
    reader readers[TR_MOST_OPERANDS];
    for (int i = 0; i < job->operand_count; i++) open_reader(&readers[i], job, i, begin);
    for (int64_t at = begin; at < end;) {
        int64_t count = end - at;
        tr_strip strips[TR_MOST_OPERANDS];
        for (int i = 0; i < job->operand_count; i++) count = tr_min(count, available(&readers[i]));
        for (int i = 0; i < job->operand_count; i++) strips[i] = take(&readers[i], count);
        job->function(job->context, tr_tensor_at(job->out, at), strips, count);
        at += count;
    }
}

void tr_broadcast_run(tr_team team, const tr_broadcast *job) {
    size_t bytes = tr_dtype_size(job->out->dtype);
    for (int i = 0; i < job->operand_count; i++)
        if (job->operands[i]->count == job->out->count) bytes += tr_dtype_size(job->operands[i]->dtype);
    const int64_t cycles = tr_max(job->cost * GROUP / 4, (int64_t)bytes * GROUP / BYTES_A_CYCLE);
    tr_parallel_for(team, tr_ceil_div(job->out->count, GROUP), cycles, run_groups, (void *)job);
}

static void apply_binary(const void *loop, void *out, const tr_strip *operands, int64_t count) {
    tr_binary_apply(loop, out, operands[0], operands[1], count);
}

/* The usual case needs no readers: a matrix, and a row, a column or a scalar. */
typedef struct {
    const tr_inner_loop *loop;
    const tr_tensor *out, *matrix, *other;
    bool matrix_is_left;
    layout axes; /* of the other */
} by_rows;

static void apply_to_rows(void *context, int64_t begin, int64_t end) {
    const by_rows *job = context;
    const int64_t width = job->axes.dims[0], step = job->axes.strides[0];
    for (int64_t row = begin; row < end; row++) {
        const tr_strip whole = {tr_tensor_at(job->matrix, row * width), 1};
        const tr_strip part = {tr_tensor_at(job->other, step ? 0 : row), step};
        void *out = tr_tensor_at(job->out, row * width);
        if (job->matrix_is_left)
            tr_binary_apply(job->loop, out, whole, part, width);
        else
            tr_binary_apply(job->loop, out, part, whole, width);
    }
}

static bool try_by_rows(tr_team team, by_rows *job, const tr_shape *other_shape) {
    if (job->matrix->count != job->out->count) return false;
    lay_out(&job->axes, other_shape, &job->out->shape);
    const int64_t width = job->axes.dims[0], rows = job->axes.rank == 2 ? job->axes.dims[1] : 1;
    const int64_t narrowest = job->axes.strides[0] ? 4 * SHORT_ROW : SHORT_ROW / 2;
    if (job->axes.rank > 2 || width > LONGEST_ROW || (width < narrowest && rows > FEW_ROWS)) return false;
    tr_parallel_for(team, rows, job->loop->cost * width / 4, apply_to_rows, job);
    return true;
}

void tr_broadcast_binary_as(tr_team team, const tr_inner_loop *loop, tr_tensor *out, const tr_tensor *left,
                            const tr_tensor *right, const tr_shape *right_shape) {
    if (out->count == 0) return;
    by_rows job;
    job.loop = loop;
    job.out = out;
    job.matrix_is_left = left->count == out->count;
    job.matrix = job.matrix_is_left ? left : right;
    job.other = job.matrix_is_left ? right : left;
    if (try_by_rows(team, &job, job.matrix_is_left ? right_shape : &left->shape)) return;
    tr_broadcast_run(team, &(tr_broadcast){.out = out,
                                           .operand_count = 2,
                                           .operands = {left, right},
                                           .shapes = {NULL, right_shape},
                                           .function = apply_binary,
                                           .context = loop,
                                           .cost = loop->cost});
}

void tr_broadcast_binary(tr_team team, const tr_inner_loop *loop, tr_tensor *out, const tr_tensor *left,
                         const tr_tensor *right) {
    tr_broadcast_binary_as(team, loop, out, left, right, &right->shape);
}
