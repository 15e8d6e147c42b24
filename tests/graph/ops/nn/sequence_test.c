/* Recurrent cells and CTC decoders. */
#include "tests/support/op_cases.h"

/* One input and one cell: the states, the weights, the peepholes and the bias. */
#define LSTM                                                                                                 \
    "float[1,1] 2, float[1,1] -1, float[2,4] 0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8, "                              \
    "float[1] 1, float[1] -1, float[1] 0.5, float[4] 0 0 0 1"
#define GRU_WEIGHTS "float[2,2] 0.1 0.2 0.3 0.4, float[2,1] 0.5 0.6, float[2] 0 1, float[1] 0.25"
/* The likeliest classes are 0 0 2 0, of which 2 is the blank. */
#define CLEAR "float[4,1,3] 1 0 0 2 0 0 0 0 3 4 0 0"
/* Twice, a label with probability 0.4 or the blank. Two blanks are the best path, at 0.36, but the other
 * three paths all spell the label. */
#define SPREAD "float[2,1,2] -0.9162907 -0.5108256 -0.9162907 -0.5108256"

static const op_case cases[] = {
    {"LSTMBlockCell(float[1,1] 1, " LSTM ")",
     "float[1,1] 0.4013123; float[1,1] 1.1388344; float[1,1] 0.6456563; float[1,1] 0.6456563; float[1,1] "
     "-0.3799490; float[1,1] 0.8140212; float[1,1] 0.5255779"},
    {"LSTMBlockCell(float[1,1] 1, " LSTM ") use_peephole=true cell_clip=0.125 forget_bias=0.0",
     "float[1,1] 0.8320184; float[1,1] -0.125; float[1,1] 0.0831727; float[1,1] 0.6312307; float[1,1] "
     "-0.3799490; float[1,1] -0.1243530; float[1,1] -0.0784954"},
    {"LSTMBlockCell(float[1,2] 1, " LSTM ")", .error = TF_INVALID_ARGUMENT},
    {"s = BlockLSTM(int64[] 2, float[5,1,1] iota, " LSTM ")\nIdentity(s:6)",
     "float[5,1,1] 0.4057910 0.6550019 0.0000000 0.0000000 0.0000000"},
    {"s = BlockLSTMV2(int64[] 5, float[5,1,1] iota, " LSTM ")\nIdentity(s:6)",
     "float[5,1,1] 0.2455862 0.4009516 0.5763792 0.7507142 0.8703239"},
    {"BlockLSTMV2(int64[] 6, float[5,1,1] iota, " LSTM ")", .error = TF_INVALID_ARGUMENT,
     .differs = "it does not check the length"},
    {"GRUBlockCell(float[1,1] 1, float[1,1] -1, " GRU_WEIGHTS ")",
     "float[1,1] 0.4501660; float[1,1] 0.6899745; float[1,1] 0.4461638; float[1,1] -0.5516523"},
    {"GRUBlockCell(float[2,1] 1, float[1,1] -1, " GRU_WEIGHTS ")", .error = TF_INVALID_ARGUMENT},

    {"CTCGreedyDecoder(" CLEAR ", int32[1] 4)",
     "int64[3,2] 0 0 0 1 0 2; int64[3] 0; int64[2] 1 3; float[1,1] -10"},
    {"CTCGreedyDecoder(" CLEAR ", int32[1] 4) merge_repeated=true",
     "int64[2,2] 0 0 0 1; int64[2] 0; int64[2] 1 2; float[1,1] -10"},
    {"CTCGreedyDecoder(" CLEAR ", int32[1] 3) blank_index=0",
     "int64[1,2] 0; int64[1] 2; int64[2] 1 1; float[1,1] -6"},
    {"CTCGreedyDecoder(" CLEAR ", int32[1] 5)", .error = TF_FAILED_PRECONDITION},
    {"CTCBeamSearchDecoder(" SPREAD ", int32[1] 2) beam_width=2 top_paths=2",
     "int64[1,2] 0; int64[0,2]; int64[1] 0; int64[0]; int64[2] 1 1; int64[2] 1 0; float[1,2] -0.4462871 "
     "-1.0216512"},
    {"CTCBeamSearchDecoder(" SPREAD ", int32[1] 2) beam_width=1 top_paths=1",
     "int64[0,2]; int64[0]; int64[2] 1 0; float[1,1] -1.0216512"},
    {"d = CTCBeamSearchDecoder(" CLEAR
     ", int32[1] 4) beam_width=4 top_paths=1 merge_repeated=false\nIdentity(d:1)",
     "int64[2] 0 0"},
    {"d = CTCBeamSearchDecoder(" CLEAR ", int32[1] 4) beam_width=4 top_paths=1\nIdentity(d:1)", "int64[1] 0"},
    {"CTCBeamSearchDecoder(" SPREAD ", int32[1] 2) beam_width=9 top_paths=3", .error = TF_INVALID_ARGUMENT},
};
OP_TESTS(cases)
