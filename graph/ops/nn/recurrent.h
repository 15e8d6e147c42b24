/* The ports of the LSTM ops, for recurrent.c and its gradients. */
#pragma once

#define CELL_INPUTS "x: T; cs_prev: T; h_prev: T; w: T; wci: T; wcf: T; wco: T; b: T"

/* The inputs, after the length that a sequence has first. */
enum {
    X,
    OLD_CELL,
    OLD_HIDDEN,
    WEIGHTS,
    INPUT_PEEPHOLE,
    FORGET_PEEPHOLE,
    OUTPUT_PEEPHOLE,
    BIAS,
    LSTM_INPUTS
};
/* The outputs. */
enum {
    INPUT_GATE,
    CELL,
    FORGET_GATE,
    OUTPUT_GATE,
    CANDIDATE,
    SQUASHED_CELL,
    HIDDEN,
    LSTM_OUTPUTS
};

enum {
    LSTM_GATES = 4
};
