#include "tests/support/op_compare.h"

#include "tests/support/op_elements.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    MOST_SHOWN = 48
};

written_tensor describe_tensor(TF_Tensor *tensor) {
    written_tensor described = {TF_TensorType(tensor), TF_NumDims(tensor), .value = tensor};
    for (int i = 0; i < described.rank; i++) described.dims[i] = TF_Dim(tensor, i);
    return described;
}

static const TF_TString *string_at(const TF_Tensor *tensor, int64_t index) {
    return (const TF_TString *)TF_TensorData(tensor) + index;
}

static void show_string(const TF_TString *string) {
    const unsigned char *text = (const unsigned char *)TF_StringGetDataPointer(string);
    fputs(" '", stderr);
    for (size_t i = 0; i < TF_StringGetSize(string); i++)
        fprintf(stderr, isprint(text[i]) && !strchr("'\\", text[i]) ? "%c" : "\\x%02x", text[i]);
    fputc('\'', stderr);
}

static void show_element(const TF_Tensor *tensor, int64_t index) {
    const TF_DataType dtype = TF_TensorType(tensor);
    if (dtype == TF_STRING) {
        show_string(string_at(tensor, index));
    } else if (TF_DataTypeSize(dtype)) {
        const number value = get_number(tensor, index);
        const int digits = usual_tolerance(dtype) == 0 ? 20 : usual_tolerance(dtype) < 1e-6 ? 14 : 8;
        fprintf(stderr, " %.*Lg", digits, creall(value));
        if (dtype == TF_COMPLEX64 || dtype == TF_COMPLEX128)
            fprintf(stderr, "%+.*Lgi", digits, cimagl(value));
    }
}

/* Shows the stretch of elements that holds the one at `index`. */
static void show_tensor(const char *label, const written_tensor *tensor, int64_t index) {
    fprintf(stderr, "%s %s[", label, dtype_name(tensor->dtype));
    for (int i = 0; i < tensor->rank; i++) fprintf(stderr, "%s%" PRId64, i ? "," : "", tensor->dims[i]);
    const int64_t begin = index - index % MOST_SHOWN;
    const int64_t count = tensor->value ? TF_TensorElementCount(tensor->value) : 0;
    fputs(begin ? "] ..." : "]", stderr);
    for (int64_t i = begin; i < count && i < begin + MOST_SHOWN; i++) show_element(tensor->value, i);
    fputs(count > begin + MOST_SHOWN ? " ...\n" : "\n", stderr);
}

static bool is_close(long double got, long double want, long double room) {
    if (!isfinite(got) || !isfinite(want)) return got == want || (isnan(got) && isnan(want));
    return got == want || fabsl(got - want) <= room;
}

static bool elements_match(const TF_Tensor *got, const TF_Tensor *want, int64_t index, double tolerance) {
    if (TF_TensorType(got) == TF_STRING) {
        const TF_TString *a = string_at(got, index), *b = string_at(want, index);
        return TF_StringGetSize(a) == TF_StringGetSize(b) &&
               memcmp(TF_StringGetDataPointer(a), TF_StringGetDataPointer(b), TF_StringGetSize(a)) == 0;
    }
    const number a = get_number(got, index), b = get_number(want, index);
    const long double room = tolerance * (1 + (isfinite(cabsl(b)) ? cabsl(b) : 0));
    return is_close(creall(a), creall(b), room) && is_close(cimagl(a), cimagl(b), room);
}

bool tensors_match(const written_tensor *got, const written_tensor *want, double tolerance) {
    int64_t index = 0;
    if (got->dtype == want->dtype && got->rank == want->rank &&
        memcmp(got->dims, want->dims, (size_t)got->rank * sizeof(int64_t)) == 0) {
        const int64_t count = want->value ? TF_TensorElementCount(want->value) : 0;
        if (tolerance == 0) tolerance = usual_tolerance(want->dtype);
        while (index < count && elements_match(got->value, want->value, index, tolerance)) index++;
        if (index == count) return true;
        fprintf(stderr, "element %" PRId64 " differs\n", index);
    }
    show_tensor("   got", got, index);
    show_tensor("wanted", want, index);
    return false;
}
