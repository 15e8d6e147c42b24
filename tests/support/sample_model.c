#include "tests/support/sample_model.h"

/* Takes the input. */
static TF_Code try_signature(troupe_model *model, const char *key, TF_Tensor *input, const char *want,
                             TF_Status *status) {
    const troupe_signature *signature = troupe_find_signature(model, key, status);
    troupe_value in = {signature->inputs[0].name, input},
                 out = {signature->outputs[signature->output_count - 1].name};
    troupe_run(model, &(troupe_step){key, &in, 1, &out, 1}, status);
    if (out.tensor) expect_tensors(&out.tensor, 1, want);
    TF_DeleteTensor(input);
    return TF_GetCode(status);
}

TF_Code try_sample_model(troupe_model *model, TF_Status *status) {
    TF_Tensor *numbers = TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, 2}, 2, 2 * sizeof(float));
    memcpy(TF_TensorData(numbers), (float[]){1, 2}, 2 * sizeof(float));
    if (try_signature(model, NULL, numbers, "float[1] 210", status)) return TF_GetCode(status);
    TF_Tensor *word = TF_AllocateTensor(TF_STRING, (int64_t[]){1}, 1, sizeof(TF_TString));
    TF_StringInit(TF_TensorData(word));
    TF_StringCopy(TF_TensorData(word), "blue", 4);
    return try_signature(model, "look_up", word, "int64[1] 2", status);
}
