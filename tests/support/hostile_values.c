#include "tests/support/hostile_values.h"

#include "base/convert.h"
#include "graph/ops/strings/tensor_text.h"

#include <math.h>

#define PICK(state, array) (array)[draw_below(state, TR_COUNT(array))]

/* As a size, each is either small or far more than the test lets anything allocate. */
static const int64_t hostile_integers[] = {0,         -1,        -2,        -7,        17,        1 << 30,
                                           INT32_MAX, INT32_MIN, 1LL << 32, 1LL << 62, INT64_MAX, INT64_MIN};
static const int64_t huge_sizes[] = {1 << 30, INT32_MAX, 1LL << 40, 1LL << 56};
static const double hostile_reals[] = {0, -1, 1e-30, 3e9, -3e9, 1e30, -1e30, INFINITY, -INFINITY, NAN};
static const char *const words[] = {
    "",     "a",    "b",     "1",        "1,2",     "a b",       "-2.5",     "%s",      "*",
    "(a",   "\"",   "\xff",  "\xc3\xa9", "\n\x01a", "ab,bc->ac", "...a->a",  "aa->a",   "NHWC",
    "NCHW", "SAME", "utf-8", "2 0,1",    "3 1,9",   "lanczos3",  "BILINEAR", "REFLECT", "GZIP"};

/* SplitMix64. */
uint64_t draw(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static bool one_in(uint64_t *state, size_t odds) {
    return draw_below(state, odds) == 0;
}

static tr_shape small_shape(uint64_t *state, int rank) {
    tr_shape shape = {rank};
    for (int i = 0; i < rank; i++) shape.dims[i] = 1 + draw_below(state, 4);
    return shape;
}

/* Empties an axis, and may then make another huge, as an empty tensor can have it. */
static void empty_shape(uint64_t *state, tr_shape *shape) {
    if (shape->rank == 0) shape->rank = 1;
    if (one_in(state, 2) && tr_shape_count(shape) > 0 && tr_shape_count(shape) < 100)
        shape->dims[draw_below(state, (size_t)shape->rank)] = PICK(state, huge_sizes);
    shape->dims[draw_below(state, (size_t)shape->rank)] = 0;
}

static void twist_shape(uint64_t *state, tr_shape *shape) {
    const int choice = draw_below(state, 6);
    if (choice == 0 && shape->rank > 0) {
        shape->rank--;
        if (tr_shape_count(shape) > 1000) shape->dims[0] = 0;
    } else if (choice == 1) {
        shape->dims[shape->rank++] = 1;
    } else if (choice == 2 && shape->rank > 0 && tr_shape_count(shape) > 0) {
        shape->dims[draw_below(state, (size_t)shape->rank)] += one_in(state, 2) ? 1 : -1;
    } else if (choice == 3) {
        while (shape->rank < TR_MAX_RANK) shape->dims[shape->rank++] = 1;
    } else {
        empty_shape(state, shape);
    }
}

theme make_theme(gene from) {
    static const int ranks[] = {0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5};
    theme shared = {small_shape(&from.seed, PICK(&from.seed, ranks)), 1 + draw_below(&from.seed, 2)};
    const int side = draw_below(&from.seed, 4);
    for (int i = 0; i < shared.shape.rank && (side == 1 || side == 2); i++) shared.shape.dims[i] = side;
    if (from.twist) empty_shape(&from.twist, &shared.shape);
    return shared;
}

static tr_shape plausible_shape(uint64_t *state, const theme *shared) {
    const tr_shape *common = &shared->shape;
    const int64_t size = common->rank ? common->dims[draw_below(state, (size_t)common->rank)] : 1;
    const int64_t first = common->rank ? common->dims[0] : 1,
                  last = common->rank ? tr_size_at(common, -1) : 1;
    tr_shape shape = *common;
    switch (draw_below(state, shared->is_uniform ? 128 : 16)) {
    case 0:
    case 1:
    case 2:
    case 3: return TR_SCALAR;
    case 4: return TR_SHAPE(common->rank);
    case 5: return TR_SHAPE(first);
    case 6: return TR_SHAPE(last);
    case 7: return small_shape(state, 1);
    case 8: return TR_SHAPE(first, 1 << draw_below(state, 4));
    case 9:
        return one_in(state, 2) ? TR_SHAPE(size, common->rank)
                                : TR_SHAPE(one_in(state, 2) ? common->rank : size, 2);
    case 10: return small_shape(state, (size_t)common->rank ? common->rank : 2);
    case 11:
        for (int i = 0; i < shape.rank; i++)
            shape.dims[i] = i + 2 == shape.rank ? last : 1 + draw_below(state, 2);
        return shape;
    default: return shape;
    }
}

static int64_t plausible_integer(uint64_t *state, int style, int64_t index, const theme *shared) {
    switch (style) {
    case 0: return 0;
    case 1: return 1;
    case 2: return 2;
    case 3: return index;
    case 4: return index < shared->shape.rank ? shared->shape.dims[index] : 1;
    case 5: return draw_below(state, 2);
    default: return draw_below(state, 6) - 1;
    }
}

static void set_element(tr_tensor *tensor, int64_t index, int64_t integer, double real, const char *word) {
    const tr_dtype_kind kind = tr_kind_of(tensor->dtype);
    if (kind == TR_KIND_STRING)
        tr_string_set(tr_tensor_at(tensor, index), tr_bytes_of(word));
    else if (kind == TR_KIND_FLOAT || kind == TR_KIND_COMPLEX)
        tr_convert(tensor->dtype, tr_tensor_at(tensor, index), TR_DOUBLE, &real, 1);
    else
        tr_convert(tensor->dtype, tr_tensor_at(tensor, index), TR_INT64, &integer, 1);
}

static void twist_elements(uint64_t *state, tr_tensor *tensor) {
    const int64_t integer = PICK(state, hostile_integers);
    const double real = PICK(state, hostile_reals);
    const char *word = PICK(state, words);
    const int64_t only = one_in(state, 3) ? -1 : draw_below(state, (size_t)tensor->count);
    for (int64_t i = 0; i < tensor->count; i++)
        if (only < 0 || i == only) set_element(tensor, i, integer, real, word);
}

tr_tensor *make_tensor(gene from, const theme *shared, tr_dtype dtype) {
    tr_shape shape = plausible_shape(&from.seed, shared);
    if (tr_shape_count(&shape) < 0 || tr_shape_count(&shape) > 2000) shape = shared->shape;
    const bool twists_shape = from.twist % 2;
    if (twists_shape) twist_shape(&from.twist, &shape);
    tr_tensor *tensor = NULL;
    tr_status *too_large = tr_tensor_zeros(dtype, &shape, &tensor);
    if (too_large) {
        tr_status_free(too_large);
        return make_tensor((gene){from.seed}, shared, dtype);
    }
    const int style = draw_below(&from.seed, 7);
    for (int64_t i = 0; i < tensor->count; i++) {
        const int64_t integer = plausible_integer(&from.seed, style, i, shared);
        set_element(tensor, i, integer, (double)integer / 2, PICK(&from.seed, words));
    }
    if (from.twist && !twists_shape && tensor->count) twist_elements(&from.twist, tensor);
    return tensor;
}

tr_shape blur_shape(uint64_t *state, const tr_shape *shape, bool may_lose_rank) {
    if (may_lose_rank && one_in(state, 4)) return TR_ANY_SHAPE;
    tr_shape blurred = *shape;
    for (int i = 0; i < blurred.rank; i++)
        if (one_in(state, 3)) blurred.dims[i] = TR_UNKNOWN_SIZE;
    return blurred;
}

static tr_dtype make_type(uint64_t *state, const tr_attr *allowed, bool twisted) {
    static const tr_dtype usual[] = {TR_FLOAT, TR_FLOAT, TR_FLOAT, TR_INT32, TR_INT64, TR_INT64, TR_STRING};
    const tr_dtype wanted =
        twisted ? (tr_dtype)(1 + draw_below(state, TR_DTYPE_COUNT - 1)) : PICK(state, usual);
    for (int i = 0; i < allowed->count; i++)
        if (allowed->types[i] == wanted) return wanted;
    return allowed->count ? allowed->types[draw_below(state, (size_t)allowed->count)] : wanted;
}

static tr_shape make_shape(uint64_t *state, const theme *shared, bool twisted) {
    tr_shape shape = plausible_shape(state, shared);
    if (!twisted) return one_in(state, 2) ? shape : blur_shape(state, &shape, true);
    for (int i = 0; i < shape.rank; i++)
        if (one_in(state, 2)) shape.dims[i] = one_in(state, 4) ? 0 : PICK(state, huge_sizes);
    return shape;
}

static void release_tensor(void *tensor) {
    tr_tensor_release(tensor);
}

/* Value `index` of `count`. The ends of a list of integers are 1, as strides and window sizes want. */
static void make_value(uint64_t *state, const theme *shared, const tr_attr_def *def, bool twisted, int index,
                       int count, tr_arena *arena, void *out) {
    const bool is_end = count > 3 && (index == 0 || index == count - 1);
    const tr_attr *allowed = &def->allowed;
    switch (def->kind) {
    case TR_ATTR_INT:
        *(int64_t *)out = twisted  ? PICK(state, hostile_integers)
                          : is_end ? 1
                                   : (def->is_list ? 1 + one_in(state, 4) : draw_below(state, 4));
        break;
    case TR_ATTR_FLOAT:
        *(float *)out = (float)(twisted ? PICK(state, hostile_reals) : index + draw_below(state, 4) / 2.0);
        break;
    case TR_ATTR_BOOL: *(bool *)out = one_in(state, 2); break;
    case TR_ATTR_TYPE: *(tr_dtype *)out = make_type(state, allowed, twisted); break;
    case TR_ATTR_SHAPE: *(tr_shape *)out = make_shape(state, shared, twisted); break;
    case TR_ATTR_STRING:
        *(tr_bytes *)out = allowed->count ? allowed->strings[draw_below(state, (size_t)allowed->count)]
                                          : tr_bytes_of(PICK(state, words));
        break;
    case TR_ATTR_TENSOR:
        *(tr_tensor **)out = make_tensor((gene){draw(state)}, shared, make_type(state, allowed, false));
        tr_arena_on_free(arena, release_tensor, *(tr_tensor **)out);
        break;
    default: *(tr_func *)out = (tr_func){tr_streq(def->name, "select") || twisted ? "Less" : "Maximum"};
    }
}

static int list_length(uint64_t *state, const theme *shared, const tr_attr_def *def) {
    static const int usual[] = {0, 1, 2, 4, 4, 5, 8};
    const bool shares = def->kind != TR_ATTR_INT && !one_in(state, 4);
    const int length = shares                     ? shared->count
                       : def->kind == TR_ATTR_INT ? PICK(state, usual)
                                                  : draw_below(state, 3);
    return def->has_minimum ? (int)tr_max(length, def->minimum) : length;
}

tr_attr make_attr(gene from, const theme *shared, const tr_attr_def *def, bool counts_ports,
                  tr_arena *arena) {
    if (counts_ports) {
        const int count = from.twist ? draw_below(&from.twist, 4) : shared->count;
        return tr_make_int_attr(arena, def->name, tr_max(count, def->has_minimum ? def->minimum : 0));
    }
    if (def->has_default && !from.twist && !one_in(&from.seed, 3)) {
        tr_attr usual = def->default_value;
        usual.name = def->name;
        return usual;
    }
    const int count = def->is_list ? list_length(&from.seed, shared, def) : 1;
    const size_t size = tr_attr_kind_size(def->kind);
    const int twisted = from.twist && count ? draw_below(&from.twist, (size_t)count) : -1;
    char *values = tr_arena_array(arena, (size_t)count + 1, size);
    for (int i = 0; i < count; i++)
        make_value(i == twisted ? &from.twist : &from.seed, shared, def, i == twisted, i, count, arena,
                   values + (size_t)i * size);
    return (tr_attr){def->name, def->kind, def->is_list, count, .values = values};
}

void describe_attr(tr_text *text, const tr_attr *attr) {
    tr_text_printf(text, " %s=", attr->name);
    for (int i = 0; i < attr->count; i++) {
        if (i > 0) tr_text_printf(text, ",");
        switch (attr->kind) {
        case TR_ATTR_INT: tr_text_printf(text, "%" PRId64, attr->ints[i]); break;
        case TR_ATTR_FLOAT: tr_text_printf(text, "%g", attr->floats[i]); break;
        case TR_ATTR_BOOL: tr_text_printf(text, "%d", attr->bools[i]); break;
        case TR_ATTR_TYPE: tr_text_printf(text, "%s", tr_dtype_name(attr->types[i])); break;
        case TR_ATTR_SHAPE: tr_text_printf(text, "%s", tr_shape_text(&attr->shapes[i]).text); break;
        case TR_ATTR_STRING: tr_text_printf(text, "'%s'", attr->strings[i].data); break;
        default: tr_text_printf(text, "?");
        }
    }
}

void describe_hostile(tr_text *text, const tr_tensor *tensor) {
    tr_text_printf(text, " %s%s", tr_dtype_name(tensor->dtype), tr_shape_text(&tensor->shape).text);
    tr_status_free(tr_summarize_flat(text, tensor, 8));
}
