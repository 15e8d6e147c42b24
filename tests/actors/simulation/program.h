/* Random programs: made from a seed, written as graphs, and worked out by an interpreter that shares nothing
 * with the runtime. Values are small whole numbers, so no fusion or order of sums can change an answer. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

enum {
    COLUMNS = 4,
    MOST_ROWS = 3,
    MOST_STATEMENTS = 16,
    MOST_VALUES = 2 + 2 * MOST_STATEMENTS,
    MODULUS = 7,
    CHOICES = 3,
    DEVICES = 3,
};

/* The `choice` of a statement is the sum of its `a`, modulo CHOICES. */
typedef enum {
    /* These give one value, twice. */
    CONSTANT,
    UNARY,
    BINARY,
    BY_COLUMN, /* with a constant vector */
    PRODUCT,
    WRAP,       /* modulo MODULUS */
    ALL_REDUCE, /* of `a` and twice its size, over the three devices; only in the outermost block */
    READ,
    UPDATE,     /* of the resource variable, by the columns' maxima */
    REF_UPDATE, /* only in the outermost block */
    QUEUE,      /* the columns' maxima go through it */
    ASSERTION,  /* that the choice is not 0 */
    /* These give two. */
    LIST, /* pushes both, and pops both */
    SWITCHES,
    IF,
    CASE,
    FRAME, /* a dataflow loop. It, and the next three, repeat their block as often as the choice says */
    WHILE,
    FOR,
    RECURSION,
    CALL,
    NOINLINE_CALL,
    REMOTE_CALL,
    KIND_COUNT,
} statement_kind;

/* What `variant` means for each kind. */
enum {
    NEG,
    ABS,
    RELU,
    RELU6,
    IDENTITY,
    SQUARE,
    UNARY_COUNT
};
enum {
    ADD,
    MULTIPLY,
    BIAS,
    SUBTRACT,
    MAXIMUM,
    MINIMUM,
    BINARY_COUNT
};
enum {
    BY_CONSTANT,
    BY_TRANSPOSED,
    BY_CONVOLUTION,
    BY_VARIABLE,
    BY_TRANSPOSED_VARIABLE,
    PRODUCT_COUNT
};

typedef struct {
    statement_kind kind;
    int variant;
    int a, b; /* values of its block: the two arguments, then two for each statement */
    float numbers[COLUMNS * COLUMNS];
    const struct block *blocks[CHOICES];
} statement;

typedef struct block {
    int count;
    statement statements[MOST_STATEMENTS];
    int results[2];
} block;

typedef struct {
    tr_arena arena;
    const block *main;
    const char *const *devices;
    bool has_effects; /* otherwise it only reads, and cannot fail */
} program;

/* One of 0 to count - 1. */
int roll(uint64_t *dice, int count);
void roll_numbers(uint64_t *dice, float *numbers, int count);
/* For three devices of one process. */
program generate_program(uint64_t *dice);
/* For the tasks of a test cluster, each with three devices. */
program generate_cluster_program(uint64_t *dice);

/* The graph is fed "x" and "y". "reset" empties the queue and sets the variables, to "row" and "weights". */
typedef struct {
    const char *text;
    const char *values[MOST_VALUES];
    const char *end; /* follows every effect */
} written_program;

written_program write_program(program *source, uint64_t *dice);

/* It has one row, or as many as the others that have more. */
typedef struct {
    int rows;
    float at[MOST_ROWS][COLUMNS];
} matrix;

typedef struct {
    float variable[COLUMNS], ref[COLUMNS], weights[COLUMNS * COLUMNS];
    bool failed;
} world;

/* Fills in the values of the outermost block that have no rows yet. */
void interpret(const program *source, world *state, matrix values[MOST_VALUES]);
