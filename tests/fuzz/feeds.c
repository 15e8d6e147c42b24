/* A feed's file, read as .npy, .npz, CSV and JSON. What is read is converted and written again. */
#include "cli/values/csv.h"
#include "cli/values/json.h"
#include "cli/values/npz.h"
#include "cli/values/numbers.h"
#include "proto/npy.h"
#include "tests/fuzz/target.h"

#include <unistd.h>

static const tr_dtype types[] = {TR_FLOAT, TR_STRING, TR_INT8, TR_UINT64, TR_BOOL, TR_HALF, TR_COMPLEX64};

static void check_round_trip(const tr_tensor *tensor) {
    tr_text file = {0};
    if (succeeded(tr_npy_encode(tensor, &file))) {
        tr_tensor *again = NULL;
        assert_ok(tr_npy_decode(tr_text_bytes(&file), &again));
        assert_true(again->dtype == tensor->dtype && tr_shape_equal(&again->shape, &tensor->shape));
        tr_tensor_release(again);
    }
    tr_text_free(&file);
}

/* Takes the status of reading *tensor, and the tensor. */
static bool use(tr_status *status, tr_tensor **tensor) {
    if (!succeeded(status)) return false;
    tr_text printed = {0};
    assert_ok(tr_put_values(&printed, *tensor, TR_VALUES_FOR_PEOPLE));
    tr_text_free(&printed);
    check_round_trip(*tensor);
    for (size_t i = 0; i < TR_COUNT(types); i++) {
        tr_tensor *converted = NULL;
        if (succeeded(tr_convert_exactly(*tensor, types[i], &converted))) tr_tensor_release(converted);
    }
    tr_tensors_release(tensor, 1);
    return true;
}

static bool read_archive(tr_bytes input) {
    static const char *path;
    if (!path) path = scratch_path("arrays.npz");
    if (!memmem(input.data, input.size, "PK", 2)) return false;
    assert_ok(tr_write_file(path, input));
    tr_arena arena = {0};
    tr_named_tensors arrays = {0};
    tr_status_free(tr_npz_read(path, "x", &arena, &arrays));
    const bool is_read = succeeded(tr_npz_read(path, NULL, &arena, &arrays));
    tr_named_tensors_free(&arrays);
    tr_arena_free(&arena);
    unlink(path);
    return is_read;
}

static bool read_table(tr_bytes input, tr_csv_input first, bool is_chosen, tr_csv_style style) {
    tr_csv_input inputs[] = {first, {"b", TR_STRING, TR_ANY_SHAPE}};
    tr_csv_request request = {style, .inputs = inputs, .input_count = TR_COUNT(inputs),
                              .chosen = is_chosen ? inputs : NULL};
    const bool is_read = succeeded(tr_csv_read(input, &request));
    for (size_t i = 0; i < TR_COUNT(inputs); i++) {
        if (is_read && inputs[i].value) use(NULL, &inputs[i].value);
        tr_tensor_release(inputs[i].value);
    }
    tr_text_free(&request.warnings);
    return is_read;
}

bool try_input(tr_bytes input) {
    const tr_shape shapes[] = {TR_ANY_SHAPE, TR_SHAPE(-1), TR_SHAPE(-1, 2, 2), TR_SCALAR};
    tr_tensor *tensor = NULL;
    bool is_read = read_archive(input);
    is_read |= use(tr_npy_decode(input, &tensor), &tensor);
    for (size_t i = 0; i < TR_COUNT(shapes); i++)
        is_read |= read_table(input, (tr_csv_input){"a", types[i], shapes[i]}, true, (tr_csv_style){0});
    is_read |= read_table(input, (tr_csv_input){"a", TR_FLOAT, shapes[1]}, false, (tr_csv_style){0});
    const tr_csv_style style = {
        .has_header = input.size % 3, .has_index = input.size / 3 % 3, .keeps_missing = input.size / 9 % 3};
    is_read |= read_table(input, (tr_csv_input){"a", types[input.size % 2], shapes[0]}, true, style);
    for (size_t i = 0; i < TR_COUNT(types); i++)
        is_read |= use(tr_tensor_from_json(input, types[i], &tensor), &tensor);
    return is_read;
}

static void add_arrays(seed_list *seeds) {
    tr_named_tensors arrays = {0};
    for (size_t i = 0; i < TR_COUNT(types); i++) {
        tr_tensor *zeros = NULL;
        assert_ok(tr_tensor_zeros(types[i], &TR_SHAPE(2, (int64_t)i), &zeros));
        tr_vec_push(&arrays, (tr_named_tensor){i ? tr_dtype_name(types[i]) : "x", zeros});
        assert_ok(tr_npy_write(scratch_path("seed.npy"), zeros));
        add_seed(seeds, contents_of(scratch_path("seed.npy")));
    }
    assert_ok(tr_npz_write(scratch_path("seed.npz"), &arrays));
    add_seed(seeds, contents_of(scratch_path("seed.npz")));
    tr_named_tensors_free(&arrays);
}

void make_seeds(seed_list *seeds) {
    add_arrays(seeds);
    add_seed(seeds, contents_of(TEST_DATA "/files/compressed.npz"));
    add_seed(seeds, contents_of(TEST_DATA "/files/fortran.npy"));
    add_seed(seeds, contents_of(TEST_DATA "/files/unicode.npy"));
    add_seed(seeds, BYTES("\xEF\xBB\xBFSales\r\n\r\na;b\r\n1; \"2\" ;\r\n-4,5;6e0\r\n;;\r\n"));
    add_seed(seeds, BYTES(",b,a\n0,\"x, y\",1\n1,z,2.5\n"));
    add_seed(seeds, BYTES("1,2,true,NaN\n5,6,7,8\n"));
    add_seed(seeds, BYTES("[[1, 2.5], [NaN, 18446744073709551615], [true, \"-Infinity\"]]"));
    add_seed(seeds, BYTES("[\"caf\\u00e9\", {\"b64\": \"/w==\"}]"));
}
