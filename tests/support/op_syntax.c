#include "tests/support/op_syntax.h"

#include "tests/support/op_elements.h"

#include <ctype.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static char *folder;

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

void remove_case_folder(void) {
    if (folder) nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(folder);
    folder = NULL;
}

const char *case_folder(void) {
    if (folder) return folder;
    folder = strdup("/tmp/troupe-case-XXXXXX");
    assert_non_null(mkdtemp(folder));
    atexit(remove_case_folder);
    return folder;
}

void scan_fail(const scanner *in, const char *wanted) {
    fail_msg("expected %s at \"%.30s\" in:\n%s", wanted, in->at, in->text);
    abort(); /* fail_msg has jumped out of the test */
}

char scan_peek(scanner *in) {
    while (*in->at == ' ') in->at++;
    return *in->at;
}

bool scan_take(scanner *in, char mark) {
    if (scan_peek(in) != mark) return false;
    in->at++;
    return true;
}

void scan_expect(scanner *in, char mark) {
    if (!scan_take(in, mark)) scan_fail(in, (char[]){'\'', mark, '\'', '\0'});
}

word scan_word(scanner *in) {
    word name = {{0}};
    if (isdigit((unsigned char)scan_peek(in))) return name;
    /* Some ops' names have a namespace, as in TFText>Utf8Binarize. */
    for (int i = 0; i < MOST_LETTERS - 1 && (isalnum((unsigned char)*in->at) || *in->at == '_' ||
                                             (i > 0 && *in->at == '>' && isupper((unsigned char)in->at[1])));
         i++)
        name.text[i] = *in->at++;
    return name;
}

bool scan_take_word(scanner *in, const char *text) {
    scanner ahead = *in;
    if (strcmp(scan_word(&ahead).text, text) != 0) return false;
    *in = ahead;
    return true;
}

int64_t scan_int(scanner *in) {
    char *end = NULL;
    const int64_t value = strtoll(in->at, &end, 10);
    if (end == in->at) scan_fail(in, "an integer");
    in->at = end;
    return value;
}

static char scan_digits(scanner *in, int most, int base) {
    char digits[4] = {0}, *end = NULL;
    memcpy(digits, in->at, strnlen(in->at, (size_t)most));
    const long code = strtol(digits, &end, base);
    in->at += end - digits;
    return (char)code;
}

static char scan_escape(scanner *in) {
    static const char letters[] = "abfnrtv", codes[] = "\a\b\f\n\r\t\v";
    if (!*in->at) scan_fail(in, "an escape");
    if (*in->at >= '0' && *in->at <= '7') return scan_digits(in, 3, 8);
    const char letter = *in->at++;
    if (letter == 'x') return scan_digits(in, 2, 16);
    const char *known = strchr(letters, letter);
    if (known) return codes[known - letters];
    return letter;
}

quoted scan_string(scanner *in) {
    scan_expect(in, '\'');
    quoted string = {0};
    FILE *out = open_memstream(&string.data, &string.size);
    while (*in->at != '\'') {
        if (!*in->at) scan_fail(in, "a closing quote");
        if (strncmp(in->at, "{tmp}", strlen("{tmp}")) == 0) {
            fputs(case_folder(), out);
            in->at += strlen("{tmp}");
        } else {
            const char letter = *in->at++;
            fputc(letter == '\\' ? scan_escape(in) : letter, out);
        }
    }
    in->at++;
    fclose(out);
    return string;
}

int scan_sizes(scanner *in, char closer, int64_t dims[MOST_DIMS]) {
    int rank = 0;
    while (!scan_take(in, closer)) {
        if (rank == MOST_DIMS) scan_fail(in, "fewer sizes");
        if (rank) scan_expect(in, ',');
        dims[rank++] = scan_take(in, '?') ? -1 : scan_int(in);
    }
    return rank;
}

bool scan_sees_tensor(const scanner *in) {
    scanner ahead = *in;
    return dtype_named(scan_word(&ahead).text) && *ahead.at == '[';
}

static bool scan_number(scanner *in, number *value) {
    const bool truth = scan_take_word(in, "true");
    if (truth || scan_take_word(in, "false")) {
        *value = truth;
        return true;
    }
    if (scan_peek(in) == '\n') return false;
    char *end = NULL;
    long double parts[2] = {strtold(in->at, &end), 0};
    if (end == in->at) return false;
    if (*end == '+' || *end == '-') {
        parts[1] = strtold(end, &end);
        if (*end++ != 'i') scan_fail(in, "a complex number");
    } else if (*end == 'i') {
        parts[1] = parts[0];
        parts[0] = 0;
        end++;
    }
    memcpy(value, parts, sizeof parts);
    in->at = end;
    return true;
}

/* Reads the next element, if there is one, into [begin, end). */
static bool scan_element(scanner *in, TF_Tensor *tensor, int64_t begin, int64_t end) {
    if (TF_TensorType(tensor) == TF_STRING) {
        if (scan_peek(in) != '\'') return false;
        const quoted string = scan_string(in);
        for (int64_t i = begin; i < end; i++)
            TF_StringCopy((TF_TString *)TF_TensorData(tensor) + i, string.data, string.size);
        free(string.data);
        return true;
    }
    number value = 0;
    if (!scan_number(in, &value)) return false;
    for (int64_t i = begin; i < end; i++) set_number(tensor, i, value);
    return true;
}

static double next_noise(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 40) / (1 << 23) - 1;
}

static void fill_with_noise(TF_Tensor *tensor, uint64_t seed) {
    uint64_t state = (seed + 1) * 0x9E3779B97F4A7C15U;
    const double scale = usual_tolerance(TF_TensorType(tensor)) > 0 ? 1 : 100;
    for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) {
        const double real = next_noise(&state) * scale;
        const double imaginary = next_noise(&state);
        set_number(tensor, i, TF_TensorType(tensor) == TF_BOOL ? real > 0 : real + imaginary * I);
    }
}

static void scan_elements(scanner *in, TF_Tensor *tensor) {
    const int64_t count = TF_TensorElementCount(tensor);
    if (scan_take_word(in, "iota")) {
        for (int64_t i = 0; i < count; i++) set_number(tensor, i, i);
    } else if (scan_take_word(in, "noise")) {
        fill_with_noise(tensor, in->noises++);
    } else {
        int64_t given = scan_element(in, tensor, 0, count);
        while (given < count && scan_element(in, tensor, given, given + 1)) given++;
        if (given < count && given != 1) scan_fail(in, "more elements");
    }
}

written_tensor scan_tensor(scanner *in) {
    if (!scan_sees_tensor(in)) scan_fail(in, "a tensor");
    written_tensor tensor = {.dtype = dtype_named(scan_word(in).text)};
    scan_expect(in, '[');
    tensor.rank = scan_sizes(in, ']', tensor.dims);
    if (scan_take(in, '?')) return tensor;

    size_t bytes = tensor.dtype == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(tensor.dtype);
    for (int i = 0; i < tensor.rank; i++) bytes *= (size_t)tensor.dims[i];
    tensor.value = TF_AllocateTensor(tensor.dtype, tensor.dims, tensor.rank, bytes);
    if (!tensor.value) scan_fail(in, "a tensor that can be made");
    if (bytes) memset(TF_TensorData(tensor.value), 0, bytes);
    scan_elements(in, tensor.value);
    return tensor;
}
