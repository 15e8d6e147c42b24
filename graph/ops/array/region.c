#include "graph/ops/array/region.h"

#include "base/memory.h"
#include "graph/math/prefetch.h"
#include "graph/ops/array/tile_copy.h"

enum {
    TILE_BYTES = 16384,
    TRANSPOSED_TILE_SIDE = 64,
    /* So large a plane is seldom cached, and the CPU does not foresee a walk across rows so far apart. */
    UNCACHED_PLANE_BYTES = 2 << 20,
    FAR_BYTES = 512,
    PREFETCHED_TILE_ROWS = 32,
};

/* The last two axes form planes, which are cut into tiles: the pieces of parallel work. */
typedef struct {
    tr_dtype dtype;
    int64_t item; /* the bytes that move as one: an element, or a short run of them */
    char *to;
    const char *from;
    int rank;
    tr_copy_axis axes[2 * TR_MAX_RANK];
    int64_t tile_rows, tile_columns, tiles_down, tiles_across;
    bool prefetches;
} copy_job;

void tr_region_of(const tr_shape *shape, tr_region *out) {
    int64_t stride = 1;
    out->rank = shape->rank;
    out->offset = 0;
    for (int i = shape->rank - 1; i >= 0; i--) {
        out->sizes[i] = shape->dims[i];
        out->strides[i] = stride;
        stride *= shape->dims[i];
    }
    if (stride == 0) memset(out->strides, 0, sizeof out->strides);
}

void tr_region_inside(const tr_shape *shape, const tr_shape *inner, const int64_t *corner, tr_region *out) {
    tr_region_of(shape, out);
    for (int i = 0; i < inner->rank; i++) tr_region_narrow(out, i, corner[i], inner->dims[i], 1);
}

tr_region tr_region_part(const tr_region *region, int axis, int64_t begin, int64_t size, int64_t step) {
    tr_region part = *region;
    tr_region_narrow(&part, axis, begin, size, step);
    return part;
}

void tr_region_broadcast(const tr_shape *from, const tr_shape *shape, tr_region *out) {
    tr_region whole;
    tr_region_of(from, &whole);
    tr_region_start(out);
    for (int i = 0; i < shape->rank; i++) {
        const int axis = i + from->rank - shape->rank;
        tr_region_add(out, shape->dims[i], axis < 0 || from->dims[axis] == 1 ? 0 : whole.strides[axis]);
    }
}

void tr_region_permute(const tr_region *region, const int *order, tr_region *out) {
    tr_region_start(out);
    out->offset = region->offset;
    for (int i = 0; i < region->rank; i++)
        tr_region_add(out, region->sizes[order[i]], region->strides[order[i]]);
}

static void copy_tiles(void *context, int64_t begin, int64_t end) {
    const copy_job *job = context;
    for (int64_t tile = begin; tile < end; tile++) {
        tr_copy_axis rows = job->axes[job->rank - 2], columns = job->axes[job->rank - 1];
        const int64_t column = tile % job->tiles_across * job->tile_columns;
        int64_t rest = tile / job->tiles_across;
        const int64_t row = rest % job->tiles_down * job->tile_rows;
        rest /= job->tiles_down;
        int64_t to = row * rows.to + column * columns.to, from = row * rows.from + column * columns.from;
        for (int i = job->rank - 3; i >= 0; i--) {
            const int64_t index = rest % job->axes[i].size;
            rest /= job->axes[i].size;
            to += index * job->axes[i].to;
            from += index * job->axes[i].from;
        }
        rows.size = tr_min(job->tile_rows, rows.size - row);
        columns.size = tr_min(job->tile_columns, columns.size - column);
        if (job->prefetches) {
            tr_prefetch_rows(job->from + from, 0, columns.size, columns.from, rows.size * job->item);
            tr_prefetch_rows(job->to + to, 0, rows.size, rows.to, columns.size * job->item);
        }
        tr_copy_tile(job->dtype, job->item, job->to + to, job->from + from, rows, columns);
    }
}

static void start_job(copy_job *job, tr_dtype dtype, void *to, const void *from) {
    job->dtype = dtype;
    job->item = (int64_t)tr_dtypes[dtype].size;
    job->to = to;
    job->from = from;
    job->rank = 0;
}

/* Strides are in elements here. The axis joins the one before it if both tensors run on across them. */
static void add_axis(copy_job *job, int64_t size, int64_t to, int64_t from) {
    if (size == 1) return;
    const tr_copy_axis axis = {size, to * job->item, from * job->item};
    tr_copy_axis *last = job->rank ? &job->axes[job->rank - 1] : NULL;
    if (last && last->to == size * axis.to && last->from == size * axis.from)
        *last = (tr_copy_axis){last->size * size, axis.to, axis.from};
    else
        job->axes[job->rank++] = axis;
}

/* A short last run, such as a pixel, moves as one item. */
static void absorb_short_run(copy_job *job) {
    if (job->rank < 2 || !tr_dtype_is_plain(job->dtype)) return;
    const tr_copy_axis last = job->axes[job->rank - 1];
    const int64_t bytes = last.size * job->item;
    if (last.to != job->item || last.from != job->item || bytes > TR_LARGEST_ITEM) return;
    job->item = bytes;
    job->rank--;
}

/* If one tensor runs along the last axis and the other along an earlier one, makes those two the plane. */
static bool gather_transposed_plane(copy_job *job) {
    const tr_copy_axis last = job->axes[job->rank - 1];
    const bool reads_jump = last.from > job->item, writes_jump = last.to > job->item;
    for (int i = job->rank - 2; i >= 0; i--) {
        const tr_copy_axis axis = job->axes[i];
        if (!(reads_jump && axis.from == job->item) && !(writes_jump && axis.to == job->item)) continue;
        memmove(&job->axes[i], &job->axes[i + 1], (size_t)(job->rank - 2 - i) * sizeof axis);
        job->axes[job->rank - 2] = axis;
        return true;
    }
    return false;
}

static void run_job(tr_team team, copy_job *job) {
    absorb_short_run(job);
    if (job->rank == 0) job->axes[job->rank++] = (tr_copy_axis){1, job->item, job->item};
    if (job->rank == 1) {
        job->axes[job->rank++] = job->axes[0];
        job->axes[0] = (tr_copy_axis){1, 0, 0};
    }
    const bool transposed = gather_transposed_plane(job);
    const tr_copy_axis rows = job->axes[job->rank - 2], columns = job->axes[job->rank - 1];
    if (job->rank == 2 && rows.size * columns.size * job->item <= TILE_BYTES) {
        tr_copy_tile(job->dtype, job->item, job->to, job->from, rows, columns);
        return;
    }
    const int64_t tile_items = TILE_BYTES / job->item;
    job->prefetches = rows.from == job->item && columns.to == job->item && columns.from >= FAR_BYTES &&
                      rows.size * columns.size * job->item >= UNCACHED_PLANE_BYTES;
    const int64_t side = job->prefetches ? PREFETCHED_TILE_ROWS : TRANSPOSED_TILE_SIDE;
    const int64_t least_rows = transposed ? tr_min(rows.size, side) : 1;
    job->tile_columns = tr_min(columns.size, tile_items / least_rows);
    job->tile_rows = tr_min(rows.size, tile_items / job->tile_columns);
    job->tiles_down = tr_ceil_div(rows.size, job->tile_rows);
    job->tiles_across = tr_ceil_div(columns.size, job->tile_columns);
    int64_t tiles = job->tiles_down * job->tiles_across;
    for (int i = 0; i < job->rank - 2; i++) tiles *= job->axes[i].size;
    const int64_t items = job->tile_rows * job->tile_columns;
    tr_parallel_for(team, tiles, columns.from == job->item ? items * job->item / 16 : items, copy_tiles, job);
}

static bool is_empty(const tr_region *region) {
    for (int i = 0; i < region->rank; i++)
        if (region->sizes[i] == 0) return true;
    return false;
}

static const tr_region *dense_like(const tr_region *region, tr_region *dense) {
    int64_t stride = 1;
    dense->offset = 0;
    for (int i = region->rank - 1; i >= 0; i--) {
        dense->strides[i] = stride;
        stride *= region->sizes[i];
    }
    return dense;
}

void tr_region_copy(tr_team team, tr_tensor *to, const tr_region *to_region, const tr_tensor *from,
                    const tr_region *from_region) {
    const tr_region *extent = to_region ? to_region : from_region;
    if (is_empty(extent)) return;
    tr_region dense;
    if (!to_region) to_region = dense_like(extent, &dense);
    if (!from_region) from_region = dense_like(extent, &dense);
    copy_job job;
    start_job(&job, to->dtype, tr_tensor_at(to, to_region->offset), tr_tensor_at(from, from_region->offset));
    for (int i = 0; i < extent->rank; i++)
        add_axis(&job, extent->sizes[i], to_region->strides[i], from_region->strides[i]);
    run_job(team, &job);
}

void tr_region_fill(tr_team team, tr_tensor *to, const tr_region *region, const void *element) {
    static const tr_string zero_of_any_type;
    if (is_empty(region)) return;
    copy_job job;
    start_job(&job, to->dtype, tr_tensor_at(to, region->offset), element ? element : &zero_of_any_type);
    for (int i = 0; i < region->rank; i++) add_axis(&job, region->sizes[i], region->strides[i], 0);
    run_job(team, &job);
}

void tr_copy_rows(tr_team team, tr_dtype dtype, void *to, int64_t to_stride, const void *from,
                  int64_t from_stride, int64_t rows, int64_t width) {
    if (rows == 0 || width == 0) return;
    if (rows == 1 && width <= TILE_BYTES) {
        tr_copy_elements(dtype, to, from, width);
        return;
    }
    copy_job job;
    start_job(&job, dtype, to, from);
    add_axis(&job, rows, to_stride, from_stride);
    add_axis(&job, width, 1, 1);
    run_job(team, &job);
}

static bool is_one_run(const tr_region *region) {
    int64_t stride = 1;
    for (int i = region->rank - 1; i >= 0; i--) {
        if (region->sizes[i] == 1) continue;
        if (region->sizes[i] == 0 || region->strides[i] != stride) return false;
        stride *= region->sizes[i];
    }
    return true;
}

tr_status *tr_region_read(tr_team team, const tr_tensor *from, const tr_region *region, const tr_shape *shape,
                          tr_tensor **out) {
    if (!is_one_run(region)) {
        TR_TRY(tr_tensor_new(from->dtype, shape, out));
        tr_region_copy(team, *out, NULL, from, region);
        return NULL;
    }
    if (!tr_shape_equal(shape, &from->shape)) return tr_tensor_view(from, region->offset, shape, out);
    *out = tr_tensor_retain(from);
    return NULL;
}

tr_status *tr_take_piece(tr_team team, const tr_tensor *whole, int axis, int64_t begin, int64_t end,
                         tr_tensor **out) {
    tr_shape shape = whole->shape;
    shape.dims[axis] = end - begin;
    TR_TRY(tr_tensor_new(whole->dtype, &shape, out));
    tr_region region;
    tr_region_of(&whole->shape, &region);
    tr_region_narrow(&region, axis, begin, end - begin, 1);
    tr_region_copy(team, *out, NULL, whole, &region);
    return NULL;
}
