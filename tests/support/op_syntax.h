/* Reads the words and tensors that op cases are written in. A mistake in the text fails the test. */
#pragma once

#include "tensorflow/c/c_api.h"
#include "tests/support/check.h"

#include <complex.h>

enum {
    MOST_DIMS = 32,
    MOST_LETTERS = 80
};

typedef struct {
    const char *text, *at;
    unsigned noises; /* how many tensors of noise it has read */
} scanner;

typedef struct {
    char text[MOST_LETTERS];
} word;

typedef struct {
    char *data; /* from malloc */
    size_t size;
} quoted;

typedef struct {
    TF_DataType dtype;
    int rank;
    int64_t dims[MOST_DIMS];
    TF_Tensor *value; /* the reader's to delete; NULL for `?` */
} written_tensor;

_Noreturn void scan_fail(const scanner *in, const char *wanted);
/* The next character after any spaces. */
char scan_peek(scanner *in);
/* These two move on only if the text is next. */
bool scan_take(scanner *in, char mark);
bool scan_take_word(scanner *in, const char *text);
void scan_expect(scanner *in, char mark);
/* Empty if no name is next. */
word scan_word(scanner *in);
int64_t scan_int(scanner *in);
quoted scan_string(scanner *in);
/* Sizes up to `closer`, with -1 for `?`. Returns how many. */
int scan_sizes(scanner *in, char closer, int64_t dims[MOST_DIMS]);
bool scan_sees_tensor(const scanner *in);
written_tensor scan_tensor(scanner *in);

/* What {tmp} stands for. It is made on first use, and lasts until it is removed or the program ends. */
const char *case_folder(void);
void remove_case_folder(void);
